"""`tailwright proportions`."""

from argparse import Namespace
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from tailwright.errors import DataError
from tailwright.fitting.api import fit
from tailwright.fitting.command import Write, fit_settings, read_input, write_csv
from tailwright.fitting.compare import compare
from tailwright.fitting.residual_words import examine
from tailwright.fitting.words import fit_content
from tailwright.models.regression.model import Proportion
from tailwright.naming import quote
from tailwright.numerals import formatted

OUTPUTS = ("report.html", "summary.csv")
DOUBTS = {True: "", False: "its DIC is not reliable"}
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


def run(options: Namespace, write: Write) -> bool:
    given = {name: value for name in MODEL_OPTIONS if (value := getattr(options, name)) is not None}
    try:
        models = {
            name: Proportion(options.formula, name, **given) for name in options.family or ["johnson_t"]
        }
    except ValueError as error:
        raise DataError(str(error)) from error
    table = read_input(options.file, options)
    fits: dict[str, Any] = {
        name: fit(model, table, **fit_settings(options)) for name, model in models.items()
    }
    reliable = {name: each for name, each in fits.items() if each.reliable}
    residuals = {each: examine(each) for each in fits.values()}
    ranking = compare(reliable) if len(reliable) > 1 else None
    if ranking is not None:
        ranking["residuals"] = [str(residuals[fits[name]].grade) for name in ranking.index]
    result = fits[next(iter(reliable or fits)) if ranking is None else ranking.index[0]]

    signs = result.coefficients()[["quantity", "p_negative", "p_positive"]]
    tables = {"summary.csv": result.summary(notes=True).merge(signs, how="left")}
    if result.reliable:
        tables |= {
            "effects.csv": result.effects(quantile=result.headline_quantile),
            "groups.csv": result.groups(),
        }
    notes = [
        f"{quote(name)} failed its checks, and is left out."
        for name in fits
        if name not in reliable and len(fits) > 1
    ]
    if ranking is not None:
        notes.insert(0, f"This is the best of {len(ranking)} families. {ranking.verdict}")
        tables["comparison.csv"] = ranking.rename_axis("family").reset_index()
    tables = {name: table for name, table in tables.items() if len(table)}
    writers: dict[str, Any] = {name: partial(write_csv, table) for name, table in tables.items()}
    shown = replace(result, data_notes=(*notes, *result.data_notes)) if notes else result
    overview = None if ranking is None else _ranking_table(ranking)
    content = fit_content(shown, residuals[result], overview)
    writers["report.html"] = content.write
    written = write(writers | ({"fit.nc": result.save} if options.save else {}))
    print(f"{content.text()}\n\n{written}")
    return result.reliable


def _ranking_table(ranking: pd.DataFrame) -> pd.DataFrame:
    numbers = ranking.select_dtypes(float).map(formatted, form=".1f")
    numbers.columns = ["DIC" if name == "dic" else name.replace("_", " ") for name in numbers]
    table = numbers.assign(residuals=ranking["residuals"], note=ranking["reliable"].map(DOUBTS))
    return table.rename_axis("family").reset_index()
