"""Simulated responses as they would have been recorded, with the limits and classes of the real ones."""

import numpy as np

from tailwright.models.regression.case import RegressionCase


def as_recorded(case: RegressionCase, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`Responses.low` and `high` of (row, draw) values on the modelled scale.

    A row takes the limits of the nearest censored ones. Where there are intervals, a row that was not measured falls
    instead between two of the ends that occur.
    """
    if case.ends is None:
        return values, values
    low, high = values.copy(), values.copy()
    (lows, highs), which = case.ends, case.responses.which
    is_mass = (values == case.zero) & ("zero" in case.predictors) | (values == 1) & ("one" in case.predictors)
    for response in range(which.max() + 1):
        rows = np.flatnonzero(which == response)
        inexact = rows[lows[rows] < highs[rows]]
        if np.isfinite(case.ends[:, inexact]).all(axis=0).any():
            edges = np.unique([-np.inf, *case.ends[:, inexact].ravel(), np.inf])
            above = np.maximum(np.searchsorted(edges, values[inexact]), 1)
            low[inexact], high[inexact] = edges[above - 1], edges[above]
            continue
        if len(known := inexact[np.isinf(lows[inexact])]):
            limits = highs[_nearest(rows, known), None]
            low[rows] = np.where(beyond := values[rows] <= limits, -np.inf, low[rows])
            high[rows] = np.where(beyond, limits, high[rows])
        if len(known := inexact[np.isinf(highs[inexact])]):
            limits = lows[_nearest(rows, known), None]
            high[rows] = np.where(
                beyond := (values[rows] > limits) & np.isfinite(low[rows]), np.inf, high[rows]
            )
            low[rows] = np.where(beyond, limits, low[rows])
    is_mass &= case.describes != "counts"
    return np.where(is_mass, values, low), np.where(is_mass, values, high)


def _nearest(rows: np.ndarray, among: np.ndarray) -> np.ndarray:
    return among[np.searchsorted((among[1:] + among[:-1]) / 2, rows)]
