"""Cut a PyMC term down to the work that changes from one quadrature node to the next.

As PyMC writes it, a term covers every row, and a censored one computes the density and the far slower CDF of each.
`branches` splits the rows by the branch that their data take. A `RowGraph` cuts a term in two: what the group effects
do not change is computed once a draw, and the rest at each node.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from math import prod

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import FunctionGraph, rewrite_graph, vectorize_graph
from pytensor.graph.basic import Constant, Variable
from pytensor.graph.traversal import ancestors, toposort
from pytensor.scalar import Switch

from tailwright.diagnostics.group_sums import LogIntegrand
from tailwright.inference.internals.program import Program

MOST_BRANCHES = 8


def branches(
    term: Variable, values: Sequence[Variable], data: Mapping[str, np.ndarray], rows: int
) -> Iterator[tuple[np.ndarray, Variable]]:
    """Each set of rows whose data set the term's switches alike, and the term without the branches they skip."""
    term = rewrite_graph(term, include=["canonicalize", "local_check_parameter_to_ninf_switch"], clone=True)
    switches = [node for node in toposort([term]) if _is_switch(node.op)]
    conditions = list(dict.fromkeys(node.inputs[0] for node in switches))
    conditions = [c for c in conditions if set(values).isdisjoint(ancestors([c]))]
    settings = {
        condition: setting.ravel().astype(bool)
        for condition, setting in zip(conditions, Program([], conditions).bind(data)(), strict=True)
        if np.shape(setting)[:1] == (rows,) and np.size(setting) == rows
    }
    table = np.array(list(settings.values())).reshape(len(settings), rows)
    patterns, which = np.unique(table, axis=1, return_inverse=True)
    if not settings or patterns.shape[1] > MOST_BRANCHES:
        yield np.arange(rows), term
        return
    for number, pattern in enumerate(patterns.T):
        yield (
            np.flatnonzero(which == number),
            _with_switches_set(term, dict(zip(settings, pattern, strict=True))),
        )


def _is_switch(op: object) -> bool:
    return isinstance(getattr(op, "scalar_op", None), Switch)


def _with_switches_set(term: Variable, settings: Mapping[Variable, bool]) -> Variable:
    copies: dict[Variable, Variable] = {}
    graph = FunctionGraph(outputs=[term], memo=copies, copy_inputs=False, copy_orphans=False)
    for node in toposort([term]):
        if _is_switch(node.op) and node.inputs[0] in settings:
            switch = copies[node.out]
            taken = switch.owner.inputs[1 if settings[node.inputs[0]] else 2]
            if switch in graph.variables and taken.type.in_same_class(switch.type):
                graph.replace(switch, taken)
    return graph.outputs[0]


class RowGraph:
    """A term with an entry for each row, as a function of `values` and of `effects`, which have one a group."""

    def __init__(
        self,
        term: Variable,
        values: Sequence[Variable],
        effects: Sequence[Variable],
        shapes: Sequence[tuple[int, ...]] | None = None,
    ) -> None:
        """`shapes` are those of one group's share of each of the effects, by default a single number."""
        self.shapes, self.ndim = shapes or [()] * len(effects), term.ndim
        self.slices = [slice(*ends) for ends in pairwise(accumulate(map(prod, self.shapes), initial=0))]
        fixed = _fixed_parts(term, effects)
        draws = {value: _batch(value, (None,)) for value in values}
        outputs = vectorize_graph(fixed, draws)
        self.by_draw = [new.ndim > old.ndim for old, new in zip(fixed, outputs, strict=True)]
        self.fixed = Program(list(draws.values()), outputs)

        inputs = {value: _batch(value, (None, None)) for value in effects}  # draw, node
        for part, by_draw in zip(fixed, self.by_draw, strict=True):
            inputs[part] = _batch(part, (None, 1) if by_draw else ())
        self.varying = Program(list(inputs.values()), [vectorize_graph(term, inputs)])

    def for_draws(
        self,
        values: Sequence[np.ndarray],
        data: Mapping[str, np.ndarray],
        narrow: Callable[[np.ndarray, bool], np.ndarray] = lambda part, by_draw: part,
    ) -> LogIntegrand:
        """From `values` of (draw, *shape), a function of (group, node, draw, effect) that gives (row, node, draw).

        `narrow` may cut each array that the effects do not change down to some of the rows.
        """
        varying, fixed = self.varying.bind(data), []
        for whole, by_draw in zip(self.fixed.bind(data)(*values), self.by_draw, strict=True):
            part = narrow(np.asarray(whole), by_draw)
            fixed.append(np.asfortranarray(part[:, None]) if by_draw else part)

        def log_density(effects: np.ndarray) -> np.ndarray:
            # Programs run fastest along their first axis, so that is the draws'.
            effects = effects.transpose(2, 1, 0, 3)
            shaped = [
                np.asfortranarray(effects[..., own]).reshape(*effects.shape[:3], *shape)
                for own, shape in zip(self.slices, self.shapes, strict=True)
            ]
            [terms] = varying(*shaped, *fixed)
            terms = terms if self.ndim == 1 else terms.sum(axis=tuple(range(1 - self.ndim, 0)))
            return np.broadcast_to(terms, (*effects.shape[:2], terms.shape[-1])).T

        return log_density


def _fixed_parts(term: Variable, effects: Sequence[Variable]) -> list[Variable]:
    """The last tensors on the way to `term` that do not depend on the effects, other than plain numbers."""
    varying, parts = set(effects), []
    for node in toposort([term]):
        if varying.intersection(node.inputs):
            varying.update(node.outputs)
            parts += node.inputs
    return [
        part
        for part in dict.fromkeys([*parts, term])
        if part not in varying
        and isinstance(part.type, pt.TensorType)
        and not (isinstance(part, Constant) and part.data.size == 1)
    ]


def _batch(variable: Variable, leading: tuple[int | None, ...]) -> Variable:
    """A stand-in with more axes in front, and with its own lengths left open."""
    shape = [1 if length == 1 else None for length in variable.type.shape]
    return pt.tensor(shape=(*leading, *shape), dtype=variable.dtype)
