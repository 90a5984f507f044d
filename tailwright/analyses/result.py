"""What the result of every analysis shares with a `Fit`: the answer first, then a verdict and the numbers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import pandas as pd

from tailwright.fitting import text
from tailwright.progress import task
from tailwright.reports.section import Section

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Analysis(ABC):
    """A subclass that is a dataclass needs `repr=False`."""

    software: ClassVar[tuple[str, ...]] = ("NumPy", "SciPy")  # whose versions a report gives
    notes: Sequence[str]

    @property
    @abstractmethod
    def title(self) -> str: ...

    @property
    @abstractmethod
    def answer(self) -> str:
        """The answer in a sentence."""

    @property
    @abstractmethod
    def verdict(self) -> str:
        """Whether to trust the answer, and why."""

    @property
    @abstractmethod
    def reliable(self) -> bool: ...

    @abstractmethod
    def summary(self) -> pd.DataFrame:
        """Any key columns, then `quantity`, `estimate`, `lower` and `upper`."""

    @abstractmethod
    def plot(self) -> Figure: ...

    @abstractmethod
    def tables(self) -> list[tuple[str, pd.DataFrame]]:
        """The titled tables of text that are printed under the answer."""

    @abstractmethod
    def sections(self) -> list[Section]:
        """The report after its answer: figures, checks, estimates and, last, methods."""

    @task("Writing the report")
    def report(self, path: str | PathLike[str]) -> Path:
        """Write a self-contained HTML report."""
        from tailwright.fitting.html import write_analysis_report

        return write_analysis_report(self, Path(path).expanduser())

    def __repr__(self) -> str:
        return text.lead_and_tables([self.title, self.answer, self.verdict, *self.notes], self.tables())

    def _repr_html_(self) -> str:
        from tailwright.fitting.html import analysis_fragment

        return analysis_fragment(self)
