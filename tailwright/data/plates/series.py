"""Read a table with a curve in each row. One with a curve in each column is turned first."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

from tailwright.data.columns.times import duration_hours
from tailwright.data.plates.blocks import Block, Texts, Times, as_wells, grouped, leading
from tailwright.data.plates.clocks import choose_times
from tailwright.data.plates.lexicon import Codes
from tailwright.data.plates.notes import Notes
from tailwright.data.plates.options import PlateOptions
from tailwright.data.plates.phrases import (
    BESIDE_NAME,
    CHANNEL_NAME,
    LETTERED_TIME,
    MEAN_NAME,
    PLATE_NAME,
    RESPONSE_NAME,
    WAVELENGTH,
    WELL_NAME,
    is_like_channel,
    is_named,
    split_counter,
    split_time,
    trimmed,
)
from tailwright.data.plates.sheets import Sheet
from tailwright.data.tables.grid import Positions
from tailwright.errors import DataError, Message
from tailwright.naming import folded, quote

ACROSS = "wells across"


@dataclass(frozen=True)
class CurveTable:
    """Each row of `cells` is a curve or a lane. A lane gives each read's time, cycle, temperature or channel."""

    sheet: Sheet
    layout: str
    span: tuple[int, int]
    """The first and last rows that it takes from the sheet."""
    rows: Positions
    """The sheet's rows that hold its cells. They may include an earlier table's header."""
    names: Texts
    """For each row of `cells`, the curve's name, or "" for a lane."""
    first: int
    """The first column that may hold readings."""
    doubtful: bool = False

    @cached_property
    def cells(self) -> Codes:
        cells = self.sheet.grid.codes[self.rows]
        return cells.T if self.layout == ACROSS else cells

    @property
    def curves(self) -> Positions:
        return np.flatnonzero(self.names != "")

    @property
    def lanes(self) -> Positions:
        return np.flatnonzero(self.names == "")

    def label(self, lane: int) -> str:
        """A lane's name stands before its entries, and may be spread over two cells: "Time", "[s]"."""
        words, cells = self.sheet.words, self.cells[lane, : self.first + 4]
        entries = words.is_time(cells) & (np.arange(len(cells)) >= self.first)
        cells = cells[: leading(~entries)]
        named = np.flatnonzero(words.time_name[cells])
        return " ".join(words.text[cells[named[0] :] if len(named) else cells[: self.first]]).strip()

    def blocks(self, options: PlateOptions, notes: Notes) -> Iterator[Block]:
        words = self.sheet.words
        body = self.cells[self.curves]
        values = words.value[body].sum(axis=0)
        filled = np.flatnonzero((values > 0) & (2 * values >= (~words.missing[body]).sum(axis=0)))
        filled = filled[filled >= self.first]
        if not len(filled):
            return
        if lanes := self._time_lanes(filled, options):
            yield from self._timed(lanes, filled, notes)
        else:
            yield from self._untimed(filled, options, notes)

    def _time_lanes(self, filled: Positions, options: PlateOptions) -> list[int]:
        words = self.sheet.words
        if options.time and (
            chosen := [at for at in self.lanes if folded(self.label(at)) == folded(options.time)]
        ):
            return chosen
        lanes = []
        for lane in self.lanes:
            cells = self.cells[lane, filled]
            has_name = words.time_name[self.cells[lane, : filled[0]]].any()
            if words.mostly(words.moment, cells) or (has_name and words.mostly(words.number, cells)):
                lanes.append(int(lane))
        return lanes or [int(lane) for lane in self.lanes if self._counts_time(lane, filled)][:1]

    def _counts_time(self, lane: int, filled: Positions) -> bool:
        """Rising numbers with no name, unless they count the reads or are wavelengths."""
        words, cells = self.sheet.words, self.cells[lane, filled]
        texts = words.text[cells]
        is_lettered = all(is_named(LETTERED_TIME, text) for text in texts)
        steps = np.diff(
            [float(text[1:].strip("_")) for text in texts] if is_lettered else words.amount[cells]
        )
        return bool(
            is_named(f"|(?:.* )?(?:{WELL_NAME}|sample|name)", self.label(lane))
            and len(steps)
            and (steps > 0).all()
            and ((steps != 1).any() or texts[0][0] in "dD")
            and not all(is_named(WAVELENGTH, text) for text in texts)
        )

    def _timed(self, lanes: list[int], filled: Positions, notes: Notes) -> Iterator[Block]:
        words, curves = self.sheet.words, self.curves
        timed = words.is_time(self.cells[lanes]).any(axis=0)
        timed[filled] |= [is_named(LETTERED_TIME, text) for text in words.text[self.cells[lanes[0], filled]]]
        timed[: self.first] = False
        for column in filled[~timed[filled]]:
            self._pass_over(column, lanes[0], timed, notes)
        holds_readings = (~words.missing[self.cells[curves]]).any(axis=0)
        if len(fillers := np.flatnonzero(timed & ~holds_readings)):
            span = self.rows[fillers[[0, -1]]] if self.layout == ACROSS else self.span
            notes.add("Skipped filler, with a time but no readings", self.sheet.name_span(*span))
        if not len(columns := np.flatnonzero(timed & holds_readings)):
            return
        by_label = grouped(lanes, lambda lane: re.sub(r"\.[0-9]+$", "", self.label(lane)))
        candidates = []
        for label, alike in by_label.items():
            # Where each curve has times of its own, they stand on the same side of it as the first curve's.
            nearest = (np.searchsorted(alike, curves) - (alike[0] < curves[0])).clip(0, len(alike) - 1)
            candidates.append(Times(label, self.cells[np.array(alike)[nearest, None], columns].ravel()))
        block = self._block(columns, choose_times(self.sheet, candidates))
        marks = self._marks_of_reads(columns, lanes, notes)
        yield from self._split(block, columns, marks or self._stacked_channels(self.cells[lanes[0], columns]))

    def _stacked_channels(self, times: Codes) -> dict[str, Texts]:
        """Times that start again make another channel, which the lines above may name in turn."""
        sheet, words = self.sheet, self.sheet.words
        hours = np.fmin(words.amount[times], [duration_hours(text) for text in words.time[times]])
        starts = np.append(0, np.flatnonzero(np.diff(hours) < 0) + 1)
        could_be_clock = ":" in words.text[times[-1]] and 12 <= hours.max() < 24
        are_alike = len(times) >= 3 * len(starts) and len(set(np.diff([*starts, len(times)]))) == 1
        if (
            len(starts) == 1
            or could_be_clock
            or not are_alike
            or hours[starts].max() > hours[starts + 1].min()
        ):
            return {}
        above = takewhile(lambda cells: len(cells) == 1, map(sheet.texts, reversed(range(self.span[0]))))
        names = list(dict.fromkeys(title for [title] in above if not is_named(WELL_NAME, title)))[::-1]
        names = names if len(names) == len(starts) else [f"#{at + 1}" for at in range(len(starts))]
        return {CHANNEL_NAME: np.array(names, dtype=object).repeat(starts[1])}

    def _pass_over(self, column: int, lane: int, timed: NDArray[np.bool_], notes: Notes) -> None:
        """Numbers without a time are labels or summaries, unless they stand where a read would."""
        words = self.sheet.words
        is_unnamed = words.missing[self.cells[self.lanes, column]].all()
        is_mistyped = re.match(r".*\d|inf$", words.text[self.cells[lane, column]]) and self.layout == ACROSS
        is_mistyped = is_mistyped or words.text[self.cells[lane, column]][:1].isdigit()
        is_among_reads = timed[:column].any() and (is_unnamed or timed[column:].any())
        if is_mistyped or is_among_reads or (is_unnamed and self.layout == ACROSS):
            raise DataError(
                t"There are readings without a time that can be read at {self._place(column)}. "
                t"Fill in the time as its neighbours have it, or remove the readings."
            )
        notes.add("Skipped numbers that have no time", self._place(column))

    def _untimed(self, filled: Positions, options: PlateOptions, notes: Notes) -> Iterator[Block]:
        """Columns named as measurements are one read each; numbered or unnamed ones make a run."""
        has_header = self.layout != ACROSS and len(self.lanes) > 0
        header = self.sheet.words.text[self.cells[self.lanes[-1]]] if has_header else None
        names = {at: "" if header is None else header[at] for at in filled}
        has_spots = any(is_named("[0-9]+;[0-9]+", name) for name in names.values())  # several reads in a well
        wanted = (
            re.escape(options.response) if options.response else MEAN_NAME if has_spots else RESPONSE_NAME
        )
        measured = {at: name for at, name in names.items() if is_named(wanted, name)}
        names = {at: name for at, name in names.items() if not is_named(BESIDE_NAME, name)}
        later = list(names.values())[1:]
        is_counted = bool(later) and all(
            is_named("|t?[0-9]+", name) or split_counter(name)[0] for name in later
        )
        are_distinct = len(set(measured.values())) == len(measured)
        if measured and are_distinct and (len(measured) > 1 or not is_counted):
            for at, name in measured.items():
                column = np.array([at])
                yield from self._split(replace(self._block(column), channel=name), column, {})
            return
        steps = np.diff(self.sheet.words.amount[self.cells[self.lanes[:, None], filled]])
        is_counted |= steps.size > 0 and (steps == 1).all(axis=1).any()
        if names and (is_counted or not any(names.values()) or not are_distinct):
            columns = np.arange(min(names), max(names) + 1)
            yield from self._split(self._block(columns), columns, self._marks_of_reads(columns, [], notes))

    def _block(self, columns: Positions, times: Times | None = None) -> Block:
        curves = self.curves[:, None]
        wells, cells = as_wells(self.names[self.curves])[:, None], self.cells[curves, columns]
        arrays = (
            wells,
            cells,
            self.rows[columns if self.layout == ACROSS else curves],
            np.arange(len(columns)),
        )
        return Block.of(self.sheet, self.layout, self.span, *arrays, times=times, doubtful=self.doubtful)

    def _marks_of_reads(self, columns: Positions, timing: list[int], notes: Notes) -> dict[str, Texts]:
        """The plate and channel of each read, where a lane gives them."""
        words, marks = self.sheet.words, {}
        for lane in self.lanes:
            label, cells = self.label(lane), self.cells[lane, columns]
            texts = words.text[cells]
            if lane in timing:
                texts = np.array([split_time(text)[1] for text in texts], dtype=object)
            names_channels = not words.number[cells].any() and is_like_channel(texts[0]) and all(texts)
            if is_named(PLATE_NAME, label):
                marks[PLATE_NAME] = texts
            elif is_named(CHANNEL_NAME, label) or names_channels:
                marks[CHANNEL_NAME] = np.array([_uncounted(text) for text in texts], dtype=object)
            elif (
                self.layout == ACROSS
                and lane not in timing
                and cells.any()
                and not is_named(BESIDE_NAME, label)
            ):
                name = quote(label) if label else f"column {lane + 1}"
                notes.add("Skipped columns that are not wells", f"{name} of {self.sheet.grid.source}")
        return marks

    def _split(self, block: Block, columns: Positions, of_reads: dict[str, Texts]) -> Iterator[Block]:
        """By the plates and channels given for each read, or in a column for each curve."""
        text, curves = self.sheet.words.text, self.curves
        marks = {role: np.tile(texts, len(curves)) for role, texts in of_reads.items()}
        for (_, column), name in np.ndenumerate(text[self.cells[self.lanes, : columns[0]]]):
            for role in {PLATE_NAME, CHANNEL_NAME} - set(marks):
                if is_named(role, name) and column != self.first - 1 and self.cells[curves, column].any():
                    marks[role] = text[self.cells[curves, column]].repeat(len(columns))
        yield from block.split(marks.get(PLATE_NAME), marks.get(CHANNEL_NAME))

    def _place(self, column: int) -> str:
        if self.layout == ACROSS:
            return self.sheet.grid.name_rows([self.rows[column]])
        return Message(t"column {column + 1} of {self.sheet.name_span(*self.span)}")


def _uncounted(channel: str) -> str:
    """The 12 of "Raw Data (600) 12" counts the reads, not the channels."""
    return trimmed(re.sub(r"(?<=\)) +[0-9]+$", "", split_counter(channel)[1]))
