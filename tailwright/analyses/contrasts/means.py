"""What is known of a condition's mean, and of the difference and ratio of two."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import betaincinv, ndtri

from tailwright.analyses.contrasts import hierarchy
from tailwright.analyses.contrasts.cells import CellMeans, Wells
from tailwright.fitting.posterior import check_level

QUANTILES = 1001


@dataclass(frozen=True)
class Bracket:
    """Draws that give a quantity's lower limits, and draws that give its upper ones.

    Mostly they are the same draws. A bound has infinite ones on its open side, and no estimate.
    """

    estimate: float
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, draws: np.ndarray, open_sides: Collection[int] = ()) -> Bracket:
        low, high = (np.full(len(draws), side * np.inf) if side in open_sides else draws for side in (-1, 1))
        return cls(np.nan if open_sides else float(np.median(draws)), low, high)

    @property
    def is_bound(self) -> bool:
        return bool(np.isnan(self.estimate))

    def clipped(self, least: float, most: float = np.inf) -> Bracket:
        """An open side stays open, so that it still reads as a bound."""
        low, high = (np.where(np.isinf(own), own, own.clip(least, most)) for own in (self.low, self.high))
        return Bracket(float(np.clip(self.estimate, least, most)), low, high)

    def __sub__(self, other: Bracket) -> Bracket:
        return Bracket(self.estimate - other.estimate, self.low - other.high, self.high - other.low)

    def __truediv__(self, other: Bracket) -> Bracket:
        estimate = self.estimate / other.estimate if self.estimate >= 0 and other.estimate > 0 else np.nan
        return Bracket(estimate, _ratio(self.low, other.high), _ratio(self.high, other.low))

    def thinned(self) -> Bracket:
        """Only evenly spaced quantiles, which take little memory."""
        ranks = np.linspace(0, len(self.low) - 1, QUANTILES).round().astype(int)
        return Bracket(self.estimate, np.sort(self.low)[ranks], np.sort(self.high)[ranks])

    def numbers(self, level: float) -> tuple[float, float, float]:
        """The estimate and the limits."""
        check_level(level)
        rank = round((1 - level) / 2 * (len(self.low) - 1))
        return self.estimate, float(np.sort(self.low)[rank]), float(np.sort(self.high)[-1 - rank])

    @property
    def signs(self) -> tuple[float, float]:
        """The probabilities of being negative and of being positive. For a bound they are the least possible."""
        return float((self.high < 0).mean()), float((self.low > 0).mean())


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """Where the reference may be zero the ratio is unbounded, and stays on the difference's side of 1."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.maximum(above, 0) / np.maximum(below, 0)
    return np.where(np.isnan(ratio), np.where(above > below, np.inf, 0), ratio)


def replicated_means(
    groups: Sequence[CellMeans], wanted: int, rng: np.random.Generator, count: int
) -> list[Bracket] | None:
    """The first `wanted` groups' means, or None if nothing shows how much their units vary."""
    varying = [place for place, group in enumerate(groups) if not group.is_constant]
    draws = [np.full(count, group.unit_means()[0].mean()) for group in groups[:wanted]]
    if uncertain := [place for place in varying if place < wanted]:
        if all(len(groups[place]) < 2 for place in varying):
            return None
        found = hierarchy.treatment_means([groups[place] for place in varying], len(uncertain), rng, count)
        for place, own in zip(uncertain, found, strict=True):
            draws[place] = own
    return [Bracket.of(own, group.open_sides) for own, group in zip(draws, groups, strict=False)]


def single_curve(wells: Wells, rng: np.random.Generator, count: int) -> Bracket:
    """One curve's own uncertainty, as two half-normals that give back its interval."""
    [well] = wells
    if well["side"]:
        return Bracket.of(np.full(count, well["value"]), [well["side"]])
    z = rng.permutation(ndtri(_evenly(count))) / ndtri(0.975)
    return Bracket.of(well["value"] + z * np.where(z < 0, well["below"], well["above"]))


def is_one_well_a_unit(wells: Wells) -> bool:
    return len(set(wells["unit"])) == len(wells)


def exact_share(wells: Wells, rng: np.random.Generator, count: int) -> Bracket:
    """Clopper and Pearson's limits for the share of ones. The difference of two gives Fisher's exact test."""
    ones, zeros = np.count_nonzero(wells["value"]), np.count_nonzero(wells["value"] == 0)
    low = _beta_quantiles(ones, zeros + 1, count) if ones else np.zeros(count)
    high = _beta_quantiles(ones + 1, zeros, count) if zeros else np.ones(count)
    return Bracket(ones / len(wells), rng.permutation(low), rng.permutation(high))


@lru_cache(maxsize=64)
def _beta_quantiles(a: int, b: int, count: int) -> np.ndarray:
    """In place of random draws, so that equal counts get equal limits."""
    return betaincinv(a, b, _evenly(count))


def _evenly(count: int) -> np.ndarray:
    return (np.arange(count) + 0.5) / count
