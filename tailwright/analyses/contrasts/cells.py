"""From one condition's wells to a mean for each unit and substrate, with bounds as censored values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import erfcx

type Wells = np.ndarray  # a record a well, with the columns of `Design.table` and the fields of `Measurement`


@dataclass(frozen=True)
class CellMeans:
    """Estimates and their variances for each (unit, substrate); NaN where there is none."""

    value: np.ndarray
    variance: np.ndarray
    open_sides: frozenset[int] = frozenset()  # 1 if the truth may be any higher, and -1 if any lower

    def __sub__(self, other: CellMeans) -> CellMeans:
        return CellMeans(self.value - other.value, self.variance + other.variance)

    def __len__(self) -> int:
        return len(self.value)

    def only(self, kept: np.ndarray) -> CellMeans:
        """These cells, less any unit or substrate that has none of them."""
        rest = np.ix_(kept.any(axis=1), kept.any(axis=0))
        value, variance = (np.where(kept, own, np.nan)[rest] for own in (self.value, self.variance))
        return CellMeans(value, variance, self.open_sides)

    @property
    def present(self) -> np.ndarray:
        return ~np.isnan(self.value)

    @property
    def is_constant(self) -> bool:
        """As when no well grew, or all stayed below a threshold. That says nothing of how units vary."""
        means, errors = self.unit_means()
        return bool(np.ptp(means) <= 1e-12 * np.abs(means).max() and not errors.any())

    def unit_means(self) -> tuple[np.ndarray, np.ndarray]:
        """Means over all the substrates, so that a unit does not look high for lacking a low one."""
        missing, substrates = np.isnan(self.value), self.value.shape[1]
        if not missing.any():
            return self.value.mean(axis=1), self.variance.sum(axis=1) / substrates**2
        shift = np.zeros((len(self.value), 1))
        for _ in range(30):
            typical = np.nanmean(self.value - shift, axis=0)
            shift = np.nanmean(self.value - typical, axis=1, keepdims=True)
        doubt = np.nanmean((self.value - typical - shift) ** 2 + self.variance)
        filled = np.where(missing, typical + shift, self.value)
        return filled.mean(axis=1), np.where(missing, doubt, self.variance).sum(axis=1) / substrates**2


def valued(wells: Wells) -> Wells:
    return wells[~np.isnan(wells["value"])]


def is_bounded(wells: Wells) -> bool:
    """With half of its values censored, a mean would rest on the normal curve's tail rather than on the data."""
    return bool(len(wells) and 2 * np.count_nonzero(wells["side"]) >= len(wells))


def by_substrate(wells: Wells) -> dict[str, Wells]:
    return {name: wells[wells["substrate"] == name] for name in np.unique(wells["substrate"])}


def usable_substrates(groups: Sequence[Wells], least_share: float) -> list[str]:
    """Those on which, in every group, some units and at least this share of them have a value.

    A few substrates that have only bounds are left out, or they would make a bound of the mean of all the rest.
    """
    parts, bounded = [by_substrate(wells) for wells in groups], {}
    for name in sorted(set.intersection(*map(set, parts))):
        own = [part[name] for part in parts]
        share = min(len(set(valued(wells)["unit"])) / len(set(wells["unit"])) for wells in own)
        if share > 0 and share >= least_share:
            bounded[name] = [is_bounded(valued(wells)) for wells in own]
    exact = [name for name, each in bounded.items() if not any(each)]
    telling = [name for name, each in bounded.items() if not all(each)] if len(groups) > 1 else list(bounded)
    return exact if 2 * len(exact) > len(telling) else telling or list(bounded)


def cell_means(wells: Wells, units: np.ndarray, substrates: Sequence[str]) -> CellMeans:
    """For these units, in sort order, and substrates."""
    values, variances = np.full((2, len(units), len(substrates)), np.nan)
    parts, open_sides = by_substrate(valued(wells)), set()
    for column, name in enumerate(substrates):
        if (own := parts.get(name)) is None:
            continue
        value, variance, side = own["value"], own["variance"], own["side"]
        if is_bounded(own):
            open_sides |= set(side[side != 0].tolist())
        elif side.any():
            value, variance = expected_beyond_bounds(value, variance, side)
        # An exact value among uncertain ones, such as the zero rate of a flat well, must not take all the weight.
        variance = np.where(variance > 0, variance, variance.mean())
        rows, places, counts = np.unique(
            np.searchsorted(units, own["unit"]), return_inverse=True, return_counts=True
        )
        means, errors = (np.bincount(places, each) / counts for each in (value, variance))
        if (several := counts > 1).any():  # replicate wells often differ by more than their fits' errors
            squares = np.bincount(places, (value - means[places]) ** 2)
            errors = np.maximum(errors, (squares[several] / (counts[several] - 1)).mean())
        values[rows, column], variances[rows, column] = means, errors / counts
    return CellMeans(values, variances, frozenset(open_sides))


def expected_beyond_bounds(
    value: np.ndarray, variance: np.ndarray, side: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each bound gives way to its mean and variance under a censored normal fit of all the values, found by EM."""
    censored = side != 0
    filled, doubt, bound, sign = value.copy(), np.zeros(len(value)), value[censored], side[censored]
    least = max(variance[~censored].mean(), 1e-24 * (value**2).max(), 1e-300)
    for _ in range(40):
        mean, spread = filled.mean(), np.sqrt(max(filled.var() + doubt.mean(), least))
        z = sign * (bound - mean) / spread
        hazard = np.sqrt(2 / np.pi) / erfcx(z / np.sqrt(2))
        filled[censored] = mean + sign * spread * hazard
        doubt[censored] = spread**2 * np.maximum(1 + z * hazard - hazard**2, 0)
    # The doubt is shared out: weighting the bounds down would pull the mean back toward the other values.
    return filled, np.where(censored, variance[~censored].mean(), variance) + doubt.mean()
