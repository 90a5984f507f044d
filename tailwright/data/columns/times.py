"""Read a column of times: plain numbers, durations or time stamps."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tailwright.data.columns.parsing import (
    Parsed,
    distinct_texts,
    holds_numbers,
    is_missing,
    matches,
    numbers_from_text,
    parse_numbers,
)
from tailwright.errors import DataError, Option
from tailwright.naming import find_column, name_rows, quote, reading_option

AMOUNT = r"([0-9]+(?:\.[0-9]+)?)"
# Both patterns capture a sign, then days, hours, minutes and seconds.
CLOCK_DURATION = r"(-)?(?:([0-9]+)(?:\.|:| ?d | days?,? ))?([0-9]+):([0-5]?[0-9]):([0-5]?[0-9](?:\.[0-9]+)?)"
WORDED_DURATION = (
    rf"(-)?(?:{AMOUNT} ?d(?:ays?)?,? ?)?(?:{AMOUNT} ?h(?:rs?|ours?)?,? ?)?"
    rf"(?:{AMOUNT} ?m(?:ins?|inutes?)?,? ?)?(?:{AMOUNT} ?s(?:ecs?|econds?)?)?"
)
TWO_PART_CLOCK = r"[0-9]+:[0-5][0-9]"

TIME_OF_DAY = (
    r"(?:(?:T|,? +)[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?"
    r"(?: ?[AaPp][Mm])?(?: ?(?:Z|UTC|[-+][0-9]{2}:?(?:[0-9]{2})?))?)?"
)
YEAR_FIRST = r"[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}" + TIME_OF_DAY
YEAR_LAST = r"[0-9]{1,2}(?:[-/.][0-9]{1,2}[-/.](?:[0-9]{4}|[0-9]{2})|\. [0-9]{1,2}\. [0-9]{4})" + TIME_OF_DAY
MONTH_NAMED = (
    r"(?:[0-9]{1,2}(?:[-/ ]|\. )[A-Za-z]{3,9}\.?[-/ ](?:[0-9]{4}|[0-9]{2})|[0-9]{1,2}[A-Za-z]{3}[0-9]{4}"
    r"|[A-Za-z]{3,9}\.? [0-9]{1,2},? [0-9]{4}|[0-9]{4}-[A-Za-z]{3}-[0-9]{1,2})" + TIME_OF_DAY
)
HOUR = np.timedelta64(1, "h")


def parse_times(
    frame: pd.DataFrame, column: str, groups: Sequence[NDArray[np.integer]] | None = None, dated: bool = False
) -> Parsed:
    """Read a column of times.

    Numbers keep the user's unit. Durations become hours. Time stamps become hours since the earliest
    in each of `groups` (arrays of row positions), or in the whole column. A bad cell is only marked;
    a spelling that leaves the whole column in doubt raises DataError. `dated` says that the dates themselves
    matter, and not only the time between them.
    """
    column = find_column(frame, column)
    cells = frame[column]
    if holds_numbers(cells):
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
    return len(texts) > 0 and any(
        (~np.isnat(stamps_from_text(texts, dayfirst=order))).mean() > 0.5 for order in (True, False)
    )


def stamps_from_text(texts: pd.Series, *, dayfirst: bool) -> NDArray[np.datetime64]:
    """The time stamps that texts spell, in UTC where they state a zone, with NaT for the rest."""
    spelled = texts.where(matches(texts, f"{YEAR_FIRST}|{MONTH_NAMED}"))
    year_last = matches(texts, YEAR_LAST)
    if year_last.any():
        # Reordered here because pandas takes `dayfirst` as a hint, and swaps cell by cell where it fails.
        parts = texts[year_last].str.extract(r"([0-9]+). ?([0-9]+). ?([0-9]+)(.*)")
        day, month = (parts[0], parts[1]) if dayfirst else (parts[1], parts[0])
        century = parts[2].map(lambda year: "" if len(year) == 4 else "20" if year < "69" else "19")
        spelled[year_last] = century + parts[2] + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + parts[3]
    stamps = _to_stamps(spelled, "ISO8601")
    plausible_month = ~matches(spelled, r"[0-9]{4}.(?:1[3-9]|[2-9][0-9]).*")
    other_style = np.isnat(stamps) & spelled.notna().to_numpy() & plausible_month
    stamps[other_style] = _to_stamps(spelled[other_style], "mixed")
    return stamps


def possible_stamps(texts: pd.Series, dayfirst: bool | None = None) -> list[NDArray[np.datetime64]]:
    """The stamps with the day first and with the month first, or only one way if the dates or `dayfirst` decide."""
    if dayfirst is not None or not matches(texts, YEAR_LAST).any():
        return [stamps_from_text(texts, dayfirst=dayfirst is not False)]
    ways = [stamps_from_text(texts, dayfirst=first) for first in (True, False)]
    complete = [way for way in ways if (np.isnat(way) == np.isnat(np.fmin(*ways))).all()]
    return complete or ways


def _to_stamps(texts: pd.Series, style: str) -> NDArray[np.datetime64]:
    stamps = pd.to_datetime(texts, format=style, errors="coerce", utc=True)
    return stamps.dt.tz_localize(None).to_numpy().astype("datetime64[us]")


def _parse_text_times(
    frame: pd.DataFrame, column: str, groups: Sequence[NDArray[np.integer]] | None, dated: bool
) -> Parsed:
    texts, codes = distinct_texts(frame[column])
    numbers = numbers_from_text(texts)[codes]
    durations = _duration_hours(texts)[codes]
    stamps = _unambiguous_stamps(frame, column, texts, codes, groups, dated)
    if not np.isnan(durations).all():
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
            t"Column {column!r} holds {quote(text)} at {name_rows(frame, [row])}, which could be hours and "
            t"minutes or minutes and seconds. Write times as h:mm:ss ({text}:00 or 0:{text}), or as numbers."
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


def _duration_hours(texts: pd.Series) -> NDArray[np.float64]:
    hours = np.full(len(texts), np.nan)
    spelled = matches(texts.str.lower(), f"{CLOCK_DURATION}|{WORDED_DURATION}")
    hours[spelled] = [duration_hours(text) for text in texts[spelled]]
    return hours


def spreadsheet_hours(stamps: NDArray[np.datetime64]) -> NDArray[np.float64]:
    """Hours for the stamps that are a spreadsheet's durations past 24:00, which show as dates in 1900."""
    # Spreadsheets count a 29 February 1900 that never was.
    before_leap = stamps < np.datetime64("1900-03-01")
    zero = np.where(before_leap, np.datetime64("1899-12-31"), np.datetime64("1899-12-30"))
    in_range = (stamps >= zero) & (stamps < np.datetime64("1901-01-01"))
    return np.where(in_range, (stamps - zero) / HOUR, np.nan)


