"""A river's sampling plan, carried on for longer or filled in more densely."""

from dataclasses import replace

import numpy as np

from tailwright.errors import DataError
from tailwright.fitting.case import TableRows
from tailwright.models.parts.formulas.dates import DAYS_IN_A_YEAR
from tailwright.models.river.case import RiverCase
from tailwright.models.river.model import River
from tailwright.models.river.table import MAX_READINGS


def enlarged(model: River, case: RiverCase, times: float, more: str) -> RiverCase:
    """Each added occasion is like a present one in its sides, replicates, limits and covariates."""
    if more not in ("dates", "frequency"):
        raise ValueError(f'For a river, more must be "dates" or "frequency", not {more!r}.')
    if more == "frequency" and (model.time is None or case.is_classic):
        raise DataError('This model has no time between its samples to fill in. Give more="dates".')
    if times * len(case.time) > MAX_READINGS:
        raise DataError(
            f"That makes {times * len(case.time):,.0f} readings, and the limit is {MAX_READINGS:,}."
        )
    occasions, starts, sizes = np.unique(case.time, return_index=True, return_counts=True)
    added = max(round((times - 1) * len(occasions)), 1)
    like, delays = (
        _later(model, case, occasions, added) if more == "dates" else _between(case, occasions, added)
    )
    copied = [np.arange(start, start + size) for start, size in zip(starts[like], sizes[like], strict=True)]
    readings = np.concatenate([np.arange(len(case.time)), *copied])
    delay = np.concatenate([np.zeros(len(case.time)), np.repeat(delays, sizes[like])])
    order = np.lexsort([case.channel[readings], case.time[readings] + delay])
    readings, delay = readings[order], delay[order]
    channel, design = case.channel[readings], case.design[readings]
    for trend in (own for own in case.covariates.comparisons if own.years):
        first, last = (case.covariates.settings[setting.name] for setting in trend.settings)
        design += (channel % 2 * delay / DAYS_IN_A_YEAR / trend.years)[:, None] * (last - first)[channel // 2]
    numbers = np.arange(len(readings))
    return replace(
        case,
        rows=TableRows.of(len(numbers), numbers, numbers),
        time=case.time[readings] + delay,
        result=case.result[readings],
        censor=case.censor[readings],
        channel=channel,
        design=design,
    )


def _later(model: River, case: RiverCase, occasions: np.ndarray, added: int) -> tuple[np.ndarray, np.ndarray]:
    """The occasions to copy, and how much later. A period that is over gets no more samples."""
    periods = [own.last_period for own in case.covariates.comparisons if own.last_period is not None]
    pool = np.flatnonzero(occasions >= max(periods, default=occasions[0]))
    span = np.ptp(occasions[pool]) + case.gap
    if model.season:  # a copy must fall in the same season
        span = DAYS_IN_A_YEAR * np.ceil(span / DAYS_IN_A_YEAR)
    rounds, place = np.divmod(np.arange(added), len(pool))
    return pool[place], (rounds + 1) * span


def _between(case: RiverCase, occasions: np.ndarray, added: int) -> tuple[np.ndarray, np.ndarray]:
    like = np.arange(added) * len(occasions) // added
    place = np.arange(added) - np.searchsorted(like, like) + 1
    gaps = np.diff(occasions, append=occasions[-1] + case.gap)
    return like, gaps[like] * place / (np.bincount(like)[like] + 1)
