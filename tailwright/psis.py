"""Pareto-smoothed importance weights, which both inference and diagnostics use."""

from math import log10

import numpy as np

TIE, FEWEST_IN_TAIL = 1e-9, 5


def max_pareto_k(count: int) -> float:
    """The largest k at which this many smoothed weights can be trusted, as in ArviZ."""
    return min(1 - 1 / log10(count), 0.7)


def normalise(log_weights: np.ndarray) -> np.ndarray:
    weights = np.exp(log_weights - log_weights.max())
    weights /= weights.sum()
    return weights


def effective_size(weights: np.ndarray) -> float:
    return float(weights.sum() ** 2 / (weights @ weights))


def pareto_smooth(log_weights: np.ndarray) -> tuple[np.ndarray, float]:
    """Smoothed weights that sum to 1, and the tail shape k (Vehtari et al. 2024).

    ArviZ has this too, but importing it takes as long as fitting a hundred curves.
    """
    weights = np.exp(log_weights - log_weights.max())
    length = int(np.ceil(min(len(weights) / 5, 3 * np.sqrt(len(weights)))))
    largest = np.argpartition(weights, -length - 1)[-length - 1 :]
    largest = largest[np.argsort(weights[largest])]
    cutoff = weights[largest[0]]
    # Weights that tie with the cutoff, as those of repeated draws or discrete unknowns do, are not in the tail.
    tail = largest[weights[largest] > cutoff * (1 + TIE)]
    excess = weights[tail] - cutoff
    distinct = (np.diff(excess, prepend=0) > TIE * excess).sum()
    # A few values have no shape, and nor do tied ones that barely rise. Then only uneven weights matter.
    if distinct < FEWEST_IN_TAIL or (distinct < length / 2 and weights.max() < 2 * cutoff):
        is_even = effective_size(weights) > min(len(weights) / 10, 100)
        return weights / weights.sum(), 0.0 if is_even else np.inf
    if excess[len(tail) // 4 - 1] < 1e-100:
        return weights / weights.sum(), np.inf
    shape, scale = _fit_generalised_pareto(excess)
    levels = (np.arange(len(tail)) + 0.5) / len(tail)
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
