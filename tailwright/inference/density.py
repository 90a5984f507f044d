"""A PyMC model as functions of many unconstrained points at once."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.compile.ops import ViewOp
from pytensor.graph import rewrite_graph
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors, toposort
from pytensor.tensor.random.type import RandomType

from tailwright.checks import require_finite
from tailwright.inference.graphs import set_inputs
from tailwright.inference.internals.batched import Batched, BoundBatched
from tailwright.inference.internals.c_density import CDensity
from tailwright.inference.internals.fused.density import FusedDensity
from tailwright.inference.internals.fused.function import ManyPoints, Tables
from tailwright.inference.internals.named_dims import in_order_of, without_dims
from tailwright.inference.internals.program import SLOW_REWRITES, Program
from tailwright.inference.internals.pymc_graphs import initial_point_graph
from tailwright.inference.predictive import Predictive, predictives, with_known_shapes
from tailwright.inference.prior_draws import PriorDraws, prior_draws, unconstrained_variables
from tailwright.inference.rounding import MAX_ERROR, Rounding

if TYPE_CHECKING:
    from tailwright.inference.internals.native import NativeDensity

# Array elements evaluated in one call: enough to hide Python's overhead, few enough to stay in cache.
BLOCK_ELEMENTS = 64_000
FEW_PARAMETERS = 10  # past this, importance sampling fails too often to be worth trying unasked
MOST_FUSED_PARAMETERS = 30  # larger models are not evaluated at enough points to repay compiling
NEGLIGIBLE = 100.0  # in log density, below the best of the points evaluated together


class CompiledModel:
    """Everything that can be prepared from a model's structure, each part on first use."""

    def __init__(self, model: pm.Model, reusable: bool = False) -> None:
        """`reusable` says that the structure will recur, so its machine code is worth keeping on disk."""
        if not model.free_RVs:
            raise ValueError("The model has no unknowns to estimate.")
        self.model, self.reusable, self.is_discrete = model, reusable, bool(model.discrete_value_vars)
        self.values = [model.rvs_to_values[rv] for rv in model.free_RVs]
        # None stands for a length that the data set, so that one compilation serves every size.
        self._shapes = [v.type.shape for v in self.values]
        if not reusable:
            self._shapes = list(self.shapes({}))

    @cached_property
    def _lengths(self) -> Program:
        _, variables = without_dims([], unconstrained_variables(self.model, {}))
        return Program([], with_known_shapes([variable.shape for variable in variables]))

    def shapes(self, data: Mapping[str, np.ndarray]) -> list[tuple[int, ...]]:
        """Of each variable on the unconstrained scale."""
        if not any(None in shape for shape in self._shapes):
            return self._shapes
        with suppress(Exception):  # the shape may need a draw of a variable that cannot be drawn
            lengths = self._lengths.bind(data)(rng=np.random.default_rng(0))
            return [tuple(map(int, own)) for own in lengths]
        return [np.shape(value) for value in self.initial_values(data)]

    def _simplify(
        self, inputs: Sequence[Variable], terms: Sequence[Variable], *more: str
    ) -> tuple[list[Variable], list[Variable]]:
        """As plain tensors, with -inf in place of an error where a parameter is out of range."""
        inputs, terms = without_dims(inputs, terms)
        stages = ["canonicalize", "local_remove_check_parameter", *more]
        if self.model.check_bounds:
            stages[1] = "local_check_parameter_to_ninf_switch"
        # Subclasses such as ZeroGrad do nothing to the value, but change the gradient.
        changes_gradient = any(
            isinstance(node.op, ViewOp) and type(node.op) is not ViewOp for node in toposort(terms)
        )
        skipped = [*SLOW_REWRITES, *(["local_view_op"] if changes_gradient else [])]
        return inputs, [rewrite_graph(term, include=stages, exclude=skipped, clone=True) for term in terms]

    @cached_property
    def terms(self) -> Batched:
        """The log prior, with its Jacobian, and the log likelihood."""
        model = self.model
        groups = (model.free_RVs, model.observed_RVs + model.potentials)
        return Batched(*self._simplify(self.values, [model.logp(g) if g else pt.zeros(()) for g in groups]))

    @cached_property
    def rounding(self) -> Rounding:
        return Rounding(self.terms)

    @cached_property
    def _logp(self) -> tuple[Variable, list[Variable]]:
        """The graph to differentiate, and its inputs."""
        values, [logp] = self._simplify(self.values, [self.model.logp()], "stabilize")
        return logp, values

    @cached_property
    def gradient(self) -> Batched:
        logp, values = self._logp
        return Batched(values, [logp, *pt.grad(logp, values, disconnected_inputs="ignore")])

    @cached_property
    def pointwise(self) -> Batched:
        """The log likelihood of each observation."""
        return self.pointwise_of(self.model.observed_RVs)

    def pointwise_of(self, variables: Sequence[Variable]) -> Batched:
        terms = map(in_order_of, variables, self.model.logp(variables, sum=False), strict=True)
        return Batched(*self._simplify(self.values, list(terms)))

    @cached_property
    def unconstrain(self) -> Batched:
        stand_ins = {rv: rv.type() for rv in self.model.free_RVs}
        return Batched(list(stand_ins.values()), unconstrained_variables(self.model, stand_ins))

    @cached_property
    def reported(self) -> list[Variable]:
        """Deterministics that draw random numbers of their own are predictions, not part of the posterior."""
        known = set(self.model.basic_RVs)
        certain = [
            variable
            for variable in self.model.deterministics
            if not any(isinstance(v.type, RandomType) for v in ancestors([variable], blockers=known))
        ]
        return [*self.model.free_RVs, *certain]

    @cached_property
    def constrain(self) -> Batched:
        return Batched(self.values, self.model.replace_rvs_by_values(self.reported))

    @cached_property
    def prior(self) -> PriorDraws | None:
        """Unconstrained prior draws, or None where some prior cannot be drawn from."""
        return prior_draws(self.model)

    @cached_property
    def _initial(self) -> Program:
        _, values = without_dims([], initial_point_graph(self.model))
        return Program([], with_known_shapes(values))

    def initial_values(self, data: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        """Where PyMC would start each variable, on the unconstrained scale."""
        with suppress(Exception):  # if the fault is the model's, PyMC reports it below
            return self._initial.bind(data)(rng=np.random.default_rng(0))
        set_inputs(self.model, data)
        point = self.model.initial_point(random_seed=0)
        return [point[value.name] for value in self.values]

    @cached_property
    def predictive(self) -> dict[str, Predictive]:
        return predictives(self.model)

    @cached_property
    def fused_terms(self) -> ManyPoints | None:
        """The `terms`, and then whether any log-gamma is huge. None if the graph cannot be fused."""
        with suppress(Exception):  # an op that cannot be rewritten may say so by any error
            prior, likelihood = self.terms.outputs
            is_finite = (abs(prior) < np.inf) & (abs(likelihood) < np.inf)
            terms = [pt.switch(is_finite, term, -np.inf) for term in (prior, likelihood)]
            return ManyPoints(self.terms.inputs, [*terms, *self.rounding.is_huge.outputs])
        return None

    @cached_property
    def fused_gradient(self) -> FusedDensity | None:
        with suppress(Exception):
            return FusedDensity(*self._logp)
        return None

    @cached_property
    def native(self) -> NativeDensity:
        from tailwright.inference.internals.native import NativeDensity

        return NativeDensity(*self._logp, self._shapes, self.reusable)


def _suspects(terms: np.ndarray, is_huge: np.ndarray, depth: float) -> np.ndarray:
    """The points with a huge log-gamma, except those that are over `depth` below a point without one."""
    if not is_huge.any():
        return is_huge
    logp = terms.sum(axis=0)
    return is_huge & (logp >= logp[~is_huge].max(initial=-np.inf) - depth)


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
        values = zip(parts, self.compiled.values, strict=True)
        return [part.astype(value.dtype, copy=False) for part, value in values]

    @cached_property
    def discrete(self) -> np.ndarray:
        """For each parameter."""
        return np.repeat(
            [not value.dtype.startswith("float") for value in self.compiled.values],
            list(map(prod, self.shapes)),
        )

    @cached_property
    def _terms(self) -> BoundBatched:
        return self.compiled.terms.bind(self.data)

    @cached_property
    def _fused_tables(self) -> Tables | None:
        with suppress(Exception):  # if the fault is the model's, PyTensor reports it
            if self.size <= MOST_FUSED_PARAMETERS and self.compiled.fused_terms:
                return self.compiled.fused_terms.tables(self.data, self.shapes, 1)
        return None

    def c_density(self) -> CDensity:
        """For NUTS."""
        with suppress(Exception):
            if self.compiled.fused_gradient:
                return self.compiled.fused_gradient.bind(self.data, self.shapes)
        return self.compiled.native.bind(self.data, self.shapes)

    @cached_property
    def _gradient(self) -> BoundBatched:
        return self.compiled.gradient.bind(self.data)

    @cached_property
    def _draw_prior(self) -> Callable[..., list[np.ndarray]] | None:
        return self.compiled.prior.bind(self.data) if self.compiled.prior else None

    @property
    def has_proper_prior(self) -> bool:
        return self.compiled.prior is not None

    @cached_property
    def is_vectorised(self) -> bool:
        """Whether many points cost little more than one. If not, they are evaluated or drawn one at a time."""
        if self.compiled.prior and not self.compiled.prior.is_vectorised:
            return False
        if not self._fused_tables and self._terms.is_vectorised:
            # Some ops fail only when run.
            self.terms(np.linspace(0.1, 0.9, 2 * self.size).reshape(self.size, 2))
        return bool(self._fused_tables) or self._terms.is_vectorised

    @property
    def suits_importance(self) -> bool:
        return self.size <= FEW_PARAMETERS and self.has_proper_prior and self.is_vectorised

    def _blocks(self, program: BoundBatched, count: int) -> list[slice]:
        blocks = max(-(-count * program.largest_array // BLOCK_ELEMENTS), 1)
        width = max(-(-count // blocks), 16)
        return [slice(start, start + width) for start in range(0, count, width)]

    def _evaluate(self, program: BoundBatched, points: np.ndarray) -> list[np.ndarray]:
        """Each result, with a first axis of points."""
        blocks = [program(*self.split(points[:, block])) for block in self._blocks(program, points.shape[1])]
        return [np.concatenate(parts) for parts in zip(*blocks, strict=True)]

    def interpreted_terms(self, points: np.ndarray) -> np.ndarray:
        terms = np.array(self._evaluate(self._terms, points), float)
        return np.where(np.isfinite(terms).all(axis=0), terms, -np.inf)

    def _fused_terms(self, points: np.ndarray) -> np.ndarray | None:
        if self._fused_tables and self.compiled.fused_terms:
            return self.compiled.fused_terms(self._fused_tables, points)
        return None

    def terms(self, points: np.ndarray) -> np.ndarray:
        """Rows of log prior and log likelihood; both are -inf wherever either is not finite."""
        fused = self._fused_terms(points)
        return self.interpreted_terms(points) if fused is None else fused[:2]

    def _terms_and_huge(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The `terms`, and whether each point has a log-gamma so large that rounding error could matter."""
        if (fused := self._fused_terms(points)) is not None:
            return fused[:2], fused[2] != 0
        is_huge = np.zeros(points.shape[1], bool)
        if self.compiled.rounding.log_gammas:
            is_huge = self._evaluate(self._is_huge, points)[0] != 0
        return self.interpreted_terms(points), is_huge

    def logp(self, points: np.ndarray) -> np.ndarray:
        return self.terms(points).sum(axis=0)

    def accurate_terms(self, points: np.ndarray) -> np.ndarray:
        """The same as `terms`, but -inf also where a density that could matter is only rounding error."""
        terms, is_huge = self._terms_and_huge(points)
        if (suspect := _suspects(terms, is_huge, NEGLIGIBLE)).any():
            own, errors = self._rounding_errors(points[:, suspect], bool(is_huge.all()))
            terms[:, suspect] = np.where(errors < MAX_ERROR, own, -np.inf)
        return terms

    def is_near_rounding(self, points: np.ndarray) -> np.ndarray:
        """Draws that come this near to where the density is lost may have been cut off there, or led there."""
        # A standardised model's own densities avoid huge terms.
        if self.standardised or not self.compiled.rounding.log_gammas:
            return np.zeros(points.shape[1], bool)
        terms, is_huge = self._terms_and_huge(points)
        if (suspect := _suspects(terms, is_huge, np.inf)).any():
            errors = self._rounding_errors(points[:, suspect], bool(is_huge.all()))[1]
            suspect[np.flatnonzero(suspect)] = errors >= MAX_ERROR / 100
        return suspect

    def _rounding_errors(self, points: np.ndarray, all_are_huge: bool) -> tuple[np.ndarray, np.ndarray]:
        """The interpreter's `terms`, since the error is measured in its arithmetic, and each point's error."""
        terms = self.interpreted_terms(points)
        [disturbed] = self._evaluate(self.compiled.rounding.disturbed.bind(self.data), points)
        with np.errstate(invalid="ignore"):
            errors = np.nan_to_num(np.abs(disturbed - terms.sum(axis=0)), nan=1e300)
        # Huge counts give every point the same error, which does no harm.
        return terms, errors - (errors.min() if all_are_huge else 0)

    def accurate_logp(self, points: np.ndarray) -> np.ndarray:
        return self.accurate_terms(points).sum(axis=0)

    @cached_property
    def _is_huge(self) -> BoundBatched:
        return self.compiled.rounding.is_huge.bind(self.data)

    def logp_and_gradient(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        logp, *parts = self._evaluate(self._gradient, points)
        return logp.astype(float), self._join(parts, len(logp))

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
        if self._draw_prior is None:
            return rng.standard_t(2, size=(self.size, count))
        return self._join(self._draw_prior(count, rng), count)

    def unconstrain(self, draws: Mapping[str, np.ndarray]) -> np.ndarray:
        """Points from (draw, *shape) arrays of the free variables."""
        values = [draws[rv.name] for rv in self.compiled.model.free_RVs]
        return self._join(self.compiled.unconstrain.bind(self.data)(*values), len(values[0]))

    def pointwise(self, points: np.ndarray) -> np.ndarray:
        """The log likelihood of each (point, observation)."""
        terms = self._evaluate(self.compiled.pointwise.bind(self.data), points)
        return np.hstack([term.reshape(points.shape[1], -1) for term in terms])

    def with_data(self) -> pm.Model:
        """The PyMC model, holding these data."""
        set_inputs(self.compiled.model, self.data)
        return self.compiled.model

    def initial_point(self) -> np.ndarray:
        parts = self.compiled.initial_values(self.data)
        return np.concatenate([np.ravel(part) for part in parts], dtype=float)

    def best_scattered(self, count: int, kept: int, rng: np.random.Generator) -> np.ndarray:
        """The `kept` most probable of `count` scattered points, best first."""
        points = rng.uniform(-2, 2, (self.size, count)) if self.standardised else self.scatter(count, rng)
        logp = self.accurate_logp(points)
        require_finite(logp)
        best = np.argsort(-logp)[:kept]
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
                    named[variable.name] = np.empty((len(flat), *result.shape[1:]), variable.dtype)
                named[variable.name][block] = result
        return {name: values.reshape(chains, draws, *values.shape[1:]) for name, values in named.items()}
