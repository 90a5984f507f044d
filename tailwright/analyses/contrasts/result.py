"""The result of `tw.contrast`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tailwright.analyses.contrasts.design import Design
from tailwright.analyses.contrasts.effects import Effect
from tailwright.analyses.result import Analysis
from tailwright.errors import UnreliableFitError
from tailwright.fitting.posterior import DEFAULT_LEVEL
from tailwright.fitting.result import INTERVAL_COLUMNS
from tailwright.models.growth.view import in_words
from tailwright.naming import counted, join_words
from tailwright.reports.numbers import interval_parts, probability, rounded
from tailwright.reports.section import Section
from tailwright.reports.tables import cut_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MEASURES = ("difference", "ratio")
NUMBERS = [*INTERVAL_COLUMNS, "p_negative", "p_positive"]
MOST_IN_ANSWER = 3


@dataclass(frozen=True, eq=False, repr=False)
class Contrast(Analysis):
    """Each treatment against the reference. A difference is treatment minus reference."""

    design: Design
    effects: list[Effect]
    remarks: list[str]  # on the comparison itself
    data_notes: Sequence[str]
    seed: int

    @property
    def notes(self) -> list[str]:  # type: ignore[override]
        return [*self.data_notes, *self.remarks]

    @property
    def title(self) -> str:
        return f"Comparison by {self.design.compare}"

    @property
    def reliable(self) -> bool:
        return not any(effect.doubt for effect in self.effects)

    @property
    def answer(self) -> str:
        """The first quantity, so that the answer is not the luckiest of many."""
        first = [effect for effect in self.effects if effect.quantity == self.effects[0].quantity]
        sentences = " ".join(map(self._sentence, first[:MOST_IN_ANSWER]))
        more = len(first) - MOST_IN_ANSWER
        return f"{sentences} The table has {more:,} more." if more > 0 else sentences

    def _sentence(self, effect: Effect) -> str:
        pair, name = f"{effect.treatment} and {effect.reference}", in_words(effect.quantity)
        if effect.overall is None or effect.doubt:
            return f"No answer on {name} for {pair}: {effect.doubt}."
        estimate, lower, upper, below, above = effect.overall.numbers("difference", DEFAULT_LEVEL)[0]
        ratio = effect.overall.numbers("ratio", DEFAULT_LEVEL)[0, :3]
        difference, interval = interval_parts(estimate, lower, upper)
        size = f"difference {f'{difference} {effect.unit}'.strip()} (95% interval {interval})"
        size += ", ratio {} ({})".format(*interval_parts(*ratio)) if np.isfinite(ratio).all() else ""
        direction = "higher" if above > below else "lower"
        chance = probability(max(below, above))
        if lower > 0 or upper < 0:
            opening = f"{name[0].upper()}{name[1:]} is {direction} with {effect.treatment} than with {effect.reference}"
            return f"{opening} (probability {chance}): {size}."
        leaning = f"the probability that {effect.treatment} is {direction} is {chance}"
        return f"No clear difference in {name} between {pair}: {size}; {leaning}."

    @property
    def verdict(self) -> str:
        effect, unit = max(self.effects, key=lambda effect: sum(effect.counts)), self.design.unit
        treated, reference = effect.counts
        basis = (
            f"{counted(treated, unit)}, each holding both treatments"
            if effect.paired
            else f"{counted(treated, unit)} against {reference:,}"
        )
        doubts = defaultdict(list)
        for each in self.effects:
            if each.doubt:
                doubts[each.doubt].append(self._name(each))
        if not self._has_answers:
            return f"No intervals: {'; '.join(doubts)}."
        listed = "".join(f" No answer on {join_words(names)}: {doubt}." for doubt, names in doubts.items())
        return f"The comparison rests on {basis}, and allows for variation between them.{listed}"

    @property
    def _has_answers(self) -> bool:
        return not all(effect.doubt for effect in self.effects)

    def _name(self, effect: Effect) -> str:
        return (
            f"{effect.quantity} ({effect.treatment})" if len(self.design.treatments) > 2 else effect.quantity
        )

    def summary(self, level: float = DEFAULT_LEVEL, *, unchecked: bool = False) -> pd.DataFrame:
        """A difference and a ratio for each treatment and quantity, in the mean over substrates.

        A row that is not reliable has NaN, unless `unchecked`.
        """

        def numbers(effect: Effect, measure: str) -> np.ndarray:
            if effect.overall and (unchecked or not effect.doubt):
                return effect.overall.numbers(measure, level)[0]
            return np.full(len(NUMBERS), np.nan)

        rows = [
            (
                *(e.treatment, e.reference, measure, e.quantity, *numbers(e, measure)),
                *(*e.means, *e.counts, e.unit if measure == "difference" else "", not e.doubt, _note(e)),
            )
            for e in self.effects
            for measure in MEASURES
        ]
        details = [
            "treatment_mean",
            "reference_mean",
            "treatment_n",
            "reference_n",
            "unit",
            "reliable",
            "note",
        ]
        return pd.DataFrame(
            rows, columns=["treatment", "reference", "measure", "quantity", *NUMBERS, *details]
        )

    def substrates(self, level: float = DEFAULT_LEVEL, *, unchecked: bool = False) -> pd.DataFrame:
        """The same for each substrate, shrunk toward what the others show."""
        rows = [
            (e.treatment, e.reference, substrate, measure, e.quantity, *numbers)
            for e in self.effects
            if e.by_substrate and (unchecked or not e.doubt)
            for measure in MEASURES
            for substrate, numbers in zip(e.substrates, e.by_substrate.numbers(measure, level), strict=True)
        ]
        return pd.DataFrame(
            rows, columns=["treatment", "reference", "substrate", "measure", "quantity", *NUMBERS]
        )

    def joined(self, other: Contrast) -> Contrast:
        """With the effects of another contrast of the same treatments, such as that of the plates' indices."""
        order = self.design.treatments
        effects = sorted([*self.effects, *other.effects], key=lambda effect: order.index(effect.treatment))
        return replace(self, effects=effects, remarks=list(dict.fromkeys([*self.remarks, *other.remarks])))

    def plot(self) -> Figure:
        """Differences, overall and (for two treatments, or the first) by substrate."""
        from tailwright.analyses.contrasts.figures import contrast_forest

        if not self._has_answers:
            raise UnreliableFitError(self.verdict)
        wide, narrow = (
            pd.concat([self.summary(level), self.substrates(level)]) for level in (DEFAULT_LEVEL, 0.5)
        )
        return contrast_forest(wide, narrow, self.design.across or "")

    def tables(self) -> list[tuple[str, pd.DataFrame]]:
        return [(f"Against {self.design.treatments[0]}, with 95% intervals", cut_table(self._table()))]

    def _table(self) -> pd.DataFrame:
        def cells(effect: Effect) -> list[str]:
            if effect.overall is None or effect.doubt:
                return ["–"] * 3
            rows = [effect.overall.numbers(measure, DEFAULT_LEVEL)[0] for measure in MEASURES]
            given = ["–" if np.isnan(row[0]) else "{} ({})".format(*interval_parts(*row[:3])) for row in rows]
            return [*given, probability(rows[0][-1])]

        rows = [
            (e.treatment, e.quantity, *map(rounded, e.means), *cells(e), e.unit, _lacking(e))
            for e in self.effects
        ]
        columns = ["treatment", "quantity", "mean", "reference mean", *MEASURES, "P(higher)", "unit"]
        return pd.DataFrame(rows, columns=[*columns, "no value in"])

    def figures(self) -> dict[str, tuple[str, Figure]]:
        """Each figure by a short name, after its caption."""
        caption = "Treatment minus reference: medians with 50% and 95% intervals."
        return {"contrasts": (caption, self.plot())} if self._has_answers else {}

    def section(self) -> Section:
        """The findings, as one part of a larger report."""
        notes = pd.DataFrame(
            [(self._name(e), _note(e)) for e in self.effects if _note(e)], columns=["quantity", "note"]
        )
        tables = [(self.tables()[0][0], self._table()), ("", notes)]
        return Section(
            self.title, [self.verdict, " ".join(self.remarks)], list(self.figures().values()), tables
        )

    def methods(self) -> str:
        unit, across = self.design.unit, self.design.across
        shrinking = (
            f" Each {across} was regressed on those means, with its own residual variance and its own departure "
            "from the common effect, both shrunk toward the others'."
        )
        return (
            f"The unit of replication was the {unit}. Each one's mean was taken as normal about its treatment's, "
            f"with its measurements' own variance plus a variance between {unit}s that may differ by treatment. "
            f"Means had flat priors, and the total spread a log-uniform one.{shrinking if across else ''} "
            "Variances were integrated out on grids. "
            f"Intervals are not adjusted for the number of comparisons. The seed was {self.seed}."
        )

    def sections(self) -> list[Section]:
        return [
            replace(self.section(), title="Estimates", paragraphs=()),
            Section("Methods", [self.methods()]),
        ]


def _note(effect: Effect) -> str:
    doubt = [f"{effect.doubt[0].upper()}{effect.doubt[1:]}."] if effect.doubt else []
    return " ".join([*doubt, *effect.notes])


def _lacking(effect: Effect) -> str:
    return "{:,} and {:,} wells".format(*effect.lacking) if any(effect.lacking) else ""
