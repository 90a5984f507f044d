"""What removal depends on: a formula of columns, and the time of year."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tailwright.data.columns import find_column, name_rows
from tailwright.data.lab.dates import as_stamps, read_dates
from tailwright.errors import DataError, Option
from tailwright.models.parts.formulas.dates import DAYS_IN_A_YEAR, holds_dates
from tailwright.models.parts.formulas.design import Encoder, dependent_columns
from tailwright.models.parts.formulas.formula import parse_formula
from tailwright.models.parts.formulas.table import as_labels, check_labels, number_label, read_columns
from tailwright.models.parts.periods import in_time_order
from tailwright.naming import join_words
from tailwright.reports.numbers import round_numbers

if TYPE_CHECKING:
    from tailwright.models.river.model import River

MOST_LEVELS = 24  # a factor with more gets only its reductions


@dataclass(frozen=True, eq=False)
class Setting:
    """One covariate held at one value, with the others as they were in all the outflow samples."""

    name: str  # as in "period=after"
    covariance: np.ndarray  # of the design that is left to vary: series, effect, effect
    fully_censored: list[
        int
    ]  # for each series, the way in which every outflow at this level is censored, or 0


@dataclass(frozen=True, eq=False)
class SettingGroup:
    """A factor's levels, the first and last of some dates, or the quartiles of numbers. The first is the reference."""

    column: str
    settings: list[Setting]
    has_levels: bool
    years: float = 0.0  # from the first date to the last
    last_period: float | None = None  # when the last level began, if the levels follow one another in time


@dataclass(frozen=True, eq=False)
class Covariates:
    """How rows become a design. Columns are centred within series, so alpha is the removal at their average."""

    names: list[str]  # of the effects
    centres: np.ndarray  # series, effect
    scales: np.ndarray
    encoder: Encoder
    settings: dict[str, np.ndarray]  # each series' mean design, by the name of a setting
    comparisons: list[SettingGroup] = field(default_factory=list)
    trends: list[str] = field(default_factory=list)  # the columns of dates, which count in years

    def design(self, model: River, rows: pd.DataFrame, days: np.ndarray, series: np.ndarray) -> np.ndarray:
        return self.standardised(model, _read(model, rows, days, self.trends), days, series)

    def standardised(
        self, model: River, table: pd.DataFrame, days: np.ndarray, series: np.ndarray
    ) -> np.ndarray:
        return (_raw_matrix(model, table, days, self.encoder)[0] - self.centres[series]) / self.scales


def _read(model: River, rows: pd.DataFrame, days: np.ndarray, trends: Sequence[str]) -> pd.DataFrame:
    table = read_columns(rows, [name for name in model.covariates if name not in trends], ())
    for name in trends:
        table[name] = (
            days if _is_clock(model, rows, name) else read_dates(rows, name).values
        ) / DAYS_IN_A_YEAR
    if (gaps := table.isna()).any(axis=None):
        raise DataError(
            t"{join_words(list(table.columns[gaps.any()]))} is missing at "
            t"{name_rows(rows, np.flatnonzero(gaps.any(axis=1)))}. Every outflow needs its covariates."
        )
    return table


def _is_clock(model: River, rows: pd.DataFrame, name: str) -> bool:
    return model.time is not None and find_column(rows, name) == find_column(rows, model.time)


def _raw_matrix(
    model: River, table: pd.DataFrame, days: np.ndarray, encoder: Encoder
) -> tuple[np.ndarray, list[str]]:
    matrix = np.empty((len(days), 0))
    names: list[str] = []
    if model.removal:
        matrix, names = encoder.matrix(parse_formula(model.removal).terms, table)
        matrix, names = matrix[:, 1:], names[1:]
    if model.season:
        angle = 2 * np.pi * days / DAYS_IN_A_YEAR
        matrix = np.column_stack([matrix, np.cos(angle), np.sin(angle)])
        names += ["season_cos", "season_sin"]
    return matrix, names


def _find_trends(model: River, rows: pd.DataFrame, dated: bool) -> list[str]:
    def is_dated(name: str) -> bool:
        if _is_clock(model, rows, name):
            return dated
        return holds_dates(rows, name)

    variables = parse_formula(model.removal).predictors if model.removal else []
    factors = {variable.columns[0] for variable in variables if variable.is_factor_call}
    trends = [name for name in model.covariates if name not in factors and is_dated(name)]
    if any(own.function in ("season", "sin", "cos") and set(own.columns) & set(trends) for own in variables):
        season = Option("season", True, flag="--season")
        raise DataError(t"A date in {Option('removal')} is a trend. For a yearly cycle, give {season}.")
    return trends


