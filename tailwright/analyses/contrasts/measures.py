"""One number and its uncertainty for each well or plate, or the reason that it has none."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from tailwright.analyses.indices.formulas import DIVERSITIES
from tailwright.analyses.indices.result import PlateIndices
from tailwright.errors import DataError, Option
from tailwright.fitting.posterior import intervals
from tailwright.models.growth.fit import GrowthBatch, GrowthFit
from tailwright.naming import suggest

WIDTH = 2 * 1.96  # of a 95% interval, in SDs: a measure of spread that a long tail does not inflate
SAME_SPAN, TOO_SHORT = 0.002, 0.1  # as shares of the run
COLUMNS = ["value", "variance", "reason"]

type Measurement = tuple[float, float, str]


@dataclass(frozen=True)
class Measure:
    table: pd.DataFrame  # value, variance and reason, a row a well
    unit: str = ""
    notes: list[str] = field(default_factory=list)
    censored: np.ndarray | bool = False  # the wells that count at the end of the run, for want of a time
    binary: bool = False  # too coarse for a normal model of single substrates


def curve_quantities(batch: GrowthBatch, threshold: float | None) -> list[str]:
    """What is compared unless the user chooses."""
    main = ["doubling_time", "lag", "rise"] if batch.model.log else ["auc", "lag", "max_slope", "rise"]
    return [*main, "grew"] if threshold is None else ["time_to_threshold", *main, "grew"]


def measure_curves(batch: GrowthBatch, quantity: str, plates: pd.Series, threshold: float | None) -> Measure:
    fits = [fit if isinstance(fit, GrowthFit) else None for fit in batch.results.values()]
    first = next(filter(None, fits))
    known = dict.fromkeys([*first.posterior.quantities, "loss", "grew", "empirical_auc", "time_to_threshold"])
    if quantity not in known:
        hint = " It needs a log-scale fit." if quantity == "doubling_time" else ""
        raise DataError(f"These curves have no quantity {quantity!r}.{hint} {suggest(quantity, known)}")
    if quantity == "time_to_threshold" and threshold is None:
        raise DataError(t"Give the level that ends the shelf life, as in {Option('threshold', 0.5)}.")
    spans = np.array([fit.measured[0, [0, -1]] if fit else [np.nan] * 2 for fit in fits])
    typical = pd.DataFrame(spans).groupby(plates.to_numpy()).median()
    start, end = typical[0].max(), typical[1].min()  # of the times that every plate covers
    spanned = quantity in ("auc", "rise", "empirical_auc", "time_to_threshold")
    if spanned and end <= start:
        raise DataError(
            f"The plates were read at different times with none in common, so {quantity} cannot be compared."
        )

    def one(fit: GrowthFit | None, overhangs: np.ndarray) -> Measurement:
        """`overhangs` are how far the well's reads go beyond each end of those times."""
        if fit is None:
            return _none("not fitted")
        if spanned and -overhangs.min() > TOO_SHORT * (end - start):
            return _none("read for only part of the run")
        if quantity == "empirical_auc":
            return fit.measured_area(start, end), 0.0, ""
        if reason := fit.why_no_curve:
            return _none(reason)
        if quantity == "grew":
            # Were every well to grow, the next one still might not.
            return float(fit.shape != "no growth"), 1 / (len(batch) + 2), ""
        if quantity == "time_to_threshold":
            return _summarised(np.clip(fit.curve_draws.time_to(threshold or 0.0), start, end))
        if quantity == "loss":
            return _summarised(fit.curve_draws.loss())
        if quantity in fit.undetermined:
            return _none(fit.undetermined[quantity])
        if spanned and np.abs(overhangs).max() > SAME_SPAN * (end - start):
            return _summarised(fit.curve_draws.totals(start, end)[quantity])
        return _from_interval(*fit.posterior.estimates[fit.posterior.quantities.index(quantity)])

    table = pd.DataFrame(map(one, fits, (spans - [start, end]) * [-1, 1], strict=True), columns=COLUMNS)
    units, notes = first.units | {"empirical_auc": first.area_unit}, []
    if spanned and (typical.max() - typical.min()).max() > SAME_SPAN * (end - start):
        notes.append(
            "The runs differ in length, so areas, rises and times to a threshold are compared from time "
            f"{start:.4g} to {end:.4g}, which all plates cover."
        )
    censored = np.isclose(table["value"], end, rtol=1e-12, atol=0) & (quantity == "time_to_threshold")
    if censored.any():
        notes.append(
            "Wells that never reach the threshold count at the last read, which understates a difference. "
            "Substrates on which no well reaches it are left out."
        )
    return Measure(table, units.get(quantity, ""), notes, censored, binary=quantity == "grew")


def measure_index(indices: PlateIndices, quantity: str, at: float | None) -> Measure:
    rows = indices.summary()
    if quantity not in (known := list(rows["quantity"].unique())):
        raise DataError(f"There is no index {quantity!r}. {suggest(quantity, known)}")
    coloured, is_diversity = indices.coloured_from, quantity in DIVERSITIES
    since = max(coloured[coloured < np.inf], default=-np.inf) if is_diversity else -np.inf
    times, shares = indices.moments(at, since)
    values = []
    for plate, own in rows[rows["quantity"] == quantity].groupby("plate", sort=False):
        own = own.dropna()
        if own.empty or (is_diversity and coloured[plate] > times[-1] + indices.slack):
            values.append(_none("too little colour"))
            continue
        value = np.interp(times, own["hours"], own["estimate"])
        spread = np.interp(times, own["hours"], own["upper"] - own["lower"])
        # The least that it can be, as if reads erred independently: the scatter of the plates shows the rest.
        variance = (spread / WIDTH) ** 2 * indices.replicated + (quantity == "richness") / 12
        values.append((shares @ value, shares**2 @ variance, ""))
    when = f"as means from time {times[0]:.4g} to" if len(times) > 1 else "at time"
    kind = "Diversity indices" if is_diversity and at is None else "Indices"
    table, note = pd.DataFrame(values, columns=COLUMNS), f"{kind} are compared {when} {times[-1]:.4g}."
    return Measure(table, notes=[note] if table["value"].count() else [])


def _none(reason: str) -> Measurement:
    return np.nan, np.nan, reason


def _from_interval(estimate: float, lower: float, upper: float) -> Measurement:
    variance = ((upper - lower) / WIDTH) ** 2
    return (estimate, variance, "") if np.isfinite(variance) else _none("too uncertain")


def _summarised(draws: np.ndarray) -> Measurement:
    return _from_interval(*intervals(draws[None], 0.95)[0])
