"""A rough Gaussian approximation to one linear predictor's posterior.

It only chooses the sampler's coordinates. A poor one makes sampling slower, never wrong.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

STEPS = 12

# From the current predictor and the residual degrees of freedom: a working response, its weights, the dispersion.
Working = Callable[[np.ndarray, float], tuple[np.ndarray, np.ndarray, float]]


@dataclass(frozen=True)
class Groups:
    """One grouping's rows: who belongs where, and the (row, effect) values that its effects multiply."""

    index: np.ndarray
    count: int
    values: np.ndarray

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.index, values, self.count)


@dataclass(frozen=True)
class Pilot:
    coefficients: np.ndarray
    precision: np.ndarray  # of the coefficients, with the group effects integrated out
    predictor: np.ndarray
    response: np.ndarray
    weights: np.ndarray
    dispersion: float
    variances: list[np.ndarray]  # of each grouping's effects


def for_precision(location: Pilot, guess: float, power: int) -> Working:
    """One scoring step from a constant log precision, where the variance goes as precision^−power."""
    squares = location.weights * (location.response - location.predictor) ** 2
    response = guess + (1 - np.minimum(squares, 6)) / power
    response += guess - response.mean()
    return lambda eta, freedom: (response, np.full(len(response), power**2 / 2), 1.0)


def run_pilot(
    matrix: np.ndarray, groupings: Sequence[Groups], prior: np.ndarray, working: Working, start: np.ndarray
) -> Pilot:
    """Iterated penalised least squares. `prior` has the coefficients' means and SDs as rows."""
    rows = np.arange(len(matrix))
    blocks = [
        sparse.csc_array((values, (rows, groups.index)), shape=(len(rows), groups.count))
        for groups in groupings
        for values in groups.values.T
    ]
    sizes = np.array([block.shape[1] for block in blocks], dtype=int)
    effects = sparse.hstack(blocks, format="csc") if blocks else None
    owner, variances = np.repeat(np.arange(len(blocks)), sizes), np.ones(len(blocks))
    eta, freedom = start, float(len(rows))
    for step in range(STEPS):
        response, weights, dispersion = working(eta, freedom)
        both = np.column_stack([matrix, response])
        weighted = both * weights[:, None]
        moments = both.T @ weighted
        if effects is not None:
            information = effects.T @ (effects * weights[:, None])
            crossed = effects.T @ weighted
            absorbed = _solve(information + sparse.diags_array(1 / variances[owner]), crossed)
            moments -= crossed.T @ absorbed
        precision = moments[:-1, :-1] + np.diag(prior[1] ** -2.0)
        coefficients = np.linalg.solve(precision, moments[:-1, -1] + prior[0] / prior[1] ** 2)
        target, used = matrix @ coefficients, float(matrix.shape[1])
        if effects is not None:
            fitted = absorbed[:, -1] - absorbed[:, :-1] @ coefficients
            target += effects @ fitted
            determined = np.bincount(owner, 1 - 1 / (1 + information.diagonal() * variances[owner]))
            # One imaginary group of SD 0.3 keeps a variance from collapsing.
            variances = (np.bincount(owner, fitted**2) + 0.1) / (determined + 1)
            used += determined.sum()
        eta = eta + np.clip(target - eta, -3, 3) * (1 if step < STEPS // 2 else 0.6)
        freedom = max(len(rows) - used, len(rows) / 4)
    edges = np.cumsum([groups.values.shape[1] for groups in groupings], dtype=int)
    return Pilot(coefficients, precision, eta, response, weights, dispersion, np.split(variances, edges)[:-1])


def _solve(matrix: sparse.sparray, right: np.ndarray) -> np.ndarray:
    options = {"permc_spec": "MMD_AT_PLUS_A", "diag_pivot_thresh": 0, "options": {"SymmetricMode": True}}
    return splu(sparse.csc_array(matrix), **options).solve(right)
