"""Read a long table's times and readings as curves."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tailwright.data.columns.labels import column_like
from tailwright.data.columns.near_duplicates import refuse_near_duplicates
from tailwright.data.columns.readings import parse_readings
from tailwright.data.columns.times import parse_times
from tailwright.errors import DataError, Option
from tailwright.naming import find_column, name_rows, name_source, unreadable_message

SERIAL_DAYS = (30_000, 60_000)  # a spreadsheet's numbers for the dates from 1982 to 2064


@dataclass(frozen=True)
class CurveColumns:
    """The columns of a table with a row for each reading."""

    time: str = "hours"
    response: str = "reading"
    well: str = "well"
    plate: str | None = "plate"

    @property
    def by(self) -> list[str]:
        return [self.plate, self.well] if self.plate else [self.well]

    def found_in(self, frame: pd.DataFrame) -> CurveColumns:
        """As the frame spells them. It may lack a column `plate`, and is then one plate."""
        time, response, well = (find_column(frame, name) for name in (self.time, self.response, self.well))
        plate = self.plate and (column_like if self.plate == "plate" else find_column)(frame, self.plate)
        return CurveColumns(time, response, well, plate)

    def refuse_split_curves(self, frame: pd.DataFrame, with_rows: bool = True) -> None:
        """A mistyped name of a plate or a well would take readings away from their curve."""
        for column in self.by:
            others = [name for name in (*self.by, self.time) if name != column]
            refuse_near_duplicates(frame, column, within=others, with_rows=with_rows)


@dataclass(frozen=True)
class Curve:
    """Readings in time order."""

    time: np.ndarray
    reading: np.ndarray
    saturated: np.ndarray
    positions: np.ndarray  # of each read among the curve's own rows
    time_unit: str  # empty if the times are plain numbers
    notes: list[str]


def read_curves(
    frame: pd.DataFrame,
    groups: Sequence[np.ndarray],
    time: str,
    response: str,
    saturation: float | None,
    repeats_allowed: bool,
) -> list[Curve | DataError]:
    """A curve, or its fault, for each group of row positions. A fault of the whole table is raised."""
    time, response = find_column(frame, time), find_column(frame, response)
    times, readings = parse_times(frame, time, groups), parse_readings(frame, response, saturation)
    first, last = np.fmin.reduce(times.values), np.fmax.reduce(times.values)
    # Lags count from time 0, which for these would be the year 1900.
    if SERIAL_DAYS[0] < first and last < min(SERIAL_DAYS[1], first + 366):
        raise DataError(
            t"Column {time!r} of {name_source(frame)} runs from {first:.7g} to {last:.7g}, like dates "
            t"that a spreadsheet shows as numbers. Format the column as dates and times and save it again, "
            t"or give the time since the start."
        )
    saturated = readings.saturated
    if "saturated" in frame.columns:
        if not pd.api.types.is_bool_dtype(frame["saturated"]):
            raise DataError("The column 'saturated' must hold True or False. Convert or rename it.")
        saturated = saturated | frame["saturated"].to_numpy(dtype=bool, na_value=False)
    complete = ~(np.isnan(times.values) | np.isnan(readings.values))

    def read(given: np.ndarray) -> Curve | DataError:
        rows, notes = given[complete[given]], []
        if len(rows) < len(given):
            for column, parsed in ((time, times), (response, readings)):
                if parsed.unreadable[given].any():
                    return DataError(unreadable_message(frame, column, given[parsed.unreadable[given]]))
            if not len(rows):
                return DataError(f"The curve is empty: no row has both {time!r} and {response!r}.")
            notes = [f"Left out for an empty time or reading: {name_rows(frame, given[~complete[given]])}."]
        rows = rows[np.lexsort((readings.values[rows], times.values[rows]))]
        t = times.values[rows]
        if not repeats_allowed and len(repeated := t[1:][t[1:] == t[:-1]]):
            where = name_rows(frame, rows[t == repeated[0]])
            return DataError(
                t"There is more than one reading at {time} = {repeated[0]:g} ({where}). "
                t"If they belong to different curves, name the columns that tell the curves apart; "
                t"if they are replicates, use {Option('noise', 'independent')}."
            )
        positions = np.searchsorted(given, rows)
        return Curve(t, readings.values[rows], saturated[rows], positions, times.unit, notes)

    return [read(rows) for rows in groups]
