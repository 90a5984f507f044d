"""A regression's serial process: from its table to the record and inputs, and from its draws to the states."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tailwright.errors import DataError, Option
from tailwright.fitting.priors import Prior
from tailwright.models.parts.formulas.design import Encoder
from tailwright.models.parts.formulas.terms import term_name
from tailwright.models.parts.predictors.priors import DEFAULT_CORRELATION, default_sd
from tailwright.models.parts.serial.paths import smoothed_draw, state_space
from tailwright.models.parts.serial.records import Process
from tailwright.models.regression.case import TIME, PriorScales, RegressionCase, parameters_of, rows_of
from tailwright.naming import quoted_option

if TYPE_CHECKING:
    from tailwright.models.regression.model import Regression
    from tailwright.models.regression.pilots import Pilots
    from tailwright.models.regression.prediction import Predictions

FEWEST_STEPS = 3
TAU_PLACE = Prior("Beta", alpha=2, beta=2)


def series_of(model: Regression, table: pd.DataFrame, encoder: Encoder) -> np.ndarray:
    return encoder.groups(model.series, table)[0] if model.series else np.zeros(len(table), int)


def make_process(
    model: Regression,
    table: pd.DataFrame,
    encoder: Encoder,
    responses: list[str],
    unit: str,
    scales: PriorScales,
    is_filtered: bool,
) -> Process:
    """The table is in order of series, and then of time."""
    series, time = series_of(model, table, encoder), table[TIME].to_numpy()
    if model.within is None:
        _refuse_parallel_groups(model, table, encoder)
    # Times that differ only by rounding are one occasion.
    starts = np.r_[True, (np.diff(series) != 0) | (np.diff(time) > 1e-9 * np.ptp(time))]
    gaps = np.diff(time[starts])[np.diff(series[starts]) == 0]
    if len(gaps) < FEWEST_STEPS:
        raise DataError(
            t"Serial correlation needs at least {FEWEST_STEPS} steps of {model.time} within series, and there are "
            t"{len(gaps)}. Check {Option('within')}, or leave out {Option('time')}."
        )
    by_series = pd.Series(time).groupby(series)
    names = [f"serial_sd[{name}]" for name in responses] or ["serial_sd"]
    units = scales.noises if model.distribution.link == "identity" else scales.spreads
    return Process(
        series=series[starts],
        time=time[starts],
        occasion=np.cumsum(starts) - 1,
        unit=unit,
        responses=responses,
        is_filtered=is_filtered,
        # A faster process could not be told from the errors, nor a slower one from each series' own level.
        tau_range=(float(np.median(gaps)) / 2, float((by_series.max() - by_series.min()).max())),
        tau_prior=model.priors.get("tau", TAU_PLACE),
        sd_priors=[
            model.priors.get(name, model.priors.get("serial_sd", default_sd(own)))
            for name, own in zip(names, units, strict=True)
        ],
        correlation_prior=model.priors.get("serial_cor", DEFAULT_CORRELATION) if responses else None,
    )


def _refuse_parallel_groups(model: Regression, table: pd.DataFrame, encoder: Encoder) -> None:
    for grouping in model.formulas["location"].groupings:
        times = table[TIME].groupby(encoder.groups(grouping.factor, table)[0])
        if (times.max() - times.min()).sum() > 1.5 * np.ptp(table[TIME]):
            name, shared = term_name(grouping.factor), Option("within", False, flag="--within none")
            raise DataError(
                t"The groups of {name} overlap in time. If each is a series of its own, give "
                t"{quoted_option('within', grouping.factor[0].columns[0])}. If all share one process, give {shared}."
            )


def factors_around_series(model: Regression, case: RegressionCase) -> dict[str, int]:
    """Those whose effects can be integrated out with the process, with their sizes: their groups hold whole series."""
    table, series = case.table(), case.process.series[case.process.occasion]  # type: ignore[union-attr]
    others = {own.factor for part in case.terms[0].parts[1:] for own in case.predictors[part].groupings}
    found = {}
    for grouping in model.formulas["location"].groupings if model.group_effects == "normal" else ():
        index, labels = case.encoder.groups(grouping.factor, table)
        if (name := term_name(grouping.factor)) not in others and not np.diff(index)[
            np.diff(series) == 0
        ].any():
            found[name] = len(labels)
    return found


def serial_inputs(process: Process, pilots: Pilots) -> tuple[dict[str, np.ndarray], list[str]]:
    """The graph's inputs, and its variables that have an entry for each reading."""
    y, family, occasion = pilots.y, pilots.family, process.occasion[pilots.rows]
    if process.is_filtered:
        censor = (np.isinf(y.high) * 1 - np.isinf(y.low)).astype(np.int8)
        inputs = dict(zip(("steps", "continues"), process.steps(occasion), strict=True)) | {
            "values": np.where(censor < 0, y.high, y.low),
            "censor": censor,
            "censored": np.zeros(np.count_nonzero(censor)),
            "channel": y.which.astype(np.int32),
        }
        latent = ["weights", "depths"] if family.shapes else ["depths"]
        if y.se is not None:
            inputs["se"] = y.se
        if len(ranged := np.flatnonzero(~y.is_measured & (censor == 0))):
            inputs, latent = inputs | {"ranged": ranged, "upper": y.high[ranged]}, [*latent, "shares"]
    else:
        location, count = pilots.location, len(process.time)
        tight = family.working(y, pilots.model.quantile, location.dispersion * 1e-9, pilots.is_inflated)
        least = 1 / np.maximum(tight(location.predictor, location.freedom)[1], location.weights)
        steps, continues = (np.tile(own, process.width) for own in process.steps())
        inputs = {
            "steps": steps,
            "continues": continues,
            "state": (y.which * count + occasion).astype(np.int32),
            "response_of_state": np.repeat(np.arange(process.width), count),
            "response": location.response,
            "least_variance": least,
            "extra_variance": 1 / location.weights - least,
        }
        inputs |= {"log_rho": pilots.log_rho} if family.rho_name else {}
        latent = ["process_scores", "process"]
    return {f"serial_{name}": values for name, values in inputs.items()} | process.prior_inputs(), latent


