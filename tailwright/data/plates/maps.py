"""Read plate maps, as grids or lists, and sample sheets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from tailwright.data.columns.options import FileOptions
from tailwright.data.lab.rows import refuse
from tailwright.data.plates.ecoplate import ecoplate_map
from tailwright.data.plates.grids import labelled_grids
from tailwright.data.plates.headings import read_heading
from tailwright.data.plates.lists import (
    Source,
    column_like,
    expand_wells,
    header_row,
    listed,
    match_plates,
    read_list,
    source_sheets,
)
from tailwright.data.plates.notes import Notes
from tailwright.data.plates.phrases import COLUMN_NAME, PLATE_NAME, ROW_NAME, WELL_NAME, is_named
from tailwright.data.plates.selection import DEFAULT_SHEET
from tailwright.data.plates.sheets import Sheet
from tailwright.data.plates.wells import wells_from_parts
from tailwright.errors import DataError
from tailwright.naming import name_file

NO_TITLE = r"rows?|wells?|x|row ?[/\\] ?col(?:umn)?"
FILL_IN = "Fill it in, or remove the row."
NO_LABEL = ("NA", "N/A", "#N/A", "NaN", "nan")


@dataclass(frozen=True)
class Labels:
    """Text columns for the plates, the wells or the pairs of them that `keys` name."""

    source: str
    keys: pd.DataFrame
    columns: pd.DataFrame


def read_map(
    source: Source, plates: Sequence[str], wells: set[str], options: FileOptions, notes: Notes
) -> list[Labels]:
    if isinstance(source, str) and source.casefold() == "ecoplate":
        table = ecoplate_map()
        if strangers := sorted(wells - set(table["well"])):
            raise DataError(f"An EcoPlate has wells A1 to H12, but the readings have {listed(strangers)}.")
        return [Labels("the EcoPlate layout", table[["well"]], table.drop(columns="well"))]
    if isinstance(source, str) and not Path(source).expanduser().exists():
        raise DataError(
            t'There is no file {name_file(source)}. The layout is a plate map, or the word "ecoplate".'
        )
    sheets = source_sheets(source, "layout", options, notes)
    # An export that has its map on another sheet has a grid of the software's own beside the readings.
    quiet = [sheet for sheet in sheets if not _holds_times(sheet)] or sheets
    found = [labels for sheet in quiet for labels in _sheet_maps(sheet, len(quiet) > 1, plates, wells, notes)]
    if not found:
        raise DataError(
            t"Found no plate map in {sheets[0].grid.source}. A map is a grid with rows A, B, ... under columns "
            t"1, 2, ..., or a list with a column called 'well'."
        )
    return found


def _holds_times(sheet: Sheet) -> bool:
    words, codes = sheet.words, sheet.grid.codes
    return bool(words.time_name[codes[words.row[codes] < 0]].any() and words.value[codes].mean() > 0.25)


def _sheet_maps(
    sheet: Sheet, one_of_several: bool, plates: Sequence[str], wells: set[str], notes: Notes
) -> Iterator[Labels]:
    own_name = (
        sheet.name if one_of_several and not is_named(DEFAULT_SHEET, sheet.name) else sheet.file.path.stem
    )
    own_plate = match_plates(pd.Series([own_name]), plates)[0]
    own_plate = own_plate if own_plate in plates and len(plates) > 1 else ""
    patches = labelled_grids(sheet)
    title, plate = "", own_plate
    for patch in patches:
        start = max((other.bottom + 1 for other in patches if other.top < patch.top), default=0)
        for cells in [*(sheet.texts(row, patch.columns) for row in range(start, patch.top)), *patch.captions]:
            line = " ".join(dict.fromkeys(cells))
            heading = read_heading([cells])
            if line in plates:
                plate = line
            elif heading.plate:
                plate, title = heading.plate, heading.title or title
            elif len(set(cells)) == 1 and line and not is_named(NO_TITLE, line):
                title = line.rstrip(":")
        keys = pd.DataFrame({"well": patch.wells}, dtype="str")
        if plate:
            keys["plate"] = match_plates(pd.Series([plate]), plates)[0]
        name = title or ("label" if own_plate else own_name)
        labels = pd.DataFrame({name: sheet.words.text[patch.cells]}, dtype="str")
        yield Labels(patch.place, keys, labels.mask(labels.isin(NO_LABEL), ""))
    if not patches and (header := header_row(sheet, f"{WELL_NAME}|{ROW_NAME}")) is not None:
        yield _list_map(sheet, read_list(sheet, header, notes), own_plate, plates, wells)


def _list_map(
    sheet: Sheet, table: pd.DataFrame, own_plate: str, plates: Sequence[str], wells: set[str]
) -> Labels:
    roles = [column_like(table, name) for name in (WELL_NAME, ROW_NAME, COLUMN_NAME, PLATE_NAME)]
    well, row, column, plate = roles
    if not (well or column):
        raise DataError(t"{sheet.grid.source} has rows but no column called 'column' or 'well'. Add one.")
    names = table[well] if well else pd.Series(wells_from_parts(table[row], table[column]))
    refuse(table, np.flatnonzero(names == ""), "The well is not named", FILL_IN)
    keys = pd.DataFrame({"well": names.map(lambda text: expand_wells(text, wells))})
    if plate is not None or own_plate:
        keys["plate"] = own_plate if plate is None else match_plates(table[plate], plates)
    keys = keys.explode("well").astype("str")
    labels = table.drop(columns=list(filter(None, roles)))
    # "NA" may be sodium, unless the whole row says so.
    labels = labels.mask(labels.isin([*NO_LABEL, ""]).all(axis="columns"), "", axis="index")
    return Labels(
        sheet.grid.source, keys.reset_index(drop=True), labels.loc[keys.index].reset_index(drop=True)
    )


def read_samples(sheets: list[Sheet], plates: Sequence[str], wells: set[str], notes: Notes) -> Labels:
    headers = {sheet: header_row(sheet, PLATE_NAME) for sheet in sheets}
    sheet = next(
        (sheet for sheet in sheets if headers[sheet] is not None and not _holds_times(sheet)), sheets[0]
    )
    for other in sheets:
        if other is not sheet and not _holds_times(other):
            notes.add("Skipped other sheets beside the sample sheet", other.grid.source)
    table = read_list(sheet, headers[sheet], notes)
    if column_like(table, "wells?"):
        return _list_map(sheet, table, "", plates, wells)
    matched = {name: match_plates(table[name], plates) for name in table.columns}
    # A column that is called "plate" counts double, and wins a tie.
    known = {name: labels[labels.isin(plates)].nunique() for name, labels in matched.items()}
    key = max(known, key=lambda name: 2 * known[name] + 0.5 if is_named(PLATE_NAME, name) else known[name])
    if not is_named(PLATE_NAME, key) and not matched[key].isin(plates).any():
        raise DataError(
            t"No column of {sheet.grid.source} names the plates, which are {listed(plates)}. "
            t"Add a column called 'plate'."
        )
    refuse(table, np.flatnonzero(table[key] == ""), "The plate is not named", FILL_IN)
    return Labels(sheet.grid.source, pd.DataFrame({"plate": matched[key]}), table.drop(columns=key))
