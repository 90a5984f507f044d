"""`tailwright proportions`."""

import sys
from argparse import Namespace
from dataclasses import replace
from functools import partial
from typing import Any

from tailwright.cli.folder import Folder, fit_settings, read_input, write_csv
from tailwright.errors import DataError
from tailwright.fitting.api import fit
from tailwright.fitting.compare import compare
from tailwright.models import Proportion
from tailwright.reports.html import write_fit_report
from tailwright.reports.residuals import words

OUTPUTS = ("report.html", "summary.csv", "effects.csv", "groups.csv", "comparison.csv", "fit.nc")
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
    given = {name: value for name in MODEL_OPTIONS if (value := getattr(options, name)) is not None}
    try:
        models = {
            name: Proportion(options.formula, name, **given) for name in options.family or ["johnson_t"]
        }
    except ValueError as error:
        raise DataError(str(error)) from error
    folder = Folder(options.out, OUTPUTS, [options.file])
    table = read_input(options.file, options)
    fits: dict[str, Any] = {
        name: fit(model, table, **fit_settings(options)) for name, model in models.items()
    }
    reliable = {name: each for name, each in fits.items() if each.reliable}
    residuals = {each: each.residuals() for each in reliable.values()}
    ranking = compare(reliable) if len(reliable) > 1 else None
    if ranking is not None:
        ranking["residuals"] = [residuals[reliable[name]].verdict for name in ranking.index]
    result = fits[next(iter(reliable or fits)) if ranking is None else ranking.index[0]]

    signs = result.coefficients()[["quantity", "p_negative", "p_positive"]]
    tables = {"summary.csv": result.summary(notes=True).merge(signs, how="left")}
    if result.reliable:
        tables |= {
            "effects.csv": result.effects(quantile=result.headline_quantile),
            "groups.csv": result.groups(),
        }
    notes = [
        f"{name} failed its checks, and is left out."
        for name in fits
        if name not in reliable and len(fits) > 1
    ]
    if ranking is not None:
        notes.insert(0, f"This is the best of {len(ranking)} families. {ranking.verdict}")
        tables["comparison.csv"] = ranking.rename_axis("family").reset_index()
    tables = {name: table for name, table in tables.items() if len(table)}
    writers: dict[str, Any] = {name: partial(write_csv, table) for name, table in tables.items()}
    shown = replace(result, data_notes=(*notes, *result.data_notes)) if notes else result
    overview = tables["comparison.csv"].round(1).rename(columns=_heading) if ranking is not None else None
    writers["report.html"] = partial(write_fit_report, shown, overview=overview)
    folder.write(writers | ({"fit.nc": result.save} if options.save else {}))
    if ranking is not None:
        print(f"{ranking!r}\n")
    for note in notes[ranking is not None :]:
        print(note)
    print(f"{result}\n")
    if result.reliable:
        print(f"Residuals: {words.answer(residuals[result])}\n")
    print(f"Wrote {options.out / 'report.html'}, with {', '.join(tables)} beside it.")
    if not result.reliable:
        sys.exit(1)


def _heading(column: str) -> str:
    return "DIC" if column == "dic" else column.replace("_", " ")
