"""Well labels of microplates."""

import re
from collections.abc import Iterable
from functools import lru_cache
from string import ascii_uppercase

import numpy as np

# A 1536-well plate has rows A to AF and 48 columns.
ROW_NAMES = (*ascii_uppercase, "AA", "AB", "AC", "AD", "AE", "AF")
MOST_COLUMNS = 48
WELLS = np.array([[f"{row}{at + 1}" for at in range(MOST_COLUMNS)] for row in ROW_NAMES], dtype=object)
WELL = re.compile(r"([A-Z]{1,2})[ _:-]?0{0,2}([1-9][0-9]?)")


@lru_cache(maxsize=4096)
def well_position(label: object) -> tuple[int, int] | None:
    """The zero-based row and column of a well such as "B3" or "b03", or None for any other label."""
    match = WELL.fullmatch(str(label).strip().upper())
    if match is None or match[1] not in ROW_NAMES or int(match[2]) > MOST_COLUMNS:
        return None
    return ROW_NAMES.index(match[1]), int(match[2]) - 1


def wells_from_parts(rows: Iterable[str], columns: Iterable[str]) -> np.ndarray:
    """Wells from their rows, as letters or numbers, and their columns; "" where there is none."""
    letters = {str(number): name for number, name in enumerate(ROW_NAMES, start=1)}
    names = (f"{letters.get(row, row)} {column}" for row, column in zip(rows, columns, strict=True))
    return np.array([canonical_well(name) if well_position(name) else "" for name in names], dtype=object)


def canonical_well(label: object) -> str:
    """One spelling for each well ("a01" is "A1"). Other labels come back unchanged, as text."""
    position = well_position(label)
    return str(label) if position is None else WELLS[position]
