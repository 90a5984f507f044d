"""A test for differences that cancel: does the difference between the sources vary with a covariate?"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest

import numpy as np

from tailwright.analyses.sources.gcm_test import GcmTest
from tailwright.analyses.sources.survey import MOST_CELLS, Column, Survey, commonest
from tailwright.naming import quote

DRAWS = 4999
MOST_WEIGHTS = 200
FEWEST_ROWS = 5  # from each source, on each side of a contrast


@dataclass(frozen=True)
class Heterogeneity:
    """Not a number where no covariate splits the rows into large enough parts."""

    statistic: float = np.nan
    p_value: float = np.nan
    covariate: str = ""
    where: str = ""  # the strongest pattern, as in "higher as born rises"


def find_heterogeneity(survey: Survey, gcm: GcmTest, rng: np.random.Generator) -> Heterogeneity:
    """The largest standardised Σw(x)uv. Each weight is centred, so that a constant shift adds nothing."""
    u, v = survey.source.values - gcm.chance, survey.outcome.values - gcm.expected
    products, shares = u * (v - u * (u @ v) / (u @ u)), u**2 / (u @ u)
    columns = sorted(survey.covariates, key=lambda column: str(column.name))
    in_turn = (
        w for row in zip_longest(*(_weights(c, survey.source.values) for c in columns)) for w in row if w
    )
    patterns, scores = [], []
    for name, where, weight in islice(in_turn, min(MOST_WEIGHTS, MOST_CELLS // len(survey))):
        score = np.bincount(survey.units, (weight - weight @ shares) * products)
        if size := np.linalg.norm(score):
            patterns.append((name, where))
            scores.append(score / size)
    if not scores:
        return Heterogeneity()
    matrix = np.array(scores)
    statistics = matrix.sum(axis=1)
    top = np.abs(statistics).argmax()
    # Normal multipliers make the sums normal with this covariance, so they are drawn without visiting the rows.
    root = np.linalg.cholesky(matrix @ matrix.T + 1e-9 * np.eye(len(matrix)))
    null = np.abs(root @ rng.standard_normal((len(matrix), DRAWS))).max(axis=0)
    p_value = (1 + (null >= abs(statistics[top])).sum()) / (DRAWS + 1)
    name, where = patterns[top]
    direction = "higher" if statistics[top] > 0 else "lower"
    return Heterogeneity(float(abs(statistics[top])), float(p_value), name, f"{direction} {where}")


def _weights(column: Column, source: np.ndarray) -> Iterator[tuple[str, str, np.ndarray]]:
    name, values = column.name, column.values
    if column.levels:
        codes = commonest(values, 1 if len(column.levels) == 2 else MOST_WEIGHTS)
        parts = ((quote(column.levels[code]), values == code) for code in codes)
    else:
        yield name, f"as {name} rises", np.searchsorted(np.sort(values), values)
        low, middle, high = np.quantile(values, [0.25, 0.5, 0.75], method="lower")
        splits = {f"above {cut:g}": values > cut for cut in (middle, low, high)}
        splits[f"between {low:g} and {high:g}"] = (values > low) & (values <= high)
        parts = (split for split in splits.items())
    for where, inside in parts:
        if np.bincount(2 * source + inside, minlength=4).min() >= FEWEST_ROWS:
            yield name, f"where {name} is {where}", inside
