"""A plate's indices at each read, and their bootstrap intervals."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tailwright.analyses.indices.wells import Plate
from tailwright.progress import tracked
from tailwright.seeds import generator_for

NAMES = ("awcd", "richness", "shannon", "simpson", "evenness")
DIVERSITIES = NAMES[2:]
RESAMPLES = 1000
BLOCK_ELEMENTS = 300_000  # resamples × reads × substrates worked on at once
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


@dataclass(frozen=True)
class PlateBootstrap:
    plates: list[Plate]
    threshold: float
    replicated: bool
    seed: int

    def tables(self, level: float) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The indices, of whole plates and by class, and the substrates' colours."""
        tables, colours = [], []
        for plate in tracked(self.plates, "Resampling the plates"):
            classes = ["", *sorted(set(plate.classes) - {""})]
            groups = np.array([(plate.classes == name) | (name == "") for name in classes], float).T
            colour = substrate_means(plate.signal, plate.members, np.ones((1, len(plate.members))))[0]
            numbers = self._intervals(plate, colour, groups, level).transpose(2, 3, 1, 0).reshape(-1, 3)
            rows = _rows(plate, substrate_class=classes, quantity=NAMES)
            tables.append(rows.join(pd.DataFrame(numbers, columns=["estimate", "lower", "upper"])))
            rows, kinds = _rows(plate, substrate=plate.substrates), np.tile(plate.classes, len(plate.times))
            colours.append(rows.assign(substrate_class=kinds, colour=np.maximum(colour, 0).ravel()))
        return pd.concat(tables, ignore_index=True), pd.concat(colours, ignore_index=True)

    def _intervals(self, plate: Plate, colour: np.ndarray, groups: np.ndarray, level: float) -> np.ndarray:
        """Estimates, lower limits and upper limits, each as (index, read, group)."""
        rng = generator_for(self.seed, ("indices", str(plate.name)))
        estimates, weights = indices(colour, self.threshold, groups), resampling_weights(plate.members, rng)
        # The controls' spread is itself uncertain. Their reads are correlated, so many count as no more than two.
        freedom = max(len(plate.controls) - 1, 1) * min(len(plate.times), 2)
        shifts, error = rng.standard_t(freedom, (RESAMPLES, 1, 1)), control_error(plate.controls)
        drawn = rng.multinomial(len(groups), np.full(len(groups), 1 / len(groups)), RESAMPLES)
        step, ends = max(BLOCK_ELEMENTS // (RESAMPLES * len(groups)), 1), []
        for reads in (slice(start, start + step) for start in range(0, len(plate.times), step)):
            if self.replicated:
                resampled, counts = substrate_means(plate.signal[:, reads], plate.members, weights), groups
            else:
                resampled, counts = colour[None, reads], drawn[:, :, None] * groups
            values = indices(resampled + shifts * error[reads, None], self.threshold, counts)
            ends.append(limits(estimates[:, reads], values, level, groups.sum(axis=0)))
        return np.array([estimates, *np.concatenate(ends, axis=2)])


def _rows(plate: Plate, **inner: object) -> pd.DataFrame:
    """A row for each read of the plate and each combination of the other columns' values."""
    levels = {"plate": [plate.name], "hours": plate.times, **inner}
    return pd.MultiIndex.from_product(list(levels.values()), names=list(levels)).to_frame(index=False)
