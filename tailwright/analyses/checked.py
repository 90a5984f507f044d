"""An analysis that can fail its checks. Like a `Fit`, it then gives no answer."""

from abc import abstractmethod

import numpy as np
import pandas as pd

from tailwright.analyses.result import Analysis
from tailwright.errors import UnreliableFitError


class Checked(Analysis):
    @property
    @abstractmethod
    def fault(self) -> str | None:
        """The first check that fails."""

    @property
    def reliable(self) -> bool:
        """Whether the result passed its checks. If not, it gives no estimates."""
        return self.fault is None

    @abstractmethod
    def _answer(self) -> str:
        """The answer of a reliable result."""

    @abstractmethod
    def estimate_tables(self, full: bool | None = None) -> list[tuple[str, pd.DataFrame]]:
        """The tables of a reliable result. `full` asks for all that a report shows."""

    @property
    def answer(self) -> str:
        """The answer in a sentence."""
        return self._answer() if self.reliable else "No answer: the analysis failed its checks."

    def tables(self) -> list[tuple[str, pd.DataFrame]]:
        return self.estimate_tables() if self.reliable else []

    def require_reliable(self) -> None:
        """Raise `tw.UnreliableFitError` if the result failed its checks."""
        if not self.reliable:
            raise UnreliableFitError(self.verdict)

    def _checked(self, table: pd.DataFrame, unchecked: bool) -> pd.DataFrame:
        if unchecked or self.reliable:
            return table
        return table.assign(**dict.fromkeys(table.select_dtypes("number"), np.nan))
