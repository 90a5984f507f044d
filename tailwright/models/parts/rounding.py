"""The step to which values were rounded."""

import numpy as np


def recording_step(values: np.ndarray) -> float:
    """The largest step that divides every difference between values, or 0 if they are not rounded."""
    gaps = np.diff(np.unique(values))
    gaps = np.sort(gaps[gaps > 1e-12 * np.abs(values).max()])[:1000]
    for parts in range(1, 21):
        steps = gaps * parts / gaps[0]
        if np.abs(steps - steps.round()).max() < 1e-4:
            return float(gaps[0] / parts)
    return 0.0
