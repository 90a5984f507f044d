"""Mixtures of multivariate t distributions, fitted to weighted points of shape (parameter, point)."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import lgamma, log, pi

import numpy as np

from tailwright.inference.weights import kernel

WEIGHT_FLOOR = 0.1  # the share of draws spread evenly over the components
INERTIA = 4.0  # a component's old spread counts as this many points


def degrees_of_freedom(size: int) -> int:
    """4 or 5, whichever makes the density a whole power and so spares a logarithm."""
    return 4 + size % 2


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
        edges = np.minimum(np.cumsum(self.shares) * count + rng.random(), count).astype(np.intp)
        edges[-1] = count
        points = rng.standard_normal((size, count))
        df = degrees_of_freedom(size)
        _place(points, rng.standard_gamma(df / 2, count), edges, self.centres, self.factors, df)
        return points

    def logpdf(self, points: np.ndarray) -> np.ndarray:
        size = len(points)
        df = degrees_of_freedom(size)
        total, offset = _density(points, tuple(range(size)), self.shares, self.centres, self.factors)
        constant = lgamma((df + size) / 2) - lgamma(df / 2) - size / 2 * log(df * pi)
        return np.log(total) + (offset + constant)

    def refit(self, points: np.ndarray, weights: np.ndarray, steps: int = 2) -> Mixture:
        """A few steps of weighted EM, starting from this mixture."""
        shares, centres, factors = self.shares.copy(), self.centres.copy(), self.factors.copy()
        _refit(
            points,
            tuple(range(len(points))),
            weights,
            shares,
            centres,
            factors,
            degrees_of_freedom(len(points)),
            steps,
        )
        return Mixture(shares, centres, factors)


@kernel()
def _place(
    points: np.ndarray,
    gammas: np.ndarray,
    edges: np.ndarray,
    centres: np.ndarray,
    factors: np.ndarray,
    df: int,
) -> None:
    """Turn standard normals into draws, in place: component k takes the columns before edges[k]."""
    for n in range(len(gammas)):
        gammas[n] = np.sqrt(df / 2 / gammas[n])
    start = 0
    for k in range(len(edges)):
        stretch = gammas[start : edges[k]]
        for i in range(len(points) - 1, -1, -1):
            row = points[i, start : edges[k]]
            own, centre = factors[k, i, i], centres[k, i]
            for n in range(len(row)):
                row[n] *= own
            for j in range(i):
                other, factor = points[j, start : edges[k]], factors[k, i, j]
                for n in range(len(row)):
                    row[n] += factor * other[n]
            for n in range(len(row)):
                row[n] = centre + row[n] * stretch[n]
        start = edges[k]


@kernel()
def _whitening(centre: np.ndarray, factor: np.ndarray) -> np.ndarray:
    """The inverse of the factor, with the shift that takes the centre to zero as a last column."""
    size = len(centre)
    result = np.zeros((size, size + 1))
    for i in range(size):
        for j in range(i + 1):
            rest = 1.0 if i == j else 0.0
            for m in range(j, i):
                rest -= factor[i, m] * result[m, j]
            result[i, j] = rest / factor[i, i]
            result[i, size] -= result[i, j] * centre[j]
    return result


@kernel()
def _component(
    points: np.ndarray, axes: tuple[int, ...], whitening: np.ndarray, height: float, out: np.ndarray
) -> None:
    """Write one component's density, and df / (df + squared distance), as the rows of `out`.

    The length of the tuple `axes` is known when compiling, so the inner loops unroll into registers.
    """
    size = len(axes)
    df = 4 + size % 2
    for n in range(points.shape[1]):
        distance = float(df)
        for i in range(size):
            z = whitening[i, size]
            for j in range(size):
                if j <= i:
                    z += whitening[i, j] * points[j, n]
            distance += z * z
        closeness, density = df / distance, height
        for _ in range((df + size) // 2):
            density *= closeness
        out[0, n], out[1, n] = density, closeness


@kernel()
def _heights(shares: np.ndarray, factors: np.ndarray) -> tuple[np.ndarray, float]:
    """Each component's density at its centre, relative to the tallest, and the log of that one."""
    heights = np.empty(len(shares))
    top = -np.inf
    for k in range(len(shares)):
        heights[k] = np.log(shares[k])
        for i in range(factors.shape[1]):
            heights[k] -= np.log(factors[k, i, i])
        top = max(top, heights[k])
    for k in range(len(shares)):
        heights[k] = np.exp(heights[k] - top)
    return heights, top


