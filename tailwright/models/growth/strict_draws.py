"""The posterior of a curve that is held to its equation, and what is read from it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from tailwright.errors import DataError
from tailwright.fitting.case import Draws
from tailwright.fitting.posterior import intervals
from tailwright.models.growth import error_process
from tailwright.models.growth.case import GrowthCase

if TYPE_CHECKING:
    from tailwright.models.growth.curve import GrowthCurve

BLOCK = 500  # times that are predicted at once
PLATEAU = 0.9  # the share of the height at which a curve has levelled off
RISE = (0.01, 0.99)  # of the height: only reads in here pin the slope down


def _mostly(holds: np.ndarray) -> bool:
    """Whether it holds in more than half of the draws."""
    return bool(2 * np.count_nonzero(holds) > len(holds))


@dataclass(frozen=True)
class CurveDraws:
    """A curve for each posterior draw, on the fitted scale.

    A fit of format 1 may have stopped at a turn, past which the running median stands in for the curve.
    """

    model: GrowthCurve
    case: GrowthCase
    draws: Draws

    def thinned(self, least: int) -> Self:
        return replace(self, draws={n: v[:: max(len(v) // least, 1)] for n, v in self.draws.items()})

    def _z(self, time: np.ndarray | float) -> np.ndarray:
        return self.draws["rate"] * (time - self.draws["inflection"])

    def _level(self, time: np.ndarray | float) -> np.ndarray:
        return self.model.sigmoid(time, self.draws)

    def _median_error(self) -> np.ndarray:
        """The running median is uncertain by one reading's error."""
        return self.draws["sigma"] * np.random.default_rng(0).standard_normal(len(self.draws["sigma"]))

    def predict(self, time: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
        """The curve for each (time, draw), with noise if given a generator."""
        values = self._level(time[:, None])
        if rng is not None:
            noise = error_process.noise_by_read(self.case.levels_at(time), self.case.floor, self.draws)
            values += noise * error_process.innovations(self.draws, values.shape, rng)
        if self.case.is_cut_short:  # the curve says nothing about a decline or a second phase
            values[time > self.case.last_fitted_time] = np.nan
        return values

    def blocks(self, time: np.ndarray, rng: np.random.Generator | None = None) -> Iterator[np.ndarray]:
        return (self.predict(time[start : start + BLOCK], rng) for start in range(0, len(time), BLOCK))

    def simulate(self, limits: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """New readings at the fitted times, between the lowest and highest that each can show."""
        curve = self.predict(self.case.time[self.case.fitted])
        fresh = error_process.innovations(self.draws, curve.shape, rng)
        return error_process.simulate(self.case, curve, limits, self.draws, fresh)

    def band(self, points: int, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """Evenly spaced times over the fitted reads, and the (median, lower, upper) curves at them."""
        time = np.linspace(self.case.time[0], self.case.last_fitted_time, points)
        return time, np.concatenate([intervals(block, level) for block in self.blocks(time)]).T

    def median(self) -> np.ndarray:
        """At each fitted read."""
        curves = np.sort(self.thinned(100).predict(self.case.time[self.case.fitted]), axis=1)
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
        if not np.isfinite(threshold) or (self.model.log and threshold <= 0):
            raise DataError(f"The threshold must be a level that the readings could have, not {threshold}.")
        return self._time_to(np.log(threshold) if self.model.log else threshold)

    def _time_to(self, level: float) -> np.ndarray:
        case, draws = self.case, self.draws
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
        """Those that describe the curve."""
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
        return result | {name: draws[name] for name in draws.keys() & {"baseline"}}

    def steepest_in_run(self) -> np.ndarray:
        """The steepest slope among the reads: one extrapolated beyond them could be anything."""
        draws = self.draws
        z = self._z(np.clip(draws["inflection"], self.case.time[0], self.case.last_fitted_time))
        return draws["height"] * draws["rate"] * self.model.slope(z, draws)

    @property
    def shape(self) -> str:
        """If the curve grew."""
        return self.case.turn or ("sigmoid" if self.has_levelled else "still rising")

    @cached_property
    def has_levelled(self) -> bool:
        return _mostly(self.model.progress(self._z(self.case.last_fitted_time), self.draws) >= PLATEAU)

    @property
    def is_speeding_up(self) -> bool:
        """At the last read."""
        return float(np.mean(self.draws["inflection"] > self.case.last_fitted_time)) > 0.25

    @property
    def is_slowing_from_start(self) -> bool:
        return _mostly(self.draws["inflection"] < self.case.time[0])

    @property
    def has_lag(self) -> bool:
        draws = self.draws
        return _mostly(draws["inflection"] + self.model.take_off(draws) / draws["rate"] > self.case.time[0])

    @property
    def rises_between_reads(self) -> bool:
        draws, time = self.draws, self.case.time[self.case.fitted]
        ends = (draws["inflection"] + self.model.reaches(share, draws) / draws["rate"] for share in RISE)
        before, after = (np.searchsorted(time, end) for end in ends)
        return _mostly(after <= before)
