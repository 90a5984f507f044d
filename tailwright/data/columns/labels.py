"""Columns of labels, such as treatments and substrates."""

import numpy as np
import pandas as pd

from tailwright.data.columns.parsing import distinct_texts, is_missing
from tailwright.naming import find_column, folded

REPLICATE_NAME = r"(lab|field)?(rep|repl|replicate|dup|duplicate|aliquot|subsample)s?[ _]?(no|nr|number|id)?"
TRUE = (
    *("true", "t", "yes", "y", "1", "1.0", "x", "✓", "control", "blank"),
    *("wahr", "ja", "vrai", "oui", "verdadero", "verdadeiro", "vero", "waar", "sí", "si", "sim"),
)
FALSE = (
    *("false", "f", "no", "n", "0", "0.0", "sample"),
    *("falsch", "nein", "faux", "non", "falso", "onwaar", "nee", "não"),
)


def read_truths(cells: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Which cells may say yes, and which no. An empty one says neither, and one that is unclear both."""
    texts, codes = distinct_texts(cells)
    said, lowered = ~is_missing(texts), texts.str.lower()
    return (said & ~lowered.isin(FALSE).to_numpy())[codes], (said & ~lowered.isin(TRUE).to_numpy())[codes]


def as_text(cells: pd.Series) -> pd.Series:
    """Labels as they were typed, and an empty one where there is none."""
    texts, codes = distinct_texts(cells)
    texts = texts.str.removesuffix(".0") if cells.dtype.kind == "f" else texts
    return pd.Series(texts.to_numpy(object)[codes], cells.index, dtype=object)


def column_like(frame: pd.DataFrame, name: str) -> str | None:
    """The column of this name in any letter case, if there is one."""
    return find_column(frame, name) if folded(name) in map(folded, frame.columns) else None
