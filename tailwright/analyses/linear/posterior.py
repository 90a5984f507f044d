"""A sandwich posterior, which assumes neither normal nor even noise.

The statistics are given a normal posterior with the jackknife's covariance, on scales where that is near the
truth. Draws of them are then transformed into the quantities of interest, whose intervals can be far from
symmetric.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri, stdtrit

from tailwright.analyses.linear.moments import LEFT_OUT_WEIGHT, NO_ROWS, Basis
from tailwright.fitting.posterior import check_level

DRAWS, CHUNK = 10_000, 1_000
LEAST_DOF = 3
LEAST_TAIL = 10 / DRAWS

type Statistics = dict[str, np.ndarray]


@dataclass(frozen=True)
class SandwichPosterior:
    names: list[str]
    estimates: np.ndarray
    draws: np.ndarray  # draw, quantity; each column sorted
    dof: np.ndarray  # the degrees of freedom of each quantity's spread
    groups: int  # of rows, which the jackknife left out in turn

    def table(self, level: float) -> pd.DataFrame:
        """Equal-tailed intervals, widened as Student's t widens the normal, and never short of the estimate."""
        check_level(level)
        reach = stdtrit(self.dof, (1 + level) / 2)
        tails = np.maximum(ndtr(-reach), LEAST_TAIL)
        stretch = reach / -ndtri(tails)  # 1, unless the draws are too few for so far a tail
        places, each = (tails * DRAWS).astype(int), np.arange(len(self.names))
        lower, upper = (
            self.estimates + stretch * (self.draws[place, each] - self.estimates)
            for place in (places, -1 - places)
        )
        lower, upper = np.minimum(lower, self.estimates), np.maximum(upper, self.estimates)
        return pd.DataFrame(
            {"quantity": self.names, "estimate": self.estimates, "lower": lower, "upper": upper}
        )


def sandwich_posterior(
    names: list[str],
    estimates: np.ndarray,
    statistics: Callable[[np.ndarray], Statistics],
    groups: Iterable[np.ndarray],
    transform: Callable[[Statistics], np.ndarray],
    rng: np.random.Generator,
    extra_spread: Statistics,
    debiased: Sequence[str] = (),
    skewed: Sequence[str] = (),
) -> SandwichPosterior:
    """`statistics` takes the rows to leave out. `transform` turns (draw, *statistic) into (draw, quantity)."""
    centres, replicates = statistics(NO_ROWS), stacked([statistics(left_out) for left_out in groups])
    flat = np.hstack([values.reshape(len(values), -1) for values in replicates.values()])
    count, ends = len(flat), np.cumsum([centre.size for centre in centres.values()])
    root = (flat - flat.mean(axis=0)) * np.sqrt(1 - 1 / count)  # of the jackknife's covariance
    for name in debiased:
        centres[name] = centres[name] - (count - 1) * (replicates[name].mean(axis=0) - centres[name])

    def draw() -> Statistics:
        moves = np.split(rng.standard_normal((CHUNK, count)) @ root, ends[:-1], axis=1)
        drawn = {
            name: centre + move.reshape(CHUNK, *centre.shape)
            for (name, centre), move in zip(centres.items(), moves, strict=True)
        }
        for name in skewed:
            drawn[name] = centres[name] + _stretched(drawn[name] - centres[name], replicates[name])
        for name, spread in extra_spread.items():
            drawn[name] += spread * rng.standard_normal(drawn[name].shape)
        return drawn

    draws = np.concatenate([transform(draw()) for _ in range(DRAWS // CHUNK)])
    draws.sort(axis=0)
    return SandwichPosterior(names, estimates, draws, _satterthwaite(transform(replicates)), count)


def _stretched(moves: np.ndarray, replicates: np.ndarray) -> np.ndarray:
    """Lengthen a scalar's tail on the side to which a few rows pull it.

    A sample with too few such rows understates both the statistic and its error. Edgeworth's correction to a t
    statistic is skewness × z² / 3. It is doubled, since that sample understates the skewness too.
    """
    pulls = replicates.mean() - replicates
    if not (spread := np.linalg.norm(pulls)):
        return moves
    skewness = np.sum((pulls / spread) ** 3)
    return moves * (1 + np.maximum(2 / 3 * skewness * moves / spread, 0))


def stacked(each: Sequence[Statistics]) -> Statistics:
    return {name: np.array([statistics[name] for statistics in each]) for name in each[0]}


def _satterthwaite(replicates: np.ndarray) -> np.ndarray:
    """Satterthwaite's degrees of freedom, which are few when a few rows make most of a variance."""
    with np.errstate(invalid="ignore"):
        squares = (replicates - replicates.mean(axis=0)) ** 2
        dof = 3 / ((squares / squares.sum(axis=0)) ** 2).sum(axis=0) - 2
    most = len(replicates) - 1
    return np.clip(np.nan_to_num(dof, nan=most), LEAST_DOF, most)


def leverage_spread(x: np.ndarray, y: np.ndarray, alpha: float = 0.0) -> np.ndarray:
    """The SD that the jackknife misses in the intercept and each slope, as a fit bends to rows of high leverage.

    A row's noise variance is taken to be no less than its leverage times the average. Without that, a factor's
    level with one or two rows would seem to be known almost exactly. `alpha` is for standardised columns.
    """
    scales = x.std(axis=0)
    basis = Basis.of(x / scales)
    residuals, leverage = basis.smooth(y, alpha)
    average = residuals @ residuals / (1 - leverage).sum()
    unseen = np.maximum(leverage * average - (residuals / (1 - leverage + LEFT_OUT_WEIGHT)) ** 2, 0)
    slopes = basis.orthonormal @ ((basis.shrinkage(alpha) / basis.lengths)[:, None] * basis.axes / scales)
    return np.sqrt(np.append(unseen @ (slopes @ x.mean(axis=0)) ** 2, unseen @ slopes**2))
