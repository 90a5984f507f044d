"""Columns that together describe a curve in one variable: splines, polynomials and harmonics."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tailwright.errors import DataError

DEFAULT_KNOTS, FEWEST_KNOTS = 20, 4
MOST_ROWS_FOR_ROTATION = 5000


@dataclass(frozen=True, eq=False)
class Spline:
    """The bends of a natural cubic spline, which goes straight on beyond its knots.

    Its columns are uncorrelated with x and with one another. With independent standard normal coefficients, the
    log prior is the usual penalty on the integral of f″², and the curve's mean square over the rows is 1.
    """

    knots: np.ndarray
    weights: np.ndarray  # from `_radial` to the columns

    @classmethod
    def of(cls, x: np.ndarray, count: int | None, name: str) -> Self:
        distinct = np.unique(x)
        if len(distinct) < (count or FEWEST_KNOTS):
            raise DataError(
                f"{name} needs at least {count or FEWEST_KNOTS} different values, and there are {len(distinct)}. "
                + ("Give it a smaller k." if count else "Use the plain column, or factor() of it.")
            )
        knots = np.quantile(distinct, np.linspace(0, 1, count or min(DEFAULT_KNOTS, len(distinct))))
        at_knots = _radial(knots, knots)
        # The combinations of |x − knot|³ that are straight beyond both ends.
        natural = np.linalg.svd(at_knots[:, :2])[0][:, 2:]
        penalty, directions = np.linalg.eigh(natural.T @ at_knots[:, 2:] @ natural)
        kept = penalty > 1e-13 * penalty.max()  # knots that nearly coincide leave the rest to rounding error
        whitened = natural @ directions[:, kept] / np.sqrt(penalty[kept])
        rows = _radial(np.sort(x)[:: -(-len(x) // MOST_ROWS_FOR_ROTATION)], knots)
        line = np.linalg.lstsq(rows[:, :2], rows[:, 2:] @ whitened)[0]
        weights = np.vstack([-line, whitened])
        _, sizes, rotation = np.linalg.svd(rows @ weights, full_matrices=False)
        return cls(knots, weights @ rotation.T * np.sqrt(len(rows)) / np.linalg.norm(sizes))

    def columns(self, x: np.ndarray) -> np.ndarray:
        return _radial(x, self.knots) @ self.weights


def _radial(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """1, x and each |x − knot|³, with the knots running from 0 to 1."""
    x, knots = ((values - knots[0]) / np.ptp(knots) for values in (x, knots))
    return np.column_stack([np.ones(len(x)), x, np.abs(x[:, None] - knots) ** 3])


@dataclass(frozen=True, eq=False)
class Polynomial:
    """Orthonormal polynomials, as R's poly() gives them."""

    centre: float
    scale: float
    weights: np.ndarray  # from the powers to the columns

    @classmethod
    def of(cls, x: np.ndarray, degree: int, name: str) -> Self:
        if (count := len(np.unique(x))) <= degree:
            raise DataError(f"{name} needs at least {degree + 1} different values, and there are {count}.")
        powers = np.vander((x - x.mean()) / x.std(), degree + 1, increasing=True)
        triangle = np.linalg.qr(powers, "r")
        return cls(
            float(x.mean()), float(x.std()), (np.linalg.inv(triangle) * np.sign(triangle.diagonal()))[:, 1:]
        )

    def columns(self, x: np.ndarray) -> np.ndarray:
        return np.vander((x - self.centre) / self.scale, len(self.weights), increasing=True) @ self.weights


def harmonics(cycles: np.ndarray, count: int) -> dict[str, np.ndarray]:
    return {
        f"{wave.__name__}{order if order > 1 else ''}": wave(2 * np.pi * order * (cycles % 1))
        for order in range(1, count + 1)
        for wave in (np.cos, np.sin)
    }
