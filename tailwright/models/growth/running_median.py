"""What can be read from the readings alone, before any model is fitted."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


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
            result[:2] = np.sort(source[:5], axis=0)[2]
            for position in range(2, reach):
                result[position] = np.sort(source[: 2 * position + 1], axis=0)[position]
    return smooth


def noise_level(values: np.ndarray) -> Any:
    """The noise SD from the smaller second differences, which a smooth trend and wild reads barely move."""
    if len(values) < 3:
        return 0.0
    bends = np.sort(np.abs(values[2:] - 2 * values[1:-1] + values[:-2]), axis=0)
    # With few reads most second differences span the rise, so only the smallest show the noise.
    rank = len(bends) // 2 if len(bends) > 10 else (len(bends) - 1) // 4
    return bends[rank] / (0.6745 * np.sqrt(6))
