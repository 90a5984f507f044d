"""Find a column of a frame, read it as numbers, and name the rows that could not be read."""

from tailwright.columns.naming import as_frame, find_column, name_rows, unreadable_message
from tailwright.columns.numbers import Parsed, parse_numbers
from tailwright.columns.readings import parse_readings
from tailwright.columns.times import parse_times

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
