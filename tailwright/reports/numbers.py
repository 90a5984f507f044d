"""Numbers for people to read."""

from math import floor, isfinite, log10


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
        return f"{value:.{max(digits, 1)}e}".replace("-", "−")
    return f"{round(value, decimals) + 0.0:,.{max(decimals, 0)}f}".replace("-", "−")


def interval_parts(estimate: float, lower: float, upper: float) -> tuple[str, str]:
    """An estimate and its interval, to the digits that the interval's narrower arm supports."""
    precision = 2 * min(estimate - lower, upper - estimate) or upper - lower
    return rounded(estimate, precision), f"{rounded(lower, precision)} to {rounded(upper, precision)}"


def probability(value: float) -> str:
    """A share of the draws, which cannot show certainty."""
    return "> 0.999" if value > 0.999 else "< 0.001" if value < 0.001 else f"{value:.3f}"
