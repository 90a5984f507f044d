"""A proportion model's log likelihood for each row, and for each group with one factor's effects integrated out."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property, partial, reduce

import numpy as np
import pymc as pm

from tailwright.diagnostics import quadrature
from tailwright.diagnostics.group_sums import GroupSums, LogIntegrand, Piece, Selection
from tailwright.fitting.case import Draws
from tailwright.fitting.row_graphs import RowGraph
from tailwright.models.parts.predictors.group_effects import white_draws
from tailwright.models.parts.predictors.prediction import Etas, PredictorRows
from tailwright.models.parts.predictors.records import GroupEffects
from tailwright.models.regression.case import ObservedTerm
from tailwright.models.regression.prediction import Predictions
from tailwright.models.regression.term_graphs import likelihood_graph, prior_graph

NORMAL_REACH, STUDENT_T_REACH = 10.0, 100.0  # how far the tails of whitened effects matter
WELL_DETERMINED = 0.5  # the posterior SD of a whitened effect, whose prior SD is 1

type Groupings = dict[GroupEffects, str]  # each with its part

_built_in_graph = cache(likelihood_graph)


class RowLikelihood:
    def __init__(self, predictions: Predictions) -> None:
        model, self.case = predictions.model, predictions.case
        self.predictions, self.draws, self.terms = predictions, predictions.draws, self.case.terms
        self.family, self.quantile = model.family_for(self.case), model.quantile
        # The user's own family may change between uses, so its graphs are not kept beyond this one.
        self._compile = _built_in_graph if isinstance(model.family, str) else cache(likelihood_graph)

    def _graph(self, function: Callable, term: ObservedTerm, eta: Etas, groupings: Groupings) -> RowGraph:
        parts = tuple((part, eta[part].ndim == 2) for part in term.parts)
        effects = tuple((part, tuple(grouping.names)) for grouping, part in groupings.items())
        return self._compile(function, term.name, self.family, self.quantile, parts, effects)

    def _given(self, term: ObservedTerm, eta: Etas, draws: Draws) -> list[np.ndarray]:
        return [*(eta[part].T for part in term.parts), *(draws[name] for name in self.family.shapes)]

    def _of_term(
        self, term: ObservedTerm, rows: slice, eta: Etas, function: Callable = pm.logp
    ) -> np.ndarray:
        """(row, draw) for one of `Predictions.blocks`, with zero in the rows that are not the term's."""
        result = np.zeros(eta["location"].shape)
        kept = slice(*np.searchsorted(term.rows, (rows.start, rows.stop)))
        if len(own := term.rows[kept] - rows.start):
            eta = {part: eta[part][own] if eta[part].ndim == 2 else eta[part] for part in term.parts}
            graph = self._graph(function, term, eta, {})
            evaluate = graph.for_draws(self._given(term, eta, self.draws), {"values": term.values[kept]})
            result[own] = evaluate(np.empty((1, 1, result.shape[1], 0)))[:, 0]
        return np.where(np.isnan(result), -np.inf, result) if np.isnan(result.sum()) else result

    def of_block(self, rows: slice, eta: Etas) -> np.ndarray:
        return reduce(np.add, (self._of_term(term, rows, eta) for term in self.terms))

    def probabilities(self, rows: slice, eta: Etas) -> tuple[np.ndarray, np.ndarray]:
        """P(Y < y) and P(Y ≤ y), with zeros and ones included."""
        inside, *bounds = self.terms
        cdf, y = np.exp(self._of_term(inside, rows, eta, pm.logcdf)), self.case.y[rows, None]
        logs = {term.name: self._of_term(term, rows, eta) for term in bounds}
        # Of the row's own outcome: 0, 1 or, with point masses, anything between. Its "zeros" term is then P(Y > 0).
        chance = np.exp(sum(logs.values()))
        inner = chance * cdf - np.expm1(logs.get("zeros", 0))
        return np.select([y == 0, y == 1], [0, 1 - chance], inner), np.select(
            [y == 0, y == 1], [chance, 1], inner
        )

    def conditional(self) -> np.ndarray:
        """(draw, row), given the fitted group effects."""
        table = self.predictions.table
        result = np.empty((len(self.draws["location_coefficients"]), len(table)))
        for rows, eta in self.predictions.blocks(table, table):
            result[:, rows] = self.of_block(rows, eta).T
        return result

    @cached_property
    def design(self) -> dict[str, PredictorRows]:
        return self.predictions.design(self.predictions.table, self.predictions.table)

    def groups_of(self, factor: str) -> np.ndarray:
        groups = (pair for rows in self.design.values() for pair in rows.groups.items())
        return next(index for grouping, (index, _) in groups if grouping.factor == factor)

    def marginal(
        self, factor: str, posterior: Draws, new_effects: int | None, rng: np.random.Generator
    ) -> tuple[np.ndarray, float]:
        """(draw, group) and its error. The whole `posterior` says roughly where each integrand lies."""
        index, nu = self.groups_of(factor), self.draws.get("group_nu")
        groups = np.arange(index.max() + 1)
        total, error = np.zeros((len(self.draws["location_coefficients"]), len(groups))), 0.0
        # The point masses share no effects with the family, so each is a smaller integral of its own.
        for parts in dict.fromkeys(term.parts for term in self.terms):
            groupings = {g: part for part in parts for g in self.design[part].groups if g.factor == factor}
            sizes = tuple(len(grouping.names) for grouping in groupings)
            pieces = [self._piece(t, index, factor, groupings) for t in self.terms if t.parts == parts]
            rows = np.bincount(np.concatenate([piece.index for piece in pieces]), minlength=len(groups))
            reach = NORMAL_REACH if nu is None else STUDENT_T_REACH
            sums = GroupSums(pieces, *_guesses(groupings, self.draws, posterior, total.T.shape), rows, reach)
            if not sizes:
                values, own_error = quadrature.integrate(sums)
            elif new_effects:
                shape = (len(groups), new_effects, 1, sum(sizes))
                values, own_error = quadrature.simulate(sums, partial(_new_effects, shape, sizes, nu, rng))
            else:
                prior = Piece(groups, partial(_log_prior, prior_graph(sizes, nu is not None), nu))
                values, own_error = quadrature.integrate(replace(sums, pieces=[prior, *pieces]))
            total, error = total + values, error + own_error
        return total, error

    def _piece(self, term: ObservedTerm, index: np.ndarray, factor: str, groupings: Groupings) -> Piece:
        def other_effects(rows: np.ndarray, draws: Draws) -> Etas:
            return {part: self.design[part].eta(rows, draws, without=factor) for part in term.parts}

        graph = self._graph(pm.logp, term, other_effects(term.rows[:1], self.draws), groupings)
        columns = [self.design[part].groups[grouping][1] for grouping, part in groupings.items()]

        def evaluate(selection: Selection, chosen: np.ndarray) -> LogIntegrand:
            rows, draws = term.rows[selection.rows], {name: v[chosen] for name, v in self.draws.items()}
            given = self._given(term, other_effects(rows, draws), draws)
            factors = [draws[f"{grouping.stem}_factor"] for grouping in groupings]
            data = {str(number): own[:, rows] for number, own in enumerate(columns)}
            data |= {"values": term.values[selection.rows], "group": selection.owner}
            return graph.for_draws([*given, *factors], data)

        return Piece(index[term.rows], evaluate)


