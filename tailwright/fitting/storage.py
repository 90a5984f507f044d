"""Fits and batches as one netCDF file: a JSON manifest and flat arrays. See docs/saved-files.md."""

import json
from collections import defaultdict
from dataclasses import asdict
from math import prod
from os import PathLike
from pathlib import Path
from typing import Any

import h5netcdf
import numpy as np

from tailwright import __version__
from tailwright.checks import Attempt, Check
from tailwright.errors import DataError
from tailwright.files import replacing
from tailwright.fitting.batch import Batch
from tailwright.fitting.kinds import make_batch, make_fit
from tailwright.fitting.posterior import Posterior
from tailwright.fitting.result import Fit
from tailwright.models import model_from_json
from tailwright.models.contract import Case, Findings, Model

FORMAT_VERSION = 1
VERSION_ATTRIBUTE = "tailwright_format"
# netCDF has no booleans, so arrays are pooled by the type they are stored as.
POOLS = {"f": "float64", "i": "int64", "u": "int64", "b": "int8"}
CHUNK = 2**17


class _Packer:
    """Lays arrays end to end, and describes where each went."""

    def __init__(self) -> None:
        self.pools: dict[str, list[np.ndarray]] = defaultdict(list)
        self.sizes: dict[str, int] = defaultdict(int)

    def add(self, arrays: dict[str, np.ndarray]) -> dict[str, list[Any]]:
        places = {}
        for name, values in arrays.items():
            pool = POOLS[values.dtype.kind]
            places[name] = [values.dtype.name, self.sizes[pool], list(values.shape)]
            self.pools[pool].append(values.ravel())
            self.sizes[pool] += values.size
        return places


def save(result: Fit | Batch, path: Path) -> Path:
    packer = _Packer()
    is_batch = isinstance(result, Batch)
    items = result.results if isinstance(result, Batch) else {result.key: result}
    manifest = {
        "written_by": __version__,
        "model": {"kind": result.model.kind, "options": result.model.to_json()},
        "seed": result.seed,
        "by": result.by if isinstance(result, Batch) else None,
        "key_types": result.key_types if isinstance(result, Batch) else {},
        "notes": list(result.notes if is_batch else result.data_notes),  # type: ignore[union-attr]
        "items": [
            {"key": key, **({"failure": item} if isinstance(item, str) else _pack(item, packer))}
            for key, item in items.items()
        ],
    }
    text = json.dumps(manifest, default=np.generic.item).encode()
    with replacing(path) as temporary, h5netcdf.File(temporary, "w") as file:
        file.attrs[VERSION_ATTRIBUTE] = FORMAT_VERSION
        _write(file, "manifest", "uint8", [np.frombuffer(text, "uint8")])
        for pool, arrays in packer.pools.items():
            _write(file, pool, pool, arrays)
    return path


def _write(file: h5netcdf.File, name: str, dtype: str, arrays: list[np.ndarray]) -> None:
    size = sum(array.size for array in arrays)
    if not size:
        return
    file.dimensions[f"{name}_index"] = size
    # The checksum turns a damaged file into an error rather than into wrong numbers.
    variable = file.create_variable(
        name, (f"{name}_index",), dtype, chunks=(min(size, CHUNK),), fletcher32=True
    )
    start = 0
    for first in range(0, len(arrays), 2000):
        block = np.concatenate(arrays[first : first + 2000], dtype=dtype, casting="unsafe")
        variable[start : start + len(block)] = block
        start += len(block)


def _pack(fit: Fit, packer: _Packer) -> dict[str, Any]:
    case, posterior = fit.case, fit.posterior
    arrays = {
        "inputs": case.inputs,
        "observed": case.observed,
        "variables": posterior.variables,
        "sample_stats": posterior.sample_stats,
        "latent": posterior.latent,
        "summary": {"estimates": posterior.estimates},
    }
    return {
        "facts": case.facts,
        "attempts": [asdict(attempt) for attempt in posterior.attempts],
        "findings": asdict(posterior.findings),
        "quantities": posterior.quantities,
        "arrays": {group: packer.add(members) for group, members in arrays.items()},
    }


def load(path: str | PathLike[str]) -> Fit | Batch:
    """Open a file written by `Fit.save` or `Batch.save`. Loading never runs code from the file."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise DataError(f"There is no file {path}.")
    try:
        with h5netcdf.File(path, "r") as file:
            version = file.attrs.get(VERSION_ATTRIBUTE)
            if version is None:
                raise DataError(f"{path} is a netCDF file, but not a fit saved by Tailwright.")
            if version > FORMAT_VERSION:
                raise DataError(
                    f"{path} has format {version}, which needs a newer Tailwright than {__version__}."
                )
            pools = {name: variable[:] for name, variable in file.variables.items()}
        return _restore(json.loads(pools["manifest"].tobytes()), pools)
    except DataError:
        raise
    except (OSError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise DataError(
            f"{path} is damaged, or is not a saved fit ({type(error).__name__}: {error})."
        ) from error


def _restore(manifest: dict[str, Any], pools: dict[str, np.ndarray]) -> Fit | Batch:
    model, seed, notes = model_from_json(**manifest["model"]), manifest["seed"], tuple(manifest["notes"])
    if manifest["by"] is None:
        return _unpack(manifest["items"][0], pools, model, seed, notes)
    items = {
        tuple(i["key"]): i.get("failure") or _unpack(i, pools, model, seed, ()) for i in manifest["items"]
    }
    return make_batch(model, manifest["by"], items, seed, notes, manifest["key_types"])


def _unpack(
    item: dict[str, Any], pools: dict[str, np.ndarray], model: Model, seed: int, notes: tuple[str, ...]
) -> Fit:
    def array(dtype: str, start: int, shape: list[int]) -> np.ndarray:
        pool = pools.get(POOLS[np.dtype(dtype).kind], np.empty(0))
        return pool[start : start + prod(shape)].reshape(shape).astype(dtype, copy=False)

    arrays = {
        group: {n: array(*place) for n, place in places.items()} for group, places in item["arrays"].items()
    }
    attempts = [
        Attempt(**a | {"checks": tuple(Check(**check) for check in a["checks"])}) for a in item["attempts"]
    ]
    posterior = Posterior(
        arrays["variables"],
        arrays["sample_stats"],
        attempts,
        Findings(**item["findings"]),
        item["quantities"],
        arrays["summary"]["estimates"],
        arrays.get("latent", {}),
    )
    case = Case(arrays["inputs"], arrays["observed"], item["facts"])
    return make_fit(model, case, posterior, seed, tuple(item["key"]), notes)
