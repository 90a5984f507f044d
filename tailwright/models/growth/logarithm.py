"""Readings of biomass on the log scale, where those near zero would make any rate possible."""

from dataclasses import replace

import numpy as np

from tailwright.errors import DataError
from tailwright.models.growth.curves import Curve, find_fault
from tailwright.models.growth.outline import running_median

CLEAR = 5  # recording steps, or typical sizes of the negative readings


def take_logs(curve: Curve, resolution: float) -> Curve | DataError:
    """The natural logarithms of the readings that stand clear of zero."""
    negative = curve.reading[curve.reading < 0]
    # A negative reading is pure noise, and so shows how large noise is. Wild ones do not count.
    negative = negative[negative > -0.05 * curve.extent]
    limit = CLEAR * max(resolution, -float(negative.mean()) if len(negative) else 0.0)
    kept = curve.reading > limit
    # A faint reading that noise lifted over the limit goes with its neighbours.
    faint = np.flatnonzero(curve.smooth[: curve.smooth.argmax() + 1] <= limit)
    kept[: faint.max(initial=-1) + 1] = False
    note = f"Left out of the log-scale fit, as too near zero (about {limit:.3g} or less): {(~kept).sum():,} readings."
    time, reading, saturated = curve.time[kept], np.log(curve.reading[kept]), curve.saturated[kept]
    if fault := find_fault(len(np.unique(time)), reading, saturated):
        return DataError(f"{note} {fault}")
    return replace(
        curve,
        time=time,
        reading=reading,
        saturated=saturated,
        smooth=running_median(reading),
        notes=curve.notes if kept.all() else [*curve.notes, note],
        positions=curve.positions[kept],
        labels=curve.labels[kept],
        measured=curve,
    )
