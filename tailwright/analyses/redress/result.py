"""The result of `redress`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tailwright.analyses.linear.result import LinearAnalysis, as_text, interval_table
from tailwright.analyses.redress.learner import RidgeBasis
from tailwright.analyses.redress.settings import MODELS, RedressSettings
from tailwright.errors import Option
from tailwright.reports.numbers import rounded
from tailwright.reports.section import Section

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# How far a correlation may exceed the bound: in the rows that set the factor, and beyond chance in others.
STEP_ALLOWANCE, HELD_OUT_ALLOWANCE = 0.01, 0.1
OUT_OF_FOLD = Option("out_of_fold", True, flag="--out-of-fold")
CAPTIONS = {
    "trade_off": "What each bound costs in cross-validated error, and the correlation that it leaves in held-out rows.",
    "residuals": "The fitted rows' residuals against the outcome, before and after redress, with their trend.",
    "weights": "Redressed weights per SD of each predictor, and structure coefficients, with 50% and 95% intervals.",
}


@dataclass(frozen=True, repr=False, eq=False)
class Redress(LinearAnalysis):
    """The result of `tw.redress`: the redressed regression, and what it costs in prediction."""

    settings: RedressSettings  # with any penalty and kernel width that were chosen
    factor: float
    """The SD of the redressed predictions over that of the unredressed."""
    correlation_before: float
    correlation_after: float
    """corr(outcome, residuals) for the predictions that the bound is on."""
    held_out_r: float
    """The correlation of the outcome with its cross-validated, unredressed predictions."""
    rmse_before: float
    rmse_after: float
    held_out_correlation: float
    """These three are cross-validated."""
    folds: int
    _learner: RidgeBasis
    _centre: np.ndarray
    _coefficients: np.ndarray  # feature, (redressed, unredressed)
    _trade_off: pd.DataFrame

    def summary(self, level: float = 0.95, *, unchecked: bool = False) -> pd.DataFrame:
        """Tabulate the redressed intercept and weights, in the predictors' own units, and then the factor.

        The estimates are the solution for these rows. The intervals are for the solution that the whole
        population would give, which is not the true slope. Kernel ridge has only the factor.

        Args:
            level: The probability that each interval holds.
            unchecked: Whether to give numbers even where the checks failed.

        Returns:
            The columns `quantity`, `estimate`, `lower` and `upper`, with NaN if the result is not reliable.
        """
        table = self._posterior.table(level)[: -len(self.rows.names)]
        table.loc[len(table) - 1, "lower"] = max(table["lower"].iloc[-1], 0)
        return self._checked(table, unchecked)

    def structure(self, level: float = 0.95, *, unchecked: bool = False) -> pd.DataFrame:
        """Tabulate each predictor's correlation with the predictions, which scaling does not change.

        Args:
            level: The probability that each interval holds.
            unchecked: Whether to give numbers even where the checks failed.

        Returns:
            A row for each predictor, with this structure coefficient and its interval.
        """
        table = self._posterior.table(level)[-len(self.rows.names) :].reset_index(drop=True)
        table[["lower", "upper"]] = table[["lower", "upper"]].clip(-1, 1)
        return self._checked(table, unchecked)

    def trade_off(self) -> pd.DataFrame:
        """Tabulate, for each `bound`, the `factor`, the cross-validated `rmse` and the `held_out_correlation`.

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

    def predict(self, new: Any = None, *, unchecked: bool = False) -> pd.DataFrame:
        """Predict the outcome, with and without redress.

        Args:
            new: A table of new rows. By default the fitted rows are used.
            unchecked: Whether to give numbers even where the checks failed.

        Returns:
            The rows, each with the redressed `estimate` and the `unredressed` one.
        """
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
        """Draw the result.

        Args:
            kind: "trade_off" draws the cross-validated error against the bound, "residuals" the residuals
                before and after, and "weights" the coefficients.

        Returns:
            A matplotlib figure.
        """
        from tailwright.analyses.redress.figures import FIGURES

        if kind not in FIGURES:
            raise ValueError(f"kind must be one of {', '.join(map(repr, FIGURES))}, not {kind!r}.")
        return FIGURES[kind](self)

    @property
    def title(self) -> str:
        """The heading of the printed result and of its report."""
        return f"Regression Redress of {self.rows.outcome}, by {MODELS[self.settings.model]}"

    @property
    def correlation_name(self) -> str:
        kind = "Spearman " if self.settings.correlation == "spearman" else ""
        return f"{kind}corr({self.rows.outcome}, residuals)"

    def _answer(self) -> str:
        settings, before = self.settings, two_places(self.correlation_before)
        subject = self.correlation_name + (" out of fold" if settings.out_of_fold else "")
        errors = [rounded(each, self.rmse_before / 10) for each in (self.rmse_before, self.rmse_after)]
        if self.factor == 1:
            return (
                f"No redress is needed: {subject} is {before}, within the bound of {settings.bound:g}. "
                f"The factor is 1, which costs nothing in prediction: the cross-validated RMSE is {errors[0]}."
            )
        estimate, interval = as_text(*self.summary().iloc[-1, 1:])
        change = self.rmse_after / self.rmse_before - 1
        cost = f"costs {change:.1%} in" if change >= 0 else f"gains {-change:.1%} in"
        is_worse = self.rmse_after > self.rows.y.std(ddof=1)
        worse = ", which is worse than always predicting the mean" if is_worse else ""
        return (
            f"A redress factor of {estimate} (95% interval {interval}) takes {subject} from {before} to "
            f"{two_places(self.correlation_after)}. It {cost} prediction: the cross-validated RMSE goes from "
            f"{errors[0]} to {errors[1]}{worse}."
        )

    @property
    def verdict(self) -> str:
        """Whether to trust the answer, and why."""
        bound, held_out = f"{self.settings.bound:g}", two_places(self.held_out_correlation)
        match self.fault:
            case "no signal":
                return (
                    f"Not reliable: held-out predictions do not clearly follow {self.rows.outcome} "
                    f"(r = {two_places(self.held_out_r)}), so redress may only magnify noise. "
                    "Use more rows or better predictors."
                )
            case "out of reach":
                return (
                    f"Not reliable: a rank correlation moves in steps, and no factor brings this one within {bound}. "
                    f"The nearest is {two_places(self.correlation_after)}. Loosen the bound, or use Pearson's."
                )
            case "overfitted":
                remedy = f"Take the factor out of fold: {OUT_OF_FOLD}, or {OUT_OF_FOLD.flag}."
                remedy = "Use a simpler model." if self.settings.out_of_fold else remedy
                return f"Not reliable: in held-out rows the correlation is {held_out}, well beyond {bound}. {remedy}"
        excess = abs(self.correlation_after) - self.settings.bound
        met = (
            "is met"
            if excess < 1e-6
            else f"is met to within {rounded(excess)}, the nearest step of the ranks"
        )
        return f"Reliable: the bound of {bound} {met}, and in held-out rows the correlation is {held_out}."

    @property
    def notes(self) -> list[str]:  # type: ignore[override]
        """Remarks on the data and on the answer."""
        leaves = "Even a correct model leaves a correlation of about"
        if self.settings.is_classical:
            leaves = "Least squares always leaves a correlation of"
        return [
            *self.rows.notes,
            f"{leaves} √(1 − R²), so that is no evidence of bias.",
            "Redress does not undo measurement error or recover the true slope. "
            "The reliability correction is for that.",
        ]

    def estimate_tables(self, full: bool | None = None) -> list[tuple[str, pd.DataFrame]]:
        structure = interval_table(self.structure(), "structure coefficient", full)
        titled = [("Each predictor's correlation with the predictions", structure)]
        if not self.settings.has_kernel:
            weights = interval_table(
                self.summary()[:-1], "redressed", full, self.unredressed.rename("unredressed")
            )
            titled.insert(0, ("Weights, in the predictors' own units", weights))
        return titled

    def sections(self) -> list[Section]:
        trade = self.trade_off()
        shown = pd.DataFrame(
            {
                "bound": [f"{bound:g}" if bound < 1 else "none" for bound in trade["bound"]],
                "factor": trade["factor"].map(rounded),
                "cross-validated RMSE": trade["rmse"].map(rounded),
                "held-out correlation": trade["held_out_correlation"].map(two_places),
            }
        )
        worth_showing = (trade["factor"] != 1) | trade["bound"].isin([self.settings.bound, 1])
        checks = (
            "Three things are checked: that held-out predictions follow the outcome better than chance (their "
            f"correlation with it is {two_places(self.held_out_r)}), that the bound is reached, and that held-out "
            "rows do not exceed it by much more than chance allows."
        )
        kinds = [kind for kind in CAPTIONS if self.reliable or kind != "weights"]
        return [
            Section("Figures", figures=[(CAPTIONS[kind], self.plot(kind)) for kind in kinds]),
            Section("Checks", [checks], tables=[("", shown[worth_showing])]),
            *self._estimates(),
            Section("Methods", self._methods()),
        ]

    def _methods(self) -> list[str]:
        settings = self.settings
        fitted = self._fitted("row", MODELS[settings.model])
        if settings.alpha:
            fitted += f" on standardised predictors, with a penalty of {settings.alpha:.4g}"
        if settings.gamma:
            fitted += f" and the kernel exp(−{settings.gamma:.4g} × distance²) from {self.landmarks:,} rows"
        how = (
            "The loss was minimised exactly under the bound (Treder and others, 2021)"
            if settings.exact or settings.is_classical
            else "Its centred predictions were scaled by the factor nearest to 1 that meets the bound"
        )
        where = "leave-one-out predictions" if settings.out_of_fold else "the fitted rows"
        return [
            f"{fitted}. {how}: |{self.correlation_name}| ≤ {settings.bound:g}, in {where}. Errors are from "
            f"{self.folds}-fold cross-validation, in which each fold found its own factor.",
            "Estimates are the solution for these rows, and intervals are for the one that the whole population would "
            f"give. {self._interval_method()}",
        ]


def two_places(value: float) -> str:
    return rounded(value, 0.1)
