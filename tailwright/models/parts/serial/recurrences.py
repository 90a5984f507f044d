"""The two loops that factor and solve a tridiagonal system, as PyTensor ops. Both gradients are linear recurrences."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op

from tailwright.inference.internals.compiling import compiles
from tailwright.models.parts.serial import loops

# Compiled code is cached under the op's name, so the name changes with the source.
VERSION = hashlib.sha256(Path(loops.__file__).read_bytes() + Path(__file__).read_bytes()).hexdigest()[:16]


def forward(factors: Any, terms: Any) -> Any:
    """x[i] = terms[i] + factors[i] × x[i − 1]."""
    return Recurrence(divides=False)(factors, terms)


def backward(factors: Any, terms: Any) -> Any:
    """x[i] = terms[i] + factors[i + 1] × x[i + 1]."""
    return forward(earlier(factors[::-1]), terms[::-1])[::-1]


def pivots(numerators: Any, terms: Any) -> Any:
    """x[i] = terms[i] + numerators[i] / x[i − 1]."""
    return Recurrence(divides=True)(numerators, terms)


def earlier(values: Any, first: float = 0.0) -> Any:
    """Each entry's predecessor."""
    return pt.full_like(values, first)[1:].set(values[:-1])


class Recurrence(Op):
    __props__ = ("divides", "version")
    gufunc_signature = "(n),(n)->(n)"

    def __init__(self, divides: bool) -> None:
        self.divides, self.version = divides, VERSION

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, list(map(pt.as_tensor, inputs)), [pt.dvector()])

    def perform(self, node: Apply, inputs: Sequence[np.ndarray], storage: list[list[Any]]) -> None:
        storage[0][0] = loops.recur(*map(np.ascontiguousarray, inputs), self.divides)

    def perform_many(self, *inputs: np.ndarray) -> np.ndarray:
        pairs = zip(*np.broadcast_arrays(*inputs), strict=True)
        return np.array(
            [loops.recur(np.array(first), np.array(second), self.divides) for first, second in pairs]
        )

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> list[Any]:
        return [shapes[1]]

    def pullback(self, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Sequence[Any]) -> list[Any]:
        by_first = earlier(1 / outputs[0] if self.divides else outputs[0])
        total = backward(-inputs[0] * by_first**2 if self.divides else inputs[0], cotangents[0])
        return [total * by_first, total]


@compiles(Recurrence)
def _compile(op: Recurrence, node: Apply) -> tuple[Any, str]:
    divides, recur = op.divides, loops.recur

    def run(arrays: Any) -> Any:
        first, second = arrays
        return recur(np.ascontiguousarray(first), np.ascontiguousarray(second), divides)

    return run, f"recurrence_{divides}_{VERSION}"
