"""From a user's frame to the complete rows that formulas use, in an order that does not depend on theirs."""

import ast
from collections.abc import Sequence

import numpy as np
import pandas as pd

from tailwright.data.columns import find_column, name_rows
from tailwright.errors import DataError
from tailwright.models.parts.formulas.table import as_labels, check_labels, read_columns
from tailwright.models.parts.formulas.terms import Formula, Variable
from tailwright.naming import join_words

MAX_ROWS = 2_000_000


def columns_of(formulas: Sequence[Formula]) -> tuple[list[str], list[str]]:
    """The columns of predictors, and those of groups."""
    predictors = [
        name for formula in formulas for variable in formula.predictors for name in variable.columns
    ]
    return list(dict.fromkeys(predictors)), list(dict.fromkeys(n for f in formulas for n in f.group_columns))


def read_table_for(
    frame: pd.DataFrame, formulas: Sequence[Formula], response: Variable, numbers: Sequence[str] = ()
) -> pd.DataFrame:
    """`numbers` are further columns to read, such as an offset's."""
    predictors, groups = columns_of(formulas)
    variables = [variable for formula in formulas for variable in formula.predictors]
    bare = {variable.text for variable in variables if isinstance(variable.tree, ast.Name)}
    calculated = [v for v in variables if v.text not in bare and not v.is_factor_call]
    calculated += [smooth.variable for formula in formulas for smooth in formula.smooths]
    numeric = {name for variable in (response, *calculated) for name in variable.columns}.union(numbers)
    if response.text in predictors:
        raise DataError(f"{response.text} is on both sides of the formula.")
    names = list(dict.fromkeys([*groups, *predictors, *numbers, *response.columns]))
    for name in names:
        if name not in numeric:
            check_labels(frame, name, may_be_numbers=name in bare)
    dated = {name for name in bare if frame[find_column(frame, name)].dtype.kind in "mM"}
    return read_columns(frame, names, numeric | dated)


def read_new_rows(frame: pd.DataFrame, fitted: pd.DataFrame) -> pd.DataFrame:
    """Rows to predict at, with the columns of `fitted`, each as numbers or as labels as it is there."""
    labelled = [name for name in fitted if fitted[name].dtype == "category"]
    table = read_columns(frame, list(fitted), set(fitted) - set(labelled))
    if (gaps := table.isna().any(axis=1)).any():
        raise DataError(t"A predictor is missing at {name_rows(frame, np.flatnonzero(gaps))}.")
    for name in labelled:
        table[name] = as_labels(table[name])
    return table


def complete_positions(table: pd.DataFrame) -> tuple[np.ndarray, list[str]]:
    """The rows with no missing value, and a note on any others."""
    if len(table) > MAX_ROWS:
        raise DataError(f"There are {len(table):,} rows, and the limit is {MAX_ROWS:,}.")
    missing, notes = table.isna(), []
    gaps = np.flatnonzero(missing.any(axis=1))
    if len(gaps):
        where = join_words(list(table.columns[missing.any()]))
        if len(gaps) == len(table):
            raise DataError(f"No row is complete: values are missing in {where}.")
        notes.append(
            f"{len(gaps):,} of {len(table):,} rows were left out for missing {where}: {name_rows(table, gaps)}."
        )
    return np.delete(np.arange(len(table)), gaps), notes


def canonical_order(table: pd.DataFrame) -> np.ndarray:
    keys = [table[name].cat.codes if table[name].dtype == "category" else table[name] for name in table]
    return np.lexsort(keys[::-1])
