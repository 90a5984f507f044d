"""The readings of one plate and channel that stand together in a sheet, whatever their layout."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tailwright.data.columns.curves import CurveColumns
from tailwright.data.plates.lexicon import Codes
from tailwright.data.plates.notes import Notes
from tailwright.data.plates.sheets import Sheet
from tailwright.data.plates.wells import canonical_well, well_position
from tailwright.data.tables.grid import Positions
from tailwright.data.tables.layout import Layout
from tailwright.errors import DataError, Place

type Texts = NDArray[np.object_]


class NotReadingsError(DataError):
    """A sheet that may well hold something else, and so can be passed over in a folder."""


@dataclass(frozen=True)
class Times:
    """The cells that time some readings, under their row's or column's name."""

    label: str
    cells: Codes
    dates: Codes | None = None

    def __getitem__(self, chosen: NDArray) -> Times:
        return Times(self.label, self.cells[chosen], None if self.dates is None else self.dates[chosen])


@dataclass(frozen=True)
class Heading:
    """What the lines above a block say."""

    plate: str = ""
    title: str = ""
    time: str = ""
    """A duration or a time of day."""
    date: str = ""
    clock: str = ""
    """The time of day that goes with the date."""


@dataclass(frozen=True, eq=False)
class Block:
    """The arrays have an entry for each cell."""

    sheet: Sheet
    layout: str
    top: int
    """The first row, with any header."""
    bottom: int
    wells: Texts
    cells: Codes
    rows: NDArray[np.intp]
    reads: NDArray[np.intp]
    """Which read, counting from 0."""
    times: Times | None = None
    labels: dict[str, Texts] = field(default_factory=dict)
    columns: slice = field(default_factory=lambda: slice(None))
    """Where to look for its heading."""
    captions: tuple[list[str], ...] = ()
    """Lines of its heading that stand within its own rows."""
    heading: Heading = field(default_factory=Heading)
    channel: str = ""
    plate: str = ""
    """From a column of plates."""
    doubtful: bool = False
    """Nothing but its shape suggests readings: it names no wells, or no usual measurement."""
    written: tuple[Layout, CurveColumns] | None = None
    """Of a long table that a model can take as it stands."""

    @classmethod
    def of(cls, sheet: Sheet, layout: str, span: tuple[int, int], *arrays: Any, **others: Any) -> Block:
        """From the wells, cells, rows and reads in any shapes that broadcast."""
        wells, cells, rows, reads = (array.ravel() for array in np.broadcast_arrays(*arrays))
        return cls(sheet, layout, *span, wells, cells, rows, reads, **others)

    @property
    def place(self) -> Place:
        return self.sheet.name_span(self.top, self.bottom)

    @property
    def is_series(self) -> bool:
        return bool(self.reads.max() > 0)

    def __getitem__(self, chosen: NDArray) -> Block:
        return replace(
            self,
            wells=self.wells[chosen],
            cells=self.cells[chosen],
            rows=self.rows[chosen],
            reads=pd.factorize(self.reads[chosen])[0],
            times=None if self.times is None else self.times[chosen],
            labels={name: labels[chosen] for name, labels in self.labels.items()},
        )

    def split(self, plates: Texts | None, channels: Texts | None) -> Iterator[Block]:
        """A block for each plate and channel that the cells are marked with."""
        for role, names in (("well", self.wells), ("plate", plates)):
            remedy = "Fill it in on every row, or remove those rows."
            self.sheet.grid.refuse(
                self.rows[np.flatnonzero(names == "")], f"The {role} is not named at", remedy
            )
        if plates is None and channels is None:
            yield self
            return
        keys = pd.DataFrame({"plate": plates, "channel": channels}).fillna(
            {"plate": "", "channel": self.channel}
        )
        parts = keys.groupby(["plate", "channel"], sort=False).indices
        for (plate, channel), chosen in sorted(parts.items(), key=lambda part: part[1][0]):
            yield replace(self[chosen], plate=plate, channel=channel)


def grouped[Item, Key: Hashable](items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def skipped(blocks: list[Block], unwanted: list[Block], what: str, notes: Notes) -> list[Block]:
    for block in unwanted:
        notes.add(f"Skipped {what}", block.sheet.grid.source)
    return [block for block in blocks if block not in unwanted]


def leading(flags: NDArray[np.bool_]) -> int:
    """How many are true before the first that is false."""
    return int(np.argmin(np.append(flags, False)))


def consecutive(positions: Positions) -> list[Positions]:
    """Rising positions, split wherever one is skipped."""
    return np.split(positions, np.flatnonzero(np.diff(positions) > 1) + 1) if len(positions) else []


def as_wells(labels: Texts) -> Texts:
    """One spelling for each well, unless the labels only look like wells, as "k12" and "s1" do."""
    places, distinct = pd.factorize(labels)
    rows = [(well_position(label) or (16,))[0] for label in distinct]
    if min(rows, default=16) >= 8 and max(rows, default=16) >= 16:
        return labels
    return np.array([canonical_well(label) for label in distinct], dtype=object)[places]
