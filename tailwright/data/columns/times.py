"""Read a column of times: plain numbers, durations or time stamps."""

import re
from collections.abc import Sequence
from string.templatelib import Template

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tailwright.data.columns.dates import Stamps, doubtful_order, lacks_year, possible_stamps, without_year
from tailwright.data.columns.parsing import Parsed, distinct_texts, is_missing, matches, parse_numbers
from tailwright.errors import DataError
from tailwright.naming import find_column, name_rows, quote

type Groups = Sequence[NDArray[np.integer]] | None

AMOUNT = r"([0-9]+(?:\.[0-9]+)?)"
# Both patterns capture a sign, then days, hours, minutes and seconds.
CLOCK_DURATION = r"(-)?(?:([0-9]+)(?:\.|:| ?d | days?,? ))?([0-9]+):([0-5]?[0-9]):([0-5]?[0-9](?:\.[0-9]+)?)"
WORDED_DURATION = (
    rf"(-)?(?:{AMOUNT} ?d(?:ays?)?,? ?)?(?:{AMOUNT} ?h(?:rs?|ours?)?,? ?)?"
    rf"(?:{AMOUNT} ?m(?:ins?|inutes?)?,? ?)?(?:{AMOUNT} ?s(?:ecs?|econds?)?)?"
)
TWO_PART_CLOCK = r"[0-9]+:[0-5][0-9]"
HOUR, NO_TIME = np.timedelta64(1, "h"), np.datetime64("NaT", "us")


def parse_times(frame: pd.DataFrame, column: str, groups: Groups = None, dated: bool = False) -> Parsed:
    """Read a column of times.

    Numbers keep the user's unit. Durations become hours. Time stamps become hours since the earliest
    in each of `groups` (arrays of row positions), or in the whole column. A bad cell is only marked;
    a spelling that leaves the whole column in doubt raises DataError. `dated` says that the dates themselves
    matter, and not only the time between them.
    """
    column = find_column(frame, column)
    cells = frame[column]
    if cells.dtype.kind in "fiub":
        if cells.between(1, 32).any() and not (cells >= 32).any():  # pandas reads the date 03.01 as 3.01
            _refuse_yearless(frame, column, pd.Series(cells.dropna().unique()[:1000], dtype="str"))
        return parse_numbers(frame, column)
    nothing = np.zeros(len(cells), dtype=bool)
    if cells.dtype.kind == "m":
        return Parsed(cells.to_numpy() / HOUR, nothing, nothing.copy(), "h")
    if cells.dtype.kind == "M":
        stamps = pd.to_datetime(cells, utc=True).dt.tz_localize(None).to_numpy()
        return Parsed(_elapsed_hours(stamps, groups), nothing, nothing.copy(), "h", np.fmin.reduce(stamps))
    return _parse_text_times(frame, column, groups, dated)


def holds_times(cells: pd.Series) -> bool:
    """Whether a column is typed as times, or is text that mostly spells dates."""
    if cells.dtype.kind != "O" or isinstance(cells.dtype, pd.CategoricalDtype):
        return cells.dtype.kind in "mM"
    texts = distinct_texts(cells)[0][:100]
    texts = texts[texts.str.contains(r"\d.*\d.*\d")]
    return len(texts) > 0 and any((~np.isnat(way)).mean() > 0.5 for way in possible_stamps(texts).values())


def _refuse_yearless(frame: pd.DataFrame, column: str, texts: pd.Series) -> None:
    if lacks_year(str(column), texts):
        raise without_year(_holds(frame, column, int(frame[column].notna().argmax())))


def _holds(frame: pd.DataFrame, column: str, row: int) -> Template:
    return t"Column {column!r} holds {quote(frame[column].iloc[row])} at {name_rows(frame, [row])}"


