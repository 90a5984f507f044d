"""Share work among the cores. It pays where NumPy or numba runs for long without Python's lock."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from loky import cpu_count

MOST_THREADS = 4


def in_threads[Result](work: Callable[..., Result], *arguments: Iterable[Any]) -> list[Result]:
    with ThreadPoolExecutor(min(cpu_count(), MOST_THREADS)) as pool:
        return list(pool.map(work, *arguments))
