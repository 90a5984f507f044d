"""Draws of a process: at the fitted occasions, given the readings, and then at any other times."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from tailwright.fitting.case import Draws
from tailwright.models.parts.serial.records import Process
from tailwright.models.parts.serial.weights import AS_GOOD_AS_NORMAL, log_weights

if TYPE_CHECKING:
    from tailwright.models.parts.kalman import StateSpace


def state_space(
    errors: Any, variances: Any, p: Mapping[str, Any], data: Mapping[str, Any], width: int, xp: Any = np
) -> StateSpace:
    """The filter's arguments for one draw `p`, as tensors or as arrays. `data` describe the readings."""
    from tailwright.models.parts.kalman import StateSpace

    if "weights" in p:
        variances = variances / xp.exp(log_weights(p["weights"], xp.minimum(p["nu"], AS_GOOD_AS_NORMAL), xp))
    decay = (data["continues"] * xp.exp(data["steps"] * (-1 / p["tau"])))[None]
    covariance = (p["serial_factor"][:, None] * p["serial_factor"]).sum(axis=2)
    readings = p["depths"], data["channel"], data["censor"]
    return StateSpace(errors, variances, decay, np.eye(width), covariance, *readings, (0,) * width)


def smoothed_draw(
    process: Process, occasion: np.ndarray, space: StateSpace, tau: float, rng: np.random.Generator
) -> np.ndarray:
    """(occasion, response) values, by Durbin and Koopman's smoother: a prior path, and then its expected error."""
    from tailwright.models.parts import kalman
    from tailwright.models.parts.serial.loops import carried

    steps, continues = process.steps()
    decay, space = continues * np.exp(-steps / tau), kalman.completed(space)
    shocks = rng.standard_normal((len(decay), process.width)) @ np.linalg.cholesky(space.correlation).T
    path = carried(decay, np.sqrt(1 - decay**2)[:, None] * shocks)
    made_up = path[occasion, space.channel] + np.sqrt(space.noise) * rng.standard_normal(len(occasion))
    space = space._replace(value=space.value - made_up)
    by_value = kalman.backward(space, kalman.forward(space)[1])[0]
    pulls = -np.bincount(occasion * process.width + space.channel, by_value, path.size).reshape(path.shape)
    from_later = carried(np.r_[0, decay[:0:-1]], pulls[::-1].copy())[::-1]
    return path + (carried(decay, pulls) + from_later - pulls) @ space.correlation


def paths_at(
    process: Process,
    fitted: np.ndarray | None,
    draws: Draws,
    series: np.ndarray,
    time: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """(occasion, response, draw) values that pass through any `fitted` ones, and the occasion of each row given."""
    known = 0 if fitted is None else len(process.time)
    series, time = np.r_[process.series[:known], series], np.r_[process.time[:known], time]
    order = np.lexsort((time, series))
    starts = np.r_[True, (np.diff(series[order]) != 0) | (np.diff(time[order]) != 0)]
    place = np.empty(len(order), int)
    place[order] = np.cumsum(starts) - 1
    series, time = series[order][starts], time[order][starts]
    if fitted is not None and len(time) == known:
        return fitted, place[known:]

    tau, factor, every = draws["tau"], draws["serial_factor"], np.arange(len(time))
    paths, is_new = np.zeros((len(time), process.width, len(tau)), np.float32), ~np.isin(every, place[:known])
    if fitted is not None:
        paths[~is_new] = fitted
    following = np.minimum.accumulate(np.where(is_new, len(time) - 1, every)[::-1])[::-1]
    has_later = ~is_new[following] & (series[following] == series)
    has_earlier = np.diff(series, prepend=-2) == 0
    # Each new value lies on a bridge from the one before it, new or not, to the next fitted one.
    depth = every - np.maximum.accumulate(np.where(is_new & has_earlier, 0, every))
    new = every[is_new][np.argsort(depth[is_new], kind="stable")]
    for own in np.split(new, np.flatnonzero(np.diff(depth[new])) + 1):
        a, b = (
            (exists[own, None] * np.exp(-np.abs(time[own] - time[other])[:, None] / tau))[:, None]
            for exists, other in ((has_earlier, own - 1), (has_later, following[own]))
        )
        shocks = np.einsum("dij,ojd->oid", factor, rng.standard_normal((len(own), process.width, len(tau))))
        total = np.maximum(1 - (a * b) ** 2, 1e-300)
        mean = (a * (1 - b**2) * paths[own - 1] + b * (1 - a**2) * paths[following[own]]) / total
        paths[own] = mean + np.sqrt((1 - a**2) * (1 - b**2) / total) * shocks
    return paths, place[known:]
