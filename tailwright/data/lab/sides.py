"""An inflow file and an outflow file as one long table."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tailwright.data.columns.dates import MONTH, STAMP, from_year, in_leap_year, stamps_from_text
from tailwright.data.columns.options import FileOptions
from tailwright.data.tables.api import read_table
from tailwright.data.tables.stack import label_by_origin, stack_tables
from tailwright.errors import DataError, Option
from tailwright.naming import name_source, quote_all

PLAIN_YEAR = 2001
REPLICATE = r"(?:[_ .#(]+(?:rep)?(?:\d{1,2}|[a-z])\)?)?"
YEARLESS = re.compile(rf"({MONTH}[ _-]?\d\d?|\d\d?[ _-]?{MONTH}){REPLICATE}", re.IGNORECASE)
DATED = re.compile(rf"((?:{STAMP})(?: 00:00:00)?){REPLICATE}", re.IGNORECASE)


def read_sides(
    inflow: str | os.PathLike[str],
    outflow: str | os.PathLike[str],
    *,
    year: int | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Read an inflow file and an outflow file as one long table, for `tw.River`.

    A file with a column for each sample, headed by its date, is turned into the columns `date` and `result`.

    Args:
        inflow: The file of the inflow's results.
        outflow: The file of the outflow's results.
        year: The year of the first date, for headings such as Nov11_2. Without it, `date` counts days.
        **options: The other options of `tw.read_table`.

    Returns:
        The rows of both files, with a column `side` that holds "inflow" or "outflow".

    Examples:
        >>> samples = tw.examples.river_samples(10)
        >>> for side in ("inflow", "outflow"):
        ...     samples.assign(result=samples[side])[["date", "result"]].to_csv(f"{side}.csv", index=False)
        >>> tw.read_sides("inflow.csv", "outflow.csv")["side"].unique().tolist()
        ['inflow', 'outflow']
    """
    if Path(inflow).expanduser().resolve() == Path(outflow).expanduser().resolve():
        raise DataError("The same file is named for both sides.")
    tables = [read_table(path, year=year, **options) for path in (inflow, outflow)]
    if any("side" in table for table in tables):
        raise DataError("The column 'side' is needed to tell the two files apart. Rename yours.")
    order = FileOptions(**{name: own for name, own in options.items() if name != "text"}).order
    dates = [_dated(table, order) for table in tables]
    if not any(dates):
        dates = _yearless(tables, year)
    long = []
    for table, own, side in zip(tables, dates, ("inflow", "outflow"), strict=True):
        # Each file's line of units becomes columns, since the two may differ.
        units = {f"{name} unit": unit for name, unit in table.attrs.get("units", {}).items() if unit}
        long.append(_samples_down(label_by_origin(table).assign(side=side), own).assign(**units))
    return stack_tables(long)


def _dated(table: pd.DataFrame, order: str | None) -> dict[str, Any]:
    dated = {name: found[1] for name in map(str, table.columns) if (found := DATED.fullmatch(name.strip()))}
    if order is None or not dated:
        return dated
    return dict(zip(dated, stamps_from_text(pd.Series(dated), order), strict=True))


def _yearless(tables: list[pd.DataFrame], year: int | None) -> list[dict[str, Any]]:
    first = _run_of_dates(tables[0], year or PLAIN_YEAR)
    second = _run_of_dates(tables[1], year or PLAIN_YEAR)
    if first and second and (years := round((min(first.values()) - min(second.values())).days / 365)):
        second = _run_of_dates(tables[1], (year or PLAIN_YEAR) + years)
    if year or not (first or second):
        return [first, second]
    start = min([*first.values(), *second.values()])
    return [{name: (date - start).days + 1 for name, date in dates.items()} for dates in (first, second)]


def _run_of_dates(table: pd.DataFrame, year: int) -> dict[str, pd.Timestamp]:
    """Headings run from left to right."""
    named = {
        name: found[1] for name in map(str, table.columns) if (found := YEARLESS.fullmatch(name.strip()))
    }
    if not named:
        return {}
    texts = in_leap_year(pd.Series(named, dtype="str").str.replace("_", " "))
    stamps = from_year(stamps_from_text(texts, "dmy"), year)
    if np.isnat(stamps).any():
        name = list(named)[np.isnat(stamps).argmax()]
        raise DataError(t"The heading {name!r} is no date in {year}. Give the right {Option('year')}.")
    distinct = pd.DatetimeIndex(stamps).unique()
    months, days = np.diff(distinct.month), np.diff(distinct.day)
    if len(days) > 1 and months.all() and np.array_equal(days, months < 0):
        raise DataError(
            t"In {name_source(table)}, headings such as {next(iter(named))!r} may give a month and a year, or a month "
            t"and a day. Write them as in 2024-02-13."
        )
    if len(days) > 1 and (31 * months + days < 0).mean() > 0.5:
        raise DataError(
            t"The dates across {name_source(table)} have no year, and do not run forward. Add their years."
        )
    return dict(zip(named, pd.DatetimeIndex(stamps), strict=True))


def _samples_down(table: pd.DataFrame, dates: dict[str, Any]) -> pd.DataFrame:
    samples = [name for name in table.columns if str(name) in dates]
    if len(samples) < 3:
        return table
    others = [name for name in table.columns if name not in samples]
    if {"date", "result"} & set(others):
        raise DataError(
            t"{name_source(table)} has samples across, and a column 'date' or 'result'. Rename it."
        )
    long = table[others].iloc[np.repeat(np.arange(len(table)), len(samples))]
    long["date"] = [dates[str(name)] for name in samples] * len(table)
    long["result"] = table[samples].astype("str").to_numpy().ravel()
    kept = quote_all([name for name in others if name != "side"], most=12)
    note = f"{name_source(table)}: {len(samples)} columns headed by dates are samples, and {kept} are not."
    long.attrs["notes"] = [*table.attrs["notes"], note]
    return long
