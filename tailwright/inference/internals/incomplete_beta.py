"""The regularised incomplete beta function of large arrays, which is most of the cost of censored Student-t rows.

Its continued fraction (DLMF 8.17.22) is advanced for many values in step, so that numba can vectorise the loops.
"""

import numpy as np
import scipy.special

from tailwright.inference.internals.compiling import cached_njit

MANY = 2000  # elements
# Beyond these, rounding in the logarithms of the leading factor grows past 1e-11.
LEAST_SHAPE, MOST_SHAPE = 0.1, 200.0
TINY = 1e-280  # smaller numbers risk underflow
IN_STEP, MOST_TERMS, TOLERANCE = 128, 60, 1e-14


def betainc(a: np.ndarray, b: np.ndarray, x: np.ndarray) -> np.ndarray:
    """As `scipy.special.betainc`, which is left whatever is small, unusual or slow to converge."""
    whole = np.broadcast_arrays(a, b, x)
    if whole[0].size < MANY or any(own.dtype != np.float64 for own in whole):
        return scipy.special.betainc(a, b, x)
    with np.errstate(all="ignore"):
        leading = np.exp(a * np.log(x) + b * np.log1p(-x) - scipy.special.betaln(a, b))
    flat = [np.array(own, order="F").ravel("F") for own in whole]
    result = np.empty(whole[0].size)
    _fill(*flat, leading.ravel("F"), result)
    if (left := np.isnan(result)).any():
        result[left] = scipy.special.betainc(*(own[left] for own in flat))
    return result.reshape(whole[0].shape, order="F")


@cached_njit(nogil=True, error_model="numpy")
def _fill(a: np.ndarray, b: np.ndarray, x: np.ndarray, leading: np.ndarray, out: np.ndarray) -> None:
    for start in range(0, len(x), IN_STEP):
        own = slice(start, start + IN_STEP)
        _fill_block(a[own], b[own], x[own], leading[own], out[own])


@cached_njit(nogil=True, error_model="numpy", fastmath={"contract"})
def _fill_block(a: np.ndarray, b: np.ndarray, x: np.ndarray, leading: np.ndarray, out: np.ndarray) -> None:
    """NaN where there is no accurate value."""
    count = len(x)
    p, q, z = np.empty(count), np.empty(count), np.empty(count)
    for i in range(count):
        # The fraction converges quickly below the mean. Above it, use I(x; a, b) = 1 − I(1 − x; b, a).
        is_above = x[i] * (a[i] + b[i] + 2) > a[i] + 1
        p[i], q[i], z[i] = (b[i], a[i], 1 - x[i]) if is_above else (a[i], b[i], x[i])

    # The last convergent is `fraction` over 1, and the one before is `numerator` over `denominator`.
    numerator = 1 / (1 - (p + q) * z / (p + 1))
    denominator, fraction, change = numerator.copy(), numerator.copy(), np.empty(count)
    for m in range(1, MOST_TERMS):
        unsettled = 0
        for i in range(count):
            middle = p[i] + 2 * m
            shared = z[i] / ((middle - 1) * middle * (middle + 1))
            even = m * (q[i] - m) * (middle + 1) * shared
            odd = -(p[i] + m) * (p[i] + q[i] + m) * (middle - 1) * shared
            top, bottom = fraction[i] + even * numerator[i], 1 + even * denominator[i]
            rescale = 1 / (bottom + odd)
            latest = (top + odd * fraction[i]) * rescale
            change[i] = abs(latest - fraction[i]) - TOLERANCE * latest
            numerator[i], denominator[i], fraction[i] = top * rescale, bottom * rescale, latest
            unsettled += change[i] > 0
        if not unsettled:
            break

    for i in range(count):
        value = leading[i] * fraction[i] / p[i]
        is_usual = (min(a[i], b[i]) >= LEAST_SHAPE) & (max(a[i], b[i]) <= MOST_SHAPE)
        is_usual &= (leading[i] > TINY) & (x[i] > TINY)
        is_above = x[i] * (a[i] + b[i] + 2) > a[i] + 1
        out[i] = (1 - value if is_above else value) if is_usual & (change[i] <= 0) else np.nan
