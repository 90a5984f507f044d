"""Marginal means, contrasts between them and average slopes, as draws and as tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from tailwright.errors import DataError, Option
from tailwright.fitting.posterior import check_level, intervals
from tailwright.fitting.result import INTERVAL_COLUMNS
from tailwright.models.regression.averages import Averages
from tailwright.models.regression.predictors import FormulaColumn

KINDS = {"difference": 0.0, "ratio": 1.0, "percent": 0.0}  # with the value that is no effect
MOST_SETTINGS, MOST_PAIRS = 1000, 20_000
SIGN_COLUMNS = ["p_negative", "p_positive"]
EMPTY_CELL = "no rows have this combination of levels"
SOME_EMPTY = "leaves out combinations of levels that have no rows"

type Names = str | Sequence[str]


@dataclass(frozen=True)
class Cell:
    """One combination of the values that answers are given by."""

    averages: Averages
    values: dict[str, Any]

    @property
    def held(self) -> dict[str, Any]:
        """Those that every row is set to. The others pick out the rows."""
        return {name: value for name, value in self.values.items() if name not in dict(self.averages.within)}


@dataclass(frozen=True)
class AverageEffect:
    """From one mean to another, over `step` units of the term."""

    cell: Cell
    term: str
    contrast: str  # "b − a", "per unit", "per year" or "per doubling"
    start: np.ndarray
    end: np.ndarray
    step: float = 1.0
    levels: tuple[str, str] | None = None  # a and b
    note: str = ""

    @property
    def has_ratio(self) -> bool:
        return self.cell.averages.scale != "link" and not ((self.start <= 0) | (self.end <= 0)).any()

    def draws(self, kind: str) -> np.ndarray:
        if kind == "difference":
            return self.cell.averages.to_points * (self.end - self.start) / self.step
        if not self.has_ratio:
            raise DataError(
                t"Means on this scale may be zero or less, so they have no ratio. Give {Option('kind', 'difference')}."
            )
        logs = np.log(self.end / self.start) / self.step
        return np.exp(logs) if kind == "ratio" else 100 * np.expm1(logs)


def cells_of(
    averages: Averages, by: Names, at: Mapping[str, Any] | None, focus: str | None = None
) -> list[Cell]:
    """Several responses are always answered apart, unless they are the `focus`."""
    predictions, at = averages.predictions, at or {}
    responses = [name for name in [predictions.model.responses] if name and name != focus]
    columns = {
        name: FormulaColumn.named(predictions, name)
        for name in [*responses, *([by] if isinstance(by, str) else by), *at]
    }
    values = {name: own.read(at[name]) if name in at else own.usual_values() for name, own in columns.items()}
    if (count := prod(map(len, values.values()))) > MOST_SETTINGS:
        raise DataError(
            f"That asks for {count:,} combinations of values, and the limit is {MOST_SETTINGS:,}."
        )
    picking = [name for name, own in columns.items() if own.is_group or name in responses]
    groups = "fitted" if any(own.is_group for own in columns.values()) else averages.groups
    cells = []
    shared: dict[tuple[Any, ...], Averages] = {(): averages}
    for chosen in (dict(zip(values, own, strict=True)) for own in product(*values.values())):
        within = tuple((name, chosen[name]) for name in picking)
        if within not in shared:
            shared[within] = replace(averages, within=within, groups=groups)
        if len(shared[within].rows[0]):
            cells.append(Cell(shared[within], chosen))
    return cells


def contrasts_of(
    cell: Cell, column: FormulaColumn, levels: Mapping[str, Any], all_pairs: bool
) -> Iterator[AverageEffect]:
    """Each level against the first, or every pair."""
    averages, held = (
        cell.averages,
        {label: cell.held | {column.name: value} for label, value in levels.items()},
    )
    if all_pairs and len(levels) * (len(levels) - 1) > 2 * MOST_PAIRS:
        raise DataError(f"{column.name} has {len(levels):,} levels, and the limit is {MOST_PAIRS:,} pairs.")
    means = {label: averages.at(own) for label, own in held.items()}
    for first, later in list(combinations(levels, 2))[: None if all_pairs else len(levels) - 1]:
        start, end, note = means[first], means[later], ""
        if np.isnan(start[0] + end[0]):
            both = averages.estimable(held[first]) & averages.estimable(held[later])
            start, end = (averages.at(held[label], both) for label in (first, later))
            note = SOME_EMPTY if both.any() else EMPTY_CELL
        yield AverageEffect(cell, column.name, f"{later} − {first}", start, end, 1.0, (first, later), note)


def slope_of(cell: Cell, column: FormulaColumn) -> AverageEffect:
    """Averaged over the rows or, if the cell holds this column, at that value."""
    averages, cells, is_held = cell.averages, column.cells, column.name in cell.held
    values = cell.held[column.name] if is_held else averages.rows[0][column.name].to_numpy()
    contrast = "per year" if column.is_dated else "per unit"
    is_plain = all(variable.text == column.name for variable in column.variables)
    if averages.is_multiplicative and column.is_logged:
        low, high, contrast = values / np.sqrt(2), values * np.sqrt(2), "per doubling"
    elif column.is_seasonal and not column.is_only_seasonal:  # over a whole year the season cancels
        low, high = values - 0.5, values + 0.5
    elif is_plain and not (column.is_curved and not is_held):
        low, high = values - 1e-5 * cells.std(), values + 1e-5 * cells.std()
    else:
        # A transformation can be infinitely steep at the edge of the data, as sqrt(x) is at 0: so take a chord.
        reach = cells.std() * (1e-3 if is_held else 0.5)
        low = np.maximum(values - reach, np.minimum(values, cells.min()))
        high = np.minimum(values + reach, np.maximum(values, cells.max()))
    chosen = averages.estimable(cell.held)
    start, end = (averages.at(cell.held | {column.name: own}, chosen) for own in (low, high))
    weights = averages.rows[1] * chosen + (not chosen.any())
    step = (
        1.0
        if contrast == "per doubling"
        else np.average(np.broadcast_to(high - low, len(weights)), weights=weights)
    )
    note = "" if chosen.all() else SOME_EMPTY if chosen.any() else EMPTY_CELL
    return AverageEffect(cell, column.name, contrast, start, end, float(step), None, note)


def effects_of(cell: Cell, column: FormulaColumn) -> list[AverageEffect]:
    if column.levels:
        return [] if column.name in cell.values else list(contrasts_of(cell, column, column.levels, False))
    return [] if column.is_only_seasonal and column.name not in cell.values else [slope_of(cell, column)]


def keys_of(cells: Sequence[Cell], reserved: Sequence[str] = ()) -> pd.DataFrame:
    """The cells' values, as the user's table has them."""
    table = pd.DataFrame([cell.values for cell in cells], index=range(len(cells)))
    for name in table:
        table[name] = FormulaColumn(cells[0].averages.predictions, name).shown(table[name])
    ours = (*INTERVAL_COLUMNS, *SIGN_COLUMNS, "note", *reserved)
    return table.rename(columns={name: f"{name} (given)" for name in ours})


def as_table(keys: pd.DataFrame, draws: np.ndarray, level: float) -> pd.DataFrame:
    return keys.join(pd.DataFrame(intervals(draws, level), columns=INTERVAL_COLUMNS))


def as_draws(keys: pd.DataFrame, draws: np.ndarray) -> pd.DataFrame:
    """A row for each draw, and a column for each of the table's rows."""
    labels = (
        pd.MultiIndex.from_frame(keys)
        if keys.shape[1] > 1
        else pd.Index(keys.iloc[:, 0])
        if keys.size
        else None
    )
    return pd.DataFrame(draws.T, columns=labels).rename_axis("draw")


