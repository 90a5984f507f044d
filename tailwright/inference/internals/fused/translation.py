"""Turn a PyTensor graph into steps. Ops are matched by their exact class, and any other is an UnsupportedError."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import prod
from typing import Any

import numpy as np
import pytensor.scalar as ps
from pytensor.compile.ops import ViewOp
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.traversal import toposort
from pytensor.raise_op import Assert, CheckAndRaise
from pytensor.tensor import basic, subtensor
from pytensor.tensor import math as tensor_math
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.shape import Reshape, Shape, Shape_i, SpecifyShape
from pytensor.tensor.type import TensorType

from tailwright.inference.internals.fused import steps
from tailwright.inference.internals.fused.elementwise import ARITHMETIC, arithmetic_of
from tailwright.inference.internals.fused.steps import Length, Rule, Step, UnsupportedError
from tailwright.inference.internals.fused.sums import sum_of
from tailwright.inference.internals.numpy_ops import Call, translate

type Values = Mapping[Any, Any]

# Ops that leave the entries of their first input in order.
RESHAPING = (Reshape, SpecifyShape, ViewOp, Assert, CheckAndRaise, DimShuffle)
# Ops that only move entries, with the number of their inputs that they take entries from.
MOVING: dict[type, int | None] = {
    **dict.fromkeys((*RESHAPING, subtensor.Subtensor, subtensor.AdvancedSubtensor), 1),
    **dict.fromkeys((basic.Alloc, basic.Split, basic.ExtractDiag), 1),
    **dict.fromkeys((basic.Join, basic.MakeVector), None),
    **dict.fromkeys((subtensor.IncSubtensor, subtensor.AdvancedIncSubtensor), 2),
}
MOST_TERMS = 5000  # in a product of matrices that is written out. Beyond this BLAS is far quicker.
REDUCTIONS = {
    tensor_math.Sum: 0.0,
    tensor_math.Prod: 1.0,
    tensor_math.Max: -np.inf,
    tensor_math.Min: np.inf,
    tensor_math.All: 1.0,
    tensor_math.Any: 0.0,
}


def zeros_of(lengths: Sequence[int]) -> np.ndarray:
    """They take no memory."""
    return np.ndarray(lengths, float, bytes(8), strides=(0,) * len(lengths))


def _is_single(variable: Variable) -> bool:
    return all(variable.type.broadcastable)


def _numbered(array: np.ndarray, first: int = 0) -> np.ndarray:
    return np.arange(first, first + np.size(array)).reshape(np.shape(array))


class Translation:
    """`setup` works out, for one data set, the fixed values and the shapes of the others, which the rules then read."""

    def __init__(self, inputs: Sequence[Variable], outputs: Sequence[Variable], lanes: int) -> None:
        if any(variable.dtype != "float64" for variable in inputs):
            raise UnsupportedError("an unknown is not a double")
        self.lanes = lanes
        self.setup: list[tuple[Call, Sequence[Any], Sequence[Any]]] = []  # with what each reads and writes
        self.inputs = [steps.Filled(self._length(variable)) for variable in inputs]
        self._steps: dict[Variable, Step] = dict(zip(inputs, self.inputs, strict=True))
        self._fixed: dict[Variable, Step] = {}
        for node in toposort(outputs):
            self._add(node)
        self.outputs = [self._in_memory(variable) for variable in outputs]

    def _add(self, node: Apply) -> None:
        if type(node.op) in (Shape, Shape_i) or self._steps.keys().isdisjoint(node.inputs):
            self.setup.append((translate(node), node.inputs, node.outputs))
        elif all(isinstance(own.type, TensorType) for own in node.outputs):
            self._steps.update(zip(node.outputs, self._translate(node), strict=True))
        else:
            raise UnsupportedError(str(node.op))

    def _translate(self, node: Apply) -> Sequence[Step]:
        op, kind = node.op, type(node.op)
        if kind is Elemwise:
            return self._elementwise(node)
        if kind in REDUCTIONS:
            return [self._reduction(node)]
        if kind is tensor_math.Dot:
            return [self._product(node)]
        if kind in MOVING and self._steps.keys().isdisjoint(node.inputs[MOVING[kind] or len(node.inputs) :]):
            return self._moved(node) if getattr(op, "set_instead_of_inc", True) else [self._increment(node)]
        if kind.__module__.startswith("tailwright."):
            self.setup.append((partial(_inferred_zeros, node), node.inputs, node.outputs))
            return self._call(node)
        raise UnsupportedError(str(op))

    def _length(self, variable: Variable) -> Length | None:
        return None if _is_single(variable) else Length(lambda values: np.size(values[variable]))

    def _step(self, variable: Variable) -> Step:
        if variable not in self._steps and variable not in self._fixed:
            if not isinstance(variable.type, TensorType) or variable.dtype.startswith("complex"):
                raise UnsupportedError(str(variable.type))
            known = (
                float(variable.data.item())
                if isinstance(variable, Constant) and _is_single(variable)
                else None
            )
            self._fixed[variable] = steps.Fixed(
                self._length(variable), lambda values: values[variable], known
            )
        return self._steps.get(variable) or self._fixed[variable]

    def _in_memory(self, variable: Variable) -> Step:
        return _copied(self._step(variable))

    def _shaped(self, node: Apply, shape_of: Callable[..., Sequence[int]]) -> None:
        def zeros(*arrays: Any) -> Any:
            result = zeros_of(shape_of(*arrays))
            return result if len(node.outputs) == 1 else [result] * len(node.outputs)

        self.setup.append((zeros, node.inputs, node.outputs))

    def _broadcast(self, variable: Variable, like: Rule[np.ndarray], length: Length | None) -> Step:
        """Repeated to the shape of `like`."""
        if _is_single(variable):
            return self._step(variable)
        if variable not in self._steps:
            return steps.Fixed(length, lambda values: np.broadcast_to(values[variable], like(values).shape))
        return steps.Gather(
            length,
            lambda values: np.broadcast_to(_numbered(values[variable]), like(values).shape),
            complete=[self._steps[variable]],
        )

    def _elementwise(self, node: Apply) -> Sequence[Step]:
        result = node.outputs[0]
        pattern, length = result.type.broadcastable, self._length(result)
        self._shaped(
            node, partial(_broadcast_shape, node.inputs) if length else lambda *_: (1,) * len(pattern)
        )
        if (arithmetic := arithmetic_of(node.op.scalar_op, result.dtype)) is None:
            return self._call(node)
        operands = [
            self._step(own)
            if own.type.broadcastable == pattern
            else self._broadcast(own, lambda values: values[result], length)
            for own in node.inputs
        ]
        for operand in operands:
            if length and operand.length:
                operand.length.join(length)
        if type(node.op.scalar_op) is ps.TrueDiv and length and not operands[1].length:
            # Multiplying is several times quicker, and one reciprocal serves the whole loop.
            reciprocal = steps.Map(None, ARITHMETIC[ps.Reciprocal], aligned=operands[1:])
            arithmetic, operands = ARITHMETIC[ps.Mul], [operands[0], reciprocal]
        return [steps.Map(length, arithmetic, aligned=operands)]

    def _reduction(self, node: Apply) -> Step:
        [terms], [result] = node.inputs, node.outputs
        axes = tuple(range(terms.ndim)) if node.op.axis is None else node.op.axis
        self._shaped(node, lambda array: [n for axis, n in enumerate(np.shape(array)) if axis not in axes])
        combine, identity = arithmetic_of(node.op.scalar_op, result.dtype), REDUCTIONS[type(node.op)]
        if combine is None:
            raise UnsupportedError(str(node.op))
        if _is_single(terms):
            return steps.Map(
                None, lambda x: combine(x, x.code.constant(identity)), aligned=[self._step(terms)]
            )
        if _is_single(result) and type(node.op) is tensor_math.Sum and self.lanes > 1:
            return sum_of(terms, self._step)
        if _is_single(result):
            return steps.Total(None, combine, identity, aligned=[self._step(terms)])

        def places(values: Values) -> np.ndarray:
            return np.broadcast_to(np.expand_dims(_numbered(values[result]), axes), values[terms].shape)

        length = self._length(result)
        start = _copied(steps.Fixed(length, lambda values: values[result], identity))
        return steps.Scatter(length, combine, places, complete=[start, self._step(terms)])

    def _product(self, node: Apply) -> Step:
        (left, right), [result] = node.inputs, node.outputs
        self._shaped(node, _product_shape)
        if result.dtype != "float64":
            raise UnsupportedError("a product that is not of doubles")
        if left not in self._steps and right.type.broadcastable[1]:
            return steps.Product(
                self._length(result), lambda values: values[left], complete=[self._step(right)]
            )
        if right not in self._steps and left.type.broadcastable[0]:
            return steps.Product(
                self._length(result), lambda values: values[right].T, complete=[self._step(left)]
            )
        if not _is_single(result):
            self.setup.append((_require_small, node.inputs, [object()]))
        written_out = (left.dimshuffle(0, 1, "x") * right.dimshuffle("x", 0, 1)).sum(axis=1)
        for part in toposort([written_out], blockers=node.inputs):
            self._add(part)
        return self._steps[written_out]

    def _moved(self, node: Apply) -> list[Step]:
        """Where each entry comes from is found by running the op on their places."""
        sources, move = node.inputs[: MOVING[type(node.op)]], translate(node)
        if any(np.dtype(own.dtype) > np.dtype(node.outputs[0].dtype) for own in sources):
            raise UnsupportedError("entries are rounded as they are set")
        keeps_order = type(node.op) in RESHAPING and sorted(getattr(node.op, "shuffle", [])) == list(
            getattr(node.op, "shuffle", [])
        )
        if keeps_order and _is_single(sources[0]) == _is_single(node.outputs[0]):
            self.setup.append((move, node.inputs, node.outputs))
            return [self._step(sources[0])]
        if node.outputs[0].dtype != "float64":  # a narrow type could not hold the places
            whole = [own.astype("float64") for own in sources]
            op = basic.MakeVector("float64") if type(node.op) is basic.MakeVector else node.op
            move = translate(op.make_node(*whole, *node.inputs[len(sources) :]))

        def places(*arrays: Any) -> Any:
            firsts = np.cumsum([0, *map(np.size, arrays[: len(sources)])])
            numbered = [_numbered(own, first) * 1.0 for own, first in zip(arrays, firsts[:-1], strict=False)]
            return move(*numbered, *arrays[len(sources) :])

        self.setup.append((places, node.inputs, node.outputs))
        parts = [self._in_memory(own) for own in sources]
        if len(parts) == 1 and _is_single(sources[0]):
            return [steps.Map(self._length(own), lambda x: x, aligned=parts) for own in node.outputs]
        total = Length(lambda values: sum(np.size(values[own]) for own in sources))
        source = parts[0] if len(parts) == 1 else steps.Concatenation(total, complete=parts)
        return [
            steps.Gather(self._length(own), partial(_value, own), complete=[source]) for own in node.outputs
        ]

    def _increment(self, node: Apply) -> Step:
        (start, terms, *indices), [result] = node.inputs, node.outputs
        if getattr(node.op, "ignore_duplicates", False) or result.dtype != "float64":
            raise UnsupportedError(str(node.op))
        self._shaped(node, lambda array, *_: np.shape(array))

        kind = subtensor.Subtensor if type(node.op) is subtensor.IncSubtensor else subtensor.AdvancedSubtensor
        reading = kind(node.op.idx_list).make_node(start.astype("float64"), *indices)
        choose, [chosen] = translate(reading), reading.outputs
        self.setup.append(
            (lambda array, *given: choose(_numbered(array) * 1.0, *given), [start, *indices], [chosen])
        )
        if terms.type.broadcastable == chosen.type.broadcastable:
            self.setup.append((partial(_broadcast_shape, [terms, chosen]), [terms, chosen], [object()]))
            spread = self._in_memory(terms)
        else:
            length = self._length(chosen)
            repeated = self._broadcast(terms, partial(_value, chosen), length)
            spread = steps.Map(length, lambda x: x, aligned=[repeated])
        complete = [self._in_memory(start), spread]
        return steps.Scatter(
            self._length(result), ARITHMETIC[ps.Add], partial(_value, chosen), complete=complete
        )

    def _call(self, node: Apply) -> list[Step]:
        from tailwright.inference.internals.fused.kernels import kernel_of, takes_lanes

        if self.lanes > 1 and not takes_lanes(node.op):
            raise UnsupportedError(str(node.op))
        # With lanes, every double has them, whether or not it depends on the point.
        is_stored = [own in self._steps or (self.lanes > 1 and own.dtype == "float64") for own in node.inputs]
        given = [
            self._in_memory(own) if stored else None
            for own, stored in zip(node.inputs, is_stored, strict=True)
        ]
        address = kernel_of(node, is_stored, self.lanes)
        call = steps.Call(None, address, [], complete=[step for step in given if step])
        results = [steps.Filled(self._length(own), complete=[call]) for own in node.outputs]
        every = zip([*given, *results], [*node.inputs, *node.outputs], strict=True)
        call.arrays += [(step, partial(_value, own), own.ndim) for step, own in every]
        return list(results)


def _value(variable: Variable, values: Values) -> np.ndarray:
    return values[variable]


def _copied(step: Step) -> Step:
    """Fixed values are not held as results are, with a lane for each point."""
    return steps.Map(step.length, lambda x: x, aligned=[step]) if isinstance(step, steps.Fixed) else step


def _broadcast_shape(variables: Sequence[Variable], *arrays: np.ndarray) -> list[int]:
    """As in PyTensor, an axis is stretched only if its type says that its length is 1."""
    result = []
    for axis in range(variables[0].ndim):
        given = zip(variables, arrays, strict=True)
        lengths = {array.shape[axis] for own, array in given if own.type.shape[axis] != 1}
        if len(lengths) > 1:
            raise UnsupportedError("arrays do not match in shape")
        result.append(prod(lengths))
    return result


def _inferred_zeros(node: Apply, *arrays: np.ndarray) -> Any:
    results = list(map(zeros_of, node.op.infer_shape(node, list(map(np.shape, arrays)))))
    return results[0] if len(results) == 1 else results


def _require_small(left: np.ndarray, right: np.ndarray) -> None:
    if left.size * right.shape[1] > MOST_TERMS:
        raise UnsupportedError("a large product of matrices")


def _product_shape(left: np.ndarray, right: np.ndarray) -> tuple[int, int]:
    if left.shape[1] != len(right):
        raise UnsupportedError("arrays do not match in shape")
    return len(left), right.shape[1]
