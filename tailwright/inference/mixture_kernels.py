"""The compiled loops of `mixture`. Those over points work in the precision of the arrays that they are given."""

import numpy as np

from tailwright.inference.weights import kernel

WEIGHT_FLOOR = 0.1  # the share of draws spread evenly over the components
INERTIA = 4.0  # a component's old spread counts as this many points
SIMD_BLOCK = 32  # the points that a pass of a loop takes; any left over are taken one at a time

# Single precision serves only if all of these hold. Log densities are then right to about 0.001.
MOST_PARAMETERS = 12
MOST_CANCELLATION = 300.0  # in finding a standard coordinate, the sum of the terms' sizes
LOWEST_HEIGHT = 1e-15  # of a component, relative to the tallest
MOST_UNLIKE = 1e8  # a component's scale along an axis, as a ratio to the tallest one's


@kernel()
def draws(
    logs: np.ndarray,
    cosines: np.ndarray,
    sines: np.ndarray,
    uniform: float,
    shares: np.ndarray,
    centres: np.ndarray,
    factors: np.ndarray,
) -> np.ndarray:
    """From the logarithms of uniform values and from random angles. The components get their shares systematically."""
    size, (pairs, count) = centres.shape[1], cosines.shape
    normals, stretches = np.empty((2 * pairs, count)), np.empty(count)
    for pair in range(pairs):
        for n in range(count):
            radius = np.sqrt(np.float32(-2) * logs[pair, n])
            normals[2 * pair, n], normals[2 * pair + 1, n] = (
                radius * cosines[pair, n],
                radius * sines[pair, n],
            )
    # Two logarithms make a chi-square of 4 degrees of freedom. With an odd size, the spare normal value adds a fifth.
    for n in range(count):
        chi_square = 1e-9 - 2 * (logs[pairs, n] + logs[pairs + 1, n]) + size % 2 * normals[-1, n] ** 2
        stretches[n] = np.sqrt((4 + size % 2) / chi_square)
    points = normals[:size]
    start, reached = 0, uniform
    for k in range(len(shares)):
        reached += shares[k] * count
        stop = min(int(reached), count) if k < len(shares) - 1 else count
        stretch = stretches[start:stop]
        for i in range(len(points) - 1, -1, -1):
            row = points[i, start:stop]
            own, centre = factors[k, i, i], centres[k, i]
            for n in range(len(row)):
                row[n] *= own
            for j in range(i):
                other, factor = points[j, start:stop], factors[k, i, j]
                for n in range(len(row)):
                    row[n] += factor * other[n]
            for n in range(len(row)):
                row[n] = centre + row[n] * stretch[n]
        start = stop
    return points


@kernel()
def whitening(
    shares: np.ndarray, centres: np.ndarray, factors: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, float, bool]:
    """The fields of a `Whitening`."""
    components, size = centres.shape
    heights, tallest = np.empty(components), 0
    for k in range(components):
        heights[k] = np.log(shares[k])
        for i in range(size):
            heights[k] -= np.log(factors[k, i, i])
        if heights[k] > heights[tallest]:
            tallest = k
    origin, units, log_tallest = centres[tallest], np.empty(size), heights[tallest]
    for i in range(size):
        units[i] = factors[tallest, i, i]
    matrices, extents = np.empty((components, size, size + 1)), np.empty(size)
    is_mild = size <= MOST_PARAMETERS
    for k in range(components):
        heights[k] = np.exp(heights[k] - log_tallest)
        is_mild &= heights[k] > LOWEST_HEIGHT
        for i in range(size):
            variance, shift, cancellation = 0.0, 0.0, 0.0
            for j in range(i + 1):
                variance += factors[k, i, j] * factors[k, i, j]
            # Rounding harms a distance from the origin less than a spread, whose square is taken in refitting.
            extents[i] = np.sqrt(variance) + abs(centres[k, i] - origin[i]) / 10
            for j in range(i + 1):
                rest = 1.0 if i == j else 0.0
                for m in range(j, i):
                    rest -= factors[k, i, m] * matrices[k, m, j]
                matrices[k, i, j] = inverse = rest / factors[k, i, i]
                matrices[k, j, i] = inverse if i == j else 0.0
                shift -= inverse * (centres[k, j] - origin[j])
                cancellation += abs(inverse) * extents[j]
            matrices[k, i, size] = shift
            is_mild &= cancellation < MOST_CANCELLATION
            is_mild &= 1 / MOST_UNLIKE < factors[k, i, i] / units[i] < MOST_UNLIKE
        for i in range(size):
            for j in range(i + 1):
                matrices[k, i, j] *= units[j]
    return origin, units, matrices, heights, log_tallest, is_mild


@kernel()
def find_offsets(points: np.ndarray, origin: np.ndarray, units: np.ndarray, offsets: np.ndarray) -> None:
    """Offsets are limited, so that their products with a whitening matrix cannot overflow."""
    limit = np.sqrt(np.finfo(offsets.dtype).max) / 100
    for i in range(len(points)):
        source, row, own, unit = points[i], offsets[i], origin[i], units[i]
        for n in range(len(row)):
            row[n] = min(max((source[n] - own) / unit, -limit), limit)


