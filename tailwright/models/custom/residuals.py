"""Residuals of a custom model, whose rows are those of the user's table."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tailwright.fitting.case import UntypedCase as Case
from tailwright.fitting.contract import Model
from tailwright.fitting.residual_rows import Rows
from tailwright.fitting.residuals_of_graph import GraphResiduals, Shapes
from tailwright.models.custom.graph import input_name, observed_columns
from tailwright.models.custom.model import Custom


class CustomResiduals(GraphResiduals):
    def _rows(self, shapes: Shapes, positions: dict[str, np.ndarray]) -> Rows:
        fitted = len(self.fit.case.observed["position"])
        if all(shape[:1] == (fitted,) for shape in shapes.values()):
            return _rows_of_table(self.fit.model, self.fit.case, shapes, positions)
        return super()._rows(shapes, positions)

    def _observing(self, observed: dict[str, np.ndarray]) -> tuple[Model, Any]:
        case = self.fit.case
        columns = case.facts.get("responses") or observed_columns(self._graph, case.facts["columns"])
        if len(columns) != len(observed):
            return super()._observing(observed)
        swapped = {
            input_name(columns[name]): own.observed.laid_out(observed[own.observed.rv.name])
            for name, own in self._compiled.predictive.items()
        }
        return self.fit.model, replace(case, inputs=case.inputs | swapped)


def _rows_of_table(model: Custom, case: Case, shapes: Shapes, positions: dict[str, np.ndarray]) -> Rows:
    """Each variable, and each element of one that has several a row, is one more copy of the user's rows."""
    copies, parts = 0, []
    for name, shape in shapes.items():
        width = int(np.prod(shape[1:]))
        row, element = np.divmod(positions[name], width)
        parts.append(
            pd.DataFrame({"variable": name, "row": row, "element": element, "copy": copies + element})
        )
        copies += width
    table, given = pd.concat(parts), case.facts["rows"]
    row, keys = table["row"].to_numpy(), {}
    if len(shapes) > 1:
        keys["variable"] = table["variable"].to_numpy()
    if copies > len(shapes):
        keys["element"] = table["element"].to_numpy()
    places = given * table["copy"].to_numpy() + case.observed["position"][row]
    columns = {name: model.column(case, name)[row] for name in case.facts["columns"]}
    return Rows(given, places, case.row_labels[row], keys | columns, copies, keys=keys)
