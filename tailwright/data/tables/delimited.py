"""Split a text file into cells."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice
from pathlib import Path

import charset_normalizer

from tailwright.data.tables.grid import NumberedRows
from tailwright.errors import DataError, Place
from tailwright.naming import name_file, name_lines

# In order of preference: a comma is the likeliest of them to be part of a cell.
SEPARATORS = "\t;|,"
NO_SEPARATOR = "\x1f"
SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)
NUMBER_EITHER_WAY = re.compile(r"[-+]?\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?")
SAMPLED_LINES = 500


def split_text(path: Path, separator: str | None, notes: list[str]) -> tuple[NumberedRows, str]:
    """The rows of a text file and its separator. `notes` grows as the rows are taken."""
    # `best()` ranks by likeness to prose, which puts cp1252 above valid UTF-8 in tables rich in symbols.
    decodings = charset_normalizer.from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10)
    decoded = min(decodings, key=lambda decoding: decoding.encoding == "cp1252", default=None)
    text = "" if decoded is None else str(decoded)
    if decoded is None or "\0" in text:
        raise DataError(
            t"{name_file(path.name)} is not a table of text or a workbook. Save it as CSV UTF-8 or as xlsx."
        )
    # A Windows program that writes CSV in text mode ends each line with two carriage returns.
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if declared := SEPARATOR_LINE.match(text):
        separator = separator or declared[1]
        text = text[declared.end() - 1 :]
    separator = separator or _choose_separator(text[:1_000_000])
    return _numbered_rows(name_file(path.name), text, separator, notes), separator


def _numbered_rows(
    source: Place, text: str, separator: str, notes: list[str]
) -> Iterator[tuple[int, list[str]]]:
    # The added empty line comes out as an empty row, unless an open quotation mark has swallowed it.
    reader = csv.reader(chain(_lines(text, separator), ["\n"]), delimiter=separator, skipinitialspace=True)
    start = previous_start = 1
    row: list[str] = []
    is_noted = False
    try:
        for row in reader:
            if row:
                yield start, row
            if reader.line_num > start and not is_noted and any("\n" in c and separator in c for c in row):
                is_noted = True
                notes.append(
                    f"Read lines {start} to {reader.line_num} of {source} as one row, because a cell in "
                    "quotation marks spans them."
                )
            previous_start, start = start, reader.line_num + 1
    except csv.Error as error:
        raise DataError(
            t"A cell that starts on {name_lines(source, [start])} is far too long. "
            t"Look there for a quotation mark that is never closed."
        ) from error
    if row:
        raise DataError(
            t"A quotation mark on {name_lines(source, [previous_start])} is never closed. Close or remove it."
        )


def _lines(text: str, separator: str) -> Iterable[str]:
    if separator == " ":
        # A comment sign is no cell of its own.
        return (re.sub("^# +", "#", line.strip().replace("\t", " ")) + "\n" for line in io.StringIO(text))
    return io.StringIO(text)


def _choose_separator(text: str) -> str:
    """The separator that splits the longest run of lines: a wrong one seldom splits the header too."""
    all_lines = (line for line in text.split("\n") if line.strip())
    lines = list(islice((line[:100_000] for line in all_lines), SAMPLED_LINES))
    if _is_one_column(lines):
        return NO_SEPARATOR
    scores = {separator: _score(lines, separator) for separator in SEPARATORS}
    best = max(scores, key=lambda separator: scores[separator])
    run, numbers = scores[best]
    spaced_run, spaced_numbers = _score(lines, " ")
    if spaced_run >= max(run, 2) and spaced_numbers > numbers:
        return " "
    return best if run else NO_SEPARATOR


def _is_one_column(lines: list[str]) -> bool:
    """Whether the lines are one name above numbers, in which any comma must be a decimal mark."""
    return (
        len(lines) > 1
        and not any(separator in lines[0] for separator in SEPARATORS)
        and all(NUMBER_EITHER_WAY.fullmatch(line.strip()) for line in lines[1:])
    )


def _score(lines: list[str], separator: str) -> tuple[int, int]:
    """The longest run of lines that the separator splits, and how many of their cells are then numbers."""
    rows = [
        next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True), []) for line in lines
    ]
    # Spaces turn up in any prose, so they count only where they give every line the same width.
    runs = [list(run) for _, run in groupby(rows, len if separator == " " else lambda row: len(row) > 1)]
    longest = max((run for run in runs if len(run[0]) > 1), key=len, default=[])
    return len(longest), sum(bool(NUMBER_EITHER_WAY.fullmatch(c.strip())) for row in longest for c in row)
