"""Find the blocks of readings in a sheet, and give each its heading."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tailwright.data.plates.across import curves_across, wells_across
from tailwright.data.plates.blocks import Block, Heading, NotReadingsError, skipped
from tailwright.data.plates.down import curves_down, wells_apart, wells_down
from tailwright.data.plates.grids import GRID, bare_grids, labelled_grids
from tailwright.data.plates.headings import read_heading
from tailwright.data.plates.long import LongTable, find_long_header
from tailwright.data.plates.notes import Notes
from tailwright.data.plates.options import PlateOptions
from tailwright.data.plates.phrases import is_like_channel, is_named
from tailwright.data.plates.ranges import SAY_WHERE, blocks_in_ranges, names_ranges
from tailwright.data.plates.series import CurveTable
from tailwright.data.plates.sheets import Sheet
from tailwright.errors import Option

LINES_OF_HEADING = 100
MAP_TITLE = r".*\b(?:layout|map|design|concentrations?|dilutions?)\b.*"


class BlockSearch:
    """Each layout in turn looks at the rows that no other has taken."""

    def __init__(self, sheet: Sheet, options: PlateOptions, notes: Notes) -> None:
        self.sheet, self.options, self.notes = sheet, options, notes
        self.free = sheet.grid.lines >= (options.header or 0)
        self.blocks: list[Block] = []

    def run(self) -> list[Block]:
        sheet, options = self.sheet, self.options
        if names_ranges(options):
            self._take(blocks_in_ranges(sheet, options))
        elif (header := find_long_header(sheet, options)) is not None:
            self._take(LongTable(sheet, header, options, self.notes).blocks())
        else:
            self._grids(patch for patch in labelled_grids(sheet) if self.free[patch.top])
            if self._has_numbers_left():
                self._series(wells_apart(sheet, self.free))
                self._series(wells_across(sheet, self.free))
                self._series(wells_down(sheet, self.free))
            if self._has_numbers_left() and not self.blocks:
                self._series(curves_across(sheet, self.free, options.time))
                self._series(curves_down(sheet, self.free))
            if not self.blocks:
                self._grids(bare_grids(sheet, self.free))
        if not self.blocks:
            only = f": its only row is {sheet.grid.show(0)}" if len(self.free) == 1 else ""
            raise NotReadingsError(
                t"Found no plate readings in {sheet.grid.source}{only}. Name a long table's columns with "
                t"{Option('time')}, {Option('response')} and {Option('well')}, or give {Option('separator')}. "
                t"{SAY_WHERE}"
            )
        self._account_for_the_rest()
        taken = ~self.free & (sheet.grid.lines >= (options.header or 0))
        blocks = _with_headings(sheet, self.blocks, taken)
        maps = [block for block in blocks if not block.is_series and is_named(MAP_TITLE, block.heading.title)]
        if len(maps) < len(blocks):
            blocks = skipped(blocks, maps, "grids whose titles suggest a map", self.notes)
        return _with_channels(blocks)

    def _account_for_the_rest(self) -> None:
        """Numbers left over are reported, and refused if they are the rows of a damaged grid."""
        grid, words = self.sheet.grid, self.sheet.words
        values = words.value[grid.codes].sum(axis=1)
        are_numbers = (values > 2) & (2 * values > np.count_nonzero(grid.codes, axis=1))
        unread = np.flatnonzero(self.free & are_numbers)
        if not len(unread):
            return
        cells = grid.codes[unread]
        is_plain = (words.value[cells] | words.missing[cells] | (words.row[cells] >= 0)).all(axis=1)
        damaged = unread[is_plain]
        if (np.diff(damaged) == 1).any() and all(block.layout == GRID for block in self.blocks):
            remedy = "They do not make a grid like the others: restore its letters, numbers or rows."
            grid.refuse(damaged, "There are stray numbers on", remedy)
        self.notes.add("Skipped numbers outside the readings", grid.name_rows(unread))

    def _has_numbers_left(self) -> bool:
        return bool(self.sheet.words.value[self.sheet.grid.codes[self.free]].sum() > 1)

    def _take(self, blocks: Iterable[Block]) -> None:
        for block in list(blocks):
            self.blocks.append(block)
            self.free[block.top : block.bottom + 1] = False

    def _grids(self, grids: Iterable[Block]) -> None:
        words = self.sheet.words
        for block in list(grids):
            if words.mostly(words.value, block.cells):
                self._take([block])
            else:
                self.free[block.top : block.bottom + 1] = False
                self.notes.add("Skipped grids that hold no readings", self.sheet.grid.source)

    def _series(self, tables: Iterable[CurveTable]) -> None:
        self._take(block for table in list(tables) for block in table.blocks(self.options, self.notes))


def _with_headings(sheet: Sheet, blocks: list[Block], taken: NDArray[np.bool_]) -> list[Block]:
    """Read each block's heading. What it does not give is carried over from the block before."""
    headed: list[Block] = []
    before, start, top = Heading(), 0, -1
    lines: list[int] = []
    for block in sorted(blocks, key=lambda block: block.top):
        if block.top != top:
            above = range(max(start, block.top - LINES_OF_HEADING), block.top)
            lines = [row for row in above if not taken[row]]
        top, start = block.top, max(start, block.top)
        texts = [sheet.texts(row, block.columns) for row in lines]
        own = read_heading([*texts, *block.captions])
        if not own.date and len(blocks) == 1:
            below = range(block.bottom + 1, min(len(taken), block.bottom + LINES_OF_HEADING))
            footer = read_heading(sheet.texts(row) for row in below)
            own = replace(own, date=footer.date, clock=footer.clock)
        follows = bool(headed) and headed[-1].layout == block.layout
        when = own if own.time or own.date else before if follows else replace(before, time="")
        before = replace(when, plate=own.plate or before.plate, title=own.title or before.title)
        headed.append(replace(block, heading=before))
    return headed


def _with_channels(blocks: list[Block]) -> list[Block]:
    """A title is a channel if it tells blocks of one plate apart, or reads like one."""
    titles = Counter(plate for plate, _ in {(block.heading.plate, block.heading.title) for block in blocks})
    seen: Counter[tuple] = Counter()
    named = []
    for block in blocks:
        is_channel = titles[block.heading.plate] > 1 or is_like_channel(block.heading.title)
        channel = block.channel or (block.heading.title if is_channel else "")
        # Untitled tables of the same wells and times, and grids side by side, are known by their order.
        start = block.times.cells[0] if block.times and block.is_series else block.top
        key = (block.plate, channel, block.heading, block.wells[0], start, block.times is None)
        seen[key] += 1
        named.append((block, channel, key, seen[key]))
    return [
        replace(block, channel=f"{channel} #{order}".strip() if seen[key] > 1 else channel)
        for block, channel, key, order in named
    ]
