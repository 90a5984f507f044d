"""Give every reading its hours, from the best source that all the blocks of its plate have."""

import re
from collections.abc import Callable
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tailwright.data.columns.dates import Stamps, doubtful_order, possible_stamps, span_notes
from tailwright.data.columns.parsing import NUMBER
from tailwright.data.columns.times import HOUR
from tailwright.data.plates.blocks import Block, Texts
from tailwright.data.plates.clocks import SPREADSHEET_YEAR, Hours, column_hours, plain_hours, spelled_hours
from tailwright.data.plates.notes import Notes
from tailwright.data.plates.options import PlateOptions
from tailwright.data.plates.phrases import CLOCK, is_named, unit_hours
from tailwright.data.plates.plate_names import NAME_THE_PLATES, Name, Placed
from tailwright.errors import DataError, Option
from tailwright.naming import natural_order, quote

# Reads closer than this, in hours, that nothing names as one plate are more likely of several.
SAME_SESSION = 0.75


class Calendar:
    """Reads all the time stamps together, since any one of them may show whether the day comes first."""

    def __init__(self, placed: list[Placed], order: str | None) -> None:
        self._placed, self._order = placed, order
        self._used: list[Stamps] = []

    def hours(self, texts: Texts | list[str], source: str) -> Hours:
        """Since the earliest of these."""
        places, distinct = pd.factorize(np.asarray(texts, dtype=object))
        ways = {order: stamps.reindex(distinct).to_numpy() for order, stamps in self._stamps.items()}
        first, *others = (((way - np.fmin.reduce(way)) / HOUR).round(9) for way in ways.values())
        if not all(np.array_equal(first, other, equal_nan=True) for other in others):
            dates = pd.Series(distinct)
            raise doubtful_order(ways, dates, lambda at: t"{source} holds {quote(dates[at])}")
        self._used += [] if others else ways.values()
        return first[places]

    def notes(self) -> list[str]:
        return span_notes("The dates", np.concatenate(self._used)) if self._used else []

    @cached_property
    def _stamps(self) -> dict[str, pd.Series]:
        """Each text's time stamp, in each order in which the dates can be read."""
        texts = [text for each in self._placed for text in (_stamp(each), each.name.date)]
        texts += [Name.of(each.stated_time).date for each in self._placed if each.stated_time]
        columns = [pd.unique(_column_stamps(each.block)) for each in self._placed if _has_stamps(each.block)]
        distinct = pd.unique(np.concatenate([np.array(texts, dtype=object), *columns]))
        tidy = pd.Series(distinct, dtype="str").str.replace(r"(?i)([ap])\.m\.", r"\1m", regex=True)
        return {order: pd.Series(way, distinct) for order, way in possible_stamps(tidy, self._order).items()}


def plate_hours(placed: list[Placed], calendar: Calendar, options: PlateOptions, notes: Notes) -> list[Hours]:
    """For the blocks of one plate, the hours of each cell."""
    blocks = [each.block for each in placed]
    if all(map(_has_stamps, blocks)):
        stamps = [_column_stamps(block) for block in blocks]
        hours = calendar.hours(np.concatenate(stamps), blocks[0].sheet.grid.source)
        notes.append("Counted the hours from each plate's first time stamp.")
        return np.split(hours, np.cumsum([len(each) for each in stamps])[:-1])
    if all(block.times is None and not block.is_series for block in blocks):
        starts = SingleReads(placed, calendar, options, notes).hours()
        return [np.full(len(block.cells), start) for block, start in zip(blocks, starts, strict=True)]
    return _end_to_end(placed, [_run_hours(block, options, notes) for block in blocks], calendar, notes)


def _stamp(each: Placed) -> str:
    heading = each.block.heading
    if heading.date:
        return f"{heading.date} {heading.clock}".strip()
    is_clock = each.name.date and ":" not in each.name.date and is_named(CLOCK, heading.time)
    return f"{each.name.date} {heading.time}" if is_clock else ""


def _has_stamps(block: Block) -> bool:
    words, times = block.sheet.words, block.times
    if times is None or times.dates is not None:
        return times is not None
    stamps = times.cells[words.stamp[times.cells]]
    return words.mostly(words.stamp, times.cells) and not SPREADSHEET_YEAR.search(words.text[stamps[0]])


