"""Draws of the response's average over the rows, when some columns are set to chosen values.

By default the groups are new ones, so that an answer speaks of the population. A new group's departure is taken at
the row's own predictors, and stays as it is when they are changed. Slopes that differ between groups then cancel on
the scale of the link, and a population slope of zero is an effect of zero.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from tailwright.errors import DataError, Option
from tailwright.models.parts.predictors.prediction import BLOCK, Etas
from tailwright.models.regression.case import TRIALS
from tailwright.models.regression.prediction import Predictions, point_masses
from tailwright.models.regression.predictors import FormulaColumn, interactions
from tailwright.models.regression.table import offset_columns

CHOICES = {
    "groups": ("new", "fitted", "typical"),
    "scale": ("response", "link"),
    "weights": ("rows", "equal"),
}
FEWEST_POINTS = 256  # pairs of a row and a new group
MOST_LINEAR_ROWS, MOST_CELLS = 100_000, 10_000
LOGITS = 2 * np.sinh(np.linspace(-3.7, 3.7, 65))  # at which a slow mean is tabulated


@dataclass(frozen=True)
class Averages:
    predictions: Predictions
    groups: str = "new"
    scale: str = "response"
    weights: str = "rows"
    quantile: float | None = None
    within: tuple[tuple[str, Any], ...] = ()  # the values that pick out the rows to average over
    most_rows: int | None = None

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
        if self.quantile is not None and not (0 < self.quantile < 1 and self.scale == "response"):
            raise ValueError(
                f"quantile must lie between 0 and 1, on the response's scale, not {self.quantile}."
            )
        if self.weights == "equal" and self.groups == "fitted":
            raise ValueError(
                'weights="equal" averages over a grid, whose rows are in none of the fitted groups.'
            )

    @property
    def is_linear(self) -> bool:
        """Whether the linear predictor is averaged, and only then transformed back: a geometric mean, for logs."""
        case = self.predictions.case
        is_plain = case.describes == "values" and "zero" not in case.predictors and self.quantile is None
        return self.scale == "link" or is_plain

    @property
    def is_multiplicative(self) -> bool:
        model = self.predictions.model
        return self.scale == "response" and (model.distribution.link == "log" or model.transformation.is_log)

    @property
    def to_points(self) -> float:
        """What a difference of means is multiplied by. Those of shares are in percentage points."""
        model = self.predictions.model
        return 100 / model.top if self.scale == "response" and model.distribution.link == "logit" else 1.0

    @cached_property
    def rows(self) -> tuple[pd.DataFrame, np.ndarray]:
        """Those that are averaged over, and their weights."""
        table = self.predictions.table
        for name, value in self.within:
            table = table[table[name] == value]
        if table.empty:
            return table, np.empty(0)
        table, weights = self._grid(table) if self.weights == "equal" else self._sample(table)
        if self._departs:
            copies = np.repeat(np.arange(len(table)), -(-FEWEST_POINTS // len(table)))
            table, weights = table.iloc[copies], weights[copies]
        return table, weights

    def _sample(self, table: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
        predictors, groups = self.predictions.columns
        known = [TRIALS] if TRIALS in table and self.quantile else []
        used = [
            *predictors,
            *offset_columns(self.predictions.model),
            *known,
            *(groups if self.groups == "fitted" else ()),
        ]
        used = list(dict.fromkeys(used))
        kinds = table.groupby(used, observed=True).ngroup() if used else np.zeros(len(table))
        _, first, counts = np.unique(kinds, return_index=True, return_counts=True)
        is_exact = self.is_linear and self.groups != "fitted"
        most = self.most_rows or (
            MOST_LINEAR_ROWS if is_exact else int(np.clip(len(table) // 10, 2000, 10_000))
        )
        if len(first) <= most:
            return table.iloc[first], counts.astype(float)
        # In order of their predictors, evenly spaced rows are a stratified sample.
        places = (np.arange(most) + np.random.default_rng(0).random(most)) * len(table) / most
        return table.iloc[np.argsort(np.asarray(kinds), kind="stable")[places.astype(int)]], np.ones(most)

    def _grid(self, table: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
        """Every combination of the factors' levels, with the numbers at their means."""
        names = dict.fromkeys([*self.predictions.columns[0], *offset_columns(self.predictions.model)])
        levels = {name: list(FormulaColumn(self.predictions, name).levels.values()) for name in names}
        levels = {name: own or [table[name].mean()] for name, own in levels.items()} | {
            n: [v] for n, v in self.within
        }
        if (count := prod(map(len, levels.values()))) > MOST_CELLS:
            raise DataError(
                t"The factors have {count:,} combinations, and the limit is {MOST_CELLS:,}. "
                t"Give {Option('weights', 'rows')}."
            )
        grid = (
            pd.MultiIndex.from_product(list(levels.values()), names=list(levels)).to_frame() if levels else {}
        )
        return held_at(
            table.iloc[np.zeros(count, int)], {name: grid[name].to_numpy() for name in grid}
        ), np.ones(count)

    @property
    def _departs(self) -> bool:
        """Whether there are new groups or a serial process to average over."""
        case = self.predictions.case
        has_process = case.process is not None and self.groups != "typical"
        return not self.is_linear and (has_process or (self.groups == "new" and bool(case.groupings)))

    @cached_property
    def _departures(self) -> dict[str, np.ndarray]:
        """What a new group and any process add to each linear predictor, as (row, draw)."""
        if not self._departs:
            return {}
        predictions, (rows, _), draws = self.predictions, self.rows, self.predictions.draws
        variances: dict[str, Any] = {}
        for part, own in predictions.design(rows, rows).items() if self.groups == "new" else ():
            for grouping, (_, values) in own.groups.items():
                factor = draws[f"{grouping.stem}_factor"]
                shares = (values.T @ factor[:, :, column].T for column in range(factor.shape[2]))
                variances[part] = variances.get(part, 0) + sum(share**2 for share in shares)
        if process := predictions.case.process:
            sds = dict(process.quantities(draws))
            by_response = np.array([sds[name] for name in process.sd_names])
            variances["location"] = (
                variances.get("location", 0) + by_response[predictions.response_numbers(rows)] ** 2
            )
        # A measurement's typical value is its median, which symmetric departures leave as it is.
        if predictions.case.describes == "values" and self.quantile is None:
            variances.pop("location", None)
        return {part: self._spread(part, variance) for part, variance in variances.items()}

    def _spread(self, part: str, variance: np.ndarray) -> np.ndarray:
        predictions, count = self.predictions, len(variance)
        nu = predictions.draws.get("group_nu")
        if (
            part == "location"
            and predictions.model.distribution.link == "log"
            and nu is None
            and not self.quantile
        ):
            return variance / 2  # the mean of a lognormal
        # Steps of an irrational number spread evenly over any run of rows, and each part has its own.
        step = np.sqrt((5, 2, 3, 7)[list(predictions.case.predictors).index(part)]) / 2
        levels = ((np.arange(count) * step % 1).argsort().argsort() + 0.5) / count
        scores = special.ndtri(levels) if nu is None else special.stdtrit(np.median(nu), levels)
        return np.sqrt(variance) * (scores / (scores.std() if nu is None else 1))[:, None]

    def estimable(self, held: Mapping[str, Any]) -> np.ndarray:
        """For each row with these values: whether its interacting factors have levels that were seen together."""
        rows, table = held_at(self.rows[0], held), self.predictions.table
        is_seen = np.ones(len(rows), bool)
        for names, seen in self._incomplete_cells:
            is_seen &= pd.MultiIndex.from_frame(rows[names].astype(table[names].dtypes)).isin(seen)
        return is_seen

    @cached_property
    def _incomplete_cells(self) -> list[tuple[list[str], pd.MultiIndex]]:
        found = []
        for columns in interactions(self.predictions):
            sizes = {
                name: count
                for name in columns
                if (count := len(FormulaColumn(self.predictions, name).levels))
            }
            if len(sizes) > 1:
                seen = self.predictions.table[list(sizes)].drop_duplicates()
                if len(seen) < prod(sizes.values()):
                    found.append((list(sizes), pd.MultiIndex.from_frame(seen)))
        return found

    def at(self, held: Mapping[str, Any], chosen: np.ndarray | None = None) -> np.ndarray:
        """Draws of the average over the `chosen` rows. By default that is all, if all are estimable, or else none."""
        predictions, (rows, weights) = self.predictions, self.rows
        draws, model = predictions.draws, predictions.model
        count = len(draws["location_coefficients"])
        weights = weights * (self.estimable(held).all() if chosen is None else chosen)
        if not weights.any():
            return np.full(count, np.nan)
        weights = weights / weights.sum()
        design = predictions.design(held_at(rows, held), rows if self.groups == "fitted" else None)
        if self.is_linear and self.groups != "fitted":
            own = design["location"]
            offset = None if own.offset is None else np.array([weights @ own.offset])
            total = np.ravel(
                replace(own, matrix=(weights @ own.matrix)[None], offset=offset).eta(slice(1), draws)
            )
        else:
            total, height = np.zeros(count), max(BLOCK // count, 1)
            for start in range(0, len(rows), height):
                block = slice(start, start + height)
                eta = {part: own.eta(block, draws) for part, own in design.items()}
                eta |= {part: eta[part] + own[block] for part, own in self._departures.items()}
                eta["location"] = np.broadcast_to(eta["location"], (len(weights[block]), count))
                if TRIALS in rows:
                    eta["trials"] = rows[TRIALS].to_numpy()[block, None]
                total += weights[block] @ (eta["location"] if self.is_linear else self._response(eta))
        if self.scale == "link":
            return total
        return model.top * (model.transformation.backward(total) if self.is_linear else total)

    def _response(self, eta: Etas) -> np.ndarray:
        is_tabulated = self.predictions.model.distribution.models_quantile and eta["precision"].ndim == 1
        if self.quantile is not None or not is_tabulated:
            return self.predictions.summarise(eta, self.quantile, None)
        place = np.interp(eta["location"], LOGITS, np.arange(len(LOGITS)))
        below = np.minimum(place.astype(int), len(LOGITS) - 2)
        low, high = (np.take_along_axis(self._tabulated, own, 0) for own in (below, below + 1))
        zero, one = point_masses(eta)
        return one + (1 - zero - one) * special.expit(low + (place - below) * (high - low))

    @cached_property
    def _tabulated(self) -> np.ndarray:
        """A family that models a quantile has a mean that is slow to find, but whose logit is nearly straight."""
        predictions = self.predictions
        precision = predictions.draws["precision_coefficients"][:, 0]
        location = np.broadcast_to(LOGITS[:, None], (len(LOGITS), len(precision)))
        means = predictions.summarise({"location": location, "precision": precision}, None, None)
        return special.logit(means.clip(1e-300, 1 - 1e-16))


def held_at(rows: pd.DataFrame, held: Mapping[str, Any]) -> pd.DataFrame:
    """With each of these columns set to one value, or to one for each row."""
    rows = rows.copy(deep=False)
    for name, values in held.items():
        dtype = rows[name].dtype if rows[name].dtype == "category" else float
        rows[name] = pd.Series(values, index=rows.index, dtype=dtype).array
    return rows
