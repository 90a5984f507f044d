"""Families for proportions. `eta` is the logit of their mean or quantile, and `rho` is their precision."""

from functools import cache, partial
from types import MappingProxyType
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import special

from tailwright.errors import DataError
from tailwright.fitting.priors import Prior
from tailwright.models.parts.families.base import ResponseFamily, Responses, Symmetric
from tailwright.models.parts.predictors.pilot import Working
from tailwright.models.parts.predictors.working import for_mean, for_quantile


class Family(ResponseFamily):
    """The base of the families for proportions, each of which is also a distribution for your own PyMC model.

    Call one inside a `pm.Model`, as you would a PyMC distribution, or use its `dist`.

    Examples:
        >>> import pymc as pm
        >>> with pm.Model() as model:
        ...     median = pm.Beta("median", 1, 1)
        ...     y = tw.families.johnson_t("y", mu=median, precision=2, nu=4, observed=[0.2, 0.35, 0.9])
        >>> model.observed_RVs
        [y]
    """

    describes, link = "proportions", "logit"
    typical_log_precision: ClassVar[float]

    @property
    def log_precision_prior(self) -> Prior:
        return Prior("StudentT", nu=4, mu=self.typical_log_precision, sigma=2.5)

    def start(self, y: Responses) -> np.ndarray:
        return np.full(len(y), special.logit(np.median(y.middles(0, 1))))

    def working(self, y: Responses, q: float, dispersion: Any = None, extra_zeros: bool = False) -> Working:
        values = y.middles(0, 1)
        return for_quantile(values, q, dispersion) if self.models_quantile else for_mean(values, dispersion)

    def allows(self, *shapes: Any, q: float) -> Any:
        """Whether the shape parameters are in range."""
        return True

    def __call__(self, name: str, mu: Any = None, precision: Any = None, **options: Any) -> Any:
        """Add a variable with this distribution to the PyMC model in context.

        Args:
            name: The variable's name.
            mu: The mean or the quantile, between 0 and 1. Give this or `logit_mu`.
            precision: How closely the values gather about `mu`.
            **options: `logit_mu`, any shape parameter (`nu` or `phi`), any `quantile`, and PyMC's usual options.

        Returns:
            The PyMC variable.
        """
        import pymc as pm
        from pymc.distributions.transforms import logodds

        parameters, options = self._arguments(mu, precision, **options)
        observed = options.get("observed")
        if isinstance(observed, list | np.ndarray | pd.Series):
            values = np.asarray(observed, dtype=float)
            if (outside := (values <= 0) | (values >= 1)).any():
                raise DataError(
                    f"{name!r} must lie strictly between 0 and 1, but has {values[outside][0]:g} at position "
                    f"{np.flatnonzero(outside)[0]}. Model zeros and ones apart, as tw.Proportion does."
                )
        if observed is None:
            options.setdefault("default_transform", logodds)
        return pm.CustomDist(name, *parameters, **options)

    def dist(self, mu: Any = None, precision: Any = None, **options: Any) -> Any:
        """Make the distribution without adding it to a model, as PyMC's `dist` does.

        Args:
            mu: The mean or the quantile, between 0 and 1. Give this or `logit_mu`.
            precision: How closely the values gather about `mu`.
            **options: `logit_mu`, any shape parameter (`nu` or `phi`), any `quantile`, and PyMC's usual options.

        Returns:
            An unnamed PyMC variable.
        """
        import pymc as pm

        from tailwright.inference.internals.pymc_graphs import register_logccdf

        logccdf = partial(self._bounded, self.logccdf, options.get("quantile", 0.5), 0.0, -np.inf)
        parameters, options = self._arguments(mu, precision, **options)
        variable = pm.CustomDist.dist(*parameters, class_name=type(self).__name__, **options)
        # CustomDist has no argument for the upper tail, which pm.Censored uses.
        register_logccdf(variable, logccdf)
        return variable

    def _bounded(
        self, function: Any, q: float, below: float, above: float, y: Any, eta: Any, rho: Any, *shapes: Any
    ) -> Any:
        """`function` between 0 and 1, and the values `below` and `above` outside."""
        import pytensor.tensor as pt
        from pymc.distributions.dist_math import check_parameters

        inside = (y > 0) & (y < 1)
        value = function(pt.switch(inside, y, 0.5), eta, rho, *shapes, q=q)
        value = pt.switch(inside, value, pt.switch(y >= 1, above, below))
        return check_parameters(value, rho > 0, self.allows(*shapes, q=q), msg="parameters in range")

    def _arguments(
        self, mu: Any, precision: Any, logit_mu: Any = None, quantile: float = 0.5, **options: Any
    ) -> tuple[list[Any], dict[str, Any]]:
        import pymc as pm
        import pytensor.tensor as pt

        if (mu is None) == (logit_mu is None) or precision is None or not set(self.shapes) <= set(options):
            raise TypeError(
                f"{self.name} takes mu or logit_mu, and {', '.join(['precision', *self.shapes])}."
            )
        self.check_quantile(quantile)
        as_float = partial(pt.as_tensor, dtype="float64")
        eta = pm.math.logit(as_float(mu)) if logit_mu is None else logit_mu
        parameters = [as_float(p) for p in (eta, precision, *(options.pop(name) for name in self.shapes))]

        def random(*values: Any, rng: np.random.Generator, size: Any) -> np.ndarray:
            draws = self.draw(rng, np.broadcast(*values).shape if size is None else size, *values, q=quantile)
            # Heavy tails reach values that round to 0 or 1, where there is no density.
            return np.clip(draws, np.finfo(float).tiny, 1 - np.finfo(float).epsneg)

        return parameters, options | {
            "logp": partial(self._bounded, self.logp, quantile, -np.inf, -np.inf),
            "logcdf": partial(self._bounded, self.logcdf, quantile, -np.inf, 0.0),
            "random": random,
            "support_point": lambda rv, size, eta, *_: pt.zeros_like(rv) + pt.sigmoid(eta),
        }


