"""`tailwright growth`."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from tailwright.analyses.contrasts import Contrast, contrast
from tailwright.analyses.contrasts.design import read_design
from tailwright.analyses.indices import PlateIndices, plate_indices
from tailwright.analyses.indices.formulas import NAMES as INDEX_NAMES
from tailwright.data.columns.curves import CurveColumns
from tailwright.data.columns.labels import column_like
from tailwright.data.plates import read_plates
from tailwright.data.plates.controls import Controls, marks_controls, split_controls
from tailwright.errors import DataError, worded
from tailwright.files import replacing
from tailwright.fitting.api import fit_each
from tailwright.fitting.command import (
    Write,
    batch_settings,
    file_settings,
    refuse_if_none_fitted,
    with_units,
    write_csv,
)
from tailwright.fitting.words import batch_content
from tailwright.models.growth.fit import GrowthBatch
from tailwright.models.growth.model import SIGMOIDS
from tailwright.models.growth.view import GrowthView, ranking_section
from tailwright.naming import find_column, name_source, suggest
from tailwright.origin import trust_lines
from tailwright.reports.section import Section, Tone, Verdict
from tailwright.reports.tables import lead_and_tables

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_NOTES = 30
OUTPUTS = ("report.html", "summary.csv", "status.csv", "fitted_curves.csv", "empirical_areas.csv")
COMPARISON_OPTIONS = ("reference", "unit", "across", "quantity", "at")
READER_OPTIONS = (
    *("layout", "samples", "exclude", "channel", "interval", "pattern", "time_unit"),
    *("time", "response", "well", "plate", "every", "replicates", "saturation"),
)


def run(options: Namespace, write: Write) -> bool:
    if options.out.resolve() in [path.resolve() for path in options.paths]:
        raise DataError(
            f"{options.out} holds the readings. Give --out another folder, such as one inside it."
        )
    settings = file_settings(options) | {name: getattr(options, name) for name in READER_OPTIONS}
    readings = read_plates(options.paths, as_written=True, **settings)
    if options.compare and options.samples:  # so that a message names the sample sheet too
        heading = readings[:0]
        heading.attrs["source"] = f"{options.samples.name} or {name_source(readings)}"
        find_column(heading, options.compare)
    return publish(analyse(readings, options), options, write)


def publish(study: Study, options: Namespace, write: Write) -> bool:
    written = write(study.writers(options))
    print(f"{study}\n\n{written}")
    return any(fit.reliable for fit in study.batch.fits.values())


@dataclass
class Study:
    """All that the command finds out."""

    batch: GrowthBatch
    controls: Controls | None
    ranking: pd.DataFrame | None = None
    indices: PlateIndices | None = None
    contrast: Contrast | None = None
    treatment: str | None = None  # the column of treatments, if each plate has one

    def __str__(self) -> str:
        parts = [self.batch.content(thorough=True).text(MOST_NOTES)]
        if self.ranking is not None:
            parts.append(ranking_section(self.ranking, self.batch.model.kind).paragraphs[0])
        if self.indices:
            parts.append(self.indices.answer)
        if found := self.contrast:
            parts += [lead_and_tables([found.verdict, *found.remarks], found.tables()), found.answer]
        return "\n\n".join(parts)

    def writers(self, options: Namespace) -> dict[str, Callable[[Path], object]]:
        batch, indices = self.batch, self.indices
        tables = {
            "summary": _summary(batch, options.threshold),
            "status": batch.status(),
            "fitted_curves": batch.curves(),
            "empirical_areas": batch.areas(),
            "curve_comparison": self.ranking,
        }
        if indices:
            tables |= {"indices": indices.summary(), "class_indices": indices.by_class()}
        if found := self.contrast:
            tables |= {"contrasts": found.summary(), "substrate_contrasts": found.substrates()}
        writers: dict[str, Callable[[Path], object]] = {
            f"{name}.csv": partial(write_csv, table)
            for name, table in tables.items()
            if table is not None and (len(table) or f"{name}.csv" in OUTPUTS)
        }
        for name, figure in self._figures().items() if options.figures else ():
            writers |= {f"figures/{name}.{kind}": partial(_save, figure, kind) for kind in options.figures}
        return writers | {"report.html": self.report} | ({"fits.nc": batch.save} if options.save else {})

    def report(self, path: Path) -> Path:
        sections = [self.contrast.section()] if self.contrast else []
        sections += [self.indices.section(self.treatment)] if self.indices else []
        sections += [] if self.ranking is None else [ranking_section(self.ranking, self.batch.model.kind)]
        if methods := [analysis.methods() for analysis in (self.contrast, self.indices) if analysis]:
            sections.append(Section("How the plates were analysed", methods))
        content = batch_content(self.batch, True, sections, controls=self.controls)
        if first := self.contrast:
            content = replace(content, answer=f"{first.answer} {content.answer}")
            if not first.reliable:
                content = replace(content, verdict=Verdict(first.verdict, Tone.DOUBTFUL) + content.verdict)
        return content.write(path)

    def _figures(self) -> dict[str, Figure]:
        captioned = self.contrast.figures() if self.contrast else {}
        captioned |= self.indices.figures(self.treatment) if self.indices else {}
        sheets = GrowthView().batch_figures(self.batch, controls=self.controls)
        captioned |= {f"curves-{number}": sheet for number, sheet in enumerate(sheets, 1)}
        return {name: figure for name, (_, figure) in captioned.items()}


def analyse(readings: pd.DataFrame, options: Namespace) -> Study:
    kinds = list(dict.fromkeys(options.curve or ["baranyi" if options.log or options.logged else "gompertz"]))
    for kind in set(kinds) - set(SIGMOIDS):
        raise DataError(f"There is no curve called {kind!r}. {suggest(kind, SIGMOIDS)}")
    if "baranyi" in kinds and not (options.log or options.logged):
        raise DataError(
            "A Baranyi curve is on the log scale. Add --log, or --logged for a column of logarithms."
        )
    if options.logged and options.no_baseline:
        raise DataError("A log-scale curve needs its baseline. Leave out --no-baseline.")
    columns = CurveColumns(**readings.attrs.get("columns", {}))
    table, controls = _less_controls(readings, columns, options)
    if options.compare:  # a mistake in the design should not have to wait for the fits
        roles = {name: getattr(options, name) for name in ("reference", "unit", "across")}
        keys = table[columns.by].drop_duplicates(ignore_index=True)
        read_design(keys, table, options.compare, plate=columns.plate, **roles)
    elif given := [name for name in COMPARISON_OPTIONS if getattr(options, name) is not None]:
        raise DataError(f"--{given[0]} is for a comparison. Name the column of treatments with --compare.")
    indices = _indices(readings, table, columns, options)

    settings = {"noise": options.noise, "baseline": not options.no_baseline, "log": options.log}
    settings |= {
        "flexible": not options.strict,
        "logged": options.logged,
        "detection_limit": options.detection_limit,
    }
    settings["saturation"] = options.saturation if controls is None else None
    models = [SIGMOIDS[kind](columns.time, columns.response, **settings) for kind in kinds]
    with batch_settings(options) as how:
        batches = [fit_each(model, table, columns.by, **how) for model in models]
    for batch in batches:
        refuse_if_none_fitted(batch)
    study = Study(batches[0], controls, indices=indices)
    if len(batches) > 1 and not (ranking := batches[0].compare(*batches[1:])).empty:
        study.ranking = ranking
        study.batch = batches[kinds.index(ranking.groupby("model")["difference"].sum().idxmin())]
    if options.compare:
        study.treatment = column_like(indices.plates, options.compare) if indices else None
        study.contrast = _compare(study, table, columns.plate, options)
    return study


def _less_controls(
    readings: pd.DataFrame, columns: CurveColumns, options: Namespace
) -> tuple[pd.DataFrame, Controls | None]:
    table, controls = readings.copy(deep=False), None
    note = "No control wells were named, so nothing was subtracted from the readings."
    if options.controls is not None or marks_controls(readings):
        table, _, controls = split_controls(readings, options.controls, columns, options.saturation)
        table[columns.response] = table["signal"]
        note = "The median of each plate's control wells was subtracted from its readings."
    trust_lines(table)
    table.attrs["notes"] = [*table.attrs.get("notes", ()), note]
    return table, controls


def _indices(
    readings: pd.DataFrame, table: pd.DataFrame, columns: CurveColumns, options: Namespace
) -> PlateIndices | None:
    """The indices of plates that name their substrates. What there is to say of them joins the table's notes."""
    if not column_like(readings, "substrate"):
        return None
    settings = {"threshold": options.richness_above, "saturation": options.saturation, "seed": options.seed}
    try:
        indices = plate_indices(readings, options.controls, **settings, **vars(columns))
    except DataError as error:  # the curves may still be sound
        table.attrs["notes"] = [*table.attrs["notes"], worded(t"There are no plate indices. {error}")]
        return None
    table.attrs["notes"] = list(dict.fromkeys([*table.attrs["notes"], *indices.notes]))
    return indices


