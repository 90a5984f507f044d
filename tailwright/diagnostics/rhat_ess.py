"""Rank-normalised R-hat and effective sample sizes (Vehtari et al. 2021), for many parameters at once.

ArviZ gives the same numbers, but one parameter at a time and after an import that outlasts most fits.
"""

from typing import Any

import numpy as np
from scipy.special import ndtri

BLOCK = 500_000  # draws × parameters worked on at once


def mixing(points: np.ndarray, discrete: np.ndarray | None = None) -> np.ndarray:
    """Rows of R-hat, bulk size and tail size for each parameter of (chain, draw, parameter)."""
    chains, draws, size = points.shape
    if discrete is not None:
        measures = np.empty((3, size))
        measures[:, ~discrete] = mixing(points[..., ~discrete])
        measures[:, discrete] = _mixing_of_counts(points[..., discrete])
        return measures
    half, width = draws // 2, max(BLOCK // (chains * draws), 1)
    scores = ndtri((np.arange(1, 2 * chains * half + 1) - 0.375) / (2 * chains * half + 0.25))
    results: list[Any] = [np.empty((3, 0))]
    for start in range(0, size, width):
        block = points[:, :, start : start + width].transpose(2, 0, 1)
        halves = np.concatenate([block[..., :half], block[..., -half:]], axis=1)
        ordered = np.sort(halves.reshape(len(halves), -1))
        low, middle, high = (
            ordered[:, int(level * (len(scores) - 1)), None, None] for level in (0.05, 0.5, 0.95)
        )
        bulk, folded = _normal_scores(halves, scores), _normal_scores(np.abs(halves - middle), scores)
        with np.errstate(all="ignore"):  # a stuck chain gives NaN, which fails every check
            tail = np.minimum(_effective_size(halves <= low), _effective_size(halves <= high))
            results.append([np.maximum(_rhat(bulk), _rhat(folded)), _effective_size(bulk), tail])
    return np.concatenate(results, axis=1)


def _mixing_of_counts(points: np.ndarray) -> np.ndarray:
    """The same for discrete parameters, whose ties defeat ranks. One that no chain ever moves from is certain."""
    half = points.shape[1] // 2
    halves = np.concatenate([points[:, :half], points[:, -half:]]).transpose(2, 0, 1)
    results = np.tile([[1.0], [2.0 * half * len(points)], [2.0 * half * len(points)]], len(halves))
    with np.errstate(all="ignore"):
        for i in np.flatnonzero(np.ptp(halves, axis=(1, 2))):
            results[0, i], results[1:, i] = _rhat(halves[[i]])[0], _effective_size(halves[[i]])[0]
    return results


def _normal_scores(values: np.ndarray, scores: np.ndarray) -> np.ndarray:
    order = values.reshape(len(values), -1).argsort()
    result = np.empty(order.shape)
    np.put_along_axis(result, order, scores, axis=1)
    return result.reshape(values.shape)


def _variances(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Within chains, and overall."""
    within = values.var(axis=2, ddof=1).mean(axis=1)
    return within, within * (1 - 1 / values.shape[2]) + values.mean(axis=2).var(axis=1, ddof=1)


def _rhat(values: np.ndarray) -> np.ndarray:
    within, overall = _variances(values)
    return np.sqrt(overall / within)


def _effective_size(values: np.ndarray) -> np.ndarray:
    _, chains, draws = values.shape
    within, overall = _variances(values)
    spectrum = np.fft.rfft(values - values.mean(axis=2, keepdims=True), 2 * draws)
    covariance = np.fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=1))[:, : draws // 2 * 2] / draws
    correlation = 1 - (within[:, None] - covariance) / overall[:, None]
    correlation[:, 0] = 1
    # Geyer's rule: sum pairs of lags while they stay positive, and make them decrease.
    pairs = np.maximum(np.minimum.accumulate(correlation[:, ::2] + correlation[:, 1::2], axis=1), 0)
    total = chains * draws
    return total / np.maximum(2 * pairs.sum(axis=1) - 1, 1 / np.log10(total))
