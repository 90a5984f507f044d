"""Means, quantiles and new observations for any rows, and their averages when one column is changed."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import expit

from tailwright.data.columns import as_frame
from tailwright.models.parts.predictors.prediction import Etas, LinearPredictions
from tailwright.models.regression.case import ProportionCase

if TYPE_CHECKING:
    from tailwright.models.regression.model import Proportion  # noqa: F401


def point_masses(eta: Etas) -> tuple[Any, Any]:
    """The chance of exactly 0, and that of exactly 1."""
    zero = expit(eta["zero"]) if "zero" in eta else 0.0
    return zero, (1 - zero) * expit(eta["one"]) if "one" in eta else 0.0


@dataclass(frozen=True)
class Predictions(LinearPredictions["Proportion", ProportionCase]):
    most_rows: int = 2000  # that an average is taken over

    def predict(
        self,
        new: Any,
        rng: np.random.Generator | None,
        quantile: float | None = None,
        typical: bool = False,
        seed: int = 0,
    ) -> tuple[pd.DataFrame, Iterator[np.ndarray]]:
        fitted = np.argsort(self.case.rows.positions)
        table = self.table.iloc[fitted] if new is None else self.read(as_frame(new))
        shown = table[
            [name for name in dict.fromkeys(self.columns[0] + self.columns[1]) if table[name].notna().any()]
        ]
        if self.columns[1] and new is not None and not typical:
            shown = shown.assign(new_group=self.in_new_group(table))
        blocks = self.blocks(table, None if typical else table, seed)
        return shown, (self.model.top * self.summarise(eta, quantile, rng) for _, eta in blocks)

    def summarise(self, eta: Etas, quantile: float | None, rng: np.random.Generator | None) -> np.ndarray:
        """The mean, a quantile or a random draw of the whole distribution, zeros and ones included."""
        family, q = self.model.distribution, self.model.quantile
        parameters = (
            eta["location"],
            np.exp(eta["precision"]),
            *(self.draws[name] for name in family.shapes),
        )
        zero, one = point_masses(eta)
        if rng is None and quantile is None:
            return one + (1 - zero - one) * family.mean(*parameters, q=q)
        if rng is None:
            level: Any = quantile
            inner = (level - zero) / (1 - zero - one) if "zero" in eta or "one" in eta else level
            values = family.ppf(np.clip(inner, 1e-12, 1 - 1e-12), *parameters, q=q)
        else:
            level, values = (
                rng.random(eta["location"].shape),
                family.draw(rng, eta["location"].shape, *parameters, q=q),
            )
        lowest, highest = self.case.limits
        return np.where(
            (level <= zero) | (values < lowest),
            0,
            np.where((level > 1 - one) | (values > highest), 1, values),
        )

    @cached_property
    def averaged_rows(self) -> pd.DataFrame:
        """The table is sorted by group and predictor, so evenly spaced rows are a stratified sample."""
        count = min(len(self.table), self.most_rows)
        offsets = np.random.default_rng(0).random(count) * (count < len(self.table))
        return self.table.iloc[((np.arange(count) + offsets) * len(self.table) / count).astype(int)]

    def average(
        self, column: str | None = None, values: Any = None, quantile: float | None = None
    ) -> np.ndarray:
        """Draws of the mean prediction over the fitted rows, each in its own group, with one column replaced."""
        rows = self.averaged_rows
        changed = rows.copy()
        if column is not None:
            changed[column] = pd.Series(values, index=rows.index, dtype=rows[column].dtype)
        totals = [self.summarise(eta, quantile, None).sum(axis=0) for _, eta in self.blocks(changed, rows)]
        return np.sum(totals, axis=0) / len(rows)
