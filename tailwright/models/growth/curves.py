"""From a table to checked curves, and the scales that their priors are built on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tailwright.data.columns import find_column, name_rows, parse_readings, parse_times, unreadable_message
from tailwright.errors import DataError
from tailwright.models.growth.outline import MIN_READS, running_median
from tailwright.models.parts.rounding import recording_step

MAX_READS = 100_000


@dataclass(frozen=True)
class Curve:
    """Readings in time order."""

    time: np.ndarray
    reading: np.ndarray
    saturated: np.ndarray
    smooth: np.ndarray
    time_unit: str
    notes: list[str]
    positions: np.ndarray  # of each read among the curve's own rows
    labels: np.ndarray  # of each read in the user's index
    rows: int  # with those left out
    measured: Curve | None = None  # before logarithms were taken

    @property
    def extent(self) -> float:
        """The range of the readings, wild ones aside."""
        return float(self.smooth.max() - self.smooth.min() or np.ptp(self.reading))


@dataclass(frozen=True)
class BatchScale:
    signal: float
    resolution: float


def read_curves(
    frame: pd.DataFrame,
    groups: Sequence[np.ndarray],
    *,
    time: str,
    response: str,
    saturation: float | None,
    repeats_allowed: bool,
) -> list[Curve | DataError]:
    time, response = find_column(frame, time), find_column(frame, response)
    times, readings = parse_times(frame, time, groups), parse_readings(frame, response, saturation)
    saturated = readings.saturated
    if "saturated" in frame.columns:
        if not pd.api.types.is_bool_dtype(frame["saturated"]):
            raise DataError("The column 'saturated' must hold True or False. Convert or rename it.")
        saturated = saturated | frame["saturated"].to_numpy(dtype=bool, na_value=False)
    complete = ~(np.isnan(times.values) | np.isnan(readings.values))
    labels = frame.index.to_numpy()

    def read(given: np.ndarray) -> Curve | DataError:
        rows, notes = given, []
        if not complete[rows].all():
            for column, parsed in ((time, times), (response, readings)):
                if parsed.unreadable[rows].any():
                    return DataError(unreadable_message(frame, column, rows[parsed.unreadable[rows]]))
            if not complete[rows].any():
                return DataError(f"The curve is empty: no row has both {time!r} and {response!r}.")
            notes.append(f"Left out for an empty time or reading: {name_rows(frame, rows[~complete[rows]])}.")
            rows = rows[complete[rows]]
        rows = rows[np.lexsort((readings.values[rows], times.values[rows]))]
        t, y, censored = times.values[rows], readings.values[rows], saturated[rows]
        repeated = t[1:] == t[:-1]
        if repeated.any() and not repeats_allowed:
            first = t[1:][repeated][0]
            where = name_rows(frame, rows[t == first])
            return DataError(
                f"There is more than one reading at {time} = {first:g} ({where}). "
                "If they belong to different curves, name the columns that tell the curves apart; "
                'if they are replicates, use noise="independent".'
            )
        if fault := find_fault(len(t) - int(repeated.sum()), y, censored):
            return DataError(fault)
        positions = np.searchsorted(given, rows)
        return Curve(
            t, y, censored, running_median(y), times.unit, notes, positions, labels[rows], len(given)
        )

    return [read(rows) for rows in groups]


def find_fault(distinct_times: int, reading: np.ndarray, saturated: np.ndarray) -> str:
    if distinct_times < MIN_READS:
        return f"Too few reads: {distinct_times} at different times, and a curve needs {MIN_READS}."
    if len(reading) > MAX_READS:
        return f"The curve has {len(reading):,} reads and the limit is {MAX_READS:,}. Average or thin them."
    if (~saturated).sum() < 3:
        return (
            f"{saturated.sum()} of {len(reading)} readings are saturated, and a curve needs 3 that are not."
        )
    if np.ptp(reading) <= 1e-12 * np.abs(reading).max():
        return f"The curve is constant: every reading is {reading[0]:g}."
    return ""


def batch_scale(read: Sequence[Curve | DataError]) -> BatchScale:
    """The size of a strong signal, and the step to which readings were rounded."""
    if not (curves := [curve for curve in read if isinstance(curve, Curve)]):
        return BatchScale(1, 0)
    signal = float(np.quantile([curve.extent for curve in curves], 0.95))
    return BatchScale(signal, recording_step(np.concatenate([curve.reading for curve in curves])))
