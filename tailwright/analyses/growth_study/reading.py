"""Read the growth command's files."""

import re
from argparse import Namespace
from dataclasses import asdict

import pandas as pd

from tailwright.data.columns.curves import CurveColumns
from tailwright.data.columns.labels import as_text, column_like
from tailwright.data.columns.near_duplicates import refuse_near_duplicates
from tailwright.data.plates import read_plates
from tailwright.data.plates.phrases import PLATE_NAME, RESPONSE_NAME, TIME_NAME, WELL_NAME, is_named, unit_in
from tailwright.data.tables.api import read_table
from tailwright.errors import DataError, Option, worded
from tailwright.fitting.command import file_settings
from tailwright.naming import find_column, folded, join_words, name_source, quote_all

PLATE_OPTIONS = ("layout", "samples", "exclude", "channel", "interval", "pattern", "time_unit", "every")
COLUMN_OPTIONS = ("time", "response", "well", "plate", "replicates")
USUAL_NAMES = {"time": TIME_NAME, "response": RESPONSE_NAME, "well": WELL_NAME, "plate": PLATE_NAME}
# Pack 1 of one day is not pack 1 of the next, so such a column names no curve.
PACK_NAME = (
    r"(pack|packet|package|bag|pouch|portion|piece|dish|duplicate|triplicate)s?([ _.-]?(id|no|nr|number))?"
)


def read_readings(options: Namespace) -> pd.DataFrame:
    if (table := _read_without_wells(options)) is not None:
        return table
    settings = {name: getattr(options, name) for name in (*PLATE_OPTIONS, *COLUMN_OPTIONS, "saturation")}
    readings = read_plates(options.paths, as_written=True, **file_settings(options), **settings)
    if options.samples:  # so that a message names the sample sheet too
        heading = readings[:0]
        heading.attrs["source"] = f"{options.samples.name} or {name_source(readings)}"
        for name in options.compare or ():
            find_column(heading, name)
    return readings


def _read_without_wells(options: Namespace) -> pd.DataFrame | None:
    """A table such as a challenge test's, whose curves are named by its treatments and not by one column of wells.

    Read as plates, it would lose its unit of time or its replicates. Any other table gives None.
    """
    path, wells = options.paths[0], options.well or []
    if len(options.paths) > 1 or not path.is_file() or any(getattr(options, name) for name in PLATE_OPTIONS):
        return None
    if len(wells) == 1:
        return None
    try:
        table = read_table(path, **file_settings(options))
    except DataError:  # perhaps a plate reader's export
        return None
    found = {role: _columns(table, role, options) for role in ("time", "response", "plate")}
    if len(found["time"]) != 1 or len(found["plate"]) > 1 or (not wells and _columns(table, "well", options)):
        return None
    named = [column_like(table, name) or "" for name in wells or options.compare or ()]
    if not named and any(map(_names_packs, table)) and not column_like(table, "curve"):
        table["curve"], named = path.stem, ["curve"]
    if not (named and all(named)):
        return None
    [time], keys, moment = found["time"], named, [*found["time"], *found["plate"]]
    if not wells:
        keys = _curve_columns(
            table, moment, named, unsuited=[*found["response"], *(options.replicates or ())]
        )
    if not (options.logged or unit_in(time) not in (None, 1) or table.duplicated([*keys, *moment]).any()):
        return None
    responses = found["response"] or [name for name in table if name not in (*keys, *moment, *named)]
    if len(responses) != 1 or (options.response and not found["response"]):
        raise DataError(
            t"Which column of {name_source(table)} holds the readings? Name it with {Option('response')}. "
            t"The columns are {quote_all(table.columns, most=20)}."
        )
    columns = CurveColumns(time, responses[0], "/".join(keys), next(iter(found["plate"]), None))
    for name in keys:  # a mistyped treatment must not become a curve of its own
        refuse_near_duplicates(table, name)
    if len(keys) > 1:
        table[columns.well] = table[keys].apply(as_text).agg("/".join, axis=1)
    note = worded(t"Each {join_words(keys)} is one curve; {Option('well')} names other columns.")
    table.attrs.update(
        columns=asdict(columns),
        notes=[*table.attrs.get("notes", ()), *([] if wells or keys == ["curve"] else [note])],
    )
    return table


def _names_packs(column: str) -> bool:
    return bool(re.fullmatch(PACK_NAME, folded(column)))


def _columns(table: pd.DataFrame, role: str, options: Namespace) -> list[str]:
    """The one that the user named for this role, or else those with its usual names."""
    if named := getattr(options, role):
        return list(filter(None, [column_like(table, named)]))
    return [name for name in table if is_named(USUAL_NAMES[role], str(name).strip())]


def _curve_columns(
    table: pd.DataFrame, moment: list[str], factors: list[str], unsuited: list[str]
) -> list[str]:
    """The factors and any labels, such as `sample`, that split their readings into series which span the run."""
    keys, time = list(factors), moment[0]
    reads = table.groupby(keys)[time].nunique().median()
    for name in table:
        if name in (*keys, *moment, *unsuited) or _names_packs(name):
            continue
        repeats = [table.duplicated([*own, *moment]).sum() for own in (keys, [*keys, name])]
        if repeats[1] < repeats[0] and table.groupby([*keys, name])[time].nunique().median() > reads / 2:
            keys.append(name)
    curves = len(table[keys].drop_duplicates())
    return next(([name] for name in reversed(keys) if table[name].nunique() == curves), keys)
