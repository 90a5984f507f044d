"""Contrasts in sentences."""

from collections.abc import Sequence

import numpy as np

from tailwright.analyses.contrasts.design import Condition, Design, amounts
from tailwright.analyses.contrasts.effects import Effect
from tailwright.fitting.posterior import DEFAULT_LEVEL
from tailwright.models.growth.terms import capitalised
from tailwright.naming import join_words, plural
from tailwright.reports.numbers import probability, with_interval

LEVEL = "95% interval "
ONE_BATCH = (
    "Each treatment is one curve, whose replicates are the packs that were counted. So the answer is for this batch "
    "of product, and leaves out how batches differ."
)


def name_level(factor: str, level: str) -> str:
    """A bare number or letter, such as "2" or "R", needs its factor's name."""
    numeric = amounts([level])
    return f"{factor} {level}" if len(level) < 3 or (numeric and level[-1].isdigit()) else level


def name_levels(factors: Sequence[str], levels: Sequence[str]) -> str:
    return ", ".join(map(name_level, factors, levels, strict=True))


def name_condition(design: Design, condition: Condition) -> str:
    treatment, others = (
        name_level(design.compare, condition[0]),
        name_levels(design.factors[1:], condition[1:]),
    )
    return f"{treatment} ({others})" if others else treatment


def direction(effect: Effect) -> int:
    """1 or -1 if the interval is clear of zero, and otherwise 0."""
    if effect.overall is None or effect.doubt:
        return 0
    _, lower, upper = effect.overall.difference.numbers(DEFAULT_LEVEL)
    return (lower > 0) - (upper < 0)


def sentence(effect: Effect, design: Design) -> str:
    treated, reference = (
        name_condition(design, effect.condition),
        name_level(design.compare, effect.reference),
    )
    name = effect.term.words
    if effect.overall is None or effect.doubt:
        return f"No answer on {name} for {treated} and {reference}: {effect.doubt}."
    size = f"difference {effect.term.phrase(effect.overall.difference.numbers(DEFAULT_LEVEL), LEVEL)}"
    if not np.isnan(ratio := effect.overall.numbers("ratio", DEFAULT_LEVEL)[:3]).all():
        size += f", ratio {with_interval(*ratio)}"
    below, above = effect.overall.difference.signs
    side, chance = "higher" if above > below else "lower", probability(max(below, above))
    if direction(effect):
        finding = f"{capitalised(name)} is {side} with {treated} than with {reference} (probability {chance}): {size}."
    else:
        leaning = (
            ""
            if effect.overall.difference.is_bound
            else f"; the probability that {treated} is {side} is {chance}"
        )
        finding = f"No clear difference in {name} between {treated} and {reference}: {size}{leaning}."
    return " ".join([finding, *effect.cautions])


def main_finding(effects: Sequence[Effect], design: Design) -> str:
    """Of one quantity. Many treatments are counted by their direction, and the largest difference is given."""
    ranked = sorted(effects, key=_clear_size, reverse=True)
    if len(effects) <= 2:
        return " ".join(sentence(effect, design) for effect in ranked)
    if all(effect.doubt for effect in effects):
        return sentence(effects[0], design)
    parts, name = [], effects[0].term.words
    for sign, side in ((-1, "lower"), (1, "higher")):
        if found := [name_condition(design, e.condition) for e in ranked if direction(e) == sign]:
            parts.append(f"{side} in {len(found):,} ({join_words(found, most=3)})")
    opening = f"Of {len(effects):,} comparisons with {name_level(design.compare, effects[0].reference)}"
    unanswered = sum(bool(effect.doubt) for effect in effects)
    ending = f"; {unanswered:,} {'has' if unanswered == 1 else 'have'} no answer." if unanswered else "."
    if not parts:
        return f"{opening}, none shows a clear difference in {name}{ending}"
    return f"{opening}, {name} is {' and '.join(parts)}{ending} The largest: {sentence(ranked[0], design)}"


def _clear_size(effect: Effect) -> float:
    """How far the interval is from zero, so that a noisy treatment does not lead."""
    if effect.overall is None or effect.doubt:
        return -np.inf
    _, lower, upper = effect.overall.difference.numbers(DEFAULT_LEVEL)
    return max(lower, -upper)


def hierarchy_in_words(design: Design) -> str:
    if design.is_unreplicated:
        return "Each treatment had a single curve, so its intervals come from that curve's posterior alone."
    return (
        f"The unit of replication was the {design.unit}. Each one's mean was taken as normal about its treatment's, "
        f"with its measurements' own variance plus a variance between {plural(design.unit)} that may differ by "
        "treatment. Means had flat priors, and the total spread a log-uniform one, which was integrated out on a "
        "grid. A value known only as a bound was taken as censored, and where half were, the mean "
        "is itself given as a bound."
    )
