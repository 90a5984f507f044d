"""All that the growth command finds out, as text, tables, figures and a report."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from tailwright.analyses.conditions.result import Conditions
from tailwright.analyses.contrasts.of_curves import SHELF_LIFE
from tailwright.analyses.contrasts.result import Contrast
from tailwright.analyses.growth_study.thresholds import threshold_section
from tailwright.analyses.indices.result import PlateIndices
from tailwright.analyses.labels import constant_columns
from tailwright.data.columns.curves import CurveColumns
from tailwright.data.plates.controls import Controls
from tailwright.files import replacing
from tailwright.fitting.command import with_units, write_csv
from tailwright.fitting.words import batch_content
from tailwright.models.growth.fit import GrowthBatch
from tailwright.models.growth.view import GrowthView, ranking_section
from tailwright.reports.content import Content
from tailwright.reports.section import Section, Tone, Verdict
from tailwright.reports.tables import lead_and_tables

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_NOTES = 30
ALWAYS_WRITTEN = ("summary", "status", "fitted_curves", "empirical_areas")
NO_LABELS = ("signal", "saturated", "control", "is_control")


@dataclass
class Study:
    table: pd.DataFrame  # the readings, less their controls
    columns: CurveColumns
    controls: Controls | None
    threshold: float | None
    at: float | None
    indices: PlateIndices | None
    batch: GrowthBatch | None = None
    unfitted: PlateIndices | None = None  # in its place, where there are too few reads
    ranking: pd.DataFrame | None = None
    conditions: Conditions | None = None
    contrast: Contrast | None = None
    classes: Contrast | None = None  # of each class of substrate
    treatment: str | None = None  # the column of treatments, if each plate has one

    @property
    def _leader(self) -> Conditions | Contrast | None:
        """Doses and shelf lives are told by the conditions, and anything else by the contrast."""
        found = self.conditions
        if found and found.reliable and (found.dose or found.leading.name == SHELF_LIFE):
            return found
        return self.contrast

    @property
    def finding(self) -> str:
        """What the study leads with, beyond how many curves grew."""
        if self._leader:
            return self._leader.answer
        sentences = [self._threshold_section.paragraphs[0]] if self._threshold_section else []
        return " ".join([*sentences, *([self.indices.answer] if self.indices else [])])

    def details(self) -> Iterator[str]:
        """What is printed beside the finding."""
        if found := self.conditions:
            yield lead_and_tables([found.verdict], found.tables())
        if compared := self.contrast:
            tables = compared.tables() if self._leader is compared else []
            verdicts = [] if found and found.verdict == compared.verdict else [compared.verdict]
            yield lead_and_tables([*verdicts, *compared.remarks], tables)
        if self.batch:
            content = self.batch.content(thorough=True)
            yield (replace(content, tables=[]) if self.conditions else content).text(MOST_NOTES)
        else:
            yield "\n".join(self.table.attrs["notes"][:MOST_NOTES])
        if self.batch and self.ranking is not None:
            yield ranking_section(self.ranking, self.batch.model.kind).paragraphs[0]
        if self.indices and self._leader:
            yield self.indices.answer

    def writers(self, formats: Sequence[str], save: bool) -> dict[str, Callable[[Path], object]]:
        writers: dict[str, Callable[[Path], object]] = {
            f"{name}.csv": partial(write_csv, table)
            for name, table in self._tables().items()
            if table is not None and (len(table) or name in ALWAYS_WRITTEN)
        }
        for name, figure in self._figures().items() if formats else ():
            writers |= {f"figures/{name}.{kind}": partial(_save, figure, kind) for kind in formats}
        return (
            writers
            | {"report.html": self.report}
            | ({"fits.nc": self.batch.save} if save and self.batch else {})
        )

    def _tables(self) -> dict[str, pd.DataFrame | None]:
        tables: dict[str, pd.DataFrame | None] = {}
        if batch := self.batch:
            tables = {
                "summary": self._summary(batch),
                "status": batch.status(),
                "fitted_curves": batch.curves(),
            }
            tables |= {"empirical_areas": batch.areas(), "curve_comparison": self.ranking}
        elif unfitted := self.unfitted:
            tables["summary"] = (self.indices or self.conditions or unfitted).summary()
            tables["empirical_areas"] = unfitted.areas() if unfitted.has_areas else None
        if indices := self.indices:
            tables |= {"indices": indices.summary(), "class_indices": indices.by_class()}
            tables["ordination"] = indices.ordination(self.at) if indices.can_ordinate(self.at) else None
        if found := self.conditions:
            tables |= {"conditions": found.summary(), "doses": found.doses() if found.dose else None}
        if compared := self.contrast:
            tables |= {"contrasts": compared.summary(), "substrate_contrasts": compared.substrates()}
        return tables | {"class_contrasts": self.classes.summary() if self.classes else None}

    @cached_property
    def _times(self) -> pd.DataFrame | None:
        """Each curve's time to the threshold."""
        if self.batch is None or self.threshold is None:
            return None
        return self.batch.time_to(self.threshold).assign(
            unit=next(iter(self.batch.fits.values())).units["lag"]
        )

    @cached_property
    def _threshold_section(self) -> Section | None:
        if self.batch is None or self._times is None or self.threshold is None:
            return None
        return threshold_section(self.batch, self._times, self.threshold)

    def _summary(self, batch: GrowthBatch) -> pd.DataFrame:
        """With each curve's labels, from the map or the table, after our own columns."""
        summary = with_units(batch)
        if self._times is not None:
            summary = pd.concat([summary, self._times.reindex(columns=summary.columns)], ignore_index=True)
            summary = summary.iloc[summary.groupby(batch.by, sort=False).ngroup().argsort(kind="stable")]
        ours = [*batch.by, self.columns.time, self.columns.response, *NO_LABELS]
        curves = self.table.groupby(batch.by, sort=False, observed=True).ngroup().to_numpy()
        labels = constant_columns(self.table.drop(columns=ours, errors="ignore"), [curves])
        labels = labels.rename(columns={name: f"{name} (given)" for name in summary})
        rows = summary.groupby(batch.by, sort=False).ngroup().to_numpy()
        return summary.reset_index(drop=True).join(labels.reindex(rows).reset_index(drop=True))

    def report(self, path: Path) -> Path:
        sections = list(self._sections())
        if self.batch:
            content = batch_content(self.batch, True, sections, controls=self.controls)
            if self.conditions:  # whose table says more than the batch's overview
                own = content.sections
                content = replace(content, sections=lambda: list(own())[1:])
        else:
            notes, software = self.table.attrs["notes"], PlateIndices.software
            content = Content("Plates", "", Verdict("", Tone.GOOD), notes, (), lambda: sections, software)
        if leader := self._leader:
            verdict = Verdict(leader.verdict, Tone.GOOD if leader.reliable else Tone.DOUBTFUL)
            content = replace(content, title=leader.title, verdict=verdict + content.verdict)
        elif self.indices and not self.batch:
            content = replace(content, verdict=Verdict(self.indices.verdict, Tone.GOOD))
        return replace(content, answer=f"{self.finding} {content.answer}".strip()).write(path)

    def _sections(self) -> Iterator[Section]:
        colour = [self.indices.section(self.treatment, self.at)] if self.indices else []
        if self.classes:
            colour.append(self.classes.section("Classes of substrate", with_figure=False))
        compared = [each.section() for each in (self.conditions, self.contrast) if each]
        yield from [*compared, *colour] if self.threshold is not None else [*colour, *compared]
        if self._threshold_section:
            yield self._threshold_section
        if self.batch and self.ranking is not None:
            yield ranking_section(self.ranking, self.batch.model.kind)
        if methods := [each.methods() for each in (self.conditions, self.contrast, self.indices) if each]:
            yield Section("How the experiment was analysed", methods)

    def _figures(self) -> dict[str, Figure]:
        captioned = self.indices.figures(self.treatment, self.at) if self.indices else {}
        for each in (self.conditions, self.contrast):
            captioned |= each.figures() if each else {}
        sheets = GrowthView().batch_figures(self.batch, controls=self.controls) if self.batch else ()
        captioned |= {f"curves-{number}": sheet for number, sheet in enumerate(sheets, 1)}
        return {name: figure for name, (_, figure) in captioned.items()}


def _save(figure: Figure, kind: str, path: Path) -> None:
    from tailwright.reports.style import save_figure

    with replacing(path) as temporary:
        save_figure(figure, temporary, kind)
