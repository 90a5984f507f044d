"""What a series of doses shows: the trend, the dose that halves a quantity, and the lowest dose without growth."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tailwright.analyses.conditions.means import ConditionMean
from tailwright.analyses.contrasts.cells import valued
from tailwright.analyses.contrasts.design import Condition, Design, amounts
from tailwright.analyses.contrasts.means import Bracket
from tailwright.analyses.contrasts.measures import Measure
from tailwright.errors import DataError, Option
from tailwright.fitting.posterior import intervals
from tailwright.naming import folded, join_words, quote_all

FEWEST_DOSES = 3
VISIBLE = 0.05  # of the series' full growth: an MIC is read by eye, and a reader can detect far less
HALVED = (
    "max_slope",
    "mu_max",
    "yield",
    "rise",
    "height",
    "auc",
    "empirical_auc",
    "awcd",
)  # these fall toward 0
DOSE_NAME = r"dos(e|is|age)|[ck]on[cz]|\b[mµμun](g|m)\b|%"
LABEL_NAME = (
    r"(strain|isolate|clone|line|mutant|genotype|rep(l|licate)?|batch|block|lot|plate|sample|site|id)s?"
)


@dataclass(frozen=True)
class DoseSeries:
    """The conditions that differ only in their dose, from the lowest to the highest."""

    others: tuple[str, ...]  # the levels of the other factors
    doses: np.ndarray
    conditions: list[Condition]


@dataclass(frozen=True)
class DoseFactor:
    name: str
    unit: str  # if its levels give one, as "2 mg/L" does
    others: list[str]
    series: list[DoseSeries]

    @property
    def noun(self) -> str:
        return "dose" if re.search(DOSE_NAME, folded(self.name)) else self.name


def find_doses(design: Design, dose: str | bool | None) -> DoseFactor | None:
    """The factor that is named, or else a numeric one that is not named like a label, such as `strain`."""
    numeric = {
        name: found
        for name, levels in design.levels.items()
        if len(levels) >= FEWEST_DOSES and (found := amounts(levels)) and found[0].min() >= 0
    }
    if isinstance(dose, str):
        names = [name for name in numeric if folded(name) == folded(dose)]
        if not names:
            raise DataError(
                t"{Option('dose')} must name one of {quote_all(design.factors)} that has {FEWEST_DOSES} or more "
                t"different numbers, none of them negative."
            )
    else:
        names = [name for name in numeric if not re.fullmatch(LABEL_NAME, folded(name))]
    if dose is False or not names:
        return None
    name = max(names, key=lambda own: (bool(re.search(DOSE_NAME, folded(own))), len(design.levels[own])))
    place, (numbers, unit) = design.factors.index(name), numeric[name]
    amount, groups = dict(zip(design.levels[name], numbers, strict=True)), defaultdict(list)
    for condition in design.wells:
        groups[condition[:place] + condition[place + 1 :]].append(condition)
    series = []
    for others, conditions in groups.items():
        conditions.sort(key=lambda condition: amount[condition[place]])
        series.append(DoseSeries(others, np.array([amount[own[place]] for own in conditions]), conditions))
    return DoseFactor(name, unit, [other for other in design.factors if other != name], series)


@dataclass(frozen=True)
class DoseResponse:
    """One quantity over those doses of a series at which it has an estimate."""

    series: DoseSeries
    trend: Bracket | None  # the change from one dose to the next, by a straight line through the means
    half: np.ndarray | None  # draws of the half-effect dose: -inf or inf outside `tested`
    tested: tuple[float, float]  # the lowest dose above zero, and the highest
    notes: list[str]
    cautions: list[str]

    def half_effect(self, level: float) -> tuple[float, float, float]:
        """The estimate and the limits. Outside the tested doses, only a bound is known."""
        if self.half is None:
            return np.nan, np.nan, np.nan
        estimate, lower, upper = intervals(self.half[None], level)[0]
        lower, upper = min(lower, self.tested[1]), max(upper, self.tested[0])
        return estimate if np.isfinite(estimate) else np.nan, lower, upper


def dose_response(
    series: DoseSeries, means: Mapping[Condition, ConditionMean], halves: bool, rng: np.random.Generator
) -> DoseResponse:
    own = [means[condition] for condition in series.conditions]
    brackets = zip(series.doses, (mean.bracket for mean in own), strict=True)
    known = [(dose, bracket) for dose, bracket in brackets if bracket and not bracket.is_bound]
    notes = []
    if skipped := [f"{dose:g}" for dose in series.doses if dose not in dict(known)]:
        notes.append(f"Without the doses that have no estimate: {', '.join(skipped)}.")
    if flagged := [f"{dose:g}" for dose, mean in zip(series.doses, own, strict=True) if mean.is_flagged]:
        cautions = [f"Curves at {join_words(flagged)} are flagged as misfits."]
    else:
        cautions = []
    if len(known) < 2:
        return DoseResponse(series, None, None, (np.nan, np.nan), notes, cautions)
    doses, draws = np.array([dose for dose, _ in known]), np.array([bracket.low for _, bracket in known])
    ranks = np.searchsorted(series.doses, doses)
    steps = ranks - ranks.mean()
    half = None
    if halves and doses[0] == series.doses[0] and known[0][1].signs[1] > 0.975:
        half = half_effect_draws(doses, draws, rng)
    elif halves:
        notes.append("There is no clear growth at the lowest dose to halve.")
    tested = doses[doses > 0][0], doses[-1]
    return DoseResponse(series, Bracket.of(steps @ draws / (steps @ steps)), half, tested, notes, cautions)


def half_effect_draws(doses: np.ndarray, means: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Where each draw of the means, as (dose, draw), falls through half of its first. No curve's shape is assumed."""
    shares, count = means / np.maximum(means[0], 1e-300), means.shape[1]
    # The last dose above one half in the best falling fit, so that one noisy dose does not count as the crossing.
    last = np.cumsum(np.clip(shares, 0, 1) - 0.5, axis=0).argmax(axis=0)
    before = np.minimum(last, len(doses) - 2)
    high, low = (shares[row, np.arange(count)] for row in (before, before + 1))
    drop = np.clip(high - low, 1e-3, None)
    middle = np.clip((high - 0.5) / drop, 1e-3, 1 - 1e-3)
    # A small drop is nearly a straight line, but a fall from all to nothing could be anywhere between its two doses.
    certainty = 2 / np.minimum(drop, 1) ** 4
    position = rng.beta(middle * certainty, (1 - middle) * certainty)
    # Nor is it known whether that line is straight in the dose (power 1) or in its logarithm (power 0).
    power = np.maximum(rng.random(count) ** 2, 1e-3)
    half = ((1 - position) * doses[before] ** power + position * doses[before + 1] ** power) ** (1 / power)
    return np.select([last == len(doses) - 1, doses[before] == 0], [np.inf, -np.inf], half)


