"""A custom model's record of one data set."""

from dataclasses import dataclass, field

import numpy as np

from tailwright.fitting.case import TableRows
from tailwright.fitting.plain_graph import GraphCase


def input_name(column: str) -> str:
    """Users name variables after their columns, and PyMC refuses a slash."""
    return f"{column}_data".replace("/", "∕")


@dataclass(frozen=True, kw_only=True, eq=False)
class CustomCase(GraphCase):
    rows: TableRows = field()
    columns: list[str]  # that the function reads, and then any other groups
    equations: list[str] = field(default_factory=list)
    # Of the function's own graph, if that serves any data because the function does not look at their values.
    shared_digest: str | None = None
    per_row: list[str] = field(default_factory=list)  # deterministics that are left out of the draws
    responses: dict[str, str] = field(default_factory=dict)  # the column that each variable observes as it is
    counts: list[str] = field(default_factory=list)  # columns that must hold whole numbers
    effects: dict[str, list[str]] = field(default_factory=dict)  # the unknowns of each column of groups
    skipped: list[str] = field(default_factory=list)  # observed variables whose gaps add no term
    notes: list[str] = field(default_factory=list)

    def observed_data(self) -> dict[str, np.ndarray]:
        labels = {"row_label": self.rows.labels} if self.rows.labels.dtype.kind == "i" else {}
        return {"position": self.rows.positions} | labels
