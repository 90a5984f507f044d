"""One quantity's contrast between a treatment and the reference: which wells count, and what they show."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from tailwright.analyses.contrasts import hierarchy, means
from tailwright.analyses.contrasts.cells import CellMeans, Wells, cell_means, usable_substrates, valued
from tailwright.analyses.contrasts.design import Condition
from tailwright.analyses.contrasts.means import Bracket
from tailwright.analyses.contrasts.measures import NO_GROWTH, Measure, cautions_on
from tailwright.models.growth.terms import Term, capitalised
from tailwright.naming import counted, join_words
from tailwright.seeds import generator_for

UNEVEN = 0.1  # a larger gap between two treatments' shares of wells with no value casts doubt on the rest


@dataclass(frozen=True)
class Gap:
    """How far one mean lies from another."""

    difference: Bracket
    ratio: Bracket

    @classmethod
    def between(cls, treated: Bracket, reference: Bracket) -> Gap:
        return cls((treated - reference).thinned(), (treated / reference).thinned())

    def numbers(self, measure: str, level: float) -> np.ndarray:
        """The estimate, the limits, and the probabilities that the treatment is lower and higher."""
        numbers = np.array(getattr(self, measure).numbers(level))
        if self.difference.is_bound:
            # A ratio whose limits are 0 and infinity says nothing.
            is_known = np.isfinite(numbers[2]) or (
                np.isfinite(numbers[1]) and (measure != "ratio" or numbers[1])
            )
        else:
            is_known = np.isfinite(numbers).all()
        return np.array([*(numbers if is_known else np.full(3, np.nan)), *self.difference.signs])


@dataclass(frozen=True)
class Effect:
    condition: Condition
    reference: str
    term: Term
    counts: tuple[int, int] = (0, 0)  # of units, treated first
    means: tuple[float, float] = (np.nan, np.nan)
    paired: bool = False
    overall: Gap | None = None
    by_substrate: dict[str, Gap] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)  # which go with the answer wherever it is given
    doubt: str = ""  # why there is no interval, or why not to trust it
    applies: bool = True  # a culture that never grew has no lag, and that is no fault of the analysis

    @property
    def treatment(self) -> str:
        return self.condition[0]

    @property
    def quantity(self) -> str:
        return self.term.name

    @property
    def note(self) -> str:
        return " ".join([*([f"{capitalised(self.doubt)}."] if self.doubt else self.cautions), *self.notes])


def estimate_effect(measure: Measure, condition: Condition, seed: int) -> Effect:
    design = measure.design
    pair = [condition, design.reference_of(condition)]
    effect = Effect(condition, pair[1][0], measure.term)
    if pair[1] not in measure.wells:
        return replace(effect, doubt=f"there is no {effect.reference} to compare it with")
    sides = [measure.wells[each] for each in pair]
    for each, wells in zip(pair, sides, strict=True):
        if (wells["reason"] == NO_GROWTH).all() and not len(valued(wells)):
            return replace(effect, doubt=f"nothing grew with {design.compare} {each[0]}", applies=False)
    effect, sides = _pair_up(effect, sides, design.unit)
    effect, substrates = _comparable(effect, sides, design.across)
    groups = [cell_means(wells, np.unique(wells["unit"]), substrates) for wells in sides]
    kept = [groups[0].present & groups[1].present] * 2 if effect.paired else [own.present for own in groups]
    if not kept[0].any():
        return replace(effect, doubt="too few wells of one treatment have a value")
    substrates = [name for name, has_value in zip(substrates, kept[0].any(axis=0), strict=True) if has_value]
    treated, reference = groups = [own.only(cells) for own, cells in zip(groups, kept, strict=True)]
    plain = [np.nan if own.open_sides else own.unit_means()[0].mean() for own in groups]
    effect = replace(effect, counts=(len(treated), len(reference)), means=(plain[0], plain[1]))
    if treated.open_sides & reference.open_sides or 2 in (len(treated.open_sides), len(reference.open_sides)):
        return replace(effect, doubt="the data give only bounds, which leave it open", applies=False)
    if measure.binary and design.is_unreplicated:
        return replace(effect, doubt="one curve is not a share", applies=False)

    rng = generator_for(seed, ("contrast", *condition, effect.reference, effect.quantity))
    found = _two_means(measure, effect, sides, groups, substrates, rng)
    if isinstance(found, str):
        return replace(effect, doubt=found)
    effect = replace(effect, overall=Gap.between(*found))
    if len(substrates) < 2 or measure.binary or treated.open_sides or reference.open_sides:
        return effect
    gaps = _substrate_gaps(treated, reference, effect.paired, found[0].low - found[1].low, rng)
    return replace(effect, by_substrate=dict(zip(substrates, gaps, strict=True)))


def _pair_up(effect: Effect, sides: list[Wells], unit: str) -> tuple[Effect, list[Wells]]:
    """If the same units hold both treatments, the wells of those units."""
    first, second = (set(wells["unit"]) for wells in sides)
    shared = first & second
    # A few shared units are not worth the loss of all the others; taking them as unrelated errs on the safe side.
    if len(shared) < 2 or 2 * len(shared) <= len(first | second):
        return effect, sides
    alone = sorted(first ^ second)
    notes = [f"Left out for lacking one of the two: {unit} {join_words(alone)}."] if alone else []
    return replace(effect, paired=True, notes=notes), [
        wells[~np.isin(wells["unit"], alone)] for wells in sides
    ]


def _comparable(effect: Effect, sides: list[Wells], across: str | None) -> tuple[Effect, list[str]]:
    """The substrates on which like can be compared with like, and the effect with what must be said of the rest."""
    every = set(sides[0]["substrate"]) | set(sides[1]["substrate"])
    common = list(set(sides[0]["substrate"]) & set(sides[1]["substrate"]))
    if not common:
        return replace(effect, notes=[*effect.notes, f"The two have no {across} in common."]), []
    sides = [wells[np.isin(wells["substrate"], common)] for wells in sides]
    notes, doubt = list(effect.notes), ""

    def tally(chosen: list[np.ndarray]) -> str:
        counts = (f"{each.sum():,} of {len(each):,}" for each in chosen)
        return " and ".join(map("{} ({})".format, counts, (effect.treatment, effect.reference), strict=True))

    lacking = [np.isnan(wells["value"]) for wells in sides]
    if reasons := Counter(why for wells in sides for why in wells["reason"][np.isnan(wells["value"])]):
        listed = "; ".join(f"{why} ({count:,})" for why, count in reasons.most_common())
        notes.append(f"No value for {tally(lacking)}: {listed}.")
        lost = [each & (wells["reason"] != NO_GROWTH) for each, wells in zip(lacking, sides, strict=True)]
        fewer, more = sorted(lost, key=np.mean)
        # Any experiment may lose one well by accident.
        if more.mean() - fewer.mean() > UNEVEN and more.sum() > 1:
            doubt = "one treatment has many more wells with no value, so the rest may give a biased picture"
    if any(wells["side"].any() for wells in sides):
        notes.append(f"Known only as a bound in {tally([wells['side'] != 0 for wells in sides])}.")
    substrates = usable_substrates(sides, 0.5 if across else 0)
    if across and (dropped := sorted(every - set(substrates))):
        notes.append(
            f"Compared on {len(substrates):,} of {counted(len(every), across)}, "
            f"without {join_words(dropped, most=4)}."
        )
    used = np.concatenate([wells[np.isin(wells["substrate"], substrates)] for wells in sides])
    return replace(effect, notes=notes, cautions=cautions_on(used), doubt=doubt), substrates


def _two_means(
    measure: Measure,
    effect: Effect,
    sides: list[Wells],
    groups: list[CellMeans],
    substrates: list[str],
    rng: np.random.Generator,
) -> list[Bracket] | str:
    """The treatment's mean and the reference's, or why they can have no interval."""
    design, count = measure.design, hierarchy.DRAWS
    if design.by_plate and measure.plate_count == len(design.treatments):
        return "with one plate a treatment, plate and treatment cannot be told apart"
    if design.is_unreplicated and measure.destructive:
        return [means.single_curve(wells, rng, count) for wells in sides]
    if measure.binary and all(map(means.is_one_well_a_unit, sides)):
        return [means.exact_share(valued(wells), rng, count) for wells in sides]
    if effect.paired:
        fitted, wanted = [groups[0] - groups[1]], 1
    else:
        # Other treatments may be far noisier, so they are consulted only if these two have no replicates.
        is_replicated = any(len(own) > 1 and not own.is_constant for own in groups)
        fitted, wanted = [*groups, *([] if is_replicated else _others(measure, effect, substrates))], 2
    found = means.replicated_means(fitted, wanted, rng, count)
    if found is None or all(len(own) < 2 for own in fitted):
        if set(sides[0]["unit"]) == set(sides[1]["unit"]) and not design.by_plate:
            return (
                f"both are on a single {design.unit}, so nothing was replicated. "
                "If each well is a culture of its own, take the well as the unit"
            )
        return f"with one {design.unit} a treatment, {design.unit} and treatment cannot be told apart"
    if all(own.is_constant and not own.open_sides for own in groups):
        return f"every {design.unit} of a treatment has exactly the same value"
    if min(effect.counts) == 1:
        effect.notes.append(f"One treatment has a single {design.unit}, taken to vary as the others do.")
    if effect.paired:
        middle = np.mean([own.unit_means()[0].mean() for own in groups])
        halves = zip((0.5, -0.5), groups, strict=True)
        found = [Bracket.of(middle + half * found[0].low, own.open_sides) for half, own in halves]
    return [own.clipped(0, 1) for own in found] if measure.binary else found


def _others(measure: Measure, effect: Effect, substrates: list[str]) -> list[CellMeans]:
    pair = effect.condition, measure.design.reference_of(effect.condition)
    rest = (wells for condition, wells in measure.wells.items() if condition not in pair)
    cells = (cell_means(wells, np.unique(wells["unit"]), substrates) for wells in rest if len(wells) > 1)
    return [own.only(own.present) for own in cells if own.present.any(axis=0).all()]


def _substrate_gaps(
    treated: CellMeans, reference: CellMeans, paired: bool, overall: np.ndarray, rng: np.random.Generator
) -> list[Gap]:
    """`overall` has draws of the difference in the mean over substrates."""
    groups = treated, reference
    levels = (np.nanmean(treated.value, axis=0) + np.nanmean(reference.value, axis=0)) / 2
    first, second = (own.unit_means()[0] for own in groups)
    if paired:
        cells, unit_means, marks = treated - reference, first - second, None
    else:
        cells = CellMeans(
            np.vstack([own.value for own in groups]), np.vstack([own.variance for own in groups])
        )
        unit_means, marks = np.concatenate([first, second]), np.repeat([1.0, 0.0], [len(first), len(second)])
    differences = hierarchy.substrate_differences(cells, unit_means, marks, levels, overall, rng)
    error = np.sqrt(sum(np.nanvar(own.value, axis=0) / max(len(own) - 1, 1) for own in groups)) / 2
    centres = levels[:, None] + error[:, None] * rng.standard_normal(differences.shape) * (not paired)
    return [
        Gap.between(Bracket.of(centre + difference / 2), Bracket.of(centre - difference / 2))
        for centre, difference in zip(centres, differences, strict=True)
    ]
