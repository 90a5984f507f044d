"""The result of fitting a `Regression`: a `Fit` that also gives effects, contrasts and groups."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tailwright.fitting.posterior import DEFAULT_LEVEL, intervals
from tailwright.fitting.result import INTERVAL_COLUMNS
from tailwright.models.parts.predictors.records import qualified
from tailwright.models.regression.answering import AnsweringFit
from tailwright.models.regression.effects import SIGN_COLUMNS
from tailwright.progress import task
from tailwright.seeds import generator_for

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class RegressionFit(AnsweringFit):
    """The fit of a `tw.Regression` or a `tw.Proportion`."""

    def coefficients(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Tabulate the coefficients, on the scale of the link.

        Args:
            level: The probability that each interval holds.

        Returns:
            The coefficients' rows of `summary`, with the probability of each sign in `p_negative` and `p_positive`.
        """
        names = [qualified(own.part, name) for own in self.case.predictors.values() for name in own.names]
        table = self.summary(level)
        table = table[table["quantity"].isin(names)].reset_index(drop=True)
        table[SIGN_COLUMNS] = _signs(self.draws()[table["quantity"]].to_numpy().T)
        table.loc[table["estimate"].isna(), SIGN_COLUMNS] = np.nan
        return table

    def _group_sets(self) -> Iterator[tuple[str, pd.DataFrame]]:
        for part, predictor in self.case.predictors.items():
            for grouping in predictor.groupings:
                draws = self.variables[f"{grouping.stem}_effects"]
                labels = pd.Index(grouping.labels, name=grouping.factor)
                for effect, weights in zip(grouping.names, grouping.to_own_scale, strict=True):
                    yield qualified(part, effect), pd.DataFrame(draws @ weights, columns=labels)

    def group_draws(self) -> dict[str, pd.DataFrame]:
        """Give the draws of each set of group effects, by name, with a column for each group."""
        return {f"{name} | {draws.columns.name}": draws for name, draws in self._group_sets()}

    def groups(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Tabulate each group's departure from the coefficients, on their scale.

        Args:
            level: The probability that each interval holds.

        Returns:
            The columns `factor`, `group`, `quantity`, `estimate`, `lower` and `upper`.
        """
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
        """Predict the mean, or any quantile, of the response.

        A fitted group uses its own effect. An unseen label, or no group column, means a new group, whose
        interval includes the variation between groups.

        Args:
            new: A table of new rows. By default the fitted rows are used.
            level: The probability that each interval holds.
            quantile: The quantile to predict in place of the mean.
            typical: Whether to set every group effect to zero.
            seed: Fixes the effects of new groups. By default the fit's seed is used.

        Returns:
            The rows, each with its `estimate`, `lower` and `upper`.
        """
        seed = self.seed if seed is None else seed
        return self._predict(new, level, None, quantile=_checked(quantile), typical=typical, seed=seed)

    def predict_observation(
        self, new: Any = None, level: float = DEFAULT_LEVEL, *, seed: int | None = None, typical: bool = False
    ) -> pd.DataFrame:
        """Predict where a new observation would fall, with groups treated as in `predict`.

        Args:
            new: A table of new rows. By default the fitted rows are used.
            level: The probability that each interval holds.
            seed: Fixes the random draws. By default the fit's seed is used.
            typical: Whether to set every group effect to zero.

        Returns:
            The rows, each with its `estimate`, `lower` and `upper`.
        """
        seed = self.seed if seed is None else seed
        return self._predict(new, level, generator_for(seed, ("observation",)), typical=typical, seed=seed)

    @task("Drawing")
    def plot(self, kind: str = "effects") -> Figure:
        """Draw the fit.

        Args:
            kind: "effects" draws predictions over the data, "forest" the effects and coefficients, and
                "groups" the group effects.

        Returns:
            A matplotlib figure.
        """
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
