"""A part of a report, and the verdict that heads one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING

from tailwright.reports.tables import Tables

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Tone(IntEnum):
    GOOD = 0
    OPEN = 1  # nothing has failed, but not everything has been checked
    DOUBTFUL = 2
    BAD = 3


@dataclass(frozen=True)
class Verdict:
    text: str
    tone: Tone

    def __add__(self, other: Verdict) -> Verdict:
        return Verdict(f"{self.text} {other.text}", max(self.tone, other.tone))


@dataclass(frozen=True)
class Section:
    title: str  # empty to go on under the heading before
    paragraphs: Sequence[str] = ()
    figures: Iterable[tuple[str, Figure]] = ()  # each after its caption
    tables: Tables = ()
    listing: Sequence[str] = ()  # a model's equations and priors, a line each
    shows_captions: bool = True  # or else they are only the images' alternative text
    # A section may open as a report does.
    answer: str = ""
    verdict: Verdict | None = None
    notes: Sequence[str] = ()
