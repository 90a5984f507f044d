"""The Gaussian hierarchy behind a contrast. See docs/methods/contrasts.md.

Given its variance components every effect is normal, so the components are summed over grids and the draws
are independent: there is no chain that could fail to converge.
"""

from collections.abc import Sequence

import numpy as np

from tailwright.analyses.contrasts.cells import CellMeans

DRAWS, SUBSTRATE_DRAWS, SETTINGS = 20_000, 4000, 200
UNEQUAL_SPREADS = (0.25, 1.5)  # SDs of a treatment's log spread about the common one: much alike, or not
# With equal numbers of units, wrongly taking the spreads as alike does little harm. With unequal numbers it
# lends the larger group's spread to the smaller, whose own spread makes most of the uncertainty.
UNBALANCED_SPREADS = (1.0,)
MANY_SPREADS = (0.25, 0.6, 1.2, 2.5)  # among many conditions, the data can tell how alike the spreads are
SPREAD_POWERS = (0, 0.5, 1)  # of a condition's mean, with which its spread may grow
SLOPE_SPREADS = (0.1, 0.3, 1.0)
# The shares that are unlike the rest, and their SD on the log scale. A few wells of a noisy condition often agree by
# chance, so its interval needs a generous share.
UNLIKE_CONDITIONS, UNLIKE_SUBSTRATES, EXCEPTION_SPREAD = 0.35, 0.1, 2.5


def treatment_means(
    groups: Sequence[CellMeans], wanted: int, rng: np.random.Generator, count: int | None = None
) -> np.ndarray:
    """`count` draws of the first `wanted` groups' means. The others only help to show how much units vary."""
    units, count = [group.unit_means() for group in groups], count or DRAWS
    scatters = np.array([means.std(ddof=1) for means, _ in units if len(means) > 1])
    # A unit's total spread is log-uniform, as in a t test, but no less than its wells' own error.
    floors = np.sqrt([errors.mean() for _, errors in units])
    most = max(scatters.max(), floors.max())
    # Spreads below the floor stand for units that do not vary at all, which gives that case a weight of its own.
    least = max(floors.min() / 2, np.median(scatters) / 100, 1e-6 * most)
    spreads = np.geomspace(least, 300 * most, 200)
    around = _spread_priors(spreads, [len(means) for means, _ in units[:wanted]])
    likelihoods, centres, precisions = [], [], []
    for (means, errors), floor in zip(units, floors, strict=True):
        weights = 1 / (np.maximum(spreads[:, None] ** 2 - floor**2, 0) + errors + 1e-4 * least**2)
        total = weights.sum(axis=1)
        centre = weights @ means / total
        deviance = (weights * (means - centre[:, None]) ** 2 - np.log(weights)).sum(axis=1) + np.log(total)
        likelihoods.append(np.exp((deviance.min() - deviance) / 2) + 1e-300)
        centres.append(centre)
        precisions.append(total)
    levels = np.array([means.mean() for means, _ in units])
    places = _scaled_places(spreads, levels, SPREAD_POWERS if wanted > 2 else (0,))
    scaled = np.take_along_axis(np.array(likelihoods)[None], places, axis=2)
    evidence = np.log(scaled @ around.T).sum(axis=1)
    used, common = np.unique(_choose(evidence.ravel(), count, rng), return_inverse=True)
    power, prior = np.unravel_index(used, evidence.shape)
    draws = np.empty((wanted, count))
    for group in range(wanted):
        chosen = _choose_in_rows(around[prior] * scaled[power, group], common, rng)
        own = places[power[common], group, chosen]
        draws[group] = centres[group][own] + rng.standard_normal(count) / np.sqrt(precisions[group][own])
    return draws


def _scaled_places(spreads: np.ndarray, levels: np.ndarray, powers: Sequence[float]) -> np.ndarray:
    """For each (power, group, spread at the highest level): where the group's own spread then lies on the grid."""
    sizes = np.abs(levels) + 1e-300
    shares = np.log(sizes / sizes.max())
    steps = np.round(np.outer(powers, shares) / np.log(spreads[1] / spreads[0])).astype(int)
    return np.maximum(np.arange(len(spreads)) + steps[..., None], 0)


def _spread_priors(spreads: np.ndarray, sizes: list[int]) -> np.ndarray:
    """A row of weights on a treatment's spread, for each common spread and each degree of likeness."""
    centres = spreads[::2]
    if len(sizes) > 2:
        return _with_exceptions(spreads, centres, MANY_SPREADS, UNLIKE_CONDITIONS)
    return _lognormal(spreads, centres, UNEQUAL_SPREADS if len(set(sizes)) == 1 else UNBALANCED_SPREADS)


