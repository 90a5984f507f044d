"""Find the table among a file's cells: its header, its rows, and the lines that are neither."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
import pandas as pd

from tailwright.data.columns.parsing import is_missing, matches
from tailwright.data.columns.readings import OVERFLOW
from tailwright.data.tables.grid import EMPTY, Grid, Positions
from tailwright.errors import DataError, Option
from tailwright.naming import find_column, quote
from tailwright.origin import record_lines

# Numbers in any spelling, limits, times and dates: whatever is not a name.
VALUE = r"[<>≤≥~]?=? ?[-+−–(]?[.,]?[0-9][-+0-9.,:/ '’%eETZ)]*"
STAND_IN = rf"(?i:{OVERFLOW}|n\.?d\.?|bdl|<.*|[-+]?inf|#[a-z/0]+[!?])"
COMMENT = r"(?s:(?:#|//)(?:[^0-9].*)?)"
UNIT = re.compile(
    r"[(\[].*[)\]]|.*[a-z] ?/ ?[a-z0-9].*|%|°.?|deg ?[cf]|s|secs?|seconds?|mins?|minutes?|h|hrs?|hours?"
    r"|d|days?|h+:mm(?::ss)?|od ?\d*|abs|a\.?u\.?|r[fl]u|ntu|pp[mbt]|[knmcµμu]?(?:g|l|m|mol)|units?",
    re.IGNORECASE,
)
SUMMARY = re.compile(
    r"(?:(?:grand |sub)?totals?|sum|summe|mean|average|avg|median|sd|std\.? ?dev|min|max|count):?",
    re.IGNORECASE,
)
SAMPLED_ROWS = 1000
LONGEST_FOOTER = 50


@dataclass(frozen=True)
class Layout:
    columns: dict[str, int]
    """Each column's name and its place in the grid."""
    rows: Positions
    notes: list[str]
    units: dict[str, str]
    """From a line of units under the header."""

    def frame(self, grid: Grid, sheet: str, columns: Mapping[str, object]) -> pd.DataFrame:
        """These columns, with their origin for messages."""
        frame = pd.DataFrame(columns, copy=False)
        frame.attrs["source"] = grid.source.file or str(grid.source)
        if sheet:
            frame.attrs["sheet"] = sheet
        if len(frame):
            record_lines(frame, grid.lines[self.rows])
        return frame

    def find(self, grid: Grid, sheet: str, name: str) -> str:
        return find_column(self.frame(grid, sheet, dict.fromkeys(self.columns, ())), name)


