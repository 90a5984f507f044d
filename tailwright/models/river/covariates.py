"""What removal depends on: a formula of columns, and the time of year."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tailwright.data.columns import name_rows
from tailwright.errors import DataError, Option
from tailwright.models.parts.formulas.design import Encoder, dependent_columns
from tailwright.models.parts.formulas.formula import parse_formula
from tailwright.models.parts.formulas.table import check_labels, read_columns
from tailwright.naming import join_words

if TYPE_CHECKING:
    from tailwright.models.river.model import River

YEAR = 365.2425


@dataclass(frozen=True, eq=False)
class Covariates:
    """How rows become a design. Columns are centred within series, so alpha is the removal at their average."""

    names: list[str]  # of the effects
    centres: np.ndarray  # series, effect
    scales: np.ndarray
    encoder: Encoder
    settings: dict[str, np.ndarray]  # each series' mean design at a factor's level, as in "period=after"

    def design(self, model: River, rows: pd.DataFrame, days: np.ndarray, series: np.ndarray) -> np.ndarray:
        return (_raw_matrix(model, rows, days, self.encoder)[0] - self.centres[series]) / self.scales


def _raw_matrix(
    model: River, rows: pd.DataFrame, days: np.ndarray, encoder: Encoder
) -> tuple[np.ndarray, list[str]]:
    matrix = np.empty((len(rows), 0))
    names: list[str] = []
    if model.removal:
        table = read_columns(rows, model.covariates, ())
        if (gaps := table.isna()).any(axis=None):
            raise DataError(
                t"{join_words(list(table.columns[gaps.any()]))} is missing at "
                t"{name_rows(rows, np.flatnonzero(gaps.any(axis=1)))}. Every outflow needs its covariates."
            )
        matrix, names = encoder.matrix(parse_formula(model.removal).terms, table)
        matrix, names = matrix[:, 1:], names[1:]
    if model.season:
        angle = 2 * np.pi * days / YEAR
        matrix = np.column_stack([matrix, np.cos(angle), np.sin(angle)])
        names += ["season_cos", "season_sin"]
    return matrix, names


def fit_covariates(
    model: River, rows: pd.DataFrame, days: np.ndarray, channel: np.ndarray
) -> tuple[Covariates, np.ndarray]:
    """From the user's row for each reading. The (reading, effect) design is zero for inflows."""
    outflow = channel % 2 == 1
    rows, days, series = rows[outflow], days[outflow], channel[outflow] // 2

    def means(matrix: np.ndarray) -> np.ndarray:
        return np.array([matrix[series == k].mean(axis=0) for k in range(series.max() + 1)])

    for name in model.covariates:
        check_labels(rows, name, may_be_numbers=f"({name})" not in str(model.removal))
    encoder = Encoder()
    matrix, names = _raw_matrix(model, rows, days, encoder)
    centres = means(matrix)
    matrix = matrix - centres[series]
    is_more_than_rounding = np.abs(matrix) > 1e-12 * np.abs(centres).max(axis=0)
    if names and (tied := dependent_columns(np.where(is_more_than_rounding, matrix, 0))):
        raise DataError(
            t"The effects of {join_words([names[i] for i in tied])} cannot be estimated: they are constant, or "
            t"follow from one another. Take one out of {Option('removal')}."
        )
    scales, settings = matrix.std(axis=0), {}
    for name in model.covariates:
        for level in encoder.levels.get(name) or encoder.levels.get(f"factor({name})") or ():
            given = rows.assign(**{name: pd.Categorical([level] * len(rows))})
            moved, _ = _raw_matrix(model, given, days, encoder)
            settings[f"{name}={level}"] = (means(moved) - centres) / scales
    design = np.zeros((len(channel), len(names)))
    design[outflow] = matrix / scales
    return Covariates(names, centres, scales, encoder, settings), design
