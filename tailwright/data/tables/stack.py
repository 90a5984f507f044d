"""Tables from several files as one."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tailwright.naming import name_source
from tailwright.origin import recall_lines


def label_by_origin(table: pd.DataFrame) -> pd.DataFrame:
    """Messages name rows by their labels, so make each label say which file and line the row came from."""
    lines = recall_lines(table, np.arange(len(table)))
    source = name_source(table)
    return table.set_axis(
        [f"{line} of {source}" for line in (range(1, len(table) + 1) if lines is None else lines)]
    )


def stack_tables(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Columns whose names differ only in case are the same column."""
    names: dict[str, str] = {}
    joined = pd.concat(
        [t.rename(columns=lambda name: names.setdefault(str(name).casefold(), name)) for t in tables]
    )
    joined.attrs = {"notes": [note for table in tables for note in table.attrs.get("notes", ())]}
    return joined
