"""The inflow and outflow at any time, in the user's units."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from tailwright.data.columns import as_frame, find_column, name_rows
from tailwright.data.lab.dates import as_stamps, read_dates
from tailwright.errors import DataError
from tailwright.fitting.case import Draws
from tailwright.fitting.case import UntypedCase as Case
from tailwright.models.river.answers import SIDES
from tailwright.models.river.covariates import raw_matrix
from tailwright.models.river.occasions import nearest
from tailwright.models.river.signal import signal_at
from tailwright.models.river.simulation import errors

if TYPE_CHECKING:
    from tailwright.models.river.model import River

REPEATS = 4  # values taken from each draw's normal
BLOCK_ROWS = 10_000


def predict(
    model: River, case: Case, draws: Draws, new: Any, rng: np.random.Generator | None
) -> tuple[pd.DataFrame, Iterator[np.ndarray]]:
    """A row for each time, series and side. Times are those of sampling, so an outflow's include the travel time."""
    if model.time is None:
        raise DataError(
            "This fit has no times to predict at. Its summary gives the typical inflow and outflow."
        )
    facts, channels = case.facts, 2 * len(case.facts["series"])
    frame = None if new is None else as_frame(new, model.time)
    times = np.unique(case.observed["time"]) if frame is None else _new_times(model, case, frame)
    clock, channel = np.repeat(times, channels), np.tile(np.arange(channels, dtype=np.int32), len(times))
    lag = facts["travel"] * (channel % 2)
    if frame is None:
        time, clock = clock, clock + lag
        design = nearest_design(case, time, channel)
    else:
        time = clock - lag
        raw, _ = raw_matrix(
            model, frame.iloc[np.repeat(np.arange(len(frame)), channels)], time, facts["design"]["memory"]
        )
        design = (
            (raw - np.array(facts["design"]["centres"])[channel // 2])
            / facts["design"]["scales"]
            * (channel % 2)[:, None]
        )
    rows = pd.DataFrame({model.time: as_stamps(clock) if facts["dated"] else clock})
    if model.series:
        rows[model.series] = np.array(facts["series"])[channel // 2]
    rows["side"] = np.array(SIDES)[channel % 2]
    blocks = (slice(start, start + BLOCK_ROWS) for start in range(0, len(time), BLOCK_ROWS))
    return rows, (concentrations(model, case, draws, time[b], channel[b], design[b], rng) for b in blocks)


def concentrations(
    model: River,
    case: Case,
    draws: Draws,
    time: np.ndarray,
    channel: np.ndarray,
    design: np.ndarray,
    rng: np.random.Generator | None = None,
) -> np.ndarray:
    """(row, draw) values of the latent series or, given a generator, of a new result."""
    mean, variance = (np.tile(part, REPEATS) for part in signal_at(model, case, draws, time, channel, design))
    # The same quantiles for every row keep a band smooth.
    scores = special.ndtri((np.random.default_rng(0).permutation(mean.shape[1]) + 0.5) / mean.shape[1])
    if rng is not None:
        for repeat in np.split(mean, REPEATS, axis=1):
            repeat += errors(draws, channel, rng) + (
                errors(draws, channel, rng, True) if "sample_sd" in draws else 0
            )
    values = model.from_scale(mean + np.sqrt(variance) * scores)
    values[np.array(case.facts["beyond"])[channel] != 0] = np.nan
    return values


def nearest_design(case: Case, time: np.ndarray, channel: np.ndarray) -> np.ndarray:
    """The covariates of the sample that is nearest in time."""
    design = np.zeros((len(time), case.observed["design"].shape[1]))
    for c in np.unique(channel):
        known = case.observed["channel"] == c
        design[channel == c] = case.observed["design"][known][
            nearest(time[channel == c], case.observed["time"][known])
        ]
    return design


def _new_times(model: River, case: Case, frame: pd.DataFrame) -> np.ndarray:
    dates = read_dates(frame, find_column(frame, str(model.time)))
    if (bad := np.isnan(dates.values)).any():
        raise DataError(f"There is no time that can be read at {name_rows(frame, np.flatnonzero(bad))}.")
    if dates.dated != case.facts["dated"]:
        raise DataError(
            f"Give the times to predict as {'dates' if case.facts['dated'] else 'numbers'}, like the data's."
        )
    return dates.values
