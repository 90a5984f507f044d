"""The errors of results and the effects of samples: normal, or Student-t as a scale mixture of normals.

Given its weight an error is normal, and `kalman.observe` has its likelihood. NUTS samples the weights, and all else
sums over a grid of them.
"""

from typing import Any

import numpy as np
from scipy import special

from tailwright.fitting.case import Draws
from tailwright.models.parts.serial.weights import log_density_of_scores, log_weights

# Fixed: it would hang on whether one or two samples were wild, which chains are slow to settle.
SAMPLE_NU = 3.0
# Far enough down for an outlier of 10,000 sigma. The trapezoid rule on these is good to about 1e-5.
SCORES = np.arange(-24, 4.9, 0.6)


def weight_grid(nu: Any, count: int = 1, scores: np.ndarray = SCORES) -> tuple[np.ndarray, np.ndarray]:
    """Weights and their probabilities, as (nu, node). With no `nu` there are `count` rows of the weight 1."""
    if nu is None:
        return np.ones((count, 1)), np.ones((count, 1))
    nu = np.reshape(nu, (-1, 1))
    return np.exp(log_weights(scores, nu)), special.softmax(log_density_of_scores(scores, nu), axis=-1)


def sample_nu(draws: Draws) -> float | None:
    """None if samples have no effects, or normal ones."""
    return SAMPLE_NU if "nu" in draws and "sample_sd" in draws else None


def new_errors(
    draws: Draws, channel: np.ndarray, rng: np.random.Generator, name: str = "sigma"
) -> np.ndarray:
    """(row, draw) errors of new results or, for "sample_sd", the effects of new samples."""
    scale = draws[name].T[channel]
    if "nu" not in draws:
        return scale * rng.normal(size=scale.shape)
    return scale * rng.standard_t(draws["nu"].T[channel % 2] if name == "sigma" else SAMPLE_NU, scale.shape)


def exceedance(draws: Draws, k: int, distance: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Each draw's chance that a normal signal, an outflow sample's effect and an error add up to over `distance`."""
    weights, masses = weight_grid(draws["nu"][:, 1] if "nu" in draws else None)
    variances = variance[:, None] + draws["sigma"][:, 2 * k + 1, None] ** 2 / weights
    shared = draws["sample_sd"][:, 2 * k + 1, None] ** 2 if "sample_sd" in draws else 0
    [sample_weights], [sample_masses] = weight_grid(sample_nu(draws), scores=SCORES[23::2])
    chance = np.zeros(len(distance))
    for weight, mass in zip(sample_weights, sample_masses, strict=True):
        above = special.ndtr(-distance[:, None] / np.sqrt(variances + shared / weight))
        chance += mass * (masses * above).sum(axis=1)
    return chance
