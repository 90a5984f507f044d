"""Digests of everything that a fit depends on, so that a stored one is never stale."""

import hashlib
import secrets
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tailwright.fitting.case import Case
from tailwright.fitting.contract import Model, own_subclasses
from tailwright.fitting.file_format import to_bytes, to_plain
from tailwright.fitting.fingerprints import built_fingerprint
from tailwright.inference.options import Options

PACKAGE = Path(__file__).parents[1]
SOURCES = (
    "models/**/*.py",
    "inference/**/*.py",
    "diagnostics/**/*.py",
    "fitting/plain_graph.py",
    "fitting/posterior.py",
    "fitting/residual*.py",
    "seeds.py",
    "psis.py",
)


class Digests(NamedTuple):
    draws: str  # of what the draws depend on
    whole: str  # of that and the rest, such as the rows' labels


@cache
def software() -> str:
    digest = hashlib.sha256(to_bytes([version(name) for name in ("pymc", "pytensor", "nutpie", "numpy")]))
    for path in sorted(path for pattern in SOURCES for path in PACKAGE.glob(pattern)):
        digest.update(path.read_text(encoding="utf-8").encode())
    return digest.hexdigest()


class Digester:
    def __init__(self, model: Model, options: Options, seed: int) -> None:
        import pytensor

        self.model = model
        settings = [vars(replace(options, progress=False)), seed, model.standardised, pytensor.config.floatX]
        self.shared = to_bytes([software(), model.kind, model.to_json(), *settings])
        # A subclass may have changed how it turns draws into answers, so only its draws can be reused.
        self.salt = secrets.token_bytes() if own_subclasses(model) else b""

    def __call__(self, key: tuple[Any, ...], case: Case) -> Digests:
        own = repr((list(map(str, key)), self.model.structure(case), self._graph(case))).encode()
        digest = hashlib.sha256(self.shared + own + _contents(case.inputs))
        draws = digest.hexdigest()[:32]
        digest.update(to_bytes(to_plain(replace(case, inputs={}), _checksum)) + self.salt)
        return Digests(draws, digest.hexdigest()[:32])

    def _graph(self, case: Case) -> str | None:
        if self.model.structure(case) is not None or not case.inputs:
            return case.graph_digest
        # The model looks at its data, so the graph that was noted for the batch may not be this case's.
        return built_fingerprint(self.model, case)


def _checksum(values: np.ndarray) -> str:
    return hashlib.sha256(_contents({"": values})).hexdigest()


def _contents(arrays: Mapping[str, np.ndarray]) -> bytes:
    layout = repr([(name, values.dtype.char, values.shape) for name, values in arrays.items()])
    return b"".join([layout.encode(), *(values.tobytes() for values in arrays.values())])
