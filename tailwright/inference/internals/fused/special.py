"""Exponentials, logarithms and log-gamma in plain arithmetic, which SIMD can do for several numbers at once.

A call into the C library would take one number at a time. These agree with SciPy to 1e-12 on every double,
except that an exponential below 4e-308 is 0.
"""

from collections.abc import Sequence
from math import factorial, inf, nan, pi, sqrt
from typing import Any

from numpy.polynomial import Chebyshev, Polynomial

from tailwright.inference.internals.fused.code import Mutable, Number

LOG2, LOG2_HIGH, LOG2_LOW = 0.6931471805599453, 0.6931471803691238, 1.9082149292705877e-10
ROUNDING = 1.5 * 2.0**52  # adding this rounds to a whole number, which the low bits then hold


def _economised(series: Sequence[float], terms: int, reach: float) -> list[float]:
    """Fewer terms that do as well within ±reach, by dropping the highest Chebyshev polynomials."""
    chebyshev = Polynomial(series).convert(domain=(-reach, reach), kind=Chebyshev)
    return chebyshev.truncate(terms).convert(kind=Polynomial).coef.tolist()


# The coefficients of each series, from the lowest power up.
EXPM1_SERIES = _economised([1 / factorial(n) for n in range(1, 17)], 10, LOG2 / 2)
LOG_SERIES = [2 / n for n in range(1, 21, 2)]
SINE_SERIES = [(-1) ** (n // 2) * pi**n / factorial(n) for n in range(1, 21, 2)]
GAMMALN_SERIES = [1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360]
DIGAMMA_SERIES = [1 / 12, -1 / 120, 1 / 252, -1 / 240, 1 / 132, -691 / 32760]
REFLECTED_BELOW = -0.5


def _polynomial(x: Number, coefficients: Sequence[Any]) -> Number:
    """Estrin's scheme. Unlike in Horner's, most of its steps need not wait for one another."""
    pairs = [low + high * x for low, high in zip(coefficients[::2], coefficients[1::2], strict=False)]
    left_over = coefficients[2 * len(pairs) :]
    return pairs[0] if len(coefficients) == 2 else _polynomial(x * x, [*pairs, *left_over])


def _exp_parts(x: Number) -> tuple[Number, Number]:
    """`excess` and `half`, where exp(x) = 2 × (1 + excess) × half. The whole power of two could overflow."""
    x = (x > 710).choose(710, x)
    x = (x < -708.5).choose(-708.5, x)
    rounded = x * (1 / LOG2) + (ROUNDING + 1022)
    whole = rounded - (ROUNDING + 1022)
    rest = x - whole * LOG2_HIGH - whole * LOG2_LOW
    return rest * _polynomial(rest, EXPM1_SERIES), (rounded.reinterpreted() << 52).reinterpreted()


def exp(x: Number) -> Number:
    excess, half = _exp_parts(x)
    return (excess * 2 + 2) * half


def expm1(x: Number) -> Number:
    excess, half = _exp_parts(x)
    return (abs(x) < 0.34).choose(excess, (excess * 2 + 2) * half - 1)


def log(x: Number, less_one: Number | None = None) -> Number:
    """`less_one` is x − 1, if that is known more exactly than x."""
    is_tiny = x < 1e-300
    bits = is_tiny.choose(x * 2.0**100, x).reinterpreted()
    # The power of two that leaves a mantissa between √½ and √2. Adding 1024 keeps it positive.
    raised = (bits - x.code.constant(sqrt(0.5)).reinterpreted() + (1024 << 52)) >> 52
    excess = (bits - ((raised - 1024) << 52)).reinterpreted() - 1
    twos = (raised + x.code.constant(ROUNDING).reinterpreted()).reinterpreted()
    twos -= is_tiny.choose(ROUNDING + 1124, ROUNDING + 1024)
    if less_one is not None:
        excess = twos.equals(0).choose(less_one, excess)
    ratio = excess / (excess + 2)
    result = twos * LOG2 + ratio * _polynomial(ratio * ratio, LOG_SERIES)
    return (x > 0).choose((x < inf).choose(result, x), x.equals(0).choose(-inf, nan))


def log1p(x: Number) -> Number:
    return log(1 + x, less_one=x)


def log1mexp(x: Number) -> Number:
    return log(-expm1(x), less_one=-exp(x))


def sigmoid(x: Number) -> Number:
    small = exp(-abs(x))
    return (x >= 0).choose(1, small) / (1 + small)


def softplus(x: Number) -> Number:
    return (x > 0).choose(x, 0) + log1p(exp(-abs(x)))


def tanh(x: Number) -> Number:
    fall = expm1(-2 * abs(x))
    return (x < 0).choose(fall, -fall) / (fall + 2)


def _sin_pi(x: Number) -> Number:
    """sin(πx), for |x| ≤ 1/2."""
    return x * _polynomial(x * x, SINE_SERIES)


def _shifted(x: Number) -> tuple[Number, Number, Number]:
    """Move a small x up by 8, into the range of Stirling's series: also x(x+1)...(x+7) and its derivative."""
    pair = x * (x + 7)
    low, high = pair * (pair + 6), (pair + 10) * (pair + 12)
    slope = (2 * x + 7) * ((2 * pair + 6) * high + (2 * pair + 22) * low)
    is_small = x < 8
    return is_small.choose(x + 8, x), is_small.choose(low * high, 1), is_small.choose(slope, 0)


def gammaln(x: Number) -> Number:
    """log|Γ(x)|. Negative numbers are reflected: Γ(x) Γ(1 − x) = π / sin(πx)."""
    is_reflected = x < REFLECTED_BELOW
    z, product, _ = _shifted(is_reflected.choose(1 - x, x))
    inverse = 1 / z
    series = inverse * _polynomial(inverse * inverse, GAMMALN_SERIES)
    result = Mutable((z - 0.5) * (log(z) - 1) + 0.4189385332046727 + series - log(abs(product)))
    with x.code.when(is_reflected.any()):
        sine = _sin_pi(x - x.intrinsic("rint"))
        reflected = sine.equals(0).choose(inf, -log(abs(sine) / pi) - result.get())
        result.set(is_reflected.choose(x.equals(-inf).choose(x, reflected), result.get()))
    return result.get()


def digamma(x: Number) -> Number:
    """Negative numbers are reflected: ψ(x) = ψ(1 − x) − π / tan(πx)."""
    is_reflected = x < REFLECTED_BELOW
    z, product, slope = _shifted(is_reflected.choose(1 - x, x))
    inverse = 1 / z
    square = inverse * inverse
    result = Mutable(log(z) - inverse * 0.5 - square * _polynomial(square, DIGAMMA_SERIES) - slope / product)
    with x.code.when(is_reflected.any()):
        fraction = x - x.intrinsic("rint")
        sine, cosine = _sin_pi(fraction), _sin_pi(0.5 - abs(fraction))
        reflected = sine.equals(0).choose(nan, result.get() - pi * cosine / sine)
        result.set(is_reflected.choose(reflected, result.get()))
    return result.get()
