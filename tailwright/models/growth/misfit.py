"""Whether a curve misses its readings by enough to change an answer.

Each quantity is measured roughly on the fitted curve, and on that curve moved by the running median of its errors.
"""

from typing import TYPE_CHECKING

import numpy as np

from tailwright.models.growth.running_median import running_median
from tailwright.reports.numbers import rounded

if TYPE_CHECKING:
    from tailwright.models.growth.fit import GrowthFit

# A shift matters if it is this share of the quantity, and also goes beyond its interval.
MATTERS = {"height": 0.1, "max_slope": 0.2, "lag": 0.1, "auc": 0.1}
CLEAR = 4  # noise SDs


def answers_at_risk(fit: GrowthFit) -> list[str]:
    case = fit.case
    time, curve = case.time[case.fitted], fit.median_curve
    errors, censor = case.reading[case.fitted] - curve, case.censor[case.fitted]
    errors[censor * errors < 0] = 0  # beyond a limit, as it should be
    smooth_errors = running_median(errors, most_reach=max(len(time) // 40, 2))
    time, places = np.unique(time, return_inverse=True)
    curve, moved = (np.bincount(places, own) / np.bincount(places) for own in (curve, curve + smooth_errors))
    clear, rise = CLEAR * case.noise, _rise(curve)
    if not fit.grew:
        if _rise(moved) - rise > max(2 * clear, 0.2 * case.signal, CLEAR * fit.noise):
            return [
                f"the readings rise by {rounded(_rise(moved))}, which the curve misses, so the well may have grown"
            ]
        return []
    if np.abs(moved - curve).max() <= clear:
        return []
    limits = dict(zip(fit.posterior.quantities, fit.estimates(), strict=True))

    def matters(name: str, shift: float, scale: float) -> bool:
        estimate, lower, upper = limits[name]
        is_outside = not lower <= estimate + shift <= upper
        return name not in fit.undetermined and is_outside and abs(shift) > MATTERS[name] * scale

    risks = []
    if matters("height", shift := _rise(moved) - rise, rise):
        way, fault = ("more", "low") if shift > 0 else ("less", "high")
        risks.append(
            f"the readings rise {abs(shift) / rise:.0%} {way} than the curve, so the height may be too {fault}"
        )
    ratio, steepest = _climb(time, moved, clear) / _climb(time, curve, clear), limits["max_slope"][0]
    if matters("max_slope", (ratio - 1) * steepest, steepest):
        way, fault = ("faster", "low") if ratio > 1 else ("slower", "high")
        risks.append(
            f"the readings climb {abs(ratio - 1):.0%} {way} than the curve, so the maximum slope may be too {fault}"
        )
    if matters("lag", shift := _start(time, moved, rise) - _start(time, curve, rise), np.ptp(time)):
        way, fault = ("later", "short") if shift > 0 else ("earlier", "long")
        risks.append(f"the readings start to climb {way} than the curve, so the lag may be too {fault}")
    if matters("auc", shift := float(np.trapezoid(moved - curve, time)), rise * np.ptp(time)):
        way, fault = ("above", "small") if shift > 0 else ("below", "large")
        risks.append(f"the readings lie {way} the curve for much of the run, so the area may be too {fault}")
    return risks


def _rise(curve: np.ndarray) -> float:
    return float((curve - np.minimum.accumulate(curve)).max())


def _climb(time: np.ndarray, curve: np.ndarray, clear: float) -> float:
    """The steepest slope over at least three reads that climb a fifth of the rise, and well clear of the noise."""
    rise, ceiling = _rise(curve), np.maximum.accumulate(curve)
    ends = np.searchsorted(ceiling, ceiling + np.clip(3 * clear, rise / 5, rise / 2))
    ends = np.clip(ends, np.arange(len(time)) + 2, len(time) - 1)[:-2]
    return max(float(((curve[ends] - curve[:-2]) / (time[ends] - time[:-2])).max()), 1e-300)


def _start(time: np.ndarray, curve: np.ndarray, rise: float) -> float:
    """When the curve has first climbed a quarter of that rise."""
    return float(np.interp(rise / 4, np.maximum.accumulate(curve - np.minimum.accumulate(curve)), time))
