"""A log density and gradient that numba compiles whole, for graphs that `fused` does not take, such as a scan's.

`nutpie.compile_pymc_model` would compile its wrapper afresh in every process, which takes many seconds for a model
with many data arrays, and repeat at every step the arithmetic that depends on the data alone.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import accumulate, count
from math import prod
from pathlib import Path
from typing import Any

import numba
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from numba import types
from numba.core.errors import TypingError
from pytensor.graph import clone_replace
from pytensor.graph.basic import Constant, Variable
from pytensor.link.numba.cache import compile_numba_function_src

from tailwright.inference.internals.c_density import CDensity
from tailwright.inference.internals.compiling import pointer
from tailwright.inference.internals.dependence import fixed_inputs
from tailwright.inference.internals.digest import StructuralDigest, UnidentifiedError
from tailwright.inference.internals.program import Program
from tailwright.inference.internals.vectorising import calls_python

type Shape = tuple[int | None, ...]  # None for a length that the data set

DOUBLES = types.CPointer(types.double)
SIGNATURE = types.int64(types.uint64, DOUBLES, DOUBLES, DOUBLES, types.voidptr)
# nutpie reads a positive result as a divergence. The table holds each data array's address and shape.
WRAPPER = """
def call(size, point, data):
    table = carray(data, ({length},), np.int64)
    {views}
    return evaluate(carray(point, (size,)), {names})

def logp_and_gradient(size, point, gradient, logp, data):
    try:
        value, slopes = unpacked(size, point, data)
    except Exception:
        return 1
    logp[0], total = value[()], value[()]
    for i in range(size):
        gradient[i] = slopes[i]
        total += 0 * slopes[i]
    return 0 if np.isfinite(total) else 2
"""


class NativeDensity:
    def __init__(
        self, logp: Variable, values: Sequence[Variable], shapes: Sequence[Shape], keep: bool
    ) -> None:
        """With `keep`, the code is stored on disk under a digest of the graph."""
        # Python code may keep state between calls. Two threads in SciPy's odeint crash the process.
        self.is_thread_safe = not calls_python([logp])
        frontier = _data_frontier(logp, values)
        # Single numbers travel in one vector: each array argument adds to the compile time.
        single = [v for v in frontier if v.dtype == "float64" and all(v.type.broadcastable)]
        arrays = [v for v in frontier if v not in single]
        self._data = [pt.stack([*(v.squeeze() for v in single), pt.zeros(())]), *arrays]
        self._prepare = Program([], self._data)
        inputs = [variable.type(f"data{i}") for i, variable in enumerate(self._data)]
        numbers = {v: pt.atleast_Nd(inputs[0][i], n=v.ndim) for i, v in enumerate(single)}
        logp = clone_replace(logp, numbers | dict(zip(arrays, inputs[1:], strict=True)))
        inputs.append(pt.lvector("lengths"))
        views, start = [], 0
        for variable in inputs:
            shape = "".join(f"table[{start + 1 + axis}], " for axis in range(variable.ndim))
            dtype = np.dtype(variable.dtype).type.__name__.replace("bool", "bool_")
            views.append(f"{variable.name} = carray(pointer(table[{start}]), ({shape}), np.{dtype})")
            start += 1 + variable.ndim
        source = WRAPPER.format(length=start, views="; ".join(views), names=", ".join(v.name for v in inputs))
        key = _cache_key(logp, [source, list(values), list(shapes), inputs]) if keep else None

        def compile_wrapper(**names: Any) -> Any:
            scope = {"__name__": __name__, "np": np, "carray": numba.carray, "pointer": pointer, **names}
            # numba cannot make a call with many arguments inside `try`, so that has its own function.
            if names:
                scope["unpacked"] = numba.njit(
                    compile_numba_function_src(source, "call", scope),
                    no_cpython_wrapper=True,
                    no_cfunc_wrapper=True,
                )
            function = compile_numba_function_src(source, "logp_and_gradient", scope, cache_key=key)
            return numba.cfunc(SIGNATURE, cache=key is not None and pytensor.config.numba__cache)(function)

        self.function: Any = None
        with suppress(TypingError):
            # With nothing to call, this succeeds only if the code is on disk, and so skips the slow part below.
            self.function = compile_wrapper()
        if self.function is None:
            # With fast maths, code rounds differently when it is fresh and when it is read from the cache.
            with pytensor.config.change_flags(numba__fastmath=False):
                self.function = compile_wrapper(evaluate=_compile(logp, values, shapes, inputs))

    def bind(self, data: Mapping[str, np.ndarray], shapes: Sequence[tuple[int, ...]]) -> CDensity:
        results = zip(self._prepare.bind(data)(), self._data, strict=True)
        arrays = [np.array(result, variable.dtype, order="C") for result, variable in results]
        arrays.append(np.array([length for shape in shapes for length in shape], np.int64))
        table = np.array([n for a in arrays for n in (a.ctypes.data, *a.shape)], np.int64)
        return CDensity(self.function.address, table, (self, arrays), self.is_thread_safe)


def _data_frontier(logp: Variable, values: Sequence[Variable]) -> list[Variable]:
    """The last tensors that depend on the data and not on the parameters."""
    needed = fixed_inputs(logp, values)
    frontier: dict[Variable, None] = {}
    while needed:
        variable = needed.pop()
        if isinstance(variable.type, pt.TensorType) and not isinstance(variable, Constant):
            frontier[variable] = None
        elif variable.owner:
            needed += variable.owner.inputs
    return list(frontier)


def _cache_key(logp: Variable, extras: Sequence[Any]) -> str | None:
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    software = [pytensor.__version__, pm.__version__, pytensor.config.floatX, sources]
    with suppress(UnidentifiedError, RecursionError):
        return StructuralDigest((), None).of([logp, *extras, *software])
    return None


def _compile(
    logp: Variable,
    values: Sequence[Variable],
    shapes: Sequence[Shape],
    inputs: Sequence[Variable],
) -> Any:
    # This is slow to import, and not needed for cached code.
    from tailwright.inference.internals.lowering import inlined

    gradient = pt.concatenate([g.ravel() for g in pt.grad(logp, list(values), disconnected_inputs="ignore")])
    axes = count()  # the last input has the length of every axis
    sized = [
        [inputs[-1][axis] if n is None else n for n, axis in zip(shape, axes, strict=False)]
        for shape in shapes
    ]
    edges = list(accumulate(map(prod, sized), initial=0))
    point = pt.vector(dtype="float64", shape=(edges[-1] if isinstance(edges[-1], int) else None,))
    parts = {
        value: point[start:stop].reshape(shape).astype(value.dtype)
        for value, shape, start, stop in zip(values, sized, edges[:-1], edges[1:], strict=True)
    }
    outputs = clone_replace([logp.astype("float64"), gradient.astype("float64")], parts)
    return inlined([point, *inputs], outputs)
