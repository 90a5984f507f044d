"""Swap the functions of `special` into a graph that numba is about to compile."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pytensor.scalar
from pytensor.graph import rewrite_graph
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.rewriting.basic import dfs_rewriter, node_rewriter
from pytensor.scalar.basic import UnaryScalarOp
from pytensor.tensor.elemwise import DimShuffle, Elemwise

from tailwright.inference.internals.compiling import compiles
from tailwright.inference.internals.special import FUNCTIONS, REFLECTING

# Compiled code is cached under this, so that editing the functions discards it.
VERSION = hashlib.sha256(Path(__file__).with_name("special.py").read_bytes()).hexdigest()
# By class, since a user's own op may share a name with one of PyTensor's.
NAMES = {getattr(pytensor.scalar, name): name for name in FUNCTIONS}
KEEP_THE_SIGN = (pytensor.scalar.Add, pytensor.scalar.Mul, pytensor.scalar.TrueDiv)


class Simd(UnaryScalarOp):
    """Having no C code, it is fused with nothing, and so gets a simple loop that the compiler can vectorise."""

    __props__ = ("function", "of_positive")

    def __init__(self, function: str, of_positive: bool = False) -> None:
        self.function, self.of_positive, self.name = function, of_positive, f"simd_{function}"

    def impl(self, x: float) -> float:
        return FUNCTIONS[self.function](x)


@compiles(Simd, fastmath=False, forceinline=True)
def _compile(op: Simd, node: Apply) -> tuple[Any, str]:
    function, may_be_negative = FUNCTIONS[op.function], (False,) if op.of_positive else ()

    def simd(x: float) -> float:
        return function(x, *may_be_negative)

    return simd, f"{op.function}{op.of_positive}{VERSION}"


@node_rewriter([Elemwise])
def _swap(graph: Any, node: Apply) -> list[Variable] | None:
    name, argument = NAMES.get(type(node.op.scalar_op)), node.inputs[0]
    if name and argument.dtype == "float64" and not all(argument.type.broadcastable):
        return [Elemwise(Simd(name, name in REFLECTING and _is_never_negative(argument)))(argument)]
    return None


def _is_never_negative(variable: Variable) -> bool:
    """As far as the ops that make it show."""
    if isinstance(variable, Constant):
        return bool((variable.data >= 0).all())
    if variable.owner is None or not variable.dtype.startswith("float"):
        return False
    op, inputs = variable.owner.op, variable.owner.inputs
    if isinstance(op, DimShuffle):
        return _is_never_negative(inputs[0])
    scalar_op = getattr(op, "scalar_op", None) if isinstance(op, Elemwise) else None
    name = scalar_op.function if isinstance(scalar_op, Simd) else NAMES.get(type(scalar_op))
    if name in ("Exp", "Sigmoid", "Softplus"):
        return True
    return type(scalar_op) in KEEP_THE_SIGN and all(map(_is_never_negative, inputs))


def with_simd(outputs: Sequence[Variable]) -> list[Variable]:
    """Swap the functions in, after the rewrites that need to recognise them have run."""
    stages = ["canonicalize", "stabilize"]
    return rewrite_graph(list(outputs), include=stages, custom_rewrite=dfs_rewriter(_swap), clone=True)
