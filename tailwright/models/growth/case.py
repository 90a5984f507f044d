"""One growth curve, ready to fit."""

from dataclasses import dataclass

import numpy as np

from tailwright.fitting.case import Case, TableRows
from tailwright.fitting.priors import Prior


@dataclass(frozen=True, kw_only=True, eq=False)
class GrowthCase(Case):
    """The reads are in time order, and the readings and their sizes are on the scale that is fitted."""

    rows: TableRows
    time: np.ndarray
    reading: np.ndarray
    saturated: np.ndarray
    smooth: np.ndarray  # the readings' running median
    measured: np.ndarray | None = None  # if logarithms are fitted, all the times and readings before that
    time_unit: str  # empty if the times are plain numbers
    notes: list[str]
    priors: dict[str, Prior]
    signal: float  # the size of a strong rise in the batch
    noise: float  # a rough SD of the errors
    floor: float  # the least that sigma may be
    nondetect: np.ndarray | None = None  # None if there are none
    levels: np.ndarray | None = None  # what part of the noise is proportional to, with a mean square of 1
    warp: np.ndarray | None = None  # of a flexible curve's time
    blank_error: float = 0.0  # the SD of the zero of the readings whose logarithms are fitted
    is_observed: bool = True  # if not, the readings give only the design, as for a prior's curve
    # Fits of format 1 stopped where a running median turned: "declining" or "two phases".
    turn: str = ""
    fitted_reads: int

    @property
    def censor(self) -> np.ndarray:
        """For each read, 1 if the truth is above it, −1 if below, and otherwise 0."""
        return self.saturated.astype(np.int64) - (0 if self.nondetect is None else self.nondetect)

    def levels_at(self, time: np.ndarray) -> np.ndarray:
        """As a column."""
        return np.interp(time, self.time, np.ones(len(self.time)) if self.levels is None else self.levels)[
            :, None
        ]

    @property
    def fitted(self) -> slice:
        return slice(self.fitted_reads)

    @property
    def last_fitted_time(self) -> float:
        return self.time[self.fitted_reads - 1]

    @property
    def is_cut_short(self) -> bool:
        return self.fitted_reads < len(self.time)
