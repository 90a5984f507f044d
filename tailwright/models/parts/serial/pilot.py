"""Roughly how a pilot's residuals divide between a process and independent noise."""

from itertools import product

import numpy as np
from scipy import sparse

from tailwright.models.parts.predictors.pilot import Pilot, States
from tailwright.models.parts.serial.records import Process

PROCESS_SHARES = (0.1, 0.25, 0.5, 0.9, 1.5)  # of the residuals' variance
NOISE_SHARES = (0.03, 0.1, 0.25, 0.5, 0.8)  # of the pilot's dispersion
TAU_PLACES = (0.2, 0.4, 0.6, 0.8)  # in its range


def split_residuals(
    process: Process, occasion: np.ndarray, which: np.ndarray, pilot: Pilot, is_noise_free: bool
) -> tuple[States, float]:
    """The process, and the share of the dispersion that is left, at the best point of a grid.

    Each response is taken apart, and each series gets its own mean, which the pilot's group effects have taken out.
    """
    from scipy.linalg import cho_solve_banded, cholesky_banded

    count, errors = len(process.time), pilot.response - pilot.predictor
    index, size = which * count + occasion, process.width * count
    variances = np.bincount(which, pilot.weights * errors**2) / np.bincount(which, pilot.weights)
    variances = np.repeat(
        np.maximum(variances, 0.05 * np.bincount(which) / np.bincount(which, pilot.weights)), count
    )
    steps, continues = (np.tile(own, process.width) for own in process.steps())
    series = np.cumsum(1 - continues).astype(int) - 1
    weights, pulls = (np.bincount(index, pilot.weights * own, size) for own in (1, errors))
    squares = pilot.weights @ errors**2

    def banded_precision(tau: float, share: float) -> np.ndarray:
        decay = continues * np.exp(-steps / tau)
        fresh = 1 / np.maximum(1 - decay**2, 1e-10)
        return np.array([-decay * fresh, fresh + np.r_[(decay**2 * fresh)[1:], 0]]) / (share * variances)

    def deviance(tau: float, share: float, noise: float) -> float:
        prior = banded_precision(tau, share)
        root = cholesky_banded(prior + np.array([0 * weights, weights / noise]), check_finite=False)
        given = np.column_stack([pulls, weights]) / noise
        solved = cho_solve_banded((root, False), given, check_finite=False)
        crossed, information = (np.bincount(series, own) for own in (given * (1 - solved[:, 1:])).T)
        seen = information > 1e-12 * information.max()
        fit = squares / noise - given[:, 0] @ solved[:, 0] - (crossed[seen] ** 2 / information[seen]).sum()
        volume = 2 * np.log(root[1] / cholesky_banded(prior, check_finite=False)[1]).sum()
        return fit + volume + len(errors) * np.log(noise) + np.log(information[seen]).sum()

    taus = np.exp(np.interp(TAU_PLACES, (0, 1), np.log(process.tau_range)))
    grid = product(taus, PROCESS_SHARES, NOISE_SHARES if is_noise_free else (1.0,))
    tau, share, noise = min(grid, key=lambda point: deviance(*point))
    beside, diagonal = banded_precision(tau, share)
    precision = sparse.diags_array([beside[1:], diagonal, beside[1:]], offsets=(-1, 0, 1), format="csc")
    return States(index, precision, np.tile(process.series, process.width), process.width), noise
