"""Wild readings, which an index would otherwise take in full."""

import numpy as np

GROSS, SPIKE = 4.0, 1.0  # multiples of a strong colour


def find_wild(signal: np.ndarray, members: np.ndarray, threshold: float) -> np.ndarray:
    """A mask of the signals, as (well, read), that neither the plate nor the well's own course can explain.

    One is wild if it is far beyond any colour on the plate and was not reached by degrees. So is a large spike
    that the well's replicates do not share.
    """
    peaks = np.fmax.reduce(signal, axis=1)
    # A read that is corrupt in every well must not set the scale, so each well's highest is set aside if it can be.
    if signal.shape[1] > 2:
        peaks = np.sort(np.nan_to_num(signal), axis=1)[:, -2]
    strong = max(float(np.nanquantile(peaks, 0.9, method="lower")), 4 * threshold)
    if not strong:
        return np.zeros(signal.shape, bool)
    wild, reached = np.empty(signal.shape, bool), np.full(len(signal), strong)
    for read, values in enumerate(signal.T):
        wild[:, read] = np.abs(values) > GROSS * reached
        reached = np.where(wild[:, read], reached, np.fmax(reached, values))
    sound = np.where(wild, np.nan, signal)
    before, now, after = sound[:, :-2], sound[:, 1:-1], sound[:, 2:]
    spikes = np.abs(now - np.clip(now, np.minimum(before, after), np.maximum(before, after))) > SPIKE * strong
    for well, read in np.argwhere(spikes) + np.array([0, 1]):
        replicates = np.delete(sound[:, read], well)[np.delete(members, well) == members[well]]
        wild[well, read] = not (np.abs(replicates - sound[well, read]) < SPIKE * strong / 2).any()
    return wild


def bridged(signal: np.ndarray, wild: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Each wild signal gives way to the line between its well's neighbouring reads, or to NaN at an end of the run."""
    result = np.where(wild, np.nan, signal)
    for well in np.flatnonzero(wild.any(axis=1)):
        if (known := ~np.isnan(result[well])).any():
            line = np.interp(times, times[known], result[well, known], left=np.nan, right=np.nan)
            result[well, wild[well]] = line[wild[well]]
    return result
