"""`tailwright growth`."""

import re
from argparse import Namespace
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from tailwright.analyses.conditions import conditions_of
from tailwright.analyses.conditions.doses import find_doses
from tailwright.analyses.contrasts import contrast_of, listed, measure
from tailwright.analyses.contrasts.design import Design, read_design
from tailwright.analyses.contrasts.measures import Measure
from tailwright.analyses.contrasts.of_curves import COUNT_NAME, curve_quantities, described_quantities
from tailwright.analyses.contrasts.of_plates import INDICES, class_quantities
from tailwright.analyses.growth_study.reading import read_readings
from tailwright.analyses.growth_study.study import Study
from tailwright.analyses.indices import PlateIndices, plate_indices
from tailwright.analyses.indices.formulas import NAMES as INDEX_NAMES
from tailwright.data.columns.curves import CurveColumns
from tailwright.data.columns.labels import column_like
from tailwright.data.plates.controls import Controls, marks_controls, split_controls
from tailwright.errors import DataError, Option, worded
from tailwright.fitting.api import fit_each
from tailwright.fitting.command import Write, batch_settings, refuse_if_none_fitted
from tailwright.fitting.priors import FAMILIES, Prior
from tailwright.models.growth.curve import GrowthCurve
from tailwright.models.growth.model import SIGMOIDS
from tailwright.models.growth.scales import MIN_READS
from tailwright.naming import folded, suggest
from tailwright.origin import trust_lines

OUTPUTS = ("report.html", "summary.csv", "status.csv", "fitted_curves.csv", "empirical_areas.csv")
COMPARISON_OPTIONS = ("reference", "unit", "across", "quantity", "at", "dose")
PRIOR_EXAMPLE = Option("prior", "rate=LogNormal(mu=-2, sigma=0.5)")


def run(options: Namespace, write: Write) -> bool:
    if options.out.resolve() in [path.resolve() for path in options.paths]:
        raise DataError(
            f"{options.out} holds the readings. Give --out another folder, such as one inside it."
        )
    return publish(analyse(read_readings(options), options), options, write)


def publish(study: Study, options: Namespace, write: Write, last: bool = False) -> bool:
    """The main finding is printed first or else, if `last`, after everything that leads up to it."""
    written = write(study.writers(options.figures or (), options.save))
    parts = [*study.details(), study.finding] if last else [study.finding, *study.details()]
    print("\n\n".join(filter(None, [*parts, written])))
    return study.batch is None or any(fit.reliable for fit in study.batch.fits.values())


def analyse(readings: pd.DataFrame, options: Namespace) -> Study:
    columns = CurveColumns(**readings.attrs.get("columns", {}))
    if options.label and options.label != columns.response:
        if column_like(readings.drop(columns=columns.response), options.label):
            raise DataError(f"There is a column {options.label!r} already. Give --label other words.")
        readings, columns = (
            readings.rename(columns={columns.response: options.label}),
            replace(columns, response=options.label),
        )
    table, controls = _less_controls(readings, columns, options)
    models = _models(columns, options, subtracted=controls is not None)
    design = _design(table, columns, options)  # a mistake in it should not have to wait for the fits
    indices = _indices(readings, table, columns, options)
    study = Study(table, columns, controls, options.threshold, options.at, indices)
    is_too_short = table.groupby(columns.by, observed=True)[columns.time].nunique().max() < MIN_READS
    if is_too_short and (indices or design):
        _without_curves(study, readings, options)
    else:
        _fit(study, models, options)
    if design:
        _compare(study, design, options)
    return study