def _beta_logp(y: Any, a: Any, b: Any, total: Any, near_bounds: bool = True) -> Any:
    import pytensor.tensor as pt

    kernel = (a - 1) * pt.log(y) + (b - 1) * pt.log1p(-y)
    if not near_bounds:
        return kernel + pt.gammaln(total) - pt.gammaln(a) - pt.gammaln(b)
    small = pt.where(a < b, a, b)
    share = small / total
    # Two huge log-gammas that are close differ by little but rounding error, so a series gives their difference.
    series = small * (pt.log(total) - 0.5 / total - share * (1 / 2 + share / 6))
    is_close = (total > 1e8) & (share < 1e-4)
    difference = pt.where(is_close, series, pt.gammaln(total) - pt.gammaln(total - small))
    return kernel + difference - pt.gammaln(small)


def _beta_logcdf(y: Any, a: Any, b: Any, total: Any) -> Any:
    import pytensor.tensor as pt

    # Where the CDF underflows, its series in y is close to a geometric one.
    ratio = pt.minimum(y * total / (a + 1), 1 - 1e-9)
    far_tail = _beta_logp(y, a, b, total) + pt.log(y * (1 - y) / a) - pt.log1p(-ratio)
    cdf = pt.betainc(a, b, y)
    return pt.where(cdf < 1e-290, far_tail, pt.log(pt.maximum(cdf, 1e-290)))


class Beta(Family):
    """Proportions that follow Beta(mρ, (1 − m)ρ), with mean m and precision ρ.

    Examples:
        >>> tw.Proportion("cover ~ grass", family="beta").title
        'Beta regression'
    """

    name, title, typical_log_precision = "beta", "Beta", 2.5

    def logp(self, y: Any, eta: Any, rho: Any, *shapes: Any, q: float) -> Any:
        import pytensor.tensor as pt

        odds = pt.exp(eta)
        b = rho / (1 + odds)
        return _beta_logp(y, odds * b, b, rho, self.near_bounds)

    def logcdf(self, y: Any, eta: Any, rho: Any, *shapes: Any, q: float) -> Any:
        import pytensor.tensor as pt

        return _beta_logcdf(y, rho * pt.sigmoid(eta), rho * pt.sigmoid(-eta), rho)

    def logccdf(self, y: Any, eta: Any, rho: Any, *shapes: Any, q: float) -> Any:
        return self.logcdf(1 - y, -eta, rho, *shapes, q=q)

    def ppf(self, level: Any, eta: Any, rho: Any, *shapes: Any, q: float) -> np.ndarray:
        return special.betaincinv(rho * special.expit(eta), rho * special.expit(-eta), level)

    def draw(
        self, rng: np.random.Generator, size: Any, eta: Any, rho: Any, *shapes: Any, q: float
    ) -> np.ndarray:
        return rng.beta(rho * special.expit(eta), rho * special.expit(-eta), size)

    def rough_precision(self, dispersion: Any, location: float) -> Any:
        return np.maximum(1 / dispersion - 1, 0.5)


