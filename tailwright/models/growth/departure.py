"""A Kalman filter that integrates out a curve's smooth departure from its sigmoid, together with its noise.

The departure is a Matérn-5/2 process, written as three states of which each feeds the one before. The fourth state is
the noise, which is AR(1). Both have variance 1, and a reading sees `size` times the first plus `noise` times the last.

Vectors are tuples, and matrices are tuples of rows, so that they stay in registers.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tailwright.inference.internals.compiling import cached_njit, inlined

type Vector = tuple[float, float, float, float]
type Matrix = tuple[Vector, Vector, Vector, Vector]
type Move = tuple[float, float, float]  # the step in warped time, exp(−step), and the noise's correlation

# What is known of a reading. A trusted one is exact, and has been screened already, so it gets its full weight.
BELOW, EXACT, ABOVE, UNREAD, TRUSTED = -1, 0, 1, 2, 3
NORMAL_NU = 1e12
STATIONARY = (
    (1.0, 1.0, 2 / 3, 0.0),
    (1.0, 4 / 3, 4 / 3, 0.0),
    (2 / 3, 4 / 3, 8 / 3, 0.0),
    (0.0, 0.0, 0.0, 1.0),
)
ZERO = (0.0, 0.0, 0.0, 0.0)
LANES = 64  # points that are filtered together
kernel = partial(cached_njit, fastmath={"contract"}, error_model="numpy")


class FilterInputs(NamedTuple):
    """The filter's arguments: three of (read, point), two for each point, and two for each read."""

    residual: Any  # of each reading, or its limit, from the sigmoid
    correlation: Any  # of the noise with that of the read before
    noise: Any
    size: Any
    nu: Any
    step: Any  # since the read before, in warped time and in units of the length scale over √5
    censor: Any
    from_zero: Any  # whether the departure is zero at the first read


@inlined
def plus(vector: Vector, other: Vector, times: float) -> Vector:
    return (
        vector[0] + times * other[0],
        vector[1] + times * other[1],
        vector[2] + times * other[2],
        vector[3] + times * other[3],
    )


@inlined
def plus_outer(matrix: Matrix, left: Vector, right: Vector, times: float) -> Matrix:
    return (
        plus(matrix[0], right, times * left[0]),
        plus(matrix[1], right, times * left[1]),
        plus(matrix[2], right, times * left[2]),
        plus(matrix[3], right, times * left[3]),
    )


@inlined
def dot(vector: Vector, other: Vector) -> float:
    return vector[0] * other[0] + vector[1] * other[1] + vector[2] * other[2] + vector[3] * other[3]


@inlined
def advance(state: Vector, move: Move) -> Vector:
    """The transition matrix times a state."""
    step, fade, correlation = move
    return (
        fade * (state[0] + step * (state[1] + 0.5 * step * state[2])),
        fade * (state[1] + step * state[2]),
        fade * state[2],
        correlation * state[3],
    )


@inlined
def retreat(weights: Vector, move: Move) -> Vector:
    """The transposed transition matrix times a vector."""
    step, fade, correlation = move
    return (
        fade * weights[0],
        fade * (weights[1] + step * weights[0]),
        fade * (weights[2] + step * (weights[1] + 0.5 * step * weights[0])),
        correlation * weights[3],
    )


@inlined
def advance_covariance(matrix: Matrix, move: Move) -> Matrix:
    a, b, c = advance(matrix[0], move), advance(matrix[1], move), advance(matrix[2], move)
    d = advance(matrix[3], move)
    return (
        advance((a[0], b[0], c[0], d[0]), move),
        advance((a[1], b[1], c[1], d[1]), move),
        advance((a[2], b[2], c[2], d[2]), move),
        advance((a[3], b[3], c[3], d[3]), move),
    )


@inlined
def at_start(from_zero: bool) -> Matrix:
    """The part of the stationary covariance that is known before any reading."""
    return plus_outer((ZERO, ZERO, ZERO, ZERO), STATIONARY[0], STATIONARY[0], 1.0 if from_zero else 0.0)


@inlined
def predict(mean: Vector, known: Matrix, size: float, noise: float) -> tuple[float, float, Vector]:
    """A reading's mean and variance, and its covariance with the states. Theirs is STATIONARY less `known`."""
    departure, error = plus(STATIONARY[0], known[0], -1.0), plus(STATIONARY[3], known[3], -1.0)
    cross = plus(plus(ZERO, departure, size), error, noise)
    return size * mean[0] + noise * mean[3], size * cross[0] + noise * cross[3], cross


