"""Read a table with a row for each reading."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tailwright.data.columns.curves import CurveColumns
from tailwright.data.columns.dates import DATE_NAME
from tailwright.data.plates.blocks import Block, NotReadingsError, Texts, Times, as_wells
from tailwright.data.plates.clocks import choose_times
from tailwright.data.plates.lexicon import Codes
from tailwright.data.plates.notes import Notes
from tailwright.data.plates.options import PlateOptions
from tailwright.data.plates.phrases import (
    CHANNEL_NAME,
    COLUMN_NAME,
    COUNTER_NAME,
    PLATE_NAME,
    RESPONSE_NAME,
    ROW_NAME,
    TIME_NAME,
    WELL_NAME,
    is_named,
)
from tailwright.data.plates.sheets import Sheet
from tailwright.data.plates.wells import WELLS, well_position, wells_from_parts
from tailwright.data.tables.layout import Layout, find_layout
from tailwright.errors import DataError, Option, worded
from tailwright.naming import quote, quote_all, quoted_option

SEARCHED_ROWS = 200
EMITTED_LIGHT = "(?:fluor|lum|r[fl]u|[gryc]fp|mcherry).*"


def find_long_header(sheet: Sheet, options: PlateOptions) -> int | None:
    """The row that names a column of times and, rather than many curves, one of wells or of readings."""
    grid, words = sheet.grid, sheet.words
    if options.header is not None and (options.wells or options.response):
        row = np.searchsorted(grid.lines, options.header).clip(max=len(grid.lines) - 1)
        return int(row) if options.header else -1
    top = grid.codes[:SEARCHED_ROWS]
    is_time = words.time_name[top] | words.counter_name[top]
    is_time |= words.loose_time_name[top] & words.well_name[top].any(axis=1, keepdims=True)
    if options.time is not None:
        is_time |= words.named(options.time)[top]
    headers = (int(row) for row, at in np.argwhere(is_time) if _heads_long_table(sheet, row, at, options))
    return next(headers, None)


def _heads_long_table(sheet: Sheet, row: int, column: int, options: PlateOptions) -> bool:
    words, header, below = sheet.words, sheet.grid.codes[row], sheet.grid.codes[row + 1 :]
    is_timed = words.is_time(below[:, column])
    if is_timed[:3].sum() < 2 or words.moment[header].sum() > words.well_name[header].any():
        return False
    names = sheet.texts(row)
    if 2 * np.count_nonzero(below[:3][is_timed[:3]], axis=1).max() < len(names):
        return False
    has_key = any(is_named(f"{WELL_NAME}|{ROW_NAME}", name) for name in names)
    wells = words.is_well[below[:3]].sum(axis=0) >= 2
    if (wells & words.well_name[header]).any():
        return True
    if words.is_well[header].sum() >= 2 or words.number[header].sum() >= 3:
        return bool(options.wells and words.named(options.wells[0])[header].any())
    if words.counter_name[header[column]] and not has_key:
        return False
    responses = sum(is_named(RESPONSE_NAME, name) for name in names)
    if has_key or options.wells or options.response or (responses == 1 and len(names) < 8):
        return True
    times = below[: np.argmin(np.append(is_timed[1:], False)) + 1, column]
    # The letter of a grid's row H is no name for hours.
    is_only_time = words.time_name[header].sum() <= 1 and words.row[header[column]] < 0
    return bool(is_only_time and 3 * len(pd.unique(times)) < 2 * len(times))


class LongTable:
    def __init__(self, sheet: Sheet, header: int, options: PlateOptions, notes: Notes) -> None:
        self.sheet, self.header, self.options, self.notes = sheet, header, options, notes
        self.words, self.source = sheet.words, sheet.grid.source
        line = int(sheet.grid.lines[header]) if header >= 0 else False
        try:
            layout = find_layout(sheet.grid.alone(self._end()), line, twins=True)
        except DataError as error:
            has_wells = self.words.well_name[sheet.grid.codes[header]].any()
            raise error if has_wells else NotReadingsError(error.problem) from None
        self.layout, self.rows = layout, layout.rows
        self.left = {name: sheet.grid.codes[self.rows, at] for name, at in layout.columns.items()}
        """The columns that have no role yet."""

    def _end(self) -> int:
        """Some readers follow their list with the same readings as grids."""
        grid, words = self.sheet.grid, self.words
        wells = words.is_well[grid.codes[:, words.well_name[grid.codes[self.header]]]].any(axis=1)
        end = len(wells) - int(np.argmax(wells[::-1]))
        rest = words.value[grid.codes[end:]]
        if (rest.sum(axis=1) > max(5, len(self.sheet.texts(self.header)) - 3)).sum() < 4:
            return len(wells)
        self.notes.add("Skipped what follows a list of readings", self.sheet.name_span(end, len(wells) - 1))
        return end

    def blocks(self) -> Iterator[Block]:
        options, words = self.options, self.words
        keys = [self._find(name) for name in options.wells]
        given = [self._find(options.response)] if options.response else []
        readings = {name: self.left.pop(name) for name in given}
        plate = self._find(options.plate) if options.plate else self._only(PLATE_NAME, "plate", keys)
        plates = words.text[self.left[plate]] if plate else None
        times, reads = self._times(keys)
        keys = keys or self._well_columns()
        channel = self._only(CHANNEL_NAME, "channel", keys)
        channels = (
            words.text[self.left.pop(channel)] if channel and not self._is_label(channel, keys) else None
        )
        usual = [name for name in self._like(RESPONSE_NAME) if self._is_measured(name) and name not in keys]
        if options.as_written and len(keys) == 1 and not given:  # A command has no channels to choose among.
            usual = [name for name in usual if not is_named(EMITTED_LIGHT, name)] or usual
            if len(usual) != 1:
                raise self._which("response")
        readings = readings or {name: self.left.pop(name) for name in usual}
        wells = self._named_wells(keys)
        self.left.pop(plate or "", None)
        doubtful = wells is None or not readings
        readings = readings or self._other_response()
        moments = _group([reads, *(marks for marks in (plates, channels) if marks is not None)])
        wells = self._unnamed_curves(moments) if wells is None else self._told_apart(wells, moments)
        self.notes += self.layout.notes
        labels = {name: words.text[cells] for name, cells in self.left.items() if cells.any()}
        span = max(self.header, 0), len(self.sheet.grid.lines) - 1
        for name, cells in readings.items():
            block = Block.of(self.sheet, "long", span, wells, cells, self.rows, reads, labels=labels)
            block = replace(block, doubtful=doubtful, written=self._written(times, name, keys, plate))
            several = len(readings) > 1
            marks = name + " " + channels if several and channels is not None else channels
            own = replace(block, times=self._own_times(times, name), channel=name if several else "")
            yield from own.split(plates, marks)

    def _own_times(self, times: Times | None, response: str) -> Times | None:
        """A column of times that repeats the first one's name is for the readings to its right."""
        place = self.layout.columns[response] - 1
        if times and self.words.text[self.sheet.grid.codes[self.header, place]] == times.label:
            return replace(times, cells=self.sheet.grid.codes[self.rows, place])
        return times

    def _written(
        self, times: Times | None, response: str, keys: list[str], plate: str | None
    ) -> tuple[Layout, CurveColumns] | None:
        """None unless one column holds the times and one the wells. Times and readings alone are one curve."""
        columns = self.layout.columns
        time = next((name for name in columns if times and times.label == self._with_unit(name)), None)
        is_dated = (
            DATE_NAME.search(time or "") and not self.options.time
        )  # whose hours count from the plate's first
        if time is None or is_dated or (len(keys) != 1 and len(columns) != 2):
            return None
        return self.layout, CurveColumns(time, response, keys[0] if keys else "curve", plate)

    def _find(self, name: str) -> str:
        try:
            found = self.layout.find(self.sheet.grid, self.sheet.name, name)
        except DataError as error:
            raise NotReadingsError(error.problem) from None
        if found not in self.left:
            raise DataError(t"Column {found!r} of {self.source} is named for two purposes. Name it once.")
        return found

    def _which(self, role: str) -> NotReadingsError:
        return NotReadingsError(
            t"Which column of {self.source} is the {role}? Name it with {Option(role)}. "
            t"Its columns are {quote_all(self.layout.columns, most=30)}."
        )

    def _like(self, pattern: str) -> list[str]:
        return [name for name in self.left if is_named(pattern, name)]

    def _only(self, pattern: str, role: str, keys: list[str]) -> str | None:
        found = [name for name in self._like(pattern) if name not in keys]
        plain = [name for name in found if name.casefold() == role]
        if len(found) > 1 and not plain:
            example = quoted_option(role, found[0])
            remedy = "Rename the others." if role == "channel" else t"Name it, as in {example}."
            raise DataError(t"Which of {quote_all(found)} in {self.source} is the {role}? {remedy}")
        return next(iter(plain or found), None)

    def _is_label(self, name: str, keys: list[str]) -> bool:
        """Whether a column such as "filter" differs between the wells, but never within one."""
        cells, wells = self.left[name], [self.left[key] for key in keys]
        return bool(keys and np.ptp(cells) and _group([*wells, cells]).max() == _group(wells).max())

    def _is_measured(self, name: str) -> bool:
        return self.words.mostly(self.words.value, self.left[name])

    def _times(self, keys: list[str]) -> tuple[Times | None, NDArray[np.intp]]:
        """The times, if there are any, and which read each row belongs to."""
        words, given = self.words, [self._find(self.options.time)] if self.options.time else []
        if given:  # A date or a time of day may need its other half.
            others = self._like("date|time") if not words.mostly(words.number, self.left[given[0]]) else []
        else:
            others = self._like(TIME_NAME) or [
                name for name in self.left if name in words.text[words.loose_time_name]
            ]
        kind = words.moment if given else words.moment | words.number
        names = given + [
            name for name in others if name not in given + keys and words.mostly(kind, self.left[name])
        ]
        if not names:
            if not (counters := self._like(COUNTER_NAME)):
                raise self._which("time")
            counts = np.nan_to_num(self.words.amount[self.left.pop(counters[0])]).astype(np.intp)
            return None, counts - counts.min()
        times = choose_times(self.sheet, [Times(self._with_unit(at), self.left.pop(at)) for at in names])
        if len(names) > 1:
            note = t"Took the times from {quote(times.label)}; {Option('time')} names another column"
            self.notes.add(worded(note), self.source)
        return times, _group([times.cells] if times.dates is None else [times.cells, times.dates])

    def _with_unit(self, name: str) -> str:
        return f"{name} {self.layout.units.get(name, '')}".strip()

    def _other_response(self) -> dict[str, Codes]:
        measured = [name for name in self.left if self._is_measured(name)]
        if len(measured) != 1:
            raise self._which("response")
        return {measured[0]: self.left.pop(measured[0])}

    def _well_columns(self) -> list[str]:
        """One column of wells, or those of the plate's rows and columns, or none."""
        words, named = self.words, self._like(WELL_NAME)
        holding_wells = [name for name in named if words.mostly(words.is_well, self.left[name])]
        parts = self._like(ROW_NAME)[:1] + self._like(COLUMN_NAME)[:1]
        if holding_wells or (len(parts) == 2 and not (named and self.options.as_written)):
            return holding_wells[:1] or parts
        return list(filter(None, [self._only(WELL_NAME, "well", [])]))

    def _named_wells(self, keys: list[str]) -> Texts | None:
        if len(keys) == 2 and is_named(ROW_NAME, keys[0]) and is_named(COLUMN_NAME, keys[1]):
            return wells_from_parts(*(self.words.text[self.left.pop(key)] for key in keys))
        if len(keys) == 1:
            return as_wells(self.words.text[self.left.pop(keys[0])])
        return self._joined(keys) if keys else None

    def _joined(self, keys: list[str]) -> Texts:
        curves = _group([self.left[key] for key in keys])
        firsts = np.unique(curves, return_index=True)[1]
        names = ["/".join(self.words.text[self.left[key][row]] for key in keys) for row in firsts]
        return as_wells(np.array(names, dtype=object))[curves]

    def _unnamed_curves(self, moments: NDArray[np.intp]) -> Texts:
        """Without a column of wells, the columns that stay the same over several reads name the curves."""
        if not _repeats(moments):
            constant = [
                name for name, cells in self.left.items() if not self._is_measured(name) and cells.all()
            ]
            stem = self.sheet.file.path.stem
            return self._joined(constant) if constant else np.full(len(moments), stem, dtype=object)
        keys = [name for name, cells in self.left.items() if 1 < len(pd.unique(cells)) <= len(cells) / 2]
        curves = self._joined(keys) if keys else None
        if curves is None or _repeats(_group([curves, moments])) or 2 * len(pd.unique(curves)) > len(curves):
            raise self._which("well")
        note = t"Named the curves by {'/'.join(keys)} ({Option('well')} can name other columns)"
        self.notes.add(worded(note), self.source)
        return curves

    def _told_apart(self, wells: Texts, moments: NDArray[np.intp]) -> Texts:
        """EcoPlate software calls each of the three blocks A1 to H4, and numbers the wells 1 to 96."""
        places, distinct = pd.factorize(wells)
        if not set(distinct) <= set(WELLS[:8, :4].flat) or not _repeats(_group([wells, moments])):
            return wells
        rows, columns = np.array([well_position(well) for well in distinct])[places].T
        for name, cells in self.left.items():
            numbers = self.words.amount[cells] - 1
            blocks = (
                numbers
                if is_named("block", name) and len(distinct) == 32
                else (numbers - 4 * rows - columns) / 32
            )
            if np.isin(blocks, (0, 1, 2)).all() and not _repeats(_group([wells, moments, cells])):
                del self.left[name]
                note = f"Placed the three blocks of A1 to H4 in columns 1 to 12, by {quote(name)}"
                self.notes.add(note, self.source)
                return WELLS[rows, columns + 4 * blocks.astype(int)]
        return wells


def _group(keys: list[NDArray]) -> NDArray[np.intp]:
    """A number for each different combination, in order of appearance."""
    groups = np.zeros(len(keys[0]), dtype=np.intp)
    for key in keys:
        places, distinct = pd.factorize(key)
        groups = pd.factorize(groups * len(distinct) + places)[0]
    return groups


def _repeats(groups: NDArray[np.intp]) -> bool:
    return bool(groups.max() + 1 < len(groups))
