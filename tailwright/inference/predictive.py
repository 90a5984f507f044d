"""The distribution of each observed value of a PyMC model, given draws of its unknowns."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import graph_replace, rewrite_graph, vectorize_graph
from pytensor.graph.basic import Variable
from pytensor.tensor.random.op import RandomVariable

from tailwright.errors import DataError
from tailwright.inference.program import Program

Arrays = Mapping[str, np.ndarray]
TOO_WIDE = "its parameters reach absurd values. If they come from the priors, narrow those."


def without_checks(outputs: Sequence[Variable]) -> list[Variable]:
    """Posterior draws are in range, so checks of parameters would only cost time."""
    return rewrite_graph(list(outputs), include=["canonicalize", "local_remove_check_parameter"], clone=True)


class Predictive:
    """Each observed variable, given the unknowns and the other observed variables' data."""

    def __init__(self, model: pm.Model) -> None:
        self.model = model
        self._unknowns = [rv.type() for rv in model.free_RVs]
        self._data = {rv.name: model.rvs_to_values[rv] for rv in model.observed_RVs}
        known = dict(zip(model.free_RVs, self._unknowns, strict=True))
        known |= {rv: rv.type.filter_variable(self._data[rv.name]) for rv in model.observed_RVs}
        self.variables = {
            rv.name: graph_replace(rv, {v: new for v, new in known.items() if v is not rv}, strict=False)
            for rv in model.observed_RVs
        }
        self._programs: dict[tuple[str, bool], Program | None] = {}

    def observed(self, name: str) -> np.ndarray:
        return np.asarray(Program([], [pt.as_tensor(self._data[name]).copy()]).bind({})()[0])

    def is_multivariate(self, name: str) -> bool:
        return bool(getattr(self.model[name].owner.op, "ndim_supp", 0))

    def may_have_masses(self, name: str) -> bool:
        rv = self.variables[name]
        return not (isinstance(rv.owner.op, RandomVariable) and rv.dtype.startswith("float"))

    def _vectorise(self, outputs: Sequence[Variable]) -> Program:
        batches = [pt.tensor(shape=(None, *v.type.shape), dtype=v.dtype) for v in self._unknowns]
        replacements = dict(zip(self._unknowns, batches, strict=True))
        return Program(batches, vectorize_graph(without_checks(outputs), replacements))

    def _program(self, name: str, density: bool) -> Program | None:
        rv, value = self.variables[name], self._data[name]
        try:
            if density:
                return self._vectorise([pm.logp(rv, value, warn_rvs=False)])
            limits = [value]
            if self.may_have_masses(name):
                just_below = value - (1e-12 * abs(value) + 1e-300 if rv.dtype.startswith("float") else 1)
                limits.insert(0, just_below)
            return self._vectorise([pt.exp(pm.logcdf(rv, limit, warn_rvs=False)) for limit in limits])
        except NotImplementedError:
            return None

    def _bind(self, name: str, density: bool, data: Arrays) -> Callable[[Arrays], list[np.ndarray]] | None:
        if (name, density) not in self._programs:
            self._programs[name, density] = self._program(name, density)
        if (program := self._programs[name, density]) is None:
            return None
        bound, ndim = program.bind(data), self.variables[name].ndim

        def evaluate(draws: Arrays) -> list[np.ndarray]:
            unknowns = [draws[rv.name] for rv in self.model.free_RVs]
            count = len(unknowns[0])
            # A variable that depends on no unknown comes back without an axis of draws.
            return [
                np.broadcast_to(result, (count, *np.shape(result)[np.ndim(result) - ndim :]))
                .reshape(count, -1)
                .T
                for result in bound(*unknowns)
            ]

        return evaluate

    def cdf(self, name: str, data: Arrays) -> Callable[[Arrays], list[np.ndarray]] | None:
        """A function of draws whose first and last results are P(Y < y) and P(Y ≤ y), as (row, draw).

        None if PyMC has no CDF for the variable.
        """
        return self._bind(name, False, data)

    def log_density(self, name: str, data: Arrays) -> Callable[[Arrays], list[np.ndarray]] | None:
        """The same for the log density, of a variable that is not multivariate."""
        return self._bind(name, True, data)

    def simulate(self, name: str, draws: Arrays, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """New values of the variable for each draw in turn."""
        # A few hundred calls take less time than compiling would.
        sampler = pm.compile(
            self._unknowns,
            self.variables[name],
            random_seed=int(rng.integers(2**31)),
            mode="FAST_COMPILE",
            on_unused_input="ignore",
        )
        for unknowns in zip(*(draws[rv.name] for rv in self.model.free_RVs), strict=True):
            try:
                yield np.ravel(sampler(*unknowns))
            except NotImplementedError as error:
                raise DataError(
                    f"{name!r} cannot be simulated. Give its distribution a random method."
                ) from error
            except ValueError as error:
                raise DataError(
                    f"{name!r} cannot be simulated ({str(error).splitlines()[0]}): {TOO_WIDE}"
                ) from error
