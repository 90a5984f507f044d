"""Find the files, and load each text file or sheet as cells."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tailwright.data.columns.options import FileOptions
from tailwright.data.plates.lexicon import Codes, Lexicon
from tailwright.data.plates.notes import Notes
from tailwright.data.tables.api import MOST_TEXT_MEGABYTES, split_file, without_sheets
from tailwright.data.tables.grid import MOST_CELLS, Gatherer, Grid
from tailwright.errors import DataError, Place
from tailwright.files import OUTPUT_LOCK
from tailwright.naming import MOST_LISTED, name_file, natural_order, quote

MOST_FILES = 20_000
NEVER_EXPORTS = (
    *(".png", ".jpg", ".jpeg", ".tif", ".tiff", ".svg", ".pdf", ".doc", ".docx", ".pptx", ".zip", ".gz"),
    *(".html", ".md", ".json", ".nc", ".py", ".r", ".ipynb", ".db", ".ini"),
)


@dataclass(frozen=True)
class File:
    path: Path
    relative: Path
    """From the folder that all the files share."""
    named: bool
    """Given by the user, rather than found in a folder."""

    def __str__(self) -> str:
        return self.relative.as_posix()


@dataclass(frozen=True, eq=False)
class Sheet:
    file: File
    name: str
    """Empty for a text file."""
    grid: Grid
    words: Lexicon

    def texts(self, row: int, columns: slice = slice(None)) -> list[str]:
        """The filled cells of a row."""
        cells = self.grid.codes[row, columns]
        return self.words.text[cells[cells > 0]].tolist()

    def decimal_mark(self, cells: Codes) -> str:
        """By most of these cells if they show it, else by the rest of the sheet, else by the other files."""
        grid, decimals = self.grid, self.words.decimals
        if shown := decimals.shown(cells):
            return shown[0]
        everywhere = np.arange(len(grid.texts), dtype=np.int32)
        if mark := decimals.mark(cells, decimals.shown(grid.codes) or decimals.shown(everywhere)):
            return mark
        at, doubt = decimals.doubt(cells)
        raise DataError(t"{grid.source} holds {quote(self.words.text[cells[at]])}, {doubt}")

    def check_widths(self, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> None:
        """Refuse a line with a cell too few, whose readings may have slid into the wrong wells."""
        widths = self.grid.widths[rows]
        short = rows[(widths <= columns[-1]) & (widths > columns[0])]
        is_cut_off = short.tolist() == [len(self.grid.lines) - 1]
        # A program that leaves off empty cells at the end of a line does so on many lines.
        if 4 * len(short) <= len(rows) and not is_cut_off:
            self.grid.refuse(short, "There are fewer cells on", "Keep the separators of empty cells.")

    def refuse_surplus(self, rows: NDArray[np.intp], width: int) -> None:
        remedy = "Name or remove them. If commas also mark decimals, export with tabs or semicolons."
        self.grid.refuse(rows, f"There are more cells than the header's {width} on", remedy)

    def name_span(self, first: int, last: int) -> Place:
        grid = self.grid
        if first == last:
            return grid.name_rows([first])
        lines = grid.lines[first : last + 1]
        phrase = f"{'lines' if grid.separator else 'rows'} {lines[0]} to {lines[-1]} of {grid.source}"
        return Place(phrase, grid.source.file, lines[:MOST_LISTED].tolist())


def find_files(paths: Sequence[str | os.PathLike[str]]) -> list[File]:
    named: dict[Path, bool] = {}
    for given in paths:
        path = Path(os.path.normpath(Path(given).expanduser().absolute()))
        if named.get(path):
            raise DataError(t"{name_file(given)} is named twice.")
        for found in _walk(path) if path.is_dir() else [path]:
            named[found] = named.get(found, False) or found == path
            if len(named) > MOST_FILES:
                raise DataError(t"{name_file(given)} has more than {MOST_FILES:,} files. Read fewer.")
    if not named:
        raise DataError(f"There are no files in {', '.join(map(str, paths)) or 'the list of paths'}.")
    shared = os.path.commonpath([path.parent for path in named])
    return [File(path, path.relative_to(shared), was_named) for path, was_named in named.items()]


def _walk(top: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise DataError(t"{name_file(error.filename)} cannot be read: {error.strerror}.")

    for folder, subfolders, names in top.walk(on_error=refuse):
        holds_results = OUTPUT_LOCK in names or {"report.html", "summary.csv"} <= set(names)
        if folder != top and holds_results:
            subfolders.clear()
            continue
        subfolders[:] = _visible(subfolders)
        yield from (folder / name for name in _visible(names))


def _visible(names: list[str]) -> list[str]:
    return sorted((name for name in names if not name.startswith((".", "~$", "__MACOSX"))), key=natural_order)


def load_sheets(files: list[File], options: FileOptions, notes: Notes, spread: bool = False) -> list[Sheet]:
    gatherer, origins = Gatherer(), []
    wanted = [file for file in files if file.named or file.path.suffix.lower() not in NEVER_EXPORTS]
    size = sum(file.path.stat().st_size for file in wanted if file.path.is_file())
    if len(wanted) > 1 and size > MOST_TEXT_MEGABYTES * 1e6:
        raise DataError(f"The limit is {MOST_TEXT_MEGABYTES} MB for all the files. Read fewer at a time.")
    for file in wanted:
        try:
            for name, rows, separator in split_file(file.path, options, notes, spread=spread):
                gatherer.add(name_file(file, name), rows, separator)
                origins.append((file, name))
        except DataError as error:
            if file.named:
                raise
            notes.append(f"Skipped {file}, which could not be read. {error}")
        if gatherer.cells > MOST_CELLS:
            raise DataError(f"The files hold more than {MOST_CELLS:,} cells. Read fewer of them at a time.")
    if options.sheet is not None and origins and not any(name for _, name in origins):
        raise without_sheets(origins[0][0], options.sheet)
    if not (grids := gatherer.grids()):
        return []
    words = Lexicon(grids[0])
    return [Sheet(*origin, grid, words) for origin, grid in zip(origins, grids, strict=True)]
