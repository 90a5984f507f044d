"""Find tables with a column for each curve and a row for each read."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from tailwright.data.plates.blocks import Texts, leading
from tailwright.data.plates.phrases import BESIDE_NAME, CHANNEL_NAME, PLATE_NAME, is_named
from tailwright.data.plates.series import ACROSS, CurveTable
from tailwright.data.plates.sheets import Sheet

MOST_HEADER_LINES = 5
BLANK_NAME = r"(?:blank|blk|control|ctrl|water|medium).*"
NO_CURVE_NAME = f"{BESIDE_NAME}|{PLATE_NAME}|{CHANNEL_NAME}"


def wells_across(sheet: Sheet, free: NDArray[np.bool_]) -> Iterator[CurveTable]:
    codes, words = sheet.grid.codes, sheet.words
    counts = words.is_well[codes].sum(axis=1)
    has_wells = free & (counts >= 2) & (2 * counts > words.value[codes].sum(axis=1))
    headers = [row for row in np.flatnonzero(has_wells).tolist() if _heads_wells(sheet, row)]
    for header, limit in pairwise([*headers, len(codes)]):
        texts, names = words.text[codes[header]], words.well[codes[header]]
        is_blank = (names == "") & [is_named(BLANK_NAME, text) for text in texts]
        yield from _table(sheet, header, limit, free, np.where(is_blank, texts, names), doubtful=False)


def curves_across(sheet: Sheet, free: NDArray[np.bool_], time: str | None) -> Iterator[CurveTable]:
    """Curves with any names, or numbers, beside a column of times."""
    codes, words = sheet.grid.codes, sheet.words
    is_time = words.time_name if time is None else words.time_name | words.named(time)
    candidates = np.argwhere(is_time[codes] & (free & ~words.moment[codes].any(axis=1))[:, None]).tolist()
    headers = {
        row for row, column in candidates if words.is_time(codes[row + 1 : row + 4, column]).sum() >= 2
    }
    for header, limit in pairwise([*sorted(headers), len(codes)]):
        texts = words.text[codes[header]]
        is_beside = is_time[codes[header]] | [is_named(NO_CURVE_NAME, text) for text in texts]
        names, is_numbered = np.where(is_beside, "", texts), words.number[codes[header]].sum() >= 6
        yield from _table(sheet, header, limit, free, names, doubtful=not is_numbered)


def _heads_wells(sheet: Sheet, row: int) -> bool:
    words, cells, below = sheet.words, sheet.grid.codes[row], sheet.grid.codes[row + 1 : row + 3]
    # Times such as T24 and D3 look like wells, but then the wells run down beneath them.
    if len(below) == 2 and (words.is_well[below].all(axis=0) & (below[0] != below[1])).any():
        return False
    # Two strains called K12 and B4 look like wells too, so few of the other names may be unusual.
    others = words.text[cells[~words.is_well[cells] & ~words.time_name[cells]]]
    usual = f"|{NO_CURVE_NAME}|{BLANK_NAME}|well|remarks?|comments?|notes?"
    return bool(4 * sum(not is_named(usual, text) for text in others) <= words.is_well[cells].sum())


def _table(
    sheet: Sheet, header: int, limit: int, free: NDArray[np.bool_], names: Texts, *, doubtful: bool
) -> Iterator[CurveTable]:
    grid, words = sheet.grid, sheet.words
    limit = header + leading(free[header:limit])
    body = grid.codes[header + 1 : limit]
    named = np.flatnonzero(names != "")
    holds_values = words.value[body[:, named]].any(axis=1)
    if not holds_values[:MOST_HEADER_LINES].any():
        return
    end = header + 1 + _length(sheet, body, names, holds_values)
    rows = np.arange(header, end)
    for column in named:
        cells = grid.codes[header + 1 : end, column]
        is_text = not words.value[cells].any() and not words.missing[cells].all()
        # Some readers write a column of zeros for a blank that was never measured.
        is_unused = is_named(BLANK_NAME, names[column]) and not np.nan_to_num(words.amount[cells]).any()
        if not words.is_well[grid.codes[header, column]] and (is_text or is_unused):
            names[column] = ""
    if not any(names):
        return
    sheet.check_widths(rows[1:], np.flatnonzero(names != ""))
    width = grid.widths[header]
    sheet.refuse_surplus(rows[words.value[grid.codes[rows, width:]].any(axis=1)], width)
    above = grid.codes[header - 1]
    names_time = words.time_name[above[grid.codes[header] == 0]].any() and not words.moment[above].any()
    if header and free[header - 1] and names_time:
        rows = np.append(header - 1, rows)
    yield CurveTable(sheet, ACROSS, (int(rows[0]), end - 1), rows, names, int(header - rows[0] + 1), doubtful)


def _length(sheet: Sheet, body: NDArray[np.int32], names: Texts, holds_values: NDArray[np.bool_]) -> int:
    """The rows down to the last timed reading, and those that follow it without a word or a break."""
    words = sheet.words
    beside = body[:, names == ""]
    timed = words.is_time(beside)
    start = int(np.argmax(holds_values))
    first_reads = start + np.flatnonzero(holds_values[start : start + MOST_HEADER_LINES])
    keys = np.flatnonzero(timed[first_reads].any(axis=0))
    if not len(keys):
        return start + leading(holds_values[start:])
    wordy = ~(timed | words.missing[beside])[:, : keys[0] + 1]
    usual = wordy[holds_values & timed[:, keys[0]]].mean(axis=0) > 0.5
    is_plain = ~wordy[:, ~usual].any(axis=1)
    reads = np.flatnonzero(holds_values & timed[:, keys[0]] & is_plain)
    last = int(reads[-1]) + 1 if len(reads) else start + 1
    is_filler = ~body[:, names != ""].any(axis=1) & words.moment[beside[:, keys[0]]]
    goes_on = (is_plain & (holds_values | is_filler))[last:]
    # A time that was mistyped starts with a digit, and the name of a summary does not.
    is_mistyped = np.array([text[:1].isdigit() for text in words.text[beside[last:, keys[0]]]], bool)
    goes_on |= holds_values[last:] & is_mistyped
    return last + leading(goes_on)
