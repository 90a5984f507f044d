"""`tailwright river`."""

from argparse import Namespace
from dataclasses import fields
from functools import partial
from math import isnan
from typing import Any

import pandas as pd

from tailwright.data.lab.cells import read_digits
from tailwright.data.lab.rows import select_rows
from tailwright.data.lab.sides import read_sides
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
from tailwright.models.river.model import PAIRED_OPTIONS, River

OUTPUTS = ("report.html", "summary.csv")


def run(options: Namespace, write: Write) -> bool:
    table = _read_two(options) if options.outflow_file else read_input(options.file, options)
    table, model = select_rows(table, options.where or []), _model(options)
    result: Any
    if options.by:
        with batch_settings(options) as settings:
            result = fit_each(model, table, options.by, **settings)
        refuse_if_none_fitted(result)
        tables = {"summary.csv": with_units(result), "status.csv": result.status()}
    else:
        result = fit(model, table, **fit_settings(options))
        tables = {"summary.csv": with_units(result)}
    if options.by or result.reliable:
        tables |= {"probabilities.csv": result.probabilities(), "sanity_checks.csv": result.sanity_checks()}
    writers = {name: partial(write_csv, table) for name, table in tables.items()}
    saved = {"fits.nc" if options.by else "fit.nc": result.save} if options.save else {}
    content = result.content(thorough=True)
    print(f"{content.text()}\n\n{write(writers | {'report.html': content.write} | saved)}")
    return any(each.reliable for each in result.fits.values()) if options.by else result.reliable


def _read_two(options: Namespace) -> pd.DataFrame:
    """Where both files call their results the same, the stacked table is a long one."""
    table = read_sides(options.file, options.outflow_file, **file_settings(options))
    if options.inflow.casefold() == options.outflow.casefold():
        options.result = options.inflow
    elif options.inflow == "inflow" and "inflow" not in map(str.casefold, map(str, table.columns)):
        options.result = options.result or "result"
    if options.result:
        options.side, options.inflow, options.outflow = "side", "inflow", "outflow"
    return table


def _model(options: Namespace) -> River:
    """The flags have the names of the model's options."""
    flags = {own.name: getattr(options, own.name, None) for own in fields(River)}
    given: dict[str, Any] = {name: value for name, value in flags.items() if value is not None}
    given |= {"time": options.time, "log": not options.no_log, "codes": dict(options.codes or ())}
    if limits := options.detection_limit:
        numbers = read_digits(pd.Series(limits)).tolist()
        given["detection_limit"] = [name if isnan(n) else n for name, n in zip(limits, numbers, strict=True)]
    given |= {name: given[name][0] for name in PAIRED_OPTIONS if len(given.get(name, ())) == 1}
    return River.classic(**given) if options.classic else River(**given)
