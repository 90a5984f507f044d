"""Importance weights: effective size, tempering and resampling."""

from functools import partial

import numpy as np

from tailwright.inference.internals.compiling import cached_njit

FEWEST_EFFECTIVE = 8.0

# Reordering sums lets the loops over points use SIMD; infinities keep their meaning.
kernel = partial(cached_njit, fastmath={"reassoc", "contract", "arcp"}, error_model="numpy")


def effective_size(weights: np.ndarray) -> float:
    return float(weights.sum() ** 2 / (weights @ weights))


def log_mean(log_weights: np.ndarray) -> float:
    top = log_weights.max()
    return float(top + np.log(np.exp(log_weights - top).mean()))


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
