"""Run numbered refits on every core. Each has its own random stream, so no result depends on who ran it.

Sending the table costs as much as several refits. So each worker is given it once, as it starts, where the lasting
pool of `fitting.workers` would be sent it with every chunk.
"""

import time
from collections import deque
from collections.abc import Callable, Sequence

import loky
import numpy as np
from threadpoolctl import threadpool_limits

from tailwright.fitting.processes import ENVIRONMENT, prepare_worker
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
            pool = loky.ProcessPoolExecutor(
                workers - 1, initializer=_receive, initargs=(refit,), env=ENVIRONMENT
            )
            try:
                pending = deque((pool.submit(_run, chunk), chunk) for chunk in chunks)
                # The workers start from the front. This process does not wait for them, and starts from the back.
                while pending:
                    if not pending[0][0].done() and pending[-1][0].cancel():
                        chunk = pending.pop()[1]
                        record(chunk, [refit(number) for number in chunk])
                    else:
                        future, chunk = pending.popleft()
                        record(chunk, future.result())
            finally:
                pool.shutdown(kill_workers=len(results) < count)
    return np.array([results[number] for number in range(count)])


_refit: Refit


def _receive(refit: Refit) -> None:
    global _refit
    _refit = refit
    prepare_worker()


def _run(numbers: Sequence[int]) -> list[np.ndarray]:
    return [_refit(number) for number in numbers]
