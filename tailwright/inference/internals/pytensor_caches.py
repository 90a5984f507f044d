"""Keep PyTensor's own caches from putting an earlier op of the user's in the place of a later one."""

from functools import cache, partial
from typing import Any

from pytensor.graph.basic import FrozenApply
from pytensor.graph.op import Op

from tailwright.inference.internals import LIBRARIES


def forget_earlier_ops() -> None:
    # Inner graphs share their nodes with any earlier graph whose ops compare equal. Two differential equations
    # of one function do, though a global that it reads has changed between them.
    FrozenApply._cache.clear()
    # Machine code is kept under the name of an op's class, which a user's class keeps when it is edited.
    for kind in _subclasses(Op):
        if _is_the_users(kind.__module__):
            _never_cache(kind)


@cache
def _is_the_users(module: str) -> bool:
    return module.partition(".")[0] not in (*LIBRARIES, "abc")  # the last has PyMC's CustomDists


def _subclasses(kind: type) -> list[type]:
    found = [kind]
    for own in found:
        found += own.__subclasses__()
    return found


def _never_cache(kind: type) -> None:
    from pytensor.link.numba.dispatch.basic import numba_funcify_and_cache_key

    translate = numba_funcify_and_cache_key.dispatch(kind)
    if getattr(translate, "func", None) is not _without_key:
        numba_funcify_and_cache_key.register(kind, partial(_without_key, translate))


def _without_key(translate: Any, *arguments: Any, **options: Any) -> tuple[Any, None]:
    return translate(*arguments, **options)[0], None
