"""Corrected slopes from the moments of the noisy predictors and the outcome, given the exact predictors."""

import numpy as np

from tailwright.analyses.dilution.measurements import Measurements
from tailwright.analyses.linear.moments import LEFT_OUT_WEIGHT, Basis, Moments
from tailwright.analyses.linear.posterior import Statistics

TINY = 1e-12


class MomentEstimator:
    """Works on standardised columns: first the exact predictors' basis, then the noisy ones and the outcome."""

    def __init__(self, measurements: Measurements, method: str) -> None:
        self.measurements, self.method = measurements, method
        x, noisy = measurements.rows.x, measurements.noisy
        self.exact = np.delete(np.arange(x.shape[1]), noisy)
        exact, measured = x[:, self.exact], np.column_stack([x[:, noisy], measurements.rows.y])
        basis, self.scales = Basis.of(exact / exact.std(axis=0)), measured.std(axis=0)
        self.moments = Moments(basis.orthonormal, measured / self.scales)
        self.to_slopes = basis.axes.T / basis.lengths / exact.std(axis=0)[:, None]
        self.exact_means = exact.mean(axis=0)
        counts = measurements.counts
        self.by_unit = (measurements.stated, measurements.within, counts - 1, 1 / counts)
        self.totals = [values.sum(axis=0) for values in self.by_unit]

    def statistics(self, left_out: np.ndarray) -> Statistics:
        """Covariances are held as factors with log diagonals, so that every draw is a covariance too."""
        count, mean, scatter = self.moments.without(left_out, LEFT_OUT_WEIGHT)
        k = len(self.exact)
        paths = np.linalg.solve(scatter[:k, :k], scatter[:k, k:])
        covariance = (scatter[k:, k:] - scatter[k:, :k] @ paths) / (count - k - 1)
        root = np.linalg.cholesky(covariance + TINY * np.eye(len(covariance)))
        slopes = self.to_slopes @ paths

        stated, within, dof, inverse_counts = (
            total - (1 - LEFT_OUT_WEIGHT) * values[left_out].sum(axis=0)
            for total, values in zip(self.totals, self.by_unit, strict=True)
        )
        pooling = np.sqrt(inverse_counts / count / np.maximum(dof, LEFT_OUT_WEIGHT)) / self.scales
        error = within * np.outer(pooling, pooling) + np.diag(
            stated / count / self.scales**2
            + self.measurements.unreliability * scatter.diagonal()[k:] / (count - 1)
        )
        error_sds = np.sqrt(np.maximum(error.diagonal(), TINY**2))
        return {
            "lower": root / root.diagonal(),
            "log_sds": np.log(root.diagonal()),
            "error_correlations": error / np.outer(error_sds, error_sds),
            "log_error_sds": np.log(error_sds),
            "log_totals": np.log(np.maximum(scatter.diagonal()[k:] / (count - 1), TINY)),
            # The intercept and slopes of each measured column on the exact predictors.
            "paths": np.vstack([mean[k:] - mean[:k] @ paths - self.exact_means @ slopes, slopes]),
        }

    def solve(self, drawn: Statistics, reference: np.ndarray | None = None) -> tuple[np.ndarray, ...]:
        """For each draw: the standardised slopes, the errors' covariance and whether the slopes are finite.

        `reference` is an estimate of the slopes, from which Deming's line may have turned past the vertical.
        """
        covariance = _covariance(drawn)
        if self.method == "reliability":
            sds = np.exp(drawn["log_error_sds"])
            error = drawn["error_correlations"] * sds[:, :, None] * sds[:, None, :]
            true = covariance - error
            sizes, axes = np.linalg.eigh(true[:, :-1, :-1])
            along = np.einsum("dij,di->dj", axes, true[:, :-1, -1]) / np.maximum(sizes, TINY)
            return np.einsum("dij,dj->di", axes, along), error, sizes[:, 0] > 1_000 * TINY

        sds = 1 / np.sqrt(self.measurements.ratios) / self.scales  # of the errors, up to a common multiple
        # The largest singular value of the inverse stays accurate when the columns' units are far apart.
        whitened = np.linalg.inv(_root(drawn)) * sds
        _, sizes, axes = np.linalg.svd(whitened)
        normal = np.linalg.solve(covariance, (axes[:, 0] * sds)[..., None])[..., 0]
        finite = np.abs(normal[:, -1]) > TINY * np.abs(normal).max(axis=1)
        slopes = -normal[:, :-1] / np.where(finite, normal[:, -1], TINY)[:, None]
        if reference is not None:
            turned = slopes @ (reference * sds[:-1] ** 2) + sds[-1] ** 2 < 0
            slopes[turned] *= -1
            finite &= ~turned
        return slopes, np.diag(sds**2) / sizes[:, :1, None] ** 2, finite

    def coefficients(self, drawn: Statistics, slopes: np.ndarray) -> np.ndarray:
        """The intercept and all slopes, in the formula's order and the user's units."""
        result = np.empty((len(slopes), 1 + self.measurements.rows.x.shape[1]))
        paths = drawn["paths"]
        result[:, [0, *(self.exact + 1)]] = paths[..., -1] - np.einsum("dij,dj->di", paths[..., :-1], slopes)
        result[:, np.add(self.measurements.noisy, 1)] = slopes / self.scales[:-1]
        return result * self.scales[-1]

    def least_squares(self, drawn: Statistics) -> np.ndarray:
        covariance = _covariance(drawn)
        return self.coefficients(
            drawn, np.linalg.solve(covariance[:, :-1, :-1], covariance[:, :-1, -1:])[..., 0]
        )

    def quantities(self, drawn: Statistics, reference: np.ndarray) -> np.ndarray:
        """The coefficients, each noisy predictor's reliability, and the share of noise left to the outcome."""
        slopes, error, finite = self.solve(drawn, reference)
        coefficients = self.coefficients(drawn, slopes)
        coefficients[~finite] = np.copysign(np.inf, coefficients[~finite])
        reliability = 1 - np.einsum("dii->di", error)[:, :-1] / np.exp(drawn["log_totals"][:, :-1])
        true = _covariance(drawn) - error
        left = true[:, -1, -1] - (slopes * true[:, :-1, -1]).sum(axis=1)
        return np.column_stack([coefficients, np.clip(reliability, 0, 1), left])


def _root(drawn: Statistics) -> np.ndarray:
    return drawn["lower"] * np.exp(drawn["log_sds"])[:, None, :]


def _covariance(drawn: Statistics) -> np.ndarray:
    root = _root(drawn)
    return root @ root.mT
