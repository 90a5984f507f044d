"""A custom model at new rows, and for new groups."""

from collections.abc import Hashable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions.moments.means import mean
from pymc.pytensorf import find_rng_nodes, reseed_rngs
from pytensor.graph import graph_replace, vectorize_graph
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.type import RandomGeneratorType

from tailwright.columns import as_frame, name_rows
from tailwright.errors import DataError
from tailwright.graphs import set_inputs
from tailwright.models.contract import Case, Draws
from tailwright.models.custom.graph import input_name
from tailwright.models.custom.table import Table

if TYPE_CHECKING:
    from tailwright.models.custom.model import Custom

MOST_DRAWS, MOST_CELLS = 2000, 50_000_000
BLOCK_CELLS = 1_000_000
_latest: dict[Hashable, "Predictor"] = {}


class Predictor:
    """What can be prepared from a model's structure, for every data set that shares it."""

    def __init__(self, model: "Custom", case: Case, observation: bool) -> None:
        self.model, self.graph = model, model.build(case)
        self.target = _target(model, self.graph, observation)
        self.summaries = _summaries(self.graph, self.target, case)
        self.summarise = pytensor.function([], self.summaries, mode="FAST_COMPILE")
        self.needed = _columns_read(self.graph, self.target, case, self.summaries)
        self._effects = {name for names in case.facts["effects"].values() for name in names}
        self._samplers: dict[bool, Sampler] = {}

    def sampler(self, has_new_groups: bool) -> "Sampler":
        if has_new_groups not in self._samplers:
            self._samplers[has_new_groups] = Sampler(self, self._effects if has_new_groups else set())
        return self._samplers[has_new_groups]


