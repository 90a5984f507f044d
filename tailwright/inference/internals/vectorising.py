"""Give a PyTensor graph a first axis of points, if that is safe and saves time."""

from collections.abc import Sequence
from typing import Any

import pytensor.tensor as pt
from pytensor.compile.ops import FromFunctionOp
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.op import HasInnerGraph
from pytensor.graph.traversal import ancestors, toposort
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.shape import Shape, Shape_i, shape_tuple

from tailwright.inference.internals.dependence import dependent_nodes


def vectorise(
    inputs: Sequence[Variable], outputs: Sequence[Variable]
) -> tuple[list[Variable], list[Variable]] | None:
    """The new inputs and outputs, or None if the graph must be evaluated point by point.

    Unlike in `vectorize_graph`, shapes get no axis of points. One that has it really does vary with the point.
    """
    try:
        new = {v: pt.tensor(shape=(None, *v.type.shape), dtype=v.dtype) for v in inputs}
        for node in dependent_nodes(outputs, inputs):
            results = _vectorise_node(node, [new.get(v, v) for v in node.inputs])
            new.update(zip(node.outputs, results, strict=True))
        vectorised = [new.get(v, v) for v in outputs]
        if any(map(_is_unsuitable, toposort(vectorised))):
            return None
    except Exception:  # an op that cannot be vectorised may say so by any error
        return None
    return [new[v] for v in inputs], vectorised


def _vectorise_node(node: Apply, inputs: Sequence[Variable]) -> Sequence[Variable]:
    from pytensor.graph.replace import _vectorize_node

    if isinstance(node.op, Shape | Shape_i):
        lengths = shape_tuple(inputs[0])[inputs[0].ndim - node.inputs[0].ndim :]
        return [pt.as_tensor(lengths if isinstance(node.op, Shape) else lengths[node.op.i], dtype="int64")]
    if all(old.type.is_super(v.type) for old, v in zip(node.inputs, inputs, strict=True)):
        return node.clone_with_new_inputs(inputs).outputs  # it reads only shapes and data
    result = _vectorize_node(node.op, node, *inputs)
    return result.outputs if isinstance(result, Apply) else result


def _is_unsuitable(node: Apply) -> bool:
    is_loop = isinstance(node.op, Blockwise) and not hasattr(node.op.core_op, "perform_many")
    return is_loop and (_runs_python(node.op.core_op) or _may_be_ragged(node))


def calls_python(outputs: Sequence[Variable]) -> bool:
    """Whether any op, within scans too, runs Python even when the graph is compiled."""
    return any(_runs_python(getattr(node.op, "core_op", node.op)) for node in toposort(outputs))


def _runs_python(op: Any) -> bool:
    if isinstance(op, HasInnerGraph):
        return calls_python(op.inner_outputs)
    is_compiled = isinstance(op, CheckAndRaise) or type(op).__module__.startswith(
        ("pytensor.", "tailwright.")
    )
    return isinstance(op, FromFunctionOp) or not is_compiled


def _may_be_ragged(node: Apply) -> bool:
    """Whether a result's shape depends on the point, as a mask's does. Stacking those can go wrong in silence."""
    if all(None not in output.type.shape[node.op.batch_ndim(node) :] for output in node.outputs):
        return False
    shapes = node.op.infer_shape(node, [tuple(v.shape) for v in node.inputs])
    lengths = [length for shape in shapes for length in shape if isinstance(length, Variable)]
    return not set(node.outputs).isdisjoint(ancestors(lengths, blockers=node.inputs))
