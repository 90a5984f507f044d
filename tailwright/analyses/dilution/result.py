"""The result of `correct_dilution`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tailwright.analyses.linear.result import LinearAnalysis, interval_table
from tailwright.naming import join_words
from tailwright.reports.section import Section

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_SLOPES_IN_ANSWER = 4
METHODS = {
    "reliability": "the reliability correction",
    "deming": "Deming regression",
    "tls": "total least squares",
}
SOURCES = {
    "error_variance": "the given error variance",
    "reliability": "given",
    "repeats": "repeated measurements",
    "variance_ratio": "the given variance ratio",
    "tls": "equal error variances",
}
CAPTION = "The outcome against each noisy predictor, with the other predictors held at their means."


@dataclass(frozen=True, repr=False, eq=False)
class Dilution(LinearAnalysis):
    """The result of `tw.correct_dilution`: slopes that allow for measurement error."""

    method: str
    sources: dict[str, str]  # the option that gave each noisy predictor's error
    uncorrected: pd.Series
    """The intercept and slopes of least squares."""

    def summary(self, level: float = 0.95, *, unchecked: bool = False) -> pd.DataFrame:
        """Tabulate the corrected intercept and slopes.

        Args:
            level: The probability that each interval holds.
            unchecked: Whether to give numbers even where the checks failed.

        Returns:
            The columns `quantity`, `estimate`, `lower` and `upper`, with NaN if the result is not reliable.
        """
        return self._checked(self._posterior.table(level)[: len(self.uncorrected)], unchecked)

    def reliability(self, level: float = 0.95) -> pd.DataFrame:
        """Tabulate the share of each noisy predictor's variance that is true variance.

        Args:
            level: The probability that each interval holds.

        Returns:
            A row for each noisy predictor. For repeated measurements, the share is that of their mean.
        """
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
        """Draw the data with the least-squares and corrected lines, for each noisy predictor."""
        from tailwright.analyses.dilution.figures import corrected_lines

        return corrected_lines(self)

    @property
    def title(self) -> str:
        """The heading of the printed result and of its report."""
        return f"Slopes of {self.rows.outcome}, by {METHODS[self.method]}"

    def _answer(self) -> str:
        table = interval_table(self.summary(), "corrected", True, self.uncorrected).set_index("quantity")
        first, *others = table.loc[list(self.sources)[:MOST_SLOPES_IN_ANSWER]].itertuples()
        clauses = ["{1} per unit of {0} (95% interval {2}; least squares gives {3})".format(*first)]
        clauses += ["{1} per unit of {0} ({2}; {3} uncorrected)".format(*row) for row in others]
        listed = join_words(clauses, total=len(self.sources))
        return f"Allowing for measurement error, {self.rows.outcome} changes by {listed}."

    @property
    def verdict(self) -> str:
        """Whether to trust the answer, and why."""
        match self.fault:
            case "unbounded":
                return (
                    "Not reliable: the predictors' true variation cannot be told from their error, so the slopes have "
                    "no bounded interval. Measure more units, or each one more often."
                )
            case "too much error":
                return (
                    f"Not reliable: with so much error, {self.rows.outcome} could not follow the measurements as "
                    "closely as it does. The error is overstated, or shared with the outcome."
                )
        return "Reliable if the errors are as stated: the data bound the slopes, and do not contradict that much error."

    @property
    def notes(self) -> list[str]:  # type: ignore[override]
        """Remarks on the data and on the answer."""
        outcome = self.rows.outcome
        notes = [*self.rows.notes, "Errors are taken to be independent of the true values."]
        if exact := [name for name in self.rows.names if name not in self.sources]:
            notes.append(f"Taken to be measured exactly: {join_words(exact)}.")
        if self.method == "deming":
            notes.append(
                f"The variance ratio must count all the scatter of {outcome} about the true line, not just its "
                "measurement error. Too small a ratio overcorrects, and the data cannot show it."
            )
        if self.method == "tls":
            notes.append(
                f"Total least squares assumes that {outcome} and the predictors have errors of equal variance, which "
                "the data cannot show. Its slopes change with the units; Deming regression takes another ratio."
            )
        return notes

    def estimate_tables(self, full: bool | None = None) -> list[tuple[str, pd.DataFrame]]:
        slopes = interval_table(self.summary(), "corrected", full, self.uncorrected.rename("least squares"))
        reliability = interval_table(self.reliability(), "reliability", full=True)
        reliability.loc[[source == "reliability" for source in self.sources.values()], "95% interval"] = ""
        reliability["from"] = [SOURCES[source] for source in self.sources.values()]
        return [
            ("Coefficients, in the predictors' own units", slopes),
            ("The share of each predictor's variance that is not error", reliability),
        ]

    def sections(self) -> list[Section]:
        checks = "The slopes' intervals must be bounded."
        how = "The fit minimises the squared distances to the data, with each variable in units of its error."
        if self.method == "reliability":
            checks += " The corrected slopes must not explain more than all of the outcome's variance."
            how = (
                "The covariance Sv of the errors was subtracted from that of the predictors: the slopes are "
                "(Sxx − Sv)⁻¹Sxy."
            )
        band = " The band is the 95% interval of the corrected slope." if self.reliable else ""
        return [
            Section("Figures", figures=[(CAPTION + band, self.plot())]),
            Section(
                "Checks", [f"{checks} Whether the errors are as assumed is beyond what these data can show."]
            ),
            *self._estimates(),
            Section(
                "Methods", [f"{self._fitted('unit', METHODS[self.method])}. {how}", self._interval_method()]
            ),
        ]
