"""Turn a grid's columns of text into numbers, labels and truth values."""

import re
from collections.abc import Collection
from string.templatelib import Template

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tailwright.data.columns.decimals import Codes, Convention, Decimals
from tailwright.data.columns.parsing import is_missing, matches
from tailwright.data.columns.times import YEAR_LAST, stamps_from_text
from tailwright.data.tables.grid import EMPTY, Grid
from tailwright.data.tables.layout import Layout
from tailwright.errors import DataError, Option
from tailwright.naming import quote

LABEL_NAME = re.compile(
    r"(?:.*[^a-z])?(?:plate|well|id|label|code|barcode|name|strain|isolate|clone|sample|subject|batch|lot"
    r"|site|station|plot|group|version)(?:[ _.]?(?:id|no|nr|number|name)\.?)?",
    re.IGNORECASE,
)


class ColumnReader:
    """Reads each column of one table. A column whose decimal mark is ambiguous takes that of the others."""

    def __init__(self, grid: Grid, layout: Layout, decimal: str | None, text: Collection[str]) -> None:
        self.grid, self.layout, self.decimal, self.text = grid, layout, decimal, text
        self.notes: list[str] = []
        self.missing = is_missing(grid.texts)
        self.decimals = Decimals(grid.texts, grid.stored_number)
        self.whole = matches(grid.texts, "[-+−–]?[0-9]+(?:[., '’][0-9]{3})*")
        self.zero_padded = matches(grid.texts, "0[0-9]+")
        measured = [
            name for name in layout.columns if not LABEL_NAME.fullmatch(name) and self._is_measured(name)
        ]
        self.marks_shown = {mark for name in measured for mark in self.decimals.shown(self._codes(name))}

    def column(self, name: str, dayfirst: bool | None) -> pd.Series:
        codes = self._codes(name)
        if not self._is_measured(name):
            return self._words(name, codes, dayfirst)
        if self.zero_padded[codes].any() and self.whole[codes[self.decimals.valid[codes]]].all():
            return _take(self.grid.texts, codes, codes == EMPTY)
        convention = self.decimals[self.decimal or self._decimal_mark(name, codes)]
        values, missing = convention.values[codes], self.missing[codes]
        if self._holds_labels(name, codes, convention):
            return _take(self.grid.texts, codes, codes == EMPTY)
        if (np.isnan(values) & ~missing).any():
            return _take(convention.plain, codes, missing)
        if self.whole[codes].all() and (values == values.round()).all():
            if np.abs(values).max() >= 2**53:  # Barcodes this long would lose their last digits.
                return _take(self.grid.texts, codes, missing)
            if not convention.plain.iloc[pd.unique(codes)].str.contains(".", regex=False).any():
                return pd.Series(values.astype(np.int64))
        return pd.Series(values)

    def _codes(self, name: str) -> Codes:
        return self.grid.codes[self.layout.rows, self.layout.columns[name]]

    def _is_measured(self, name: str) -> bool:
        """Numbers may be few among ND or OVRFLW, but a column of many different words holds labels."""
        codes = self._codes(name)
        numbers = self.decimals.valid[codes]
        if name in self.text or not numbers.any():
            return False
        words = codes[~numbers & ~self.missing[codes]]
        if len(words) and LABEL_NAME.fullmatch(name):
            return False
        return int(numbers.sum()) >= len(pd.unique(words))

    def _decimal_mark(self, name: str, codes: Codes) -> str:
        comma_is_likely = "," in self.marks_shown or self.grid.separator == ";"
        mark = self.decimals.mark(codes, self.marks_shown, comma_is_likely)
        if mark is None and not LABEL_NAME.fullmatch(name):
            at, doubt = self.decimals.doubt(codes)
            raise DataError(t"{self._cell(name, at)}, {doubt}")
        return mark or "."

    def _cell(self, name: str, at: int) -> Template:
        text, where = self.grid.texts.iloc[self._codes(name)[at]], self.grid.name_rows([self.layout.rows[at]])
        return t"Column {name!r} holds {quote(text)} at {where}"

    def _holds_labels(self, name: str, codes: Codes, convention: Convention) -> bool:
        """Whether reading the column as numbers would merge or respell what seem to be names."""
        distinct, counts = np.unique(codes[codes != EMPTY], return_counts=True)
        named_as_label = LABEL_NAME.fullmatch(name) is not None
        if not named_as_label and (counts.min() < 2 or len(distinct) > 100):
            return False
        texts, values = self.grid.texts.iloc[distinct], convention.values[distinct]
        dotted = matches(texts, r"[1-9][0-9]*\.[1-9][0-9]*")
        if dotted.all() and len(np.unique(values)) < len(values):
            if not named_as_label:
                self.notes.append(
                    f"Kept column {name!r} as text, because it tells labels like 1.1 from 1.10."
                )
            return True
        if not named_as_label:
            return False
        if matches(texts, r"[0-9]+(?:[eE][0-9]+)?").all():
            return bool(texts.str.contains("[eE]").any() or (codes == EMPTY).any())
        respelled = matches(texts, r"[1-9][0-9]*\.[0-9]+0").any() and counts.min() > 1
        only_na = matches(texts, "[0-9]+|NA").all()
        return bool(respelled or only_na or len(np.unique(values)) < len(values))

    def _words(self, name: str, codes: Codes, dayfirst: bool | None) -> pd.Series:
        places, distinct = pd.factorize(codes)
        texts = self.grid.texts.iloc[distinct].reset_index(drop=True)
        missing = self.missing[distinct]
        if name in self.text:
            return _take(texts, places, codes == EMPTY)
        if not codes.any():
            return pd.Series(np.full(len(codes), np.nan))
        lowered = texts.str.lower()
        if not missing.all() and lowered[~missing].isin(["true", "false"]).all():
            truth = pd.Series((lowered == "true").to_numpy()[places])
            return truth.astype("boolean").mask(missing[places]) if missing.any() else truth
        if dayfirst is not None and matches(texts, YEAR_LAST).any():
            texts = self._year_first(name, texts, places, dayfirst)
        return _take(texts, places, codes == EMPTY)

    def _year_first(self, name: str, texts: pd.Series, places: NDArray[np.intp], dayfirst: bool) -> pd.Series:
        dated = matches(texts, YEAR_LAST)
        stamps = pd.Series(stamps_from_text(texts, dayfirst=dayfirst))
        impossible = np.flatnonzero((dated & stamps.isna().to_numpy())[places])
        if len(impossible):
            raise DataError(
                t"{self._cell(name, impossible[0])}, which is no date with {Option('dayfirst', dayfirst)}. "
                t"Correct the cell or the option."
            )
        return texts.where(~dated, stamps.astype("str"))


def _take(texts: pd.Series, codes: NDArray[np.integer], missing: NDArray[np.bool_]) -> pd.Series:
    return pd.Series(texts.array.take(np.where(missing, -1, codes), allow_fill=True))
