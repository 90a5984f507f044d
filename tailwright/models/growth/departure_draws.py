"""Draw a curve's departure given its readings, and draw new readings. Both follow the filter in `departure`."""

import math

import numpy as np

from tailwright.inference.internals.compiling import inlined
from tailwright.models.growth.departure import (
    ABOVE,
    BELOW,
    EXACT,
    STATIONARY,
    ZERO,
    FilterInputs,
    Matrix,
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

TINY = (
    1e-14  # keeps a Cholesky factor finite when a step is so short that its variance is only rounding error
)


@inlined
def _factor(known: Matrix) -> tuple[float, ...]:
    """The entries of a triangular square root of STATIONARY less `known`, for the departure's states."""
    a, b, c = plus(STATIONARY[0], known[0], -1.0), plus(STATIONARY[1], known[1], -1.0), STATIONARY[2]
    cc = math.sqrt(max(c[2] - known[2][2], 0.0) + TINY)
    bc, ac = b[2] / cc, a[2] / cc
    bb = math.sqrt(max(b[1] - bc * bc, 0.0) + TINY)
    ab = (a[1] - ac * bc) / bb
    aa = math.sqrt(max(a[0] - ac * ac - ab * ab, 0.0))
    return aa, ab, ac, bb, bc, cc


@inlined
def _innovation(factor: tuple[float, ...], correlation: float, normal: np.ndarray) -> Vector:
    """What is new in the states, from four standard normal values."""
    aa, ab, ac, bb, bc, cc = factor
    first = aa * normal[0] + ab * normal[1] + ac * normal[2]
    return first, bb * normal[1] + bc * normal[2], cc * normal[2], math.sqrt(1 - correlation**2) * normal[3]


@kernel()
def smoothed(series: FilterInputs, normals: np.ndarray) -> np.ndarray:
    """A departure for each (read, point), by Durbin and Koopman's simulation smoother.

    The filter runs on the readings less a series drawn from the model. `normals` is (pair of points, read + 1, 5), and
    the two points of a pair use them with opposite signs.
    """
    reads, points = series.residual.shape
    departures, tape = np.empty((reads, points)), np.empty((reads, 10))
    fades = np.exp(-series.step)
    factors = [_factor(advance_covariance(STATIONARY, (step, math.exp(-step), 0.0))) for step in series.step]
    for point in range(points):
        size, nu, normal = series.size[point], series.nu[point], normals[point // 2]
        # A Student-t reading holds this much less information than a normal one of the same scale.
        spread = math.sqrt((nu + 3) / (nu + 1)) * (1 - 2 * (point % 2))
        mean, known = ZERO, at_start(series.from_zero)
        missed = plus(
            ZERO, _innovation(_factor(known), 0.0, normal[reads]), spread
        )  # the drawn states, less their filtered mean
        for read in range(reads):
            move, noise = (
                (series.step[read], fades[read], series.correlation[read, point]),
                series.noise[read, point],
            )
            mean, known = advance(mean, move), advance_covariance(known, move)
            fresh = _innovation(factors[read], move[2], normal[read])
            missed = plus(advance(missed, move), fresh, spread)
            shift, variance, cross = predict(mean, known, size, noise)
            pull, gain = weigh(series.residual[read, point] - shift, variance, nu, series.censor[read])
            drawn_pull = gain * (size * missed[0] + noise * missed[3])
            drawn_pull += spread * math.sqrt(max(gain * (1 - gain * variance), 0.0)) * normal[read, 4]
            departures[read, point], kept = mean[0] + missed[0], tape[read]
            kept[0], kept[1], kept[2], kept[3] = cross
            kept[4], kept[5], kept[6], kept[7] = plus(STATIONARY[0], known[0], -1.0)
            kept[8], kept[9] = pull - drawn_pull, gain
            mean, missed = plus(mean, cross, pull), plus(missed, cross, -drawn_pull)
            known = plus_outer(known, cross, cross, gain)
        later = ZERO  # what the later readings say of the states
        for read in range(reads - 1, -1, -1):
            kept = tape[read]
            pull = kept[8] - kept[9] * dot((kept[0], kept[1], kept[2], kept[3]), later)
            later = plus(later, (size, 0.0, 0.0, series.noise[read, point]), pull)
            departures[read, point] += dot((kept[4], kept[5], kept[6], kept[7]), later)
            departures[read, point] *= size
            later = retreat(later, (series.step[read], fades[read], series.correlation[read, point]))
    return departures


@kernel()
def simulated(series: FilterInputs, lowest: np.ndarray, highest: np.ndarray) -> np.ndarray:
    """New residuals between these limits. `series.residual` holds their independent errors of scale 1."""
    residuals = np.empty(series.residual.shape)
    for point in range(residuals.shape[1]):
        mean, known = ZERO, at_start(series.from_zero)
        for read in range(len(residuals)):
            step = series.step[read]
            move = step, math.exp(-step), series.correlation[read, point]
            mean, known = advance(mean, move), advance_covariance(known, move)
            shift, variance, cross = predict(mean, known, series.size[point], series.noise[read, point])
            drawn = shift + math.sqrt(variance) * series.residual[read, point]
            residuals[read, point] = seen = min(max(drawn, lowest[read, point]), highest[read, point])
            censor = EXACT if seen == drawn else ABOVE if seen < drawn else BELOW
            pull, gain = weigh(seen - shift, variance, series.nu[point], censor)
            mean, known = plus(mean, cross, pull), plus_outer(known, cross, cross, gain)
    return residuals


@kernel()
def first_crossings(time: np.ndarray, curves: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """When each of the (time, draw) curves first reaches each of its rising (level, draw) levels; inf if never."""
    crossed = np.full(levels.shape, np.inf)
    for draw in range(curves.shape[1]):
        place = 0
        for row in range(len(levels)):
            level = levels[row, draw]
            while place < len(time) and curves[place, draw] < level:
                place += 1
            if place == 0:
                crossed[row, draw] = time[0]
            elif place < len(time):
                short = (curves[place, draw] - level) / (curves[place, draw] - curves[place - 1, draw])
                crossed[row, draw] = time[place] - short * (time[place] - time[place - 1])
    return crossed
