"""What the residuals say, in plain words."""

from typing import TYPE_CHECKING

import pandas as pd

from tailwright.diagnostics.residuals.outcome import Outcome
from tailwright.errors import DataError
from tailwright.naming import counted, join_words
from tailwright.reports.numbers import p_value, rounded

if TYPE_CHECKING:
    from tailwright.fitting.residuals import Residuals
    from tailwright.fitting.result import Fit

KIND_NAMES = {"loo": "leave-one-out"}
CAPTION = (
    "Each residual is the share of the model's predictions that fall below the observation. If the model is right, "
    "the QQ plot stays inside its band, and the three quartile curves stay near their dashed lines."
)
WILD, LIGHT, UNCHECKED = "wild readings", "light tails", "not checked"
TAILS_ALONE = {
    WILD: "Some values are wilder than even Student-t errors expect. The fit discounts them; all else passes.",
    LIGHT: "The tails are lighter than Student-t errors expect, as those of clean data can be; all else passes.",
}


def examine(fit: Fit) -> Residuals | str:
    """The fit's default residuals, or the reason that there are none."""
    if not fit.reliable:
        return "The fit failed its checks."
    try:
        residuals = fit.residuals()
    except DataError as error:
        return str(error)
    if residuals.departures and all(_of(residuals, o).is_correlated for o in residuals.departures):
        return (
            "Some tests fail, but the model's values are correlated, which can raise false alarms. "
            "Use residuals().bootstrap() to judge them."
        )
    return residuals


def _of(residuals: Residuals, outcome: Outcome) -> Residuals:
    return residuals.parts.get(outcome.variable, residuals)


def heading(residuals: Residuals) -> str:
    kind = KIND_NAMES.get(residuals.kind, residuals.kind).capitalize()
    if residuals.parts:
        return f"{kind} residuals of {join_words(list(residuals.parts), most=4)}"
    noun = "row" if residuals.rows.copies == 1 else "value"
    return f"{kind} residuals of {counted(len(residuals.scores.values), noun)}"


def _tails_alone(residuals: Residuals) -> str | None:
    """Student-t errors are there to make an answer depend little on the tails, whether wild or light."""
    neutral, departures = {"tails": 0, "outliers": 1}, residuals.departures
    is_robust = residuals.fit is not None and getattr(residuals.fit.model, "errors", "") == "student_t"
    if not is_robust or any(outcome.test not in neutral for outcome in departures):
        return None
    kinds = {WILD if outcome.effect_size > neutral[outcome.test] else LIGHT for outcome in departures}
    return kinds.pop() if len(kinds) == 1 else None


def answer(residuals: Residuals) -> str:
    if residuals.passed:
        return "No misfit found: the residuals look as they should if the model is right."
    if kind := _tails_alone(residuals):
        return TAILS_ALONE[kind]
    if residuals.verdict == "slight departure":
        opening, shown = "The model is off, but only slightly", residuals.departures
    else:
        opening, shown = "The model does not fit", [o for o in residuals.departures if not o.slight]
    meanings = (f"for {o.variable}, {o.meaning}" if o.variable else o.meaning for o in shown[:3])
    return f"{opening}: {'; '.join(meanings)}."


def verdict(residuals: Residuals) -> str:
    failed, count = [outcome.name for outcome in residuals.departures], len(residuals.outcomes)
    if not failed:
        return f"All {count} tests pass at the 5% level, allowing for their number."
    fail = "fails" if len(failed) == 1 else "fail"
    return f"{len(failed)} of {count} tests {fail} at the 5% level, allowing for their number: {', '.join(failed)}."


def brief(residuals: Residuals | str) -> str:
    """What `examine` found, for a table's cell."""
    if isinstance(residuals, str):
        return f"{UNCHECKED}: {residuals}"
    if kind := _tails_alone(residuals):
        return kind
    failed = ", ".join(outcome.name for outcome in residuals.departures)
    return f"{residuals.verdict}: {failed}" if failed else residuals.verdict


def table(residuals: Residuals) -> pd.DataFrame:
    tests = residuals.tests()
    rows = [
        (
            t.test,
            t.verdict if t.verdict == "ok" else _tails_alone(residuals) or t.verdict,
            f"{t.statistic:,.0f}" if t.test == "outliers" else rounded(t.statistic),
            *map(p_value, (t.p_value, t.adjusted_p)),
            t.note,
        )
        for t in tests.itertuples()
    ]
    shown = pd.DataFrame(rows, columns=["test", "verdict", "statistic", "p", "adjusted p", "note"])
    return tests.filter(["variable"]).join(shown)
