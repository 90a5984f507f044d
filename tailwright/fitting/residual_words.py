"""What the residuals say, in plain words."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

import pandas as pd

from tailwright.diagnostics.residuals.distribution import bulk_dispersion
from tailwright.diagnostics.residuals.outcome import Outcome
from tailwright.errors import DataError
from tailwright.naming import counted, join_words
from tailwright.reports.numbers import p_value, rounded
from tailwright.reports.section import Tone, Verdict

if TYPE_CHECKING:
    from tailwright.fitting.residuals import Residuals
    from tailwright.fitting.result import Fit

KIND_NAMES = {"loo": "leave-one-out"}
CAPTION = (
    "Each residual is the share of the model's predictions that fall below the observation. If the model is right, "
    "the QQ plot stays inside its band, and the three quartile curves stay near their dashed lines."
)


class Grade(StrEnum):
    OK = "ok"
    SLIGHT = "slight departure"
    MISFIT = "misfit"
    WILD = "wild readings"
    LIGHT = "light tails"
    UNCHECKED = "not checked"

    @property
    def tone(self) -> Tone:
        return {self.OK: Tone.GOOD, self.UNCHECKED: Tone.OPEN, self.MISFIT: Tone.BAD}.get(self, Tone.DOUBTFUL)


NEUTRAL_TAILS = {"tails": 0, "outliers": 1}  # the effect sizes of tails that are just as the model expects
TAILS_ALONE = {
    Grade.WILD: "Some values are wilder than even Student-t errors expect. The fit discounts them; all else passes.",
    Grade.LIGHT: "The tails are lighter than Student-t errors expect, as those of clean data can be; all else passes.",
}


@dataclass(frozen=True)
class Goodness:
    """Whether the model suits the data, by the default tests of its residuals."""

    grade: Grade
    detail: str = ""  # the tests that fail, or the reason that none was made
    residuals: Residuals | None = None
    sentence: str = ""  # in place of the residuals' own

    @property
    def verdict(self) -> Verdict:
        text = answer(self.residuals) if self.residuals else f"The residuals were not checked. {self.detail}"
        return Verdict(self.sentence or text, self.grade.tone)

    def __str__(self) -> str:
        return f"{self.grade}: {self.detail}" if self.detail else str(self.grade)


def examine(fit: Fit) -> Goodness:
    if not fit.reliable:
        return Goodness(Grade.UNCHECKED, "The fit failed its checks.")
    try:
        residuals = fit.residuals()
    except DataError as error:
        return Goodness(Grade.UNCHECKED, str(error))
    failed = residuals.departures
    if failed and all(residuals.parts.get(outcome.variable, residuals).is_correlated for outcome in failed):
        return Goodness(
            Grade.UNCHECKED,
            "Some tests fail, but the model's values are correlated, which can raise false alarms. "
            "Use residuals().bootstrap() to judge them.",
        )
    grade, tests = grade_of(residuals), ", ".join(own.name for own in failed)
    if risks := fit.view.answers_at_risk(fit):
        return Goodness(
            Grade.MISFIT, "; ".join(risks), residuals, f"The model does not fit: {'; '.join(risks)}."
        )
    if risks is not None and grade is Grade.MISFIT:
        sentence = (
            "The errors are not quite as the model expects, but not in a way that would change an answer."
        )
        return Goodness(Grade.SLIGHT, tests, residuals, sentence)
    return Goodness(grade, "" if grade in TAILS_ALONE else tests, residuals)


def heading(residuals: Residuals) -> str:
    kind = KIND_NAMES.get(residuals.kind, residuals.kind).capitalize()
    if residuals.parts:
        return f"{kind} residuals of {join_words(list(residuals.parts), most=4)}"
    noun = "row" if residuals.rows.copies == 1 else "value"
    return f"{kind} residuals of {counted(len(residuals.scores.values), noun)}"


def _of_tails(residuals: Residuals) -> list[Outcome]:
    """The departures that put no answer at risk: Student-t errors are there to make it depend little on the tails."""
    fit = residuals.fit
    if not (fit and fit.view.discounts_tails(fit)):
        return []
    found = [outcome for outcome in residuals.departures if outcome.test in NEUTRAL_TAILS]
    wild = {outcome.variable for outcome in found if outcome.effect_size > NEUTRAL_TAILS[outcome.test]}
    for outcome in residuals.departures:
        # Wild values raise the variance too. That is all that it shows, if the other values' spread is right.
        if outcome.test == "dispersion" and outcome.effect_size > 1 and outcome.variable in wild:
            scores = residuals.parts.get(outcome.variable, residuals).scores
            bulk = bulk_dispersion(scores.values, scores.tail)
            if bulk.effect_size < 1 or bulk.verdict(bulk.p_value) != Grade.MISFIT:
                found.append(outcome)
    return found


def grade_of(residuals: Residuals) -> Grade:
    of_tails = _of_tails(residuals)
    if others := [outcome for outcome in residuals.departures if outcome not in of_tails]:
        return Grade.SLIGHT if all(outcome.slight for outcome in others) else Grade.MISFIT
    return _grade_of_tails(of_tails) if of_tails else Grade.OK


def _grade_of_tails(outcomes: Sequence[Outcome]) -> Grade:
    is_wild = any(outcome.effect_size > NEUTRAL_TAILS.get(outcome.test, 1) for outcome in outcomes)
    return Grade.WILD if is_wild else Grade.LIGHT


def answer(residuals: Residuals) -> str:
    if (grade := grade_of(residuals)) is Grade.OK:
        return "No misfit found: the residuals look as they should if the model is right."
    if grade in TAILS_ALONE:
        return TAILS_ALONE[grade]
    if grade is Grade.SLIGHT:
        opening, shown = "The model is off, but only slightly", residuals.departures
    else:
        opening, shown = "The model does not fit", [o for o in residuals.departures if not o.slight]
    meanings = (f"for {o.variable}, {o.meaning}" if o.variable else o.meaning for o in shown[:3])
    return f"{opening}: {'; '.join(meanings)}."


def verdict(residuals: Residuals) -> Verdict:
    failed, count = [outcome.name for outcome in residuals.departures], len(residuals.outcomes)
    if not failed:
        return Verdict(f"All {count} tests pass at the 5% level, allowing for their number.", Tone.GOOD)
    opening = f"{len(failed)} of {count} tests {'fails' if len(failed) == 1 else 'fail'} at the 5% level"
    return Verdict(f"{opening}, allowing for their number: {', '.join(failed)}.", grade_of(residuals).tone)


def table(residuals: Residuals) -> pd.DataFrame:
    tests, of_tails = residuals.tests(), _of_tails(residuals)
    excused = {(outcome.variable, outcome.test) for outcome in of_tails}
    rows = [
        (
            t.test,
            str(_grade_of_tails(of_tails)) if (getattr(t, "variable", ""), t.test) in excused else t.verdict,
            f"{t.statistic:,.0f}" if t.test == "outliers" else rounded(t.statistic),
            *map(p_value, (t.p_value, t.adjusted_p)),
            t.note,
        )
        for t in tests.itertuples()
    ]
    shown = pd.DataFrame(rows, columns=["test", "verdict", "statistic", "p", "adjusted p", "note"])
    return tests.filter(["variable"]).join(shown)
