"""Mixtures of multivariate t distributions, fitted to weighted points of shape (parameter, point)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import lgamma, log, pi
from typing import NamedTuple

import numpy as np

from tailwright.inference import mixture_kernels as kernels


def degrees_of_freedom(size: int) -> int:
    """4 or 5, whichever makes the density a whole power and so spares a logarithm."""
    return 4 + size % 2


class Whitening(NamedTuple):
    """What turns a point into each component's standard coordinates, and those into its density."""

    # Points first become offsets from the tallest component's centre, in units of its scales.
    origin: np.ndarray
    units: np.ndarray
    matrices: np.ndarray  # component, parameter, parameter + 1: the last column is a shift
    heights: np.ndarray  # each component's density at its centre, relative to the tallest
    log_tallest: float
    suits_single_precision: bool


@dataclass(frozen=True)
class Mixture:
    shares: np.ndarray  # component
    centres: np.ndarray  # component, parameter
    factors: np.ndarray  # component, parameter, parameter: Cholesky factors of the scale matrices

    @classmethod
    def around(cls, points: np.ndarray, weights: np.ndarray, count: int, rng: np.random.Generator) -> Mixture:
        """Components with the points' own spread, centred on some of them."""
        deviations = np.abs(points - (points @ weights)[:, None]) @ weights
        centres = points[
            :, np.searchsorted(np.cumsum(weights)[:-1], (np.arange(count) + rng.random()) / count)
        ]
        factors = np.tile(np.diag(deviations + 1e-100), (count, 1, 1))
        return cls(np.full(count, 1 / count), np.ascontiguousarray(centres.T), factors)

    @classmethod
    def pool(cls, mixtures: Sequence[Mixture], sizes: Sequence[int] | None = None) -> Mixture:
        """The mixture of these mixtures, equally or in proportion to `sizes`."""
        sizes = sizes or [1] * len(mixtures)
        return cls(
            np.concatenate([m.shares * (size / sum(sizes)) for m, size in zip(mixtures, sizes, strict=True)]),
            np.concatenate([m.centres for m in mixtures]),
            np.concatenate([m.factors for m in mixtures]),
        )

    def widen(self, factor: float) -> Mixture:
        return Mixture(self.shares, self.centres, self.factors * factor)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        size = self.centres.shape[1]
        # Box and Muller's method in single precision is twice as fast as NumPy's own normal and gamma draws.
        pairs = (size + 1) // 2
        uniforms = rng.random((2 * pairs + 2, count), np.float32)
        logs, angles = np.log(1 - uniforms[pairs:]), uniforms[:pairs] * (2 * pi)
        components = self.shares, self.centres, self.factors
        return kernels.draws(logs, np.cos(angles), np.sin(angles), rng.random(), *components)

    @cached_property
    def _whitening(self) -> Whitening:
        return Whitening(*kernels.whitening(self.shares, self.centres, self.factors))

    def _densities(self, points: np.ndarray, kept: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The points' offsets, the mixture's relative density, and the parts of `kept` components."""
        (size, count), whitening = points.shape, self._whitening
        # SIMD takes twice as many single-precision numbers at once.
        dtype = np.float32 if whitening.suits_single_precision else np.float64
        offsets, parts = np.empty((size, count), dtype), np.empty((kept, 2, count), dtype)
        kernels.find_offsets(points, whitening.origin, whitening.units, offsets)
        matrices, axes = whitening.matrices.astype(dtype), tuple(range(size))
        return offsets, kernels.densities(offsets, axes, matrices, whitening.heights, parts), parts

    def logpdf(self, points: np.ndarray) -> np.ndarray:
        size = len(points)
        df = degrees_of_freedom(size)
        constant = lgamma((df + size) / 2) - lgamma(df / 2) - size / 2 * log(df * pi)
        return np.log(self._densities(points, 1)[1]) + np.float64(self._whitening.log_tallest + constant)

    def refit(self, points: np.ndarray, weights: np.ndarray, steps: int = 2) -> Mixture:
        """A few steps of weighted EM, starting from this mixture."""
        points, weights = kernels.weighty_points(points, weights)
        mixture, df = self, degrees_of_freedom(len(points))
        for _ in range(steps):
            densities = mixture._densities(points, len(self.shares))
            old = mixture._whitening.origin, mixture._whitening.units, mixture.centres, mixture.factors
            mixture = Mixture(*kernels.maximise(*densities, weights, *old, df))
        return mixture
