"""Run the user's function on stand-ins for the columns, and learn what the graph does with them."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tailwright.graphs import set_inputs

if TYPE_CHECKING:
    import pymc as pm

HOW_COLUMNS_WORK = (
    'In a tw.Custom, data["x"] is one column, as a PyTensor vector of floats: use pm.math on it, and .shape[0] for its '
    "length. To index with a column, or to use it in dims=, name it in groups=."
)
ALONG_THE_ROWS = ("ARange", "CumOp", "Scan")


def input_name(column: str) -> str:
    """Users name variables after their columns, and PyMC refuses a slash."""
    return f"{column}_data".replace("/", "∕")


class Columns:
    """What the function is given: ``data["dose"]`` or ``data.dose`` is that column as PyMC data."""

    def __init__(self, graph: "pm.Model", values_of: Callable[[str], np.ndarray]) -> None:
        self._graph, self._values_of = graph, values_of
        self._used: dict[str, Any] = {}

    def __getitem__(self, column: str) -> Any:
        import pymc as pm

        if column not in self._used:
            with self._graph:
                self._used[column] = pm.Data(input_name(column), self._values_of(column))
        return self._used[column]

    def __getattr__(self, column: str) -> Any:
        if column.startswith("_"):
            raise AttributeError(column)
        return self[column]


def make_graph(
    define: Callable[[Any], Any], values_of: Callable[[str], np.ndarray], levels: Mapping[str, Sequence[str]]
) -> tuple["pm.Model", list[str]]:
    """The model, and the columns that it read."""
    import pymc as pm

    import tailwright.compiling  # noqa: F401 (it guards numba's cache, which the function may use)

    with pm.Model(coords=levels) as graph:
        columns = Columns(graph, values_of)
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


def observed_columns(graph: "pm.Model", columns: Sequence[str]) -> dict[str, str]:
    """For each variable that observes a column as it is, that column."""
    from pytensor.scalar import Cast

    names, found = {input_name(column): column for column in columns}, {}
    for rv in graph.observed_RVs:
        value = graph.rvs_to_values[rv]
        if value.owner and isinstance(getattr(value.owner.op, "scalar_op", None), Cast):
            value = value.owner.inputs[0]
        if value.name in names:
            found[rv.name] = names[value.name]
    return found


def examine(graph: "pm.Model", columns: Sequence[str], rng: np.random.Generator) -> tuple[bool, list[str]]:
    """Whether the order of the rows leaves the density alone, and the deterministics that have an entry a row."""
    import pytensor
    from pytensor.graph import rewrite_graph
    from pytensor.graph.traversal import ancestors

    # One point can hide a dependence on order, as a change point does when it lies outside the data.
    ops = {type(variable.owner.op).__name__ for variable in ancestors([graph.logp()]) if variable.owner}
    if graph.discrete_value_vars or ops.intersection(ALONG_THE_ROWS):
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
    except (ValueError, IndexError):  # a length is written into the model
        return False, []
    changed = [not np.array_equal(*pair) for pair in zip(sizes, longer, strict=True)]
    return True, [variable.name for variable, grew in zip(graph.deterministics, changed, strict=True) if grew]
