"""Numbers for people to read."""

from math import floor, isfinite, log10

from tailwright.numerals import formatted


def rounded(value: float, precision: float | None = None) -> str:
    """Three significant digits, or as many as show the first two digits of `precision`."""
    if not isfinite(value):
        return "–"
    size = abs(value)
    if precision and isfinite(precision):
        decimals = min(1 - floor(log10(precision)), 12 - floor(log10(size or precision)))
    else:
        decimals = 2 - floor(log10(size or 1))
    if (size >= 1e7 and decimals < -2) or (decimals > 6 and size < 1e-3):
        digits = decimals + floor(log10(size or 1))
        return formatted(value, f".{max(digits, 1)}e")
    return formatted(round(value, decimals), f",.{max(decimals, 0)}f")


def interval_parts(estimate: float, lower: float, upper: float) -> tuple[str, str]:
    """An estimate and its interval, to the digits that the interval's narrower arm supports."""
    precision = precision_of(estimate, lower, upper)
    return rounded(estimate, precision), f"{rounded(lower, precision)} to {rounded(upper, precision)}"


def precision_of(estimate: float, lower: float, upper: float) -> float:
    """Zero if the interval has closed to a point. An arm that is only rounding error does not count."""
    arms = [arm for arm in (estimate - lower, upper - estimate) if arm > 1e-14 * abs(estimate)]
    return 2 * min(arms) if len(arms) == 2 else sum(arms)


def p_value(value: float) -> str:
    return "< 0.001" if value < 0.001 else f"{value:.3f}"


def probability(value: float) -> str:
    """A share of the draws, which cannot show certainty."""
    return "> 0.999" if value > 0.999 else "< 0.001" if value < 0.001 else f"{value:.3f}"
