"""Read a table with a curve in each row. One with a curve in each column is turned first."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tailwright.columns.naming import quote
from tailwright.data.plates.blocks import Block, Texts, Times, as_wells
from tailwright.data.plates.lexicon import Codes
from tailwright.data.plates.notes import Notes
from tailwright.data.plates.options import Options
from tailwright.data.plates.phrases import (
    BESIDE_NAME,
    CHANNEL_NAME,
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
from tailwright.data.plates.time_columns import choose_times
from tailwright.errors import DataError

type Places = NDArray[np.intp]


@dataclass(frozen=True)
class Series:
    """Rows are curves or lanes, which describe the reads: their time, cycle, temperature or channel."""

    sheet: Sheet
    layout: str
    top: int
    bottom: int
    cells: Codes
    rows: Places
    """For each cell, its row of the sheet."""
    names: Texts
    """For each row, the curve's name, or "" for a lane."""
    first: int
    """The first column that may hold readings."""
    doubtful: bool = False

    @property
    def curves(self) -> Places:
        return np.flatnonzero(self.names != "")

    @property
    def lanes(self) -> Places:
        return np.flatnonzero(self.names == "")

    def label(self, lane: int) -> str:
        """A lane's name stands before its entries, and may be spread over two cells: "Time", "[s]"."""
        words, cells = self.sheet.words, self.cells[lane, : self.first + 4]
        entries = words.is_time(cells) & (np.arange(len(cells)) >= self.first)
        cells = cells[: np.argmax(np.append(entries, True))]
        named = np.flatnonzero(words.time_name[cells])
        return " ".join(words.text[cells[named[0] :] if len(named) else cells[: self.first]]).strip()

    def blocks(self, options: Options, notes: Notes) -> Iterator[Block]:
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

    def _time_lanes(self, filled: Places, options: Options) -> list[int]:
        words = self.sheet.words
        if chosen := [
            lane for lane in self.lanes if self.label(lane).casefold() == (options.time or "?").casefold()
        ]:
            return chosen
        lanes = []
        for lane in self.lanes:
            cells = self.cells[lane, filled]
            has_name = words.time_name[self.cells[lane, : filled[0]]].any()
            if words.mostly(words.moment, cells) or (has_name and words.mostly(words.number, cells)):
                lanes.append(int(lane))
        return lanes or [int(lane) for lane in self.lanes if self._counts_time(lane, filled)][:1]

    def _counts_time(self, lane: int, filled: Places) -> bool:
        """Rising numbers with no name, unless they count the reads or are wavelengths."""
        words, cells = self.sheet.words, self.cells[lane, filled]
        steps = np.diff(words.amount[cells])
        return bool(
            is_named(f"|(?:.* )?(?:{WELL_NAME}|sample|name)", self.label(lane))
            and len(steps)
            and (steps > 0).all()
            and (steps != 1).any()
            and not all(is_named(WAVELENGTH, text) for text in words.text[cells])
        )

    def _timed(self, lanes: list[int], filled: Places, notes: Notes) -> Iterator[Block]:
        words, curves = self.sheet.words, self.curves
        by_label: dict[str, list[int]] = {}
        for lane in lanes:
            by_label.setdefault(re.sub(r"\.[0-9]+$", "", self.label(lane)), []).append(lane)
        # Where each curve has times of its own, they stand on the same side of it as the first curve's.
        own = {
            label: np.array(alike)[
                (np.searchsorted(alike, curves) - (alike[0] < curves[0])).clip(0, len(alike) - 1)
            ]
            for label, alike in by_label.items()
        }
        timed = words.is_time(self.cells[lanes]).any(axis=0) & (np.arange(self.cells.shape[1]) >= self.first)
        holds_readings = (~words.missing[self.cells[curves]]).any(axis=0)
        for column in filled[~timed[filled]]:
            name = words.text[self.cells[self.lanes, column]]
            is_inside = timed[:column].any() and timed[column:].any()
            if (
                is_inside
                or (timed[:column].any() and not any(name))
                or re.match("[0-9]", name[self.lanes == lanes[0]][0])
            ):
                raise DataError(
                    f"There are readings without a time that can be read at {self._place(column)}. "
                    "Fill in the time as its neighbours have it, or remove the readings."
                )
            notes.add("Skipped numbers that have no time", self._place(column))
        if (fillers := np.count_nonzero(timed & ~holds_readings)) and self.layout == "wells across":
            span = self.rows[0, timed & ~holds_readings]
            notes.add(
                "Skipped filler lines, with a time but no readings", self.sheet.name_span(span[0], span[-1])
            )
        elif fillers:
            notes.add("Skipped times that have no readings", self.sheet.name_span(self.top, self.bottom))
        columns = np.flatnonzero(timed & holds_readings)
        if not len(columns):
            return
        candidates = [Times(label, self.cells[rows[:, None], columns].ravel()) for label, rows in own.items()]
        block = self._block(columns, choose_times(self.sheet, candidates))
        yield from self._split(block, columns, lanes, notes)

    def _untimed(self, filled: Places, options: Options, notes: Notes) -> Iterator[Block]:
        words = self.sheet.words
        is_down = self.layout == "wells down"
        names = words.text[self.cells[self.lanes[-1], filled]].tolist() if is_down and len(self.lanes) else []
        measured = [
            (column, name)
            for column, name in zip(filled, names, strict=False)
            if (
                name.casefold() == options.response.casefold()
                if options.response
                else is_named(RESPONSE_NAME, name)
            )
        ]
        is_counted = len(names) > 1 and all(
            not name or split_counter(name)[0] or is_named("t?[0-9]+", name) for name in names[1:]
        )
        if (
            measured
            and (len(measured) > 1 or not is_counted)
            and len({name for _, name in measured}) == len(measured)
        ):
            for column, name in measured:
                block = replace(self._block(np.array([column])), channel=name)
                yield from self._split(block, np.array([column]), None, notes)
        elif not any(names) or is_counted or len(measured) > 1 or self._is_counted(filled):
            columns = np.arange(filled[0], filled[-1] + 1)
            yield from self._split(self._block(columns), columns, [], notes)

    def _is_counted(self, filled: Places) -> bool:
        amounts = self.sheet.words.amount[self.cells[self.lanes[:, None], filled]]
        return len(filled) > 1 and bool((np.diff(amounts) == 1).all(axis=1).any())

    def _block(self, columns: Places, times: Times | None = None) -> Block:
        chosen = (self.curves[:, None], columns)
        return Block(
            self.sheet,
            self.layout,
            self.top,
            self.bottom,
            as_wells(self.names[self.curves]).repeat(len(columns)),
            self.cells[chosen].ravel(),
            self.rows[chosen].ravel(),
            np.tile(np.arange(len(columns)), len(self.curves)),
            times,
            doubtful=self.doubtful,
        )

    def _split(
        self, block: Block, columns: Places, timing: list[int] | None, notes: Notes
    ) -> Iterator[Block]:
        """By the plates and channels that a lane gives for each read, or a column for each curve."""
        words, curves = self.sheet.words, self.curves
        marks: dict[str, Texts] = {}
        for lane in [] if timing is None else self.lanes:
            label, cells = self.label(lane), self.cells[lane, columns]
            texts = words.text[cells]
            if timing and lane in timing:
                if words.mostly(words.stamp, cells) or words.mostly(words.number, cells):
                    continue
                texts = np.array([split_time(text)[1] for text in texts], dtype=object)
            if is_named(PLATE_NAME, label):
                marks[PLATE_NAME] = np.tile(texts, len(curves))
            elif is_named(CHANNEL_NAME, label) or (
                not words.number[cells].any() and is_like_channel(texts[0]) and all(texts)
            ):
                places, distinct = pd.factorize(texts)
                # "Raw Data (600) 12" is the twelfth read, not the twelfth channel.
                names = [
                    trimmed(re.sub(r"(?<=\)) +[0-9]+$", "", split_counter(text)[1])) for text in distinct
                ]
                marks[CHANNEL_NAME] = np.tile(np.array(names, dtype=object)[places], len(curves))
            elif (
                not is_named(BESIDE_NAME, label)
                and label
                and self.layout == "wells across"
                and cells.any()
                and lane not in (timing or [])
            ):
                notes.add("Skipped columns that are not wells", f"{quote(label)} of {self.sheet.grid.source}")
        for lane in self.lanes:
            for column, name in enumerate(words.text[self.cells[lane, : columns[0]]]):
                for role in (PLATE_NAME, CHANNEL_NAME):
                    if name and role not in marks and is_named(role, name) and self._describes_curves(column):
                        marks[role] = words.text[self.cells[curves, column]].repeat(len(columns))
        yield from block.split(marks.get(PLATE_NAME), marks.get(CHANNEL_NAME))

    def _describes_curves(self, column: int) -> bool:
        return column != self.first - 1 and bool(self.cells[self.curves, column].any())

    def _place(self, column: int) -> str:
        if self.layout == "wells across":
            return self.sheet.grid.name_rows([self.rows[0, column]])
        return f"column {column + 1} of {self.sheet.name_span(self.top, self.bottom)}"
