"""From a growth curve's posterior to its quantities, its shape and what the data leave open."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from tailwright.errors import DataError
from tailwright.fitting.case import Draws, Findings
from tailwright.fitting.posterior import intervals
from tailwright.models.growth.case import GrowthCase
from tailwright.models.growth.error_process import innovations

if TYPE_CHECKING:
    from tailwright.models.growth.curve import GrowthCurve

SHAPES = ("sigmoid", "still rising", "declining", "two phases", "no growth")
PLATEAU = 0.9  # the share of the height at which a curve has levelled off
TIMING = ("max_slope", "lag", "inflection", "doubling_time", "b", "c")
RISE = (0.01, 0.99)  # of the height: only reads in here pin the slope down
BLOCK = 500  # times that are predicted at once


@dataclass(frozen=True)
class CurveDraws:
    """A curve for each posterior draw, on the fitted scale. Past a turn, the running median stands in for it."""

    model: GrowthCurve
    case: GrowthCase
    draws: Draws

    def thinned(self, least: int) -> CurveDraws:
        return replace(self, draws={n: v[:: max(len(v) // least, 1)] for n, v in self.draws.items()})

    def _z(self, time: np.ndarray | float) -> np.ndarray:
        return self.draws["rate"] * (time - self.draws["inflection"])

    def _level(self, time: np.ndarray | float) -> np.ndarray:
        draws = self.draws
        return draws.get("baseline", 0.0) + draws["height"] * self.model.progress(self._z(time), draws)

    def _median_error(self) -> np.ndarray:
        """The running median is uncertain by one reading's error."""
        return self.draws["sigma"] * np.random.default_rng(0).standard_normal(len(self.draws["sigma"]))

    def predict(self, time: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
        """The curve for each (time, draw), with noise if given a generator."""
        values = self._level(time[:, None])
        if rng is not None:
            values += self.draws["sigma"] * innovations(self.draws, values.shape, rng)
        if self.case.is_cut_short:  # the curve says nothing about a decline or a second phase
            values[time > self.case.last_fitted_time] = np.nan
        return values

    def blocks(self, time: np.ndarray, rng: np.random.Generator | None = None) -> Iterator[np.ndarray]:
        return (self.predict(time[start : start + BLOCK], rng) for start in range(0, len(time), BLOCK))

    def band(self, points: int, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """Evenly spaced times over the fitted reads, and the (median, lower, upper) curves at them."""
        time = np.linspace(self.case.time[0], self.case.last_fitted_time, points)
        return time, np.concatenate([intervals(block, level) for block in self.blocks(time)]).T

    def median(self) -> np.ndarray:
        """At each fitted read."""
        curves = np.sort(self.predict(self.case.time[self.case.fitted]), axis=1)
        return curves[:, curves.shape[1] // 2]

    def totals(self, start: float, end: float) -> dict[str, np.ndarray]:
        """The area under the curve and its rise, between two times."""
        case, draws = self.case, self.draws
        turn = float(np.clip(case.last_fitted_time, start, end)) if case.is_cut_short else end
        area = draws["height"] / draws["rate"] * self.model.area(self._z(start), self._z(turn), draws)
        area += draws.get("baseline", 0.0) * (turn - start)
        top = self._level(turn)
        if turn < end:
            later = np.concatenate([[turn], case.time[(turn < case.time) & (case.time < end)], [end]])
            level, error = np.interp(later, case.time, case.smooth), self._median_error()
            area += np.trapezoid(level, later) + error * (end - turn)
            top = top if case.turn == "declining" else level.max() + error
        return {"auc": area, "rise": top - self._level(start)}

    def loss(self) -> np.ndarray:
        """The fall from the peak to the last reads."""
        case = self.case
        peak = self._level(case.last_fitted_time) if case.turn == "declining" else case.smooth.max()
        return peak - (case.smooth[-1] + self._median_error())

    def time_to(self, threshold: float) -> np.ndarray:
        """When the curve first reaches a measured level: -inf if by the first read, inf if not by the last."""
        case, draws = self.case, self.draws
        if not np.isfinite(threshold) or (self.model.log and threshold <= 0):
            raise DataError(f"The threshold must be a level that the readings could have, not {threshold}.")
        level = np.log(threshold) if self.model.log else threshold
        share = np.clip((level - draws.get("baseline", 0.0)) / draws["height"], 0, 1)
        with np.errstate(divide="ignore"):
            crossed = draws["inflection"] + self.model.reaches(share, draws) / draws["rate"]
        later, rest = np.full(len(crossed), np.inf), slice(case.fitted_reads - 1, None)
        if case.is_cut_short:
            ceiling = np.maximum.accumulate(case.smooth[rest])
            later = np.interp(level - self._median_error(), ceiling, case.time[rest], right=np.inf)
        return np.select(
            [crossed <= case.time[0], crossed <= case.last_fitted_time], [-np.inf, crossed], later
        )

    def quantities(self) -> dict[str, np.ndarray]:
        model, case, draws = self.model, self.case, self.draws
        asymptote, rate, inflection = draws["height"], draws["rate"], draws["inflection"]
        result = {
            "height": asymptote,
            "max_slope": asymptote * rate * model.slope(0.0, draws),
            "lag": np.maximum(inflection + model.take_off(draws) / rate, min(case.time[0], 0)),
            "inflection": inflection,
            **self.totals(case.time[0], case.time[-1]),
        }
        if case.is_cut_short and case.turn == "declining":
            peak = self._level(case.last_fitted_time) - draws.get("baseline", 0.0)
            result |= {"height": peak, "loss": self.loss()}
        if model.log:
            # The steepest slope among the reads: one extrapolated beyond them could be anything.
            z = self._z(np.clip(inflection, case.time[0], case.last_fitted_time))
            result["doubling_time"] = np.log(2) / np.maximum(asymptote * rate * model.slope(z, draws), 1e-300)
        with np.errstate(over="ignore"):
            result |= {"a": asymptote, "b": np.exp(rate * inflection), "c": rate}
        others = (*model.own_priors, "baseline", "sigma", "nu", "tau")
        return result | {name: draws[name] for name in others if name in draws}


def units(time: str, response: str) -> dict[str, str]:
    return (
        dict.fromkeys(("height", "rise", "loss", "a", "baseline", "sigma"), response)
        | dict.fromkeys(("lag", "inflection", "doubling_time", "time_to_threshold", "tau"), time)
        | {"max_slope": f"{response} / {time}", "auc": f"{response} × {time}", "c": f"1 / {time}"}
    )


def _quantile(values: np.ndarray, level: float) -> float:
    rank = int(level * (len(values) - 1))
    return float(np.partition(values, rank)[rank])


def _why_no_growth(case: GrowthCase, quantities: Draws, curve: np.ndarray) -> str:
    rise, noise = _quantile(quantities["rise"], 0.5), _quantile(quantities["sigma"], 0.5)
    smooth, drift = case.smooth, 0.05 * case.signal
    if rise <= 2 * noise or _quantile(quantities["rise"], 0.1) <= noise:
        return "no growth seen"
    # Readers drift by a few per cent of a real signal; only a very clean curve counts below that.
    if rise <= drift and rise <= 20 * noise:
        return "no growth beyond 5% of the batch's signal"
    # Climbing back out of a dip below the control is not growth.
    above_start = smooth.max() - smooth[0] > rise / 2 or curve[-1] - smooth[0] > max(4 * noise, drift)
    return "" if above_start else "no growth above the first readings"


def _misfit(case: GrowthCase, curve: np.ndarray) -> tuple[bool, bool]:
    """Whether the curve misses a good part of the readings, and whether it misses enough to spoil the area."""
    time, reading, smooth, saturated = (
        v[case.fitted] for v in (case.time, case.reading, case.smooth, case.saturated)
    )
    far = max(0.3 * (smooth.max() - smooth.min()), 6 * case.noise, 0.1 * case.signal)
    missed = (np.abs(smooth - curve) > far) & ~saturated
    ignored = (np.abs(reading - curve) > far) & ~saturated
    spans = np.diff(time, prepend=time[0]) + np.diff(time, append=time[-1])
    return missed.mean() > 1 / 3, spans @ ignored > 0.3 * spans.sum()


def interpret(model: GrowthCurve, case: GrowthCase, quantities: Draws) -> Findings:
    saturated, smooth, notes = case.saturated, case.smooth, list(case.notes)
    if saturated.any():
        notes.append(f"Saturated readings, taken as lower bounds: {saturated.sum()}.")
    draws = {**quantities, "height": quantities["a"], "rate": quantities["c"]}
    curve = CurveDraws(model, case, draws).thinned(50).median()
    misses, spoils_area = _misfit(case, curve)
    open_ended: dict[str, str] = {}

    def withhold(reason: str, *names: str) -> None:
        open_ended.update({name: reason for name in names if name in quantities and name not in open_ended})

    if misses and smooth.max() - smooth[0] > smooth[0] - smooth.min():
        withhold("the fitted curve misses the readings", *quantities)
        notes.append("The curve cannot follow these readings. Check that the priors suit their units.")
        return Findings({"shape": case.turn or "sigmoid"}, open_ended, notes)
    if reason := _why_no_growth(case, quantities, curve):
        withhold(reason, "height", "a", "loss", *TIMING, *model.own_priors)
        if smooth[0] - smooth.min() > max(0.1 * case.signal, 4 * case.noise):
            withhold("the readings fall, which the curve cannot follow", "auc", "baseline")
        return Findings({"shape": "no growth"}, open_ended, notes)
    if spoils_area:
        withhold("readings that the curve does not follow span much of the run", "auc")

    time, rate, inflection = case.time[case.fitted], draws["rate"], draws["inflection"]
    levelled = _quantile(model.progress(rate * (time[-1] - inflection), quantities), 0.5) >= PLATEAU
    shape = case.turn or ("sigmoid" if levelled else "still rising")

    if shape == "declining" and case.is_cut_short:
        notes.append(f"Fitted up to time {time[-1]:.4g}, where it starts to fall; height is the peak.")
        if not levelled:
            withhold("it falls before reaching a plateau", "a")
    elif shape == "two phases" and case.is_cut_short:
        notes.append(f"Lag, slope and inflection describe the first phase, up to time {time[-1]:.4g}.")
        withhold("it grows again after a first plateau", "height", *(() if levelled else ("a",)))
    elif not levelled:
        withhold("no plateau by the last read", "height", "a")
    if saturated.any() and _quantile(quantities["a"], 0.975) > 1.5 * _quantile(quantities["a"], 0.025):
        withhold("the reader saturates below the plateau", "height", "a")

    if _quantile(inflection, 0.75) > time[-1]:
        withhold("still speeding up at the last read", *TIMING)
    if case.measured is not None and case.measured[0, 0] < time[0]:
        withhold("the first readings are too near zero", "lag", "height", "a", "baseline", "auc", "rise")
    if _quantile(inflection + model.take_off(quantities) / rate, 0.5) <= time[0]:
        withhold("no lag seen", "lag")
    if _quantile(inflection, 0.5) < time[0]:
        withhold("already slowing at the first read", "max_slope", "inflection")
    before, after = (np.searchsorted(time, inflection + model.reaches(s, quantities) / rate) for s in RISE)
    if (after > before).mean() < 0.5:
        withhold("the whole rise falls between two reads", "max_slope", "doubling_time", "b", "c")
    if not np.isfinite(quantities["b"]).all():
        withhold("too large to write, since time zero is long before the growth", "b")
    return Findings({"shape": shape}, open_ended, notes)
