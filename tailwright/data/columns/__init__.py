"""Find a column of a frame, read it as numbers, and name the rows that could not be read."""

from tailwright.data.columns.parsing import Parsed, parse_numbers
from tailwright.data.columns.readings import parse_readings
from tailwright.data.columns.times import parse_times
from tailwright.naming import as_frame, find_column, name_rows, unreadable_message

__all__ = [
    "Parsed",
    "as_frame",
    "find_column",
    "name_rows",
    "parse_numbers",
    "parse_readings",
    "parse_times",
    "unreadable_message",
]
