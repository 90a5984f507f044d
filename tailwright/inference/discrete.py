"""Tell a discrete unknown that the data settle from one that the chains cannot move.

A step changes a discrete unknown while the others stay put. If another value needs them to change as well, no chain
ever reaches it. So each value that was never left is changed, and the continuous unknowns are fitted to it afresh.
"""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.optimize import minimize

from tailwright.inference.density import Density
from tailwright.inference.pymc_chains import has_gradient

RIVAL_GAP = 5.0  # in log density: another value that comes this close to the chains' own could hold real mass
PRIOR_DRAWS = 32
MAX_ITERATIONS = 100


def unvisited_rivals(density: Density, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Probable (parameter, point) values of the discrete unknowns that never moved in (chain, draw, parameter)."""
    unmoved = np.flatnonzero(density.discrete & (np.ptp(points, axis=(0, 1)) == 0))
    if not len(unmoved):
        return np.empty((density.size, 0))
    last, climb = points[0, -1], _climber(density, points.std(axis=(0, 1)))
    own, best = climb(last)
    others = [own.copy() for _ in range(PRIOR_DRAWS)]
    for other, drawn in zip(others, density.scatter(PRIOR_DRAWS, rng).T, strict=True):
        other[unmoved] = np.round(drawn[unmoved])
    rivals = []
    for other in (*np.unique(others, axis=0), *_neighbours(own, unmoved)):
        if (other != own).any():
            reached, logp = climb(other)
            if logp > best - RIVAL_GAP:
                rivals.append(reached)
    return np.reshape(rivals, (-1, density.size)).T


def _neighbours(point: np.ndarray, positions: np.ndarray) -> Iterator[np.ndarray]:
    for position in positions:
        for step in (-1, 1):
            neighbour = point.copy()
            neighbour[position] += step
            yield neighbour


def _climber(density: Density, spread: np.ndarray) -> Callable[[np.ndarray], tuple[np.ndarray, float]]:
    """A function that moves a point's continuous unknowns to their mode, and gives the log density there."""
    model, free = density.with_data(), ~density.discrete
    with_gradient = has_gradient(model)
    outputs = [model.logp(), model.dlogp()] if with_gradient else [model.logp()]
    evaluate = model.compile_fn(
        outputs, inputs=density.compiled.values, point_fn=False, on_unused_input="ignore"
    )

    def climb(start: np.ndarray) -> tuple[np.ndarray, float]:
        point = start.copy()

        def loss(steps: np.ndarray) -> Any:
            point[free] = start[free] + steps * spread[free]
            logp, *gradient = evaluate(*(part[0] for part in density.split(point[:, None])))
            return (-logp, -gradient[0] * spread[free]) if with_gradient else -logp

        steps = np.zeros(free.sum())
        with warnings.catch_warnings(action="ignore"):
            try:
                if free.any() and np.isfinite(density.logp(start[:, None])[0]):
                    options = {"maxiter": MAX_ITERATIONS}
                    steps = minimize(loss, steps, jac=with_gradient, method="L-BFGS-B", options=options).x
                point[free] = start[free] + steps * spread[free]
                return point, float(density.logp(point[:, None])[0])
            except IndexError:  # a value beyond the unknown's range was used as an index
                return start, -np.inf

    return climb
