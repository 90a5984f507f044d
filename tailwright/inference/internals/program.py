"""Run a PyTensor graph as a list of NumPy calls.

Evaluating a density at thousands of points at once is dominated by ``exp`` and ``log``. NumPy's
SIMD loops do those several times faster than PyTensor's scalar loops, and need no compiler.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph import FunctionGraph, rewrite_graph
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.traversal import ancestors, graph_inputs
from pytensor.tensor.math import Sum
from pytensor.tensor.random.type import RandomType

from tailwright.inference.internals.dependence import dependent_nodes
from tailwright.inference.internals.named_dims import without_dims
from tailwright.inference.internals.numpy_ops import translate, ufunc_call


@dataclass(frozen=True, slots=True)
class _Instruction:
    call: Callable[..., Any]
    reads: tuple[int, ...]
    writes: tuple[int, ...]
    frees: tuple[int, ...] = ()
    overwrites: int | None = None


# These take a third of the time of rewriting a density, and gain nothing on one.
SLOW_REWRITES = ("local_greedy_distributor", "dot_diag_to_elemwise", "selection_dot_to_indexing")


def simplified(
    inputs: Sequence[Variable], outputs: Sequence[Variable], *stages: str
) -> tuple[FunctionGraph, list[Any]]:
    """A rewritten copy, whose inputs are these and then the shared variables, which are also returned."""
    inputs, outputs = without_dims(inputs, outputs)
    shared = [v for v in graph_inputs(outputs) if isinstance(v, SharedVariable)]
    graph = FunctionGraph([*inputs, *shared], list(outputs), clone=True)
    rewrite_graph(
        graph,
        include=["inline_ofg_expansion", *stages, "specialize"],
        exclude=["cxx_only", "BlasOpt", "local_elemwise_alloc", *SLOW_REWRITES],
    )
    return graph, shared


class Program:
    """A graph whose first axis runs over many points. Shared variables are its data."""

    def __init__(self, inputs: Sequence[Variable], outputs: Sequence[Variable]) -> None:
        graph, shared = simplified(inputs, outputs, "canonicalize", "stabilize")
        nodes = graph.toposort()
        results = [v for node in nodes for v in node.outputs]
        every = dict.fromkeys([*graph.inputs, *ancestors(graph.outputs), *results])
        slots = {v: i for i, v in enumerate(every)}
        self._arity = len(inputs)
        self._shared = {len(inputs) + i: v for i, v in enumerate(shared)}
        self._generators = [i for v, i in slots.items() if isinstance(v.type, RandomType)]
        self._constants = [v.data if isinstance(v, Constant) else None for v in slots]
        self._outputs = [slots[v] for v in graph.outputs]

        generators = [v for v in graph.inputs if isinstance(v.type, RandomType)]
        varying = set(dependent_nodes(graph.outputs, [*graph.inputs[: len(inputs)], *generators]))
        once = [node for node in nodes if node not in varying]
        self._setup = [_Instruction(translate(n), _at(slots, n.inputs), _at(slots, n.outputs)) for n in once]
        self._steps = _plan([node for node in nodes if node in varying], graph, slots)

    def bind(self, data: Mapping[str, np.ndarray]) -> BoundProgram:
        """Fix the data, and work out once whatever depends on them alone."""
        values = list(self._constants)
        for slot, variable in self._shared.items():
            values[slot] = value_of(variable, data)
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


def value_of(variable: SharedVariable, data: Mapping[str, np.ndarray]) -> Any:
    """The data of that name, or else what the variable holds."""
    given = data.get(variable.name)
    return variable.get_value(borrow=True) if given is None else np.asarray(given, variable.dtype)


def _run(steps: Sequence[_Instruction], values: list[Any]) -> None:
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


def _plan(nodes: Sequence[Apply], graph: FunctionGraph, slots: Mapping[Variable, int]) -> list[_Instruction]:
    """Free each temporary after its last use, and reuse its memory where that is safe."""
    last_use = {v: node for node in nodes for v in node.inputs}
    temporary = {v for node in nodes for v in node.outputs}.difference(graph.outputs)
    ufuncs = {node for node in nodes if ufunc_call(node)}

    def is_private(variable: Variable) -> bool:
        # A ufunc's result owns its memory, and ufuncs and sums keep no view of their inputs.
        users = [user for user, _ in graph.clients[variable]]
        return variable.owner in ufuncs and all(u in ufuncs or isinstance(u.op, Sum) for u in users)

    steps = []
    for node in nodes:
        dead = [v for v in dict.fromkeys(node.inputs) if v in temporary and last_use[v] is node]
        result = node.outputs[0].type
        spare = [
            v
            for v in (dead if node in ufuncs and result.ndim else [])
            if (v.type.dtype, v.type.broadcastable) == (result.dtype, result.broadcastable) and is_private(v)
        ]
        overwrites = slots[spare[0]] if spare else None
        reads, writes = _at(slots, node.inputs), _at(slots, node.outputs)
        steps.append(_Instruction(translate(node), reads, writes, _at(slots, dead), overwrites))
    return steps
