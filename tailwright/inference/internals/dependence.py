"""Which parts of a graph depend on some of its variables, such as the unknowns."""

from collections.abc import Collection, Sequence

from pytensor.graph.basic import Apply, Variable
from pytensor.graph.traversal import toposort


def dependent_nodes(outputs: Sequence[Variable], variables: Collection[Variable]) -> list[Apply]:
    """In an order in which they can be computed."""
    varying, nodes = set(variables), []
    for node in toposort(outputs):
        if not varying.isdisjoint(node.inputs):
            varying.update(node.outputs)
            nodes.append(node)
    return nodes


def fixed_inputs(output: Variable, variables: Collection[Variable]) -> list[Variable]:
    """The last values on the way to `output` that do not depend on the variables, once for each use."""
    nodes = dependent_nodes([output], variables)
    used = [*(v for node in nodes for v in node.inputs), output]
    varying = {*variables, *(v for node in nodes for v in node.outputs)}
    return [v for v in used if v not in varying]