def substrate_differences(
    cells: CellMeans,
    unit_means: np.ndarray,
    treated: np.ndarray | None,
    levels: np.ndarray,
    overall: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Draws of each substrate's difference, as slope × overall difference + a departure of its own.

    Each substrate is regressed on the units' means and their treatment. Slopes shrink toward 1 (effects add) or
    toward the substrate's relative level (effects multiply), and departures toward 0.

    Args:
        treated: 1 for treated units and 0 for the reference; None if the cells are already paired differences.
        levels: Each substrate's mean.
        overall: Draws of the difference in the mean over substrates.
    """
    centred = cells.value if treated is None else cells.value - np.nanmean(cells.value, axis=0)
    scale = np.sqrt(np.nanmean(centred**2 + cells.variance))
    noises, departures = np.geomspace(0.01, 8, 24), np.geomspace(0.01, 16, 14)
    sums, deviance = _regression_sums(
        CellMeans(centred / scale, cells.variance / scale**2), unit_means / scale, treated, noises
    )
    multiplies = levels.mean() > np.abs(levels).mean() / 2
    guesses = [np.ones(len(levels)), *([levels / levels.mean()] if multiplies else [])]
    # Axes from here on: slope prior, substrate, noise, departure.
    guess = np.repeat(guesses, len(SLOPE_SPREADS), axis=0)[:, :, None, None]
    slope_variance = np.tile(SLOPE_SPREADS, len(guesses))[:, None, None, None] ** 2
    (xx, xz, xy), (_, zz, zy), (_, _, yy) = sums[..., None]
    xr, zr, rr = xy - guess * xx, zy - guess * xz, yy - 2 * guess * xy + guess**2 * xx
    xx, zz = xx + 1 / slope_variance, zz + 1 / departures**2
    determinant = xx * zz - xz**2
    slope, departure = (zz * xr - xz * zr) / determinant, (xx * zr - xz * xr) / determinant
    deviance = deviance[..., None] + rr - slope * xr - departure * zr
    deviance += np.log(determinant * slope_variance * departures**2)
    likelihood = np.exp((deviance.min(axis=(0, 2, 3), keepdims=True) - deviance) / 2) + 1e-200

    # Each substrate has its own noise and its own departure's size, so that an odd one is not shrunk away.
    noise_priors = _lognormal(noises, noises[::2], [0.3, 0.7, 1.5])
    departure_priors = _with_exceptions(departures, departures, [0.7, 1.5], UNLIKE_SUBSTRATES)
    half_cauchy = np.tile(np.log(departures / (1 + departures**2)), 2)
    evidence = np.log(noise_priors @ likelihood @ departure_priors.T).sum(axis=1) + half_cauchy
    settings = np.unravel_index(_choose(evidence.ravel(), SETTINGS, rng), evidence.shape)
    priors = noise_priors[settings[1], :, None] * departure_priors[settings[2], None, :]
    rows = np.arange(SUBSTRATE_DRAWS) % SETTINGS
    shared = overall[:SUBSTRATE_DRAWS] / scale
    parts = np.broadcast_arrays(
        guess + slope, departure, zz / determinant, xz / determinant, xx / determinant
    )
    draws = np.empty((len(levels), SUBSTRATE_DRAWS))
    for substrate in range(len(levels)):
        weights = (priors * likelihood[settings[0], substrate]).reshape(SETTINGS, -1)
        own = np.divmod(_choose_in_rows(weights, rows, rng), len(departures))
        b, g, bb, bg, gg = (part[settings[0][rows], substrate, *own] for part in parts)
        spread = np.sqrt(np.maximum(shared**2 * bb - 2 * shared * bg + gg, 0))
        draws[substrate] = b * shared + g + spread * rng.standard_normal(SUBSTRATE_DRAWS)
    return scale * draws


def _regression_sums(
    cells: CellMeans, unit_means: np.ndarray, treated: np.ndarray | None, noises: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Weighted products of (unit mean, treatment, cell) as (3, 3, substrate, noise), and the deviance's rest."""
    present = ~np.isnan(cells.value)[..., None]
    variance = np.nan_to_num(cells.variance)[..., None] + noises**2
    weights = present / variance
    marks = np.ones(len(unit_means)) if treated is None else treated
    columns = np.array(np.broadcast_arrays(unit_means[:, None], marks[:, None], np.nan_to_num(cells.value)))
    columns, deviance = columns[..., None], (present * np.log(variance)).sum(axis=0)
    if treated is not None:  # integrate out each substrate's own level
        total = weights.sum(axis=0)
        columns = columns - (weights * columns).sum(axis=1, keepdims=True) / total
        deviance += np.log(total)
    return (weights * columns[:, None] * columns).sum(axis=2), deviance


def _lognormal(grid: np.ndarray, centres: np.ndarray, spreads: Sequence[float]) -> np.ndarray:
    """A row of prior weights on the grid for each spread and centre."""
    gaps = np.log(grid / centres[:, None])
    weights = np.concatenate([np.exp(-((gaps / spread) ** 2) / 2) for spread in spreads])
    return weights / weights.sum(axis=1, keepdims=True)


def _with_exceptions(
    grid: np.ndarray, centres: np.ndarray, spreads: Sequence[float], share: float
) -> np.ndarray:
    """As `_lognormal`, but so that many that are alike cannot outvote the data of one that is not."""
    unlike = _lognormal(grid, centres, [EXCEPTION_SPREAD])
    return (1 - share) * _lognormal(grid, centres, spreads) + share * np.tile(unlike, (len(spreads), 1))


def _choose(log_weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    return _choose_in_rows(np.exp(log_weights - log_weights.max())[None], np.zeros(count, int), rng)


def _choose_in_rows(weights: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A column for each of `rows`, drawn with that row's weights."""
    ladder = np.cumsum(weights / weights.sum(axis=1, keepdims=True))
    columns = np.searchsorted(ladder, rows + rng.random(len(rows))) - rows * weights.shape[1]
    return np.clip(columns, 0, weights.shape[1] - 1)
