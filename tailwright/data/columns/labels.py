"""Columns of labels, such as treatments and substrates."""

import pandas as pd

from tailwright.data.columns.parsing import distinct_texts
from tailwright.naming import find_column, folded


def as_text(cells: pd.Series) -> pd.Series:
    """Labels as they were typed, and an empty one where there is none."""
    texts, codes = distinct_texts(cells)
    texts = texts.str.removesuffix(".0") if cells.dtype.kind == "f" else texts
    return pd.Series(texts.to_numpy(object)[codes], cells.index, dtype=object)


def column_like(frame: pd.DataFrame, name: str) -> str | None:
    """The column of this name in any letter case, if there is one."""
    return find_column(frame, name) if folded(name) in map(folded, frame.columns) else None
