"""The result of `tw.conditions`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tailwright.analyses.conditions import words
from tailwright.analyses.conditions.curves import mean_curve
from tailwright.analyses.conditions.doses import (
    HALVED,
    DoseFactor,
    DoseResponse,
    dose_response,
    lowest_without_growth,
)
from tailwright.analyses.conditions.means import ConditionMean
from tailwright.analyses.contrasts.design import Condition, Design
from tailwright.analyses.contrasts.effects import Effect, estimate_effect
from tailwright.analyses.contrasts.measures import Measure
from tailwright.analyses.contrasts.of_curves import SHELF_LIFE
from tailwright.analyses.indices.result import PlateIndices
from tailwright.analyses.result import Analysis
from tailwright.errors import DataError
from tailwright.fitting.posterior import DEFAULT_LEVEL
from tailwright.fitting.result import INTERVAL_COLUMNS
from tailwright.models.growth.fit import GrowthBatch
from tailwright.models.growth.terms import Term, lag_in_words
from tailwright.naming import join_words
from tailwright.reports.section import Section
from tailwright.reports.tables import cut_table, keyed
from tailwright.seeds import generator_for

if TYPE_CHECKING:
    from matplotlib.figure import Figure

GAIN = "time_gained"
UNKNOWN = (np.nan, np.nan, np.nan)


@dataclass(frozen=True, eq=False, repr=False)
class Conditions(Analysis):
    """The result of `tw.conditions`: each condition's means. The first quantity gives the answer."""

    source: GrowthBatch | PlateIndices
    measures: dict[str, Measure]
    means: dict[str, dict[Condition, ConditionMean]]  # by quantity
    dose: DoseFactor | None
    seed: int

    @property
    def design(self) -> Design:
        return next(iter(self.measures.values())).design

    @property
    def design_of_wells(self) -> Design:
        """Indices, whose design is one of plates, may lead the quantities of curves but never follow them."""
        return next(reversed(self.measures.values())).design

    @property
    def order(self) -> list[Condition]:
        """Each series of doses together, or else each treatment after its reference."""
        return (
            [own for series in self.dose.series for own in series.conditions]
            if self.dose
            else [*self.design.wells]
        )

    @property
    def leading(self) -> Term:
        return next(iter(self.measures.values())).term

    @property
    def remarks(self) -> list[str]:
        return list(
            dict.fromkeys(n for own in self.measures.values() for n in (*own.design.notes, *own.notes))
        )

    @property
    def notes(self) -> list[str]:  # type: ignore[override]
        """Remarks on the data and on the answer."""
        return [*self.source.notes, *self.remarks]

    @property
    def title(self) -> str:
        """The heading of the printed result and of its report."""
        return f"Growth by {join_words(self.design.factors)}"

    @property
    def reliable(self) -> bool:
        """Whether the first quantity has intervals."""
        return any(mean.bracket for mean in self.means[self.leading.name].values())

    @property
    def answer(self) -> str:
        """The answer in a sentence."""
        return words.answer(self)

    @property
    def verdict(self) -> str:
        """Whether to trust the answer, and why."""
        return words.verdict(self)

    @cached_property
    def gains(self) -> dict[Condition, Effect]:
        """Each treatment's shelf life less its reference's."""
        if (measure := self.measures.get(SHELF_LIFE)) is None:
            return {}
        treated = [own for own in measure.wells if own != self.design.reference_of(own)]
        return {condition: estimate_effect(measure, condition, self.seed) for condition in treated}

    def gain(self, condition: Condition, level: float = DEFAULT_LEVEL) -> tuple[float, float, float]:
        effect = self.gains.get(condition)
        return (
            effect.overall.difference.numbers(level)
            if effect and effect.overall and not effect.doubt
            else UNKNOWN
        )

    @cached_property
    def responses(self) -> dict[str, list[DoseResponse]]:
        """For each quantity, its response in each series of doses."""
        return {
            name: [
                dose_response(
                    own, means, name in HALVED, generator_for(self.seed, ("doses", name, *own.others))
                )
                for own in (self.dose.series if self.dose else ())
            ]
            for name, means in self.means.items()
            if name != "grew"
        }

    def summary(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Tabulate each condition's means. With a threshold, "time_gained" is the gain over the reference.

        Args:
            level: The probability that each interval holds.

        Returns:
            The factors, `quantity`, `estimate`, `lower`, `upper`, `unit`, `replicates` and a `note`. A bound
            has no estimate, and one infinite limit.
        """
        conditions, rows = [], []
        for condition in self.order:
            for row in self._rows(condition, level):
                conditions.append(condition)
                rows.append(row)
        columns = ["quantity", *INTERVAL_COLUMNS, "unit", "replicates", "note"]
        return keyed(
            pd.DataFrame(conditions, columns=self.design.factors), pd.DataFrame(rows, columns=columns)
        )

    def _rows(self, condition: Condition, level: float) -> Iterator[tuple]:
        for name, means in self.means.items():
            mean, unit = means.get(condition, ConditionMean()), self.measures[name].term.unit
            yield (
                name,
                *mean.numbers(level),
                unit,
                len(mean.replicates),
                " ".join([*mean.cautions, *mean.notes]),
            )
            if name == SHELF_LIFE and (effect := self.gains.get(condition)):
                yield GAIN, *self.gain(condition, level), unit, effect.counts[0], effect.note

    def doses(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Tabulate what each series of doses shows.

        Args:
            level: The probability that each interval holds.

        Returns:
            Rows whose `measure` is "mic", or a quantity's "trend" or "half_effect_dose". The limits of the
            minimum inhibitory concentration are the tested doses between which it lies. The trend is the
            change from one dose to the next.
        """
        if self.dose is None:
            raise DataError("No factor holds doses, which takes three or more different numbers.")
        rows = []
        for place, series in enumerate(self.dose.series):
            if "grew" in self.means:
                numbers, notes = lowest_without_growth(series, self.measures["grew"])
                rows.append((series.others, ("mic", "grew", *numbers, self.dose.unit, " ".join(notes))))
            for name, responses in self.responses.items():
                own, unit = responses[place], self.measures[name].term.unit
                note, trend = (
                    " ".join([*own.cautions, *own.notes]),
                    own.trend.numbers(level) if own.trend else UNKNOWN,
                )
                if name in HALVED:
                    rows.append(
                        (
                            series.others,
                            ("half_effect_dose", name, *own.half_effect(level), self.dose.unit, note),
                        )
                    )
                rows.append((series.others, ("trend", name, *trend, unit, note)))
        table = pd.DataFrame(
            [row for _, row in rows], columns=["measure", "quantity", *INTERVAL_COLUMNS, "unit", "note"]
        )
        return keyed(pd.DataFrame([others for others, _ in rows], columns=self.dose.others), table)

    def plot(self) -> Figure:
        """Draw each condition's curve and band over its readings, in panels by any second factor."""
        from tailwright.analyses.conditions.figures import curves_figure

        if isinstance(self.source, PlateIndices):  # these have no curves
            return self.plot_quantities()
        design, results, curves = self.design_of_wells, list(self.source.results.values()), {}
        for condition, rows in design.wells.items():
            fitted = [row for row in rows if not isinstance(results[row], str)]
            units = design.table["unit"].to_numpy()[fitted]
            curves[condition] = mean_curve([results[row] for row in fitted], units, bool(design.across))
        threshold = self.measures[SHELF_LIFE].threshold if SHELF_LIFE in self.measures else None
        return curves_figure(self, curves, next(iter(self.source.fits.values())), threshold)

    def plot_quantities(self) -> Figure:
        """Draw each quantity by condition, with its 95% interval and its replicates."""
        from tailwright.analyses.conditions.quantity_figure import quantities_figure

        return quantities_figure(self)

    def figures(self) -> dict[str, tuple[str, Figure]]:
        """Each figure by a short name, after its caption."""
        figures = {}
        if isinstance(self.source, GrowthBatch):
            figures["conditions"] = words.curves_caption(self), self.plot()
        return figures | {"quantities": (words.quantities_caption(self), self.plot_quantities())}

    def tables(self) -> list[tuple[str, pd.DataFrame]]:
        return [(title, cut_table(table)) for title, table in words.tables(self) if title]

    @property
    def _definitions(self) -> list[str]:
        if isinstance(self.source, GrowthBatch) and "lag" in self.means:
            return [lag_in_words(self.source.model.on_log_scale)]
        return []

    def section(self) -> Section:
        """The findings, as one part of a larger report."""
        return Section(
            "Conditions",
            [*self._definitions, *self.remarks],
            list(self.figures().values()),
            words.tables(self),
        )

    def methods(self) -> str:
        """Describe the method in a paragraph, as the report does."""
        return words.methods(self)

    def sections(self) -> list[Section]:
        estimates = Section("Estimates", self._definitions, list(self.figures().values()), words.tables(self))
        return [estimates, Section("Methods", [self.methods()])]
