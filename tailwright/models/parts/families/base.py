"""What every family provides.

Its functions take `eta`, the linear predictor; `rho`, its precision or its scale; and then its shape parameters and
any trials. `logp`, `logcdf` and `logccdf` build PyTensor graphs; `ppf`, `mean` and `draw` work on NumPy arrays.
"""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, fields
from types import MappingProxyType
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special

from tailwright.fitting.priors import Prior
from tailwright.models.parts.predictors.pilot import Pilot, Working, for_precision

INVERSE_LINKS = {
    "identity": np.asarray,
    "log": lambda eta: np.exp(np.minimum(eta, 700)),
    "logit": special.expit,
}


@dataclass(frozen=True)
class Responses:
    """Rows' responses, on the modelled scale. Each lies above `low` and at most at `high`, or else equals both."""

    low: np.ndarray
    high: np.ndarray
    which: np.ndarray  # of several responses
    trials: np.ndarray | None = None
    se: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.low)

    def __getitem__(self, rows: Any) -> Responses:
        columns = (getattr(self, own.name) for own in fields(self))
        return Responses(*(None if column is None else column[rows] for column in columns))  # type: ignore[arg-type]

    @property
    def is_measured(self) -> np.ndarray:
        return self.low == self.high

    def middles(self, least: float = -np.inf, most: float = np.inf) -> np.ndarray:
        """A stand-in for each value: the middle of its interval, within these bounds, or else its one limit."""
        low, high = np.maximum(self.low, least), np.minimum(self.high, most)
        return (np.where(np.isinf(low), high, low) + np.where(np.isinf(high), low, high)) / 2


@dataclass(frozen=True)
class ResponseFamily:
    """The base of every distribution that a regression's response can have.

    A regression's `family` may be the name of a built-in one, or an instance of your own subclass.

    Examples:
        >>> family = tw.Regression("count ~ dose", "poisson").distribution
        >>> isinstance(family, tw.families.ResponseFamily), family.link
        (True, 'log')
    """

    name: ClassVar[str]
    title: ClassVar[str]
    describes: ClassVar[str]  # "values", "counts", "successes" or "proportions"
    link: ClassVar[str]
    rho_name: ClassVar[str | None] = "precision"  # or "sigma", or None if it has no such parameter
    dispersion_power: ClassVar[float] = -1  # the pilot's dispersion goes as this power of rho
    models_quantile: ClassVar[bool] = False  # whether eta gives a quantile, or else the mean
    # Shape parameters: the least that a fitted model allows, and the prior on the rest.
    shapes: ClassVar[Mapping[str, tuple[float, Prior]]] = MappingProxyType({})
    # Shape parameters with which the posterior may have a second mode, at a much higher precision.
    second_mode: ClassVar[Mapping[str, float]] = MappingProxyType({})

    # Whether proportions may lie within a millionth of 0 or 1. Without any, a density may take a quicker form.
    near_bounds: bool = True

    def logp(self, y: Any, eta: Any, rho: Any, *shapes: Any, q: float) -> Any:
        raise NotImplementedError

    def logcdf(self, y: Any, eta: Any, rho: Any, *shapes: Any, q: float) -> Any:
        raise NotImplementedError

    def logccdf(self, y: Any, eta: Any, rho: Any, *shapes: Any, q: float) -> Any:
        """log P(Y > y). Taken from the CDF, it would be -inf as soon as that rounds to 1."""
        raise NotImplementedError

    def log_between(self, low: Any, high: Any, *parameters: Any, q: float) -> Any:
        """log P(low < Y ≤ high), from whichever tail is nearer."""
        import pytensor.tensor as pt

        lower = [self.logcdf(y, *parameters, q=q) for y in (high, low)]
        upper = [self.logccdf(y, *parameters, q=q) for y in (low, high)]
        return log_difference(
            *(pt.where(lower[0] < upper[0], a, b) for a, b in zip(lower, upper, strict=True))
        )

    def ppf(self, level: Any, eta: Any, rho: Any, *shapes: Any, q: float) -> np.ndarray:
        raise NotImplementedError

    def mean(self, eta: Any, rho: Any, *shapes: Any, q: float) -> np.ndarray:
        return self.inverse_link(eta)

    def draw(
        self, rng: np.random.Generator, size: Any, eta: Any, rho: Any, *shapes: Any, q: float
    ) -> np.ndarray:
        return self.ppf(rng.random(size), eta, rho, *shapes, q=q)

    def inverse_link(self, eta: Any) -> np.ndarray:
        return INVERSE_LINKS[self.link](eta)

    def assuming(self, **conditions: bool) -> Self:
        """A copy with other values of the fields above, and any attributes that a subclass adds."""
        family = copy(self)
        vars(family).update(conditions)
        return family

    def check_quantile(self, quantile: float) -> None:
        if not 0.001 <= quantile <= 0.999:
            raise ValueError(f"quantile must lie between 0.001 and 0.999, not {quantile}.")
        if quantile != 0.5 and not self.models_quantile:
            raise ValueError(f"{self.name} models the mean. For a quantile, use johnson_t or kumaraswamy.")

    @property
    def log_precision_prior(self) -> Prior:
        raise NotImplementedError

    # The rest serves the pilot, which only chooses the sampler's coordinates.

    def start(self, y: Responses) -> np.ndarray:
        """A first guess at each row's eta."""
        raise NotImplementedError

    def working(self, y: Responses, q: float, dispersion: Any = None, extra_zeros: bool = False) -> Working:
        """The pilot's scoring step. It estimates the dispersion, unless that is given."""
        raise NotImplementedError

    def rough_precision(self, dispersion: Any, location: float) -> Any:
        """A starting value of rho, from the pilot's dispersion and a typical value of the response."""
        raise NotImplementedError

    def working_for_rho(self, y: Responses, location: Pilot, guess: np.ndarray) -> Working:
        return for_precision(location, guess, -self.dispersion_power)


