"""A custom model at new rows, and for new groups."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.moments.means import mean
from pytensor.graph import graph_replace
from pytensor.graph.traversal import ancestors

from tailwright.columns import name_rows
from tailwright.errors import DataError
from tailwright.graphs import set_inputs
from tailwright.models.contract import Case, Draws
from tailwright.models.custom.graph import input_name
from tailwright.models.custom.table import Table

if TYPE_CHECKING:
    from tailwright.models.custom.model import Custom

MOST_DRAWS, MOST_CELLS = 2000, 50_000_000


def predict(
    model: "Custom", case: Case, draws: Draws, new: Any, rng: np.random.Generator | None
) -> tuple[pd.DataFrame, Iterator[np.ndarray]]:
    """New rows are put after the fitted ones, so a model that looks back along the rows still can."""
    graph, fitted = model.build(case), len(case.observed["position"])
    target = _target(model, graph, rng is not None)
    needed = _columns_read(graph, target, case)
    inputs, target = _given_draws(graph, target, case)
    sampler = pm.compile(
        inputs,
        target,
        mode="FAST_COMPILE",
        random_seed=int(rng.integers(2**31)) if rng else 0,
        on_unused_input="ignore",
    )
    total = len(next(iter(draws.values())))
    unknowns = [draws[rv.name][:: -(-total // MOST_DRAWS)] for rv in graph.free_RVs]
    if new is None:
        chosen = np.argsort(case.observed["position"])
        rows = pd.DataFrame({name: model.column(case, name)[chosen] for name in needed}, index=range(fitted))
    else:
        rows, before = pd.DataFrame(new), sampler(*(values[0] for values in unknowns))
        set_inputs(graph, _extended(model, case, rows, needed))
        chosen = fitted + np.arange(len(rows))
        after = sampler(*(values[0] for values in unknowns))
        if rng is None and np.ndim(before) and not np.allclose(after[:fitted], before, equal_nan=True):
            raise DataError(
                "New rows change the model's values at the fitted ones, so it cannot predict for them."
            )
    if len(rows) * len(unknowns[0]) > MOST_CELLS:
        raise DataError(f"A custom model predicts up to {MOST_CELLS // MOST_DRAWS:,} rows at once.")
    length = fitted + len(rows) * (new is not None)
    try:
        values = [np.broadcast_to(sampler(*draw), length)[chosen] for draw in zip(*unknowns, strict=True)]
    except ValueError as error:
        raise DataError(f"The model cannot predict for these rows: {str(error).splitlines()[0]}") from error
    return rows, iter([np.array(values, dtype=float).T])


def _target(model: "Custom", graph: pm.Model, observation: bool) -> Any:
    if model.expected and not observation:
        return graph[model.expected]
    if not graph.observed_RVs:
        raise DataError("The model has no observed variable to predict.")
    try:
        return graph.observed_RVs[0] if observation else mean(graph.observed_RVs[0])
    except NotImplementedError as error:
        raise DataError(
            "PyMC knows no mean for the observed variable. Name a pm.Deterministic with tw.Custom(..., expected=)."
        ) from error


def _summaries(graph: pm.Model, outputs: list[Any]) -> list[Any]:
    """Single numbers that depend on the data alone, such as a column's mean. New rows must not move them."""
    unknown, data = set(graph.basic_RVs), set(graph.data_vars)
    single = (v for v in ancestors(outputs) if v.owner and isinstance(v.type, pt.TensorType) and v.ndim == 0)
    return [
        v
        for v in single
        if v.dtype.startswith("float") and unknown.isdisjoint(own := set(ancestors([v]))) and own & data
    ]


def _columns_read(graph: pm.Model, target: Any, case: Case) -> list[str]:
    """Those whose values matter, and not only their length."""
    lengths = [
        v for v in ancestors([target]) if v.owner and type(v.owner.op).__name__ in ("Shape", "Shape_i")
    ]
    read = set(ancestors([target], blockers=[*graph.free_RVs, *lengths, *_summaries(graph, [target])]))
    return [name for name in case.facts["columns"] if graph.named_vars.get(input_name(name)) in read]


def _given_draws(graph: pm.Model, target: Any, case: Case) -> tuple[list[Any], Any]:
    """The target as a function of a draw. A new group's effects come from their prior, given the rest."""
    effects = {name for names in case.facts["effects"].values() for name in names}
    known = {v: pt.constant(v.eval(mode="FAST_COMPILE")) for v in _summaries(graph, [target])}
    inputs = [rv.type() for rv in graph.free_RVs]
    for rv, drawn in zip(graph.free_RVs, inputs, strict=True):
        fresh = graph_replace(rv, known, strict=False) if rv.name in effects else None
        known[rv] = drawn if fresh is None else fresh[: drawn.shape[0]].set(drawn)
    return inputs, known[target] if target in known else graph_replace(target, known, strict=False)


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
