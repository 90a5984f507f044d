"""The cells of a file as text, before anything is known of its header or its columns."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import batched, chain

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tailwright.columns.naming import name_numbered, quote
from tailwright.errors import DataError

MOST_CELLS = 50_000_000
MOST_COLUMNS = 20_000
EMPTY = 0
# Put before a spreadsheet's stored number, so that it is never mistaken for text with another decimal mark.
STORED_NUMBER = "\x01"


@dataclass(frozen=True)
class Grid:
    """Each different text is kept once, so that patterns are matched once and not for every cell."""

    source: str
    texts: pd.Series
    stored_number: NDArray[np.bool_]
    """For each text, whether a spreadsheet held it as a number."""
    codes: NDArray[np.int32]
    """For each cell of the non-empty rows, its place in `texts`."""
    lines: NDArray[np.int64]
    widths: NDArray[np.int64]
    """How many cells each row was written with, empty ones included."""
    separator: str | None
    """None for a spreadsheet."""

    def cells(self, row: int) -> list[str]:
        return self.texts.iloc[self.codes[row]].tolist()

    def show(self, row: int) -> str:
        return quote(", ".join(cell for cell in self.cells(row) if cell))

    def name_rows(self, rows: Iterable[int]) -> str:
        word = "row" if self.separator is None else "line"
        return f"{name_numbered(word, self.lines[list(rows)])} of {self.source}"


def build_grid(source: str, rows: Iterable[tuple[int, list[str]]], separator: str | None) -> Grid:
    """Gather numbered rows, a batch at a time so that few Python strings are alive at once."""
    vocabularies = [pd.Series([""], dtype="str")]
    code_batches, line_batches, width_batches = [], [], []
    known, height, width = 1, 0, 1
    for batch in batched(rows, 2000):
        lines, records = zip(*batch, strict=True)
        widths = np.fromiter(map(len, records), dtype=np.int64)
        height, width = height + len(batch), max(width, int(widths.max()))
        check_size(source, height, width)
        codes, distinct = pd.factorize(np.fromiter(chain.from_iterable(records), dtype=object))
        vocabularies.append(pd.Series(distinct, dtype="str"))
        code_batches.append((codes + known).astype(np.int32))
        line_batches.append(np.array(lines))
        width_batches.append(widths)
        known += len(distinct)
    if not height:
        raise DataError(f"{source} is empty. Check that it is the file you meant, and that it was saved.")

    recoded, distinct = pd.factorize(_tidy(pd.concat(vocabularies, ignore_index=True)))
    texts = pd.Series(distinct, dtype="str")
    widths = np.concatenate(width_batches)
    cells = np.full((height, width), EMPTY, dtype=np.int32)
    cells[np.arange(width) < widths[:, None]] = recoded.astype(np.int32)[np.concatenate(code_batches)]
    kept = cells.any(axis=1)
    if not kept.any():
        raise DataError(f"{source} has only empty cells. Check that it is the file you meant.")
    return Grid(
        source=source,
        texts=texts.str.removeprefix(STORED_NUMBER),
        stored_number=texts.str.startswith(STORED_NUMBER).to_numpy(dtype=bool),
        codes=cells[kept],
        lines=np.concatenate(line_batches)[kept],
        widths=widths[kept],
        separator=separator,
    )


def check_size(source: str, height: int, width: int) -> None:
    if width > MOST_COLUMNS or height * width > MOST_CELLS:
        raise DataError(
            f"{source} has at least {height:,} rows of up to {width:,} cells, and the limit is "
            f"{MOST_CELLS:,} cells in {MOST_COLUMNS:,} columns. Split it, or remove stray far-off cells."
        )


def _tidy(texts: pd.Series) -> pd.Series:
    """Remove what cannot be seen, and the ="007" wrapping that keeps a spreadsheet from altering a label."""
    texts = texts.str.replace("[\ufeff\u200b\x1a]", "", regex=True)
    texts = texts.str.replace("[\u00a0\u202f\u2009]", " ", regex=True)
    return texts.str.strip().str.replace(r'^="(.*)"$', r"\1", regex=True)
