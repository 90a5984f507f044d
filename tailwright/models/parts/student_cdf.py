"""Student's log CDF as a PyTensor op. PyTensor's own gradient in nu is slow to compile and far slower to run."""

import hashlib
from math import exp, lgamma, log, log1p, pi
from pathlib import Path
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.scalar.basic import BinaryScalarOp
from pytensor.tensor.elemwise import Elemwise

from tailwright.inference.internals.compiling import cached_njit, compiles

# Compiled code is cached under this, so that editing the functions discards it.
VERSION = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:16]
TOLERANCE, MOST_TERMS = 1e-15, 400
STEP = 1e-6  # relative, for the derivative in nu. Its error affects the sampler's speed, and not its target.

kernel = cached_njit(nogil=True, error_model="numpy", fastmath=False)


@kernel
def _log_gamma_ratio(a: float) -> float:
    """log Γ(a + 1/2) − log Γ(a), by Stirling's series from 12 up."""
    if a < 1e-3:
        return lgamma(a + 0.5) - lgamma(a)
    above = below = 1.0
    while a < 12:
        above, below, a = above * a, below * (a + 0.5), a + 1
    s = 1 / (a * a)
    series = (1 / 8 - s * (1 / 192 - s * (1 / 640 - s * (17 / 14336 - s * 31 / 18432)))) / a
    return 0.5 * log(a * (above / below) ** 2) - series


@kernel
def logcdf(z: float, nu: float) -> float:
    """From the incomplete beta function: its series near the centre, and its continued fraction in the tails."""
    if not (nu > 0 and abs(z) < 1e150):
        return np.nan if not nu > 0 or z != z else 0.0 if z > 0 else -np.inf
    a, square = nu / 2, z * z
    near, far = square / (nu + square), nu / (nu + square)
    leading = _log_gamma_ratio(a) - a * log1p(square / nu)
    if square < 6 and near < 0.3:
        term = total = 1.0
        for k in range(MOST_TERMS):
            term *= near * (a + 0.5 + k) / (1.5 + k)
            total += term
            if term < TOLERANCE * total:
                break
        half = exp(leading) * np.sqrt(near / pi) * total
        return log(0.5 + half if z > 0 else 0.5 - half)
    # The last convergent is `fraction` over 1, and the one before is `numerator` over `denominator`.
    numerator = denominator = fraction = (a + 1) / (0.5 + (a + 0.5) * near)
    for m in range(1, MOST_TERMS):
        middle = a + 2 * m
        shared = far / ((middle - 1) * middle * (middle + 1))
        even, odd = m * (0.5 - m) * (middle + 1) * shared, -(a + m) * (a + 0.5 + m) * (middle - 1) * shared
        top, bottom = fraction + even * numerator, 1 + even * denominator
        rescale = 1 / (bottom + odd)
        latest, earlier = (top + odd * fraction) * rescale, fraction
        numerator, denominator, fraction = top * rescale, bottom * rescale, latest
        if abs(latest - earlier) < TOLERANCE * (1 + a) * latest:
            break
    tail = leading + log(np.sqrt(near / pi) * fraction / nu)
    return tail if z < 0 else log1p(-exp(tail))


@kernel
def _fill(z: np.ndarray, nu: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(z)):
        out[i] = logcdf(z[i], nu[i])


def of_arrays(z: Any, nu: Any) -> np.ndarray:
    z, nu = (np.array(own, float, order="F") for own in np.broadcast_arrays(z, nu))
    out = np.empty(z.size)
    _fill(z.ravel("F"), nu.ravel("F"), out)
    return out.reshape(z.shape, order="F")


class StudentLogCdf(BinaryScalarOp):
    __props__ = ("version",)
    nfunc_spec = (f"{__name__}.of_arrays", 2, 1)

    def __init__(self) -> None:
        self.name = "student_logcdf"
        self.version = VERSION

    def impl(self, z: float, nu: float) -> float:
        return logcdf(float(z), float(nu))

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        from pytensor.scalar import exp, gammaln, log, log1p

        (z, nu), [value], [slope] = inputs, outputs, cotangents
        constant = gammaln((nu + 1) / 2) - gammaln(nu / 2) - log(nu * pi) / 2
        by_z = exp(constant - (nu + 1) / 2 * log1p(z * z / nu) - value)
        return [slope * by_z, slope * (self(z, nu * np.float64(1 + STEP)) - value) / (nu * STEP)]


@compiles(StudentLogCdf)
def _compile(op: StudentLogCdf, node: Any) -> tuple[Any, str]:
    def run(arguments: tuple[float, float]) -> float:
        return logcdf(*arguments)

    return run, f"student_logcdf_{VERSION}"


def student_logcdf(z: Any, nu: Any) -> Any:
    return Elemwise(StudentLogCdf())(pt.cast(z, "float64"), pt.cast(nu, "float64"))
