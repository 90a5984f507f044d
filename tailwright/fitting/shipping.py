"""Send work to another process with the user's code as it stands in this one.

By default a function or a class travels as its name. A worker would then import the user's module for itself, and
miss a global that has been set since; and a lasting worker would go on running a module that has been edited.
"""

import pickle
import site
import sys
import sysconfig
from collections.abc import Callable
from functools import lru_cache, partial
from types import ModuleType
from typing import Any

import cloudpickle

from tailwright.fitting.digests import software
from tailwright.inference.internals import LIBRARIES


def pack(work: Callable[..., Any]) -> Callable[[], Any]:
    """A function that gives `work` back, in whichever process it is sent to."""
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [module for module in _own_modules() if module.__name__ not in registered]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return partial(_unpack, cloudpickle.dumps(work), software())
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


@lru_cache(maxsize=1)
def _unpack(packed: bytes, expected: str) -> Callable[..., Any]:
    if software() != expected:
        raise RuntimeError(
            "a worker has other versions of Tailwright, PyMC, PyTensor, nutpie or NumPy than the caller"
        )
    return pickle.loads(packed)


def _own_modules() -> list[ModuleType]:
    """Those that were imported from a file outside Python's own folders and the installed packages."""
    installed = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
    modules = []
    for name, module in list(sys.modules.items()):
        # Asking a lazy module for an attribute would import it.
        members = object.__getattribute__(module, "__dict__") if isinstance(module, ModuleType) else {}
        file = members.get("__file__") or ""
        is_library = name.partition(".")[0] in LIBRARIES or file.startswith(installed)
        if file.endswith(".py") and members.get("__name__") == name and not is_library:
            modules.append(module)
    return modules
