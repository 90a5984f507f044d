"""What `compare_sources` returns."""

from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd

from tailwright.analyses.checked import Checked
from tailwright.analyses.sources import words
from tailwright.analyses.sources.estimate import Estimate
from tailwright.analyses.sources.features import Features
from tailwright.analyses.sources.gcm_test import Headline
from tailwright.analyses.sources.heterogeneity import Cancelling
from tailwright.analyses.sources.learners import Learner, Target
from tailwright.analyses.sources.overlap import Overlap
from tailwright.analyses.sources.selection import Choice
from tailwright.analyses.sources.settings import Settings
from tailwright.analyses.sources.shuffles import shuffles_clusters
from tailwright.analyses.sources.survey import Survey
from tailwright.analyses.sources.two_models import TwoModels
from tailwright.checks import Check
from tailwright.fitting.posterior import check_level
from tailwright.reports.section import Section

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LEAST_OVERLAP = 0.2
FEWEST_EFFECTIVE_ROWS = 30
FEWEST_CLUSTERS = 15
FEWEST_EVENTS = 10


@dataclass(frozen=True, repr=False, eq=False)
class SourceComparison(Checked):
    """The difference between two sources, its tests, and the comparison of a model for each."""

    words: ClassVar[ModuleType] = words
    software = ("NumPy", "SciPy", "LightGBM", "scikit-learn")

    survey: Survey
    settings: Settings
    features: Features
    target: Target
    source_choice: Choice
    outcome_choice: Choice
    model_learners: tuple[Learner, Learner]
    headline: Headline
    overlap: Overlap
    cancelling: Cancelling
    classical: dict[str, Estimate]
    full: bool  # whether the two models are printed and summarised without being asked for again

    @property
    def sources(self) -> tuple[str, ...]:
        """The difference is the second minus the first."""
        return self.survey.source.levels

    @property
    def difference(self) -> float:
        return self.headline.difference.value if self.reliable else np.nan

    @property
    def standard_error(self) -> float:
        return self.headline.difference.error if self.reliable else np.nan

    @property
    def p_value(self) -> float:
        return self.headline.difference.p_value if self.reliable else np.nan

    @property
    def seed(self) -> int:
        return self.settings.seed

    @property
    def equivalence(self) -> str | None:
        """Whether the 90% interval is inside the margin ("equivalent"), outside ("different") or "undecided"."""
        if (margin := self.settings.margin) is None:
            return None
        lower, upper = self.headline.difference.interval(0.9)
        if self.smallest_margin < margin:
            return "equivalent"
        return "different" if self.reliable and (lower > margin or upper < -margin) else "undecided"

    @property
    def smallest_margin(self) -> float:
        """Any wider margin would find the sources equivalent."""
        return self._reach if self.reliable else np.nan

    @property
    def _reach(self) -> float:
        return max(map(abs, self.headline.difference.interval(0.9)))

    @cached_property
    def two_models(self) -> TwoModels:
        return TwoModels(
            self.survey, self.features, self.target, self.model_learners, self.headline.chance, self.settings
        )

    @property
    def shuffles_clusters(self) -> bool:
        return shuffles_clusters(self.survey)

    @property
    def checks(self) -> list[Check]:
        """What the interval and the p-value rest on."""
        measures = [
            ("overlap", self.overlap.shared, LEAST_OVERLAP),
            ("effective rows", self.overlap.effective_rows, FEWEST_EFFECTIVE_ROWS),
        ]
        if self.survey.cluster is not None:
            measures.append(("effective clusters", self.headline.difference.freedom + 1, FEWEST_CLUSTERS))
        if self.survey.kind != "continuous":
            # An outcome that is nearly always the same leaves little to estimate its noise from.
            share = 1 - np.unique(self.target.values, return_counts=True)[1].max() / len(self.survey)
            events = share * np.bincount(self.survey.source.values).min()
            measures.append(("rarer outcomes expected in the smaller source", events, FEWEST_EVENTS))
        return [
            Check(name, value, bool(value >= least), f"at least {least}") for name, value, least in measures
        ]

    @cached_property
    def fault(self) -> str | None:
        return next((check.name for check in self.checks if not check.passed), None)

    @property
    def notes(self) -> list[str]:  # type: ignore[override]
        return [*words.cautions(self), *self.survey.notes]

    def summary(
        self, level: float = 0.95, *, full: bool | None = None, unchecked: bool = False
    ) -> pd.DataFrame:
        """The difference, then the classical estimates. `full` adds the two models' bias and cumulative error.

        All are NaN if the result is not reliable, unless `unchecked`.
        """
        check_level(level)
        estimates = {"difference": self.headline.difference} | self.classical
        rows = [(name, each.value, *each.interval(level)) for name, each in estimates.items()]
        table = pd.DataFrame(rows, columns=["quantity", "estimate", "lower", "upper"])
        if self._in_full(full):
            table = pd.concat([table, self.two_models.summary(level)], ignore_index=True)
        return self._checked(table, unchecked)

    def tests(self, *, full: bool | None = None, unchecked: bool = False) -> pd.DataFrame:
        """`test`, `statistic` and `p_value`. `full` adds the two models' shuffle tests."""
        difference = self.headline.difference
        rows = [
            ("difference", difference.statistic, difference.p_value),
            ("cancelling", self.cancelling.statistic, self.cancelling.p_value),
        ]
        if (margin := self.settings.margin) is not None:
            rows.append(("equivalence", self._reach, difference.equivalence_p_value(margin)))
        rows += [(name, each.statistic, each.p_value) for name, each in self.classical.items()]
        if self._in_full(full):
            rows += [
                (name, getattr(self.two_models, name), p) for name, p in self.two_models.p_values().items()
            ]
        return self._checked(pd.DataFrame(rows, columns=["test", "statistic", "p_value"]), unchecked)

    def learners(self) -> pd.DataFrame:
        """Each learner that was tried, its cross-validated loss, and whether it was chosen for the difference."""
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
        """The cross-fitted `chance` of the second source and `expected` outcome, under the rows' own labels."""
        table = pd.DataFrame(
            {"chance": self.headline.chance, "expected": self.headline.expected}, self.survey.index
        )
        return table.iloc[np.argsort(self.survey.positions)]

    def plot(self, by: str | None = None) -> Figure:
        """Both models along a covariate (the first, unless named), and their difference with its null bands."""
        from tailwright.analyses.sources.figures import curves_figure

        return curves_figure(self, by)

    def sections(self) -> list[Section]:
        from tailwright.analyses.sources.sections import sections

        return sections(self)

    def _in_full(self, asked: bool | None) -> bool:
        return self.full if asked is None else asked
