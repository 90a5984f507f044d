"""Take a sum apart to reach the logarithms in its terms, since one logarithm of a product can replace them all."""

import operator
from collections.abc import Callable

import numpy as np
import pytensor.scalar as ps
from pytensor.graph.basic import Variable
from pytensor.tensor.elemwise import Elemwise

from tailwright.inference.internals.fused.steps import Fixed, Map, Step, Total, TotalOfLogs

NEUTRAL = {ps.Log: 1.0, ps.Log1p: 0.0}  # the argument whose logarithm is 0


def sum_of(terms: Variable, step_of: Callable[[Variable], Step]) -> Step:
    """The sum of a whole array whose own step, and those that it reads, have been made."""
    pattern = terms.type.broadcastable
    count = Fixed(None, lambda values: np.array(np.size(values[terms]), float))

    def plain(variable: Variable) -> Step:
        if (step := step_of(variable)).length:
            return Total(None, operator.add, 0.0, aligned=[step])
        return Map(None, operator.mul, aligned=[count, step])

    def through_logs(variable: Variable) -> Step | None:
        """None if no logarithm can be reached through linear ops."""
        step, node = step_of(variable), variable.owner
        if not (isinstance(step, Map) and step.length and type(node.op) is Elemwise):
            return None
        kind, operands = type(node.op.scalar_op), step.aligned
        if kind in NEUTRAL:
            return TotalOfLogs(None, operator.add, NEUTRAL[kind], aligned=operands)
        summed = _linear_in(kind, [bool(operand.length) for operand in operands])
        arrays = [node.inputs[place] for place in summed if operands[place].length]
        if variable.dtype != "float64" or any(own.type.broadcastable != pattern for own in arrays):
            return None
        found = {place: through_logs(node.inputs[place]) for place in summed}
        if not any(found.values()):
            return None
        totals = {place: total or plain(node.inputs[place]) for place, total in found.items()}
        return Map(None, step.arithmetic, aligned=[totals.get(i, own) for i, own in enumerate(operands)])

    if total := through_logs(terms):
        return Map(None, lambda n, x: (n > 0).choose(x, 0), aligned=[count, total])
    return plain(terms)


def _linear_in(kind: type, is_array: list[bool]) -> list[int]:
    """The places of the operands that can be summed before the op, and not after it."""
    places = list(range(len(is_array)))
    if kind in (ps.Add, ps.Sub, ps.Neg):
        return places
    if kind is ps.Switch and not is_array[0]:
        return places[1:]
    if (kind is ps.Mul and sum(is_array) == 1) or (kind is ps.TrueDiv and not is_array[1]):
        return [is_array.index(True)]
    return []
