"""How one read's error carries over to the next. The graph and the simulator both take it from here.

A read follows the last sound read before it: one that is neither saturated nor a spike. Following a wild
reading would teach the model that errors do not persist, and its intervals would be too narrow.
"""

from types import ModuleType
from typing import Any

import numpy as np

from tailwright.fitting.case import Draws
from tailwright.models.growth.outline import noise_level, running_median

MOST_PASSES = 5


def one_step_ahead(error: Any, gap: Any, sigma: Any, tau: Any, library: ModuleType = np) -> tuple[Any, Any]:
    """The location and scale of an error, given the one a `gap` earlier. `library` is NumPy or pytensor.tensor."""
    carried = library.exp(gap * (-1 / tau))
    return carried * error, sigma * library.sqrt(1 - carried**2)


def rough_noise(reading: np.ndarray, saturated: np.ndarray, floor: float) -> float:
    return max(noise_level(reading[~saturated]), floor / 2)


def find_spikes(reading: np.ndarray, noise: float | np.ndarray) -> np.ndarray:
    """The readings that stand far from their nearest neighbours, along the first axis."""
    departure = np.abs(reading - running_median(reading, most_reach=2))
    return departure > np.maximum(6 * noise, np.sort(departure, axis=0)[int(0.85 * len(reading)) - 1])


def links(time: np.ndarray, exact_time: np.ndarray, sound: np.ndarray, run: float) -> tuple[np.ndarray, ...]:
    """For each read, the last sound read before it and the time since then. Places count among `exact_time`."""
    earlier = np.searchsorted(exact_time[sound], time)
    previous = np.concatenate([[0], sound])[earlier]
    # A first read has nothing to follow: an enormous gap makes its correlation zero.
    gap = np.where(earlier == 0, 1e6 * run, time - exact_time[previous])
    return previous.astype(np.int32), gap


def innovations(draws: Draws, size: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Independent errors of scale 1."""
    return rng.standard_t(draws["nu"], size) if "nu" in draws else rng.standard_normal(size)


def simulate(
    time: np.ndarray, curve: np.ndarray, limit: np.ndarray, floor: float, draws: Draws, fresh: np.ndarray
) -> np.ndarray:
    """Readings about a curve of (read, draw), which saturate at `limit` and have the innovations `fresh`.

    Whether a reading is a spike depends on later ones too. So the series is first drawn with independent
    errors, and then again from the same innovations until its spikes are those that it was drawn with.
    """
    readings = np.minimum(curve + draws["sigma"] * fresh, limit[:, None])
    spikes = np.ones(curve.shape, bool)
    for _ in range(MOST_PASSES if "tau" in draws else 0):
        noise = np.array([rough_noise(series, series >= limit, floor) for series in readings.T])
        if np.array_equal(found := find_spikes(readings, noise), spikes):
            break
        spikes, last_error, last_time = found, np.zeros(len(noise)), np.full(len(noise), -np.inf)
        for read, now in enumerate(time):
            shift, scale = one_step_ahead(last_error, now - last_time, draws["sigma"], draws["tau"])
            error = shift + scale * fresh[read]
            readings[read] = np.minimum(curve[read] + error, limit[read])
            sound = ~spikes[read] & (readings[read] < limit[read])
            last_error, last_time = np.where(sound, error, last_error), np.where(sound, now, last_time)
    return readings
