"""Read the cases of files in format 1, which held each as three dictionaries."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tailwright.fitting.case import Case, TableRows, UntypedCase


class Format1Case(NamedTuple):
    inputs: dict[str, np.ndarray]
    observed: dict[str, np.ndarray]
    facts: dict[str, Any]

    def rows(self, total: int) -> TableRows:
        labels = (
            np.array(self.facts["row_labels"]) if self.facts["row_labels"] else self.observed["row_label"]
        )
        return TableRows(total, self.observed["position"], labels)


# For each record, the function that makes it from format 1. A model's format_1.py adds its own.
UPGRADES: dict[type[Case], Callable[[Format1Case], Case]] = {UntypedCase: lambda old: UntypedCase(*old)}
