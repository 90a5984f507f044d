"""Find the reads at which many wells of a plate jump together. That is the reader or the handling, and not growth."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tailwright.models.growth.running_median import noise_level
from tailwright.models.growth.scales import SmoothedCurve
from tailwright.naming import join_words

FEWEST_READS = 15  # with fewer, growth itself comes in jumps
FEWEST_WELLS, SHARE = 6, 0.25  # of a plate's wells, which must jump the same way
SMALLEST, LARGEST = 0.03, 0.5  # of a well's range
REACH = 3  # the reads on each side that show the trend


def without_shared_jumps(
    curves: Sequence[SmoothedCurve], plates: Sequence[Hashable], resolution: float
) -> list[SmoothedCurve]:
    """A well that shares a jump has a note, and loses as much of it as lasts."""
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
            lasting = sum(size * (curve.time >= time) for time, size in shared)
            times = join_words([f"{time:.4g}" for time, _ in shared])
            curve = replace(curve, reading=curve.reading - lasting).noting(
                f"Many wells of the plate jump together at time {times}, which points to the reader or the "
                "handling. That jump was taken out of the later readings."
            )
        result.append(curve)
    return result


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
    least = max(SMALLEST * curve.extent, 3 * noise_level(reading), 3 * resolution)
    stands_out = np.abs(excess) > np.maximum(least, 2 * np.abs(nearest_rival))
    # Steeper than twice the trend, too, since a fast rise in few reads also has one step that is the largest.
    is_jump = (
        stands_out & (np.abs(excess) > np.abs(trend) * own_gaps) & (np.abs(excess) < LARGEST * curve.extent)
    )
    found = {}
    for place, size, slope in zip(places[is_jump], excess[is_jump], trend[is_jump], strict=True):
        near = slice(place - REACH, place + REACH)
        level = reading[near] - slope * curve.time[near]
        if not (curve.saturated[near] | curve.nondetect[near]).any():
            kept = np.median(level[REACH:]) - np.median(level[:REACH])
            found[float(curve.time[place]), bool(size > 0)] = float(np.clip(kept, min(size, 0), max(size, 0)))
    return found
