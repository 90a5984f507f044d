"""From a formula and a table to the outcome and predictors of a linear regression."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tailwright.data.columns import as_frame
from tailwright.errors import DataError, FormulaError
from tailwright.models.parts.formulas.design import Encoder, require_independent
from tailwright.models.parts.formulas.formula import parse_formula
from tailwright.models.parts.formulas.rows import (
    canonical_order,
    columns_of,
    complete_positions,
    read_new_rows,
    read_table_for,
)
from tailwright.models.parts.formulas.terms import Formula, Variable
from tailwright.naming import join_words, name_source

SPARE_ROWS = 3
LARGEST = 1e60  # so that products of sums of squares stay within a float's range


@dataclass(frozen=True)
class LinearRows:
    """The complete rows, in an order that does not depend on the user's."""

    formula: Formula
    outcome: str
    names: list[str]  # of the columns of x, which has none for the intercept
    x: np.ndarray
    y: np.ndarray
    table: pd.DataFrame
    positions: np.ndarray  # of each row in the user's frame
    encoder: Encoder
    notes: list[str]

    def encode(self, new: Any) -> tuple[pd.DataFrame, np.ndarray]:
        """The predictors of new rows, or else of the fitted ones, as a table and as columns like `x`."""
        columns, _ = columns_of([self.formula])
        if new is None:
            order = np.argsort(self.positions)
            return self.table[columns].iloc[order], self.x[order]
        table = read_new_rows(as_frame(new), self.table[columns])
        return table, self.encoder.matrix(self.formula.terms, table)[0][:, 1:]


def linear_formula(text: str, frame: pd.DataFrame) -> tuple[Formula, Variable]:
    """The formula and its outcome, once both arguments are seen to suit a linear regression."""
    if not isinstance(text, str) or not isinstance(frame, pd.DataFrame):
        raise TypeError(
            'Give a formula such as "y ~ x", then a pandas DataFrame. To read a file, use tw.read_table(path).'
        )
    formula = parse_formula(text, groups=False)
    if formula.response is None or formula.terms == ((),):
        raise FormulaError('The formula needs an outcome and a predictor, as in "y ~ x".')
    if () not in formula.terms:
        raise FormulaError("This regression needs an intercept. Take the 0 or the - 1 out of the formula.")
    if frame.empty:
        raise DataError("The table has no rows.")
    return formula, formula.response


def read_rows(text: str, frame: pd.DataFrame, extra: pd.DataFrame | None = None) -> LinearRows:
    """`extra` has further columns that each row needs, under names that no formula can hold. They sort first."""
    formula, response = linear_formula(text, frame)
    table = read_table_for(frame, [formula], response)
    if extra is not None:
        table = table.assign(**{name: extra[name].array for name in extra})[[*extra, *table]]
    positions, notes = complete_positions(table)
    positions = positions[canonical_order(table.iloc[positions])]
    table, encoder = table.iloc[positions], Encoder()
    require_rows(len(table), 1)
    y = encoder.numbers(response, table)
    if is_constant(y):
        raise DataError(
            t"The outcome {response.text} is constant in {name_source(frame)}: it is {y[0]:g} in every "
            t"complete row, so there is nothing to predict."
        )
    matrix, names = encoder.matrix(formula.terms, table)
    x, names = matrix[:, 1:], names[1:]
    if fixed := [name for name, flat in zip(names, is_constant(x), strict=True) if flat]:
        raise DataError(
            t"{join_words(fixed)} must vary to have a slope, and is constant in {name_source(frame)}. "
            t"Take it out of the formula."
        )
    sizes = np.append(np.abs(x).max(axis=0), np.abs(y).max())
    if (extreme := (sizes > LARGEST) | (sizes < 1 / LARGEST)).any():
        raise DataError(
            f"The largest value of {[*names, response.text][extreme.argmax()]} is {sizes[extreme][0]:.3g}, and must "
            f"lie between {1 / LARGEST:g} and {LARGEST:g}. Change its units, or empty any code for a missing value."
        )
    notes = [*map(str, frame.attrs.get("notes", ())), *notes]
    return LinearRows(formula, response.text, names, x, y, table, positions, encoder, notes)


def is_constant(values: np.ndarray) -> np.ndarray:
    return np.ptp(values, axis=0) <= 1e-14 * np.abs(values).max(axis=0)


def require_rows(rows: int, slopes: int) -> None:
    if rows < slopes + SPARE_ROWS:
        raise DataError(
            f"There are too few complete rows: {rows}, where this regression needs {slopes + SPARE_ROWS}."
        )


def require_least_squares(x: np.ndarray, names: list[str]) -> None:
    """Refuse predictors that least squares cannot tell apart."""
    require_rows(*x.shape)
    require_independent(np.column_stack([np.ones(len(x)), x - x.mean(axis=0)]), ["Intercept", *names])
