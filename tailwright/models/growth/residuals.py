"""A growth curve's likelihood and residuals: each reading against its prediction from the one before."""

import numpy as np

from tailwright.diagnostics.residuals.scores import Scores, from_probabilities
from tailwright.fitting.likelihood import Likelihood
from tailwright.fitting.posterior import compile_model
from tailwright.fitting.residual_rows import Rows
from tailwright.fitting.residual_source import ResidualSource
from tailwright.models.growth.case import GrowthCase
from tailwright.models.growth.curve import GrowthCurve
from tailwright.models.growth.fit import GrowthFit
from tailwright.models.growth.graph import PREFIXES, fitted_censor
from tailwright.models.growth.preparation import with_readings

# Few enough to check a plate in a blink. They leave an error of about 0.01 in a residual.
DRAWS = 48


class GrowthLikelihood(Likelihood):
    def observations(self) -> list[np.ndarray]:
        case = self.fit.case
        return [values[case.fitted] for values in (case.time, case.reading, case.saturated)]


class GrowthResiduals(ResidualSource):
    fit: GrowthFit
    kinds = ("one-step-ahead",)
    has_variables = False

    @property
    def time(self) -> str:
        return self.fit.model.time

    def rows(self) -> Rows:
        rows, fitted = self.fit.case.rows, self.fit.case.fitted
        times = {self.time: self.fit.case.time[fitted]}
        return Rows(rows.total, rows.positions[fitted], rows.labels[fitted], times)

    def observed(self) -> np.ndarray:
        return self.fit.case.reading[self.fit.case.fitted]

    def censoring(self) -> np.ndarray:
        return fitted_censor(self.fit.case)

    def scores(self, kind: str, rng: np.random.Generator) -> tuple[Scores, list[str]]:
        model, case, draws = self.fit.model, self.fit.case, self.draws(DRAWS)
        predictive, censor = compile_model(model, case).predictive, fitted_censor(case)
        below, up_to = np.empty((2, case.fitted_reads))
        for kind_of_reading, prefix in PREFIXES.items():
            rows = censor == kind_of_reading
            if rows.any() and (cdf := predictive[f"{prefix}readings"].cdf(case.inputs)):
                bounds = cdf(draws)
                below[rows], up_to[rows] = bounds[0].mean(axis=1), bounds[-1].mean(axis=1)
        curve = self.fit.median_curve
        unfitted = len(case.time) - case.fitted_reads
        note = f"Reads after the curve turns were not fitted, and have no residual: {unfitted:,}."
        return from_probabilities(self.observed(), below, up_to, curve, rng), [note] if unfitted else []

    def simulate(self, count: int, new_groups: bool, rng: np.random.Generator) -> np.ndarray:
        return self.fit.model.simulate(self.fit.case, self.draws(count), rng)

    def replicate(self, rng: np.random.Generator) -> tuple[GrowthCurve, GrowthCase]:
        model, case = self.fit.model, self.fit.case
        return model, with_readings(model, case, model.simulate(case, self.draws(1, rng), rng)[:, 0])
