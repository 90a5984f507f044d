"""What each fitted curve brings to a comparison."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from tailwright.analyses.contrasts.design import Design
from tailwright.analyses.contrasts.measures import NO_GROWTH, Measure, Measurement
from tailwright.errors import DataError, Option
from tailwright.fitting.posterior import intervals
from tailwright.fitting.residual_words import Grade
from tailwright.models.growth.fit import GrowthBatch, GrowthFit
from tailwright.models.growth.terms import Term
from tailwright.naming import suggest
from tailwright.numerals import formatted

SAME_SPAN, TOO_SHORT = 0.002, 0.1  # as shares of the run
SHELF_LIFE = "time_to_threshold"
RATES = ("max_slope", "mu_max")
OF_COUNTS = ("growth_potential", "log_reduction")
SPANNED = ("auc", "rise", "empirical_auc", SHELF_LIFE, *OF_COUNTS)  # these depend on how long the run was
NEVER_NEGATIVE = (*RATES, *OF_COUNTS, "doubling_time", "lag", "yield", "height", "empirical_auc", SHELF_LIFE)


def curve_quantities(batch: GrowthBatch, threshold: float | None) -> list[str]:
    """What is compared unless the user chooses."""
    main = ["doubling_time", "lag", "rise"] if batch.model.log else ["auc", "lag", "max_slope", "rise"]
    return [*main, "grew"] if threshold is None else [SHELF_LIFE, *main, "grew"]


def described_quantities(batch: GrowthBatch, threshold: float | None) -> list[str]:
    """What each condition is given unless the user chooses."""
    main = ["max_slope", *(["doubling_time"] if batch.model.log else []), "lag", "rise", "auc", "grew"]
    return main if threshold is None else [SHELF_LIFE, *main]


class FittedCurves:
    def __init__(self, batch: GrowthBatch, design: Design, threshold: float | None) -> None:
        self.batch, self.design, self.threshold = batch, design, threshold
        self.fits = [fit if isinstance(fit, GrowthFit) else None for fit in batch.results.values()]
        self.first = next(filter(None, self.fits))
        self.spans = np.array([fit.measured[0, [0, -1]] if fit else [np.nan] * 2 for fit in self.fits])
        self.typical = pd.DataFrame(self.spans).groupby(design.table["plate"].to_numpy()).median()
        self.start, self.end = self.typical[0].max(), self.typical[1].min()  # of the times that every plate covers

    @cached_property
    def destructive(self) -> bool:
        return all(len(set(fit.measured[0])) < len(fit.measured[0]) for fit in filter(None, self.fits))

    def measures(self, quantities: Sequence[str]) -> list[Measure]:
        for quantity in quantities:
            self._check(quantity)
        return [self._measure(quantity) for quantity in quantities]

    def _check(self, quantity: str) -> None:
        known = dict.fromkeys([*self.first.posterior.quantities, "loss", "grew", "empirical_auc", SHELF_LIFE])
        if quantity not in known:
            hint = " It needs a log-scale fit." if quantity in ("doubling_time", "mu_max", *OF_COUNTS) else ""
            raise DataError(f"These curves have no quantity {quantity!r}.{hint} {suggest(quantity, known)}")
        if quantity == SHELF_LIFE and self.threshold is None:
            raise DataError(t"Give the level that ends the shelf life, as in {Option('threshold', 0.5)}.")
        if quantity in SPANNED and self.end <= self.start:
            raise DataError(
                f"The plates were read at different times with none in common, so {quantity} cannot be compared."
            )

    def _measure(self, quantity: str) -> Measure:
        overhangs = (self.spans - [self.start, self.end]) * [-1, 1]
        wells = [
            self._one(fit, quantity, own)._replace(
                flagged=quantity != "empirical_auc" and bool(goodness and goodness.grade is Grade.MISFIT)
            )
            for fit, own, goodness in zip(self.fits, overhangs, self.batch.goodness, strict=True)
        ]
        notes, unevenness = [], (self.typical.max() - self.typical.min()).max()
        if quantity in SPANNED and unevenness > SAME_SPAN * (self.end - self.start):
            notes.append(
                "The runs differ in length, so areas, rises and times to a threshold are compared from time "
                f"{self.start:.4g} to {self.end:.4g}, which all plates cover."
            )
        return Measure(self.design, self._term(quantity), wells, notes, self.destructive, self.threshold)

    def _term(self, quantity: str) -> Term:
        units = self.first.units | {"empirical_auc": self.first.area_unit}
        words = ""
        if quantity == SHELF_LIFE:
            words = f"time to reach {formatted(self.threshold or 0, ',.7g')} {self.batch.model.response}"
        return Term.of(quantity, units.get(quantity, ""), units["lag"], words)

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
        grew = fit.shape != "no growth"
        if quantity == "grew":
            # Were every well to grow, the next one still might not.
            return Measurement(float(grew), 1 / (len(self.batch) + 2))
        if quantity == "loss":
            return _summarised(fit.curve_draws.loss())
        if not grew and quantity in RATES:
            return Measurement(0.0, 0.0, below=0.0, above=0.0)
        if quantity in fit.undetermined:
            return Measurement(reason=fit.undetermined[quantity] if grew else NO_GROWTH)
        if quantity in SPANNED and np.abs(overhangs).max() > SAME_SPAN * (end - start):
            return _summarised(fit.curve_draws.totals(start, end)[quantity])
        return Measurement.within(*fit.posterior.estimates[fit.posterior.quantities.index(quantity)])


def _time_to(fit: GrowthFit, threshold: float) -> Measurement:
    """A curve that may not get there is known only to take longer than some time, at most its last read's."""
    estimate, lower, upper = intervals(fit.curve_draws.time_to(threshold)[None], 0.95)[0]
    first, last = fit.measured[0, [0, -1]]
    return Measurement.within(estimate, min(lower, last), max(upper, first))


def _summarised(draws: np.ndarray) -> Measurement:
    return Measurement.within(*intervals(draws[None], 0.95)[0])