def _column_stamps(block: Block) -> Texts:
    assert block.times is not None
    text, times = block.sheet.words.text, block.times
    return text[times.cells] if times.dates is None else text[times.dates] + " " + text[times.cells]


def _run_hours(block: Block, options: PlateOptions, notes: Notes, reads: NDArray | None = None) -> Hours:
    """By its own times or, failing those, by counting its `reads`."""
    if block.times is not None:
        return column_hours(block, block.times, options)
    if options.interval is None:
        otherwise = " If not, put each read's time in its file's name, as in N1_24h.txt."
        raise DataError(
            t"Found no times for the reads at {block.place}. If they are evenly spaced, give the time between "
            t"them, as in {Option('interval', '10min')}.{'' if block.is_series else otherwise}"
        )
    notes.add(f"Spaced reads without times {options.interval:.4g} h apart", block.sheet.grid.source)
    return options.interval * (block.reads if reads is None else reads).astype(np.float64)


def _end_to_end(placed: list[Placed], runs: list[Hours], calendar: Calendar, notes: Notes) -> list[Hours]:
    """A run that was restarted counts from zero again, and its heading says when."""
    if len(runs) == 1 or len({each.block.wells[0] for each in placed}) == len(placed):
        return runs
    spans = sorted({(np.fmin.reduce(run), np.fmax.reduce(run)) for run in runs})
    if all(earlier[1] <= later[0] for earlier, later in pairwise(spans)) and len(spans) > 1:
        return runs
    stamps = [_stamp(each) for each in placed]
    if all(":" in stamp for stamp in stamps) and len(set(stamps)) > 1:
        starts = calendar.hours(stamps, placed[0].block.sheet.grid.source)
        notes.add("Joined runs of one plate by the times at which they started", placed[0].plate)
        return [run + start for run, start in zip(runs, starts, strict=True)]
    firsts = [each.block for each in placed if each.block.wells[0] == placed[0].block.wells[0]]
    if len(firsts) > 1:
        raise DataError(
            t"Plate {placed[0].plate} has runs whose times overlap, at {firsts[0].place} and {firsts[1].place}. "
            t"If they are different plates, name them apart or give {Option('pattern')}; if one continues the other, "
            t"give it the hours since the first began."
        )
    return runs


