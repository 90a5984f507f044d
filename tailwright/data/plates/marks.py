"""Settle a sheet's decimal mark."""

import numpy as np

from tailwright.data.plates.lexicon import Codes
from tailwright.data.plates.sheets import Sheet
from tailwright.errors import DataError, Option
from tailwright.naming import quote


def decimal_mark(sheet: Sheet, cells: Codes, given: str | None) -> str:
    """By these cells if they show it, else by the rest of the sheet."""
    if given is not None:
        return given
    words = sheet.words
    point, comma = words.conventions.values()
    for evidence in (cells, sheet.grid.codes):
        points = np.count_nonzero(point.valid[evidence] & ~comma.valid[evidence])
        commas = np.count_nonzero(comma.valid[evidence] & ~point.valid[evidence])
        if (points or commas) and (evidence is cells or not (points and commas)):
            return "," if commas > points else "."
    for code in cells[words.number[cells] & (point.values[cells] != comma.values[cells])]:
        if "," in words.text[code] or sheet.grid.separator == ";":
            raise DataError(
                t"{sheet.grid.source} holds {quote(words.text[code])}, which could be {point.values[code]:g} or "
                t"{comma.values[code]:g}. "
                t"Give {Option('decimal', '.')} for the first or {Option('decimal', ',')} for the second."
            )
    return "."
