"""What `compare_sources` returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tailwright.analyses.checked import Checked
from tailwright.analyses.sources.estimate import Estimate
from tailwright.analyses.sources.gcm_test import GcmTest
from tailwright.analyses.sources.heterogeneity import Heterogeneity
from tailwright.analyses.sources.overlap import Overlap
from tailwright.analyses.sources.selection import Choice
from tailwright.analyses.sources.settings import ComparisonSettings
from tailwright.analyses.sources.survey import Survey
from tailwright.analyses.sources.two_models import STATISTICS, TwoModels
from tailwright.checks import Check
from tailwright.fitting.posterior import check_level
from tailwright.naming import counted, join_words
from tailwright.reports.numbers import interval_parts, probability, rounded
from tailwright.reports.section import Section

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LEAST_OVERLAP = 0.2
FEWEST_EFFECTIVE_ROWS = 30
FEWEST_CLUSTERS = 15
FEWEST_EVENTS = 10
ALPHA = 0.05
MANY_UNMATCHED = 0.1
MEANINGS = {
    "difference": "the answer: adjusted by cross-fitting",
    "unadjusted_difference": "ignores the covariates",
    "regression_difference": "adjusted by linear regression",
    "regression_log_odds_ratio": "adjusted by logistic regression",
    "regression_log_rate_ratio": "adjusted by Poisson regression",
    "bias": "mean difference of a model for each source",
    "cumulative_error": "mean absolute difference of those models",
}
REMEDIES = {
    "overlap": "Keep the kinds of row that both sources have, or leave out a covariate that only restates the source.",
    "effective clusters": "So few clusters cannot show the uncertainty. Add clusters, or name them as a covariate.",
}


def p_words(p_value: float) -> str:
    shown = probability(p_value)
    return f"p {shown}" if shown[0] in "<>" else f"p = {shown}"


@dataclass(frozen=True, repr=False, eq=False)
class SourceComparison(Checked):
    """The result of `tw.compare_sources`: the difference, its tests, and a model for each source."""

    software = ("NumPy", "SciPy", "LightGBM", "scikit-learn")

    survey: Survey
    settings: ComparisonSettings
    source_choice: Choice
    outcome_choice: Choice
    gcm: GcmTest
    overlap: Overlap
    cancelling: Heterogeneity
    classical: dict[str, Estimate]
    two_models: TwoModels
    full: bool  # whether the two models are printed and summarised without being asked for again

    @property
    def sources(self) -> tuple[str, ...]:
        """The labels of the two sources. The difference is the second minus the first."""
        return self.survey.source.levels

    @property
    def difference(self) -> float:
        """The adjusted difference in the mean outcome, or NaN if the result is not reliable."""
        return self.gcm.difference.value if self.reliable else np.nan

    @property
    def standard_error(self) -> float:
        """The standard error of the difference."""
        return self.gcm.difference.error if self.reliable else np.nan

    @property
    def p_value(self) -> float:
        """The p-value of the test that there is no difference."""
        return self.gcm.difference.p_value if self.reliable else np.nan

    @property
    def seed(self) -> int:
        """The seed, which gives the same result again."""
        return self.settings.seed

    @property
    def equivalence(self) -> str | None:
        """Whether the 90% interval is inside the margin ("equivalent"), outside ("different") or "undecided"."""
        if (margin := self.settings.margin) is None:
            return None
        lower, upper = self.gcm.difference.interval(0.9)
        if self.smallest_margin < margin:
            return "equivalent"
        return "different" if self.reliable and (lower > margin or upper < -margin) else "undecided"

    @property
    def smallest_margin(self) -> float:
        """The margin beyond which the sources would be found equivalent."""
        return self.gcm.difference.largest(0.9) if self.reliable else np.nan

    @property
    def checks(self) -> list[Check]:
        """The checks that the interval and the p-value rest on, such as the overlap of the sources."""
        measures = [
            ("overlap", self.overlap.shared, LEAST_OVERLAP),
            ("effective rows", self.overlap.effective_rows, FEWEST_EFFECTIVE_ROWS),
        ]
        if self.survey.cluster is not None:
            measures.append(("effective clusters", self.gcm.difference.dof + 1, FEWEST_CLUSTERS))
        if self.survey.kind != "continuous":
            # An outcome that is nearly always the same leaves little to estimate its noise from.
            share = 1 - np.unique(self.survey.outcome.values, return_counts=True)[1].max() / len(self.survey)
            events = share * np.bincount(self.survey.source.values).min()
            measures.append(("rarer outcomes expected in the smaller source", events, FEWEST_EVENTS))
        return [
            Check(name, value, bool(value >= least), f"at least {least}") for name, value, least in measures
        ]

    @cached_property
    def fault(self) -> str | None:
        """The name of the first check that fails, or None."""
        return next((check.name for check in self.checks if not check.passed), None)

    def summary(
        self, level: float = 0.95, *, full: bool | None = None, unchecked: bool = False
    ) -> pd.DataFrame:
        """Tabulate the difference, and then the classical estimates of it.

        Args:
            level: The probability that each interval holds.
            full: Whether to add the two models' bias and cumulative error. By default they are added if any
                of their options was given.
            unchecked: Whether to give numbers even where the checks failed.

        Returns:
            The columns `quantity`, `estimate`, `lower` and `upper`, with NaN if the result is not reliable.
        """
        check_level(level)
        estimates = {"difference": self.gcm.difference} | self.classical
        rows = [(name, each.value, *each.interval(level)) for name, each in estimates.items()]
        table = pd.DataFrame(rows, columns=["quantity", "estimate", "lower", "upper"])
        if self.full if full is None else full:
            table = pd.concat([table, self.two_models.summary(level)], ignore_index=True)
        return self._checked(table, unchecked)

    def tests(self, *, full: bool | None = None, unchecked: bool = False) -> pd.DataFrame:
        """Tabulate the tests of a difference, of differences that cancel and, given a margin, of equivalence.

        Args:
            full: Whether to add the two models' shuffle tests. By default they are added if any of their
                options was given.
            unchecked: Whether to give numbers even where the checks failed.

        Returns:
            The columns `test`, `statistic` and `p_value`.
        """
        difference = self.gcm.difference
        rows = [
            ("difference", difference.statistic, difference.p_value),
            ("cancelling", self.cancelling.statistic, self.cancelling.p_value),
        ]
        if (margin := self.settings.margin) is not None:
            rows.append(("equivalence", difference.largest(0.9), difference.equivalence_p_value(margin)))
        rows += [(name, each.statistic, each.p_value) for name, each in self.classical.items()]
        if self.full if full is None else full:
            rows += [
                (name, getattr(self.two_models, name), p) for name, p in self.two_models.p_values().items()
            ]
        return self._checked(pd.DataFrame(rows, columns=["test", "statistic", "p_value"]), unchecked)

    def learners(self) -> pd.DataFrame:
        """Tabulate each learner that was tried, its cross-validated loss, and whether it was chosen."""
        rows = [
            (column.name, trial.learner.name, trial.loss, trial.error, trial is choice.best)
            for column, choice in (
                (self.survey.outcome, self.outcome_choice),
                (self.survey.source, self.source_choice),
            )
            for trial in choice.trials
        ]
        return pd.DataFrame(rows, columns=["predicts", "learner", "loss", "standard_error", "chosen"])

    def predictions(self) -> pd.DataFrame:
        """Tabulate each row's cross-fitted `chance` of the second source and its `expected` outcome."""
        table = pd.DataFrame({"chance": self.gcm.chance, "expected": self.gcm.expected}, self.survey.index)
        return table.iloc[np.argsort(self.survey.positions)]

    def plot(self, by: str | None = None) -> Figure:
        """Draw both sources' models along a covariate, and their difference with its null bands.

        Args:
            by: The covariate. By default it is the first.

        Returns:
            A matplotlib figure.
        """
        from tailwright.analyses.sources.figures import curves_figure

        return curves_figure(self, by)

    def sections(self) -> list[Section]:
        from tailwright.analyses.sources.report import sections

        return sections(self)

    @property
    def contrast(self) -> str:
        return f"{self.sources[1]} − {self.sources[0]}"

    @property
    def title(self) -> str:
        """The heading of the printed result and of its report."""
        return f"Two sources of {self.survey.outcome.name}: {self.contrast}"

    def _answer(self) -> str:
        first, second = self.sources
        estimate, interval = interval_parts(self.difference, *self.gcm.difference.interval())
        mean = "the probability of" if self.survey.kind == "binary" else "mean"
        given = join_words([str(column.name) for column in self.survey.covariates], most=8)
        finding = "The sources differ" if self.p_value < ALPHA else "No overall difference is detected"
        return (
            f"{finding}: allowing for {given}, {mean} {self.survey.outcome.name} in {second!r} minus that in "
            f"{first!r} is {estimate} (95% interval {interval}; {p_words(self.p_value)})."
        )

    @property
    def verdict(self) -> str:
        """Whether to trust the answer, and why."""
        if self.fault:
            remedy = REMEDIES.get(self.fault, "More rows from the smaller source would help most.")
            return f"Not reliable: {'; '.join(str(check) for check in self.checks if not check.passed)}. {remedy}"
        reliable = f"Reliable: the sources' covariates overlap by {self.overlap.shared:.0%}."
        return " ".join(filter(None, [reliable, self._equivalence_verdict(), self._cancelling_verdict()]))

    def _equivalence_verdict(self) -> str:
        if self.equivalence is None:
            unproven = "Finding no difference does not show agreement: the data allow a difference of up to"
            return (
                f"{unproven} {rounded(self.gcm.difference.largest(0.95))}." if self.p_value >= ALPHA else ""
            )
        interval = interval_parts(self.difference, *self.gcm.difference.interval(0.9))[1]
        finding, where = {
            "equivalent": ("On average the sources are equivalent", "lies inside"),
            "different": ("The sources are not equivalent", "lies outside"),
            "undecided": ("Equivalence is undecided", "crosses"),
        }[self.equivalence]
        return f"{finding}: the 90% interval, {interval}, {where} the margin of ±{self.settings.margin:g}."

    def _cancelling_verdict(self) -> str:
        p_value, where = self.cancelling.p_value, self.cancelling.where
        if np.isnan(p_value):
            return "There are too few rows to test for differences that cancel."
        if p_value < ALPHA:
            return (
                f"The difference varies, so its average hides something: it is {where} ({p_words(p_value)})."
            )
        return f"There is no sign of differences that cancel ({p_words(p_value)})."

    @property
    def notes(self) -> list[str]:  # type: ignore[override]
        """Remarks on the data and on the answer."""
        notes = []
        if self.overlap.unmatched > MANY_UNMATCHED:
            notes.append(
                f"Overlap is poor: {self.overlap.unmatched:.0%} of rows are of a kind that the other source hardly "
                "has. The difference says little about them, and the two models' curves are extrapolated there."
            )
        if self.settings.shuffle == "plain":
            notes.append("A plain shuffle gives false alarms when the sources differ in their covariates.")
        notes += [
            f"The linear models tell apart only the commonest {counted(count, 'label')} of {name!r}; "
            "trees see them all."
            for name, count in self.two_models.features.pooled.items()
        ]
        return [*notes, *self.survey.notes]

    def estimate_tables(self, full: bool | None = None) -> list[tuple[str, pd.DataFrame]]:
        p_values = self.tests(full=full).set_index("test")["p_value"]
        rows = []
        for name, estimate, lower, upper in self.summary(full=full).itertuples(index=False):
            cells = (rounded(estimate), "–") if np.isnan(lower) else interval_parts(estimate, lower, upper)
            scale = ", in logits" if self.settings.scale == "logit" and name in STATISTICS else ""
            p_value = "–" if np.isnan(p_values[name]) else probability(p_values[name])
            meaning = "not determined by these data" if np.isnan(estimate) else MEANINGS[name] + scale
            rows.append((name, *cells, p_value, meaning))
        return [("", pd.DataFrame(rows, columns=["quantity", "estimate", "95% interval", "p", "note"]))]
