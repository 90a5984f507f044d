"""The questions that any formula model answers: effects, contrasts, means and curves."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tailwright.errors import DataError, Option
from tailwright.fitting.planning import PlannableFit, Target
from tailwright.fitting.posterior import DEFAULT_LEVEL, evenly, intervals
from tailwright.models.regression import effects
from tailwright.models.regression.answers import Headline, far_intercept_notes
from tailwright.models.regression.averages import Averages
from tailwright.models.regression.case import RegressionCase
from tailwright.models.regression.curves import MeanCurve
from tailwright.models.regression.effects import Names, cells_of
from tailwright.models.regression.larger import enlarged
from tailwright.models.regression.prediction import Predictions
from tailwright.models.regression.predictors import FormulaColumn, predictors_of
from tailwright.progress import task

if TYPE_CHECKING:
    from tailwright.models.regression.model import Regression  # noqa: F401 (named in a string below)

MOST_DRAWS_AVERAGED = 1000


class AnsweringFit(PlannableFit["Regression", RegressionCase]):
    @cached_property
    def predictions(self) -> Predictions:
        """What effects are averaged with: an even share of the draws."""
        self.require_reliable()
        return Predictions(self.model, self.case, evenly(self.variables, MOST_DRAWS_AVERAGED))

    @property
    def headline_quantile(self) -> float | None:
        """What the printed effects are on: a quantile other than the median if one was asked for, else the mean."""
        return None if self.model.quantile == 0.5 else self.model.quantile

    @cached_property
    def headline(self) -> Headline:
        return Headline(Averages(self.predictions, quantile=self.headline_quantile))

    @property
    def notes(self) -> list[str]:
        """Remarks on the data and on the answer."""
        return [*super().notes, *(far_intercept_notes(self.case, self.variables) if self.reliable else ())]

    @task("Averaging over the rows")
    def effects(
        self,
        level: float = DEFAULT_LEVEL,
        *,
        by: Names = (),
        at: Mapping[str, Any] | None = None,
        kind: str = "difference",
        margin: float | None = None,
        draws: bool = False,
        **averaging: Any,
    ) -> pd.DataFrame:
        """Tabulate each predictor's average effect: a number's slope, or each of a factor's levels against its first.

        Args:
            level: The probability that each interval holds.
            by: Columns to give separate answers for: each level of a factor, the quartiles of a number, or
                each fitted group.
            at: A value, or a list of values, at which to hold each of these columns.
            kind: "difference", in the response's units or in percentage points; "ratio"; or "percent".
            margin: A value for which to add the probabilities of lying below it and above it.
            draws: Whether to give the draws instead, with a column for each row of the table.
            **averaging: `groups` is "new" (the population; the default), "fitted" or "typical" (effects of
                zero). `weights` is "rows" (the fitted ones; the default) or "equal" (each combination of
                levels, with numbers at their means). `scale` is "response" or "link". `quantile` takes the
                place of the mean.

        Returns:
            `term`, `contrast`, any columns of `by` and `at`, the estimate and its interval, and the
            probability of each direction. For a logged response or a count, the same change in `percent` too.

        Examples:
            >>> cover = tw.examples.plant_cover(plots=6)
            >>> fit = tw.fit(tw.Proportion("cover ~ grass + altitude", "beta"), cover, seed=1)
            >>> fit.effects(at={"altitude": 300})["term"].tolist()
            ['grass', 'altitude']
        """
        cells = cells_of(Averages(self.predictions, **averaging), by, at)
        found = [
            e for own in predictors_of(self.predictions) for c in cells for e in effects.effects_of(c, own)
        ]
        return effects.effect_table(found, kind, level, margin, draws)

    @task("Averaging over the rows")
    def contrasts(
        self,
        factor: str,
        level: float = DEFAULT_LEVEL,
        *,
        by: Names = (),
        at: Mapping[str, Any] | None = None,
        kind: str = "difference",
        margin: float | None = None,
        draws: bool = False,
        **averaging: Any,
    ) -> pd.DataFrame:
        """Compare every pair of a factor's levels, or of the values that `at` gives any predictor.

        Args:
            factor: The predictor whose levels or values are compared.
            level: The probability that each interval holds.
            by: Columns to give separate answers for, as in `effects`.
            at: A value, or a list of values, at which to hold each of these columns.
            kind: "difference", "ratio" or "percent".
            margin: A value for which to add the probabilities of lying below it and above it.
            draws: Whether to give the draws instead, with a column for each row of the table.
            **averaging: `groups`, `weights`, `scale` and `quantile`, as in `effects`.

        Returns:
            A table like that of `effects`, with a row for each pair.

        Examples:
            >>> cover = tw.examples.plant_cover(plots=6)
            >>> fit = tw.fit(tw.Proportion("cover ~ grass + altitude", "beta"), cover, seed=1)
            >>> len(fit.contrasts("altitude", at={"altitude": [200, 300, 400]}, kind="ratio"))
            3
        """
        column, at = self._predictor(factor), dict(at or {})
        levels = (
            {column.label(own): own for own in column.read(at.pop(factor))} if factor in at else column.levels
        )
        if len(levels) < 2:
            values = Option("at", python=f"at={{{factor!r}: [low, high]}}")
            raise DataError(
                t"{factor} has no levels to compare. Give {values}, or see effects() for its slope."
            )
        cells = cells_of(Averages(self.predictions, **averaging), by, at, focus=factor)
        if any(factor in cell.values for cell in cells):
            raise DataError(f"{factor} is what is compared, so the answers cannot be by it too.")
        found = [own for cell in cells for own in effects.contrasts_of(cell, column, levels, all_pairs=True)]
        return effects.effect_table(found, kind, level, margin, draws)

    @task("Averaging over the rows")
    def means(
        self,
        by: Names = (),
        level: float = DEFAULT_LEVEL,
        *,
        at: Mapping[str, Any] | None = None,
        margin: float | None = None,
        draws: bool = False,
        **averaging: Any,
    ) -> pd.DataFrame:
        """Tabulate marginal means in the response's own units. That of a transformed response is its typical value.

        Args:
            by: Columns to give separate answers for, as in `effects`.
            level: The probability that each interval holds.
            at: A value, or a list of values, at which to hold each of these columns.
            margin: A value for which to add the probabilities of lying below it and above it.
            draws: Whether to give the draws instead, with a column for each row of the table.
            **averaging: `groups`, `weights`, `scale` and `quantile`, as in `effects`.

        Returns:
            The columns of `by` and `at`, and then `estimate`, `lower` and `upper`.

        Examples:
            >>> cover = tw.examples.plant_cover(plots=6)
            >>> fit = tw.fit(tw.Proportion("cover ~ grass + altitude", "beta"), cover, seed=1)
            >>> fit.means("grass", at={"altitude": 300})["estimate"].is_monotonic_decreasing
            True
        """
        cells = cells_of(Averages(self.predictions, **averaging), by, at)
        keys, values = effects.keys_of(cells), np.array([cell.averages.at(cell.held) for cell in cells])
        if draws:
            return effects.as_draws(keys, values)
        table = effects.with_margin(effects.as_table(keys, values, level), values, margin)
        return effects.with_notes(table, [effects.EMPTY_CELL if np.isnan(own[0]) else "" for own in values])

    def mean(self, level: float = DEFAULT_LEVEL) -> np.ndarray:
        """Give the mean response over the fitted rows, in new groups.

        Args:
            level: The probability that each interval holds.

        Returns:
            An array of the estimate and its lower and upper limits.
        """
        if self.model.responses:
            raise DataError("There are several responses, and means() has one for each.")
        return intervals(self.means(draws=True).to_numpy().T, level)[0]

    @task("Averaging over the rows")
    def curve(
        self,
        predictor: str,
        level: float = DEFAULT_LEVEL,
        *,
        by: Names = (),
        at: Mapping[str, Any] | None = None,
        **averaging: Any,
    ) -> pd.DataFrame:
        """Tabulate the mean along a numeric predictor, over its range or at the values that `at` gives it.

        Args:
            predictor: The column to move along.
            level: The probability that each interval holds.
            by: Columns to give separate answers for, as in `effects`.
            at: A value, or a list of values, at which to hold each of these columns.
            **averaging: `groups`, `weights`, `scale` and `quantile`, as in `effects`.

        Returns:
            The mean and its `slope`, each with its interval, and a `direction`. That is "rises" or "falls"
            where it is clear, allowing for the number of points, and otherwise "unclear".

        Examples:
            >>> cover = tw.examples.plant_cover(plots=6)
            >>> fit = tw.fit(tw.Proportion("cover ~ grass + altitude", "beta"), cover, seed=1)
            >>> fit.curve("altitude", at={"altitude": [200, 400]})["altitude"].tolist()
            [200.0, 400.0]
        """
        column, at = self._predictor(predictor), dict(at or {})
        if column.levels:
            raise DataError(f"{predictor} has levels, and so no curve. See means({predictor!r}).")
        values = np.array(column.read(at.pop(predictor))) if predictor in at else None
        cells = cells_of(Averages(self.predictions, **averaging), by, at)
        curves = (
            MeanCurve.along(cell, column) if values is None else MeanCurve(cell, column, values)
            for cell in cells
        )
        return pd.concat([curve.table(level) for curve in curves], ignore_index=True)

    def _predictor(self, name: str) -> FormulaColumn:
        if not (column := FormulaColumn.named(self.predictions, name)).variables:
            raise DataError(f"{name!r} is not a predictor. For each of its values, see means({name!r}).")
        return column

    def _targets(self) -> dict[str, Target]:
        return self.headline.targets()

    def _enlarged(self, times: float, more: str | None) -> RegressionCase:
        return enlarged(self.predictions, times, more)
