"""The result of `redress`."""

from dataclasses import dataclass
from types import ModuleType
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from tailwright.analyses.linear.result import Regression
from tailwright.analyses.redress import words
from tailwright.analyses.redress.learner import Learner
from tailwright.analyses.redress.settings import Settings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# How far a correlation may exceed the bound: in the rows that set the factor, and beyond chance in others.
STEP_ALLOWANCE, HELD_OUT_ALLOWANCE = 0.01, 0.1


@dataclass(frozen=True, repr=False, eq=False)
class Redress(Regression):
    words: ClassVar[ModuleType] = words

    settings: Settings  # with any penalty and kernel width that were chosen
    factor: float
    """The SD of the redressed predictions over that of the unredressed."""
    correlation_before: float
    correlation_after: float
    """corr(outcome, residuals) for the predictions that the bound is on."""
    held_out_r: float
    """The correlation of the outcome with its cross-validated, unredressed predictions."""
    folds: int
    _learner: Learner
    _centre: np.ndarray
    _coefficients: np.ndarray  # feature, (redressed, unredressed)
    _trade_off: pd.DataFrame

    def summary(self, level: float = 0.95, *, unchecked: bool = False) -> pd.DataFrame:
        """The redressed intercept and weights, in the predictors' own units, and then the factor.

        The estimates are the solution for these rows. The intervals are for the solution that the whole
        population would give, which is not the true slope. Kernel ridge has only the factor. All are NaN if
        the result is not reliable, unless `unchecked`.
        """
        table = self._posterior.table(level)[: -len(self.rows.names)]
        table.loc[len(table) - 1, "lower"] = max(table["lower"].iloc[-1], 0)
        return self._checked(table, unchecked)

    def structure(self, level: float = 0.95, *, unchecked: bool = False) -> pd.DataFrame:
        """Structure coefficients: each predictor's correlation with the predictions. Scaling leaves them alone."""
        table = self._posterior.table(level)[-len(self.rows.names) :].reset_index(drop=True)
        table[["lower", "upper"]] = table[["lower", "upper"]].clip(-1, 1)
        return self._checked(table, unchecked)

    def trade_off(self) -> pd.DataFrame:
        """For each `bound`: the `factor`, the cross-validated `rmse` and the `held_out_correlation`.

        The last row, whose bound is 1, is the unredressed regression.
        """
        return self._trade_off.copy()

    @property
    def unredressed(self) -> pd.Series:
        """The ordinary regression's intercept and weights."""
        if self.settings.has_kernel:
            return pd.Series(dtype=float)
        slopes = self._learner.slopes(self._coefficients[:, 1])
        intercept = self.rows.y.mean() - self.rows.x.mean(axis=0) @ slopes
        return pd.Series([intercept, *slopes], ["Intercept", *self.rows.names])

    @property
    def landmarks(self) -> int:
        """The rows that a kernel is measured from: all of them, or for large data a random sample."""
        return 0 if self._learner.landmarks is None else len(self._learner.landmarks)

    @property
    def rmse_before(self) -> float:
        return float(self._trade_off["rmse"].iloc[-1])

    @property
    def rmse_after(self) -> float:
        return float(self._at_bound["rmse"])

    @property
    def held_out_correlation(self) -> float:
        return float(self._at_bound["held_out_correlation"])

    @property
    def _at_bound(self) -> pd.Series:
        return self._trade_off.set_index("bound").loc[float(self.settings.bound)]

    def predict(self, new: Any = None, *, unchecked: bool = False) -> pd.DataFrame:
        """The redressed `estimate` and the `unredressed` one, at new rows or else at the fitted ones."""
        if not unchecked:
            self.require_reliable()
        table, x = self.rows.encode(new)
        values = self.rows.y.mean() + (self._learner.features(x) - self._centre) @ self._coefficients
        return table.assign(estimate=values[:, 0], unredressed=values[:, 1])

    @property
    def fault(self) -> str | None:
        """The first check that fails: "no signal", "out of reach" or "overfitted"."""
        bound, rows = self.settings.bound, len(self.rows.y)
        if self.held_out_r < 2 / np.sqrt(rows + 2):  # a t statistic below 2
            return "no signal"
        if abs(self.correlation_after) > bound + STEP_ALLOWANCE:
            return "out of reach"
        if abs(self.held_out_correlation) > bound + HELD_OUT_ALLOWANCE + 2 / np.sqrt(rows):
            return "overfitted"
        return None

    def plot(self, kind: str = "trade_off") -> Figure:
        """`kind` is "trade_off" (the bound against cross-validated error), "residuals" or "weights"."""
        from tailwright.analyses.redress.figures import FIGURES

        if kind not in FIGURES:
            raise ValueError(f"kind must be one of {', '.join(map(repr, FIGURES))}, not {kind!r}.")
        return FIGURES[kind](self)
