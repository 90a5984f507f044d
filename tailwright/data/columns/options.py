"""What the user has said about a file."""

import codecs
from dataclasses import dataclass

from tailwright.errors import DataError, Option


@dataclass(frozen=True)
class FileOptions:
    """`read_table` describes them."""

    sheet: str | int | None = None
    decimal: str | None = None
    separator: str | None = None
    header: int | bool | None = None
    encoding: str | None = None
    dayfirst: bool | None = None
    yearfirst: bool = False
    year: int | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise DataError(f'decimal must be "." or ",", not {self.decimal!r}.')
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise DataError(f'separator must be one character, such as ";" or a tab, not {self.separator!r}.')
        if self.year is not None and not 1000 <= self.year <= 9999:
            raise DataError(f"year must have four digits, not {self.year!r}.")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            example = Option("encoding", "cp1251")
            raise DataError(t"There is no encoding {self.encoding!r}. Name one, as in {example}.") from None

    @property
    def order(self) -> str | None:
        """Of the day, the month and the year."""
        return "ymd" if self.yearfirst else {True: "dmy", False: "mdy", None: None}[self.dayfirst]
