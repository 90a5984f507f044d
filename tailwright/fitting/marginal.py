"""A custom model's log likelihood for each group, with that group's effects integrated out."""

from collections.abc import Callable
from functools import partial
from math import prod

import numpy as np
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors

from tailwright.diagnostics import quadrature
from tailwright.diagnostics.quadrature import LogIntegrand
from tailwright.errors import DataError
from tailwright.fitting.group_sums import Piece, Selection, sum_by_group
from tailwright.fitting.row_graphs import RowGraph, branches
from tailwright.inference.density import Density
from tailwright.inference.internals.batched import BoundBatched
from tailwright.inference.internals.named_dims import in_order_of, without_dims

MOST_EFFECTS = 6
CHECKED_DRAWS = 3


class GroupIntegrals:
    """Groups are independent given the rest, so one evaluation of the graph tries a node in every group at once."""

    reach = 30.0

    def __init__(self, density: Density, names: list[str], index: np.ndarray, points: np.ndarray) -> None:
        """`names` are the group's effects, `index` has each row's group, and `points` are the posterior's draws."""
        model, groups = density.compiled.model, int(index.max()) + 1
        effects = [model[name] for name in names]
        if dependent := [
            rv.name for rv in model.free_RVs if rv not in effects and set(effects) & set(ancestors([rv]))
        ]:
            raise DataError(
                f"The prior of {dependent[0]} depends on {names[0]}. Integrate out the innermost group."
            )
        self.density, self.points, self.rows = density, points, np.bincount(index)
        edges = np.cumsum([0, *map(prod, density.shapes)])
        self.own = [model.free_RVs.index(rv) for rv in effects]  # positions among the model's variables
        if any(density.shapes[i][0] != groups or density.discrete[edges[i]] for i in self.own):
            raise _not_independent(names)
        self.places = np.hstack([np.arange(edges[i], edges[i + 1]).reshape(groups, -1) for i in self.own])
        if self.places.shape[1] > MOST_EFFECTS:
            raise DataError(
                f"Up to {MOST_EFFECTS} effects a group can be integrated out, not {self.places.shape[1]}."
            )
        drawn = points[self.places]  # group, effect, draw
        self.centre, self.spread = drawn.mean(axis=(0, 2)), drawn.std(axis=(0, 2))
        self.start = (drawn.transpose(0, 2, 1) - self.centre) / self.spread
        self.scale = (drawn.std(axis=2) / self.spread)[:, :, None] * np.eye(len(self.spread))

        self.pieces = [Piece(np.arange(groups), self._jacobian)]
        for rv in [*effects, *model.observed_RVs]:
            owners = np.arange(groups) if rv in effects else index
            program = density.compiled.pointwise_of([rv]).bind(density.data)
            whole = Piece(owners, partial(self._evaluate_whole, program, len(owners)))
            if not self._keeps_groups_apart(whole):
                raise _not_independent(names)
            self.pieces += self._quicker(rv, whole) or [whole]

    def select(self, groups: np.ndarray) -> Callable[[np.ndarray], LogIntegrand]:
        return sum_by_group(self.pieces, groups)

    def _jacobian(self, selection: Selection, draws: np.ndarray) -> LogIntegrand:
        """The quadrature works on standardised effects."""
        return lambda white: np.full((len(white), 1, 1), np.log(self.spread).sum())

    def _evaluate_whole(
        self, program: BoundBatched, rows: int, selection: Selection, draws: np.ndarray
    ) -> LogIntegrand:
        """The plain way, which suits any graph: evaluate every row at each node, and keep the rows wanted."""

        def log_density(white: np.ndarray) -> np.ndarray:
            effects = (self.centre + self.spread * white).transpose(0, 3, 1, 2)
            effects = effects.reshape(*effects.shape[:2], -1)  # group, effect, node and draw
            count, width, blocks = effects.shape[2], max(quadrature.BLOCK // rows, 1), []
            for block in np.split(np.arange(count), range(width, count, width)):
                points = self.points[:, draws[block % len(draws)]]
                points[self.places[selection.groups]] = effects[..., block]
                [values] = program(*self.density.split(points))
                blocks.append(values.reshape(len(block), rows, -1).sum(axis=2)[:, selection.rows])
            return np.concatenate(blocks).T.reshape(-1, *white.shape[1:3])

        return log_density

    def _evaluate_rows(self, graph: RowGraph, selection: Selection, draws: np.ndarray) -> LogIntegrand:
        fixed = graph.fixed_parts(self.density.split(self.points[:, draws]), selection)
        shapes = [self.density.shapes[i][1:] for i in self.own]
        edges = np.cumsum(list(map(prod, shapes)))[:-1]

        def log_density(white: np.ndarray) -> np.ndarray:
            # Programs run fastest along their first axis, so that is the draws'.
            effects = np.split((self.centre + self.spread * white).transpose(2, 1, 0, 3), edges, axis=3)
            shaped = [
                np.asfortranarray(own).reshape(*own.shape[:3], *shape)
                for own, shape in zip(effects, shapes, strict=True)
            ]
            values = graph.log_density(shaped, fixed)
            return np.broadcast_to(values, (len(draws), white.shape[1], len(selection.rows))).T

        return log_density

    def _keeps_groups_apart(self, piece: Piece) -> bool:
        groups = np.arange(len(self.rows))
        # Of any two groups, one moves without the other in some pattern of binary digits.
        moved = (groups[:, None] >> np.arange(len(groups).bit_length())) & 1
        moved = np.column_stack([np.zeros(len(groups)), moved, 1 - moved])
        white = self.start[:, None, :1] + 0.3 * moved[..., None, None]
        try:
            values = sum_by_group([piece], groups)(np.array([0]))(white)[..., 0]
        except ValueError:  # it has no entry for each row
            return False
        return bool(np.isclose(values, values[:, :1])[moved == 0].all())

    def _quicker(self, rv: Variable, whole: Piece) -> list[Piece] | None:
        """The same term as `RowGraph`s, or None unless they give what the whole graph does."""
        compiled, data = self.density.compiled, self.density.data
        pieces = []
        try:
            [term] = compiled.model.logp([rv], sum=False)
            values, [term] = without_dims(compiled.values, [in_order_of(rv, term)])
            effects = [values[i] for i in self.own]
            for rows, branch in branches(term, values, data, len(whole.index)):
                graph = RowGraph(branch, values, effects, data, whole.index, rows)
                pieces.append(Piece(whole.index[rows], partial(self._evaluate_rows, graph)))
            return pieces if self._agree(pieces, whole) else None
        except Exception:  # a graph with its lengths written in, or one that PyTensor cannot vectorise twice
            return None

    def _agree(self, pieces: list[Piece], whole: Piece) -> bool:
        every = np.arange(len(self.rows))
        draws = np.linspace(0, self.points.shape[1] - 1, CHECKED_DRAWS).astype(int)
        # Far nodes too, where a parameter can leave its range.
        shifts = np.array([0, 0.3, -1, 3, -10])[:, None, None]
        for groups in filter(len, (every[::3], np.delete(every, every[::3]))):
            white = self.start[np.ix_(groups, draws)][:, None] + shifts
            quick, plain = (sum_by_group(own, groups)(draws)(white) for own in (pieces, [whole]))
            if not np.allclose(quick, plain, rtol=1e-7, atol=1e-7):
                return False
        return True


def _not_independent(names: list[str]) -> DataError:
    return DataError(
        f"{', '.join(names)} cannot be integrated out: that needs continuous effects that are independent from "
        'group to group, and an observation for each row. Use kind="conditional".'
    )
