"""Read dates, and tell in which order they give the day, the month and the year."""

import re
from collections.abc import Callable
from string.templatelib import Template

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tailwright.data.columns.parsing import matches
from tailwright.errors import DataError, Option
from tailwright.naming import quote, reading_option

type Stamps = NDArray[np.datetime64]

TIME_OF_DAY = (
    r"(?:(?:T|,? +)[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?"
    r"(?: ?[AaPp]\.?[Mm]\.?)?(?: ?(?:Z|UTC|[-+][0-9]{2}:?(?:[0-9]{2})?))?)?"
)
YEAR_FIRST = r"[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}" + TIME_OF_DAY
# Plant logs put a letter before the date, as in D-1/3/90.
ANY_ORDER = (
    r"(?:[A-Za-z]-)?[0-9]{1,2}(?:[-/.][0-9]{1,2}[-/.](?:[0-9]{4}|[0-9]{2})|\. [0-9]{1,2}\. [0-9]{4})"
    + TIME_OF_DAY
)
MONTH_NAMED = (
    r"(?:[0-9]{1,2}(?:[-/ ]|\. )[A-Za-z]{3,9}\.?[-/ ](?:[0-9]{4}|[0-9]{2})|[0-9]{1,2}[A-Za-z]{3}[0-9]{4}"
    r"|[A-Za-z]{3,9}\.? [0-9]{1,2},? [0-9]{4}|[0-9]{4}-[A-Za-z]{3}-[0-9]{1,2})" + TIME_OF_DAY
)
STAMP = f"{YEAR_FIRST}|{ANY_ORDER}|{MONTH_NAMED}"
MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
NO_YEAR = rf"(?i:[0-3]?[0-9][-/.][0-3]?[0-9]\.?|[0-3]?[0-9]\.?[- ]?{MONTH}|{MONTH}[- ]?[0-3]?[0-9])"
DATE_NAME = re.compile(r"date\b|datum|fecha|дата|^dat[ao]$", re.IGNORECASE)
ORDERS = {
    "dmy": Option("dayfirst", True),
    "mdy": Option("dayfirst", False),
    "ymd": Option("yearfirst", True, flag="--yearfirst"),
}
AS_STORED = "as stored"
LEAP_YEAR = 2000
SERIAL_DAYS = (30_000, 60_000)  # a spreadsheet's numbers for the dates from 1982 to 2064


def stamps_from_text(texts: pd.Series, order: str) -> Stamps:
    """The time stamps that texts spell, in UTC where they state a zone, with NaT for the rest."""
    spelled = texts.where(matches(texts, f"{YEAR_FIRST}|{MONTH_NAMED}"))
    if (unordered := matches(texts, ANY_ORDER)).any():
        # Reordered here because pandas takes `dayfirst` as a hint, and swaps cell by cell where it fails.
        parts = texts[unordered].str.extract(r"([0-9]+). ?([0-9]+). ?([0-9]+)(.*)")
        year, month, day = (parts[order.index(part)].str.zfill(2) for part in "ymd")
        century = year.map(lambda year: "" if len(year) == 4 else "20" if year < "69" else "19")
        spelled[unordered] = century + year + "-" + month + "-" + day + parts[3]
    stamps = _to_stamps(spelled, "ISO8601")
    plausible = ~matches(spelled, r"[0-9]{4}.(?:1[3-9]|[2-9][0-9]).*")
    other_style = np.isnat(stamps) & spelled.notna().to_numpy() & plausible
    stamps[other_style] = _to_stamps(spelled[other_style], "mixed")
    return stamps


def _to_stamps(texts: pd.Series, style: str) -> Stamps:
    stamps = pd.to_datetime(texts, format=style, errors="coerce", utc=True)
    return stamps.dt.tz_localize(None).to_numpy().astype("datetime64[us]")


def possible_stamps(texts: pd.Series, order: str | None = None) -> dict[str, Stamps]:
    """The stamps in each order that the texts allow. Each text is given once, as they come in the file."""
    if not (unordered := matches(texts, ANY_ORDER)).any():
        return {order or "dmy": stamps_from_text(texts, "dmy")}
    ways = {each: stamps_from_text(texts, each) for each in ([order] if order else ["dmy", "mdy"])}
    readable = ~np.isnat(np.fmin.reduce(list(ways.values())))
    ways = {each: way for each, way in ways.items() if not np.isnat(way[readable]).any()} or ways
    could_lead = not order and not texts[unordered].str.contains("[-/. ][0-9]{4}").any()
    if could_lead and not np.isnat((rival := stamps_from_text(texts, "ymd"))[unordered]).any():
        # 24/01/03 is far more often in 2003, but then taking the days for years would scatter the dates.
        is_tighter = not any(_span(way) < _span(rival) for way in ways.values())
        if is_tighter or (_is_ordered(rival) and not any(map(_is_ordered, ways.values()))):
            return ways | {"ymd": rival}
    (first, stamps), *others = ways.items()
    if others or (typed := _as_typed(texts, unordered, first, stamps)) is None:
        return ways
    return {first: typed} if order else {AS_STORED: stamps, first: typed}


