"""What the residuals say, in plain words."""

from collections.abc import Sequence
from math import inf
from typing import TYPE_CHECKING

import pandas as pd

from tailwright.columns.naming import counted
from tailwright.reports.numbers import rounded

if TYPE_CHECKING:
    from tailwright.fitting.residuals.result import Residuals

KIND_NAMES = {"loo": "leave-one-out"}
CAPTION = (
    "Each residual is the share of the model's predictions that fall below the observation. If the model is right, "
    "the QQ plot stays inside its band, and the three quartile curves stay near their dashed lines."
)
WILD = "wild readings"


def heading(residuals: "Residuals") -> str:
    kind = KIND_NAMES.get(residuals.kind, residuals.kind).capitalize()
    return f"{kind} residuals of {counted(len(residuals.scores.values), 'row')}"


def _only_wild(residuals: "Residuals") -> bool:
    """Spikes heavier than even a Student-t's are the instrument's fault, and the fit discounts them."""
    too_heavy = {"tails": 0, "outliers": 1}
    is_robust = residuals.fit is not None and getattr(residuals.fit.model, "errors", "") == "student_t"
    departures = residuals.departures
    return (
        is_robust and bool(departures) and all(o.effect_size > too_heavy.get(o.test, inf) for o in departures)
    )


def answer(residuals: "Residuals") -> str:
    if residuals.passed:
        return "No misfit found: the residuals look as they should if the model is right."
    if _only_wild(residuals):
        return "Some values are wilder than even Student-t errors expect. The fit discounts them; all else passes."
    if residuals.verdict == "slight departure":
        opening, shown = "The model is off, but only slightly", residuals.departures
    else:
        opening, shown = "The model does not fit", [o for o in residuals.departures if not o.slight]
    return f"{opening}: {'; '.join(outcome.meaning for outcome in shown[:3])}."


def verdict(residuals: "Residuals") -> str:
    failed, count = [outcome.test for outcome in residuals.departures], len(residuals.outcomes)
    if not failed:
        return f"All {count} tests pass at the 5% level, allowing for their number."
    fail = "fails" if len(failed) == 1 else "fail"
    return f"{len(failed)} of {count} tests {fail} at the 5% level, allowing for their number: {', '.join(failed)}."


def brief(residuals: "Residuals") -> str:
    """A growth curve's verdict in a table's cell."""
    if _only_wild(residuals):
        return WILD
    failed = ", ".join(outcome.test for outcome in residuals.departures)
    return f"{residuals.verdict}: {failed}" if failed else residuals.verdict


def batch_sentence(verdicts: Sequence[str]) -> str:
    """From each item's `brief`, which is empty if it has no reliable fit."""
    checked = [verdict for verdict in verdicts if verdict and not verdict.startswith("not checked")]
    return (
        f"The one-step-ahead residuals of {checked.count('ok'):,} of {counted(len(checked), 'curve')} pass their "
        "tests. Each curve is tested at the 5% level, so up to 1 in 20 can be flagged by chance."
    ) + f" Another {checked.count(WILD):,} fail only for wild readings, which the fit discounts." * (
        WILD in checked
    )


def table(residuals: "Residuals") -> pd.DataFrame:
    def p_text(value: float) -> str:
        return "< 0.001" if value < 0.001 else f"{value:.3f}"

    rows = [
        (t.test, t.verdict, rounded(t.statistic), p_text(t.p_value), p_text(t.adjusted_p), t.note)
        for t in residuals.tests().itertuples()
    ]
    return pd.DataFrame(rows, columns=["test", "verdict", "statistic", "p", "adjusted p", "note"])