def _successive(labels: Any, days: np.ndarray) -> pd.Series | None:
    """When each level began, in order, if none began before the last had ended."""
    spans = pd.Series(days).groupby(labels, observed=True).agg(["min", "max"]).sort_values(["min", "max"])
    return spans["min"] if (spans["min"].to_numpy()[1:] > spans["max"].to_numpy()[:-1]).all() else None


def _in_order(model: River, labels: pd.Categorical, days: np.ndarray) -> pd.Categorical:
    starts = _successive(labels, days) if model.time else None
    return labels.set_categories(in_time_order(labels.categories) if starts is None else list(starts.index))


def fit_covariates(
    model: River, rows: pd.DataFrame, days: np.ndarray, channel: np.ndarray, censor: np.ndarray, dated: bool
) -> tuple[Covariates, np.ndarray]:
    """From the user's row for each reading. The (reading, effect) design is zero for inflows."""
    outflow = channel % 2 == 1
    rows, days, series = rows[outflow], days[outflow], channel[outflow] // 2
    trends = _find_trends(model, rows, dated)
    for name in model.covariates:
        if name not in trends:
            check_labels(rows, name, may_be_numbers=f"({name})" not in str(model.removal))
    table, encoder = _read(model, rows, days, trends), Encoder()
    for name in table.select_dtypes("category"):
        if rows[find_column(rows, name)].dtype != "category":  # the user's own order stands
            table[name] = _in_order(model, table[name].array, days)
    matrix, names = _raw_matrix(model, table, days, encoder)
    centres = np.array([matrix[series == k].mean(axis=0) for k in range(series.max() + 1)])
    matrix = matrix - centres[series]
    is_more_than_rounding = np.abs(matrix) > 1e-12 * np.abs(centres).max(axis=0)
    if names and (tied := dependent_columns(np.where(is_more_than_rounding, matrix, 0))):
        raise DataError(
            t"The effects of {join_words([names[i] for i in tied])} cannot be estimated: they are constant, or "
            t"follow from one another. Take one out of {Option('removal')}."
        )
    covariates = Covariates(names, centres, matrix.std(axis=0), encoder, {}, trends=trends)
    design = np.zeros((len(channel), len(names)))
    design[outflow] = matrix / covariates.scales
    return _with_settings(model, covariates, table, days, series, censor[outflow]), design


def _values_to_compare(model: River, covariates: Covariates, cells: pd.Series) -> tuple[dict[str, Any], bool]:
    """A column's values by their labels, and whether they are levels."""
    if cells.name in covariates.trends:
        ends = np.array([cells.min(), cells.max()])
        return dict(
            zip(np.datetime_as_string(as_stamps(ends * DAYS_IN_A_YEAR), "auto"), ends, strict=True)
        ), False
    for variable in parse_formula(str(model.removal)).predictors:
        if variable.columns == [cells.name] and (labels := covariates.encoder.levels.get(variable.text)):
            return {label: label if cells.dtype == "category" else float(label) for label in labels}, True
    values = np.unique(cells)
    if len(values) == 2:
        return {number_label(value): value for value in values}, True
    quartiles = np.unique(np.quantile(cells, [0.25, 0.75], method="nearest"))
    pair = round_numbers(quartiles if len(quartiles) == 2 else values[[0, -1]])
    return {number_label(value): value for value in pair}, False


def _with_settings(
    model: River,
    covariates: Covariates,
    table: pd.DataFrame,
    days: np.ndarray,
    series: np.ndarray,
    censor: np.ndarray,
) -> Covariates:
    means, comparisons, members = {}, [], [series == k for k in range(series.max() + 1)]
    for column in model.covariates:
        cells, settings = table[column], []
        if cells.nunique() < 2:
            continue
        values, has_levels = _values_to_compare(model, covariates, cells)
        for label, value in values.items():
            held = table.copy()
            held[column] = pd.Series(value, table.index, dtype=cells.dtype)
            design, name = covariates.standardised(model, held, days, series), f"{column}={label}"
            means[name] = np.array([design[own].mean(axis=0) for own in members])
            if len(values) <= MOST_LEVELS:
                covariance = np.array([np.atleast_2d(np.cov(design[own].T, ddof=0)) for own in members])
                ways = [censor[own & (cells == value).to_numpy() & has_levels] for own in members]
                settings.append(
                    Setting(name, covariance, [int(way.sum() / max(len(way), 1)) for way in ways])
                )
        if settings:
            starts = _successive(as_labels(cells), days) if has_levels and model.time else None
            years = float(np.ptp(cells)) if column in covariates.trends else 0.0
            last_period = None if starts is None else float(starts.iloc[-1])
            comparisons.append(SettingGroup(column, settings, has_levels, years, last_period))
    return replace(covariates, settings=means, comparisons=comparisons)
