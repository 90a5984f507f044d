"""`tailwright regression` and `tailwright proportions`."""

from argparse import Namespace
from dataclasses import fields, replace
from functools import partial
from math import isnan
from typing import Any

import pandas as pd

from tailwright.data.lab.cells import read_digits
from tailwright.data.lab.rows import select_rows
from tailwright.errors import DataError, Option
from tailwright.fitting.api import fit, fit_each
from tailwright.fitting.command import (
    Write,
    batch_settings,
    fit_settings,
    read_input,
    refuse_if_none_fitted,
    write_csv,
)
from tailwright.fitting.compare import compare
from tailwright.fitting.posterior import DEFAULT_LEVEL
from tailwright.fitting.residual_words import examine
from tailwright.fitting.words import fit_content
from tailwright.models.regression.effects import effect_table
from tailwright.models.regression.model import Proportion, Regression
from tailwright.naming import quote
from tailwright.numerals import formatted

OUTPUTS = ("report.html", "summary.csv")
DOUBTS = {True: "", False: "its DIC is not reliable"}


def run(options: Namespace, write: Write) -> bool:
    models, table = _models(options), select_rows(read_input(options.file, options), options.where or [])
    if options.by:
        return _run_batch(models, table, options, write)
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
            "effects.csv": effect_table(result.headline.effects, "difference", DEFAULT_LEVEL),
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
    if result.reliable and result.case.unmeasured:
        tables["missing.csv"] = result.predict_observation().query("missing").drop(columns="missing")
    tables = {name: table for name, table in tables.items() if len(table)}
    writers: dict[str, Any] = {name: partial(write_csv, table) for name, table in tables.items()}
    shown = replace(result, data_notes=(*notes, *result.data_notes)) if notes else result
    overview = None if ranking is None else _ranking_table(ranking)
    content = fit_content(shown, residuals[result], overview)
    writers["report.html"] = content.write
    written = write(writers | ({"fit.nc": result.save} if options.save else {}))
    print(f"{content.text()}\n\n{written}")
    return result.reliable


def _models(options: Namespace) -> dict[str, Regression]:
    """One for each family. The flags have the names of the model's options."""
    kind = Proportion if options.command == "proportions" else Regression
    flags = {own.name: getattr(options, own.name, None) for own in fields(kind)}
    given: dict[str, Any] = {name: value for name, value in flags.items() if value is not None}
    given["codes"] = dict(options.codes or ())
    if options.within:
        given["within"] = False if options.within == ["none"] else options.within
    if options.detection_limit and not isnan(limit := read_digits(pd.Series([options.detection_limit]))[0]):
        given["detection_limit"] = float(limit)
    if "=" in (options.cover_classes or ""):
        pairs = (own.partition("=")[::2] for own in options.cover_classes.split(","))
        given["cover_classes"] = {label.strip(): ends.split("-") for label, ends in pairs}
    try:
        return {str(name): kind(**given | {"family": name}) for name in options.family or [kind.family]}
    except DataError:
        raise
    except ValueError as error:
        raise DataError(str(error)) from error


def _run_batch(models: dict[str, Regression], table: pd.DataFrame, options: Namespace, write: Write) -> bool:
    if len(models) > 1:
        raise DataError(
            t"Families are compared on one data set, so with {Option('by')} give one {Option('family')}."
        )
    with batch_settings(options) as settings:
        batch = fit_each(next(iter(models.values())), table, options.by, **settings)
    refuse_if_none_fitted(batch)
    tables = {"summary.csv": batch.summary(notes=True), "status.csv": batch.status()}
    writers: dict[str, Any] = {name: partial(write_csv, table) for name, table in tables.items()}
    content, saved = batch.content(thorough=True), {"fits.nc": batch.save} if options.save else {}
    print(f"{content.text()}\n\n{write(writers | {'report.html': content.write} | saved)}")
    return any(each.reliable for each in batch.fits.values())


def _ranking_table(ranking: pd.DataFrame) -> pd.DataFrame:
    numbers = ranking.select_dtypes(float).map(formatted, form=".1f")
    numbers.columns = ["DIC" if name == "dic" else name.replace("_", " ") for name in numbers]
    table = numbers.assign(residuals=ranking["residuals"], note=ranking["reliable"].map(DOUBTS))
    return table.rename_axis("family").reset_index()
