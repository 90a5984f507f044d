"""Where each curve of a batch goes on a sheet."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from tailwright.data.plates.wells import well_position
from tailwright.fitting.batch import Key

PLATE_SIZES = ((8, 12), (16, 24), (32, 48))
PAGE = 96


@dataclass(frozen=True)
class CurveSheet:
    label: str  # what selects it: "N1"
    name: str  # its title: "plate N1"
    rows: int
    columns: int
    cells: dict[tuple[int, int], Key]
    is_plate: bool


def arrange(by: Sequence[str], keys: Sequence[Key], paged: bool = True) -> list[CurveSheet]:
    """Wells take their places on plates. Other curves fill pages, grouped by all key columns but the last."""
    wells = [i for i in range(len(by)) if all(well_position(key[i]) for key in keys)]
    # Plates called N1 or T1 look like wells too, so take the column with the most labels.
    inner = max(wells, key=lambda i: (len({key[i] for key in keys}), i), default=len(by) - 1)
    if inner != len(by) - 1 and len({key[inner] for key in keys}) < len({key[-1] for key in keys}):
        inner = len(by) - 1
    inner = next((i for i in wells if str(by[i]).casefold() == "well"), inner)
    groups: dict[Key, list[Key]] = defaultdict(list)
    for key in keys:
        groups[key[:inner] + key[inner + 1 :]].append(key)
    outer = [*by[:inner], *by[inner + 1 :]]
    sheets = []
    for group, members in groups.items():
        label = ", ".join(map(str, group))
        name = ", ".join(map("{} {}".format, outer, group, strict=True)) or "all curves"
        places = {place: key for key in members if (place := well_position(key[inner]))}
        if inner in wells and len(places) == len(members) and (size := _plate_size(list(places))):
            sheets.append(CurveSheet(label, name, *size, places, is_plate=True))
        else:
            sheets += _pages(label, name, members, PAGE if paged else len(members))
    return sheets


def _plate_size(places: list[tuple[int, int]]) -> tuple[int, int] | None:
    """The smallest plate that holds these wells, unless they are too few to be more than names like S1."""
    for rows, columns in PLATE_SIZES:
        if all(row < rows and column < columns for row, column in places):
            return (rows, columns) if rows == 8 or len(places) > rows * columns / 8 else None
    return None


def _pages(label: str, name: str, keys: list[Key], length: int) -> list[CurveSheet]:
    columns = 4 if len(keys) <= 12 else 6 if len(keys) <= 36 else 12
    pages = []
    for number, start in enumerate(range(0, len(keys), length), 1):
        cells = {divmod(i, columns): key for i, key in enumerate(keys[start : start + length])}
        page = f"page {number}" if len(keys) > length else ""
        key, title = (", ".join(filter(None, (words, page))) for words in (label, name))
        pages.append(CurveSheet(key, title, -(-len(cells) // columns), columns, cells, is_plate=False))
    return pages
