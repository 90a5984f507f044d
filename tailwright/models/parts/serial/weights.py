"""A Student-t error as a normal one over the root of a Gamma(nu/2, nu/2) weight, which a Kalman filter can take.

`xp` is `pytensor.tensor` when a graph is built, and NumPy afterwards.
"""

from typing import Any

import numpy as np

# For nu. Far beyond it the weights' density is rounding error, which can trap a chain.
AS_GOOD_AS_NORMAL = 1e6


def log_weights(scores: Any, nu: Any, xp: Any = np) -> Any:
    """From scores, which are nearly standard normal."""
    return scores * xp.sqrt(2 / nu) - 1 / nu


def log_density_of_scores(scores: Any, nu: Any, xp: Any = np) -> Any:
    """Up to a constant."""
    logs = log_weights(scores, nu, xp)
    return nu / 2 * (logs - xp.exp(logs))
