"""Load the user's own lists (maps, sample sheets, exclusions) as text, and match their plates and wells."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from tailwright.data.columns.labels import as_text
from tailwright.data.columns.options import FileOptions
from tailwright.data.plates.blocks import grouped
from tailwright.data.plates.lexicon import Lexicon
from tailwright.data.plates.notes import Notes
from tailwright.data.plates.phrases import is_named
from tailwright.data.plates.sheets import File, Sheet, load_sheets
from tailwright.data.plates.wells import WELLS, canonical_well, well_position
from tailwright.data.tables.grid import build_grid, empty_file
from tailwright.data.tables.layout import find_layout
from tailwright.errors import Place
from tailwright.naming import folded, name_file, quote_all

type Source = str | os.PathLike[str] | pd.DataFrame


def source_sheets(source: Source, role: str, options: FileOptions, notes: Notes) -> list[Sheet]:
    if isinstance(source, pd.DataFrame):
        has_index = source.index.names != [None] or not pd.api.types.is_integer_dtype(source.index)
        frame = source.reset_index(names=[name or "" for name in source.index.names]) if has_index else source
        rows = [list(map(str, frame.columns)), *frame.apply(as_text).to_numpy().tolist()]
        grid = build_grid(Place(f"the {role} table"), enumerate(rows, start=1), None)
        return [Sheet(File(Path("label"), Path("label"), named=True), "", grid, Lexicon(grid))]
    path = Path(source).expanduser()
    file = File(path, Path(path.name), named=True)
    sheets = load_sheets([file], FileOptions(encoding=options.encoding), notes, spread=True)
    if not (sheets := [sheet for sheet in sheets if len(sheet.grid.lines)]):
        raise empty_file(name_file(path.name))
    return sheets


def header_row(sheet: Sheet, pattern: str) -> int | None:
    """The first row with a name like this, and more than a title beside it."""
    rows = [
        row
        for row in range(min(len(sheet.grid.lines), 50))
        if any(is_named(pattern, text) for text in sheet.texts(row))
    ]
    return next((row for row in rows if len(set(sheet.texts(row))) > 1), rows[0] if rows else None)


def read_list(sheet: Sheet, header: int | None, notes: Notes) -> pd.DataFrame:
    """Every cell as it was written, with "" for an empty one."""
    grid = sheet.grid
    layout = find_layout(grid.alone(), None if header is None else int(grid.lines[header]))
    columns = {name: sheet.words.text[grid.codes[layout.rows, at]] for name, at in layout.columns.items()}
    notes += layout.notes
    return layout.frame(grid, sheet.name, columns)


def column_like(frame: pd.DataFrame, pattern: str) -> str | None:
    """The plainest name that fits, so that "well" is preferred to "well id"."""
    return min((name for name in frame.columns if is_named(pattern, name)), key=len, default=None)


def match_plates(labels: pd.Series, plates: Sequence[str]) -> pd.Series:
    """Each label as the plate it means: "1" for "Plate 1", "n1.txt" for "N1". Others stay as they are."""
    loose, written, meant = grouped(plates, _loosely), set(labels), {}
    for label in written - set(plates):
        alike = loose.get(_loosely(label), [])
        if label and len(alike) == 1 and alike[0] not in written:
            meant[label] = alike[0]
    return labels.map(lambda label: meant.get(label, label))


def _loosely(name: str) -> str:
    name = re.sub(r"^plate[ _#:-]*|\.(?:txt|csv|tsv|asc|xlsx?)$", "", folded(name))
    return name.lstrip("0") or name


def expand_wells(text: str, known: set[str]) -> list[str]:
    """The wells that "b3", "A1, A5" or the rectangle "A1:B6" stand for."""
    if text in known or canonical_well(text) in known:
        return [text if text in known else canonical_well(text)]
    wells = []
    for part in re.split(r"[,;\s]+", re.sub(r"\s*([-:–])\s*", r"\1", text)):
        ends = [well_position(end) for end in re.split("[-:–]", part)]
        if len(ends) == 2 and ends[0] and ends[1]:
            rows, columns = (range(min(pair), max(pair) + 1) for pair in zip(*ends, strict=True))
            wells += [WELLS[row, column] for row in rows for column in columns]
        elif part in known or well_position(part):
            wells.append(part if part in known else canonical_well(part))
        else:
            return [text]
    return wells


def listed(names: Sequence[str]) -> str:
    return quote_all(names, most=12)
