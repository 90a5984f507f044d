"""Find cells that are laid out as the plate is, whether they hold readings or a map."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from tailwright.data.plates.blocks import Block, Texts, consecutive, grouped, leading
from tailwright.data.plates.phrases import is_like_channel
from tailwright.data.plates.sheets import Sheet
from tailwright.data.plates.wells import MOST_COLUMNS, WELLS
from tailwright.data.tables.grid import Positions

GRID = "one grid a read"
MOST_COLUMNS_ASIDE = 4
ROWS_OF_PLATE = {3: 2, 4: 3, 6: 4, 8: 6, 12: 8, 24: 16, 48: 32}


def _grid(
    sheet: Sheet, top: int, rows: Positions, columns: Positions, wells: Texts, *captions: list[str]
) -> Block:
    cells, span = sheet.grid.codes[rows[:, None], columns], (int(top), int(rows[-1]))
    own = slice(columns[0], columns[-1] + 1)
    return Block.of(sheet, GRID, span, wells, cells, rows[:, None], 0, columns=own, captions=captions)


def labelled_grids(sheet: Sheet) -> list[Block]:
    """Grids with lettered rows, numbered columns or both."""
    patches = [*_lettered(sheet), *_turned(sheet)]
    taken = {patch.top for patch in patches}
    numbers = sheet.words.amount[sheet.grid.codes]
    starts = (numbers[:, :-2] == 1) & (numbers[:, 1:-1] == 2) & (numbers[:, 2:] == 3)
    for header in sorted(set(np.flatnonzero(starts.any(axis=1)).tolist()) - taken):
        for columns in _runs(numbers[header]):
            if numbers[header, columns[0]] == 1:
                patches += _unlettered(sheet, header, columns)
    patches.sort(key=lambda patch: (patch.top, patch.columns.start))
    return [
        patch for row in grouped(patches, lambda patch: patch.top).values() for patch in _side_by_side(row)
    ]


def bare_grids(sheet: Sheet, free: NDArray[np.bool_]) -> Iterator[Block]:
    """Rectangles of numbers that have a plate's shape, and nothing else to show for it."""
    grid = sheet.grid
    values = sheet.words.value[grid.codes]
    rows = np.flatnonzero(free & (values.sum(axis=1) >= 4))
    for run in np.split(rows, np.flatnonzero(np.diff(grid.lines[rows]) != 1) + 1):
        columns = np.flatnonzero(grid.codes[run].any(axis=0))
        is_plate = len(columns) >= 6 and ROWS_OF_PLATE.get(len(columns)) == len(run) == np.ptp(run) + 1
        if is_plate and values[run[:, None], columns].mean() > 0.9:
            yield from _side_by_side([_grid(sheet, run[0], run, columns, WELLS[: len(run), : len(columns)])])


def _runs(numbers: NDArray) -> list[Positions]:
    """The stretches of a row that count up by one, as a plate's columns do."""
    counting = np.flatnonzero((np.diff(numbers) == 1) & (numbers[:-1] >= 1) & (numbers[:-1] % 1 == 0))
    return [np.append(run, run[-1] + 1) for run in consecutive(counting) if numbers[run[-1]] < MOST_COLUMNS]


def _lettered(sheet: Sheet) -> Iterator[Block]:
    codes, words = sheet.grid.codes, sheet.words
    letters = words.row[codes]
    for column in np.flatnonzero((letters[:, :-1] >= 0).any(axis=0)).tolist():
        lettered = np.flatnonzero(letters[:, column] >= 0)
        breaks = np.flatnonzero(np.diff(letters[lettered, column]) <= 0) + 1
        known, names = None, None
        for rows in np.split(lettered, breaks):
            if len(rows) < 2 and not rows[0]:
                continue
            header = _column_numbers(sheet, rows[0] - 1, column) if rows[0] else None
            is_whole = (letters[rows, column] == np.arange(len(rows))).all()
            known = header or (known if len(rows) > 1 else None)
            found = known or (_plate_columns(sheet, rows, column) if is_whole else None)
            names = rows[0] - 1 if header else names
            if found is not None:
                aside = _aside(sheet, names, rows, column)
                for patch in _layers(sheet, rows[0] - (header is not None), rows, column, *found):
                    yield replace(patch, captions=aside + patch.captions)


def _aside(sheet: Sheet, header: int | None, rows: Positions, letters: int) -> tuple[list[str], ...]:
    """Each column to the left of the letters that says one thing of the whole grid, with its name."""
    codes, text = sheet.grid.codes, sheet.words.text
    lines = []
    for column in range(letters if letters <= MOST_COLUMNS_ASIDE else 0):
        if len(said := set(text[codes[rows, column]]) - {""}) == 1:
            name = "" if header is None else text[codes[header, column]]
            lines.append([name, *said] if name else [*said])
    return tuple(lines)


def _column_numbers(sheet: Sheet, header: int, letters: int) -> tuple[Positions, Positions] | None:
    """The sheet's and the plate's columns under the header of a grid whose letters are in this column."""
    cells = sheet.grid.codes[header]
    numbers = sheet.words.amount[cells]
    if sheet.words.row[cells[letters]] >= 0 and sheet.words.text[cells[letters]].upper() != "X":
        return None
    for run in _runs(numbers):
        # A header without a corner cell starts one column early.
        if run[0] == letters + 1 or (run[0] == letters == 0 and run[-1] + 1 < len(cells)):
            columns = run + (run[0] == letters)
            after = run[-1] + 1
            if after < len(cells) and sheet.words.number[cells[after]] and numbers[after] != 1:
                return None
            return columns, numbers[run].astype(np.intp) - 1
    return None