class Sampler:
    """The target as a function of the summaries and a draw. The `extended` effects get new groups from their prior."""

    def __init__(self, predictor: Predictor, extended: set[str]) -> None:
        graph, target = predictor.graph, predictor.target
        known = {summary: summary.type() for summary in predictor.summaries}
        self._summaries, self._unknowns = list(known.values()), [rv.type() for rv in graph.free_RVs]
        for rv, drawn in zip(graph.free_RVs, self._unknowns, strict=True):
            fresh = graph_replace(rv, known, strict=False) if rv.name in extended else None
            known[rv] = drawn if fresh is None else fresh[: drawn.shape[0]].set(drawn)
        watched = _certain_parts(graph, target)  # these show whether new rows disturb the fitted ones
        self._target, *watched = graph_replace([v.copy() for v in (target, *watched)], known, strict=False)
        self.watch = self._compile(self._unknowns, watched)
        self._is_random = bool(find_rng_nodes([self._target]))
        if self._is_random:
            self._values = self._compile(self._unknowns, self._target)
        else:
            batches = {v: pt.tensor(shape=(None, *v.type.shape), dtype=v.dtype) for v in self._unknowns}
            self._values = self._compile(
                batches.values(), vectorize_graph(pt.atleast_1d(self._target), batches)
            )

    def _compile(self, unknowns: Iterable[Any], outputs: Any) -> Any:
        inputs = [*self._summaries, *unknowns]
        return pm.compile(inputs, outputs, mode="FAST_COMPILE", on_unused_input="ignore")

    def values(
        self, summaries: list[np.ndarray], unknowns: list[np.ndarray], chosen: np.ndarray, seed: int
    ) -> np.ndarray:
        """For each (chosen row, draw)."""
        count, rows = len(unknowns[0]), int(chosen.max()) + 1
        width = 1 if self._is_random else max(BLOCK_CELLS // rows, 1)
        reseed_rngs(find_rng_nodes([self._target]), seed)
        values = np.empty((count, len(chosen)))
        for start in range(0, count, width):
            block = start if self._is_random else slice(start, start + width)
            own = self._values(*summaries, *(draws[block] for draws in unknowns))
            values[block] = np.broadcast_to(own, (*np.shape(own)[:-1], rows))[..., chosen]
        return values.T


def _predictor(model: "Custom", case: Case, observation: bool) -> Predictor:
    """The latest is kept, since a batch asks for the same one for each fit."""
    key = (id(model), model.structure(case), observation)
    if key[1] is None:
        return Predictor(model, case, observation)
    if key not in _latest:
        _latest.clear()
        _latest[key] = Predictor(model, case, observation)
    return _latest[key]


def predict(
    model: "Custom", case: Case, draws: Draws, new: Any, rng: np.random.Generator | None
) -> tuple[pd.DataFrame, Iterator[np.ndarray]]:
    """New rows are put after the fitted ones, so a model that looks back along the rows still can."""
    predictor, fitted = _predictor(model, case, rng is not None), len(case.observed["position"])
    graph, needed = predictor.graph, predictor.needed
    if new is None:
        inputs, chosen = dict(case.inputs), np.argsort(case.observed["position"])
        columns = {name: model.column(case, name)[chosen] for name in needed}
        rows = pd.DataFrame(columns, index=case.row_labels[chosen])
    else:
        if not len(rows := as_frame(new)):
            return rows, iter([])
        inputs, chosen = _extended(model, case, rows, needed), fitted + np.arange(len(rows))
    step = -(-len(next(iter(draws.values()))) // MOST_DRAWS)
    unknowns = [draws[rv.name][::step] for rv in graph.free_RVs]
    if len(rows) * len(unknowns[0]) > MOST_CELLS:
        raise DataError(f"A custom model predicts up to {MOST_CELLS // MOST_DRAWS:,} rows at once.")
    sampler = predictor.sampler(
        any(inputs[name] > case.inputs[name] for name in model.groups if name in inputs)
    )
    set_inputs(graph, case.inputs)
    summaries, first = predictor.summarise(), [own[0] for own in unknowns]
    before = sampler.watch(*summaries, *first)
    set_inputs(graph, inputs)
    try:
        after = sampler.watch(*summaries, *first)
        values = sampler.values(summaries, unknowns, chosen, int(rng.integers(2**31)) if rng else 0)
    except (ValueError, IndexError, AssertionError) as error:
        raise DataError(
            f"The model cannot predict for these rows ({str(error).splitlines()[0]}). A new group needs effects "
            "declared with dims=, and an unknown that belongs to one fitted row says nothing of a new one."
        ) from error
    for old, now in zip(before, after, strict=True):
        slight = 1e-8 * np.abs(old).max(initial=0, where=np.isfinite(old))
        if not np.allclose(now[: len(old)] if np.ndim(old) else now, old, atol=slight, equal_nan=True):
            raise DataError(
                "New rows change the model's values at the fitted ones, so it cannot predict for them."
            )
    return rows, iter([values])


def _target(model: "Custom", graph: pm.Model, observation: bool) -> Any:
    if model.expected and not observation:
        target = graph[model.expected]
        first, *_ = graph.named_vars_to_dims.get(model.expected) or [None]
        if first in model.groups and input_name(first) in graph.named_vars:
            target = target[graph[input_name(first)]]  # each row takes its group's entry
        # Where it is built on an observed variable, it takes that variable's data.
        data = {rv: rv.type.filter_variable(graph.rvs_to_values[rv]) for rv in graph.observed_RVs}
        known = {rv: rv for rv in graph.free_RVs} | data
        return target if target in known else graph_replace(target, known, strict=False)
    if not graph.observed_RVs:
        raise DataError("The model has no observed variable to predict.")
    try:
        return graph.observed_RVs[0] if observation else mean(graph.observed_RVs[0])
    except NotImplementedError as error:
        raise DataError(
            "PyMC knows no mean for the observed variable. Name a pm.Deterministic with tw.Custom(..., expected=)."
        ) from error


def _certain_parts(graph: pm.Model, target: Any) -> list[Any]:
    """The target or, if it is random even given the unknowns, the parameters of the distributions within it."""
    unknowns = set(graph.free_RVs)

    def is_random(variable: Any) -> bool:
        return any(isinstance(v.type, RandomGeneratorType) for v in ancestors([variable], blockers=unknowns))

    if not is_random(target):
        return [target]
    inputs = target.owner.inputs if target.owner else []
    parts = (part for own in inputs for part in _certain_parts(graph, own))
    return [part for part in dict.fromkeys(parts) if getattr(part, "dtype", "").startswith("float")]


def _summaries(graph: pm.Model, target: Any, case: Case) -> list[Any]:
    """What depends on the data alone and does not grow with the rows, such as a mean. New rows must not move it."""
    unknown, columns = (
        set(graph.basic_RVs),
        {name: v for name, v in case.inputs.items() if name in graph.named_vars},
    )
    floats = (v for v in ancestors([target]) if v.owner and getattr(v, "dtype", "").startswith("float"))
    data = {graph[name] for name in columns}
    candidates = [v for v in floats if unknown.isdisjoint(own := set(ancestors([v]))) and own & data]
    evaluate = pytensor.function([], candidates, mode="FAST_COMPILE")
    values = evaluate()
    set_inputs(graph, {name: np.append(own, own[:1]) for name, own in columns.items()})
    try:
        longer = evaluate()
    except ValueError as error:
        raise DataError("The model has the number of rows written into it, so it cannot predict.") from error
    set_inputs(graph, columns)
    return [v for v, own, more in zip(candidates, values, longer, strict=True) if own.shape == more.shape]


def _columns_read(graph: pm.Model, target: Any, case: Case, summaries: list[Any]) -> list[str]:
    """Those whose values matter, and not only their length."""
    lengths = [
        v for v in ancestors([target]) if v.owner and type(v.owner.op).__name__ in ("Shape", "Shape_i")
    ]
    read = set(ancestors([target], blockers=[*graph.free_RVs, *lengths, *summaries]))
    return [name for name in case.facts["columns"] if graph.named_vars.get(input_name(name)) in read]


def _extended(model: "Custom", case: Case, rows: pd.DataFrame, needed: list[str]) -> dict[str, np.ndarray]:
    table, every = Table(rows, [name for name in model.groups if name in needed]), np.arange(len(rows))
    table.used, inputs = needed, {}
    checked = table.complete(every)
    if isinstance(checked, DataError):
        raise checked
    if len(checked[0]) < len(rows):
        raise DataError(f"A cell is empty at {name_rows(rows, np.setdiff1d(every, checked[0]))}.")
    for name in case.facts["columns"]:
        old = case.inputs[input_name(name)]
        more = np.full(len(rows), old[0])
        if name in table.labels:
            numbers = {label: number for number, label in enumerate(case.facts["coords"][name])}
            more = np.array([numbers.setdefault(label, len(numbers)) for label in table.labels[name]])
            inputs[name] = np.array(len(numbers))
        elif name in needed:
            more = table.values(name, every)
        inputs[input_name(name)] = np.concatenate([old, more]).astype(old.dtype)
    return inputs
