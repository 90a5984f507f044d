"""What `tailwright growth` reads: long tables, or a plate reader's own files."""

import re
from argparse import Namespace
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from tailwright.data.columns import find_column, parse_numbers, parse_readings, parse_times
from tailwright.data.columns.near_duplicates import refuse_near_duplicates
from tailwright.data.plates import read_plates
from tailwright.data.plates.controls import marks_controls, split_controls
from tailwright.data.plates.wells import canonical_well, well_position
from tailwright.data.tables.api import read_table
from tailwright.data.tables.stack import label_by_origin, stack_tables
from tailwright.errors import DataError
from tailwright.fitting.command import file_settings, read_input
from tailwright.models.growth.sheet_layout import Control
from tailwright.naming import name_source
from tailwright.origin import trust_lines

READER_OPTIONS = ("layout", "samples", "exclude", "channel", "interval", "pattern", "time_unit")
SERIAL_DAYS = (30_000, 60_000)  # 1982 to 2064
USUAL_NAMES = {
    "time": r"(hours?|time|t|minutes|seconds|days?)([ _(\[].*)?",
    "response": r"(reading|signal|value|od|abs|absorbance)[ _]?\d*",
    "well": r"well|curve",
    "plate": r"plate|tray",
}


@dataclass(frozen=True)
class Columns:
    time: str
    response: str
    well: str
    plate: str | None

    @property
    def by(self) -> list[str]:
        return [self.plate, self.well] if self.plate else [self.well]


PLATE_COLUMNS = Columns("hours", "reading", "well", "plate")


def read_readings(options: Namespace) -> tuple[pd.DataFrame, Columns]:
    paths = {path.resolve() for path in options.paths}
    if len(paths) < len(options.paths):
        raise DataError("A file is named twice.")
    if options.out.resolve() in paths:
        raise DataError(
            f"{options.out} holds the readings. Give --out another folder, such as one inside it."
        )
    if first := _long_table(options):
        others = [read_input(path, options) for path in options.paths[1:]]
        tables = [
            _with_typed_names(*pair, options) for pair in zip([*first, *others], options.paths, strict=True)
        ]
        table, columns = _read_tables(tables, options)
        _refuse_serial_dates(table, columns.time)
        _refuse_split_curves(table, columns, options, with_rows=True)
        return table, columns
    names = (*READER_OPTIONS, *USUAL_NAMES, "saturation")
    plates = read_plates(
        options.paths, **file_settings(options), **{name: getattr(options, name) for name in names}
    )
    _refuse_split_curves(plates, PLATE_COLUMNS, options, with_rows=False)
    if options.compare and options.samples:
        heading = pd.DataFrame(columns=plates.columns)
        heading.attrs["source"] = f"{Path(options.samples).name} or {name_source(plates)}"
        find_column(heading, options.compare)
    return plates, PLATE_COLUMNS


def _with_typed_names(table: pd.DataFrame, path: Path, options: Namespace) -> pd.DataFrame:
    """Curves and plates named by numbers such as 2.50 keep that spelling, which takes a second reading."""
    if len(table.columns) == 2:
        return table
    names = [_column(table, role, options) for role in ("well", "plate")]
    respelled = [name for name in names if name and table[name].dtype.kind == "f"]
    return read_table(path, **file_settings(options), text=respelled) if respelled else table


def _refuse_serial_dates(table: pd.DataFrame, time: str) -> None:
    """Lags count from time 0, which for a spreadsheet's day numbers is the year 1900."""
    times = parse_numbers(table, time).values
    times = times[~np.isnan(times)]
    if len(times) and SERIAL_DAYS[0] < times.min() and times.max() < min(SERIAL_DAYS[1], times.min() + 366):
        raise DataError(
            f"Column {time!r} of {name_source(table)} runs from {times.min():.7g} to {times.max():.7g}, like dates "
            "that a spreadsheet shows as numbers. Format the column as dates and times and save it again, "
            "or give the time since the start."
        )


def _refuse_split_curves(table: pd.DataFrame, columns: Columns, options: Namespace, with_rows: bool) -> None:
    """Spellings of a plate's well, such as a1 and A01, are no mistake: they are joined."""
    wells = table[columns.well].dropna().unique()
    if options.controls is not None or marks_controls(table) or all(map(_is_on_plate, wells)):
        table = table.assign(**{columns.well: table[columns.well].map({w: canonical_well(w) for w in wells})})
    for column in columns.by:
        others = [name for name in (*columns.by, columns.time) if name != column]
        refuse_near_duplicates(table, column, within=others, with_rows=with_rows)