def _as_typed(texts: pd.Series, unordered: NDArray[np.bool_], order: str, stamps: Stamps) -> Stamps | None:
    """A spreadsheet that expects the other order converts 03/01/2024 wrongly, and leaves 17/01/2024 as text."""
    converted, days = matches(texts, YEAR_FIRST), pd.DatetimeIndex(stamps).day.to_numpy()
    if not converted.any() or (days[converted] > 12).any() or (days[unordered] <= 12).any():
        return None
    typed = stamps_from_text(texts.str.replace(r"^(\d{4})-(\d\d)-(\d\d)", r"\1-\3-\2", regex=True), order)
    return None if _is_ordered(stamps) or np.array_equal(typed, stamps, equal_nan=True) else typed


def _span(stamps: Stamps) -> np.timedelta64:
    return np.fmax.reduce(stamps) - np.fmin.reduce(stamps)


def _is_ordered(stamps: Stamps) -> bool:
    known = pd.Index(stamps).dropna()
    return len(known) > 2 and (known.is_monotonic_increasing or known.is_monotonic_decreasing)


def doubtful_order(ways: dict[str, Stamps], texts: pd.Series, holds: Callable[[int], Template]) -> DataError:
    """For several ways of `possible_stamps`. `holds` begins a sentence that names the text at a position."""
    first, *_, last = ways.values()
    at = int(np.argmax(first.view("i8") != last.view("i8")))
    *others, option = (ORDERS[order] for order in ways if order != AS_STORED)
    if AS_STORED in ways:
        return DataError(
            t"{holds(at)}, among dates that are still text, so a spreadsheet seems to have swapped its day and "
            t"month. To read it as {last[at].astype('M8[D]')}, {reading_option(option)}; or retype the dates."
        )
    if "ymd" not in ways and (disputed := np.isnat(first) != np.isnat(last)).any():
        day, month = (int(np.argmax(disputed & ~np.isnat(way))) for way in (first, last))
        return DataError(
            t"{holds(month)}. The dates have the day first in {quote(texts.iloc[day])} and the month first in "
            t"{quote(texts.iloc[month])}. Write them all year first, as in 2024-02-13."
        )
    rivals = "the year comes first or last" if "ymd" in ways else "the day or the month comes first"
    choices = reading_option(others[0]) if len(others) == 1 else t"{reading_option(others[0])}, {others[1]}"
    return DataError(
        t"{holds(at)}, and no date there shows whether {rivals}. Write dates as in 2024-02-13, "
        t"or {choices} or {option}."
    )


def lacks_year(name: str, texts: pd.Series) -> bool:
    """Whether different texts such as 03.01 are dates. If they could be numbers, their name or order must show it."""
    if not len(texts) or not matches(texts, NO_YEAR).all():
        return False
    if DATE_NAME.search(name):
        return True
    stamps = stamps_from_text(in_leap_year(texts), "dmy")
    is_long_run = len(texts) > 5 and not np.isnat(stamps).any() and _is_ordered(stamps)
    return is_long_run and not _is_ordered(pd.to_numeric(texts, errors="coerce").to_numpy())


def in_leap_year(texts: pd.Series) -> pd.Series:
    """Dates that have no year, in one that has every day."""
    parts = texts.str.replace(r"(?i)([0-9]+|[a-z]+)\W*([0-9]+|[a-z]+)\.?", r"\1 \2", regex=True)
    return (parts + f" {LEAP_YEAR}").str.replace(r"^([0-9]+) ([0-9]+) ", r"\1/\2/", regex=True)


def from_year(stamps: Stamps, first: int) -> Stamps:
    """For dates from `in_leap_year`. A step back of over a month starts a new year, and a false leap day is NaT."""
    years = first - LEAP_YEAR + np.append(0, np.cumsum(np.diff(stamps) < -np.timedelta64(31, "D")))
    months = stamps.astype("M8[M]") + (12 * years).astype("m8[M]")
    moved = months + (stamps - stamps.astype("M8[M]"))
    return np.where(moved.astype("M8[M]") == months, moved, np.datetime64("NaT", "us"))


def without_year(holds: Template) -> DataError:
    option = reading_option(Option("year", python="year=YYYY", flag="--year YYYY"))
    return DataError(
        t"{holds}, which seems to be a date without a year. Write dates as in 2024-02-13, "
        t"or {option} for the year of the first."
    )


def span_notes(subject: str, stamps: Stamps) -> list[str]:
    """A wrong order of day, month and year shows in the span. A spreadsheet's durations are dates before 1905."""
    first, last = np.fmin.reduce(stamps).astype("M8[D]"), np.fmax.reduce(stamps).astype("M8[D]")
    return [f"{subject} run from {first} to {last}."] if last >= np.datetime64("1905") else []
