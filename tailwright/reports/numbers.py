"""Numbers for people to read."""

import re
from collections.abc import Sequence
from math import floor, inf, isfinite, log10

import numpy as np

from tailwright.numerals import formatted

LOPSIDED = 50  # how much longer than the other an interval's arm must be to be rounded on its own


def rounded(value: float, precision: float | None = None) -> str:
    """Three significant digits, or as many as show the first two digits of `precision`."""
    if not isfinite(value):
        return "–"
    size = abs(value)
    if precision and isfinite(precision):
        decimals = min(1 - floor(log10(precision)), 12 - floor(log10(size or precision)))
    else:
        decimals = 2 - floor(log10(size or 1))
    if size >= 1e15 or (size >= 1e7 and decimals < -2) or (decimals > 6 and size < 1e-3):
        digits = decimals + floor(log10(size or 1))
        return formatted(value, f".{min(max(digits, 1), 6)}e")
    return formatted(round(value, decimals), f",.{max(decimals, 0)}f")


def interval_parts(estimate: float, lower: float, upper: float) -> tuple[str, str]:
    """An estimate and its interval, to the digits that the interval's narrower arm supports."""
    precision = precision_of(estimate, lower, upper)
    # The far end of a very lopsided interval does not deserve the digits of the near one.
    ends = (
        rounded(end, None if abs(end - estimate) > LOPSIDED * precision else precision)
        for end in (lower, upper)
    )
    return rounded(estimate, precision), " to ".join(ends)


def with_interval(estimate: float, lower: float, upper: float, unit: str = "", level: str = "") -> str:
    """As "1.2 hours (1.1 to 1.4)", or "more than 28 days" for a bound. `level` may say what the interval is."""
    unit = unit and f" {unit}"
    if isfinite(lower) and isfinite(upper) and isfinite(estimate):
        if lower == upper:
            return (rounded(estimate) if estimate else "0") + unit
        middle, interval = interval_parts(estimate, lower, upper)
        return f"{middle}{unit} ({level}{interval})"
    if isfinite(lower) and isfinite(upper):
        return f"between {rounded(lower)} and {rounded(upper)}{unit}"
    if isfinite(lower) or isfinite(upper):
        side, bound = ("more", lower) if isfinite(lower) else ("less", upper)
        # A bound is often a round number of the design, such as the last day.
        return f"{side} than {re.sub(r'(\.\d*[1-9])0+$|\.0+$', r'\1', rounded(bound))}{unit}"
    return rounded(estimate) + unit * isfinite(estimate)


def precision_of(estimate: float, lower: float, upper: float) -> float:
    """Zero if the interval has closed to a point. An arm that is only rounding error does not count."""
    arms = [arm for arm in (estimate - lower, upper - estimate) if arm > 1e-14 * abs(estimate)]
    return 2 * min(arms) if len(arms) == 2 else sum(arms)


def sizes(numbers: Sequence[float] | np.ndarray, is_per_cent: bool = True) -> list[str]:
    """An estimate and its ends without their signs, and with enough digits to show which side of zero they are on."""
    estimate, lower, upper = numbers
    nearest_zero = max(min(abs(lower), abs(upper)), 5) if is_per_cent else inf
    precision = 2 * min(estimate - lower, upper - estimate, nearest_zero)
    return [rounded(abs(value), precision) for value in numbers]


def change_words(
    numbers: np.ndarray, unit: str, per: str = "", interval: str = "", aside: str = "", cause: str = ""
) -> str:
    """From a change and its ends to "falls by 9.5% a year (95% interval 6.1 to 12.8%; an aside)".

    If its direction is not clear, `cause` says with what, as in " over time".
    """
    (_, lower, upper), (size, low, high) = numbers, sizes(numbers, unit == "%")
    aside = aside and f"; {aside}"
    if lower <= 0 <= upper:
        ends = f"from a fall of {low}{unit} to a rise of {high}{unit}{per}"
        return f"shows no clear change{cause} ({interval}{ends}{aside})"
    if upper < 0:
        return f"falls by {size}{unit}{per} ({interval}{high} to {low}{unit}{aside})"
    return f"rises by {size}{unit}{per} ({interval}{low} to {high}{unit}{aside})"


def round_numbers(values: np.ndarray, spread: float | None = None) -> list[float]:
    """Rounded to two digits of their spread, or of the smallest if that is finer, so that they make good labels."""
    finest = min((size for size in (spread or np.ptp(values), *np.abs(values)) if size), default=1)
    return [round(float(value), 1 - floor(log10(finest))) for value in values]


def p_value(value: float) -> str:
    return "< 0.001" if value < 0.001 else f"{value:.3f}"


def probability(value: float) -> str:
    """A share of the draws, which cannot show certainty."""
    return "> 0.999" if value > 0.999 else "< 0.001" if value < 0.001 else f"{value:.3f}"
