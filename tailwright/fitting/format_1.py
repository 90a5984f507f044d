"""Read the cases of files in format 1, which held each as three dictionaries."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tailwright.fitting.case import Case, TableRows
from tailwright.fitting.plain_graph import PyMCCase


class Format1Case(NamedTuple):
    inputs: dict[str, np.ndarray]
    observed: dict[str, np.ndarray]
    facts: dict[str, Any]

    def rows(self, total: int) -> TableRows:
        labels = (
            np.array(self.facts["row_labels"]) if self.facts["row_labels"] else self.observed["row_label"]
        )
        return TableRows(total, self.observed["position"], labels)


def graph_fields(old: Format1Case) -> dict[str, Any]:
    """Those of a `GraphCase`. The earliest files lack some."""
    names = old.facts.keys() & {"dims", "coords", "deterministics", "imputed"}
    return {name: old.facts[name] for name in names} | {
        "inputs": old.inputs,
        "graph_digest": old.facts.get("graph"),
    }


# For each record, the function that makes it from format 1. A model's format_1.py adds its own.
UPGRADES: dict[type[Case], Callable[[Format1Case], Case]] = {}
UPGRADES[PyMCCase] = lambda old: PyMCCase(**graph_fields(old), observed=old.observed)
