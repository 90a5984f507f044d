"""The parametric bootstrap: how often would a right model, refitted, give p-values as small as these?"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tailwright.checks import SamplingError
from tailwright.diagnostics.residuals.calibration import calibrated, double_calibrated
from tailwright.errors import DataError, UnreliableFitError
from tailwright.fitting.posterior import fit_case
from tailwright.fitting.residuals_of_fit import source_of
from tailwright.fitting.workers import run_jobs
from tailwright.inference.options import METHODS, Options
from tailwright.progress import progress_bar, shows_progress
from tailwright.seeds import generator_for

if TYPE_CHECKING:
    from tailwright.fitting.residuals import Residuals
    from tailwright.fitting.result import Fit

MIN_REPLICATES = 19  # fewer cannot give p = 0.05
MIN_INNER = 2
# What a simulated data set may run into. Anything else is a fault in the code, and is raised.
FAILURES = (DataError, SamplingError, UnreliableFitError)


def refit(fit: Fit, rng: np.random.Generator) -> Fit:
    """The same model, fitted to a data set simulated from this fit."""
    model, case = source_of(fit).replicate(rng)
    posterior = fit_case(
        model, case, Options(fit.method if fit.method in METHODS else "auto", fallback="auto"), rng
    )
    return replace(fit, model=model, case=case, posterior=posterior, seed=int(rng.integers(2**31)))


def p_values(residuals: Residuals, tests: Sequence[str]) -> np.ndarray:
    """Each test's, and last the smallest. A test that does not apply to a data set finds nothing in it."""
    found = {outcome.name: outcome.p_value for outcome in residuals.outcomes}
    values = [found.get(test, 1.0) for test in tests]
    return np.array([*values, min(values)])


def _run_replicate(
    fit: Fit, kind: str, variable: str | None, tests: list[str], inner: int, seed: int, number: int
) -> np.ndarray | Exception:
    """The p-values of one refit, and below them those of its own refits. NaN where one failed."""
    rng, table = generator_for(seed, ("bootstrap", str(number))), np.full((1 + inner, len(tests) + 1), np.nan)
    parent = fit
    for row in range(1 + inner):
        try:
            child = refit(parent, rng)
            table[row] = p_values(child.residuals(kind, variable=variable), tests)
        except FAILURES:
            if not row:
                break
        except Exception as error:  # a job must not raise
            return error
        else:
            parent = parent if row else child
    return table


def calibrate(
    residuals: Residuals, replicates: int, inner: int, seed: int, workers: int | None, progress: bool | None
) -> pd.DataFrame:
    if residuals.fit is None:
        raise ValueError("The bootstrap refits the model, so it needs the residuals from fit.residuals().")
    if not isinstance(replicates, Integral) or replicates < MIN_REPLICATES:
        raise ValueError(f"replicates must be a whole number, {MIN_REPLICATES} or more, not {replicates!r}.")
    if not isinstance(inner, Integral) or (inner and inner < MIN_INNER):
        raise ValueError(f"inner must be 0, or a whole number from {MIN_INNER} up, not {inner!r}.")
    outcomes = residuals.outcomes
    tests = [outcome.name for outcome in outcomes]
    # The copy leaves behind whatever the fit has cached, which workers do not need.
    work = partial(
        _run_replicate, replace(residuals.fit), residuals.kind, residuals.variable, tests, inner, seed
    )
    tables = np.empty((replicates, 1 + inner, len(tests) + 1))
    with progress_bar("Refitting", replicates, "data sets", shows_progress(progress)) as report:
        for done, (index, result) in enumerate(run_jobs(work, range(replicates), workers), 1):
            if isinstance(result, Exception):
                raise result
            tables[index] = result
            if report:
                report(done)
    answered = ~np.isnan(tables[:, :, 0])
    tables = tables[answered[:, 0] & (answered[:, 1:].any(axis=1) | (inner == 0))]
    if len(tables) < replicates / 2:
        raise UnreliableFitError(
            f"Only {len(tables)} of {replicates} refits passed their checks: too few to use."
        )

    nominal = p_values(residuals, tests)
    p = (
        double_calibrated(nominal, tables[:, 0], tables[:, 1:])
        if inner
        else calibrated(nominal, tables[:, 0])
    )
    verdicts = [outcome.verdict(value) for outcome, value in zip(outcomes, p, strict=False)]
    strongest = outcomes[int(nominal[:-1].argmin())]
    variables = {"variable": [*(outcome.variable for outcome in outcomes), ""]} if residuals.parts else {}
    return pd.DataFrame(
        {
            **variables,
            "test": [*(outcome.test for outcome in outcomes), "overall"],
            "statistic": [*(outcome.statistic for outcome in outcomes), nominal[-1]],
            "p_value": p,
            "uncalibrated_p": [*nominal[:-1], min(len(tests) * nominal[-1], 1)],
            "effect_size": [*(outcome.effect_size for outcome in outcomes), np.nan],
            "verdict": [*verdicts, strongest.verdict(p[-1])],
            "refits": len(tables),
        }
    )
