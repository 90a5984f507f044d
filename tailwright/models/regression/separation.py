"""Coefficients that the data bound on one side only, as they do for a level whose values are all censored."""

import numpy as np

from tailwright.models.parts.formulas.design import null_space
from tailwright.models.parts.predictors.records import LinearPredictor, uncentring
from tailwright.models.regression.pilots import Pilots

MOST_CONSTRAINTS = 5000


def unbounded_coefficients(predictor: LinearPredictor, pilots: Pilots, describes: str) -> dict[str, str]:
    """Each one's known end: "upper" if it could fall for ever at no cost in likelihood, "lower", or "" for neither.

    A count of zero is like a value below a limit, and so is a row with no successes or no failures.
    """
    y, matrix = pilots.y, pilots.design.matrix[:, : len(predictor.names)]
    lowest = np.isinf(y.low) | ((y.high == 0) & (describes in ("counts", "successes")))
    side = (np.isinf(y.high) | (y.trials is not None and y.low == y.trials)) * 1.0 - lowest
    if not side.any():
        return {}
    fixed = np.vstack([matrix[side == 0], np.zeros(matrix.shape[1])])
    lengths = np.linalg.norm(fixed, axis=0)
    directions = (
        null_space(fixed) / np.where(lengths > 0, lengths, 1)
    ).T  # that leave the other rows as they are
    if not directions.size:
        return {}
    directions /= np.maximum(np.abs(matrix @ directions).max(axis=0), 1e-9)
    gains = np.unique((side[:, None] * (matrix @ directions))[side != 0].round(9), axis=0)
    if len(gains) > MOST_CONSTRAINTS and np.abs(pilots.location.predictor).max() < 8:
        return {}  # the pilot would have run off along any such direction

    def can_rise(objective: np.ndarray) -> bool:
        from scipy.optimize import linprog

        found = linprog(
            -objective / (np.abs(objective).max() or 1), -gains, np.zeros(len(gains)), bounds=(-1, 1)
        )
        return bool(found.success and -found.fun > 1e-6)

    if not can_rise(gains.sum(axis=0)):
        return {}
    moves = uncentring(predictor.centres, predictor.intercepts) @ directions
    moves[np.abs(moves) * np.abs(matrix).max(axis=0)[:, None] < 1e-7] = 0
    found = {
        name: (can_rise(move), can_rise(-move)) for name, move in zip(predictor.names, moves, strict=True)
    }
    ends = {(True, False): "lower", (False, True): "upper", (True, True): ""}
    return {name: ends[ways] for name, ways in found.items() if ways in ends}
