"""A curve's outline, read from its running median before any model is fitted."""

from dataclasses import dataclass

import numpy as np

MIN_READS = 5
DECLINE = 0.25  # of the rise: a smaller fall is left to the error model
PLATEAU = 0.08  # of the rise: reads this near the peak still belong to the plateau
PHASE = 0.2  # of the rise: the least that each of two phases must contribute
PAUSE = 0.12  # of the run: the shortest pause between two phases
CLEAR = 4.0  # noise SDs that a feature must exceed


@dataclass(frozen=True)
class Outline:
    smooth: np.ndarray
    rise: float  # from the first read to the peak
    turn: str  # "declining", "two phases" or ""
    stop: int  # a single sigmoid describes the reads before this one


def trace_outline(time: np.ndarray, reading: np.ndarray) -> Outline:
    smooth = running_median(reading)
    peak = int(smooth.argmax())
    rise = float(smooth[peak] - smooth[0])
    noise = noise_level(reading)
    if rise > CLEAR * noise:
        # Noise grows with the signal, so judge a fall against the scatter after the peak.
        late_noise = max(noise, noise_level(reading[max(peak - 2, 0) :]))
        declines = smooth[peak] - smooth[-1] > max(DECLINE * rise, CLEAR * late_noise)
        if PHASE * rise > CLEAR * noise and not declines:
            stop = _end_of_pause(time[: peak + 1], (smooth[: peak + 1] - smooth[0]) / rise, np.ptp(time))
            if stop >= MIN_READS:
                return Outline(smooth, rise, "two phases", stop)
        if declines:
            stop = int(np.flatnonzero(smooth >= smooth[peak] - PLATEAU * rise)[-1]) + 1
            return Outline(smooth, rise, "declining", max(stop, MIN_READS))
    return Outline(smooth, rise, "", len(reading))


def running_median(values: np.ndarray) -> np.ndarray:
    """Medians over about a seventh of the reads, in windows that are mirrored at the ends."""
    count = len(values)
    reach = min(max(count // 14, 1), 25)
    index = np.abs(np.arange(count)[:, None] + np.arange(-reach, reach + 1))
    index = np.minimum(index, 2 * (count - 1) - index)
    if reach == 1:  # a mirrored window of three would only ever return the neighbour
        index[0], index[-1] = index[1], index[-2]
    smooth = np.sort(values[index], axis=1)[:, reach]
    # Let each end follow a trend that the reads next to it confirm.
    for end, inward in ((0, 1), (count - 1, -1)):
        near, far = smooth[end + inward], smooth[end + 2 * inward]
        if reach == 1:
            smooth[end] = sorted((values[end], near, 3 * near - 2 * far))[1]
    return smooth


def noise_level(values: np.ndarray) -> float:
    """The noise SD from the smaller second differences, which a smooth trend and wild reads barely move."""
    if len(values) < 3:
        return 0.0
    bends = np.sort(np.abs(values[2:] - 2 * values[1:-1] + values[:-2]))
    # With few reads most second differences span the rise, so only the smallest shows the noise.
    rank = len(bends) // 2 if len(bends) > 10 else (len(bends) - 1) // 4
    return float(bends[rank] / (0.6745 * np.sqrt(6)))


def _end_of_pause(time: np.ndarray, progress: np.ndarray, span: float) -> int:
    """The number of reads up to the end of a pause between two rises, or 0 if there is none."""
    ceiling = np.maximum.accumulate(progress)
    levels = np.arange(1, 20) / 20
    crossed = np.interp(levels, ceiling + 1e-9 * np.arange(len(time)), time)
    waits = crossed[2:] - crossed[:-2]  # the time taken to climb each tenth of the rise
    candidates = np.flatnonzero((levels[1:-1] >= PHASE) & (levels[1:-1] <= 1 - PHASE))
    slowest = candidates[waits[candidates].argmax()]
    before, after = waits[: slowest - 1].min(), waits[slowest + 2 :].min()
    start, end = np.searchsorted(time, crossed[[slowest, slowest + 2]])
    if waits[slowest] > max(PAUSE * span, 4 * before, 4 * after) and end - start >= 3:
        return int(end)
    return 0
