"""Sums of squares and products, from which rows can be taken out without a pass over the others."""

from dataclasses import dataclass

import numpy as np

NO_ROWS = np.arange(0)
# A row that the jackknife leaves out keeps this weight, so that a level seen only there keeps its coefficient.
LEFT_OUT_WEIGHT = 1e-7


class Moments:
    def __init__(self, *columns: np.ndarray) -> None:
        self.centred = np.column_stack(columns)
        self.mean = self.centred.mean(axis=0)
        self.centred -= self.mean
        self.scatter = self.centred.T @ self.centred

    def without(self, rows: np.ndarray, weight: float = 0.0) -> tuple[float, np.ndarray, np.ndarray]:
        """The count, means and scatter matrix when `rows` have this weight and all others 1."""
        gone, lost = self.centred[rows], 1 - weight
        count = len(self.centred) - lost * len(rows)
        shift = -lost * gone.sum(axis=0) / count
        return count, self.mean + shift, self.scatter - lost * gone.T @ gone - count * np.outer(shift, shift)


@dataclass(frozen=True)
class Basis:
    """Centred columns as `orthonormal * lengths @ axes`. Working in it spares squaring their condition number."""

    orthonormal: np.ndarray
    lengths: np.ndarray
    axes: np.ndarray

    @classmethod
    def of(cls, columns: np.ndarray) -> Basis:
        left, lengths, axes = np.linalg.svd(columns - columns.mean(axis=0), full_matrices=False)
        rank = np.count_nonzero(lengths > 1e-11 * lengths.max(initial=0))
        return cls(left[:, :rank], lengths[:rank], axes[:rank])

    def shrinkage(self, alpha: float) -> np.ndarray:
        return self.lengths**2 / (self.lengths**2 + alpha)

    def smooth(self, y: np.ndarray, alpha: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
        """Each row's residual and leverage in a ridge regression with an intercept."""
        shares, centred = self.shrinkage(alpha), y - y.mean()
        residuals = centred - self.orthonormal @ (shares * (centred @ self.orthonormal))
        return residuals, 1 / len(y) + np.einsum("ij,ij,j->i", self.orthonormal, self.orthonormal, shares)


def split_rows(rows: int, groups: int, rng: np.random.Generator) -> list[np.ndarray]:
    return np.array_split(rng.permutation(rows) if groups < rows else np.arange(rows), min(groups, rows))
