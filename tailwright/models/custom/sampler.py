"""One variable of a custom model, as a function of the posterior draws and of any rows."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.pytensorf import find_rng_nodes, reseed_rngs
from pytensor.graph import graph_replace
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.type import RandomType

from tailwright.errors import DataError
from tailwright.fitting.case import Draws
from tailwright.inference.graphs import set_inputs
from tailwright.inference.internals.vectorising import vectorise
from tailwright.inference.simulation import compile_draws
from tailwright.models.custom.case import CustomCase, input_name
from tailwright.models.custom.graph import lengths, observed_columns, values_read

BLOCK_CELLS, MOST_CELLS = 1_000_000, 50_000_000

type Inputs = Mapping[str, np.ndarray]


class Conditioned:
    """The model's graph with each observed variable taking its data, and their gaps taking the imputed draws."""

    def __init__(self, graph: pm.Model, case: CustomCase) -> None:
        self.graph, self.columns = graph, observed_columns(graph, case.columns)
        self.imputed: dict[str, Any] = {}
        self._known = {v: v for v in (*graph.free_RVs, *lengths(graph.named_vars.values(), graph))}
        for rv in graph.observed_RVs:
            value = graph.rvs_to_values[rv]
            if rv.name in case.imputed:
                shape = tuple(value.shape.eval(mode="FAST_COMPILE"))
                self.imputed[rv.name] = pt.tensor(shape=shape, dtype=rv.dtype)
                value = value[: shape[0]].set(self.imputed[rv.name])
                if rv.name in self.columns:
                    data = graph[input_name(self.columns[rv.name])]
                    self._known[data] = value.astype(data.dtype)
            self._known[rv] = rv.type.filter_variable(value)

    def value_of(self, variable: Any) -> Any:
        if variable in self._known:
            return self._known[variable]
        return graph_replace(variable, self._known, strict=False)

    def distribution_of(self, rv: Any) -> Any:
        """Of an observed variable, given the others."""
        return graph_replace(rv, {v: new for v, new in self._known.items() if v is not rv}, strict=False)

    def observation_of(self, rv: Any, gaps: Sequence[Sequence[int]]) -> Any:
        """A new draw of the variable, except at imputed gaps, which take their posterior draws."""
        drawn, places = self.distribution_of(rv), tuple(np.transpose(gaps))
        return drawn[places].set(self.imputed[rv.name][places]) if gaps else drawn


@dataclass(frozen=True)
class NewRows:
    """What the rows to predict ask of the graph."""

    new_groups: bool = False
    incomplete: frozenset[str] = frozenset()  # the columns that are absent or have gaps


