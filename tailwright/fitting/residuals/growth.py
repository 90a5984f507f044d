"""Residuals of a growth curve: each reading against its prediction from the curve and the reading before."""

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np

from tailwright.diagnostics.residuals.scores import Scores, from_probabilities
from tailwright.fitting.posterior import compile_model
from tailwright.fitting.residuals.rows import Rows
from tailwright.fitting.residuals.source import Source
from tailwright.models.contract import Case, Model
from tailwright.models.growth import GrowthCurve, answers, simulation

if TYPE_CHECKING:
    from tailwright.inference.predictive import Predictive

# Few enough to check a plate in a blink. They leave an error of about 0.01 in a residual.
DRAWS = 48
_predictives: dict[Hashable, "Predictive"] = {}


class GrowthSource(Source):
    kinds = ("one-step-ahead",)

    @property
    def model(self) -> GrowthCurve:
        return self.fit.model  # type: ignore[return-value]

    @property
    def time(self) -> str:
        return self.model.time

    def _fitted(self, name: str) -> np.ndarray:
        return self.fit.case.observed[name][: self.fit.case.facts["fitted_reads"]]

    def rows(self) -> Rows:
        observed, facts, time = self.fit.case.observed, self.fit.case.facts, self._fitted("time")
        labels = observed.get("row_label", facts["row_labels"])[: len(time)]
        return Rows(facts["rows"], self._fitted("position"), labels, {self.time: time})

    def _predictive(self) -> "Predictive":
        from tailwright.inference.predictive import Predictive

        structure = self.model.structure(self.fit.case)
        if structure not in _predictives:
            _predictives[structure] = Predictive(compile_model(self.model, self.fit.case).model)
        return _predictives[structure]

    def scores(self, kind: str, rng: np.random.Generator) -> tuple[Scores, list[str]]:
        case, draws, predictive = self.fit.case, self.draws(DRAWS), self._predictive()
        time, saturated = self._fitted("time"), self._fitted("saturated")
        below, up_to = np.empty((2, len(time)))
        for name, rows in (("readings", ~saturated), ("saturated_readings", saturated)):
            if rows.any() and (cdf := predictive.cdf(name, case.inputs)):
                bounds = cdf(draws)
                below[rows], up_to[rows] = bounds[0].mean(axis=1), bounds[-1].mean(axis=1)
        curve = answers.predict(self.model, case, draws, time, None).mean(axis=1)
        unfitted = len(case.observed["time"]) - len(time)
        notes = [f"Reads after the curve turns were not fitted, and have no residual: {unfitted:,}."]
        return from_probabilities(self._fitted("reading"), below, up_to, curve, rng), notes * bool(unfitted)

    def simulate(self, count: int, new_groups: bool, rng: np.random.Generator) -> np.ndarray:
        return simulation.simulate(self.model, self.fit.case, self.draws(count), rng)

    def replicate(self, rng: np.random.Generator) -> tuple[Model, Case]:
        readings = simulation.simulate(self.model, self.fit.case, self.draws(1, rng), rng)[:, 0]
        return self.model, self.model.with_readings(self.fit.case, readings)
