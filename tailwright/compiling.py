"""Compile functions with numba, and keep their machine code on disk."""

from collections.abc import Callable
from typing import Any

import numba


def cached_njit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    return numba.njit(cache=True, **options)
