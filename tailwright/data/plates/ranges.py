"""Read a layout that is not recognised, from the ranges of cells that the user names."""

import re
from collections.abc import Iterator
from functools import reduce

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tailwright.data.plates.blocks import Block, NotReadingsError, Times, as_wells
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
        wells, times, plates = (
            [_beside(sheet, name, shift, cells.shape) for name in names if name]
            for names in (options.wells, [options.time], [options.plate])
        )
        if not wells and not np.less_equal(cells.shape, WELLS.shape).all():
            raise DataError(
                t"{options.response} is larger than a plate. Give the wells' cells with {Option('well')}."
            )
        # A column of letters and a row of numbers together name the wells of a grid.
        names = sum((np.where(words.is_well[own], words.well[own], words.text[own]) for own in wells), "")
        names = names if wells else WELLS[: len(cells), : cells.shape[1]]
        parts.append(np.broadcast_arrays(cells, rows[:, None], names, *(times or [0]), *(plates or [0])))
    if not parts:
        raise NotReadingsError(t"There are no numbers in {options.response} of {grid.source}.")
    cells, rows, names, timing, marks = (np.concatenate(each, axis=None) for each in zip(*parts, strict=True))
    if (unnamed := (names == "") & (cells > 0)).any():
        raise DataError(t"The well is not named at {grid.name_rows(np.unique(rows[unnamed]))}.")
    reads = pd.Series(names).groupby([marks, names]).cumcount().to_numpy()
    block = Block(
        sheet,
        f"cells {options.response}",
        int(rows[cells > 0].min()),
        int(rows[cells > 0].max()),
        as_wells(names),
        cells,
        rows,
        reads,
        Times("", timing) if options.time else None,
    )
    kept = (cells > 0) | ((names != "") & (timing > 0))
    yield from block[kept].split(words.text[marks[kept]] if options.plate else None, None)


def _cells(sheet: Sheet, text: str | None, shift: int) -> tuple[NDArray[np.intp], NDArray[np.int32]]:
    """The grid's rows for a range, and its cells, which are empty on lines that the grid left out."""
    grid, found = sheet.grid, RANGE.fullmatch(text or "")
    if not found:
        raise DataError(t"{text!r} is no range of cells. {SAY_WHERE}")
    left, fixed, top, right, bottom = found.groups()
    left, right = (
        reduce(lambda n, letter: 26 * n + int(letter, 36) - 9, own or left, 0) for own in (left, right)
    )
    shift = 0 if fixed else shift
    last = int(bottom or top) + shift if bottom or ":" not in found[0] else grid.lines[-1]
    lines = np.arange(int(top) + shift, min(last, grid.lines[-1]) + 1)
    rows = np.searchsorted(grid.lines, lines)
    return rows, np.where((grid.lines[rows] == lines)[:, None], grid.codes[rows, left - 1 : right], 0)


def _beside(sheet: Sheet, text: str, shift: int, shape: tuple[int, ...]) -> NDArray[np.int32]:
    cells = _cells(sheet, text, shift)[1]
    if any(own not in (1, wanted) for own, wanted in zip(cells.shape, shape, strict=True)):
        raise DataError(
            t"{text} must be one cell, or have as many rows or columns as the readings. {SAY_WHERE}"
        )
    return cells