class Overview:
    """What the first rows of a grid show about the table in it."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.is_value = matches(grid.texts, VALUE) | grid.stored_number
        self.is_word = ~(self.is_value | is_missing(grid.texts) | matches(grid.texts, STAND_IN))
        filled = grid.codes != EMPTY
        self.counts = filled.sum(axis=1)
        self.first_column = filled.argmax(axis=1)
        self.first_code = grid.codes[np.arange(len(filled)), self.first_column]

        self.comments = (matches(grid.texts, COMMENT) & self.is_word)[self.first_code]
        has_values = self.is_value[grid.codes].any(axis=1) & (self.counts > 1)
        if (self.comments & has_values).sum() > (~self.comments & has_values).sum() + 1:
            self.comments &= ~has_values  # Most rows start this way, so it is how their labels are spelled.
        self.sample = np.flatnonzero(~self.comments)[:SAMPLED_ROWS]
        if not len(self.sample):
            raise DataError(t"{grid.source} holds only comments. Check that it is the file you meant.")

        # A long preamble must not outvote the table, so the wider rows decide.
        counts = self.counts[self.sample]
        typical = np.median(np.repeat(counts, counts))
        cells = grid.codes[self.sample[counts >= min(typical, 0.75 * typical + 0.5)]]
        self.usually_filled = (cells != EMPTY).mean(axis=0) > 0.5
        values, words = self.is_value[cells].sum(axis=0), self.is_word[cells[1:]].sum(axis=0)
        self.numeric = (values > 0) & (values >= words)

    def words(self, row: int) -> int:
        """How many names stand where the table has values."""
        return int(self.is_word[self.grid.codes[row, self.numeric]].sum())

    def values(self, row: int) -> int:
        return int(self.is_value[self.grid.codes[row, self.numeric]].sum())

    def gaps(self, row: int) -> int:
        return int((self.grid.codes[row, self.usually_filled] == EMPTY).sum())

    def is_wide(self, row: int) -> bool:
        """Wide enough for a header, which may leave the column of row names unnamed."""
        needed = self.usually_filled.sum()
        return self.gaps(row) == 0 or (self.gaps(row) <= max(1, needed / 3) and self.counts[row] > 1)

    def follows_gap(self, row: int) -> bool:
        """Set apart by an empty line, in a file where rows usually are not."""
        lines = self.grid.lines
        return row > 0 and lines[row] - lines[row - 1] > np.diff(lines[:SAMPLED_ROWS]).min()

    def is_units(self, row: int) -> bool:
        cells = self.grid.codes[row]
        if self.is_value[cells].any():
            return False
        is_unit = np.array([UNIT.fullmatch(text) is not None for text in self.grid.cells(row)])
        # A name in a column of labels makes it a header, or a sample without readings.
        others = self.is_word[cells] & ~is_unit
        if others[~self.numeric].any():
            return self.numeric.sum() > 1 and bool(is_unit[self.numeric].all())
        return bool(self.numeric.any() and (is_unit.any() or not others.any()))

    def could_be_header(self, row: int, follows_names: bool) -> bool:
        is_setting = self.counts[row] == 2 and self.grid.texts.iloc[self.first_code[row]].endswith(":")
        is_units = follows_names and self.counts[row - 1] >= self.counts[row] and self.is_units(row)
        return bool(self.words(row)) and not (is_setting or is_units or self.shares_label_with_next(row))

    def shares_label_with_next(self, row: int) -> bool:
        pair = self.grid.codes[row : row + 2, ~self.numeric]
        return len(pair) == 2 and bool(((pair[0] == pair[1]) & self.is_word[pair[0]]).any())


def find_layout(grid: Grid, header: int | bool | None, *, twins: bool = False) -> Layout:
    """`header` is its line, False if there is none, or None to look for it. With `twins`, "Time" may repeat."""
    overview = Overview(grid)
    notes: list[str] = []
    units: dict[int, str] = {}

    def skip(rows: Positions, what: str) -> None:
        if len(rows):
            shown = "; ".join(list(dict.fromkeys(grid.show(row) for row in rows[:20]))[:3])
            notes.append(f"Skipped {grid.name_rows(rows)} ({what}): {shown}.")

    if header is not None and header is not False and header not in grid.lines:
        raise DataError(t"{Option('header', header)} names no filled line of {grid.source}, counting from 1.")
    top = _find_header(overview) if header is None else int(np.searchsorted(grid.lines, header, "right")) - 1
    skip(np.arange(top), "above the header")
    rows = np.arange(top + 1, len(grid.codes))
    skip(rows[overview.comments[rows]], "comment")
    rows = rows[~overview.comments[rows]]
    if top >= 0 and len(rows):
        heading = [top]
        if overview.is_units(rows[0]):
            skip(rows[:1], "units")
            units = {at: text.strip("()[] ") for at, text in enumerate(grid.cells(rows[0]))}
            heading, rows = [top, rows[0]], rows[1:]
        repeated = np.any([(grid.codes == grid.codes[row]).all(axis=1)[rows] for row in heading], axis=0)
        if overview.numeric.any() or overview.counts[top] > 1:
            skip(rows[repeated], "repeated header")
            rows = rows[~repeated]
    end = len(rows)
    while end > max(1, len(rows) - LONGEST_FOOTER) and _is_footer(overview, rows[end - 1], rows[: end - 1]):
        end -= 1
    skip(rows[end:], "totals or remarks below the table")
    rows = rows[:end]
    if not len(rows):
        raise DataError(t"{grid.source} has no rows of data below its header, {grid.show(top)}.")
    _refuse_second_table(overview, rows)
    notes += _check_widths(overview, top if top >= 0 else rows[0], rows)
    columns = _name_columns(overview, top, rows, twins)
    return Layout(columns, rows, notes, {name: units[at] for name, at in columns.items() if units})


def _find_header(overview: Overview) -> int:
    grid = overview.grid
    wide = [int(row) for row in overview.sample if overview.is_wide(row)] or [int(overview.sample[0])]
    if not overview.numeric.any():
        return min(wide[:5], key=overview.gaps)

    above = list(takewhile(lambda row: not _starts_data(overview, row), wide))
    names = [row for row in above if overview.could_be_header(row, row - 1 in above)]
    if not names:
        return _unusual_header(overview, wide[0])
    merit = {row: (overview.words(row), -overview.gaps(row)) for row in names}
    highest = max(merit.values())
    tied = [row for row in names if merit[row] == highest]
    # The first that has values below it: a later tie is a row with text among its numbers, or another table.
    above_values = (row for row in tied if row + 1 < len(grid.codes) and not overview.words(row + 1))
    best = next(above_values, next(row for row in tied if row + 1 not in tied))
    best = next(row for row in names if (grid.codes[row] == grid.codes[best]).all())
    rival = best - 1
    if (
        rival in above
        and overview.counts[rival] == overview.counts[best]
        and overview.words(rival) >= overview.words(best) - overview.values(best)
        and not overview.follows_gap(best)
        and not any(":" in cell for cell in grid.cells(rival))
    ):
        raise DataError(
            t"Either of {grid.name_rows([rival, best])} could be the header: {grid.show(rival)} or "
            t"{grid.show(best)}. Delete the one that is not, or give {Option('header', grid.lines[rival])} or "
            t"{Option('header', grid.lines[best])}."
        )
    return best


def _starts_data(overview: Overview, first: int) -> bool:
    """One row of values could be a setting such as "Wavelength, 600", so it takes a few together."""
    rows = range(first, min(first + 3, len(overview.counts)))
    return all(overview.values(row) and not overview.words(row) and not overview.gaps(row) for row in rows)


def _unusual_header(overview: Overview, first: int) -> int:
    """A header that is commented out, or whose names are mostly numbers such as times."""
    grid = overview.grid
    if first and overview.comments[first - 1] and overview.counts[first - 1] >= overview.counts[first]:
        return first - 1
    cells = grid.codes[first]
    labels = grid.texts.iloc[cells[overview.is_word[cells]]]
    numbers = [float(text) for text in grid.cells(first) if re.fullmatch(r"\d+(?:\.\d+)?", text)]
    if (
        len(numbers) >= 3
        and (np.diff(numbers) > 0).all()
        and (len(labels) or cells[0] == EMPTY)
        and not labels.str.contains(r"\d").any()
        and not overview.shares_label_with_next(first)
    ):
        return first
    raise DataError(
        t"Found no column names in {grid.source}: {grid.name_rows([first])}, {grid.show(first)}, looks like "
        t"data. Add a line of names, or give {Option('header', False)} to number the columns, "
        t"or {Option('header', python='header=N', flag='--header N')} if line N has the names."
    )


def _is_total(overview: Overview, row: int, earlier: Positions) -> bool:
    """Whether two of its numbers, or most of them, are the sums of their columns, whatever its label."""
    cells = overview.grid.codes[np.append(earlier, row)[:, None], np.flatnonzero(overview.numeric)]
    for mark in ".,":
        values = overview.grid.decimals[mark].values[cells]
        above, last = np.nan_to_num(values[:-1]), values[-1]
        sums = np.isclose(above.sum(axis=0), last, rtol=1e-3, atol=0) & (np.count_nonzero(above, axis=0) > 2)
        if sums.sum() > min(1, overview.values(row) / 2):
            return True
    return False


def _is_footer(overview: Overview, row: int, earlier: Positions) -> bool:
    if _is_total(overview, row, earlier):
        return True
    grid = overview.grid
    code, column = overview.first_code[row], overview.first_column[row]
    labels = grid.codes[earlier, column]
    if not overview.is_word[code] or (labels == code).any():
        return False
    text = grid.texts.iloc[code]
    if SUMMARY.fullmatch(text):
        return bool(overview.numeric[column] or overview.values(row) or overview.gaps(row))
    if column > overview.usually_filled.argmax() or (overview.values(row) and overview.is_wide(row)):
        return text.endswith(":")
    # What is left may still be a last sample with a name and no readings.
    block = [row, *earlier[::-1][:LONGEST_FOOTER]]
    lacking = next((at for at, other in enumerate(block) if not overview.gaps(other)), 1)
    set_apart = any(overview.follows_gap(other) for other in block[: max(lacking, 1)])
    if not overview.gaps(row):
        return bool(overview.words(row)) and (set_apart or ":" in text or len(text.split()) > 3)
    longest_label = max(
        len(label.split()) for label in grid.texts.iloc[labels[: max(1, len(labels) // 2)][:50]]
    )
    is_prose = len(text.split()) > longest_label or text.endswith(":") or not any(c.isalnum() for c in text)
    is_short = overview.counts[row] == 1 and grid.widths[row] < grid.widths[earlier[0]]
    return bool(set_apart or is_prose or is_short or overview.numeric[column] or overview.words(row))


def _refuse_second_table(overview: Overview, rows: Positions) -> None:
    grid = overview.grid
    if len(rows) < 3 or not overview.numeric.any():
        return
    all_names = overview.is_word[grid.codes[:, overview.numeric]].all(axis=1)
    steps = np.diff(grid.lines[rows])
    for row in rows[1:][(steps > steps.min()) & all_names[rows[1:]]][:1]:
        if overview.counts[row] > 1 and not overview.shares_label_with_next(row):
            raise DataError(
                t"Another table seems to start at {grid.name_rows([row])}: {grid.show(row)}. "
                t"Give each table its own file or sheet, "
                t"or give {Option('header', grid.lines[row])} to skip all that is above it."
            )


def _check_widths(overview: Overview, top: int, rows: Positions) -> list[str]:
    """Refuse rows with a cell too many or too few, whose values may have slid into the wrong columns."""
    grid = overview.grid
    named = np.flatnonzero(grid.codes[top])[-1] + 1
    beyond_names = grid.codes[:, named:].any(axis=1)[rows]
    too_long = rows[beyond_names & (grid.widths[rows] > grid.widths[top])]
    short = rows[grid.widths[rows] < named]
    # Some programs leave off the empty cells at the end of a row, as in a column for remarks.
    usually_filled = (grid.codes[rows[:SAMPLED_ROWS], :named] != EMPTY).mean(axis=0) >= 0.5
    needed = np.flatnonzero(usually_filled).max(initial=0) + 1
    too_short = short[grid.widths[short] < needed]
    for ragged, fault, remedy in (
        (too_long, "more", "Put quotation marks round a cell that holds the separator, or name the column."),
        (too_short, "fewer", "Keep the separators of empty cells, or start a line of remarks with #."),
    ):
        grid.refuse(ragged, f"There are {fault} cells than the header's {named} on", remedy)
    return [f"Took the last cells, absent from {grid.name_rows(short)}, as empty."] if len(short) else []


def _name_columns(overview: Overview, top: int, rows: Positions, twins: bool) -> dict[str, int]:
    grid = overview.grid
    names = [" ".join(cell.split()) for cell in grid.cells(top)] if top >= 0 else [""] * grid.codes.shape[1]
    if top >= 0 and overview.comments[top]:
        first = overview.first_column[top]
        names[first] = names[first].lstrip("#/ ") or names[first]
    has_data = grid.codes[rows].any(axis=0)
    columns = [(name or f"column {at + 1}", at) for at, name in enumerate(names) if name or has_data[at]]
    for name, count in Counter(name for name, _ in columns).items():
        if count > 1 and not (twins and name.casefold() == "time"):
            raise DataError(
                t"{count} columns are called {quote(name)} in the header, {grid.name_rows([top])}. "
                t"Give each column a name of its own."
            )
    return dict(sorted(dict(columns[::-1]).items(), key=lambda column: column[1]))
