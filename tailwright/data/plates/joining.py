"""Join the blocks into one frame, and turn its cells into readings."""

from collections import Counter
from dataclasses import asdict, astuple, dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tailwright.data.columns.dates import stated_order
from tailwright.data.columns.readings import check_saturation, lower_bounds
from tailwright.data.plates.blocks import Block
from tailwright.data.plates.notes import Notes
from tailwright.data.plates.options import PlateOptions
from tailwright.data.plates.plate_names import Name, Placed
from tailwright.data.plates.ranges import SAY_WHERE
from tailwright.data.plates.selection import grouped
from tailwright.data.plates.timeline import Calendar, plate_hours
from tailwright.data.tables.spelling import ColumnReader
from tailwright.data.tables.stack import label_by_origin, stack_tables
from tailwright.errors import DataError, Option, Place
from tailwright.naming import counted, join_words, quote, quote_all, quoted_option

KEY = ["plate", "well", "hours"]
FEWEST_FOR_A_COPY = 12


@dataclass(frozen=True)
class PlateCells:
    """`frame` has `plate`, `well` and `hours`, and for each cell its `block`, its `row` there and its `code`."""

    frame: pd.DataFrame
    labels: pd.DataFrame
    """The other columns of long tables, under the same index."""
    blocks: list[Block]

    def name(self, chosen: pd.DataFrame) -> Place:
        """The lines of the first block that these rows come from."""
        number = chosen["block"].iloc[0]
        return self.blocks[number].sheet.grid.name_rows(np.unique(chosen["row"][chosen["block"] == number]))

    def curve_labels(self, rows: pd.Index, first: pd.Series, notes: Notes) -> pd.DataFrame:
        """The labels that stay the same within each curve, under the row with which the curve starts."""
        curves = self.labels.loc[rows].replace("", None).groupby(first)
        changing = [name for name in self.labels if curves[name].nunique().max() > 1]
        for name in changing:
            notes.add("Skipped columns that change within a curve", quote(name))
        return curves.first().drop(columns=changing).fillna("")


def join_blocks(placed: list[Placed], options: PlateOptions, notes: Notes) -> PlateCells:
    placed = _without_repeats(placed, notes)
    calendar = Calendar(placed, stated_order(options))
    plates = grouped(placed, lambda each: each.plate)
    for plate in [plate for plate, own in plates.items() if _is_stray(own, placed)]:
        notes.add(
            "Skipped grids that have no time and belong to no plate",
            plates.pop(plate)[0].block.sheet.grid.source,
        )
    hours = [part for own in plates.values() for part in plate_hours(own, calendar, options, notes)]
    for note in calendar.notes():
        notes.add(note)
    placed = [each for own in plates.values() for each in own]
    blocks = [each.block for each in placed]
    numbers = np.repeat(np.arange(len(blocks)), [len(block.cells) for block in blocks])
    places, names = pd.factorize(np.array([each.plate for each in placed], dtype=object))
    wells, labels = pd.factorize(np.concatenate([block.wells for block in blocks]))
    frame = pd.DataFrame(
        {
            "plate": pd.Categorical.from_codes(places[numbers], pd.Index(names, dtype="str")),
            "well": pd.Categorical.from_codes(wells, pd.Index(labels, dtype="str")),
            "hours": np.concatenate(hours),
            "block": numbers,
            "row": np.concatenate([block.rows for block in blocks]),
            "code": np.concatenate([block.cells for block in blocks]),
        }
    )
    others = {
        name: np.concatenate(
            [block.labels.get(name, np.full(len(block.cells), "", dtype=object)) for block in blocks]
        )
        for name in dict.fromkeys(name for block in blocks for name in block.labels)
    }
    return PlateCells(frame, pd.DataFrame(others, index=frame.index, dtype="str"), blocks)


def _is_timed(each: Placed) -> bool:
    block = each.block
    stated = (block.heading.time, block.heading.date, *each.name.when, each.stated_time)
    return block.times is not None or block.is_series or any(stated)


def _is_stray(own: list[Placed], everything: list[Placed]) -> bool:
    """Whether a plate is one untimed grid in a folder of timed reads, and so probably a map of concentrations."""
    is_lone = len(own) == 1 and not _is_timed(own[0]) and not own[0].block.sheet.file.named
    return is_lone and any(map(_is_timed, everything))


