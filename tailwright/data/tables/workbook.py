"""Take the cells of a workbook's sheets."""

import datetime as dt
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from tailwright.data.columns.times import spreadsheet_hours
from tailwright.data.tables.grid import STORED_NUMBER, NumberedRows, check_size, empty_file
from tailwright.errors import DataError, Place
from tailwright.naming import folded, name_file, quote_all, quoted_option

MOST_UNPACKED_MEGABYTES = 1000
LITERAL = re.compile(r'".*?"|\\.')  # in a number format, text that is only shown


def split_sheets(
    path: Path, sheet: str | int | None, notes: list[str], *, single: bool, spread: bool
) -> Iterator[tuple[str, NumberedRows, None]]:
    """What `split_file` yields for a workbook."""
    file = name_file(path.name)
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(part.file_size for part in archive.infolist()) > MOST_UNPACKED_MEGABYTES * 1e6:
                    raise DataError(
                        t"{file} unpacks to over the limit of {MOST_UNPACKED_MEGABYTES:,} MB. Split it."
                    )
        with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            for name in _visible(book, file, single, notes) if sheet is None else [_find(book, file, sheet)]:
                if (rows := _rows(book, path, name, spread=spread)) or single:
                    texts = ([cell if type(cell) is str else _as_text(cell) for cell in row] for row in rows)
                    yield name, enumerate(texts, start=1), None
    except (CalamineError, zipfile.BadZipFile) as error:
        raise DataError(
            t"{file} cannot be opened as a workbook ({error}). Save it again as xlsx or CSV, without a password."
        ) from error


def percent_cells(path: Path, sheet: str) -> set[tuple[int, int]]:
    """The line and column of each cell of an xlsx sheet that shows a fraction as a per cent. calamine cannot tell."""
    styles = zipfile.Path(path, "xl/styles.xml") if zipfile.is_zipfile(path) else None
    if not (styles and styles.exists() and re.search(rb'numFmtId="(?:9|10)"|%', styles.read_bytes())):
        return set()
    from openpyxl import load_workbook  # slow to import, and seldom needed

    with path.open("rb") as stream:
        cells = load_workbook(stream, read_only=True)[sheet]
        cells.reset_dimensions()
        filled = (cell for row in cells.iter_rows() for cell in row if cell.value is not None)
        return {(cell.row, cell.column - 1) for cell in filled if "%" in LITERAL.sub("", cell.number_format)}


def _find(book: CalamineWorkbook, file: Place, sheet: str | int) -> str:
    names = book.sheet_names
    if isinstance(sheet, int) and 0 <= sheet < len(names):
        return names[sheet]
    for name in names:
        if folded(name) == folded(sheet):
            return name
    raise DataError(t"{file} has no sheet {sheet!r}. Its sheets are {quote_all(names, most=30)}.")


def _visible(book: CalamineWorkbook, file: Place, single: bool, notes: list[str]) -> list[str]:
    """With `single`, the one sheet that holds data, which may be hidden if no other does."""
    sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    names = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
    if single:
        heights = {s.name: book.get_sheet_by_name(s.name, load_merged_cells=False).height for s in sheets}
        sheets = [each for each in sheets if heights[each.name]]
        names = [name for name in names if heights[name]] or [each.name for each in sheets]
        if not names:
            raise empty_file(file)
        if len(names) > 1:
            raise DataError(
                t"{file} has data on {len(names)} sheets: {quote_all(names, most=30)}. "
                t"Choose one, as in {quoted_option('sheet', max(names, key=heights.__getitem__))}."
            )
    notes += [f"Skipped the hidden sheet {s.name!r} of {file}." for s in sheets if s.name not in names]
    return names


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
    if type(cell) in (float, int):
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
