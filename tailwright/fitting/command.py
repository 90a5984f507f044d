"""What every command reads and writes."""

from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from tailwright.data.columns.options import FileOptions
from tailwright.data.tables.api import read_table
from tailwright.errors import ClusterError, DataError
from tailwright.files import replacing

if TYPE_CHECKING:
    from tailwright.fitting.batch import Batch

STORE = "store"
CONNECT_SECONDS = 10

# Takes a writer for each file's name, publishes the files together, and says what was written.
type Write = Callable[[Mapping[str, Callable[[Path], object]]], str]


def file_settings(options: Namespace) -> dict[str, Any]:
    settings = {field.name: getattr(options, field.name) for field in fields(FileOptions)}
    return settings | {"dayfirst": None if options.dayfirst is None else options.dayfirst == "True"}


def read_input(path: Path, options: Namespace) -> pd.DataFrame:
    return read_table(path, **file_settings(options))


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


def refuse_if_none_fitted(batch: Batch) -> None:
    if not batch.fits:
        key, reason = next(iter(batch.results.items()))
        raise DataError(
            t"None of the {len(batch):,} groups could be fitted. {', '.join(map(str, key))}: {reason}"
        )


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