def _parse_text_times(frame: pd.DataFrame, column: str, groups: Groups, dated: bool) -> Parsed:
    texts, codes = distinct_texts(frame[column])
    _refuse_yearless(frame, column, texts[~is_missing(texts)])
    numbers = parse_numbers(frame, column).values
    durations = texts.map(duration_hours).to_numpy(dtype=np.float64)[codes]
    stamps = _unambiguous_stamps(frame, column, groups, dated)
    if not np.isnan(durations).all() or not (dated or np.isnan(spreadsheet_hours(stamps)).any()):
        durations = np.where(np.isnan(durations), spreadsheet_hours(stamps), durations)
        durations[numbers == 0] = 0.0
    two_part = matches(texts, TWO_PART_CLOCK)[codes]

    # The commonest kind of cell sets the column's kind, and cells of another kind are unreadable.
    kinds = [(numbers, ""), (durations, "h"), (_elapsed_hours(stamps, groups), "h")]
    values, unit = max(kinds, key=lambda kind: np.count_nonzero(~np.isnan(kind[0])))
    if two_part.sum() > np.count_nonzero(~np.isnan(values)):
        rows = np.flatnonzero(two_part)
        row = next((row for row in rows if texts[codes[row]].strip("0:")), rows[0])
        text = texts[codes[row]]
        raise DataError(
            t"{_holds(frame, column, int(row))}, which could be hours and minutes or minutes and seconds. "
            t"Write times as h:mm:ss ({text}:00 or 0:{text}), or as numbers."
        )
    unreadable = np.isnan(values) & ~is_missing(texts)[codes]
    start = np.fmin.reduce(stamps) if values is kinds[2][0] else None
    return Parsed(values, unreadable, np.zeros(len(values), dtype=bool), unit, start)


def duration_hours(text: str) -> float:
    """The hours that a text such as "26:15:00" or "68 h 1 min" spells, or NaN."""
    found = re.fullmatch(CLOCK_DURATION, text.lower()) or re.fullmatch(WORDED_DURATION, text.lower())
    if found is None or not any(found.groups()[1:]):
        return np.nan
    days, hours, minutes, seconds = (float(part or 0) for part in found.groups()[1:])
    total = (days * 86400 + hours * 3600 + minutes * 60 + seconds) / 3600
    return -total if found[1] else total


def spreadsheet_hours(stamps: Stamps) -> NDArray[np.float64]:
    """Hours for the stamps that are a spreadsheet's durations past 24:00, which show as dates in 1900 or 1904."""
    # Spreadsheets count a 29 February 1900 that never was.
    starts = np.array(["1899-12-31", "1900-03-01", "1901-01-01", "1904-01-01", "1905-01-01"], "M8[us]")
    zeros = np.array(["NaT", "1899-12-31", "1899-12-30", "NaT", "1904-01-01", "NaT"], "M8[us]")
    return (stamps - zeros[np.searchsorted(starts, stamps, side="right")]) / HOUR


def _unambiguous_stamps(frame: pd.DataFrame, column: str, groups: Groups, dated: bool) -> Stamps:
    texts, codes = distinct_texts(frame[column])
    ways = possible_stamps(texts)
    first, *others = (way[codes] if dated else _elapsed_hours(way[codes], groups) for way in ways.values())
    is_date = ~np.isnat(np.fmin.reduce(list(ways.values())))
    is_column_of_dates = 2 * is_date[codes].sum() > (~is_missing(texts))[codes].sum()
    if is_column_of_dates and not all(np.array_equal(first, other, equal_nan=True) for other in others):
        raise doubtful_order(ways, texts, lambda at: _holds(frame, column, int(np.argmax(codes == at))))
    return next(iter(ways.values()))[codes]


def _elapsed_hours(stamps: Stamps, groups: Groups) -> NDArray[np.float64]:
    starts = np.full_like(stamps, np.fmin.reduce(stamps, initial=NO_TIME))
    for rows in () if groups is None else groups:
        starts[rows] = np.fmin.reduce(stamps[rows], initial=NO_TIME)
    return (stamps - starts) / HOUR
