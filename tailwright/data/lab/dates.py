"""Sampling dates as days."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tailwright.data.columns import find_column, parse_times, unreadable_message
from tailwright.data.columns.dates import DATE_NAME, SERIAL_DAYS
from tailwright.data.lab.rows import refuse
from tailwright.errors import DataError

EPOCH = pd.Timestamp("1970-01-01")
DAY = pd.Timedelta(days=1)


@dataclass(frozen=True)
class Dates:
    frame: pd.DataFrame
    column: str
    values: np.ndarray  # plain numbers as they are, and otherwise days: since 1970 if `dated`
    unreadable: np.ndarray
    unit: str  # "days", or empty for plain numbers
    dated: bool

    def require(self, rows: np.ndarray) -> None:
        """Refuse a date that is empty or unreadable at any of these positions."""
        if len(bad := pd.unique(rows[self.unreadable[rows]])):
            wanted = "a date like the others, such as 2024-02-13"
            raise DataError(unreadable_message(self.frame, self.column, bad, wanted))
        refuse(self.frame, rows[np.isnan(self.values[rows])], f"{self.column!r} is empty", "Fill it in.")


def read_dates(frame: pd.DataFrame, name: str) -> Dates:
    column = find_column(frame, name)
    cells = frame[column]
    impossible = np.zeros(len(cells), dtype=bool)
    if cells.dtype.kind in "iuf":
        digits = cells.astype("str").str.removesuffix(".0")

        def spelt(style: str, length: int) -> pd.Series:
            return pd.to_datetime(digits.where(digits.str.len() == length), format=style, errors="coerce")

        if 2 * (stamps := spelt("%Y%m%d", 8).where(cells.between(19e6, 21e6))).count() > cells.count():
            cells, impossible = stamps, (stamps.isna() & cells.notna()).to_numpy()
        elif DATE_NAME.search(str(column)) and cells.dropna().between(*SERIAL_DAYS).all():
            cells = pd.to_datetime(cells, unit="D", origin="1899-12-30").dt.round("s")
        elif cells.count() > 2 and cells.count() in (spelt("%y%m%d", 6).count(), spelt("%Y%m", 6).count()):
            raise DataError(
                f"Column {column!r} seems to hold dates such as {digits[cells.notna()].iloc[0]}. "
                "Write them as in 2024-02-13."
            )
    own = frame.copy(deep=False)
    own[column] = cells
    times = parse_times(own, column, dated=True)
    start = 0.0 if times.start is None else (pd.Timestamp(times.start) - EPOCH) / DAY
    days = times.values / 24 + start if times.unit else times.values
    return Dates(
        frame, name, days, times.unreadable | impossible, "days" if times.unit else "", times.from_stamps
    )


def read_duration(given: Any) -> tuple[float, bool]:
    """A plain number, or the days in a text such as "6h", or else NaN; and whether it had a unit."""
    with suppress(TypeError, ValueError):
        return float(given), False
    with suppress(ValueError):
        if re.search("[a-z]", str(given).lower()):
            return pd.Timedelta(given) / DAY, True
    return np.nan, False


def as_stamps(days: np.ndarray) -> np.ndarray:
    return np.round(days * 86_400).astype("int64").astype("datetime64[s]")
