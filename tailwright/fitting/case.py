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
    """Where the rows of a `tw.Case` were in the user's table, so that residuals can come in its order.

    Args:
        total: The number of rows that were given, whether they were used or not.
        positions: The position of each used row among those, in the order of the case.
        labels: The label of each used row in the table's index.

    Examples:
        >>> import numpy as np
        >>> tw.TableRows.of(3, np.array([2, 0]), np.array([12, 10])).labels.tolist()
        [12, 10]
    """

    total: int
    positions: np.ndarray
    labels: np.ndarray

    @classmethod
    def of(cls, total: int, positions: np.ndarray, labels: pd.Index | np.ndarray) -> Self:
        is_numbered = labels.dtype.kind in "iu"
        kept = np.asarray(labels, np.int64) if is_numbered else np.array([str(label) for label in labels])
        return cls(total, positions, kept)


@dataclass(frozen=True, kw_only=True, eq=False)
class Case:
    """One checked data set that is ready to fit. A new kind of model extends it with fields of its own.

    Fields are saved by their types: arrays, numbers, text, and lists, tuples, dicts and dataclasses of those.

    Args:
        inputs: The values of the graph's `pm.Data`, by name.
        rows: Where the rows were in the user's table, if any were dropped or sorted.
        latent: The variables that have an entry for each reading. Few of their draws are kept.
        dims: The dimensions of the graph's variables.
        coords: The labels along each dimension.
        graph_digest: What identifies the graph, if the user's code has a part in it.

    Examples:
        >>> import numpy as np
        >>> list(tw.Case(inputs={"days": np.arange(3.0), "y": np.ones(3)}).inputs)
        ['days', 'y']
    """

    inputs: dict[str, np.ndarray]
    rows: TableRows | None = None
    latent: list[str] = field(default_factory=list)
    dims: dict[str, list[str]] = field(default_factory=dict)
    coords: dict[str, list[Any]] = field(default_factory=dict)
    graph_digest: str | None = None

    def observed_data(self) -> dict[str, np.ndarray]:
        """For ArviZ: the record's own arrays."""
        members = {own.name: getattr(self, own.name) for own in fields(self)}
        return {name: value for name, value in members.items() if isinstance(value, np.ndarray)}


@dataclass(frozen=True)
class Findings:
    """What a posterior says beyond its numbers. A model's `interpret` returns one.

    Args:
        labels: The classes that the data fall in, which become columns of a batch's status table.
        undetermined: For each quantity that gets no number, the reason.
        notes: Remarks to print with the fit.
        bounds: For an undetermined quantity, the end of its interval that is known, "lower" or "upper".
        arrays: Small results that are slow to work out from the draws, such as a fitted line. They are saved
            with the fit.

    Examples:
        >>> tw.Findings(undetermined={"height": "there is no plateau"}, bounds={"height": "lower"}).bounds
        {'height': 'lower'}
    """

    labels: dict[str, str] = field(default_factory=dict)
    undetermined: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    bounds: dict[str, str] = field(default_factory=dict)
    arrays: dict[str, np.ndarray] = field(default_factory=dict, compare=False, repr=False)
