"""Name files, columns, rows and cells in messages."""

import difflib
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from tailwright.errors import DataError, Message, Option, Place
from tailwright.origin import recall_lines

MOST_LISTED = 6
LONGEST_QUOTE = 60


def find_column(frame: pd.DataFrame, name: str) -> str:
    """The column called `name`: exactly, or else the only one that differs in case or surrounding space."""
    columns = list(frame.columns)
    matches = [column for column in columns if column == name] or [
        column for column in columns if folded(column) == folded(name)
    ]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise DataError(
            t"{len(matches)} columns of {name_source(frame)} match {name!r}: "
            t"{quote_all(matches)}. Give the exact name, or rename one."
        )
    by_folded = {folded(column): column for column in columns}
    closest = difflib.get_close_matches(folded(name), list(by_folded), n=1) or [
        column for column in by_folded if folded(name) and folded(name) in column
    ]
    hint = f" Did you mean {quote(by_folded[closest[0]])}?" if closest else ""
    present = quote_all(columns, most=30) or "none"
    raise DataError(t"There is no column {name!r} in {name_source(frame)}.{hint} Its columns are {present}.")


def name_rows(frame: pd.DataFrame, positions: ArrayLike) -> Place:
    """Rows as the user knows them: lines of the file for a frame from `read_table`, else index labels."""
    rows = _as_positions(positions)
    if not len(rows):
        return Place("no rows")
    lines = recall_lines(frame, rows)
    if lines is not None:
        source = name_file(frame.attrs.get("source", "the table"), frame.attrs.get("sheet"))
        return name_lines(source, np.unique(lines), "row" if "sheet" in frame.attrs else "line")
    labels = frame.index[rows[:MOST_LISTED]].tolist()
    rest = f" and {len(rows) - MOST_LISTED:,} more" if len(rows) > MOST_LISTED else ""
    return Place(f"{'row' if len(rows) == 1 else 'rows'} {', '.join(map(str, labels))}{rest}", None, labels)


def unreadable_message(frame: pd.DataFrame, column: str, positions: ArrayLike, wanted: str = "") -> Message:
    """What to tell the user about the cells that a parser marked unreadable. `wanted` replaces "a number"."""
    column = find_column(frame, column)
    rows = _as_positions(positions)
    texts = list(dict.fromkeys(str(cell).strip() for cell in frame[column].iloc[rows]))
    where: str = name_rows(frame, rows)
    if "source" in frame.attrs and name_source(frame) not in where:
        where = Message(t"{where} of the table from {name_source(frame)}")
    kind, cells = ("a number", "the cell") if len(rows) == 1 else ("numbers", "these cells")
    remedy = t"Correct {cells}, or leave empty what is missing."
    if any(re.fullmatch(r"[-+]?[\d.]*,\d+", text) for text in texts):
        remedy += t" If the comma is a decimal mark, {reading_option(Option('decimal', ','))}."
    return Message(
        t"Column {column!r} holds {quote_all(texts)} at {where}, which cannot be read as {wanted or kind}. {remedy}"
    )


def name_source(frame: pd.DataFrame) -> str:
    """The file that a frame came from, as a Place, if that is known."""
    if "source" not in frame.attrs:
        return "the table"
    return name_file(frame.attrs["source"], frame.attrs.get("sheet"))


def name_file(file: object, sheet: str | None = None) -> Place:
    return Place(f"{file} (sheet {sheet!r})" if sheet else str(file), str(file))


def name_lines(source: Place, lines: Sequence[int] | NDArray[np.integer], word: str = "line") -> Place:
    """For example "line 4 of lab.csv" or "lines 4, 9 and 12 of lab.csv"."""
    first = [int(line) for line in lines[:MOST_LISTED]]
    listed = join_words([str(line) for line in first], total=len(lines))
    return Place(f"{word if len(lines) == 1 else word + 's'} {listed} of {source}", source.file, first)


def quoted_option(name: str, value: str | int) -> Option:
    """An option whose value is the user's own text, which may itself hold quotation marks."""
    return Option(name, python=f"{name}={value!r}", flag=f"--{name} {value!r}")


def reading_option(option: Option) -> Option:
    """Advice to give an option of the reader, for an error that may arise after the file was read."""
    return Option(option.name, python=f"read the file with {option}", flag=f"give {option.flag}")


def join_words(words: Sequence[str], *, most: int = MOST_LISTED, total: int | None = None) -> str:
    """An English list, cut with a count when it is long. `total` counts words that were not passed."""
    shown = list(words[:most])
    left_out = (len(words) if total is None else total) - len(shown)
    if left_out:
        shown.append(f"{left_out:,} more")
    return " and ".join([", ".join(shown[:-1]), shown[-1]]) if len(shown) > 1 else "".join(shown)


def suggest(name: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(name, list(known), n=1)
    return (f"Did you mean {close[0]!r}? " if close else "") + f"The choices are {', '.join(known)}."


def plural(noun: str) -> str:
    return noun + ("es" if noun.endswith(("ch", "sh", "ss", "x")) else "s")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun if count == 1 else plural(noun)}"


def quote(cell: object) -> str:
    """A cell in quotation marks, short enough for a message."""
    text = str(cell)
    return repr(text if len(text) <= LONGEST_QUOTE else text[: LONGEST_QUOTE - 1] + "…")


def quote_all(cells: Iterable[object], most: int = MOST_LISTED) -> str:
    return join_words([quote(cell) for cell in cells], most=most)


def folded(name: object) -> str:
    return unicodedata.normalize("NFC", str(name)).strip().casefold()


def natural_order(text: str) -> list[str | int]:
    """A sort key by which "Plate 2" comes before "plate 10"."""
    parts = re.split(r"(\d{1,18})", text.casefold())
    return [int(part) if at % 2 else part for at, part in enumerate(parts)]


def _as_positions(positions: ArrayLike) -> NDArray[np.intp]:
    given = np.atleast_1d(positions)
    return np.flatnonzero(given) if given.dtype == bool else given.astype(np.intp)


def as_frame(new: Any, column: str | None = None) -> pd.DataFrame:
    """Rows to predict at: a frame, a dict of columns or of single values, or the values of `column`."""
    if isinstance(new, pd.DataFrame):
        return new
    if not isinstance(new, dict) and column is not None:
        new = {column: new}
    is_single = isinstance(new, dict) and not any(map(np.ndim, new.values()))
    return pd.DataFrame([new] if is_single else new)
