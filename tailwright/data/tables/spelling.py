"""Turn a grid's columns of text into numbers, labels and truth values."""

import re
from collections.abc import Collection
from itertools import filterfalse
from string.templatelib import Template

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tailwright.data.columns import dates
from tailwright.data.columns.decimals import Codes, Convention
from tailwright.data.columns.options import FileOptions
from tailwright.data.columns.parsing import is_missing, matches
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

    def __init__(
        self, grid: Grid, layout: Layout, sheet: str, options: FileOptions, text: Collection[str]
    ) -> None:
        self.grid, self.layout, self.sheet, self.options = grid, layout, sheet, options
        self.text = {layout.find(grid, sheet, name) for name in text}
        self.notes = list(layout.notes)
        self.missing, self.decimals = is_missing(grid.texts), grid.decimals
        self.short_date = matches(grid.texts, dates.NO_YEAR) | self.missing
        self.whole = matches(grid.texts, "[-+−–]?[0-9]+(?:[., '’][0-9]{3})*")
        self.zero_padded = matches(grid.texts, "0[0-9]+")
        self.yearless = set(filter(self._lacks_year, layout.columns))
        measured = filter(self._is_measured, filterfalse(LABEL_NAME.fullmatch, layout.columns))
        self.marks_shown = {mark for name in measured for mark in self.decimals.shown(self._codes(name))}

    def frame(self, percent_cells: set[tuple[int, int]]) -> pd.DataFrame:
        """`percent_cells` are the lines and columns at which a workbook shows a fraction as a per cent."""
        columns = {name: self._column(name) for name in self.layout.columns}
        frame = self.layout.frame(self.grid, self.sheet, columns)
        for name, at in self.layout.columns.items() if percent_cells else ():
            shown = np.array([(line, at) in percent_cells for line in self.grid.lines[self.layout.rows]])
            if frame[name].dtype.kind not in "fi" or not frame[name][shown].any():
                continue
            if (typed := ~shown & (frame[name] > 1)).any():
                raise DataError(
                    t"{self._cell(name, typed.argmax())}, among cells that store 23% as 0.23. Format them all alike."
                )
            frame.attrs.setdefault("percent", []).append(name)
            self.notes.append(f"Column {name!r} is formatted as per cent, and holds 23% as 0.23.")
        frame.attrs["notes"] = self.notes
        if self.layout.units:
            frame.attrs["units"] = self.layout.units
        return frame

    def _column(self, name: str) -> pd.Series:
        codes = self._codes(name)
        if not self._is_measured(name):
            return self._words(name, codes)
        if self.zero_padded[codes].any() and self.whole[codes[self.decimals.valid[codes]]].all():
            return _take(self.grid.texts, codes, codes == EMPTY)
        convention = self.decimals[self.options.decimal or self._decimal_mark(name, codes)]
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

    def _lacks_year(self, name: str) -> bool:
        codes = self._codes(name)
        if not self.short_date[codes].all():
            return False
        return dates.lacks_year(name, self.grid.texts.iloc[pd.unique(codes[~self.missing[codes]])])

    def _is_measured(self, name: str) -> bool:
        """Numbers may be few among ND or OVRFLW, but a column of many different words holds labels."""
        codes = self._codes(name)
        numbers = self.decimals.valid[codes]
        if name in self.text | self.yearless or not numbers.any():
            return False
        words = codes[~numbers & ~self.missing[codes]]
        if len(words) and LABEL_NAME.fullmatch(name):
            return False
        return int(numbers.sum()) >= len(pd.unique(words))

    def _decimal_mark(self, name: str, codes: Codes) -> str:
        mark = self.decimals.mark(codes, self.marks_shown)
        if mark is None and not LABEL_NAME.fullmatch(name):
            at, doubt = self.decimals.doubt(codes)
            raise DataError(t"{self._cell(name, at)}, {doubt}")
        return mark or "."

    def _cell(self, name: str, at: int | np.intp) -> Template:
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
                self.notes.append(f"Kept column {name!r} as text, since it tells 1.1 from 1.10.")
            return True
        if not named_as_label:
            return False
        if matches(texts, r"[0-9]+(?:[eE][0-9]+)?").all():
            return bool(texts.str.contains("[eE]").any() or (codes == EMPTY).any())
        respelled = matches(texts, r"[1-9][0-9]*\.[0-9]+0").any() and counts.min() > 1
        only_na = matches(texts, "[0-9]+|NA").all()
        return bool(respelled or only_na or len(np.unique(values)) < len(values))

    def _words(self, name: str, codes: Codes) -> pd.Series:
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
        if name in self.yearless and self.options.year:
            texts = dates.in_leap_year(texts).mask(missing, texts)
        if 2 * matches(texts, dates.STAMP).sum() > (~missing).sum():
            return self._dates(name, texts, places).mask(codes == EMPTY)
        return _take(texts, places, codes == EMPTY)

    def _dates(self, name: str, texts: pd.Series, places: NDArray[np.intp]) -> pd.Series:
        """As they are written, unless an option says how to read them. Any doubt is left until they are used."""
        order, cells = self.options.order, texts.iloc[places].reset_index(drop=True)
        ways, unordered = dates.possible_stamps(texts, order), matches(texts, dates.ANY_ORDER)
        if len(ways) > 1 and name in self.yearless:
            raise dates.doubtful_order(ways, texts, lambda at: self._cell(name, int(np.argmax(places == at))))
        if len(ways) > 1:
            return cells
        stamps = ways.popitem()[1][places]
        known = ~np.isnat(stamps)
        if name in self.yearless and self.options.year:
            stamps[known] = dates.from_year(stamps[known], self.options.year)
        is_settled = name in self.yearless or (order and unordered.any())
        if is_settled and (impossible := (known | unordered[places]) & np.isnat(stamps)).any():
            option = Option("year", self.options.year) if name in self.yearless else dates.ORDERS[str(order)]
            raise DataError(t"{self._cell(name, impossible.argmax())}, which is no date with {option}.")
        self.notes += dates.span_notes(f"The dates in column {name!r}", stamps)
        return cells.mask(known, pd.Series(stamps).astype("str")) if is_settled else cells


def _take(texts: pd.Series, codes: NDArray[np.integer], missing: NDArray[np.bool_]) -> pd.Series:
    return pd.Series(texts.array.take(np.where(missing, -1, codes), allow_fill=True))
