"""What every command reads and writes."""

import hashlib
import json
import re
from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pandas as pd

from tailwright.columns.naming import join_words
from tailwright.data.tables import read_table
from tailwright.errors import ClusterError, DataError
from tailwright.files import replacing

LEDGER, STORE = ".tailwright.json", "store"
CONNECT_SECONDS = 10


def file_settings(options: Namespace) -> dict[str, Any]:
    settings = {name: getattr(options, name) for name in ("sheet", "separator", "decimal", "header")}
    return settings | {"dayfirst": None if options.dayfirst is None else options.dayfirst == "True"}


def read_input(path: Path, options: Namespace) -> pd.DataFrame:
    return read_table(path, **file_settings(options))


class Folder:
    """An output folder. A ledger of checksums tells our earlier results from anyone else's files."""

    def __init__(self, path: Path, names: Sequence[str], inputs: Sequence[Path] = ()) -> None:
        """Refuse, before any fitting, to write over `names` unless an earlier run made them. The report is first."""
        if path.exists() and not path.is_dir():
            raise DataError(f"{path} is a file. Give --out a folder.")
        self.path, self.names = path, names
        self.ledger: dict[str, str] = {}
        with suppress(FileNotFoundError, ValueError):
            self.ledger = dict(json.loads((path / LEDGER).read_bytes()))
        sources = {source.resolve() for source in inputs}
        foreign = [
            name
            for name in names
            if (path / name).exists()
            and (self.ledger.get(name) != _checksum(path / name) or (path / name).resolve() in sources)
        ]
        if foreign:
            raise DataError(
                f"{path} holds {', '.join(foreign)}, which Tailwright did not write, or which was changed since. "
                "Give --out another folder."
            )

    def write(self, writers: Mapping[str, Callable[[Path], object]]) -> str:
        """Write these files, remove earlier results that they make stale, and say what was written."""
        for name in self.names:
            if name in writers:
                writers[name](self.path / name)
                self.ledger[name] = _checksum(self.path / name)
                with replacing(self.path / LEDGER) as temporary:
                    temporary.write_text(json.dumps(self.ledger))
            else:
                (self.path / name).unlink(missing_ok=True)
        report, *others = (name for name in self.names if name in writers)
        beside = list(dict.fromkeys(re.sub("/.*", "/", name) for name in others))
        return f"Wrote {self.path / report}, with {join_words(beside, most=len(beside))} beside it."


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fit_settings(options: Namespace) -> dict[str, Any]:
    settings = {name: getattr(options, name) for name in ("method", "fallback", "seed")}
    return settings | {"store": options.out / STORE}


@contextmanager
def batch_settings(options: Namespace) -> Iterator[dict[str, Any]]:
    if not options.scheduler:
        yield fit_settings(options) | {"workers": options.workers}
        return
    if options.workers:
        raise DataError("--scheduler takes the place of --workers. Give one of them.")
    try:
        from distributed import Client

        client = Client(options.scheduler, timeout=CONNECT_SECONDS)
    except ImportError as error:
        raise ClusterError(
            "--scheduler needs Dask. Install it with: pip install 'tailwright[dask]'"
        ) from error
    except (OSError, ValueError) as error:
        raise ClusterError(f"There is no Dask scheduler at {options.scheduler}: {error}") from error
    with client:
        yield fit_settings(options) | {"client": client}


def with_units(result: Any) -> pd.DataFrame:
    """A fit's or a batch's summary, with each row's unit and note."""
    summary, units = result.summary(notes=True), []
    for item in getattr(result, "results", {(): result}).values():
        if isinstance(item, str):
            units += [""] * max(len(result.model.headline), 1)
        else:
            units += map(item.units.get, item.posterior.quantities)
    summary.insert(len(summary.columns) - 1, "unit", units, allow_duplicates=True)
    return summary


def write_csv(table: pd.DataFrame, path: Path) -> None:
    safe = table.rename(columns=_inert)
    for column in safe.select_dtypes(exclude=["number", "bool"]):
        safe[column] = safe[column].map({value: _inert(value) for value in safe[column].unique()})
    with replacing(path) as temporary:
        safe.to_csv(temporary, index=False, float_format="%.10g")


def _inert(value: object) -> object:
    """An apostrophe keeps a spreadsheet from running a label as a formula."""
    return (
        f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r")) else value
    )
