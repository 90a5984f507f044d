"""A log density and its gradient as the C function that nutpie calls."""

import ctypes
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from tailwright.inference.internals.machine_code import machine_code

# Of the size, the point, the gradient, the log density and the data. nutpie reads a positive result as a divergence.
SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_uint64, *[ctypes.c_void_p] * 4)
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


@cache
def _point_storer() -> Any:
    return machine_code(STORE_POINT)


def store_point_address() -> int:
    return _point_storer().get_function_address("store_point")
