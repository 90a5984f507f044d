"""`fit` and `fit_each`."""

from collections.abc import Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd

from tailwright.data.columns import find_column, name_rows
from tailwright.errors import DataError
from tailwright.fitting.batch import Batch, Key
from tailwright.fitting.case import Case
from tailwright.fitting.contract import Model
from tailwright.fitting.file_format import assemble, heading
from tailwright.fitting.fingerprints import with_fingerprints
from tailwright.fitting.plain_graph import PyMCModel, is_pymc
from tailwright.fitting.result import Fit
from tailwright.fitting.running import Run, fit_item, try_and_examine, try_item
from tailwright.fitting.store import Store
from tailwright.fitting.workers import one_blas_thread, run_jobs
from tailwright.inference.options import Options
from tailwright.origin import recall_lines
from tailwright.progress import progress_bar, shows_progress, task
from tailwright.seeds import settle_seed

MAX_ITEMS, MAX_ROWS = 200_000, 50_000_000


class PyMCGraph(Protocol):
    """A `pm.Model`, which a type checker takes for any type at all, and could not tell from our own models."""

    free_RVs: Any


def fit[F: Fit = Fit](
    model: Model[Any, F, Any] | PyMCGraph,
    data: pd.DataFrame | None = None,
    *,
    method: str = "auto",
    fallback: str | None = None,
    seed: int | None = None,
    draws: int | None = None,
    advi_family: str = "auto",
    advi_starts: int = 6,
    store: str | PathLike[str] | None = None,
    progress: bool | None = None,
) -> F:
    """Fit one model to one data set.

    Args:
        model: A Tailwright model, or a PyMC model with its data inside.
        data: The table to fit. A PyMC model needs none.
        method: "auto" starts with the fastest suitable method and escalates until the checks pass.
            "importance", "nuts" and "advi" each retry with more effort, but use that method alone.
        fallback: The method to turn to if `method` fails its checks.
        seed: Fixes the result. Without one, a seed is drawn and kept as `Fit.seed`.
        draws: The posterior draws to keep, over all chains. By default 2,000, or 4,000 for NUTS.
        advi_family: "meanfield", "fullrank", or "auto" for one and then the other.
        advi_starts: The starting points that ADVI climbs from.
        store: A folder to keep finished fits in. A rerun fits only what is missing from it or has changed.
        progress: Whether to show progress. By default, in terminals and notebooks.

    Returns:
        A `Fit`, which prints its answer and its verdict.

    Examples:
        >>> fit = tw.fit(tw.Gompertz(), tw.examples.growth_curves(), seed=1)
        >>> fit.reliable, fit.shape
        (True, 'sigmoid')
        >>> list(fit.summary().columns)
        ['quantity', 'estimate', 'lower', 'upper']
    """
    options = Options(method, fallback, draws, advi_family, advi_starts, shows_progress(progress))
    (kept, seed), (model, case, notes) = _open(store, seed), prepare_one(model, data)
    top = heading(model, seed, None, notes, origin=_origin(data))
    run = Run(model, {(): case}, options, top, kept)
    with one_blas_thread(), task("Fitting", shown=options.progress):
        run.finish((index, fit_item(model, options, seed, job)) for index, job in enumerate(run.jobs))
    return assemble(top, model, run.results)


def prepare_one(model: Any, data: pd.DataFrame | None) -> tuple[Model, Case, tuple[str, ...]]:
    """The model, its case, and the notes that came with the table."""
    if is_pymc(model):
        if data is not None:
            raise TypeError("A PyMC model holds its own data: leave out the table.")
        model, data = PyMCModel.around(model), pd.DataFrame()
    else:
        data = _table(model, data)
    [case] = with_fingerprints(model, model.prepare(data, [np.arange(len(data))]))
    if isinstance(case, DataError):
        raise case
    return model, case, _notes(data)


