"""Each condition's mean of one quantity, with the variation between replicates learnt from all conditions."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from tailwright.analyses.contrasts import means
from tailwright.analyses.contrasts.cells import CellMeans, Wells, cell_means, usable_substrates, valued
from tailwright.analyses.contrasts.design import Condition
from tailwright.analyses.contrasts.means import Bracket
from tailwright.analyses.contrasts.measures import NO_GROWTH, Measure, cautions_on
from tailwright.analyses.contrasts.of_curves import NEVER_NEGATIVE
from tailwright.naming import counted, plural
from tailwright.seeds import generator_for

DRAWS = 6000


@dataclass(frozen=True)
class ConditionMean:
    bracket: Bracket | None = None  # None if there is no interval
    replicates: np.ndarray = field(default_factory=lambda: np.empty(0))  # each unit's own mean
    notes: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)  # which go with the answer wherever it is given
    unreplicated: bool = False  # whether that is why there is no interval
    is_flagged: bool = False  # whether it rests on a curve that is a misfit

    def numbers(self, level: float) -> tuple[float, float, float]:
        if self.bracket:
            return self.bracket.numbers(level)
        return float(self.replicates.mean()) if self.unreplicated else np.nan, np.nan, np.nan


def condition_means(measure: Measure, seed: int) -> dict[Condition, ConditionMean]:
    design, rng = measure.design, generator_for(seed, ("conditions", measure.term.name))
    found: dict[Condition, ConditionMean] = {}
    groups: dict[Condition, CellMeans] = {}
    for condition, wells in measure.wells.items():
        found[condition], cells = _gather(wells, design.across)
        if cells is None:
            continue
        if measure.binary and means.is_one_well_a_unit(wells):
            found[condition] = replace(found[condition], bracket=means.exact_share(valued(wells), rng, DRAWS))
        elif design.is_unreplicated and (wells["side"][0] or np.isfinite(wells["below"][0])):
            found[condition] = replace(found[condition], bracket=means.single_curve(wells, rng, DRAWS))
        else:
            groups[condition] = cells
    is_replicated = any(len(own) > 1 for own in groups.values())
    brackets = (
        means.replicated_means(list(groups.values()), len(groups), rng, DRAWS) if is_replicated else None
    )
    for place, (condition, cells) in enumerate(groups.items()):
        own = found[condition]
        if brackets is None:
            note = f"No interval: a single {design.unit} does not show how {plural(design.unit)} vary."
            found[condition] = replace(own, notes=[note, *own.notes], unreplicated=not cells.open_sides)
        else:
            alone = len(cells) == 1 and not cells.is_constant
            notes = (
                [f"A single {design.unit}, taken to vary as those of other conditions do."] if alone else []
            )
            found[condition] = replace(own, bracket=brackets[place], notes=[*notes, *own.notes])
    return {condition: _within_range(own, measure) for condition, own in found.items()}


def _gather(wells: Wells, across: str | None) -> tuple[ConditionMean, CellMeans | None]:
    """What there is to say of one condition's wells, and their cells if any has a value."""
    notes = []
    reasons = Counter(wells["reason"][np.isnan(wells["value"])])
    if reasons[NO_GROWTH] == len(wells):
        return ConditionMean(notes=["No growth."]), None
    if lost := [f"{why} ({count:,})" for why, count in reasons.most_common() if why != NO_GROWTH]:
        count = reasons.total() - reasons[NO_GROWTH]
        notes.append(f"No value for {count:,} of {len(wells):,}: {'; '.join(lost)}.")
    if not (substrates := usable_substrates([wells], 0.5 if across else 0)):
        return ConditionMean(notes=notes or ["Too few wells grew."]), None
    if bounds := np.count_nonzero(wells["side"]):
        notes.append(f"Known only as a bound in {bounds:,} of {len(wells):,}.")
    if across and len(substrates) < (every := len(set(wells["substrate"]))):
        notes.append(f"The mean over {len(substrates):,} of {counted(every, across)}.")
    cells = cell_means(wells, np.unique(wells["unit"]), substrates)
    cells = cells.only(cells.present)
    is_flagged = bool(valued(wells)["flagged"].any())
    return ConditionMean(None, cells.unit_means()[0], notes, cautions_on(wells), is_flagged=is_flagged), cells


def _within_range(mean: ConditionMean, measure: Measure) -> ConditionMean:
    if mean.bracket is None or (mean.replicates < 0).any():
        return mean
    if measure.binary:
        return replace(mean, bracket=mean.bracket.clipped(0, 1))
    return replace(mean, bracket=mean.bracket.clipped(0)) if measure.term.name in NEVER_NEGATIVE else mean
