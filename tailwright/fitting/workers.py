"""Share a list of jobs between this process and worker processes.

This process starts on the jobs at once, and workers join in when they have imported and compiled, so a
small batch never waits for them. Workers stay alive for a few minutes, ready for the next batch.
"""

import queue
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from typing import Any

import loky
from threadpoolctl import threadpool_limits

MIN_JOBS_PER_WORKER = 8
MAX_CHUNK = 32
IDLE_SECONDS = 300


def run_jobs[Job, Result](
    work: Callable[[Job], Result], jobs: Sequence[Job], workers: int | None
) -> Iterator[tuple[int, Result]]:
    """Yield (index, result) as jobs finish. `work` must not raise."""
    if workers is not None and workers < 1:
        raise ValueError(f"workers must be at least 1, not {workers}.")
    others = min(workers or loky.cpu_count(), len(jobs) // MIN_JOBS_PER_WORKER) - 1
    waiting = deque(range(len(jobs)))
    # Each message is a finished (index, result), or None to say that jobs were handed back.
    finished: queue.SimpleQueue[tuple[int, Result] | None] = queue.SimpleQueue()
    lock = threading.Lock()

    def take(most: int) -> list[int]:
        with lock:
            return [waiting.popleft() for _ in range(min(most, len(waiting)))]

    def feed(executor: Any) -> None:
        chunk: list[int] = []
        try:
            executor.submit(_warm_up, work, jobs[0]).result()
            # Chunks shrink toward the end, so that everyone finishes together.
            while chunk := take(min(len(waiting) // (4 * (others + 1)) + 1, MAX_CHUNK)):
                results = executor.submit(_run_chunk, work, [jobs[index] for index in chunk]).result()
                for index, result in zip(chunk, results, strict=True):
                    finished.put((index, result))
                chunk = []
        except (BrokenExecutor, CancelledError, RuntimeError):
            pass  # a worker died or was stopped: this process does the rest
        finally:
            waiting.extend(chunk)
            finished.put(None)

    executor = None
    if others > 0:
        one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
        executor = loky.get_reusable_executor(
            others, timeout=IDLE_SECONDS, initializer=_prepare, env=one_thread
        )
        for _ in range(others):
            threading.Thread(target=feed, args=(executor,), daemon=True).start()
    remaining = len(jobs)
    try:
        # One BLAS thread here too: sums then round alike, whichever process does a job.
        with threadpool_limits(1):
            while remaining:
                own = take(1) if finished.empty() else []
                if message := (own[0], work(jobs[own[0]])) if own else finished.get():
                    remaining -= 1
                    yield message
    finally:
        waiting.clear()
        if remaining and executor:
            executor.shutdown(wait=False, kill_workers=True)


def _prepare() -> None:
    # Ctrl-C reaches every process in the terminal; the parent alone decides what it means.
    signal.signal(signal.SIGINT, signal.SIG_IGN)


_warmed = False


def _warm_up(work: Callable[[Any], Any], job: Any) -> None:
    global _warmed
    if not _warmed:
        work(job)
        _warmed = True


def _run_chunk[Job, Result](work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
    return [work(job) for job in jobs]
