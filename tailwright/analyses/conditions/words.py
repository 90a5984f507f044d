"""Conditions, doses and shelf lives in sentences and tables."""

from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tailwright.analyses.conditions.doses import (
    HALVED,
    VISIBLE,
    DoseFactor,
    DoseResponse,
    DoseSeries,
    lowest_without_growth,
)
from tailwright.analyses.conditions.means import ConditionMean
from tailwright.analyses.contrasts.design import Condition
from tailwright.analyses.contrasts.of_curves import SHELF_LIFE
from tailwright.analyses.contrasts.words import (
    LEVEL,
    ONE_BATCH,
    hierarchy_in_words,
    name_condition,
    name_level,
    name_levels,
)
from tailwright.fitting.posterior import DEFAULT_LEVEL
from tailwright.models.growth.terms import capitalised
from tailwright.naming import counted, join_words, plural
from tailwright.reports.numbers import with_interval
from tailwright.reports.tables import keyed

if TYPE_CHECKING:
    from tailwright.analyses.conditions.result import Conditions

MOST_IN_ANSWER = 4


def answer(found: Conditions) -> str:
    if not found.reliable:
        return f"No answer on {found.leading.words}: no condition has an interval."
    if found.leading.name == SHELF_LIFE:
        return _shelf_life(found)
    if found.dose and found.leading.name in found.responses:
        return _doses(found, found.dose)
    return _extremes(found)


def _ranked(found: Conditions) -> list[Condition]:
    """The conditions that have an interval or a bound, from the highest."""
    means = found.means[found.leading.name]

    def size(condition: Condition) -> float:
        return next(filter(np.isfinite, means[condition].numbers(DEFAULT_LEVEL)), -np.inf)

    return sorted((condition for condition, mean in means.items() if mean.bracket), key=size, reverse=True)


def _mean(found: Conditions, condition: Condition, level: str = "") -> str:
    numbers = found.means[found.leading.name][condition].numbers(DEFAULT_LEVEL)
    return f"{found.leading.phrase(numbers, level)} with {name_condition(found.design, condition)}"


def _cautions(found: Conditions, conditions: list[Condition]) -> list[str]:
    means = found.means[found.leading.name]
    return [
        f"For {name_condition(found.design, own)}, {caution[0].lower()}{caution[1:]}"
        for own in conditions
        for caution in means[own].cautions
    ]


def _extremes(found: Conditions) -> str:
    ranked, name = _ranked(found), capitalised(found.leading.words)
    if len(ranked) == 1:
        finding = f"{name} is {_mean(found, ranked[0], LEVEL)}."
    else:
        finding = f"{name} ranges from {_mean(found, ranked[-1], LEVEL)} to {_mean(found, ranked[0])}."
    return " ".join([finding, *_cautions(found, list(dict.fromkeys([ranked[-1], ranked[0]])))])


def _shelf_life(found: Conditions) -> str:
    """The longest first, and then the reference that it is measured from."""
    ranked, design = _ranked(found), found.design
    treated = [condition for condition in ranked if condition in found.gains]
    if not treated:
        return _extremes(found)
    shown = treated[: MOST_IN_ANSWER - 1] if len(design.factors) == 1 else treated[:1]
    against = [own for own in [design.reference_of(shown[0])] if own in ranked]
    first, *rest = [_mean(found, own, LEVEL if own == shown[0] else "") for own in (*shown, *against)]
    times = join_words([first, *rest[: len(shown) - 1]]) + (f", against {rest[-1]}" if against else "")
    among = f"Of {len(treated):,} treatments, the longest " if len(shown) < len(treated) else "The "
    sentences = [f"{among}{found.leading.words} is {times}."]
    gains = [
        f"{found.leading.phrase(found.gain(own))} with {name_condition(design, own)}"
        for own in shown
        if np.isfinite(found.gain(own)).any()
    ]
    if gains:
        sentences.append(f"The gain in shelf life is {join_words(gains)}.")
    return " ".join([*sentences, *_cautions(found, [*shown, *against])])


def _doses(found: Conditions, dose: DoseFactor) -> str:
    responses, name = found.responses[found.leading.name], found.leading.words
    if len(responses) == 1:
        [own] = responses
        sentences = [_trend(found, dose, own)]
    else:
        sentences = [_trends(name, dose, responses)]
    # Where more of something helps, as of a nutrient, there is no inhibition to speak of.
    inhibits = found.leading.name not in HALVED or any(_course(own) == "falls" for own in responses)
    halves = [(own.series, own.half_effect(DEFAULT_LEVEL)) for own in responses if own.half is not None]
    if halves := [own for own in halves if inhibits and np.isfinite(own[1]).any()]:
        sentences.append(f"The {dose.noun} that halves it is {_for_each(dose, halves, _half_effect)}.")
    if "grew" in found.means:
        mics = [(series, lowest_without_growth(series, found.measures["grew"])[0]) for series in dose.series]
        if any(np.isfinite(numbers[0]) for _, numbers in mics):
            sentences.append(
                f"The lowest {dose.noun} without visible growth (the MIC) is {_for_each(dose, mics, _mic)}."
            )
        elif inhibits and all(np.isfinite(numbers[1]) for _, numbers in mics):
            sentences.append(f"No {dose.noun} stopped growth, so the MIC is above those tested.")
    if flagged := [own for own in responses if own.cautions]:
        several = f"This rests on curves that are flagged as misfits, in {len(flagged):,} of {len(responses):,} series."
        sentences.append(flagged[0].cautions[0] if len(responses) == 1 else several)
    return " ".join(sentences)


