"""Share a list of jobs among worker processes, on this machine or on a Dask cluster.

Locally, this process starts on the jobs at once, and workers join in when they have imported and compiled, so a
small batch never waits for them. They stay alive for a few minutes, ready for the next batch.
"""

import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import loky
from threadpoolctl import ThreadpoolController

from tailwright.errors import ClusterError
from tailwright.fitting.digests import software
from tailwright.fitting.processes import ENVIRONMENT, prepare_worker, starting_workers
from tailwright.fitting.shipping import pack, unpack

MIN_JOBS_PER_WORKER = 8
MAX_CHUNK, CHUNK_SECONDS = 64, 1.0
MOST_UNCOLLECTED = 1000
IDLE_SECONDS = 300


class _Local:
    """Processes on this machine. If they fail, the calling process does their share."""

    shares_the_work = True

    def __init__(self, count: int) -> None:
        self.count = count
        self.executor: Any = None
        if count:
            with starting_workers():
                self.executor = loky.get_reusable_executor(
                    count, timeout=IDLE_SECONDS, initializer=prepare_worker, env=ENVIRONMENT
                )

    def slots(self) -> int:
        return self.count

    def run(self, *call: Any) -> Any:
        with starting_workers():
            future = self.executor.submit(*call)
        return future.result()

    def stop(self) -> None:
        if self.executor:
            self.executor.shutdown(wait=False, kill_workers=True)


class _Cluster:
    """A Dask cluster, whose scheduler itself reruns the chunks of a worker that dies."""

    shares_the_work = False

    def __init__(self, client: Any) -> None:
        self.client = client
        self.running: set[Any] = set()

    def slots(self) -> int:
        # Workers come and go. Two chunks each hide the journey over the network.
        return 2 * len(self.client.nthreads())

    def run(self, *call: Any) -> Any:
        function, *arguments = call
        # As one opaque argument: Dask would look for its own keys and tasks inside lists and tuples.
        future = self.client.submit(_Call(function, arguments), pure=False)
        self.running.add(future)
        try:
            return future.result()
        finally:
            self.running.discard(future)

    def stop(self) -> None:
        with suppress(Exception):  # the scheduler may be what failed
            self.client.cancel(list(self.running))


class _Call:
    __name__ = "tailwright"

    def __init__(self, function: Callable[..., Any], arguments: Sequence[Any]) -> None:
        self.function, self.arguments = function, arguments

    def __call__(self) -> Any:
        return self.function(*self.arguments)


def run_jobs[Job, Result](
    work: Callable[[Job], Result], jobs: Sequence[Job], workers: int | None, client: Any = None
) -> Iterator[tuple[int, Result]]:
    """Yield (index, result) as jobs finish. An error that `work` raises stops them all."""
    if workers is not None and workers < 1:
        raise ValueError(f"workers must be at least 1, not {workers}.")
    others = max(min(workers or loky.cpu_count(), len(jobs) // MIN_JOBS_PER_WORKER) - 1, 0)
    try:
        packed = pack(work) if client or others else b""
    except Exception as error:  # pickling can raise anything
        if client:
            raise ClusterError(f"The model cannot be sent to the cluster: {error}") from error
        others = 0
    pool = _Cluster(client) if client else _Local(others)
    waiting, lock = deque(range(len(jobs))), threading.Lock()
    finished: queue.SimpleQueue[tuple[int, Result] | BaseException] = queue.SimpleQueue()
    feeders: list[threading.Thread] = []

    def take(most: int) -> list[int]:
        with lock:
            return [waiting.popleft() for _ in range(min(most, len(waiting)))]

    def feed() -> None:
        chunk: list[int] = []
        try:
            if pool.shares_the_work:
                pool.run(_warm_up, packed, jobs[0])
            # Chunks last about a second, and shrink toward the end so that everyone finishes together.
            size = 1
            while chunk := take(min(size, len(waiting) // (4 * (len(feeders) + 1)) + 1)):
                results, seconds = pool.run(_run_chunk, packed, [jobs[index] for index in chunk], software())
                for index, result in zip(chunk, results, strict=True):
                    finished.put((index, result))
                size, chunk = max(min(int(CHUNK_SECONDS * len(chunk) / seconds), MAX_CHUNK), 1), []
                while waiting and finished.qsize() > MOST_UNCOLLECTED:
                    time.sleep(0.05)
        except BaseException as error:
            waiting.extend(chunk if remaining else ())
            finished.put(error)

    remaining, counted = len(jobs), -float("inf")
    try:
        with one_blas_thread():
            while remaining:
                if time.monotonic() > counted + 1:
                    counted = time.monotonic()
                    for _ in range(min(pool.slots() - len(feeders), len(waiting))):
                        feeders.append(threading.Thread(target=feed, daemon=True))
                        feeders[-1].start()
                own = take(1) if pool.shares_the_work and finished.empty() else []
                try:
                    message = (own[0], work(jobs[own[0]])) if own else finished.get(timeout=1)
                except queue.Empty:
                    continue
                if not isinstance(message, BaseException):
                    remaining -= 1
                    yield message
                elif not pool.shares_the_work:
                    raise ClusterError(
                        f"The cluster failed with {type(message).__name__}: {message}"
                    ) from message
    finally:
        unfinished, remaining = remaining, 0
        waiting.clear()
        if unfinished:
            pool.stop()


_warmed = False
# A Dask worker may have several threads, and compiled models serve one at a time.
_working = threading.Lock()


def _warm_up(packed: bytes, job: Any) -> None:
    global _warmed
    if not _warmed:
        unpack(packed)(job)
        _warmed = True


def _run_chunk(packed: bytes, jobs: Sequence[Any], expected: str) -> tuple[list[Any], float]:
    if software() != expected:
        raise RuntimeError(
            "a worker has other versions of Tailwright, PyMC, PyTensor, nutpie or NumPy than the caller"
        )
    with _working, one_blas_thread():
        work, start = unpack(packed), time.perf_counter()
        return [work(job) for job in jobs], time.perf_counter() - start


def one_blas_thread() -> Any:
    """Sums then round alike in every process. The matrices are small, so more threads would only spin."""
    return _blas().limit(limits=1)


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401 (its BLAS must be loaded to be found)

    return ThreadpoolController()
