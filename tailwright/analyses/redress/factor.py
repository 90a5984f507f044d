"""How corr(y, residuals) falls as centred predictions are scaled up, and the factor that meets a bound."""

from dataclasses import dataclass
from math import copysign, pi, tan
from numbers import Real
from typing import Any

import numpy as np

from tailwright.errors import DataError

# Correlations, and residuals as a share of the outcome's SD, below this are rounding error.
NEGLIGIBLE = 1e-7


def check_bound(bound: float, correlation: str) -> None:
    if not isinstance(bound, Real) or not 0 <= bound < 1:
        raise DataError(
            f"The bound is the size of a correlation, so it must be at least 0 and below 1, not {bound!r}."
        )
    if correlation not in CORRELATIONS:
        raise DataError(f'The correlation must be "pearson" or "spearman", not {correlation!r}.')


def pearson_factor(r: Any, target: float) -> Any:
    """The factor that brings corr(y, residuals) to `target`, for predictions with y's SD and a correlation r."""
    with np.errstate(divide="ignore"):
        return 1 / np.maximum(r + target * np.sqrt(np.maximum(1 - r**2, 0) / (1 - target**2)), 0)


@dataclass(frozen=True)
class Pearson:
    """corr(y, residuals), as a function of the factor that scales the predictions."""

    r: float  # between the outcome and the predictions
    spread: float  # the predictions' SD over the outcome's

    @classmethod
    def of(cls, y: np.ndarray, predictions: np.ndarray) -> Pearson:
        y, predictions = y - y.mean(), predictions - predictions.mean()
        return Pearson.of_sums(y @ y, y @ predictions, predictions @ predictions)

    @classmethod
    def of_sums(cls, outcome: float, cross: float, predicted: float) -> Pearson:
        if outcome <= 0 or predicted <= 1e-28 * outcome:
            return cls(0.0, 0.0)
        return cls(min(float(cross / outcome**0.5 / predicted**0.5), 1.0), float(predicted / outcome) ** 0.5)

    def at(self, factor: float) -> float:
        along = 1 - factor * self.spread * self.r
        length = np.hypot(along, factor * self.spread * np.sqrt(max(1 - self.r**2, 0)))
        return 0.0 if length < NEGLIGIBLE else float(along / length)

    def reaching(self, target: float) -> float:
        return float(pearson_factor(self.r, target) / self.spread)

    @property
    def follows_outcome(self) -> bool:
        return self.r > NEGLIGIBLE

    def factor_for(self, bound: float) -> float:
        """The factor nearest to 1 that meets the bound; 1 for predictions that scaling could only make worse."""
        if not self.follows_outcome or abs(before := self.at(1)) <= bound:
            return 1.0
        return self.reaching(copysign(bound, before))


@dataclass(frozen=True)
class Spearman(Pearson):
    """The same of their ranks."""

    y: np.ndarray
    predictions: np.ndarray
    ranks: np.ndarray  # of y

    @classmethod
    def of(cls, y: np.ndarray, predictions: np.ndarray) -> Spearman:
        y, predictions, linear = y - y.mean(), predictions - predictions.mean(), Pearson.of(y, predictions)
        return cls(linear.r, linear.spread, y, predictions, _unit_ranks(y))

    def at(self, factor: float) -> float:
        residuals = self.y - factor * self.predictions
        if residuals @ residuals <= NEGLIGIBLE**2 * (self.y @ self.y):
            return 0.0
        return float(self.ranks @ _unit_ranks(residuals))

    def reaching(self, target: float) -> float:
        """The correlation falls in steps. This is the side, of the step across `target`, that is nearer to 0."""
        from scipy.optimize import brentq

        def factor(angle: float) -> float:  # against this angle the fall is nearly straight
            return tan(angle) / self.spread

        first, last = 1e-6, pi / 2 - 1e-6
        target = max(target, self.at(factor(last)))
        if self.at(factor(first)) <= target:
            return factor(first)
        step = brentq(
            lambda angle: self.at(factor(angle)) - target - 1e-15, first, last, xtol=1e-11, maxiter=300
        )
        sides = factor(step + 1e-9), factor(step - 1e-9)
        return min(sides, key=lambda side: abs(self.at(side)))


def _unit_ranks(values: np.ndarray) -> np.ndarray:
    """Mid-ranks, centred and of length 1."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = (counts.cumsum() - (counts + len(values)) / 2)[which]
    return ranks / (np.linalg.norm(ranks) or 1)


CORRELATIONS: dict[str, type[Pearson]] = {"pearson": Pearson, "spearman": Spearman}
