"""The observed variables of a PyMC model as the user wrote them: with their own names, shapes and gaps.

Where the data of `y` have gaps, PyMC splits it into `y_observed` and the unknown `y_unobserved`, and makes `y` a
deterministic that joins them. `Observed` puts them back together.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions.custom import CustomSymbolicDistRV
from pymc.distributions.distribution import PartialObservedRV, SymbolicRandomVariable
from pymc.logprob.abstract import _logprob
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors
from pytensor.xtensor.type import XTensorType


class SkippingGapsRV(SymbolicRandomVariable):
    """A distribution whose gaps add nothing to the likelihood, which is the same as integrating them out."""


def skipping_gaps(distribution: Variable, gaps: Variable) -> Variable:
    """`gaps` has an entry for each independent value, or for each vector of a multivariate distribution."""
    inputs = [distribution.type(), gaps.type()]
    op = SkippingGapsRV(inputs, [inputs[0].copy()], ndim_supp=support_axes(distribution))
    return op(distribution, gaps)


@_logprob.register(SkippingGapsRV)
def _logp_without_gaps(op: Any, values: Sequence[Any], distribution: Any, gaps: Any, **_: Any) -> Any:
    return pt.where(gaps, 0, pm.logp(distribution, values[0]))


def plain_tensor(variable: Any) -> Any:
    """A variable of `pymc.dims` as a plain tensor."""
    return variable.values if isinstance(variable.type, XTensorType) else variable


def support_axes(distribution: Variable) -> int:
    """How many of the last axes make up one value: 0 for a normal, and 1 for a multivariate normal."""
    op = distribution.owner.op
    if isinstance(distribution.type, XTensorType) and hasattr(op, "core_dims"):
        return len(op.core_dims[1][0] if isinstance(op.core_dims[1], list) else op.core_dims[1])
    return getattr(op, "ndim_supp", 0) or 0


def looks_back(distribution: Variable) -> bool:
    """Whether it is a `CustomDist` that builds each value on earlier ones, though PyMC calls it univariate."""
    op = distribution.owner.op
    if not isinstance(op, CustomSymbolicDistRV):
        return False
    return any(
        v.owner and type(v.owner.op).__name__ in ("Scan", "CumOp") for v in ancestors(op.inner_outputs)
    )


@dataclass(frozen=True)
class Observed:
    name: str
    rv: Any  # as in the model's observed_RVs
    data: Any  # the values of `rv`
    gaps: Any = None  # true where a value is missing; it may leave out the last axes

    @property
    def wraps_distribution(self) -> bool:
        """Whether `rv` only applies the gaps to its first input, which is the distribution of all the values."""
        return isinstance(self.rv.owner.op, SkippingGapsRV | PartialObservedRV)

    @property
    def is_imputed(self) -> bool:
        """Whether the gaps are unknowns of the model. `rv` then has the observed values alone."""
        return self.gaps is not None and not isinstance(self.rv.owner.op, SkippingGapsRV)

    @cached_property
    def _read(self) -> Any:
        gaps = pt.as_tensor(np.array(False)) if self.gaps is None else self.gaps
        return pytensor.function([], [plain_tensor(self.data), gaps], mode="FAST_COMPILE")

    def read(self) -> list[np.ndarray]:
        """The data and the gaps, as the model now holds them."""
        with np.errstate(invalid="ignore"):
            return self._read()

    def values(self) -> np.ndarray:
        """The data in the user's shape, with NaN in the gaps."""
        return self.laid_out(self.read()[0])

    def laid_out(self, data: np.ndarray) -> np.ndarray:
        """The same for any values of `rv`."""
        _, gaps = self.read()
        if not self.is_imputed:
            values = data.astype(float)
            values[gaps] = np.nan
            return values
        values = np.full(gaps.shape + data.shape[1:], np.nan)
        values[~gaps] = data
        return values

    def terms(self) -> tuple[np.ndarray, np.ndarray]:
        """For each independent value or vector: whether it has a term in the likelihood, and whether it has data."""
        axes = support_axes(self.rv)
        is_observed = np.atleast_1d(~np.isnan(self.values()).all(axis=tuple(range(-axes, 0))))
        if self.is_imputed and not (axes and self.wraps_distribution):
            return is_observed, is_observed
        return np.ones_like(is_observed), is_observed


def observed_variables(graph: pm.Model) -> dict[str, Observed]:
    found = [_as_written(graph, rv) for rv in graph.observed_RVs]
    return {variable.name: variable for variable in found}


def _as_written(graph: pm.Model, rv: Any) -> Observed:
    data, name = graph.rvs_to_values[rv], rv.name.removesuffix("_observed")
    if isinstance(rv.owner.op, SkippingGapsRV):
        return Observed(rv.name, rv, data, rv.owner.inputs[1])
    if f"{name}_unobserved" in graph.named_vars and graph.named_vars.get(name) in graph.deterministics:
        # The last step of the deterministic puts the observed values in their places.
        *_, is_observed = graph[name].owner.inputs[0].owner.inputs
        if is_observed.dtype == "bool":
            return Observed(name, rv, data, ~is_observed)
    return Observed(rv.name, rv, data)
