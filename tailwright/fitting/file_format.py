"""Fits and batches as one netCDF file: a JSON manifest and flat arrays. See docs/saved-files.md."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from math import prod
from pathlib import Path
from typing import IO, Any

import h5netcdf
import msgspec
import numpy as np

from tailwright import __version__
from tailwright.checks import Attempt
from tailwright.errors import DataError
from tailwright.files import replacing
from tailwright.fitting.batch import Batch, Key
from tailwright.fitting.case import Case, Findings
from tailwright.fitting.contract import Model, own_subclasses
from tailwright.fitting.format_1 import UPGRADES, Format1Case
from tailwright.fitting.posterior import Posterior
from tailwright.fitting.residual_words import Goodness, Grade
from tailwright.fitting.result import Fit
from tailwright.progress import task

FORMAT_VERSION = 2
VERSION_ATTRIBUTE = "tailwright_format"
# netCDF has no booleans, so arrays are pooled by the type they are stored as.
POOLS = {"f": "float64", "i": "int64", "u": "int64", "b": "int8"}
CHUNK, BUFFER = 2**15, 2**22
DRAW_GROUPS = ("variables", "sample_stats", "latent")

type Pools = Mapping[str, np.ndarray]
type Json = dict[str, Any]


class _Packer:
    """Lays arrays end to end in a file as they come, and describes where each went."""

    def __init__(self, file: h5netcdf.File) -> None:
        self.file = file
        self.waiting: dict[str, list[np.ndarray]] = defaultdict(list)
        self.sizes: dict[str, int] = defaultdict(int)
        self.written: dict[str, int] = defaultdict(int)

    def add(self, arrays: Mapping[str, np.ndarray]) -> dict[str, list[Any]]:
        return {name: self.place(values) for name, values in arrays.items()}

    def place(self, values: np.ndarray) -> list[Any]:
        pool = POOLS[values.dtype.kind]
        start = self.sizes[pool]
        self.append(pool, values)
        return [values.dtype.name, start, list(values.shape)]

    def append(self, pool: str, values: np.ndarray) -> None:
        self.waiting[pool].append(values.ravel())
        self.sizes[pool] += values.size
        if self.sizes[pool] - self.written[pool] > BUFFER:
            self.flush(pool)

    def flush(self, pool: str) -> None:
        dtype, index = "uint8" if pool == "manifest" else pool, f"{pool}_index"
        start, stop = self.written[pool], self.sizes[pool]
        if start == stop:
            return
        if not start:
            self.file.dimensions[index] = None
            # The checksum turns a damaged file into an error rather than into wrong numbers.
            self.file.create_variable(pool, (index,), dtype, chunks=(min(stop, CHUNK),), fletcher32=True)
        self.file.resize_dimension(index, stop)
        self.file[pool][start:stop] = np.concatenate(self.waiting.pop(pool), dtype=dtype, casting="unsafe")
        self.written[pool] = stop


def heading(
    model: Model,
    seed: int,
    by: Sequence[str] | None = None,
    notes: Sequence[str] = (),
    **of_table: Mapping[str, Any],
) -> Json:
    """A manifest, less its items. `of_table` may have a batch's `key_types`, and the table's `origin`."""
    return {
        "written_by": __version__,
        "model": describe(model),
        "seed": seed,
        "by": by,
        "notes": list(notes),
        **of_table,
    }


def describe(model: Model) -> Json:
    description: Json = {"kind": model.kind, "options": model.to_json()}
    if names := own_subclasses(model):
        description["subclasses"] = names
    return description


def to_bytes(manifest: Any) -> bytes:
    return json.dumps(manifest, default=_as_json).encode()


def _as_json(value: Any) -> Any:
    """Only a subclass has options that JSON cannot hold, and its model is not rebuilt from the file."""
    return value.item() if isinstance(value, np.generic) else type(value).__name__


@task("Saving")
def save(result: Fit | Batch, path: Path) -> Path:
    if isinstance(result, Batch):
        top = heading(result.model, result.seed, result.by, result.notes, key_types=result.key_types)
        items = result.results
    else:
        top, items = heading(result.model, result.seed, None, result.data_notes), {result.key: result}
    with replacing(path) as temporary:
        write(
            temporary, top | {"origin": result.origin}, [({"key": key}, item) for key, item in items.items()]
        )
    return path


def write(target: Path | IO[bytes], top: Json, items: Sequence[tuple[Json, Fit | str]]) -> list[Json]:
    """Return the manifest's items. The draws come last, so that all else can be read without them."""
    with h5netcdf.File(target, "w") as file:
        file.attrs[VERSION_ATTRIBUTE] = FORMAT_VERSION
        packer = _Packer(file)
        entries: list[Json] = [
            own | ({"failure": item} if isinstance(item, str) else _pack(item, packer)) for own, item in items
        ]
        before_draws = dict(packer.sizes)
        for entry, (_, item) in zip(entries, items, strict=True):
            if isinstance(item, Fit):
                entry["arrays"] |= {
                    group: packer.add(getattr(item.posterior, group)) for group in DRAW_GROUPS
                }
        packer.append(
            "manifest",
            np.frombuffer(to_bytes(top | {"before_draws": before_draws, "items": entries}), "uint8"),
        )
        for pool in list(packer.waiting):
            packer.flush(pool)
    return entries


