"""The posterior of a sigmoid with its smooth departure. Every quantity is read from that whole curve."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tailwright.fitting.case import Draws
from tailwright.models.growth import error_process, graph
from tailwright.models.growth.outline import Outline, Stretch, find_outline
from tailwright.models.growth.strict_draws import CurveDraws
from tailwright.models.growth.warp import warped

if TYPE_CHECKING:
    from tailwright.models.growth.departure import FilterInputs

EXTRA_TIMES, MOST_TIMES = 40, 500  # beside those of the reads; of the reads, at which the curve is kept
BLOCK_CELLS = 200_000
LEVELS = 40  # the steps into which a rise is cut
STRETCH = 0.2  # of the whole rise, over which a slope is taken
STILL_RISING = 0.35  # the last slope, as a share of the steepest
CLEAR = 4.0  # noise SDs that a rise or fall must exceed


class Tangent(NamedTuple):
    """The steepest stretch of a phase, for each draw."""

    slope: np.ndarray
    take_off: np.ndarray  # where it meets the level from which the phase began
    time: np.ndarray
    reaches_top: bool
    crossed: np.ndarray  # the median time at which each level is reached


@dataclass(frozen=True)
class FlexibleDraws(CurveDraws):
    """The departure is drawn at the `times`, given each draw's parameters, and joined by straight lines."""

    @cached_property
    def times(self) -> np.ndarray:
        """Those of the reads, and more that lie closest where the curve moves fastest."""
        read = np.unique(self.case.time)
        read = read[np.linspace(0, len(read) - 1, min(len(read), MOST_TIMES)).astype(int)]
        fine = np.linspace(read[0], read[-1], 500)
        assert self.case.warp is not None
        return np.union1d(
            read, np.interp(np.linspace(0, 1, EXTRA_TIMES)[1:-1], warped(self.case.warp, fine), fine)
        )

    @cached_property
    def departures(self) -> np.ndarray:
        """For each of (times, draw)."""
        from tailwright.models.growth.departure import UNREAD
        from tailwright.models.growth.departure_draws import smoothed

        reads = graph.reads_of(self.case, np.setdiff1d(self.times, self.case.time))
        if not self.case.is_observed:
            reads["censor"][:] = UNREAD
        # The same draws always give the same curves in any units, and those of two fits are independent.
        rng = np.random.default_rng(zlib.crc32(self.draws["height"][:50].argsort(kind="stable").tobytes()))
        kept, width, blocks = (
            np.searchsorted(reads["time"], self.times),
            -(-BLOCK_CELLS // len(reads["time"])),
            [],
        )
        for first in range(0, len(self.draws["height"]), width):
            _, series = self._series(
                reads, {name: own[first : first + width] for name, own in self.draws.items()}
            )
            normals = rng.standard_normal(
                ((len(series.size) + 1) // 2, len(series.censor) + 1, 5), np.float32
            )
            blocks.append(smoothed(series, normals)[kept])
        departures = np.hstack(blocks)
        if self.case.blank_error:
            # No reading can show that this well's blank is off, which matters to the logarithms of faint ones.
            measured = np.exp(self.model.sigmoid(self.times[:, None], self.draws) + departures)
            error = self.case.blank_error * rng.standard_normal(departures.shape[1])
            departures += np.arcsinh(error / np.maximum(measured, 2 * self.case.blank_error))
        return departures

    def _series(self, reads: Mapping[str, np.ndarray], draws: Draws) -> tuple[np.ndarray, FilterInputs]:
        columns = {**reads, **{name: reads[name][:, None] for name in ("time", "reading", "level", "gaps")}}
        sigmoid, series = graph.departure_series(self.model, columns, self.case.floor, draws)
        correlation = series.correlation + np.zeros(sigmoid.shape)
        size, nu = np.array([series.size, series.nu], float)
        return sigmoid, series._replace(correlation=correlation, size=size, nu=nu)

    def simulate(self, limits: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """With a new departure too."""
        from tailwright.models.growth.departure_draws import simulated

        sigmoid, series = self._series(graph.reads_of(self.case), self.draws)
        series = series._replace(residual=error_process.innovations(self.draws, sigmoid.shape, rng))
        lowest, highest = limits[..., None]
        # Adding the sigmoid back must not round a censored reading off its limit.
        residuals = simulated(series, lowest - sigmoid, highest - sigmoid)
        censored = [residuals <= lowest - sigmoid, residuals >= highest - sigmoid]
        return np.select(censored, [lowest, highest], sigmoid + residuals)

    def _level(self, time: np.ndarray | float) -> np.ndarray:
        times, within = self.times, np.clip(np.ravel(time), *self.times[[0, -1]])
        after = np.clip(np.searchsorted(times, within), 1, len(times) - 1)
        share = ((within - times[after - 1]) / (times[after] - times[after - 1]))[:, None]
        departure = (1 - share) * self.departures[after - 1] + share * self.departures[after]
        if (beyond := np.abs(np.ravel(time) - within)[:, None] / np.ptp(times)).any():
            # Outside the run, the departure wanders from its last value by up to its own size.
            wander = np.random.default_rng(0).standard_normal(departure.shape[1]) * self.draws["departure"]
            departure += wander * np.sqrt(2) * np.tanh(beyond / 2 / graph.LENGTH_SCALE)
        return super()._level(time) + (departure if np.ndim(time) else departure[0])

    def median(self) -> np.ndarray:
        return np.interp(self.case.time, self.times, self._median)

    @cached_property
    def _median(self) -> np.ndarray:
        return np.median(self.curves[:, :: max(self.curves.shape[1] // 500, 1)], axis=1)

    @cached_property
    def curves(self) -> np.ndarray:
        """For each of (times, draw). Below a detection limit, nothing is known of its course."""
        curves, case = super()._level(self.times[:, None]) + self.departures, self.case
        return curves if case.nondetect is None else np.maximum(curves, case.reading[case.nondetect].min())

    @cached_property
    def typical(self) -> np.ndarray:
        """The posterior median, less what is neither growth nor loss."""
        case, typical = self.case, self._median
        if case.saturated.any():
            unseen = typical > case.reading[case.saturated].min()
            typical = np.where(unseen, np.maximum.accumulate(typical), typical)
        # A well that dips below its control has lost nothing, and climbing back is not growth.
        return typical if self.model.on_log_scale else np.maximum(typical, min(typical[0], 0))

    @cached_property
    def outline(self) -> Outline:
        noise = float(np.quantile(self.draws["sigma"], 0.75))
        # Readers drift by a few per cent of a real signal; only a very clean curve counts below that.
        return find_outline(
            self.times, self.typical, max(CLEAR * noise, min(0.05 * self.case.signal, 30 * noise))
        )

    @cached_property
    def _phases(self) -> list[Stretch]:
        return self.outline.phases or [(0, len(self.times) - 1)]

    @cached_property
    def _tangents(self) -> list[Tangent]:
        return [self._tangent(*phase) for phase in self._phases]

    @cached_property
    def _steepest(self) -> Tangent:
        return max(self._tangents, key=lambda tangent: np.median(tangent.slope))

    def _tangent(self, first: int, last: int) -> Tangent:
        """All draws are measured between the same shares of their rise: each one's own maximum would be too high."""
        from tailwright.models.growth.departure_draws import first_crossings

        times, curves = self.times[first : last + 1], self.curves[first : last + 1]
        shares, rise = (
            np.linspace(0, 1, LEVELS + 1),
            np.maximum(curves[-1] - curves[0], 1e-3 * self.case.floor),
        )
        crossed = np.minimum(first_crossings(times, curves, curves[0] + shares[:, None] * rise), times[-1])
        whole, own = np.ptp(self.typical), self.typical[last] - self.typical[first]
        steps = round(LEVELS * (STRETCH * whole / own if own > 2 * STRETCH * whole else 0.5))
        taken = np.maximum(crossed[steps:] - crossed[:-steps], 1e-9 * np.ptp(self.times))
        # A stretch must be steep with some certainty, or one that is poorly known would often win by chance.
        logs = np.log(taken[:, :500])
        steepest = int((logs.mean(axis=1) + logs.std(axis=1) / 2).argmin())
        middles = (crossed[steps:] + crossed[:-steps]) / 2
        return Tangent(
            slope=shares[steps] * rise / taken[steepest],
            take_off=crossed[steepest] - taken[steepest] * steepest / steps,
            time=np.take_along_axis(middles, taken.argmin(axis=0)[None], 0)[0],
            reaches_top=steepest == len(taken) - 1,
            crossed=np.median(crossed[:, :200], axis=1),
        )

    def totals(self, start: float, end: float) -> dict[str, np.ndarray]:
        times = np.unique(np.clip([start, *self.times, end], start, end))
        curves = self.curves if np.array_equal(times, self.times) else self.predict(times)
        top = np.interp(times, self.times, self.typical).argmax() if self.outline.phases else -1
        return {"auc": np.trapezoid(curves, times, axis=0), "rise": curves[top] - curves[0]}

    def loss(self) -> np.ndarray:
        """The largest fall or, if the shape has none, that from the peak to the last read."""
        falls = self.outline.falls or [(int(self.typical.argmax()), -1)]
        first, last = max(falls, key=lambda fall: self.typical[fall[0]] - self.typical[fall[1]])
        return self.curves[first] - self.curves[last]

    def _time_to(self, level: float) -> np.ndarray:
        from tailwright.models.growth.departure_draws import first_crossings

        [crossed] = first_crossings(self.times, self.curves, np.full((1, self.curves.shape[1]), float(level)))
        return np.where(crossed <= self.times[0], -np.inf, crossed)

    def quantities(self) -> dict[str, np.ndarray]:
        baseline = self.curves[self._phases[0][0]]
        top = max((last for _, last in self._phases), key=self.typical.__getitem__)
        result = {
            "height": self.curves[top] - baseline,
            "max_slope": self._steepest.slope,
            "lag": np.maximum(self._tangents[0].take_off, min(self.times[0], 0)),
            "inflection": self._steepest.time,
            **self.totals(*self.times[[0, -1]]),
        }
        if self.outline.falls:
            result["loss"] = self.loss()
        return result | ({"baseline": baseline} if self.model.baseline else {})

    def steepest_in_run(self) -> np.ndarray:
        return self._steepest.slope

    @property
    def shape(self) -> str:
        shape = self.outline.shape
        return "still rising" if shape == "sigmoid" and not self.has_levelled else shape

    @cached_property
    def has_levelled(self) -> bool:
        """Whether the highest level is behind it."""
        span = 0.05 * np.ptp(self.times)
        before, last = np.interp([self.times[-1] - span, self.times[-1]], self.times, self.typical)
        is_climbing = last - before > STILL_RISING * span * np.median(self._steepest.slope)
        return not (is_climbing and last == self.typical.max())

    @property
    def is_speeding_up(self) -> bool:
        return (
            len(self._phases) == 1
            and self._steepest.reaches_top
            and not self.has_levelled
            and super().is_speeding_up
        )

    @property
    def is_slowing_from_start(self) -> bool:
        """Never said of this curve, whose slope is the steepest within the run."""
        return False

    @property
    def has_lag(self) -> bool:
        first, second = np.unique(self.case.time)[:2]
        take_off = self._tangents[0].take_off
        return (
            np.median(take_off) > (first + second) / 2
            or np.quantile(take_off, 0.025) > (3 * first + second) / 4
        )

    @property
    def rises_between_reads(self) -> bool:
        before, after = np.searchsorted(self.case.time, self._steepest.crossed[[1, -2]])
        return before == after
