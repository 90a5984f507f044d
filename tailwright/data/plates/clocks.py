"""Find the times of one run and turn them, however they are spelled, into hours."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tailwright.data.columns.dates import DATE_NAME, stamps_from_text
from tailwright.data.columns.times import TWO_PART_CLOCK, duration_hours, spreadsheet_hours
from tailwright.data.plates.blocks import Block, Times
from tailwright.data.plates.options import PlateOptions
from tailwright.data.plates.phrases import CLOCK, LETTERED_TIME, TWELVE_HOUR, is_named, unit_hours, unit_in
from tailwright.data.plates.sheets import Sheet
from tailwright.errors import DataError, Option
from tailwright.naming import join_words, quote, quoted_option

type Hours = NDArray[np.float64]

# Times beyond this count from a calendar's origin, as a spreadsheet's day numbers do.
HOURS_OF_A_DATE = 200_000
LATEST_START = 4
SPREADSHEET_YEAR = re.compile("1899|1900|1904")
TIME_OF_DAY_NAME = r"(?:clock |read )?time(?: of day)?:?|clock|uhrzeit|zeit|heure|hora|"


def choose_times(sheet: Sheet, candidates: list[Times]) -> Times:
    """Elapsed times with a unit, else time stamps (perhaps a date beside a time of day), else any."""
    words = sheet.words
    if len(candidates) == 1:
        return candidates[0]
    dates = [times for times in candidates if words.mostly(words.stamp, times.cells)]
    stamps = [times for times in dates if ":" in words.text[times.cells[words.stamp[times.cells]][0]]]
    elapsed = [times for times in candidates if all(times is not date for date in dates)]
    clocks = [times for times in elapsed if dates and not stamps and _is_time_of_day(sheet, times)]
    if clocks:
        stamps = [Times(f"{dates[0].label} and {clocks[0].label}", clocks[0].cells, dates[0].cells)]
        elapsed = [times for times in elapsed if times is not clocks[0]]
    varying = [times for times in elapsed if (times.cells != times.cells[0]).any()]
    with_unit = [t for t in varying if unit_in(t.label) or words.mostly(words.moment, t.cells)]
    if stamps and not with_unit:
        return stamps[0]
    rivals = with_unit or varying or dates or elapsed
    finest = max(rivals, key=lambda times: len(pd.unique(times.cells)))
    for other in varying or rivals:
        pairs = finest.cells.astype(np.int64) * len(words.text) + other.cells
        if len(pd.unique(pairs)) > len(pd.unique(finest.cells)):
            raise DataError(
                t"Which of {join_words([quote(times.label) for times in varying or rivals])} in {sheet.grid.source} is "
                t"the time since the start? Name it, as in {quoted_option('time', finest.label)}."
            )
    return finest


def _is_time_of_day(sheet: Sheet, times: Times) -> bool:
    texts = sheet.words.text[pd.unique(times.cells[times.cells > 0])]
    pattern = f"(?=(?:[01]?[0-9]|2[0-3]):)(?:{CLOCK})"
    return is_named(TIME_OF_DAY_NAME, times.label) and all(is_named(pattern, text) for text in texts)


def column_hours(block: Block, times: Times, options: PlateOptions) -> Hours:
    """The elapsed hours of each cell, with NaN where its time cannot be read."""
    words = block.sheet.words
    if not words.mostly(words.moment, times.cells):
        return _counted_hours(block, times, options)
    # Midnights are counted along each well, and most wells share their times.
    hours = np.empty(len(block.cells))
    known: dict[bytes, Hours] = {}
    for run in pd.Series(hours).groupby(pd.factorize(block.wells)[0]).indices.values():
        cells = times.cells[run]
        if cells.tobytes() not in known:
            texts = np.where(words.stamp[cells] | words.number[cells], words.text[cells], words.time[cells])
            started = block.heading.clock
            known[cells.tobytes()] = spelled_hours(texts.tolist(), times.label, block.sheet, options, started)
        hours[run] = known[cells.tobytes()]
    return hours


def _counted_hours(block: Block, times: Times, options: PlateOptions) -> Hours:
    words = block.sheet.words
    numbers = words.decimals[options.decimal or block.sheet.decimal_mark(times.cells)].values[times.cells]
    unit = unit_in(times.label) or unit_hours(options.time_unit or "")
    for code in pd.unique(times.cells[np.isnan(numbers)]):
        if is_named(LETTERED_TIME, text := words.text[code]):
            numbers[times.cells == code] = float(text[1:].strip("_"))
            unit = unit_hours(text[0]) or unit
    if not unit and DATE_NAME.search(times.label) and not (numbers > 32).any():
        raise DataError(t"The dates in {block.sheet.grid.source} have no year. Write them as in 2024-02-13.")
    if not unit:
        return plain_hours(numbers, block.sheet.grid.source)
    start = np.fmin.reduce(numbers)
    return (numbers - start if start * unit > HOURS_OF_A_DATE else numbers) * unit


def plain_hours(numbers: Hours, source: str) -> Hours:
    """Without a unit only zero is a time: 0, 2, 4 are as likely to be minutes or days as hours."""
    if np.nan_to_num(numbers).any():
        raise DataError(
            t"The times in {source} run from {np.nanmin(numbers):g} to {np.nanmax(numbers):g} and have no unit. "
            t'Give {Option("time_unit", "s")}, "min", "h" or "d".'
        )
    return numbers


def spelled_hours(
    texts: Sequence[str], label: str, sheet: Sheet, options: PlateOptions, started: str = ""
) -> Hours:
    """Durations or times of day, in the order of the reads. `started` is the time of day in the heading."""
    hours = np.array([0.0 if text == "0" else _hours(text) for text in texts])
    known = ~np.isnan(hours)
    if past_a_day := [at for at in np.flatnonzero(~known).tolist() if SPREADSHEET_YEAR.search(texts[at])]:
        dated = pd.Series([texts[at] for at in past_a_day], dtype="str")
        either = [spreadsheet_hours(stamps_from_text(dated, order)) for order in ("dmy", "mdy")]
        hours[past_a_day], known[past_a_day] = np.fmin(*either), True
    two_part = np.array([is_named(TWO_PART_CLOCK, text) for text in texts])
    if two_part.any():
        stated = unit_in(label) or unit_hours(options.time_unit or "") or options.time_unit == "clock"
        hours[two_part] *= stated or _two_part_unit(hours, two_part, texts, sheet)
    spelled = np.array(texts)[known]
    if len(spelled) > 1 and hours[known].max() < 24 and all(is_named(CLOCK, text) for text in spelled):
        is_clock = options.time_unit == "clock" or is_named(".*(?:clock|of day|uhrzeit).*", label)
        is_clock |= any(is_named(TWELVE_HOUR, text) for text in texts)
        hours[known] = _over_midnights(hours[known], is_clock, started, sheet, options)
    return hours


def _hours(text: str) -> float:
    if is_named(TWELVE_HOUR, text):
        parts = [float(part) for part in re.findall(r"[0-9]+(?:\.[0-9]+)?", text)]
        return parts[0] % 12 + 12 * ("p" in text.lower()) + parts[1] / 60 + sum(parts[2:]) / 3600
    return duration_hours(f"{text}:00" if is_named(TWO_PART_CLOCK, text) else text)


def _two_part_unit(hours: Hours, two_part: NDArray, texts: Sequence[str], sheet: Sheet) -> float:
    """The hours in the first part of "12:30", where neither a name nor an option states them."""
    others = hours[~two_part & ~np.isnan(hours)]
    if len(others) and two_part[0] and 1 <= others.min() < hours[two_part].max() < 60:
        return 1 / 60  # 59:30 is followed by 1:00:00.
    if len(others) and (np.diff(hours[~np.isnan(hours)]) > 0).all():
        return 1.0
    if len(hours) > 1 and _settings_give_seconds(sheet, 60 * hours[-1], 60 * (hours[1] - hours[0])):
        return 1 / 60
    if not hours[two_part].any() or (-23.99 < np.diff(hours).min(initial=0) < -12 and hours.max() < 24):
        return 1.0
    text = next(text for text, value in zip(texts, hours * two_part, strict=True) if value > 0)
    raise DataError(
        t"{sheet.grid.source} has times such as {quote(text)}, which could be hours and minutes or minutes and "
        t"seconds. Give {Option('time_unit', 'h')} for the first or {Option('time_unit', 'min')} for the second."
    )


def _settings_give_seconds(sheet: Sheet, length: float, step: float) -> bool:
    """A line of kinetic settings gives the run's length and then its interval, both in seconds."""
    codes, amounts = sheet.grid.codes, sheet.words.amount
    settings = amounts[codes[sheet.words.named("kinetic")[codes].any(axis=1)]]
    return bool(((settings[:, :-1] >= round(length)) & (settings[:, 1:] == round(step))).any())


def _over_midnights(hours: Hours, is_clock: bool, started: str, sheet: Sheet, options: PlateOptions) -> Hours:
    """Times of day, and durations that a spreadsheet shows without their days, start again at 0:00."""
    wraps = np.diff(hours) < 0
    unwrapped = hours + 24 * np.append(0, np.cumsum(wraps))
    if (wraps.any() or is_clock) and np.diff(unwrapped).max() > 12:
        if not is_clock and not (hours.min() > LATEST_START and options.time_unit is None):
            return hours  # Merely out of order.
        raise DataError(
            t"The times of day in {sheet.grid.source} do not show how many days lie between the reads. "
            t"Add their dates, or write the hours since the start."
        )
    is_doubtful = hours[0] > max(LATEST_START, 4 * np.median(np.diff(unwrapped))) and not options.time_unit
    if is_doubtful and not (is_clock or wraps.any() or 0 <= hours[0] - _hours(started) < 1):
        raise DataError(
            t"The times in {sheet.grid.source} start at {hours[0]:.3g} h. Give {Option('time_unit', 'clock')} if "
            t"they are times of day, or {Option('time_unit', 'h')} if they count from the start."
        )
    return unwrapped - unwrapped[0] if is_clock or is_doubtful else unwrapped
