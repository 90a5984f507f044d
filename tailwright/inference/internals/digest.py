"""Digest a graph by its structure: each op's class and attributes, each constant, and how they are joined.

This is an allow-list. Whatever it has no rule for is unidentified, as is all code but PyTensor's, PyMC's and ours.
An op's `__props__` and its printed form would not do: both leave out attributes that change its result.
"""

import hashlib
import sys
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from enum import Enum
from functools import cached_property, partial
from types import EllipsisType, FunctionType, MappingProxyType, MethodType, ModuleType, NoneType
from typing import Any

import numpy as np
from pymc.distributions.transforms import Transform
from pytensor.compile.mode import Mode
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Constant, Variable
from pytensor.graph.fg import AbstractFunctionGraph
from pytensor.graph.op import Op
from pytensor.graph.traversal import toposort
from pytensor.graph.type import Type
from pytensor.tensor.random.type import RandomType
from scipy import sparse, special

from tailwright.inference.internals import LIBRARIES

PLAIN = (NoneType, EllipsisType, bool, int, float, complex, str, bytes, range)
# By the name of a class, the attributes that only label it, or that it fills in from the others as it is used.
DERIVED = {
    "TensorType": ("name",),
    "Elemwise": ("name", "ufunc", "nfunc", "nfunc_spec", "openmp"),
    "Blockwise": ("name", "gufunc_spec"),
    "CAReduce": ("_ufunc",),
    "ScalarInnerGraphOp": ("_name", "_c_code", "nodenames", "prepare_node_called", "_py_perform_fn"),
    "OpFromGraph": (
        *("_lop_op_cache", "_rop_op_cache", "_frozen_lop", "_frozen_rop", "_connection_pattern"),
        *("_inner_shape_template", "_inner_shape_frozen", "_fn"),
    ),
    "Scan": ("_fn", "t_call", "t_fn", "vector_seqs", "vector_outs"),
    "ScipyWrapperOp": ("_fn", "_fn_wrapped"),
    "DifferentialEquation": ("_augmented_func", "_apply_nodes", "_output_sensitivities"),
}


class UnidentifiedError(Exception):
    pass


