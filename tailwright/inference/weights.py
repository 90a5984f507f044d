"""Importance weights: effective size, tempering, Pareto smoothing and resampling."""

from functools import partial

import numba
import numpy as np

# Reordering sums lets the loops over points use SIMD; infinities keep their meaning.
kernel = partial(numba.njit, cache=True, fastmath={"reassoc", "contract", "arcp"}, error_model="numpy")


def normalise(log_weights: np.ndarray) -> np.ndarray:
    weights = np.exp(log_weights - log_weights.max())
    weights /= weights.sum()
    return weights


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
    wanted = min(0.1 * len(gain), 0.4 * _rough_effective_size(base, gain, power))
    if _rough_effective_size(base, gain, 1.0) >= wanted:
        return 1.0
    low, high = max(power, 1e-15), 1.0
    while high > 1.05 * low:
        middle = np.sqrt(low * high)
        if _rough_effective_size(base, gain, middle) >= wanted:
            low = middle
        else:
            high = middle
    return high


def pareto_smooth(log_weights: np.ndarray) -> tuple[np.ndarray, float]:
    """Smoothed weights that sum to 1, and the tail shape k (Vehtari et al. 2024).

    ArviZ has this too, but importing it takes as long as fitting a hundred curves.
    """
    weights = np.exp(log_weights - log_weights.max())
    length = int(np.ceil(min(len(weights) / 5, 3 * np.sqrt(len(weights)))))
    largest = np.argpartition(weights, -length - 1)[-length - 1 :]
    largest = largest[np.argsort(weights[largest])]
    cutoff, tail = weights[largest[0]], largest[1:]
    excess = weights[tail] - cutoff
    if excess[-1] < 1e-9:  # equal weights: the proposal is exact
        return weights / weights.sum(), 0.0
    if excess[length // 4 - 1] < 1e-100:  # a few points carry everything
        return weights / weights.sum(), np.inf
    shape, scale = _fit_generalised_pareto(excess)
    levels = (np.arange(length) + 0.5) / length
    weights[tail] = np.minimum(cutoff + scale * np.expm1(-shape * np.log1p(-levels)) / shape, 1.0)
    return weights / weights.sum(), shape


def _fit_generalised_pareto(excess: np.ndarray) -> tuple[float, float]:
    """Zhang and Stephens' (2009) estimate from sorted values, with the shape pulled toward 0.5."""
    count = len(excess)
    nodes = 30 + int(np.sqrt(count))
    quartile = excess[int(count / 4 + 0.5) - 1]
    thetas = 1 / excess[-1] + (1 - np.sqrt(nodes / (np.arange(nodes) + 0.5))) / (3 * quartile)
    shapes = np.log1p(-thetas[:, None] * excess).mean(axis=1)
    theta = thetas @ normalise(count * (np.log(-thetas / shapes) - shapes - 1))
    shape = np.log1p(-theta * excess).mean()
    return float((count * shape + 5) / (count + 10)), float(-shape / theta)


def resample(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Systematic resampling, shuffled so that any slice of the result is a fair sample."""
    edges = np.minimum(np.floor(np.cumsum(weights) * count + rng.random()), count).astype(np.intp)
    edges[-1] = count
    return rng.permutation(np.repeat(np.arange(len(weights)), np.diff(edges, prepend=0)))
