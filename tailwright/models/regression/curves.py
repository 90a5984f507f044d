"""The mean along a numeric predictor, its slope, and where it rises or falls."""

from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import pandas as pd

from tailwright.fitting.posterior import intervals
from tailwright.models.regression.effects import Cell, as_table, keys_of, slope_of
from tailwright.models.regression.predictors import FormulaColumn

POINTS, POINTS_A_YEAR, MOST_POINTS = 41, 12, 600
DIRECTIONS = {1: "rises", -1: "falls", 0: "unclear"}


@dataclass(frozen=True)
class MeanCurve:
    cell: Cell
    column: FormulaColumn
    values: np.ndarray

    @classmethod
    def along(cls, cell: Cell, column: FormulaColumn, points: int = POINTS) -> MeanCurve:
        """Over the range of the data or, for a season, its last year."""
        low, high = column.cells.min(), column.cells.max()
        low = max(low, high - 1) if column.is_only_seasonal else low
        if column.is_seasonal:  # fewer would give a false, slower cycle
            points = max(points, int(min(POINTS_A_YEAR * (high - low), MOST_POINTS)))
        spaced = np.geomspace if column.is_logged else np.linspace
        return cls(cell, column, spaced(low, high, points))

    @property
    def cells(self) -> list[Cell]:
        return [
            replace(self.cell, values=self.cell.values | {self.column.name: value}) for value in self.values
        ]

    def means(self) -> np.ndarray:
        return np.array([cell.averages.at(cell.held) for cell in self.cells])

    def slopes(self) -> np.ndarray:
        return np.array([slope_of(cell, self.column).draws("difference") for cell in self.cells])

    def table(self, level: float) -> pd.DataFrame:
        slopes, keys = self.slopes(), keys_of(self.cells, ("slope", "direction"))
        table = as_table(keys, self.means(), level)
        table[["slope", "slope_lower", "slope_upper"]] = intervals(slopes, level)
        return table.assign(direction=[DIRECTIONS[sign] for sign in clear_signs(slopes, level)])

    def stretches(self, level: float) -> list[tuple[str, float, float]]:
        """Each run of values over which it clearly rises or falls."""
        runs = groupby(zip(clear_signs(self.slopes(), level), self.values, strict=True), lambda pair: pair[0])
        spans = ((sign, [value for _, value in run]) for sign, run in runs if sign)
        return [(DIRECTIONS[sign], values[0], values[-1]) for sign, values in spans]


def clear_signs(slopes: np.ndarray, level: float) -> np.ndarray:
    """Signs of (point, draw) slopes, or 0. With this probability all that are given are right together.

    Points are added from the surest down (Bolin and Lindgren's excursion sets). Intervals point by point would
    find a rise somewhere in most flat curves.
    """
    signs = np.sign(np.nan_to_num(np.median(slopes, axis=1))).astype(int)
    is_right = slopes * signs[:, None] > 0
    order = np.argsort(-is_right.mean(axis=1), kind="stable")
    together = np.logical_and.accumulate(is_right[order]).mean(axis=1)
    signs[order[together < (1 + level) / 2]] = 0
    return signs
