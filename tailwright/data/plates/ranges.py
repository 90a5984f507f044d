"""Read a layout that is not recognised, from the ranges of cells that the user names."""

import re
from collections.abc import Iterator
from functools import reduce

import numpy as np
import pandas as pd

from tailwright.data.plates.blocks import Block, NotReadingsError, Texts, Times, as_wells
from tailwright.data.plates.lexicon import Codes
from tailwright.data.plates.options import PlateOptions
from tailwright.data.plates.sheets import Sheet
from tailwright.data.plates.wells import WELLS
from tailwright.errors import DataError, Option

# As in a spreadsheet: "B2:M" runs to the last line, and "B$1:M$1" stays where it is when the others repeat.
RANGE = re.compile(
    r"\$?([A-Z]{1,3})(\$?)([1-9][0-9]{0,7})(?::\$?([A-Z]{1,3})\$?([0-9]{0,8}))?", re.IGNORECASE
)
SAY_WHERE = (
    t"For a layout that is not recognised, say where the cells are, as in {Option('response', 'B2:M50')}, "
    t"{Option('well', 'B1:M1')} and {Option('time', 'A2:A50')}, with {Option('every')} if they repeat further down."
)


def names_ranges(options: PlateOptions) -> bool:
    return bool(options.response and ":" in options.response and RANGE.fullmatch(options.response))


def blocks_in_ranges(sheet: Sheet, options: PlateOptions) -> Iterator[Block]:
    """Each reading takes the well, time and plate that share its row or its column, or else the only one."""
    grid, words = sheet.grid, sheet.words
    parts = []
    for shift in range(0, grid.lines[-1], options.every or grid.lines[-1]):
        rows, cells = _cells(sheet, options.response, shift)
        if not words.value[cells].any():
            break
        wells = _wells(
            sheet, [_beside(sheet, name, shift, cells.shape) for name in options.wells], cells.shape
        )
        times, plates = (_beside(sheet, name, shift, cells.shape) for name in (options.time, options.plate))
        parts.append(np.broadcast_arrays(wells, cells, rows[:, None], times, plates))
    if not parts:
        raise NotReadingsError(t"There are no numbers in {options.response} of {grid.source}.")
    wells, cells, rows, times, plates = (np.concatenate(each, axis=None) for each in zip(*parts, strict=True))
    reads = pd.Series(wells).groupby([plates, wells]).cumcount()
    kept, timing = (cells > 0) | ((wells != "") & (times > 0)), Times("", times) if options.time else None
    span, layout = (rows[kept].min(), rows[kept].max()), f"cells {options.response}"
    block = Block.of(sheet, layout, span, as_wells(wells), cells, rows, reads, times=timing)
    yield from block[kept].split(words.text[plates[kept]] if options.plate else None, None)


def _wells(sheet: Sheet, keys: list[Codes], shape: tuple[int, ...]) -> Texts:
    """Without `keys` the readings are laid out as the plate is. Keys such as B and 7 make one name."""
    if not keys:
        return WELLS[: shape[0], : shape[1]] if np.less_equal(shape, WELLS.shape).all() else np.array("")
    words = sheet.words
    names = [np.where(words.is_well[key], words.well[key], words.text[key]) for key in keys]
    is_grid = len(keys) == 2 and words.mostly(words.row >= 0, keys[0])
    return reduce(lambda first, second: first + ("" if is_grid else "/") + second, names)


def _cells(sheet: Sheet, text: str | None, shift: int) -> tuple[np.ndarray, Codes]:
    """The grid's rows for a range, and its cells, which are empty on lines that the grid left out."""
    grid, found = sheet.grid, RANGE.fullmatch(text or "")
    if not found:
        raise DataError(t"{text!r} is no range of cells.")
    left, fixed, top, right, bottom = found.groups("")
    columns = slice(_column(left) - 1, _column(right or left))
    shift = 0 if fixed else shift
    last = int(bottom or top) + shift if bottom or ":" not in found[0] else grid.lines[-1]
    lines = np.arange(int(top) + shift, min(last, grid.lines[-1]) + 1)
    rows = np.searchsorted(grid.lines, lines)
    return rows, np.where((grid.lines[rows] == lines)[:, None], grid.codes[rows, columns], 0)


def _column(letters: str) -> int:
    return sum(26**power * (ord(letter) - ord("A") + 1) for power, letter in enumerate(letters.upper()[::-1]))


def _beside(sheet: Sheet, text: str | None, shift: int, shape: tuple[int, ...]) -> Codes:
    cells = _cells(sheet, text, shift)[1] if text else np.zeros((1, 1), dtype=np.int32)
    if any(own not in (1, wanted) for own, wanted in zip(cells.shape, shape, strict=True)):
        raise DataError(t"{text} must be one cell, or have as many rows or columns as the readings.")
    return cells
