"""A formula model's answer in a sentence, and in a table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from tailwright.fitting.case import Draws
from tailwright.fitting.planning import Target
from tailwright.fitting.posterior import DEFAULT_LEVEL, intervals
from tailwright.models.parts.predictors.records import FormulaCase, qualified
from tailwright.models.regression.averages import Averages
from tailwright.models.regression.curves import MeanCurve
from tailwright.models.regression.effects import AverageEffect, Cell, cells_of, effects_of
from tailwright.models.regression.predictors import FormulaColumn, predictors_of
from tailwright.naming import counted, join_words
from tailwright.reports.numbers import change_words, interval_parts, probability, round_numbers, rounded

MOST_IN_ANSWER, MOST_CURVES, MOST_STRETCHES = 4, 4, 4
MOST_CELLS = 24  # that one predictor's effect is split into
CURVE_ROWS = 100
FAR = 5  # SDs between a predictor's mean and zero


def _numbers(draws: np.ndarray) -> np.ndarray:
    return intervals(draws[None], DEFAULT_LEVEL)[0]


def where(cell: Cell) -> str:
    """For example "where site is north"."""
    predictions = cell.averages.predictions
    parts = [
        f"{name} is {FormulaColumn(predictions, name).label(value)}" for name, value in cell.values.items()
    ]
    return f"where {' and '.join(parts)}" if parts else ""


def _per(effect: AverageEffect) -> str:
    if effect.levels:
        return f"when {effect.term} is {effect.levels[1]} rather than {effect.levels[0]}"
    return "a year" if effect.contrast == "per year" else f"{effect.contrast} of {effect.term}"


@dataclass(frozen=True)
class Headline:
    """Each predictor's effect on the population, split by whatever it interacts with."""

    averages: Averages

    @cached_property
    def moderators(self) -> dict[str, list[str]]:
        """For each predictor, the columns that it is answered by. Slopes are split by factors, and not the reverse."""
        predictors = {own.name: own for own in predictors_of(self.averages.predictions)}
        found: dict[str, list[str]] = {}
        for name in sorted(
            predictors, key=lambda name: (not predictors[name].is_curved, bool(predictors[name].levels))
        ):
            found[name], cells = [], 1
            for other in (predictors[own] for own in predictors[name].partners if own in predictors):
                count = cells * len(other.usual_values())
                if name not in found.get(other.name, ()) and count <= MOST_CELLS:
                    found[name], cells = [*found[name], other.name], count
        return {name: found[name] for name in predictors}

    def cells(self, name: str, most_rows: int | None = None) -> list[Cell]:
        averages = replace(self.averages, most_rows=most_rows) if most_rows else self.averages
        return cells_of(averages, self.moderators[name], None)

    @cached_property
    def effects(self) -> list[AverageEffect]:
        columns = predictors_of(self.averages.predictions)
        return [
            effect for own in columns for cell in self.cells(own.name) for effect in effects_of(cell, own)
        ]

    @property
    def kind(self) -> str:
        return "percent" if self.averages.is_multiplicative else "difference"

    @property
    def target(self) -> str:
        if quantile := self.averages.quantile:
            return f"{quantile:g} quantile"
        steps = self.averages.predictions.model.transformation.steps
        return "mean" if all(step.kind in ("times", "plus") for step in steps) else "typical value"

    @property
    def response(self) -> str:
        predictions = self.averages.predictions
        name = predictions.model.transformation.original.text
        return f"{name} per trial" if predictions.case.describes == "successes" else name

    @property
    def unit(self) -> str:
        return (
            "percentage points"
            if self.averages.predictions.model.distribution.link == "logit"
            else "its own units"
        )

    @property
    def population(self) -> str:
        factors = list(dict.fromkeys(own.factor for own in self.averages.predictions.case.groupings))
        return f", over the population (new groups of {join_words(factors)})" if factors else ""

    @cached_property
    def sentence(self) -> str:
        curved = [own for own in predictors_of(self.averages.predictions) if own.is_curved]
        effects = [
            e for e in self.effects if e.term not in [own.name for own in curved] and not np.isnan(e.end[0])
        ]
        sentences = [self._of_effects(effects)] if effects else []
        subject = f"the {self.target} of {self.response}{'' if effects else self.population}"
        sentences += [self._of_curves(column, subject) for column in curved[:MOST_CURVES]]
        return " ".join(sentences) or self._of_means()

    def _of_means(self) -> str:
        parts = [
            "{} (95% interval {}) {}".format(
                *interval_parts(*_numbers(own.averages.at({}))), where(own)
            ).rstrip()
            for own in cells_of(self.averages, (), None)
        ]
        opening = "Mean" if self.target == "mean" else f"The {self.target} of"
        return f"{opening} {self.response}{self.population and self.population + ','} is {join_words(parts)}."

    def _of_effects(self, effects: Sequence[AverageEffect]) -> str:
        """With many effects, each predictor's clearest comes first, and those that an interaction splits lead."""
        sets: dict[tuple[str, str], list[AverageEffect]] = {}
        for effect in effects:
            sets.setdefault((effect.term, effect.contrast), []).append(effect)

        def clarity(key: tuple[str, str]) -> float:
            draws = (effect.draws("difference") for effect in sets[key])
            return max(abs(own.mean()) / (own.std() or np.inf) for own in draws)

        clearest = sorted(sets, key=clarity, reverse=True)
        leaders = {key[0]: key for key in reversed(clearest)}.values()
        shown = sorted(clearest, key=lambda key: (key not in leaders, not self.moderators[key[0]]))[
            :MOST_IN_ANSWER
        ]
        parts = [
            self._of_set(sets[key], number == 0) for number, key in enumerate(k for k in sets if k in shown)
        ]
        rest = f"; and {counted(more, 'more effect')} below" if (more := len(sets) - len(shown)) else ""
        of = f"{self.target} of {self.response}"
        if self.averages.is_multiplicative:
            return f"The {of}{self.population and self.population + ','} {'; '.join(parts)}{rest}."
        unit = ", in percentage points" if self.unit == "percentage points" else ""
        return f"Change in the {of}{unit}{self.population}: {'; '.join(parts)}{rest}."

    def _of_set(self, effects: list[AverageEffect], is_first: bool) -> str:
        """One contrast in each of its cells or, of many, in the two where it is lowest and highest."""
        ending = ""
        if len(effects) > MOST_IN_ANSWER:
            ordered = sorted(effects, key=lambda effect: np.median(effect.draws(self.kind)))
            effects, ending = [ordered[0], ordered[-1]], f", with {len(effects) - 2} others between"
        elif len(effects) > 1 and len(effects[0].cell.values) == 1 and self.moderators[effects[0].term]:
            first, last = effects[0], effects[-1]
            if len(effects) == 2 or not FormulaColumn(self.averages.predictions, *first.cell.values).levels:
                higher = np.mean(last.draws(self.kind) > first.draws(self.kind))
                way = "higher" if higher >= 0.5 else "lower"
                chance = probability(max(higher, 1 - higher))
                ending = f", the last being {way} than the first with probability {chance}"
        parts = [
            self._phrase(effect, is_first and not number, not number) for number, effect in enumerate(effects)
        ]
        return join_words(parts) + ending

    def _phrase(self, effect: AverageEffect, names_level: bool, names_contrast: bool) -> str:
        interval, per = "95% interval " if names_level else "", f" {_per(effect)}" if names_contrast else ""
        estimate, ends = interval_parts(*(numbers := _numbers(effect.draws("difference"))))
        signed = f"+{estimate}" if numbers[0] > 0 else estimate
        if not self.averages.is_multiplicative:
            return f"{signed}{per} ({interval}{ends}) {where(effect.cell)}".rstrip()
        per = " a year" if effect.contrast == "per year" else per
        cause = " over time" if effect.contrast == "per year" else f" with {effect.term}"
        aside = f"{signed} in its own units"
        words = change_words(_numbers(effect.draws("percent")), "%", per, interval, aside, cause)
        return f"{words} {where(effect.cell)}".rstrip()

    def _of_curves(self, column: FormulaColumn, subject: str) -> str:
        def label(value: float) -> str:
            return column.label(
                value if column.is_dated else round_numbers(np.array([value]), np.ptp(column.cells))[0]
            )

        cells, parts = self.cells(column.name, CURVE_ROWS), []
        for cell in cells[:MOST_CURVES]:
            stretches = [
                f"{way} while {column.name} is {label(start)} to {label(end)}"
                if end > start
                else f"{way} while {column.name} is near {label(start)}"
                for way, start, end in MeanCurve.along(cell, column).stretches(DEFAULT_LEVEL)
            ]
            more = ", and so on" if len(stretches) > MOST_STRETCHES else ""
            words = ", then ".join(stretches[:MOST_STRETCHES]) + more or "shows no clear rise or fall"
            parts.append(f"{words} {where(cell)}".rstrip())
        rest = f"; and curve() has {len(cells) - MOST_CURVES} more" if len(cells) > MOST_CURVES else ""
        return (
            f"Along {column.name}, {subject}{',' if subject.endswith(')') else ''} {'; '.join(parts)}{rest}."
        )

    def table(self) -> tuple[str, pd.DataFrame]:
        rows = []
        for effect in self.effects:
            draws, row = effect.draws("difference"), {"term": effect.term, "contrast": effect.contrast}
            row["where"] = where(effect.cell).removeprefix("where ")
            if not np.isnan(draws[0]):
                row["estimate"], row["95% interval"] = interval_parts(*_numbers(draws))
                if self.averages.is_multiplicative:
                    row["per cent"] = "{} ({})".format(*interval_parts(*_numbers(effect.draws("percent"))))
                row["P(positive)"] = probability(np.mean(draws > 0))
            rows.append(row | {"note": effect.note})
        table = pd.DataFrame(rows).fillna("")
        return f"Average effects on the {self.target}, in {self.unit}", table.loc[:, (table != "").any()]

    def targets(self) -> dict[str, Target]:
        """The effects or, with no predictors, the means."""
        found = {}
        for effect in (own for own in self.effects if not np.isnan(own.end[0])):
            name, draws = (
                f"{effect.term}: {effect.contrast} {where(effect.cell)}".rstrip(),
                effect.draws(self.kind),
            )
            found[name] = Target.of_change(draws) if self.kind == "percent" else Target(draws)
        cells = [] if found else cells_of(self.averages, (), None)
        return found | {f"{self.target} {where(own)}".rstrip(): Target(own.averages.at({})) for own in cells}


def far_intercept_notes(case: FormulaCase, draws: Draws) -> Iterator[str]:
    """A group's intercept at year 0 is nearly all its slope, carried back 2,000 years."""
    for part, predictor in case.predictors.items():
        for grouping in (own for own in predictor.groupings if own.names[0] == "Intercept"):
            for number in np.flatnonzero(np.abs(grouping.centres) > FAR * grouping.scales):
                name, factor = grouping.names[number], draws[f"{grouping.stem}_factor"]
                sds = np.linalg.norm(factor, axis=2)
                correlation = (factor[:, 0] * factor[:, number]).sum(axis=1) / (sds[:, 0] * sds[:, number])
                yield (
                    f"The {qualified(part, 'Intercept')} is for {name} = 0, far outside the data. That makes its SD "
                    f"between groups of {grouping.factor} large, and its correlation with the slope nearly ±1. With "
                    f"{name} at its mean of {grouping.centres[number]:.6g}, they are "
                    f"{rounded(np.median(sds[:, 0]))} and {rounded(np.median(correlation), 0.5)}. "
                    f"Write center({name}) to report those; no effect changes."
                )
