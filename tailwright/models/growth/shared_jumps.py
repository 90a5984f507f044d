"""Find the reads at which many wells of a plate jump together. That is the reader or the handling, and not growth."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from statistics import median

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tailwright.models.growth.running_median import noise_level
from tailwright.models.growth.scales import SmoothedCurve
from tailwright.naming import join_words

FEWEST_READS = 15  # with fewer, growth itself comes in jumps
FEWEST_WELLS, SHARE = 6, 0.3  # of a plate's wells, which must jump the same way
SMALLEST, LARGEST = 0.02, 0.5  # of a well's range
LASTING = (
    0.1  # of a well's range: a smaller step can be neither a phase nor a slope, and is left to the noise
)
REACH = 3  # the reads on each side that show the trend


def without_shared_jumps(
    curves: Sequence[SmoothedCurve], plates: Sequence[Hashable], resolution: float
) -> list[SmoothedCurve]:
    """A well that shares a jump has a note. If the jump is large and lasts, it is taken out of the later readings."""
    sizes = Counter(plates)
    jumps = [
        _jumps(curve, resolution) if sizes[plate] >= FEWEST_WELLS else {}
        for curve, plate in zip(curves, plates, strict=True)
    ]
    counts = Counter((plate, *jump) for plate, own in zip(plates, jumps, strict=True) for jump in own)
    result = []
    for curve, plate, own in zip(curves, plates, jumps, strict=True):
        least = max(FEWEST_WELLS, SHARE * sizes[plate])
        if shared := [(time, size) for (time, up), size in own.items() if counts[plate, time, up] >= least]:
            curve = curve.noting(
                f"Many wells of the plate jump together at time {_times(shared)}, which points to the reader "
                "or the handling."
            )
        if steps := [(time, size) for time, size in shared if abs(size) > LASTING * curve.extent]:
            reading = curve.reading - sum(size * (curve.time >= time) for time, size in steps)
            note = f"The step at time {_times(steps)} was taken out of the later readings."
            curve = replace(curve, reading=reading).noting(note)
        result.append(curve)
    return result


def _times(jumps: Sequence[tuple[float, float]]) -> str:
    return join_words([f"{time:.4g}" for time, _ in jumps], most=4)


def _jumps(curve: SmoothedCurve, resolution: float) -> dict[tuple[float, bool], float]:
    """By its time and whether it is upward, the part of each jump that the next reads keep."""
    gaps, reading = np.diff(curve.time), curve.reading
    if len(reading) < FEWEST_READS or not gaps.all():
        return {}
    slopes = sliding_window_view(np.diff(reading) / gaps, 2 * REACH - 1)
    places = np.arange(len(slopes)) + REACH  # of the read after each gap
    others = np.sort(np.delete(slopes, REACH - 1, axis=1), axis=1)
    trend, own_gaps = others[:, REACH - 2 : REACH].mean(axis=1), gaps[places - 1]
    excess = (slopes[:, REACH - 1] - trend) * own_gaps
    nearest_rival = (np.where(excess > 0, others[:, -1], others[:, 0]) - trend) * own_gaps
    least = max(SMALLEST * curve.extent, 1.5 * noise_level(reading), 3 * resolution)
    stands_out = np.abs(excess) > np.maximum(least, np.abs(nearest_rival))
    # Far steeper than the trend, too, since a fast rise in few reads also has one step that is the largest.
    is_jump = (
        stands_out
        & (np.abs(excess) > 2 * np.abs(trend) * own_gaps)
        & (np.abs(excess) < LARGEST * curve.extent)
    )
    found = {}
    for jump in np.flatnonzero(is_jump):
        place, size, slope = places[jump], excess[jump], trend[jump]
        near = slice(place - REACH, place + REACH)
        level = reading[near] - slope * curve.time[near]
        if not (curve.saturated[near] | curve.nondetect[near]).any():
            kept = median(level[REACH:]) - median(level[:REACH])
            # Among readings that swing as widely, a step may be only the start of another swing.
            kept *= abs(size) > 2 * np.ptp(others[jump]) * own_gaps[jump]
            found[float(curve.time[place]), bool(size > 0)] = float(np.clip(kept, min(size, 0), max(size, 0)))
    return found
