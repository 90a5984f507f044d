"""Which curves can be fitted, on what scale, and the sizes that their priors are built on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import log2

import numpy as np

from tailwright.data.curves import Curve
from tailwright.errors import DataError
from tailwright.models.growth.running_median import running_median
from tailwright.models.parts.rounding import recording_step

MIN_READS, MAX_READS = 5, 100_000
CLEAR_OF_ZERO = 2  # recording steps, or typical sizes of the negative readings
# One curve, or up to a quarter of them, is out of scale if it is this many times larger than all the rest.
OUTSIZED_ONE, OUTSIZED_FEW = 20, 300


class SmoothedCurve(Curve):
    @cached_property
    def smooth(self) -> np.ndarray:
        return running_median(self.reading)

    @cached_property
    def extent(self) -> float:
        """The range of the readings, wild ones aside."""
        extent = float(self.smooth.max() - self.smooth.min() or np.ptp(self.reading))
        return extent if extent > 1e-12 * np.abs(self.reading).max() else 0.0

    def noting(self, note: str) -> SmoothedCurve:
        return replace(self, notes=[*self.notes, note])


def checked(curve: Curve) -> SmoothedCurve | DataError:
    reading, saturated = curve.reading, curve.saturated.sum()
    if (distinct := len(set(curve.time.tolist()))) < MIN_READS:
        fault = f"Too few reads: {distinct} at different times, and a curve needs {MIN_READS}."
    elif len(reading) > MAX_READS:
        fault = f"The curve has {len(reading):,} reads and the limit is {MAX_READS:,}. Average or thin them."
    elif len(reading) - saturated < 3:
        fault = f"{saturated} of {len(reading)} readings are saturated, and a curve needs 3 that are not."
    else:
        return SmoothedCurve(**vars(curve))
    return DataError(fault)


def find_outsized(curves: Sequence[SmoothedCurve]) -> dict[int, str]:
    """A note for each curve, by its place, whose readings dwarf those of the others."""
    sizes = np.array([np.abs(curve.reading).max() for curve in curves])
    order = np.argsort(-sizes)
    for count in range(max(len(curves) // 4, len(curves) > 2), 0, -1):
        rest = sizes[order[count]]
        if sizes[order[count - 1]] > (OUTSIZED_ONE if count == 1 else OUTSIZED_FEW) * rest > 0:
            return {
                int(place): f"Its readings reach {sizes[place]:.4g}, and the other curves' only {rest:.4g}. "
                "Check it for corrupt readings or another unit. It does not set the scale for the others."
                for place in order[:count]
            }
    return {}


def strong_signal(curves: Sequence[SmoothedCurve]) -> float:
    """The size of a strong rise. It is never above the second largest, so that no one curve sets it."""
    extents = np.sort([curve.extent for curve in curves])
    signal = float(np.quantile(extents, 0.95))
    return min(signal, extents[-2]) if len(extents) > 1 else signal


def resolution_of(curves: Sequence[SmoothedCurve]) -> float:
    """The step to which readings were rounded."""
    readings = np.concatenate([curve.reading for curve in curves])
    return recording_step(readings) if np.ptp(readings) > 1e-12 * np.abs(readings).max() else 0.0


def error_near_zero(curve: SmoothedCurve, resolution: float) -> float:
    """A negative reading is pure noise, and so shows how large noise is. Wild ones do not count."""
    if (curve.reading >= 0).all() and (curve.reading == curve.reading.round()).all():
        return 0.0  # counts have no blank
    negative = -curve.reading[(curve.reading < 0) & (curve.reading > -0.05 * curve.extent)]
    return max(resolution, float(negative.mean()) if len(negative) else 0.0)


def take_logs(curve: SmoothedCurve, error: float) -> SmoothedCurve:
    """The natural logarithms. If some readings are not above zero, those near it are known only to be small."""
    reading, limit = curve.reading, 0.0
    if reading.min() <= 0:
        limit = CLEAR_OF_ZERO * error or min(np.abs(reading[reading != 0]), default=1.0)
    is_measured = ~(curve.nondetect | curve.saturated)
    faint = (reading <= 0) | (is_measured & (reading < limit))
    logs = replace(curve, reading=np.log(np.where(faint, limit, reading)), nondetect=curve.nondetect | faint)
    return (
        logs.noting(f"Readings under {limit:.3g} are too near zero for a logarithm.") if faint.any() else logs
    )


@dataclass(frozen=True)
class Scales:
    """The sizes, in the user's units, that default priors are multiples of."""

    start: float
    run: float
    gap: float
    signal: float
    first_reading: float
    rise: float
    floor: float
    scatter: float  # the noise SD, if the median second difference were all noise

    @classmethod
    def of(cls, curve: SmoothedCurve, signal: float, resolution: float) -> Scales:
        """`signal` and `resolution` are those of the batch."""
        size, run = curve.extent, float(curve.time[-1] - curve.time[0])
        # In steps from the curve's own size, so that adding a curve to a stored batch leaves most others as they are.
        signal = (
            size * 2 ** max(round(4 * log2(signal / size)) / 4, 0)
            if size < signal and size
            else max(size, signal)
        )
        signal = signal or float(np.abs(curve.reading).max()) or 1.0
        return cls(
            start=float(curve.time[0]),
            run=run,
            gap=run / (len(np.unique(curve.time)) - 1),
            signal=signal,
            first_reading=float(curve.smooth[0]),
            rise=float(curve.smooth.max() - curve.smooth[0]),
            floor=min(max(resolution, 1e-4 * (size or signal)), 0.02 * signal),
            scatter=float(np.median(np.abs(np.diff(curve.reading, 2)))) / (0.6745 * np.sqrt(6)),
        )
