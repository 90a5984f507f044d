"""Draws of a model's linear predictors at any rows, in fitted groups or new ones."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd

from tailwright.data.columns import find_column
from tailwright.errors import DataError
from tailwright.fitting.case import Draws
from tailwright.models.parts.formulas.dates import holds_dates, with_years
from tailwright.models.parts.formulas.rows import columns_of, read_new_rows
from tailwright.models.parts.formulas.table import as_labels, read_columns
from tailwright.models.parts.formulas.terms import Formula
from tailwright.models.parts.predictors.group_effects import add_to_rows, correlated, white_draws
from tailwright.models.parts.predictors.records import (
    FormulaCase,
    Gaps,
    GroupEffects,
    LinearPredictor,
    centred,
)

BLOCK = 60_000  # rows × draws worked on at once

type Etas = Mapping[str, np.ndarray]  # (row, draw) for each part, or (draw,) if it is the same in every row


class FormulaModel(Protocol):
    @property
    def formulas(self) -> Mapping[str, Formula]: ...


@dataclass(frozen=True)
class PredictorRows:
    """What one linear predictor's coefficients and effects multiply, in some rows."""

    predictor: LinearPredictor
    matrix: np.ndarray  # the coefficients' columns, and then the smooths'
    groups: dict[GroupEffects, tuple[np.ndarray, np.ndarray]]  # each row's group, and values of (effect, row)
    offset: np.ndarray | None = None
    gaps: Sequence[tuple[Gaps, np.ndarray]] = ()  # with each row's place among that predictor's gaps, or −1

    def eta(self, rows: Any, draws: Draws, seed: int = 0, without: str | None = None) -> np.ndarray:
        """`seed` fixes the effects of new groups, and `without` is a factor whose effects are left out."""
        predictor, coefficients = self.predictor, draws[f"{self.predictor.part}_coefficients"].T
        bends = (draws[f"{curves.stem}_bends"].T for curves in predictor.smooths)
        eta = predictor.fixed_effects(self.matrix[rows], np.vstack([coefficients, *bends]))
        for gaps, places in self.gaps:
            own, slopes = places[rows][places[rows] >= 0], gaps.slopes[predictor.part]
            departures = draws[f"{gaps.stem}_departures"].T[gaps.unknown[own]]
            eta[places[rows] >= 0] += gaps.change(slopes[:, own], departures, coefficients, len(slopes))
        if self.offset is not None:
            eta = eta + self.offset[rows, None]
        for grouping, (index, values) in self.groups.items():
            if grouping.factor != without:
                effects, places = _effects(grouping, index[rows], draws, seed)
                eta = add_to_rows(eta, grouping.names, effects, places, values[:, rows, None])
        return eta


