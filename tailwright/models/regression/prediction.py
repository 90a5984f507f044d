"""Means, quantiles and new observations for any rows, and their averages when one column is changed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import expit

from tailwright.data.columns import as_frame, find_column, name_rows
from tailwright.errors import DataError
from tailwright.fitting.case import Draws
from tailwright.fitting.case import UntypedCase as Case
from tailwright.models.parts.formulas.design import Encoder
from tailwright.models.parts.formulas.rows import columns_of
from tailwright.models.parts.formulas.table import as_labels, read_columns

if TYPE_CHECKING:
    from tailwright.models.regression.model import Proportion

BLOCK = 60_000  # rows × draws worked on at once


@dataclass(frozen=True)
class Predictions:
    model: Proportion
    case: Case
    draws: Draws
    most_rows: int = 2000  # that an average is taken over

    @cached_property
    def table(self) -> pd.DataFrame:
        """The fitted rows, in the model's own order."""
        columns = {}
        for name, labels in self.case.facts["columns"].items():
            values = self.case.observed[f"column {name}"]
            columns[name] = values if labels is None else pd.Categorical.from_codes(values, labels)
        return pd.DataFrame(columns, index=self.case.observed.get("row_label", self.case.facts["row_labels"]))

    @cached_property
    def columns(self) -> tuple[list[str], list[str]]:
        return columns_of([self.model.formulas[part] for part in self.case.facts["parts"]])

    @property
    def encoder(self) -> Encoder:
        return Encoder(self.case.facts["encoder"])

    def predict(
        self,
        new: Any,
        rng: np.random.Generator | None,
        quantile: float | None = None,
        typical: bool = False,
        seed: int = 0,
    ) -> tuple[pd.DataFrame, Iterator[np.ndarray]]:
        fitted = np.argsort(self.case.observed["position"])
        table = self.table.iloc[fitted] if new is None else self._read(as_frame(new))
        shown = table[
            [name for name in dict.fromkeys(self.columns[0] + self.columns[1]) if table[name].notna().any()]
        ]
        if self.columns[1] and new is not None and not typical:
            shown = shown.assign(new_group=self._in_new_group(table))
        predictors = self.linear_predictors(table, None if typical else table, seed)
        return shown, (self.model.top * self.summarise(eta, quantile, rng) for eta in predictors)

    def _read(self, frame: pd.DataFrame) -> pd.DataFrame:
        predictors, groups = self.columns
        numeric = {name for name, labels in self.case.facts["columns"].items() if labels is None}
        table = read_columns(frame, predictors, numeric)
        if (gaps := table.isna().any(axis=1)).any():
            raise DataError(f"A predictor is missing at {name_rows(frame, np.flatnonzero(gaps))}.")
        for name in (name for name in groups if name not in predictors):
            try:
                find_column(frame, name)
            except DataError:
                table[name] = np.nan  # no column: every row is in one new group
            else:
                table[name] = read_columns(frame, [name], ())[name]
                self._refuse_respellings(name, table[name])
        for name in set(table) - numeric:
            table[name] = as_labels(table[name])
        return table

    def _refuse_respellings(self, name: str, labels: pd.Series) -> None:
        known = self.case.facts["columns"][name] or []
        folded = {label.casefold(): label for label in known if len(label) > 2}
        for label in set(map(str, labels.dropna())).difference(known):
            if label.casefold() in folded:
                raise DataError(f"{name} has no group {label!r}. Did you mean {folded[label.casefold()]!r}?")

    def _in_new_group(self, table: pd.DataFrame) -> np.ndarray:
        factors = {g.factor for part in self.case.facts["parts"] for g in self.model.formulas[part].groupings}
        memberships = (self.encoder.groups(factor, table) for factor in factors)
        return np.any([index >= len(known) for index, known in memberships], axis=0)

    def linear_predictors(
        self, table: pd.DataFrame, membership: pd.DataFrame | None, seed: int = 0
    ) -> Iterator[dict[str, np.ndarray]]:
        """Blocks of (row, draw) for each part. With no `membership`, group effects are zero."""
        prepared = {part: self.design(part, table, membership) for part in self.case.facts["parts"]}
        height = max(BLOCK // len(self.draws["location_coefficients"]), 1)

        def block(rows: slice) -> dict[str, np.ndarray]:
            result = {}
            for part, (matrix, groupings) in prepared.items():
                coefficients = self.draws[f"{part}_coefficients"].T
                constant = self.case.facts["parts"][part]["names"] == ["Intercept"]
                result[part] = coefficients if constant else matrix[rows] @ coefficients
                for name, index, values in groupings:
                    effects = self.group_effects(name, index[rows], seed)
                    result[part] = result[part] + np.einsum("drq,rq->rd", effects, values[rows])
            shape = (len(range(len(table))[rows]), coefficients.shape[1])
            return result | {"location": np.broadcast_to(result["location"], shape)}

        return (block(slice(start, start + height)) for start in range(0, len(table), height))

    def design(
        self, part: str, table: pd.DataFrame, membership: pd.DataFrame | None
    ) -> tuple[np.ndarray, list[tuple[str, np.ndarray, np.ndarray]]]:
        """The centred matrix, and for each grouping its name, each row's group and its (row, effect) values."""
        formula, facts = self.model.formulas[part], self.case.facts["parts"][part]
        groupings = []
        for number, own in enumerate(facts["groupings"] if membership is not None else ()):
            grouping = formula.groupings[own["position"]]
            values = (self.encoder.matrix(grouping.terms, table)[0] - own["centres"]) / own["scales"]
            groupings.append(
                (f"{part}_group{number}", self.encoder.groups(grouping.factor, membership)[0], values)
            )
        return self.encoder.matrix(formula.terms, table)[0] - facts["centres"], groupings

    def group_effects(self, name: str, index: np.ndarray, seed: int) -> np.ndarray:
        """(draw, row, effect). A new group's effects are drawn from the fitted spread of groups."""
        fitted = self.draws[f"{name}_effects"]
        count, known, size = fitted.shape
        effects = fitted[:, np.minimum(index, known - 1)]
        for group in np.unique(index[index >= known]):
            rng = np.random.default_rng([seed, group, *name.encode()])
            white = rng.standard_normal((count, size, 1))
            if (nu := self.draws.get("group_nu")) is not None:
                white /= np.sqrt(rng.chisquare(nu) / nu)[:, None, None]
            effects[:, index == group] = (self.draws[f"{name}_factor"] @ white).swapaxes(1, 2)
        return effects

    def summarise(
        self, eta: Mapping[str, np.ndarray], quantile: float | None, rng: np.random.Generator | None
    ) -> np.ndarray:
        """The mean, a quantile or a random draw of the whole distribution, zeros and ones included."""
        family, q = self.model.distribution, self.model.quantile
        parameters = (
            eta["location"],
            np.exp(eta["precision"]),
            *(self.draws[name] for name in family.shapes),
        )
        zero = expit(eta["zero"]) if "zero" in eta else 0.0
        one = (1 - zero) * expit(eta["one"]) if "one" in eta else 0.0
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
        lowest, highest = self.case.facts["limits"]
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
        blocks = self.linear_predictors(changed, rows)
        return sum(self.summarise(eta, quantile, None).sum(axis=0) for eta in blocks) / len(rows)  # type: ignore[return-value]
