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

# Compiled code is cached under the op's name, so the name changes with the source.
VERSION = hashlib.sha256(Path(kalman.__file__).read_bytes() + Path(__file__).read_bytes()).hexdigest()[:16]
forward, backward = kalman.forward, kalman.backward


class _StateOp(Op):
    __props__ = ("block", "version")

    def __init__(self, block: Sequence[int]) -> None:
        self.block, self.version = tuple(block), VERSION
        self.cache_key = hashlib.sha256(str(self).encode()).hexdigest()


class Filter(_StateOp):
    """The arguments and results of `kalman.forward`."""

    gufunc_signature = "(n),(n),(b,n),(c,d),(d,d),(m),(n),(n)->(),(n,t)"

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, list(map(pt.as_tensor, inputs)), [pt.dscalar(), pt.dmatrix()])

    def perform(self, node: Apply, inputs: Sequence[np.ndarray], storage: list[list[Any]]) -> None:
        total, storage[1][0] = forward(*map(np.ascontiguousarray, inputs), self.block)
        storage[0][0] = np.array(total)

    def perform_many(self, *inputs: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        """The totals for a first axis of points. In place of their tapes, which are large, come the inputs."""
        inputs = tuple(map(np.ascontiguousarray, inputs))
        return kalman.forward_many(*inputs, self.block), list(inputs)

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[number < 6, False] for number in range(len(node.inputs))]

    def pullback(self, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Sequence[Any]) -> list[Any]:
        slopes = Adjoint(self.block)(outputs[1], *inputs[2:5], *inputs[6:])
        shaped = (pt.specify_shape(slope, v.type.shape) for slope, v in zip(slopes, inputs, strict=False))
        return [*(cotangents[0] * slope for slope in shaped), disconnected_type(), disconnected_type()]


class Adjoint(_StateOp):
    """The arguments and results of `kalman.backward`."""

    gufunc_signature = "(n,t),(b,n),(c,d),(d,d),(n),(n)->(n),(n),(b,n),(c,d),(d,d),(m)"

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, list(inputs), [pt.tensor(shape=(None,) * ndim) for ndim in (1, 1, 2, 2, 2, 1)])

    def perform(self, node: Apply, inputs: Sequence[np.ndarray], storage: list[list[Any]]) -> None:
        for cell, slope in zip(
            storage, backward(*map(np.ascontiguousarray, inputs), self.block), strict=True
        ):
            cell[0] = slope

    def perform_many(self, filtered: list[np.ndarray], *_: np.ndarray) -> list[np.ndarray]:
        slopes = []
        for point in range(max(map(len, filtered))):
            own = [array[point % len(array)] for array in filtered]
            slopes.append(backward(forward(*own, self.block)[1], *own[2:5], *own[6:], self.block))
        return [np.array(slope) for slope in zip(*slopes, strict=True)]


@compiles(Filter)
def _compile_filter(op: Filter, node: Apply) -> tuple[Any, str]:
    block, dense = op.block, np.ascontiguousarray

    def run(
        value: Any,
        noise: Any,
        decay: Any,
        loadings: Any,
        correlation: Any,
        depth: Any,
        channel: Any,
        censor: Any,
    ) -> Any:
        floats = dense(value), dense(noise), dense(decay), dense(loadings), dense(correlation), dense(depth)
        total, tape = forward(*floats, dense(channel), dense(censor), block)
        return np.array(total), tape

    return run, op.cache_key


@compiles(Adjoint)
def _compile_adjoint(op: Adjoint, node: Apply) -> tuple[Any, str]:
    block, dense = op.block, np.ascontiguousarray

    def run(tape: Any, decay: Any, loadings: Any, correlation: Any, channel: Any, censor: Any) -> Any:
        floats = dense(tape), dense(decay), dense(loadings), dense(correlation)
        return backward(*floats, dense(channel), dense(censor), block)

    return run, op.cache_key
