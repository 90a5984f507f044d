"""What a model makes of one data set, and of its posterior."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np
import pandas as pd

# Arrays of (draw, *shape), with the chains run together.
Draws = Mapping[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class TableRows:
    """Where a case's rows were in the user's table."""

    total: int  # the rows that were given, whether used or not
    positions: np.ndarray  # among those, in the case's order
    labels: np.ndarray  # of the user's index: whole numbers, or else text

    @classmethod
    def of(cls, total: int, positions: np.ndarray, labels: pd.Index | np.ndarray) -> Self:
        is_numbered = labels.dtype.kind in "iu"
        kept = np.asarray(labels, np.int64) if is_numbered else np.array([str(label) for label in labels])
        return cls(total, positions, kept)


@dataclass(frozen=True, kw_only=True, eq=False)
class Case:
    """One checked data set, ready to fit. Each model extends it with fields of its own.

    Fields are saved by their types: arrays, numbers, text, and lists, tuples, dicts and dataclasses of those.
    """

    inputs: dict[str, np.ndarray]  # the values of the graph's pm.Data, by name
    rows: TableRows | None = None
    # The variables with an entry for each reading. They answer no question, so few of their draws are kept.
    latent: list[str] = field(default_factory=list)
    dims: dict[str, list[str]] = field(default_factory=dict)  # of the graph's variables
    coords: dict[str, list[Any]] = field(default_factory=dict)
    graph_digest: str | None = None  # if the user's code has a part in the graph

    def observed_data(self) -> dict[str, np.ndarray]:
        """For ArviZ: the record's own arrays."""
        members = {own.name: getattr(self, own.name) for own in fields(self)}
        return {name: value for name, value in members.items() if isinstance(value, np.ndarray)}


@dataclass(frozen=True)
class Findings:
    """What a posterior says beyond its numbers."""

    labels: dict[str, str] = field(default_factory=dict)  # columns of a batch's status table
    undetermined: dict[str, str] = field(default_factory=dict)  # quantity: why it gets no number
    notes: list[str] = field(default_factory=list)
    # For an undetermined quantity, the one end of its interval that is known: "lower" or "upper".
    bounds: dict[str, str] = field(default_factory=dict)