def _log_prior(graph: RowGraph, nu: np.ndarray | None, _: Selection, chosen: np.ndarray) -> LogIntegrand:
    return graph.for_draws([] if nu is None else [nu[chosen]], {})


def _new_effects(
    shape: tuple[int, ...],
    sizes: tuple[int, ...],
    nu: np.ndarray | None,
    rng: np.random.Generator,
    draw: np.ndarray,
) -> np.ndarray:
    normals = np.split(rng.standard_normal(shape), np.cumsum(sizes)[:-1], axis=-1)
    return np.concatenate(
        [white_draws(own, None if nu is None else nu[draw], rng) for own in normals], axis=-1
    )


def _guesses(
    groupings: Groupings, draws: Draws, posterior: Draws, shape: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """The whitened effects' modes, of (group, draw, effect), and a Cholesky factor of their spread in each group."""
    centres, spreads = [np.empty((*shape, 0))], [np.empty((shape[0], 0))]
    for grouping in groupings:
        effects, factor = posterior[f"{grouping.stem}_effects"], f"{grouping.stem}_factor"
        white = np.linalg.inv(posterior[factor]) @ effects.swapaxes(1, 2)
        spread = np.minimum(white.std(axis=0), 1).T
        # Where the data fix a group's effects, those stay put from draw to draw, and their whitened form does not.
        firm = np.einsum("dij,gj->gdi", np.linalg.inv(draws[factor]), effects.mean(axis=0))
        centres.append(np.where(spread[:, None] < WELL_DETERMINED, firm, white.mean(axis=0).T[:, None]))
        spreads.append(spread)
    spread = np.concatenate(spreads, axis=1)
    return np.concatenate(centres, axis=2), spread[:, :, None] * np.eye(spread.shape[1])
