"""Residuals of a model of proportions."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit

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
from tailwright.models.regression.case import ProportionCase
from tailwright.models.regression.prediction import Predictions, point_masses
from tailwright.models.regression.preparation import make_case

if TYPE_CHECKING:
    from tailwright.models.regression.model import Proportion

DRAWS = 500
MARGINAL_NOTE = "Rows of a group share its effect, so p-values are rough. bootstrap() corrects them."


class ProportionResiduals(ResidualSource):
    kinds = ("loo", "conditional", "marginal")
    has_variables = False

    def _predictions(self, draws: Draws, new_groups: bool = False) -> Predictions:
        return Predictions(self.fit.model, self.fit.case, draws, new_groups)

    def rows(self) -> Rows:
        rows, table = self.fit.case.rows, self.fit.case.table()
        return Rows(rows.total, rows.positions, table.index, {name: table[name].array for name in table})

    def observed(self) -> np.ndarray:
        return self.fit.model.top * self.fit.case.y

    def scores(self, kind: str, rng: np.random.Generator) -> tuple[Scores, list[str]]:
        from tailwright.models.regression.row_likelihood import RowLikelihood

        y, draws = self.fit.case.y, self.draws(DRAWS)
        predictions = self._predictions(draws, new_groups=kind == "marginal")
        likelihood, table = RowLikelihood(predictions), predictions.table
        bounds, effective = np.empty((2, len(y))), np.empty(len(y))
        for rows, eta in predictions.blocks(table, table, int(rng.integers(2**31))):
            average, log_likelihood = DrawAverage(), likelihood.of_block(rows, eta) if kind == "loo" else None
            average.add_leaving_out(log_likelihood, *likelihood.probabilities(rows, eta))
            bounds[:, rows], effective[rows] = average.means, average.effective_draws
        scores = from_probabilities(self.observed(), bounds[0], bounds[1], self._typical(draws), rng)
        if (y == 0).any():
            simulated = self.simulate(SIMULATIONS, kind == "marginal", rng)
            scores = replace(scores, simulated_zeros=count_zeros(y, simulated))
        notes = influence_notes(effective)
        if predictions.columns[1]:
            notes += {"conditional": [CONDITIONAL_NOTE], "marginal": [MARGINAL_NOTE]}.get(kind, [])
        return scores, notes

    def _typical(self, draws: Draws) -> np.ndarray:
        """The prediction without group effects, which would carry each row's own value into it."""
        central = self._predictions({name: v.mean(axis=0, keepdims=True) for name, v in draws.items()})
        blocks = []
        for _, eta in central.blocks(central.table, None):
            zero, one = point_masses(eta)
            blocks.append(one + (1 - zero - one) * expit(eta["location"]))
        # Rounding keeps rows with equal predictors tied.
        return self.fit.model.top * np.concatenate(blocks)[:, 0].round(12)

    def _shares(self, predictions: Predictions, rng: np.random.Generator) -> np.ndarray:
        etas = predictions.blocks(predictions.table, predictions.table, int(rng.integers(2**31)))
        blocks = [predictions.summarise(eta, None, rng) for _, eta in etas]
        y, tiny = self.fit.case.y, np.finfo(float)
        # Heavy tails reach values that round to a bound, even where the model has no mass.
        lowest, highest = (0 if (y == 0).any() else tiny.tiny), (1 if (y == 1).any() else 1 - tiny.epsneg)
        return np.clip(np.concatenate(blocks), lowest, highest)

    def simulate(self, count: int, new_groups: bool, rng: np.random.Generator) -> np.ndarray:
        return self.fit.model.top * self._shares(self._predictions(self.draws(count), new_groups), rng)

    def is_faithful(self, case: ProportionCase) -> bool:
        inside = case.terms[0].values
        are_distinct = len(np.unique(inside)) == len(inside)
        return bool(are_distinct and inside.min() > 1e-300 and inside.max() < 1 - 1e-13)

    def replicate(self, rng: np.random.Generator) -> tuple[Proportion, ProportionCase]:
        predictions = self._predictions(self.draws(1, rng), new_groups=True)
        y = self._shares(predictions, rng)[:, 0]
        rows = TableRows.of(len(y), np.arange(len(y)), predictions.table.index)
        return self.fit.model, make_case(self.fit.model, predictions.table, y, rows)
