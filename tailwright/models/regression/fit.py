"""The result of fitting a `Regression`: a `Fit` that also gives effects, contrasts and groups."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tailwright.errors import DataError
from tailwright.fitting.posterior import DEFAULT_LEVEL, intervals
from tailwright.fitting.result import INTERVAL_COLUMNS, Fit
from tailwright.models.parts.predictors.records import qualified
from tailwright.models.regression.case import RegressionCase
from tailwright.models.regression.effects import AverageEffect, effects_of, levels_of
from tailwright.models.regression.model import Regression
from tailwright.models.regression.prediction import Predictions
from tailwright.progress import task
from tailwright.seeds import generator_for

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_DRAWS_AVERAGED = 1000
SIGN_COLUMNS = ["p_negative", "p_positive"]


class RegressionFit(Fit[Regression, RegressionCase]):
    @cached_property
    def predictions(self) -> Predictions:
        """What effects are averaged with: an even share of the draws."""
        self.require_reliable()
        thinned = {name: v[:: -(-len(v) // MOST_DRAWS_AVERAGED)] for name, v in self.variables.items()}
        return Predictions(self.model, self.case, thinned)

    @cached_property
    def _effects(self) -> dict[float | None, list[AverageEffect]]:
        return {}

    @property
    def headline_quantile(self) -> float | None:
        """What the printed effects are on: a quantile other than the median if one was asked for, else the mean."""
        return None if self.model.quantile == 0.5 else self.model.quantile

    def coefficients(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """The summary's coefficients, on the logit or log scale, with the probability of each sign."""
        names = [qualified(own.part, name) for own in self.case.predictors.values() for name in own.names]
        table = self.summary(level)
        table = table[table["quantity"].isin(names)].reset_index(drop=True)
        table[SIGN_COLUMNS] = _signs(self.draws()[table["quantity"]].to_numpy().T)
        table.loc[table["estimate"].isna(), SIGN_COLUMNS] = np.nan
        return table

    @task("Averaging over the rows")
    def effects(self, level: float = DEFAULT_LEVEL, *, quantile: float | None = None) -> pd.DataFrame:
        """Each predictor's average effect on the mean, or on a quantile, in percentage points.

        A numeric predictor's is its slope, averaged over the fitted rows. A factor's levels are each compared
        with its first. Zeros and ones are included.
        """
        if _checked(quantile) not in self._effects:
            columns = self.predictions.columns[0]
            self._effects[quantile] = [
                e for column in columns for e in effects_of(self.predictions, column, quantile)
            ]
        return _effect_table(self._effects[quantile], level)

    @task("Averaging over the rows")
    def contrasts(
        self, factor: str, level: float = DEFAULT_LEVEL, *, quantile: float | None = None
    ) -> pd.DataFrame:
        """The difference between every pair of a factor's levels, in percentage points."""
        if levels_of(self.predictions, factor) is None:
            raise DataError(f"{factor} is numeric, so it has no levels. See effects() for its slope.")
        return _effect_table(effects_of(self.predictions, factor, _checked(quantile), all_pairs=True), level)

    @task("Averaging over the rows")
    def mean(self, level: float = DEFAULT_LEVEL) -> np.ndarray:
        """The mean response over the fitted rows: its estimate, lower and upper bound."""
        return self.model.top * intervals(self.predictions.average()[None], level)[0]

    def _group_sets(self) -> Iterator[tuple[str, pd.DataFrame]]:
        for part, predictor in self.case.predictors.items():
            for grouping in predictor.groupings:
                draws = self.variables[f"{grouping.stem}_effects"]
                labels = pd.Index(grouping.labels, name=grouping.factor)
                for effect, weights in zip(grouping.names, grouping.to_own_scale, strict=True):
                    yield qualified(part, effect), pd.DataFrame(draws @ weights, columns=labels)

    def group_draws(self) -> dict[str, pd.DataFrame]:
        return {f"{name} | {draws.columns.name}": draws for name, draws in self._group_sets()}

    def groups(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Each group's departure from the coefficients, on their scale."""
        self.require_reliable()
        names, tables = [], [np.empty((0, 3))]
        for name, draws in self._group_sets():
            names += [(draws.columns.name, label, name) for label in draws]
            tables.append(intervals(draws.to_numpy().T, level))
        frame = pd.DataFrame(names, columns=["factor", "group", "quantity"])
        return frame.join(pd.DataFrame(np.concatenate(tables), columns=INTERVAL_COLUMNS))

    def predict(
        self,
        new: Any = None,
        level: float = DEFAULT_LEVEL,
        *,
        quantile: float | None = None,
        typical: bool = False,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """The mean, or any quantile, of the response at new rows or else at the fitted ones.

        A fitted group uses its own effect. An unseen label, or no group column, means a new group, whose
        interval includes the variation between groups; `typical=True` sets every group effect to zero instead.
        """
        seed = self.seed if seed is None else seed
        return self._predict(new, level, None, quantile=_checked(quantile), typical=typical, seed=seed)

    def predict_observation(
        self, new: Any = None, level: float = DEFAULT_LEVEL, *, seed: int | None = None, typical: bool = False
    ) -> pd.DataFrame:
        """Where a new observation would fall, with groups treated as in `predict`."""
        seed = self.seed if seed is None else seed
        return self._predict(new, level, generator_for(seed, ("observation",)), typical=typical, seed=seed)

    @task("Drawing")
    def plot(self, kind: str = "effects") -> Figure:
        """`kind` is "effects" (predictions over the data), "forest" (effects and coefficients) or "groups"."""
        from tailwright.models.regression.figures import FIGURES

        if kind not in FIGURES:
            raise ValueError(f"kind must be one of {', '.join(map(repr, FIGURES))}, not {kind!r}.")
        self.require_reliable()
        return FIGURES[kind](self)


def _checked(quantile: float | None) -> float | None:
    if quantile is not None and not 0 < quantile < 1:
        raise ValueError(f"quantile must lie between 0 and 1, not {quantile}.")
    return quantile


def _signs(draws: np.ndarray) -> np.ndarray:
    return np.column_stack([(draws < 0).mean(axis=1), (draws > 0).mean(axis=1)])


def _effect_table(effects: Sequence[AverageEffect], level: float) -> pd.DataFrame:
    draws = np.array([effect.draws for effect in effects]) if effects else np.empty((0, 3))
    frame = pd.DataFrame([(effect.term, effect.contrast) for effect in effects], columns=["term", "contrast"])
    numbers = np.column_stack([intervals(draws, level), _signs(draws)])
    return frame.join(pd.DataFrame(numbers, columns=[*INTERVAL_COLUMNS, *SIGN_COLUMNS]))
