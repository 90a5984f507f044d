"""Where each observation falls in its predictive distribution: uniform on (0, 1) if the model is right."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

SIMULATIONS = 250
EDGE = 1e-12  # keeps logs and normal scores finite


@dataclass(frozen=True)
class Scores:
    values: np.ndarray
    observed: np.ndarray
    predicted: np.ndarray
    extreme: np.ndarray  # whether a row is in a far tail however its ties are broken
    tail: float  # the probability of each far tail
    simulated: np.ndarray | None = None  # (row, simulation), if the values are ranks among these
    simulated_zeros: np.ndarray | None = None  # the count in each simulation, if zeros can occur
    predicted_by_others: np.ndarray | None = None  # where `predicted` leans on the row's own value


def from_simulations(
    observed: np.ndarray, simulated: np.ndarray, predicted: np.ndarray | None, rng: np.random.Generator
) -> Scores:
    """Ranks with ties broken at random. Spreading each over its 1 / (S + 1) makes them exactly uniform."""
    slots = simulated.shape[1] + 1
    below = (simulated < observed[:, None]).sum(axis=1, dtype=np.int32)
    up_to = (simulated <= observed[:, None]).sum(axis=1, dtype=np.int32)
    # With the observation in it, the mean is independent of the rank. Without, large tables show false trends.
    pooled = (simulated.sum(axis=1) + observed) / slots
    # Random numbers go to rows by their content, so the order of the rows changes nothing.
    jitter = np.empty(len(observed))
    others = simulated[:, 1:17]
    tiebreak = (others * np.exp(np.arange(others.shape[1]) / 16)).sum(axis=1)
    jitter[np.lexsort((tiebreak, simulated[:, 0], up_to, below, pooled, observed))] = rng.random(
        len(observed)
    )
    return Scores(
        np.clip((below + jitter * (up_to - below + 1)) / slots, EDGE, 1 - EDGE),
        observed,
        pooled if predicted is None else predicted,
        (up_to == 0) | (below == slots - 1),
        1 / slots,
        simulated,
        count_zeros(observed, simulated),
    )


def from_probabilities(
    observed: np.ndarray,
    below: np.ndarray,
    up_to: np.ndarray,
    predicted: np.ndarray,
    rng: np.random.Generator,
) -> Scores:
    """From P(Y < y) and P(Y ≤ y), which differ at point masses and censored values."""
    values, tail = below + rng.random(len(below)) * (up_to - below), 1 / (SIMULATIONS + 1)
    extreme = (up_to < tail) | (below > 1 - tail)
    return Scores(np.clip(values, EDGE, 1 - EDGE), observed, predicted, extreme, tail)


def joined(parts: Sequence[Scores]) -> Scores:
    """End to end."""
    if len(parts) == 1:
        return parts[0]
    return Scores(
        np.concatenate([part.values for part in parts]),
        np.concatenate([part.observed for part in parts]),
        np.concatenate([part.predicted for part in parts]),
        np.concatenate([part.extreme for part in parts]),
        parts[0].tail,
    )


def count_zeros(observed: np.ndarray, simulated: np.ndarray) -> np.ndarray | None:
    """The zeros in each simulation, or None if zeros are no feature of the data or the model."""
    counts = (simulated == 0).sum(axis=0, dtype=np.int32)
    # Rounded continuous values hit zero now and then.
    return counts if counts.mean() >= 0.5 or np.count_nonzero(observed == 0) > 1 else None


class DrawAverage:
    """Weighted means over posterior draws that arrive in blocks, so that no (row, draw) array is kept."""

    def __init__(self) -> None:
        self._weight = self._squares = self._totals = np.zeros(())
        self._top = np.full((), -np.inf)

    def add(self, log_weights: np.ndarray, *quantities: np.ndarray) -> None:
        """Every array is (row, draw)."""
        # A draw under which a value is impossible takes all the weight, rather than making it NaN.
        log_weights = np.nan_to_num(log_weights, nan=-1e300, posinf=1e300, neginf=-1e300)
        top = np.maximum(self._top, log_weights.max(axis=1))
        weights, shrink = np.exp(log_weights - top[:, None]), np.exp(self._top - top)
        self._totals = self._totals * shrink + np.array([(weights * q).sum(axis=1) for q in quantities])
        self._weight = self._weight * shrink + weights.sum(axis=1)
        self._squares = self._squares * shrink**2 + (weights**2).sum(axis=1)
        self._top = top

    def add_leaving_out(self, log_likelihood: np.ndarray | None, *quantities: np.ndarray) -> None:
        """Dividing each row's likelihood out of the posterior leaves that row out. Without one, draws count alike."""
        self.add(np.zeros(quantities[0].shape) if log_likelihood is None else -log_likelihood, *quantities)

    @property
    def means(self) -> np.ndarray:
        """(quantity, row)."""
        return self._totals / self._weight

    @property
    def effective_draws(self) -> np.ndarray:
        return self._weight**2 / self._squares
