"""From a growth curve's posterior to its quantities, its shape and what the data leave open."""

import numpy as np

from tailwright.models.contract import Case, Draws, Findings
from tailwright.models.growth import sigmoid
from tailwright.models.growth.outline import noise_level

SHAPES = ("sigmoid", "still rising", "declining", "two phases", "no growth")
PLATEAU = 0.9  # the share of the height at which a curve has levelled off
TIMING = ("max_slope", "lag", "inflection", "b", "c")


def predict(case: Case, draws: Draws, time: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
    """The curve for each (time, draw), with noise if given a generator."""
    z = draws["rate"] * (time[:, None] - draws["inflection"])
    values = draws.get("baseline", 0.0) + draws["height"] * sigmoid.progress(z)
    if rng is not None:
        values += draws["sigma"] * rng.standard_t(draws["nu"], size=values.shape)
    reads, stop = case.observed["time"], case.facts["fitted_reads"]
    if stop < len(reads):  # the curve says nothing about a decline or a second phase
        values[time > reads[stop - 1]] = np.nan
    return values


def quantities(case: Case, draws: Draws) -> dict[str, np.ndarray]:
    time, smooth, stop = case.observed["time"], case.observed["smooth"], case.facts["fitted_reads"]
    asymptote, rate, inflection = draws["height"], draws["rate"], draws["inflection"]
    baseline = draws.get("baseline", 0.0)
    first, last = rate * (time[0] - inflection), rate * (time[stop - 1] - inflection)
    reached = asymptote * sigmoid.progress(last)
    area = asymptote / rate * (sigmoid.area_before(last) - sigmoid.area_before(first))
    with np.errstate(over="ignore"):
        b = np.exp(rate * inflection)
    result = {
        "height": asymptote,
        "max_slope": asymptote * rate * sigmoid.STEEPEST,
        "lag": np.maximum(inflection + sigmoid.LAG / rate, min(time[0], 0)),
        "inflection": inflection,
        "auc": area + baseline * (time[stop - 1] - time[0]),
        "rise": reached - asymptote * sigmoid.progress(first),
    }
    if stop < len(time):
        # Past the turn the running median stands in for the curve, uncertain by one reading's error.
        error = draws["sigma"] * np.random.default_rng(0).standard_normal(len(rate))
        result["auc"] += np.trapezoid(smooth[stop - 1 :], time[stop - 1 :]) + error * (
            time[-1] - time[stop - 1]
        )
        if case.facts["turn"] == "declining":
            result |= {"height": reached, "loss": baseline + reached - (smooth[-1] + error)}
        else:
            result["rise"] += smooth.max() + error - (baseline + reached)
    nuisance = {name: draws[name] for name in ("baseline", "sigma", "nu", "tau") if name in draws}
    return result | {"a": asymptote, "b": b, "c": rate} | nuisance


def units(time: str, response: str) -> dict[str, str]:
    return (
        dict.fromkeys(("height", "rise", "loss", "a", "baseline", "sigma"), response)
        | dict.fromkeys(("lag", "inflection", "tau"), time)
        | {"max_slope": f"{response} / {time}", "auc": f"{response} × {time}", "c": f"1 / {time}"}
    )


def _quantile(values: np.ndarray, level: float) -> float:
    rank = int(level * (len(values) - 1))
    return float(np.partition(values, rank)[rank])


def _grows(case: Case, quantities: Draws) -> bool:
    rise, noise = _quantile(quantities["rise"], 0.5), _quantile(quantities["sigma"], 0.5)
    smooth = case.observed["smooth"]
    certain = rise > 2 * noise and _quantile(quantities["rise"], 0.1) > noise
    # Readers drift by a few per cent of a real signal; only a very clean curve counts below that.
    large = rise > 0.05 * case.facts["signal"] or rise > 20 * noise
    # Climbing back out of a dip below the control is not growth.
    above_start = smooth.max() - smooth[0] > rise / 2
    return bool(certain and large and (above_start or case.observed["saturated"].any()))


def interpret(case: Case, quantities: Draws) -> Findings:
    saturated, stop = case.observed["saturated"], case.facts["fitted_reads"]
    notes = list(case.facts["notes"])
    if saturated.any():
        notes.append(f"Saturated readings, taken as lower bounds: {saturated.sum()}.")
    if not _grows(case, quantities):
        absent = [name for name in ("height", "a", "loss", *TIMING) if name in quantities]
        reasons = dict.fromkeys(absent, "no growth seen")
        smooth = case.observed["smooth"]
        if smooth[0] - smooth.min() > max(
            0.1 * case.facts["signal"], 4 * noise_level(case.observed["reading"])
        ):
            reasons["auc"] = "the readings fall, which the curve cannot follow"
        return Findings({"shape": "no growth"}, reasons, notes)

    time = case.observed["time"][:stop]
    rate, inflection = quantities["c"], quantities["inflection"]
    levelled = sigmoid.progress(_quantile(rate * (time[-1] - inflection), 0.5)) >= PLATEAU
    shape = case.facts["turn"] or ("sigmoid" if levelled else "still rising")
    cut_short = stop < len(saturated)
    open_ended: dict[str, str] = {}

    def withhold(reason: str, *names: str) -> None:
        open_ended.update({name: reason for name in names if name not in open_ended})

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
    if _quantile(inflection, 0.5) + sigmoid.LAG / _quantile(rate, 0.5) <= time[0]:
        withhold("no lag seen", "lag")
    if _quantile(inflection, 0.5) < time[0]:
        withhold("already slowing at the first read", "max_slope", "inflection")
    # Reads between 1% and 99% of the height are what pins the slope down.
    on_the_rise = np.searchsorted(time, inflection + 4.6 / rate) > np.searchsorted(
        time, inflection - 1.53 / rate
    )
    if on_the_rise.mean() < 0.5:
        withhold("the whole rise falls between two reads", "max_slope", "b", "c")
    if not np.isfinite(quantities["b"]).all():
        withhold("too large to write, since time zero is long before the growth", "b")
    return Findings({"shape": shape}, open_ended, notes)
