"""The columns that a formula uses, as floats and categoricals."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from tailwright.data.columns import find_column, parse_numbers, unreadable_message
from tailwright.data.columns.near_duplicates import refuse_near_duplicates
from tailwright.data.columns.parsing import distinct_texts, is_missing, numbers_from_text
from tailwright.errors import DataError, Option
from tailwright.naming import natural_order, quote
from tailwright.origin import recall_lines

# Not "none" or "-", which can be real treatments.
MISSING_LABELS = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "<NA>"]
# How to keep labels that look alike. No command can be given a Categorical, so any command words it otherwise.
KEEP_APART = Option("command", python="make the column a pandas Categorical", flag="rename one")


def read_columns(frame: pd.DataFrame, names: Sequence[str], numeric: Collection[str]) -> pd.DataFrame:
    """Keep the frame's row labels and origin, so that messages can still name lines of the file."""
    columns = {}
    for name in names:
        cells = frame[find_column(frame, name)]
        if cells.dtype.kind in "mM" and name in numeric:
            raise DataError(f"Column {name!r} holds dates or durations. Convert it to numbers, such as days.")
        as_numbers = name in numeric or _holds_measurements(cells)
        columns[name] = read_numbers(frame, name) if as_numbers else _labels(cells)
    table = pd.DataFrame(columns, index=frame.index)
    table.attrs = dict(frame.attrs)
    if recall_lines(frame, np.arange(0)) is None:  # the table may lack the column that reveals a reset index
        table.attrs.pop("lines", None)
    return table


def _holds_measurements(cells: pd.Series) -> bool:
    kind = pd.api.types.infer_dtype(cells)
    # Floats cannot tell long identifiers apart.
    return kind in ("floating", "mixed-integer-float", "decimal") or (
        kind == "integer" and not cells.dropna().abs().max() > 2**53
    )


def read_numbers(frame: pd.DataFrame, name: str) -> np.ndarray:
    return parse_numbers(frame, name).checked(frame, name).values


def _labels(cells: pd.Series) -> pd.Categorical:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        categories = cells.cat.categories
        names = map(number_label, categories) if categories.dtype.kind == "f" else map(str, categories)
        return cells.array.rename_categories(list(names))
    texts, codes = distinct_texts(cells)
    labels = texts.str.normalize("NFC").mask(texts.isin(MISSING_LABELS))
    order = sorted(set(labels.dropna()), key=lambda label: (natural_order(label), label))
    return pd.Categorical(labels.to_numpy(dtype=object)[codes], categories=order)


def as_labels(values: pd.Series) -> pd.Categorical:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.array
    return pd.Categorical(values).rename_categories(number_label)


def number_label(number: float) -> str:
    return repr(float(number)).removesuffix(".0")


def check_labels(frame: pd.DataFrame, name: str, may_be_numbers: bool) -> None:
    """Refuse labels that are probably mistakes. A pandas Categorical is taken as meant."""
    cells = frame[find_column(frame, name)]
    if cells.dtype.kind != "O" or isinstance(cells.dtype, pd.CategoricalDtype):
        return
    texts, codes = distinct_texts(cells)
    is_number, present = ~np.isnan(numbers_from_text(texts)), ~is_missing(texts)
    strays = (present & ~is_number)[codes]
    # Doses of 0, 1, 2 and "control" are labels; many numbers, or very few strays, are measurements.
    numbers_per_stray = 1 if is_number.sum() > 4 else 9
    if may_be_numbers and 0 < numbers_per_stray * strays.sum() <= is_number[codes].sum():
        message = unreadable_message(frame, find_column(frame, name), np.flatnonzero(strays))
        raise DataError(t"{message} If these are all labels, write factor({name}).")
    looks_measured = texts[present].str.fullmatch(r"[-+<>]?[\d.,]+ ?%?|\d+[-/.]\d+[-/.]\d+.*").all()
    if may_be_numbers and looks_measured and present.sum() > 8 and not _holds_measurements(cells):
        raise DataError(
            f"Column {name!r} is text, such as {quote(texts[present].iloc[0])}, so it would be a factor with "
            f"{present.sum():,} levels. Convert it to numbers or, if it is a factor, write factor({name})."
        )
    refuse_near_duplicates(frame, find_column(frame, name), remedy=KEEP_APART)
