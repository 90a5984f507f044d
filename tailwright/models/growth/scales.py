"""Which curves can be fitted, on what scale, and the sizes that their priors are built on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import log2

import numpy as np

from tailwright.data.columns.curves import Curve
from tailwright.errors import DataError
from tailwright.models.growth.outline import MIN_READS, running_median
from tailwright.models.parts.rounding import recording_step

MAX_READS = 100_000
CLEAR_OF_ZERO = 5  # recording steps, or typical sizes of the negative readings


class SmoothedCurve(Curve):
    @cached_property
    def smooth(self) -> np.ndarray:
        return running_median(self.reading)

    @cached_property
    def extent(self) -> float:
        """The range of the readings, wild ones aside."""
        return float(self.smooth.max() - self.smooth.min() or np.ptp(self.reading))


def checked(curve: Curve, preface: str = "") -> SmoothedCurve | DataError:
    reading, saturated = curve.reading, curve.saturated.sum()
    if (distinct := len(set(curve.time.tolist()))) < MIN_READS:
        fault = f"Too few reads: {distinct} at different times, and a curve needs {MIN_READS}."
    elif len(reading) > MAX_READS:
        fault = f"The curve has {len(reading):,} reads and the limit is {MAX_READS:,}. Average or thin them."
    elif len(reading) - saturated < 3:
        fault = f"{saturated} of {len(reading)} readings are saturated, and a curve needs 3 that are not."
    elif np.ptp(reading) <= 1e-12 * np.abs(reading).max():
        fault = f"The curve is constant: every reading is {reading[0]:g}."
    else:
        return SmoothedCurve(**vars(curve))
    return DataError(preface + fault)


def batch_scale(read: Sequence[SmoothedCurve | DataError]) -> tuple[float, float]:
    """The size of a strong signal, and the step to which readings were rounded."""
    if not (curves := [curve for curve in read if isinstance(curve, Curve)]):
        return 1, 0
    signal = float(np.quantile([curve.extent for curve in curves], 0.95))
    return signal, recording_step(np.concatenate([curve.reading for curve in curves]))


def take_logs(curve: SmoothedCurve, resolution: float) -> SmoothedCurve | DataError:
    """The natural logarithms of the readings that stand clear of zero. The others would allow any rate."""
    # A negative reading is pure noise, and so shows how large noise is. Wild ones do not count.
    negative = curve.reading[(curve.reading < 0) & (curve.reading > -0.05 * curve.extent)]
    limit = CLEAR_OF_ZERO * max(resolution, -float(negative.mean()) if len(negative) else 0.0)
    kept = curve.reading > limit
    # A faint reading that noise lifted over the limit goes with its neighbours.
    faint = np.flatnonzero(curve.smooth[: curve.smooth.argmax() + 1] <= limit)
    kept[: faint.max(initial=-1) + 1] = False
    note = f"Left out of the log-scale fit, as too near zero (about {limit:.3g} or less): {(~kept).sum():,} readings."
    logs = replace(
        curve,
        time=curve.time[kept],
        reading=np.log(curve.reading[kept]),
        saturated=curve.saturated[kept],
        positions=curve.positions[kept],
        notes=curve.notes if kept.all() else [*curve.notes, note],
    )
    return checked(logs, f"{note} ")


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

    @classmethod
    def of(cls, curve: SmoothedCurve, signal: float, resolution: float) -> Scales:
        """`signal` and `resolution` are those of the batch."""
        size, run = curve.extent, float(curve.time[-1] - curve.time[0])
        # In steps from the curve's own size, so that adding a curve to a stored batch leaves most others as they are.
        signal = size * 2 ** max(round(4 * log2(signal / size)) / 4, 0) if size else signal
        return cls(
            start=float(curve.time[0]),
            run=run,
            gap=run / (len(curve.time) - 1),
            signal=signal,
            first_reading=float(curve.smooth[0]),
            rise=float(curve.smooth.max() - curve.smooth[0]),
            floor=min(max(resolution, 1e-4 * size), 0.02 * signal),
        )
