"""Priors as plain descriptions, so that they print, compare and save without PyMC."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from difflib import get_close_matches
from math import inf, isfinite
from typing import Any, Self

import numpy as np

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


def suggest(name: str, known: Collection[str]) -> str:
    close = get_close_matches(name, list(known), n=1)
    return (f"Did you mean {close[0]!r}? " if close else "") + f"The choices are {', '.join(known)}."


@dataclass(frozen=True, init=False, repr=False)
class Prior:
    """A distribution by its PyMC name, in the user's units: ``Prior("Normal", mu=0, sigma=2)``."""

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


class Replaceable:
    """JSON for a dataclass of plain options and replaced priors."""

    priors: Mapping[str, Prior]

    def to_json(self) -> dict[str, Any]:
        options = {option.name: getattr(self, option.name) for option in fields(self)}  # type: ignore[arg-type]
        return options | {"priors": {name: prior.to_json() for name, prior in self.priors.items()}}

    @classmethod
    def from_json(cls, options: Mapping[str, Any]) -> Self:
        return cls(
            **{**options, "priors": {name: Prior(**prior) for name, prior in options["priors"].items()}}
        )


def check_priors(priors: Mapping[str, Prior], known: Collection[str], signed: Collection[str]) -> None:
    for name, prior in priors.items():
        if name not in known:
            raise ValueError(f"This model has no prior called {name!r}. {suggest(name, known)}")
        if not isinstance(prior, Prior):
            raise TypeError(f'Give the prior for {name} as, for example, tw.Prior("HalfNormal", sigma=2).')
        if name not in signed and not prior.is_positive:
            raise ValueError(
                f"{name} cannot be negative, but {prior} can. "
                "Use LogNormal, Gamma, HalfNormal, or TruncatedNormal with lower=0."
            )


def prior_inputs(priors: Mapping[str, Prior]) -> dict[str, np.ndarray]:
    """Priors' numbers as model data, so that one compilation serves every scale."""
    return {
        f"{name}_prior_{parameter}": np.array(value)
        for name, prior in priors.items()
        for parameter, value in prior.parameters
    }


def add_prior(name: str, family: str, data: Mapping[str, Any], variable: str | None = None) -> Any:
    """Add a variable to the PyMC model in context, reading its parameters from the model's data."""
    import pymc as pm

    parameters = {parameter: data[f"{name}_prior_{parameter}"] for parameter in FAMILIES[family][0]}
    variable = variable or name
    if family == "BetaPrime":
        share = pm.Beta(f"{variable}_share", parameters["alpha"], parameters["beta"])
        return pm.Deterministic(variable, parameters["scale"] * share / (1 - share))
    return getattr(pm, family)(variable, **parameters)


def add_unitless_prior(name: str, family: str, data: Mapping[str, Any], shape: tuple[Any, ...] = ()) -> Any:
    """The same, but what is sampled has location 0 and scale 1, so chains start well whatever the units."""
    import pymc as pm

    given = {parameter: data[f"{name}_prior_{parameter}"] for parameter in FAMILIES[family][0]}

    def draw(family: str, **unit: Any) -> Any:
        return getattr(pm, family)(f"{name}_unitless", **(given | unit), shape=shape)

    match family:
        case "Normal" | "StudentT":
            return given["mu"] + given["sigma"] * draw(family, mu=0, sigma=1)
        case "LogNormal":
            return pm.math.exp(given["mu"] + given["sigma"] * draw("Normal", mu=0, sigma=1))
        case "TruncatedNormal":
            centre = (given["mu"] - given["lower"]) / given["sigma"]
            return given["lower"] + given["sigma"] * draw(family, mu=centre, sigma=1, lower=0)
        case "Cauchy":
            return given["alpha"] + given["beta"] * draw(family, alpha=0, beta=1)
        case "HalfNormal" | "HalfStudentT":
            return given["sigma"] * draw(family, sigma=1)
        case "HalfCauchy" | "InverseGamma":
            return given["beta"] * draw(family, beta=1)
        case "Gamma":
            return draw(family, beta=1) / given["beta"]
        case "Exponential":
            return draw(family, lam=1) / given["lam"]
        case "Pareto":
            return given["m"] * draw(family, m=1)
        case "BetaPrime":
            share = pm.Beta(f"{name}_unitless", given["alpha"], given["beta"], shape=shape)
            return given["scale"] * share / (1 - share)
    return draw(family)