class RectangularBeta(Beta):
    """A beta mixed with a uniform, which takes the outliers. The mean is m, and the uniform's weight φ(1 − |2m − 1|).

    Examples:
        >>> tw.Proportion("cover ~ grass", family="rectangular_beta").title
        'Rectangular beta regression'
    """

    name, title = "rectangular_beta", "Rectangular beta"
    shapes = MappingProxyType({"phi": (0.0, Prior("Beta", alpha=1, beta=2))})
    # The uniform may take most of the values, and leave the beta to one tight cluster of them.
    second_mode = MappingProxyType({"phi": 0.95})

    def allows(self, *shapes: Any, q: float) -> Any:
        return (shapes[0] >= 0) & (shapes[0] < 1)

    @staticmethod
    def _parts(eta: Any, rho: Any, phi: Any, xp: Any) -> tuple[Any, Any, Any]:
        """The uniform's weight, and the beta's two shapes."""
        odds = xp.exp(eta)
        rest = 1 / (1 + odds)
        half = phi * rest * xp.minimum(odds, 1)
        scale = rho / (1 - 2 * half)
        return 2 * half, (odds * rest - half) * scale, (rest - half) * scale

    def logp(self, y: Any, eta: Any, rho: Any, *shapes: Any, q: float) -> Any:
        import pytensor.tensor as pt

        weight, a, b = self._parts(eta, rho, shapes[0], pt)
        return pt.log(weight + (1 - weight) * pt.exp(_beta_logp(y, a, b, rho, self.near_bounds)))

    def logcdf(self, y: Any, eta: Any, rho: Any, *shapes: Any, q: float) -> Any:
        import pytensor.tensor as pt

        weight, a, b = self._parts(eta, rho, shapes[0], pt)
        return pt.log(weight * y + (1 - weight) * pt.betainc(a, b, y))

    def ppf(self, level: Any, eta: Any, rho: Any, *shapes: Any, q: float) -> np.ndarray:
        from scipy.optimize.elementwise import find_root

        def excess(z: Any, level: Any, weight: Any, a: Any, b: Any) -> np.ndarray:
            y = special.expit(z)
            return weight * y + (1 - weight) * special.betainc(a, b, y) - level

        arguments = (level, *self._parts(eta, rho, shapes[0], np))
        return special.expit(find_root(excess, (-800, 40), args=arguments, tolerances={"xatol": 1e-10}).x)

    def draw(
        self, rng: np.random.Generator, size: Any, eta: Any, rho: Any, *shapes: Any, q: float
    ) -> np.ndarray:
        weight, a, b = self._parts(eta, rho, shapes[0], np)
        return np.where(rng.random(size) < weight, rng.random(size), rng.beta(a, b, size))


def _log_hazard(x: Any, xp: Any) -> Any:
    """log(−log(1 − eˣ)) for x < 0, which is x itself, to rounding, below −36."""
    tail, near = xp.maximum(xp.minimum(x, -1), -36), xp.maximum(x, -1)
    return xp.minimum(x + 36, 0) + xp.log(-xp.where(x < -1, xp.log1p(-xp.exp(tail)), xp.log(-xp.expm1(near))))


def _from_log_hazard(hazard: Any, xp: Any) -> Any:
    """The inverse of `_log_hazard`."""
    return xp.minimum(hazard + 36, 0) + xp.log(-xp.expm1(-xp.exp(xp.clip(hazard, -36, 36))))


class Kumaraswamy(Family):
    """Proportions with the CDF 1 − (1 − y^ρ)^c, where c is set so that m is the chosen quantile.

    Examples:
        >>> tw.Proportion("cover ~ grass", family="kumaraswamy", quantile=0.9).title
        'Kumaraswamy regression for the 0.9 quantile'
    """

    name, title, typical_log_precision = "kumaraswamy", "Kumaraswamy", 0.5
    models_quantile, dispersion_power = True, -2

    @staticmethod
    def _log_c(eta: Any, rho: Any, q: float, xp: Any) -> Any:
        return np.log(-np.log1p(-q)) - _log_hazard(-rho * xp.log1p(xp.exp(-eta)), xp)

    def logp(self, y: Any, eta: Any, rho: Any, *shapes: Any, q: float) -> Any:
        import pytensor.tensor as pt

        log_c, hazard = self._log_c(eta, rho, q, pt), _log_hazard(rho * pt.log(y), pt)
        return pt.log(rho) + log_c + (rho - 1) * pt.log(y) + pt.exp(hazard) - pt.exp(log_c + hazard)

    def logcdf(self, y: Any, eta: Any, rho: Any, *shapes: Any, q: float) -> Any:
        import pytensor.tensor as pt

        hazard = self._log_c(eta, rho, q, pt) + _log_hazard(rho * pt.log(y), pt)
        return _from_log_hazard(hazard, pt)

    def logccdf(self, y: Any, eta: Any, rho: Any, *shapes: Any, q: float) -> Any:
        import pytensor.tensor as pt

        return -pt.exp(self._log_c(eta, rho, q, pt) + _log_hazard(rho * pt.log(y), pt))

    def ppf(self, level: Any, eta: Any, rho: Any, *shapes: Any, q: float) -> np.ndarray:
        hazard = np.log(-np.log1p(-level)) - self._log_c(eta, rho, q, np)
        return np.exp(_from_log_hazard(hazard, np) / rho)

    def mean(self, eta: Any, rho: Any, *shapes: Any, q: float) -> np.ndarray:
        log_c = self._log_c(eta, rho, q, np)
        limited = np.minimum(log_c, 30)  # beyond this the mean falls as c^(−1/ρ)
        return np.exp(limited + special.betaln(1 + 1 / rho, np.exp(limited)) - (log_c - limited) / rho)

    def rough_precision(self, dispersion: Any, location: float) -> Any:
        return 1.3 / np.sqrt(dispersion) / (1 - location)


