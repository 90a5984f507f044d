"""The observed variables of a PyMC model as the user wrote them: with their own names, shapes and gaps.

Where the data of `y` have gaps, PyMC splits it into `y_observed` and the unknown `y_unobserved`, and makes `y` a
deterministic that joins them. `Observed` puts them back together.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.graph.basic import Variable

from tailwright.inference.internals.named_dims import has_dims, plain_tensor
from tailwright.inference.internals.pymc_graphs import imputed_gaps, is_observed_part


class SkippingGapsRV(pm.SymbolicRandomVariable):
    """A distribution whose gaps add nothing to the likelihood, which is the same as integrating them out."""


class SkippingGaps(pm.Distribution):
    """Defining this class is what gives PyMC the density."""

    rv_type = SkippingGapsRV

    @staticmethod
    def logp(value: Variable, distribution: Variable, gaps: Variable) -> Variable:
        return pt.where(gaps, 0, pm.logp(distribution, value))


def skipping_gaps(distribution: Variable, gaps: Variable) -> Variable:
    """`gaps` has an entry for each independent value, or for each vector of a multivariate distribution."""
    inputs = [distribution.type(), gaps.type()]
    op = SkippingGapsRV(inputs, [inputs[0].copy()], ndim_supp=support_axes(distribution))
    return op(distribution, gaps)


def support_axes(distribution: Variable) -> int:
    """How many of the last axes make up one value: 0 for a normal, and 1 for a multivariate normal."""
    op = distribution.owner.op
    if has_dims(distribution) and hasattr(op, "core_dims"):
        return len(op.core_dims[1][0] if isinstance(op.core_dims[1], list) else op.core_dims[1])
    return getattr(op, "ndim_supp", 0) or 0


@dataclass(frozen=True)
class Observed:
    name: str
    rv: Any  # as in the model's observed_RVs
    data: Any  # the values of `rv`
    gaps: Any = None  # true where a value is missing; it may leave out the last axes

    @property
    def wraps_distribution(self) -> bool:
        """Whether `rv` only applies the gaps to its first input, which is the distribution of all the values."""
        return is_observed_part(self.rv) if self.is_imputed else self.gaps is not None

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
        gaps = imputed_gaps(graph[name])
        return Observed(rv.name if gaps is None else name, rv, data, gaps)
    return Observed(rv.name, rv, data)
