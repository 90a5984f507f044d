"""What each different text of the exports could be, worked out once for all their cells."""

import re

import numpy as np
from numpy.typing import NDArray

from tailwright.data.columns.dates import STAMP
from tailwright.data.columns.decimals import Codes
from tailwright.data.columns.parsing import is_missing, matches
from tailwright.data.columns.readings import OVERFLOW
from tailwright.data.plates.phrases import COUNTER_NAME, ROW_NAME, TIME_NAME, WELL_NAME, split_time
from tailwright.data.plates.wells import ROW_NAMES, well_position
from tailwright.data.tables.grid import Grid

# A reader's own marks for a failed read, and for one that its operator masked.
WITHHELD = r"\?{2,}|\*[-0-9.,]+\*|masked|invalid|range\?|#(?:value!|div/0!|num!|ref!)"
_WELL = r"[a-z]{1,2}[ _:-]?[0-9]{1,4}"
WELL_INSIDE = rf"(?:well[ _:]*)?({_WELL})|.* \(({_WELL})\)|({_WELL}) \(.*\)"


class Lexicon:
    """Each array has an entry for each text, so that indexing it with cells classifies them."""

    def __init__(self, grid: Grid) -> None:
        self.text = grid.texts.to_numpy(dtype=object)
        self.decimals = grid.decimals
        self.amount = self.decimals.values
        """The number, by whichever decimal mark fits: for recognising a layout, not for reading it."""
        self.number = ~np.isnan(self.amount)
        self._words = np.flatnonzero(~self.number)
        self._lowered = grid.texts.iloc[self._words].str.lower()

        self.withheld = self._matching(WITHHELD)
        self.missing = self.withheld.copy()
        self.missing[self._words] |= is_missing(self._lowered)
        self.value = self.decimals.valid | self._matching(OVERFLOW)
        """A reading: a number, a limit or a word for overflow."""
        self.time_name = self._matching(TIME_NAME)
        self.loose_time_name = self._matching(
            f"{TIME_NAME}|(?:time|t|hours?|days?|minutes|seconds)[ _][a-z].*"
        )
        """Such as "days_stored" too, which is enough beside a column of wells."""
        self.well_name = self._matching(WELL_NAME)
        self.row_name = self._matching(ROW_NAME)
        self.counter_name = self._matching(COUNTER_NAME)
        self.stamp = self._matching(f"(?i:{STAMP})")

        self.time = np.full(len(self.text), "", dtype=object)
        """The duration or time of day that the text holds."""
        for code in np.flatnonzero(self._matching(".{0,80}[0-9].{0,40}") & ~self.stamp):
            time = split_time(self.text[code])[0]
            self.time[code] = self.text[code] if time and self.text[code] == f"-{time}" else time
        self.moment = self.stamp | (self.time != "")
        """A time stamp, a duration or a time of day."""

        self.row = np.full(len(self.text), -1)
        for code in np.flatnonzero(self._matching("(?:row )?(?:[a-z]|a[a-f]):?")):
            self.row[code] = ROW_NAMES.index(self.text[code].upper().removeprefix("ROW ").rstrip(":"))

        self.well = np.full(len(self.text), "", dtype=object)
        for code in np.flatnonzero(self._matching(WELL_INSIDE)):
            found = re.fullmatch(WELL_INSIDE, self.text[code], re.IGNORECASE)
            if found and well_position(label := found[1] or found[2] or found[3]):
                self.well[code] = label
        self.is_well = self.well != ""

    def _matching(self, pattern: str) -> NDArray[np.bool_]:
        found = np.zeros(len(self.text), dtype=bool)
        found[self._words] = matches(self._lowered, pattern)
        return found

    def named(self, name: str) -> NDArray[np.bool_]:
        return self._matching(re.escape(name.strip().lower()).replace("\\ ", " "))

    def mostly(self, kind: NDArray[np.bool_], cells: Codes) -> bool:
        """Whether more than half of the cells that hold anything are of this kind."""
        return bool(2 * np.count_nonzero(kind[cells]) > cells.size - np.count_nonzero(self.missing[cells]))

    def is_time(self, cells: Codes) -> NDArray[np.bool_]:
        return self.moment[cells] | self.number[cells]
