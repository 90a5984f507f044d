"""Priors as plain descriptions, so that they print, compare and save without PyMC."""

from dataclasses import dataclass
from math import inf, isfinite
from typing import Any

from tailwright.naming import suggest

# Each family's parameters, as PyMC names them, and whether it can be negative.
FAMILIES: dict[str, tuple[tuple[str, ...], bool]] = {
    "Normal": (("mu", "sigma"), True),
    "StudentT": (("nu", "mu", "sigma"), True),
    "Cauchy": (("alpha", "beta"), True),
    "Uniform": (("lower", "upper"), True),
    "TruncatedNormal": (("mu", "sigma", "lower"), True),
    "HalfNormal": (("sigma",), False),
    "HalfStudentT": (("nu", "sigma"), False),
    "HalfCauchy": (("beta",), False),
    "LogNormal": (("mu", "sigma"), False),
    "Exponential": (("lam",), False),
    "Gamma": (("alpha", "beta"), False),
    "InverseGamma": (("alpha", "beta"), False),
    "Beta": (("alpha", "beta"), False),
    "Pareto": (("alpha", "m"), False),
    "LKJ": (("eta",), False),
    "BetaPrime": (("alpha", "beta", "scale"), False),
}
LOCATIONS = {"mu", "lower", "upper"}


@dataclass(frozen=True, init=False, repr=False)
class Prior:
    """A prior distribution, for a model's `priors`. Its numbers are in the data's units.

    Args:
        family: The distribution's name in PyMC: Normal, StudentT, Cauchy, Uniform, TruncatedNormal,
            HalfNormal, HalfStudentT, HalfCauchy, LogNormal, Exponential, Gamma, InverseGamma, Beta or Pareto.
            LKJ, with `eta`, and BetaPrime, with `alpha`, `beta` and `scale`, are also known.
        **parameters: Its parameters, under PyMC's names.

    Examples:
        >>> model = tw.Gompertz(priors={"inflection": tw.Prior("Normal", mu=40, sigma=10)})
        >>> model.priors
        {'inflection': Normal(mu=40, sigma=10)}
    """

    family: str
    parameters: tuple[tuple[str, float], ...]

    def __init__(self, family: str, **parameters: float) -> None:
        if family not in FAMILIES:
            raise ValueError(f"There is no prior family {family!r}. {suggest(family, FAMILIES)}")
        names = FAMILIES[family][0]
        if set(parameters) != set(names):
            raise ValueError(f"{family} takes {', '.join(names)}, not {', '.join(parameters) or 'nothing'}.")
        for name, value in parameters.items():
            signed = name in LOCATIONS or (family, name) == ("Cauchy", "alpha")
            if not isfinite(value) or (value <= 0 and not signed):
                raise ValueError(
                    f"{family}'s {name} must be {'finite' if signed else 'positive'}, not {value}."
                )
        if parameters.get("lower", -inf) >= parameters.get("upper", inf):
            raise ValueError(f"{family}'s lower bound must be below its upper bound.")
        object.__setattr__(self, "family", family)
        object.__setattr__(self, "parameters", tuple((name, float(parameters[name])) for name in names))

    def __repr__(self) -> str:
        return f"{self.family}({', '.join(f'{name}={value:.4g}' for name, value in self.parameters)})"

    @property
    def is_positive(self) -> bool:
        return not FAMILIES[self.family][1] or dict(self.parameters).get("lower", -inf) >= 0

    def to_json(self) -> dict[str, Any]:
        return {"family": self.family, **dict(self.parameters)}


@dataclass(frozen=True)
class NamedPrior:
    """Where a prior of the printed model is in the PyMC graph, whose variables are chosen to suit the samplers."""

    names: tuple[str, ...]  # as printed, and then any others that mean it, alone or as one of a set
    variable: str
    # For a prior that the graph has only summed with others: which entry of `variable` it is on, and what it is.
    entry: tuple[int, Prior] | None = None
