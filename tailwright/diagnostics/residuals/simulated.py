"""Tests that compare a statistic of the data with the same statistic of each simulation."""

import numpy as np
from scipy import special

from tailwright.diagnostics.residuals.distribution import dispersion_outcome
from tailwright.diagnostics.residuals.outcome import Outcome, two_sided

BLOCK_ROWS = 200  # few enough to stay in cache


def simulation_p_value(observed: float, simulated: np.ndarray) -> float:
    """Twice the smaller tail."""
    count, spread = len(simulated), simulated.std(ddof=1)
    p_value = two_sided(np.mean(simulated <= observed), np.mean(simulated >= observed))
    if p_value or not spread:
        return p_value
    # Just beyond every simulation is not p = 0. A t tail tells that from far beyond them.
    distance = abs(observed - simulated.mean()) / (spread * np.sqrt(1 + 1 / count))
    return float(min(2 * special.stdtr(count - 1, -distance), 2 / (count + 1)))


def _ratio(observed: float, expected: float) -> float:
    return float(observed / expected) if expected else np.copysign(np.inf, observed) if observed else 1.0


def dispersion(observed: np.ndarray, simulated: np.ndarray, predicted: np.ndarray) -> Outcome:
    # Centred on the first simulation's mean error, sums of squares lose no digits to a biased prediction.
    centre = predicted + (simulated[:, 0] - predicted).mean()
    sums, squares = np.zeros((2, simulated.shape[1]))
    for start in range(0, len(observed), BLOCK_ROWS):
        errors = simulated[start : start + BLOCK_ROWS] - centre[start : start + BLOCK_ROWS, None]
        sums += errors.sum(axis=0)
        squares += np.einsum("ij,ij->j", errors, errors)
    variances = squares / len(observed) - (sums / len(observed)) ** 2
    variance = float((observed - predicted).var())
    return dispersion_outcome(_ratio(variance, variances.mean()), simulation_p_value(variance, variances))


def zeros(observed: np.ndarray, simulated_counts: np.ndarray) -> Outcome:
    found, expected = int(np.count_nonzero(observed == 0)), simulated_counts.mean()
    ratio, meaning = _ratio(found, expected), f"{found:,} zeros, where {expected:,.1f} are expected"
    p_value = simulation_p_value(found, simulated_counts)
    return Outcome("zeros", ratio, p_value, ratio, 1 / 1.05 < ratio < 1.05, meaning)


def any_statistic(name: str, observed: float, simulated: np.ndarray) -> Outcome:
    ratio = _ratio(observed, simulated.mean())
    meaning = f"{observed:.4g}, where {simulated.mean():.4g} is expected"
    # Only the user knows what is slight on this scale.
    return Outcome(name, ratio, simulation_p_value(observed, simulated), ratio, False, meaning)
