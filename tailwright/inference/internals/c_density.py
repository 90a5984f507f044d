"""A log density and its gradient as the C function that nutpie calls."""

import ctypes
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.basic import Variable

from tailwright.inference.internals.fused.code import machine_code
from tailwright.inference.internals.fused.function import CACHE_LINE, Fused

# Of the size, the point, the gradient, the log density and the data. nutpie reads a positive result as a divergence.
SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_uint64, *[ctypes.c_void_p] * 4)
WORKSPACES = 8
# nutpie gives all its threads the same data, so each call claims a workspace: a flag, a table and room for the results.
# It tries first the one that its stack's address points to, which keeps that memory in one core's cache.
CALLER = f"""
define i64 @logp_and_gradient(i64 %size, ptr %point, ptr %gradient, ptr %logp, ptr %workspaces) {{
start:
  %on_stack = alloca i8
  %stack = ptrtoint ptr %on_stack to i64
  %first = lshr i64 %stack, 21
  br label %claim
claim:
  %attempt = phi i64 [%first, %start], [%next, %claim]
  %next = add i64 %attempt, 1
  %number = urem i64 %attempt, {WORKSPACES}
  %flag = getelementptr [{CACHE_LINE} x i64], ptr %workspaces, i64 %number
  %was = atomicrmw xchg ptr %flag, i64 1 acquire
  %is_taken = icmp ne i64 %was, 0
  br i1 %is_taken, label %claim, label %run
run:
  %table_at = getelementptr ptr, ptr %flag, i64 1
  %table = load ptr, ptr %table_at
  %results_at = getelementptr ptr, ptr %flag, i64 2
  %results = load ptr, ptr %results_at
  %status = call i64 @evaluate(ptr %table, ptr %point, ptr %results)
  %value = load double, ptr %results
  store double %value, ptr %logp
  br label %check
check:
  %place = phi i64 [0, %run], [%following, %check]
  %were_finite = phi i1 [true, %run], [%are_finite, %check]
  %following = add i64 %place, 1
  %source = getelementptr double, ptr %results, i64 %place
  %entry = load double, ptr %source
  %magnitude = call double @llvm.fabs(double %entry)
  %is_finite = fcmp olt double %magnitude, 0x7FF0000000000000
  %are_finite = and i1 %were_finite, %is_finite
  %has_more = icmp ult i64 %place, %size
  br i1 %has_more, label %check, label %end
end:
  %slopes = getelementptr double, ptr %results, i64 1
  %bytes = mul i64 %size, 8
  call void @llvm.memcpy(ptr %gradient, ptr %slopes, i64 %bytes, i1 false)
  store atomic i64 0, ptr %flag release, align 8
  %result = select i1 %are_finite, i64 %status, i64 2
  ret i64 %result
}}
"""
# What nutpie calls to turn a point into a draw: here the point itself.
STORE_POINT = """
define i64 @store_point(i64 %size, i64 %stored, ptr %point, ptr %draw, ptr %data) {
  %bytes = mul i64 %size, 8
  call void @llvm.memcpy(ptr %draw, ptr %point, i64 %bytes, i1 false)
  ret i64 0
}
"""


@dataclass(frozen=True)
class CDensity:
    """The function, with one data set."""

    address: int
    data: np.ndarray
    kept_alive: Any  # the code, and all that the data point at
    is_thread_safe: bool = True

    def __call__(self, point: np.ndarray) -> tuple[int, float, np.ndarray]:
        """The status, log density and gradient, as nutpie would be given them."""
        point, gradient, logp = np.array(point, float), np.full(len(point), np.nan), np.full(1, np.nan)
        addresses = (array.ctypes.data for array in (point, gradient, logp, self.data))
        return SIGNATURE(self.address)(len(point), *addresses), float(logp[0]), gradient


class FusedDensity:
    def __init__(self, logp: Variable, values: Sequence[Variable]) -> None:
        slopes = pt.grad(logp, list(values), disconnected_inputs="ignore")
        # One of the canonical rewrites keeps the NaN of a branch that is not taken out of the gradient.
        self._fused = Fused(values, [logp, *slopes], 1, CALLER, "canonicalize")

    def bind(self, data: Mapping[str, np.ndarray], shapes: Sequence[tuple[int, ...]]) -> CDensity:
        tables = self._fused.tables(data, shapes, WORKSPACES)
        results = np.empty((WORKSPACES, tables.outputs + CACHE_LINE))
        workspaces = np.zeros((WORKSPACES, CACHE_LINE), np.int64)
        workspaces[:, 1:3] = [
            [row.ctypes.data for row in own] for own in zip(tables.rows, results, strict=True)
        ]
        return CDensity(self._fused.address("logp_and_gradient"), workspaces, (self, tables, results))


@cache
def _point_storer() -> Any:
    return machine_code(STORE_POINT)


def store_point_address() -> int:
    return _point_storer().get_function_address("store_point")
