"""A fit's observed values beside data sets simulated from it, for ArviZ and for the predictive figure."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tailwright.fitting.residual_source import ResidualSource
from tailwright.seeds import generator_for


@dataclass(frozen=True)
class Replicates:
    """Of one observed variable, in the order of the user's rows. Simulated values are censored as the data are."""

    rows: pd.Index
    observed: np.ndarray
    censoring: np.ndarray  # −1 for a value below its limit, 1 for one above, and otherwise 0
    simulated: np.ndarray  # row, simulation
    is_tabular: bool  # or else the rows are indices into an array


def replicates_of(source: ResidualSource, count: int, new_groups: bool) -> dict[str, Replicates]:
    """By variable. Each simulation comes from one of `count` evenly spaced draws, and there may be none."""
    fit, rows, observed = source.fit, source.rows(), source.observed()
    rng = generator_for(fit.seed, (*source.key, "replicates"))
    simulated = source.simulate(count, new_groups, rng) if count else np.empty((len(observed), 0))
    order, names, censoring = np.argsort(rows.positions), source.variable_of_rows(), source.censoring()
    result = {}
    for name in pd.unique(names[order]):
        own = order[names[order] == name]
        labels = pd.Index(rows.labels)[own]
        index = labels if labels.is_unique else pd.RangeIndex(len(own))
        result[str(name)] = Replicates(index, observed[own], censoring[own], simulated[own], rows.is_tabular)
    return result
