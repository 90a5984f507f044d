"""Read a column as numbers, marking the cells that are not."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tailwright.errors import DataError
from tailwright.naming import find_column, unreadable_message

NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"

# "ND" is left out on purpose: in a laboratory table it means "not detected", which is a measurement.
MISSING_SPELLINGS = (
    *("", "na", "n/a", "n.a.", "n.a", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "(null)"),
    *("none", "nil", "missing", "\\n", "?", ".", "..", "-", "--", "---", "–", "—"),
)


@dataclass(frozen=True)
class Parsed:
    """A column as numbers, with one entry a row in each array."""

    values: NDArray[np.float64]
    """NaN where the cell is missing or unreadable."""
    unreadable: NDArray[np.bool_]
    """Text that is no number, and infinities."""
    saturated: NDArray[np.bool_]
    """The true value is at least the one given."""
    unit: str = ""
    """"h" when times were converted from durations or time stamps."""
    start: np.datetime64 | None = None
    """The earliest time stamp, if the times count from those."""

    @property
    def from_stamps(self) -> bool:
        return self.start is not None

    def checked(self, frame: pd.DataFrame, column: str) -> Parsed:
        """Refuse any unreadable cell of the column that this was parsed from."""
        if self.unreadable.any():
            raise DataError(unreadable_message(frame, column, self.unreadable))
        return self


def parse_numbers(frame: pd.DataFrame, column: str) -> Parsed:
    """Read a column as numbers. A bad cell is marked, and raises nothing."""
    cells = frame[find_column(frame, column)]
    if cells.dtype.kind in "fiub":
        values = cells.to_numpy(dtype=np.float64, na_value=np.nan, copy=True)
        unreadable = np.isinf(values)
        values[unreadable] = np.nan
    else:
        texts, codes = distinct_texts(cells)
        values = numbers_from_text(texts)[codes]
        unreadable = np.isnan(values) & ~is_missing(texts)[codes]
    return Parsed(values, unreadable, np.zeros(len(values), dtype=bool))


def distinct_texts(cells: pd.Series) -> tuple[pd.Series, NDArray[np.intp]]:
    """Each different cell once, as trimmed text ("" if missing), and which of them each row holds."""
    codes, distinct = pd.factorize(cells.astype("str").fillna(""))
    return pd.Series(distinct, dtype="str").str.strip(), codes


def numbers_from_text(texts: pd.Series) -> NDArray[np.float64]:
    """The finite numbers that texts spell, with NaN for the rest."""
    texts = texts.str.replace("−", "-")
    spelled = matches(texts, NUMBER)
    values = np.full(len(texts), np.nan)
    values[spelled] = texts[spelled].to_numpy(dtype=object).astype(np.float64)
    values[np.isinf(values)] = np.nan
    return values


def is_missing(texts: pd.Series) -> NDArray[np.bool_]:
    return texts.str.lower().isin(MISSING_SPELLINGS).to_numpy(dtype=bool, copy=True)


def matches(texts: pd.Series, pattern: str) -> NDArray[np.bool_]:
    """Which texts match the pattern from end to end."""
    return texts.str.fullmatch(f"(?:{pattern})").to_numpy(dtype=bool, na_value=False, copy=True)
