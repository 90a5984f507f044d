"""What a result has to say, and its three forms: plain text, a notebook's display and a page."""

import base64
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from tailwright import __version__
from tailwright.files import replacing
from tailwright.naming import counted
from tailwright.progress import task
from tailwright.reports.section import Section, Verdict
from tailwright.reports.tables import Tables, filled, lead_and_tables

if TYPE_CHECKING:
    import jinja2
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Content:
    title: str
    answer: str
    verdict: Verdict
    notes: Sequence[str]
    tables: Tables  # short ones, for text and notebooks
    sections: Callable[[], Iterable[Section]]  # called only for a page, since figures are slow
    software: Sequence[str] = ("PyMC", "nutpie", "NumPy")  # whose versions a page gives
    # These come before `notes`. Those on a batch's table can run to hundreds, so text has only the first.
    batch_notes: Sequence[str] = ()
    prints_title: bool = True

    def text(self, most_notes: int = 5) -> str:
        lead = [self.title] if self.prints_title else []
        lead += [self.answer, self.verdict.text, *self.batch_notes[:most_notes]]
        if (rest := len(self.batch_notes) - most_notes) > 0:
            lead.append(f"({counted(rest, 'more note')} on the data: see the report.)")
        return lead_and_tables([*lead, *self.notes], self.tables)

    def fragment(self) -> str:
        return _templates().get_template("fragment.html").render(vars(self))

    @task("Writing the report")
    def write(self, path: Path) -> Path:
        """As a page that needs no network."""
        versions = [f"Tailwright {__version__}", *(f"{name} {version(name)}" for name in self.software)]
        page = _templates().get_template("page.html").render(vars(self), versions=versions)
        with replacing(path) as temporary:
            temporary.write_text(page, encoding="utf-8")
        return path


class Presentable(ABC):
    """A result that prints, displays and reports its content. A subclass that is a dataclass needs `repr=False`."""

    @abstractmethod
    def content(self, thorough: bool = False) -> Content:
        """With `thorough`, the verdict includes any checks that are too slow for a display."""

    @task("Writing the report")
    def report(self, path: str | PathLike[str]) -> Path:
        """Write the answer, the figures, the checks and the methods as one HTML page that needs no network.

        Args:
            path: The file to write.

        Returns:
            The file's path.
        """
        return self.content(thorough=True).write(Path(path).expanduser())

    def __repr__(self) -> str:
        return self.content().text()

    def _repr_html_(self) -> str:
        return self.content().fragment()


@cache
def _templates() -> jinja2.Environment:
    import jinja2

    loader = jinja2.PackageLoader("tailwright.reports")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters |= {"filled": filled, "embedded": _embedded}
    return environment


def _embedded(figure: Figure) -> tuple[str, int]:
    """The image, and its width on the page."""
    from tailwright.reports.style import page_width, to_image

    kind, image = to_image(figure)
    return f"data:{kind};base64,{base64.b64encode(image).decode()}", page_width(figure)
