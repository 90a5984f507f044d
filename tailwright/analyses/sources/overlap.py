"""How far the two sources describe the same kinds of row."""

from dataclasses import dataclass

import numpy as np

from tailwright.analyses.sources.survey import Survey
from tailwright.errors import DataError

LOPSIDED = 19  # odds of 95 to 5
NONE = 0.05


@dataclass(frozen=True)
class Overlap:
    shared: float
    """The area common to the sources' distributions of covariates: 1 if they are alike, 0 if they are apart."""
    unmatched: float
    """The share of rows of a kind that is over 19 times as common in one source as in the other."""
    effective_rows: float
    """The size of an evenly split experiment that would be as precise."""


def measure_overlap(survey: Survey, chance: np.ndarray) -> Overlap:
    share = survey.source.values.mean()
    first, second = (1 - chance) / (1 - share), chance / share
    rarer, commoner = np.minimum(first, second), np.maximum(first, second)
    effective_rows = 4 * np.mean(chance * (1 - chance)) * (survey.originals.max() + 1)
    overlap = Overlap(float(rarer.mean()), float((commoner > LOPSIDED * rarer).mean()), float(effective_rows))
    if overlap.shared < NONE:
        raise DataError(
            f"The sources do not overlap: the covariates all but tell which {survey.source.name!r} a row has "
            f"(overlap {overlap.shared:.1%}), so their effect cannot be told from the source's. Keep the kinds of "
            "row that both sources have, or leave out a covariate that only restates the source."
        )
    return overlap
