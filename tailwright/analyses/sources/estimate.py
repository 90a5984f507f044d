"""An estimate with a standard error, and what follows from the two."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit


@dataclass(frozen=True)
class Estimate:
    value: float
    error: float
    dof: float  # of its t distribution

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        reach = self.error * float(stdtrit(self.dof, (1 + level) / 2))
        return self.value - reach, self.value + reach

    def largest(self, level: float) -> float:
        """The largest size that the interval allows."""
        return max(map(abs, self.interval(level)))

    @property
    def statistic(self) -> float:
        return self._standardised(self.value)

    @property
    def p_value(self) -> float:
        return float(2 * stdtr(self.dof, -abs(self.statistic)))

    def equivalence_p_value(self, margin: float) -> float:
        """Of two one-sided tests that the truth is beyond ±margin."""
        return float(stdtr(self.dof, self._standardised(abs(self.value) - margin)))

    def _standardised(self, distance: float) -> float:
        return distance / max(self.error, 1e-150)


def slope(regressor: np.ndarray, response: np.ndarray, units: np.ndarray) -> Estimate:
    """Σuv / Σu², with the sandwich error over independent units."""
    information = regressor @ regressor
    value = regressor @ response / information
    scores = np.bincount(units, regressor * (response - value * regressor))
    # Few units may hold most of the information: rare sources, uneven clusters or poor overlap.
    shares = np.bincount(units, regressor**2) / information
    effective = max(1 / (shares @ shares), 2)
    error = np.sqrt(scores @ scores * effective / (effective - 1)) / information
    return Estimate(float(value), float(error), float(effective - 1))
