"""Run the user's function on stand-ins for the columns, and learn what the graph does with them."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import CodeType
from typing import Any

import numpy as np
import pymc as pm
import pytensor
from pytensor.graph import rewrite_graph
from pytensor.graph.traversal import ancestors
from pytensor.scalar import Cast

import tailwright.inference.internals.compiling  # noqa: F401 (it guards numba's cache, which the function may use)
from tailwright.errors import DataError
from tailwright.fitting.plain_graph import NO_GRAPH
from tailwright.inference.graphs import set_inputs
from tailwright.inference.simulation import count_parameters
from tailwright.models.custom.case import input_name

HOW_COLUMNS_WORK = (
    'In a tw.Custom, data["x"] is one column, as a PyTensor vector of floats: use pm.math on it, and .shape[0] for its '
    "length. To index with a column, or to use it in dims=, name it in groups=."
)


class LazyColumns:
    """What the function is given: ``data["dose"]`` or ``data.dose`` is that column as PyMC data."""

    def __init__(self, graph: pm.Model, values_of: Callable[[str], np.ndarray]) -> None:
        self._graph, self._values_of = graph, values_of
        self._used: dict[str, Any] = {}

    def __getitem__(self, column: str) -> Any:
        if column not in self._used:
            values = self._values_of(column)
            data = self._used[column] = pm.Data(input_name(column), np.nan_to_num(values), model=self._graph)
            data.set_value(values.astype(data.dtype))  # pm.Data refuses NaN, which marks the gaps
        return self._used[column]

    def __getattr__(self, column: str) -> Any:
        if column.startswith("_"):
            raise AttributeError(column)
        return self[column]


def make_graph(
    define: Callable[[Any], Any] | None,
    values_of: Callable[[str], np.ndarray],
    levels: Mapping[str, Sequence[str]],
) -> tuple[pm.Model, list[str]]:
    """The model, and the columns that it read."""
    if define is None:
        raise DataError(NO_GRAPH)
    with pm.Model(coords=levels, model=None) as graph:
        columns = LazyColumns(graph, values_of)
        try:
            returned = define(columns)
        except (TypeError, IndexError, KeyError, AttributeError) as error:
            error.add_note(HOW_COLUMNS_WORK)
            raise
    if not graph.free_RVs and isinstance(returned, pm.Model) and returned.free_RVs:
        raise ValueError(
            "The function made a model apart from the one in context. Leave out its model= argument."
        )
    if not columns._used:
        raise ValueError(
            'The function must take its data from its argument, as in observed=data["response"].'
        )
    return graph, list(columns._used)


def _op_name(variable: Any) -> str:
    return type(variable.owner.op).__name__ if variable.owner else ""


def _is_length(variable: Any) -> bool:
    return _op_name(variable) in ("Shape", "Shape_i")


def lengths(outputs: Iterable[Any], graph: pm.Model) -> list[Any]:
    """The shapes that the outputs take from the data."""
    random = set(graph.basic_RVs)
    return [v for v in ancestors(outputs) if _is_length(v) and random.isdisjoint(ancestors([v]))]


def values_read(outputs: Sequence[Any], given: Iterable[Any] = ()) -> set[Any]:
    """The variables whose values matter to the outputs, and not only their length."""
    return set(ancestors(outputs, blockers=[*given, *filter(_is_length, ancestors(outputs))]))


def without_cast(value: Any) -> Any:
    while value.owner and isinstance(getattr(value.owner.op, "scalar_op", None), Cast):
        value = value.owner.inputs[0]
    return value


def may_read_values(define: Callable[..., Any] | None) -> bool:
    """Whether the function, or one of the user's that it calls, has a word for getting a tensor's values."""
    waiting: list[Any] = [define]
    seen = set()
    while waiting:
        function = waiting.pop()
        function = getattr(function, "func", function)  # of a partial
        if not inspect.isfunction(function) or function in seen:
            continue
        seen.add(function)
        names = _names_in(function.__code__)
        if not names.isdisjoint(("eval", "get_value", "draw")):
            return True
        used = [*map(function.__globals__.get, names), *inspect.getclosurevars(function).nonlocals.values()]
        waiting += [own for own in used if getattr(own, "__module__", None) == function.__module__]
    return False


def _names_in(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names_in(inner) for inner in code.co_consts if inspect.iscode(inner)))


def observed_columns(graph: pm.Model, columns: Sequence[str]) -> dict[str, str]:
    """For each variable that observes a column as it is, that column."""
    names = {input_name(column): column for column in columns}
    values = {rv.name: without_cast(graph.rvs_to_values[rv]) for rv in graph.observed_RVs}
    return {name: names[value.name] for name, value in values.items() if value.name in names}


def count_columns(graph: pm.Model, columns: Sequence[str]) -> list[str]:
    """Those that a discrete variable observes, or takes as its trials: as they are, or added, shifted or stacked."""
    waiting = [graph.rvs_to_values[rv] for rv in graph.observed_RVs if "int" in rv.dtype]
    waiting += [
        count for v in ancestors(graph.observed_RVs) if v.owner for count in count_parameters(v.owner)
    ]
    found = set()
    while waiting:
        value = without_cast(waiting.pop())
        found.add(value.name)
        scalar_op = type(getattr(value.owner.op, "scalar_op", None)).__name__ if value.owner else ""
        if _op_name(value) in ("DimShuffle", "Join") or scalar_op in ("Add", "Sub"):
            waiting += value.owner.inputs
    return [column for column in columns if input_name(column) in found]


def _looks_along_the_rows(graph: pm.Model) -> bool:
    if any(_op_name(v) == "Scan" for v in ancestors([graph.logp()])):
        return True
    # PyMC's densities also count and accumulate, over categories: only the user's own graph tells.
    own = ancestors([*graph.basic_RVs, *graph.potentials, *graph.rvs_to_values.values()])
    steps = [v for v in own if _op_name(v) in ("ARange", "CumOp")]
    return not set(graph.data_vars).isdisjoint(ancestors(steps))


def examine(graph: pm.Model, columns: Sequence[str], rng: np.random.Generator) -> tuple[bool, list[str]]:
    """Whether the order of the rows leaves the density alone, and the deterministics that have an entry a row."""
    # One point can hide a dependence on order, as a change point does when it lies outside the data.
    if graph.discrete_value_vars or _looks_along_the_rows(graph):
        return False, []
    data = {input_name(column): graph[input_name(column)].get_value() for column in columns}
    rows = len(next(iter(data.values())))
    outputs = [
        rewrite_graph(graph.logp(), include=["local_remove_check_parameter"], clone=True),
        *(variable.shape for variable in graph.replace_rvs_by_values(graph.deterministics)),
    ]
    evaluate = pytensor.function(graph.value_vars, outputs, mode="FAST_COMPILE", on_unused_input="ignore")
    shapes = graph.eval_rv_shapes()
    point = [rng.uniform(0.1, 0.9, shapes[value.name]).astype(value.dtype) for value in graph.value_vars]

    def with_rows(order: np.ndarray) -> list[np.ndarray]:
        set_inputs(graph, {name: values[order] for name, values in data.items()})
        try:
            with np.errstate(all="ignore"):
                return evaluate(*point)
        finally:
            set_inputs(graph, data)

    try:
        logp, *sizes = with_rows(np.arange(rows))
    except ValueError:  # the point is outside some parameter's range
        return False, []
    orders = (np.roll(np.arange(rows), 1), rng.permutation(rows), rng.permutation(rows))
    if not (
        np.isfinite(logp)
        and all(np.isclose(with_rows(order)[0], logp, rtol=1e-11, atol=0) for order in orders)
    ):
        return False, []
    try:
        _, *longer = with_rows(np.arange(rows + 1) % rows)
    except ValueError, IndexError:  # a length is written into the model
        return False, []
    changed = [not np.array_equal(*pair) for pair in zip(sizes, longer, strict=True)]
    return True, [variable.name for variable, grew in zip(graph.deterministics, changed, strict=True) if grew]
