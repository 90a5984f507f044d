"""What a formula makes of each of the user's columns: its levels, what it interacts with, and whether it bends."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tailwright.errors import DataError
from tailwright.models.parts.formulas.dates import as_dates, holds_dates, with_years
from tailwright.models.parts.formulas.table import as_labels, number_label, read_numbers
from tailwright.models.parts.formulas.terms import Term, Variable
from tailwright.models.parts.formulas.transformation import LOG_BASES
from tailwright.models.parts.periods import in_time_order
from tailwright.models.regression.prediction import Predictions
from tailwright.naming import quote, suggest
from tailwright.reports.numbers import round_numbers

BENDING = ("poly", "season", "sin", "cos")


@dataclass(frozen=True)
class FormulaColumn:
    """A predictor, an offset or a column of groups."""

    predictions: Predictions
    name: str

    @classmethod
    def named(cls, predictions: Predictions, name: str) -> FormulaColumn:
        known = [own for own in predictions.table if not own.startswith("(")]
        known = [
            own
            for own in known
            if own not in predictions.model.response.columns or own in predictions.columns[0]
        ]
        if name not in known:
            raise DataError(f"{name!r} is not a predictor. {suggest(str(name), known)}")
        return cls(predictions, name)

    @property
    def cells(self) -> pd.Series:
        return self.predictions.table[self.name]

    @cached_property
    def variables(self) -> list[Variable]:
        formulas = self.predictions.formulas.values()
        return list(dict.fromkeys(v for own in formulas for v in own.predictors if self.name in v.columns))

    @property
    def is_group(self) -> bool:
        series = [own.text for own in self.predictions.model.series]
        return not self.variables and self.name in (*self.predictions.columns[1], *series)

    @property
    def is_dated(self) -> bool:
        """If so, the table has it in years."""
        return self.name in self.predictions.case.encoder.first_years

    @property
    def is_logged(self) -> bool:
        return all(own.text in [f"{log}({self.name})" for log in LOG_BASES] for own in self.variables)

    @property
    def is_seasonal(self) -> bool:
        return any(own.function == "season" for own in self.variables)

    @property
    def is_only_seasonal(self) -> bool:
        return all(own.function == "season" for own in self.variables)

    @property
    def is_curved(self) -> bool:
        """Whether its effect may change direction. A season beside a trend does not count."""
        formula = self.predictions.formulas["location"]
        own = [v for v in self.variables if v in formula.predictors]
        own = [v for v in own if v.function != "season"] or own
        is_smooth = any(smooth.variable in own for smooth in formula.smooths)
        bends = any(v.function in BENDING or "^" in v.text for v in own)
        return not self.levels and (is_smooth or bends or len(own) > 1)

    @cached_property
    def levels(self) -> dict[str, Any]:
        """Its values by label, with the reference first; or none if it is continuous."""
        cells = self.cells
        for variable in self.variables:
            if variable.columns == [self.name] and (
                labels := self.predictions.case.encoder.levels.get(variable.text)
            ):
                labels = labels if variable.is_factor_call else in_time_order(labels)
                return {label: label if cells.dtype == "category" else float(label) for label in labels}
        if cells.dtype == "category":
            return {label: label for label in cells.cat.remove_unused_categories().cat.categories}
        distinct = np.unique(cells)
        return {self.label(value): value for value in distinct} if len(distinct) == 2 or self.is_group else {}

    @property
    def partners(self) -> list[str]:
        """The other columns that it is multiplied by in the main formula."""
        together = (columns for columns in interactions(self.predictions) if self.name in columns)
        return list(dict.fromkeys(name for columns in together for name in columns if name != self.name))

    def label(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        return str(np.datetime_as_string(as_dates(value), "D")) if self.is_dated else number_label(value)

    def shown(self, values: Sequence[Any] | np.ndarray) -> Any:
        """As the user gave them."""
        return as_dates(np.asarray(values)) if self.is_dated else values

    def usual_values(self) -> list[Any]:
        """Its levels or else its quartiles."""
        if self.levels:
            return list(self.levels.values())
        quartiles = np.unique(np.quantile(self.cells, [0.25, 0.5, 0.75], method="nearest"))
        quartiles = quartiles if len(quartiles) > 1 else np.array([self.cells.min(), self.cells.max()])
        return list(dict.fromkeys(quartiles if self.is_dated else round_numbers(quartiles)))

    def read(self, given: Any) -> list[Any]:
        """The user's value, or values, as the table has them."""
        frame = pd.DataFrame({self.name: list(given) if np.ndim(given) else [given]})
        if frame.empty or frame[self.name].isna().any():
            raise DataError(f"Give at least one value of {self.name}, and none that is missing.")
        if self.cells.dtype != "category":
            frame = (
                with_years(frame, [self.name]) if self.is_dated and holds_dates(frame, self.name) else frame
            )
            return list(read_numbers(frame, self.name))
        cells = frame[self.name]
        labels = list(as_labels(cells) if cells.dtype.kind in "if" else cells.astype(str))
        if unknown := [label for label in labels if label not in self.levels]:
            raise DataError(
                f"{self.name} has no level {quote(unknown[0])}. {suggest(unknown[0], self.levels)}"
            )
        return labels


def interactions(predictions: Predictions) -> list[list[str]]:
    """The columns of each term of the main formula that has several."""
    formula = predictions.formulas["location"]
    terms: list[Term] = [*formula.terms, *((smooth.variable, *smooth.by) for smooth in formula.smooths)]
    columns = (
        list(dict.fromkeys(name for v in term for name in v.columns)) for term in terms if len(term) > 1
    )
    return [own for own in columns if len(own) > 1]


def predictors_of(predictions: Predictions) -> list[FormulaColumn]:
    """Less any column that says which response a row is."""
    return [
        FormulaColumn(predictions, name)
        for name in predictions.columns[0]
        if name != predictions.model.responses
    ]
