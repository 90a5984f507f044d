"""Split a text file into cells."""

import codecs
import csv
import io
import re
from collections.abc import Iterable
from itertools import chain, groupby, islice
from pathlib import Path

import charset_normalizer

from tailwright.data.columns.options import FileOptions
from tailwright.data.tables.grid import NumberedRows, check_size
from tailwright.errors import DataError, Option, Place, worded
from tailwright.naming import name_file, name_lines, quote

# In order of preference: a comma is the likeliest of them to be part of a cell.
SEPARATORS = "\t;|,"
NO_SEPARATOR = "\x1f"
SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)
NUMBER_EITHER_WAY = re.compile(r"[-+]?\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?")
SAMPLED_LINES = 500
OTHER_FORMATS = re.compile(
    r"\s*(?:(?P<HTML><(?:!doctype html|html|table))|(?P<XML><\?xml|<[a-z][\w:]*(?: [^<>]*)?>\s*<)"
    r'|(?P<JSON>[\[\s]*\{\s*")|(?P<RTF>\{\\rtf))',
    re.IGNORECASE,
)


def split_text(path: Path, options: FileOptions, notes: list[str]) -> tuple[NumberedRows, str]:
    """The rows of a text file and its separator. `notes` grows as the rows are taken."""
    source, separator = name_file(path.name), options.separator
    text = _decoded(path, options.encoding, notes)
    if other := OTHER_FORMATS.match(text[:10_000]):
        raise DataError(
            t"{source} is {other.lastgroup}, a format that Tailwright does not know. Export it as text, CSV or xlsx."
        )
    # A Windows program that writes CSV in text mode ends each line with two carriage returns.
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if declared := SEPARATOR_LINE.match(text):
        separator = separator or declared[1]
        text = text[declared.end() - 1 :]
    separator = separator or _choose_separator(text[:1_000_000])
    if separator != " " and '"' not in text and (height := text.count("\n")):
        check_size(source, height, text.count(separator) // height)  # without splitting a line
    return _numbered_rows(source, text, separator, notes), separator


def _decoded(path: Path, encoding: str | None, notes: list[str]) -> str:
    """As UTF-8 or UTF-16 where that is valid, since no library can tell other encodings apart among numbers."""
    other = codecs.lookup(encoding or "cp1252").name.replace("-", "_")
    decodings = charset_normalizer.from_path(path, cp_isolation=["utf_8", "utf_16", other], threshold=10)
    texts = {decoding.encoding: str(decoding) for decoding in decodings if "\0" not in str(decoding)}
    example = Option("encoding", "cp1251")
    if not texts:
        raise DataError(
            t"{name_file(path.name)} is not a table of text or a workbook, or is in an unknown encoding. "
            t"Save it as CSV UTF-8 or as xlsx, or name its encoding, as in {example} for Cyrillic."
        )
    used = min(texts, key=lambda name: not name.startswith("utf"))
    if not used.startswith("utf"):
        label = max(
            re.findall(r"\w*[^\0-\x7f]\S*?(?=[\s,;|\"]|$)", texts[used][:100_000]), key=len, default=""
        )
        note = t"Read text that is not UTF-8 as {encoding or 'Windows-1252'}, which gives {quote(label)}."
        advice = "" if encoding else t" If that is garbled, name the encoding, as in {example} for Cyrillic."
        notes.append(worded(t"{note}{advice}"))
    return texts[used]


def _numbered_rows(source: Place, text: str, separator: str, notes: list[str]) -> NumberedRows:
    lines: Iterable[str] = io.StringIO(text)
    if separator == " ":  # A comment sign is no cell of its own.
        lines = (re.sub("^# +", "#", line.strip().replace("\t", " ")) + "\n" for line in lines)
    # The added empty line comes out as an empty row, unless an open quotation mark has swallowed it.
    reader = csv.reader(chain(lines, ["\n"]), delimiter=separator, skipinitialspace=True)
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


def _choose_separator(text: str) -> str:
    """The separator that splits the longest run of lines: a wrong one seldom splits the header too."""
    all_lines = (line for line in text.split("\n") if line.strip())
    lines = list(islice((line[:100_000] for line in all_lines), SAMPLED_LINES))
    # Where one name stands above numbers, any comma must be a decimal mark.
    are_numbers = len(lines) > 1 and all(NUMBER_EITHER_WAY.fullmatch(line.strip()) for line in lines[1:])
    if are_numbers and not any(separator in lines[0] for separator in SEPARATORS):
        return NO_SEPARATOR
    scores = {each: _score(lines, each) if each in text else (0, 0) for each in SEPARATORS}
    best = max(scores, key=lambda separator: scores[separator])
    run, numbers = scores[best]
    could_be_spaced = sum(" " in line for line in lines) >= run
    spaced_run, spaced_numbers = _score(lines, " ") if could_be_spaced else (0, 0)
    if spaced_run >= max(run, 2) and spaced_numbers > numbers:
        return " "
    return best if run else NO_SEPARATOR


def _score(lines: list[str], separator: str) -> tuple[int, int]:
    """The longest run of lines that the separator splits, and how many of their cells are then numbers."""
    readers = (csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True) for line in lines)
    rows = [next(reader, []) for reader in readers]
    # Spaces turn up in any prose, so they count only where they give every line the same width.
    runs = [list(run) for _, run in groupby(rows, len if separator == " " else lambda row: len(row) > 1)]
    longest = max((run for run in runs if len(run[0]) > 1), key=len, default=[])
    return len(longest), sum(bool(NUMBER_EITHER_WAY.fullmatch(c.strip())) for row in longest for c in row)
