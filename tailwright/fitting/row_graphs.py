"""Cut a PyMC term down to the work that changes from one quadrature node to the next.

As PyMC writes it, a term covers every row, and a censored one computes the density and the far slower CDF of each.
Here the rows are split by the branch that their data take, and each branch is cut in two: what the group effects do
not change is computed once a draw, and the rest only for the rows wanted. Rows and groups are recognised by the
lengths of axes, which can mislead, so the caller must check the result against the whole graph.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import FunctionGraph, rewrite_graph, vectorize_graph
from pytensor.graph.basic import Constant, Variable
from pytensor.graph.traversal import ancestors, toposort
from pytensor.scalar import Switch

from tailwright.fitting.group_sums import Selection
from tailwright.inference.internals.dependence import fixed_inputs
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
    """One branch of a term, for any of its `rows`. `index` has the group of every row of the term."""

    def __init__(
        self,
        term: Variable,
        values: Sequence[Variable],
        effects: Sequence[Variable],
        data: Mapping[str, np.ndarray],
        index: np.ndarray,
        rows: np.ndarray,
    ) -> None:
        self.index, self.rows, self.groups = index, rows, int(index.max()) + 1
        fixed = _fixed_parts(term, effects)
        draws = {value: _batch(value, (None,)) for value in values}
        outputs = vectorize_graph(fixed, draws)
        self.by_draw = [new.ndim > old.ndim for old, new in zip(fixed, outputs, strict=True)]
        self.fixed = Program(list(draws.values()), outputs).bind(data)

        inputs = {value: _batch(value, (None, None)) for value in effects}  # draw, node
        for part, by_draw in zip(fixed, self.by_draw, strict=True):
            inputs[part] = _batch(part, (None, 1) if by_draw else ())
        self.varying = Program(list(inputs.values()), [vectorize_graph(term, inputs)]).bind(data)
        self.ndim = term.ndim

    def log_density(self, effects: Sequence[np.ndarray], fixed_parts: Sequence[np.ndarray]) -> np.ndarray:
        """Of (draw, node, row), from each effect's values of (draw, node, group, ...)."""
        [values] = self.varying(*effects, *fixed_parts)
        return values if self.ndim == 1 else values.sum(axis=tuple(range(1 - self.ndim, 0)))

    def fixed_parts(self, values: Sequence[np.ndarray], selection: Selection) -> list[np.ndarray]:
        """What `log_density` needs besides the effects, given each variable's values of (draw, *shape)."""
        rows, parts = self.rows[selection.rows], []
        kept = {self.groups: selection.groups, len(self.index): rows}
        for whole, by_draw in zip(self.fixed(*values), self.by_draw, strict=True):
            part = np.asarray(whole)
            is_count = part.dtype.kind == "i" and not by_draw
            if is_count and np.array_equal(part.squeeze(), self.index):
                part = selection.owner.reshape([-1 if length > 1 else 1 for length in part.shape])
            elif is_count and part.ndim == 0 and int(part) in kept:
                part = np.array(len(kept[int(part)]))
            else:
                for axis in range(1 if by_draw else 0, part.ndim):
                    if part.shape[axis] in kept:
                        part = part.take(kept[part.shape[axis]], axis)
            parts.append(np.asfortranarray(part[:, None]) if by_draw else part)
        return parts


def _fixed_parts(term: Variable, effects: Sequence[Variable]) -> list[Variable]:
    """The last tensors on the way to `term` that do not depend on the effects, other than plain numbers."""
    return [
        part
        for part in dict.fromkeys(fixed_inputs(term, effects))
        if isinstance(part.type, pt.TensorType) and not (isinstance(part, Constant) and part.data.size == 1)
    ]


def _batch(variable: Variable, leading: tuple[int | None, ...]) -> Variable:
    """A stand-in with more axes in front, and with its own lengths left open."""
    shape = [1 if length == 1 else None for length in variable.type.shape]
    return pt.tensor(shape=(*leading, *shape), dtype=variable.dtype)
