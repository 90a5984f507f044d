"""An analysis that can fail its checks. Like a `Fit`, it then gives no answer."""

from abc import abstractmethod
from types import ModuleType
from typing import ClassVar

import numpy as np
import pandas as pd

from tailwright.analyses.result import Analysis
from tailwright.errors import UnreliableFitError
from tailwright.reports.section import Section


class Checked(Analysis):
    words: ClassVar[ModuleType]  # has the functions title, answer, verdict and tables

    @property
    @abstractmethod
    def fault(self) -> str | None:
        """The first check that fails."""

    @property
    def reliable(self) -> bool:
        return self.fault is None

    @property
    def title(self) -> str:
        return self.words.title(self)

    @property
    def answer(self) -> str:
        return self.words.answer(self) if self.reliable else "No answer: the analysis failed its checks."

    @property
    def verdict(self) -> str:
        return self.words.verdict(self)

    def tables(self) -> list[tuple[str, pd.DataFrame]]:
        return self.words.tables(self) if self.reliable else []

    def sections(self) -> list[Section]:
        return self.words.sections(self)

    def require_reliable(self) -> None:
        if not self.reliable:
            raise UnreliableFitError(self.verdict)

    def _checked(self, table: pd.DataFrame, unchecked: bool) -> pd.DataFrame:
        if unchecked or self.reliable:
            return table
        return table.assign(**dict.fromkeys(table.select_dtypes("number"), np.nan))
