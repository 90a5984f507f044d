"""What the user has said about the exports."""

import datetime as dt
import os
import re
from dataclasses import dataclass
from typing import Any

import pandas as pd

from tailwright.data.columns.options import FileOptions
from tailwright.data.columns.parsing import NUMBER
from tailwright.data.columns.times import duration_hours
from tailwright.data.plates.phrases import unit_hours
from tailwright.errors import DataError, Option
from tailwright.naming import quote

LONGEST_PLAIN_INTERVAL = 48


@dataclass(frozen=True)
class PlateOptions(FileOptions):
    channels: tuple[str, ...] = ()
    interval: float | None = None
    """In hours."""
    pattern: re.Pattern[str] | None = None
    time_unit: str | None = None
    time: str | None = None
    response: str | None = None
    wells: tuple[str, ...] = ()
    plate: str | None = None
    saturation: float | None = None
    every: int | None = None
    as_written: bool = False
    replicates: tuple[str, ...] = ()


def several(given: Any) -> list:
    """An option that takes one thing or a list."""
    is_one = isinstance(given, str | int | float | os.PathLike | pd.DataFrame)
    return [given] if is_one else [] if given is None else list(given)


def interval_hours(interval: str | float | dt.timedelta | None, unit: str | None) -> float | None:
    if unit not in (None, "clock") and unit_hours(str(unit)) is None:
        raise DataError(f'time_unit must be "s", "min", "h", "d" or "clock", not {unit!r}.')
    if interval is None:
        return None
    text = f"{interval.total_seconds()} s" if isinstance(interval, dt.timedelta) else str(interval).strip()
    if not re.fullmatch(NUMBER, text):
        hours = duration_hours(text.replace(",", "."))
    elif scale := unit_hours(unit or ""):
        hours = float(text) * scale
    else:  # A large plain number was surely meant as seconds or minutes.
        hours = float(text) if float(text) <= LONGEST_PLAIN_INTERVAL else 0.0
    if not hours > 0:
        raise DataError(
            t"Give the time between reads with its unit, as in {Option('interval', '10min')}, not {quote(interval)}."
        )
    return hours


def compiled_pattern(pattern: str | re.Pattern[str] | None) -> re.Pattern[str] | None:
    try:
        return None if pattern is None else re.compile(pattern)
    except re.error as error:
        raise DataError(f"pattern must be a regular expression, and {pattern!r} is not: {error}.") from error
