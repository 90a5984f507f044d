"""Residuals of a regression, and data sets simulated from it."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from tailwright.diagnostics.residuals.scores import (
    SIMULATIONS,
    DrawAverage,
    Scores,
    count_zeros,
    from_probabilities,
)
from tailwright.fitting.case import Draws, TableRows
from tailwright.fitting.residual_rows import Rows
from tailwright.fitting.residual_source import CONDITIONAL_NOTE, ResidualSource, influence_notes
from tailwright.models.parts.families.base import Responses
from tailwright.models.regression.case import TIME, RegressionCase
from tailwright.models.regression.prediction import Predictions, point_masses
from tailwright.models.regression.preparation import make_case
from tailwright.models.regression.recording import as_recorded
from tailwright.models.regression.serial import factors_around_series

if TYPE_CHECKING:
    from tailwright.models.regression.model import Regression

DRAWS, PARTICLES = 500, 100
FEWEST_FILTERED, MOST_FILTERED, DRAWS_TIMES_ROWS = 4, 32, 100_000
LARGEST_COUNT = 1e9  # beyond it, the log-gammas of a density are mostly rounding error
MARGINAL_NOTE = "Rows of a group share its effect, so p-values are rough. bootstrap() corrects them."


class RegressionResiduals(ResidualSource):
    has_variables = False

    @property
    def kinds(self) -> tuple[str, ...]:
        return ("one-step-ahead" if self.fit.case.process else "loo", "conditional", "marginal")

    @property
    def time(self) -> str | None:
        process = self.fit.case.process
        return process and self.fit.model.time + (" (days)" if process.unit else "")

    def _predictions(self, draws: Draws, new_groups: bool = False) -> Predictions:
        return Predictions(self.fit.model, self.fit.case, draws, new_groups)

    def _original(self, modelled: np.ndarray) -> np.ndarray:
        return self.fit.model.top * self.fit.model.transformation.backward(modelled)

    def rows(self) -> Rows:
        case, table = self.fit.case, self.fit.case.table()
        columns, series = {name: table[name].array for name in table if not name.startswith("(")}, None
        if process := case.process:
            columns[self.time] = table[TIME].to_numpy()
            series = process.series[process.occasion] * process.width + case.responses.which
        return Rows(case.rows.total, case.rows.positions, table.index, columns, series=series)

    def observed(self) -> np.ndarray:
        return self._original(self.fit.case.y)

    def variable_of_rows(self) -> np.ndarray:
        if responses := self.fit.model.responses:
            return self.fit.case.table()[responses].to_numpy(str)
        return np.full(len(self.fit.case.y), self.fit.model.transformation.original.text)

    def censoring(self) -> np.ndarray:
        case = self.fit.case
        if case.ends is None:
            return np.zeros(len(case.y), np.int8)
        side = (np.isinf(case.ends[1]) * 1 - np.isinf(case.ends[0])) * ~case.responses.is_measured
        return (side if self.fit.model.transformation.is_increasing else -side).astype(np.int8)

    def scores(self, kind: str, rng: np.random.Generator) -> tuple[Scores, list[str]]:
        draws, observed = self.draws(DRAWS), self.observed()
        bounds, notes = (
            self._one_step_ahead(rng) if kind == "one-step-ahead" else self._averaged(kind, draws, rng)
        )
        if not self.fit.model.transformation.is_increasing:
            bounds = 1 - bounds[::-1]
        scores = from_probabilities(observed, bounds[0], bounds[1], self._typical(draws), rng)
        if (observed == 0).any() and (self.fit.case.describes != "values" or self.fit.model.zeros):
            simulated = self.simulate(SIMULATIONS, kind in ("marginal", "one-step-ahead"), rng)
            scores = replace(scores, simulated_zeros=count_zeros(observed, simulated))
        return scores, notes

    def _averaged(self, kind: str, draws: Draws, rng: np.random.Generator) -> tuple[np.ndarray, list[str]]:
        """P(Y < y) and P(Y ≤ y), over the draws."""
        from tailwright.models.regression.row_likelihood import RowLikelihood

        predictions = self._predictions(draws, new_groups=kind == "marginal")
        likelihood, table = RowLikelihood(predictions), predictions.table
        bounds, effective = np.empty((2, len(table))), np.empty(len(table))
        for rows, eta in predictions.blocks(table, table, int(rng.integers(2**31))):
            average, log_likelihood = DrawAverage(), likelihood.of_block(rows, eta) if kind == "loo" else None
            average.add_leaving_out(
                log_likelihood, *(p[:, 0] for p in likelihood.probabilities(rows, eta, draws))
            )
            bounds[:, rows], effective[rows] = average.means, average.effective_draws
        notes = influence_notes(effective)
        if predictions.columns[1] or self.fit.case.process:
            notes += {"conditional": [CONDITIONAL_NOTE], "marginal": [MARGINAL_NOTE]}.get(kind, [])
        return bounds, notes

    def _one_step_ahead(self, rng: np.random.Generator) -> tuple[np.ndarray, list[str]]:
        from tailwright.models.regression.particles import ParticleFilter
        from tailwright.models.regression.row_likelihood import RowLikelihood

        case, factors = self.fit.case, factors_around_series(self.fit.model, self.fit.case)
        draws = self.draws(min(max(DRAWS_TIMES_ROWS // len(case.y), FEWEST_FILTERED), MOST_FILTERED))
        likelihood = RowLikelihood(self._predictions(draws))
        factor = max(factors, key=factors.__getitem__, default=None)
        bounds = (
            ParticleFilter(likelihood, factor, PARTICLES, rng, with_probabilities=True).run()[1:].mean(axis=2)
        )
        if len(masses := np.flatnonzero(likelihood.place_in_family < 0)):
            eta = {part: own.eta(masses, draws) for part, own in likelihood.design.items()}
            bounds[:, masses] = [
                own.mean(axis=(1, 2)) for own in likelihood.probabilities(masses, eta, draws)
            ]
        return bounds, []

    def _typical(self, draws: Draws) -> np.ndarray:
        """The prediction without group effects, which would carry each row's own value into it."""
        model = self.fit.model
        central = self._predictions({name: v.mean(axis=0, keepdims=True) for name, v in draws.items()})
        blocks = []
        for _, eta in central.blocks(central.table, None):
            zero, one = point_masses(eta)
            centre = model.transformation.backward(model.distribution.inverse_link(eta["location"]))
            blocks.append((one + (1 - zero - one) * centre) * eta.get("trials", 1))
        # Rounding keeps rows with equal predictors tied.
        mantissas, exponents = np.frexp(np.concatenate(blocks)[:, 0])
        return model.top * np.ldexp(mantissas.round(12), exponents)

    def _recorded(self, predictions: Predictions, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """(row, draw) ends of new responses, each with a new path of any process."""
        predictions, case = replace(predictions, new_process=True), self.fit.case
        etas = predictions.blocks(predictions.table, predictions.table, int(rng.integers(2**31)))
        values = np.concatenate([predictions.modelled(eta, None, rng) for _, eta in etas]).astype(float)
        if case.describes == "proportions":
            # Heavy tails reach values that round to a bound, even where the model has no mass.
            y, tiny = case.y, np.finfo(float)
            values = values.clip(0 if (y == 0).any() else tiny.tiny, 1 if (y == 1).any() else 1 - tiny.epsneg)
        return as_recorded(case, values)

    def simulate(self, count: int, new_groups: bool, rng: np.random.Generator) -> np.ndarray:
        low, high = self._recorded(self._predictions(self.draws(count), new_groups), rng)
        return self._original(
            low if low is high else Responses(low, high, self.fit.case.responses.which).middles()
        )

    def is_faithful(self, case: RegressionCase) -> bool:
        if case.describes != "proportions":
            return bool(case.describes != "counts" or case.y.max() < LARGEST_COUNT)
        inside = case.terms[0].values
        are_distinct = case.terms[0].name != "proportions" or len(np.unique(inside)) == len(inside)
        return bool(are_distinct and inside.min() > 1e-300 and inside.max() < 1 - 1e-13)

    def replicate(self, rng: np.random.Generator) -> tuple[Regression, RegressionCase]:
        model, case = self.fit.model, self.fit.case
        ends = np.array(self._recorded(self._predictions(self.draws(1, rng), new_groups=True), rng))[..., 0]
        table = case.table()
        for gaps in case.gaps:
            table.iloc[gaps.rows, table.columns.get_loc(gaps.column)] = np.nan
        rows, unit = (
            TableRows.of(len(table), np.arange(len(table)), table.index),
            case.process and case.process.unit,
        )
        return model, make_case(model, table, ends, rows, case.encoder, unit or "", scales=case.scales)[0]
