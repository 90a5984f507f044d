"""Penalised linear, logistic and Poisson regression by Newton's method."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve
from scipy.special import expit

MOST_STEPS = 200
TUNING_STEPS = 10
SLOPE_PENALTY = {"identity": 1e-3, "logit": 0.05}  # on standardised columns: enough to survive separation


@dataclass(frozen=True)
class FactorDesign:
    """Dense columns, then one factor that is never expanded, so that it can have any number of levels.

    Coefficients and penalties have an entry for each dense column, and then one for each level.
    """

    dense: np.ndarray
    terms: (
        np.ndarray
    )  # of each coefficient; term 0 is the intercept and the slopes, and the last is the factor
    codes: np.ndarray
    levels: int

    def take(self, rows: np.ndarray | slice) -> FactorDesign:
        return FactorDesign(self.dense[rows], self.terms, self.codes[rows], self.levels)

    def predictor(self, coefficients: np.ndarray) -> np.ndarray:
        return self.dense @ coefficients[: -self.levels] + coefficients[-self.levels :][self.codes]

    def column_sums(self, values: np.ndarray) -> np.ndarray:
        return np.concatenate([values @ self.dense, np.bincount(self.codes, values, self.levels)])


class Hessian:
    """X'WX plus the penalties. The large factor's block is diagonal, and is eliminated first."""

    def __init__(self, design: FactorDesign, weights: np.ndarray, penalties: np.ndarray) -> None:
        self.penalties, (rows, self.width) = penalties, design.dense.shape
        by_level = sparse.csc_array((weights, design.codes, np.arange(rows + 1)), shape=(design.levels, rows))
        self.diagonal = np.bincount(design.codes, weights, design.levels) + penalties[self.width :]
        self.means = (by_level @ design.dense) / self.diagonal[:, None]
        # Centring before squaring keeps the digits of columns that are constant within levels.
        centred = self.means[design.codes]
        centred -= design.dense
        centred *= np.sqrt(weights)[:, None]
        shrunk = self.means * np.sqrt(penalties[self.width :])[:, None]
        reduced = centred.T @ centred + shrunk.T @ shrunk + np.diag(penalties[: self.width])
        self.cholesky = cho_factor(reduced, check_finite=False)

    def solve(self, right: np.ndarray) -> np.ndarray:
        of_dense, of_levels = right[: self.width], right[self.width :]
        dense = cho_solve(self.cholesky, of_dense - of_levels @ self.means, check_finite=False)
        return np.concatenate([dense, of_levels / self.diagonal - self.means @ dense])

    def dof(self) -> np.ndarray:
        """The degrees of freedom that each coefficient takes up."""
        inverse = cho_solve(self.cholesky, np.eye(self.width), check_finite=False)
        of_levels = 1 / self.diagonal + ((self.means @ inverse) * self.means).sum(axis=1)
        return 1 - self.penalties * np.concatenate([inverse.diagonal(), of_levels])


def mean_and_variance(predictor: np.ndarray, link: str) -> tuple[np.ndarray, np.ndarray]:
    if link == "identity":
        return predictor, np.ones(len(predictor))
    mean = expit(predictor) if link == "logit" else np.exp(predictor)
    return mean, mean * (1 - mean) if link == "logit" else mean


def fit(
    design: FactorDesign,
    target: np.ndarray,
    link: str,
    penalties: np.ndarray,
    start: np.ndarray | None = None,
    tolerance: float = 0.01,
) -> np.ndarray:
    """Stops after a step that lowers the deviance by less than `tolerance`."""
    search = _Search(design, target, link, np.zeros(len(penalties)) if start is None else start)
    hessian, last = search.hessian(penalties), np.inf
    for _ in range(MOST_STEPS):
        gain = search.step(hessian)
        if link == "identity" or gain < tolerance:
            break
        # The Hessian costs ten times the rest of a step, so it is kept while the steps shrink quickly.
        if gain > last / 2:
            hessian, gain = search.hessian(penalties), np.inf
        last = gain
    return search.coefficients


def tune(design: FactorDesign, target: np.ndarray, link: str) -> tuple[np.ndarray, np.ndarray]:
    """Penalties that are equal within terms, by MacKay's updates of the marginal likelihood; and the coefficients."""
    terms = design.terms
    search, strengths = _Search(design, target, link, np.zeros(len(terms))), np.ones(terms.max() + 1)
    # No term is switched off altogether: it may matter within one source, though it cancels over both.
    strongest = max(len(target) * target.var(), 1)
    for _ in range(TUNING_STEPS):
        strengths[0] = SLOPE_PENALTY[link]
        search.step(hessian := search.hessian(strengths[terms]))
        dof, size = np.bincount(terms, hessian.dof()), np.bincount(terms, search.coefficients**2)
        noise = 1.0
        if link == "identity":
            noise = ((target - search.predictor) ** 2).sum() / max(len(target) - dof.sum(), 1)
        strengths = np.clip(noise * dof / (size + 1e-12), SLOPE_PENALTY[link], strongest)
    return hessian.penalties, search.coefficients


class _Search:
    def __init__(self, design: FactorDesign, target: np.ndarray, link: str, start: np.ndarray) -> None:
        self.design, self.target, self.link = design, target, link
        self.coefficients, self.predictor = start, design.predictor(start)

    def hessian(self, penalties: np.ndarray) -> Hessian:
        return Hessian(self.design, mean_and_variance(self.predictor, self.link)[1], penalties)

    def step(self, hessian: Hessian) -> float:
        """Move downhill, and give the fall in deviance that the Hessian promised."""
        now, (mean, _) = self.coefficients, mean_and_variance(self.predictor, self.link)
        gradient = self.design.column_sums(self.target - mean) - hessian.penalties * now
        step = hessian.solve(gradient)
        change = self.design.predictor(step)

        def cost(size: float) -> float:
            predictor = self.predictor + size * change
            partition = np.exp(np.minimum(predictor, 300))
            partition = np.log1p(partition) if self.link == "logit" else partition
            return (
                partition.sum() - self.target @ predictor + hessian.penalties @ (now + size * step) ** 2 / 2
            )

        size = 1.0
        if self.link != "identity":
            before = cost(0)
            while size > 1e-6 and cost(size) > before:
                size /= 2
        self.coefficients, self.predictor = now + size * step, self.predictor + size * change
        return step @ gradient
