"""The gradient of the filter in `departure`, by going back over its steps. NUTS and ADVI need it."""

import math

import numpy as np

from tailwright.inference.internals.compiling import inlined
from tailwright.models.growth.departure import (
    STATIONARY,
    ZERO,
    FilterInputs,
    Matrix,
    Move,
    Vector,
    advance,
    advance_covariance,
    at_start,
    dot,
    kernel,
    plus,
    plus_outer,
    predict,
    retreat,
    weigh,
)

STEP = 1e-6


@inlined
def _times(matrix: Matrix, vector: Vector) -> Vector:
    return dot(matrix[0], vector), dot(matrix[1], vector), dot(matrix[2], vector), dot(matrix[3], vector)


@inlined
def _retreat_matrix(matrix: Matrix, move: Move) -> Matrix:
    a, b, c = retreat(matrix[0], move), retreat(matrix[1], move), retreat(matrix[2], move)
    d = retreat(matrix[3], move)
    return (
        retreat((a[0], b[0], c[0], d[0]), move),
        retreat((a[1], b[1], c[1], d[1]), move),
        retreat((a[2], b[2], c[2], d[2]), move),
        retreat((a[3], b[3], c[3], d[3]), move),
    )


@kernel()
def _change(at: Vector, along: Vector, censor: int, by_pull: float, by_gain: float) -> float:
    """The slope through `weigh`, by a central difference. `at` starts with its three arguments."""
    above, below = plus(at, along, STEP), plus(at, along, -STEP)
    high, low = weigh(above[0], above[1], above[2], censor), weigh(below[0], below[1], below[2], censor)
    return (by_pull * (high[0] - low[0]) + by_gain * (high[1] - low[1])) / (2 * STEP * sum(along))


@kernel()
def pullback(
    series: FilterInputs, by_shift: np.ndarray, by_scale: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """From the slopes in `one_step_ahead`'s results to those in the filter's first three inputs, and the next two."""
    reads, points = series.residual.shape
    by_read, by_point = np.empty((3, reads, points)), np.zeros((2, points))
    for point in range(points):
        size, nu = series.size[point], series.nu[point]
        tape = [(ZERO, at_start(series.from_zero))]
        for read in range(reads - 1):
            step = series.step[read]
            move = step, math.exp(-step), series.correlation[read, point]
            mean, known = advance(tape[read][0], move), advance_covariance(tape[read][1], move)
            shift, variance, cross = predict(mean, known, size, series.noise[read, point])
            pull, gain = weigh(series.residual[read, point] - shift, variance, nu, series.censor[read])
            tape.append((plus(mean, cross, pull), plus_outer(known, cross, cross, gain)))

        by_mean, by_known = ZERO, (ZERO, ZERO, ZERO, ZERO)
        for read in range(reads - 1, -1, -1):
            step, noise, censor = series.step[read], series.noise[read, point], series.censor[read]
            move = step, math.exp(-step), series.correlation[read, point]
            earlier_mean, earlier_known = tape[read]
            mean, known = advance(earlier_mean, move), advance_covariance(earlier_known, move)
            shift, variance, cross = predict(mean, known, size, noise)
            error, scale, loading = (
                series.residual[read, point] - shift,
                math.sqrt(variance),
                (size, 0.0, 0.0, noise),
            )
            pull, gain = weigh(error, variance, nu, censor)

            # The update.
            through_known = _times(by_known, cross)
            by_pull, by_gain, at = dot(by_mean, cross), dot(through_known, cross), (error, variance, nu, 0.0)
            by_error = _change(at, (scale, 0.0, 0.0, 0.0), censor, by_pull, by_gain)
            by_variance = _change(at, (0.0, variance, 0.0, 0.0), censor, by_pull, by_gain)
            by_point[1, point] += _change(at, (0.0, 0.0, nu, 0.0), censor, by_pull, by_gain)
            by_cross = plus(plus(ZERO, by_mean, pull), through_known, 2 * gain)

            # The prediction.
            by_variance += by_scale[read, point] / (2 * scale)
            by_location, by_cross = by_shift[read, point] - by_error, plus(by_cross, loading, by_variance)
            by_loading = plus(_times(STATIONARY, by_cross), _times(known, by_cross), -1.0)
            by_loading = plus(plus(by_loading, cross, by_variance), mean, by_location)
            by_mean = plus(by_mean, loading, by_location)
            by_known = plus_outer(plus_outer(by_known, by_cross, loading, -0.5), loading, by_cross, -0.5)

            # The transition.
            by_correlation = by_mean[3] * earlier_mean[3] + 2 * dot(
                by_known[3], advance(earlier_known[3], move)
            )
            by_mean, by_known = retreat(by_mean, move), _retreat_matrix(by_known, move)

            by_read[0, read, point], by_read[1, read, point] = by_error, by_correlation
            by_read[2, read, point] = by_loading[3]
            by_point[0, point] += by_loading[0]
    return by_read, by_point
