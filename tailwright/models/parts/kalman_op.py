"""The Kalman filter as a PyTensor op."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_type
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op

from tailwright.inference.internals.compiling import compiles
from tailwright.models.parts import kalman
from tailwright.models.parts.kalman import StateSpace, backward, forward

# Compiled code is cached under the op's name, so the name changes with the source.
VERSION = hashlib.sha256(Path(kalman.__file__).read_bytes() + Path(__file__).read_bytes()).hexdigest()[:16]
SHAPES = "(n),(n),(b,n),(c,d),(d,d),(m),(n),(n)"  # of a StateSpace's arrays


def log_likelihood(space: StateSpace) -> Any:
    """Of a model whose arrays are tensors. It has a gradient in the first six."""
    return KalmanFilter(space.block)(*space[:-1])[0]


class _StateOp(Op):
    __props__ = ("block", "version")

    def __init__(self, block: Sequence[int]) -> None:
        self.block, self.version = tuple(block), VERSION
        self.cache_key = hashlib.sha256(str(self).encode()).hexdigest()

    def space(self, arrays: Sequence[np.ndarray]) -> StateSpace:
        return StateSpace._make([*map(np.ascontiguousarray, arrays), self.block])


class KalmanFilter(_StateOp):
    """From a StateSpace's arrays to the results of `kalman.forward`."""

    gufunc_signature = f"{SHAPES}->(),(n,t)"

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, list(map(pt.as_tensor, inputs)), [pt.dscalar(), pt.dmatrix()])

    def perform(self, node: Apply, inputs: Sequence[np.ndarray], storage: list[list[Any]]) -> None:
        total, storage[1][0] = forward(self.space(inputs))
        storage[0][0] = np.array(total)

    def perform_many(self, *inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The totals for a first axis of points. Their tapes are large, so the gradient makes them again."""
        return kalman.forward_many(self.space(inputs)), np.empty((1, 0, 0))

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> list[Any]:
        return [(), (shapes[0][0], kalman.tape_width.py_func(len(self.block)))]

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[number < 6, False] for number in range(len(node.inputs))]

    def pullback(self, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Sequence[Any]) -> list[Any]:
        slopes = KalmanGradient(self.block)(outputs[1], *inputs)
        shaped = (pt.specify_shape(slope, v.type.shape) for slope, v in zip(slopes, inputs, strict=False))
        return [*(cotangents[0] * slope for slope in shaped), disconnected_type(), disconnected_type()]


class KalmanGradient(_StateOp):
    """From the tape and a StateSpace's arrays to the results of `kalman.backward`."""

    gufunc_signature = f"(n,t),{SHAPES}->(n),(n),(b,n),(c,d),(d,d),(m)"

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, list(inputs), [pt.tensor(shape=(None,) * ndim) for ndim in (1, 1, 2, 2, 2, 1)])

    def perform(self, node: Apply, inputs: Sequence[np.ndarray], storage: list[list[Any]]) -> None:
        for cell, slope in zip(storage, backward(self.space(inputs[1:]), inputs[0]), strict=True):
            cell[0] = slope

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> list[Any]:
        return list(shapes[1:7])

    def perform_many(self, _tapes: np.ndarray, *inputs: np.ndarray) -> list[np.ndarray]:
        spaces = (self.space([a[point % len(a)] for a in inputs]) for point in range(max(map(len, inputs))))
        slopes = [backward(space, forward(space)[1]) for space in spaces]
        return [np.array(slope) for slope in zip(*slopes, strict=True)]


@kalman.step
def _space(arrays: Any, block: kalman.Blocks) -> StateSpace:
    """`_StateOp.space` for compiled code, which cannot map over a tuple of mixed types."""
    value, noise, decay, loadings, correlation, depth, channel, censor = arrays
    dense = np.ascontiguousarray
    floats = dense(value), dense(noise), dense(decay), dense(loadings), dense(correlation), dense(depth)
    return StateSpace(*floats, dense(channel), dense(censor), block)


@compiles(KalmanFilter)
def _compile_filter(op: KalmanFilter, node: Apply) -> tuple[Any, str]:
    block = op.block

    def run(arrays: Any) -> Any:
        total, tape = forward(_space(arrays, block))
        return np.array(total), tape

    return run, op.cache_key


@compiles(KalmanGradient)
def _compile_gradient(op: KalmanGradient, node: Apply) -> tuple[Any, str]:
    block = op.block

    def run(arrays: Any) -> Any:
        return backward(_space(arrays[1:], block), np.ascontiguousarray(arrays[0]))

    return run, op.cache_key
