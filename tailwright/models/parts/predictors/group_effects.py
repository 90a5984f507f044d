"""How group effects are distributed, and how they reach the rows.

A group's effects are a Cholesky factor times a `white` vector, which is standard normal or, given `nu`, standard
multivariate t. Vectors and matrices here are indexed by effect. Their entries may be tensors or arrays, so that
the graph, predictions and marginal likelihoods all use the same arithmetic.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np


def white_prior(
    earlier: Sequence[Any], nu: Any, mu: Any = 0.0, scale: Any = 1.0
) -> tuple[Any, dict[str, Any]]:
    """The PyMC distribution, and its parameters, of mu + scale × an entry of `white`, given the `earlier` entries."""
    import pymc as pm

    if nu is None:
        return pm.Normal, {"mu": mu, "sigma": scale}
    stretch = pm.math.sqrt((nu + sum(entry**2 for entry in earlier)) / (nu + len(earlier)))
    return pm.StudentT, {"nu": nu + len(earlier), "mu": mu, "sigma": scale * stretch}


def white_draws(normal: np.ndarray, nu: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """Draws of `white` as (..., draw, effect), from standard normal ones."""
    return normal if nu is None else normal / np.sqrt(rng.chisquare(nu, normal.shape[:-1]) / nu)[..., None]


def correlated(cholesky_factor: Any, white: Any) -> list[Any]:
    return [sum(cholesky_factor[i][j] * white[j] for j in range(i + 1)) for i in range(len(white))]


def add_to_rows(total: Any, names: Sequence[str], effects: Any, index: Any, values: Any) -> Any:
    """Add each row's own group's effects, times the row's `values`, to a linear predictor."""
    for j, name in enumerate(names):
        total = total + (effects[j][index] if name == "Intercept" else effects[j][index] * values[j])
    return total
