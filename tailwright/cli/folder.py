"""The output folder, which holds the results of one whole run and loses nothing of anyone else's."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from tailwright.errors import DataError
from tailwright.files import OUTPUT_LOCK, replacing
from tailwright.interrupts import uninterrupted
from tailwright.naming import join_words

REPORT = "report.html"
LEDGER, DRAFTS = ".tailwright.json", ".tailwright.drafts"


@contextmanager
def output_folder(path: Path, names: Sequence[str], inputs: Iterable[Path] = ()) -> Iterator[Folder]:
    """Hold the folder for one run. `names` will certainly be written, so a clash need not wait for the fits."""
    if path.exists() and not path.is_dir():
        raise DataError(f"{path} is a file. Give --out a folder.")
    made = [folder for folder in (path, *path.parents) if not folder.exists()]
    path.mkdir(parents=True, exist_ok=True)
    try:
        # The system releases the lock however the process ends.
        lock = FileLock(path / OUTPUT_LOCK).acquire(timeout=0)
    except Timeout as error:
        raise DataError(
            f"Another run is writing to {path}. Wait for it to finish, or give --out another folder."
        ) from error
    try:
        with lock:
            shutil.rmtree(path / DRAFTS, ignore_errors=True)  # left by a run that was killed
            folder = Folder(path, inputs)
            folder.refuse_to_replace(names)
            yield folder
    finally:
        with suppress(OSError):  # a run that wrote nothing leaves no folder
            if made and {entry.name for entry in path.iterdir()} <= {OUTPUT_LOCK}:
                (path / OUTPUT_LOCK).unlink(missing_ok=True)
                for empty in made:
                    empty.rmdir()


class Folder:
    """A ledger of checksums tells the results of earlier runs, of any command, from anyone else's files."""

    def __init__(self, path: Path, inputs: Iterable[Path]) -> None:
        self.path, self.inputs = path, {source.resolve() for source in inputs}
        self.ledger: dict[str, str] = {}
        with suppress(FileNotFoundError, ValueError, TypeError):
            self.ledger = dict(json.loads((path / LEDGER).read_bytes()))

    def refuse_to_replace(self, names: Sequence[str]) -> None:
        foreign = [name for name in names if os.path.lexists(self.path / name) and not self._is_ours(name)]
        parents = {(self.path / name).parent for name in names}
        foreign += [parent.name for parent in parents if parent.is_file()]
        if foreign:
            raise DataError(
                f"{self.path} holds {', '.join(foreign)}, which Tailwright did not write, or which was changed "
                "since. Move it, or give --out another folder."
            )

    def write(self, writers: Mapping[str, Callable[[Path], object]]) -> str:
        """Put these files in the place of all earlier results, and say what was written."""
        drafts = self.path / DRAFTS
        try:
            for name, writer in writers.items():
                writer(drafts / name)
            checksums = {name: _checksum(drafts / name) for name in writers}
            with uninterrupted():
                self._publish(checksums)
        finally:
            shutil.rmtree(drafts, ignore_errors=True)
        beside = list(dict.fromkeys(re.sub("/.*", "/", name) for name in writers if name != REPORT))
        return f"Wrote {self.path / REPORT}, with {join_words(beside, most=len(beside))} beside it."

    def _publish(self, checksums: Mapping[str, str]) -> None:
        """Wherever this is killed, the ledger lists each file of ours, and all of them are from one run.

        The report is the first to go and the last to come, so a folder that has one is complete.
        """
        # A file that is the same as ours already stays where it is, whoever put it there.
        changed = [name for name in checksums if not self._holds(name, checksums[name])]
        self.refuse_to_replace(changed)
        for name in sorted(self.ledger, key=lambda name: name != REPORT):
            if self._is_ours(name):
                (self.path / name).unlink()
                if (parent := (self.path / name).parent) != self.path:
                    with suppress(OSError):  # unless it is empty
                        parent.rmdir()
        self.ledger = dict(checksums)
        with replacing(self.path / DRAFTS / LEDGER) as temporary:
            temporary.write_text(json.dumps(self.ledger))
        (self.path / DRAFTS / LEDGER).replace(self.path / LEDGER)
        for name in sorted(checksums, key=lambda name: name == REPORT):
            if not self._holds(name, checksums[name]):
                self.refuse_to_replace([name])
                (self.path / name).parent.mkdir(exist_ok=True)
                shutil.move(self.path / DRAFTS / name, self.path / name)

    def _is_ours(self, name: str) -> bool:
        """A result that the user gives back as an input has become theirs."""
        file = self.path / name
        is_inside = not Path(name).is_absolute() and ".." not in Path(name).parts
        if name not in self.ledger or not is_inside or file.is_symlink() or file.resolve() in self.inputs:
            return False
        return self._holds(name, self.ledger[name])

    def _holds(self, name: str, checksum: str) -> bool:
        return (self.path / name).is_file() and _checksum(self.path / name) == checksum


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
