"""A proportion model's likelihood, by row and by group."""

from typing import TYPE_CHECKING

import numpy as np

from tailwright.fitting.likelihood import ByGroup, Likelihood, thinned
from tailwright.fitting.posterior import merge_chains
from tailwright.models.regression.prediction import Predictions
from tailwright.seeds import generator_for

if TYPE_CHECKING:
    from tailwright.models.regression.row_likelihood import RowLikelihood


class ProportionLikelihood(Likelihood):
    @property
    def factors(self) -> dict[str, int]:
        return {grouping.factor: len(grouping.labels) for grouping in self.fit.case.groupings}

    def observations(self) -> list[np.ndarray]:
        y = self.fit.case.y
        return [y[self.order(len(y))].astype(np.float32)]  # per cent and fractions differ by rounding

    def order(self, count: int) -> np.ndarray:
        return np.argsort(self.fit.case.rows.positions)

    def by_row(self) -> tuple[np.ndarray, np.ndarray]:
        every, one = self._of_draws_and_mean(len(self.fit.case.y))
        return every.conditional(), one.conditional()[0]

    def by_group(self, factor: str, new_effects: int | None) -> ByGroup:
        every, one = self._of_draws_and_mean(self.factors[factor])
        rng = generator_for(self.fit.seed, ("new effects",))
        values, error = every.marginal(factor, every.draws, new_effects, rng)
        at_mean, mean_error = one.marginal(factor, every.draws, new_effects and 100 * new_effects, rng)
        index = every.groups_of(factor)
        return index[self.order(len(index))], values, at_mean[0], error + mean_error

    def _of_draws_and_mean(self, units: int) -> list[RowLikelihood]:
        from tailwright.models.regression.row_likelihood import RowLikelihood

        model, variables = self.fit.model, self.fit.variables
        centre = merge_chains(self.density.constrain(self.mean[None, None]))
        centre |= {
            name: v.mean(axis=0, keepdims=True) for name, v in variables.items() if name.endswith("_effects")
        }
        return [
            RowLikelihood(Predictions(model, self.fit.case, draws))
            for draws in (thinned(variables, units), centre)
        ]
