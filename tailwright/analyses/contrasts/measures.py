"""One number and its uncertainty for each well or plate, or a bound, or the reason that it has neither."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailwright.analyses.contrasts.cells import Wells, valued
from tailwright.analyses.contrasts.design import Condition, Design
from tailwright.models.growth.terms import Term
from tailwright.naming import join_words

ARM = 1.96  # of a 95% interval, in SDs: a measure of spread that a long tail does not inflate
NO_GROWTH = "no growth"


class Measurement(NamedTuple):
    value: float = np.nan
    variance: float = np.nan
    reason: str = ""  # why there is no value
    side: int = 0  # 1 if the value is a lower bound, and -1 if it is an upper one
    below: float = np.nan  # the arms of a fitted curve's 95% interval
    above: float = np.nan
    flagged: bool = False  # whether the curve is a misfit
    rise: float = np.nan  # with "grew": by how much, as an eye would judge it

    @classmethod
    def within(cls, estimate: float, lower: float, upper: float) -> Measurement:
        """From a 95% interval. One that is open at one end is a bound."""
        if np.isfinite([estimate, lower, upper]).all():
            variance = ((upper - lower) / (2 * ARM)) ** 2
            return cls(estimate, variance, below=estimate - lower, above=upper - estimate)
        if np.isfinite(lower) != np.isfinite(upper):
            return cls(lower, 0.0, side=1) if np.isfinite(lower) else cls(upper, 0.0, side=-1)
        return cls(reason="too uncertain")


@dataclass(frozen=True)
class Measure:
    """One quantity, for every row of a design."""

    design: Design
    term: Term
    measurements: Sequence[Measurement]
    notes: Sequence[str] = ()
    destructive: bool = False  # each reading is of a pack of its own, so one curve holds its own replicates
    threshold: float | None = None  # the level that a time is to

    @property
    def binary(self) -> bool:
        return self.term.name == "grew"

    @cached_property
    def wells(self) -> dict[Condition, Wells]:
        """Sorted, so that no result depends on the order of the rows."""
        table = self.design.table.join(pd.DataFrame(self.measurements))
        table = table.sort_values(["unit", "substrate", "value", "variance"])
        ranks, records = table.index.argsort(), table.to_records(index=False)
        return {condition: records[np.sort(ranks[rows])] for condition, rows in self.design.wells.items()}

    @cached_property
    def plate_count(self) -> int:
        return len({plate for wells in self.wells.values() for plate in wells["plate"]})


def cautions_on(wells: Wells) -> list[str]:
    """What a reader must know of a result that rests on these wells."""
    used, cautions = valued(wells), []
    if flagged := sorted(used["well"][used["flagged"]]):
        named = join_words(flagged, most=3)
        cautions.append(
            f"It rests on curves that are flagged as misfits: {len(flagged):,} of {len(used):,} ({named})."
        )
    if flat := np.count_nonzero(wells["reason"] == NO_GROWTH):
        cautions.append(f"It describes only the wells that grew: {len(wells) - flat:,} of {len(wells):,}.")
    return cautions
