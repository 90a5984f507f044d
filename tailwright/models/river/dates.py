"""Sampling dates as days."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tailwright.columns import parse_times

EPOCH = pd.Timestamp("1970-01-01")
DAY = pd.Timedelta(days=1)


@dataclass(frozen=True)
class Dates:
    values: np.ndarray  # plain numbers as they are, and otherwise days: since 1970 if `dated`
    unreadable: np.ndarray
    unit: str  # "days", or empty for plain numbers
    dated: bool


def read_dates(frame: pd.DataFrame, column: str) -> Dates:
    cells = frame[column]
    if cells.dtype.kind in "iuf" and cells.notna().any() and cells.dropna().between(19000101, 21001231).all():
        stamps = pd.to_datetime(cells.astype("str").str.removesuffix(".0"), format="%Y%m%d", errors="coerce")
        cells = stamps if stamps.count() == cells.count() else cells
    elif cells.dtype.kind == "O":
        # Plant logs put a letter before the date, as in D-1/3/90.
        cells = cells.astype("str").str.replace(r"^\s*[A-Za-z]-(?=\d+[/.]\d+[/.]\d)", "", regex=True)
    own = frame.copy(deep=False)
    own[column] = cells
    times = parse_times(own, column)
    start = 0.0 if times.start is None else (pd.Timestamp(times.start) - EPOCH) / DAY
    days = times.values / 24 + start if times.unit else times.values
    return Dates(days, times.unreadable, "days" * bool(times.unit), times.from_stamps)


def as_stamps(days: np.ndarray) -> np.ndarray:
    return np.round(days * 86_400).astype("int64").astype("datetime64[s]")
