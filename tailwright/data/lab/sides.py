"""An inflow file and an outflow file as one long table."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tailwright.data.columns.times import stamps_from_text
from tailwright.data.tables.api import read_table
from tailwright.data.tables.stack import label_by_origin, stack_tables
from tailwright.errors import DataError, Option
from tailwright.naming import name_source, quote_all

PLAIN_YEAR = 2001
MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
REPLICATE = r"(?:[_ .#(]+(?:rep)?(?:\d{1,2}|[a-z])\)?)?"
YEARLESS = re.compile(
    rf"(?:({MONTH})[a-z]*[ _-]?(\d\d?)|(\d\d?)[ _-]?({MONTH})[a-z]*){REPLICATE}", re.IGNORECASE
)
DATED = re.compile(
    rf"(\d{{1,4}}[-/.](?:\d\d?|{MONTH})[-/.]\d{{1,4}}(?: 00:00:00)?){REPLICATE}", re.IGNORECASE
)


def read_sides(
    inflow: str | os.PathLike[str],
    outflow: str | os.PathLike[str],
    *,
    year: int | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Stack two files, with a column `side` that holds "inflow" or "outflow".

    A file with a column for each sample, headed by its date, is turned into the columns `date` and `result`.

    Args:
        year: The year of the first date, for headings such as Nov11_2. Without it, `date` counts days.
        options: Those of `read_table`.
    """
    if Path(inflow).expanduser().resolve() == Path(outflow).expanduser().resolve():
        raise DataError("The same file is named for both sides.")
    tables = [read_table(path, **options) for path in (inflow, outflow)]
    if any("side" in table for table in tables):
        raise DataError("The column 'side' is needed to tell the two files apart. Rename yours.")
    dates = [_dated(table, options.get("dayfirst")) for table in tables]
    if not any(dates):
        dates = _yearless(tables, year)
    sided = [
        label_by_origin(t).assign(side=side) for t, side in zip(tables, ("inflow", "outflow"), strict=True)
    ]
    return stack_tables([_with_units(_samples_down(*pair)) for pair in zip(sided, dates, strict=True)])


def _with_units(table: pd.DataFrame) -> pd.DataFrame:
    """Each file's line of units becomes columns, since the two may differ."""
    return table.assign(
        **{f"{name} unit": unit for name, unit in table.attrs.get("units", {}).items() if unit}
    )


def _dated(table: pd.DataFrame, dayfirst: bool | None) -> dict[str, Any]:
    dated = {name: found[1] for name in map(str, table.columns) if (found := DATED.fullmatch(name.strip()))}
    if dayfirst is None or not dated:
        return dated
    return dict(zip(dated, stamps_from_text(pd.Series(dated), dayfirst=dayfirst), strict=True))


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
    """Headings run from left to right, so a step back of over a month is a new year."""
    parts = {
        name: (1 + MONTH.index((found[1] or found[4]).lower()) // 4, int(found[2] or found[3]))
        for name in map(str, table.columns)
        if (found := YEARLESS.fullmatch(name.strip()))
    }
    months, days = np.reshape(list(dict.fromkeys(parts.values())), (-1, 2)).T
    if len(days) > 2 and np.diff(months).all() and np.array_equal(np.diff(days), np.diff(months) < 0):
        raise DataError(
            t"In {name_source(table)}, headings such as {next(iter(parts))!r} may give a month and a year, or a month "
            t"and a day. Write them as in 2024-02-13."
        )
    dates, latest = {}, 0
    for name, (month, day) in parts.items():
        year, latest = year + (31 * month + day < latest - 31), 31 * month + day
        try:
            dates[name] = pd.Timestamp(year, month, day)
        except ValueError as error:
            raise DataError(
                t"The heading {name!r} is no date in {year}. Give the right {Option('year')}."
            ) from error
    if len(days) > 2 and (np.diff(31 * months + days) < 0).mean() > 0.5:
        raise DataError(
            t"The dates across {name_source(table)} have no year, and do not run forward. Add their years."
        )
    return dates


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
