"""`tailwright proportions`."""

import sys
from argparse import Namespace
from functools import partial
from typing import Any

from tailwright.cli.folder import Folder, fit_settings, read_input, write_csv
from tailwright.errors import DataError
from tailwright.fitting.api import fit
from tailwright.models import Proportion

OUTPUTS = ("report.html", "summary.csv", "effects.csv", "groups.csv", "fit.nc")
MODEL_OPTIONS = (
    "quantile",
    "precision",
    "percent",
    "boundary",
    "zeros",
    "ones",
    "resolution",
    "group_effects",
)


def run(options: Namespace) -> None:
    if len(families := set(options.family or ["johnson_t"])) > 1:
        raise DataError("Give one --family. To try several, run the command once for each.")
    try:
        given = {name: value for name in MODEL_OPTIONS if (value := getattr(options, name)) is not None}
        model = Proportion(options.formula, *families, **given)
    except ValueError as error:
        raise DataError(str(error)) from error
    folder = Folder(options.out, OUTPUTS, [options.file])
    result: Any = fit(model, read_input(options.file, options), **fit_settings(options))

    signs = result.coefficients()[["quantity", "p_negative", "p_positive"]]
    tables = {"summary.csv": result.summary(notes=True).merge(signs, how="left")}
    if result.reliable:
        tables |= {
            "effects.csv": result.effects(quantile=result.headline_quantile),
            "groups.csv": result.groups(),
        }
    tables = {name: table for name, table in tables.items() if len(table)}
    writers = {name: partial(write_csv, table) for name, table in tables.items()}
    folder.write(writers | {"report.html": result.report} | ({"fit.nc": result.save} if options.save else {}))
    print(f"{result}\n\nWrote {options.out / 'report.html'}, with {', '.join(tables)} beside it.")
    if not result.reliable:
        sys.exit(1)
