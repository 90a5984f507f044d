"""Join the blocks into one frame, and turn its cells into readings."""

import re
from collections import Counter
from dataclasses import asdict, astuple, dataclass, replace
from itertools import combinations
from string.templatelib import Template

import numpy as np
import pandas as pd

from tailwright.data.columns.labels import REPLICATE_NAME
from tailwright.data.columns.readings import saturate
from tailwright.data.plates.blocks import Block, grouped
from tailwright.data.plates.lexicon import Lexicon
from tailwright.data.plates.notes import Notes
from tailwright.data.plates.options import PlateOptions
from tailwright.data.plates.phrases import is_named
from tailwright.data.plates.plate_names import Name, Placed
from tailwright.data.plates.ranges import SAY_WHERE
from tailwright.data.plates.timeline import Calendar, plate_hours
from tailwright.data.tables.spelling import ColumnReader
from tailwright.data.tables.stack import label_by_origin, stack_tables
from tailwright.errors import DataError, Option, Place
from tailwright.naming import counted, join_words, name_source, quote, quote_all, quoted_option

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
        curves = self.labels.loc[rows].groupby(first)
        changing = [name for name in self.labels if curves[name].nunique().max() > 1]
        for name in changing:
            notes.add("Skipped columns that change within a curve", quote(name))
        return curves.first().drop(columns=changing).fillna("").astype("str")


def join_blocks(placed: list[Placed], options: PlateOptions, notes: Notes) -> PlateCells:
    placed = _without_repeats(placed, notes)
    calendar = Calendar(placed, options.order)
    plates = grouped(placed, lambda each: each.plate)
    for plate in [plate for plate, own in plates.items() if _is_stray(own, placed)]:
        source = plates.pop(plate)[0].block.sheet.grid.source
        notes.add("Skipped grids that have no time and belong to no plate", source)
    hours = [part for own in plates.values() for part in plate_hours(own, calendar, options, notes)]
    notes += calendar.notes()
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
    others = pd.DataFrame(index=frame.index)
    if any(block.labels for block in blocks):
        others = pd.concat([pd.DataFrame(b.labels, range(len(b.cells))) for b in blocks], ignore_index=True)
    return PlateCells(frame, others.mask(others == ""), blocks)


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

    def is_misfiled(each: Placed) -> tuple[bool, int, int]:
        file = each.block.sheet.file
        folder = Name.of(file.path.parent.name)
        disagrees = any(a and a != b for a, b in zip(folder.when, each.name.when, strict=True))
        return disagrees, -sizes[each.plate], len(str(file))

    def moment(each: Placed) -> tuple:
        block = each.block
        stamp = (block.heading.date, block.heading.clock) if block.heading.clock else each.name.when
        times = None if block.times is None else block.times.cells.tobytes()
        return block.wells[0], block.heading.time, stamp, times, 0 if _is_timed(each) else block.top

    def is_copy(each: Placed, other: Placed) -> bool:
        """Of one plate, or in a file that is named as a download or a backup of the other would be."""
        one, another = (own.block.sheet.file for own in (each, other))
        is_backup = one != another and another.path.stem == re.sub(r" \([0-9]+\)$", "", one.path.stem)
        return moment(each) == moment(other) and (each.plate == other.plate or is_backup)

    repeats: set[Block] = set()
    sizes = Counter(each.plate for each in placed)
    by_content = grouped(placed, lambda each: each.block.sheet.words.amount[each.block.cells].tobytes())
    for alike in by_content.values():
        different = len(pd.unique(alike[0].block.cells))
        for other, each in combinations(sorted(alike, key=is_misfiled), 2) if different > 1 else ():
            if repeats & {other.block, each.block}:
                continue
            one, original = each.block.sheet.grid.source, other.block.sheet.grid.source
            if is_copy(each, other):
                repeats.add(each.block)
                copy = each.block.place if one == original else one
                notes.add("Skipped a misfiled or repeated read", f"{copy}, which repeats {original}")
            elif one != original and different >= FEWEST_FOR_A_COPY:
                notes.add("Kept identical reads, of which one may be a copy", f"{one} with {original}")
    return [each for each in placed if each.block not in repeats]


