"""Words that redress and the corrections for dilution share."""

import pandas as pd

from tailwright.reports.numbers import precision_of, rounded


def _precision(estimate: float, lower: float, upper: float) -> float | None:
    # An interval that ends at its estimate, or is all rounding error, gives no guide to the digits.
    slight = 1e-5 * abs(estimate)
    if min(estimate - lower, upper - estimate) <= slight:
        return min(upper - lower, abs(estimate)) if upper - lower > 2 * slight else None
    return precision_of(estimate, lower, upper)


def parts(estimate: float, lower: float, upper: float) -> tuple[str, str]:
    """An estimate and its interval, which may have closed to a point."""
    precision = _precision(estimate, lower, upper)
    return rounded(estimate, precision), f"{rounded(lower, precision)} to {rounded(upper, precision)}"


def beside(table: pd.DataFrame, values: pd.Series) -> list[str]:
    """A value for each row of a summary, to the digits of that row's estimate."""
    rows = table[["estimate", "lower", "upper"]].to_numpy()
    return [rounded(value, _precision(*row)) for value, row in zip(values, rows, strict=True)]


def interval_table(table: pd.DataFrame, heading: str) -> pd.DataFrame:
    rows = [(row.quantity, *parts(row.estimate, row.lower, row.upper)) for row in table.itertuples()]
    return pd.DataFrame(rows, columns=["quantity", heading, "95% interval"])


def two_places(value: float) -> str:
    return rounded(value, 0.1)


def interval_method(rows: int, groups: int, seed: int) -> str:
    left_out = "each row" if groups == rows else f"each of {groups:,} random groups of rows"
    return (
        "Intervals are 95% and equal-tailed. They come from a sandwich posterior, which assumes independent rows "
        "but neither normal nor even noise: the regression's statistics were drawn from a normal distribution "
        f"with the jackknife's covariance ({left_out} left out in turn), and each draw was transformed. Each "
        f"interval was widened for Satterthwaite's degrees of freedom. The seed was {seed}."
    )