@kernel()
def _density(
    points: np.ndarray, axes: tuple[int, ...], shares: np.ndarray, centres: np.ndarray, factors: np.ndarray
) -> tuple[np.ndarray, float]:
    count = points.shape[1]
    heights, offset = _heights(shares, factors)
    part, total = np.empty((2, count)), np.full(count, 1e-300)
    for k in range(len(shares)):
        _component(points, axes, _whitening(centres[k], factors[k]), heights[k], part)
        for n in range(count):
            total[n] += part[0, n]
    return total, offset


@kernel()
def _refit(
    all_points: np.ndarray,
    axes: tuple[int, ...],
    all_weights: np.ndarray,
    shares: np.ndarray,
    centres: np.ndarray,
    factors: np.ndarray,
    df: int,
    steps: int,
) -> None:
    size, components = len(all_points), len(shares)
    kept = np.empty(len(all_weights), np.intp)
    count = 0
    for n in range(len(all_weights)):
        kept[count] = n
        count += all_weights[n] * len(all_weights) > 0.01
    points, weights = np.empty((size, count)), np.empty(count)
    for n in range(count):
        weights[n] = all_weights[kept[n]]
        for i in range(size):
            points[i, n] = all_points[i, kept[n]]

    parts = np.empty((components, 2, count))
    work, total = np.empty((size + 1, count)), np.empty(count)
    for _ in range(steps):
        heights = _heights(shares, factors)[0]
        for n in range(count):
            total[n] = 1e-300
        for k in range(components):
            _component(points, axes, _whitening(centres[k], factors[k]), heights[k], parts[k])
            for n in range(count):
                total[n] += parts[k, 0, n]
        for n in range(count):
            total[n] = weights[n] / total[n]
        whole = 0.0
        for k in range(components):
            shares[k] = _update(points, parts[k, 0], total, parts[k, 1], centres[k], factors[k], df, work)
            whole += shares[k]
        for k in range(components):
            shares[k] = (1 - WEIGHT_FLOOR) * shares[k] / (whole + 1e-300) + WEIGHT_FLOOR / components


@kernel()
def _update(
    points: np.ndarray,
    owned: np.ndarray,
    scale: np.ndarray,
    closeness: np.ndarray,
    centre: np.ndarray,
    factor: np.ndarray,
    df: int,
    work: np.ndarray,
) -> float:
    """Move one component to the points that it owns, and return their total weight."""
    size, count = points.shape
    mass, squares, pull = 0.0, 0.0, 0.0
    for n in range(count):
        weight = owned[n] * scale[n]
        mass += weight
        squares += weight * weight
        owned[n] = weight * closeness[n]
        pull += owned[n]
    if squares < 1e-60 or pull < 1e-60:
        return mass
    support = mass * mass / squares
    trust = support / (support + INERTIA)
    for i in range(size):
        mean, source, row = 0.0, points[i], work[i]
        for n in range(count):
            mean += owned[n] * source[n]
        centre[i] = mean = mean / pull
        for n in range(count):
            row[n] = source[n] - mean
    spread = np.empty((size, size))
    for i in range(size):
        weighted, row = work[size], work[i]
        for n in range(count):
            weighted[n] = owned[n] * row[n]
        for j in range(i + 1):
            new, old, other = 0.0, 0.0, work[j]
            for n in range(count):
                new += weighted[n] * other[n]
            for m in range(j + 1):
                old += factor[i, m] * factor[j, m]
            spread[i, j] = trust * new * (df + size) / (df * mass) + (1 - trust) * old
    for i in range(size):
        for j in range(i + 1):
            rest = spread[i, j]
            for m in range(j):
                rest -= factor[i, m] * factor[j, m]
            factor[i, j] = np.sqrt(max(rest, 1e-12 * spread[i, i])) if i == j else rest / factor[j, j]
    return mass
