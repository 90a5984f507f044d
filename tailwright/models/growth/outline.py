"""A curve's outline, read from its running median before any model is fitted."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

MIN_READS = 5
DECLINE = 0.25  # of the rise: a smaller fall is left to the error model
PLATEAU = 0.08  # of the rise: reads this near the peak still belong to the plateau
PHASE = 0.2  # of the rise: the least that each of two phases must contribute
PAUSE = 0.12  # of the run: the shortest pause between two phases
CLEAR = 4.0  # noise SDs that a feature must exceed


def find_turn(
    time: np.ndarray, reading: np.ndarray, smooth: np.ndarray, signal: float, noise: float
) -> tuple[str, int]:
    """Return "declining", "two phases" or "", and the number of reads that one sigmoid describes."""
    peak = int(smooth.argmax())
    rise = smooth[peak] - smooth[0]
    # Wells drift by a few per cent of a strong signal, however little they scatter from read to read.
    least = max(CLEAR * noise, min(0.05 * signal, 25 * noise))
    if rise <= 2 * least:
        return "", len(time)
    # Noise grows with the signal, so judge a fall against the scatter after the peak too.
    scatter = noise_level(reading[max(peak - 2, 0) :])
    if smooth[peak] - smooth[-1] > max(DECLINE * rise, least, CLEAR * scatter):
        plateau = np.flatnonzero(smooth >= smooth[peak] - PLATEAU * rise)
        return "declining", max(int(plateau[-1]) + 1, MIN_READS)
    if PHASE * rise > least:
        stop = _end_of_pause(time[: peak + 1], (smooth[: peak + 1] - smooth[0]) / rise, time[-1] - time[0])
        if stop >= MIN_READS:
            return "two phases", stop
    return "", len(time)


def running_median(values: np.ndarray, most_reach: int = 25) -> np.ndarray:
    """Along the first axis, medians over about a seventh of the reads, in windows that narrow toward the ends."""
    count = len(values)
    reach = min(max(count // 14, 1 if count < 15 else 2), most_reach)
    smooth = np.empty(values.shape)
    smooth[reach:-reach] = np.sort(sliding_window_view(values, 2 * reach + 1, axis=0))[..., reach]
    for source, result in ((values, smooth), (values[::-1], smooth[::-1])):
        if reach == 1:  # Tukey's rule: the end may follow a trend that its neighbours confirm
            result[0] = np.sort([source[0], result[1], 3 * result[1] - 2 * result[2]], axis=0)[1]
        else:
            for position in range(reach):
                narrow = max(position, 2)
                result[position] = np.sort(source[: 2 * narrow + 1], axis=0)[narrow]
    return smooth


def noise_level(values: np.ndarray) -> Any:
    """The noise SD from the smaller second differences, which a smooth trend and wild reads barely move."""
    if len(values) < 3:
        return 0.0
    bends = np.sort(np.abs(values[2:] - 2 * values[1:-1] + values[:-2]), axis=0)
    # With few reads most second differences span the rise, so only the smallest show the noise.
    rank = len(bends) // 2 if len(bends) > 10 else (len(bends) - 1) // 4
    return bends[rank] / (0.6745 * np.sqrt(6))


def _end_of_pause(time: np.ndarray, progress: np.ndarray, run: float) -> int:
    """The number of reads up to the end of a pause between two rises, or 0 if there is none."""
    ceiling = np.maximum.accumulate(progress)
    levels = np.arange(1, 20) / 20
    crossed = np.interp(levels, ceiling + 1e-9 * np.arange(len(time)), time)
    waits = crossed[2:] - crossed[:-2]  # the time taken to climb each tenth of the rise
    candidates = np.flatnonzero((levels[1:-1] >= PHASE) & (levels[1:-1] <= 1 - PHASE))
    slowest = candidates[waits[candidates].argmax()]
    before, after = waits[: slowest - 1].min(), waits[slowest + 2 :].min()
    start, end = np.searchsorted(time, crossed[[slowest, slowest + 2]])
    is_pause = waits[slowest] > max(PAUSE * run, 4 * before, 4 * after, 3 * np.median(waits))
    return int(end) if is_pause and end - start >= 3 else 0
