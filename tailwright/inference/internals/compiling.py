"""Compile functions and PyTensor ops with numba. Importing this module also guards numba's cache."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numba
from numba import types
from numba.extending import intrinsic

with suppress(ImportError, AttributeError):  # numba's own cache then serves as it is
    import tailwright.inference.internals.numba_cache  # noqa: F401

cached_njit = partial(numba.njit, cache=True)
inlined = numba.njit(forceinline=True, fastmath={"contract"}, error_model="numpy", no_cfunc_wrapper=True)
OWN_KERNELS: dict[type, Callable[..., Any]] = {}


@intrinsic
def pointer(context: Any, address: Any) -> Any:
    """In compiled code, the pointer that has this address."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(types.voidptr))

    return types.voidptr(address), generate


def compiles(kind: type) -> Callable[[Callable[..., Any]], None]:
    """Decorate a function of an op of this class and its node, which returns a function for numba and its cache key.

    That function is given the op's arguments as one tuple.
    """

    def register(translate: Callable[..., Any]) -> None:
        OWN_KERNELS[kind] = translate
        with suppress(ImportError):  # PyTensor then runs the op's Python code
            from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key

            @register_funcify_and_cache_key(kind)
            def compiled(op: Any, node: Any, **_: Any) -> tuple[Any, str]:
                function, key = translate(op, node)
                run = numba_njit(function)

                def of_arguments(*arguments: Any) -> Any:
                    return run(arguments)

                return numba_njit(of_arguments), key

    return register
