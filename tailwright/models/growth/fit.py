"""What fits of growth curves add to `Fit` and `Batch`."""

import numpy as np
import pandas as pd

from tailwright.errors import DataError
from tailwright.fitting.batch import Batch
from tailwright.fitting.compare import clearly_worse, compare
from tailwright.fitting.posterior import DEFAULT_LEVEL, intervals
from tailwright.fitting.result import INTERVAL_COLUMNS, Fit
from tailwright.models.growth import answers
from tailwright.models.growth.case import GrowthCase
from tailwright.models.growth.curve import GrowthCurve
from tailwright.models.growth.outline import GROWING
from tailwright.models.growth.strict_draws import CurveDraws
from tailwright.reports.numbers import probability, rounded

MAX_POINTS = 100_000
CURVE_DRAWS = 1000


class GrowthFit(Fit[GrowthCurve, GrowthCase]):
    """The fit of one growth curve."""

    @property
    def curve_draws(self) -> CurveDraws:
        return self.model.curve_draws(self.case, self.variables)

    @property
    def median_curve(self) -> np.ndarray:
        """At each fitted read, on the fitted scale."""
        kept = self.posterior.findings.arrays
        return kept["median"] if kept else self.curve_draws.median()

    def band(
        self, points: int = answers.BAND_POINTS, level: float = DEFAULT_LEVEL, draws: int = CURVE_DRAWS
    ) -> tuple[np.ndarray, np.ndarray]:
        """Evenly spaced times, and the (median, lower, upper) curves on the fitted scale, from at least `draws`."""
        kept = self.posterior.findings.arrays
        if kept and (points, level) == (answers.BAND_POINTS, DEFAULT_LEVEL):
            return np.linspace(self.case.time[0], self.case.last_fitted_time, points), kept["band"]
        return self.curve_draws.thinned(draws).band(points, level)

    @property
    def noise(self) -> float:
        """The posterior median of sigma."""
        return self.posterior.estimates[self.posterior.quantities.index("sigma"), 0]

    @property
    def shape(self) -> str | None:
        """The curve's shape, such as "sigmoid", "two phases" or "no growth". It is None if the fit failed."""
        return self.labels.get("shape")

    @property
    def grew(self) -> bool:
        """Whether the fit is reliable and its shape is one of growth."""
        return self.shape in GROWING

    @property
    def measured(self) -> np.ndarray:
        """The times and the readings, as they were before any logarithm."""
        case = self.case
        return np.array([case.time, case.reading]) if case.measured is None else case.measured

    @property
    def empirical_auc(self) -> float:
        """The area under the readings themselves, wild ones included, by the trapezoid rule."""
        return self.measured_area(*self.measured[0, [0, -1]])

    def measured_area(self, start: float, end: float) -> float:
        time, reading = self.measured
        distinct, places = np.unique(time, return_inverse=True)
        within = np.unique(np.clip([start, *distinct, end], start, end))
        means = np.bincount(places, reading) / np.bincount(places)
        return float(np.trapezoid(np.interp(within, distinct, means), within))

    @property
    def area_unit(self) -> str:
        return answers.units(self.units["lag"], self.model.response, "")["auc"]

    def curve(self, points: int = answers.BAND_POINTS, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Tabulate the fitted line and its band on the measured scale.

        Args:
            points: The number of evenly spaced times, which span the fitted reads.
            level: The probability that each interval holds.

        Returns:
            The times, each with its `estimate`, `lower`, `upper` and `unit`.
        """
        self.require_reliable()
        return pd.DataFrame(self._curve(points, level))

    def _curve(self, points: int, level: float) -> dict[str, np.ndarray]:
        if not 2 <= points <= MAX_POINTS:
            raise ValueError(f"points must be from 2 to {MAX_POINTS:,}, not {points}.")
        time, band = self.band(points, level)
        columns = dict(zip(INTERVAL_COLUMNS, np.exp(band) if self.model.log else band, strict=True))
        return {self.model.time: time, **columns, "unit": np.full(points, self.model.response, object)}

    @property
    def why_no_curve(self) -> str:
        """The reason, if the fitted line does not describe the readings."""
        if not self.reliable:
            return "the fit failed its checks"
        return self.undetermined.get("sigma", "")  # withheld only when everything is

    def time_to(self, threshold: float, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Find when the curve, baseline included, first reaches a reading, as for a shelf life.

        Args:
            threshold: The reading, in the units of the response column.
            level: The probability that each interval holds.

        Returns:
            One row, with the time, its interval and `p_reached`, the probability of reaching the threshold
            within the run. A limit that lies outside the run is NaN, and a `note` then gives the bound.
        """
        return pd.DataFrame(self._time_to(threshold, level))

    def _time_to(self, threshold: float, level: float) -> dict[str, np.ndarray]:
        times = self.curve_draws.time_to(threshold)
        numbers, reached = intervals(times[None], level)[0], float((times < np.inf).mean())
        first, last = self.case.time[[0, -1]]
        if reason := self.why_no_curve:
            numbers[:], reached, note = np.nan, np.nan, f"not determined: {reason}"
        elif numbers[2] == np.inf and numbers[1] > -np.inf:
            numbers[1] = min(numbers[1], last)
            note = f"more than {rounded(numbers[1])}: reached by the last read with probability {probability(reached)}"
        elif numbers[1] == -np.inf and numbers[2] < np.inf:
            numbers[2] = max(numbers[2], first)
            state = "already" if numbers[0] == -np.inf else "may be"
            note = f"at most {rounded(numbers[2])}: {state} there at the first read"
        else:
            note = "" if np.isfinite(numbers).all() else "not determined: the curve stays close to this level"
        return _one_row(
            quantity="time_to_threshold",
            **dict(zip(INTERVAL_COLUMNS, np.where(np.isfinite(numbers), numbers, np.nan), strict=True)),
            p_reached=reached,
            note=note,
        )

    def _area(self) -> dict[str, np.ndarray]:
        first, last = self.measured[0, [0, -1]]
        return _one_row(
            empirical_auc=self.empirical_auc, first_read=first, last_read=last, unit=self.area_unit
        )

    def mode(self) -> pd.Series:
        """Give each quantity at the posterior mode. With normal errors and flat priors, that is least squares."""
        import pymc as pm

        self.require_reliable()
        model = self.model.build(self.case)
        peak = pm.find_MAP(
            initvals={rv.name: np.median(self.variables[rv.name]) for rv in model.free_RVs},
            model=model,
            jitter=False,
            return_inferencedata=True,
            progressbar=False,
            options={"ftol": 1e-15, "gtol": 1e-9},
        )
        # A flexible curve is still uncertain when its parameters are fixed.
        draws = {name: values.to_numpy().repeat(CURVE_DRAWS) for name, values in peak.posterior.items()}
        quantities = self.model.quantities(self.case, draws)
        return pd.Series(
            {n: np.nan if n in self.undetermined else np.median(v) for n, v in quantities.items()}
        )


class GrowthBatch(Batch[GrowthFit]):
    """The fits of many growth curves."""

    model: GrowthCurve
    most_examined = None

    def curves(self, points: int = answers.BAND_POINTS, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Tabulate every reliable fit's line and its band on the measured scale.

        Args:
            points: The number of evenly spaced times for each curve.
            level: The probability that each interval holds.

        Returns:
            The key columns, and then those of one fit's `curve`.
        """
        return self._stack(lambda fit: None if fit.why_no_curve else fit._curve(points, level))

    def time_to(self, threshold: float, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Find when each curve first reaches a reading.

        Args:
            threshold: The reading, in the units of the response column.
            level: The probability that each interval holds.

        Returns:
            The key columns, and then those of one fit's `time_to`.
        """
        return self._stack(lambda fit: fit._time_to(threshold, level))

    def areas(self) -> pd.DataFrame:
        """Tabulate the area under each curve's readings, `empirical_auc`, with the times that it spans."""
        return self._stack(GrowthFit._area)

    def compare(self, *others: GrowthBatch, criterion: str = "dic") -> pd.DataFrame:
        """Rank this batch's kind of curve against others for each well, as `tw.compare` would.

        Args:
            *others: Batches of the same wells that were fitted with other curves.
            criterion: "dic", "waic" or "loo".

        Returns:
            A row for each well and `model`, whose `verdict` is "best", "tied" or "worse".
        """
        batches = {batch.model.kind: batch for batch in (self, *others)}
        if len(batches) <= max(len(others), 1):
            raise ValueError("Give batches fitted with other curves, as in gompertz.compare(logistic).")
        if any(set(other) != set(self) or other.model.log != self.model.log for other in others):
            raise DataError("The batches must hold the same wells, fitted on the same scale.")

        def rank(fit: GrowthFit) -> dict[str, np.ndarray] | None:
            rivals = {name: batch.results[fit.key] for name, batch in batches.items()}
            sound = {
                name: rival for name, rival in rivals.items() if isinstance(rival, Fit) and rival.reliable
            }
            if len(sound) < len(rivals):
                return None
            table = compare(sound, criterion)
            worse = clearly_worse(table, fit.case.fitted_reads)
            verdict = np.where(worse, "worse", "best" if worse[1:].all() else "tied")
            columns = {name: table[name].to_numpy() for name in table}
            return {"model": table.index.to_numpy(), **columns, "verdict": verdict}

        return self._stack(rank)


def _one_row(**cells: object) -> dict[str, np.ndarray]:
    return {name: np.array([value]) for name, value in cells.items()}
