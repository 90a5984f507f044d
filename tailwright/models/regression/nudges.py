"""Zeros and ones that were typed as 0.000001 and 0.999999, for software that could not take them."""

import numpy as np

FEWEST_TIED = 3


def restore_bounds(ends: np.ndarray, top: float) -> tuple[np.ndarray, list[str]]:
    """The two ends of each proportion, and notes on those that are tied just inside a bound, far from all others.

    On the logit scale such values would outweigh the rest, by an amount that depends on how they were typed.
    """
    ends, notes = ends.copy(), []
    for bound in (0, 1):
        distances = np.where(ends[0] == ends[1], np.abs(ends[0] - bound), np.nan)
        levels, counts = np.unique(distances[~np.isnan(distances)], return_counts=True)
        if len(levels) < 3 or counts[0] < FEWEST_TIED or not 0 < 5 * levels[0] <= min(levels[1], 0.0501):
            continue
        tied = distances == levels[0]
        problem = (
            f"{counts[0]:,} values are tied at {ends[0, tied][0] * top:.12g}, just inside {bound * top:g}"
        )
        if 100 * levels[0] <= min(levels[1], 0.0101):
            ends[:, tied] = bound
            notes.append(f"{problem} and far from all others, so they were taken as {bound * top:g}.")
        else:
            notes.append(
                f"{problem}. If they stand for {bound * top:g}, write that: the model allows for it."
            )
    return ends, notes
