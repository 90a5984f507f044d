"""What is drawn for one curve, whether alone or on a sheet."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from tailwright.models.growth import answers
from tailwright.models.growth.model import GrowthCurve
from tailwright.reports.style import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, RED

if TYPE_CHECKING:
    from tailwright.fitting.result import Fit

CHARACTER = 0.072  # inches, in small type
SHAPE_COLOURS = {
    "sigmoid": BLUE,
    "still rising": GREEN,
    "declining": ORANGE,
    "two phases": PURPLE,
    "no growth": GREY,
}
MARKERS: dict[str, dict[str, Any]] = {
    "reading": {"marker": "o", "color": INK, "markeredgewidth": 0},
    "outlier": {"marker": "x", "color": RED, "markeredgewidth": 1.1},
    "saturated": {"marker": "^", "color": INK, "markerfacecolor": "none", "markeredgewidth": 0.6},
    "after the turn": {"marker": "o", "color": "#999999", "markeredgewidth": 0},
}


@dataclass(frozen=True)
class Band:
    time: np.ndarray
    lower: np.ndarray
    middle: np.ndarray
    upper: np.ndarray


def band(fit: Fit, points: int, most_draws: int) -> Band:
    time = fit.case.observed["time"]
    grid = np.linspace(time[0], time[fit.case.facts["fitted_reads"] - 1], points)
    return Band(grid, *_quantiles(fit, grid, most_draws))


def _quantiles(fit: Fit, time: np.ndarray, most_draws: int) -> np.ndarray:
    draws = {name: values[:: -(-len(values) // most_draws)] for name, values in fit.variables.items()}
    curves = np.sort(answers.predict(cast(GrowthCurve, fit.model), fit.case, draws, time, None), axis=1)
    return curves[:, (np.array([0.025, 0.5, 0.975]) * curves.shape[1]).astype(int)].T


def kinds_of_reading(fit: Fit) -> dict[str, np.ndarray]:
    """A mask of the readings for each marker."""
    time, reading, saturated = (fit.case.observed[name] for name in ("time", "reading", "saturated"))
    fitted = np.arange(len(time)) < fit.case.facts["fitted_reads"]
    outlier = np.zeros(len(time), bool)
    if fit.reliable:
        judged = fitted & ~saturated
        errors = np.abs(reading[judged] - _quantiles(fit, time[judged], 100)[1])
        # Noise grows with the signal, so the upper quartile keeps a noisy plateau from being all outliers.
        spread = max(np.median(fit.variables["sigma"]), np.quantile(errors, 0.75) / 1.15)
        outlier[judged] = errors > max(4 * spread, 0.05 * fit.case.facts["signal"])
    return {
        "reading": fitted & ~saturated & ~outlier,
        "outlier": outlier,
        "saturated": saturated,
        "after the turn": ~fitted & ~saturated,
    }


def shorten(label: str, length: int) -> str:
    return label if len(label) <= length else f"{label[: length // 2]}…{label[1 - length // 2 :]}"
