"""Turn graphs of `pymc.dims`, whose axes go by name, into graphs of plain tensors."""

from collections.abc import Sequence

import pytensor.tensor as pt
from pytensor.graph import graph_replace, rewrite_graph
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors
from pytensor.xtensor.type import XTensorType, as_xtensor


def has_dims(variable: Variable) -> bool:
    return isinstance(variable.type, XTensorType)


def plain_tensor(variable: Variable) -> Variable:
    return variable.values if has_dims(variable) else variable


def without_dims(
    inputs: Sequence[Variable], outputs: Sequence[Variable]
) -> tuple[list[Variable], list[Variable]]:
    """The same function, with each variable's axes in the order of its dims."""
    if not any(map(has_dims, ancestors([*inputs, *outputs]))):
        return list(inputs), list(outputs)
    plain = {v: pt.tensor(v.name, dtype=v.dtype, shape=v.type.shape) for v in inputs if has_dims(v)}
    named = {v: as_xtensor(tensor, dims=v.dims) for v, tensor in plain.items()}
    outputs = graph_replace(list(map(plain_tensor, outputs)), named, strict=False)
    stages = ["inline_ofg_expansion", "lower_xtensor", "inline_ofg_expansion_xtensor"]
    return [plain.get(v, v) for v in inputs], rewrite_graph(outputs, include=stages, clone=True)


def in_order_of(variable: Variable, term: Variable) -> Variable:
    """A variable's log density, with its axes in the variable's own order."""
    if not has_dims(term):
        return term
    return term.transpose(*(dim for dim in variable.dims if dim in term.dims), ...)
