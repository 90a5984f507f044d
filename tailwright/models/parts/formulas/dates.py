"""Dates in formulas, which count in years."""

import numpy as np
import pandas as pd

from tailwright.data.columns import find_column
from tailwright.data.columns.parsing import distinct_texts, is_missing, matches
from tailwright.data.lab.dates import as_stamps, read_dates

DAYS_IN_A_YEAR, FIRST_YEAR = 365.2425, 1970
DATE = r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](?:\d\d?|[A-Za-z]{3,9})[-/. ]\d\d(?:\d\d)?)(?:[ T]\d.*)?"


def holds_dates(frame: pd.DataFrame, name: str) -> bool:
    cells = frame[find_column(frame, name)]
    if cells.dtype.kind != "O" or isinstance(cells.dtype, pd.CategoricalDtype):
        return cells.dtype.kind == "M"
    texts, _ = distinct_texts(cells)
    return bool(2 * matches(texts, DATE).sum() > np.count_nonzero(~is_missing(texts)))


def read_times(frame: pd.DataFrame, name: str) -> tuple[np.ndarray, str]:
    """Days or plain numbers, with NaN for an empty cell; and which: "dates", "days" or ""."""
    times = read_dates(frame, name)
    times.require(np.flatnonzero(times.unreadable))
    return times.values, "dates" if times.dated else times.unit


def with_years(frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """With dates in these columns as numbers such as 2024.5."""
    frame = frame.copy(deep=False)
    for name in names:
        frame[find_column(frame, name)] = FIRST_YEAR + read_times(frame, name)[0] / DAYS_IN_A_YEAR
    return frame


def as_dates(years: np.ndarray) -> np.ndarray:
    return as_stamps((np.asarray(years, float) - FIRST_YEAR) * DAYS_IN_A_YEAR)
