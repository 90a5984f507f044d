"""The default priors and the pilot of each of a regression's linear predictors."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from tailwright.fitting.priors import Prior
from tailwright.models.parts.families.base import Responses
from tailwright.models.parts.formulas.terms import Formula, term_name
from tailwright.models.parts.predictors.pilot import Pilot, PilotDesign, States, run_pilot
from tailwright.models.parts.predictors.preparation import PartDefaults, PredictorBuilder
from tailwright.models.parts.predictors.working import for_mean
from tailwright.models.parts.serial.pilot import split_residuals
from tailwright.models.parts.serial.records import Process
from tailwright.models.regression.case import ObservedTerm, PriorScales, rows_of
from tailwright.naming import counted, join_words

if TYPE_CHECKING:
    from tailwright.models.regression.model import Regression

SLOPE_SDS = {"location": 2.0, "sigma": 1.0, "precision": 1.0, "zero": 1.25, "one": 1.25}
EVENTS_FOR_A_PARAMETER = 5
ROUNDS_FOR_A_VARYING_SIGMA = 2


def intercept_prior(centre: float = 0.0, unit: float = 1.0) -> Prior:
    return Prior("StudentT", nu=4, mu=centre, sigma=2.5 * unit)


class Pilots:
    """Making one fits the location with independent errors, which gives the priors their scales."""

    def __init__(
        self,
        model: Regression,
        builder: PredictorBuilder,
        responses: Responses,
        terms: list[ObservedTerm],
        scales: PriorScales | None,
    ) -> None:
        self.model, self.family, self.builder, self.terms = model, model.distribution, builder, terms
        self.rows, self.formulas = rows_of(terms, "location"), model.formulas
        self.y, self.is_inflated = responses[self.rows], "zero" in terms[0].parts
        self.reduced: dict[str, list[str]] = {}
        self.states: States | None = None

        centres, spreads = (scales.centres, scales.spreads) if scales else self._centres_and_spreads()
        defaults = [
            PartDefaults(self.family.link, intercept_prior(centre, unit), SLOPE_SDS["location"], unit)
            for centre, unit in zip(centres, spreads, strict=True)
        ]
        self.design = builder.add("location", self.formulas["location"], defaults, self.rows)
        self.independent = self.location = self._fit_location(None, self.family.start(self.y))
        noises = np.sqrt(self._by_response(np.mean, self.location.dispersion + self._known_variance))
        self.scales = scales or PriorScales(centres, spreads, np.maximum(noises, 1e-6 * spreads))

    @property
    def _known_variance(self) -> np.ndarray:
        return np.zeros(len(self.y)) if self.y.se is None else self.y.se**2

    def _by_response(self, function: Any, values: np.ndarray) -> np.ndarray:
        return np.array([function(values[self.y.which == own]) for own in range(self.y.which.max() + 1)])

    def _centres_and_spreads(self) -> tuple[np.ndarray, np.ndarray]:
        y, ones = self.y, np.ones(self.y.which.max() + 1)
        if self.family.link == "logit":
            return 0 * ones, ones
        offset = self.builder.encoder.offset(self.formulas["location"].offsets, self.builder.table)
        offset = np.zeros(len(y)) if offset is None else offset[self.rows]
        if self.family.link == "log":
            exposures = self._by_response(special.logsumexp, offset)
            return np.log(self._by_response(np.sum, y.middles(0))) - exposures, ones
        values = y.middles() - offset
        return self._by_response(np.median, values), self._by_response(_spread, values)

    def _fit_location(self, dispersion: Any, start: np.ndarray) -> Pilot:
        working = self.family.working(self.y, self.model.quantile, dispersion, self.is_inflated)
        return run_pilot(self.design, working, start, self.states)

    def run(self, process: Process | None) -> None:
        """Give the builder every part, with its coordinates."""
        if process:
            location, is_free = self.location, self.family.rho_name is not None
            occasions = process.occasion[self.rows]
            self.states, share = split_residuals(process, occasions, self.y.which, location, is_free)
            self.location = self._fit_location(location.dispersion * share, location.predictor)
        if part := self.family.rho_name:
            self._add_rho(part)
        self.builder.keep("location", self.design, self.location, self.states)
        if self.is_inflated:
            self._add_extra_zeros()
        for term in self.terms:
            if "location" not in term.parts:
                self._add_point_mass(term)

    def _rho_priors(self) -> list[Prior]:
        if self.family.rho_name != "sigma":
            return [self.family.log_precision_prior] * len(self.scales.spreads)
        # Beside a process or known errors the data may allow a sigma of 0, which is far off on the log scale.
        if self.model.time or self.model.se:
            return [Prior("Normal", mu=np.log(noise / 2), sigma=1) for noise in self.scales.noises]
        return [intercept_prior(np.log(spread / 2)) for spread in self.scales.spreads]

    def _add_rho(self, part: str) -> None:
        defaults = [PartDefaults("log", prior, SLOPE_SDS[part]) for prior in self._rho_priors()]
        design = self.builder.add(part, self.formulas[part], defaults, self.rows)
        middle = float(np.median(self.y.middles(0, 1)))
        self.log_rho = np.log(
            self.family.rough_precision(self.location.dispersion, middle) * np.ones(len(self.y))
        )
        if self.states:  # the process takes up an unknown share of each residual, so that says little more
            information = np.full(len(self.y), self.family.dispersion_power**2 / 8)
            pilot = run_pilot(design, lambda eta, freedom: (self.log_rho, information, 1.0), self.log_rho)
        else:
            working = self.family.working_for_rho(self.y, self.location, self.log_rho)
            pilot = run_pilot(design, working, self.log_rho)
            for _ in range(ROUNDS_FOR_A_VARYING_SIGMA if part == "sigma" and self.model.sigma else 0):
                self.location = self._fit_location(np.exp(2 * pilot.predictor), self.location.predictor)
                working = self.family.working_for_rho(self.y, self.location, pilot.predictor)
                pilot = run_pilot(design, working, pilot.predictor)
        self.builder.keep(part, design, pilot)

    def _logistic(
        self, builder: PredictorBuilder, part: str, formula: Formula, rows: np.ndarray, y: np.ndarray
    ) -> tuple[PilotDesign, Pilot]:
        defaults = [PartDefaults("logit", intercept_prior(), SLOPE_SDS[part])] * len(self.scales.spreads)
        design = builder.add(part, formula, defaults, rows)
        start = np.full(len(y), special.logit(np.clip(y.mean(), 1e-6, 1 - 1e-6)))
        return design, run_pilot(design, for_mean(y, 1.0), start)

    def _add_extra_zeros(self) -> None:
        """Each zero counts by its rough chance of not being the family's own."""
        rho = self.family.rough_precision(self.location.dispersion, 0)
        trials = () if self.y.trials is None else (self.y.trials,)
        own = self.family.cdf(0, self.location.predictor, rho, *trials)  # type: ignore[attr-defined]
        extra = np.full(len(own), 0.2)
        for _ in range(20):
            extra = (self.y.high == 0) * extra.mean() / (extra.mean() + (1 - extra.mean()) * own + 1e-300)
        self.builder.keep(
            "zero",
            *self._logistic(self.builder, "zero", self.formulas["zero"], self.rows, 0.01 + 0.98 * extra),
        )

    def _add_point_mass(self, term: ObservedTerm) -> None:
        [part] = term.parts
        if not getattr(self.model, term.name):
            self._reduce(part, term)
        self.builder.keep(
            part, *self._logistic(self.builder, part, self.formulas[part], term.rows, term.values)
        )

    def _reduce(self, part: str, term: ObservedTerm) -> None:
        """A few zeros cannot bear the whole main formula. They then get only the terms that BIC asks for."""
        formula, y, builder = self.formulas[part], term.values, self.builder
        events, size = min(y.sum(), len(y) - y.sum()), len(builder.predictors["location"].names)
        extras = len(formula.groupings) + len(formula.smooths)
        if events >= EVENTS_FOR_A_PARAMETER * (size - 1 + extras):
            return
        scratch = replace(builder, priors={}, predictors={}, inputs={}, dims={}, coords={}, notes=[])

        def criterion(names: list[str]) -> float:
            design, pilot = self._logistic(scratch, part, formula.keeping(names), term.rows, y)
            deviance = -2 * special.log_expit((2 * y - 1) * pilot.predictor).sum()
            return deviance + np.log(len(y)) * design.matrix.shape[1]

        always = [self.model.responses] if self.model.responses else []
        plain = criterion(always)
        names = [term_name(own) for own in formula.terms if own and term_name(own) not in always]
        kept = always + [name for name in names if criterion([*always, name]) < plain]
        if events >= 2 * EVENTS_FOR_A_PARAMETER:
            kept += [term_name(grouping.factor) for grouping in formula.groupings]
        if (reduced := formula.keeping(kept)) != formula:
            self.reduced[part], self.formulas[part] = kept, reduced
            what = counted(int(events), part) if events == y.sum() else counted(int(events), "other value")
            builder.notes.append(
                f"{what} cannot bear the whole formula, so the chance of a {part} "
                f"{f'depends only on {join_words(kept)}' if kept else 'is the same in every row'}."
            )


def _spread(values: np.ndarray) -> float:
    """The SD, with the wildest values pulled in to ten times the typical distance from the median."""
    distances = np.abs(values - np.median(values))
    return float(
        np.sqrt(np.mean(np.minimum(distances, 10 * np.quantile(distances[distances > 0], 0.75)) ** 2))
    )