class StructuralDigest:
    def __init__(self, swapped: Collection[str], kept_alive: list[Any] | None) -> None:
        """With `kept_alive`, what cannot be identified is known by its address and its present contents."""
        self.swapped, self.kept_alive = swapped, kept_alive
        self.is_complete = True
        self._known: dict[int, tuple[Any, str]] = {}  # by address; holding the object keeps that its own
        self._variables: dict[Variable, str] = {}
        self._inputs = 0

    def of(self, value: Any) -> str:
        if type(value) in PLAIN:
            return repr(value)
        if isinstance(value, Variable):
            return self._variable(value)
        if id(value) not in self._known:
            self._known[id(value)] = value, f"cycle {len(self._known)}"  # for a value that contains itself
            self._known[id(value)] = value, _hashed(*map(self.of, self._parts(value)))
        return self._known[id(value)][1]

    def _variable(self, variable: Variable) -> str:
        if variable in self._variables:
            return self._variables[variable]
        if variable.owner is None:
            self._variables[variable] = _hashed(self.of(variable.type), *map(self.of, self._input(variable)))
            return self._variables[variable]
        # In order rather than by recursion, since graphs can be very deep.
        for node in toposort([variable], blockers=self._variables):
            applied = _hashed(self.of(node.op), *map(self._variable, node.inputs))
            for position, output in enumerate(node.outputs):
                self._variables[output] = _hashed(applied, str(position), self.of(output.type))
        return self._variables[variable]

    def _input(self, variable: Variable) -> list[Any]:
        if isinstance(variable, Constant):
            return ["constant", variable.data]
        self._inputs += 1  # the number tells apart inputs that have no names
        parts = ["input", self._inputs, variable.name]
        is_data = isinstance(variable, SharedVariable) and not isinstance(variable.type, RandomType)
        if is_data and variable.name not in self.swapped:
            parts.append(variable.get_value(borrow=True))
        return parts

    def _parts(self, value: Any) -> list[Any]:
        """What a value consists of, after a word for its kind."""
        kind = type(value)
        if kind in (list, tuple):
            return [kind.__name__, *value]
        if kind in (set, frozenset):
            return ["set", *sorted(map(self.of, value))]
        if kind in (dict, MappingProxyType) or (isinstance(value, Mapping) and _is_published(kind)):
            return ["mapping", *value.items()]
        if kind is slice:
            return ["slice", value.start, value.stop, value.step]
        if isinstance(value, np.dtype):
            return ["dtype", str(value)]
        if kind is np.ma.MaskedArray:
            return ["masked", value.data, np.ma.getmaskarray(value)]
        if (kind is np.ndarray or isinstance(value, np.generic)) and not value.dtype.hasobject:
            return [kind.__name__, value.dtype, value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
        if sparse.issparse(value):
            entries = value.tocoo()
            return ["sparse", value.format, value.shape, entries.data, entries.coords]
        if isinstance(value, AbstractFunctionGraph):
            return ["graph", list(value.inputs), list(value.outputs)]
        if isinstance(value, Mode):  # how a scan is run, which leaves its result alone
            return ["mode"]
        if isinstance(value, Enum) and _is_published(kind):
            return ["member", kind, value.name]
        if isinstance(value, ModuleType) and (value is np or _in_library(value.__name__)):
            return ["module", value.__name__]
        if isinstance(value, type):
            return self._class(value)
        if callable(value) and not isinstance(value, Op | Type) and (parts := _function(value)):
            return parts
        if isinstance(value, Op) or (_is_published(kind) and _is_its_attributes(value)):
            return ["object", kind, _attributes(value)]
        return self._unidentified(value)

    def _class(self, kind: type) -> list[Any]:
        if _is_published(kind) or kind.__module__ in ("builtins", "numpy"):
            return ["class", kind.__module__, kind.__qualname__]
        with suppress(ImportError):
            from pymc.distributions.custom import CustomDistRV, CustomSymbolicDistRV
            from pymc.distributions.distribution import _support_point
            from pymc.logprob.abstract import _logcdf

            if kind.__base__ in (CustomDistRV, CustomSymbolicDistRV) and kind.__module__ == "abc":
                # PyMC makes a class for each CustomDist, and registers its functions apart from it.
                members = {name: v for name, v in vars(kind).items() if not name.startswith(("__", "_abc"))}
                registered = [function.registry.get(kind) for function in (_logcdf, _support_point)]
                return ["custom", kind.__base__, kind.__name__, members, registered]
        return self._unidentified(kind)

    def _unidentified(self, value: Any) -> list[Any]:
        if self.kept_alive is None:
            raise UnidentifiedError
        self.is_complete = False
        self.kept_alive.append(value)
        if isinstance(value, FunctionType):
            # A function that is defined inside another is new at each call, but its code is not.
            used = {name: value.__globals__.get(name) for name in value.__code__.co_names}
            return ["code", id(value.__code__), _bound_values(value), used]
        if isinstance(value, type | ModuleType):
            return ["address", id(value)]
        return ["address", id(value), dict(getattr(value, "__dict__", {}))]


def _hashed(*digests: str) -> str:
    return hashlib.sha256(repr(digests).encode()).hexdigest()


def _in_library(module: str) -> bool:
    return module.partition(".")[0] in LIBRARIES


def _is_published(kind: type) -> bool:
    """Whether a library's module has this very class under its name, so that the name stands for its code."""
    module = sys.modules.get(kind.__module__)
    return _in_library(kind.__module__) and getattr(module, kind.__qualname__, None) is kind


def _is_its_attributes(value: Any) -> bool:
    """Whether it is one of the kinds of object that keep all their state in `__dict__`."""
    is_ours = type(value).__module__.startswith("tailwright.")
    return hasattr(value, "__dict__") and (
        isinstance(value, Type | Transform) or is_dataclass(value) or is_ours
    )


def _attributes(value: Any) -> dict[str, Any]:
    kind = type(value)
    derived = {
        name for base in filter(_is_published, kind.__mro__) for name in DERIVED.get(base.__name__, ())
    }
    return {
        name: attribute
        for name, attribute in sorted(vars(value).items())
        if name not in derived
        and not name.startswith("__")
        and not isinstance(getattr(kind, name, None), cached_property)
    }


def _function(value: Any) -> list[Any] | None:
    if type(value) is partial:
        return ["partial", value.func, value.args, value.keywords]
    if isinstance(value, MethodType):
        return ["method", value.__func__, value.__self__]
    if isinstance(value, np.ufunc):
        homes = [
            module.__name__ for module in (np, special) if getattr(module, value.__name__, None) is value
        ]
        return ["ufunc", homes, value.__name__] if homes else None
    # By its globals and its code, because a decorator copies the names of the function that it wraps.
    if isinstance(value, FunctionType) and _in_library(module := value.__globals__.get("__name__", "")):
        code = value.__code__
        return ["function", module, code.co_qualname, code.co_firstlineno, _bound_values(value)]
    return None


def _bound_values(function: FunctionType) -> list[Any]:
    cells = []
    for cell in function.__closure__ or ():
        try:
            cells.append(cell.cell_contents)
        except ValueError:  # the variable was never assigned
            cells.append(None)
    return [cells, function.__defaults__, function.__kwdefaults__]
