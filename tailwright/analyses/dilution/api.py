"""`correct_dilution`."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from tailwright.analyses.dilution.estimator import MomentEstimator
from tailwright.analyses.dilution.measurements import Measurements, measure, measure_equally, measure_units
from tailwright.analyses.dilution.result import Dilution
from tailwright.analyses.linear.moments import NO_ROWS, split_rows
from tailwright.analyses.linear.posterior import leverage_spread, sandwich_posterior, stacked
from tailwright.analyses.linear.rows import require_least_squares
from tailwright.errors import DataError, Option
from tailwright.naming import join_words
from tailwright.progress import task, tracked
from tailwright.seeds import settle_seed

OPTIONS = {
    "reliability": ("error_variance", "reliability", "repeats", "unit"),
    "deming": ("variance_ratio",),
    "tls": (),
}


@task("Correcting for dilution")
def correct_dilution(
    formula: str,
    data: pd.DataFrame,
    *,
    error_variance: float | str | Mapping[str, float | str] | None = None,
    reliability: float | Mapping[str, float] | None = None,
    repeats: Sequence[str] | Mapping[str, Sequence[str]] | None = None,
    unit: str | None = None,
    variance_ratio: float | Mapping[str, float] | None = None,
    method: str | None = None,
    seed: int | None = None,
) -> Dilution:
    """Estimate the slopes that the predictors would have if they were measured without error.

    What is known of the errors is given by predictor, as in ``error_variance={"x": 0.25}``; a formula with one
    predictor needs no name. Predictors that are not named are taken to be exact.

    Args:
        formula: As in ``"y ~ x1 + x2"``.
        data: The table to fit.
        error_variance: The variance of the error, or a column that holds each row's.
        reliability: The share of the measured variance that is true variance.
        repeats: Columns of repeated measurements. The predictor is their mean, and need not be a column.
        unit: For repeats in rows: the column that tells the measured units apart.
        variance_ratio: For Deming regression: the variance of all the outcome's scatter about the true line,
            over that of the predictor's error.
        method: "reliability", "deming" or "tls" (total least squares). The first two follow from the options.
        seed: Fixes the intervals. Without one, a seed is drawn and kept as `seed`.

    Returns:
        The corrected slopes, with `summary()`, `reliability()`, `plot()` and `report()`.

    Examples:
        >>> table = tw.examples.noisy_predictors(slopes=1, error=0.5)
        >>> result = tw.correct_dilution("y ~ x1", table, error_variance=0.25, seed=1)
        >>> corrected = result.summary().set_index("quantity")["estimate"]
        >>> print(corrected["x1"] > result.uncorrected["x1"])
        True
    """
    options = {
        "error_variance": error_variance,
        "reliability": reliability,
        "repeats": repeats,
        "unit": unit,
        "variance_ratio": variance_ratio,
    }
    given = {name: value for name, value in options.items() if not _is_absent(value)}
    method = method or ("deming" if "variance_ratio" in given else "reliability")
    _check_options(method, list(given))
    seed = settle_seed(seed)
    if method == "tls":
        measurements = measure_equally(formula, data)
    else:
        measurements = measure(formula, data, given) if unit is None else measure_units(formula, data, unit)
    return _estimate(measurements, method, seed)


def _is_absent(value: object) -> bool:
    return value is None or (isinstance(value, Mapping) and not value)


def _check_options(method: str, given: list[str]) -> None:
    if method not in OPTIONS:
        raise DataError(f"The method must be one of {', '.join(OPTIONS)}, not {method!r}.")
    if strays := [name for name in given if name not in OPTIONS[method]]:
        raise DataError(
            t"The method {method} has no use for {Option(strays[0])} here. Leave it out, or use it alone."
        )
    if "unit" in given and len(given) > 1:
        raise DataError(t"Repeats in rows give every predictor's error, so use {Option('unit')} alone.")
    if OPTIONS[method] and not given:
        first, *others = map(Option, OPTIONS[method])
        listed = sum((t" or {option}" for option in others), t"{first}")
        raise DataError(t"The data alone cannot tell how large the measurement error is. Give {listed}")


def _estimate(measurements: Measurements, method: str, seed: int) -> Dilution:
    rows, rng = measurements.rows, np.random.default_rng(seed)
    require_least_squares(rows.x, rows.names)
    estimator = MomentEstimator(measurements, method)
    whole = stacked([estimator.statistics(NO_ROWS)])
    [slopes], _, [finite] = estimator.solve(whole)
    noisy = [rows.names[column] for column in measurements.noisy]
    if not finite and method == "reliability":
        raise DataError(
            f"The measurement error of {join_words(noisy)} is as large as all the variation that the other "
            "predictors leave, so none remains to give a slope. Check that it is a variance, in the data's units."
        )
    if not finite:
        raise DataError(
            f"R² is zero: {rows.outcome} does not follow {join_words(noisy)}, so the line has no slope."
        )

    groups = split_rows(len(rows.y), 1_000 if len(rows.names) <= 100 else 200, rng)
    residuals = rows.y / estimator.scales[-1] - rows.x[:, measurements.noisy] @ (
        slopes / estimator.scales[:-1]
    )
    extra = np.zeros_like(whole["paths"][0])
    extra[:, -1] = leverage_spread(rows.x[:, estimator.exact], residuals)
    quantities = partial(estimator.quantities, reference=slopes)
    names, [estimates] = ["Intercept", *rows.names, *noisy, "noise left"], quantities(whole)
    posterior = sandwich_posterior(
        names,
        estimates,
        estimator.statistics,
        tracked(groups, "Refitting"),
        quantities,
        rng,
        {"paths": extra},
    )
    uncorrected = pd.Series(estimator.least_squares(whole)[0], ["Intercept", *rows.names])
    sources = dict(zip(noisy, measurements.sources, strict=True))
    return Dilution(rows, seed, posterior, method, sources, uncorrected)