def _effects(
    grouping: GroupEffects, index: np.ndarray, draws: Draws, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """(effect, group, draw), and each row's place there. New groups' are drawn from the fitted spread of groups."""
    effects, known = draws[f"{grouping.stem}_effects"].T, len(grouping.labels)
    if index.max() < known:
        return effects, index
    groups, places = np.unique(index, return_inverse=True)
    effects = effects[:, np.minimum(groups, known - 1)]
    for place in np.flatnonzero(groups >= known):
        rng = np.random.default_rng([seed, groups[place], *grouping.stem.encode()])
        white = white_draws(rng.standard_normal(effects[:, place].T.shape), draws.get("group_nu"), rng)
        effects[:, place] = correlated(draws[f"{grouping.stem}_factor"].transpose(1, 2, 0), white.T)
    return effects, places


@dataclass(frozen=True)
class LinearPredictions[M: FormulaModel, C: FormulaCase]:
    model: M
    case: C
    draws: Draws
    new_groups: bool = False  # whether even the fitted groups get new effects

    @cached_property
    def table(self) -> pd.DataFrame:
        return self.case.table()

    @cached_property
    def formulas(self) -> dict[str, Formula]:
        return self.case.formulas(self.model.formulas)

    @cached_property
    def columns(self) -> tuple[list[str], list[str]]:
        """Those of predictors, and those of groups."""
        return columns_of(list(self.formulas.values()))

    def read(self, frame: pd.DataFrame, labels: Sequence[str] = ()) -> pd.DataFrame:
        """The user's new rows, as a table like the fitted one. `labels` are further columns that are like groups."""
        predictors, groups = self.columns
        offsets = [c for formula in self.formulas.values() for own in formula.offsets for c in own.columns]
        dated = [name for name in self.case.encoder.first_years if holds_dates(frame, name)]
        table = read_new_rows(with_years(frame, dated), self.table[list(dict.fromkeys(predictors + offsets))])
        for name in (name for name in dict.fromkeys([*groups, *labels]) if name not in table):
            try:
                find_column(frame, name)
            except DataError:
                table[name] = np.nan  # no column: every row is in one new group
            else:
                table[name] = read_columns(frame, [name], ())[name]
                self._refuse_respellings(name, table[name])
            if self.case.columns[name].categories is not None:
                table[name] = as_labels(table[name])
        return table

    def _refuse_respellings(self, name: str, labels: pd.Series) -> None:
        known = self.case.columns[name].categories or []
        folded = {label.casefold(): label for label in known if len(label) > 2}
        for label in set(map(str, labels.dropna())).difference(known):
            if label.casefold() in folded:
                raise DataError(f"{name} has no group {label!r}. Did you mean {folded[label.casefold()]!r}?")

    def in_new_group(self, table: pd.DataFrame) -> np.ndarray:
        factors = {g.factor for formula in self.formulas.values() for g in formula.groupings}
        memberships = (self.case.encoder.groups(factor, table) for factor in factors)
        return np.any([index >= len(known) for index, known in memberships], axis=0)

    def design(
        self, table: pd.DataFrame, membership: pd.DataFrame | None, fitted: np.ndarray | None = None
    ) -> dict[str, PredictorRows]:
        """For each part. `membership` has the rows' groups. Without it, group effects are zero.

        `fitted` says which fitted row each one is, or −1, so that its missing predictors can take their draws.
        """
        encoder, design = self.case.encoder, {}
        if table is self.table:
            fitted = np.arange(len(table))
        gaps = (
            []
            if fitted is None
            else [(own, pd.Index(own.rows).get_indexer(fitted)) for own in self.case.gaps]
        )
        for part, predictor in self.case.predictors.items():
            formula, groups = self.formulas[part], {}
            for own in predictor.groupings if membership is not None else ():
                grouping = formula.groupings[own.position]
                values = (
                    centred(encoder.matrix(grouping.terms, table)[0], own.centres, own.intercepts)
                    / own.scales
                )
                index = encoder.groups(grouping.factor, membership)[0]
                groups[own] = index + len(own.labels) if self.new_groups else index, values.T
            bends = (encoder.bends(smooth, table)[0].reshape(len(table), -1) for smooth in formula.smooths)
            matrix = np.hstack([predictor.columns(*encoder.matrix(formula.terms, table)), *bends])
            own_gaps = [pair for pair in gaps if part in pair[0].slopes]
            design[part] = PredictorRows(
                predictor, matrix, groups, encoder.offset(formula.offsets, table), own_gaps
            )
        return design

    def blocks(
        self,
        table: pd.DataFrame,
        membership: pd.DataFrame | None,
        seed: int = 0,
        fitted: np.ndarray | None = None,
    ) -> Iterator[tuple[slice, Etas]]:
        """The linear predictors, for a few rows at a time. The location has every row, even if it is constant."""
        design, count = self.design(table, membership, fitted), len(self.draws["location_coefficients"])
        height = max(BLOCK // count, 1)
        for start in range(0, len(table), height):
            rows = slice(start, min(start + height, len(table)))
            eta = {part: own.eta(rows, self.draws, seed) for part, own in design.items()}
            yield rows, eta | {"location": np.broadcast_to(eta["location"], (rows.stop - start, count))}
