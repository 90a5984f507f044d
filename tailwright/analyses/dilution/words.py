"""A correction for dilution in words."""

from typing import TYPE_CHECKING

import pandas as pd

from tailwright.analyses.linear.words import beside, interval_method, interval_table, parts
from tailwright.naming import counted, join_words
from tailwright.reports.section import Section
from tailwright.reports.tables import MAX_ROWS, cut_table

if TYPE_CHECKING:
    from tailwright.analyses.dilution.result import Dilution

MOST_SLOPES_IN_ANSWER = 4
METHODS = {
    "reliability": "the reliability correction",
    "deming": "Deming regression",
    "tls": "total least squares",
}
SOURCES = {
    "error_variance": "the given error variance",
    "reliability": "given",
    "repeats": "repeated measurements",
    "variance_ratio": "the given variance ratio",
    "tls": "equal error variances",
}
CAPTION = "The outcome against each noisy predictor, with the other predictors held at their means."


def title(result: Dilution) -> str:
    return f"Slopes of {result.rows.outcome}, by {METHODS[result.method]}"


def answer(result: Dilution) -> str:
    table, clauses = result.summary().set_index("quantity"), list[str]()
    uncorrected = dict(zip(table.index, beside(table, result.uncorrected), strict=True))
    for name in list(result.sources)[:MOST_SLOPES_IN_ANSWER]:
        estimate, interval = parts(*table.loc[name])
        clauses.append(
            f"{estimate} per unit of {name} ({'' if clauses else '95% interval '}{interval}; "
            f"{'' if clauses else 'least squares gives '}{uncorrected[name]}"
            f"{' uncorrected' if clauses else ''})"
        )
    listed = join_words(clauses, total=len(result.sources))
    return f"Allowing for measurement error, {result.rows.outcome} changes by {listed}."


def verdict(result: Dilution) -> str:
    match result.fault:
        case "unbounded":
            return (
                "Not reliable: the predictors' true variation cannot be told from their error, so the slopes have "
                "no bounded interval. Measure more units, or each one more often."
            )
        case "too much error":
            return (
                f"Not reliable: with so much error, {result.rows.outcome} could not follow the measurements as "
                "closely as it does. The error is overstated, or shared with the outcome."
            )
    return "Reliable if the errors are as stated: the data bound the slopes, and do not contradict that much error."


def cautions(result: Dilution) -> list[str]:
    outcome = result.rows.outcome
    notes = ["Errors are taken to be independent of the true values."]
    if exact := [name for name in result.rows.names if name not in result.sources]:
        notes.append(f"Taken to be measured exactly: {join_words(exact)}.")
    if result.method == "deming":
        notes.append(
            f"The variance ratio must count all the scatter of {outcome} about the true line, not just its "
            "measurement error. Too small a ratio overcorrects, and the data cannot show it."
        )
    if result.method == "tls":
        notes.append(
            f"Total least squares assumes that {outcome} and the predictors have errors of equal variance, which "
            "the data cannot show. Its slopes change with the units; Deming regression takes another ratio."
        )
    return notes


def tables(result: Dilution, most: int = MAX_ROWS) -> list[tuple[str, pd.DataFrame]]:
    slopes = interval_table(result.summary(), "corrected")
    slopes["least squares"] = beside(result.summary(), result.uncorrected)
    reliability = interval_table(result.reliability(), "reliability")
    reliability.loc[[source == "reliability" for source in result.sources.values()], "95% interval"] = ""
    reliability["from"] = [SOURCES[source] for source in result.sources.values()]
    return [
        ("Coefficients, in the predictors' own units", cut_table(slopes, most)),
        ("The share of each predictor's variance that is not error", reliability),
    ]


def sections(result: Dilution) -> list[Section]:
    rows = result.rows
    how = (
        "The covariance Sv of the errors was subtracted from that of the predictors: the slopes are (Sxx − Sv)⁻¹Sxy."
        if result.method == "reliability"
        else "The fit minimises the squared distances to the data, with each variable in units of its error."
    )
    checks = "The slopes' intervals must be bounded." + (
        " The corrected slopes must not explain more than all of the outcome's variance."
        * (result.method == "reliability")
    )
    band = " The band is the 95% interval of the corrected slope." if result.reliable else ""
    estimates = [Section("Estimates", tables=tables(result, len(rows.names) + 1))]
    return [
        Section("Figures", figures=[(CAPTION + band, result.plot())]),
        Section(
            "Checks", [f"{checks} Whether the errors are as assumed is beyond what these data can show."]
        ),
        *(estimates if result.reliable else []),
        Section(
            "Methods",
            [
                f"{rows.outcome} ~ {rows.formula} was fitted to {counted(len(rows.y), 'unit')} by "
                f"{METHODS[result.method]}. {how}",
                interval_method(len(rows.y), result.groups, result.seed),
            ],
        ),
    ]
