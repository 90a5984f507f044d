"""A column of results, read together with its qualifiers, limits and units."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from tailwright.data.columns import find_column
from tailwright.data.columns.parsing import MISSING_SPELLINGS
from tailwright.data.lab.cells import LIMIT_NAMES, read_cells, read_qualifiers
from tailwright.data.lab.qualifiers import Companions, bare
from tailwright.errors import DataError

CENSORED = ("nondetect", "above")


def for_side(option: Any, side: int) -> Any:
    return option[side] if isinstance(option, tuple) else option


def read_results(found: Companions, column: str, side: int, qualifier: str | None) -> pd.DataFrame:
    """For each row: `value`, `meaning` and `unit`; any limit on record; and the column of any `unknown` text."""
    frame, codes = found.frame, found.model.codes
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
        unknown[
            (flag == "unknown") | ((flag != meaning) & np.isin(flag, CENSORED) & np.isin(meaning, CENSORED))
        ] = qualifier
        meaning = np.where(flag == "measured", meaning, flag)
    unit = np.where(cells.unit != "", cells.unit, found.units(column))
    limits = _limits(found, column, for_side(found.model.detection_limit, side), cells.word)
    limits["limit_unit"] = np.where(limits["limit_unit"] != "", limits["limit_unit"], unit)
    # A flagged result may hold half the limit. One that is above the limit on record is a reporting limit.
    flagged = (cells.meaning != "nondetect") & (meaning == "nondetect") & (limits["limit_column"] != "")
    number[flagged & (limits["limit"] > number) & (limits["limit_unit"] == unit)] = np.nan
    return pd.DataFrame({"value": number, "meaning": meaning, "unit": unit, "unknown": unknown, **limits})


def _limits(found: Companions, column: str, given: Any, words: np.ndarray) -> dict[str, np.ndarray]:
    frame = found.frame
    limit, (unit, source) = np.full(len(frame), np.nan), np.full((2, len(frame)), "", dtype=object)
    names = [] if isinstance(given, Real) else [find_column(frame, given)] if given else found.limits(column)
    if isinstance(given, Real):
        limit[:], unit[:] = given, found.model.unit or ""
    naming = [word for word in set(words) if word[:1] == "<" and word[1:] in LIMIT_NAMES]
    for name in names:
        # `<LOQ` names its own limit. A plain ND takes the only one that there is.
        rows = np.isin(words, [word for word in naming if given or word[1:] in bare(name)])
        rows |= ~np.isin(words, naming) & (len(names) == 1)
        cells = read_cells(frame[name], {})
        limit[rows], source[rows] = cells.number[rows], name
        unit[rows] = np.where(cells.unit != "", cells.unit, found.units(name, is_limit=True))[rows]
    return {"limit": limit, "limit_unit": unit, "limit_column": source}