def fit_each[B: Batch](
    model: Model[Any, Any, B],
    data: pd.DataFrame,
    by: str | Sequence[str],
    *,
    method: str = "auto",
    fallback: str | None = None,
    seed: int | None = None,
    draws: int | None = None,
    advi_family: str = "auto",
    advi_starts: int = 6,
    workers: int | None = None,
    client: Any = None,
    store: str | PathLike[str] | None = None,
    progress: bool | None = None,
) -> B:
    """Fit one model to each group of rows. A group that fails gets a status row, and the rest go on.

    A fault of the machine, such as a `MemoryError` or an `OSError`, stops the batch instead.

    Args:
        model: A Tailwright model. For a PyMC model of your own, use `tw.Custom`.
        data: The table that holds all the groups.
        by: The column or columns whose values tell the groups apart.
        method: "auto", "importance", "nuts" or "advi", as in `tw.fit`.
        fallback: The method to turn to if `method` fails its checks.
        seed: Fixes the result, whatever the order of the rows or the number of workers.
        draws: The posterior draws to keep for each fit, as in `tw.fit`.
        advi_family: "meanfield", "fullrank", or "auto" for one and then the other.
        advi_starts: The starting points that ADVI climbs from.
        workers: The processes to use, this one included. By default, one for each core.
        client: A Dask client, whose workers then do the fitting.
        store: A folder to keep finished fits in. A rerun fits only what is missing from it or has changed.
        progress: Whether to show progress. By default it is shown in terminals and notebooks.

    Returns:
        A `Batch`, with a `Fit` for each group.

    Examples:
        >>> batch = tw.fit_each(tw.Gompertz(), tw.examples.growth_curves(2), by="curve", seed=1)
        >>> batch.status()[["curve", "reliable", "shape"]]
           curve  reliable    shape
        0      1      True  sigmoid
        1      2      True  sigmoid
    """
    options = Options(method, fallback, draws, advi_family, advi_starts)
    if client is not None and (workers is not None or not hasattr(client, "nthreads")):
        raise TypeError("client must be a dask.distributed.Client, and takes the place of workers.")
    if is_pymc(model):
        raise TypeError("fit_each needs a model that takes its data from the table, such as a tw.Custom.")
    data = _table(model, data)
    kept, seed = _open(store, seed)
    columns = [find_column(data, name) for name in (np.atleast_1d(np.array(by, dtype=object)))]
    model.check_keys(data, columns)
    groups = _group(data, columns, reserved=("method", "reliable", "note", *model.labels))
    prepared = with_fingerprints(model, model.prepare(data, list(groups.values())))
    cases = dict(zip(groups, prepared, strict=True))
    if not any(isinstance(case, Case) for case in cases.values()):
        key, reason = next(iter(cases.items()))
        raise DataError(
            t"None of the {len(cases):,} groups can be fitted. {', '.join(map(str, key))}: {reason}"
        )
    dated = {column: str(data[column].dtype) for column in columns if data[column].dtype.kind in "mM"}
    top = heading(model, seed, columns, _notes(data), key_types=dated, origin=_origin(data))
    run = Run(model, cases, options, top, kept)
    if run.jobs:
        work = partial(try_and_examine if kept else try_item, model, options, seed)
        with progress_bar("Fitting", len(run.jobs), "fits", shows_progress(progress)) as report:
            run.finish(run_jobs(work, run.jobs, workers, client), report)
    return assemble(top, model, run.results)


def _open(folder: str | PathLike[str] | None, seed: int | None) -> tuple[Store | None, int]:
    """Without a seed, a store's own is used, or no run could be resumed."""
    store = None if folder is None else Store(Path(folder).expanduser())
    index = (store and store.index()) or {}
    return store, settle_seed(index.get("seed") if seed is None else seed)


def _group(data: pd.DataFrame, columns: list[str], reserved: Sequence[str]) -> dict[Key, np.ndarray]:
    """Row positions by key, in order of first appearance."""
    if not columns or len(set(columns)) < len(columns):
        raise ValueError("by must name one or more different columns.")
    for column in columns:
        if column in (*reserved, "quantity", "estimate", "lower", "upper"):
            raise DataError(f"The results have their own column {column!r}. Rename yours to group by it.")
        if (blank := data[column].isna()).any():
            where = name_rows(data, np.flatnonzero(blank))
            raise DataError(
                t"{column!r} is empty in {where}, so they belong to no group. Fill or remove them."
            )
    codes = data.groupby([data[column] for column in columns], sort=False, observed=True).ngroup().to_numpy()
    if codes.max() >= MAX_ITEMS:
        raise DataError(
            f"There are {codes.max() + 1:,} groups and the limit is {MAX_ITEMS:,}. Split the table."
        )
    rows = sorted(
        np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1]), key=lambda r: r[0]
    )
    labels = data[columns].iloc[[group[0] for group in rows]].itertuples(index=False, name=None)
    keys = [tuple(map(_plain, key)) for key in labels]
    if len({tuple(map(str, key)) for key in keys}) < len(keys):
        raise DataError(
            f"{', '.join(map(str, columns))} holds the same label as a number and as text. Use one type."
        )
    return dict(zip(keys, rows, strict=True))


def _plain(label: Any) -> Any:
    """A label as a value that a saved file can hold."""
    value = label.item() if isinstance(label, np.generic) else label
    return value if isinstance(value, str | int | float) else str(value)


def _table(model: Any, data: Any) -> pd.DataFrame:
    if not isinstance(model, Model):
        raise TypeError(
            f"The first argument must be a model, ours or a PyMC model, not {type(model).__name__}."
        )
    if not isinstance(data, pd.DataFrame):
        raise TypeError("The data must be a pandas DataFrame. To read a file, use tw.read_table(path).")
    if data.empty:
        raise DataError("The table has no rows.")
    if len(data) > MAX_ROWS:
        raise DataError(f"The table has {len(data):,} rows, and the limit is {MAX_ROWS:,}. Split it.")
    return data


def _origin(data: pd.DataFrame | None) -> dict[str, Any]:
    """What it takes to name the table's rows as lines of its file, if its index still tells them."""
    if data is None or recall_lines(data, np.arange(0)) is None:
        return {}
    return {name: data.attrs[name] for name in ("source", "sheet", "lines") if name in data.attrs}


def _notes(data: pd.DataFrame) -> tuple[str, ...]:
    return tuple(map(str, data.attrs.get("notes", ())))
