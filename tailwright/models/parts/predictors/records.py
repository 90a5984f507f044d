"""What a fit remembers of its linear predictors. Each is a `part` of the model, such as "location" or "precision"."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from tailwright.fitting.case import Case, TableRows
from tailwright.fitting.priors import Prior
from tailwright.models.parts.formulas.design import Encoder


def qualified(part: str, name: str) -> str:
    return name if part == "location" else f"{part}: {name}"


@dataclass(frozen=True, kw_only=True, eq=False)
class GroupEffects:
    """One (terms | factor) of a formula. The terms are standardised, and the effects and priors apply to those."""

    stem: str  # of its variables' names in the graph
    position: int  # among the formula's groupings
    factor: str
    labels: list[str]  # of the groups
    names: list[str]  # of each group's effects
    centres: np.ndarray
    scales: np.ndarray
    sd_priors: list[Prior]
    correlation_prior: Prior | None

    @property
    def to_own_scale(self) -> np.ndarray:
        """The matrix that takes a group's effects from standardised predictors to the user's."""
        matrix = np.diag(1 / self.scales)
        matrix[0] -= self.centres / self.scales
        return matrix


@dataclass(frozen=True, kw_only=True, eq=False)
class LinearPredictor:
    part: str
    link: str  # the scale that it is on, such as "log"
    names: list[str]  # of the coefficients
    centres: np.ndarray  # subtracted from their columns
    priors: list[Prior]
    unsupported: list[str]  # the coefficients that this part's rows cannot tell apart
    groupings: list[GroupEffects]  # the fewest groups first

    @property
    def is_intercept_only(self) -> bool:
        return self.names == ["Intercept"]

    def fixed_effects(self, matrix: Any, coefficients: Any) -> Any:
        """Of tensors, or of arrays with a last axis of draws. An intercept alone is not repeated for each row."""
        return coefficients[0] if self.is_intercept_only else matrix @ coefficients


@dataclass(frozen=True, eq=False)
class StoredColumn:
    values: np.ndarray  # numbers, or else positions among the categories
    categories: list[str] | None

    @classmethod
    def of(cls, column: pd.Series) -> Self:
        if column.dtype == "category":
            return cls(column.cat.codes.to_numpy(), list(column.cat.categories))
        return cls(column.to_numpy(), None)


@dataclass(frozen=True, kw_only=True, eq=False)
class FormulaCase(Case):
    """The record of a model whose parts have formulas."""

    rows: TableRows
    columns: dict[str, StoredColumn]  # that the formulas use
    encoder: Encoder
    predictors: dict[str, LinearPredictor]  # by part

    @property
    def groupings(self) -> list[GroupEffects]:
        return [grouping for predictor in self.predictors.values() for grouping in predictor.groupings]

    def table(self) -> pd.DataFrame:
        """The fitted rows, in the model's own order."""
        columns = {
            name: own.values
            if own.categories is None
            else pd.Categorical.from_codes(own.values, own.categories)
            for name, own in self.columns.items()
        }
        return pd.DataFrame(columns, index=self.rows.labels)

    def observed_data(self) -> dict[str, np.ndarray]:
        columns = {f"column {name}": own.values for name, own in self.columns.items()}
        return (
            columns
            | super().observed_data()
            | {"position": self.rows.positions, "row_label": self.rows.labels}
        )
