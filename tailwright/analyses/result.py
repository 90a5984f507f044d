"""What the result of every analysis shares with a `Fit`: the answer first, then a verdict and the numbers."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

import pandas as pd

from tailwright.reports.content import Content, Presentable
from tailwright.reports.section import Section, Tone, Verdict

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Analysis(Presentable):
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
    def reliable(self) -> bool:
        """Whether the result passed its checks."""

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

    def content(self, thorough: bool = False) -> Content:
        verdict = Verdict(self.verdict, Tone.GOOD if self.reliable else Tone.BAD)
        return Content(
            self.title, self.answer, verdict, self.notes, self.tables(), self.sections, self.software
        )
