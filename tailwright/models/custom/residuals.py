"""Residuals of a custom model, which know its columns by name."""

from dataclasses import replace

import numpy as np

from tailwright.fitting.case import Case
from tailwright.fitting.contract import Model
from tailwright.fitting.residuals_of_graph import GraphResiduals
from tailwright.models.custom.case import input_name


class CustomResiduals(GraphResiduals):
    def columns(self) -> dict[str, np.ndarray]:
        return {name: self.fit.model.column(self.fit.case, name) for name in self.fit.case.columns}

    def _observing(self, observed: dict[str, np.ndarray]) -> tuple[Model, Case]:
        from tailwright.models.custom.graph import observed_columns

        case = self.fit.case
        columns = case.responses or observed_columns(self._graph, case.columns)
        if len(columns) != len(observed):
            return super()._observing(observed)
        swapped = {
            input_name(columns[name]): own.observed.laid_out(observed[own.observed.rv.name])
            for name, own in self._compiled.predictive.items()
        }
        return self.fit.model, replace(case, inputs=case.inputs | swapped)
