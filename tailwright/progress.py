"""Progress bars for terminals and notebooks."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any


def shows_progress(asked: bool | None) -> bool:
    """As asked or, by default, in notebooks and terminals."""
    return ("ipykernel" in sys.modules or sys.stderr.isatty()) if asked is None else asked


@contextmanager
def progress_bar(label: str, total: int, unit: str, shown: bool) -> Iterator[Callable[[int], object] | None]:
    """Yield a function to call with the count done so far, or None if no bar is shown."""
    with _line(label, shown, total=total, unit=f" {unit}", smoothing=0.05) as bar:
        yield (lambda done: bar.update(done - bar.n)) if shown else None


def waiting(label: str, shown: bool) -> AbstractContextManager[Any]:
    """Show a line for as long as work goes on that cannot be counted."""
    return _line(label, shown, bar_format="{desc}")


def _line(label: str, shown: bool, **options: Any) -> AbstractContextManager[Any]:
    if not shown:
        return nullcontext()
    from tqdm import tqdm

    # A text bar needs no widgets. Notebooks paint stderr as a warning, so there it goes to stdout.
    stream = sys.stdout if "ipykernel" in sys.modules else sys.stderr
    return tqdm(desc=label, file=stream, leave=False, **options)
