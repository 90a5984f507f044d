"""Choose a sheet's rows by a label, such as a station's, and name rows in messages."""

from collections.abc import Sequence
from string.templatelib import Template
from unicodedata import normalize

import numpy as np
import pandas as pd

from tailwright.data.columns import find_column, name_rows
from tailwright.data.columns.parsing import distinct_texts
from tailwright.errors import DataError, Place
from tailwright.naming import quote_all


def holds(cells: pd.Series, label: str) -> np.ndarray:
    texts, rows = distinct_texts(cells)
    typed = texts.str.normalize("NFKC").str.casefold().str.removesuffix(".0").str.rstrip(".,;")
    return (typed == normalize("NFKC", str(label)).strip().casefold().rstrip(".,;")).to_numpy()[rows]


def rows_labelled(frame: pd.DataFrame, column: str, label: str) -> np.ndarray:
    """As `holds`, for a label that must occur."""
    if not (rows := holds(frame[column], label)).any():
        present = quote_all(frame[column].dropna().unique(), most=40)
        raise DataError(f"Column {column!r} never holds {label!r}. Its labels are {present}.")
    return rows


def select_rows(frame: pd.DataFrame, wanted: Sequence[tuple[str, str]]) -> pd.DataFrame:
    """From (column, label) pairs: the rows that hold one of the labels given for each column."""
    wanted = [(find_column(frame, name), label) for name, label in wanted]
    kept, notes = np.full(len(frame), True), list(frame.attrs.get("notes", ()))
    for column in dict(wanted):
        labels = [label for name, label in wanted if name == column]
        kept &= np.any([rows_labelled(frame, column, label) for label in labels], axis=0)
        notes.append(f"Only rows whose {column} is {' or '.join(labels)} were used.")
    chosen = frame[kept]
    chosen.attrs["notes"] = notes
    return chosen


def name_results(frame: pd.DataFrame, rows: np.ndarray | pd.Series) -> Place:
    """Each row once: with samples across a file, many results share a line."""
    distinct = np.unique(rows)
    return name_rows(frame, distinct[~frame.index[distinct].duplicated()])


def refuse(frame: pd.DataFrame, rows: np.ndarray | pd.Series, fault: str, remedy: str | Template) -> None:
    """Raise an error if there are any `rows`, which are positions."""
    if len(rows):
        raise DataError(t"{fault} at {name_results(frame, rows)}. {remedy}")
