"""Choose among the rows or columns that could time a table."""

import numpy as np
import pandas as pd

from tailwright.data.plates.blocks import Times
from tailwright.data.plates.phrases import CLOCK, is_named, unit_in
from tailwright.data.plates.sheets import Sheet
from tailwright.errors import DataError
from tailwright.naming import join_words, quote, quoted_option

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
    for other in rivals:
        pairs = finest.cells.astype(np.int64) * len(words.text) + other.cells
        if len(pd.unique(pairs)) > len(pd.unique(finest.cells)):
            raise DataError(
                t"Which of {join_words([quote(times.label) for times in rivals])} in {sheet.grid.source} is "
                t"the time since the start? Name it, as in {quoted_option('time', finest.label)}."
            )
    return finest


def _is_time_of_day(sheet: Sheet, times: Times) -> bool:
    texts = sheet.words.text[pd.unique(times.cells[times.cells > 0])]
    return is_named(TIME_OF_DAY_NAME, times.label) and all(
        is_named(CLOCK, text) and is_named("(?:[01]?[0-9]|2[0-3]):.*", text) for text in texts
    )
