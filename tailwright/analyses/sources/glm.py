"""Penalised linear, logistic and Poisson regression by Newton's method."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit

from tailwright.analyses.sources.features import Design

MOST_STEPS = 60
TUNING_STEPS = 10
SLOPE_PENALTY = {"identity": 1e-3, "logit": 0.05}  # on standardised columns: enough to survive separation


@dataclass(frozen=True)
class Weights:
    """A number for each dense column, and one for each level of the large factor."""

    dense: np.ndarray
    levels: np.ndarray

    @classmethod
    def filled(cls, design: Design, value: float) -> "Weights":
        return cls(np.full(design.dense.shape[1], value), np.full(design.levels, value))

    def predictor(self, design: Design) -> np.ndarray:
        return design.dense @ self.dense + self.levels[design.codes]

    def moved(self, step: "Weights", size: float) -> "Weights":
        return Weights(self.dense + size * step.dense, self.levels + size * step.levels)


class Curvature:
    """X'WX plus the penalties. The large factor's block is diagonal, and is eliminated first."""

    def __init__(self, design: Design, weights: np.ndarray, penalties: Weights) -> None:
        rows = len(weights)
        by_level = sparse.csc_array((weights, design.codes, np.arange(rows + 1)), shape=(design.levels, rows))
        self.diagonal = np.bincount(design.codes, weights, design.levels) + penalties.levels
        self.means = (by_level @ design.dense) / self.diagonal[:, None]
        # Centring before squaring keeps the digits of columns that are constant within levels.
        centred = self.means[design.codes]
        centred -= design.dense
        centred *= np.sqrt(weights)[:, None]
        shrunk = self.means * np.sqrt(penalties.levels)[:, None]
        self.reduced = centred.T @ centred + shrunk.T @ shrunk + np.diag(penalties.dense)

    def solve(self, right: Weights) -> Weights:
        dense = np.linalg.solve(self.reduced, right.dense - right.levels @ self.means)
        return Weights(dense, right.levels / self.diagonal - self.means @ dense)

    def freedom(self, penalties: Weights) -> Weights:
        """The degrees of freedom that each coefficient takes up."""
        inverse = np.linalg.inv(self.reduced)
        of_levels = 1 / self.diagonal + ((self.means @ inverse) * self.means).sum(axis=1)
        return Weights(1 - penalties.dense * inverse.diagonal(), 1 - penalties.levels * of_levels)


def mean_and_variance(predictor: np.ndarray, link: str) -> tuple[np.ndarray, np.ndarray]:
    if link == "identity":
        return predictor, np.ones(len(predictor))
    mean = expit(predictor) if link == "logit" else np.exp(predictor)
    return mean, mean * (1 - mean) if link == "logit" else mean


def column_sums(design: Design, values: np.ndarray) -> Weights:
    return Weights(values @ design.dense, np.bincount(design.codes, values, design.levels))


def fit(
    design: Design,
    target: np.ndarray,
    link: str,
    penalties: Weights,
    start: Weights | None = None,
    tolerance: float = 0.01,
) -> Weights:
    """`tolerance` bounds the fall in deviance at the last step; what is left after it is about its square."""
    coefficients = start or Weights.filled(design, 0.0)
    for _ in range(MOST_STEPS):
        coefficients, _, gain = _step(design, target, link, penalties, coefficients)
        if link == "identity" or gain < tolerance:
            break
    return coefficients


def tune(design: Design, target: np.ndarray, link: str) -> tuple[Weights, Weights]:
    """A penalty for each term, by MacKay's updates of the marginal likelihood, and the coefficients."""
    coefficients, terms = Weights.filled(design, 0.0), design.terms
    strengths = np.ones(terms.max() + 2)  # the last is the large factor's
    # No term is switched off altogether: it may matter within one source, though it cancels over both.
    strongest = len(target) * target.var()
    for _ in range(TUNING_STEPS):
        strengths[0] = SLOPE_PENALTY[link]
        penalties = Weights(strengths[terms], np.full(design.levels, strengths[-1]))
        coefficients, curvature, _ = _step(design, target, link, penalties, coefficients)
        freedom = curvature.freedom(penalties)
        used = np.append(np.bincount(terms, freedom.dense), freedom.levels.sum())
        size = np.append(np.bincount(terms, coefficients.dense**2), (coefficients.levels**2).sum())
        noise = 1.0
        if link == "identity":
            noise = ((target - coefficients.predictor(design)) ** 2).sum() / max(len(target) - used.sum(), 1)
        strengths = np.clip(noise * used / (size + 1e-12), SLOPE_PENALTY[link], strongest)
    return penalties, coefficients


def _step(
    design: Design, target: np.ndarray, link: str, penalties: Weights, now: Weights
) -> tuple[Weights, Curvature, float]:
    predictor = now.predictor(design)
    mean, variance = mean_and_variance(predictor, link)
    pull = Weights(penalties.dense * now.dense, penalties.levels * now.levels)
    gradient = column_sums(design, target - mean).moved(pull, -1)
    curvature = Curvature(design, variance, penalties)
    step = curvature.solve(gradient)
    size = 1.0
    if link != "identity":
        change, before = step.predictor(design), _cost(predictor, target, link, penalties, now)
        while (
            size > 1e-6
            and _cost(predictor + size * change, target, link, penalties, now.moved(step, size)) > before
        ):
            size /= 2
    return now.moved(step, size), curvature, step.dense @ gradient.dense + step.levels @ gradient.levels


def _cost(predictor: np.ndarray, target: np.ndarray, link: str, penalties: Weights, at: Weights) -> float:
    partition = np.exp(np.minimum(predictor, 300))
    if link == "logit":
        partition = np.log1p(partition)
    penalty = penalties.dense @ at.dense**2 + penalties.levels @ at.levels**2
    return partition.sum() - target @ predictor + penalty / 2
