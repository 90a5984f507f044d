"""The cells of a file as text, before anything is known of its header or its columns."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import batched, chain

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tailwright.data.columns.decimals import Codes, Decimals
from tailwright.errors import DataError, Place
from tailwright.naming import name_lines, quote

type NumberedRows = Iterable[tuple[int, list[str]]]
type Positions = NDArray[np.intp]

MOST_CELLS = 50_000_000
MOST_COLUMNS = 20_000
EMPTY = 0
# Put before a spreadsheet's stored number, so that it is never mistaken for text with another decimal mark.
STORED_NUMBER = "\x01"


@dataclass(frozen=True)
class Grid:
    """Each different text is kept once, so that patterns are matched once and not for every cell."""

    source: Place
    texts: pd.Series
    stored_number: NDArray[np.bool_]
    """For each text, whether a spreadsheet held it as a number."""
    codes: Codes
    """For each cell of the non-empty rows, its place in `texts`."""
    lines: NDArray[np.int64]
    widths: NDArray[np.int64]
    """How many cells each row was written with, empty ones included."""
    separator: str | None
    """None for a spreadsheet."""

    @cached_property
    def decimals(self) -> Decimals:
        return Decimals(self.texts, self.stored_number)

    def cells(self, row: int) -> list[str]:
        return self.texts.iloc[self.codes[row]].tolist()

    def show(self, row: int) -> str:
        return quote(", ".join(cell for cell in self.cells(row) if cell))

    def name_rows(self, rows: Iterable[int]) -> Place:
        return name_lines(self.source, self.lines[list(rows)], "line" if self.separator else "row")

    def refuse(self, rows: Positions, fault: str, remedy: str) -> None:
        """Raise an error if there are any `rows`."""
        if len(rows):
            raise DataError(t"{fault} {self.name_rows(np.unique(rows))}. {remedy}")

    def alone(self, end: int | None = None) -> Grid:
        """The rows before `end`, without the texts that only other rows and grids use."""
        codes, used = pd.factorize(np.append(EMPTY, self.codes[:end]))
        return replace(
            self,
            texts=self.texts.iloc[used].reset_index(drop=True),
            stored_number=self.stored_number[used],
            codes=codes[1:].astype(np.int32).reshape(-1, self.codes.shape[1]),
            lines=self.lines[:end],
            widths=self.widths[:end],
        )


class Gatherer:
    """Builds grids that share their texts, so that many small files cost no more than one large one."""

    def __init__(self) -> None:
        self._vocabularies = [pd.Series([""], dtype="str")]
        self._known = 1
        self._pending: list[tuple[Place, str | None, list[NDArray]]] = []
        self.cells = 0

    def add(self, source: Place, rows: NumberedRows, separator: str | None) -> None:
        """Gather numbered rows, a batch at a time so that few Python strings are alive at once."""
        batches = []
        height, width = 0, 1
        for batch in batched(rows, 2000, strict=False):
            lines, records = zip(*batch, strict=True)
            widths = np.fromiter(map(len, records), dtype=np.int64)
            height, width = height + len(batch), max(width, int(widths.max()))
            check_size(source, height, width)
            codes, distinct = pd.factorize(np.fromiter(chain.from_iterable(records), dtype=object))
            self._vocabularies.append(pd.Series(distinct, dtype="str"))
            batches.append(((codes + self._known).astype(np.int32), np.array(lines), widths))
            self._known += len(distinct)
        if not height:
            raise empty_file(source)
        self.cells += height * width
        self._pending.append(
            (source, separator, [np.concatenate(part) for part in zip(*batches, strict=True)])
        )

    def grids(self) -> list[Grid]:
        recoded, distinct = pd.factorize(_tidy(pd.concat(self._vocabularies, ignore_index=True)))
        recoded = recoded.astype(np.int32)
        marked = pd.Series(distinct, dtype="str")
        texts = marked.str.removeprefix(STORED_NUMBER)
        stored_number = marked.str.startswith(STORED_NUMBER).to_numpy(dtype=bool)
        grids = []
        for source, separator, (codes, lines, widths) in self._pending:
            cells = np.full((len(lines), max(1, widths.max())), EMPTY, dtype=np.int32)
            cells[np.arange(cells.shape[1]) < widths[:, None]] = recoded[codes]
            kept = cells.any(axis=1)
            grids.append(
                Grid(source, texts, stored_number, cells[kept], lines[kept], widths[kept], separator)
            )
        return grids


def build_grid(source: Place, rows: NumberedRows, separator: str | None) -> Grid:
    gatherer = Gatherer()
    gatherer.add(source, rows, separator)
    (grid,) = gatherer.grids()
    if not len(grid.lines):
        raise DataError(t"{source} has only empty cells. Check that it is the file you meant.")
    return grid


def empty_file(source: Place) -> DataError:
    return DataError(t"{source} is empty. Check that it is the file you meant, and that it was saved.")


def check_size(source: Place, height: int, width: int) -> None:
    if width > MOST_COLUMNS or height * width > MOST_CELLS:
        raise DataError(
            t"{source} has at least {height:,} rows of up to {width:,} cells, and the limit is "
            t"{MOST_CELLS:,} cells in {MOST_COLUMNS:,} columns. Split it, or remove stray far-off cells."
        )


def _tidy(texts: pd.Series) -> pd.Series:
    """Remove what cannot be seen, and the ="007" wrapping that keeps a spreadsheet from altering a label."""
    texts = texts.str.replace("[\ufeff\u200b\x1a]", "", regex=True)
    texts = texts.str.replace("[\u00a0\u202f\u2009]", " ", regex=True)
    # macOS may store an accent apart from its letter.
    accented = ~texts.str.isascii()
    texts[accented] = texts[accented].str.normalize("NFC")
    return texts.str.strip().str.replace(r'^="(.*)"$', r"\1", regex=True)