def share_where(is_true: np.ndarray, draws: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(draws[:, 0]), np.nan, is_true.mean(axis=1))


def with_margin(table: pd.DataFrame, draws: np.ndarray, margin: float | None) -> pd.DataFrame:
    if margin is None:
        return table
    return table.assign(
        p_below_margin=share_where(draws < margin, draws), p_above_margin=share_where(draws > margin, draws)
    )


def with_notes(table: pd.DataFrame, notes: Sequence[str]) -> pd.DataFrame:
    return table.assign(note=notes) if any(notes) else table


def effect_table(
    effects: Sequence[AverageEffect],
    kind: str,
    level: float,
    margin: float | None = None,
    gives_draws: bool = False,
) -> pd.DataFrame:
    check_level(level)
    if kind not in KINDS:
        raise ValueError(f"kind must be one of {', '.join(map(repr, KINDS))}, not {kind!r}.")
    keys = keys_of([effect.cell for effect in effects], ("term", "contrast", "percent"))
    keys.insert(0, "term", [effect.term for effect in effects])
    contrasts = [" / ".join(e.levels[::-1]) if e.levels and kind == "ratio" else e.contrast for e in effects]
    keys.insert(1, "contrast", contrasts)
    draws = np.array([effect.draws(kind) for effect in effects]) if effects else np.empty((0, 3))
    if gives_draws:
        return as_draws(keys, draws)
    table = as_table(keys, draws, level)
    table["p_negative"] = share_where(draws < KINDS[kind], draws)
    table["p_positive"] = share_where(draws > KINDS[kind], draws)
    table = with_margin(table, draws, margin)
    if (
        kind == "difference"
        and effects
        and all(e.cell.averages.is_multiplicative and e.has_ratio for e in effects)
    ):
        per_cents = np.array([effect.draws("percent") for effect in effects])
        table[["percent", "percent_lower", "percent_upper"]] = intervals(per_cents, level)
    return with_notes(table, [effect.note for effect in effects])
