"""What removal depends on: a formula of columns, and the time of year."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tailwright.data.columns import name_rows
from tailwright.errors import DataError
from tailwright.models.parts.formulas.design import Encoder, dependent_columns
from tailwright.models.parts.formulas.formula import parse_formula
from tailwright.models.parts.formulas.table import check_labels, read_columns
from tailwright.naming import join_words

if TYPE_CHECKING:
    from tailwright.models.river.model import River

YEAR = 365.2425


@dataclass(frozen=True)
class Design:
    matrix: np.ndarray  # outflow reading, effect; centred and scaled
    facts: dict[str, Any]


def raw_matrix(
    model: River, rows: pd.DataFrame, days: np.ndarray, memory: dict[str, Any]
) -> tuple[np.ndarray, list[str]]:
    matrix = np.empty((len(rows), 0))
    names: list[str] = []
    if model.removal:
        table = read_columns(rows, model.covariates, ())
        if (gaps := table.isna()).any(axis=None):
            raise DataError(
                f"{join_words(list(table.columns[gaps.any()]))} is missing at "
                f"{name_rows(rows, np.flatnonzero(gaps.any(axis=1)))}. Every outflow needs its covariates."
            )
        matrix, names = Encoder(memory).matrix(parse_formula(model.removal).terms, table)
        matrix, names = matrix[:, 1:], names[1:]
    if model.season:
        angle = 2 * np.pi * days / YEAR
        matrix, names = (
            np.column_stack([matrix, np.cos(angle), np.sin(angle)]),
            [*names, "season_cos", "season_sin"],
        )
    return matrix, names


def make_design(model: River, rows: pd.DataFrame, days: np.ndarray, series: np.ndarray) -> Design:
    """From the user's row for each outflow reading. Columns are centred within series, so alpha is their average."""
    for name in model.covariates:
        check_labels(rows, name, may_be_numbers=f"({name})" not in str(model.removal))
    memory: dict[str, Any] = {}
    matrix, names = raw_matrix(model, rows, days, memory)
    members = [series == number for number in range(series.max() + 1)]
    centres = np.array([matrix[own].mean(axis=0) for own in members])
    matrix = matrix - centres[series]
    if names and (
        tied := dependent_columns(np.where(np.abs(matrix) > 1e-12 * np.abs(centres).max(axis=0), matrix, 0))
    ):
        raise DataError(
            f"The effects of {join_words([names[i] for i in tied])} cannot be estimated: they are constant, or "
            "follow from one another. Take one out of removal=."
        )
    scales = matrix.std(axis=0)
    settings = {}
    for name in model.covariates:
        for level in memory.get(f"levels of {name}") or memory.get(f"levels of factor({name})", ()):
            given = rows.copy(deep=False)
            given[name] = pd.Categorical([level] * len(rows))
            moved = raw_matrix(model, given, days, memory)[0]
            settings[f"{name}={level}"] = (
                (np.array([moved[own].mean(axis=0) for own in members]) - centres) / scales
            ).tolist()
    facts = {
        "names": names,
        "centres": centres.tolist(),
        "scales": scales.tolist(),
        "memory": memory,
        "settings": settings,
    }
    return Design(matrix / scales, facts)
