"""Decide which cases may share compiled code, and keep the latest compiled models."""

import secrets
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from tailwright.errors import DataError
from tailwright.graphs import UNIDENTIFIED, fingerprint, is_identified
from tailwright.models import own_subclasses
from tailwright.models.contract import Case, Model

if TYPE_CHECKING:
    from tailwright.inference.density import CompiledModel

MAX_COMPILED = 16
_compiled: dict[Hashable, "CompiledModel"] = {}


def with_fingerprints(model: Model, cases: Sequence[Case | DataError]) -> list[Case | DataError]:
    """Note in each case which graph it builds, if the user's code has a part in that.

    A subclass inherits its parent's `structure`, so that alone would give it its parent's code and fits.
    """
    # A `build` of the user's may read anything in a case, so that no two cases need be alike.
    has_our_build = type(model).build.__module__.startswith("tailwright.")
    digests: dict[Hashable, str] = {}
    noted: list[Case | DataError] = []
    for position, case in enumerate(cases):
        if isinstance(case, Case) and not _is_built_in(model, case) and model.structure(case) is not None:
            group = model.structure(case) if has_our_build else position
            if group not in digests:
                digests[group] = built_fingerprint(model, case)
            case = replace(case, facts=case.facts | {"graph": digests[group]})
        noted.append(case)
    return noted


def built_fingerprint(model: Model, case: Case) -> str:
    try:
        return fingerprint(model.build(case), case.inputs)
    except Exception:  # fitting meets the same error, and reports it for this data set alone
        return UNIDENTIFIED + secrets.token_hex()


def compile_model(model: Model, case: Case) -> "CompiledModel":
    from tailwright.graphs.pytensor_caches import forget_earlier_ops
    from tailwright.inference.density import CompiledModel

    noted, is_built_in = case.facts.get("graph"), _is_built_in(model, case)
    if not is_built_in:
        forget_earlier_ops()
    if model.structure(case) is None:
        return CompiledModel(model.build(case))
    key = _key(model, case, noted)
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


def _is_built_in(model: Model, case: Case) -> bool:
    """Whether no code of the user's goes into the graph. A model that runs theirs notes its graph in its cases."""
    return "graph" not in case.facts and not own_subclasses(model)


def _key(model: Model, case: Case, digest: str | None) -> Hashable:
    import pytensor

    return model.structure(case), digest, pytensor.config.floatX
