"""Where chains start. R-hat can see only the modes that some chain starts in, so the starts lie far apart."""

import numpy as np

from tailwright.checks import Sample
from tailwright.inference.density import Density
from tailwright.inference.internals.nutpie_chains import CHAINS

CANDIDATES = 40
MAX_PARAMETERS_FOR_PRIOR_STARTS = 30
USABLE_DRAWS = 100


def choose_starts(density: Density, earlier: Sample | None, rng: np.random.Generator) -> np.ndarray:
    """A row for each chain, or more to choose among at random. `earlier` is a sample that failed its checks."""
    if earlier and earlier.method == "importance" and earlier.measures["distinct_values"] >= USABLE_DRAWS:
        return _far_apart(earlier.points[0, : 5 * CANDIDATES])
    is_guided = any(value is not None for value in density.compiled.model.rvs_to_initial_values.values())
    if density.standardised:
        near_zero = rng.uniform(-2, 2, (CANDIDATES, density.size))
        if not is_guided:
            return near_zero
        # Such a model's starting values mark a place, away from zero, where it may have a second mode.
        return np.concatenate([near_zero[: CHAINS // 2], _around_initial_point(density, rng)[: CHAINS // 2]])
    if not is_guided and density.size <= MAX_PARAMETERS_FOR_PRIOR_STARTS and density.has_proper_prior:
        # Unlike a jitter of ±1, prior draws are spread out whatever the units.
        return _far_apart(density.best_scattered(10 * CANDIDATES, CANDIDATES, rng).T)
    return _around_initial_point(density, rng)


def _around_initial_point(density: Density, rng: np.random.Generator) -> np.ndarray:
    """Continuous unknowns are jittered, and discrete ones drawn from their priors, less boldly if need be."""
    initial, discrete = density.initial_point(), density.discrete
    for boldness in (1, 0.1, 0.001):
        points = initial + boldness * rng.uniform(-1, 1, (CANDIDATES, density.size)) * ~discrete
        if discrete.any():
            redrawn = discrete & (rng.random(points.shape) < boldness)
            drawn = np.round(density.scatter(CANDIDATES, rng).T)
            points = np.where(redrawn, drawn if density.has_proper_prior else points + drawn, points)
        if (possible := np.isfinite(density.logp(np.ascontiguousarray(points.T)))).sum() >= CHAINS:
            return _far_apart(points[possible])
    return np.tile(initial, (CHAINS, 1))


def _far_apart(candidates: np.ndarray) -> np.ndarray:
    """The first candidate and then, each time, the one that is farthest from those already chosen."""
    spread = candidates.std(axis=0)
    scaled = candidates / np.where(spread > 0, spread, 1)
    chosen, nearest = [0], np.full(len(scaled), np.inf)
    for _ in range(CHAINS - 1):
        nearest = np.minimum(nearest, ((scaled - scaled[chosen[-1]]) ** 2).sum(axis=1))
        chosen.append(int(nearest.argmax()))
    return candidates[chosen]
