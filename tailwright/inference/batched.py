"""A graph of one point as a function of many: vectorised where that is safe, and otherwise point by point."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.compile.ops import FromFunctionOp
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph import graph_replace
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.replace import _vectorize_node
from pytensor.graph.traversal import ancestors, graph_inputs, toposort
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.random.type import RandomType
from pytensor.tensor.shape import Shape, Shape_i, shape_tuple

from tailwright.inference.named_dims import without_dims
from tailwright.inference.numpy_ops import Call, one_thread_at_a_time
from tailwright.inference.program import BoundProgram, Program, value_of


class Batched:
    """Every argument and every result has a first axis of points. Shared variables are the data."""

    def __init__(self, inputs: Sequence[Variable], outputs: Sequence[Variable]) -> None:
        self.inputs, self.outputs = without_dims(inputs, outputs)
        self.shared = [
            v
            for v in graph_inputs(self.outputs)
            if isinstance(v, SharedVariable) and not isinstance(v.type, RandomType)
        ]
        self.program: Program | None = None
        with suppress(Exception):  # an op that cannot be vectorised may say so by any error
            self.program = _vectorise(self.inputs, self.outputs)

    @cached_property
    def at_one_point(self) -> Call:
        """PyMC's own compilation, as a function of one point and then the data."""
        data = {v: v.type() for v in self.shared}
        outputs = graph_replace(self.outputs, data, strict=False)
        return one_thread_at_a_time(
            pm.compile(
                [*self.inputs, *data.values()],
                outputs,
                random_seed=0,
                on_unused_input="ignore",
                allow_input_downcast=True,
            )
        )

    def bind(self, data: Mapping[str, np.ndarray]) -> "BoundBatched":
        return BoundBatched(self, data)


class BoundBatched:
    def __init__(self, batched: Batched, data: Mapping[str, np.ndarray]) -> None:
        self._batched = batched
        self._data = [value_of(variable, data) for variable in batched.shared]
        self._program: BoundProgram | None = None
        self._undefined: list[np.ndarray] | None = None  # NaN, in the shapes of one point's results
        if batched.program:
            with suppress(Exception):  # if the fault is the model's, PyTensor reports it on the first call
                self._program = batched.program.bind(data)

    @property
    def is_vectorised(self) -> bool:
        return self._program is not None

    @property
    def largest_array(self) -> int:
        return self._program.largest_array if self._program else 1

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        if self._program:
            with suppress(Exception):  # one point, such as an index out of range, can stop them all
                return self._with_points_axis(self._program(*inputs), len(inputs[0]))
        return self._point_by_point(inputs)

    def _with_points_axis(self, results: list[np.ndarray], count: int) -> list[np.ndarray]:
        """Results that depend on no input come without that axis."""
        for i, (result, output) in enumerate(zip(results, self._batched.outputs, strict=True)):
            if np.ndim(result) == output.ndim or len(result) != count:
                core_shape = np.shape(result)[np.ndim(result) - output.ndim :]
                results[i] = np.broadcast_to(result, (count, *core_shape))
        return results

    def _point_by_point(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        """NaN where PyTensor raises an error, unless it has done so at every point: then the model is at fault."""
        function, error = self._batched.at_one_point, None
        rows: list[Any] = []
        for point in zip(*inputs, strict=True):
            try:
                with np.errstate(all="ignore"):
                    rows.append(function(*point, *self._data))
            except Exception as raised:
                rows.append(None)
                error = raised
        if error is None:
            self._program = None  # no point was to blame for its failure
        if self._undefined is None:
            if (example := next((row for row in rows if row is not None), None)) is None:
                raise error or ValueError("There are no points to evaluate.")
            self._undefined = [np.full(np.shape(result), np.nan) for result in example]
        return [np.stack(results) for results in zip(*(row or self._undefined for row in rows), strict=True)]


def _vectorise(inputs: Sequence[Variable], outputs: Sequence[Variable]) -> Program:
    """As `vectorize_graph` does, except that shapes get no axis of points, which tells ragged results apart."""
    new = {v: pt.tensor(shape=(None, *v.type.shape), dtype=v.dtype) for v in inputs}
    for node in toposort(outputs):
        if not new.keys().isdisjoint(node.inputs):
            results = _vectorise_node(node, [new.get(v, v) for v in node.inputs])
            new.update(zip(node.outputs, results, strict=True))
    vectorised = [new.get(v, v) for v in outputs]
    for node in toposort(vectorised):
        is_loop = isinstance(node.op, Blockwise) and not hasattr(node.op.core_op, "perform_many")
        if is_loop and (_runs_python(node.op.core_op) or _may_be_ragged(node)):
            raise NotImplementedError(f"{node.op.core_op} is evaluated one point at a time.")
    return Program([new[v] for v in inputs], vectorised)


def _vectorise_node(node: Apply, inputs: Sequence[Variable]) -> Sequence[Variable]:
    if isinstance(node.op, Shape | Shape_i):
        lengths = shape_tuple(inputs[0])[inputs[0].ndim - node.inputs[0].ndim :]
        return [pt.as_tensor(lengths if isinstance(node.op, Shape) else lengths[node.op.i], dtype="int64")]
    if all(old.type.is_super(v.type) for old, v in zip(node.inputs, inputs, strict=True)):
        return node.clone_with_new_inputs(inputs).outputs  # it reads only shapes and data
    result = _vectorize_node(node.op, node, *inputs)
    return result.outputs if isinstance(result, Apply) else result


def _runs_python(op: Any) -> bool:
    return isinstance(op, FromFunctionOp) or not type(op).__module__.startswith("pytensor.")


def _may_be_ragged(node: Apply) -> bool:
    """Whether a result's shape depends on the point, as a mask's does. Stacking those can go wrong in silence."""
    if all(None not in output.type.shape[node.op.batch_ndim(node) :] for output in node.outputs):
        return False
    shapes = node.op.infer_shape(node, [tuple(v.shape) for v in node.inputs])
    lengths = [length for shape in shapes for length in shape if isinstance(length, Variable)]
    return not set(node.outputs).isdisjoint(ancestors(lengths, blockers=node.inputs))
