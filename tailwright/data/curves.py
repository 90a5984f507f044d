"""Read a long table's times and readings as curves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tailwright.data.columns.dates import SERIAL_DAYS
from tailwright.data.columns.parsing import Parsed
from tailwright.data.columns.readings import parse_readings
from tailwright.data.columns.times import parse_times
from tailwright.data.lab.cells import read_cells
from tailwright.errors import DataError, Option
from tailwright.naming import find_column, name_rows, name_source, unreadable_message


@dataclass(frozen=True)
class Curve:
    """Readings in time order. A saturated reading or a non-detect has the value of its limit."""

    time: np.ndarray
    reading: np.ndarray
    saturated: np.ndarray
    nondetect: np.ndarray
    positions: np.ndarray  # of each read among the curve's own rows
    time_unit: str  # empty if the times are plain numbers
    notes: list[str]


def read_curves(
    frame: pd.DataFrame,
    groups: Sequence[np.ndarray],
    time: str,
    response: str,
    saturation: float | None,
    detection_limit: float | None,
) -> list[Curve | DataError]:
    """A curve, or its fault, for each group of row positions. A fault of the whole table is raised."""
    time, response = find_column(frame, time), find_column(frame, response)
    times = parse_times(frame, time, groups)
    readings, nondetect = _with_counts(frame, response, saturation, detection_limit)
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
            if len(unlimited := given[nondetect[given] & np.isnan(readings.values[given])]):
                return DataError(
                    t"Column {response!r} has non-detects with no limit ({name_rows(frame, unlimited)}). "
                    t"Write them as in <10, or give {Option('detection_limit', 10)}."
                )
            for column, parsed in ((time, times), (response, readings)):
                if parsed.unreadable[given].any():
                    return DataError(unreadable_message(frame, column, given[parsed.unreadable[given]]))
            if not len(rows):
                return DataError(f"The curve is empty: no row has both {time!r} and {response!r}.")
            notes = [f"Left out for an empty time or reading: {name_rows(frame, given[~complete[given]])}."]
        rows = rows[np.lexsort((nondetect[rows], saturated[rows], readings.values[rows], times.values[rows]))]
        time_of, value_of, positions = times.values[rows], readings.values[rows], np.searchsorted(given, rows)
        return Curve(time_of, value_of, saturated[rows], nondetect[rows], positions, times.unit, notes)

    return [read(rows) for rows in groups]


def _with_counts(
    frame: pd.DataFrame, column: str, saturation: float | None, detection_limit: float | None
) -> tuple[Parsed, np.ndarray]:
    """The readings, with `<10`, `ND` and `TNTC` at their limits, and which of them are non-detects."""
    readings = parse_readings(frame, column, saturation)
    values, nondetect = readings.values, np.zeros(len(frame), bool)
    if detection_limit is not None:
        nondetect = values < detection_limit
        values[nondetect] = detection_limit
    if not (worded := readings.unreadable).any():
        return readings, nondetect
    cells = read_cells(frame[column], {})
    below, above = (worded & (cells.meaning == meaning) for meaning in ("nondetect", "above"))
    if (
        detection_limit is None
        and len(stated := np.unique(cells.number[below & ~np.isnan(cells.number)])) == 1
    ):
        detection_limit = stated[0]
    # Too many to count is at least as many as the most that were counted.
    ceiling = np.fmax.reduce(values) if saturation is None else saturation
    for rows, limit in ((below, detection_limit), (above, ceiling)):
        values[rows] = np.nan_to_num(cells.number[rows], nan=np.nan if limit is None else limit)
    marked = replace(readings, unreadable=worded & np.isnan(values), saturated=readings.saturated | above)
    return marked, nondetect | below
