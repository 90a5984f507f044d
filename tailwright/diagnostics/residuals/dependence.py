"""Do residuals that are near in time or in space resemble one another?"""

from collections.abc import Iterator

import numpy as np
from scipy import special

from tailwright.diagnostics.residuals.outcome import Outcome, two_sided
from tailwright.errors import DataError
from tailwright.numerals import formatted

EXACT_BELOW = 100
MAX_PLACES = 30_000
BLOCK_ELEMENTS = 1_000_000


def _average_repeats(values: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows of `keys`, sorted, and the mean value at each."""
    order = np.lexsort(keys.T[::-1])
    keys = keys[order]
    is_first = np.concatenate([[True], (keys[1:] != keys[:-1]).any(axis=1)])
    place = np.cumsum(is_first) - 1
    return keys[is_first], np.bincount(place, values[order]) / np.bincount(place)


def temporal(values: np.ndarray, time: np.ndarray, series: np.ndarray | None = None) -> Outcome:
    """Durbin–Watson, pooled over series that are each centred. Rows that share a time are averaged."""
    keys, means = _average_repeats(
        values, np.column_stack([np.zeros(len(time)) if series is None else series, time])
    )
    member = keys[:, 0].astype(np.intp)
    lengths = np.bincount(member)
    if lengths.max() < 3:
        raise DataError("The temporal test needs a series with at least 3 different times.")
    centred = means - (np.bincount(member, means) / lengths)[member]
    steps = np.diff(centred)[member[1:] == member[:-1]]
    statistic = float(steps @ steps / (centred @ centred)) if centred.any() else 2.0
    # The statistic is a mean of these eigenvalues, weighted by independent chi-squares.
    eigenvalues = np.concatenate([2 - 2 * np.cos(np.pi * np.arange(1, n) / n) for n in lengths])
    if len(means) < EXACT_BELOW:
        lower_tail = _chance_negative(eigenvalues - statistic)
        p_value = two_sided(lower_tail, 1 - lower_tail)
    else:
        spread = np.sqrt(2 * eigenvalues.var() / (len(eigenvalues) + 2))
        p_value = float(2 * special.ndtr(-abs(statistic - 2) / spread))
    correlation = 1 - statistic / 2
    meaning = f"successive residuals have correlation {formatted(correlation, '.2f')}"
    return Outcome("temporal", statistic, p_value, correlation, abs(correlation) < 0.05, meaning)


def _chance_negative(weights: np.ndarray) -> float:
    """P(Σ weight × chi-square < 0), by Imhof's integral on a logarithmic grid."""
    step = 0.2
    scaled = np.exp(np.arange(-22, 14, step))[:, None] * weights
    waves = np.sin(np.arctan(scaled).sum(axis=1) / 2) * np.exp(-np.log1p(scaled**2).sum(axis=1) / 4)
    return float(0.5 - step * waves.sum() / np.pi)


def spatial(values: np.ndarray, coordinates: np.ndarray) -> Outcome:
    """Moran's I, with weights 1 / distance scaled to 1 in each row. Rows that share a place are averaged."""
    from scipy.spatial.distance import cdist

    places, means = _average_repeats(values, coordinates)
    count, centred = len(places), means - means.mean()
    if not 4 <= count <= MAX_PLACES:
        remedy = " Round the coordinates to merge neighbours." if count > MAX_PLACES else ""
        raise DataError(
            f"The spatial test needs 4 to {MAX_PLACES:,} different places, and there are {count:,}.{remedy}"
        )

    def closeness() -> Iterator[tuple[slice, np.ndarray]]:
        height = max(BLOCK_ELEMENTS // count, 1)
        for start in range(0, count, height):
            distances = cdist(places[start : start + height], places)
            yield slice(start, start + height), 1 / np.where(distances > 0, distances, np.inf)

    scale = 1 / np.concatenate([block.sum(axis=1) for _, block in closeness()])
    cross, s1, s2 = 0.0, 0.0, 0.0
    for rows, block in closeness():
        cross += (scale[rows] * centred[rows]) @ block @ centred
        s1 += ((block * (scale[rows, None] + scale)) ** 2).sum() / 2
        s2 += ((1 + block @ scale) ** 2).sum()
    n, statistic = float(count), float(cross / (centred @ centred))
    kurtosis, expected = np.mean(centred**4) / np.mean(centred**2) ** 2, -1 / (n - 1)
    second_moment = (
        n * ((n * n - 3 * n + 3) * s1 - n * s2 + 3 * n * n)
        - kurtosis * (n * (n - 1) * s1 - 2 * n * s2 + 6 * n * n)
    ) / ((n - 1) * (n - 2) * (n - 3) * n * n)
    excess = statistic - expected
    p_value = float(2 * special.ndtr(-abs(excess) / np.sqrt(second_moment - expected**2)))
    meaning = f"Moran's I is {formatted(statistic, '.3f')}, where {formatted(expected, '.3f')} is expected"
    return Outcome("spatial", statistic, p_value, excess, abs(excess) < 0.005, meaning)
