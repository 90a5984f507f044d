"""A custom model's likelihood, by row and by group."""

import numpy as np

from tailwright.diagnostics import quadrature
from tailwright.fitting.likelihood import ByGroup, Likelihood
from tailwright.models.custom.case import input_name


class CustomLikelihood(Likelihood):
    @property
    def factors(self) -> dict[str, int]:
        case = self.fit.case
        return {name: len(case.coords[name]) for name, effects in case.effects.items() if effects}

    def in_users_order(self, values: np.ndarray) -> np.ndarray:
        """The rows were sorted."""
        positions = self.fit.case.rows.positions
        return values[np.argsort(positions)] if values.shape[:1] == positions.shape else values

    def order(self, count: int) -> np.ndarray:
        return self._terms(count)[0]

    def _terms(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The terms in the user's order, less those of gaps that were skipped; and the fitted row of each."""
        order, rows, total = [], [], 0
        for own in self.observed:
            has_term, is_observed = own.terms()
            numbers = total + has_term.cumsum().reshape(has_term.shape) - 1
            kept = self.in_users_order(has_term & is_observed)
            order.append(self.in_users_order(numbers)[kept])
            rows.append(self.in_users_order(np.indices(has_term.shape)[0])[kept])
            total += has_term.sum()
        if total != count:  # a CustomDist may add up its own terms
            return np.arange(count), np.arange(count) % len(self.fit.case.rows.positions)
        return np.concatenate(order), np.concatenate(rows)

    def by_group(self, factor: str, new_effects: int | None) -> ByGroup:
        from tailwright.fitting.marginal import GroupIntegrals

        if new_effects:
            raise ValueError("A custom model's effects are integrated out by quadrature alone.")
        case, (terms, points) = self.fit.case, self.terms_at_mean_and_points()
        index, names = case.inputs[input_name(factor)], case.effects[factor]
        integrals = GroupIntegrals(self.density, names, index, np.column_stack([points, self.mean]))
        values, error = quadrature.integrate(integrals)
        return index[self._terms(len(terms))[1]], values[:-1], values[-1], error