class Sampler:
    """A new group's effects, and an observed column's gaps, are drawn from the model."""

    def __init__(self, model: Conditioned, case: CustomCase, target: Any, rows: NewRows) -> None:
        self.model, self.graph, self._ndim = model, model.graph, max(target.ndim, 1)
        graph, target = model.graph, pt.atleast_1d(target).copy()
        fillers = self._fillers(target, rows.incomplete)
        sources = [target, *fillers.values()]
        summaries = self._summaries(sources, case)
        self._summarise = pytensor.function(
            list(model.imputed.values()), summaries, mode="FAST_COMPILE", on_unused_input="ignore"
        )
        read = values_read(sources, [*graph.free_RVs, *summaries]).difference(fillers)
        self.columns = [name for name in case.columns if graph.named_vars.get(input_name(name)) in read]
        self.drawn = [name for name in case.columns if graph.named_vars.get(input_name(name)) in fillers]

        known = {summary: summary.type() for summary in summaries}
        self._inputs = [*known.values(), *model.imputed.values()]
        effects = {name for names in case.effects.values() for name in names}
        for rv in graph.free_RVs:
            self._inputs.append(drawn := rv.type())
            if rows.new_groups and rv.name in effects:
                drawn = graph_replace(rv, known, strict=False)[: drawn.shape[0]].set(drawn)
            known[rv] = drawn
        # These show whether new rows disturb the fitted ones.
        watched = [part.copy() for source in sources for part in _certain_parts(graph, source)]
        self._watch = compile_draws(self._inputs, graph_replace(watched, known, strict=False))
        known |= {length: length for length in lengths(sources, graph)}
        for data, filler in reversed(fillers.items()):
            known[data] = pt.where(pt.isnan(data), graph_replace(filler, known, strict=False), data)
        self._target = graph_replace(target, known, strict=False)
        self._generators = find_rng_nodes([self._target])
        vectorised = None if self._generators else vectorise(self._inputs, [self._target])
        inputs, [output] = vectorised or (self._inputs, [self._target])
        self._values, self._is_vectorised = compile_draws(inputs, output), vectorised is not None

    def _fillers(self, target: Any, incomplete: Collection[str]) -> dict[Any, Any]:
        """For each incomplete column that the target needs, the distribution that observes it. The last is first."""
        fillers: dict[Any, Any] = {}
        for name, column in reversed(self.model.columns.items()):
            data, distribution = self.graph[input_name(column)], self.model.distribution_of(self.graph[name])
            is_needed = data in values_read([target, *fillers.values()], self.graph.free_RVs)
            if (
                column in incomplete
                and is_needed
                and data not in values_read([distribution], self.graph.free_RVs)
            ):
                fillers[data] = distribution
        return fillers

    def _summaries(self, sources: list[Any], case: CustomCase) -> list[Any]:
        """What depends on the data alone and does not grow with the rows, such as a mean. New rows must not move it."""
        graph, imputed = self.graph, list(self.model.imputed.values())
        columns = {name: values for name, values in case.inputs.items() if name in graph.named_vars}
        data = {graph[name] for name in columns}
        floats = (v for v in ancestors(sources) if v.owner and getattr(v, "dtype", "").startswith("float"))
        candidates = [v for v in floats if not _is_random(v) and not data.isdisjoint(ancestors([v]))]
        evaluate = pytensor.function(imputed, candidates, mode="FAST_COMPILE", on_unused_input="ignore")
        stand_ins = [np.zeros(v.type.shape, v.dtype) for v in imputed]
        set_inputs(graph, _without_nan(case.inputs))
        values = evaluate(*stand_ins)
        set_inputs(graph, _without_nan({name: np.append(own, own[:1]) for name, own in columns.items()}))
        try:
            longer = evaluate(*stand_ins)
        except (ValueError, AssertionError) as error:
            raise DataError(
                "The model has the number of rows written into it, so it cannot predict."
            ) from error
        return [v for v, own, more in zip(candidates, values, longer, strict=True) if own.shape == more.shape]

    def arguments(self, fitted: Inputs, draws: Draws) -> list[np.ndarray]:
        """An array of draws for each input. Summaries vary among the draws only if they include imputed values."""
        set_inputs(self.graph, fitted)
        unknowns = [draws[rv.name] for rv in self.graph.free_RVs]
        imputed = [draws[name] for name in self.model.imputed]
        if imputed:
            by_draw = [self._summarise(*values) for values in zip(*imputed, strict=True)]
            summaries = [np.array(values) for values in zip(*by_draw, strict=True)]
        else:
            summaries = [np.broadcast_to(v, (len(unknowns[0]), *v.shape)) for v in self._summarise()]
        return [*summaries, *imputed, *unknowns]

    def disturbs_fitted_rows(self, fitted: Inputs, extended: Inputs, arguments: list[np.ndarray]) -> bool:
        first = [draws[0] for draws in arguments]
        set_inputs(self.graph, _without_nan(fitted))
        before = self._watch(*first)
        set_inputs(self.graph, _without_nan(extended))
        for old, now in zip(before, self._watch(*first), strict=True):
            slight = 1e-8 * np.abs(old).max(initial=0, where=np.isfinite(old))
            if not np.allclose(now[tuple(map(slice, np.shape(old)))], old, atol=slight, equal_nan=True):
                return True
        return False

    def values(
        self, inputs: Inputs, arguments: list[np.ndarray], chosen: np.ndarray, seed: int
    ) -> np.ndarray:
        """For each (chosen row, element, draw)."""
        set_inputs(self.graph, inputs)
        reseed_rngs(self._generators, seed)
        count, rows = len(arguments[0]), int(chosen.max()) + 1
        width, blocks = max(BLOCK_CELLS // rows, 1) if self._is_vectorised else 1, []
        for start in range(0, count, width):
            block = slice(start, start + width) if self._is_vectorised else start
            own = self._values(*(draws[block] for draws in arguments))
            shape = (min(width, count - start), rows, *own.shape[own.ndim - self._ndim + 1 :])
            blocks.append(np.broadcast_to(own, shape)[:, chosen].reshape(shape[0], len(chosen), -1))
            if count * blocks[0][0].size > MOST_CELLS:
                raise DataError(f"A custom model predicts up to {MOST_CELLS // count:,} values at once.")
        return np.moveaxis(np.concatenate(blocks), 0, -1)


def _without_nan(inputs: Inputs) -> Inputs:
    """For when only shapes matter, or the gaps' rows do not: a column may serve as an index."""
    return {name: np.nan_to_num(values) for name, values in inputs.items()}


def _is_random(variable: Any, given: Iterable[Any] = ()) -> bool:
    return any(isinstance(v.type, RandomType) for v in ancestors([variable], blockers=list(given)))


def _certain_parts(graph: pm.Model, target: Any) -> list[Any]:
    """The target or, if it is random even given the unknowns, the parameters of the distributions within it."""
    if not _is_random(target, graph.free_RVs):
        return [target]
    inputs = target.owner.inputs if target.owner else []
    parts = (part for own in inputs for part in _certain_parts(graph, own))
    return [part for part in dict.fromkeys(parts) if getattr(part, "dtype", "").startswith("float")]