@inlined
def weigh(error: float, variance: float, nu: float, censor: int) -> tuple[float, float]:
    """How far a reading moves the states, and how much it teaches, for each unit of covariance with them.

    A wild reading gets its Student-t weight. A censored one is matched in its mean and variance.
    """
    if censor == UNREAD:
        return 0.0, 0.0
    precision = 1 / variance
    if censor == TRUSTED:
        return precision * error, precision
    weight = (nu + 1) / (nu + max(error * error * precision, 1.0))
    if censor == EXACT:
        return weight * precision * error, weight * precision
    if censor * error > 0:
        precision *= weight
    z = min(censor * error * math.sqrt(precision), 30.0)
    hazard = math.sqrt(2 / math.pi) * math.exp(-z * z / 2) / math.erfc(z / math.sqrt(2))
    return censor * hazard * math.sqrt(precision), hazard * (hazard - z) * precision


@inlined
def _filter_lane(
    work: np.ndarray,
    lane: int,
    residual: float,
    move: Move,
    size: float,
    noise: float,
    nu: float,
    censor: int,
) -> tuple[float, float]:
    """Take one point through one read. `work` has LANES entries for each mean and each distinct covariance."""
    mean = (work[lane], work[LANES + lane], work[2 * LANES + lane], work[3 * LANES + lane])
    a = (work[4 * LANES + lane], work[5 * LANES + lane], work[6 * LANES + lane], work[7 * LANES + lane])
    b = (a[1], work[8 * LANES + lane], work[9 * LANES + lane], work[10 * LANES + lane])
    c = (a[2], b[2], work[11 * LANES + lane], work[12 * LANES + lane])
    d = (a[3], b[3], c[3], work[13 * LANES + lane])
    mean, known = advance(mean, move), advance_covariance((a, b, c, d), move)
    shift, variance, cross = predict(mean, known, size, noise)
    pull, gain = weigh(residual - shift, variance, nu, censor)
    mean, (a, b, c, d) = plus(mean, cross, pull), plus_outer(known, cross, cross, gain)
    work[lane], work[LANES + lane], work[2 * LANES + lane], work[3 * LANES + lane] = mean
    work[4 * LANES + lane], work[5 * LANES + lane], work[6 * LANES + lane], work[7 * LANES + lane] = a
    work[8 * LANES + lane], work[9 * LANES + lane], work[10 * LANES + lane] = b[1], b[2], b[3]
    work[11 * LANES + lane], work[12 * LANES + lane], work[13 * LANES + lane] = c[2], c[3], d[3]
    return shift, math.sqrt(variance)


@kernel()
def one_step_ahead(series: FilterInputs) -> tuple[np.ndarray, np.ndarray]:
    """The location and scale of each residual, given the earlier ones."""
    reads, points = series.residual.shape
    shifts, scales = np.empty((reads, points)), np.empty((reads, points))
    work, start = np.empty(14 * LANES), at_start(series.from_zero)
    for first in range(0, points, LANES):
        work[:] = 0
        for place, value in ((4, start[0][0]), (5, start[0][1]), (6, start[0][2])):
            work[place * LANES : (place + 1) * LANES] = value
        for place, value in ((8, start[1][1]), (9, start[1][2]), (11, start[2][2])):
            work[place * LANES : (place + 1) * LANES] = value
        size, nu, count = series.size[first:], series.nu[first:], min(LANES, points - first)
        for read in range(reads):
            residual, step, fade = (
                series.residual[read, first:],
                series.step[read],
                math.exp(-series.step[read]),
            )
            correlation, noise = series.correlation[read, first:], series.noise[read, first:]
            shift, scale, censor = shifts[read, first:], scales[read, first:], series.censor[read]
            # The usual case has a loop of its own, which has no branch and so uses SIMD.
            is_exact = censor in (EXACT, TRUSTED)
            for lane in range(count if is_exact else 0):
                move, tails = (step, fade, correlation[lane]), nu[lane] if censor == EXACT else NORMAL_NU
                shift[lane], scale[lane] = _filter_lane(
                    work, lane, residual[lane], move, size[lane], noise[lane], tails, EXACT
                )
            for lane in range(0 if is_exact else count):
                move = step, fade, correlation[lane]
                shift[lane], scale[lane] = _filter_lane(
                    work, lane, residual[lane], move, size[lane], noise[lane], nu[lane], censor
                )
    return shifts, scales
