"""Solve a redress on all the rows, or with some left out."""

from functools import cached_property

import numpy as np

from tailwright.analyses.linear.moments import NO_ROWS, Moments
from tailwright.analyses.redress.exact import optimal_fit
from tailwright.analyses.redress.factor import CORRELATIONS, Pearson
from tailwright.analyses.redress.learner import RidgeBasis
from tailwright.analyses.redress.settings import RedressSettings


class Problem:
    def __init__(self, x: np.ndarray, y: np.ndarray, learner: RidgeBasis, settings: RedressSettings) -> None:
        self.y, self.learner, self.settings = y, learner, settings
        self.moments = Moments(learner.features(x), y, x)
        self.width, self.spread = learner.to_features.shape[1], y.std()

    def features(self, rows: np.ndarray, centre: np.ndarray) -> np.ndarray:
        return self.moments.centred[rows, : self.width] + (self.moments.mean[: self.width] - centre)


class Solution:
    """The unredressed regression, from which that for any bound follows cheaply."""

    def __init__(self, problem: Problem, left_out: np.ndarray = NO_ROWS, weight: float = 0.0) -> None:
        self.problem, self.left_out, width = problem, left_out, problem.width
        self.count, mean, scatter = problem.moments.without(left_out, weight)
        self.centre, self.mean_y, self.mean_x = mean[:width], mean[width], mean[width + 1 :]
        self.gram, self.cross = scatter[:width, :width], scatter[width, :width]
        self.total = scatter[width, width]
        self.x_cross, self.x_total = scatter[width + 1 :, :width], scatter.diagonal()[width + 1 :]
        self.alpha = problem.learner.alpha * self.count / len(problem.y)

        sizes, vectors = np.linalg.eigh(self.gram)
        kept = np.flatnonzero(sizes > 1e-13 * max(sizes[-1], 0))[::-1]
        self.sizes, self.vectors = sizes[kept], vectors[:, kept]
        self.ordinary = self.vectors @ (self.cross @ self.vectors / (self.sizes + self.alpha))

    def pearson(self, coefficients: np.ndarray) -> Pearson:
        predicted = coefficients @ self.gram @ coefficients
        return Pearson.of_sums(float(self.total), float(self.cross @ coefficients), float(predicted))

    @cached_property
    def curve(self) -> Pearson:
        """Of the predictions that the bound is on."""
        settings = self.problem.settings
        if not settings.needs_rows:
            return self.pearson(self.ordinary)
        rows = np.delete(np.arange(len(self.problem.y)), self.left_out)
        y, features = self.problem.y[rows] - self.mean_y, self.problem.features(rows, self.centre)
        predictions = features @ self.ordinary
        if settings.out_of_fold:
            leverage = 1 / len(y) + (features @ self.vectors) ** 2 @ (1 / (self.sizes + self.alpha))
            # A row that alone fixes a coefficient cannot be predicted from the others.
            alone = leverage > 1 - 1e-9
            predictions = np.where(alone, 0, y - (y - predictions) / np.where(alone, 1, 1 - leverage))
        return CORRELATIONS[settings.correlation].of(y, predictions)

    def direction(self, bound: float) -> tuple[np.ndarray, Pearson]:
        """The coefficients to scale, whose predictions have the SD of the unredressed ones, and their curve."""
        curve = self.curve
        if not (self.problem.settings.exact and self.alpha and curve.follows_outcome and curve.at(1) > bound):
            return self.ordinary, curve
        roots = np.sqrt(self.sizes)
        fit = optimal_fit(self.sizes, self.cross @ self.vectors / roots / self.total**0.5, self.alpha, bound)
        optimal = self.vectors @ (fit / roots) * (curve.spread * self.total**0.5 / np.linalg.norm(fit))
        return optimal, self.pearson(optimal)

    def redressed(self, bound: float) -> tuple[float, np.ndarray]:
        """The factor, and the redressed coefficients."""
        coefficients, curve = self.direction(bound)
        factor = curve.factor_for(bound)
        return factor, factor * coefficients

    def structure(self, coefficients: np.ndarray) -> np.ndarray:
        """The correlation of each predictor with the predictions."""
        lengths = np.sqrt(np.maximum(self.x_total * (coefficients @ self.gram @ coefficients), 1e-300))
        return np.clip(self.x_cross @ coefficients / lengths, -1, 1)