def _course(response: DoseResponse) -> str:
    if response.trend is None:
        return "has too few estimates to show a trend"
    _, lower, upper = response.trend.numbers(DEFAULT_LEVEL)
    return "rises" if lower > 0 else "falls" if upper < 0 else "shows no clear trend"


def _trend(found: Conditions, dose: DoseFactor, response: DoseResponse) -> str:
    means, series, course = found.means[found.leading.name], response.series, _course(response)
    ends = [
        (means[condition].numbers(DEFAULT_LEVEL), amount)
        for amount, condition in zip(series.doses, series.conditions, strict=True)
        if means[condition].bracket
    ]
    # Beyond the MIC there is nothing more to lose, so the sentence ends at the first dose without growth.
    last = next((end for end in ends[1:] if not any(end[0]) and not any(ends[-1][0])), ends[-1])
    first, final = (
        f"{found.leading.phrase(numbers, level) if any(numbers) else 'zero'} "
        f"at {dose.noun} {_amount(dose, amount)}"
        for (numbers, amount), level in ((ends[0], LEVEL), (last, ""))
    )
    link = f"as {dose.name} increases" if course in ("rises", "falls") else f"with {dose.name}"
    return f"{capitalised(found.leading.words)} {course} {link}, from {first} to {final}."


def _trends(name: str, dose: DoseFactor, responses: list[DoseResponse]) -> str:
    courses = defaultdict(list)
    for own in responses:
        courses[_course(own)].append(name_levels(dose.others, own.series.others))
    if len(courses) == 1:
        parts = [f"{next(iter(courses))} for every {' and '.join(dose.others)}"]
    else:
        parts = [
            f"{course} for {join_words(names, most=MOST_IN_ANSWER)}" for course, names in courses.items()
        ]
    return f"As {dose.name} increases, {name} {'; it '.join(parts)}."


def _for_each(
    dose: DoseFactor, found: list[tuple[DoseSeries, tuple]], phrase: Callable[[DoseFactor, tuple], str]
) -> str:
    """Every series if they are few, and otherwise the lowest and the highest."""
    found = sorted(
        (own for own in found if np.isfinite(own[1]).any()), key=lambda own: next(filter(np.isfinite, own[1]))
    )
    if len(found) <= MOST_IN_ANSWER:  # a "less than" must not seem to govern the rest of the list
        found.sort(key=lambda own: not np.isfinite(own[1]).all())
    parts = [
        phrase(dose, numbers) + (f" for {name_levels(dose.others, series.others)}" if series.others else "")
        for series, numbers in found
    ]
    return (
        join_words(parts)
        if len(parts) <= MOST_IN_ANSWER
        else f"lowest at {parts[0]}, and highest at {parts[-1]}"
    )


def _amount(dose: DoseFactor, amount: float) -> str:
    return f"{amount:g} {dose.unit}".rstrip()


def _half_effect(dose: DoseFactor, numbers: tuple[float, float, float]) -> str:
    if np.isinf(numbers[1:]).all():
        return "not determined"
    return with_interval(*numbers, unit=dose.unit)


def _mic(dose: DoseFactor, numbers: tuple) -> str:
    estimate, lower, _ = numbers
    if np.isnan(estimate):
        return "–" if np.isnan(lower) else f"more than {_amount(dose, lower)}"
    return f"{_amount(dose, estimate)} (growth at {lower:g})"


def verdict(found: Conditions) -> str:
    design, measure = found.design, found.measures[found.leading.name]
    unit, counts = design.unit, [len(set(wells["unit"])) for wells in measure.wells.values()]
    if not found.reliable:
        if not any(mean.unreplicated for mean in found.means[found.leading.name].values()):
            return f"No intervals: too few replicates have a value of {found.leading.words}."
        return (
            f"No intervals: each condition has a single {unit}, so nothing shows how {plural(unit)} vary. "
            "If each well is a culture of its own, take the well as the unit."
        )
    if design.is_unreplicated:
        alone = "Each condition is one curve, so its interval leaves out the variation between replicates."
        return ONE_BATCH if measure.destructive else alone
    each = (
        counted(max(counts), unit)
        if len(set(counts)) == 1
        else f"{min(counts):,} to {counted(max(counts), unit)}"
    )
    scope = ""
    if measure.plate_count == 1 and design.table["unit"].is_unique:
        scope = f" Each {unit} is taken as a culture of its own, so the answer is for this experiment."
    return f"Each interval rests on {each}, and allows for their own uncertainty and the variation between them.{scope}"


