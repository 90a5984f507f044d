"""A rough Gaussian approximation to one linear predictor's posterior.

It only chooses the sampler's coordinates. A poor one makes sampling slower, never wrong.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

STEPS = 12

# From the current predictor and the residual degrees of freedom: a working response, its weights, the dispersion.
Working = Callable[[np.ndarray, float], tuple[np.ndarray, np.ndarray, Any]]


@dataclass(frozen=True)
class Groups:
    """One grouping's rows: who belongs where, and the (row, effect) values that its effects multiply."""

    index: np.ndarray
    count: int
    values: np.ndarray
    units: np.ndarray  # a plausible size for each effect

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.index, values, self.count)


@dataclass(frozen=True)
class States:
    """A process in time: the state that each row reads, and the states' prior precision."""

    index: np.ndarray
    precision: sparse.sparray
    series: np.ndarray  # of each state
    width: int  # the responses, each of which has its states together

    @property
    def innovations(self) -> np.ndarray:
        """Each state's variance, given its neighbours."""
        return 1 / self.precision.diagonal()

    @property
    def design(self) -> sparse.sparray:
        rows = np.arange(len(self.index))
        return sparse.csc_array(
            (np.ones(len(rows)), (rows, self.index)), (len(rows), self.precision.shape[0])
        )

    def discounted(self, weights: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The inverse of the rows' covariance, the process's included, times these (row, column) values."""
        weighted, design = columns * weights[:, None], self.design
        precision = self.precision + sparse.diags_array(design.T @ weights)
        return weighted - weights[:, None] * _solve(precision, design.T @ weighted)[self.index]


@dataclass(frozen=True)
class PilotDesign:
    """All that a pilot fits. The matrix has the coefficients' columns, and then those of each curve's bends."""

    matrix: np.ndarray
    prior: np.ndarray  # the coefficients' means and SDs, as rows
    curve: np.ndarray  # for each column of bends
    curve_units: np.ndarray  # a plausible size for each curve
    groupings: Sequence[Groups]
    offset: Any
    row_units: Any  # a large change in each row's predictor


@dataclass(frozen=True)
class Pilot:
    coefficients: np.ndarray  # of all the matrix's columns
    moments: (
        np.ndarray
    )  # of those columns and then the response, with group effects and any process integrated out
    penalties: np.ndarray  # each column's prior precision
    predictor: np.ndarray
    response: np.ndarray
    weights: np.ndarray
    dispersion: Any
    freedom: float
    variances: list[np.ndarray]  # of each grouping's effects

    def given_earlier(self, stop: int) -> np.ndarray:
        """The moments of the first columns and the response, with the later columns integrated out."""
        kept, later = np.r_[:stop, -1], slice(stop, -1)
        inner = self.moments[later, later] + np.diag(self.penalties[stop:])
        crossed = self.moments[later][:, kept]
        return self.moments[np.ix_(kept, kept)] - crossed.T @ np.linalg.solve(inner, crossed)


def for_precision(location: Pilot, guess: np.ndarray, power: float) -> Working:
    """One scoring step from a constant log precision, where the variance goes as precision^−power."""
    squares = location.weights * (location.response - location.predictor) ** 2
    response = guess + (1 - np.minimum(squares, 6)) / power
    response += np.mean(guess - response)
    return lambda eta, freedom: (response, np.full(len(response), power**2 / 2), 1.0)


def run_pilot(
    design: PilotDesign, working: Working, start: np.ndarray, process: States | None = None
) -> Pilot:
    """Iterated penalised least squares."""
    matrix, prior, rows = design.matrix, design.prior, np.arange(len(design.matrix))
    blocks = [
        sparse.csc_array((values, (rows, groups.index)), shape=(len(rows), groups.count))
        for groups in design.groupings
        for values in groups.values.T
    ]
    owner = np.repeat(np.arange(len(blocks)), np.array([block.shape[1] for block in blocks], dtype=int))
    units = np.concatenate([[], *(groups.units for groups in design.groupings)])
    variances, curve_variances, size = units**2, design.curve_units**2, prior.shape[1]
    blocks += [process.design] if process else []
    effects = sparse.hstack(blocks, format="csc") if blocks else None
    eta, freedom = start, float(len(rows))
    for step in range(STEPS):
        response, weights, dispersion = working(eta, freedom)
        both = np.column_stack([matrix, response - design.offset])
        weighted = both * weights[:, None]
        moments = both.T @ weighted
        if effects is not None:
            information = effects.T @ (effects * weights[:, None])
            crossed = effects.T @ weighted
            penalty = [sparse.diags_array(1 / variances[owner])] + ([process.precision] if process else [])
            absorbed = _solve(information + sparse.block_diag(penalty), crossed)
            moments -= crossed.T @ absorbed
        penalties = np.r_[prior[1] ** -2.0, 1 / curve_variances[design.curve]]
        precision = moments[:-1, :-1] + np.diag(penalties)
        drawn_in = moments[:-1, -1] + penalties * np.r_[prior[0], 0 * design.curve]
        coefficients = np.linalg.solve(precision, drawn_in)
        target, used = matrix @ coefficients + design.offset, float(size)
        if len(design.curve):
            shares = 1 - np.linalg.inv(precision).diagonal()[size:] * penalties[size:]
            curve_variances = _variances(design.curve, coefficients[size:], shares, design.curve_units)
            used += shares.sum()
        if effects is not None:
            fitted = absorbed[:, -1] - absorbed[:, :-1] @ coefficients
            target += effects @ fitted
            if len(owner):
                shares = 1 - 1 / (1 + information.diagonal()[: len(owner)] * variances[owner])
                variances = _variances(owner, fitted[: len(owner)], shares, units)
                used += shares.sum()
        change = np.clip(target - eta, -3 * design.row_units, 3 * design.row_units)
        eta = eta + change * (1 if step < STEPS // 2 else 0.6)
        freedom = max(len(rows) - used, len(rows) / 4)
    edges = np.cumsum([groups.values.shape[1] for groups in design.groupings], dtype=int)
    by_grouping = np.split(variances, edges)[:-1]
    return Pilot(coefficients, moments, penalties, eta, response, weights, dispersion, freedom, by_grouping)


def _variances(
    owner: np.ndarray, effects: np.ndarray, determined: np.ndarray, units: np.ndarray
) -> np.ndarray:
    """One imaginary effect of 0.3 units keeps a variance from collapsing."""
    return (np.bincount(owner, effects**2) + 0.1 * units**2) / (np.bincount(owner, determined) + 1)


def _solve(matrix: sparse.sparray, right: np.ndarray) -> np.ndarray:
    from scipy.sparse.linalg import splu

    options = {"permc_spec": "MMD_AT_PLUS_A", "diag_pivot_thresh": 0, "options": {"SymmetricMode": True}}
    return splu(sparse.csc_array(matrix), **options).solve(right)
