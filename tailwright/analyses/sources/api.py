"""`tw.compare_sources`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from tailwright.analyses.sources.classical import adjust
from tailwright.analyses.sources.features import Features
from tailwright.analyses.sources.gcm_test import measure
from tailwright.analyses.sources.heterogeneity import find_heterogeneity
from tailwright.analyses.sources.learners import Predictand, linear_residuals
from tailwright.analyses.sources.options import BLOCK_COUNT, BOOTSTRAPS, FOLDS, LEARNERS, SHUFFLES
from tailwright.analyses.sources.overlap import measure_overlap
from tailwright.analyses.sources.points import with_grid
from tailwright.analyses.sources.result import SourceComparison
from tailwright.analyses.sources.selection import choose, cross_fit, draw_splits
from tailwright.analyses.sources.settings import ComparisonSettings, check_choice
from tailwright.analyses.sources.steps import find_steps
from tailwright.analyses.sources.survey import Survey, read_survey
from tailwright.analyses.sources.two_models import TwoModels
from tailwright.errors import DataError
from tailwright.naming import join_words, quote
from tailwright.progress import task
from tailwright.seeds import settle_seed

REPEATS = 5
ONE_SPLIT_ROWS = 20_000  # from here on, the choice of split hardly matters


def compare_sources(
    frame: pd.DataFrame,
    outcome: str,
    source: str,
    given: str | Sequence[str],
    *,
    cluster: str | None = None,
    margin: float | None = None,
    learner: Any = "auto",
    source_learner: Any = "auto",
    folds: int = FOLDS,
    repeats: int | None = None,
    scale: str = "outcome",
    shuffle: str | None = None,
    blocks: str | None = None,
    block_count: int = BLOCK_COUNT,
    over: str | Sequence[str] = (),
    shuffles: int | None = None,
    bootstraps: int | None = None,
    seed: int | None = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> SourceComparison:
    """Do two sources give the same mean outcome, for rows that are alike in the covariates?

    The difference is the second source in sort order minus the first. The options from `scale` to `bootstraps`
    belong to the comparison of a model for each source. That is worked out when a plot, a report or `two_models`
    needs it, and is also printed and summarised if any of those options is given.

    Args:
        frame: A table with a row for each observation. Rows with gaps are left out, with a note.
        outcome: A continuous, count or binary column.
        source: The column with two labels.
        given: The covariates. Text is categorical; write "factor(name)" for labels that are numbers.
        cluster: A column whose rows are not independent, such as a family.
        margin: The largest difference that would not matter, in the outcome's units. Asks for a test of equivalence.
        learner: Predicts the outcome: "auto" (the best by cross-validation), "linear", "splines", "forest",
            "boosting" or a scikit-learn estimator. A dict of these by source sets each source's own model.
        source_learner: Likewise predicts the source.
        folds: The number of folds for cross-fitting.
        repeats: How many random splits to take the median over. By default there are 5, or 1 from 20,000 rows.
        scale: "logit" compares the two models of a binary outcome in log odds.
        shuffle: "conditional" (the default), "blocks" or "plain".
        blocks: The column to shuffle within.
        block_count: How many equal blocks to cut that column into, if it holds numbers.
        over: Average the two models over every combination of these covariates, not over the observed rows.
        shuffles: How many shuffles to make. By default there are 1,000, and 0 means none.
        bootstraps: How many bootstrap samples to draw. By default there are 500, and 0 means none.
        seed: Fixes the result, whatever the order of the rows or the number of workers.
        workers: Processes for the shuffles and the bootstrap; by default one for each core.
        progress: Whether to show progress; by default, in notebooks and terminals.

    Returns:
        The `difference` and its `p_value`, with `summary()`, `tests()`, `plot()` and `report()`.

    Examples:
        >>> survey = tw.examples.recall_survey(shift=0.5)
        >>> result = tw.compare_sources(
        ...     survey, "fluency", "source", ["born", "sex"], learner="splines", source_learner="linear", seed=1
        ... )
        >>> print(result.sources, result.p_value < 0.05)
        ('direct', 'indirect') True
    """
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(f"frame must be a pandas DataFrame, not {type(frame).__name__}. See tw.read_table.")
    settings = ComparisonSettings(
        seed=settle_seed(seed),
        margin=margin,
        folds=folds,
        repeats=(REPEATS if len(frame) < ONE_SPLIT_ROWS else 1) if repeats is None else repeats,
        scale=scale,
        shuffle=shuffle or ("conditional" if blocks is None else "blocks"),
        blocks=blocks,
        block_count=block_count,
        over=_names(over),
        workers=workers,
        progress=progress,
        shuffles=SHUFFLES if shuffles is None else shuffles,
        bootstraps=BOOTSTRAPS if bootstraps is None else bootstraps,
    )
    survey = read_survey(frame, outcome, source, _names(given), cluster, blocks)
    if scale == "logit" and survey.kind != "binary":
        raise DataError(
            f"The logit scale needs an outcome of 0 and 1, and {survey.outcome.name!r} is {survey.kind}."
        )
    full = any(option is not None for option in (shuffles, bootstraps, shuffle, blocks))
    full |= bool(settings.over) or scale != "outcome" or isinstance(learner, Mapping)
    with threadpool_limits(1), task("Comparing the sources", shown=progress):
        return _compare(survey, learner, source_learner, settings, full)


def _compare(
    survey: Survey, learner: Any, source_learner: Any, settings: ComparisonSettings, full: bool
) -> SourceComparison:
    features = Features(with_grid(survey, settings.over) if settings.over else survey.covariates, len(survey))
    own = _own_learners(learner, survey)
    for asked in (learner, source_learner, *own):
        if isinstance(asked, str):
            check_choice("learner", asked, LEARNERS)
    outcome = Predictand(survey.outcome.values, survey.kind == "binary")
    source = Predictand(survey.source.values.astype(float), binary=True)
    features.steps = find_steps(
        features.columns, np.array([linear_residuals(features, t) for t in (outcome, source)])
    )
    seed = int(settings.stream("learner").integers(2**31))
    # The learners are chosen on a split of their own.
    trial, *splits = (
        draw_splits(survey, settings.folds, settings.stream("split", number))
        for number in range(settings.repeats + 1)
    )
    with task("Cross-fitting", 2 * len(splits)) as progress:
        choices, predictions = [], []
        for asked, target in ((source_learner, source), ("auto" if own else learner, outcome)):
            choices.append(choose(asked, features, target, trial, seed))
            for split in splits:
                predictions.append(
                    cross_fit(choices[-1].for_cross_fitting(len(survey)), features, target, split)
                )
                progress.advance()
    gcm = measure(survey, predictions[: len(splits)], predictions[len(splits) :], settings.folds)
    by_source = [choose(asked, features, outcome, trial, seed) for asked in own] or [choices[1]] * 2
    return SourceComparison(
        survey=survey,
        settings=settings,
        source_choice=choices[0],
        outcome_choice=choices[1],
        gcm=gcm,
        overlap=measure_overlap(survey, gcm.chance),
        cancelling=find_heterogeneity(survey, gcm, settings.stream("multiplier")),
        classical=adjust(survey, features.linear.take(slice(len(survey)))),
        two_models=TwoModels(
            survey, settings, features, outcome, [c.quickest for c in by_source], gcm.chance, gcm.expected
        ),
        full=full,
    )


def _own_learners(learner: Any, survey: Survey) -> list[Any]:
    if not isinstance(learner, Mapping):
        return []
    named, levels = {str(level): each for level, each in learner.items()}, survey.source.levels
    if set(named) != set(levels):
        raise DataError(
            f"A dict of learners needs the keys {join_words([quote(level) for level in levels])}."
        )
    return [named[level] for level in levels]


def _names(names: str | Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)
