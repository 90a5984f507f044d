"""Read a table from a CSV, TSV or text file or a workbook, as people save them."""

import os
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from tailwright.data.columns.options import FileOptions
from tailwright.data.tables.delimited import split_text
from tailwright.data.tables.grid import NumberedRows, build_grid
from tailwright.data.tables.layout import find_layout
from tailwright.data.tables.spelling import ColumnReader
from tailwright.data.tables.workbook import percent_cells, split_sheets
from tailwright.errors import DataError
from tailwright.naming import name_file, quoted_option
from tailwright.progress import task

MOST_TEXT_MEGABYTES = 250
MOST_WORKBOOK_MEGABYTES = 50
# Instruments often write plain text under the name .xls, so the first bytes decide and not the name.
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@task("Reading")
def read_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | int | None = None,
    decimal: str | None = None,
    separator: str | None = None,
    header: int | bool | None = None,
    encoding: str | None = None,
    dayfirst: bool | None = None,
    yearfirst: bool = False,
    year: int | None = None,
    text: str | Sequence[str] = (),
) -> pd.DataFrame:
    r"""Read the one table in a file. Where the file is ambiguous, DataError names the option to give.

    Args:
        path: A CSV, TSV or text file, or a workbook.
        sheet: A sheet's name or zero-based position, needed when several hold data.
        decimal: The decimal mark, "." or ",".
        separator: The character between cells; " " stands for any run of spaces.
        header: The line that holds the column names, counting from 1, or False if none does.
        encoding: That of text which is neither UTF-8 nor UTF-16, such as "cp1251". The default is Windows-1252.
        dayfirst: Whether 01/02/2024 is in February. Such dates are then rewritten as 2024-02-01.
        yearfirst: Whether 24/02/01 is in 2024.
        year: The year of the first date, if the dates have none.
        text: Columns to keep exactly as they are written.

    Returns:
        A frame whose `attrs["source"]` is the file's name and whose `attrs["notes"]` say what was skipped.

    Examples:
        >>> from pathlib import Path
        >>> size = Path("lab.csv").write_text("site;lead\nnorth;1,5\nsouth;0,25\n")
        >>> tw.read_table("lab.csv")
            site  lead
        0  north  1.50
        1  south  0.25
    """
    options = FileOptions(sheet, decimal, separator, header, encoding, dayfirst, yearfirst, year)
    file = Path(path).expanduser()
    notes: list[str] = []
    [(title, rows, separator)] = split_file(file, options, notes, single=True)
    if sheet is not None and not title:
        raise without_sheets(file.name, sheet)
    grid = build_grid(name_file(file.name, title), rows, separator)
    layout = find_layout(grid, None if header is True else header)
    reader = ColumnReader(grid, layout, title, options, [text] if isinstance(text, str) else text)
    frame = reader.frame(percent_cells(file, title) if title else set())
    frame.attrs["notes"] = notes + frame.attrs["notes"]
    return frame


def without_sheets(file: object, sheet: str | int) -> DataError:
    return DataError(
        t"{name_file(file)} is a text file and has no sheets. Leave out {quoted_option('sheet', sheet)}."
    )


def split_file(
    file: Path, options: FileOptions, notes: list[str], *, single: bool = False, spread: bool = False
) -> Iterator[tuple[str, NumberedRows, str | None]]:
    """The name, rows and separator of a text file, of the chosen sheet, or of each visible sheet with data.

    With `single`, there must be exactly one. With `spread`, a cell merged across columns is given to each of them.
    """
    try:
        if _is_workbook(file):
            yield from split_sheets(file, options.sheet, notes, single=single, spread=spread)
        else:
            yield "", *split_text(file, options, notes)
    except FileNotFoundError as error:
        raise DataError(t"There is no file {name_file(file)}. Check its name and its folder.") from error
    except OSError as error:
        raise DataError(t"{name_file(file)} cannot be read: {error.strerror}.") from error


def _is_workbook(file: Path) -> bool:
    """Also refuses what is not a file of a size that can be read."""
    status = file.stat()
    if not stat.S_ISREG(status.st_mode):
        kind = "a folder" if stat.S_ISDIR(status.st_mode) else "not an ordinary file"
        raise DataError(t"{name_file(file)} is {kind}. Give the name of one CSV, TSV or xlsx file.")
    with file.open("rb") as stream:
        workbook = stream.read(4) in WORKBOOK_SIGNATURES
    limit = MOST_WORKBOOK_MEGABYTES if workbook else MOST_TEXT_MEGABYTES
    if status.st_size > limit * 1e6:
        raise DataError(
            t"{name_file(file.name)} is {status.st_size / 1e6:,.0f} MB, and the limit for "
            t"{'a workbook' if workbook else 'a text file'} is {limit} MB. Split it into smaller files."
        )
    return workbook
