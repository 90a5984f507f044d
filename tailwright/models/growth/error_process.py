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
    return max(float(noise_level(reading[~saturated])), floor / 2)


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
    unsettled = np.arange(curve.shape[1] if "tau" in draws else 0)
    for _ in range(MOST_PASSES):
        found = _spikes_of_each(readings[:, unsettled], limit, floor)
        changed = (found != spikes[:, unsettled]).any(axis=0)
        spikes[:, unsettled] = found
        if not len(unsettled := unsettled[changed]):
            break
        sigma, tau = draws["sigma"][unsettled], draws["tau"][unsettled]
        last_error, last_time = np.zeros(len(tau)), np.full(len(tau), -np.inf)
        for read, now in enumerate(time):
            shift, scale = one_step_ahead(last_error, now - last_time, sigma, tau)
            error = shift + scale * fresh[read, unsettled]
            readings[read, unsettled] = new = np.minimum(curve[read, unsettled] + error, limit[read])
            sound = ~spikes[read, unsettled] & (new < limit[read])
            last_error, last_time = np.where(sound, error, last_error), np.where(sound, now, last_time)
    return readings


def _spikes_of_each(readings: np.ndarray, limit: np.ndarray, floor: float) -> np.ndarray:
    saturated, noise = readings >= limit[:, None], np.maximum(noise_level(readings), floor / 2)
    for series in np.flatnonzero(saturated.any(axis=0)):
        noise[series] = rough_noise(readings[:, series], saturated[:, series], floor)
    return find_spikes(readings, noise)
