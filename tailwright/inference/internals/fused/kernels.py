"""Ops that have no step of their own are compiled by numba, one at a time, and called through a pointer.

Each is kept on disk by itself, so every model that uses it finds it there.
"""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numba
import numpy as np
import pytensor
from numba import types
from pytensor.graph.basic import Apply
from pytensor.link.numba.cache import compile_numba_function_src

from tailwright.inference.internals.compiling import OWN_KERNELS, pointer
from tailwright.inference.internals.fused.steps import UnsupportedError
from tailwright.inference.internals.vectorising import calls_python

# The table has the address and shape of each argument, and then of each result.
# After an error, numba makes it return 0.
WRAPPER = """
def kernel(table):
    {views}
    {results} = run({arguments})
    {copies}
    return 1
"""
SOURCE = Path(__file__).read_bytes()
_compiled: dict[Any, Any] = {}  # machine code lives only as long as its function


def takes_lanes(op: Any) -> bool:
    return getattr(op, "takes_lanes", False)


def kernel_of(node: Apply, is_stored: Sequence[bool], lanes: int) -> int:
    """The address of its code. Stored arguments are doubles, with a last axis of lanes if there are several."""
    if type(node.op) in OWN_KERNELS:
        run, key = OWN_KERNELS[type(node.op)](node.op, node)
        run = numba.njit(run, inline="always")
    elif all(own.dtype == "float64" for own in node.outputs) and not calls_python(node.outputs):
        from pytensor.link.numba.dispatch.basic import numba_funcify_and_cache_key

        with pytensor.config.change_flags(numba__fastmath=False):
            run, key = numba_funcify_and_cache_key(node.op, node=node)
    else:
        raise UnsupportedError(str(node.op))
    source = _wrapper(node, [*is_stored, *(True for _ in node.outputs)], lanes)
    name = key and hashlib.sha256(SOURCE + f"{source}{key}{pytensor.__version__}".encode()).hexdigest()
    if (name or node) not in _compiled:
        scope = {
            "__name__": __name__,
            "np": np,
            "carray": numba.carray,
            "pointer": pointer,
            "copy": _copy,
            "run": run,
        }
        function = compile_numba_function_src(source, "kernel", scope, cache_key=name)
        keep = bool(name) and pytensor.config.numba__cache
        _compiled[name or node] = numba.cfunc(
            types.int64(types.CPointer(types.int64)), cache=keep, error_model="numpy"
        )(function)
    return _compiled[name or node].address


def _wrapper(node: Apply, is_stored: Sequence[bool], lanes: int) -> str:
    views, row = [], 0
    for number, (own, stored) in enumerate(zip([*node.inputs, *node.outputs], is_stored, strict=True)):
        lengths = [f"table[{row + 1 + axis}]" for axis in range(own.ndim)]
        lengths += [str(lanes)] if stored and lanes > 1 else []
        dtype = "float64" if stored else own.dtype.replace("bool", "bool_")
        view = f"carray(pointer(table[{row}]), ({''.join(f'{n}, ' for n in lengths)}), np.{dtype})"
        if stored and own.dtype != "float64":
            view += f".astype(np.{own.dtype.replace('bool', 'bool_')})"
        views.append(f"array{number} = {view}")
        row += 1 + own.ndim
    arguments = "".join(f"array{number}, " for number in range(len(node.inputs)))
    results = range(len(node.inputs), len(is_stored))
    return WRAPPER.format(
        views="; ".join(views),
        results=", ".join(f"result{number}" for number in results),
        arguments=f"({arguments})" if type(node.op) in OWN_KERNELS else arguments,
        copies="; ".join(f"copy(result{number}, array{number})" for number in results),
    )


@numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    """Assigning to a slice would do the same, but takes seconds to compile."""
    assert source.size == target.size
    given, kept = source.ravel(), target.ravel()
    for place in range(len(kept)):
        kept[place] = given[place]
