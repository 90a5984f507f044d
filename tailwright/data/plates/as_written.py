"""Long tables that can be fitted as they stand, and so keep their own columns, lines and unit of time."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from tailwright.data.columns.curves import CurveColumns
from tailwright.data.plates.blocks import as_wells
from tailwright.data.plates.phrases import is_named
from tailwright.data.plates.wells import well_position
from tailwright.data.tables.stack import label_by_origin, stack_tables
from tailwright.errors import DataError, Option
from tailwright.naming import find_column, name_source, quote_all

USUAL_NAMES = {
    "time": r"(hours?|time|t|minutes|seconds|days?)([ _(\[].*)?",
    "response": r"(reading|signal|value|od|abs|absorbance)[ _]?\d*",
    "well": r"well|curve",
    "plate": r"plate|tray",
}

type Named = Mapping[str, str | None]  # the column that the user gave for each role, if any


def read_as_written(
    paths: Sequence[Path], named: Named, read: Callable[..., pd.DataFrame]
) -> pd.DataFrame | None:
    """None if the first file is no such table. `read` is `read_table` with the user's options."""
    try:
        first = read(paths[0])
    except DataError:
        return None
    needed = ("time", "response" if len(first.columns) == 2 else "well")
    if not all(named[role] or _usual(first, role) for role in needed):
        return None
    stems = [path.stem for path in paths]
    names = stems if len(set(stems)) == len(stems) else list(map(str, paths))
    tables = [first, *map(read, paths[1:])]
    if all(len(table.columns) == 2 for table in tables):  # times and readings alone are one curve
        tables = [table.assign(curve=name) for table, name in zip(tables, names, strict=True)]
    else:
        plate = next(filter(None, (_column(table, "plate", named) for table in tables)), "plate")
        for at, table in enumerate(tables):
            well, own = (_column(table, role, named) for role in ("well", "plate"))
            # Names such as 2.50 keep that spelling, which takes a second reading.
            if numeric := [name for name in (well, own) if name and table[name].dtype.kind == "f"]:
                table = read(paths[at], text=numeric)
            if len(tables) > 1:
                table = table.rename(columns={own: plate}) if own else table.assign(**{plate: names[at]})
            tables[at] = table
    roles = {role: _column(tables[0], role, named) for role in USUAL_NAMES}
    if len(set(roles.values())) < len(roles):
        time, response, well, plate = map(Option, roles)
        raise DataError(t"{time}, {response}, {well} and {plate} must name different columns.")
    table = tables[0] if len(tables) == 1 else _stacked(tables, list(filter(None, roles.values())))
    table[roles["well"]] = _one_spelling(table[roles["well"]])
    CurveColumns(**roles).refuse_split_curves(table)  # type: ignore[arg-type]
    table.attrs["columns"] = roles
    return table


def _usual(table: pd.DataFrame, role: str) -> list[str]:
    return [name for name in table.columns if is_named(USUAL_NAMES[role], str(name).strip())]


def _column(table: pd.DataFrame, role: str, named: Named) -> str | None:
    if name := named[role]:
        return find_column(table, name)
    found = _usual(table, role)
    if len(found) > 1 or not (found or role == "plate"):
        raise DataError(
            t"Which column of {name_source(table)} is the {role}? Name it with {Option(role)}. "
            t"The columns are {quote_all(table.columns, most=20)}."
        )
    return found[0] if found else None


def _stacked(tables: Sequence[pd.DataFrame], wanted: Sequence[str]) -> pd.DataFrame:
    return stack_tables(
        [label_by_origin(t).rename(columns={find_column(t, n): n for n in wanted}) for t in tables]
    )


def _one_spelling(wells: pd.Series) -> pd.Series:
    """Labels stay as typed unless all lie in plate rows A to H, or one well is spelt in two ways, as a1 and A01."""
    labels = np.asarray(wells.dropna().unique(), object)
    spelt = as_wells(labels)
    if len(set(spelt)) < len(labels) or all((well_position(label) or (8,))[0] < 8 for label in labels):
        return wells.map(dict(zip(labels, spelt, strict=True)))
    return wells
