"""The time in which a curve's departure runs: half the clock, and half the distance that the curve has travelled.

The departure can then bend fastest where the curve does. The warp is fixed before fitting, from a rough outline of the
readings. One that followed the sigmoid's unknowns would give the posterior a mode for each bend of a real curve.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tailwright.models.growth.outline import TURN, turning_points

MOST_LEGS = 6  # more than this are noise


class Leg(NamedTuple):
    """A clear rise or fall of the running median."""

    change: float
    crossed: np.ndarray  # when it has made 0, 1, ... 10 tenths of the change


def find_legs(time: np.ndarray, smooth: np.ndarray, noise: float) -> list[Leg]:
    turns, legs = turning_points(smooth, max(TURN * np.ptp(smooth), 6 * noise)), []
    for first, last in pairwise(turns if len(turns) <= MOST_LEGS + 1 else []):
        change = smooth[last] - smooth[first]
        done = np.maximum.accumulate((smooth[first : last + 1] - smooth[first]) / change)
        done += 1e-9 * np.arange(len(done))
        legs.append(Leg(change, np.interp(np.linspace(0, 1, 11), done, time[first : last + 1])))
    return legs


def find_warp(time: np.ndarray, legs: list[Leg]) -> np.ndarray:
    """The distance travelled, as a logistic step for each fifth of a leg: rows of centre, width and share."""
    gap, steps = np.ptp(time) / len(np.unique(time)), []
    for change, crossed in legs:
        halves = np.diff(crossed).reshape(-1, 2)
        widths = np.maximum(np.minimum(halves.mean(axis=1), 1.5 * halves.min(axis=1)), gap / 2)
        steps += [(centre, width, abs(change)) for centre, width in zip(crossed[1::2], widths, strict=True)]
    warp = np.array(steps or [(time.mean(), np.ptp(time), 1.0)])
    return warp / [1, 1, warp[:, 2].sum()]


def warped(warp: np.ndarray, time: np.ndarray) -> np.ndarray:
    """From 0 at the first of these times to 1 at the last."""
    centre, width, share = warp.T
    travelled = np.tanh((time[:, None] - centre) / (2 * width)) @ share
    return np.mean([(own - own[0]) / (own[-1] - own[0]) for own in (time, travelled)], axis=0)
