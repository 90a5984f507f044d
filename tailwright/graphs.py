"""Swap the data of PyMC models, and tell their graphs apart."""

import hashlib
import secrets
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np


def set_inputs(graph: Any, inputs: Mapping[str, np.ndarray]) -> None:
    for name, values in inputs.items():
        (graph.dim_lengths[name] if name in graph.dim_lengths else graph[name]).set_value(values)


def graph_digest(outputs: Sequence[Any], extras: Sequence[Any]) -> str:
    """Equal, in any process, for graphs that compute the same thing from the same named data.

    A graph that calls the user's own Python equals no other, since there is no telling when that has changed.
    """
    import pytensor
    from pytensor.graph.basic import Constant
    from pytensor.graph.op import HasInnerGraph
    from pytensor.graph.traversal import ancestors

    digest = hashlib.sha256(
        repr([pytensor.dprint(list(outputs), file="str", print_type=True), extras]).encode()
    )
    waiting = [list(outputs)]
    while waiting:
        for variable in ancestors(waiting.pop()):
            if isinstance(variable, Constant) and isinstance(variable.data, np.ndarray | np.generic):
                digest.update(variable.data.tobytes())  # printing rounds and shortens them
            elif variable.owner and isinstance(variable.owner.op, HasInnerGraph):
                waiting.append(variable.owner.op.inner_outputs)
            elif variable.owner and _runs_unseen_code(
                getattr(variable.owner.op, "scalar_op", variable.owner.op)
            ):
                digest.update(secrets.token_bytes())
    return digest.hexdigest()


def _runs_unseen_code(op: Any) -> bool:
    kind = type(op)
    is_library = kind.__module__.partition(".")[0] in ("pytensor", "pymc", "tailwright")
    return not is_library or kind.__name__ in ("FromFunctionOp", "SplineWrapper")


def data_digests(outputs: Sequence[Any]) -> dict[Any, tuple[tuple[int, ...], str]]:
    """For each variable of data that these read, and that can be changed."""
    from pytensor.compile.sharedvalue import SharedVariable
    from pytensor.graph.traversal import graph_inputs

    held = [v for v in graph_inputs(outputs) if isinstance(v, SharedVariable) and hasattr(v.type, "dtype")]
    values = [np.asarray(v.get_value()) for v in held]
    return {
        v: (own.shape, hashlib.sha256(own.tobytes()).hexdigest()) for v, own in zip(held, values, strict=True)
    }


def fingerprint(graph: Any, swapped: Collection[str] = ()) -> str:
    """A digest of the model and of its data, except those that are swapped from fit to fit."""
    outputs = [graph.logp(), *graph.replace_rvs_by_values(graph.deterministics)]
    return graph_digest(outputs, [own for v, own in data_digests(outputs).items() if v.name not in swapped])
