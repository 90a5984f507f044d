"""A sandwich posterior, which assumes neither normal nor even noise.

The statistics are given a normal posterior with the jackknife's covariance, on scales where that is near the
truth. Draws of them are then transformed into the quantities of interest, whose intervals can be far from
symmetric.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri, stdtrit

from tailwright.analyses.linear.moments import Basis
from tailwright.fitting.posterior import check_level

DRAWS, CHUNK = 10_000, 1_000
LEAST_FREEDOM = 3
LEAST_TAIL = 10 / DRAWS
# A row that is left out keeps this weight, so that a level seen only there keeps its coefficient.
TRACE = 1e-7

type Statistics = dict[str, np.ndarray]


@dataclass(frozen=True)
class Posterior:
    names: list[str]
    estimates: np.ndarray
    draws: np.ndarray  # draw, quantity; each column sorted
    freedom: np.ndarray  # of each quantity's spread

    def table(self, level: float) -> pd.DataFrame:
        """Equal-tailed intervals, widened as Student's t widens the normal, and never short of the estimate."""
        check_level(level)
        reach = stdtrit(self.freedom, (1 + level) / 2)
        tails = np.maximum(ndtr(-reach), LEAST_TAIL)
        stretch = reach / -ndtri(tails)  # 1, unless the draws are too few for so far a tail
        places, each = (tails * DRAWS).astype(int), np.arange(len(self.names))
        lower, upper = (
            self.estimates + stretch * (self.draws[place, each] - self.estimates)
            for place in (places, -1 - places)
        )
        return pd.DataFrame(
            {
                "quantity": self.names,
                "estimate": self.estimates,
                "lower": np.minimum(lower, self.estimates),
                "upper": np.maximum(upper, self.estimates),
            }
        )


class Jackknife:
    """The statistics of all rows, and of the rows that remain as each group is left out."""

    def __init__(self, whole: Statistics, parts: Sequence[Statistics]) -> None:
        self.whole, self.groups = whole, len(parts)
        self.parts = {name: np.array([part[name] for part in parts]) for name in whole}
        flat = np.hstack([values.reshape(self.groups, -1) for values in self.parts.values()])
        self.root = (flat - flat.mean(axis=0)) * np.sqrt(1 - 1 / self.groups)

    def bias(self, name: str) -> np.ndarray:
        return (self.groups - 1) * (self.parts[name].mean(axis=0) - self.whole[name])

    def posterior(
        self,
        names: list[str],
        estimates: np.ndarray,
        transform: Callable[[Statistics], np.ndarray],
        rng: np.random.Generator,
        extra_spread: Statistics | None = None,
        debiased: Sequence[str] = (),
    ) -> Posterior:
        """`transform` turns statistics with a leading axis into (that axis, quantity)."""
        centres = self.whole | {name: self.whole[name] - self.bias(name) for name in debiased}
        ends = np.cumsum([np.size(centre) for centre in centres.values()])

        def draw() -> Statistics:
            moves = np.split(rng.standard_normal((CHUNK, self.groups)) @ self.root, ends[:-1], axis=1)
            drawn = {
                name: centre + move.reshape(CHUNK, *np.shape(centre))
                for (name, centre), move in zip(centres.items(), moves, strict=True)
            }
            for name, spread in (extra_spread or {}).items():
                drawn[name] += spread * rng.standard_normal(drawn[name].shape)
            return drawn

        draws = np.concatenate([transform(draw()) for _ in range(DRAWS // CHUNK)])
        draws.sort(axis=0)
        return Posterior(names, estimates, draws, _freedom(transform(self.parts)))


def _freedom(replicates: np.ndarray) -> np.ndarray:
    """Satterthwaite's degrees of freedom, which are few when a few rows make most of a variance."""
    with np.errstate(invalid="ignore"):
        squares = (replicates - replicates.mean(axis=0)) ** 2
        freedom = 3 / ((squares / squares.sum(axis=0)) ** 2).sum(axis=0) - 2
    most = len(replicates) - 1
    return np.clip(np.nan_to_num(freedom, nan=most), LEAST_FREEDOM, most)


def hidden_spread(x: np.ndarray, y: np.ndarray, alpha: float = 0.0) -> np.ndarray:
    """The SD that the jackknife misses in the intercept and each slope, as a fit bends to rows of high leverage.

    A row's noise variance is taken to be no less than its leverage times the average. Without that, a factor's
    level with one or two rows would seem to be known almost exactly. `alpha` is for standardised columns.
    """
    scales = x.std(axis=0)
    basis = Basis.of(x / scales)
    residuals, leverage = basis.smooth(y, alpha)
    average = residuals @ residuals / (1 - leverage).sum()
    unseen = np.maximum(leverage * average - (residuals / (1 - leverage + TRACE)) ** 2, 0)
    slopes = basis.orthonormal @ ((basis.shrinkage(alpha) / basis.lengths)[:, None] * basis.axes / scales)
    return np.sqrt(np.append(unseen @ (slopes @ x.mean(axis=0)) ** 2, unseen @ slopes**2))
