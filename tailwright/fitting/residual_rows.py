"""Which of the user's rows have residuals, and their columns lined up with those."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from tailwright.data.columns import name_rows
from tailwright.errors import DataError, Option, Place
from tailwright.naming import suggest


@dataclass(frozen=True)
class Rows:
    """The rows with residuals, in the model's own order."""

    total: int  # the user's rows, with or without residuals
    positions: np.ndarray
    labels: Any  # of the user's index
    columns: Mapping[str, Any] = field(default_factory=dict)  # that the fit remembers
    copies: int = 1  # values in each of the user's rows, which are numbered end to end
    series: np.ndarray | None = None  # a number for each row, if the model knows of several series in time
    keys: Mapping[str, np.ndarray] = field(default_factory=dict)  # that tell apart the values of one row
    is_tabular: bool = True  # or else the labels are indices into arrays
    origin: Mapping[str, Any] = field(default_factory=dict)  # by which labels are named as lines of a file

    def spread(self, values: np.ndarray) -> np.ndarray:
        """In the user's order, with NaN for the rows left out."""
        result = np.full(self.copies * self.total, np.nan)
        result[self.positions] = values
        return result

    def column(self, given: Any, role: str) -> pd.Series:
        """From a column's name, or from a value for each of the user's rows."""
        if isinstance(given, str):
            if given not in self.columns:
                hint = suggest(given, self.columns) if self.columns else ""
                raise DataError(
                    f"These residuals know no column {given!r}, so pass its values. {hint}".strip()
                )
            cells = pd.Series(self.columns[given], name=given)
            self._refuse(cells.isna().to_numpy(), f"{given} is missing")
            return cells
        if np.ndim(given) != 1:
            raise DataError(f"{role} must be a column's name, or one value for each row.")
        cells, labels = pd.Series(given), pd.Index(self.labels)
        if isinstance(given, pd.Series) and self._are_labels_of(cells, labels):
            cells = cells.loc[labels]
        elif len(cells) == self.total:
            cells = cells.iloc[self.positions % self.total]
        else:
            raise DataError(f"{role} has {len(cells):,} values, but there are {self.total:,} rows.")
        self._refuse(cells.isna().to_numpy(), f"{role} is missing")
        return cells.rename(role if cells.name is None else str(cells.name)).reset_index(drop=True)

    def _are_labels_of(self, cells: pd.Series, labels: pd.Index) -> bool:
        # Plain row numbers may be ours rather than the user's, and then say nothing about a column's order.
        numbered = len(cells) == self.total and np.array_equal(labels, self.positions)
        return not numbered and cells.index.is_unique and labels.is_unique and labels.isin(cells.index).all()

    def numbers(self, given: Any, role: str) -> tuple[str, np.ndarray]:
        """A column's name and its values. Dates and durations become days from the first."""
        cells = self.column(given, role)
        name = str(cells.name)
        if cells.dtype.kind in "mM":
            return f"{name} (days)", ((cells - cells.min()) / pd.Timedelta(days=1)).to_numpy(float)
        if cells.dtype.kind not in "biuf":
            raise DataError(
                t"{role} must hold numbers or dates, and {name} does not. For categories, use {Option('by')}."
            )
        self._refuse(np.isinf(cells.to_numpy(float)), f"{role} is infinite")
        return name, cells.to_numpy(float)

    def categories(self, given: Any, role: str) -> tuple[str, np.ndarray, pd.Index]:
        """A column's name, each row's level, and the levels."""
        cells = self.column(given, role)
        codes, levels = pd.factorize(cells, sort=True)
        return str(cells.name), codes, levels

    def name(self, chosen: np.ndarray) -> Place:
        order = np.argsort(self.positions % self.total, kind="stable")
        frame = pd.DataFrame(index=pd.Index(self.labels)[order])
        frame.attrs.update(self.origin if self.is_tabular else {})
        return name_rows(frame, chosen[order])

    def _refuse(self, faulty: np.ndarray, fault: str) -> None:
        if faulty.any():
            raise DataError(t"{fault} at {self.name(faulty)}. Every row with a residual needs a value.")


# Gives (row, simulation), for new groups if its argument is true and otherwise for the fitted ones.
Simulator = Callable[[bool], np.ndarray]
