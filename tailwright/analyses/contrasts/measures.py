"""One number and its uncertainty for each well or plate, or the reason that it has none."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from tailwright.analyses.indices.formulas import DIVERSITIES
from tailwright.analyses.indices.result import PlateIndices
from tailwright.errors import DataError
from tailwright.fitting.posterior import intervals
from tailwright.models.growth import answers
from tailwright.models.growth.fit import GrowthBatch, GrowthFit
from tailwright.naming import suggest

WIDTH = 2 * 1.96  # of a 95% interval, in SDs: a measure of spread that a long tail does not inflate
SAME_SPAN, TOO_SHORT = 0.002, 0.1  # as shares of the run


@dataclass(frozen=True)
class Measure:
    table: pd.DataFrame  # value, variance and reason, a row a well
    unit: str = ""
    notes: list[str] = field(default_factory=list)
    bounded: np.ndarray | None = None  # the wells that count at the end of the run, for want of a time
    binary: bool = False  # too coarse for a normal model of single substrates


def curve_quantities(batch: GrowthBatch, threshold: float | None) -> list[str]:
    """What is compared unless the user chooses."""
    main = ["doubling_time", "lag", "rise"] if batch.model.log else ["auc", "lag", "max_slope", "rise"]
    return [*["time_to_threshold"] * (threshold is not None), *main, "grew"]


def measure_curves(batch: GrowthBatch, quantity: str, plates: pd.Series, threshold: float | None) -> Measure:
    fits = [fit for fit in batch.results.values() if isinstance(fit, GrowthFit)]
    known = dict.fromkeys(
        [*fits[0].posterior.quantities, "loss", "grew", "empirical_auc", "time_to_threshold"]
    )
    if quantity not in known:
        hint = " It needs a log-scale fit." if quantity == "doubling_time" else ""
        raise DataError(f"These curves have no quantity {quantity!r}.{hint} {suggest(quantity, known)}")
    if quantity == "time_to_threshold" and threshold is None:
        raise DataError("Give the level that ends the shelf life, as in threshold=0.5.")
    spans = np.array(
        [
            fit.measured[0, [0, -1]] if isinstance(fit, GrowthFit) else [np.nan] * 2
            for fit in batch.results.values()
        ]
    )
    typical = pd.DataFrame(spans).groupby(plates.to_numpy()).median()
    window = _Window(typical[0].max(), typical[1].min())
    spanned = quantity in ("auc", "rise", "empirical_auc", "time_to_threshold")
    if spanned and window.end <= window.start:
        raise DataError(
            f"The plates were read at different times with none in common, so {quantity} cannot be compared."
        )

    def one(fit: object) -> tuple[float, float, str]:
        if not isinstance(fit, GrowthFit):
            return _none("not fitted")
        if spanned and window.shortfall(fit) > TOO_SHORT:
            return _none("read for only part of the run")
        if quantity == "empirical_auc":
            return fit.measured_area(window.start, window.end), 0.0, ""
        if reason := fit.why_no_curve:
            return _none(reason)
        if quantity == "grew":
            # Were every well to grow, the next one still might not.
            return float(fit.shape != "no growth"), 1 / (len(batch) + 2), ""
        if quantity == "time_to_threshold":
            return _summarised(np.clip(fit.crossings(threshold or 0.0), window.start, window.end))
        if quantity == "loss":
            return _summarised(answers.loss(fit.model, fit.case, fit.variables))
        if quantity in fit.undetermined:
            return _none(fit.undetermined[quantity])
        if spanned and window.differs(fit):
            return _summarised(
                answers.totals(fit.model, fit.case, fit.variables, window.start, window.end)[quantity]
            )
        return _from_interval(*fit.posterior.estimates[fit.posterior.quantities.index(quantity)])

    table = pd.DataFrame(map(one, batch.results.values()), columns=["value", "variance", "reason"])
    units, notes, bounded = fits[0].units | {"empirical_auc": fits[0].area_unit}, [], None
    if spanned and (typical.max() - typical.min()).max() > SAME_SPAN * (window.end - window.start):
        notes.append(
            "The runs differ in length, so areas, rises and times to a threshold are compared from time "
            f"{window.start:.4g} to {window.end:.4g}, which all plates cover."
        )
    if quantity == "time_to_threshold":
        bounded = np.isclose(table["value"], window.end, rtol=1e-12, atol=0)
        notes += [
            "Wells that never reach the threshold count at the last read, which understates a difference. "
            "Substrates on which no well reaches it are left out."
        ] * bool(bounded.any())
    return Measure(table, units.get(quantity, ""), notes, bounded, binary=quantity == "grew")


def measure_index(indices: PlateIndices, quantity: str, at: float | None) -> Measure:
    rows = indices.summary()
    if quantity not in (known := list(rows["quantity"].unique())):
        raise DataError(f"There is no index {quantity!r}. {suggest(quantity, known)}")
    coloured = indices.coloured_from
    since = (
        coloured[coloured < np.inf].max() if quantity in DIVERSITIES and coloured.min() < np.inf else -np.inf
    )
    times, shares = indices.moments(at, since)
    values = []
    for plate, own in rows[rows["quantity"] == quantity].groupby("plate", sort=False):
        own = own.dropna()
        if own.empty or (quantity in DIVERSITIES and coloured[plate] > times[-1] + indices.slack):
            values.append(_none("too little colour"))
            continue
        value, spread = (
            np.interp(times, own["hours"], c) for c in (own["estimate"], own["upper"] - own["lower"])
        )
        # The least that it can be, as if reads erred independently: the scatter of the plates shows the rest.
        variance = (spread / WIDTH) ** 2 * indices.replicated + (quantity == "richness") / 12
        values.append((shares @ value, shares**2 @ variance, ""))
    when = (
        f"at time {times[-1]:.4g}"
        if len(times) == 1
        else f"as means from time {times[0]:.4g} to {times[-1]:.4g}"
    )
    kind = "Diversity indices" if quantity in DIVERSITIES and at is None else "Indices"
    table = pd.DataFrame(values, columns=["value", "variance", "reason"])
    return Measure(table, notes=[f"{kind} are compared {when}."] * bool(table["value"].count()))


@dataclass(frozen=True)
class _Window:
    """The times that every plate covers."""

    start: float
    end: float

    def _overhangs(self, fit: GrowthFit) -> np.ndarray:
        time = fit.measured[0]
        return np.array([self.start - time[0], time[-1] - self.end]) / (self.end - self.start)

    def differs(self, fit: GrowthFit) -> bool:
        return bool(np.abs(self._overhangs(fit)).max() > SAME_SPAN)

    def shortfall(self, fit: GrowthFit) -> float:
        return float(-self._overhangs(fit).min())


def _none(reason: str) -> tuple[float, float, str]:
    return np.nan, np.nan, reason


def _from_interval(estimate: float, lower: float, upper: float) -> tuple[float, float, str]:
    variance = ((upper - lower) / WIDTH) ** 2
    return (estimate, variance, "") if np.isfinite(variance) else _none("too uncertain")


def _summarised(draws: np.ndarray) -> tuple[float, float, str]:
    return _from_interval(*intervals(draws[None], 0.95)[0])
