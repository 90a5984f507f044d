"""A growth curve's quantities, its shape, and what the data leave open."""

from collections.abc import Iterator

import numpy as np

from tailwright.fitting.case import Draws, Findings
from tailwright.models.growth.case import GrowthCase
from tailwright.models.growth.outline import GROWING
from tailwright.models.growth.strict_draws import CurveDraws

# For a quantity that the data only bound: the end of its interval that is known.
AT_LEAST, AT_MOST, UNKNOWN = "lower", "upper", ""
FASTER = {"max_slope": AT_LEAST, "mu_max": AT_LEAST, "doubling_time": AT_MOST}
HIGHER = {"height": AT_LEAST, "yield": AT_LEAST, "a": UNKNOWN}
OF_GROWTH = (*HIGHER, *FASTER, "lag", "inflection", "b", "c")
BAND_POINTS = 50
OF_ERRORS = ("sigma", "nu", "tau", "level_share", "departure")


def quantities_of(curve: CurveDraws) -> dict[str, np.ndarray]:
    model, draws, described = curve.model, curve.draws, curve.quantities()
    baseline = {"baseline": described.pop("baseline")} if "baseline" in described else {}
    with np.errstate(over="ignore", invalid="ignore"):
        if model.on_log_scale:
            start, fold = model.log_unit * baseline["baseline"], model.log_unit * described["height"]
            rate = model.log_unit * curve.steepest_in_run()
            described["doubling_time"] = np.log(2) / np.maximum(rate, 1e-300)
            described["yield"] = np.exp(start + fold) - np.exp(start)
        result = described | model.own_quantities(curve, described)
        result.update(a=draws["height"], b=np.exp(draws["rate"] * draws["inflection"]), c=draws["rate"])
    for name in (*model.own_priors, *baseline, *OF_ERRORS):
        if name in draws:
            result.setdefault(name, baseline.get(name, draws[name]))
    return result


def units(time: str, response: str, measured: str) -> dict[str, str]:
    return (
        dict.fromkeys(("height", "rise", "loss", "a", "baseline", "sigma", "departure"), response)
        | dict.fromkeys(("lag", "inflection", "doubling_time", "time_to_threshold", "tau"), time)
        | dict.fromkeys(("c", "mu_max"), f"1 / {time}")
        | {"max_slope": f"{response} / {time}", "auc": f"{response} × {time}", "yield": measured}
    )


def _quantile(values: np.ndarray, level: float) -> float:
    rank = int(level * (len(values) - 1))
    return float(np.partition(values, rank)[rank])


def _why_no_growth(curve: CurveDraws, quantities: Draws, median: np.ndarray) -> str:
    case = curve.case
    if case.nondetect is not None and curve.model.on_log_scale:
        limit = case.reading[case.nondetect].min()
        if curve.model.log_unit * (median.max() - limit) < 1:
            return "no growth clear of the detection limit"
    noise = _quantile(quantities["sigma"], 0.5)
    if curve.model.flexible:
        return (
            ""
            if curve.shape in GROWING and _quantile(quantities["height"], 0.025) > noise
            else "no growth seen"
        )
    rise, smooth, drift = _quantile(quantities["rise"], 0.5), case.smooth, 0.05 * case.signal
    if rise <= 2 * noise or _quantile(quantities["rise"], 0.1) <= noise:
        return "no growth seen"
    # Readers drift by a few per cent of a real signal; only a very clean curve counts below that.
    if rise <= drift and rise <= 20 * noise:
        return "no growth beyond 5% of the batch's signal"
    # Climbing back out of a dip below the control is not growth.
    above_start = smooth.max() - smooth[0] > rise / 2 or median[-1] - smooth[0] > max(4 * noise, drift)
    return "" if above_start else "no growth above the first readings"


def _misses(case: GrowthCase, median: np.ndarray) -> tuple[bool, bool]:
    """Whether the curve misses a good part of the readings, and whether it misses enough to spoil the area."""
    time, reading, smooth, censor = (
        v[case.fitted] for v in (case.time, case.reading, case.smooth, case.censor)
    )
    far = max(0.3 * (smooth.max() - smooth.min()), 6 * case.noise, 0.1 * case.signal)
    missed = (np.abs(smooth - median) > far) & (censor == 0)
    ignored = (np.abs(reading - median) > far) & (censor == 0)
    spans = np.diff(time, prepend=time[0]) + np.diff(time, append=time[-1])
    return missed.mean() > 1 / 3, spans @ ignored > 0.3 * spans.sum()