def _models(columns: CurveColumns, options: Namespace, subtracted: bool) -> list[GrowthCurve]:
    kinds = list(dict.fromkeys(options.curve or ["baranyi" if options.log or options.logged else "gompertz"]))
    for kind in set(kinds) - set(SIGMOIDS):
        raise DataError(f"There is no curve called {kind!r}. {suggest(kind, SIGMOIDS)}")
    if "baranyi" in kinds and not (options.log or options.logged):
        raise DataError(
            "A Baranyi curve is on the log scale. Add --log, or --logged for a column of logarithms."
        )
    if options.logged and options.no_baseline:
        raise DataError("A log-scale curve needs its baseline. Leave out --no-baseline.")
    settings = {"noise": options.noise, "baseline": not options.no_baseline, "log": options.log}
    settings |= {
        "logged": options.logged,
        "flexible": not options.strict,
        "detection_limit": options.detection_limit,
    }
    settings["saturation"] = None if subtracted else options.saturation
    try:
        settings["priors"] = dict(map(_prior, options.prior or ()))
        return [SIGMOIDS[kind](columns.time, columns.response, **settings) for kind in kinds]
    except DataError:
        raise
    except ValueError as error:  # here it is the user's input that is at fault, and not a program
        raise DataError(str(error)) from error


def _prior(text: str) -> tuple[str, Prior]:
    """From "rate=LogNormal(mu=-2, sigma=0.5)", where the parameters' names may be left out."""
    try:
        found: Any = re.fullmatch(r"(\w+)=(\w+)\((.*)\)", "".join(text.split()).replace("−", "-"))
        name, family, arguments = found.groups()
        given = [argument.rpartition("=") for argument in arguments.split(",")]
        usual = dict(enumerate(FAMILIES.get(family, ((),))[0]))
        parameters = {own or usual.get(at, str(at)): float(value) for at, (own, _, value) in enumerate(given)}
    except AttributeError, ValueError:
        raise DataError(t"{text!r} is not a prior. Write one as in {PRIOR_EXAMPLE}.") from None
    return name, Prior(family, **parameters)


def _design(table: pd.DataFrame, columns: CurveColumns, options: Namespace) -> Design | None:
    if not options.compare:
        for name in (name for name in COMPARISON_OPTIONS if getattr(options, name) is not None):
            raise DataError(f"--{name} is for a comparison. Name the column of treatments with --compare.")
        return None
    keys = table[columns.by].drop_duplicates(ignore_index=True)
    roles: dict[str, Any] = {name: getattr(options, name) for name in ("reference", "unit", "across")}
    roles["plate"] = columns.plate
    design = read_design(keys, table, options.compare, comparing=False, **roles)
    find_doses(design, _dose(options))
    roles["unit"] = design.unit  # contrasts take the same unit as the conditions do
    return read_design(keys, table, options.compare, **roles)


def _dose(options: Namespace) -> str | bool | None:
    return False if options.dose in ("none", "None") else options.dose


def _fit(study: Study, models: list[GrowthCurve], options: Namespace) -> None:
    with batch_settings(options) as how:
        batches = {model.kind: fit_each(model, study.table, study.columns.by, **how) for model in models}
    for batch in batches.values():
        refuse_if_none_fitted(batch)
    study.batch, *others = batches.values()
    if others and not (ranking := study.batch.compare(*others)).empty:
        study.ranking, study.batch = ranking, batches[ranking.groupby("model")["difference"].sum().idxmin()]


def _without_curves(study: Study, readings: pd.DataFrame, options: Namespace) -> None:
    """Too few reads for a curve are still enough for indices and areas."""
    if options.log or options.threshold is not None:
        raise DataError(
            t"{Option('log')} and {Option('threshold')} need fitted curves, and a curve needs {MIN_READS} reads. "
            t"Leave them out to get areas and indices."
        )
    study.unfitted = study.indices or _plate_indices(readings, study.columns, options, study.columns.well)
    wild = [] if study.indices else study.unfitted.readings.wild_notes
    note = f"No curves were fitted, since a curve needs {MIN_READS} reads."
    study.table.attrs["notes"] = [note, *study.table.attrs["notes"], *wild]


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
    are_counts = controls is None and (options.logged or re.search(COUNT_NAME, folded(columns.response)))
    table.attrs["notes"] = [*table.attrs.get("notes", ()), *([] if are_counts else [note])]
    return table, controls