def errors_and_variances(
    family: Any,
    q: float,
    eta: Mapping[str, Any],
    shapes: Mapping[str, Any],
    data: Mapping[str, Any],
    xp: Any,
    shares: Any,
) -> tuple[Any, Any]:
    """Of a symmetric family's readings, before the process. One in an interval lies at its share of the way up."""
    parameters = parameters_of(family, {**eta, **shapes, **({"se": data["se"]} if "se" in data else {})}, xp)
    errors, scale = family.error_and_scale(data["values"], *parameters, q=q)
    if shares is not None:
        ranged = data["ranged"]
        ends = (
            family.error_and_scale(end, 0.0, 1.0, *shapes.values(), q=q)[0]
            for end in (data["upper"], data["values"][ranged])
        )
        rises = shares * (next(ends) - next(ends))
        errors = errors + np.bincount(ranged, rises, len(errors)) if xp is np else errors[ranged].inc(rises)
    return errors, scale**2 * xp.ones_like(data["values"])


def fitted_states(predictions: Predictions) -> np.ndarray | None:
    """(occasion, response, draw), or None if the draws lack their latent values."""
    case, draws, model = predictions.case, predictions.draws, predictions.model
    if case.process is None or not ("process" in draws or set(case.latent) <= set(draws)):
        return None
    process, family, rows = case.process, model.distribution, rows_of(case.terms, "location")
    if "process" in draws:
        return draws["process"].reshape(len(draws["process"]), process.width, -1).T
    data = {name.removeprefix("serial_"): values for name, values in case.inputs.items()}
    design, rng = predictions.design(predictions.table, predictions.table), np.random.default_rng(0)
    states = np.empty((len(draws["tau"]), len(process.time), process.width), np.float32)
    for number in range(len(states)):
        one = {name: values[number : number + 1].astype(float) for name, values in draws.items()}
        p = {name: values[0] for name, values in one.items()}
        eta = {part: design[part].eta(rows, one)[..., 0] for part in ("location", family.rho_name) if part}
        shapes = {name: p[name] for name in family.shapes}
        readings = errors_and_variances(family, model.quantile, eta, shapes, data, np, p.get("shares"))
        space = state_space(*readings, p, data, process.width)
        states[number] = smoothed_draw(process, process.occasion[rows], space, p["tau"], rng)
    return states.transpose(1, 2, 0)