def join_as_written(placed: list[Placed], options: PlateOptions, notes: Notes) -> pd.DataFrame:
    """Long tables under the first one's column names, with their own rows and times, and wells and plates as placed."""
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
    keys = [*columns.by, columns.time]
    repeats = (
        table[table.duplicated(keys, keep=False)].select_dtypes("str").drop(columns=keys, errors="ignore")
    )
    for name in repeats.columns.difference([columns.response, *options.replicates]):
        differs = table.groupby(keys)[name].nunique().max() > 1
        if differs and repeats[name].nunique() <= len(repeats) / 4 and not is_named(REPLICATE_NAME, name):
            problem = t"Curves of {name_source(table)} have more than one reading at a time."
            remedy = t"For replicates, give {quoted_option('replicates', name)}."
            raise DataError(t"{problem} {_told_apart_by(name)} {remedy}")
    table.attrs.update(
        columns=asdict(columns), notes=list(dict.fromkeys(notes.sentences() + table.attrs["notes"]))
    )
    return table


def _told_apart_by(name: str) -> Template:
    return (
        t"Column {name!r} tells them apart. If it names the plates, give {quoted_option('plate', name)}; "
        t"if it names curves, add it to {Option('well')}."
    )


def read_cells(cells: PlateCells, frame: pd.DataFrame, options: PlateOptions, notes: Notes) -> pd.DataFrame:
    """The rows of `frame` that hold a reading, with `reading` and `saturated`."""
    words = cells.blocks[0].sheet.words
    frame = _filled(frame, words, notes)
    if (untimed := frame["hours"].isna()).any():
        raise DataError(
            t"The time of the readings at {cells.name(frame[untimed])} is missing or cannot be read. "
            t"Write it as the other times are written, or remove those readings. {SAY_WHERE}"
        )
    frame = _without_duplicates(cells, frame, notes)
    codes = frame["code"].to_numpy()
    marks = np.array([options.decimal or block.sheet.decimal_mark(block.cells) for block in cells.blocks])
    has_comma = (marks == ",")[frame["block"]]
    point, comma = words.decimals.point, words.decimals.comma
    values = np.where(has_comma, comma.values[codes], point.values[codes])
    worded = np.isnan(values)
    texts = np.where(has_comma[worded], *(way.plain.iloc[codes[worded]] for way in (comma, point)))
    saturated = saturate(values, worded, pd.Series(texts, dtype="str"), options.saturation)
    if len(unread := frame[np.isnan(values)]):
        first = unread[unread["block"] == unread["block"].iloc[0]]
        raise DataError(
            t"{quote_all(words.text[first['code'].unique()])} at {cells.name(first)} "
            t"(well {join_words(list(first['well'].unique()))}) cannot be read as a reading. Correct the cell, "
            t"leave it empty or exclude the well; if the decimal mark is the trouble, give {Option('decimal')}."
        )
    if saturated.any():
        notes.append(
            f"Took {counted(int(saturated.sum()), 'reading')} past the reader's range as at least "
            f"{join_words([f'{limit:g}' for limit in np.unique(values[saturated])])}."
        )
    return frame.assign(reading=values, saturated=saturated)


def _filled(frame: pd.DataFrame, words: Lexicon, notes: Notes) -> pd.DataFrame:
    missing, withheld = words.missing[frame["code"]], words.withheld[frame["code"]]
    if missing.all():
        raise DataError("No readings are left: every cell is empty or excluded.")
    if missing.any():
        is_unused = pd.Series(missing, frame.index).groupby([frame["plate"], frame["well"]]).transform("all")
        for well in frame["well"][is_unused].unique():
            notes.add("Skipped wells that have no readings on a plate", well)
        for kind, chosen in (("empty", missing & ~withheld), ("masked or failed", withheld)):
            if len(gaps := frame[chosen & ~is_unused]):
                curves = list(dict.fromkeys(map(" ".join, zip(gaps["plate"], gaps["well"], strict=True))))
                notes.append(f"Skipped {counted(len(gaps), f'{kind} cell')}, in {join_words(curves)}.")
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
        remedy = t"If they are of two plates, give {Option('pattern')} or {Option('plate')}. {SAY_WHERE}"
        remedy = next((_told_apart_by(name) for name in labels if labels[name].is_unique), remedy)
        raise DataError(
            t"Well {well} of plate {plate} has different readings at {hours:.4g} h, at {where}. "
            t"If one is a repeat, remove it. {remedy}"
        )
    return frame
