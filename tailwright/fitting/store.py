"""A folder of finished fits, which a rerun draws on and adds to.

Chunks are written once, under new names, and never changed. So runs that share a store need no lock.
"""

import io
import json
import secrets
import shutil
import tempfile
import threading
import time
import weakref
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from tailwright.errors import DataError
from tailwright.files import replacing
from tailwright.fitting import file_format
from tailwright.fitting.digests import Digests
from tailwright.fitting.file_format import DRAW_GROUPS, Json, Pools, SavedFit
from tailwright.fitting.posterior import Posterior
from tailwright.fitting.result import Fit

INDEX, CHUNKS = "tailwright-store.json", "chunks"
CHUNK_BYTES, CHUNK_SECONDS = 24_000_000, 2.0
ABANDONED_SECONDS = 86_400


class _Lifetime:
    """A temporary store lasts for as long as any of its fits holds this."""


@dataclass(frozen=True)
class _Draws:
    path: Path
    lifetime: _Lifetime

    def __call__(self) -> Pools:
        return _read_draws(self.path)


@lru_cache(maxsize=4)
def _read_draws(path: Path) -> Pools:
    try:
        return file_format.read(path)[1]
    except DataError as error:
        raise DataError(f"{error} Run the batch again to refit what it held.") from error


def _checksum(content: bytes | memoryview) -> str:
    return f"{zlib.crc32(content):08x}"


def size_of(posterior: Posterior) -> int:
    return sum(array.nbytes for group in DRAW_GROUPS for array in getattr(posterior, group).values())


class Store:
    def __init__(self, folder: Path) -> None:
        if folder.exists() and not (folder / INDEX).is_file():
            if not folder.is_dir():
                raise DataError(f"{folder} is a file. A store is a folder.")
            if foreign := sorted(
                p.name
                for p in folder.iterdir()
                if p.name not in (INDEX, CHUNKS) and not p.name.startswith(".")
            ):
                raise DataError(
                    f"{folder} holds {foreign[0]}, so it is not a store. Give a new or empty folder."
                )
        self.folder, self._lifetime = folder.absolute(), _Lifetime()
        self._waiting: list[tuple[Json, Fit]] = []
        self._waiting_bytes = 0
        self._written: list[Fit] = []
        # A timer writes whatever has waited long enough, while the run is busy with the next fit.
        self._timer: threading.Timer | None = None
        self._timer_failure: Exception | None = None
        self._lock = threading.Lock()

    @classmethod
    def temporary(cls) -> Store:
        store = cls(Path(tempfile.mkdtemp(prefix="tailwright-")))
        weakref.finalize(store._lifetime, shutil.rmtree, store.folder, ignore_errors=True)
        return store

    def index(self) -> Json | None:
        """What the latest run set out to fit. None if that is missing or damaged, which the next run mends."""
        path = self.folder / INDEX
        if not path.is_file():
            return None
        try:
            index: Json = dict(json.loads(path.read_bytes()))
        except ValueError, TypeError:
            return None
        file_format.check_version(index.get(file_format.VERSION_ATTRIBUTE), path)
        return index

    def begin(self, top: Json, items: Mapping[tuple[Any, ...], Digests | str]) -> None:
        entries = [
            {"key": key, **({"failure": item} if isinstance(item, str) else {"digest": item.whole})}
            for key, item in items.items()
        ]
        self._write(
            INDEX,
            file_format.to_bytes(
                top | {file_format.VERSION_ATTRIBUTE: file_format.FORMAT_VERSION, "items": entries}
            ),
        )
        for leftover in self.folder.glob(f"{CHUNKS}/.*.tmp"):
            with suppress(OSError):
                if leftover.stat().st_mtime < time.time() - ABANDONED_SECONDS:
                    leftover.unlink()

    def find(self, wanted: set[str], verify: bool = False) -> dict[str, SavedFit]:
        """By either of their digests. A chunk that cannot be read counts as missing; `verify` reads its draws too."""
        found: dict[str, SavedFit] = {}
        for path in sorted(self.folder.glob(f"{CHUNKS}/*.nc")):
            with suppress(DataError, FileNotFoundError):
                manifest, head = file_format.read(path, with_draws=False)
                draws = _Draws(path, self._lifetime)
                own = {
                    digest: SavedFit(entry, head, draws)
                    for entry in manifest["items"]
                    for digest in entry["digests"]
                    if digest in wanted
                }
                # A damaged chunk stays beside the one that was refitted for it, and must not take its place.
                is_trusted = not verify and found.keys().isdisjoint(own)
                if own and (is_trusted or _checksum(path.read_bytes()) == path.stem[-8:]):
                    found |= own
        return found

    def add(self, fit: Fit, digests: Digests | None) -> list[Fit]:
        """Return any fits that have been written since the last call, with their draws left on disk."""
        with self._lock:
            self._waiting.append(({"key": fit.key, "digests": digests or ()}, fit))
            self._waiting_bytes += size_of(fit.posterior)
            if self._timer_failure:
                raise self._timer_failure
            if self._waiting_bytes > CHUNK_BYTES:
                self._write_chunk()
            elif not self._timer:
                self._timer = threading.Timer(CHUNK_SECONDS, self._write_on_time)
                self._timer.start()
            written, self._written = self._written, []
        return written

    def flush(self) -> list[Fit]:
        """Write what is waiting, and return the fits that `add` has not."""
        with self._lock:
            self._write_chunk()
            written, self._written = self._written, []
        return written

    def _write_on_time(self) -> None:
        with self._lock:
            try:
                self._write_chunk()
            except Exception as error:
                self._timer_failure = error

    def _write_chunk(self) -> None:
        """Fits go on waiting until they are on disk, so that an interrupted write can be made again."""
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if not self._waiting:
            return
        # Made in memory, because HDF5 does not recover from a full disk.
        content, first = io.BytesIO(), self._waiting[0][1]
        entries = file_format.write(content, file_format.heading(first.model, first.seed), self._waiting)
        path = self._write(
            f"{CHUNKS}/{secrets.token_hex(8)}-{_checksum(content.getbuffer())}.nc", content.getbuffer()
        )
        draws = _Draws(path, self._lifetime)
        for entry, (_, fit) in zip(entries, self._waiting, strict=True):
            on_disk: Json = {
                group: file_format.Arrays(entry["arrays"][group], draws) for group in DRAW_GROUPS
            }
            self._written.append(replace(fit, posterior=replace(fit.posterior, **on_disk)))
        self._waiting, self._waiting_bytes = [], 0

    def _write(self, name: str, content: bytes | memoryview) -> Path:
        try:
            with replacing(self.folder / name) as temporary:
                temporary.write_bytes(content)
        except OSError as error:
            raise OSError(
                error.errno,
                f"Cannot write to {self.folder}: {error.strerror}. What was stored before is safe; "
                "make room and run again",
            ) from error
        return self.folder / name
