"""From a user's frame to the complete rows of a proportion model, in an order that does not depend on theirs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tailwright.data.columns import find_column, name_rows
from tailwright.errors import DataError
from tailwright.models.parts.formulas.design import Encoder
from tailwright.models.parts.formulas.formula import Variable
from tailwright.models.parts.formulas.rows import canonical_order, complete_positions

HOW_TO_DECLARE = "If these are percentages, say so with percent=True."


@dataclass(frozen=True)
class Rows:
    table: pd.DataFrame  # the predictors and groups
    y: np.ndarray
    positions: np.ndarray  # of each row in the user's frame
    given: int  # the rows in that frame, complete or not
    notes: list[str]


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
    given = len(table)
    positions, notes = complete_positions(table)
    table = table.iloc[positions]
    y = _proportions(table, response, percent)
    if percent and y.max() <= 0.01:
        notes.append(
            f"{response.text} was read as per cent, and no value is above 1%. Is it a fraction already?"
        )
    order = canonical_order(table)
    return Rows(table.iloc[order], y[order], positions[order], given, notes)


def _proportions(table: pd.DataFrame, response: Variable, percent: bool) -> np.ndarray:
    values, top = Encoder({}).numbers(response, table), 100 if percent else 1
    # Sums and ratios of recorded shares can miss a bound by a rounding error.
    y = np.where(np.abs(values / top - 1) < 1e-14, 1.0, values / top)
    if (outside := (y < 0) | (y > 1)).any():
        is_like_percent = not percent and values.min() >= 0 and values.max() <= 100
        remedy = (
            HOW_TO_DECLARE if is_like_percent else "Correct the values there, or leave empty what is missing."
        )
        raise DataError(
            f"{response.text} must lie between 0 and {top}, but runs from {values.min():g} to {values.max():g}: "
            f"see {name_rows(table, np.flatnonzero(outside))}. {remedy}"
        )
    return y
