"""A column of results, with the columns of qualifiers, limits and units that go with it."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tailwright.columns import find_column
from tailwright.columns.naming import join_words, quote
from tailwright.columns.numbers import distinct_texts, is_missing
from tailwright.errors import DataError
from tailwright.models.river.cells import LIMIT_NAMES, fold, read_cells, read_qualifiers
from tailwright.models.river.units import IN_A_NAME, unit_in_name

if TYPE_CHECKING:
    from tailwright.models.river.model import River

QUALIFIER = (
    r"(lab|result)?(qual(ifier)?s?|flags?|remarks?(cd|code)?|cen(s|sored|soring)?|nd|(non)?detect(s|ed|flag)?)"
    r"|(result)?(detectioncondition(text)?|measurequalifiercode|sign|operator)"
)
LIMIT = "|".join((*LIMIT_NAMES, "limit"))
UNIT = r"(result)?units?|uom"


def read_results(
    frame: pd.DataFrame, column: str, side: int, model: "River", notes: list[str]
) -> pd.DataFrame:
    """For each row: `value`, `meaning`, `unit`, the `limit` and `limit_unit` on record, and any `unknown` text."""
    cells = read_cells(frame[column], model.codes)
    meaning, number = cells.meaning.copy(), cells.number.copy()
    unknown = np.where(meaning == "unknown", column, None)  # type: ignore[call-overload]
    given = for_side(model.qualifier, side)
    found = (
        []
        if given is False
        else [find_column(frame, given)]
        if given
        else _companions(frame, column, QUALIFIER)
    )
    if len(found) > 1:
        raise DataError(
            f"{join_words(list(map(quote, found)))} could each qualify {column!r}. Choose with qualifier=."
        )
    for name in found:
        notes += [f"Column {name!r} was read as qualifiers."] * (not given)
        flag = read_qualifiers(frame[name], model.codes)
        clashes = (
            (flag != meaning)
            & np.isin(flag, ("nondetect", "above"))
            & np.isin(meaning, ("nondetect", "above"))
        )
        unknown[(flag == "unknown") | clashes] = name
        meaning = np.where(flag == "measured", meaning, flag)
        if (
            model.result is None
            and not isinstance(model.qualifier, tuple)
            and _bare(column) not in _bare(name)
        ):
            _check_shared_flags(frame, name, flag, model)
            meaning[cells.meaning == "missing"] = "missing"

    unit = np.where(cells.unit != "", cells.unit, _units(frame, column, ""))
    limit, limit_unit = _limits(frame, column, for_side(model.detection_limit, side), cells.word)
    # A flagged result may hold zero or half the limit, so a limit on record comes first; `<0.05` states its own.
    if not isinstance(for_side(model.detection_limit, side), int | float):
        number[(cells.meaning != "nondetect") & (meaning == "nondetect") & (limit > 0)] = np.nan
    return pd.DataFrame(
        {
            "value": number,
            "meaning": meaning,
            "unit": unit,
            "limit": limit,
            "limit_unit": np.where(limit_unit != "", limit_unit, unit),
            "unknown": unknown,
        }
    )


def _check_shared_flags(frame: pd.DataFrame, name: str, flag: np.ndarray, model: "River") -> None:
    both = frame[[find_column(frame, side) for side in (model.inflow, model.outflow)]].notna().all(axis=1)
    if (both & (flag != "measured")).any():
        raise DataError(
            f"Column {name!r} flags rows that hold both an inflow and an outflow, and could mean either. "
            "Give qualifier= a column for each side, or qualifier=False to ignore it."
        )


def for_side[T](option: T | tuple[T, T], side: int) -> T:
    return option[side] if isinstance(option, tuple) else option


def _bare(column: object) -> str:
    """A heading folded, less any unit."""
    return fold(IN_A_NAME.sub("", str(column).casefold().replace("μ", "u")))


def _companions(frame: pd.DataFrame, column: str, pattern: str) -> list[str]:
    """Columns named as in "inflow_flag" or, failing those, as in "flag"."""
    own = re.escape(_bare(column))
    for whole in (f"{own}({pattern})|({pattern}){own}", pattern):
        if found := [name for name in frame.columns if name != column and re.fullmatch(whole, _bare(name))]:
            return found
    return []


def _units(frame: pd.DataFrame, column: str, prefix: str) -> np.ndarray:
    for name in _companions(frame, column, f"({prefix})({UNIT})"):
        texts, rows = distinct_texts(frame[name])
        return texts.mask(is_missing(texts), unit_in_name(column)).to_numpy(dtype=object)[rows]
    return np.full(len(frame), unit_in_name(column), dtype=object)


def _limits(
    frame: pd.DataFrame, column: str, given: str | float | None, words: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    limit, unit = np.full(len(frame), np.nan), np.full(len(frame), "", dtype=object)
    if isinstance(given, int | float):
        return np.full(len(frame), float(given)), unit
    names: Sequence[str] = [find_column(frame, given)] if given else _companions(frame, column, LIMIT)
    for name in names:
        # Among several limits, `<LOQ` names its own.
        asked = [word for word in set(words) if word.startswith("<") and word[1:] in _bare(name)]
        rows = np.isin(words, asked) if len(names) > 1 else np.ones(len(frame), dtype=bool)
        cells = read_cells(frame[name], {})
        limit[rows] = cells.number[rows]
        unit[rows] = np.where(cells.unit != "", cells.unit, _units(frame, name, LIMIT))[rows]
    return limit, unit
