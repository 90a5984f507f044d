"""What a fit remembers of its linear predictors. Each is a `part` of the model, such as "location" or "precision"."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from tailwright.fitting.case import Case, TableRows
from tailwright.fitting.priors import Prior
from tailwright.models.parts.formulas.design import Encoder
from tailwright.models.parts.formulas.terms import Formula


def qualified(part: str, name: str) -> str:
    return name if part == "location" else f"{part}: {name}"


def centred(matrix: np.ndarray, centres: np.ndarray, intercepts: list[int] | None) -> np.ndarray:
    """With several responses, each column is centred in the rows of its own intercept."""
    return matrix - (centres if intercepts is None else matrix[:, intercepts] * centres)


def uncentring(centres: np.ndarray, intercepts: list[int] | None) -> np.ndarray:
    """The matrix that moves intercepts from the columns' centres to zero."""
    matrix = np.eye(len(centres))
    matrix[intercepts or 0, np.arange(len(centres))] -= centres
    return matrix


@dataclass(frozen=True, kw_only=True, eq=False)
class Curves:
    """One smooth of a formula. Each of its curves has `size` bends, with an SD of its own."""

    stem: str  # of its variables' names in the graph
    names: list[str]
    size: int
    sd_priors: list[Prior]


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
    intercepts: list[int] | None = None  # of each effect, if there are several responses

    @property
    def to_own_scale(self) -> np.ndarray:
        """The matrix that takes a group's effects from standardised predictors to the user's."""
        return uncentring(self.centres, self.intercepts) / self.scales


@dataclass(frozen=True, kw_only=True, eq=False)
class LinearPredictor:
    part: str
    link: str  # the scale that it is on, such as "log"
    names: list[str]  # of the coefficients
    centres: np.ndarray  # subtracted from their columns
    priors: list[Prior]
    unsupported: list[str]  # the coefficients that this part's rows cannot tell apart
    groupings: list[GroupEffects]  # the fewest groups first
    intercepts: list[int] | None = None  # of each column, if there are several responses
    smooths: list[Curves] = field(default_factory=list)

    @property
    def is_intercept_only(self) -> bool:
        return self.names == ["Intercept"]

    def is_intercept(self, name: str) -> bool:
        return name == "Intercept" or self.names.index(name) in (self.intercepts or ())

    def columns(self, matrix: np.ndarray, names: list[str]) -> np.ndarray:
        """What the coefficients multiply, from all that its formula's terms give."""
        own = matrix if names == self.names else matrix[:, [names.index(name) for name in self.names]]
        return centred(own, self.centres, self.intercepts)

    def fixed_effects(self, matrix: Any, coefficients: Any) -> Any:
        """Of tensors, or of arrays with a last axis of draws. An intercept alone is not repeated for each row."""
        return coefficients[0] if self.is_intercept_only and not self.smooths else matrix @ coefficients


@dataclass(frozen=True, kw_only=True, eq=False)
class Gaps:
    """The missing values of one predictor. The table holds a guess at each, and the model has their departures."""

    stem: str  # of its variables' names in the graph
    column: str
    name: str  # of what is taken to be normal: the column, or its logarithm
    given: list[str]  # the predictors that it is regressed on
    rows: np.ndarray
    unknown: np.ndarray  # of each of those rows. Rows of a group share one, if the predictor is the group's.
    slopes: dict[str, np.ndarray]  # by part: how each power of the departure moves each (row, column)

    def change(self, slopes: Any, departures: Any, coefficients: Any, powers: int) -> Any:
        """In a linear predictor, at rows with these slopes and departures. Arrays have a last axis of draws."""
        return sum((slopes[power] @ coefficients) * departures ** (power + 1) for power in range(powers))


@dataclass(frozen=True, eq=False)
class StoredColumn:
    values: np.ndarray  # numbers, or else positions among the categories
    categories: list[str] | None

    @classmethod
    def of(cls, column: pd.Series) -> Self:
        if column.dtype == "category":
            return cls(column.cat.codes.to_numpy(), list(column.cat.categories))
        return cls(column.to_numpy(), None)


def as_table(columns: Mapping[str, StoredColumn], rows: TableRows) -> pd.DataFrame:
    cells = {
        name: own.values if own.categories is None else pd.Categorical.from_codes(own.values, own.categories)
        for name, own in columns.items()
    }
    return pd.DataFrame(cells, index=rows.labels)


@dataclass(frozen=True, kw_only=True, eq=False)
class FormulaCase(Case):
    """The record of a model whose parts have formulas."""

    rows: TableRows
    columns: dict[str, StoredColumn]  # that the formulas use
    encoder: Encoder
    predictors: dict[str, LinearPredictor]  # by part
    reduced: dict[str, list[str]] = field(default_factory=dict)  # the terms kept, where a part lacks some
    gaps: list[Gaps] = field(default_factory=list)

    def formulas(self, given: Mapping[str, Formula]) -> dict[str, Formula]:
        """Those of the fitted parts, from the model's."""
        return {
            part: given[part].keeping(self.reduced[part]) if part in self.reduced else given[part]
            for part in self.predictors
        }

    @property
    def groupings(self) -> list[GroupEffects]:
        return [grouping for predictor in self.predictors.values() for grouping in predictor.groupings]

    def table(self) -> pd.DataFrame:
        """The fitted rows, in the model's own order."""
        return as_table(self.columns, self.rows)

    def observed_data(self) -> dict[str, np.ndarray]:
        columns = {f"column {name}": own.values for name, own in self.columns.items()}
        return (
            columns
            | super().observed_data()
            | {"position": self.rows.positions, "row_label": self.rows.labels}
        )
