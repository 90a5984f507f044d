"""What each bound costs, and what it leaves, in rows that were held out."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from tailwright.analyses.redress.factor import CORRELATIONS, Pearson
from tailwright.analyses.redress.problem import Solution

FOLDS = 10


def cross_validate(whole: Solution, folds: Iterable[np.ndarray]) -> tuple[pd.DataFrame, float]:
    """The trade-off, whose last row has no bound; and how well held-out predictions follow the outcome.

    Each fold finds its own factor, so the rows that it is judged on have no say in it.
    """
    problem = whole.problem
    y, settings = problem.y, problem.settings
    steps = 20 if settings.correlation == "pearson" else 10
    bounds = np.union1d(np.arange(steps + 1) / steps, settings.bound)
    departures, means = np.empty((len(bounds), len(y))), np.empty(len(y))
    for rows in folds:
        solution = Solution(problem, rows)
        coefficients = np.array([solution.redressed(bound)[1] for bound in bounds])
        departures[:, rows] = coefficients @ problem.features(rows, solution.centre).T
        means[rows] = solution.mean_y
    # The folds' means move against their held-out outcomes, and would hide a weak correlation.
    held_out_r = Pearson.of(y, departures[-1]).r
    predictions = np.add(departures, means, out=departures)
    table = pd.DataFrame(
        {
            "bound": bounds,
            "factor": [whole.redressed(bound)[0] for bound in bounds],
            "rmse": [np.sqrt(np.mean((y - each) ** 2)) for each in predictions],
            "held_out_correlation": [
                CORRELATIONS[settings.correlation].of(y, each).at(1) for each in predictions
            ],
        }
    )
    return table, held_out_r