def _without_repeats(placed: list[Placed], notes: Notes) -> list[Placed]:
    """Drop a read that was saved twice, keeping the copy that is filed where its name says."""

    def content(each: Placed) -> bytes:
        return each.block.sheet.words.amount[each.block.cells].tobytes()

    def is_misfiled(each: Placed) -> tuple[bool, int, int]:
        file = each.block.sheet.file
        folder = Name.of(file.path.parent.name)
        disagrees = any(a and a != b for a, b in zip(folder.when, each.name.when, strict=True))
        return disagrees, -sizes[each.plate], len(str(file))

    def moment(each: Placed) -> tuple:
        block = each.block
        stamp = (block.heading.date, block.heading.clock) if block.heading.clock else each.name.when
        is_untimed = not _is_timed(each)
        times = None if block.times is None else block.times.cells.tobytes()
        return block.wells[0], block.heading.time, stamp, times, block.top if is_untimed else 0

    repeats, sizes = set(), Counter(each.plate for each in placed)
    for alike in grouped(placed, content).values():
        if len(alike) == 1 or len(pd.unique(alike[0].block.cells)) < 2:
            continue
        kept: list[Placed] = []
        for each in sorted(alike, key=is_misfiled):
            stem = each.block.sheet.file.path.stem
            originals = [
                other
                for other in kept
                if moment(other) == moment(each)
                and (
                    other.plate == each.plate
                    or (other.block.sheet.file != each.block.sheet.file and _is_copy(stem, other))
                )
            ]
            if originals:
                repeats.add(each.block)
                pair = each.block, originals[0].block
                one, other = (
                    b.place if pair[0].sheet is pair[1].sheet else b.sheet.grid.source for b in pair
                )
                notes.add("Skipped a misfiled or repeated read", f"{one}, which repeats {other}")
                continue
            if (
                kept
                and kept[0].block.sheet is not each.block.sheet
                and len(pd.unique(each.block.cells)) >= FEWEST_FOR_A_COPY
            ):
                notes.add(
                    "Kept reads with identical readings, of which one may be a copy",
                    f"{each.block.sheet.grid.source} with {kept[0].block.sheet.grid.source}",
                )
            kept.append(each)
    return [each for each in placed if each.block not in repeats]


def _is_copy(stem: str, other: Placed) -> bool:
    """Whether a file is named as a download or a backup of the other would be."""
    original = other.block.sheet.file.path.stem
    return stem == original or (stem.startswith(f"{original} (") and stem.endswith(")"))


def join_as_written(placed: list[Placed], options: PlateOptions, notes: Notes) -> pd.DataFrame:
    """Long tables with the first one's columns and their own rows and times, but with the wells and plates as placed."""
    sheets = grouped(placed, lambda each: each.block.sheet)
    written = [own[0].block.written for own in sheets.values() if own[0].block.written]
    columns, tables = written[0][1], []
    is_one_curve = columns.well not in written[0][0].columns
    unnamed = "plate" if len(sheets) > 1 and not is_one_curve else None
    columns = replace(columns, plate=next((own.plate for _, own in written if own.plate), unnamed))
    for (sheet, own), (layout, named) in zip(sheets.items(), written, strict=True):
        table = ColumnReader(sheet.grid.alone(), layout, sheet.name, options, ()).frame(set())
        order = np.argsort(np.concatenate([each.block.rows for each in own]))
        plates = np.repeat([each.plate for each in own], [len(each.block.rows) for each in own])[order]
        wells = plates if is_one_curve else np.concatenate([each.block.wells for each in own])[order]
        table = table.rename(columns=dict(zip(astuple(named), astuple(columns), strict=True)))
        for name, texts in ((columns.well, wells), (columns.plate, plates)):
            if name and (len(sheets) > 1 or name not in table or table[name].dtype.kind != "i"):
                table[name] = pd.array(texts, dtype="str")
        tables.append(table)
    table = tables[0] if len(tables) == 1 else stack_tables(list(map(label_by_origin, tables)))
    columns.refuse_split_curves(table)
    table.attrs.update(
        columns=asdict(columns), notes=list(dict.fromkeys(notes.sentences() + table.attrs["notes"]))
    )
    return table


