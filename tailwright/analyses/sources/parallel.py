"""Run numbered refits on every core. Each has its own random stream, so no result depends on who ran it.

Sending the table costs as much as several refits. So each worker is given it once, as it starts, where the lasting
pool of `fitting.workers` would be sent it with every chunk.
"""

import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress

import loky
import numpy as np
from threadpoolctl import threadpool_limits

from tailwright.fitting.processes import ENVIRONMENT, prepare_worker, starting_workers
from tailwright.interrupts import uninterrupted
from tailwright.progress import progress_bar

type Refit = Callable[[int], np.ndarray]

WORTH_WORKERS = 3.0  # seconds; starting them takes about one
CHUNK_SECONDS = 0.05
WORKERS_BYTES = 1.2e9


def run_refits(
    refit: Refit, count: int, label: str, workers: int | None, size: int, shown: bool
) -> np.ndarray:
    """A row for each refit. `size` is the memory that one needs, in bytes, and limits the default workers."""
    workers = workers or min(loky.cpu_count(), max(int(WORKERS_BYTES // size), 1))
    results: dict[int, np.ndarray] = {}
    with progress_bar(label, count, "refits", shown) as report, threadpool_limits(1):

        def record(numbers: Sequence[int], rows: Sequence[np.ndarray]) -> None:
            results.update(zip(numbers, rows, strict=True))
            if report:
                report(len(results))

        record([0], [refit(0)])  # untimed, since it may import a library
        start, each = time.perf_counter(), 0.0
        while len(results) < count and (workers == 1 or each * (count - len(results)) < WORTH_WORKERS):
            record([len(results)], [refit(len(results))])
            each = (time.perf_counter() - start) / (len(results) - 1)
        if left := range(len(results), count):
            step = int(CHUNK_SECONDS / each) + 1
            chunks = [left[first : first + step] for first in range(0, len(left), step)]
            _share(refit, deque(chunks), workers - 1, record)
    return np.array([results[number] for number in range(count)])


def _share(
    refit: Refit, chunks: deque[range], others: int, record: Callable[[range, list[np.ndarray]], None]
) -> None:
    """Each worker has a thread that hands it chunks, since loky cannot stop cleanly once a job is cancelled."""
    finished: queue.SimpleQueue[tuple[range, list[np.ndarray] | None]] = queue.SimpleQueue()
    with starting_workers():
        pool = loky.ProcessPoolExecutor(others, initializer=_receive, initargs=(refit,), env=ENVIRONMENT)

    def run(numbers: range) -> list[np.ndarray] | None:
        with suppress(Exception):  # if a worker dies or fails, this process does its chunk
            with starting_workers():
                future = pool.submit(_run, numbers)
            return future.result()
        return None

    def feed() -> None:
        rows = run(range(0))  # a chunk should not wait for the worker to start
        while rows is not None and (chunk := _take(chunks)):
            rows = run(chunk)
            finished.put((chunk, rows))

    remaining = len(chunks)
    try:
        for _ in range(others):
            threading.Thread(target=feed, daemon=True).start()
        for _ in range(remaining):
            own = _take(chunks) if finished.empty() else None
            chunk, rows = (own, None) if own else finished.get()
            record(chunk, rows or [refit(number) for number in chunk])
    finally:
        chunks.clear()
        with uninterrupted():
            pool.shutdown(kill_workers=True)


def _take(chunks: deque[range]) -> range | None:
    with suppress(IndexError):
        return chunks.popleft()
    return None


_refit: Refit


def _receive(refit: Refit) -> None:
    global _refit
    _refit = refit
    prepare_worker()


def _run(numbers: Sequence[int]) -> list[np.ndarray]:
    return [_refit(number) for number in numbers]
