"""`tailwright river`."""

from argparse import Namespace
from collections import defaultdict
from functools import partial
from typing import Any

import pandas as pd

from tailwright.data.columns import find_column
from tailwright.data.columns.near_duplicates import refuse_near_duplicates
from tailwright.data.lab.sides import read_sides
from tailwright.data.lab.table import holds
from tailwright.errors import DataError
from tailwright.fitting.api import fit, fit_each
from tailwright.fitting.command import (
    Write,
    batch_settings,
    file_settings,
    fit_settings,
    read_input,
    refuse_if_none_fitted,
    with_units,
    write_csv,
)
from tailwright.models.river.model import River
from tailwright.naming import join_words, quote

OUTPUTS = ("report.html", "summary.csv")
AS_GIVEN = (
    "result",
    "side",
    "event",
    "series",
    "zeros",
    "unit",
    "target",
    "discharge_limit",
    "removal",
    "errors",
)


def run(options: Namespace, write: Write) -> bool:
    table = _read_two(options) if options.outflow_file else read_input(options.file, options)
    table, model = _select(table, options.where or []), _model(options)
    for name in filter(None, [*(options.by or ()), options.series]):
        refuse_near_duplicates(table, find_column(table, name))
    result: Any
    if options.by:
        with batch_settings(options) as settings:
            result = fit_each(model, table, options.by, **settings)
        refuse_if_none_fitted(result)
    else:
        result = fit(model, table, **fit_settings(options))
    tables = {"summary.csv": with_units(result)}
    if options.by:
        tables["status.csv"] = result.status()
    if options.by or result.reliable:
        tables |= {"probabilities.csv": result.probabilities(), "sanity_checks.csv": result.sanity_checks()}
    writers: dict[str, Any] = {name: partial(write_csv, table) for name, table in tables.items()}
    saved = {"fits.nc" if options.by else "fit.nc": result.save} if options.save else {}
    content = result.content(thorough=True)
    print(f"{content.text()}\n\n{write(writers | {'report.html': content.write} | saved)}")
    return any(each.reliable for each in result.fits.values()) if options.by else result.reliable


def _read_two(options: Namespace) -> pd.DataFrame:
    """Where both files call their results the same, the stacked table is a long one."""
    if options.file.resolve() == options.outflow_file.resolve():
        raise DataError("The same file is named for both sides.")
    table = read_sides(options.file, options.outflow_file, year=options.year, **file_settings(options))
    if options.inflow.casefold() == options.outflow.casefold():
        options.result = options.inflow
    elif options.inflow == "inflow" and "inflow" not in map(str.casefold, map(str, table.columns)):
        options.result = options.result or "result"
    if options.result:
        options.side, options.inflow, options.outflow = "side", "inflow", "outflow"
    return table


def _select(table: pd.DataFrame, conditions: list[tuple[str, str]]) -> pd.DataFrame:
    """Rows that hold one of the values given for each column."""
    wanted = defaultdict(list)
    for name, value in conditions:
        column = find_column(table, name)
        if not holds(table[column], value).any():
            present = join_words([quote(label) for label in table[column].dropna().unique()], most=40)
            raise DataError(f"Column {column!r} never holds {value!r}. It holds {present}.")
        wanted[column].append(value)
    for column, values in wanted.items():
        table = table[sum(holds(table[column], value) for value in values) > 0]
        note = f"Only rows whose {column} is {' or '.join(values)} were used."
        table.attrs["notes"] = [*table.attrs.get("notes", ()), note]
    return table


def _model(options: Namespace) -> River:
    given = {name: value for name in AS_GIVEN if (value := getattr(options, name)) is not None}
    for name in ("qualifier", "detection_limit", "flow"):
        if values := getattr(options, name):
            values = [
                False
                if (name, v) == ("qualifier", "none")
                else _number(v)
                if name == "detection_limit"
                else v
                for v in values
            ]
            given[name] = values if len(values) > 1 else values[0]
    try:
        return (River.classic if options.classic else River)(
            options.time,
            options.inflow,
            options.outflow,
            codes=dict(options.codes or ()),
            travel_time=options.travel_time or 0,
            season=options.season,
            free_slope=options.free_slope,
            log=not options.no_log,
            **given,
        )
    except ValueError as error:
        raise DataError(str(error)) from error


def _number(typed: str) -> float | str:
    try:
        return float(typed.replace(",", "."))
    except ValueError:
        return typed
