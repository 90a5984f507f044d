"""Penalised linear, logistic and Poisson regression by Newton's method."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve
from scipy.special import expit

from tailwright.analyses.sources.features import Design

MOST_STEPS = 200
TUNING_STEPS = 10
SLOPE_PENALTY = {"identity": 1e-3, "logit": 0.05}  # on standardised columns: enough to survive separation


@dataclass(frozen=True)
class Weights:
    """A number for each dense column, and one for each level of the large factor."""

    dense: np.ndarray
    levels: np.ndarray

    @classmethod
    def filled(cls, design: Design, value: float) -> Weights:
        return cls(np.full(design.dense.shape[1], value), np.full(design.levels, value))

    def predictor(self, design: Design) -> np.ndarray:
        return design.dense @ self.dense + self.levels[design.codes]

    def moved(self, step: Weights, size: float) -> Weights:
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
        reduced = centred.T @ centred + shrunk.T @ shrunk + np.diag(penalties.dense)
        self.factor = cho_factor(reduced, check_finite=False)

    def solve(self, right: Weights) -> Weights:
        dense = cho_solve(self.factor, right.dense - right.levels @ self.means, check_finite=False)
        return Weights(dense, right.levels / self.diagonal - self.means @ dense)

    def freedom(self, penalties: Weights) -> Weights:
        """The degrees of freedom that each coefficient takes up."""
        inverse = cho_solve(self.factor, np.eye(self.means.shape[1]), check_finite=False)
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
    """Stops after a step that lowers the deviance by less than `tolerance`."""
    search = _Search(design, target, link, start or Weights.filled(design, 0.0))
    curvature, last = search.curvature(penalties), np.inf
    for _ in range(MOST_STEPS):
        gain = search.step(curvature, penalties)
        if link == "identity" or gain < tolerance:
            break
        # The curvature costs ten times the rest of a step, so it is kept while the steps shrink quickly.
        if gain > last / 2:
            curvature, gain = search.curvature(penalties), np.inf
        last = gain
    return search.coefficients


def tune(design: Design, target: np.ndarray, link: str) -> tuple[Weights, Weights]:
    """A penalty for each term, by MacKay's updates of the marginal likelihood, and the coefficients."""
    search, terms = _Search(design, target, link, Weights.filled(design, 0.0)), design.terms
    strengths = np.ones(terms.max() + 2)  # the last is the large factor's
    # No term is switched off altogether: it may matter within one source, though it cancels over both.
    strongest = max(len(target) * target.var(), 1)
    for _ in range(TUNING_STEPS):
        strengths[0] = SLOPE_PENALTY[link]
        penalties = Weights(strengths[terms], np.full(design.levels, strengths[-1]))
        search.step(curvature := search.curvature(penalties), penalties)
        freedom, found = curvature.freedom(penalties), search.coefficients
        used = np.append(np.bincount(terms, freedom.dense), freedom.levels.sum())
        size = np.append(np.bincount(terms, found.dense**2), (found.levels**2).sum())
        noise = 1.0
        if link == "identity":
            noise = ((target - search.predictor) ** 2).sum() / max(len(target) - used.sum(), 1)
        strengths = np.clip(noise * used / (size + 1e-12), SLOPE_PENALTY[link], strongest)
    return penalties, found


class _Search:
    def __init__(self, design: Design, target: np.ndarray, link: str, start: Weights) -> None:
        self.design, self.target, self.link = design, target, link
        self.coefficients, self.predictor = start, start.predictor(design)

    def curvature(self, penalties: Weights) -> Curvature:
        return Curvature(self.design, mean_and_variance(self.predictor, self.link)[1], penalties)

    def step(self, curvature: Curvature, penalties: Weights) -> float:
        """Move downhill, and give the fall in deviance that the curvature promised."""
        now, (mean, _) = self.coefficients, mean_and_variance(self.predictor, self.link)
        pull = Weights(penalties.dense * now.dense, penalties.levels * now.levels)
        gradient = column_sums(self.design, self.target - mean).moved(pull, -1)
        step = curvature.solve(gradient)
        change = step.predictor(self.design)

        def cost(size: float) -> float:
            predictor, at = self.predictor + size * change, now.moved(step, size)
            partition = np.exp(np.minimum(predictor, 300))
            partition = np.log1p(partition) if self.link == "logit" else partition
            penalty = penalties.dense @ at.dense**2 + penalties.levels @ at.levels**2
            return partition.sum() - self.target @ predictor + penalty / 2

        size = 1.0
        if self.link != "identity":
            before = cost(0)
            while size > 1e-6 and cost(size) > before:
                size /= 2
        self.coefficients, self.predictor = now.moved(step, size), self.predictor + size * change
        return step.dense @ gradient.dense + step.levels @ gradient.levels