def to_plain(case: Case, place: Callable[[np.ndarray], Any]) -> Json:
    """A record as JSON values, with whatever `place` gives for each array of numbers."""

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return {"place": place(value)} if value.dtype.kind in POOLS else {"text": value.tolist()}
        return str(value) if isinstance(value, str) else value.item()

    return msgspec.to_builtins(case, enc_hook=plain, str_keys=True)


def _pack(fit: Fit, packer: _Packer) -> Json:
    posterior, findings = fit.posterior, dict(vars(fit.posterior.findings))
    found, goodness = findings.pop("arrays"), posterior.goodness
    return {
        "case": to_plain(fit.case, packer.place),
        "attempts": [asdict(attempt) for attempt in posterior.attempts],
        "findings": findings,
        "quantities": posterior.quantities,
        "reference_logp": posterior.reference_logp,
        "goodness": goodness and [goodness.grade, goodness.detail, goodness.sentence],
        "arrays": {"summary": packer.add({"estimates": posterior.estimates}), "findings": packer.add(found)},
    }


@contextmanager
def naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except DataError:
        raise
    except (OSError, LookupError, TypeError, ValueError, RuntimeError, AttributeError) as error:
        raise DataError(
            f"{path} is damaged, or is not a saved fit ({type(error).__name__}: {error})."
        ) from error


def check_version(version: int | None, path: Path) -> None:
    if version is None:
        raise DataError(f"{path} is not a fit saved by Tailwright.")
    if version > FORMAT_VERSION:
        raise DataError(f"{path} has format {version}, which needs a newer Tailwright than {__version__}.")


def read(path: Path, with_draws: bool = True) -> tuple[Json, Pools]:
    with naming_damage(path), h5netcdf.File(path, "r") as file:
        check_version(file.attrs.get(VERSION_ATTRIBUTE), path)
        variables = dict(file.variables)
        # Nothing is compressed, so a file that claims more than it holds is refused before allocating.
        if sum(prod(v.shape) * v.dtype.itemsize for v in variables.values()) > path.stat().st_size:
            raise ValueError("its arrays are larger than the file")
        manifest = json.loads(variables.pop("manifest")[:].tobytes())
        ends = {} if with_draws else dict.fromkeys(variables, 0) | manifest["before_draws"]
        return manifest, {name: variable[: ends.get(name)] for name, variable in variables.items()}


class Arrays(Mapping[str, np.ndarray]):
    """Named arrays that are cut from their pools when they are asked for."""

    __slots__ = ("places", "pools")

    def __init__(self, places: Mapping[str, list[Any]], pools: Callable[[], Pools]) -> None:
        self.places, self.pools = places, pools

    def __getitem__(self, name: str) -> np.ndarray:
        dtype, start, shape = self.places[name]
        pool = self.pools().get(POOLS[np.dtype(dtype).kind], np.empty(0))
        # A copy, since a view would keep the whole pool in memory.
        return pool[start : start + prod(shape)].reshape(shape).astype(dtype)

    def __contains__(self, name: object) -> bool:
        return name in self.places

    def __iter__(self) -> Iterator[str]:
        return iter(self.places)

    def __len__(self) -> int:
        return len(self.places)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


@dataclass(frozen=True)
class SavedFit:
    entry: Json
    head: Pools
    draws: Callable[[], Pools] | None = None  # reads them when they are needed, if `head` lacks them

    def _arrays(self, places: Mapping[str, list[Any]]) -> dict[str, np.ndarray]:
        return dict(Arrays(places, lambda: self.head))

    def posterior(self) -> Posterior:
        entry, groups = self.entry, {group: self.entry["arrays"].get(group, {}) for group in DRAW_GROUPS}
        return Posterior(
            attempts=msgspec.convert(entry["attempts"], list[Attempt]),
            findings=Findings(**entry["findings"], arrays=self._arrays(entry["arrays"].get("findings", {}))),
            quantities=entry["quantities"],
            estimates=self._arrays(entry["arrays"]["summary"])["estimates"],
            reference_logp=entry.get("reference_logp", entry.get("witness")),
            goodness=_goodness(*entry["goodness"]) if entry.get("goodness") else None,
            **{
                name: Arrays(own, self.draws) if self.draws else self._arrays(own)
                for name, own in groups.items()
            },
        )

    def case(self, record: type[Case]) -> Case:
        if "facts" in self.entry:
            inputs, observed = (self._arrays(self.entry["arrays"][group]) for group in ("inputs", "observed"))
            return UPGRADES[record](Format1Case(inputs, observed, self.entry["facts"]))

        def array(kind: type, saved: Json) -> np.ndarray:
            return np.array(saved["text"], str) if "text" in saved else self._arrays(saved)["place"]

        return msgspec.convert(self.entry["case"], record, dec_hook=array, str_keys=True)


def _goodness(grade: str, detail: str, sentence: str) -> Goodness:
    return Goodness(Grade(grade), detail, sentence=sentence)


def assemble(top: Json, model: Model, results: Mapping[Key, Fit | str]) -> Any:
    """The model's kind of `Batch` or of `Fit`, as the heading says."""
    notes, origin = tuple(top["notes"]), top.get("origin", {})
    if top["by"] is not None:
        return model.classes().batch(model, top["by"], results, top["seed"], notes, top["key_types"], origin)
    [result] = results.values()
    if isinstance(result, str):
        raise DataError(result)
    return replace(result, data_notes=notes, origin=origin)
