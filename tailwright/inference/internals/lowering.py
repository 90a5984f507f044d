"""Turn a graph into a numba function, leaving out what is slow to compile and of no use to a sampler."""

from collections.abc import Sequence
from typing import Any

import pytensor
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.link.numba.dispatch.basic import numba_funcify_and_cache_key, numba_njit
from pytensor.tensor.shape import SpecifyShape

from tailwright.inference.internals.compiling import compiles

MOST_PLAIN_ARGUMENTS = 30  # Python compiles a call with more as *args, which numba cannot inline


class _CheckShape(SpecifyShape):
    """The same check without its message, whose formatting takes numba over a second to compile."""


@compiles(_CheckShape)
def _compile_check(op: _CheckShape, node: Apply) -> tuple[Any, str]:
    lengths = tuple(-1 if length is None else length for length in node.outputs[0].type.shape)

    def check(arguments: Any) -> Any:
        x = arguments[0]
        for axis in range(x.ndim):
            assert lengths[axis] < 0 or lengths[axis] == x.shape[axis]
        return x

    return check, f"check_lengths_{'_'.join(map(str, lengths))}"


def inlined(inputs: Sequence[Variable], outputs: Sequence[Variable]) -> Any:
    """A function that merges into its caller: LLVM optimises all the code again for each layer of calls."""
    graph = pytensor.function(
        list(inputs), list(outputs), mode="NUMBA", on_unused_input="ignore"
    ).maker.fgraph
    for node in graph.apply_nodes:
        if isinstance(node.op, SpecifyShape) and all(isinstance(v, Constant) for v in node.inputs[1:]):
            node.op = _CheckShape()
    inline = "always" if len(inputs) <= MOST_PLAIN_ARGUMENTS else "never"
    return numba_njit(numba_funcify_and_cache_key(graph)[0].py_func, inline=inline)
