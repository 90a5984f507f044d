"""What the results of redress and of the corrections for dilution share."""

from dataclasses import dataclass

import pandas as pd

from tailwright.analyses.checked import Checked
from tailwright.analyses.linear.posterior import SandwichPosterior
from tailwright.analyses.linear.rows import LinearRows
from tailwright.naming import counted
from tailwright.reports.numbers import precision_of, rounded
from tailwright.reports.section import Section
from tailwright.reports.tables import cut_table


@dataclass(frozen=True, repr=False, eq=False)
class LinearAnalysis(Checked):
    rows: LinearRows
    seed: int
    _posterior: SandwichPosterior

    def _estimates(self) -> list[Section]:
        return [Section("Estimates", tables=self.estimate_tables(full=True))] if self.reliable else []

    def _fitted(self, unit: str, method: str) -> str:
        rows = self.rows
        return f"{rows.outcome} ~ {rows.formula} was fitted to {counted(len(rows.y), unit)} by {method}"

    def _interval_method(self) -> str:
        groups = self._posterior.groups
        left_out = "each row" if groups == len(self.rows.y) else f"each of {groups:,} random groups of rows"
        return (
            "Intervals are 95% and equal-tailed. They come from a sandwich posterior, which assumes independent rows "
            "but neither normal nor even noise: the regression's statistics were drawn from a normal distribution "
            f"with the jackknife's covariance ({left_out} left out in turn), and each draw was transformed. Each "
            f"interval was widened for Satterthwaite's degrees of freedom. The seed was {self.seed}."
        )


def interval_table(
    summary: pd.DataFrame, heading: str, full: bool | None, beside: pd.Series | None = None
) -> pd.DataFrame:
    """The summary as text, cut short unless `full`. `beside` adds a column, to the digits of each row's estimate."""
    numbers = summary[["estimate", "lower", "upper"]].to_numpy()
    table = pd.DataFrame([as_text(*row) for row in numbers], columns=[heading, "95% interval"])
    table.insert(0, "quantity", summary["quantity"])
    if beside is not None:
        table[beside.name] = [
            rounded(value, _precision(*row)) for value, row in zip(beside, numbers, strict=True)
        ]
    return table if full else cut_table(table)


def as_text(estimate: float, lower: float, upper: float) -> tuple[str, str]:
    """An estimate and its interval, which may have closed to a point."""
    precision = _precision(estimate, lower, upper)
    return rounded(estimate, precision), f"{rounded(lower, precision)} to {rounded(upper, precision)}"


def _precision(estimate: float, lower: float, upper: float) -> float | None:
    # An interval that ends at its estimate, or is all rounding error, gives no guide to the digits.
    slight = 1e-5 * abs(estimate)
    if min(estimate - lower, upper - estimate) <= slight:
        return min(upper - lower, abs(estimate)) if upper - lower > 2 * slight else None
    return precision_of(estimate, lower, upper)
