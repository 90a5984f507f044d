"""Find each group's integrand in a graph that we did not write, and check that its groups are independent."""

from functools import partial
from math import prod

import numpy as np
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors

from tailwright.diagnostics import quadrature
from tailwright.diagnostics.group_sums import GroupSums, LogIntegrand, Piece, Selection
from tailwright.errors import DataError
from tailwright.fitting.row_graphs import RowGraph, branches
from tailwright.inference.density import Density
from tailwright.inference.internals.batched import BoundBatched
from tailwright.inference.internals.named_dims import in_order_of, without_dims

MOST_EFFECTS = 6
CHECKED_DRAWS = 3
REACH = 30.0  # in SDs of the effects


class GroupIntegrals(GroupSums):
    """Groups are independent given the rest, so one evaluation of the graph tries a node in every group at once."""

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
        self.density, self.points = density, points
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
        centre, spread = drawn.mean(axis=(0, 2)), drawn.std(axis=(0, 2))
        start = (drawn.transpose(0, 2, 1) - centre) / spread
        scale = (drawn.std(axis=2) / spread)[:, :, None] * np.eye(len(spread))
        super().__init__([], start, scale, np.bincount(index), REACH, (centre, spread))
        for rv in [*effects, *model.observed_RVs]:
            owners = np.arange(groups) if rv in effects else index
            program = density.compiled.pointwise_of([rv]).bind(density.data)
            whole = Piece(owners, partial(self._evaluate_whole, program, len(owners)))
            if not self._keeps_groups_apart(whole):
                raise _not_independent(names)
            self.pieces += self._quicker(rv, whole) or [whole]

    def _evaluate_whole(
        self, program: BoundBatched, rows: int, selection: Selection, draws: np.ndarray
    ) -> LogIntegrand:
        """The plain way, which suits any graph: evaluate every row at each node, and keep the rows wanted."""

        def log_density(nodes: np.ndarray) -> np.ndarray:
            effects = nodes.transpose(0, 3, 1, 2).reshape(
                len(nodes), nodes.shape[3], -1
            )  # last, node and draw
            count, width, blocks = effects.shape[2], max(quadrature.BLOCK // rows, 1), []
            for block in np.split(np.arange(count), range(width, count, width)):
                points = self.points[:, draws[block % len(draws)]]
                points[self.places[selection.groups]] = effects[..., block]
                [values] = program(*self.density.split(points))
                blocks.append(values.reshape(len(block), rows, -1).sum(axis=2)[:, selection.rows])
            return np.concatenate(blocks).T.reshape(-1, *nodes.shape[1:3])

        return log_density

    def _evaluate_rows(
        self, graph: RowGraph, index: np.ndarray, rows: np.ndarray, selection: Selection, draws: np.ndarray
    ) -> LogIntegrand:
        """The quick way. Rows and groups are recognised by the lengths of axes, which can mislead."""
        kept = {len(self.rows): selection.groups, len(index): rows[selection.rows]}

        def narrow(part: np.ndarray, by_draw: bool) -> np.ndarray:
            is_count = part.dtype.kind == "i" and not by_draw
            if is_count and np.array_equal(part.squeeze(), index):
                return selection.owner.reshape([-1 if length > 1 else 1 for length in part.shape])
            if is_count and part.ndim == 0 and int(part) in kept:
                return np.array(len(kept[int(part)]))
            for axis in range(1 if by_draw else 0, part.ndim):
                if part.shape[axis] in kept:
                    part = part.take(kept[part.shape[axis]], axis)
            return part

        return graph.for_draws(self.density.split(self.points[:, draws]), self.density.data, narrow)

    def _keeps_groups_apart(self, piece: Piece) -> bool:
        groups = np.arange(len(self.rows))
        # Of any two groups, one moves without the other in some pattern of binary digits.
        moved = (groups[:, None] >> np.arange(len(groups).bit_length())) & 1
        moved = np.column_stack([np.zeros(len(groups)), moved, 1 - moved])
        white = self.start[:, None, :1] + 0.3 * moved[..., None, None]
        try:
            values = self.select(groups, [piece])(np.array([0]))(white)[..., 0]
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
            effects, shapes = [values[i] for i in self.own], [self.density.shapes[i][1:] for i in self.own]
            for rows, branch in branches(term, values, data, len(whole.index)):
                graph = RowGraph(branch, values, effects, shapes)
                pieces.append(
                    Piece(whole.index[rows], partial(self._evaluate_rows, graph, whole.index, rows))
                )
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
            quick, plain = (self.select(groups, own)(draws)(white) for own in (pieces, [whole]))
            if not np.allclose(quick, plain, rtol=1e-7, atol=1e-7):
                return False
        return True


def _not_independent(names: list[str]) -> DataError:
    return DataError(
        f"{', '.join(names)} cannot be integrated out: that needs continuous effects that are independent from "
        'group to group, and an observation for each row. Use kind="conditional".'
    )
