"""Tell apart the graphs that the user's code builds, so that none is given another's compiled code or fit."""

import secrets
from collections.abc import Hashable, Sequence
from dataclasses import replace

from tailwright.errors import DataError
from tailwright.fitting.case import Case
from tailwright.fitting.contract import Model, own_subclasses
from tailwright.inference.graphs import UNIDENTIFIED, fingerprint


def with_fingerprints(model: Model, cases: Sequence[Case | DataError]) -> list[Case | DataError]:
    """Note in each case which graph it builds, if the user's code has a part in that.

    A subclass inherits its parent's `structure`, so that alone would give it its parent's code and fits.
    """
    # A `build` of the user's may read anything in a case, so that no two cases need be alike.
    has_our_build = str(type(model).build.__module__).startswith("tailwright.")
    digests: dict[Hashable, str] = {}
    noted: list[Case | DataError] = []
    for position, case in enumerate(cases):
        if isinstance(case, Case) and not is_built_in(model, case) and model.structure(case) is not None:
            group = model.structure(case) if has_our_build else position
            if group not in digests:
                digests[group] = built_fingerprint(model, case)
            case = replace(case, graph_digest=digests[group])
        noted.append(case)
    return noted


def built_fingerprint(model: Model, case: Case) -> str:
    try:
        return fingerprint(model.build(case), case.inputs)
    except Exception:  # fitting meets the same error, and reports it for this data set alone
        return UNIDENTIFIED + secrets.token_hex()


def is_built_in(model: Model, case: Case) -> bool:
    """Whether no code of the user's goes into the graph. A model that runs theirs notes its graph in its cases."""
    return case.graph_digest is None and not own_subclasses(model)
