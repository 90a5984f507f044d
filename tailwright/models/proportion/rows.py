"""From a user's frame to the complete rows of a proportion model, in an order that does not depend on theirs."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tailwright.columns import find_column, name_rows
from tailwright.columns.naming import join_words
from tailwright.errors import DataError
from tailwright.models.proportion.design import Encoder
from tailwright.models.proportion.formula import Formula, Variable
from tailwright.models.proportion.table import check_labels, read_columns

MAX_ROWS = 2_000_000
HOW_TO_DECLARE = "If these are percentages, say so with percent=True."


@dataclass(frozen=True)
class Rows:
    table: pd.DataFrame  # the predictors and groups
    y: np.ndarray
    positions: np.ndarray  # of each row in the user's frame
    given: int  # the rows in that frame, complete or not
    notes: list[str]


def columns_of(formulas: Sequence[Formula]) -> tuple[list[str], list[str]]:
    """The columns of predictors, and those of groups."""
    predictors = [
        name for formula in formulas for variable in formula.predictors for name in variable.columns
    ]
    return list(dict.fromkeys(predictors)), list(dict.fromkeys(n for f in formulas for n in f.group_columns))


def read_table_for(frame: pd.DataFrame, formulas: Sequence[Formula], response: Variable) -> pd.DataFrame:
    predictors, groups = columns_of(formulas)
    variables = [variable for formula in formulas for variable in formula.predictors]
    bare = {variable.text for variable in variables if isinstance(variable.tree, ast.Name)}
    calculated = [v for v in variables if v.text not in bare and not v.is_factor_call]
    numeric = {name for variable in (response, *calculated) for name in variable.columns}
    if response.text in predictors:
        raise DataError(f"{response.text} is on both sides of the formula.")
    names = list(dict.fromkeys([*groups, *predictors, *response.columns]))
    for name in names:
        if name not in numeric:
            check_labels(frame, name, may_be_numbers=name in bare)
    dated = {name for name in bare if frame[find_column(frame, name)].dtype.kind in "mM"}
    return read_columns(frame, names, numeric | dated)


def strip_percent_signs(frame: pd.DataFrame, response: Variable, percent: bool) -> pd.DataFrame:
    column = find_column(frame, response.columns[0])
    if frame[column].dtype.kind != "O":
        return frame
    texts = frame[column].astype("str").str.strip()
    if not (signed := texts.str.endswith("%")).any():
        return frame
    if not percent:
        raise DataError(
            f"{column} has per cent signs, at {name_rows(frame, np.flatnonzero(signed))}. {HOW_TO_DECLARE}"
        )
    stripped = frame.copy(deep=False)
    stripped[column] = texts.str.removesuffix("%").str.strip().str.replace(",", ".")
    return stripped


def complete_rows(table: pd.DataFrame, response: Variable, percent: bool) -> Rows:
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
    positions = np.delete(np.arange(len(table)), gaps)
    table = table.iloc[positions]
    y = _proportions(table, response, percent)
    if percent and y.max() <= 0.01:
        notes.append(
            f"{response.text} was read as per cent, and no value is above 1%. Is it a fraction already?"
        )
    keys = [table[name].cat.codes if table[name].dtype == "category" else table[name] for name in table]
    order = np.lexsort(keys[::-1])
    return Rows(table.iloc[order], y[order], positions[order], len(missing), notes)


def _proportions(table: pd.DataFrame, response: Variable, percent: bool) -> np.ndarray:
    values, top = Encoder({}).numbers(response, table), 100 if percent else 1
    # Sums and ratios of recorded shares can miss a bound by a rounding error.
    y = np.where(np.abs(values / top - 1) < 1e-14, 1.0, values / top)
    if (outside := (y < 0) | (y > 1)).any():
        hint = f" {HOW_TO_DECLARE}" if not percent and values.min() >= 0 and values.max() <= 100 else ""
        raise DataError(
            f"{response.text} must lie between 0 and {top}, but runs from {values.min():g} to {values.max():g}: "
            f"see {name_rows(table, np.flatnonzero(outside))}.{hint}"
        )
    if len(np.unique(y[(y > 0) & (y < 1)])) < 3:
        raise DataError(
            f"{response.text} has fewer than 3 different values between 0 and {top}. "
            "This model is for continuous proportions; yes/no outcomes need logistic regression."
        )
    return y
