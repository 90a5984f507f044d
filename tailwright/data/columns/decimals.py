"""Read numbers that may be written with a decimal point or a decimal comma, and tell which they use."""

from collections.abc import Collection
from dataclasses import dataclass
from string.templatelib import Template

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tailwright.data.columns.parsing import matches, numbers_from_text
from tailwright.errors import Option

type Codes = NDArray[np.int32]  # for each cell, the position of its text among the distinct texts

LIMIT = r"(?:[<>≤≥]=? ?)?"


@dataclass(frozen=True)
class Convention:
    """Some texts as they read with one decimal mark."""

    valid: NDArray[np.bool_]
    """A number, or a limit such as <0.05."""
    plain: pd.Series
    """Valid texts with a decimal point and no thousands marks; the others as they were."""
    values: NDArray[np.float64]

    @classmethod
    def of(cls, texts: pd.Series, stored: NDArray[np.bool_], decimal: str) -> Convention:
        grouping = "[, '’]" if decimal == "." else "[. '’]"
        whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{grouping}[0-9]{{3}})+)"
        number = f"{LIMIT}[-+−–]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+−]?[0-9]+)?"
        typed = matches(texts, number) & ~stored
        respelled = texts.str.replace(grouping, "", regex=True).str.replace(",", ".")
        plain = texts.where(~typed, respelled.str.replace("[−–]", "-", regex=True))
        return cls(typed | stored, plain, numbers_from_text(plain))


class Decimals:
    """Some texts as they read with either mark. `stored` are those that a spreadsheet held as numbers."""

    def __init__(self, texts: pd.Series, stored: NDArray[np.bool_]) -> None:
        self.texts = texts
        self.point, self.comma = (Convention.of(texts, stored, mark) for mark in ".,")
        self.valid = self.point.valid | self.comma.valid
        self.values = np.where(np.isnan(self.point.values), self.comma.values, self.point.values)
        """By whichever mark fits, and by the point where both do."""
        self._only = {".": self.valid & ~self.comma.valid, ",": self.valid & ~self.point.valid}
        differ = (self.point.plain != self.comma.plain).to_numpy()
        self.ambiguous = self.point.valid & self.comma.valid & differ
        """Such as 1,234 and 1.234, whose mark could also set off the thousands."""

    def __getitem__(self, mark: str) -> Convention:
        return self.point if mark == "." else self.comma

    def shown(self, cells: Codes) -> list[str]:
        """The marks that some of these cells must have, as 0,5 must have the comma. The commoner is first."""
        counts = {mark: np.count_nonzero(only[cells]) for mark, only in self._only.items()}
        return sorted((mark for mark in counts if counts[mark]), key=lambda mark: -counts[mark])

    def mark(self, cells: Codes, elsewhere: Collection[str]) -> str | None:
        """The mark that these cells show, else the one shown `elsewhere` in the file. None if it is in doubt."""
        shown, ambiguous = self.shown(cells), cells[self.ambiguous[cells]]
        if len(shown) == 1 or not len(ambiguous):
            return shown[0] if shown else "."
        if shown or len(elsewhere) != 1:
            return None
        [mark] = elsewhere
        # 1.498 beside 995 is likelier to be in the thousands, however the other columns are written.
        sizes = self[mark].values[cells]
        is_beside_hundreds = (sizes[~self.ambiguous[cells]] >= 100).any() and (sizes % 1 > 0).any()
        return None if is_beside_hundreds else mark

    def doubt(self, cells: Codes) -> tuple[int, Template]:
        """Where `mark` gave None, the position of a cell to blame and the clause that ends the message."""
        ambiguous = np.flatnonzero(self.ambiguous[cells])
        at = int(ambiguous[self.texts.iloc[cells[ambiguous]].str.contains(",").argmax()])
        return at, (
            t"which could be {self.point.plain.iloc[cells[at]]} or {self.comma.plain.iloc[cells[at]]}. "
            t"Give {Option('decimal', '.')} for the first or {Option('decimal', ',')} for the second."
        )
