"""An inflow file and an outflow file as one long table."""

import os
import re
from typing import Any

import numpy as np
import pandas as pd

from tailwright.columns.naming import join_words, name_source, quote
from tailwright.columns.times import stamps_from_text
from tailwright.data.stack import label_by_origin, stack_tables
from tailwright.data.tables import read_table
from tailwright.errors import DataError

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
    tables = [read_table(path, **options) for path in (inflow, outflow)]
    if any("side" in table for table in tables):
        raise DataError("The column 'side' is needed to tell the two files apart. Rename yours.")
    headings = list(dict.fromkeys(str(name) for table in tables for name in table.columns))
    dates = _dates(headings, year, options.get("dayfirst"))
    sided = [
        label_by_origin(t).assign(side=side) for t, side in zip(tables, ("inflow", "outflow"), strict=True)
    ]
    return stack_tables([_samples_down(table, dates) for table in sided])


def _dates(headings: list[str], year: int | None, dayfirst: bool | None) -> dict[str, Any]:
    if dated := {name: found[1] for name in headings if (found := DATED.fullmatch(name.strip()))}:
        if dayfirst is None:
            return dated
        return dict(zip(dated, stamps_from_text(pd.Series(dated), dayfirst=dayfirst), strict=True))
    dates, earlier, current = {}, None, year or 2001
    for name in headings:
        if found := YEARLESS.fullmatch(name.strip()):
            month = 1 + MONTH.index((found[1] or found[4]).lower()) // 4
            current += earlier is not None and month < earlier - 6
            try:
                dates[name], earlier = pd.Timestamp(current, month, int(found[2] or found[3])), month
            except ValueError as error:
                raise DataError(
                    f"The heading {name!r} is no date in {current}. Give the right year=."
                ) from error
    return dates if year else {name: (date - min(dates.values())).days + 1 for name, date in dates.items()}


def _samples_down(table: pd.DataFrame, dates: dict[str, Any]) -> pd.DataFrame:
    samples = [name for name in table.columns if str(name) in dates]
    if len(samples) < 3:
        return table
    others = [name for name in table.columns if name not in samples]
    if {"date", "result"} & set(others):
        raise DataError(
            f"{name_source(table)} has samples across, and a column 'date' or 'result'. Rename it."
        )
    long = table[others].iloc[np.repeat(np.arange(len(table)), len(samples))]
    long["date"] = [dates[str(name)] for name in samples] * len(table)
    long["result"] = table[samples].astype("str").to_numpy().ravel()
    kept = join_words([quote(name) for name in others if name != "side"], most=12)
    note = f"{name_source(table)}: {len(samples)} columns headed by dates are samples, and {kept} are not."
    long.attrs["notes"] = [*table.attrs["notes"], note]
    return long