def read_cells(cells: PlateCells, frame: pd.DataFrame, options: PlateOptions, notes: Notes) -> pd.DataFrame:
    """The rows of `frame` that hold a reading, with `reading` and `saturated`."""
    words = cells.blocks[0].sheet.words
    frame = _filled(frame, words.missing[frame["code"]], words.withheld[frame["code"]], notes)
    if (untimed := frame["hours"].isna()).any():
        raise DataError(
            t"The time of the readings at {cells.name(frame[untimed])} is missing or cannot be read. "
            t"Write it as the other times are written, or remove those readings."
        )
    frame = _without_duplicates(cells, frame, notes)
    codes = frame["code"].to_numpy()
    marks = np.array([options.decimal or block.sheet.decimal_mark(block.cells) for block in cells.blocks])
    has_comma = (marks == ",")[frame["block"]]
    point, comma = words.decimals.point, words.decimals.comma
    values = np.where(has_comma, comma.values[codes], point.values[codes])
    check_saturation(options.saturation)
    if (saturated := np.isnan(values)).any():
        texts = np.where(has_comma[saturated], *(way.plain.iloc[codes[saturated]] for way in (comma, point)))
        values[saturated] = lower_bounds(
            pd.Series(texts, dtype="str"), np.fmax.reduce(values), options.saturation
        )
        _check_readable(cells, frame[np.isnan(values)])
    if options.saturation is not None:
        saturated |= values >= options.saturation
        values = np.minimum(values, options.saturation)
    if saturated.any():
        notes.add(
            f"Took {counted(int(saturated.sum()), 'reading')} past the reader's range as at least "
            f"{join_words([f'{limit:g}' for limit in np.unique(values[saturated])])}."
        )
    return frame.assign(reading=values, saturated=saturated)


def _filled(
    frame: pd.DataFrame, missing: NDArray[np.bool_], withheld: NDArray[np.bool_], notes: Notes
) -> pd.DataFrame:
    if missing.all():
        raise DataError("No readings are left: every cell is empty or excluded.")
    if missing.any():
        is_unused = pd.Series(missing, frame.index).groupby([frame["plate"], frame["well"]]).transform("all")
        for well in frame["well"][is_unused].unique():
            notes.add("Skipped wells that have no readings on a plate", well)
        for kind, chosen in (("empty", missing & ~withheld), ("masked or failed", withheld)):
            if len(gaps := frame[chosen & ~is_unused]):
                curves = [
                    f"{plate} {well}" for plate, well in gaps[["plate", "well"]].drop_duplicates().to_numpy()
                ]
                notes.add(f"Skipped {counted(len(gaps), f'{kind} cell')}, in {join_words(curves)}.")
    return frame[~missing]


def _without_duplicates(cells: PlateCells, frame: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    if not frame.duplicated(KEY).any():
        return frame
    if (repeated := frame.duplicated([*KEY, "code"])).any():
        notes.add("Skipped readings that are listed twice", cells.name(frame[repeated]))
    frame = frame[~repeated]
    if (clashing := frame.duplicated(KEY, keep=False)).any():
        plate, well, hours = frame.loc[clashing, KEY].iloc[0]
        pair = frame[(frame["plate"] == plate) & (frame["well"] == well) & (frame["hours"] == hours)]
        one, other = (cells.name(pair.iloc[[at]]) for at in (0, 1))
        where = one if one == other else t"{one} and {other}"
        labels = cells.labels.loc[pair.index]
        remedy = t"If they are of different plates, name those with {Option('pattern')} or {Option('plate')}. {SAY_WHERE}"
        for name in [name for name in labels if labels[name].is_unique][:1]:
            remedy = t"Column {name!r} tells them apart. If it names the plates, give {quoted_option('plate', name)}; "
            remedy += t"if not, add it to {Option('well')}."
        raise DataError(
            t"Well {well} of plate {plate} has different readings at {hours:.4g} h, at {where}. "
            t"If one is a repeat, remove it. {remedy}"
        )
    return frame


def _check_readable(cells: PlateCells, unreadable: pd.DataFrame) -> None:
    if len(unreadable):
        first = unreadable[unreadable["block"] == unreadable["block"].iloc[0]]
        texts = cells.blocks[0].sheet.words.text[first["code"].unique()]
        raise DataError(
            t"{quote_all(texts)} at {cells.name(first)} "
            t"(well {join_words(list(first['well'].unique()))}) cannot be read as a reading. Correct the cell, "
            t"leave it empty or exclude the well; if the decimal mark is the trouble, give {Option('decimal')}."
        )