@cache
def _t_quantile_series(q: float) -> np.ndarray:
    """Chebyshev coefficients, in 1 / (1 + nu) mapped onto (−1, 1), of asinh(quantile) × nu / (1 + nu)."""
    x = np.linspace(-1, 1, 4001)[1:]
    nu = 1 / (0.4001 + 0.4002 * x) - 1
    return np.polynomial.chebyshev.chebfit(x, np.arcsinh(special.stdtrit(nu, q)) * nu / (1 + nu), 40)


def _t_quantile(nu: Any, q: float) -> Any:
    """Student's quantile for nu ≥ 0.25, as a series: PyTensor's own has no gradient in nu."""
    import pytensor.tensor as pt

    if q == 0.5:
        return 0.0
    if isinstance(nu, np.ndarray | float):
        return special.stdtrit(nu, q)
    series = _t_quantile_series(q)
    angle = pt.arccos((1 / (1 + nu) - 0.4001) / 0.4002)
    return pt.sinh((series * pt.cos(angle[..., None] * np.arange(len(series)))).sum(axis=-1) * (1 + nu) / nu)


class JohnsonT(Symmetric, Family):
    """Proportions whose logit is Student-t with scale 1 / ρ, placed so that m is the chosen quantile.

    Examples:
        >>> tw.Proportion("cover ~ grass", family="johnson_t").title
        'Johnson-t regression'
    """

    name, title, typical_log_precision = "johnson_t", "Johnson-t", 0.5
    models_quantile, dispersion_power = True, -2
    shapes = MappingProxyType({"nu": (1.0, Prior("LogNormal", mu=np.log(6), sigma=1))})

    def allows(self, *shapes: Any, q: float) -> Any:
        return shapes[0] > (0 if q == 0.5 else 0.25)

    def error_and_scale(self, y: Any, eta: Any, rho: Any, *shapes: Any, q: float) -> tuple[Any, Any]:
        return self.standardised(y, eta, rho, *shapes, q=q) / rho, 1 / rho

    def standardised(self, y: Any, *parameters: Any, q: float) -> Any:
        import pytensor.tensor as pt

        (eta, rho, nu), xp = parameters, np if isinstance(y, np.ndarray) else pt
        return _t_quantile(nu, q) + rho * (xp.log(y / (1 - y)) - eta)

    def logp(self, y: Any, eta: Any, rho: Any, *shapes: Any, q: float) -> Any:
        import pymc as pm
        import pytensor.tensor as pt

        z = self.standardised(y, eta, rho, *shapes, q=q)
        return pm.logp(pm.StudentT.dist(shapes[0]), z) + pt.log(rho) - pt.log(y * (1 - y))

    def ppf(self, level: Any, eta: Any, rho: Any, *shapes: Any, q: float) -> np.ndarray:
        return special.expit(eta + (special.stdtrit(shapes[0], level) - special.stdtrit(shapes[0], q)) / rho)

    def draw(
        self, rng: np.random.Generator, size: Any, eta: Any, rho: Any, *shapes: Any, q: float
    ) -> np.ndarray:
        return special.expit(eta + (rng.standard_t(shapes[0], size) - special.stdtrit(shapes[0], q)) / rho)

    def mean(self, eta: Any, rho: Any, *shapes: Any, q: float) -> np.ndarray:
        """The trapezium rule at t = sinh(u), whose nodes thin out along the tails."""
        nu, odds_against = shapes[0], np.exp(-np.clip(eta, -300, 300))
        shift = special.stdtrit(nu, q)
        total, mass = 0.0, 0.0
        for u in np.linspace(-6.3, 6.3, 43):
            weight = np.cosh(u) * (1 + np.sinh(u) ** 2 / nu) ** (-(nu + 1) / 2)
            total += weight / (1 + odds_against * np.exp(np.minimum((shift - np.sinh(u)) / rho, 300)))
            mass += weight
        return np.asarray(total / mass)

    def rough_precision(self, dispersion: Any, location: float) -> Any:
        return 1 / np.sqrt(dispersion)