def lowest_without_growth(
    series: DoseSeries, growth: Measure
) -> tuple[tuple[float, float, float], list[str]]:
    """The MIC, the tested doses between which it lies, and notes. No well grew visibly at it or at any higher dose."""
    every = zip(series.doses, (valued(growth.wells[own]) for own in series.conditions), strict=True)
    wells = {dose: own for dose, own in every if len(own)}
    visible = VISIBLE * max((np.median(own["rise"]) for own in wells.values()), default=0)
    grew = {dose: (own["value"] * (own["rise"] > visible)).mean() for dose, own in wells.items()}
    growing = [dose for dose, share in grew.items() if share > 0]
    if not growing:
        return (np.nan, np.nan, np.nan), ["Nothing grew at any dose."]
    highest, notes = growing[-1], []
    if grew[highest] < 1:
        notes.append(f"At {highest:g}, {grew[highest]:.0%} of the wells grew.")
    if skipped := [f"{dose:g}" for dose, share in grew.items() if not share and dose < highest]:
        notes.append(f"Nothing grew at {', '.join(skipped)}, although some wells did at a higher dose.")
    if faint := [f"{dose:g}" for dose, own in wells.items() if dose > highest and own["value"].any()]:
        notes.append(f"At {join_words(faint)}, some wells rose, but by under {VISIBLE:.0%} of full growth.")
    clear = next((dose for dose in grew if dose > highest), np.inf)
    return (clear if clear < np.inf else np.nan, highest, clear), notes
