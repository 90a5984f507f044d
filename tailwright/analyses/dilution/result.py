"""The result of `correct_dilution`."""

from dataclasses import dataclass
from types import ModuleType
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd

from tailwright.analyses.dilution import words as words
from tailwright.analyses.linear.result import Regression

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Dilution(Regression):
    words: ClassVar[ModuleType] = words

    method: str
    sources: dict[str, str]  # the option that gave each noisy predictor's error
    uncorrected: pd.Series
    """The intercept and slopes of least squares."""

    def summary(self, level: float = 0.95, *, unchecked: bool = False) -> pd.DataFrame:
        """The corrected intercept and slopes; NaN if the result is not reliable, unless `unchecked`."""
        return self._checked(self._posterior.table(level)[: len(self.uncorrected)], unchecked)

    def reliability(self, level: float = 0.95) -> pd.DataFrame:
        """The share of each noisy predictor's variance that is true variance. For repeats it is their mean's."""
        table = self._posterior.table(level)[len(self.uncorrected) : -1].reset_index(drop=True)
        return table.assign(lower=table["lower"].clip(0, 1), upper=table["upper"].clip(0, 1))

    @property
    def fault(self) -> str | None:
        """The first check that fails: "unbounded" or "too much error"."""
        if not np.isfinite(self.summary(unchecked=True)[["lower", "upper"]].to_numpy()).all():
            return "unbounded"
        # The outcome's own noise variance, as a share of its variance, cannot be negative.
        if self.method == "reliability" and self._posterior.table(0.99)["upper"].iloc[-1] < -1e-9:
            return "too much error"
        return None

    def plot(self) -> Figure:
        """The data with the least-squares and corrected lines, for each noisy predictor."""
        from tailwright.analyses.redress.figures import corrected_lines

        return corrected_lines(self)
