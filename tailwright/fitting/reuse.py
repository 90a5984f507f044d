"""Decide which cases may share compiled code, and keep the latest compiled models."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from tailwright.errors import DataError
from tailwright.graphs import Occasion, fingerprint, is_identified
from tailwright.models import own_subclasses
from tailwright.models.contract import Case, Model

if TYPE_CHECKING:
    from tailwright.inference.density import CompiledModel

MAX_COMPILED = 16
_compiled: dict[Hashable, "CompiledModel"] = {}


def with_fingerprints(model: Model, cases: Sequence[Case | DataError]) -> list[Case | DataError]:
    """A subclass inherits its parent's `structure` but may build another graph, so its cases note which."""
    if not own_subclasses(model):
        return list(cases)
    # A `build` of the user's may read anything in a case, so that no two cases need be alike.
    builds_as_parent = type(model).build.__module__.startswith("tailwright.")
    digests: dict[Hashable, str] = {}
    noted: list[Case | DataError] = []
    for position, case in enumerate(cases):
        if isinstance(case, Case) and "graph" not in case.facts:
            group = model.structure(case) if builds_as_parent else position
            if group not in digests:
                digests[group] = fingerprint(model.build(case), case.inputs, Occasion())
            case = replace(case, facts=case.facts | {"graph": digests[group]})
        noted.append(case)
    return noted


def compile_model(model: Model, case: Case) -> "CompiledModel":
    from tailwright.inference.density import CompiledModel

    if model.structure(case) is None:
        return CompiledModel(model.build(case))
    noted = case.facts.get("graph")
    key = _key(model, case, noted)
    is_built_in = noted is None and not own_subclasses(model)
    if key not in _compiled or not (noted or is_built_in):
        graph = model.build(case)
        # The user's code may have changed since the case was prepared, so the key is of what it builds now.
        if not is_built_in and (noted is None or is_identified(noted)):
            key = _key(model, case, fingerprint(graph, case.inputs))
        if key not in _compiled:
            _compiled[key] = CompiledModel(graph, reusable=True)
    compiled = _compiled[key] = _compiled.pop(key)  # the latest used goes last
    if len(_compiled) > MAX_COMPILED:
        del _compiled[next(iter(_compiled))]
    return compiled


def has_changed(model: Model, case: Case) -> bool:
    """Whether the model now builds another graph than when the case was prepared, as it may in a worker."""
    if "graph" not in case.facts or model.structure(case) is None:
        return False
    return compile_model(model, case) is not _compiled.get(_key(model, case, case.facts["graph"]))


def _key(model: Model, case: Case, digest: str | None) -> Hashable:
    import pytensor

    return model.structure(case), digest, pytensor.config.floatX
