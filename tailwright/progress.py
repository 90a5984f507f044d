"""Progress bars for terminals and notebooks.

`progress_bar` and `waiting` show at once, and are for calls that have a `progress` option. `task` and `tracked`
show only when the work turns out to be slow, so they can go round anything.
"""

import shutil
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any, TextIO

DELAY, REFRESH = 1.0, 0.2  # seconds


@dataclass(eq=False)
class Task:
    label: str
    total: float | None = None  # None if the work cannot be counted
    done: float = 0
    has_own_bar: bool = False
    started: float = field(default_factory=time.monotonic)

    def advance(self, amount: float = 1) -> None:
        self.done += amount

    def over[Item](self, items: Iterable[Item]) -> Iterator[Item]:
        """Count each item once the loop has finished with it."""
        for item in items:
            yield item
            self.advance()


class _OpenTasks(threading.local):
    def __init__(self) -> None:
        self.tasks: list[Task] = []  # outermost first
        self.line: _Line | None = None


_open = _OpenTasks()


def shows_progress(asked: bool | None) -> bool:
    """As asked or, by default, in notebooks and terminals."""
    if asked is not None:
        return asked
    return _in_notebook() or (sys.stderr is not None and sys.stderr.isatty())


@contextmanager
def progress_bar(label: str, total: int, unit: str, shown: bool) -> Iterator[Callable[[int], object] | None]:
    """Yield a function to call with the count done so far, or None if no bar is shown."""
    with _own_bar(label, shown, total=total, unit=f" {unit}", smoothing=0.05) as bar:
        yield (lambda done: bar.update(done - bar.n)) if shown else None


def waiting(label: str, shown: bool) -> AbstractContextManager[Any]:
    """Show a line for as long as work goes on that cannot be counted."""
    return _own_bar(label, shown, bar_format="{desc}")


@contextmanager
def task(label: str, total: float | None = None, shown: bool | None = None) -> Iterator[Task]:
    """Work that gets a line once it has run for a second: a bar if it has a `total`, or else a clock.

    Tasks inside one another share the line, and `shown=False` silences them all. It also serves as a decorator.
    """
    own = Task(label, total, has_own_bar=shown is False)
    starts_line = not _open.tasks and threading.current_thread() is threading.main_thread()
    with _opened(own), _Line(_open.tasks) if starts_line and shows_progress(shown) else nullcontext():
        yield own


def tracked[Item](items: Collection[Item], label: str) -> Iterator[Item]:
    """Loop over `items` as a `task`."""
    with task(label, len(items)) as progress:
        yield from progress.over(items)


@contextmanager
def _opened(own: Task) -> Iterator[None]:
    tasks = _open.tasks
    tasks.append(own)
    try:
        yield
    finally:
        tasks.remove(own)


@contextmanager
def _own_bar(label: str, shown: bool, **options: Any) -> Iterator[Any]:
    """Tasks keep quiet meanwhile, so `progress=False` silences them too."""
    with _opened(Task(label, has_own_bar=True)):
        if not shown:
            yield None
            return
        from tqdm import tqdm

        if _open.line:
            _open.line.write("")
        # Left to itself, tqdm draws nothing on a terminal that reports no size.
        columns, rows = shutil.get_terminal_size()
        with tqdm(desc=label, file=_stream(), leave=False, ncols=columns - 1, nrows=rows, **options) as bar:
            yield bar


def _in_notebook() -> bool:
    """Whether a Jupyter kernel is running this code. Scripts may import its packages without starting one."""
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


def _stream() -> TextIO:
    # A text bar needs no widgets. Notebooks paint stderr as a warning, so there it goes to stdout.
    return sys.stdout if _in_notebook() else sys.stderr


class _Line:
    """Drawn by a thread of its own, so that the clock runs on through a compilation or one long step."""

    def __init__(self, tasks: list[Task]) -> None:
        self.tasks, self.stream, self.width = tasks, _stream(), 0
        self.finished = threading.Event()
        self.thread = threading.Thread(target=self._keep_drawing, daemon=True)

    def __enter__(self) -> None:
        _open.line = self
        self.thread.start()

    def __exit__(self, *error: object) -> None:
        _open.line = None
        self.finished.set()
        self.thread.join()
        self.write("")

    def write(self, text: str) -> None:
        if text or self.width:
            self.stream.write(f"\r{text.ljust(self.width)}" + ("" if text else "\r"))
            self.stream.flush()
        self.width = len(text)

    def _keep_drawing(self) -> None:
        self.finished.wait(DELAY)
        while not self.finished.is_set():
            tasks = list(self.tasks)
            if tasks and not any(own.has_own_bar for own in tasks):
                self.write(_describe(next((own for own in tasks if own.total), tasks[0])))
            self.finished.wait(REFRESH)


def _describe(own: Task) -> str:
    from tqdm import tqdm

    seconds = time.monotonic() - own.started
    if not own.total:
        return f"{own.label} [{tqdm.format_interval(seconds)}]"
    return tqdm.format_meter(
        min(own.done, own.total),
        own.total,
        seconds,
        ncols=min(shutil.get_terminal_size().columns, 100) - 1,
        prefix=own.label,
        ascii=True,
        bar_format="{l_bar}{bar}| [{elapsed}<{remaining}]",
    )
