"""A plate's indices at each read, and their bootstrap distribution."""

import numpy as np

NAMES = ("awcd", "richness", "shannon", "simpson", "evenness")
DIVERSITIES = NAMES[2:]
RESAMPLES = 1000
MEDIAN_COST = 1.25  # a median's standard error over a mean's


def indices(colour: np.ndarray, threshold: float, groups: np.ndarray) -> np.ndarray:
    """From colours as (..., substrate) to (index, ..., group). `groups` counts each substrate in each group."""
    present = ~np.isnan(colour)
    colour = np.fmax(colour, 0)
    # The margin keeps a mean of exactly the threshold from depending on rounding.
    used, terms = colour > threshold + 1e-9, colour * np.log(colour + 1e-300)
    count, total, entropy, squares, richness, used_total, used_entropy = (
        each.astype(float, copy=False) @ groups
        for each in (present, colour, terms, colour**2, used, colour * used, terms * used)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        some = np.where(total > 1e-9, total, np.nan)
        evenness = (np.log(used_total) - used_entropy / used_total) / np.log(richness)
        return np.array(
            [
                total / count,
                np.where(count > 0, richness, np.nan),
                np.maximum(np.log(some) - entropy / some, 0),
                np.maximum(1 - squares / some**2, 0),
                np.where(richness > 1, np.minimum(evenness, 1), np.nan),
            ]
        )


def limits(estimates: np.ndarray, resampled: np.ndarray, level: float, sizes: np.ndarray) -> np.ndarray:
    """Lower and upper limits, from resamples as (index, resample, read, group) and the groups' sizes."""
    ordered = np.sort(np.moveaxis(resampled, 1, -1))
    last = np.maximum((~np.isnan(ordered)).sum(axis=-1, keepdims=True) - 1, 0)
    ranks = (last * np.array([1 - level, 1, 1 + level]) / 2).round().astype(int)
    lower, middle, upper = np.moveaxis(np.take_along_axis(ordered, ranks, axis=-1), -1, 0)
    # Noise lowers diversity and lifts clipped colours. It biases the resamples as it did the estimate,
    # so the interval is centred on the estimate and then stretched by that bias.
    bias = np.nan_to_num(middle - estimates)
    lower, upper = (
        estimates + lower - middle - bias.clip(min=0),
        estimates + upper - middle - bias.clip(max=0),
    )
    most = np.array([np.full(len(sizes), np.inf), sizes, np.log(sizes), 1 - 1 / sizes, np.ones(len(sizes))])
    return np.clip([lower, upper], 0, np.maximum(most[:, None], estimates))


def resampling_weights(members: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """How often each well is drawn, as (resample, well), among the wells with the same number in `members`.

    Drawing one fewer than there are undoes the bootstrap's narrowness, which with three wells is a fifth.
    """
    weights = np.empty((RESAMPLES, len(members)))
    for group in np.unique(members):
        size = int((members == group).sum())
        weights[:, members == group] = rng.multinomial(max(size - 1, 1), np.full(size, 1 / size), RESAMPLES)
    return weights


def substrate_means(signal: np.ndarray, members: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """From signals as (well, read) to weighted means as (resample, read, substrate)."""
    means = np.empty((members.max() + 1, len(weights), signal.shape[1]))
    for substrate, mean in enumerate(means):
        # A trace of every well stands in where all those drawn lack a read.
        own, drawn = signal[members == substrate], weights[:, members == substrate] + 1e-12
        with np.errstate(invalid="ignore"):
            np.divide(drawn @ np.nan_to_num(own), drawn @ ~np.isnan(own), out=mean)
    return means.transpose(1, 2, 0)


def control_error(controls: np.ndarray) -> np.ndarray:
    """The standard error of the controls' median at each read, from their signals as (well, read).

    It moves every substrate at once, and three wells are too few to resample. So they are pooled over reads.
    """
    counts = (~np.isnan(controls)).sum(axis=0)
    if not (known := counts > 1).any():
        return np.zeros(controls.shape[1])
    spread = np.zeros(controls.shape[1])
    spread[known] = np.nanstd(controls[:, known], axis=0, ddof=1)
    # One wild reading does not move a median, so a spread far above its neighbours' is cut down.
    nearby = np.median(np.lib.stride_tricks.sliding_window_view(np.pad(spread, 1, mode="reflect"), 3), axis=1)
    spread = np.where(spread > 5 * nearby, nearby, spread)
    return MEDIAN_COST * np.maximum(spread, np.median(spread[known])) / np.sqrt(np.maximum(counts, 1))
