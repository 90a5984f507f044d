"""The Gompertz sigmoid on its own clock, z = rate × (time − inflection)."""

from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

STEEPEST = 1 / np.e  # the slope at z = 0
LAG = -1.0  # where the tangent at z = 0 meets the baseline
RISE = (-1.53, 4.6)  # from 1% to 99% of the height: only reads in here pin the slope down


def progress(z: Any, library: ModuleType = np) -> Any:
    """The share of the height reached. `library` is NumPy or pytensor.tensor."""
    # Below -6 the result is under 1e-175; the bound keeps gradients finite.
    return library.exp(-library.exp(library.minimum(-z, 6.0)))


@cache
def _area_table() -> tuple[np.ndarray, np.ndarray]:
    edges = np.linspace(-4, 16, 10_001)
    strips = progress((edges[1:] + edges[:-1]) / 2) * np.diff(edges)
    return np.concatenate([[0], np.cumsum(strips)]), strips


def area_before(z: np.ndarray) -> np.ndarray:
    """The integral of `progress` up to z. A table is twenty times faster than the exponential integral."""
    areas, strips = _area_table()
    position = np.maximum(z + 4, 0) * 500
    cell = np.minimum(position, len(strips) - 1).astype(np.intp)
    return areas[cell] + strips[cell] * (position - cell)
