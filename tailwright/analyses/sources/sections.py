"""The report of a comparison of two sources."""

from typing import TYPE_CHECKING

import pandas as pd

from tailwright.analyses.sources import figures, words
from tailwright.naming import join_words
from tailwright.reports.numbers import rounded
from tailwright.reports.section import Section
from tailwright.reports.tables import checks_table

if TYPE_CHECKING:
    from tailwright.analyses.sources.result import SourceComparison

MOST_CURVES = 4


def sections(result: SourceComparison) -> list[Section]:
    if not result.reliable:
        return [_checks(result), Section("Methods", [_headline_method(result)], tables=[_learners(result)])]
    margin = " The shaded range is the margin." * (result.settings.margin is not None)
    caption = f"The difference, with and without adjustment: 90% (thick) and 95% intervals.{margin}"
    return [
        Section("The difference", figures=[(caption, figures.estimates_figure(result))]),
        _two_models(result),
        _checks(result),
        Section("Estimates", tables=[("", words.estimates_table(result, full=True))]),
        Section(
            "Methods", [_headline_method(result), _two_models_method(result)], tables=[_learners(result)]
        ),
    ]


def _two_models(result: SourceComparison) -> Section:
    names = [column.name for column in result.survey.covariates]
    if result.cancelling.p_value < words.ALPHA:
        names.sort(key=lambda name: name != result.cancelling.covariate)
    shown = [
        (
            f"Each source's predictions along {name}, and below, their difference.",
            figures.curves_figure(result, name),
        )
        for name in names[:MOST_CURVES]
    ]
    paragraphs = ["Each source gets a model of its own, and both models predict the same cases."]
    if result.settings.shuffles:
        paragraphs += [
            "The bands show how the models differ when the labels are shuffled. A curve may well leave the dark band "
            "here and there; leaving the light band anywhere is evidence. A shuffle asks whether the sources have the "
            "same distribution, so it can also react to unequal noise. The answer above is about means alone."
        ]
        caption = (
            "The models' mean difference (bias) and mean absolute difference (cumulative error). The line is the "
            "observed value, and the bars are those of the shuffles."
        )
        shown.append((caption, figures.null_figure(result)))
    if rest := names[MOST_CURVES:]:
        paragraphs.append(f"Not drawn here: {join_words([str(name) for name in rest])}.")
    return Section("A model for each source", paragraphs, shown)


def _checks(result: SourceComparison) -> Section:
    paragraph = (
        "Sources can be compared only where both have rows of the same kind. Overlap is the area that their "
        f"distributions of covariates share, and {result.overlap.unmatched:.0%} of rows are of a kind that the other "
        "source hardly has. Effective rows are the size of an evenly split experiment that would be as precise. "
        "No check can see a difference in something that was not recorded."
    )
    return Section(
        "Checks",
        [paragraph],
        [("The more the two heaps share, the better the overlap.", figures.overlap_figure(result))],
        [("", checks_table(result.checks))],
    )


def _headline_method(result: SourceComparison) -> str:
    survey, settings = result.survey, result.settings
    sizes = " and ".join(
        f"{(survey.source.values == k).sum():,} {name!r}" for k, name in enumerate(result.sources)
    )
    errors = "robust to unequal noise"
    if survey.cluster is not None:
        errors = f"clustered by {survey.cluster.name} ({len(survey.cluster.levels):,} clusters)"
    splits = f", as the median over {settings.repeats} random splits" * (settings.repeats > 1)
    kinds = [
        f"{c.name} ({f'{len(c.levels):,} labels' if c.levels else 'numbers'})" for c in survey.covariates
    ]
    return (
        f"The covariates were {join_words(kinds, most=len(kinds))}. "
        f"The {survey.kind} outcome was compared between {sizes} rows by the generalised covariance measure: the "
        "slope of the outcome's residuals on the source's, each predicted from the covariates by "
        f"{settings.folds}-fold cross-fitting{splits}. Learners: for the outcome, "
        f"{result.outcome_choice.best.learner.name}; for the source, {result.source_choice.best.learner.name}. "
        f"Standard errors are {errors}. Differences that "
        "cancel were tested by the largest standardised contrast over trends, quartiles and labels of the covariates, "
        f"with a multiplier bootstrap. The seed was {settings.seed}."
    )


def _two_models_method(result: SourceComparison) -> str:
    survey, settings = result.survey, result.settings
    learners = " and ".join(dict.fromkeys(learner.name for learner in result.model_learners))
    over = (
        f"every combination of {join_words(settings.over, most=100)}"
        if settings.over
        else "the observed rows"
    )
    sentences = [
        f"The model for each source: {learners}. The two models' difference was averaged over {over}."
    ]
    if settings.shuffles:
        how = {
            "conditional": "conditionally on the covariates, keeping the totals",
            "blocks": f"within blocks of {survey.blocks.name if survey.blocks else ''}",
            "plain": "freely",
        }[settings.shuffle]
        if survey.cluster is not None:
            how += ", a cluster at a time" if result.shuffles_clusters else ", within each cluster"
        sentences.append(f"Labels were shuffled {settings.shuffles:,} times, {how}.")
    if settings.bootstraps:
        units = "rows" if survey.cluster is None else "clusters"
        sentences.append(
            f"The bias has the percentile interval of {settings.bootstraps:,} bootstrap samples of {units}."
        )
    return " ".join(sentences)


def _learners(result: SourceComparison) -> tuple[str, pd.DataFrame]:
    rows = [
        (predicts, name, f"{rounded(loss, error)} ± {rounded(error, error)}", "chosen" * chosen)
        for predicts, name, loss, error, chosen in result.learners().itertuples(index=False)
    ]
    title = (
        "The learners tried, with their cross-validated loss: log loss for two values, else squared error."
    )
    return title, pd.DataFrame(rows, columns=["predicts", "learner", "loss", ""])
