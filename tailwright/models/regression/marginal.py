"""A proportion model's log likelihood for each row, and for each group with one factor's effects integrated out."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from threading import Lock
from typing import Any

import numpy as np
import pytensor.tensor as pt
from scipy.special import gammaln

from tailwright.diagnostics import quadrature
from tailwright.diagnostics.quadrature import LogIntegrand
from tailwright.fitting.group_sums import Piece, Selection, sum_by_group
from tailwright.inference.internals.program import BoundProgram, Program
from tailwright.inference.predictive import without_checks
from tailwright.models.regression.prediction import Predictions
from tailwright.models.regression.terms import Term, terms_of

_programs: dict[Hashable, BoundProgram] = {}
_compiling = Lock()


@dataclass(frozen=True)
class Effects:
    """One grouping of one linear predictor."""

    part: str
    name: str  # the stem of its variables' names
    factor: str
    index: np.ndarray
    values: np.ndarray  # row, effect


class RowLikelihood:
    def __init__(self, predictions: Predictions) -> None:
        self.model, self.draws = predictions.model, predictions.draws
        self.count, self.size = len(self.draws["location_coefficients"]), len(predictions.table)
        self.terms = terms_of(predictions.case)
        self.matrices, self.effects = {}, []
        for part, facts in predictions.case.facts["parts"].items():
            matrix, groupings = predictions.design(part, predictions.table, predictions.table)
            self.matrices[part] = None if facts["names"] == ["Intercept"] else matrix
            for own, (name, index, values) in zip(facts["groupings"], groupings, strict=True):
                self.effects.append(Effects(part, name, own["name"], index, values))

    def groups_of(self, factor: str) -> np.ndarray:
        return next(effects.index for effects in self.effects if effects.factor == factor)

    def predictor(self, part: str, rows: np.ndarray, draws: np.ndarray, without: str | None) -> np.ndarray:
        """(row, draw), or (1, draw) if it is constant, leaving out one factor's effects."""
        matrix, coefficients = self.matrices[part], self.draws[f"{part}_coefficients"][draws].T
        eta = coefficients if matrix is None else matrix[rows] @ coefficients
        for effects in self.effects:
            if effects.part == part and effects.factor != without:
                drawn = self.draws[f"{effects.name}_effects"][draws][:, effects.index[rows]]
                eta = eta + np.einsum("drq,rq->rd", drawn, effects.values[rows])
        return eta

    def evaluate(
        self, term: Term, values: np.ndarray, eta: list[np.ndarray], draws: np.ndarray
    ) -> np.ndarray:
        """Log likelihoods of (row, node, draw), from predictors of that shape or with axes of length 1."""
        family = self.model.distribution
        shapes = [self.draws[name][draws][None, None] for name in family.shapes]
        arguments = [values[:, None, None], *eta, *shapes]
        single = [tuple(size == 1 for size in argument.shape[::-1]) for argument in arguments]
        key = (term.name, family.name, self.model.quantile, tuple(single))
        with _compiling:
            if key not in _programs:
                value, *rest = inputs = [
                    pt.tensor(shape=[1 if one else None for one in axes]) for axes in single
                ]
                logp = term.logp(family, self.model.quantile, value, rest[: len(eta)], rest[len(eta) :])
                _programs[key] = Program(inputs, without_checks([logp])).bind({})
        # Programs run fastest along their first axis.
        result = _programs[key](*(argument.T for argument in arguments))[0].T
        return np.where(np.isnan(result), -np.inf, result) if np.isnan(result.sum()) else result

    def conditional(self) -> np.ndarray:
        """(draw, row), given the fitted group effects."""
        result, width = np.zeros((self.count, self.size)), max(quadrature.BLOCK // self.size, 1)
        for draws in np.split(np.arange(self.count), range(width, self.count, width)):
            for term in self.terms:
                eta = [self.predictor(part, term.rows, draws, None)[:, None] for part in term.parts]
                result[draws[:, None], term.rows] += self.evaluate(term, term.values, eta, draws)[:, 0].T
        return result

    def of_block(self, rows: slice, eta: Mapping[str, np.ndarray]) -> np.ndarray:
        """(row, draw), for one block of `Predictions.linear_predictors`."""
        result = np.zeros(eta["location"].shape)
        for term in self.terms:
            kept = slice(*np.searchsorted(term.rows, (rows.start, rows.stop)))
            if len(own := term.rows[kept] - rows.start):
                given = [
                    (eta[part] if len(eta[part]) == 1 else eta[part][own])[:, None] for part in term.parts
                ]
                result[own] += self.evaluate(term, term.values[kept], given, np.arange(self.count))[:, 0]
        return result

    def marginal(
        self, factor: str, guide: RowLikelihood, new_effects: int | None, rng: np.random.Generator
    ) -> tuple[np.ndarray, float]:
        """(draw, group) and its error. `guide` has the full draws, which say roughly where each integrand lies."""
        index = self.groups_of(factor)
        total, error = np.zeros((self.count, index.max() + 1)), 0.0
        # The point masses share no effects with the family, so each is a smaller integral of its own.
        for parts in dict.fromkeys(term.parts for term in self.terms):
            integrals = _Integrals(
                self, guide, factor, index, [term for term in self.terms if term.parts == parts]
            )
            if not integrals.effects:
                values, own_error = integrals.without_effects(), 0.0
            elif new_effects:
                values, own_error = quadrature.simulate(integrals, partial(integrals.draw, rng), new_effects)
            else:
                values, own_error = quadrature.integrate(integrals)
            total, error = total + values, error + own_error
        return total, error


class _Integrals:
    """Effects are whitened: each grouping's are its covariance factor times a standard normal or t vector."""

    def __init__(
        self,
        likelihood: RowLikelihood,
        guide: RowLikelihood,
        factor: str,
        index: np.ndarray,
        terms: list[Term],
    ) -> None:
        self.likelihood, self.factor, self.index, self.terms = likelihood, factor, index, terms
        self.effects = [e for e in likelihood.effects if e.factor == factor and e.part in terms[0].parts]
        edges = np.cumsum([0, *(effects.values.shape[1] for effects in self.effects)])
        self.slices = [slice(*ends) for ends in pairwise(edges)]
        self.rows = np.bincount(
            np.concatenate([index[term.rows] for term in terms]), minlength=index.max() + 1
        )
        self.nu: Any = likelihood.draws.get("group_nu")
        self.reach = 10.0 if self.nu is None else 100.0
        if self.effects:
            # A group's effects are better determined than their whitened form, so whiten their posterior mean.
            centres, spreads = [], []
            for effects in self.effects:
                drawn, factors = guide.draws[f"{effects.name}_effects"], guide.draws[f"{effects.name}_factor"]
                white = np.linalg.inv(factors) @ drawn.swapaxes(1, 2)
                spread = np.minimum(white.std(axis=0), 1).T
                inverse = np.linalg.inv(likelihood.draws[f"{effects.name}_factor"])
                firm = np.einsum("dij,gj->gdi", inverse, drawn.mean(axis=0))
                centres.append(np.where(spread[:, None] < 0.5, firm, white.mean(axis=0).T[:, None]))
                spreads.append(spread)
            self.start = np.concatenate(centres, axis=2)
            self.scale = np.concatenate(spreads, axis=1)[:, :, None] * np.eye(edges[-1])

    def _log_prior(self, white: np.ndarray, draws: np.ndarray) -> np.ndarray:
        total = np.zeros(white.shape[:3])
        for own in self.slices:
            size, squares = own.stop - own.start, (white[..., own] ** 2).sum(axis=-1)
            if self.nu is None:
                total -= (squares + size * np.log(2 * np.pi)) / 2
            else:
                nu = self.nu[draws]
                total += gammaln((nu + size) / 2) - gammaln(nu / 2) - size / 2 * np.log(nu * np.pi)
                total -= (nu + size) / 2 * np.log1p(squares / nu)
        return total

    def draw(self, rng: np.random.Generator, draw: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        white = rng.standard_normal((len(self.rows), count, 1, self.start.shape[2]))
        for own in self.slices if self.nu is not None else ():
            white[..., own] /= np.sqrt(rng.chisquare(self.nu[draw], (*white.shape[:3], 1)) / self.nu[draw])
        return white, self._log_prior(white, draw)

    def without_effects(self) -> np.ndarray:
        for_draws, count = self.select(np.arange(len(self.rows))), self.likelihood.count
        width = max(quadrature.BLOCK // int(self.rows.sum()), 1)
        blocks = np.split(np.arange(count), range(width, count, width))
        return np.concatenate(
            [for_draws(d)(np.empty((len(self.rows), 1, len(d), 0)))[:, 0].T for d in blocks]
        )

    def select(self, groups: np.ndarray) -> Callable[[np.ndarray], LogIntegrand]:
        prior = Piece(np.arange(len(self.rows)), lambda _, draws: partial(self._log_prior, draws=draws))
        terms = [Piece(self.index[term.rows], partial(self._log_likelihood, term)) for term in self.terms]
        return sum_by_group([prior, *terms], groups)

    def _log_likelihood(self, term: Term, selection: Selection, draws: np.ndarray) -> LogIntegrand:
        likelihood, rows = self.likelihood, term.rows[selection.rows]
        fixed = {part: likelihood.predictor(part, rows, draws, self.factor)[:, None] for part in term.parts}
        factors = [likelihood.draws[f"{effects.name}_factor"][draws] for effects in self.effects]

        def log_density(white: np.ndarray) -> np.ndarray:
            eta = dict(fixed)
            for effects, factor, own in zip(self.effects, factors, self.slices, strict=True):
                by_group = np.einsum("dij,gndj->ignd", factor, white[..., own])
                for effect, column in zip(by_group, effects.values[rows].T, strict=True):
                    shift = effect[selection.owner]
                    if (column != 1).any():
                        shift *= column[:, None, None]
                    eta[effects.part] = np.add(shift, eta[effects.part], out=shift)
            return likelihood.evaluate(term, term.values[selection.rows], list(eta.values()), draws)

        return log_density
