"""A regression's likelihood, by row and by group, as a density of the response on its original scale."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from tailwright.diagnostics.criteria import LogLikelihood
from tailwright.diagnostics.quadrature import log_sum
from tailwright.fitting.case import Draws
from tailwright.fitting.likelihood import ByGroup, Likelihood, thinned
from tailwright.fitting.posterior import evenly
from tailwright.models.regression.prediction import Predictions
from tailwright.models.regression.serial import factors_around_series
from tailwright.naming import join_words
from tailwright.seeds import generator_for

if TYPE_CHECKING:
    from tailwright.models.regression.row_likelihood import RowLikelihood

PARTICLES, RUNS_AT_MEAN, DRAWS_TIMES_ROWS = 200, 40, 100_000
FEWEST_DRAWS, MOST_DRAWS, WANTED_ERROR = 120, 500, 0.2
AVERAGED = ("_effects", "_bends", "_departures")  # on their own scale, for the deviance at the posterior mean


class RegressionLikelihood(Likelihood):
    @property
    def factors(self) -> dict[str, int]:
        if self.fit.case.process:
            return factors_around_series(self.fit.model, self.fit.case)
        return {grouping.factor: len(grouping.labels) for grouping in self.fit.case.groupings}

    @cached_property
    def _has_density(self) -> np.ndarray:
        """For each row, whether its likelihood is a density or else a probability."""
        case, found = self.fit.case, np.zeros(len(self.fit.case.y), bool)
        if case.terms[0].name in ("values", "proportions"):
            found[case.terms[0].rows] = True
        return found

    @cached_property
    def _jacobian(self) -> np.ndarray:
        transformation = self.fit.model.transformation
        slopes = transformation.log_slope(transformation.backward(self.fit.case.y))
        return np.where(self._has_density & np.isfinite(slopes), slopes, 0)

    def observations(self) -> list[np.ndarray]:
        case, order = self.fit.case, self.order(len(self.fit.case.y))
        low, high = (case.y, case.y) if case.ends is None else case.ends
        y = self.fit.model.transformation.backward(np.where(np.isinf(high), low, high))
        # Per cents and fractions differ by rounding, and so does a value that was transformed and then back.
        y = np.where(np.abs(y) < 1e-14 * np.abs(y).max(), 0, y) if self.fit.model.transformation.steps else y
        return [y[order].astype(np.float32), self._has_density[order]]

    def order(self, count: int) -> np.ndarray:
        return np.argsort(self.fit.case.rows.positions)

    def evaluate(self, kind: str | None, group: str | None, new_effects: int | None) -> LogLikelihood:
        case = self.fit.case
        if not case.process or kind == "conditional" or (group and not self.factors):
            return super().evaluate(kind, group, new_effects)
        if self.factors:
            result = super().evaluate(kind, group, None)
        else:
            order, (values, at_mean, error) = self.order(0), self._filtered(None, np.arange(len(case.y)))
            result = LogLikelihood(
                values[:, order], at_mean[order], np.arange(len(order)), "plain", "row", error
            )
        factor = group or max(self.factors, key=self.factors.__getitem__, default=None)
        what = f"The process and the effects of {factor} are" if factor else "The process is"
        others = list(dict.fromkeys(own.factor for own in case.groupings if own.factor != factor))
        given = f", given the effects of {join_words(others)}" if others else ""
        return replace(result, note=f"{what} integrated out{given}.")

    def by_row(self) -> tuple[np.ndarray, np.ndarray]:
        every = self._rows(thinned(self.fit.complete_draws, len(self.fit.case.y)))
        centre = dict(self._centre)
        if (states := every.predictions.states) is not None:
            centre["process"] = states.mean(axis=2).T[None]
        return every.conditional() + self._jacobian, self._rows(centre).conditional()[0] + self._jacobian

    def by_group(self, factor: str, new_effects: int | None) -> ByGroup:
        one = self._rows(self._centre)
        index = one.groups_of(factor)
        if self.fit.case.process:
            return index[self.order(len(index))], *self._filtered(factor, index)
        every, jacobian = (
            self._rows(thinned(self.fit.variables, self.factors[factor])),
            np.bincount(index, self._jacobian),
        )
        rng = generator_for(self.fit.seed, ("new effects",))
        values, error = every.marginal(factor, every.draws, new_effects, rng)
        at_mean, mean_error = one.marginal(factor, every.draws, new_effects and 100 * new_effects, rng)
        return index[self.order(len(index))], values + jacobian, at_mean[0] + jacobian, error + mean_error

    def _filtered(self, factor: str | None, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """The terms of (draw, unit), those at the posterior mean, and their error."""
        from tailwright.models.regression.particles import ParticleFilter

        rng, case = generator_for(self.fit.seed, ("particles",)), self.fit.case
        count = min(max(DRAWS_TIMES_ROWS // len(unit) // 4 * 4, FEWEST_DRAWS), MOST_DRAWS)
        # Of those with latent values, so that ArviZ can be given these very draws in every group.
        complete = self.fit.complete_draws
        draws = evenly({name: complete[name] for name in self.fit.posterior.variables}, count)
        centre = evenly({name: self._centre[name] for name in draws}, RUNS_AT_MEAN, repeat=True)

        def totals(own: Draws) -> np.ndarray:
            likelihood = self._rows(own)
            by_row = ParticleFilter(likelihood, factor, PARTICLES, rng).run()[0] + self._jacobian[:, None]
            masses = (
                likelihood.marginal(factor, draws, None, rng)[0]
                if factor
                else likelihood.conditional(masses=True)
            )
            return np.array([np.bincount(unit, row) for row in by_row.T]) + masses

        # A particle filter is unbiased for the likelihood, and so a little low for its log. Repeats show by how much.
        repeats, error = np.empty((0, unit.max() + 1)), np.inf
        while error > WANTED_ERROR and len(repeats) < 2 * count:
            repeats = np.vstack([repeats, totals(centre)])
            runs = repeats if factor else repeats.sum(axis=1, keepdims=True)
            error = float(np.sqrt(np.expm1(np.minimum(runs.var(axis=0, ddof=1), 100)).sum() / len(runs)))
        bias = (log_sum(runs, axis=0) - np.log(len(runs)) - runs.mean(axis=0)) / (
            1 if factor else len(case.y)
        )
        return totals(draws) + bias, repeats.mean(axis=0) + bias, error

    @cached_property
    def _centre(self) -> dict[str, np.ndarray]:
        centre = {name: chains[0] for name, chains in self.density.constrain(self.mean[None, None]).items()}
        variables = self.fit.variables
        return centre | {
            name: v.mean(axis=0, keepdims=True) for name, v in variables.items() if name.endswith(AVERAGED)
        }

    def _rows(self, draws: Draws) -> RowLikelihood:
        from tailwright.models.regression.row_likelihood import RowLikelihood

        return RowLikelihood(Predictions(self.fit.model, self.fit.case, draws))
