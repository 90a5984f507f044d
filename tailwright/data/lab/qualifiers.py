"""Find the columns of qualifiers, limits and units that go with a column of results.

Laboratories name these in every way, so a column is also judged by what it holds.
"""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tailwright.data.columns import find_column
from tailwright.data.columns.parsing import distinct_texts, is_missing
from tailwright.data.lab.cells import LIMIT_NAMES, WORDS, fold
from tailwright.data.lab.units import known_unit, unit_in_name, without_unit
from tailwright.errors import DataError
from tailwright.naming import join_words, quote

if TYPE_CHECKING:
    from tailwright.models.river.model import River

QUALIFIER = (
    r"(lab|result|data|qa)?(qual(ifier)?s?|flags?|remarks?|prefix|sign|operator)(cd|code)?"
    r"|(result)?(detectioncondition(text)?|measurequalifiercode|qualifiernotation)"
    r"|cen(s|sored|soring)?|nd|bdl|lessthan|(non)?detect(s|ed|flag)?"
)
LIMIT = "|".join(LIMIT_NAMES)
LONGEST_CODE = 4


def bare(column: object) -> str:
    return fold(without_unit(column))


class Companions:
    def __init__(self, frame: pd.DataFrame, model: River, used: Sequence[str | None]) -> None:
        """`used` are the columns that have a part already."""
        self.frame, self.model = frame, model
        self.free = [name for name in frame.columns if fold(name) not in set(map(fold, filter(None, used)))]

    @cached_property
    def _texts(self) -> dict[str, list[str]]:
        distinct = {
            name: distinct_texts(self.frame[name])[0]
            for name in self.free
            if self.frame[name].dtype.kind == "O"
        }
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

    def qualifier(self, column: str) -> str | None:
        def is_prose(name: str) -> bool:
            long = [
                text
                for text in self._texts.get(name, ())
                if len(text) > LONGEST_CODE and fold(text) not in WORDS
            ]
            return "remark" in bare(name) and bool(long) and not self._censors(name)

        found = [name for name in self._named(column, QUALIFIER) if not is_prose(name)]
        if len(found) > 1:
            raise DataError(
                f"{join_words(list(map(quote, found)))} could each qualify {column!r}. Choose with qualifier=."
            )
        return found[0] if found else None

    def refuse_unread_flags(self, read: Sequence[str | None]) -> None:
        """Ignoring one would turn non-detects into measurements."""
        for name, texts in self._texts.items():
            is_codes = all(
                fold(text) in WORDS or (text.isalpha() and len(text) <= LONGEST_CODE) for text in texts
            )
            # In a side-by-side table, these may be the flags or results of another pollutant.
            is_another = not self.model.result and (
                any(read) or (len(texts) == 1 and self.frame[name].notna().all())
            )
            if name not in read and is_codes and self._censors(name) and not is_another:
                raise DataError(
                    f"Column {name!r} holds {join_words(list(map(quote, texts)))}, which may mark non-detects. "
                    "Name the qualifiers with qualifier=, or give qualifier=False if there are none."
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
            and re.search("unit|uom", bare(name))
            and bool(re.search(f"{LIMIT}|limit", bare(name))) == is_limit
            if re.fullmatch("units?|uom", bare(name)) or any(map(known_unit, texts))
        ]
        sides = [
            bare(find_column(self.frame, name))
            for name in (self.model.inflow, self.model.outflow) * (not self.model.result)
        ]
        own = [name for name in candidates if bare(column) in bare(name)]
        for name in own or [
            name for name in candidates if not any(bare(name).startswith(side) for side in sides)
        ]:
            texts, rows = distinct_texts(self.frame[name])
            return texts.mask(is_missing(texts), stated).to_numpy(dtype=object)[rows]
        return np.full(len(self.frame), stated, dtype=object)