def _plate_columns(sheet: Sheet, rows: Positions, letters: int) -> tuple[Positions, Positions] | None:
    """Unnumbered columns, if they make up a whole plate."""
    width = np.flatnonzero(sheet.grid.codes[rows, letters:].any(axis=0))[-1]
    if ROWS_OF_PLATE.get(width) != len(rows) or width < 6:
        return None
    return letters + 1 + np.arange(width), np.arange(width)


def _layers(
    sheet: Sheet, top: int, rows: Positions, letters: int, columns: Positions, numbers: Positions
) -> Iterator[Block]:
    """Some readers give each plate row a line for each channel, named at its end."""
    codes, words = sheet.grid.codes, sheet.words
    after = codes[:, columns[-1] + 1] if columns[-1] + 1 < codes.shape[1] else np.zeros(len(codes), np.int32)
    steps = np.diff(rows)
    depth = int(steps.min()) if len(steps) else 1
    # A stray letter further down is not part of the grid.
    rows = rows[: leading(steps <= 2 * depth) + 1]
    unlettered = np.setdiff1d(np.arange(rows[0], rows[-1]), rows[:, None] + np.arange(depth))
    holds_values = words.value[codes[unlettered[:, None], columns]].any(axis=1)
    sheet.grid.refuse(unlettered[holds_values], "There is no row letter on", "Fill it in.")
    wells = WELLS[words.row[codes[rows, letters]][:, None], numbers]
    corner = words.text[codes[top, letters]] if top < rows[0] and columns[0] > letters else ""
    corner = corner if corner != "<>" and not words.number[codes[top, letters]] else ""
    for layer in range(depth):
        inside = rows + layer < len(codes)
        lines = rows[inside] + layer
        ends = after[lines]
        is_named = ends[0] and (ends == ends[0]).all()
        name = words.text[ends[0]] if is_named else ""
        beyond = words.value[ends] & (after[top] == 0 or top == rows[0])
        if not is_like_channel(name):
            sheet.refuse_surplus(lines[beyond], len(columns))
        sheet.check_widths(lines, columns)
        label = name or (corner if depth == 1 else f"line {layer + 1}")
        yield _grid(sheet, top, lines, columns, wells[inside], [label] if label else [])


def _turned(sheet: Sheet) -> Iterator[Block]:
    """Letters across and numbers down."""
    codes, words = sheet.grid.codes, sheet.words
    letters = words.row[codes]
    starts = (letters[:-1, 1:-2] == 0) & (letters[:-1, 2:-1] == 1) & (letters[:-1, 3:] == 2)
    for header, corner in np.argwhere(starts):
        height = leading(letters[header, corner + 1 :] == np.arange(codes.shape[1] - corner - 1))
        numbers = words.amount[codes[header + 1 : header + 1 + MOST_COLUMNS, corner]]
        width = leading(numbers == 1 + np.arange(len(numbers)))
        if ROWS_OF_PLATE.get(width) == height and not words.time_name[codes[header, corner]]:
            rows, columns = header + 1 + np.arange(width), corner + 1 + np.arange(height)
            yield _grid(sheet, header, rows, columns, WELLS[:height, :width].T)


def _unlettered(sheet: Sheet, header: int, columns: Positions) -> Iterator[Block]:
    """Rows known by their place: below the header, or from each time written to their left."""
    grid, words = sheet.grid, sheet.words
    height = ROWS_OF_PLATE.get(len(columns))
    if height is None or height < 4:
        return
    row, top = header + 1, header
    while row < len(grid.lines):
        is_timed = columns[0] > 0 and bool(words.moment[grid.codes[row, 0]])
        first_line = grid.lines[row] if is_timed else grid.lines[header] + 1
        rows = np.arange(row, np.searchsorted(grid.lines, first_line + height))
        if not len(rows) or (columns[0] and grid.codes[rows[int(is_timed) :], 0].any()):
            return
        following = grid.codes[rows[-1] + 1 : rows[-1] + 2]
        is_header = any(len(run) >= 3 for run in _runs(words.amount[following].ravel()))
        goes_on = words.value[following[:, columns]].sum() > len(columns) / 2 and not is_header
        if not is_timed and (len(rows) < height or goes_on):
            return
        caption = [words.text[grid.codes[row, 0]]] if is_timed else []
        yield _grid(sheet, top, rows, columns, WELLS[grid.lines[rows] - first_line, : len(columns)], caption)
        row = top = int(rows[-1]) + 1
        if not is_timed:
            return


def _side_by_side(patches: list[Block]) -> list[Block]:
    """Give grids that start on one row each its share of the sheet's columns."""
    ends = sorted({patch.columns.stop for patch in patches})
    shares = {end: slice(start, end if len(ends) > 1 else None) for start, end in pairwise([0, *ends])}
    return [replace(patch, columns=shares[patch.columns.stop]) for patch in patches]
