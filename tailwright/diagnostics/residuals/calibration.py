"""P-values corrected by those of data sets that were simulated from the model and refitted."""

import numpy as np


def calibrated(nominal: np.ndarray, replicates: np.ndarray) -> np.ndarray:
    """For each test, the share of data sets, the real one included, with a p-value as small as the real one's."""
    return (1 + (replicates <= nominal).sum(axis=0)) / (1 + len(replicates))


def double_calibrated(nominal: np.ndarray, replicates: np.ndarray, inner: np.ndarray) -> np.ndarray:
    """The same correction, made to the bootstrap's own p-value.

    `inner` is (replicate, its own replicates, test), with NaN where a refit failed.
    """
    single = calibrated(nominal, replicates)
    smaller, counts = (inner <= replicates[:, None]).sum(axis=1), (~np.isnan(inner)).sum(axis=1)
    # A replicate's own p-value is known only to a slot of 1 / (count + 1). Count the part of it that is smaller.
    return (1 + np.clip(single * (counts + 1) - smaller, 0, 1).sum(axis=0)) / (1 + len(replicates))
