"""Share work among the cores. It pays where NumPy or numba runs for long without Python's lock."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any

from loky import cpu_count

MOST_THREADS = 4

_this_thread = threading.local()


def in_threads[Result](work: Callable[..., Result], *arguments: Iterable[Any]) -> list[Result]:
    """As `map`. On Ctrl-C or an error it drops the queued work, and does not wait for the work under way."""
    abandoned = threading.Event()

    def start_thread() -> None:
        _this_thread.abandoned = abandoned

    pool = ThreadPoolExecutor(min(cpu_count(), MOST_THREADS), initializer=start_thread)
    try:
        return list(pool.map(work, *arguments))
    finally:
        abandoned.set()
        pool.shutdown(wait=False, cancel_futures=True)


def stop_if_abandoned() -> None:
    """Ctrl-C reaches only the main thread, so long work in `in_threads` calls this now and then."""
    if hasattr(_this_thread, "abandoned") and _this_thread.abandoned.is_set():
        raise CancelledError
