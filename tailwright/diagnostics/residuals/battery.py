"""The tests that are run unasked. To add one, yield it here."""

from collections.abc import Iterator

import numpy as np

from tailwright.diagnostics.residuals import distribution, patterns, simulated
from tailwright.diagnostics.residuals.outcome import Outcome
from tailwright.diagnostics.residuals.scores import Scores

LARGE_SAMPLE = 20  # the rows that a test with an approximate p-value needs


def default_tests(scores: Scores) -> Iterator[Outcome]:
    values = scores.values
    yield distribution.uniformity(values)
    yield distribution.anderson_darling(values)
    if scores.simulated is None:
        yield distribution.score_dispersion(values)
    else:
        yield simulated.dispersion(scores.observed, scores.simulated, scores.predicted)
    yield distribution.outliers(values, scores.tail)
    if scores.simulated_zeros is not None:
        yield simulated.zeros(scores.observed, scores.simulated_zeros)
    if len(values) >= LARGE_SAMPLE and np.ptp(values):
        yield distribution.tails(values)
        # A prediction that includes the row, and one that leaves it out, show false trends in different
        # models. A real trend shows against both.
        predictions = [p for p in (scores.predicted, scores.predicted_by_others) if p is not None]
        if all(map(np.ptp, predictions)):
            trends = (patterns.quantile_trend(values, prediction) for prediction in predictions)
            yield max(trends, key=lambda outcome: outcome.p_value)
