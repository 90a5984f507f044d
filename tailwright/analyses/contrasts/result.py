"""The result of `tw.contrast`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tailwright.analyses.contrasts import words
from tailwright.analyses.contrasts.design import Design
from tailwright.analyses.contrasts.effects import Effect
from tailwright.analyses.result import Analysis
from tailwright.errors import UnreliableFitError
from tailwright.fitting.posterior import DEFAULT_LEVEL
from tailwright.fitting.result import INTERVAL_COLUMNS
from tailwright.fitting.words import MAX_PAGE_ROWS
from tailwright.naming import counted, join_words
from tailwright.reports.numbers import probability, rounded, with_interval
from tailwright.reports.section import Section
from tailwright.reports.tables import cut_table, keyed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MEASURES = ("difference", "ratio")
NUMBERS = [*INTERVAL_COLUMNS, "p_negative", "p_positive"]


@dataclass(frozen=True, eq=False, repr=False)
class Contrast(Analysis):
    """The result of `tw.contrast`. Each difference is a treatment minus the reference."""

    design: Design
    effects: list[Effect]
    remarks: list[str]  # on the comparison itself
    data_notes: Sequence[str]
    seed: int

    @property
    def notes(self) -> list[str]:  # type: ignore[override]
        """Remarks on the data and on the answer."""
        return [*self.data_notes, *self.remarks]

    @property
    def title(self) -> str:
        """The heading of the printed result and of its report."""
        return f"Comparison by {join_words(self.design.factors)}"

    @property
    def reliable(self) -> bool:
        """Whether every comparison that applies has an interval that can be trusted."""
        return self._has_answers and not any(effect.doubt and effect.applies for effect in self.effects)

    @property
    def answer(self) -> str:
        """The answer in a sentence. It is on the first quantity, so that it is not the luckiest of many."""
        first = [effect for effect in self.effects if effect.quantity == self.effects[0].quantity]
        return words.main_finding(first, self.design)

    @property
    def verdict(self) -> str:
        """Whether to trust the answer, and why."""
        doubts = defaultdict(list)
        for each in self.effects:
            if each.doubt and (each.applies or not self._has_answers):
                doubts[each.doubt].append(self._name(each))
        if not self._has_answers:
            return f"No intervals: {'; '.join(doubts)}."
        listed = "".join(f" No answer on {join_words(names)}: {doubt}." for doubt, names in doubts.items())
        if self.design.is_unreplicated:
            return words.ONE_BATCH + listed
        effect, unit = max(self.effects, key=lambda effect: sum(effect.counts)), self.design.unit
        treated, reference = effect.counts
        basis = (
            f"{counted(treated, unit)}, each holding both treatments"
            if effect.paired
            else f"{counted(treated, unit)} against {reference:,}"
        )
        return f"The comparison rests on {basis}, and allows for variation between them.{listed}"

    @property
    def _has_answers(self) -> bool:
        return not all(effect.doubt for effect in self.effects)

    def _name(self, effect: Effect) -> str:
        is_one_of_many = len(self.design.wells) > 2
        return f"{effect.quantity} ({', '.join(effect.condition)})" if is_one_of_many else effect.quantity

    def _keyed(self, rows: list[tuple[Effect, tuple]], columns: list[str]) -> pd.DataFrame:
        """After the other factors, if there are any."""
        others = pd.DataFrame([effect.condition[1:] for effect, _ in rows], columns=self.design.factors[1:])
        return keyed(others, pd.DataFrame([row for _, row in rows], columns=columns))

    def summary(self, level: float = DEFAULT_LEVEL, *, unchecked: bool = False) -> pd.DataFrame:
        """Tabulate a difference and a ratio for each treatment and quantity, in the mean over substrates.

        Args:
            level: The probability that each interval holds.
            unchecked: Whether to give numbers even where the checks failed.

        Returns:
            Each estimate with its interval, the probability of each sign, and the means and counts behind it.
            A row that is not reliable has NaN. A bound has no estimate, and one infinite limit.
        """

        def row(effect: Effect, measure: str) -> tuple:
            numbers = np.full(len(NUMBERS), np.nan)
            if effect.overall and (unchecked or not effect.doubt):
                numbers = effect.overall.numbers(measure, level)
            unit = effect.term.unit if measure == "difference" else ""
            names = effect.treatment, effect.reference, measure, effect.quantity
            return *names, *numbers, *effect.means, *effect.counts, unit, not effect.doubt, effect.note

        columns = ["treatment", "reference", "measure", "quantity", *NUMBERS]
        columns += [
            "treatment_mean",
            "reference_mean",
            "treatment_n",
            "reference_n",
            "unit",
            "reliable",
            "note",
        ]
        return self._keyed([(e, row(e, measure)) for e in self.effects for measure in MEASURES], columns)

    def substrates(self, level: float = DEFAULT_LEVEL, *, unchecked: bool = False) -> pd.DataFrame:
        """Tabulate the differences and ratios for each substrate, shrunk toward what the others show.

        Args:
            level: The probability that each interval holds.
            unchecked: Whether to give numbers even where the checks failed.

        Returns:
            A row for each treatment, quantity, measure and substrate.
        """
        rows = [
            (e, (e.treatment, e.reference, substrate, measure, e.quantity, *gap.numbers(measure, level)))
            for e in self.effects
            if unchecked or not e.doubt
            for measure in MEASURES
            for substrate, gap in e.by_substrate.items()
        ]
        return self._keyed(rows, ["treatment", "reference", "substrate", "measure", "quantity", *NUMBERS])

    def plot(self) -> Figure:
        """Draw the differences, both overall and, for the first treatment, by substrate."""
        from tailwright.analyses.contrasts.figures import contrast_forest

        if not self._has_answers:
            raise UnreliableFitError(self.verdict)
        return contrast_forest(self.effects, self.design.across or "")

    def tables(self) -> list[tuple[str, pd.DataFrame]]:
        return [(self._table_title, cut_table(self._table().drop(columns="note")))]

    @property
    def _table_title(self) -> str:
        return (
            f"Against {words.name_level(self.design.compare, self.design.treatments[0])}, with 95% intervals"
        )

    def _table(self) -> pd.DataFrame:
        def row(effect: Effect) -> tuple:
            cells = ["–"] * 3
            if effect.overall and not effect.doubt:
                cells = [with_interval(*effect.overall.numbers(name, DEFAULT_LEVEL)[:3]) for name in MEASURES]
                cells.append(probability(effect.overall.difference.signs[1]))
            means = map(rounded, effect.means)
            return effect.treatment, effect.quantity, *means, *cells, effect.term.spoken, effect.note

        columns = ["treatment", "quantity", "mean", "reference mean", *MEASURES, "P(higher)", "unit", "note"]
        return self._keyed([(effect, row(effect)) for effect in self.effects], columns)

    def figures(self) -> dict[str, tuple[str, Figure]]:
        """Each figure by a short name, after its caption."""
        caption = "Treatment minus reference: medians with 50% and 95% intervals."
        return {"contrasts": (caption, self.plot())} if self._has_answers else {}

    def section(self, title: str = "", with_figure: bool = True) -> Section:
        """The findings, as one part of a larger report."""
        tables = [(self._table_title, cut_table(self._table(), MAX_PAGE_ROWS))]
        figures = list(self.figures().values()) if with_figure else []
        return Section(title or self.title, [self.answer, self.verdict, *self.remarks], figures, tables)

    def methods(self) -> str:
        """Describe the method in a paragraph, as the report does."""
        across = self.design.across
        shrinking = (
            f" Each {across} was regressed on those means, with its own residual variance and its own departure "
            "from the common effect, both shrunk toward the others'."
        )
        return (
            f"{words.hierarchy_in_words(self.design)}{shrinking if across else ''} Each contrast used only its own two "
            f"treatments. Intervals are not adjusted for the number of comparisons. The seed was {self.seed}."
        )

    def sections(self) -> list[Section]:
        return [
            replace(self.section(), title="Estimates", paragraphs=()),
            Section("Methods", [self.methods()]),
        ]
