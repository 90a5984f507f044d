"""A regression's log likelihood for each row, and for each group with one factor's effects integrated out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from tailwright.diagnostics import quadrature
from tailwright.diagnostics.group_sums import GroupSums, LogIntegrand, Piece, Selection
from tailwright.fitting.case import Draws
from tailwright.fitting.row_graphs import RowGraph
from tailwright.models.parts.predictors.group_effects import white_draws
from tailwright.models.parts.predictors.prediction import Etas, PredictorRows
from tailwright.models.parts.predictors.records import GroupEffects
from tailwright.models.parts.serial.records import Process
from tailwright.models.regression.case import MASSES, ObservedTerm, known_of, parameters_of, rows_of
from tailwright.models.regression.prediction import Predictions, point_masses
from tailwright.models.regression.term_graphs import likelihood_graph, prior_graph

NORMAL_REACH, STUDENT_T_REACH = 10.0, 100.0  # how far the tails of whitened effects matter
WELL_DETERMINED = 0.5  # the posterior SD of a whitened effect, whose prior SD is 1

type Groupings = dict[GroupEffects, str]  # each with its part
type Rows = slice | np.ndarray

_built_in_graph = cache(likelihood_graph)


class RowLikelihood:
    def __init__(self, predictions: Predictions) -> None:
        model, self.case = predictions.model, predictions.case
        self.predictions, self.draws, self.terms = predictions, predictions.draws, self.case.terms
        self.family, self.quantile = model.family_for(self.case), model.quantile
        # The user's own family may change between uses, so its graphs are not kept beyond this one.
        self._compile = _built_in_graph if isinstance(model.family, str) else cache(likelihood_graph)
        self.responses = self.case.responses

    @property
    def process(self) -> Process:
        return self.case.process  # type: ignore[return-value]

    @cached_property
    def place_in_family(self) -> np.ndarray:
        """Of each row, among those that the family describes; or −1."""
        return self._places(rows_of(self.terms, "location"))

    def _places(self, rows: np.ndarray) -> np.ndarray:
        places = np.full(len(self.case.y), -1)
        places[rows] = np.arange(len(rows))
        return places

    @cached_property
    def _place_in_term(self) -> dict[str, np.ndarray]:
        return {term.name: self._places(term.rows) for term in self.terms}

    def _graph(self, name: str, eta: Etas, data: Mapping[str, Any], effects: Sequence[Any]) -> RowGraph:
        parts, known = tuple((part, own.ndim == 2) for part, own in eta.items()), tuple(data)[1:]
        return self._compile(name, self.family, self.quantile, parts, tuple(effects), known)

    def _given(self, eta: Etas, draws: Draws) -> list[np.ndarray]:
        return [*(own.T for own in eta.values()), *(draws[name] for name in self.family.shapes)]

    def _evaluate(
        self, name: str, eta: Etas, data: dict[str, Any], draws: Draws, signals: np.ndarray | None
    ) -> np.ndarray:
        """(row, node, draw), with each node's `signals` added to the location. Without any, there is one node."""
        given, count = self._given(eta, draws), len(draws["location_coefficients"])
        if signals is None:
            return self._graph(name, eta, data, ()).for_draws(given, data)(np.empty((1, 1, count, 0)))
        graph = self._graph(name, eta, data, [("location", ("Intercept",))])
        evaluate = graph.for_draws(
            [*given, np.ones((count, 1, 1))], data | {"group": np.arange(len(signals))}
        )
        return evaluate(signals[..., None])

    def _of_terms(
        self,
        terms: Sequence[ObservedTerm],
        rows: Rows,
        eta: Etas,
        draws: Draws,
        signals: np.ndarray | None = None,
    ) -> np.ndarray:
        """(row, node, draw) totals, where `eta` is of these rows."""
        count = len(draws["location_coefficients"])
        result = np.zeros((len(self.case.y[rows]), 1, count) if signals is None else signals.shape)
        for term in terms:
            places = self._place_in_term[term.name][rows]
            if (own := places >= 0).any():
                data, moved = term.data(places[own]), None if signals is None else signals[own]
                result[own] += self._evaluate(term.name, _at(eta, term.parts, own), data, draws, moved)
        return np.where(np.isnan(result), -np.inf, result) if np.isnan(result.sum()) else result

    def of_block(self, rows: Rows, eta: Etas) -> np.ndarray:
        """(row, draw), for one of `Predictions.blocks`."""
        return self._of_terms(self.terms, rows, eta, self.draws)[:, 0]

    def of_family(self, rows: Rows, eta: Etas, draws: Draws, signals: np.ndarray) -> np.ndarray:
        return self._of_terms(
            [term for term in self.terms if term.name not in MASSES], rows, eta, draws, signals
        )

    def probabilities(
        self, rows: Rows, eta: Etas, draws: Draws, signals: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """P(Y < y) and P(Y ≤ y) as (row, node, draw), with zeros and ones included. For an interval, at its ends."""
        y, inside = self.responses[rows], self.place_in_family[rows] >= 0
        is_discrete = self.case.describes in ("counts", "successes")
        zero, one = (own[:, None] if np.ndim(own) == 2 else own for own in point_masses(eta))
        parts = [part for part in self.terms[0].parts if part != "zero"]

        def cdf(values: np.ndarray, wanted: np.ndarray, fill: Any) -> np.ndarray:
            shape = (len(y), 1, len(draws["location_coefficients"])) if signals is None else signals.shape
            result = np.broadcast_to(fill, shape).astype(float)
            if (own := wanted & inside & np.isfinite(values)).any():
                data = {"values": values[own], **known_of(y[own])}
                result[own] = self._cdf(
                    _at(eta, parts, own), data, draws, None if signals is None else signals[own]
                )
            return result

        low = y.low - (y.is_measured & is_discrete)
        up_to = cdf(y.high, inside, 1)
        below = cdf(low, (low < y.high) & ~(is_discrete & (low < 0)), (low == y.high)[:, None, None] * up_to)
        below, up_to = (zero + (1 - zero - one) * own for own in (below, up_to))
        is_one = (~inside & (y.low == 1) & ("one" in eta))[:, None, None]
        is_zero = ~inside[:, None, None] & ~is_one
        is_lowest = is_zero | (is_discrete & (low < 0))[:, None, None]
        return np.select([is_lowest, is_one], [0, 1 - one], below), np.select(
            [is_zero, is_one], [zero, 1], up_to
        )

    def _cdf(self, eta: Etas, data: dict[str, Any], draws: Draws, signals: np.ndarray | None) -> np.ndarray:
        if self.case.describes in ("values", "proportions"):
            return np.exp(self._evaluate("below", eta, data, draws, signals))
        given = {part: own[:, None] if own.ndim == 2 else own for part, own in eta.items()}
        given |= {name: own[:, None, None] for name, own in data.items()}
        given["location"] = given["location"] + (0 if signals is None else signals)
        return self.family.cdf(given["values"], *parameters_of(self.family, {**draws, **given}))  # type: ignore[attr-defined]

    def conditional(self, masses: bool = False) -> np.ndarray:
        """(draw, row), given the fitted group effects and process. With `masses`, of the point masses alone."""
        table, terms = self.predictions.table, [own for own in self.terms if own.name in MASSES or not masses]
        result = np.zeros((len(self.draws["location_coefficients"]), len(table)))
        for rows, eta in self.predictions.blocks(table, table) if terms else ():
            result[:, rows] = self._of_terms(terms, rows, eta, self.draws)[:, 0].T
        return result

    @cached_property
    def design(self) -> dict[str, PredictorRows]:
        return self.predictions.design(self.predictions.table, self.predictions.table)

    def groups_of(self, factor: str | None) -> np.ndarray:
        """Each row's group or, with no factor, its series."""
        groups = (pair for rows in self.design.values() for pair in rows.groups.items())
        found = next((index for grouping, (index, _) in groups if grouping.factor == factor), None)
        return self.process.series[self.process.occasion] if found is None else found

    def marginal(
        self, factor: str, posterior: Draws, new_effects: int | None, rng: np.random.Generator
    ) -> tuple[np.ndarray, float]:
        """(draw, group) and its error. The whole `posterior` says roughly where each integrand lies.

        With a process, this is only the point masses' share, and a particle filter has the family's.
        """
        index, nu = self.groups_of(factor), self.draws.get("group_nu")
        groups = np.arange(index.max() + 1)
        total, error = np.zeros((len(self.draws["location_coefficients"]), len(groups))), 0.0
        # The point masses share no effects with the family, so each is a smaller integral of its own.
        for parts in dict.fromkeys(t.parts for t in self.terms if t.name in MASSES or not self.case.process):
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

        effects = [(part, tuple(grouping.names)) for grouping, part in groupings.items()]
        graph = self._graph(term.name, other_effects(term.rows[:1], self.draws), term.data(), effects)
        columns = [self.design[part].groups[grouping][1] for grouping, part in groupings.items()]

        def evaluate(selection: Selection, chosen: np.ndarray) -> LogIntegrand:
            rows, draws = term.rows[selection.rows], {name: v[chosen] for name, v in self.draws.items()}
            given = self._given(other_effects(rows, draws), draws)
            factors = [draws[f"{grouping.stem}_factor"] for grouping in groupings]
            data = {str(number): own[:, rows] for number, own in enumerate(columns)}
            data |= term.data(selection.rows) | {"group": selection.owner}
            return graph.for_draws([*given, *factors], data)

        return Piece(index[term.rows], evaluate)


def _at(eta: Etas, parts: Sequence[str], rows: np.ndarray) -> dict[str, np.ndarray]:
    return {part: eta[part][rows] if eta[part].ndim == 2 else eta[part] for part in parts}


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
