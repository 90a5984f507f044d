"""The filter in `departure` as a PyTensor op."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pytensor.tensor as pt
from numba.extending import register_jitable
from pytensor.gradient import DisconnectedType, disconnected_type
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op

from tailwright.inference.internals.compiling import compiles
from tailwright.models.growth.departure import FilterInputs, one_step_ahead
from tailwright.models.growth.departure_gradient import pullback

# Compiled code is cached under the op's name, so the name changes with the source.
SOURCES = sorted(Path(__file__).parent.glob("departure*.py"))
VERSION = hashlib.sha256(b"".join(path.read_bytes() for path in SOURCES)).hexdigest()[:16]
SHAPES = "(n),(n),(n),(),(),(n),(n)"  # of the filter's arrays, for one point


def filtered(series: FilterInputs) -> tuple[Any, Any]:
    """`one_step_ahead` for a series of tensors."""
    shift, scale = DepartureFilter(series.from_zero)(*series[:-1])
    return shift, scale


def by_read(array: np.ndarray, points: int) -> np.ndarray:
    """With the axis of points last, and in the one layout that the kernels are compiled for."""
    return np.require(
        array.T if len(array) == points else np.repeat(array.T, points, axis=-1), float, ["C", "W"]
    )


class _DepartureOp(Op):
    __props__ = ("from_zero", "version")

    def __init__(self, from_zero: bool) -> None:
        self.from_zero, self.version = from_zero, VERSION
        self.cache_key = hashlib.sha256(str(self).encode()).hexdigest()

    def series(self, arrays: Sequence[np.ndarray], points: int) -> FilterInputs:
        *floats, step, censor = arrays
        return FilterInputs._make(
            [
                *(by_read(own, points) for own in floats),
                step[0].copy(),
                censor[0].astype(np.int64),
                self.from_zero,
            ]
        )

    def perform(self, node: Apply, inputs: Sequence[np.ndarray], storage: list[list[Any]]) -> None:
        for cell, result in zip(storage, self.perform_many(*(own[None] for own in inputs)), strict=True):
            cell[0] = np.array(result[0])

    def perform_many(self, *inputs: np.ndarray) -> list[np.ndarray]:
        raise NotImplementedError


class DepartureFilter(_DepartureOp):
    gufunc_signature = f"{SHAPES}->(n),(n)"
    takes_lanes = True  # its compiled form accepts a last axis of points

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, list(map(pt.as_tensor, inputs)), [pt.dvector(), pt.dvector()])

    def perform_many(self, *inputs: np.ndarray) -> list[np.ndarray]:
        return [result.T for result in one_step_ahead(self.series(inputs, max(map(len, inputs))))]

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> list[Any]:
        return [shapes[0], shapes[0]]

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[number < 5] * 2 for number in range(len(node.inputs))]

    def pullback(self, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Sequence[Any]) -> list[Any]:
        given = [
            pt.zeros_like(inputs[0]) if isinstance(own.type, DisconnectedType) else own for own in cotangents
        ]
        slopes, (by_size, by_nu) = DepartureGradient(self.from_zero)(*given, *inputs)
        return [
            *(slopes[number] for number in range(3)),
            by_size,
            by_nu,
            disconnected_type(),
            disconnected_type(),
        ]


class DepartureGradient(_DepartureOp):
    gufunc_signature = f"(n),(n),{SHAPES}->(3,n),(2)"

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(
            self,
            list(inputs),
            [pt.tensor(shape=(3, None), dtype="float64"), pt.tensor(shape=(2,), dtype="float64")],
        )

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> list[Any]:
        return [(3, shapes[0][0]), (2,)]

    def perform_many(self, *inputs: np.ndarray) -> list[np.ndarray]:
        points = max(map(len, inputs))
        slopes = pullback(
            self.series(inputs[2:], points), by_read(inputs[0], points), by_read(inputs[1], points)
        )
        return [np.moveaxis(slope, -1, 0) for slope in slopes]


@register_jitable
def _columns(values: np.ndarray) -> np.ndarray:
    """Those of one point as a column, or those of several as they are."""
    return np.ascontiguousarray(values).reshape(len(values), -1)


@register_jitable
def _series(arrays: Any, from_zero: bool) -> FilterInputs:
    """`_DepartureOp.series` for compiled code."""
    residual, correlation, noise, size, nu, step, censor = arrays
    columns = _columns(residual), _columns(correlation), _columns(noise)
    by_point = np.ravel(size), np.ravel(nu)
    return FilterInputs(*columns, *by_point, _columns(step)[:, 0].copy(), censor.astype(np.int64), from_zero)


@compiles(DepartureFilter)
def _compile_filter(op: DepartureFilter, node: Apply) -> tuple[Any, str]:
    from_zero = op.from_zero

    def run(arrays: Any) -> Any:
        shift, scale = one_step_ahead(_series(arrays, bool(from_zero)))
        return shift.ravel(), scale.ravel()

    return run, op.cache_key


@compiles(DepartureGradient)
def _compile_gradient(op: DepartureGradient, node: Apply) -> tuple[Any, str]:
    from_zero = op.from_zero

    def run(given: Any) -> Any:
        by_shift, by_scale, arrays = given[0], given[1], given[2:]
        slopes, others = pullback(_series(arrays, bool(from_zero)), _columns(by_shift), _columns(by_scale))
        return slopes.reshape(3, -1), others.ravel()

    return run, op.cache_key
