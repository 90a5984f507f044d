"""Least squares, ridge and kernel ridge, each as a ridge regression on features of the predictors."""

from dataclasses import dataclass, replace

import numpy as np

from tailwright.analyses.linear.moments import Basis
from tailwright.analyses.redress.settings import RedressSettings

MOST_LANDMARKS = 1_000
ALPHAS = np.logspace(-7, 1.5, 35)  # times the largest eigenvalue
GAMMAS = np.array([0.03, 0.1, 0.3, 1, 3])  # over the number of predictors


@dataclass(frozen=True)
class RidgeBasis:
    centres: np.ndarray
    scales: np.ndarray
    landmarks: np.ndarray | None  # the standardised rows that a kernel is measured from
    gamma: float
    to_features: np.ndarray
    alpha: float = 0.0

    def features(self, x: np.ndarray) -> np.ndarray:
        standard = (x - self.centres) / self.scales
        if self.landmarks is None:
            return standard @ self.to_features
        blocks = np.array_split(standard, 1 + len(x) // 2_000)
        return np.vstack([_kernel(block, self.landmarks, self.gamma) @ self.to_features for block in blocks])

    def slopes(self, coefficients: np.ndarray) -> np.ndarray:
        """Coefficients of the features as slopes in the predictors' own units. A kernel has none."""
        return self.to_features @ coefficients / self.scales if self.landmarks is None else np.empty(0)


def choose_learner(
    x: np.ndarray, y: np.ndarray, settings: RedressSettings, rng: np.random.Generator
) -> RidgeBasis:
    """Any penalty or kernel width that was not given is the one with the least leave-one-out error."""
    centres, scales = x.mean(axis=0), x.std(axis=0)
    standard = (x - centres) / scales
    if not settings.has_kernel:
        basis = Basis.of(standard)
        if settings.model == "ols":
            return RidgeBasis(centres, scales, None, 0.0, basis.axes.T / basis.lengths)
        return RidgeBasis(centres, scales, None, 0.0, basis.axes.T, _best_alpha(basis, y, settings.alpha)[1])

    chosen = np.sort(rng.permutation(len(y))[:MOST_LANDMARKS])
    landmarks, trials = standard[chosen], []
    for gamma in [settings.gamma] if settings.gamma else GAMMAS / x.shape[1]:
        sizes, vectors = np.linalg.eigh(_kernel(landmarks, landmarks, gamma))
        kept = sizes > 1e-12 * sizes[-1]
        roots, vectors = np.sqrt(sizes[kept]), vectors[:, kept]
        error, alpha = _best_alpha(Basis.of(vectors * roots), y[chosen], settings.alpha)
        trials.append((error, RidgeBasis(centres, scales, landmarks, float(gamma), vectors / roots, alpha)))
    learner = min(trials, key=lambda trial: trial[0])[1]
    if settings.alpha is None and len(chosen) < len(y):
        return replace(learner, alpha=_best_alpha(Basis.of(learner.features(x)), y, None)[1])
    return learner


def _best_alpha(basis: Basis, y: np.ndarray, given: float | None) -> tuple[float, float]:
    """The least leave-one-out error, and its penalty."""

    def error(alpha: float) -> float:
        residuals, leverage = basis.smooth(y, alpha)
        return float(np.mean((residuals / np.maximum(1 - leverage, 1e-12)) ** 2))

    alphas = [given] if given else ALPHAS * basis.lengths.max(initial=1e-12) ** 2
    return min((error(alpha), float(alpha)) for alpha in alphas)


def _kernel(rows: np.ndarray, landmarks: np.ndarray, gamma: float) -> np.ndarray:
    from scipy.spatial.distance import cdist

    return np.exp(-gamma * cdist(rows, landmarks, "sqeuclidean"))
