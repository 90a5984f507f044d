"""How local worker processes start and end."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from multiprocessing import connection, resource_tracker
from typing import Any

import loky
from loky.backend import resource_tracker as loky_resource_tracker

from tailwright.interrupts import uninterrupted

IDLE_SECONDS = 300
ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e12",  # loky would take compiled models for a leak, and restart the worker
}

_own_work: Any = None


def executor(count: int, work: Callable[..., Any] | None) -> Any:
    """New workers that are each given `work` as they start or, with none, the workers that every batch shares."""
    make = loky.ProcessPoolExecutor if work else loky.get_reusable_executor
    with starting_workers():
        arguments = (_lifeline()[0], work)
        return make(count, timeout=IDLE_SECONDS, initializer=_prepare, initargs=arguments, env=ENVIRONMENT)


def own_work() -> Callable[..., Any]:
    """What this worker was given as it started."""
    return _own_work


@contextmanager
def starting_workers() -> Iterator[None]:
    """Processes that start in this block inherit a blocked Ctrl-C, which covers them until `_prepare`."""
    with uninterrupted():
        if not hasattr(signal, "pthread_sigmask"):  # Windows
            yield
            return
        # Each of these unblocks it when it first starts.
        resource_tracker.ensure_running()
        loky_resource_tracker.ensure_running()
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            yield
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)


@cache
def _lifeline() -> tuple[Any, Any]:
    """A pipe whose writing end stays in this process. However the process ends, the workers see it close."""
    return multiprocessing.Pipe(duplex=False)


def _prepare(lifeline: Any, work: Callable[..., Any] | None) -> None:
    global _own_work
    _own_work = work
    # Ctrl-C reaches every process in the terminal; the parent alone decides what it means.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, args=(lifeline,), daemon=True).start()


def _exit_with_parent(lifeline: Any) -> None:
    connection.wait([lifeline])
    os._exit(1)