def _indices(
    readings: pd.DataFrame, table: pd.DataFrame, columns: CurveColumns, options: Namespace
) -> PlateIndices | None:
    """The indices of plates that name their substrates. What there is to say of them joins the table's notes."""
    if not column_like(readings, "substrate"):
        return None
    try:
        indices = _plate_indices(readings, columns, options, "substrate")
    except DataError as error:  # the curves may still be sound
        table.attrs["notes"] = [*table.attrs["notes"], worded(t"There are no plate indices. {error}")]
        return None
    table.attrs["notes"] = list(dict.fromkeys([*table.attrs["notes"], *indices.notes]))
    return indices


def _plate_indices(
    readings: pd.DataFrame, columns: CurveColumns, options: Namespace, substrate: str
) -> PlateIndices:
    settings = {"threshold": options.richness_above, "saturation": options.saturation, "seed": options.seed}
    return plate_indices(readings, options.controls, substrate=substrate, **settings, **vars(columns))


def _compare(study: Study, design: Design, options: Namespace) -> None:
    named, factors = listed(options.quantity), design.factors
    of_plates = [name for name in named if name.partition("[")[0] in INDEX_NAMES]
    of_wells = [name for name in named if name not in of_plates]
    indices = study.indices
    if indices and not all(column_like(indices.plates, name) for name in (*factors, options.unit or "plate")):
        indices = None
    if not indices and (of_plates or options.at is not None):
        raise DataError(
            "Indices can be compared only if the plates name their substrates, and each has one treatment."
        )
    if options.at is not None and not of_plates and named:
        raise DataError("--at is for indices. Add one, as in --quantity awcd.")
    roles = {"reference": options.reference, "unit": design.unit}
    wells, described, compared = _measure_wells(study, factors, of_wells, roles, options)
    contrasted = [] if named and not of_wells else [wells[name] for name in compared]
    plates: list[Measure] = []
    if indices:
        by_plate = roles | {"unit": options.unit}
        measured = partial(measure, indices, factors, data=None, roles=by_plate, at=options.at)
        study.treatment = column_like(indices.plates, factors[0])
        if of_plates or not named:
            plates = measured(quantities=of_plates or INDICES)
        if len(indices.classes) > 1:
            study.classes = contrast_of(
                measured(quantities=list(class_quantities(indices))), (), options.seed
            )
    # Colour development leads on plates of substrates, unless something else was asked for.
    plates_lead = named[0] in of_plates if named else options.threshold is None and not options.log
    study.contrast = contrast_of(
        [*plates, *contrasted] if plates_lead else [*contrasted, *plates], (), options.seed
    )
    source, own = study.batch or study.unfitted, [wells[name] for name in described]
    assert source is not None
    if plates and (plates_lead or not own):
        own = [*plates, *own]
    study.conditions = conditions_of(source, own, _dose(options), options.seed)


def _measure_wells(
    study: Study, factors: list[str], named: list[str], roles: dict[str, Any], options: Namespace
) -> tuple[dict[str, Measure], list[str], list[str]]:
    """Each well's quantities by name, the names that describe a condition, and those that are contrasted."""
    if batch := study.batch:
        described = listed([*named, *described_quantities(batch, options.threshold)])
        compared = named or curve_quantities(batch, options.threshold)
        roles = roles | {"across": options.across, "plate": study.columns.plate}
        measures = measure(
            batch, factors, listed([*described, *compared]), study.table, roles, options.threshold
        )
        return {own.term.name: own for own in measures}, described, compared
    if unknown := [name for name in named if name != "empirical_auc"]:
        raise DataError(f"{unknown[0]!r} needs fitted curves, and a curve needs {MIN_READS} reads.")
    assert study.unfitted is not None
    if not (named or study.unfitted.has_areas) and study.indices:
        return {}, [], []
    [areas] = measure(study.unfitted, factors, ["empirical_auc"], None, roles)
    return {"empirical_auc": areas}, ["empirical_auc"], ["empirical_auc"]
