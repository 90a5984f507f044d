"""Tests of the residuals' distribution. They use scipy.special, since scipy.stats takes a second to import."""

import numpy as np
from scipy import special

from tailwright.diagnostics.residuals.outcome import Outcome, two_sided
from tailwright.numerals import formatted

EXACT_BELOW = 100
SLIGHT_DISTANCE = 0.02


def ks_distance(values: np.ndarray) -> float:
    gaps = np.sort(values) - np.arange(len(values)) / len(values)
    return float(max(gaps.max(), 1 / len(values) - gaps.min()))


def uniformity(values: np.ndarray) -> Outcome:
    """Kolmogorov–Smirnov: exact for small samples without ties."""
    count, distance = len(values), ks_distance(values)
    if count < EXACT_BELOW and len(np.unique(values)) == count:
        p_value = max(1 - _ks_cdf(count, distance), 0.0)
    else:
        p_value = float(special.kolmogorov(np.sqrt(count) * distance))
    meaning = f"quantiles are off by up to {100 * distance:.1f} percentage points"
    return Outcome("uniformity", distance, p_value, distance, distance < SLIGHT_DISTANCE, meaning)


def _ks_cdf(count: int, distance: float) -> float:
    """Durbin's matrix formula, as Marsaglia, Tsang and Wang arrange it."""
    middle = int(count * distance)
    size, rest = 2 * middle + 1, middle + 1 - count * distance
    steps = np.arange(size)[:, None] - np.arange(size) + 1
    matrix, powers = (steps >= 0).astype(float), rest ** np.arange(1, size + 1)
    matrix[:, 0] -= powers
    matrix[-1] -= powers[::-1]
    matrix[-1, 0] += max(2 * rest - 1, 0) ** size
    matrix /= special.gamma(np.maximum(steps, 0) + 1)
    scale = np.exp(special.gammaln(count + 1) - count * np.log(count))
    return float(np.linalg.matrix_power(matrix, count)[middle, middle] * scale)


def anderson_darling(values: np.ndarray) -> Outcome:
    """Like KS, with more weight on the tails. The p-value is Marsaglia's fit to the limiting law."""
    count, ordered = len(values), np.sort(values)
    logs = np.log(ordered) + np.log1p(-ordered[::-1])
    statistic = float(-count - np.arange(1, 2 * count, 2) @ logs / count)
    if statistic < 2:
        series = np.polyval([0.00168691, -0.011672, 0.0347962, -0.0649821, 0.247105, 2.00012], statistic)
        p_value = 1 - np.exp(-1.2337141 / statistic) / np.sqrt(statistic) * series
    elif statistic < 7:
        series = np.polyval([-0.0003146, 0.008056, -0.082433, 0.43424, -2.30695, 1.0776], statistic)
        p_value = -np.expm1(-np.exp(series))
    else:  # out here the largest term of the law, half a chi-square, is all that matters
        p_value = np.sqrt(3) * special.chdtrc(1, 2 * statistic)
    distance = float(np.sqrt(statistic / count))
    meaning = f"tail-weighted distance from uniform {distance:.3f}"
    return Outcome("anderson_darling", statistic, float(p_value), distance, distance < 0.04, meaning)


def score_dispersion(values: np.ndarray) -> Outcome:
    """The variance of the normal scores, for residuals that come from a CDF rather than from simulations."""
    ratio, freedom = float(special.ndtri(values).var(ddof=1)), len(values) - 1
    p_value = two_sided(special.chdtr(freedom, freedom * ratio), special.chdtrc(freedom, freedom * ratio))
    return dispersion_outcome(ratio, p_value)


def bulk_dispersion(values: np.ndarray, tail: float) -> Outcome:
    """The same without the values within `tail` of either end, against the variance of a normal cut off there."""
    edge = -special.ndtri(tail)
    scores = special.ndtri(values[(values >= tail) & (values <= 1 - tail)])
    expected = 1 - 2 * edge * np.exp(-(edge**2) / 2) / np.sqrt(2 * np.pi) / (1 - 2 * tail)
    return score_dispersion(special.ndtr(scores / np.sqrt(expected)))


def dispersion_outcome(ratio: float, p_value: float) -> Outcome:
    meaning = f"variance is {ratio:.2f} times the model's"
    return Outcome("dispersion", ratio, p_value, ratio, 1 / 1.1 < ratio < 1.1, meaning)


def tails(values: np.ndarray) -> Outcome:
    """The kurtosis of the normal scores (Anscombe and Glynn's test).

    A light-tailed model hides heavy tails from the other tests by inflating its scale, but not from this one.
    """
    n, scores = float(len(values)), special.ndtri(values)
    squares = (scores - scores.mean()) ** 2
    kurtosis = float(squares @ squares / n / squares.mean() ** 2)
    variance = 24 * n * (n - 2) * (n - 3) / ((n + 1) ** 2 * (n + 3) * (n + 5))
    standard = (kurtosis - 3 * (n - 1) / (n + 1)) / np.sqrt(variance)
    skew = 6 * (n * n - 5 * n + 2) / ((n + 7) * (n + 9))
    skew *= np.sqrt(6 * (n + 3) * (n + 5) / (n * (n - 2) * (n - 3)))
    shape = 6 + 8 / skew * (2 / skew + np.sqrt(1 + 4 / skew**2))
    root = np.cbrt((1 - 2 / shape) / max(1 + standard * np.sqrt(2 / (shape - 4)), 1e-12))
    z = (1 - 2 / (9 * shape) - root) / np.sqrt(2 / (9 * shape))
    excess = kurtosis - 3
    p_value, meaning = float(2 * special.ndtr(-abs(z))), f"excess kurtosis {formatted(excess, '.2f')}"
    if p_value < 0.05:
        meaning = f"tails are {'heavier' if excess > 0 else 'lighter'} than the model's ({meaning})"
    return Outcome("tails", kurtosis, p_value, excess, abs(excess) < 0.3, meaning)


def outliers(values: np.ndarray, tail: float) -> Outcome:
    """The exact two-sided binomial test of the count within `tail` of either end."""
    count, rate = len(values), 2 * tail
    found, possible = np.count_nonzero((values < tail) | (values > 1 - tail)), np.arange(count + 1)
    log_choices = -np.log1p(count) - special.betaln(possible + 1, count - possible + 1)
    log_mass = log_choices + possible * np.log(rate) + (count - possible) * np.log1p(-rate)
    p_value = min(float(np.exp(log_mass[log_mass <= log_mass[found] + 1e-7]).sum()), 1.0)
    ratio = float(found / (count * rate))
    meaning = f"{found:,} far in the tails, where {count * rate:,.1f} are expected"
    return Outcome("outliers", float(found), p_value, ratio, 2 / 3 < ratio < 1.5, meaning)
