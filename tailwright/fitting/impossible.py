"""When no sampler can start, find the observations to blame."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tailwright.checks import SamplingError
from tailwright.data.columns import name_rows
from tailwright.errors import DataError
from tailwright.fitting.case import Case

if TYPE_CHECKING:
    from tailwright.inference.density import Density

POINTS = 64


class ImpossibleDataError(DataError, SamplingError):
    """A mistake in the data, which leaves no method able to give draws."""


def refuse_impossible_values(case: Case, density: Density, rng: np.random.Generator) -> None:
    from tailwright.inference.observed import observed_variables

    observed = observed_variables(density.with_data()).values()
    points = density.scatter(POINTS, rng)
    terms = density.compiled.pointwise.bind(density.data)(*density.split(points)) if observed else []
    for variable, term in zip(observed, terms, strict=True):
        has_term, _ = variable.terms()
        # A term that is impossible whatever the unknowns may have lost its axis of points.
        if np.size(term) not in (has_term.sum(), POINTS * has_term.sum()):
            continue
        never = ~np.isfinite(np.reshape(term, (-1, has_term.sum()))).any(axis=0)
        if never.any():
            rows = np.unique(has_term.nonzero()[0][never])
            if case.rows and len(case.rows.labels) == len(has_term):
                rows = np.sort(case.rows.labels[rows])
            place = name_rows(pd.DataFrame(index=rows), np.arange(len(rows)))
            where = t" at {place}" if has_term.size > 1 else ""
            raise ImpossibleDataError(
                t"The density of {variable.name!r} is not finite{where}, whatever the unknowns. Correct the values "
                t"there, of it or of its predictors, or choose a distribution that allows them."
            )