def _unambiguous_stamps(
    frame: pd.DataFrame,
    column: str,
    texts: pd.Series,
    codes: NDArray[np.intp],
    groups: Sequence[NDArray[np.integer]] | None,
    dated: bool,
) -> NDArray[np.datetime64]:
    ways = [stamps[codes] for stamps in possible_stamps(texts)]
    if len(ways) == 1:
        return ways[0]
    day_first, month_first = ways
    if (disputed := np.isnat(day_first) != np.isnat(month_first)).any():
        first, second = (np.argmax(disputed & ~np.isnat(way)) for way in ways)
        raise DataError(
            t"Column {column!r} has the day first in {quote(texts[codes[first]])} and the month first in "
            t"{quote(texts[codes[second]])} ({name_rows(frame, [first, second])}). "
            t"Write all dates year first, as in 2024-02-13."
        )
    is_column_of_dates = 2 * (~np.isnat(day_first)).sum() > (~is_missing(texts))[codes].sum()
    first_way, second_way = (way if dated else _elapsed_hours(way, groups) for way in ways)
    if not is_column_of_dates or np.array_equal(first_way, second_way, equal_nan=True):
        return day_first
    row = np.flatnonzero((day_first != month_first) & ~np.isnat(day_first))[0]
    raise DataError(
        t"Column {column!r} holds {quote(texts[codes[row]])} at {name_rows(frame, [row])}, and no date in it "
        t"shows whether the day or the month comes first. Write dates year first, as in 2024-02-13, "
        t"or {reading_option(Option('dayfirst', True))} or {Option('dayfirst', False)}."
    )


def _elapsed_hours(
    stamps: NDArray[np.datetime64], groups: Sequence[NDArray[np.integer]] | None
) -> NDArray[np.float64]:
    if np.isnat(stamps).all():
        return np.full(len(stamps), np.nan)
    starts = np.full_like(stamps, np.fmin.reduce(stamps))
    for rows in () if groups is None else groups:
        if len(rows):
            starts[rows] = np.fmin.reduce(stamps[rows])
    return (stamps - starts) / HOUR
