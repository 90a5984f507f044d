"""Do the residuals change with a predictor, or between categories?"""

from collections.abc import Sequence

import numpy as np
from scipy import special

from tailwright.diagnostics.residuals.distribution import uniformity
from tailwright.diagnostics.residuals.outcome import Outcome, holm

QUARTILES = np.array([0.25, 0.5, 0.75])


def scaled_ranks(predictor: np.ndarray) -> np.ndarray:
    """Ranks on (0, 1). Ties share one."""
    _, level, counts = np.unique(predictor, return_inverse=True, return_counts=True)
    return ((np.cumsum(counts) - counts / 2) / len(predictor))[level]


def quantile_trend(values: np.ndarray, predictor: np.ndarray, name: str = "quantiles") -> Outcome:
    """For each quartile, a score test that the share of residuals below it is flat, against a cubic in rank.

    The quartiles are known under the model, so no quantile regression has to be fitted.
    """
    ranks = scaled_ranks(predictor)
    degree = min(3, len(np.unique(ranks)) - 1)
    basis = np.linalg.qr(np.vander(2 * ranks - 1, degree + 1, increasing=True))[0][:, 1:]
    squares = ((basis.T @ (values[:, None] <= QUARTILES)) ** 2).sum(axis=0)
    statistics = np.sort(squares / (QUARTILES * (1 - QUARTILES)))[::-1]
    # Benjamini and Hochberg's adjustment over the three.
    p_value = float((special.chdtrc(degree, statistics) * 3 / np.arange(1, 4)).min())
    drift = float(np.sqrt(squares.max() / len(values)))
    meaning = f"a quartile drifts by {100 * drift:.1f} percentage points (root mean square)"
    return Outcome(name, float(statistics[0]), p_value, drift, drift < 0.02, meaning)


def quartile_curves(values: np.ndarray, ranks: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """Kernel-weighted quartiles of the residuals along the ranks, as (grid point, quartile)."""
    order, width = np.argsort(values), max(0.4 * len(values) ** -0.2, 0.05)
    ordered, places = values[order], ranks[order]
    curves = []
    for point in grid:
        weights = np.exp(-0.5 * ((places - point) / width) ** 2)
        curves.append(np.interp(QUARTILES * weights.sum(), np.cumsum(weights) - weights / 2, ordered))
    return np.array(curves)


def split_by(values: np.ndarray, codes: np.ndarray) -> list[np.ndarray]:
    return np.split(values[np.argsort(codes, kind="stable")], np.cumsum(np.bincount(codes))[:-1])


def uniformity_by_level(values: np.ndarray, codes: np.ndarray, labels: Sequence[object]) -> Outcome:
    """KS within each level, with Holm's adjustment: the result is the worst level's."""
    outcomes = [uniformity(level) for level in split_by(values, codes)]
    p_values = [outcome.p_value for outcome in outcomes]
    worst = int(np.argmin(p_values))
    found = outcomes[worst]
    meaning = f"in {labels[worst]}, {found.meaning}"
    p_value = float(holm(p_values)[worst])
    return Outcome("categories", found.statistic, p_value, found.effect_size, found.slight, meaning)


def levene(values: np.ndarray, codes: np.ndarray) -> Outcome:
    """Equal spread in every level, measured from its median."""
    from scipy import stats  # slow to import, but no report runs this test

    levels = split_by(values, codes)
    statistic, p_value = map(float, stats.levene(*levels))
    share = 1 - 1 / (1 + statistic * (len(levels) - 1) / (len(values) - len(levels)))
    meaning = f"the categories explain {share:.1%} of the variation in spread"
    return Outcome("levene", statistic, p_value, share, share < 0.01, meaning)
