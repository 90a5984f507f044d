"""A custom model at new rows, and for new groups."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions.moments.means import mean
from pytensor.graph import graph_replace
from pytensor.graph.traversal import ancestors

from tailwright.columns import as_frame, name_rows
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
    frozen = _summaries(graph, target, case)
    needed = _columns_read(graph, target, case, frozen)
    # An observation's parameters show whether new rows disturb the fitted ones; its own values are random.
    watched = (
        target.owner.op.dist_params(target.owner)
        if hasattr(getattr(target.owner, "op", None), "dist_params")
        else [target]
    )
    inputs, outputs = _given_draws(graph, [target, *watched], case, frozen)
    seed = int(rng.integers(2**31)) if rng else 0
    sampler = pm.compile(inputs, outputs, mode="FAST_COMPILE", random_seed=seed, on_unused_input="ignore")
    total = len(next(iter(draws.values())))
    unknowns = list(zip(*(draws[rv.name][:: -(-total // MOST_DRAWS)] for rv in graph.free_RVs), strict=True))
    _, *before = sampler(*unknowns[0])
    if new is None:
        chosen = np.argsort(case.observed["position"])
        rows = pd.DataFrame({name: model.column(case, name)[chosen] for name in needed}, index=range(fitted))
    else:
        rows = as_frame(new)
        set_inputs(graph, _extended(model, case, rows, needed))
        chosen = fitted + np.arange(len(rows))
    if len(rows) * len(unknowns) > MOST_CELLS:
        raise DataError(f"A custom model predicts up to {MOST_CELLS // MOST_DRAWS:,} rows at once.")
    try:
        _, *after = sampler(*unknowns[0])
        values = [np.broadcast_to(sampler(*draw)[0], int(chosen.max()) + 1)[chosen] for draw in unknowns]
    except (ValueError, IndexError, AssertionError) as error:
        raise DataError(
            f"The model cannot predict for these rows ({str(error).splitlines()[0]}). A new group needs effects "
            "declared with dims=, and an unknown that belongs to one fitted row says nothing of a new one."
        ) from error
    for old, now in zip(before, after, strict=True):
        if not np.allclose(now[: len(old)] if np.ndim(old) else now, old, equal_nan=True):
            raise DataError(
                "New rows change the model's values at the fitted ones, so it cannot predict for them."
            )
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


def _summaries(graph: pm.Model, target: Any, case: Case) -> dict[Any, Any]:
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
    return {
        v: pt.constant(own)
        for v, own, more in zip(candidates, values, longer, strict=True)
        if own.shape == more.shape
    }


def _columns_read(graph: pm.Model, target: Any, case: Case, frozen: dict[Any, Any]) -> list[str]:
    """Those whose values matter, and not only their length."""
    lengths = [
        v for v in ancestors([target]) if v.owner and type(v.owner.op).__name__ in ("Shape", "Shape_i")
    ]
    read = set(ancestors([target], blockers=[*graph.free_RVs, *lengths, *frozen]))
    return [name for name in case.facts["columns"] if graph.named_vars.get(input_name(name)) in read]


def _given_draws(
    graph: pm.Model, outputs: list[Any], case: Case, frozen: dict[Any, Any]
) -> tuple[list[Any], Any]:
    """The outputs as functions of a draw. A new group's effects come from their prior, given the rest."""
    effects = {name for names in case.facts["effects"].values() for name in names}
    known = dict(frozen)
    inputs = [rv.type() for rv in graph.free_RVs]
    for rv, drawn in zip(graph.free_RVs, inputs, strict=True):
        fresh = graph_replace(rv, known, strict=False) if rv.name in effects else None
        known[rv] = drawn if fresh is None else fresh[: drawn.shape[0]].set(drawn)
    return inputs, graph_replace([output.copy() for output in outputs], known, strict=False)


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
