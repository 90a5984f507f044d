"""Swap the data of PyMC models, and tell their graphs apart. PyMC is imported only when a digest is taken."""

import secrets
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

UNIDENTIFIED = "unidentified-"


@dataclass(frozen=True)
class Occasion:
    """One call of `fit` or `fit_each`, during which the user's own Python is taken not to change."""

    token: str = field(default_factory=secrets.token_hex)
    # Objects that are known by their addresses, which must not pass to others.
    kept_alive: list[Any] = field(default_factory=list)


def set_inputs(graph: Any, inputs: Mapping[str, np.ndarray]) -> None:
    for name, values in inputs.items():
        variable = graph.dim_lengths[name] if name in graph.dim_lengths else graph[name]
        variable.set_value(np.asarray(values, variable.dtype))  # PyMC narrows data to its own precision


def graph_digest(
    outputs: Sequence[Any],
    extras: Sequence[Any],
    swapped: Collection[str] = (),
    occasion: Occasion | None = None,
) -> str:
    """Equal, in any process, for graphs that compute the same thing from the same data.

    The data named in `swapped` count by their names and types alone. A graph with a part that cannot be
    identified, such as the user's own Python, equals no other, unless both are digested on the same occasion.
    """
    from tailwright.inference.internals.digest import StructuralDigest, UnidentifiedError

    digest = StructuralDigest(swapped, occasion.kept_alive if occasion else None)
    try:
        result = digest.of([list(outputs), list(extras)])
    except UnidentifiedError, RecursionError:
        return UNIDENTIFIED + secrets.token_hex()
    if occasion and not digest.is_complete:
        return UNIDENTIFIED + occasion.token + result
    return result


def is_identified(digest: str) -> bool:
    return not digest.startswith(UNIDENTIFIED)


def data_digests(outputs: Sequence[Any]) -> dict[Any, str]:
    """For each variable of data that these read, and that can be changed."""
    from pytensor.compile.sharedvalue import SharedVariable
    from pytensor.graph.traversal import graph_inputs

    held = [v for v in graph_inputs(outputs) if isinstance(v, SharedVariable) and hasattr(v.type, "dtype")]
    return {variable: graph_digest([], [variable.get_value(borrow=True)]) for variable in held}


def fingerprint(graph: Any, swapped: Collection[str] = (), occasion: Occasion | None = None) -> str:
    """A digest of a PyMC model and of its data, except those that are swapped from fit to fit."""
    import pytensor

    # Densities and transforms count as the graphs that they build, whoever wrote the Python that builds them.
    outputs = [graph.logp(), *graph.replace_rvs_by_values([*graph.free_RVs, *graph.deterministics])]
    for rv in graph.free_RVs:
        if transform := graph.rvs_to_transforms[rv]:
            outputs.append(transform.forward(rv, *rv.owner.inputs))
    roles = (graph.free_RVs, graph.observed_RVs, graph.deterministics, graph.potentials)
    extras = [
        [[(variable.name, variable) for variable in variables] for variables in roles],
        [graph.rvs_to_values[rv] for rv in graph.basic_RVs],
        [graph.rvs_to_initial_values.get(rv) for rv in graph.free_RVs],
        dict(graph.named_vars_to_dims),
        {name: list(map(repr, labels or ())) for name, labels in graph.coords.items() if name not in swapped},
        graph.check_bounds,
        pytensor.config.floatX,
    ]
    return graph_digest(outputs, extras, swapped, occasion)
