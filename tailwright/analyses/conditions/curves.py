"""Each condition's mean curve, for the figure."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tailwright.analyses.contrasts.measures import ARM
from tailwright.models.growth.fit import GrowthFit

POINTS, CURVE_DRAWS = 80, 100


@dataclass(frozen=True)
class ConditionCurve:
    """On the scale that was fitted."""

    time: np.ndarray
    mean: np.ndarray
    error: np.ndarray  # the standard error
    readings: (
        np.ndarray
    )  # rows of (time, value, side), where a side of 1 or -1 marks a lower or an upper bound


def mean_curve(fits: Sequence[GrowthFit], units: Sequence[str], pooled: bool) -> ConditionCurve | None:
    """If `pooled`, each unit's readings are averaged over its wells, as its curves are."""
    sound = [(fit, unit) for fit, unit in zip(fits, units, strict=True) if not fit.why_no_curve]
    if not sound:
        return None
    # The mean of wells that grew and wells that did not would look like neither.
    drawn = [(fit, unit) for fit, unit in sound if pooled or fit.grew] or sound
    bands = [fit.band(draws=CURVE_DRAWS) for fit, _ in drawn]
    first, last = np.median([own[[0, -1]] for own, _ in bands], axis=0)
    time = np.linspace(first, last, POINTS)
    middle, lower, upper = np.array(
        [[np.interp(time, own, edge) for edge in band] for own, band in bands]
    ).transpose(1, 0, 2)
    labels = np.array([unit for _, unit in drawn])
    members = [labels == unit for unit in np.unique(labels)]
    means = np.array([middle[own].mean(axis=0) for own in members])
    variance = np.mean(
        [(((upper - lower)[own] / (2 * ARM)) ** 2).mean(axis=0) / own.sum() for own in members], axis=0
    )
    if len(means) > 1:
        variance = np.maximum(variance, means.var(axis=0, ddof=1))
    readings = np.concatenate([_readings(fit) for fit, _ in sound])
    if pooled:
        readings = np.concatenate(
            [_mean_readings([fit for fit, unit in sound if unit == name]) for name in np.unique(labels)]
        )
    mean = means.mean(axis=0)
    # Below a detection limit, the curve's course is only its prior.
    if len(limits := readings[readings[:, 2] < 0, 1]):
        mean[mean < limits.min()] = np.nan
    return ConditionCurve(time, mean, np.sqrt(variance / len(means)), readings)


def _readings(fit: GrowthFit) -> np.ndarray:
    return np.column_stack([fit.case.time, fit.case.reading, fit.case.censor])


def _mean_readings(fits: Sequence[GrowthFit]) -> np.ndarray:
    time = np.unique(max((fit.case.time for fit in fits), key=len))
    mean = np.mean([np.interp(time, fit.case.time, fit.case.reading) for fit in fits], axis=0)
    return np.column_stack([time, mean, np.zeros(len(time))])
