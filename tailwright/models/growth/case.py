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
    turn: str  # "declining", "two phases" or ""
    fitted_reads: int  # those up to any turn

    @property
    def fitted(self) -> slice:
        return slice(self.fitted_reads)

    @property
    def last_fitted_time(self) -> float:
        return self.time[self.fitted_reads - 1]

    @property
    def is_cut_short(self) -> bool:
        return self.fitted_reads < len(self.time)
