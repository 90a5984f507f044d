"""The integrand of a marginal likelihood: for each group, the log prior of its effects plus its rows' log likelihoods.

A model supplies the terms as `Piece`s. They are summed here, for whichever groups the quadrature asks for.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from tailwright.diagnostics.quadrature import LogIntegrand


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
    """The `Integrals` that the quadrature takes."""

    pieces: list[Piece]
    start: np.ndarray
    scale: np.ndarray
    rows: np.ndarray
    reach: float

    def select(self, groups: np.ndarray) -> Callable[[np.ndarray], LogIntegrand]:
        return sum_by_group(self.pieces, groups)


def sum_by_group(pieces: Sequence[Piece], groups: np.ndarray) -> Callable[[np.ndarray], LogIntegrand]:
    """The integrand for these groups, as a function of which draws."""
    place = np.full(max(piece.index.max(initial=groups.max()) for piece in pieces) + 1, -1)
    place[groups] = np.arange(len(groups))
    selected = []
    for piece in pieces:
        if len(rows := np.flatnonzero(place[piece.index] >= 0)):
            owner = place[piece.index[rows]]
            membership = sparse.csr_array(
                (np.ones(len(rows)), (owner, np.arange(len(rows)))), (len(groups), len(rows))
            )
            selected.append((piece, Selection(groups, rows, owner), membership))

    def for_draws(draws: np.ndarray) -> LogIntegrand:
        terms = [(piece.evaluate(selection, draws), membership) for piece, selection, membership in selected]

        def integrand(effects: np.ndarray) -> np.ndarray:
            total = np.zeros(effects.shape[:3])
            for log_density, membership in terms:
                values = log_density(effects)
                total += (membership @ values.reshape(len(values), -1)).reshape(-1, *values.shape[1:])
            total[np.isnan(total)] = -np.inf
            return total

        return integrand

    return for_draws