def tables(found: Conditions) -> list[tuple[str, pd.DataFrame]]:
    """Each is followed by an untitled one of its notes, so that it can be copied as it stands."""
    noted = [("Means, with 95% intervals", len(found.design.factors), _mean_table(found))]
    if found.dose:
        noted.insert(0, ("Doses, with 95% intervals", len(found.dose.others), _dose_table(found, found.dose)))
    parts = []
    for title, keys, table in noted:
        if table.shape[1] > keys + 1:
            notes = table.iloc[:, [*range(keys), -1]]
            parts += [(title, table.drop(columns="note")), ("", notes[notes["note"] != ""])]
    return parts


def _mean_table(found: Conditions) -> pd.DataFrame:
    conditions, columns = found.order, {}
    for name, means in found.means.items():
        term = found.measures[name].term
        if name == "grew":
            columns["Grew"] = [_count_grown(found, condition) for condition in conditions]
        elif any(len(mean.replicates) for mean in means.values()):
            numbers = (means.get(own, ConditionMean()).numbers(DEFAULT_LEVEL) for own in conditions)
            columns[term.heading] = [with_interval(*own) for own in numbers]
        if name == SHELF_LIFE and found.gains:
            reference = name_level(found.design.compare, found.design.treatments[0])
            columns[f"Gain over {reference} ({term.spoken})"] = [
                with_interval(*found.gain(own)) for own in conditions
            ]
    columns["note"] = [_notes(found, condition) for condition in conditions]
    return keyed(pd.DataFrame(conditions, columns=found.design.factors), pd.DataFrame(columns))


def _count_grown(found: Conditions, condition: Condition) -> str:
    grew = found.measures["grew"].wells[condition]["value"]
    return f"{np.nansum(grew):,.0f} of {np.isfinite(grew).sum():,}"


def _notes(found: Conditions, condition: Condition) -> str:
    """Each once, after the quantities that it concerns."""
    concerned = defaultdict(list)
    for name, means in found.means.items():
        mean = means.get(condition, ConditionMean())
        for note in (*mean.cautions, *mean.notes):
            concerned[note].append(found.measures[name].term.words)
    return " ".join(
        note
        if len(names) == len(found.means)
        else f"{capitalised(join_words(names))}: {note[0].lower()}{note[1:]}"
        for note, names in concerned.items()
        if note != "No growth."
    )


def _dose_table(found: Conditions, dose: DoseFactor) -> pd.DataFrame:
    columns: dict[str, list[str]] = {}
    notes: list[list[str]] = [[] for _ in dose.series]
    for name, responses in found.responses.items():
        if any(own.half is not None for own in responses):
            heading = f"{capitalised(dose.noun)} that halves the {found.measures[name].term.words}"
            columns[heading] = [_half_effect(dose, own.half_effect(DEFAULT_LEVEL)) for own in responses]
            notes = [
                [*so_far, *own.cautions, *own.notes] for so_far, own in zip(notes, responses, strict=True)
            ]
    if "grew" in found.means:
        mics = [lowest_without_growth(series, found.measures["grew"]) for series in dose.series]
        columns["MIC"] = [_mic(dose, numbers) for numbers, _ in mics]
        notes = [[*own, *so_far] for so_far, (_, own) in zip(notes, mics, strict=True)]
    columns["note"] = [" ".join(dict.fromkeys(own)) for own in notes]
    return keyed(
        pd.DataFrame([own.others for own in dose.series], columns=dose.others), pd.DataFrame(columns)
    )


def curves_caption(found: Conditions) -> str:
    design = found.design_of_wells
    if design.is_unreplicated:
        lines = "Each condition's fitted curve, with a band of two standard errors, over its readings."
    else:
        points = f"each {design.unit}'s mean readings" if design.across else "the readings"
        lines = f"Each condition's mean fitted curve, with a band of two standard errors, over {points}."
        if not design.across:
            lines += " Where only some wells grew, the curve is of those."
    return lines + (" The dashed line is the threshold." if SHELF_LIFE in found.means else "")


def quantities_caption(found: Conditions) -> str:
    dots = "" if found.design.is_unreplicated else f", and a small point for each {found.design.unit}"
    halves = any(own.half is not None for responses in found.responses.values() for own in responses)
    return f"Means with 95% intervals{dots}. An arrowhead is a bound." + (
        " A dotted line is the half-effect dose." if halves else ""
    )


def methods(found: Conditions) -> str:
    sentences = [hierarchy_in_words(found.design)]
    if not found.design.is_unreplicated:
        sentences.append(
            "The conditions' spreads were shrunk toward one another, as far as the data showed them alike."
        )
    if "grew" in found.means:
        sentences.append("A well that did not grow has a rate of zero, and no lag or doubling time.")
    if found.dose:
        sentences.append(
            f"The half-effect dose is where a quantity falls to half its value at the lowest {found.dose.name}. It was "
            "interpolated between the two neighbouring doses in each draw of the means, allowing for the unknown shape "
            f"between them. The MIC is the lowest tested dose at and above which no well "
            f"grew by {VISIBLE:.0%} of full growth."
        )
    return " ".join(sentences)
