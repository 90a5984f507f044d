"""Compile functions and PyTensor ops with numba. Importing this module also guards numba's cache."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numba

with suppress(ImportError, AttributeError):  # numba's own cache then serves as it is
    import tailwright.inference.internals.numba_cache  # noqa: F401

cached_njit = partial(numba.njit, cache=True)


def compiles(kind: type, **options: Any) -> Callable[[Callable[..., Any]], None]:
    """Decorate a function of an op of this class and its node, which returns code for numba and its cache key."""

    def register(translate: Callable[..., Any]) -> None:
        with suppress(ImportError):  # PyTensor then runs the op's Python code
            from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key

            @register_funcify_and_cache_key(kind)
            def compiled(op: Any, node: Any, **_: Any) -> tuple[Any, str]:
                function, key = translate(op, node)
                return numba_njit(function, **options), key

    return register
