"""Check a model's priors, and put them in its graph."""

from collections.abc import Collection, Mapping
from dataclasses import fields
from typing import Any, Self

import numpy as np

from tailwright.fitting.priors import FAMILIES, Prior
from tailwright.naming import suggest


class Replaceable:
    """JSON for a dataclass of plain options and replaced priors."""

    priors: Mapping[str, Prior]

    def with_priors_of(self, case: Any) -> Self:
        """With any priors that were scaled to this case's responses held fixed. By default none were."""
        return self

    def unobserved(self, case: Any) -> Any:
        """The case for draws from the priors. By default, quantities do not read its responses anyway."""
        return case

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


def add_lkj_shares(name: str, eta: Any, size: int, columns: Any) -> Any:
    """(1 + r) / 2, for partial correlations r in these columns of a matrix. Under LKJ they are independent."""
    import pymc as pm

    concentration = eta + (size - 2 - columns) / 2
    return pm.Beta(name, concentration, concentration, shape=np.shape(columns))


def add_unitless_prior(
    name: str, family: str, data: Mapping[str, Any], shape: tuple[Any, ...] = (), stretch: Any = None
) -> Any:
    """The same, but what is sampled has location 0 and scale 1, so chains start well whatever the units.

    A half-normal or half-t is sampled over any `stretch`, which changes its coordinate and not its prior.
    """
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
        case "HalfNormal" | "HalfStudentT" if stretch is not None:
            return given["sigma"] * stretch * draw(family, sigma=1 / stretch)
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
