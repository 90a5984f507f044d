"""Progress bars for terminals and notebooks."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def shows_progress(asked: bool | None) -> bool:
    """As asked or, by default, in notebooks and terminals."""
    return ("ipykernel" in sys.modules or sys.stderr.isatty()) if asked is None else asked


@contextmanager
def progress_bar(label: str, total: int, unit: str, shown: bool) -> Iterator[Callable[[int], object] | None]:
    """Yield a function to call with the count done so far, or None if no bar is shown."""
    if not shown:
        yield None
        return
    from tqdm import tqdm

    # A text bar needs no widgets. Notebooks paint stderr as a warning, so there it goes to stdout.
    stream = sys.stdout if "ipykernel" in sys.modules else sys.stderr
    with tqdm(total=total, desc=label, unit=f" {unit}", file=stream, leave=False, smoothing=0.05) as bar:
        yield lambda done: bar.update(done - bar.n)
