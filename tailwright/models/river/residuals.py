"""Residuals of a river fit: each result against its prediction from all the earlier ones."""

from functools import cached_property

import numpy as np

from tailwright.data.lab.dates import as_stamps
from tailwright.diagnostics.residuals.scores import Scores, from_probabilities
from tailwright.fitting.case import UntypedCase as Case
from tailwright.fitting.contract import Model
from tailwright.fitting.residual_rows import Rows
from tailwright.fitting.residual_source import ResidualSource
from tailwright.models.river.answers import SIDES
from tailwright.models.river.model import River

DRAWS, PARTICLES = 24, 150


class RiverResiduals(ResidualSource):
    kinds = ("one-step-ahead",)
    has_variables = True

    @property
    def model(self) -> River:
        return self.fit.model

    @property
    def time(self) -> str | None:
        return self.model.time

    @cached_property
    def _chosen(self) -> np.ndarray:
        if self.variable not in (None, *SIDES):
            raise ValueError(f'variable must be "inflow" or "outflow", not {self.variable!r}.')
        side = np.array(SIDES)[self.fit.case.observed["channel"] % 2]
        return self.fit.case.observed["fitted"] & ((side == self.variable) | (self.variable is None))

    def rows(self) -> Rows:
        facts, own = self.fit.case.facts, self._chosen
        time, channel, positions = (
            self.fit.case.observed[name][own] for name in ("time", "channel", "position")
        )
        labels = self.fit.case.row_labels[own]
        columns = {"side": np.array(SIDES)[channel % 2]}
        if self.model.series:
            columns[self.model.series] = np.array(facts["series"])[channel // 2]
        if self.model.time:
            columns[self.model.time] = as_stamps(time) if facts["dated"] else time
        series = np.unique(channel, return_inverse=True)[1]
        if self.model.result or self.variable:
            return Rows(facts["rows"], positions, labels, columns, series=series)
        return Rows(facts["rows"], positions + facts["rows"] * (channel % 2), labels, columns, 2, series)

    def observed(self) -> np.ndarray:
        return self.fit.case.observed["result"][self._chosen]

    def scores(self, kind: str, rng: np.random.Generator) -> tuple[Scores, list[str]]:
        from tailwright.models.river import particles
        from tailwright.models.river.signal import each

        case, guide = self.fit.case, particles.guides(self.fit.posterior.latent)
        runs = [
            particles.one_step_ahead(case, draw, guide, PARTICLES, rng, True)
            for draw in each(self.draws(DRAWS))
        ]
        _, below, up_to, prediction = np.mean(runs, axis=0)[:, self._chosen[case.observed["fitted"]]]
        notes = ["A side that is wholly censored has no residuals."] * any(case.facts["beyond"])
        return from_probabilities(
            self.observed(), below, up_to, self.model.from_scale(prediction), rng
        ), notes

    def simulate(self, count: int, new_groups: bool, rng: np.random.Generator) -> np.ndarray:
        from tailwright.models.river.simulation import simulate

        return simulate(self.model, self.fit.case, self.draws(count), rng)[0][self._chosen]

    def replicate(self, rng: np.random.Generator) -> tuple[Model, Case]:
        from tailwright.models.river.simulation import replicate

        return self.model, replicate(self.model, self.fit.case, self.draws(1, rng), rng)
