"""`tailwright sources`."""

import inspect
from argparse import Namespace
from functools import partial

import pandas as pd

from tailwright.analyses.sources.api import compare_sources
from tailwright.fitting.command import Write, read_input, write_csv

OUTPUTS = ("report.html", "summary.csv", "tests.csv", "curves.csv")


def run(options: Namespace, write: Write) -> bool:
    names = inspect.signature(compare_sources).parameters
    given = {name: value for name in names if (value := getattr(options, name, None)) is not None}
    result = compare_sources(read_input(options.file, options), **given)
    tables = {"summary.csv": result.summary(), "tests.csv": result.tests()}
    if result.reliable:
        tables["curves.csv"] = pd.concat(
            [result.two_models.curves(column.name) for column in result.survey.covariates]
        )
    written = write(
        {name: partial(write_csv, table) for name, table in tables.items()} | {"report.html": result.report}
    )
    print(f"{result}\n\n{written}")
    return result.reliable
