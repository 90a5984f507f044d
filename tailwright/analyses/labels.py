"""The columns of a long table that describe a whole plate or curve."""

import numpy as np
import pandas as pd


def constant_columns(table: pd.DataFrame, keys: list[np.ndarray]) -> pd.DataFrame:
    """A row for each combination of the keys' values, with the columns that have at most one value in each."""
    groups = table.reset_index(drop=True).groupby(keys, sort=False)
    labels = groups[[name for name, count in groups.nunique().max().items() if count <= 1]].first()
    labels.attrs = {}
    return labels
