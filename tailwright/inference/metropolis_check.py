"""Evidence about resampled draws that does not come from their weights.

A proposal that has collapsed to a point gives equal weights, and so a perfect effective size and Pareto k.
"""

import numpy as np

from tailwright.inference.weights import LogDensity, Points

PROBES = 500


def measure_draws(logp: LogDensity, draws: Points, rng: np.random.Generator) -> dict[str, float]:
    """Measures for the checks. The draws must be in random order."""
    ordered = np.sort(draws.values, axis=1)
    distinct = 1 + (ordered[:, 1:] != ordered[:, :-1]).sum(axis=1)
    change = _changes_under_steps(logp, draws, rng)
    # A Metropolis step leaves the posterior as it is. Narrow draws drift downhill, and misplaced ones uphill.
    drift = (change * np.exp(np.minimum(change, 0))).mean(axis=0)
    return {
        "distinct_values": float(distinct.min()),
        "drift": float(abs(drift.mean()) * np.sqrt(len(drift)) / (drift.std() + 1e-300)),
        # About 1 for a normal posterior and more for others, but near 0 if the draws fill only a part of it.
        "fall": float(-change.mean()),
    }


def _changes_under_steps(logp: LogDensity, draws: Points, rng: np.random.Generator) -> np.ndarray:
    """The changes in log density for steps about as long as the draws' spread: a row forward and a row back."""
    size, count = draws.values.shape
    pairs = PROBES // 2
    one, another = (draws.values[:, chosen] for chosen in rng.integers(count, size=(2, pairs)))
    steps = (one - another) * rng.uniform(0.3, 1.5, pairs) / np.sqrt(size)
    starts = draws.values[:, :pairs]
    reached = logp(np.hstack([starts + steps, starts - steps])).reshape(2, pairs)
    return np.maximum(reached - draws.logp[:pairs], -50)
