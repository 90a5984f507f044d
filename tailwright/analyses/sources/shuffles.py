"""New labels for the rows, as they might be if the source did not matter; and resampled rows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from tailwright.analyses.sources.survey import Column, Survey, group_means

NUMBERS_PER_TRY = 32_768


@dataclass(frozen=True)
class Shuffler:
    """Moves labels between units, which are rows or whole clusters. Each stratum keeps its totals."""

    unit_of_row: np.ndarray
    labels: np.ndarray  # of the units, which are in order of stratum
    strata: np.ndarray
    chances: np.ndarray | None  # None makes every arrangement equally likely

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        if self.chances is None:
            return self.labels[np.lexsort([rng.random(len(self.labels)), self.strata])][self.unit_of_row]
        labels, waiting = self.labels.copy(), np.arange(len(self.labels))
        # Draw every label afresh, and keep a stratum's first draw that has the observed total.
        while len(waiting):
            opens = np.diff(self.strata[waiting], prepend=-1) > 0
            starts, stratum = np.flatnonzero(opens), opens.cumsum() - 1
            totals, chances = np.add.reduceat(self.labels[waiting], starts), self.chances[waiting]
            while True:
                tries = (
                    rng.random((int(np.clip(NUMBERS_PER_TRY // len(waiting), 1, 16)), len(waiting))) < chances
                )
                if (hits := np.add.reduceat(tries, starts, axis=1, dtype=np.int32) == totals).any():
                    break
            done = hits.any(axis=0)[stratum]
            labels[waiting[done]] = tries[hits.argmax(axis=0)[stratum[done]], np.flatnonzero(done)]
            waiting = waiting[~done]
        return labels[self.unit_of_row]


def make_shuffler(survey: Survey, kind: str, chance: np.ndarray, block_count: int) -> Shuffler:
    strata = np.zeros(len(survey), dtype=int) if survey.blocks is None else cut(survey.blocks, block_count)
    units = survey.units
    if not survey.has_source_by_cluster:
        units = survey.originals
        if survey.cluster is not None:
            strata = strata * len(survey.cluster.levels) + survey.cluster.values
    first = np.unique(units, return_index=True)[1]
    order = np.argsort(strata[first], kind="stable")
    labels = survey.source.values[first][order]
    strata = np.unique(strata[first][order], return_inverse=True)[1]
    chances = None
    if kind == "conditional":
        chances = _tilted(group_means(units, logit(chance))[order], strata, labels)
    return Shuffler(np.argsort(order)[units], labels, strata, chances)


def noise_by_source(survey: Survey, chance: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """The SD of each source's residuals, weighted so that both have the same mix of covariates."""
    source, residuals = survey.source.values, survey.outcome.values - expected
    weights = np.abs(source - chance)

    def means(values: np.ndarray) -> np.ndarray:
        return np.bincount(source, weights * values) / np.bincount(source, weights)

    return np.sqrt(means((residuals - means(residuals)[source]) ** 2))


def cut(column: Column, parts: int) -> np.ndarray:
    """Each row's label or, for numbers, its place among parts of about equal size. Ties stay together."""
    if column.levels:
        return column.values
    _, inverse, counts = np.unique(column.values, return_inverse=True, return_counts=True)
    if len(counts) <= parts:
        return inverse
    return np.unique((counts.cumsum() - counts / 2) * parts // len(inverse), return_inverse=True)[1][inverse]


def _tilted(logits: np.ndarray, strata: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Given its total, a stratum's draws are the same under any shift of the logits. This one makes it likely."""
    totals = np.bincount(strata, labels)
    shifts = np.zeros(len(totals))
    for step in 32 * 0.5 ** np.arange(24):
        shifts += np.where(np.bincount(strata, expit(logits + shifts[strata])) < totals, step, -step)
    return expit(logits + shifts[strata])


def resample(survey: Survey, rng: np.random.Generator) -> np.ndarray:
    """Rows or clusters with replacement, keeping the number that have one source, the other, or both."""
    share = group_means(survey.units, survey.source.values)
    times = np.zeros(len(share), dtype=int)
    for kind in (share == 0, share == 1, share % 1 > 0):
        if count := kind.sum():
            times[kind] = np.bincount(rng.integers(count, size=count), minlength=count)
    return np.repeat(np.arange(len(survey)), times[survey.units])
