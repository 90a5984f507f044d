"""Rebuild a custom model so that it keeps the rows with empty cells, which its columns hold as NaN.

A variable that nothing else depends on skips its gaps. In any other, they become unknowns, as PyMC makes them.
"""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import graph_replace
from pytensor.graph.traversal import ancestors
from pytensor.scalar import IsNan

from tailwright.errors import DataError
from tailwright.inference.observed import looks_back, skipping_gaps, support_axes
from tailwright.models.custom.case import input_name
from tailwright.models.custom.graph import lengths, observed_columns, values_read, without_cast

_KNOWN_GAPS = "known gaps"  # names the steps that read NaN on purpose


class UnfilledGapError(DataError):
    """The model reads a column's empty cells. Only the table can name their rows."""

    def __init__(self, column: str) -> None:
        super().__init__(f"The model does not fill the empty cells of {column!r}.")
        self.column = column


def fill_gaps(graph: pm.Model, columns: Sequence[str]) -> pm.Model:
    """`columns` are those that have gaps."""
    filled = _Rebuilder(graph, columns).rebuild()
    values = [filled.rvs_to_values[rv] for rv in filled.observed_RVs]
    outputs = [*filled.basic_RVs, *filled.potentials, *filled.deterministics, *values]
    read = values_read(outputs, given=[v for v in ancestors(outputs) if v.name == _KNOWN_GAPS])
    for column in columns:
        data = graph[input_name(column)]
        if data in read and not tests_for_gaps(graph, data):
            raise UnfilledGapError(column)
    return filled


def tests_for_gaps(graph: pm.Model, data: Any) -> bool:
    """Whether the user's function deals with the column's gaps itself, through `isnan`."""
    steps = (v.owner for v in ancestors([*graph.basic_RVs, *graph.potentials]) if v.owner)
    tested = [step.inputs[0] for step in steps if isinstance(getattr(step.op, "scalar_op", None), IsNan)]
    return data in values_read(tested)


class _Rebuilder:
    """Copies each named variable into a new model, after those that it depends on."""

    def __init__(self, graph: pm.Model, columns: Sequence[str]) -> None:
        self.old, self.new = graph, pm.Model(model=None, check_bounds=graph.check_bounds)
        self.variables = [*graph.basic_RVs, *graph.deterministics, *graph.potentials]
        self.columns = {graph[input_name(column)]: column for column in columns}
        self.incomplete = {
            rv: values for rv in graph.observed_RVs if (values := self._incomplete(rv)) is not None
        }
        self.fillers = {
            graph[input_name(column)]: graph[name]
            for name, column in observed_columns(graph, columns).items()
            if not tests_for_gaps(graph, graph[input_name(column)])
        }
        # A column's length stays the column's, so that a variable's size does not depend on the variable.
        self.copies = {length: length for length in lengths(self.variables, graph)}
        self.filling: list[Any] = []

    def _incomplete(self, rv: Any) -> np.ndarray | None:
        """The variable's data, if they have gaps."""
        data = without_cast(self.old.rvs_to_values[rv])
        if not (columns := values_read([data]).intersection(self.columns)):
            return None
        with np.errstate(all="ignore"):
            values = np.asarray(data.eval(mode="FAST_COMPILE"), dtype=float)
        gaps, empty = np.isnan(values), np.any([np.isnan(v.get_value()) for v in columns], axis=0)
        if gaps.all():
            raise DataError(f"Every value of {rv.name!r} is missing.")
        if values.shape[:1] == empty.shape and gaps[~empty].any():
            raise DataError(
                f"{rv.name!r} observes NaN in rows with no empty cell, as a negative's log would."
            )
        return values if gaps.any() else None

    def rebuild(self) -> pm.Model:
        for name, labels in self.old.coords.items():
            self.new.add_coord(name, labels, length=self.old.dim_lengths[name])
        for data in self.old.data_vars:
            self.new.register_data_var(data, self.old.named_vars_to_dims.get(data.name))
        for variable in self.old.named_vars.values():
            self._copy(variable)
        return self.new

    def _copy(self, variable: Any) -> None:
        if variable in self.copies or variable not in self.variables:
            return
        for parent in ancestors(variable.owner.inputs, blockers=[*self.copies, *self.variables]):
            if parent in self.fillers:
                self._fill(parent)
            self._copy(parent)
        if variable not in self.copies:  # filling a column may have needed it already
            self.copies[variable] = self._register(
                variable, graph_replace(variable, self.copies, strict=False)
            )

    def _fill(self, data: Any) -> None:
        """From here on, the column stands for the variable that observes it."""
        if data in self.copies:
            return
        if data in self.filling:  # its own distribution depends on it
            raise UnfilledGapError(self.columns[data])
        self.filling.append(data)
        self._copy(self.fillers[data])
        self.copies[data] = self.copies[self.fillers[data]].astype(data.dtype)

    def _register(self, old: Any, new: Any) -> Any:
        name, dims = old.name, self.old.named_vars_to_dims.get(old.name)
        if old in self.old.deterministics:
            return pm.Deterministic(name, new, self.new, dims)
        if old in self.old.potentials:
            return pm.Potential(name, new, self.new, dims)
        if old in self.old.free_RVs:
            transform, start = self.old.rvs_to_transforms[old], self.old.rvs_to_initial_values[old]
            return self.new.register_rv(new, name, dims=dims, default_transform=transform, initval=start)
        data = self.old.rvs_to_values[old]
        if old in self.incomplete and self._can_skip(old):
            new, data = _skipping(new, without_cast(data))
        elif old in self.incomplete:
            values = self.incomplete[old]
            data = np.ma.masked_array(np.nan_to_num(values), np.isnan(values))
        with warnings.catch_warnings(action="ignore", category=pm.exceptions.ImputationWarning):
            return self.new.register_rv(new, name, observed=data, dims=dims)

    def _can_skip(self, rv: Any) -> bool:
        """If nothing reads the missing values: no other variable, and no other value of this one."""
        read = values_read([parent for variable in self.variables for parent in variable.owner.inputs])
        if rv in read or any(filler is rv and data in read for data, filler in self.fillers.items()):
            return False
        gaps = np.isnan(self.incomplete[rv])
        if support_axes(rv) == 1 and gaps.ndim == 2:
            return np.array_equal(gaps.any(axis=1), gaps.all(axis=1))
        return not support_axes(rv) and not looks_back(rv)


def _skipping(distribution: Any, data: Any) -> tuple[Any, Any]:
    """The variable and its data. An observed value stands in at each gap, to keep the gradient finite."""
    empty = pt.isnan(data)
    if support_axes(distribution):
        gaps = empty.any(axis=1)
        stand_in = data[gaps.argmin()]
    else:
        gaps = empty.copy()
        stand_in = data.ravel()[gaps.argmin()]
    complete = pt.where(empty, stand_in, data)
    gaps.name = complete.name = _KNOWN_GAPS
    return skipping_gaps(distribution, gaps), complete
