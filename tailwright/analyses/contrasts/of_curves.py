"""What each fitted curve brings to a comparison."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from tailwright.analyses.contrasts.design import Design
from tailwright.analyses.contrasts.measures import NO_GROWTH, Measure, Measurement
from tailwright.errors import DataError, Option
from tailwright.fitting.batch import Key
from tailwright.fitting.posterior import intervals
from tailwright.models.growth.curve import GrowthCurve
from tailwright.models.growth.fit import GrowthBatch, GrowthFit
from tailwright.models.growth.misfit import answers_at_risk
from tailwright.models.growth.terms import Term
from tailwright.naming import folded, suggest
from tailwright.numerals import formatted

SAME_SPAN, TOO_SHORT = 0.002, 0.1  # as shares of the run
TOTAL_DRAWS = 500
SHELF_LIFE = "time_to_threshold"
COUNT_NAME = r"cfu|ufc|kbe|mpn|pfu|count"
RATES = ("max_slope", "mu_max")
OF_COUNTS = ("growth_potential", "log_reduction")
SPANNED = ("auc", "rise", "empirical_auc", *OF_COUNTS)  # these depend on how long the run was
NEVER_NEGATIVE = (*RATES, *OF_COUNTS, "doubling_time", "lag", "yield", "height", "empirical_auc", SHELF_LIFE)


def is_count(model: GrowthCurve) -> bool:
    """Whether the readings are plate counts, as far as their scale and their column's name show."""
    return model.logged == "log10" or (
        model.on_log_scale and bool(re.search(COUNT_NAME, folded(model.response)))
    )


def rate_of(batch: GrowthBatch) -> str:
    """Counts that were logged have their rate in the same logarithms, as in "0.6 log a day"."""
    has_mu_max = "mu_max" in next(iter(batch.fits.values())).posterior.quantities
    return "mu_max" if has_mu_max and not batch.model.logged else "max_slope"


def curve_quantities(batch: GrowthBatch, threshold: float | None) -> list[str]:
    """What is compared unless the user chooses."""
    main = (
        ["doubling_time", "lag", "rise"] if batch.model.on_log_scale else ["auc", "lag", "max_slope", "rise"]
    )
    return [*main, "grew"] if threshold is None else [SHELF_LIFE, *main, "grew"]


def described_quantities(batch: GrowthBatch, threshold: float | None) -> list[str]:
    """What each condition is given unless the user chooses."""
    model, rate = batch.model, rate_of(batch)
    if is_count(model):
        main = [rate, "doubling_time", "lag", *OF_COUNTS]
    elif model.on_log_scale:
        main = [rate, "doubling_time", "lag", "yield", "empirical_auc"]
    else:
        main = [rate, "lag", "rise", "auc"]
    return [*main, "grew"] if threshold is None else [SHELF_LIFE, *main, "grew"]


