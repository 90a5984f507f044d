"""From a growth curve's posterior to its quantities, its shape and what the data leave open."""

from typing import TYPE_CHECKING

import numpy as np

from tailwright.fitting.case import Draws, Findings
from tailwright.fitting.case import UntypedCase as Case

if TYPE_CHECKING:
    from tailwright.models.growth.model import GrowthCurve

SHAPES = ("sigmoid", "still rising", "declining", "two phases", "no growth")
PLATEAU = 0.9  # the share of the height at which a curve has levelled off
TIMING = ("max_slope", "lag", "inflection", "doubling_time", "b", "c")
RISE = (0.01, 0.99)  # of the height: only reads in here pin the slope down


def errors(draws: Draws, size: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    return draws["sigma"] * (
        rng.standard_t(draws["nu"], size) if "nu" in draws else rng.standard_normal(size)
    )


def _level(model: GrowthCurve, draws: Draws, time: np.ndarray | float) -> np.ndarray:
    z = draws["rate"] * (time - draws["inflection"])
    return draws.get("baseline", 0.0) + draws["height"] * model.progress(z, draws)


def _median_error(draws: Draws) -> np.ndarray:
    """Past a turn the running median stands in for the curve, uncertain by one reading's error."""
    return draws["sigma"] * np.random.default_rng(0).standard_normal(len(draws["sigma"]))


def predict(
    model: GrowthCurve, case: Case, draws: Draws, time: np.ndarray, rng: np.random.Generator | None
) -> np.ndarray:
    """The curve for each (time, draw), with noise if given a generator."""
    values = _level(model, draws, time[:, None])
    if rng is not None:
        values += errors(draws, values.shape, rng)
    reads, stop = case.observed["time"], case.facts["fitted_reads"]
    if stop < len(reads):  # the curve says nothing about a decline or a second phase
        values[time > reads[stop - 1]] = np.nan
    return values


def totals(model: GrowthCurve, case: Case, draws: Draws, start: float, end: float) -> dict[str, np.ndarray]:
    """The area under the curve and its rise, between two times."""
    time, smooth, stop = case.observed["time"], case.observed["smooth"], case.facts["fitted_reads"]
    turn = float(np.clip(time[stop - 1], start, end)) if stop < len(time) else end
    first, last = (draws["rate"] * (moment - draws["inflection"]) for moment in (start, turn))
    area = draws["height"] / draws["rate"] * model.area(first, last, draws)
    area += draws.get("baseline", 0.0) * (turn - start)
    top = _level(model, draws, turn)
    if turn < end:
        later = np.concatenate([[turn], time[(turn < time) & (time < end)], [end]])
        level, error = np.interp(later, time, smooth), _median_error(draws)
        area += np.trapezoid(level, later) + error * (end - turn)
        top = top if case.facts["turn"] == "declining" else level.max() + error
    return {"auc": area, "rise": top - _level(model, draws, start)}


def loss(model: GrowthCurve, case: Case, draws: Draws) -> np.ndarray:
    """The fall from the peak to the last reads."""
    time, smooth, stop = case.observed["time"], case.observed["smooth"], case.facts["fitted_reads"]
    peak = _level(model, draws, time[stop - 1]) if case.facts["turn"] == "declining" else smooth.max()
    return peak - (smooth[-1] + _median_error(draws))


def time_to(model: GrowthCurve, case: Case, draws: Draws, threshold: float) -> np.ndarray:
    """When the curve first reaches a measured level: -inf if by the first read, inf if not by the last."""
    time, smooth, stop = case.observed["time"], case.observed["smooth"], case.facts["fitted_reads"]
    level = np.log(threshold) if model.log else threshold
    share = np.clip((level - draws.get("baseline", 0.0)) / draws["height"], 0, 1)
    with np.errstate(divide="ignore"):
        crossed = draws["inflection"] + model.reaches(share, draws) / draws["rate"]
    later = np.full(len(crossed), np.inf)
    if stop < len(time):
        ceiling = np.maximum.accumulate(smooth[stop - 1 :])
        later = np.interp(level - _median_error(draws), ceiling, time[stop - 1 :], right=np.inf)
    return np.select([crossed <= time[0], crossed <= time[stop - 1]], [-np.inf, crossed], later)


def quantities(model: GrowthCurve, case: Case, draws: Draws) -> dict[str, np.ndarray]:
    time, stop = case.observed["time"], case.facts["fitted_reads"]
    asymptote, rate, inflection = draws["height"], draws["rate"], draws["inflection"]
    result = {
        "height": asymptote,
        "max_slope": asymptote * rate * model.slope(0.0, draws),
        "lag": np.maximum(inflection + model.take_off(draws) / rate, min(time[0], 0)),
        "inflection": inflection,
        **totals(model, case, draws, time[0], time[-1]),
    }
    if stop < len(time) and case.facts["turn"] == "declining":
        peak = _level(model, draws, time[stop - 1]) - draws.get("baseline", 0.0)
        result |= {"height": peak, "loss": loss(model, case, draws)}
    if model.log:
        # The steepest slope among the reads: one extrapolated beyond them could be anything.
        z = rate * (np.clip(inflection, time[0], time[stop - 1]) - inflection)
        result["doubling_time"] = np.log(2) / np.maximum(asymptote * rate * model.slope(z, draws), 1e-300)
    with np.errstate(over="ignore"):
        b = np.exp(rate * inflection)
    others = {
        name: draws[name] for name in (*model.own_priors, "baseline", "sigma", "nu", "tau") if name in draws
    }
    return result | {"a": asymptote, "b": b, "c": rate} | others


def units(time: str, response: str) -> dict[str, str]:
    return (
        dict.fromkeys(("height", "rise", "loss", "a", "baseline", "sigma"), response)
        | dict.fromkeys(("lag", "inflection", "doubling_time", "time_to_threshold", "tau"), time)
        | {"max_slope": f"{response} / {time}", "auc": f"{response} × {time}", "c": f"1 / {time}"}
    )


def _quantile(values: np.ndarray, level: float) -> float:
    rank = int(level * (len(values) - 1))
    return float(np.partition(values, rank)[rank])


def _why_no_growth(case: Case, quantities: Draws, curve: np.ndarray) -> str:
    rise, noise = _quantile(quantities["rise"], 0.5), _quantile(quantities["sigma"], 0.5)
    smooth, drift = case.observed["smooth"], 0.05 * case.facts["signal"]
    if rise <= 2 * noise or _quantile(quantities["rise"], 0.1) <= noise:
        return "no growth seen"
    # Readers drift by a few per cent of a real signal; only a very clean curve counts below that.
    if rise <= drift and rise <= 20 * noise:
        return "no growth beyond 5% of the batch's signal"
    # Climbing back out of a dip below the control is not growth.
    above_start = smooth.max() - smooth[0] > rise / 2 or curve[-1] - smooth[0] > max(4 * noise, drift)
    return "" if above_start else "no growth above the first readings"


def _median_curve(model: GrowthCurve, case: Case, quantities: Draws) -> np.ndarray:
    few = {name: values[:: len(values) // 50] for name, values in quantities.items()}
    few |= {"height": few["a"], "rate": few["c"]}
    curves = predict(model, case, few, case.observed["time"][: case.facts["fitted_reads"]], None)
    return np.sort(curves, axis=1)[:, curves.shape[1] // 2]


def _misfit(case: Case, curve: np.ndarray) -> tuple[bool, bool]:
    """Whether the curve misses a good part of the readings, and whether it misses enough to spoil the area."""
    time, reading, smooth, saturated = (
        case.observed[name][: len(curve)] for name in ("time", "reading", "smooth", "saturated")
    )
    far = max(0.3 * (smooth.max() - smooth.min()), 6 * case.facts["noise"], 0.1 * case.facts["signal"])
    missed = (np.abs(smooth - curve) > far) & ~saturated
    ignored = (np.abs(reading - curve) > far) & ~saturated
    spans = np.diff(time, prepend=time[0]) + np.diff(time, append=time[-1])
    return missed.mean() > 1 / 3, spans @ ignored > 0.3 * spans.sum()


def interpret(model: GrowthCurve, case: Case, quantities: Draws) -> Findings:
    saturated, smooth, stop = case.observed["saturated"], case.observed["smooth"], case.facts["fitted_reads"]
    notes = list(case.facts["notes"])
    if saturated.any():
        notes.append(f"Saturated readings, taken as lower bounds: {saturated.sum()}.")
    curve = _median_curve(model, case, quantities)
    misses, spoils_area = _misfit(case, curve)
    open_ended: dict[str, str] = {}

    def withhold(reason: str, *names: str) -> None:
        open_ended.update({name: reason for name in names if name in quantities and name not in open_ended})

    if misses and smooth.max() - smooth[0] > smooth[0] - smooth.min():
        withhold("the fitted curve misses the readings", *quantities)
        notes.append("The curve cannot follow these readings. Check that the priors suit their units.")
        return Findings({"shape": case.facts["turn"] or "sigmoid"}, open_ended, notes)
    if reason := _why_no_growth(case, quantities, curve):
        withhold(reason, "height", "a", "loss", *TIMING, *model.own_priors)
        if smooth[0] - smooth.min() > max(0.1 * case.facts["signal"], 4 * case.facts["noise"]):
            withhold("the readings fall, which the curve cannot follow", "auc", "baseline")
        return Findings({"shape": "no growth"}, open_ended, notes)
    if spoils_area:
        withhold("readings that the curve does not follow span much of the run", "auc")

    time = case.observed["time"][:stop]
    rate, inflection = quantities["c"], quantities["inflection"]
    levelled = _quantile(model.progress(rate * (time[-1] - inflection), quantities), 0.5) >= PLATEAU
    shape = case.facts["turn"] or ("sigmoid" if levelled else "still rising")
    cut_short = stop < len(saturated)

    if shape == "declining" and cut_short:
        notes.append(f"Fitted up to time {time[-1]:.4g}, where it starts to fall; height is the peak.")
        if not levelled:
            withhold("it falls before reaching a plateau", "a")
    elif shape == "two phases" and cut_short:
        notes.append(f"Lag, slope and inflection describe the first phase, up to time {time[-1]:.4g}.")
        withhold("it grows again after a first plateau", "height", *(() if levelled else ("a",)))
    elif not levelled:
        withhold("no plateau by the last read", "height", "a")
    if saturated.any() and _quantile(quantities["a"], 0.975) > 1.5 * _quantile(quantities["a"], 0.025):
        withhold("the reader saturates below the plateau", "height", "a")

    if _quantile(inflection, 0.75) > time[-1]:
        withhold("still speeding up at the last read", *TIMING)
    if model.log and case.observed.get("measured", [time])[0][0] < time[0]:
        withhold("the first readings are too near zero", "lag", "height", "a", "baseline", "auc", "rise")
    if _quantile(inflection + model.take_off(quantities) / rate, 0.5) <= time[0]:
        withhold("no lag seen", "lag")
    if _quantile(inflection, 0.5) < time[0]:
        withhold("already slowing at the first read", "max_slope", "inflection")
    before, after = (np.searchsorted(time, inflection + model.reaches(s, quantities) / rate) for s in RISE)
    if (after > before).mean() < 0.5:
        withhold("the whole rise falls between two reads", "max_slope", "doubling_time", "b", "c")
    if not np.isfinite(quantities["b"]).all():
        withhold("too large to write, since time zero is long before the growth", "b")
    return Findings({"shape": shape}, open_ended, notes)
