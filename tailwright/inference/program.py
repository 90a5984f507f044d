"""Run a PyTensor graph as a list of NumPy calls.

Evaluating a density at thousands of points at once is dominated by ``exp`` and ``log``. NumPy's
SIMD loops do those several times faster than PyTensor's scalar loops, and need no compiler.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pytensor
import scipy.special
from pytensor.compile.ops import ViewOp
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph import FunctionGraph, rewrite_graph
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.op import HasInnerGraph
from pytensor.graph.traversal import ancestors, graph_inputs
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.math import Sum
from pytensor.tensor.random.basic import StudentTRV
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.random.type import RandomGeneratorType

from tailwright.inference.incomplete_beta import betainc
from tailwright.inference.special import gammaln_each

MANY = 10_000  # elements, from which SIMD beats SciPy's scalar loops by more than it costs to set up


def _gammaln(x: np.ndarray) -> np.ndarray:
    """Densities subtract one log-gamma from another; past 1e12 that leaves only a huge rounding error."""
    if np.size(x) >= MANY and (x.flags.f_contiguous or x.flags.c_contiguous):
        result = np.empty_like(x, dtype=float)
        if not gammaln_each(x.ravel("K"), result.ravel("K"), 1e12):
            return result
    return scipy.special.gammaln(np.where(x < 1e12, x, np.nan))


def _sigmoid(x: np.ndarray) -> np.ndarray:
    if np.size(x) < MANY:
        return scipy.special.expit(x)
    result = np.negative(x, dtype=float)
    np.exp(result, out=result)
    result += 1
    return np.reciprocal(result, out=result)


def _softplus(x: np.ndarray) -> np.ndarray:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def _log1mexp(x: np.ndarray) -> np.ndarray:
    return np.where(x < -np.log(2), np.log1p(-np.exp(x)), np.log(-np.expm1(x)))


# Scalar ops whose NumPy twin PyTensor does not name, or names a worse one.
TWINS: dict[str, Callable[..., Any]] = {
    "GammaLn": _gammaln,
    "Sigmoid": _sigmoid,
    "Softplus": _softplus,
    "Log1mexp": _log1mexp,
    "BetaInc": betainc,
}


@dataclass(frozen=True, slots=True)
class Step:
    call: Callable[..., Any]
    reads: tuple[int, ...]
    writes: tuple[int, ...]
    frees: tuple[int, ...] = ()
    overwrites: int | None = None


class Program:
    """A graph whose first axis runs over many points. Shared variables are its data."""

    def __init__(self, inputs: Sequence[Variable], outputs: Sequence[Variable]) -> None:
        shared = [v for v in graph_inputs(outputs) if isinstance(v, SharedVariable)]
        graph = FunctionGraph([*inputs, *shared], list(outputs), clone=True)
        rewrite_graph(
            graph,
            include=["inline_ofg_expansion", "canonicalize", "stabilize", "specialize"],
            exclude=["cxx_only", "BlasOpt", "local_elemwise_alloc"],
        )
        nodes = graph.toposort()
        slots = {v: i for i, v in enumerate(dict.fromkeys([*graph.inputs, *ancestors(graph.outputs)]))}
        for node in nodes:
            for output in node.outputs:
                slots.setdefault(output, len(slots))
        self._arity = len(inputs)
        self._shared = {len(inputs) + i: v for i, v in enumerate(shared)}
        self._generators = [i for v, i in slots.items() if isinstance(v.type, RandomGeneratorType)]
        self._constants = [v.data if isinstance(v, Constant) else None for v in slots]
        self._outputs = [slots[v] for v in graph.outputs]

        varying = set(graph.inputs[: len(inputs)])
        varying |= {v for v in graph.inputs if isinstance(v.type, RandomGeneratorType)}
        once, always = [], []
        for node in nodes:
            if varying.intersection(node.inputs):
                varying.update(node.outputs)
                always.append(node)
            else:
                once.append(node)
        self._setup = [Step(_translate(n), _at(slots, n.inputs), _at(slots, n.outputs)) for n in once]
        self._steps = _plan(always, graph, slots)

    def bind(self, data: Mapping[str, np.ndarray]) -> "BoundProgram":
        """Fix the data, and work out once whatever depends on them alone."""
        values = list(self._constants)
        for slot, variable in self._shared.items():
            given = data.get(variable.name)
            values[slot] = (
                variable.get_value(borrow=True) if given is None else np.asarray(given, variable.dtype)
            )
        _run(self._setup, values)
        return BoundProgram(self, values)


@dataclass(frozen=True)
class BoundProgram:
    program: Program
    values: list[Any]

    @cached_property
    def largest_array(self) -> int:
        return max((v.size for v in self.values if isinstance(v, np.ndarray)), default=1)

    def __call__(self, *inputs: Any, rng: np.random.Generator | None = None) -> list[np.ndarray]:
        values = [*inputs, *self.values[self.program._arity :]]
        for slot in self.program._generators:
            values[slot] = rng
        _run(self.program._steps, values)
        return [values[slot] for slot in self.program._outputs]


def _run(steps: Sequence[Step], values: list[Any]) -> None:
    # Far-flung points overflow as a matter of course; they end as -inf or NaN and get no weight.
    with np.errstate(all="ignore"):
        for step in steps:
            arguments = [values[slot] for slot in step.reads]
            if step.overwrites is not None:
                step.call(*arguments, out=values[step.overwrites])
                values[step.writes[0]] = values[step.overwrites]
            elif len(step.writes) == 1:
                values[step.writes[0]] = step.call(*arguments)
            else:
                for slot, result in zip(step.writes, step.call(*arguments), strict=True):
                    values[slot] = result
            for slot in step.frees:
                values[slot] = None


def _at(slots: Mapping[Variable, int], variables: Sequence[Variable]) -> tuple[int, ...]:
    return tuple(slots[v] for v in variables)


def _plan(nodes: Sequence[Apply], graph: FunctionGraph, slots: Mapping[Variable, int]) -> list[Step]:
    """Free each temporary after its last use, and reuse its memory where that is safe."""
    last_use = {v: node for node in nodes for v in node.inputs}
    temporary = {v for node in nodes for v in node.outputs}.difference(graph.outputs)

    def is_private(variable: Variable) -> bool:
        # A ufunc's result owns its memory, and ufuncs and sums keep no view of their inputs.
        users = [user for user, _ in graph.clients[variable]]
        return bool(_ufunc(variable.owner)) and all(_ufunc(u) or isinstance(u.op, Sum) for u in users)

    steps = []
    for node in nodes:
        dead = [v for v in dict.fromkeys(node.inputs) if v in temporary and last_use[v] is node]
        result = node.outputs[0].type
        spare = [
            v
            for v in (dead if _ufunc(node) and result.ndim else [])
            if (v.type.dtype, v.type.broadcastable) == (result.dtype, result.broadcastable) and is_private(v)
        ]
        overwrites = slots[spare[0]] if spare else None
        reads, writes = _at(slots, node.inputs), _at(slots, node.outputs)
        steps.append(Step(_translate(node), reads, writes, _at(slots, dead), overwrites))
    return steps


def _function(node: Apply) -> Callable[..., Any] | None:
    if not isinstance(node.op, Elemwise):
        return None
    scalar_op = node.op.scalar_op
    name = type(scalar_op).__name__
    if name == "Cast":
        return partial(np.array, dtype=node.outputs[0].dtype)
    if name in TWINS or not getattr(scalar_op, "nfunc_spec", None):
        return TWINS.get(name)
    path = scalar_op.nfunc_spec[0]
    return getattr(scipy.special if path.startswith("scipy.special.") else np, path.split(".")[-1], None)


def _ufunc(node: Apply) -> np.ufunc | None:
    function = _function(node)
    return function if isinstance(function, np.ufunc) else None


def _translate(node: Apply) -> Callable[..., Any]:
    op = node.op
    if ufunc := _ufunc(node):
        result = node.outputs[0].type
        # Fortran order puts the long axis of points in the inner loop.
        options = {"order": "F"} if result.ndim > 1 else {}
        if result.dtype.startswith("float") and any(v.type.dtype != result.dtype for v in node.inputs):
            options["dtype"] = result.dtype
        call = partial(ufunc, **options) if options else ufunc
        if len(node.inputs) == ufunc.nin:
            return call
        by_size = sorted(range(len(node.inputs)), key=lambda i: -sum(node.inputs[i].type.broadcastable))
        return partial(_fold, call, by_size[0], by_size[1:-1], by_size[-1])
    if function := _function(node):
        return function
    if isinstance(op, Sum):
        return partial(np.add.reduce, axis=op.axis, dtype=node.outputs[0].type.dtype)
    if isinstance(op, DimShuffle):
        index = tuple(None if axis == "x" else slice(None) for axis in op.new_order) + (0,) * len(op.drop)
        return lambda x: np.asarray(x).transpose((*op.shuffle, *op.drop))[index]
    if isinstance(op, RandomVariable):
        return partial(_draw, op)
    if isinstance(op, Blockwise) and isinstance(
        op.core_op, ViewOp
    ):  # each pm.Deterministic; not worth compiling
        return np.asarray
    if isinstance(op, Blockwise) and hasattr(op.core_op, "perform_many"):
        return op.core_op.perform_many
    if isinstance(op, Elemwise | Blockwise | HasInnerGraph):
        return _compile(node)
    return partial(_perform, node)


def _fold(
    call: Callable[..., Any], first: int, middle: list[int], last: int, *operands: Any, **out: np.ndarray
) -> Any:
    """Apply a commutative ufunc to many operands in the given order."""
    result = operands[first]
    for index in middle:
        result = call(result, operands[index])
    return call(result, operands[last], **out)


def _draw(op: RandomVariable, rng: np.random.Generator, size: Any, *parameters: Any) -> tuple[Any, Any]:
    size = None if size is None else tuple(size)
    if isinstance(op, StudentTRV):  # its own draws import scipy.stats, which takes most of a second
        df, location, scale = parameters
        return rng, location + scale * rng.standard_t(df, size or np.broadcast(*parameters).shape)
    return rng, np.asarray(op.rng_fn(rng, *parameters, size), dtype=op.dtype)


def _perform(node: Apply, *inputs: Any) -> Any:
    storage: list[list[Any]] = [[None] for _ in node.outputs]
    node.op.perform(node, list(inputs), storage)
    return storage[0][0] if len(storage) == 1 else [cell[0] for cell in storage]


def _compile(node: Apply) -> Callable[..., Any]:
    """Hand PyTensor an op that would otherwise loop in Python."""
    inputs = [v.type() for v in node.inputs]
    operands = [v if isinstance(v, Constant) else new for v, new in zip(node.inputs, inputs, strict=True)]
    outputs = node.op.make_node(*operands).outputs
    return pytensor.function(inputs, outputs[0] if len(outputs) == 1 else outputs, on_unused_input="ignore")