@kernel()
def densities(
    offsets: np.ndarray, axes: tuple[int, ...], matrices: np.ndarray, heights: np.ndarray, parts: np.ndarray
) -> np.ndarray:
    """The mixture's density, relative to the height of its tallest component.

    If `parts` has room for every component, it gets each one's density and its df / (df + squared distance).
    The length of the tuple `axes` is known when compiling, so the inner loops unroll into registers.
    """
    size, count, real = len(axes), offsets.shape[1], offsets.dtype.type
    df, power = real(4 + size % 2), (4 + size % 2 + size) // 2
    # Densities are kept above this, since arithmetic on subnormal numbers is very slow.
    least = 100 * np.finfo(offsets.dtype).tiny
    total = np.zeros(count, offsets.dtype)
    for k in range(len(heights)):
        matrix, density, closeness = matrices[k], parts[k % len(parts), 0], parts[k % len(parts), 1]
        height, farthest = real(heights[k]), real(df * (heights[k] / least) ** (1 / power))
        # A loop that wrote to more arrays would need too many checks for overlap, and would not be vectorised.
        for n in range(count):
            distance = df
            for i in range(size):
                z = matrix[i, size]
                for j in range(size):
                    if j <= i:
                        z += matrix[i, j] * offsets[j, n]
                distance += z * z
            closeness[n] = df / max(min(distance, farthest), df)
        for n in range(count):
            own = height
            for _ in range((4 + size % 2 + size) // 2):
                own *= closeness[n]
            density[n] = own
            total[n] += own
    return total


@kernel()
def weighty_points(points: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those whose weight is worth a look, with some of no weight to fill the last block."""
    kept, count = np.empty(len(weights), np.intp), 0
    for n in range(len(weights)):
        kept[count] = n
        count += weights[n] * len(weights) > 0.01
    padded = count + -count % SIMD_BLOCK
    chosen, own_weights = np.empty((len(points), padded)), np.empty(padded)
    for n in range(padded):
        source = kept[min(n, count - 1)]
        own_weights[n] = weights[source] if n < count else 0.0
        for i in range(len(points)):
            chosen[i, n] = points[i, source]
    return chosen, own_weights


@kernel()
def maximise(
    offsets: np.ndarray,
    total: np.ndarray,
    parts: np.ndarray,
    weights: np.ndarray,
    origin: np.ndarray,
    units: np.ndarray,
    old_centres: np.ndarray,
    old_factors: np.ndarray,
    df: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """EM's second step: the shares, centres and factors of components moved to the points that they own."""
    (size, count), components, real = offsets.shape, len(parts), offsets.dtype.type
    shares, centres, factors = np.empty(components), old_centres.copy(), old_factors.copy()
    work, spread = np.empty((size + 1, count), offsets.dtype), np.empty((size, size))
    faintest = real(np.finfo(offsets.dtype).tiny ** 0.4)  # its square is not subnormal
    for n in range(count):
        total[n] = weights[n] / max(total[n], 1e-300)
    whole = 1e-300
    for k in range(components):
        owned, closeness, mass, squares, pull = parts[k, 0], parts[k, 1], real(0), real(0), real(0)
        for n in range(count):
            weight = owned[n] * total[n]
            weight = weight if weight > faintest else real(0)
            mass += weight
            squares += weight * weight
            owned[n] = weight * closeness[n]
            pull += owned[n]
        shares[k] = mass
        whole += mass
        if squares < 1e-60 or pull < 1e-60:
            continue
        support = mass * mass / squares
        trust = support / (support + INERTIA)
        for i in range(size):
            mean, source, row, weighted = real(0), offsets[i], work[i], work[size]
            for n in range(count):
                mean += owned[n] * source[n]
            mean /= pull
            centres[k, i] = origin[i] + mean * units[i]
            for n in range(count):
                row[n] = source[n] - mean
                weighted[n] = owned[n] * row[n]
            for j in range(i + 1):
                new, old, other = real(0), 0.0, work[j]
                for n in range(count):
                    new += weighted[n] * other[n]
                for m in range(j + 1):
                    old += old_factors[k, i, m] * old_factors[k, j, m]
                estimate = new * units[i] * units[j] * (df + size) / (df * mass)
                spread[i, j] = trust * estimate + (1 - trust) * old
        _cholesky(spread, factors[k], 20 * np.finfo(offsets.dtype).eps)
    for k in range(components):
        shares[k] = (1 - WEIGHT_FLOOR) * shares[k] / whole + WEIGHT_FLOOR / components
    return shares, centres, factors


@kernel()
def _cholesky(spread: np.ndarray, factor: np.ndarray, rounding: float) -> None:
    """A variance that is lost in rounding error gets the size of that error."""
    for i in range(len(spread)):
        for j in range(i + 1):
            rest = spread[i, j]
            for m in range(j):
                rest -= factor[i, m] * factor[j, m]
            least = max(rounding, 1e-12) * spread[i, i]
            factor[i, j] = np.sqrt(max(rest, least)) if i == j else rest / factor[j, j]
