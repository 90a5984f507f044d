"""Take the cells of a workbook's sheets."""

import datetime as dt
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from tailwright.data.columns.times import spreadsheet_hours
from tailwright.data.tables.grid import STORED_NUMBER, Grid, NumberedRows, build_grid, check_size
from tailwright.errors import DataError
from tailwright.naming import name_file, quote_all, quoted_option


def read_sheet(path: Path, sheet: str | int | None) -> tuple[Grid, str, list[str]]:
    """The cells of a sheet, its name, and notes on sheets that were passed over."""
    with _opened(path) as book:
        name, notes = _only_sheet(book, path.name) if sheet is None else (_find(book, path.name, sheet), [])
        source = name_file(path.name, name)
        rows = _rows(book, path, name, spread=False)
    return build_grid(source, _numbered(rows), separator=None), name, notes


def split_sheets(
    path: Path, sheet: str | int | None, notes: list[str], *, spread: bool = False
) -> Iterator[tuple[str, NumberedRows]]:
    """The name and rows of the chosen sheet, or of each visible one that is not empty.

    With `spread`, a cell merged across columns is given to each of them.
    """
    with _opened(path) as book:
        if sheet is None:
            sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
            names = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
            notes += [_skipped_hidden(each.name, path.name) for each in sheets if each.name not in names]
        else:
            names = [_find(book, path.name, sheet)]
        for name in names:
            if rows := _rows(book, path, name, spread=spread):
                yield name, _numbered(rows)


@contextmanager
def _opened(path: Path) -> Iterator[CalamineWorkbook]:
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            yield book
    except CalamineError as error:
        raise DataError(
            t"{name_file(path.name)} cannot be opened as a workbook ({error}). "
            t"Save it again as xlsx or CSV, without a password."
        ) from error


def _numbered(rows: list[list]) -> NumberedRows:
    return enumerate(
        ([cell if type(cell) is str else _as_text(cell) for cell in row] for row in rows), start=1
    )


def _skipped_hidden(name: str, file_name: str) -> str:
    return f"Skipped the hidden sheet {name!r} of {file_name}."


def _find(book: CalamineWorkbook, file_name: str, sheet: str | int) -> str:
    names = book.sheet_names
    if isinstance(sheet, int) and 0 <= sheet < len(names):
        return names[sheet]
    for name in names:
        if name.strip().casefold() == str(sheet).strip().casefold():
            return name
    raise DataError(t"{name_file(file_name)} has no sheet {sheet!r}. Its sheets are {_list(names)}.")


def _only_sheet(book: CalamineWorkbook, file_name: str) -> tuple[str, list[str]]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    heights = {s.name: book.get_sheet_by_name(s.name, load_merged_cells=False).height for s in sheets}
    filled = [sheet for sheet in sheets if heights[sheet.name]]
    hidden = [sheet.name for sheet in filled if sheet.visible != SheetVisibleEnum.Visible]
    names = [sheet.name for sheet in filled if sheet.name not in hidden] or hidden
    if not names:
        raise DataError(
            t"{name_file(file_name)} is empty. Check that it is the file you meant, and that it was saved."
        )
    if len(names) > 1:
        raise DataError(
            t"{name_file(file_name)} has data on {len(names)} sheets: {_list(names)}. "
            t"Choose one, as in {quoted_option('sheet', max(names, key=heights.__getitem__))}."
        )
    return names[0], [_skipped_hidden(name, file_name) for name in hidden if name != names[0]]


def _list(names: list[str]) -> str:
    return quote_all(names, most=30)


def _rows(book: CalamineWorkbook, path: Path, name: str, *, spread: bool) -> list[list]:
    can_list_merges = path.suffix.lower() != ".ods"
    sheet = book.get_sheet_by_name(name, load_merged_cells=can_list_merges)
    if sheet.end is None:
        return []
    check_size(name_file(path.name, name), sheet.end[0] + 1, sheet.end[1] + 1)
    rows = sheet.to_python(skip_empty_area=False)
    # A label merged down several rows belongs to each of them, but is stored only in the first.
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or []:
        if (spread or left == right) and top < len(rows) and left < len(rows[top]):
            for row in rows[top : bottom + 1]:
                row[left : right + 1] = [rows[top][left]] * len(row[left : right + 1])
    return rows


def _as_text(cell: object) -> str:
    """A cell as a clean CSV file would spell it."""
    if isinstance(cell, bool):
        return str(cell)
    if isinstance(cell, int | float):
        return STORED_NUMBER + repr(cell).removesuffix(".0")
    if isinstance(cell, dt.timedelta):
        return _clock(cell.total_seconds())
    if isinstance(cell, dt.time):
        return _clock(cell.hour * 3600 + cell.minute * 60 + cell.second + cell.microsecond / 1e6)
    if isinstance(cell, dt.date) and cell.year <= 1900:
        hours = spreadsheet_hours(np.array([cell], dtype="datetime64[us]"))[0]
        return str(cell) if np.isnan(hours) else _clock(hours * 3600)
    return str(cell)


def _clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(abs(seconds) * 1000), 60_000)
    sign = "-" if seconds < 0 else ""
    return f"{sign}{minutes // 60}:{minutes % 60:02}:{milliseconds / 1000:06.3f}".removesuffix(".000")
