"""One checked set of river readings."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from tailwright.data.lab.dates import as_stamps
from tailwright.fitting.case import Case, TableRows
from tailwright.fitting.priors import Prior
from tailwright.models.river.covariates import Covariates
from tailwright.models.river.occasions import typical_gap
from tailwright.models.river.system import Readings, System, make_system

SIDES = ("inflow", "outflow")
# No error is smaller than this share of the scale: tied results would have an unbounded likelihood.
FLOOR = 0.005


@dataclass(frozen=True, kw_only=True, eq=False)
class RiverCase(Case):
    """Arrays have an entry for each reading, in order of time and then channel."""

    rows: TableRows
    time: np.ndarray  # at which the water passed the inflow
    result: np.ndarray  # a concentration, or its limit
    censor: np.ndarray  # −1 below the limit, 1 above it, else 0
    channel: np.ndarray  # 2k for the inflow of series k, and 2k + 1 for its outflow
    design: np.ndarray  # reading, effect; zero for inflows
    covariates: Covariates
    series: list[str]  # their labels, or one empty label
    units: list[str]  # of each series
    flows: list[tuple[float, float]] | None  # each series' log ratio of total flows, with its standard error
    time_unit: str
    dated: bool
    travel: float
    notes: list[str]
    scale: float = 1.0  # of the default priors
    priors: dict[str, Prior] = field(default_factory=dict)

    @property
    def is_classic(self) -> bool:
        return "phi" in self.priors

    @cached_property
    def gap(self) -> float:
        return typical_gap(*(self.time[self.channel == c] for c in np.unique(self.channel)))

    @cached_property
    def fully_censored(self) -> np.ndarray:
        """For each channel: −1 if every result is below its limit, 1 if every one is above, else 0."""
        means = np.bincount(self.channel, self.censor) / np.bincount(self.channel)
        return np.trunc(means).astype(int)

    @cached_property
    def fitted(self) -> np.ndarray:
        """A fully censored side could lie anywhere beyond its limits, so it gives a bound and is not fitted."""
        return self.fully_censored[self.channel] == 0

    @cached_property
    def readings(self) -> Readings:
        """The fitted ones, as the graph has them."""
        return Readings.of(self.inputs)

    def system(self, draw: Mapping[str, np.ndarray], readings: Readings | None = None) -> System:
        return make_system(draw, readings or self.readings, len(self.series))

    def place(self, time: np.ndarray, channel: np.ndarray, design: np.ndarray) -> Readings:
        """Readings with no values yet. Those of one sample must be adjacent, and times must be in order."""
        elapsed = time - self.time[0]
        clock = np.round(elapsed / self.gap) if self.is_classic else elapsed
        steps = np.diff(clock, prepend=clock[:1])
        same_time = (steps == 0).astype(float)
        same_sample = same_time * (np.diff(channel, prepend=-1) == 0)
        outflow, is_new = (channel % 2).astype(float), same_sample == 0
        sample = np.cumsum(is_new, dtype=np.int32) - 1
        return Readings(channel, outflow, design, steps, same_time, same_sample, sample, channel[is_new])

    def as_given(self, time: np.ndarray) -> Any:
        """Times as dates, if the table's were."""
        return as_stamps(time) if self.dated else time
