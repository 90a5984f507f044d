"""When no sampler can start, find the observations to blame."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tailwright.checks import SamplingError
from tailwright.columns import name_rows
from tailwright.errors import DataError
from tailwright.models.contract import Case

if TYPE_CHECKING:
    from tailwright.inference.density import Density

POINTS = 64


class ImpossibleDataError(DataError, SamplingError):
    """A mistake in the data, which leaves no method able to give draws."""


def refuse_impossible_values(case: Case, density: "Density", rng: np.random.Generator) -> None:
    observed = density.compiled.model.observed_RVs
    points = density.scatter(POINTS, rng)
    terms = density.compiled.pointwise.bind(density.data)(*density.split(points)) if observed else []
    for rv, term in zip(observed, terms, strict=True):
        # A term that is impossible whatever the unknowns may have lost its axis of points.
        by_point = np.reshape(
            term,
            (len(term) if np.ndim(term) > rv.ndim - (getattr(rv.owner.op, "ndim_supp", 0) or 0) else 1, -1),
        )
        if (never := ~np.isfinite(by_point).any(axis=0)).any():
            labels = (
                case.row_labels
                if len(case.observed.get("position", ())) == len(never)
                else np.arange(len(never))
            )
            where = name_rows(pd.DataFrame(index=np.sort(labels[never])), np.arange(never.sum()))
            raise ImpossibleDataError(
                f"The density of {rv.name!r} is not finite at {where}, whatever the unknowns. Correct the values "
                "there, of it or of its predictors, or choose a distribution that allows them."
            )
