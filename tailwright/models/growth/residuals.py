"""Residuals of a growth curve: each reading against its prediction from the curve and the reading before."""

import numpy as np

from tailwright.diagnostics.residuals.scores import Scores, from_probabilities
from tailwright.fitting.case import UntypedCase as Case
from tailwright.fitting.contract import Model
from tailwright.fitting.posterior import compile_model
from tailwright.fitting.residual_rows import Rows
from tailwright.fitting.residual_source import ResidualSource
from tailwright.models.growth import answers, simulation
from tailwright.models.growth.model import GrowthCurve

# Few enough to check a plate in a blink. They leave an error of about 0.01 in a residual.
DRAWS = 48


class GrowthResiduals(ResidualSource):
    kinds = ("one-step-ahead",)
    has_variables = False

    @property
    def model(self) -> GrowthCurve:
        return self.fit.model

    @property
    def time(self) -> str:
        return self.model.time

    def _fitted(self, name: str) -> np.ndarray:
        return self.fit.case.observed[name][: self.fit.case.facts["fitted_reads"]]

    def rows(self) -> Rows:
        case, time = self.fit.case, self._fitted("time")
        return Rows(
            case.facts["rows"], self._fitted("position"), case.row_labels[: len(time)], {self.time: time}
        )

    def observed(self) -> np.ndarray:
        return self._fitted("reading")

    def scores(self, kind: str, rng: np.random.Generator) -> tuple[Scores, list[str]]:
        case, draws, predictive = (
            self.fit.case,
            self.draws(DRAWS),
            compile_model(self.model, self.fit.case).predictive,
        )
        time, saturated = self._fitted("time"), self._fitted("saturated")
        below, up_to = np.empty((2, len(time)))
        for name, rows in (("readings", ~saturated), ("saturated_readings", saturated)):
            if rows.any() and (cdf := predictive[name].cdf(case.inputs)):
                bounds = cdf(draws)
                below[rows], up_to[rows] = bounds[0].mean(axis=1), bounds[-1].mean(axis=1)
        curve = answers.predict(self.model, case, draws, time, None).mean(axis=1)
        unfitted = len(case.observed["time"]) - len(time)
        notes = [f"Reads after the curve turns were not fitted, and have no residual: {unfitted:,}."]
        return from_probabilities(self.observed(), below, up_to, curve, rng), notes * bool(unfitted)

    def simulate(self, count: int, new_groups: bool, rng: np.random.Generator) -> np.ndarray:
        return simulation.simulate(self.model, self.fit.case, self.draws(count), rng)

    def replicate(self, rng: np.random.Generator) -> tuple[Model, Case]:
        readings = simulation.simulate(self.model, self.fit.case, self.draws(1, rng), rng)[:, 0]
        return self.model, self.model.with_readings(self.fit.case, readings)