class FittedCurves:
    def __init__(self, batch: GrowthBatch, design: Design, threshold: float | None) -> None:
        self.batch, self.design, self.threshold = batch, design, threshold
        self.fits = [fit if isinstance(fit, GrowthFit) else None for fit in batch.results.values()]
        self.first = next(filter(None, self.fits))
        self._shared_totals: dict[Key, dict[str, np.ndarray]] = {}
        self.spans = np.array([fit.measured[0, [0, -1]] if fit else [np.nan] * 2 for fit in self.fits])
        self.typical = pd.DataFrame(self.spans).groupby(design.table["plate"].to_numpy()).median()
        self.start, self.end = (
            self.typical[0].max(),
            self.typical[1].min(),
        )  # of the times that every plate covers

    @cached_property
    def destructive(self) -> bool:
        times = [fit.case.time for fit in filter(None, self.fits)]
        return is_count(self.batch.model) or all(len(set(own)) < len(own) for own in times)

    @cached_property
    def misfits(self) -> list[bool]:
        return [bool(fit and fit.reliable and answers_at_risk(fit)) for fit in self.fits]

    def measures(self, quantities: Sequence[str]) -> list[Measure]:
        for quantity in quantities:
            self._check(quantity)
        return [self._measure(quantity) for quantity in quantities]

    def _check(self, quantity: str) -> None:
        known = dict.fromkeys([*self.first.posterior.quantities, "loss", "grew", "empirical_auc", SHELF_LIFE])
        known |= dict.fromkeys(OF_COUNTS if self.batch.model.on_log_scale else ())
        if quantity not in known:
            hint = " It needs a log-scale fit." if quantity in ("doubling_time", "yield", *OF_COUNTS) else ""
            raise DataError(f"These curves have no quantity {quantity!r}.{hint} {suggest(quantity, known)}")
        if quantity == SHELF_LIFE and self.threshold is None:
            raise DataError(t"Give the level that ends the shelf life, as in {Option('threshold', 0.5)}.")
        if quantity in SPANNED and self.end <= self.start:
            raise DataError(
                f"The plates were read at different times with none in common, so {quantity} cannot be compared."
            )

    def _measure(self, quantity: str) -> Measure:
        if quantity == "doubling_time" and rate_of(self.batch) == "mu_max":
            # A table's doubling time must be that of the rate beside it.
            rates, note = (
                self._measure("mu_max"),
                "Doubling times are ln 2 over mu_max, and so shorter than at the steepest slope.",
            )
            return replace(
                rates,
                term=self._term(quantity),
                measurements=[*map(_doubling, rates.measurements)],
                notes=[note],
            )
        overhangs = (self.spans - [self.start, self.end]) * [-1, 1]
        wells = [
            self._one(fit, quantity, own)._replace(flagged=is_misfit and quantity != "empirical_auc")
            for fit, own, is_misfit in zip(self.fits, overhangs, self.misfits, strict=True)
        ]
        notes, unevenness = [], (self.typical.max() - self.typical.min()).max()
        if quantity in SPANNED and unevenness > SAME_SPAN * (self.end - self.start):
            notes.append(
                "The runs differ in length, so areas and rises are compared from time "
                f"{self.start:.4g} to {self.end:.4g}, which all plates cover."
            )
        return Measure(self.design, self._term(quantity), wells, notes, self.destructive, self.threshold)

    def _term(self, quantity: str) -> Term:
        units = self.first.units | {"empirical_auc": self.first.area_unit} | dict.fromkeys(OF_COUNTS, "log10")
        if quantity == SHELF_LIFE:
            return threshold_term(self.first, self.threshold or 0.0)
        words = "growth rate" if quantity == "max_slope" and self.batch.model.on_log_scale else ""
        return Term.of(quantity, units.get(quantity, ""), units["lag"], words)

    def _totals(self, fit: GrowthFit) -> dict[str, np.ndarray]:
        """The estimate and interval of its area and its rise, over the times that every plate covers."""
        if fit.key not in self._shared_totals:
            totals = fit.curve_draws.thinned(TOTAL_DRAWS).totals(self.start, self.end)
            self._shared_totals[fit.key] = {
                name: intervals(own[None], 0.95)[0] for name, own in totals.items()
            }
        return self._shared_totals[fit.key]

    def _one(self, fit: GrowthFit | None, quantity: str, overhangs: np.ndarray) -> Measurement:
        """`overhangs` are how far the well's reads go beyond each end of the times that every plate covers."""
        start, end = self.start, self.end
        if fit is None:
            return Measurement(reason="not fitted")
        if quantity == SHELF_LIFE and not fit.why_no_curve:
            return _time_to(fit, self.threshold or 0.0)
        if quantity in SPANNED and -overhangs.min() > TOO_SHORT * (end - start):
            return Measurement(reason="read for only part of the run")
        if quantity == "empirical_auc":
            return Measurement(fit.measured_area(start, end), 0.0)
        if reason := fit.why_no_curve:
            return Measurement(reason=reason)
        if quantity == "grew":
            levels = np.exp(fit.case.smooth) if fit.model.log and not is_count(fit.model) else fit.case.smooth
            rise = (levels - np.minimum.accumulate(levels)).max()
            # Were every well to grow, the next one still might not.
            return Measurement(float(fit.grew), 1 / (len(self.batch) + 2), rise=rise)
        if quantity in OF_COUNTS:
            return _change_in_count(fit, quantity, start, end)
        if not fit.grew and quantity in (*RATES, "yield"):
            return Measurement(0.0, 0.0, below=0.0, above=0.0)
        if quantity == "loss" and quantity not in fit.bounds:
            return _summarised(fit.curve_draws.loss())
        if quantity in fit.undetermined and quantity not in fit.bounds:
            return Measurement(reason=fit.undetermined[quantity] if fit.grew else NO_GROWTH)
        if quantity in SPANNED and np.abs(overhangs).max() > SAME_SPAN * (end - start):
            estimate, lower, upper = self._totals(fit)[quantity]
        else:
            estimate, lower, upper = fit.posterior.estimates[fit.posterior.quantities.index(quantity)]
        known = fit.bounds.get(quantity)
        return Measurement.within(
            estimate, -np.inf if known == "upper" else lower, np.inf if known == "lower" else upper
        )


def _doubling(rate: Measurement) -> Measurement:
    if not rate.value > 0:
        return Measurement(reason=rate.reason or NO_GROWTH)
    if rate.side:
        return rate._replace(value=np.log(2) / rate.value, side=-rate.side)
    rates = rate.value + np.array([0, rate.above, -rate.below])
    return Measurement.within(*np.log(2) / np.maximum(rates, 1e-300))._replace(flagged=rate.flagged)


def _change_in_count(fit: GrowthFit, quantity: str, start: float, end: float) -> Measurement:
    """In log10: from the first count up to the highest (growth potential), or down to the lowest (log reduction)."""
    case, is_rise = fit.case, quantity == "growth_potential"
    if not (is_rise or fit.model.flexible):
        return Measurement(reason="a strict curve cannot fall")
    limit = -np.inf if case.nondetect is None else case.reading[case.nondetect].min()
    curves = np.maximum(fit.curve_draws.predict(np.unique(np.clip(case.time, start, end))), limit)
    typical = np.median(curves, axis=1)
    top, bottom = (typical.argmax(), 0) if is_rise else (0, typical.argmin())
    if typical[top] <= limit:
        return Measurement(reason=f"it {'stays' if is_rise else 'starts'} below the detection limit")
    change = np.maximum(curves[top] - curves[bottom], 0) * fit.model.log_unit / np.log(10)
    estimate, lower, upper = intervals(change[None], 0.95)[0]
    return Measurement.within(estimate, lower, np.inf if typical[bottom] <= limit else upper)


def threshold_term(fit: GrowthFit, threshold: float) -> Term:
    words = f"time to reach {formatted(threshold, ',.9g')} {fit.model.response}"
    return Term.of(SHELF_LIFE, fit.units["lag"], fit.units["lag"], words)


def _time_to(fit: GrowthFit, threshold: float) -> Measurement:
    """A curve that may not get there is known only to take longer than some time, at most its last read's."""
    estimate, lower, upper = intervals(fit.curve_draws.time_to(threshold)[None], 0.95)[0]
    first, last = fit.measured[0, [0, -1]]
    return Measurement.within(estimate, min(lower, last), max(upper, first))


def _summarised(draws: np.ndarray) -> Measurement:
    return Measurement.within(*intervals(draws[None], 0.95)[0])
