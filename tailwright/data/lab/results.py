"""A column of results, read together with its qualifiers, limits and units."""

from collections.abc import Mapping
from numbers import Real
from string.templatelib import Template
from typing import Any

import numpy as np
import pandas as pd

from tailwright.data.columns import find_column, name_rows
from tailwright.data.columns.parsing import MISSING_SPELLINGS
from tailwright.data.lab.cells import LIMIT_NAMES, read_cells, read_qualifiers
from tailwright.data.lab.qualifiers import QualifierColumns, ResultColumn, bare
from tailwright.errors import DataError, Place

CENSORED = ("nondetect", "above")


def read_results(
    beside: QualifierColumns,
    results: ResultColumn,
    qualifier: str | None,
    codes: Mapping[str, str],
    limit_unit: str | None,
) -> pd.DataFrame:
    """For each row: `value`, `meaning` and `unit`; any limit on record; and the column of any `unknown` text.

    `limit_unit` is that of a detection limit that was given as a number.
    """
    frame, column = beside.frame, results.name
    lost = [
        code
        for code, sense in codes.items()
        if code.strip().casefold() in MISSING_SPELLINGS and sense != "missing"
    ]
    if lost and "source" in frame.attrs and frame[column].isna().any() and not frame[column].isin(lost).any():
        raise DataError(
            f"{lost[0]!r} was read as an empty cell. Keep it with read_table(..., text={column!r})."
        )
    cells = read_cells(frame[column], codes)
    meaning, number = cells.meaning, cells.number.copy()
    unknown = np.where(meaning == "unknown", column, None)  # type: ignore[call-overload]
    if qualifier:
        flag = read_qualifiers(frame[qualifier], codes)
        conflicting = (flag != meaning) & np.isin(flag, CENSORED) & np.isin(meaning, CENSORED)
        unknown[(flag == "unknown") | conflicting] = qualifier
        meaning = np.where(flag == "measured", meaning, flag)
    unit = np.where(cells.unit != "", cells.unit, beside.units(column))
    limits = _limits(beside, column, results.detection_limit, limit_unit, cells.word)
    limits["limit_unit"] = np.where(limits["limit_unit"] != "", limits["limit_unit"], unit)
    # A flagged result may hold half the limit. One that is above the limit on record is a reporting limit.
    flagged = (cells.meaning != "nondetect") & (meaning == "nondetect") & (limits["limit_column"] != "")
    number[flagged & (limits["limit"] > number) & (limits["limit_unit"] == unit)] = np.nan
    read = pd.DataFrame({"value": number, "meaning": meaning, "unit": unit, "unknown": unknown, **limits})
    return read.assign(row=read.index, belongs=results.rows)


def _limits(
    beside: QualifierColumns, column: str, given: Any, given_unit: str | None, words: np.ndarray
) -> dict[str, np.ndarray]:
    frame = beside.frame
    limit, (unit, source) = np.full(len(frame), np.nan), np.full((2, len(frame)), "", dtype=object)
    names = [] if isinstance(given, Real) else [find_column(frame, given)] if given else beside.limits(column)
    if isinstance(given, Real):
        limit[:], unit[:] = given, given_unit or ""
    naming = [word for word in set(words) if word[:1] == "<" and word[1:] in LIMIT_NAMES]
    for name in names:
        # `<LOQ` names its own limit. A plain ND takes the only one that there is.
        rows = np.isin(words, [word for word in naming if given or word[1:] in bare(name)])
        rows |= ~np.isin(words, naming) & (len(names) == 1)
        cells = read_cells(frame[name], {})
        limit[rows], source[rows] = cells.number[rows], name
        unit[rows] = np.where(cells.unit != "", cells.unit, beside.units(name, is_limit=True))[rows]
    return {"limit": limit, "limit_unit": unit, "limit_column": source}


def name_results(frame: pd.DataFrame, rows: np.ndarray | pd.Series) -> Place:
    """Each row once: with samples across a file, many results share a line."""
    distinct = np.unique(rows)
    return name_rows(frame, distinct[~frame.index[distinct].duplicated()])


def refuse(frame: pd.DataFrame, rows: np.ndarray | pd.Series, fault: str, remedy: str | Template) -> None:
    """Raise an error if there are any `rows`, which are positions."""
    if len(rows):
        raise DataError(t"{fault} at {name_results(frame, rows)}. {remedy}")
