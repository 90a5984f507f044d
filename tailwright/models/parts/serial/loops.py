"""Compiled loops along a series."""

import numpy as np

from tailwright.models.parts.kalman import kernel


@kernel
def recur(first: np.ndarray, terms: np.ndarray, divides: bool) -> np.ndarray:
    """Each term plus `first` times, or else over, the result before it."""
    result = terms.copy()
    for i in range(1, len(result)):
        result[i] += first[i] / result[i - 1] if divides else first[i] * result[i - 1]
    return result


@kernel
def carried(decay: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Each (occasion, response) term plus the decayed result before it."""
    result = terms.copy()
    for i in range(1, len(result)):
        for j in range(result.shape[1]):
            result[i, j] += decay[i] * result[i - 1, j]
    return result
