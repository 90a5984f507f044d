"""A PyMC model as functions of many unconstrained points at once."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from math import prod

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pymc.initial_point import make_initial_point_expression
from pytensor.graph import clone_replace, rewrite_graph, vectorize_graph
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.type import RandomGeneratorType

from tailwright.checks import SamplingError
from tailwright.graphs import set_inputs
from tailwright.inference.native import NativeDensity, Shape
from tailwright.inference.predictive import Predictive, predictives
from tailwright.inference.program import BoundProgram, Program

# Array elements evaluated in one call: enough to hide Python's overhead, few enough to stay in cache.
BLOCK_ELEMENTS = 64_000


class CompiledModel:
    """Everything that can be prepared from a model's structure, each part on first use."""

    def __init__(self, model: pm.Model, reusable: bool = False) -> None:
        """`reusable` says that the structure will recur, so its machine code is worth keeping on disk."""
        if not model.free_RVs:
            raise ValueError("The model has no unknowns to estimate.")
        self.model, self.reusable, self.is_discrete = model, reusable, bool(model.discrete_value_vars)
        self.values = [model.rvs_to_values[rv] for rv in model.free_RVs]
        self._batches = [pt.tensor(shape=(None, *v.type.shape), dtype=v.dtype) for v in self.values]
        self._log_priors: dict[tuple[Variable, ...], Program] = {}
        # None stands for a length that the data set, so that one compilation serves every size.
        self._shapes: list[Shape] = [v.type.shape for v in self.values]
        if not reusable:
            self._shapes = list(self.shapes({}))

    @cached_property
    def _unconstrained_variables(self) -> list[Variable]:
        transforms = self.model.rvs_to_transforms
        return [
            transforms[rv].forward(rv, *rv.owner.inputs) if transforms[rv] else rv
            for rv in self.model.free_RVs
        ]

    @cached_property
    def _lengths(self) -> Program:
        shapes = [pt.as_tensor(value.shape) for value in self._unconstrained_variables]
        return Program([], rewrite_graph(shapes, include=["ShapeOpt", "canonicalize"], clone=True))

    def shapes(self, data: Mapping[str, np.ndarray]) -> list[tuple[int, ...]]:
        """Of each variable on the unconstrained scale."""
        if not any(None in shape for shape in self._shapes):
            return self._shapes  # type: ignore[return-value]
        if not self.reusable:
            named = self.model.eval_rv_shapes()
            return [tuple(map(int, named[value.name])) for value in self.values]
        return [
            tuple(int(own[axis]) if n is None else n for axis, n in enumerate(known))
            for known, own in zip(self._shapes, self._lengths.bind(data)(), strict=True)
        ]

    def _simplify(self, term: Variable, *more: str) -> Variable:
        bounds = "local_check_parameter_to_ninf_switch" if self.model.check_bounds else None
        return rewrite_graph(
            term, include=["canonicalize", bounds or "local_remove_check_parameter", *more], clone=True
        )

    def _vectorise(self, outputs: Sequence[Variable]) -> Program:
        replacements = dict(zip(self.values, self._batches, strict=True))
        return Program(self._batches, vectorize_graph(list(outputs), replacements))

    @cached_property
    def terms(self) -> Program:
        """The log prior, with its Jacobian, and the log likelihood."""
        model = self.model
        groups = (model.free_RVs, model.observed_RVs + model.potentials)
        return self._vectorise([self._simplify(model.logp(g)) if g else pt.zeros(()) for g in groups])

    @cached_property
    def _logp(self) -> Variable:
        return self._simplify(self.model.logp(), "stabilize")

    @cached_property
    def gradient(self) -> Program:
        return self._vectorise([self._logp, *pt.grad(self._logp, self.values, disconnected_inputs="ignore")])

    @cached_property
    def pointwise(self) -> Program:
        """The log likelihood of each observation."""
        return self.pointwise_of(self.model.observed_RVs)

    def pointwise_of(self, variables: Sequence[Variable]) -> Program:
        return self._vectorise([self._simplify(term) for term in self.model.logp(variables, sum=False)])

    @cached_property
    def unconstrain(self) -> Program:
        variables = self.model.free_RVs
        batches = {rv: pt.tensor(shape=(None, *rv.type.shape), dtype=rv.dtype) for rv in variables}
        stand_ins = {rv: rv.type() for rv in variables}
        detached = clone_replace(self._unconstrained_variables, stand_ins)
        return Program(
            list(batches.values()),
            vectorize_graph(detached, {stand_ins[rv]: batches[rv] for rv in variables}),
        )

    @cached_property
    def reported(self) -> list[Variable]:
        """Deterministics that draw random numbers of their own are predictions, not part of the posterior."""
        known = set(self.model.basic_RVs)
        certain = [
            variable
            for variable in self.model.deterministics
            if not any(isinstance(v.type, RandomGeneratorType) for v in ancestors([variable], blockers=known))
        ]
        return [*self.model.free_RVs, *certain]

    @cached_property
    def constrain(self) -> Program:
        return self._vectorise(self.model.replace_rvs_by_values(self.reported))

    @cached_property
    def prior(self) -> Program | None:
        """Unconstrained prior draws, or None where some prior cannot be drawn from."""
        count = pt.lscalar()
        drawn: dict[Variable, Variable] = {}
        free = []
        try:
            for rv in self.model.free_RVs:
                parents = {v: drawn[v] for v in ancestors(rv.owner.inputs) if v in drawn}
                drawn[rv] = (
                    _given_parents(rv, parents) if parents else change_dist_size(rv, count, expand=True)
                )
                transform = self.model.rvs_to_transforms[rv]
                value = rv.type()
                unconstrained = transform.forward(value, *rv.owner.inputs) if transform else value
                free.append(vectorize_graph(unconstrained, {**parents, value: drawn[rv]}))
            program = Program([count], free)
            program.bind({})(2, rng=np.random.default_rng(0))
        except Exception:  # a flat prior, one with no random method, or one that PyTensor cannot vectorise
            return None
        return program

    def top_priors(self, leave_out: Collection[str]) -> tuple[Program, list[str]]:
        """The log density, on its own scale, of each variable whose prior depends on no other; and their names."""
        free = set(self.model.free_RVs)
        tops = tuple(
            rv
            for rv in self.model.free_RVs
            if rv.name not in leave_out and free.isdisjoint(ancestors(rv.owner.inputs))
        )
        if tops not in self._log_priors:
            self._log_priors[tops] = self._log_priors_of(tops)
        return self._log_priors[tops], [rv.name for rv in tops]

    def _log_priors_of(self, tops: Sequence[Variable]) -> Program:
        values = [rv.type() for rv in tops]
        terms = [self._simplify(pm.logp(rv, value).sum()) for rv, value in zip(tops, values, strict=True)]
        batches = {value: pt.tensor(shape=(None, *value.type.shape), dtype=value.dtype) for value in values}
        return Program(list(batches.values()), vectorize_graph(terms, batches))

    @cached_property
    def initial(self) -> Program:
        model = self.model
        values = make_initial_point_expression(
            free_rvs=model.free_RVs,
            rvs_to_transforms=model.rvs_to_transforms,
            initval_strategies=model.rvs_to_initial_values,
            return_transformed=True,
        )
        return Program([], rewrite_graph(values, include=["ShapeOpt", "canonicalize"], clone=True))

    @cached_property
    def predictive(self) -> dict[str, Predictive]:
        return predictives(self.model)

    @cached_property
    def native(self) -> NativeDensity:
        return NativeDensity(self._logp, self.values, self._shapes, self.reusable)


