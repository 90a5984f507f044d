"""Residuals of a river fit: each result against its prediction from all the earlier ones."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from tailwright.diagnostics.residuals.scores import Scores, from_probabilities
from tailwright.fitting.residual_rows import Rows
from tailwright.fitting.residual_source import ResidualSource
from tailwright.models.river.case import SIDES, RiverCase
from tailwright.models.river.fit import RiverFit
from tailwright.models.river.model import River
from tailwright.models.river.prepare import with_inputs
from tailwright.models.river.system import each

DRAWS, PARTICLES = 24, 150


class RiverResiduals(ResidualSource):
    fit: RiverFit

    kinds = ("one-step-ahead",)
    has_variables = True

    @property
    def time(self) -> str | None:
        return self.fit.model.time

    @cached_property
    def _chosen(self) -> np.ndarray:
        if self.variable not in (None, *SIDES):
            raise ValueError(f'variable must be "inflow" or "outflow", not {self.variable!r}.')
        case = self.fit.case
        return case.fitted & ((np.array(SIDES)[case.channel % 2] == self.variable) | (self.variable is None))

    def rows(self) -> Rows:
        model, case, own = self.fit.model, self.fit.case, self._chosen
        channel, total = case.channel[own], case.rows.total
        columns = model.columns(case, case.time[own], channel)
        copies = 1 if model.result or self.variable else 2  # a side-by-side row holds both sides
        positions = case.rows.positions[own] + total * (channel % copies)
        series = np.unique(channel, return_inverse=True)[1]
        return Rows(total, positions, case.rows.labels[own], columns, copies, series)

    def observed(self) -> np.ndarray:
        return self.fit.case.result[self._chosen]

    def variable_of_rows(self) -> np.ndarray:
        names = np.array([f"{label} {side}".lstrip() for label in self.fit.case.series for side in SIDES])
        return names[self.fit.case.channel[self._chosen]]

    def censoring(self) -> np.ndarray:
        return self.fit.case.censor[self._chosen]

    def scores(self, kind: str, rng: np.random.Generator) -> tuple[Scores, list[str]]:
        from tailwright.models.river.particles import guides, one_step_ahead

        case, guide = self.fit.case, guides(self.fit.posterior.latent)
        runs = [one_step_ahead(case, draw, guide, PARTICLES, rng, True) for draw in each(self.draws(DRAWS))]
        _, below, up_to, prediction = np.mean(runs, axis=0)[:, self._chosen[case.fitted]]
        scores = from_probabilities(self.observed(), below, up_to, self.fit.model.from_scale(prediction), rng)
        return scores, [] if case.fitted.all() else ["A side that is wholly censored has no residuals."]

    def simulate(self, count: int, new_groups: bool, rng: np.random.Generator) -> np.ndarray:
        from tailwright.models.river.simulation import simulate

        return simulate(self.fit.model, self.fit.case, self.draws(count), rng)[0][self._chosen]

    def replicate(self, rng: np.random.Generator) -> tuple[River, RiverCase]:
        from tailwright.models.river.simulation import simulate

        model, case = self.fit.model, self.fit.case
        results, censor = simulate(model, case, self.draws(1, rng), rng)
        return model, with_inputs(model, replace(case, result=results[:, 0], censor=censor[:, 0]))
