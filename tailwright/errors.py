"""The errors that users are expected to meet.

A message keeps its places and options as data, so that Python and the command line can each word it. Write it as a
template string:

    raise DataError(t"{column!r} is ambiguous at {name_rows(frame, rows)}. Give {Option('decimal', ',')}.")
"""

from collections.abc import Collection, Sequence
from contextvars import ContextVar
from string.templatelib import Interpolation, Template, convert
from typing import Any, Self

# The options of the command that is running, or None in Python.
COMMAND_OPTIONS: ContextVar[Collection[str] | None] = ContextVar("command_options", default=None)


class _Annotated(str):
    """Text with attributes, which a copy or a worker process gets too."""

    def __reduce__(self) -> tuple[Any, ...]:
        return str.__new__, (type(self), str(self)), vars(self)


class Option(_Annotated):
    """An option that settles a problem. As text it is Python's spelling: ``decimal=","``, or ``sheet=`` alone."""

    name: str
    flag: str

    def __new__(
        cls, name: str, value: Any = ..., *, flag: str | None = None, python: str | None = None
    ) -> Self:
        """`flag` and `python` replace a spelling that does not follow from the name and the value."""
        shown = "" if value is ... else f'"{value}"' if isinstance(value, str) else str(value)
        option = super().__new__(cls, python or f"{name}={shown}")
        option.name, option.flag = name, flag or f"--{name.replace('_', '-')} {shown}".rstrip()
        return option


class Place(_Annotated):
    """Where a problem is. As text it is a phrase, such as "lines 4 and 9 of lab.csv"."""

    file: str | None
    rows: tuple[Any, ...]  # the first few of the file's lines or, without a file, of the index's labels

    def __new__(cls, phrase: str, file: str | None = None, rows: Sequence[Any] = ()) -> Self:
        place = super().__new__(cls, phrase)
        place.file, place.rows = file, tuple(rows)
        return place


class Message(_Annotated):
    """Text that remembers the options and places in it. Join messages in a template: an f-string forgets them."""

    parts: tuple[str, ...]

    def __new__(cls, text: str | Template) -> Self:
        parts = _parts(text)
        message = super().__new__(cls, "".join(parts))
        message.parts = tuple(parts)
        return message


def _parts(text: str | Template | Interpolation[Any]) -> list[str]:
    if isinstance(text, str):
        return list(text.parts) if isinstance(text, Message) else [text]
    if isinstance(text, Template):
        return [part for piece in text for part in _parts(piece)]
    value = text.value.problem if isinstance(text.value, DataError) else text.value
    if isinstance(value, str | Template) and not (text.conversion or text.format_spec):
        return _parts(value)
    return [format(convert(value, text.conversion), text.format_spec)]


def worded(text: str | Template) -> str:
    """For whoever is reading: a command's user gets flags for the options that the command has."""
    known = COMMAND_OPTIONS.get() or ()
    return "".join(
        part.flag if isinstance(part, Option) and part.name in known else part for part in _parts(text)
    )


class DataError(ValueError):
    """A mistake in the data. The message names the file, column, rows and remedy.

    Args:
        problem: The message.

    Examples:
        >>> try:
        ...     tw.read_table("absent.csv")
        ... except tw.DataError as error:
        ...     print(error)
        There is no file absent.csv. Check its name and its folder.
    """

    def __init__(self, problem: str | Template) -> None:
        self.problem = Message(problem)
        super().__init__(self.problem)

    @property
    def place(self) -> Place | None:
        """The first rows that the message names or, if it names none, the first file."""
        places = [part for part in self.problem.parts if isinstance(part, Place)]
        return max(places, key=lambda place: bool(place.rows), default=None)

    @property
    def option(self) -> Option | None:
        """The first option that the message offers."""
        return next((part for part in self.problem.parts if isinstance(part, Option)), None)


class UnreliableFitError(RuntimeError):
    """An answer, such as a prediction, was asked of a result that failed its checks.

    Examples:
        >>> table = tw.examples.noisy_predictors(40, slopes=0.1, seed=1)
        >>> result = tw.redress("y ~ x1", table, bound=0.3, seed=1)
        >>> try:
        ...     result.predict()
        ... except tw.UnreliableFitError:
        ...     print(result.fault)
        no signal
    """


class FormulaError(DataError):
    """A formula that cannot be read, or that asks for something not allowed."""


class ClusterError(OSError):
    """A Dask cluster could not be reached, or could not do its work.

    Like any `OSError`, it stops a batch. With `store=`, a rerun takes up where the batch stopped.

    Examples:
        >>> issubclass(tw.ClusterError, OSError)
        True
    """


class ModelChangedError(RuntimeError):
    """The user's code built one graph when the data were prepared, and another when they were fitted."""


# These say nothing about the data, so they stop a batch rather than become one item's status.
MACHINE_FAULTS = (OSError, MemoryError, ImportError)
