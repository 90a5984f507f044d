"""The columns that a custom model reads: numbers, and labels as codes."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from tailwright.data.columns import Parsed, find_column, name_rows, parse_numbers, unreadable_message
from tailwright.errors import DataError
from tailwright.fitting.case import TableRows
from tailwright.models.custom.case import CustomCase, input_name
from tailwright.models.parts.formulas.table import as_labels, check_labels, read_columns


class ModelColumns:
    def __init__(self, frame: pd.DataFrame, groups: Sequence[str]) -> None:
        self.frame = frame
        self.used: list[str] = []
        self._numbers: dict[str, Parsed] = {}
        for name in groups:
            check_labels(frame, name, may_be_numbers=False)
        self.labels = {name: as_labels(read_columns(frame, [name], ())[name]) for name in groups}

    def has(self, name: str) -> bool:
        try:
            find_column(self.frame, name)
        except DataError:
            return False
        return True

    def is_complete(self, name: str) -> bool:
        return self.has(name) and not np.isnan(parse_numbers(self.frame, name).values).any()

    def numbers(self, name: str) -> Parsed:
        if name not in self._numbers:
            parsed = self._numbers[name] = parse_numbers(self.frame, name)
            if np.isnan(parsed.values).all() and parsed.unreadable.any():
                raise DataError(
                    f"Column {find_column(self.frame, name)!r} holds no numbers. If it holds labels, "
                    f"say so with tw.Custom(..., groups={name!r})."
                )
        return self._numbers[name]

    def values(self, name: str, rows: np.ndarray) -> np.ndarray:
        """Labels are numbered among these rows alone."""
        if name in self.labels:
            return np.unique(self.labels[name].codes[rows], return_inverse=True)[1].astype(np.int32)
        return self.numbers(name).values[rows]

    def stand_in(self, name: str, rows: np.ndarray) -> np.ndarray:
        """With the first value in each gap."""
        values = self.values(name, rows)
        known = values[~np.isnan(values)]
        return np.nan_to_num(values, nan=known[0] if len(known) else 0)

    def levels(self, rows: np.ndarray) -> dict[str, list[str]]:
        return {name: list(own.categories[np.unique(own.codes[rows])]) for name, own in self.labels.items()}

    def gaps(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """For each column that has empty cells in these rows, which they are."""
        found = {}
        for name in dict.fromkeys([*self.used, *self.labels]):
            if name in self.labels:
                empty = self.labels[name].codes[rows] < 0
            elif (unreadable := self.numbers(name).unreadable[rows]).any():
                raise DataError(unreadable_message(self.frame, name, rows[unreadable]))
            else:
                empty = np.isnan(self.values(name, rows))
            if empty.any():
                found[name] = empty
        return found

    def complete(self, rows: np.ndarray) -> np.ndarray:
        """The rows that have every column."""
        if not (gaps := self.gaps(rows)):
            return rows
        if (missing := np.any(list(gaps.values()), axis=0)).all():
            raise DataError(f"No row is complete: cells are empty in {', '.join(gaps)}.")
        return rows[~missing]

    def require_complete(self, rows: np.ndarray, may_have_gaps: Collection[str]) -> None:
        for name, empty in self.gaps(rows).items():
            if name not in may_have_gaps:
                raise DataError(t"A cell of {name!r} is empty at {name_rows(self.frame, rows[empty])}.")

    def require_whole(self, rows: np.ndarray, counts: Sequence[str]) -> None:
        """PyMC would cut off the fraction in silence."""
        for name in counts:
            if (broken := self.values(name, rows) % 1 > 0).any():
                raise DataError(
                    t"{name!r} is a count, but not a whole number at {name_rows(self.frame, rows[broken])}."
                )

    def case(self, rows: np.ndarray, given: np.ndarray, sort: bool) -> CustomCase:
        """`sort` puts the rows in an order that does not depend on the user's. `given` includes incomplete rows."""
        columns = {name: self.values(name, rows) for name in dict.fromkeys([*self.used, *self.labels])}
        order = np.lexsort(list(columns.values())[::-1]) if sort else np.arange(len(rows))
        levels, rows = self.levels(rows), rows[order]
        inputs = {input_name(name): values[order] for name, values in columns.items()}
        inputs |= {name: np.array(len(own)) for name, own in levels.items()}
        places = TableRows.of(len(given), np.searchsorted(given, rows), self.frame.index[rows])
        return CustomCase(inputs=inputs, rows=places, columns=list(columns), coords=levels)
