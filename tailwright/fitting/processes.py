"""How a local worker process starts. This imports nothing heavy, since every worker loads it."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import resource_tracker

from loky.backend import resource_tracker as loky_resource_tracker

from tailwright.interrupts import uninterrupted

ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e12",  # loky would take compiled models for a leak, and restart the worker
}


@contextmanager
def starting_workers() -> Iterator[None]:
    """Processes that start in this block inherit a blocked Ctrl-C, which covers them until `prepare_worker`."""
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


def prepare_worker() -> None:
    # Ctrl-C reaches every process in the terminal; the parent alone decides what it means.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, args=(os.getppid(),), daemon=True).start()


def _exit_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)