def _is_on_plate(label: object) -> bool:
    """Only plate rows A to H: other labels, such as s1 and S01, may well be different curves."""
    return (well_position(label) or (8,))[0] < 8


def _long_table(options: Namespace) -> list[pd.DataFrame]:
    """The first file, if it can be fitted as it stands and so keep its own column names and unit of time."""
    if any(getattr(options, name) for name in READER_OPTIONS) or any(path.is_dir() for path in options.paths):
        return []
    try:
        table = read_input(options.paths[0], options)
    except DataError:
        return []
    found = {role for role in USUAL_NAMES if getattr(options, role) or _usual(table, role)}
    needed = {"time", "response" if len(table.columns) == 2 else "well"}
    return [table] if needed <= found and len(options.well or ()) <= 1 else []


def _read_tables(tables: list[pd.DataFrame], options: Namespace) -> tuple[pd.DataFrame, Columns]:
    stems = [path.stem for path in options.paths]
    names = stems if len(set(stems)) == len(stems) else list(map(str, options.paths))
    if all(len(table.columns) == 2 for table in tables):  # times and readings alone are one curve
        tables = [table.assign(curve=name) for table, name in zip(tables, names, strict=True)]
    elif len(tables) > 1:
        plates = [_column(table, "plate", options) for table in tables]
        plate = next(filter(None, plates), "plate")
        tables = [
            table.rename(columns={own: plate}) if own else table.assign(**{plate: name})
            for table, own, name in zip(tables, plates, names, strict=True)
        ]
    roles = {role: _column(tables[0], role, options) for role in USUAL_NAMES}
    if len(set(roles.values())) < len(roles):
        raise DataError("--time, --response, --well and --plate must name different columns.")
    columns = Columns(**roles)  # type: ignore[arg-type]
    return _join(tables, columns), columns


def _usual(table: pd.DataFrame, role: str) -> list[str]:
    return [
        name for name in table.columns if re.fullmatch(USUAL_NAMES[role], str(name).strip(), re.IGNORECASE)
    ]


def _column(table: pd.DataFrame, role: str, options: Namespace) -> str | None:
    if name := getattr(options, role):
        return find_column(table, name[0] if role == "well" else name)
    found = _usual(table, role)
    if len(found) > 1 or not (found or role == "plate"):
        raise DataError(
            f"Which column of {name_source(table)} is the {role}? Name it with --{role}. "
            f"The columns are {', '.join(map(repr, table.columns[:20]))}."
        )
    return found[0] if found else None


def _join(tables: Sequence[pd.DataFrame], columns: Columns) -> pd.DataFrame:
    if len(tables) == 1:
        return tables[0]
    wanted = [*columns.by, columns.time, columns.response]
    return stack_tables(
        [label_by_origin(t).rename(columns={find_column(t, name): name for name in wanted}) for t in tables]
    )


def without_background(
    table: pd.DataFrame, columns: Columns, controls: str | None, saturation: float | None
) -> tuple[pd.DataFrame, dict[str, dict[str, Control]] | None]:
    """The rows to fit, less their controls, and the controls' own curves if there are any."""
    drawn = None
    if controls is not None or marks_controls(table):
        names = {"time": columns.time, "response": columns.response, "well": columns.well}
        table, blanks = split_controls(
            table, controls, **names, plate=columns.plate or "plate", saturation=saturation
        )
        drawn = _control_curves(blanks, columns)
        table[columns.response] = table["signal"]
        note = "The median of each plate's control wells was subtracted from its readings."
    else:
        table = table.copy()
        if all(map(_is_on_plate, table[columns.well].dropna().unique())):
            table[columns.well] = table[columns.well].map(canonical_well, na_action="ignore")
        note = "No control wells were named, so nothing was subtracted from the readings."
    trust_lines(table)
    table.attrs["notes"] = [*table.attrs.get("notes", ()), note]
    return table, drawn


def _control_curves(blanks: pd.DataFrame, columns: Columns) -> dict[str, dict[str, Control]]:
    blanks = blanks[blanks["signal"].notna()]
    groups = blanks.groupby(
        [blanks[columns.plate] if columns.plate else np.full(len(blanks), ""), columns.well]
    ).indices
    time = parse_times(blanks, columns.time, list(groups.values())).values
    reading, odd = parse_readings(blanks, columns.response).values, blanks["odd"].to_numpy()
    curves: dict[str, dict[str, Control]] = defaultdict(dict)
    for (plate, well), rows in groups.items():
        rows = rows[np.argsort(time[rows])]
        change = reading[rows] - np.median(reading[rows[:3]])
        curves[str(plate)][str(well)] = Control(time[rows], change, bool(odd[rows].any()))
    return curves
