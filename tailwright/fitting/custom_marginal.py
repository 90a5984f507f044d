"""A custom model's log likelihood for each group, with that group's effects integrated out."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np
from pytensor.graph.traversal import ancestors
from scipy import sparse

from tailwright.diagnostics import quadrature
from tailwright.errors import DataError
from tailwright.inference.density import Density

MOST_EFFECTS = 6


class GroupIntegrals:
    """Groups are independent given the rest, so one evaluation of the graph tries a node in every group at once."""

    reach = 30.0

    def __init__(
        self, density: Density, names: list[str], index: np.ndarray, points: np.ndarray, guide: np.ndarray
    ) -> None:
        """`points` are the draws to integrate at, and `guide` is the whole posterior."""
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
        own = [model.free_RVs.index(rv) for rv in effects]
        if any(density.shapes[i][0] != groups or density.discrete[edges[i]] for i in own):
            raise DataError(self._not_independent(names))
        self.places = np.hstack([np.arange(edges[i], edges[i + 1]).reshape(groups, -1) for i in own])
        if self.places.shape[1] > MOST_EFFECTS:
            raise DataError(
                f"Up to {MOST_EFFECTS} effects a group can be integrated out, not {self.places.shape[1]}."
            )
        self.terms = density.compiled.pointwise_of([*effects, *model.observed_RVs]).bind(density.data)
        self.effects, self.gather = (
            len(effects),
            sparse.csr_array((np.ones(len(index)), (index, np.arange(len(index))))),
        )
        drawn = guide[self.places]  # group, effect, draw
        self.centre, self.spread = drawn.mean(axis=(0, 2)), drawn.std(axis=(0, 2))
        self.start = (points[self.places].transpose(0, 2, 1) - self.centre) / self.spread
        self.scale = (drawn.std(axis=2) / self.spread)[:, :, None] * np.eye(len(self.spread))
        self._check_independence(names)

    @staticmethod
    def _not_independent(names: list[str]) -> str:
        return (
            f"{', '.join(names)} cannot be integrated out: that needs continuous effects that are independent from "
            'group to group, and an observation for each row. Use kind="conditional".'
        )

    def _check_independence(self, names: list[str]) -> None:
        groups = len(self.rows)
        # Of any two groups, one moves without the other in some pattern of binary digits.
        moved = (np.arange(groups)[:, None] >> np.arange(groups.bit_length())) & 1
        moved = np.column_stack([np.zeros(groups), moved, 1 - moved])
        try:
            values = self._evaluate(
                np.arange(groups), np.array([0]), self.start[:, None, :1] + 0.3 * moved[..., None, None]
            )[..., 0]
        except ValueError as error:
            raise DataError(self._not_independent(names)) from error
        if not np.isclose(values, values[:, :1])[moved == 0].all():
            raise DataError(self._not_independent(names))

    def _evaluate(self, groups: np.ndarray, draws: np.ndarray, white: np.ndarray) -> np.ndarray:
        nodes = white.shape[1]
        points = np.tile(self.points[:, draws], nodes)
        values = (self.centre + self.spread * white).transpose(0, 3, 1, 2)
        points[self.places[groups]] = values.reshape(*values.shape[:2], -1)
        terms, count = self.terms(*self.density.split(points)), points.shape[1]
        total: Any = sum(
            term.reshape(count, len(self.rows), -1).sum(axis=2).T for term in terms[: self.effects]
        )
        total += sum(
            self.gather @ term.reshape(count, self.gather.shape[1], -1).sum(axis=2).T
            for term in terms[self.effects :]
        )
        total = np.where(np.isnan(total), -np.inf, total) + np.log(self.spread).sum()
        return total[groups].reshape(len(groups), nodes, len(draws))

    def select(self, groups: np.ndarray) -> Callable[[np.ndarray], quadrature.LogIntegrand]:
        step = max(quadrature.BLOCK // self.gather.shape[1], 1)

        def for_draws(draws: np.ndarray) -> quadrature.LogIntegrand:
            # The whole table is evaluated whichever groups are wanted, so blocks are cut to its size.
            def integrand(white: np.ndarray) -> np.ndarray:
                width = max(step // white.shape[1], 1)
                parts = (slice(start, start + width) for start in range(0, len(draws), width))
                return np.concatenate(
                    [self._evaluate(groups, draws[part], white[:, :, part]) for part in parts], axis=2
                )

            return integrand

        return for_draws
