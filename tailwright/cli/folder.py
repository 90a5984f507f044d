"""What every command reads and writes."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from tailwright.data.tables import read_table
from tailwright.errors import DataError
from tailwright.files import replacing
from tailwright.reports.html import GENERATOR_TAG

OUTPUTS = ("report.html", "summary.csv", "status.csv", "fits.nc")


def read_input(path: Path, options: Namespace) -> pd.DataFrame:
    return read_table(
        path,
        sheet=options.sheet,
        separator=options.separator,
        decimal=options.decimal,
        header=options.header,
        dayfirst=None if options.dayfirst is None else options.dayfirst == "True",
    )


def check_folder(folder: Path, also: Sequence[str] = ()) -> None:
    """Refuse, before any fitting, to write over files that an earlier run did not make."""
    if folder.exists() and not folder.is_dir():
        raise DataError(f"{folder} is a file. Give --out a folder.")
    report = folder / "report.html"
    if report.is_file():
        with report.open("rb") as file:
            if GENERATOR_TAG.encode() in file.read(500):
                return
    if taken := [name for name in (*OUTPUTS, *also) if (folder / name).exists()]:
        raise DataError(
            f"{folder} holds {', '.join(taken)}, which Tailwright did not write. Give --out another folder."
        )


def write_csv(table: pd.DataFrame, path: Path) -> None:
    safe = table.rename(columns=_inert)
    for column in safe.select_dtypes(exclude=["number", "bool"]):
        safe[column] = safe[column].map({value: _inert(value) for value in safe[column].unique()})
    with replacing(path) as temporary:
        safe.to_csv(temporary, index=False, float_format="%.10g")


def _inert(value: object) -> object:
    """An apostrophe keeps a spreadsheet from running a label as a formula."""
    return (
        f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r")) else value
    )
