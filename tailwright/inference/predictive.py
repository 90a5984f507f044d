"""The distribution of each observed value of a PyMC model, given draws of its unknowns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import graph_replace, rewrite_graph
from pytensor.graph.basic import Variable
from pytensor.tensor.random.op import RandomVariable
from pytensor.xtensor.type import as_xtensor

from tailwright.inference.internals.batched import Batched
from tailwright.inference.internals.named_dims import has_dims, without_dims
from tailwright.inference.internals.pymc_graphs import looks_back
from tailwright.inference.internals.sequential import ALL, in_sequence
from tailwright.inference.observed import Observed, observed_variables, support_axes
from tailwright.inference.simulation import compile_draws, explaining_failure

type Arrays = Mapping[str, np.ndarray]
type OfDraws = Callable[[Arrays], list[np.ndarray]]


def without_checks(outputs: Sequence[Variable]) -> list[Variable]:
    """Posterior draws are in range, so checks of parameters would only cost time."""
    return rewrite_graph(list(outputs), include=["canonicalize", "local_remove_check_parameter"], clone=True)


def with_known_shapes(outputs: Sequence[Variable]) -> list[Variable]:
    """Shapes are worked out from other shapes, and not by computing the values."""
    return rewrite_graph(list(outputs), include=["ShapeOpt", "canonicalize"], clone=True)


def in_place_of(rv: Any, value: Any) -> Any:
    """The value, with the type that the variable has."""
    if has_dims(rv):
        return as_xtensor(value, dims=rv.type.dims)
    return rv.type.filter_variable(value)


class Predictive:
    """One observed variable, given the unknowns and the other observed variables' data.

    Its methods give a row for each of `positions()`, and read the data that the model holds when they are called.
    """

    def __init__(self, model: pm.Model, observed: Observed) -> None:
        self.observed, self._names = observed, [rv.name for rv in model.free_RVs]
        self._unknowns = [pt.tensor(shape=rv.type.shape, dtype=rv.dtype) for rv in model.free_RVs]
        values = dict(zip(model.free_RVs, self._unknowns, strict=True))
        values |= {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
        known = {rv: in_place_of(rv, value) for rv, value in values.items()}

        distribution, value = observed.rv, observed.data
        if observed.wraps_distribution:
            distribution = observed.rv.owner.inputs[0]
            if observed.is_imputed:
                value = graph_replace(model[observed.name], known, strict=False)
        self.is_multivariate = bool(support_axes(distribution)) or looks_back(distribution)
        known.pop(observed.rv)
        self._joint = graph_replace(distribution, known, strict=False)
        _, (self._joint, value) = without_dims([], [self._joint, value])

        sequence = in_sequence(self._joint, value) if self.is_multivariate else None
        self.is_correlated = self.is_multivariate and sequence is None
        self._single, self._covers = sequence or (self._joint, ALL)
        self._value = self._covered(value)

    def _covered(self, values: Any) -> Any:
        return values if self._covers == ALL else values[..., self._covers]

    def _places(self) -> np.ndarray:
        """For each value of the distribution, its flat position in the user's data, or -1 at a gap."""
        values = self.observed.values()
        places = np.where(np.isnan(values), -1, np.arange(values.size).reshape(values.shape))
        if self.observed.is_imputed and not self.observed.wraps_distribution:
            places = places[places >= 0].reshape(self.observed.data.type.shape)
        return self._covered(places)

    def positions(self) -> np.ndarray:
        """Of the values that can be predicted, in the flattened data."""
        places = self._places()
        return places[places >= 0]

    def _vectorise(self, outputs: Sequence[Variable]) -> Batched:
        # Otherwise a shape, such as that of a GP's identity matrix, would seem to vary among the draws.
        return Batched(self._unknowns, without_checks(with_known_shapes(outputs)))

    @cached_property
    def _cdf(self) -> Batched | None:
        rv, value = self._single, self._value
        limits, is_float = [value], rv.dtype.startswith("float")
        if not is_float:
            limits.insert(0, value - 1)
        elif not isinstance(rv.owner.op, RandomVariable):  # it may have point masses
            precision = np.finfo(value.dtype)
            limits.insert(0, value - (max(1e-12, 2 * precision.eps) * abs(value) + precision.tiny))
        try:
            return self._vectorise([pt.exp(pm.logcdf(rv, limit, warn_rvs=False)) for limit in limits])
        except NotImplementedError, TypeError:  # some of PyMC's CDFs take one value at a time
            return None

    @cached_property
    def _log_density(self) -> Batched | None:
        terms = pm.logp(self._single, self._value, warn_rvs=False)
        return self._vectorise([terms]) if terms.ndim == self._value.ndim else None

    def _bind(self, program: Batched | None, data: Arrays) -> OfDraws | None:
        if program is None:
            return None
        bound = program.bind(data)
        kept = ALL if self.observed.gaps is None else self._places().ravel() >= 0

        def evaluate(draws: Arrays) -> list[np.ndarray]:
            results = bound(*(draws[name] for name in self._names))
            return [result.reshape(len(result), -1)[:, kept].T for result in results]

        return evaluate

    def cdf(self, data: Arrays) -> OfDraws | None:
        """A function of draws whose first and last results are P(Y < y) and P(Y ≤ y), as (row, draw).

        None if PyMC has no CDF for the variable. `data` take the place of the model's own, but not of its gaps.
        """
        return None if self.is_correlated else self._bind(self._cdf, data)

    def log_density(self, data: Arrays) -> OfDraws | None:
        """The same for the log density. None if the values do not each have a density of their own."""
        return None if self.is_correlated else self._bind(self._log_density, data)

    def simulate(self, draws: Arrays, rng: np.random.Generator, *, jointly: bool) -> Iterator[np.ndarray]:
        """New values for each draw in turn. Unless `jointly`, each value of a vector is given the earlier data."""
        output = self._covered(self._joint) if jointly else self._single
        places = self._places()
        with explaining_failure(repr(self.observed.name)):
            sampler = compile_draws(self._unknowns, output, int(rng.integers(2**31)))
            for unknowns in zip(*(draws[name] for name in self._names), strict=True):
                yield np.broadcast_to(sampler(*unknowns), places.shape)[places >= 0]


def predictives(model: pm.Model) -> dict[str, Predictive]:
    return {name: Predictive(model, observed) for name, observed in observed_variables(model).items()}
