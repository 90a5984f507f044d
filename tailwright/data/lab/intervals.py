"""Results that are known only to lie in a range: `5-25`, and the classes of a cover scale."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from tailwright.data.columns.parsing import distinct_texts, is_missing, numbers_from_text
from tailwright.data.lab.cells import read_digits
from tailwright.data.lab.rows import refuse
from tailwright.errors import Option
from tailwright.naming import quote_all

END = r"(-?\d+(?:[.,]\d+)?|-?\.\d+)\s*%?"
RANGE = rf"^{END}\s*(?:[-–—]|to|\.\.)\s*{END}$"
# In per cent.
COVER_SCALES: dict[str, dict[str, tuple[float, float]]] = {
    "braun-blanquet": {
        **{"0": (0, 0), "r": (0, 0.1), "+": (0.1, 1), "1": (1, 5), "2": (5, 25), "3": (25, 50)},
        **{"4": (50, 75), "5": (75, 100), "2m": (1, 5), "2a": (5, 12.5), "2b": (12.5, 25)},
    },
    "daubenmire": {str(number): ends for number, ends in enumerate(pairwise([0, 0, 5, 25, 50, 75, 95, 100]))},
}


def read_ranges(frame: pd.DataFrame, column: str) -> np.ndarray:
    """Each row's two ends, or NaN where the cell is no range."""
    if frame[column].dtype.kind != "O":
        return np.full((len(frame), 2), np.nan)
    texts, rows = distinct_texts(frame[column])
    parts = texts.str.replace("−", "-").str.extract(RANGE).fillna("")
    ends = np.column_stack([read_digits(parts[side]) for side in (0, 1)])
    ends = np.where(np.isnan(ends).any(axis=1, keepdims=True), np.nan, ends)[rows]
    backward = np.flatnonzero(ends[:, 0] > ends[:, 1])
    refuse(frame, backward, f"A range in {column!r} runs backward", "Write the lower end first.")
    return ends


def read_classes(frame: pd.DataFrame, column: str, classes: Mapping[str, Sequence[float]]) -> np.ndarray:
    """The two ends of each row's class, or NaN where the cell is empty."""
    texts, rows = distinct_texts(frame[column])
    keys = pd.Series(list(classes), dtype="str")
    found = pd.Index(_spelling(keys)).get_indexer(_spelling(texts))
    unknown = (found < 0) & ~is_missing(texts)
    remedy = t"The classes are {', '.join(classes)}. Correct it, or give other {Option('cover_classes')}."
    refuse(
        frame, np.flatnonzero(unknown[rows]), f"Column {column!r} holds {quote_all(texts[unknown])}", remedy
    )
    return np.array([*classes.values(), (np.nan, np.nan)], float)[found][rows]


def _spelling(labels: pd.Series) -> list[str]:
    """A column with an empty cell has its whole numbers as floats."""
    numbers = numbers_from_text(labels)
    return [
        label.strip().casefold() if np.isnan(n) else f"{n:g}"
        for label, n in zip(labels, numbers, strict=True)
    ]
