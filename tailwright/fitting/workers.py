"""Share a list of jobs among worker processes, on this machine or on a Dask cluster.

Locally, this process starts on the jobs at once, and workers join in when they have imported and compiled, so a
small batch never waits for them. A job must bring its own random stream, so that no result depends on who did it.
"""

import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any

import loky
from threadpoolctl import ThreadpoolController

from tailwright.errors import ClusterError
from tailwright.fitting.processes import executor, own_work, starting_workers
from tailwright.interrupts import uninterrupted

MIN_JOBS_PER_WORKER = 8
MIN_SECONDS_TO_SHARE = 3.0  # of refits; starting their workers takes about one
MAX_CHUNK, CHUNK_SECONDS = 64, 1.0
MOST_UNCOLLECTED = 1000


def run_jobs[Job, Result](
    work: Callable[[Job], Result], jobs: Sequence[Job], workers: int | None, client: Any = None
) -> Iterator[tuple[int, Result]]:
    """Yield (index, result) as jobs finish. An error that `work` raises stops them all.

    Local workers stay for a few minutes with the models that they have compiled, ready for the next batch.
    """
    from tailwright.fitting.shipping import pack  # which the refits' workers would be slow to import

    if workers is not None and workers < 1:
        raise ValueError(f"workers must be at least 1, not {workers}.")
    others = max(min(workers or loky.cpu_count(), len(jobs) // MIN_JOBS_PER_WORKER) - 1, 0)
    try:
        find_work = pack(work) if client or others else None
    except Exception as error:  # pickling can raise anything
        if client:
            raise ClusterError(f"The model cannot be sent to the cluster: {error}") from error
        find_work, others = None, 0
    yield from _share(work, find_work, jobs, _Cluster(client) if client else _Local(others))


def run_refits[Result](
    refit: Callable[[int], Result], count: int, workers: int
) -> Iterator[tuple[int, Result]]:
    """As `run_jobs`, for quick, numbered jobs on a table that is too large to send with every chunk.

    Workers start only if the jobs prove slow enough. They get `refit` once, and end with the jobs.
    """
    yield 0, refit(0)  # untimed, since it may import a library
    start, each = time.perf_counter(), 0.0
    for number in range(1, count):
        if workers > 1 and each * (count - number) > MIN_SECONDS_TO_SHARE:
            yield from _share(refit, own_work, range(count), _Local(workers - 1, refit), first=number)
            return
        yield number, refit(number)
        each = (time.perf_counter() - start) / number


class _Local:
    """Processes on this machine. If they fail, the calling process does their share."""

    def __init__(self, count: int, work: Callable[..., Any] | None = None) -> None:
        self.count, self.is_lasting = count, work is None
        self.executor: Any = executor(count, work) if count else None

    def slots(self) -> int:
        # A second chunk waits ready, since this process is too busy to answer at once when a worker finishes one.
        return 2 * self.count

    def run(self, call: Callable[[], Any]) -> Any:
        with starting_workers():
            future = self.executor.submit(call)
        return future.result()

    def close(self, finished: bool) -> None:
        if self.executor and not (finished and self.is_lasting):
            with uninterrupted():
                self.executor.shutdown(wait=not self.is_lasting, kill_workers=True)


class _Cluster:
    """A Dask cluster, whose scheduler itself reruns the chunks of a worker that dies."""

    def __init__(self, client: Any) -> None:
        self.client = client
        self.running: set[Any] = set()

    def slots(self) -> int:
        # Workers come and go. Two chunks each hide the journey over the network.
        return 2 * len(self.client.nthreads())

    def run(self, call: Callable[[], Any]) -> Any:
        # With no arguments, since Dask would look for its own keys and tasks inside lists and tuples.
        future = self.client.submit(call, pure=False)
        self.running.add(future)
        try:
            return future.result()
        finally:
            self.running.discard(future)

    def close(self, finished: bool) -> None:
        with suppress(Exception):  # the scheduler may be what failed
            self.client.cancel(list(self.running))


def _share[Job, Result](
    work: Callable[[Job], Result],
    find_work: Any,
    jobs: Sequence[Job],
    pool: _Local | _Cluster,
    first: int = 0,
) -> Iterator[tuple[int, Result]]:
    """A worker gets the work by calling `find_work`.

    Each slot has a thread that hands out one chunk at a time, since loky cannot stop cleanly once a job is cancelled.
    """
    waiting, lock, is_local = deque(range(first, len(jobs))), threading.Lock(), isinstance(pool, _Local)
    finished: queue.SimpleQueue[tuple[int, Result] | BaseException] = queue.SimpleQueue()
    feeders: list[threading.Thread] = []

    def take(most: int) -> list[int]:
        with lock:
            return [waiting.popleft() for _ in range(min(most, len(waiting)))]

    def feed() -> None:
        chunk: list[int] = []
        try:
            if is_local:
                pool.run(partial(_warm_up, find_work, jobs[0]))
            # Chunks last about a second, and shrink toward the end so that everyone finishes together.
            size = 1
            while chunk := take(min(size, len(waiting) // (4 * (len(feeders) + 1)) + 1)):
                results, seconds = pool.run(partial(_run_chunk, find_work, [jobs[index] for index in chunk]))
                for index, result in zip(chunk, results, strict=True):
                    finished.put((index, result))
                size, chunk = max(min(int(CHUNK_SECONDS * len(chunk) / seconds), MAX_CHUNK), 1), []
                while waiting and finished.qsize() > MOST_UNCOLLECTED:
                    time.sleep(0.05)
        except BaseException as error:
            waiting.extend(chunk if remaining else ())
            finished.put(error)

    remaining, counted = len(waiting), -float("inf")
    try:
        with one_blas_thread():
            while remaining:
                if time.monotonic() > counted + 1:
                    counted = time.monotonic()
                    for _ in range(min(pool.slots() - len(feeders), len(waiting))):
                        feeders.append(threading.Thread(target=feed, daemon=True))
                        feeders[-1].start()
                own = take(1) if is_local and finished.empty() else []
                try:
                    message = (own[0], work(jobs[own[0]])) if own else finished.get(timeout=1)
                except queue.Empty:
                    continue
                if not isinstance(message, BaseException):
                    remaining -= 1
                    yield message
                elif not is_local:
                    raise ClusterError(
                        f"The cluster failed with {type(message).__name__}: {message}"
                    ) from message
    finally:
        unfinished, remaining = remaining, 0
        waiting.clear()
        pool.close(finished=not unfinished)


_warmed = False
# A Dask worker may have several threads, and compiled models serve one at a time.
_working = threading.Lock()


def _warm_up(find_work: Any, job: Any) -> None:
    """Import and compile before taking jobs, so that none of them waits for it."""
    global _warmed
    if not _warmed:
        find_work()(job)
        _warmed = True


def _run_chunk(find_work: Any, jobs: Sequence[Any]) -> tuple[list[Any], float]:
    with _working, one_blas_thread():
        work, start = find_work(), time.perf_counter()
        return [work(job) for job in jobs], time.perf_counter() - start


def one_blas_thread() -> Any:
    """Sums then round alike in every process. The matrices are small, so more threads would only spin."""
    return _blas().limit(limits=1)


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401 (its BLAS must be loaded to be found)

    return ThreadpoolController()
