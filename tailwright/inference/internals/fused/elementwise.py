"""The generated code for each of PyTensor's scalar ops. Whole numbers and truth values are computed as doubles."""

import operator
from collections.abc import Callable
from functools import partial, reduce
from math import inf, nan

import pytensor.scalar as ps

from tailwright.inference.internals.fused import special
from tailwright.inference.internals.fused.code import TRUTH, Number

type Arithmetic = Callable[..., Number]

MOST_FACTORS = 8  # in a power that is multiplied out


def _maximum(a: Number, b: Number) -> Number:
    return ((a > b) | a.differs(a)).choose(a, b)


def _minimum(a: Number, b: Number) -> Number:
    return ((a < b) | a.differs(a)).choose(a, b)


def _power(base: Number, exponent: Number) -> Number:
    if (known := exponent.known) is not None and known < 0 and (known == -0.5 or known.is_integer()):
        return 1 / _power(base, base.code.constant(-known))
    if known == 0.5:
        return base.intrinsic("sqrt")
    if known in range(MOST_FACTORS + 1):
        return reduce(operator.mul, [base] * int(known or 0), base.code.constant(1))
    size = special.exp(exponent * special.log(abs(base)))
    is_whole, is_even = (own.equals(own.intrinsic("floor")) for own in (exponent, exponent * 0.5))
    of_negative = is_whole.choose(is_even.choose(size, -size), base.equals(-inf).choose(size, nan))
    return (exponent.equals(0) | base.equals(1)).choose(1, (base < 0).choose(of_negative, size))


def _of_many(combine: Arithmetic) -> Arithmetic:
    # The narrowest go first, so that what is the same all along a loop is combined before it.
    return lambda *operands: reduce(combine, sorted(operands, key=lambda own: own.width))


# By class, since a user's own op may share a name with one of PyTensor's.
ARITHMETIC: dict[type, Arithmetic] = {
    ps.Add: _of_many(operator.add),
    ps.Mul: _of_many(operator.mul),
    ps.Sub: operator.sub,
    ps.TrueDiv: operator.truediv,
    ps.Neg: operator.neg,
    ps.Abs: abs,
    ps.Sqr: lambda x: x * x,
    ps.Reciprocal: lambda x: 1 / x,
    ps.Pow: _power,
    ps.Sqrt: partial(Number.intrinsic, name="sqrt"),
    ps.Floor: partial(Number.intrinsic, name="floor"),
    ps.Ceil: partial(Number.intrinsic, name="ceil"),
    ps.Sign: lambda x: (x > 0).choose(1, (x < 0).choose(-1, x)),
    ps.Maximum: _of_many(_maximum),
    ps.Minimum: _of_many(_minimum),
    ps.Clip: lambda x, lower, upper: (x < lower).choose(lower, (x > upper).choose(upper, x)),
    ps.Switch: Number.choose,
    ps.Second: lambda _, x: x,
    ps.Identity: lambda x: x,
    ps.LT: operator.lt,
    ps.LE: operator.le,
    ps.GT: operator.gt,
    ps.GE: operator.ge,
    ps.EQ: Number.equals,
    ps.NEQ: Number.differs,
    ps.IsNan: lambda x: x.differs(x),
    ps.IsInf: lambda x: abs(x).equals(inf),
    ps.Exp: special.exp,
    ps.Expm1: special.expm1,
    ps.Log: special.log,
    ps.Log1p: special.log1p,
    ps.Log10: lambda x: special.log(x) * 0.4342944819032518,
    ps.Log1mexp: special.log1mexp,
    ps.Sigmoid: special.sigmoid,
    ps.Softplus: special.softplus,
    ps.Tanh: special.tanh,
    ps.GammaLn: special.gammaln,
    ps.Psi: special.digamma,
}
# On whole numbers these work bit by bit, so they are taken only for truth values.
LOGIC: dict[type, Arithmetic] = {
    ps.AND: _of_many(operator.and_),
    ps.OR: _of_many(operator.or_),
    ps.XOR: _of_many(operator.xor),
    ps.Invert: lambda x: x ^ 1,
}
# Each gives one of its operands, so no narrow type would round its result or overflow.
CHOOSING = (ps.Switch, ps.Second, ps.Identity, ps.Maximum, ps.Minimum, ps.Clip, ps.Sign)


def arithmetic_of(op: ps.ScalarOp, dtype: str) -> Arithmetic | None:
    """For a result of this dtype. None if doubles might not give the same result."""
    kind = type(op)
    if kind is ps.Cast:
        kind = ps.Identity if dtype in ("float64", "bool") else kind
    if dtype == "bool":
        function = LOGIC.get(kind) or ARITHMETIC.get(kind)
        return (lambda *operands: function(*operands).of_kind(TRUTH)) if function else None
    return ARITHMETIC.get(kind) if dtype in ("float64", "int64") or kind in CHOOSING else None
