"""How large errors are, and how they carry over about a strict curve. The graph and the simulator share this.

A read follows the last sound read before it: one that is not censored, a replicate or a spike. Following a wild
reading would teach the model that errors do not persist, and its intervals would be too narrow.
"""

from types import ModuleType
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tailwright.fitting.case import Draws
from tailwright.models.growth.case import GrowthCase
from tailwright.models.growth.running_median import noise_level, running_median

MOST_PASSES = 5
LONGEST_RUN = 8  # of wild readings that can be told from the curve
FAR = 0.1  # of a curve's range


def one_step_ahead(error: Any, gap: Any, sigma: Any, tau: Any, library: ModuleType = np) -> tuple[Any, Any]:
    """The location and scale of an error, given the one a `gap` earlier. `library` is NumPy or pytensor.tensor."""
    carried = library.exp(gap * (-1 / tau))
    return carried * error, sigma * library.sqrt(1 - carried**2)


def rough_noise(reading: np.ndarray, censored: np.ndarray, floor: float) -> float:
    return max(float(noise_level(reading[~censored])), floor / 2)


def find_spikes(reading: np.ndarray, noise: float | np.ndarray) -> np.ndarray:
    """The readings that stand far from their nearest neighbours, along the first axis."""
    departure = np.abs(reading - running_median(reading, most_reach=2))
    return departure > np.maximum(6 * noise, np.sort(departure, axis=0)[int(0.85 * len(reading)) - 1])


def clearly_wild(reading: np.ndarray, noise: float) -> np.ndarray:
    """Spikes, and short runs far from the rest, among many readings. Those at an end may just follow a steep trend."""
    smooth = running_median(reading, most_reach=LONGEST_RUN)
    departure = np.abs(reading - smooth)
    # A sharp peak is also far from the running median, but the readings do not jump to it.
    bends = np.pad(np.abs(np.diff(reading, 2)), LONGEST_RUN + 1)
    has_jumped = sliding_window_view(bends, 2 * LONGEST_RUN + 1).max(axis=1) > 0.8 * departure
    is_far = departure > max(6 * noise, FAR * np.ptp(smooth))
    is_wild = find_spikes(reading, noise) | (is_far & has_jumped)
    for values, found in ((reading[:7], is_wild), (reading[:-8:-1], is_wild[::-1])):
        level = values - np.arange(7) * np.median(np.diff(values))
        found[:2] &= np.abs(level - np.median(level))[:2] > 12 * noise
    return is_wild


def links(time: np.ndarray, exact_time: np.ndarray, sound: np.ndarray, run: float) -> tuple[np.ndarray, ...]:
    """For each read, the last sound read before it and the time since then. Places count among `exact_time`."""
    earlier = np.searchsorted(exact_time[sound], time)
    previous = np.concatenate([[0], sound])[earlier]
    # A first read has nothing to follow: an enormous gap makes its correlation zero.
    gap = np.where(earlier == 0, 1e6 * run, time - exact_time[previous])
    return previous.astype(np.int32), gap


def noise_by_read(level: Any, floor: Any, draws: Draws, library: ModuleType = np) -> Any:
    """The errors' scale at each read. A share of their variance follows `level`, whose mean square is 1."""
    if "level_share" not in draws:
        return draws["sigma"]
    share = draws["level_share"]
    return floor + (draws["sigma"] - floor) * library.sqrt(1 + share * (level**2 - 1))


def is_replicated(time: np.ndarray) -> np.ndarray:
    """Reads that share their time are of different packs or tubes, so their errors follow none and lead none."""
    tied = np.diff(time) == 0
    return np.append(tied, False) | np.append(False, tied)


def innovations(draws: Draws, size: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Independent errors of scale 1."""
    return rng.standard_t(draws["nu"], size) if "nu" in draws else rng.standard_normal(size)


def simulate(
    case: GrowthCase, curve: np.ndarray, limits: np.ndarray, draws: Draws, fresh: np.ndarray
) -> np.ndarray:
    """Readings about a curve of (read, draw), which stop at their two `limits` and have the innovations `fresh`.

    Whether a reading is a spike depends on later ones too. So the series is first drawn with independent
    errors, and then again from the same innovations until its spikes are those that it was drawn with.
    """
    time, (lowest, highest) = case.time[case.fitted], limits[..., None]
    noise = np.broadcast_to(noise_by_read(case.levels_at(time), case.floor, draws), curve.shape)
    readings = np.clip(curve + noise * fresh, lowest, highest)
    spikes, replicated = np.ones(curve.shape, bool), is_replicated(time)
    unsettled = np.arange(curve.shape[1] if "tau" in draws else 0)
    for _ in range(MOST_PASSES):
        own = readings[:, unsettled]
        found = _spikes_of_each(own, (own <= lowest) | (own >= highest), case.floor)
        changed = (found != spikes[:, unsettled]).any(axis=0)
        spikes[:, unsettled] = found
        if not len(unsettled := unsettled[changed]):
            break
        tau, own = draws["tau"][unsettled], np.empty((len(time), len(unsettled)))
        means, scales, errors, wild = (values[:, unsettled] for values in (curve, noise, fresh, spikes))
        last_error, last_time = np.zeros(len(tau)), np.full(len(tau), -np.inf)
        for read, now in enumerate(time):
            error = errors[read]
            if not replicated[read]:
                shift, scale = one_step_ahead(last_error, now - last_time, 1.0, tau)
                error = shift + scale * error
            own[read] = new = means[read] + scales[read] * error
            sound = ~(wild[read] | replicated[read]) & (lowest[read] < new) & (new < highest[read])
            last_error, last_time = np.where(sound, error, last_error), np.where(sound, now, last_time)
        readings[:, unsettled] = np.clip(own, lowest, highest)
    return readings


def _spikes_of_each(readings: np.ndarray, censored: np.ndarray, floor: float) -> np.ndarray:
    noise = np.maximum(noise_level(readings), floor / 2)
    for series in np.flatnonzero(censored.any(axis=0)):
        noise[series] = rough_noise(readings[:, series], censored[:, series], floor)
    return find_spikes(readings, noise)