def _open_ends(curve: CurveDraws, quantities: Draws) -> Iterator[tuple[str, dict[str, str]]]:
    """For a curve that grew: each reason why some quantities have no estimate, and what is known of them."""
    case, height = curve.case, quantities["height"]
    if not curve.has_levelled:
        yield "no plateau by the last read", HIGHER
    if case.saturated.any() and _quantile(height, 0.975) > 1.5 * _quantile(height, 0.025):
        yield "the reader saturates below the plateau", HIGHER
    if curve.is_speeding_up:
        later = {"lag": AT_LEAST, "inflection": AT_LEAST, "b": UNKNOWN, "c": UNKNOWN}
        yield "still speeding up at the last read", FASTER | later
    if case.nondetect is not None:
        limit = case.reading[case.nondetect].min()
        if np.mean(quantities.get("baseline", 0.0) <= limit) > 0.5:
            larger = {"height": AT_LEAST, "rise": AT_LEAST, "loss": AT_LEAST, "a": UNKNOWN}
            yield (
                "growth starts below the detection limit",
                larger | dict.fromkeys(("lag", "baseline", "auc"), AT_MOST),
            )
    if not curve.has_lag:
        is_bounded = _quantile(quantities["lag"], 0.975) > min(case.time[0], 0)
        yield "no lag seen", {"lag": AT_MOST if is_bounded else UNKNOWN}
    if curve.is_slowing_from_start:
        yield "already slowing at the first read", {"max_slope": AT_LEAST, "inflection": AT_MOST}
    if curve.rises_between_reads:
        yield "the whole rise falls between two reads", FASTER | {"b": UNKNOWN, "c": UNKNOWN}
    if not np.isfinite(quantities["b"]).all():
        yield "too large to write, since time zero is long before the growth", {"b": UNKNOWN}


def interpret(curve: CurveDraws, quantities: Draws) -> Findings:
    case = curve.case
    findings = Findings({"shape": curve.shape}, notes=list(case.notes))
    if case.saturated.any():
        findings.notes.append(f"Saturated readings, taken as lower bounds: {case.saturated.sum()}.")
    if case.nondetect is not None:
        findings.notes.append(f"Readings below a limit, taken as upper bounds: {case.nondetect.sum()}.")

    def withhold(reason: str, known: dict[str, str]) -> None:
        for name in known.keys() & quantities.keys():
            findings.undetermined.setdefault(name, reason)
            # Two reasons leave a bound only if they agree on its side.
            ends[name] = known[name] if ends.get(name, known[name]) == known[name] else UNKNOWN

    ends: dict[str, str] = {}
    median, smooth = curve.median(), case.smooth
    misses, spoils_area = _misses(case, median)
    if misses and smooth.max() - smooth[0] > smooth[0] - smooth.min():
        withhold("the fitted curve misses the readings", dict.fromkeys(quantities, UNKNOWN))
        findings.notes.append(
            "The curve cannot follow these readings. Check that the priors suit their units."
        )
        findings.labels["shape"] = curve.shape if curve.shape in GROWING else "sigmoid"
    elif reason := _why_no_growth(curve, quantities, median):
        unknown = [*OF_GROWTH, *curve.model.own_priors]
        if curve.shape != "decline without growth":
            findings.labels["shape"] = "no growth"
            unknown.append("loss")
        withhold(reason, dict.fromkeys(unknown, UNKNOWN))
        if case.nondetect is not None and case.nondetect.mean() > 0.5:
            withhold("most readings are below the detection limit", {"baseline": AT_MOST, "auc": AT_MOST})
        if not curve.model.flexible and smooth[0] - smooth.min() > max(0.1 * case.signal, 4 * case.noise):
            withhold(
                "the readings fall, which the curve cannot follow", {"auc": UNKNOWN, "baseline": UNKNOWN}
            )
    else:
        if spoils_area:
            withhold("readings that the curve does not follow span much of the run", {"auc": UNKNOWN})
        for reason, known in _open_ends(curve, quantities):
            withhold(reason, known)
    undetermined = {name: findings.undetermined[name] for name in quantities if name in ends}
    return Findings(
        findings.labels,
        undetermined,
        findings.notes,
        {name: ends[name] for name in undetermined if ends[name]},
        # Drawing a departure again would take most of the time of a batch's tables and figures.
        {"median": median, "band": curve.band(BAND_POINTS)[1]} if curve.model.flexible else {},
    )
