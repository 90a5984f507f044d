"""A band that holds a whole uniform QQ plot."""

import numpy as np
from scipy import special

MOST_RANKS = 120
REPLICATES = 2000


def simultaneous_band(count: int, level: float = 0.95) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Ranks from 1, and limits that the order statistics at all of them keep within, with this probability."""
    ranks = np.arange(1, count + 1)
    if count > MOST_RANKS:  # closer together at the ends, where the limits bend
        ranks = np.unique(np.rint(1 + (count - 1) * np.sin(np.linspace(0, np.pi / 2, MOST_RANKS)) ** 2))
    # Uniform order statistics are running shares of gamma variables.
    gaps = np.diff(ranks, prepend=0, append=count + 1)
    totals = np.random.default_rng(0).gamma(gaps, size=(REPLICATES, len(gaps))).cumsum(axis=1)
    shapes = ranks, count + 1 - ranks
    pointwise = special.betainc(*shapes, totals[:, :-1] / totals[:, -1:])
    tail = np.quantile(np.minimum(pointwise, 1 - pointwise).min(axis=1), 1 - level)
    return ranks.astype(int), special.betaincinv(*shapes, tail), special.betaincinv(*shapes, 1 - tail)