def _compare(study: Study, table: pd.DataFrame, plate: str | None, options: Namespace) -> Contrast:
    named = options.quantity or []
    of_plates = [name for name in named if name in INDEX_NAMES]
    of_curves = [name for name in named if name not in INDEX_NAMES]
    indices = study.indices if study.treatment else None
    if indices and options.unit and not column_like(indices.plates, options.unit):
        indices = None
    if not indices and (of_plates or options.at is not None):
        raise DataError(
            "Indices can be compared only if the plates name their substrates, and each has one treatment."
        )
    if options.at is not None and not of_plates and named:
        raise DataError("--at is for indices. Add one, as in --quantity awcd.")
    compare = partial(contrast, compare=options.compare, reference=options.reference, unit=options.unit)
    parts = []
    if of_curves or not named:
        settings = {"across": options.across, "plate": plate, "threshold": options.threshold}
        parts.append(compare(study.batch, quantities=of_curves, data=table, **settings))
    if indices and (of_plates or not named):
        parts.append(compare(indices, quantities=of_plates, at=options.at))
    if named and named[0] in INDEX_NAMES:
        parts.reverse()
    return parts[0] if len(parts) == 1 else parts[0].joined(parts[1])


def _summary(batch: GrowthBatch, threshold: float | None) -> pd.DataFrame:
    summary = with_units(batch)
    if threshold is None:
        return summary
    times = batch.time_to(threshold).assign(unit=next(iter(batch.fits.values())).units["lag"])
    summary = pd.concat([summary, times.reindex(columns=summary.columns)], ignore_index=True)
    return summary.iloc[summary.groupby(batch.by, sort=False).ngroup().argsort(kind="stable")]


def _save(figure: Figure, kind: str, path: Path) -> None:
    with replacing(path) as temporary:
        figure.savefig(temporary, format=kind)
