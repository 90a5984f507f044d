"""Draws from a PyMC model's prior, on the unconstrained scale."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pytensor.graph import clone_replace, graph_replace, vectorize_graph
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors

from tailwright.inference.internals.program import Program


def unconstrained_variables(model: pm.Model, given: Mapping[Variable, Variable]) -> list[Variable]:
    """The free variables, transformed. Observed variables are replaced by their data, and others as `given`."""
    transforms = model.rvs_to_transforms
    variables = [
        transforms[rv].forward(rv, *rv.owner.inputs) if transforms[rv] else rv for rv in model.free_RVs
    ]
    return clone_replace(variables, _observed_parents(model) | dict(given))


def _observed_parents(model: pm.Model) -> dict[Variable, Variable]:
    """The data of each observed variable on which a prior depends."""
    parents = set(model.observed_RVs).intersection(ancestors(model.free_RVs))
    return {rv: rv.type.filter_variable(model.rvs_to_values[rv]) for rv in parents}


@dataclass(frozen=True)
class PriorDraws:
    program: Program
    is_vectorised: bool  # whether it takes a count, or else makes one draw a call

    def bind(self, data: Mapping[str, np.ndarray]) -> Callable[[int, np.random.Generator], list[np.ndarray]]:
        """A function of a count, which gives one array of (draw, *shape) for each free variable."""
        program = self.program.bind(data)

        def draw(count: int, rng: np.random.Generator) -> list[np.ndarray]:
            if self.is_vectorised:
                return program(np.int64(count), rng=rng)
            draws = [program(rng=rng) for _ in range(count)]
            return [np.stack(values) for values in zip(*draws, strict=True)]

        return draw


def prior_draws(model: pm.Model) -> PriorDraws | None:
    """None where some prior is flat, or has no random method."""
    for make in (_all_at_once, _one_at_a_time):
        with suppress(Exception):  # an op that cannot be vectorised or drawn from may say so by any error
            prior = make(model)
            if all(len(values) == 2 for values in prior.bind({})(2, np.random.default_rng(0))):
                return prior
    return None


def _one_at_a_time(model: pm.Model) -> PriorDraws:
    return PriorDraws(Program([], unconstrained_variables(model, {})), is_vectorised=False)


def _all_at_once(model: pm.Model) -> PriorDraws:
    count = pt.lscalar()
    drawn: dict[Variable, Variable] = {}
    free = []
    given_data = graph_replace(model.free_RVs, _observed_parents(model), strict=False)
    for original, rv in zip(model.free_RVs, given_data, strict=True):
        parents = {v: drawn[v] for v in ancestors(rv.owner.inputs) if v in drawn}
        drawn[rv] = _given_parents(rv, parents) if parents else change_dist_size(rv, count, expand=True)
        transform, value = model.rvs_to_transforms[original], rv.type()
        unconstrained = transform.forward(value, *rv.owner.inputs) if transform else value
        free.append(vectorize_graph(unconstrained, {**parents, value: drawn[rv]}))
    return PriorDraws(Program([count], free), is_vectorised=True)


def _given_parents(rv: Variable, parents: Mapping[Variable, Variable]) -> Variable:
    """One draw of a variable for each draw of its parents."""
    old = list(rv.owner.op.dist_params(rv.owner))
    # PyTensor looks for the new axis on the first parameter alone, so give it to all of them.
    new = [pt.atleast_Nd(v, n=o.ndim + 1) for o, v in zip(old, vectorize_graph(old, parents), strict=True)]
    stand_ins = [v.type() for v in old]
    inputs = [dict(zip(old, stand_ins, strict=True)).get(v, v) for v in rv.owner.inputs]
    detached = rv.owner.clone_with_new_inputs(inputs).outputs[rv.index]
    return vectorize_graph(detached, {**parents, **dict(zip(stand_ins, new, strict=True))})
