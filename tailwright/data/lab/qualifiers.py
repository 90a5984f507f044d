"""Find the columns of qualifiers, limits and units that go with a column of results.

Laboratories name these in every way, so a column is also judged by what it holds.
"""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from tailwright.data.columns import find_column
from tailwright.data.columns.labels import as_text
from tailwright.data.columns.parsing import distinct_texts, is_missing
from tailwright.data.lab.cells import LIMIT_NAMES, WORDS, fold, read_qualifiers
from tailwright.data.lab.units import known_unit, unit_in_name, without_unit
from tailwright.errors import DataError, Option
from tailwright.naming import quote_all

QUALIFIER = (
    r"(lab|result|data|qa)?(qual(ifier)?s?|flags?|remarks?|prefix|sign|operator)(cd|code)?"
    r"|(result)?(detectioncondition(text)?|measurequalifiercode|qualifiernotation)"
    r"|cen(s|sored|soring)?|nd|bdl|lessthan|(non)?detect(s|ed|flag)?"
)
LIMIT = "|".join(LIMIT_NAMES)
UNITS = "unit|uom"
LONGEST_CODE = 4
QUALIFIERS, NO_QUALIFIERS = Option("qualifier"), Option("qualifier", False, flag="--qualifier none")


class ResultColumn(NamedTuple):
    """A column of results. Its qualifiers and limits are looked for, unless they are given."""

    name: str
    qualifier: str | Literal[False] | None = None
    detection_limit: str | float | None = None
    rows: np.ndarray | bool = True  # which rows hold its results


def bare(column: object) -> str:
    return fold(without_unit(column))


class QualifierColumns:
    def __init__(
        self, frame: pd.DataFrame, results: Sequence[ResultColumn], used: Sequence[str | None]
    ) -> None:
        """`used` are the other columns that have a part already."""
        names = {column.name for column in results}
        taken = set(map(fold, filter(None, [*names, *used])))
        self.frame, self.results = frame, results
        self.side_by_side = tuple(map(bare, names)) if len(names) > 1 else ()
        self.free = [name for name in frame.columns if fold(name) not in taken]

    @cached_property
    def _texts(self) -> dict[str, list[str]]:
        worded = [name for name in self.free if self.frame[name].dtype.kind == "O"]
        distinct = {name: distinct_texts(self.frame[name])[0] for name in worded}
        return {
            name: list(texts[~is_missing(texts)]) for name, texts in distinct.items() if len(texts) < 1000
        }

    def _named(self, column: str, pattern: str) -> list[str]:
        """Columns named as in "inflow_flag" or, failing those, as in "flag"."""
        own = re.escape(bare(column))
        for whole in (f"{own}({pattern})|({pattern}){own}", pattern):
            if found := [name for name in self.free if re.fullmatch(whole, bare(name))]:
                return found
        return []

    def _censors(self, name: str) -> bool:
        return any(WORDS.get(fold(text), "measured") != "measured" for text in self._texts.get(name, ()))

    def qualifiers(self, codes: Mapping[str, str]) -> tuple[list[str | None], list[str]]:
        """For each column of results, its column of qualifiers; and notes on those that were not named."""
        names = [self._qualifier(column, codes) for column in self.results]
        found = [name for name, column in zip(names, self.results, strict=True) if column.qualifier is None]
        if len(found) == len(names):
            self._refuse_unread_flags(names)
        for name in dict.fromkeys(filter(None, names)):
            sharing = sum(column.rows for column, own in zip(self.results, names, strict=True) if own == name)
            if ((sharing > 1) & (read_qualifiers(self.frame[name], codes) != "measured")).any():
                raise DataError(
                    t"Column {name!r} flags rows that hold both sides, and could mean either. "
                    t"Give {QUALIFIERS} a column for each side, or {NO_QUALIFIERS} to ignore it."
                )
        return names, [f"Column {name!r} was read as qualifiers." for name in dict.fromkeys(found) if name]

    def _is_prose(self, name: str) -> bool:
        is_long = (len(text) > LONGEST_CODE and fold(text) not in WORDS for text in self._texts.get(name, ()))
        return "remark" in bare(name) and any(is_long) and not self._censors(name)

    def _qualifier(self, column: ResultColumn, codes: Mapping[str, str]) -> str | None:
        if column.qualifier is not None:
            return find_column(self.frame, column.qualifier) if column.qualifier else None
        found = [name for name in self._named(column.name, QUALIFIER) if not self._is_prose(name)]
        found = found or [name for name in self.free if self._is_coded(name, column.name, codes)]
        if len(found) > 1:
            raise DataError(
                t"{quote_all(found)} could each qualify {column.name!r}. Choose with {QUALIFIERS}."
            )
        return found[0] if found else None

    def _is_coded(self, name: str, results: str, codes: Mapping[str, str]) -> bool:
        """Whether the user's codes explain every label of a column that is not named after the other side."""
        side = max((side for side in self.side_by_side if bare(name).startswith(side)), key=len, default=None)
        senses = (
            {codes.get(label) for label in as_text(self.frame[name]).unique() if label} if codes else set()
        )
        return side in (None, bare(results)) and None not in senses and "nondetect" in senses

    def _refuse_unread_flags(self, read: Sequence[str | None]) -> None:
        """Ignoring one would turn non-detects into measurements."""
        for name, texts in self._texts.items():
            is_codes = all(
                fold(text) in WORDS or (text.isalpha() and len(text) <= LONGEST_CODE) for text in texts
            )
            # In a side-by-side table, these may be the flags or results of another pollutant.
            is_another = self.side_by_side and (
                any(read) or (len(texts) == 1 and self.frame[name].notna().all())
            )
            if name not in read and is_codes and self._censors(name) and not is_another:
                raise DataError(
                    t"Column {name!r} holds {quote_all(texts)}, which may mark non-detects. "
                    t"Name the qualifiers with {QUALIFIERS}, or give {NO_QUALIFIERS} if there are none."
                )

    def limits(self, column: str) -> list[str]:
        return self._named(column, LIMIT)

    def units(self, column: str, is_limit: bool = False) -> np.ndarray:
        """Of each row: from a column of units, or else from the heading or the line under it."""
        stated = unit_in_name(column) or known_unit(self.frame.attrs.get("units", {}).get(column, ""))
        candidates = [
            name
            for name, texts in self._texts.items()
            if texts
            and re.search(UNITS, bare(name))
            and bool(re.search(f"{LIMIT}|limit", bare(name))) == is_limit
            if re.fullmatch("units?|uom", bare(name)) or any(map(known_unit, texts))
        ]
        own = [name for name in candidates if bare(column) in bare(name)]
        for name in own or [name for name in candidates if not bare(name).startswith(self.side_by_side)]:
            texts, rows = distinct_texts(self.frame[name])
            return texts.mask(is_missing(texts), stated).to_numpy(dtype=object)[rows]
        return np.full(len(self.frame), stated, dtype=object)
