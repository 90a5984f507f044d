"""Words that redress and the corrections for dilution share."""

import pandas as pd

from tailwright.reports.numbers import interval_parts, rounded


def parts(estimate: float, lower: float, upper: float) -> tuple[str, str]:
    """An estimate and its interval, which may have closed to a point."""
    # An interval that ends at its estimate, or is all rounding error, gives no guide to the digits.
    slight = 1e-5 * abs(estimate)
    if min(estimate - lower, upper - estimate) <= slight:
        precision = min(upper - lower, abs(estimate)) if upper - lower > 2 * slight else None
        return rounded(estimate, precision), f"{rounded(lower, precision)} to {rounded(upper, precision)}"
    return interval_parts(estimate, lower, upper)


def interval_table(table: pd.DataFrame, heading: str, first: str = "term") -> pd.DataFrame:
    rows = [(row.quantity, *parts(row.estimate, row.lower, row.upper)) for row in table.itertuples()]
    return pd.DataFrame(rows, columns=[first, heading, "95% interval"])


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
