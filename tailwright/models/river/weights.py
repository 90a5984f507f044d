"""A Student-t error as a finite mixture of normals."""

import numpy as np
from scipy import special

from tailwright.models.river.system import log_weights, weight_shape

# Far enough down for an outlier of 10,000 sigma. The trapezoid rule on these is good to about 1e-5.
SCORES = np.arange(-24, 4.9, 0.6)


def weight_grid(
    nu: np.ndarray | None, count: int = 1, scores: np.ndarray = SCORES
) -> tuple[np.ndarray, np.ndarray]:
    """Weights and their probabilities, as (nu, node). Normal errors get `count` rows of the weight 1."""
    if nu is None:
        return np.ones((count, 1)), np.ones((count, 1))
    nu = np.reshape(nu, (-1, 1))
    return np.exp(log_weights(scores, nu)), special.softmax(weight_shape(scores, nu), axis=-1)