class Symmetric(ResponseFamily):
    """After a transformation, its errors are Student-t or, with no shape parameter, normal."""

    def error_and_scale(self, y: Any, eta: Any, rho: Any, *shapes: Any, q: float) -> tuple[Any, Any]:
        """Of tensors or of arrays."""
        raise NotImplementedError

    def standardised(self, y: Any, *parameters: Any, q: float) -> Any:
        error, scale = self.error_and_scale(y, *parameters, q=q)
        return error / scale

    def logcdf(self, y: Any, eta: Any, rho: Any, *shapes: Any, q: float) -> Any:
        return _standard_logcdf(self.standardised(y, eta, rho, *shapes, q=q), *shapes)

    def logccdf(self, y: Any, eta: Any, rho: Any, *shapes: Any, q: float) -> Any:
        return _standard_logcdf(-self.standardised(y, eta, rho, *shapes, q=q), *shapes)

    def log_between(self, low: Any, high: Any, *parameters: Any, q: float) -> Any:
        import pytensor.tensor as pt

        low, high = (self.standardised(y, *parameters, q=q) for y in (low, high))
        # Reflected into the lower tail, where the CDF keeps its digits.
        ends = pt.where(low + high > 0, -low, high), pt.where(low + high > 0, -high, low)
        return log_difference(*(_standard_logcdf(end, *parameters[2:]) for end in ends))


def _standard_logcdf(z: Any, nu: Any = None) -> Any:
    import pymc as pm

    if nu is None:
        return pm.logcdf(pm.Normal.dist(), z)
    from tailwright.models.parts.student_cdf import student_logcdf

    return student_logcdf(z, nu)


def log_difference(larger: Any, smaller: Any) -> Any:
    import pytensor.tensor as pt

    return larger + pt.log1mexp(smaller - larger)
