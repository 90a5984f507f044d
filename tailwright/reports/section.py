"""A part of a report."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Section:
    title: str
    paragraphs: Sequence[str] = ()
    figures: Sequence[tuple[str, Figure]] = ()  # each after its caption
    tables: Sequence[tuple[str, pd.DataFrame]] = ()  # of text, each after its title
    listing: Sequence[str] = ()  # a model's equations and priors, a line each
