"""Importance weights: effective size, tempering and resampling."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from tailwright.checks import require_finite
from tailwright.inference.internals.compiling import cached_njit
from tailwright.psis import effective_size, pareto_smooth

FEWEST_EFFECTIVE = 8.0
HEAVIEST = 10  # the points to blame for uneven weights

# Reordering sums lets the loops over points use SIMD; infinities keep their meaning.
kernel = partial(cached_njit, fastmath={"reassoc", "contract", "arcp"}, error_model="numpy")


type LogDensity = Callable[[np.ndarray], np.ndarray]


class Points(NamedTuple):
    values: np.ndarray  # parameter, point
    logp: np.ndarray

    @classmethod
    def join(cls, parts: Sequence[Points]) -> Points:
        return cls(np.hstack([part.values for part in parts]), np.hstack([part.logp for part in parts]))

    def take(self, chosen: np.ndarray) -> Points:
        """The points at these indices."""
        return Points(self.values.take(chosen, axis=1), self.logp[chosen])


class WeightedPoints:
    """Points from a proposal, with the `measures` and `trouble` that their weights give a `Sample`."""

    def __init__(self, points: Points, log_proposal: np.ndarray) -> None:
        require_finite(points.logp)
        self.points, self.log_weights = points, points.logp - log_proposal
        top = self.log_weights.max()
        weights = np.exp(self.log_weights - top)
        self.log_mass, self.effective_size = float(top + np.log(weights.mean())), effective_size(weights)

    @cached_property
    def _smoothed(self) -> tuple[np.ndarray, float]:
        return pareto_smooth(self.log_weights)

    @property
    def pareto_k(self) -> float:
        return self._smoothed[1]

    @property
    def measures(self) -> dict[str, float]:
        count = float(len(self.log_weights))
        return {"effective_size": self.effective_size, "pareto_k": self.pareto_k, "weighted_points": count}

    @property
    def trouble(self) -> dict[str, np.ndarray]:
        heaviest = self.points.values[:, np.argpartition(self.log_weights, -HEAVIEST)[-HEAVIEST:]]
        return {"effective_size": heaviest, "pareto_k": heaviest}

    def draws(self, count: int, rng: np.random.Generator) -> Points:
        return self.points.take(resample(self._smoothed[0], count, rng))


@kernel()
def _rough_effective_size(base: np.ndarray, gain: np.ndarray, power: float) -> float:
    top = -np.inf
    for n in range(len(base)):
        top = max(top, base[n] + power * gain[n])
    total, squares = 0.0, 0.0
    for n in range(len(base)):
        # (1 + x/64)^64 is near enough to exp(x) for choosing a step, and ten times faster.
        weight = max(1 + (base[n] + power * gain[n] - top) / 64, 0.01) ** 64
        total += weight
        squares += weight * weight
    return total * total / squares


@kernel()
def raise_power(base: np.ndarray, gain: np.ndarray, power: float, share: float) -> float:
    """The highest power, up to 1, at which weights exp(base + power × gain) keep this share of the points effective."""
    effective = _rough_effective_size(base, gain, power)
    # A mixture that is fitted to one or two points collapses.
    wanted = max(share * min(len(gain), 4 * effective), min(FEWEST_EFFECTIVE, 0.9 * effective))
    if _rough_effective_size(base, gain, 1.0) >= wanted:
        return 1.0
    low, high = max(power, 1e-300), 1.0
    while high > 1.05 * low:
        middle = np.sqrt(low) * np.sqrt(high)
        if _rough_effective_size(base, gain, middle) >= wanted:
            low = middle
        else:
            high = middle
    return high


def resample(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Systematic resampling, shuffled so that any slice of the result is a fair sample."""
    edges = np.minimum(np.floor(np.cumsum(weights) * count + rng.random()), count).astype(np.intp)
    edges[-1] = count
    return rng.permutation(np.repeat(np.arange(len(weights)), np.diff(edges, prepend=0)))
