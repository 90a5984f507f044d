"""When each reading was taken, as the model counts it, and which inflows and outflows belong together."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tailwright.data.lab.dates import Dates, read_duration
from tailwright.errors import DataError, Option

if TYPE_CHECKING:
    from tailwright.models.river.model import River


def travel_time(model: River, dates: Dates | None) -> float:
    travel, has_unit = read_duration(model.travel_time)
    if has_unit and not (dates and dates.unit):
        raise DataError(
            t"{model.time!r} holds plain numbers, so give {Option('travel_time')} as a number in their unit."
        )
    return travel


def occasions(readings: pd.DataFrame, model: River, travel: float) -> np.ndarray:
    """The time at which each reading's water passed the inflow or, with no times, a number for its pair."""
    if model.time is None:
        if model.event:
            codes = readings["event"].cat.codes.to_numpy()
            if (codes[readings["value"].notna()] < 0).any():
                raise DataError(f"With no times, every result needs its {model.event!r}.")
            return codes.astype(float)
        # Rows are numbered by what they hold, so that their order changes nothing.
        held = readings.pivot(index="row", columns="outflow", values=["value", "censor"])
        order = held.index[np.lexsort(held.to_numpy(float).T)]
        return order.get_indexer(readings["row"]).astype(float)
    time = readings["time"] - travel * readings["outflow"]
    if model.event:
        by_event = time.groupby(readings["event"], observed=True)
        spans, starts = by_event.max() - by_event.min(), by_event.min().dropna()
        if len(starts) > 2 and spans.max() > 10 * typical_gap(starts.to_numpy()):
            raise DataError(
                f"{model.event} {spans.idxmax()} lasts far longer than the time between events. "
                "Check its dates, and that no label is used twice."
            )
        time = by_event.transform("min").fillna(time)
    # Subtracting a travel time must not leave a pair a rounding error apart.
    step = 2.0 ** np.floor(np.log2(1e-9 * (time.max() - time.min()) or 1e-9))
    return ((time / step).round() * step).to_numpy()


def typical_gap(*series: np.ndarray) -> float:
    """The median time between successive samples within each series."""
    gaps = np.concatenate([np.diff(np.unique(time)) for time in series])
    return float(np.median(gaps)) if len(gaps) else 1.0


def nearest(times: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Positions in a sorted array."""
    return np.searchsorted((among[1:] + among[:-1]) / 2, times)


def pair_up(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Positions in two sorted arrays of distinct times that are each other's nearest, within a quarter of a gap."""
    if not (len(first) and len(second)):
        return np.zeros(0, int), np.zeros(0, int)
    partner, own = nearest(first, second), np.arange(len(first))
    close = np.abs(first - second[partner]) <= min(typical_gap(first), typical_gap(second)) / 4
    paired = close & (nearest(second, first)[partner] == own)
    return own[paired], partner[paired]


def paired_means(time: np.ndarray, outflow: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of (reading, column) values at each pair's inflow, and at its outflow."""
    sides = [pd.DataFrame(values[outflow == side]).groupby(time[outflow == side]).mean() for side in (0, 1)]
    first, second = pair_up(*(side.index.to_numpy() for side in sides))
    return sides[0].to_numpy()[first], sides[1].to_numpy()[second]
