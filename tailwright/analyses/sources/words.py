"""A comparison of two sources in plain words."""

from math import isnan
from typing import TYPE_CHECKING

import pandas as pd

from tailwright.naming import counted, join_words
from tailwright.reports.numbers import interval_parts, probability, rounded

if TYPE_CHECKING:
    from tailwright.analyses.sources.result import SourceComparison

ALPHA = 0.05
MANY_UNMATCHED = 0.1
MEANINGS = {
    "difference": "the answer: adjusted by cross-fitting",
    "unadjusted_difference": "ignores the covariates",
    "regression_difference": "adjusted by linear regression",
    "regression_log_odds_ratio": "adjusted by logistic regression",
    "regression_log_rate_ratio": "adjusted by Poisson regression",
    "bias": "mean difference of a model for each source",
    "cumulative_error": "mean absolute difference of those models",
}
REMEDIES = {
    "overlap": "Keep the kinds of row that both sources have, or leave out a covariate that only restates the source.",
    "effective clusters": "So few clusters cannot show the uncertainty. Add clusters, or name them as a covariate.",
}


def p_words(p_value: float) -> str:
    shown = probability(p_value)
    return f"p {shown}" if shown[0] in "<>" else f"p = {shown}"


def contrast(result: SourceComparison) -> str:
    return f"{result.sources[1]} − {result.sources[0]}"


def title(result: SourceComparison) -> str:
    return f"Two sources of {result.survey.outcome.name}: {contrast(result)}"


def answer(result: SourceComparison) -> str:
    survey, (first, second) = result.survey, result.sources
    estimate, interval = interval_parts(result.difference, *result.headline.difference.interval())
    what = (
        f"the probability of {survey.outcome.name}"
        if survey.kind == "binary"
        else f"mean {survey.outcome.name}"
    )
    given = join_words([str(column.name) for column in survey.covariates], most=8)
    finding = "The sources differ" if result.p_value < ALPHA else "No overall difference is detected"
    return (
        f"{finding}: allowing for {given}, {what} in {second!r} minus that in {first!r} is {estimate} "
        f"(95% interval {interval}; {p_words(result.p_value)})."
    )


def verdict(result: SourceComparison) -> str:
    if failed := [check for check in result.checks if not check.passed]:
        remedy = REMEDIES.get(failed[0].name, "More rows from the smaller source would help most.")
        return f"Not reliable: {'; '.join(map(str, failed))}. {remedy}"
    reliable = f"Reliable: the sources' covariates overlap by {result.overlap.shared:.0%}."
    return " ".join(filter(None, [reliable, equivalence(result), cancelling(result)]))


def equivalence(result: SourceComparison) -> str:
    if result.equivalence is None:
        unproven = "Finding no difference does not show agreement: the data allow a difference of up to"
        reach = max(map(abs, result.headline.difference.interval()))
        return f"{unproven} {rounded(reach)}." if result.p_value >= ALPHA else ""
    interval = interval_parts(result.difference, *result.headline.difference.interval(0.9))[1]
    finding, where = {
        "equivalent": ("On average the sources are equivalent", "lies inside"),
        "different": ("The sources are not equivalent", "lies outside"),
        "undecided": ("Equivalence is undecided", "crosses"),
    }[result.equivalence]
    return f"{finding}: the 90% interval, {interval}, {where} the margin of ±{result.settings.margin:g}."


def cancelling(result: SourceComparison) -> str:
    test = result.cancelling
    if isnan(test.p_value):
        return "There are too few rows to test for differences that cancel."
    if test.p_value < ALPHA:
        return f"The difference varies, so its average hides something: it is {test.where} ({p_words(test.p_value)})."
    return f"There is no sign of differences that cancel ({p_words(test.p_value)})."


def cautions(result: SourceComparison) -> list[str]:
    notes = []
    if result.overlap.unmatched > MANY_UNMATCHED:
        notes.append(
            f"Overlap is poor: {result.overlap.unmatched:.0%} of rows are of a kind that the other source hardly has. "
            "The difference says little about them, and the two models' curves are extrapolated there."
        )
    if result.settings.shuffle == "plain":
        notes.append("A plain shuffle gives false alarms when the sources differ in their covariates.")
    notes += [
        f"The linear models tell apart only the commonest {counted(count, 'label')} of {name!r}; trees see them all."
        for name, count in result.features.pooled.items()
    ]
    return notes


def tables(result: SourceComparison) -> list[tuple[str, pd.DataFrame]]:
    return [("", estimates_table(result, result.full))]


def estimates_table(result: SourceComparison, full: bool) -> pd.DataFrame:
    p_values = result.tests(full=full).set_index("test")["p_value"]
    rows = []
    for name, estimate, lower, upper in result.summary(full=full).itertuples(index=False):
        cells = (rounded(estimate), "–") if isnan(lower) else interval_parts(estimate, lower, upper)
        in_logits = result.settings.scale == "logit" and name in ("bias", "cumulative_error")
        p_value = "–" if isnan(p_values[name]) else probability(p_values[name])
        meaning = (
            "not determined by these data" if isnan(estimate) else MEANINGS[name] + ", in logits" * in_logits
        )
        rows.append((name, *cells, p_value, meaning))
    return pd.DataFrame(rows, columns=["quantity", "estimate", "95% interval", "p", "note"])
