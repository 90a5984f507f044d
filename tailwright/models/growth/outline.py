"""A curve's shape, read from its posterior median."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

GROWING = (
    "sigmoid",
    "still rising",
    "declining",
    "two phases",
    "growth, lysis and regrowth",
    "kill then regrowth",
)
SHAPES = (*GROWING, "decline without growth", "no growth")
TURN = 0.2  # of the curve's range: a smaller rise or fall is no part of its shape
PHASE = 0.2  # of a rise: the least that each of two phases must contribute
PAUSE = 0.1  # of the run: the shortest pause between two phases
SLOWER = 3.0  # how many times slower the curve climbs in a pause than before and after it

type Stretch = tuple[int, int]  # its first and last places among the times


@dataclass(frozen=True)
class Outline:
    """`phases` are the stretches of growth. A rise that pauses is two of them."""

    shape: str  # "sigmoid" for any single rise, levelled off or not
    phases: list[Stretch]
    falls: list[Stretch]


def find_outline(time: np.ndarray, curve: np.ndarray, least: float) -> Outline:
    """`least` is the smallest change that stands clear of the noise."""
    stretches = list(pairwise(turning_points(curve, max(least, TURN * np.ptp(curve)))))
    rises = [(first, last) for first, last in stretches if curve[last] > curve[first]]
    falls = [stretch for stretch in stretches if stretch not in rises]
    if not rises:
        return Outline("decline without growth" if falls else "no growth", [], falls)
    phases = [phase for rise in rises for phase in _phases(time, curve, rise, least)]
    if not falls:
        shape = "sigmoid" if len(phases) == 1 else "two phases"
    elif falls[0] < rises[0]:
        shape = "kill then regrowth"
    else:
        shape = "declining" if len(rises) == 1 else "growth, lysis and regrowth"
    return Outline(shape, phases, falls)


def turning_points(curve: np.ndarray, change: float) -> list[int]:
    """The troughs and peaks between which the curve moves by more than `change`."""
    levels, turns = curve.tolist(), []
    trough = peak = direction = 0
    for place, level in enumerate(levels):
        peak = place if level > levels[peak] else peak
        trough = place if level < levels[trough] else trough
        if direction <= 0 and level - levels[trough] > change:
            turns.append(trough)
            direction, peak = 1, place
        elif direction >= 0 and levels[peak] - level > change:
            turns.append(peak)
            direction, trough = -1, place
    return [*turns, peak if direction > 0 else trough] if turns else []


def _phases(time: np.ndarray, curve: np.ndarray, rise: Stretch, least: float) -> list[Stretch]:
    """The rise itself or, if it pauses, its parts before and after the middle of the pause."""
    first, last = rise
    climbed = np.maximum.accumulate(curve[first : last + 1] - curve[first])
    if PHASE * climbed[-1] <= least:
        return [rise]
    shares = np.arange(1, 20) / 20
    crossed = np.interp(
        shares, climbed / climbed[-1] + 1e-9 * np.arange(len(climbed)), time[first : last + 1]
    )
    waits = crossed[2:] - crossed[:-2]  # the time taken to climb each tenth of the rise
    candidates = np.flatnonzero((shares[1:-1] >= PHASE) & (shares[1:-1] <= 1 - PHASE))
    slowest = candidates[waits[candidates].argmax()]
    before, after = waits[: slowest - 1].min(), waits[slowest + 2 :].min()
    if waits[slowest] <= max(PAUSE * (time[-1] - time[0]), SLOWER * before, SLOWER * after):
        return [rise]
    middle = int(np.searchsorted(time, crossed[[slowest, slowest + 2]].mean()))
    return [(first, middle), (middle, last)]
