"""Residuals of a model of proportions."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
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
from tailwright.fitting.case import UntypedCase as Case
from tailwright.fitting.contract import Model
from tailwright.fitting.residual_rows import Rows
from tailwright.fitting.residual_source import CONDITIONAL_NOTE, ResidualSource, influence_notes
from tailwright.models.parts.families import Family
from tailwright.models.regression import rows as model_rows
from tailwright.models.regression.model import Proportion
from tailwright.models.regression.prediction import Predictions

if TYPE_CHECKING:
    from tailwright.inference.internals.program import BoundProgram

DRAWS = 500
MARGINAL_NOTE = "Rows of a group share its effect, so p-values are rough. bootstrap() corrects them."
Predictors = Mapping[str, np.ndarray]  # (row, draw) for each part of the model


class _NewGroups(Predictions):
    """Predictions for the fitted rows as if every group were new."""

    def group_effects(self, name: str, index: np.ndarray, seed: int) -> np.ndarray:
        return super().group_effects(name, index + self.draws[f"{name}_effects"].shape[1], seed)


@cache
def _log_cdf(family: Family, quantile: float) -> BoundProgram:
    """The family's own, as a function of (y, eta, rho, *shapes)."""
    import pytensor.tensor as pt

    from tailwright.inference.internals.program import Program
    from tailwright.inference.predictive import without_checks

    inputs = [pt.dcol(), pt.dmatrix(), pt.dmatrix(), *(pt.drow() for _ in family.shapes)]
    return Program(inputs, without_checks([family.logcdf(*inputs, q=quantile)])).bind({})


class ProportionResiduals(ResidualSource):
    kinds = ("loo", "conditional", "marginal")
    has_variables = False

    @property
    def model(self) -> Proportion:
        return self.fit.model

    def _predictions(self, draws: Mapping[str, np.ndarray], new_groups: bool = False) -> Predictions:
        return (_NewGroups if new_groups else Predictions)(self.model, self.fit.case, draws)

    def rows(self) -> Rows:
        case, table = self.fit.case, self._predictions({}).table
        positions = case.observed["position"]
        labels = table.index if len(table.index) == len(positions) else positions
        return Rows(case.facts["rows_given"], positions, labels, {name: table[name].array for name in table})

    def observed(self) -> np.ndarray:
        return self.model.top * self.fit.case.observed["y"]

    def _blocks(
        self, predictions: Predictions, rng: np.random.Generator
    ) -> Iterator[tuple[slice, Predictors]]:
        start, table = 0, predictions.table
        for eta in predictions.linear_predictors(table, table, int(rng.integers(2**31))):
            yield slice(start, start + len(eta["location"])), eta
            start += len(eta["location"])

    def scores(self, kind: str, rng: np.random.Generator) -> tuple[Scores, list[str]]:
        from tailwright.models.regression.marginal import RowLikelihood

        y, draws = self.fit.case.observed["y"], self.draws(DRAWS)
        predictions = self._predictions(draws, new_groups=kind == "marginal")
        likelihood = RowLikelihood(predictions) if kind == "loo" else None
        bounds, effective = np.empty((2, len(y))), np.empty(len(y))
        for rows, eta in self._blocks(predictions, rng):
            below, up_to = self._probabilities(y[rows, None], eta, draws)
            average = DrawAverage()
            average.add_leaving_out(likelihood.of_block(rows, eta) if likelihood else None, below, up_to)
            bounds[:, rows], effective[rows] = average.means, average.effective_draws
        scores = from_probabilities(self.observed(), bounds[0], bounds[1], self._typical(draws), rng)
        if (y == 0).any():
            simulated = self.simulate(SIMULATIONS, kind == "marginal", rng)
            scores = replace(scores, simulated_zeros=count_zeros(y, simulated))
        notes = influence_notes(effective)
        if predictions.columns[1]:
            notes += {"conditional": [CONDITIONAL_NOTE], "marginal": [MARGINAL_NOTE]}.get(kind, [])
        return scores, notes

    def _probabilities(
        self, y: np.ndarray, eta: Predictors, draws: Mapping[str, np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """P(Y < y) and P(Y ≤ y), with zeros and ones included."""
        model, location, is_zero, is_one = self.model, eta["location"], y == 0, y == 1
        lowest, highest = self.fit.case.facts["limits"]
        censored = (is_zero | is_one) & (model.boundary == "censored")
        at = np.where(censored, np.where(is_zero, lowest, highest), np.where(is_zero | is_one, 0.5, y))
        # The user's own family may have changed since its last use, so it goes past the cache.
        compiled = _log_cdf if isinstance(model.family, str) else _log_cdf.__wrapped__
        [log_cdf] = compiled(model.distribution, model.quantile)(
            at,
            location,
            np.broadcast_to(np.exp(eta["precision"]), location.shape),
            *(draws[name][None] for name in model.distribution.shapes),
        )
        cdf = np.exp(log_cdf)
        zero_logit, one_logit = eta.get("zero", -np.inf), eta.get("one", -np.inf)
        zero, between = expit(zero_logit), expit(-zero_logit) * expit(-one_logit)
        inner = zero + between * cdf
        up_to_zero, below_one = (cdf, cdf) if model.boundary == "censored" else (zero, zero + between)
        below = np.where(is_zero, 0, np.where(is_one, below_one, inner))
        up_to = np.where(is_one, 1, np.where(is_zero, up_to_zero, inner))
        return below, up_to

    def _typical(self, draws: Mapping[str, np.ndarray]) -> np.ndarray:
        """The prediction without group effects, which would carry each row's own value into it."""
        central = self._predictions({name: v.mean(axis=0, keepdims=True) for name, v in draws.items()})
        blocks = []
        for eta in central.linear_predictors(central.table, None):
            zero, one = (expit(eta.get(part, -np.inf)) for part in ("zero", "one"))
            blocks.append((1 - zero) * (one + (1 - one) * expit(eta["location"])))
        # Rounding keeps rows with equal predictors tied.
        return self.model.top * np.concatenate(blocks)[:, 0].round(12)

    def _shares(self, predictions: Predictions, rng: np.random.Generator) -> np.ndarray:
        blocks = [predictions.summarise(eta, None, rng) for _, eta in self._blocks(predictions, rng)]
        y, tiny = self.fit.case.observed["y"], np.finfo(float)
        # Heavy tails reach values that round to a bound, even where the model has no mass.
        lowest, highest = (0 if (y == 0).any() else tiny.tiny), (1 if (y == 1).any() else 1 - tiny.epsneg)
        return np.clip(np.concatenate(blocks), lowest, highest)

    def simulate(self, count: int, new_groups: bool, rng: np.random.Generator) -> np.ndarray:
        return self.model.top * self._shares(self._predictions(self.draws(count), new_groups), rng)

    def is_faithful(self, case: Case) -> bool:
        inside = case.inputs["y"]
        are_distinct = len(np.unique(inside)) == len(inside)
        return bool(are_distinct and inside.min() > 1e-300 and inside.max() < 1 - 1e-13)

    def replicate(self, rng: np.random.Generator) -> tuple[Model, Case]:
        predictions = self._predictions(self.draws(1, rng), new_groups=True)
        y = self._shares(predictions, rng)[:, 0]
        return self.model, self.model.case_for(
            model_rows.Rows(predictions.table, y, np.arange(len(y)), len(y), [])
        )
