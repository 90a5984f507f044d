"""The integrand of a marginal likelihood: for each group, the log prior of its effects plus its rows' log likelihoods.

A model supplies the terms as `Piece`s. They are summed here, for whichever groups the quadrature asks for.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

# From effects of (group, node, draw, effect) to log likelihood plus log prior, of (group, node, draw).
LogIntegrand = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Selection:
    """Some groups, and those of a piece's rows that are in them."""

    groups: np.ndarray
    rows: np.ndarray  # positions among the piece's rows
    owner: np.ndarray  # each row's position in `groups`


@dataclass(frozen=True)
class Piece:
    """Rows whose log densities have one formula. A prior has one row for each group.

    `evaluate(selection, draws)` gives a function from effects of (group, node, draw, effect) to log densities of
    (row, node, draw). It first works out whatever the effects do not change.
    """

    index: np.ndarray  # each row's group
    evaluate: Callable[[Selection, np.ndarray], LogIntegrand]


@dataclass
class GroupSums:
    """What the quadrature integrates. Effects are on a scale where their prior has about unit spread."""

    pieces: list[Piece]
    start: np.ndarray  # (group, draw, effect): near the modes
    scale: np.ndarray  # (group, effect, effect): roughly the Cholesky factor of each posterior covariance
    rows: np.ndarray  # in each group
    reach: float  # how far the prior's tails matter
    standardisation: tuple[np.ndarray, np.ndarray] | None = (
        None  # the centre and spread of the pieces' own effects
    )

    def select(
        self, groups: np.ndarray, pieces: Sequence[Piece] | None = None
    ) -> Callable[[np.ndarray], LogIntegrand]:
        """The integrand for these groups, as a function of which draws. `pieces` replace its own."""
        place = np.full(len(self.rows), -1)
        place[groups] = np.arange(len(groups))
        selected = []
        for piece in pieces or self.pieces:
            if len(rows := np.flatnonzero(place[piece.index] >= 0)):
                owner, count = place[piece.index[rows]], len(rows)
                membership = sparse.csr_array(
                    (np.ones(count), (owner, np.arange(count))), (len(groups), count)
                )
                selected.append((piece, Selection(groups, rows, owner), membership))
        return lambda draws: partial(self._sum, [(p.evaluate(own, draws), m) for p, own, m in selected])

    def _sum(self, terms: Sequence[tuple[LogIntegrand, sparse.csr_array]], effects: np.ndarray) -> np.ndarray:
        total = np.zeros(effects.shape[:3])
        if self.standardisation:
            centre, spread = self.standardisation
            effects, total = centre + spread * effects, total + np.log(spread).sum()
        for log_density, membership in terms:
            values = log_density(effects)
            total += (membership @ values.reshape(len(values), -1)).reshape(-1, *values.shape[1:])
        total[np.isnan(total)] = -np.inf
        return total