class SingleReads:
    """The reads of one plate that are each a block of their own."""

    def __init__(self, placed: list[Placed], calendar: Calendar, options: PlateOptions, notes: Notes) -> None:
        self.placed, self.calendar, self.options, self.notes = placed, calendar, options, notes
        self.sheet = placed[0].block.sheet

    def hours(self) -> Hours:
        placed = self.placed
        headings = [each.block.heading for each in placed]
        stamps = [_stamp(each) for each in placed]
        in_one_sheet = all(each.block.sheet is self.sheet for each in placed) and len(placed) > 1
        # Across files, "9:30:00" in a heading is more likely the time of day than a duration.
        durations = [h.time if in_one_sheet or not is_named(CLOCK, h.time) else "" for h in headings]
        sources: list[tuple[list[str], Callable[[list[str]], Hours]]] = [
            ([each.stated_time for each in placed], self._stated),
            (durations, self._durations),
            ([stamp if ":" in stamp else "" for stamp in stamps], self._stamps),
            ([each.name.time for each in placed], self._named),
            (stamps, self._stamps),
            ([each.name.date for each in placed], self._named),
            ([h.time or (h.clock if in_one_sheet else "") for h in headings], self._durations),
        ]
        complete = [(texts, read) for texts, read in sources if all(texts)]
        wells = [each.block.wells[0] for each in placed]
        telling = [pair for pair in complete if len(set(zip(pair[0], wells, strict=True))) == len(placed)]
        # Failing those, two reads share a time, which is reported with their cells.
        for texts, read in telling or [(texts, read) for texts, read in complete if len(set(texts)) > 1]:
            return read(texts)
        return self._evenly([texts for texts, _ in sources], wells)

    def _evenly(self, sources: list[list[str]], wells: list[str]) -> Hours:
        if len(set(wells)) == len(wells) and len({each.block.sheet for each in self.placed}) == 1:
            self.notes.add("Put a plate's only read, which has no time, at 0 h", self.placed[0].plate)
            return np.zeros(len(wells))
        fullest = max(sources, key=lambda texts: len(set(texts) - {""}))
        if len(set(fullest) - {""}) > 1 and self.options.interval is None:
            untimed = [each.block for each, text in zip(self.placed, fullest, strict=True) if not text]
            raise DataError(
                t"Found no time for {untimed[0].place}, though the other reads of plate "
                t"{self.placed[0].plate} have one. Add it as they have it, or remove the read."
            )
        counters = [each.name.counter for each in self.placed]
        if all(map(str.isdigit, counters)) and len(set(counters)) == len(counters):
            reads = np.array(counters, dtype=float)
        else:
            files = [natural_order(str(each.block.sheet.file)) for each in self.placed]
            in_turn = pd.Series(wells).iloc[sorted(range(len(wells)), key=files.__getitem__)]
            reads = in_turn.groupby(in_turn).cumcount().sort_index().to_numpy()
        return _run_hours(self.placed[0].block, self.options, self.notes, reads - reads.min())

    def _stated(self, texts: list[str]) -> Hours:
        if not all(re.fullmatch(NUMBER, text) for text in texts):
            return self._named([Name.of(text).date or Name.of(text).time for text in texts])
        numbers, unit = np.array(texts, dtype=float), unit_hours(self.options.time_unit or "")
        return numbers * unit if unit else plain_hours(numbers, "the files' names")

    def _durations(self, texts: list[str]) -> Hours:
        return spelled_hours(texts, "", self.sheet, self.options, self.placed[0].block.heading.clock)

    def _named(self, texts: list[str]) -> Hours:
        self.notes.append("Took the times from the names of files, folders or sheets.")
        are_dates = all(Name.of(text).date for text in texts)
        return self.calendar.hours(texts, self.sheet.grid.source) if are_dates else self._durations(texts)

    def _stamps(self, texts: list[str]) -> Hours:
        hours = self.calendar.hours(texts, self.sheet.grid.source)
        self._check_sessions(hours)
        names = [each.name for each in self.placed]
        if all(name.time for name in names):
            nominal = self._durations([name.time for name in names])
            self._check_names(hours, nominal, 0)
            self.notes.append("Put each first read at the time in its name, and counted on by the stamps.")
            return hours + nominal[np.argmin(hours)]
        if all(dates := [name.date for name in names]) and len(set(dates)) > 1:
            self._check_names(hours, self.calendar.hours(dates, self.sheet.grid.source), 24)
        self.notes.append("Counted the hours from each plate's first time stamp.")
        return hours

    def _check_names(self, hours: Hours, nominal: Hours, slack: float) -> None:
        """Refuse time stamps that disagree with the names, as they do if they say when the files were exported."""
        if abs(np.ptp(hours) - np.ptp(nominal)) > slack + np.ptp(nominal) / 2 > 0:
            raise DataError(
                t"The reads of plate {self.placed[0].plate} span {np.ptp(hours):.4g} h by their time stamps but "
                t"{np.ptp(nominal):.4g} h by their names, as in {self.sheet.grid.source}. To use the names, give "
                t"{Option('pattern')} with a group for the time, such as '(?P<time>[0-9]+h)'; "
                t"to use the stamps, rename them."
            )

    def _check_sessions(self, hours: NDArray[np.float64]) -> None:
        order = np.argsort(hours)
        for earlier, later in pairwise(order):
            pair = self.placed[earlier], self.placed[later]
            are_apart = pair[0].block.sheet is not pair[1].block.sheet and pair[0].guessed and pair[1].guessed
            counts = [natural_order(each.name.counter) for each in pair]
            if are_apart and (hours[later] - hours[earlier] < SAME_SESSION or counts[1] < counts[0]):
                raise DataError(
                    t"{pair[0].block.sheet.grid.source} and {pair[1].block.sheet.grid.source} were read minutes "
                    t"apart or out of order, and nothing shows whether they are one plate. Name each sheet after "
                    t"its plate, or choose one with {Option('sheet')}. {NAME_THE_PLATES}"
                )
