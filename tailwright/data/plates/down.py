"""Find tables with a row for each curve and a column for each read."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tailwright.data.plates.blocks import Texts, consecutive, leading
from tailwright.data.plates.phrases import BESIDE_NAME, COLUMN_NAME, MEAN_NAME, is_named
from tailwright.data.plates.series import CurveTable
from tailwright.data.plates.sheets import Sheet
from tailwright.data.plates.wells import wells_from_parts
from tailwright.data.tables.grid import Positions
from tailwright.errors import DataError

MOST_LANES = 6


def wells_down(sheet: Sheet, free: NDArray[np.bool_]) -> Iterator[CurveTable]:
    codes, words = sheet.grid.codes, sheet.words
    names, column = _wells(sheet, free)
    runs = consecutive(np.flatnonzero(names != ""))
    runs = [run for run in runs if words.value[codes[run, column + 1 :]].any() or len(run) > 1]
    is_lane = free & (names == "")
    is_timing = np.append(words.time_name[codes[:, : column + 1]].any(axis=1), False)
    first = _lanes(sheet, runs[0], column, is_lane) if runs else runs
    times_follow = len(runs) > 1 and is_timing[runs[-1][-1] + 1] and not is_timing[first].any()
    inherited = np.array([], dtype=np.intp)
    for run in runs:
        above = _lanes(sheet, run, column, is_lane)
        own = run[-1:] + 1 if times_follow else above
        if len(own) or len(run) > 1 or len(inherited):
            inherited = own if len(own) else inherited
            taken = np.concatenate([above[~is_timing[above]], own, run])
            yield _series(sheet, inherited, run, names[run], column, taken)


def wells_apart(sheet: Sheet, free: NDArray[np.bool_]) -> Iterator[CurveTable]:
    """A table for each well, which is named in its corner. Of several reads within the well, the mean is taken."""
    codes, words = sheet.grid.codes, sheet.words
    corners = words.is_well[codes[:-1, :-2]] & words.time_name[codes[1:, :-2]] & free[:-1, None]
    for top, column in np.argwhere(corners).tolist():
        counts = words.amount[codes[top, column + 1 :]]
        if (counts == 1 + np.arange(len(counts))).sum() <= np.count_nonzero(codes[top, column + 1 :]) / 2:
            continue
        below = codes[top + 1 :, column : column + 2]
        rows = top + np.arange(1 + leading((below > 0).all(axis=1) & ~words.is_well[below[:, 0]]))
        names = dict(zip(rows[2:].tolist(), words.text[codes[rows[2:], column]], strict=True))
        means = [row for row, name in names.items() if is_named(MEAN_NAME, name)]
        curves = means or [row for row, name in names.items() if not is_named(BESIDE_NAME, name)]
        if len(curves) != 1:
            raise DataError(t"No row of the table at {sheet.name_span(top, rows[-1])} is the well's mean.")
        yield _series(sheet, rows[:2], np.array(curves), words.well[codes[[top], column]], column, rows)


def curves_down(sheet: Sheet, free: NDArray[np.bool_]) -> Iterator[CurveTable]:
    """Curves with any names, below a row of times."""
    codes, words = sheet.grid.codes, sheet.words
    rising = (np.diff(words.amount[codes[:, 1:5]]) > 0).sum(axis=1) == 3
    is_header = free & ((words.moment[codes].sum(axis=1) >= 3) | (words.time_name[codes[:, 0]] & rising))
    for header in np.flatnonzero(is_header).tolist():
        start = int(np.argmax(words.is_time(codes[header])))
        if not start:
            continue
        is_curve = free & codes[:, :start].any(axis=1) & words.value[codes[:, start:]].any(axis=1)
        rows = header + 1 + np.arange(leading((is_curve & ~is_header)[header + 1 :]))
        names = np.array(["/".join(sheet.texts(row, slice(start))) for row in rows.tolist()], dtype=object)
        names[[is_named(BESIDE_NAME, name) for name in names]] = ""
        if any(names):
            own = np.append(header, rows)
            yield replace(_series(sheet, own[:1], rows, names, start - 1, own), doubtful=True)


def _wells(sheet: Sheet, free: NDArray[np.bool_]) -> tuple[Texts, int]:
    """The well that each row names, if any, and the column that does so."""
    codes, words = sheet.grid.codes, sheet.words
    is_well = words.is_well[codes] & free[:, None]
    if columns := np.flatnonzero(is_well.sum(axis=0) > 1).tolist():
        column = max(columns, key=lambda at: len(pd.unique(codes[is_well[:, at], at])))
        if len(pd.unique(codes[is_well[:, column], column])) > 1:
            return np.where(is_well[:, column], words.well[codes[:, column]], ""), column
    for row, column in np.argwhere(words.row_name[codes[:, :-1]]):
        if is_named(COLUMN_NAME, words.text[codes[row, column + 1]]):
            wells = wells_from_parts(*words.text[codes[:, column : column + 2].T])
            return np.where(free & (np.arange(len(codes)) > row), wells, ""), int(column) + 1
    return np.full(len(codes), "", dtype=object), 0


def _lanes(sheet: Sheet, run: Positions, column: int, is_lane: NDArray[np.bool_]) -> Positions:
    """The rows just above the wells that have entries over their readings."""
    codes, words = sheet.grid.codes, sheet.words
    filled = column + 1 + np.flatnonzero(words.value[codes[run, column + 1 :]].any(axis=0))
    lanes: list[int] = []
    for row in range(run[0] - 1, max(run[0] - 1 - MOST_LANES, -1), -1):
        entries = np.count_nonzero(codes[row, filled])
        name = words.text[codes[row, column]]
        is_header = bool(words.well_name[codes[row, column]]) or is_named(COLUMN_NAME, name)
        is_beside = (
            is_header or words.time_name[codes[row, : column + 1]].any() or is_named(BESIDE_NAME, name)
        )
        is_other_curve = name and words.mostly(words.value, codes[row, filled]) and not is_beside
        if not is_lane[row] or is_other_curve or not (is_header or 2 * entries > len(filled)):
            break
        if len(filled) < 3 and lanes and not words.moment[codes[row, filled]].sum() > 1:
            break  # Above a narrow table, a setting and its value would pass for a lane.
        lanes.insert(0, row)
    return np.array(lanes, dtype=np.intp)


def _series(
    sheet: Sheet, lanes: Positions, curves: Positions, names: Texts, column: int, own: Positions
) -> CurveTable:
    """The names stand in `column`. `own` are the rows to take, since the lanes may be an earlier table's."""
    if len(filled := np.flatnonzero(sheet.words.value[sheet.grid.codes[curves]].mean(axis=0) > 0.5)):
        sheet.check_widths(curves, filled)
    names = np.append(np.full(len(lanes), "", dtype=object), names)
    span = int(own.min()), int(own.max())
    return CurveTable(sheet, "wells down", span, np.append(lanes, curves), names, column + 1)
