"""What the results of redress and of the corrections for dilution both hold."""

from dataclasses import dataclass

from tailwright.analyses.checked import Checked
from tailwright.analyses.linear.posterior import Posterior
from tailwright.analyses.linear.rows import Rows


@dataclass(frozen=True, repr=False, eq=False)
class Regression(Checked):
    rows: Rows
    seed: int
    groups: int  # that the jackknife left out
    _posterior: Posterior

    @property
    def notes(self) -> list[str]:  # type: ignore[override]
        return [*self.rows.notes, *self.words.cautions(self)]
