"""The NumPy call that computes a PyTensor op, in the op's own dtype. Where there is none, PyTensor computes it."""

import threading
from collections.abc import Callable
from functools import partial
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pytensor
import pytensor.scalar as ps
import scipy.special
from pytensor.compile.ops import ViewOp
from pytensor.graph.basic import Apply, Constant
from pytensor.graph.op import HasInnerGraph
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.math import Sum
from pytensor.tensor.random.basic import StudentTRV
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.random.type import RandomType
from pytensor.tensor.type import TensorType

type Call = Callable[..., Any]


def _log1mexp(x: np.ndarray) -> np.ndarray:
    return np.where(x < -np.log(2), np.log1p(-np.exp(x)), np.log(-np.expm1(x)))


def _betainc(*arrays: np.ndarray) -> np.ndarray:
    from tailwright.inference.internals.incomplete_beta import betainc  # numba is slow to import

    return betainc(*arrays)


def _clip(x: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """Unlike `np.clip`, it lets the lower limit win and ignores a limit that is NaN."""
    return np.where(x < lower, lower, np.where(x > upper, upper, x))


# Scalar ops for which PyTensor names no ufunc, or a slower one. Each is given arguments of its result's dtype.
FUNCTIONS: dict[type, Call] = {
    ps.Cast: np.copy,
    ps.Clip: _clip,
    ps.Log1mexp: _log1mexp,
    ps.Softplus: ps.softplus.impl,
    ps.math.BetaInc: _betainc,
    ps.math.TriGamma: partial(scipy.special.polygamma, 1),
}


def translate(node: Apply) -> Call:
    """A function of the node's inputs that returns its output, or a sequence if it has several."""
    op = node.op
    if isinstance(op, Elemwise):
        return _elementwise(node)
    if isinstance(op, Sum):
        return partial(_sum, op.axis, op.acc_dtype, node.outputs[0].dtype)
    if isinstance(op, DimShuffle):
        index = tuple(None if axis == "x" else slice(None) for axis in op.new_order) + (0,) * len(op.drop)
        return lambda x: np.asarray(x).transpose((*op.shuffle, *op.drop))[index]
    if isinstance(op, RandomVariable):
        return partial(_draw, op)
    if isinstance(op, Blockwise) and isinstance(op.core_op, ViewOp):
        return np.asarray  # each pm.Deterministic has one, which is not worth compiling
    if isinstance(op, Blockwise) and hasattr(op.core_op, "perform_many"):
        return op.core_op.perform_many
    call = _compile(node) if isinstance(op, Blockwise | HasInnerGraph) else partial(_perform, node)
    if any(isinstance(v.type, RandomType) for v in node.inputs):
        return partial(_with_new_streams, call)
    return call


def ufunc_call(node: Apply) -> Call | None:
    """The node as a ufunc, which takes `out` and keeps no view of its inputs; or None if it is not one."""
    if not isinstance(node.op, Elemwise) or type(node.op.scalar_op) in FUNCTIONS:
        return None
    name, *_ = getattr(node.op.scalar_op, "nfunc_spec", None) or [""]
    ufunc = resolve_name(name) if name.startswith(("numpy.", "scipy.")) else getattr(np, name, None)
    if not isinstance(ufunc, np.ufunc) or ufunc.nout != 1:
        return None
    result = node.outputs[0].type
    given, wanted = [np.dtype(v.dtype) for v in node.inputs], np.dtype(result.dtype)
    # Fortran order puts the long axis of points in the inner loop.
    options: dict[str, Any] = {"order": "F"} if result.ndim > 1 else {}
    is_variadic = type(node.op.scalar_op) in (ps.Add, ps.Mul)
    if is_variadic or wanted.kind == "f":
        # Left to itself, NumPy would add two booleans as "or", and take the logarithm of an int8 in float16.
        if any(dtype != wanted for dtype in given):
            options["dtype"] = wanted
        if not all(np.can_cast(dtype, wanted, "same_kind") for dtype in given):
            return None
    operands = [wanted] * ufunc.nin if "dtype" in options or is_variadic else given
    if _result_dtype(ufunc, operands) != wanted.name:
        return None
    call = partial(ufunc, **options) if options else ufunc
    if len(given) == ufunc.nin:
        return call
    if not is_variadic or len(given) < ufunc.nin:
        return None
    by_size = sorted(range(len(given)), key=lambda i: -sum(node.inputs[i].type.broadcastable))
    return partial(_fold, call, by_size[0], by_size[1:-1], by_size[-1])


def _result_dtype(ufunc: np.ufunc, operands: list[np.dtype]) -> str | None:
    try:
        return ufunc.resolve_dtypes((*operands, None))[-1].name
    except TypeError:
        return None


def _elementwise(node: Apply) -> Call:
    if call := ufunc_call(node):
        return call
    kind, dtype = type(node.op.scalar_op), node.outputs[0].dtype
    if kind in FUNCTIONS:
        return partial(_in_dtype, FUNCTIONS[kind], dtype)
    if kind is ps.Switch:
        return lambda *operands: np.where(*operands).astype(dtype, copy=False)
    # PyTensor's Python code loops over the elements, unless the op names a function of arrays.
    return partial(_perform, node) if getattr(kind, "nfunc_spec", None) else _compile(node)


def _in_dtype(function: Call, dtype: str, *operands: Any) -> np.ndarray:
    return np.asarray(function(*(np.asarray(x).astype(dtype, copy=False) for x in operands)), dtype)


def _fold(call: Call, first: int, middle: list[int], last: int, *operands: Any, **out: np.ndarray) -> Any:
    """Apply a commutative ufunc to many operands in the given order."""
    result = operands[first]
    for index in middle:
        result = call(result, operands[index])
    return call(result, operands[last], **out)


def _sum(axis: tuple[int, ...] | None, accumulator: str, dtype: str, x: np.ndarray) -> np.ndarray:
    return np.add.reduce(x, axis, accumulator).astype(dtype, copy=False)


def _draw(op: RandomVariable, rng: np.random.Generator, size: Any, *parameters: Any) -> tuple[Any, Any]:
    size = None if size is None else tuple(size)
    if type(op) is StudentTRV:  # its own draws import scipy.stats, which takes most of a second
        df, location, scale = parameters
        shape = np.broadcast(*parameters).shape if size is None else size
        draws = location + scale * rng.standard_t(df, shape)
    else:
        draws = op.rng_fn(rng, *map(np.asarray, parameters), size)
    return rng, np.asarray(draws, dtype=op.dtype)


def _with_new_streams(call: Call, *inputs: Any) -> Any:
    """PyTensor draws from a copy of a generator, so ops that shared one would draw the same numbers."""
    return call(
        *(
            np.random.default_rng(x.integers(2**63)) if isinstance(x, np.random.Generator) else x
            for x in inputs
        )
    )


def _perform(node: Apply, *inputs: Any) -> Any:
    # NumPy gives scalars where ops expect arrays with no axes.
    arrays = [
        np.asarray(x) if isinstance(v.type, TensorType) else x
        for v, x in zip(node.inputs, inputs, strict=True)
    ]
    storage: list[list[Any]] = [[None] for _ in node.outputs]
    node.op.perform(node, arrays, storage)
    return storage[0][0] if len(storage) == 1 else [cell[0] for cell in storage]


def _compile(node: Apply) -> Call:
    """Hand PyTensor an op that would otherwise loop in Python."""
    inputs = [v.type() for v in node.inputs]
    operands = [v if isinstance(v, Constant) else new for v, new in zip(node.inputs, inputs, strict=True)]
    outputs = node.op.make_node(*operands).outputs
    return one_thread_at_a_time(
        pytensor.function(inputs, outputs[0] if len(outputs) == 1 else outputs, on_unused_input="ignore")
    )


def one_thread_at_a_time(function: Call) -> Call:
    """A PyTensor function holds the arguments of the call that it is running."""
    lock = threading.Lock()

    def call(*inputs: Any) -> Any:
        with lock:
            return function(*inputs)

    return call