def _given_parents(rv: Variable, parents: Mapping[Variable, Variable]) -> Variable:
    """One draw of a variable for each draw of its parents."""
    old = list(rv.owner.op.dist_params(rv.owner))
    # PyTensor looks for the new axis on the first parameter alone, so give it to all of them.
    new = [pt.atleast_Nd(v, n=o.ndim + 1) for o, v in zip(old, vectorize_graph(old, parents), strict=True)]
    stand_ins = [v.type() for v in old]
    inputs = [dict(zip(old, stand_ins, strict=True)).get(v, v) for v in rv.owner.inputs]
    detached = rv.owner.clone_with_new_inputs(inputs).outputs[rv.index]
    return vectorize_graph(detached, {**parents, **dict(zip(stand_ins, new, strict=True))})


class Density:
    """A compiled model with one data set. Points are arrays of (parameter, point)."""

    def __init__(
        self, compiled: CompiledModel, data: Mapping[str, np.ndarray], standardised: bool = False
    ) -> None:
        self.compiled = compiled
        self.standardised = standardised
        self.data = data
        self.shapes = compiled.shapes(data)
        self.size = sum(map(prod, self.shapes))

    def split(self, points: np.ndarray) -> list[np.ndarray]:
        """Turn (parameter, point) into one (point, *shape) array for each variable."""
        parts, start = [], 0
        for shape in self.shapes:
            stop = start + prod(shape)
            parts.append(points[start:stop].T.reshape(points.shape[1], *shape) if shape else points[start])
            start = stop
        if self.compiled.is_discrete:
            return [part.astype(value.dtype) for part, value in zip(parts, self.compiled.values, strict=True)]
        return parts

    @cached_property
    def discrete(self) -> np.ndarray:
        """For each parameter."""
        return np.repeat(
            [not value.dtype.startswith("float") for value in self.compiled.values],
            list(map(prod, self.shapes)),
        )

    @cached_property
    def _terms(self) -> BoundProgram:
        return self.compiled.terms.bind(self.data)

    @cached_property
    def _gradient(self) -> BoundProgram:
        return self.compiled.gradient.bind(self.data)

    @cached_property
    def _prior(self) -> BoundProgram | None:
        return self.compiled.prior.bind(self.data) if self.compiled.prior else None

    @property
    def has_proper_prior(self) -> bool:
        return self._prior is not None

    def _blocks(self, program: BoundProgram, count: int) -> list[slice]:
        blocks = -(-count * program.largest_array // BLOCK_ELEMENTS)
        width = max(-(-count // blocks), 16)
        return [slice(start, start + width) for start in range(0, count, width)]

    def terms(self, points: np.ndarray) -> np.ndarray:
        """Rows of log prior and log likelihood; both are -inf wherever either is not finite."""
        result = np.empty((2, points.shape[1]))
        for block in self._blocks(self._terms, points.shape[1]):
            result[0, block], result[1, block] = self._terms(*self.split(points[:, block]))
        finite = np.isfinite(result)
        if not finite.all():
            result[:, ~finite.all(axis=0)] = -np.inf
        return result

    def logp(self, points: np.ndarray) -> np.ndarray:
        return self.terms(points).sum(axis=0)

    def logp_and_gradient(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        logp, gradient = np.empty(points.shape[1]), np.empty(points.shape)
        for block in self._blocks(self._gradient, points.shape[1]):
            logp[block], *parts = self._gradient(*self.split(points[:, block]))
            gradient[:, block] = self._join(parts, len(logp[block]))
        return logp, gradient

    def _join(self, parts: Sequence[np.ndarray], count: int) -> np.ndarray:
        joined = np.empty((self.size, count))
        start = 0
        for part, shape in zip(parts, self.shapes, strict=True):
            if size := prod(shape):
                joined[start : start + size] = np.reshape(part, (-1, size)).T
            start += size
        return joined

    def scatter(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Prior draws or, with an improper prior, draws spread widely about zero."""
        if self._prior is None:
            return rng.standard_t(2, size=(self.size, count))
        return self._join(self._prior(count, rng=rng), count)

    def unconstrain(self, draws: Mapping[str, np.ndarray]) -> np.ndarray:
        """Points from (draw, *shape) arrays of the free variables."""
        values = [draws[rv.name] for rv in self.compiled.model.free_RVs]
        return self._join(self.compiled.unconstrain.bind(self.data)(*values), len(values[0]))

    def pointwise(self, points: np.ndarray) -> np.ndarray:
        """The log likelihood of each (point, observation)."""
        program = self.compiled.pointwise.bind(self.data)
        blocks = []
        for block in self._blocks(program, points.shape[1]):
            count = points[:, block].shape[1]
            terms = program(*self.split(points[:, block]))
            blocks.append(np.concatenate([np.reshape(term, (count, -1)) for term in terms], axis=1))
        return np.concatenate(blocks)

    def with_data(self) -> pm.Model:
        """The PyMC model, holding these data."""
        set_inputs(self.compiled.model, self.data)
        return self.compiled.model

    def initial_point(self) -> np.ndarray:
        parts = self.compiled.initial.bind(self.data)(rng=np.random.default_rng(0))
        return np.concatenate([np.ravel(part) for part in parts])

    def best_scattered(self, count: int, kept: int, rng: np.random.Generator) -> np.ndarray:
        """The `kept` most probable of `count` scattered points, best first."""
        points = rng.uniform(-2, 2, (self.size, count)) if self.standardised else self.scatter(count, rng)
        logp = self.logp(points)
        best = np.argsort(-logp)[:kept]
        if not np.isfinite(logp[best[0]]):
            raise SamplingError("the model's density is not finite at the points tried")
        return points[:, best[np.isfinite(logp[best])]]

    def constrain(self, points: np.ndarray, leave_out: Collection[str] = ()) -> dict[str, np.ndarray]:
        """Free and deterministic variables on their own scales, from (chain, draw, parameter)."""
        chains, draws, _ = points.shape
        flat, program = points.reshape(-1, self.size), self.compiled.constrain.bind(self.data)
        named: dict[str, np.ndarray] = {}
        for block in self._blocks(program, len(flat)):
            results = program(*self.split(np.ascontiguousarray(flat[block].T)))
            for variable, result in zip(self.compiled.reported, results, strict=True):
                if variable.name in leave_out:
                    continue
                if variable.name not in named:
                    shape = np.shape(result)[np.ndim(result) - variable.ndim :]
                    named[variable.name] = np.empty((len(flat), *shape), variable.dtype)
                named[variable.name][block] = result
        return {name: values.reshape(chains, draws, *values.shape[1:]) for name, values in named.items()}
