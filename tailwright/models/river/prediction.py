"""The inflow and outflow at any time, in the user's units."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from tailwright.data.columns import as_frame
from tailwright.data.lab.dates import read_dates
from tailwright.errors import DataError
from tailwright.fitting.case import Draws
from tailwright.models.river.case import RiverCase
from tailwright.models.river.noise import new_errors
from tailwright.models.river.signal import signal_at

if TYPE_CHECKING:
    from tailwright.models.river.model import River

REPEATS = 4  # values taken from each draw's normal
BLOCK_ROWS = 10_000


def predict(
    model: River, case: RiverCase, draws: Draws, new: Any, rng: np.random.Generator | None
) -> tuple[pd.DataFrame, Iterator[np.ndarray]]:
    """A row for each time, series and side. Times are those of sampling, so an outflow's include the travel time."""
    if model.time is None:
        raise DataError(
            "This fit has no times to predict at. Its summary gives the typical inflow and outflow."
        )
    frame, channels = None if new is None else as_frame(new, model.time), 2 * len(case.series)
    times = np.unique(case.time) if frame is None else _new_times(case, frame, model.time)
    clock, channel = np.repeat(times, channels), np.tile(np.arange(channels, dtype=np.int32), len(times))
    lag = case.travel * (channel % 2)
    if frame is None:
        time, clock, design = clock, clock + lag, None
    else:
        time, repeated = clock - lag, frame.iloc[np.repeat(np.arange(len(frame)), channels)]
        design = case.covariates.design(model, repeated, time, channel // 2) * (channel % 2)[:, None]

    def block(own: slice) -> np.ndarray:
        covariates = None if design is None else design[own]
        return concentrations(model, case, draws, time[own], channel[own], covariates, rng)

    blocks = (block(slice(start, start + BLOCK_ROWS)) for start in range(0, len(time), BLOCK_ROWS))
    return pd.DataFrame(model.columns(case, clock, channel)), blocks


def concentrations(
    model: River,
    case: RiverCase,
    draws: Draws,
    time: np.ndarray,
    channel: np.ndarray,
    design: np.ndarray | None = None,
    rng: np.random.Generator | None = None,
) -> np.ndarray:
    """(row, draw) values of the latent series or, given a generator, of a new result."""
    mean, variance = (np.tile(part, REPEATS) for part in signal_at(case, draws, time, channel, design))
    # The same quantiles for every row keep a band smooth.
    scores = special.ndtri((np.random.default_rng(0).permutation(mean.shape[1]) + 0.5) / mean.shape[1])
    if rng is not None:
        for repeat in np.split(mean, REPEATS, axis=1):
            repeat += sum(new_errors(draws, channel, rng, sd) for sd in ("sigma", "sample_sd") if sd in draws)
    values = model.from_scale(mean + np.sqrt(variance) * scores)
    values[case.fully_censored[channel] != 0] = np.nan
    return values


def _new_times(case: RiverCase, frame: pd.DataFrame, column: str) -> np.ndarray:
    dates = read_dates(frame, column)
    dates.require(np.arange(len(frame)))
    if dates.dated != case.dated:
        raise DataError(
            f"Give the times to predict as {'dates' if case.dated else 'numbers'}, like the data's."
        )
    return dates.values
