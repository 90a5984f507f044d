"""`tailwright redress`."""

from argparse import Namespace
from functools import partial
from typing import Any

from tailwright.analyses.dilution.api import correct_dilution
from tailwright.analyses.dilution.measurements import with_repeats_averaged
from tailwright.analyses.dilution.options import read_correction
from tailwright.analyses.redress.api import redress
from tailwright.analyses.result import Analysis
from tailwright.errors import DataError
from tailwright.fitting.command import Write, read_input, write_csv

OUTPUTS = ("report.html", "summary.csv")
REDRESS_OPTIONS = ("model", "correlation", "alpha", "gamma", "exact", "out_of_fold", "in_sample")


def run(options: Namespace, write: Write) -> bool:
    given = {name: getattr(options, name) for name in REDRESS_OPTIONS}
    settings = {name: value for name, value in given.items() if value is not None and value is not False}
    correction = read_correction(options)
    if options.bound is None and (settings or not correction):
        raise DataError(
            "Redress needs a bound, such as --bound 0.3. To correct the slopes for measurement error instead, give "
            "--error-variance, --reliability, --repeats, --unit, --variance-ratio or --method tls."
        )
    if options.bound is not None and options.unit:
        raise DataError(
            "Redress takes rows to be independent, and those of one --unit are not. Leave out --bound."
        )
    if settings.pop("in_sample", False):
        settings["out_of_fold"] = False
    table = read_input(options.file, options)

    reports: dict[str, Analysis] = {}
    tables = {}
    if options.bound is not None:
        averaged = with_repeats_averaged(options.formula, table, correction.get("repeats", {}))
        reports["report.html"] = result = redress(
            options.formula, averaged, options.bound, seed=options.seed, **settings
        )
        tables = {
            "summary.csv": result.summary(),
            "structure.csv": result.structure(),
            "trade_off.csv": result.trade_off(),
        }
    if correction:
        page, summary = ("dilution.html", "dilution.csv") if reports else ("report.html", "summary.csv")
        reports[page] = corrected = correct_dilution(options.formula, table, seed=options.seed, **correction)
        tables |= {summary: corrected.summary(), "reliability.csv": corrected.reliability()}

    writers: dict[str, Any] = {name: partial(write_csv, each) for name, each in tables.items()}
    written = write(writers | {name: each.report for name, each in reports.items()})
    for each in reports.values():
        print(f"{each}\n")
    print(written)
    return all(each.reliable for each in reports.values())
