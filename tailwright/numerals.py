"""How a number is written, in any layer."""


def formatted(value: float, form: str = "g") -> str:
    """As `format`, but with a true minus sign, and none on a zero."""
    return format(float(value), f"z{form}").replace("-", "−")
