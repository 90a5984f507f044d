"""The generalised covariance measure: what is left of the outcome, against what is left of the source."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tailwright.analyses.sources.estimate import Estimate, slope
from tailwright.analyses.sources.survey import Survey


@dataclass(frozen=True)
class GcmTest:
    difference: Estimate
    chance: (
        np.ndarray
    )  # the propensity score: each row's probability of the second source, averaged over the repeats
    expected: np.ndarray  # its outcome, likewise


def measure(
    survey: Survey, chances: Sequence[np.ndarray], expected: Sequence[np.ndarray], folds: int
) -> GcmTest:
    """Takes cross-fitted predictions of the source and the outcome, one array for each random split."""
    repeats = [
        slope(survey.source.values - chance, survey.outcome.values - mean, survey.units)
        for chance, mean in zip(chances, expected, strict=True)
    ]
    value = float(np.median([each.value for each in repeats]))
    # The error includes the disagreement between splits.
    variance = np.median([each.error**2 + (each.value - value) ** 2 for each in repeats])
    # Each row helps predict the others, which ties their products together and adds (shared parameters / rows) to
    # the variance. That ratio shows in how much a row's prediction changes from one split to the next.
    pairs = ((survey.source.values, chances), (survey.outcome.values, expected))
    variance *= 1 + (folds - 1) * min(_split_variance(values, np.array(each)) for values, each in pairs)
    difference = Estimate(value, float(np.sqrt(variance)), float(np.median([each.dof for each in repeats])))
    return GcmTest(difference, np.mean(chances, axis=0), np.mean(expected, axis=0))


def _split_variance(values: np.ndarray, predictions: np.ndarray) -> float:
    """The variance of predictions between splits, as a share of their squared error."""
    if len(predictions) == 1:
        return 0.0
    return predictions.var(axis=0, ddof=1).mean() / max(((values - predictions) ** 2).mean(), 1e-300)
