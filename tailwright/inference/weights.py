"""Importance weights: effective size, tempering and resampling."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from tailwright.checks import require_finite
from tailwright.inference.internals.compiling import cached_njit
from tailwright.psis import effective_size, normalise, pareto_smooth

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
        return Points(np.ascontiguousarray(self.values[:, chosen]), self.logp[chosen])


class WeightedPoints:
    """Points from a proposal, with the `measures` and `trouble` that their weights give a `Sample`."""

    def __init__(self, points: Points, log_proposal: np.ndarray) -> None:
        require_finite(points.logp)
        self.points, self.log_weights = points, points.logp - log_proposal
        self._smoothed, pareto_k = pareto_smooth(self.log_weights)
        top = self.log_weights.max()
        self.log_mass = float(top + np.log(np.exp(self.log_weights - top).mean()))
        self.measures = {
            "effective_size": effective_size(normalise(self.log_weights)),
            "pareto_k": pareto_k,
            "weighted_points": float(len(points.logp)),
        }
        heaviest = points.values[:, np.argpartition(self.log_weights, -HEAVIEST)[-HEAVIEST:]]
        self.trouble = {"effective_size": heaviest, "pareto_k": heaviest}

    def draws(self, count: int, rng: np.random.Generator) -> Points:
        return self.points.take(resample(self._smoothed, count, rng))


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
def raise_power(base: np.ndarray, gain: np.ndarray, power: float) -> float:
    """The highest power, up to 1, at which weights exp(base + power × gain) keep enough effective points."""
    effective = _rough_effective_size(base, gain, power)
    # A mixture that is fitted to one or two points collapses.
    wanted = max(min(0.1 * len(gain), 0.4 * effective), min(FEWEST_EFFECTIVE, 0.9 * effective))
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
