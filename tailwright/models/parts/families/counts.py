"""Families for counts, and for successes out of a known number of trials, which come last among their arguments."""

from typing import Any, ClassVar

import numpy as np
from scipy import special

from tailwright.fitting.priors import Prior
from tailwright.models.parts.families.base import ResponseFamily, Responses
from tailwright.models.parts.predictors.pilot import Working

LARGEST_MEAN = 1e15  # that NumPy can draw from


class Discrete(ResponseFamily):
    def cdf(self, y: Any, eta: Any, rho: Any, *shapes: Any) -> np.ndarray:
        """On NumPy arrays, for y of 0 or more."""
        raise NotImplementedError

    def ppf(self, level: Any, eta: Any, rho: Any, *shapes: Any, q: float) -> np.ndarray:
        """The least count whose CDF reaches the level, by doubling and then halving."""
        shape = np.broadcast(level, eta, rho, *shapes).shape
        low, high = np.full(shape, -1.0), np.zeros(shape)
        while (short := (self.cdf(high, eta, rho, *shapes) < level) & (high < LARGEST_MEAN)).any():
            low, high = np.where(short, high, low), np.where(short, 2 * high + 1, high)
        while (high - low > 1).any():
            middle = np.ceil((low + high) / 2)
            short = (self.cdf(middle, eta, rho, *shapes) < level) & (middle < high)
            low, high = np.where(short, middle, low), np.where(short, high, middle)
        return high

    @property
    def log_precision_prior(self) -> Prior:
        # Counts with no extra spread leave it unbounded above, where a heavier tail would reach rounding error.
        return Prior("Normal", mu=1.5, sigma=2.5)

    def _moments(self, eta: np.ndarray, trials: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mean; its slope in eta, which is the least variance; and the variance for each unit of dispersion."""
        raise NotImplementedError

    def working(self, y: Responses, q: float, dispersion: Any = None, extra_zeros: bool = False) -> Working:
        values, trials = y.middles(0), () if y.trials is None else (y.trials,)

        def working(eta: np.ndarray, freedom: float) -> tuple[np.ndarray, np.ndarray, Any]:
            eta = np.clip(eta, -25, 30)
            mean, slope, extra = self._moments(eta, y.trials)
            excess, counted = (values - mean) ** 2 * len(y) / freedom - slope, np.ones(len(y))
            found, structural = (0.1 if self.rho_name else 1e-12) if dispersion is None else dispersion, 0.1
            for _ in range(6):
                if extra_zeros:  # EM, for the chance that each zero is the family's own
                    own = (1 - structural) * self.cdf(0, eta, self.rough_precision(found, 0), *trials)
                    counted = np.where(values == 0, own / (own + structural), 1)
                    structural = max(1 - counted.mean(), 1e-3)
                if self.rho_name and dispersion is None:
                    weights = counted * extra / (slope + found * extra) ** 2
                    found = float(np.clip(weights @ excess / (weights @ extra), 1e-3, self._most_dispersion))
            weights = np.maximum(counted, 1e-3) * slope**2 / (slope + found * extra)
            return eta + np.clip((values - mean) / slope, -30, 30), weights, found

        return working

    _most_dispersion = 20.0

    def rough_precision(self, dispersion: Any, location: float) -> Any:
        return 1 / dispersion


class Poisson(Discrete):
    """Counts whose variance equals their mean, with a log link.

    Examples:
        >>> tw.Regression("count ~ dose", family="poisson").title
        'Poisson regression'
    """

    name, title, describes, link = "poisson", "Poisson", "counts", "log"
    rho_name: ClassVar[Any] = None

    def logp(self, y: Any, eta: Any, rho: Any, *shapes: Any, q: float) -> Any:
        import pytensor.tensor as pt

        return y * eta - pt.exp(eta) - pt.gammaln(y + 1)

    def logcdf(self, y: Any, eta: Any, rho: Any, *shapes: Any, q: float) -> Any:
        import pytensor.tensor as pt

        return self._tail(pt.gammaincc(y + 1, pt.exp(eta)), y, eta, rho)

    def logccdf(self, y: Any, eta: Any, rho: Any, *shapes: Any, q: float) -> Any:
        import pytensor.tensor as pt

        return self._tail(pt.gammainc(y + 1, pt.exp(eta)), y + 1, eta, rho)

    def _tail(self, chance: Any, first: Any, eta: Any, rho: Any) -> Any:
        """Where a tail underflows, nearly all of it is its first term."""
        import pytensor.tensor as pt

        return pt.where(
            chance < 1e-290, self.logp(first, eta, rho, q=0.5), pt.log(pt.maximum(chance, 1e-290))
        )

    def cdf(self, y: Any, eta: Any, rho: Any, *shapes: Any) -> np.ndarray:
        return special.gammaincc(y + 1, self.inverse_link(eta))

    def draw(
        self, rng: np.random.Generator, size: Any, eta: Any, rho: Any, *shapes: Any, q: float
    ) -> np.ndarray:
        return rng.poisson(np.minimum(self.inverse_link(eta), LARGEST_MEAN), size)

    def start(self, y: Responses) -> np.ndarray:
        values = y.middles(0)
        return np.log((values + values.mean()) / 2 + 0.01)

    def _moments(self, eta: np.ndarray, trials: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        mean = np.exp(eta)
        return mean, mean, mean**2


class NegativeBinomial(Poisson):
    """Counts with mean m and variance m + m² / precision, with a log link.

    Examples:
        >>> tw.Regression("count ~ dose", family="negative_binomial").title
        'Negative binomial regression'
    """

    name, title, rho_name = "negative_binomial", "Negative binomial", "precision"

    def logp(self, y: Any, eta: Any, rho: Any, *shapes: Any, q: float) -> Any:
        import pytensor.tensor as pt

        odds = eta - pt.log(rho)
        ways = pt.gammaln(y + rho) - pt.gammaln(rho) - pt.gammaln(y + 1)
        return ways + y * odds - (y + rho) * pt.softplus(odds)

    def logcdf(self, y: Any, eta: Any, rho: Any, *shapes: Any, q: float) -> Any:
        import pytensor.tensor as pt

        return self._tail(pt.betainc(rho, y + 1, pt.sigmoid(pt.log(rho) - eta)), y, eta, rho)

    def logccdf(self, y: Any, eta: Any, rho: Any, *shapes: Any, q: float) -> Any:
        import pytensor.tensor as pt

        return self._tail(pt.betainc(y + 1, rho, pt.sigmoid(eta - pt.log(rho))), y + 1, eta, rho)

    def cdf(self, y: Any, eta: Any, rho: Any, *shapes: Any) -> np.ndarray:
        return special.betainc(rho, y + 1, special.expit(np.log(rho) - eta))

    def draw(
        self, rng: np.random.Generator, size: Any, eta: Any, rho: Any, *shapes: Any, q: float
    ) -> np.ndarray:
        return rng.poisson(np.minimum(self.inverse_link(eta) * rng.gamma(rho, 1 / rho, size), LARGEST_MEAN))


def _log_choose(n: Any, k: Any) -> Any:
    import pytensor.tensor as pt

    return pt.gammaln(n + 1) - pt.gammaln(k + 1) - pt.gammaln(n - k + 1)


class Binomial(Discrete):
    """Successes in a known number of trials, with a logit link. Its `mean` is the chance of a success.

    Examples:
        >>> tw.Regression("dead ~ dose", family="binomial", trials="exposed").title
        'Binomial regression'
    """

    name, title, describes, link = "binomial", "Binomial", "successes", "logit"
    rho_name: ClassVar[Any] = None

    def logp(self, y: Any, eta: Any, rho: Any, *shapes: Any, q: float) -> Any:
        import pytensor.tensor as pt

        return _log_choose(shapes[-1], y) + y * eta - shapes[-1] * pt.softplus(eta)

    def cdf(self, y: Any, eta: Any, rho: Any, *shapes: Any) -> np.ndarray:
        failures = shapes[-1] - y
        return np.where(failures > 0, special.betainc(np.maximum(failures, 1), y + 1, special.expit(-eta)), 1)

    def draw(
        self, rng: np.random.Generator, size: Any, eta: Any, rho: Any, *shapes: Any, q: float
    ) -> np.ndarray:
        return rng.binomial(np.asarray(shapes[-1], np.int64), special.expit(eta), size)

    def start(self, y: Responses) -> np.ndarray:
        return special.logit((y.low + 0.5) / (y.trials + 1))  # type: ignore[operator]

    def _moments(self, eta: np.ndarray, trials: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        slope = trials * special.expit(eta) * special.expit(-eta)
        return trials * special.expit(eta), slope, slope * (trials - 1)


class BetaBinomial(Binomial):
    """Successes whose chance varies between rows, as a beta distribution with a mean and a precision.

    Examples:
        >>> tw.Regression("dead ~ dose", family="beta_binomial", trials="exposed").title
        'Beta-binomial regression'
    """

    name, title, rho_name = "beta_binomial", "Beta-binomial", "precision"
    _most_dispersion = 0.8

    def logp(self, y: Any, eta: Any, rho: Any, *shapes: Any, q: float) -> Any:
        import pytensor.tensor as pt

        a, b, n = rho * pt.sigmoid(eta), rho * pt.sigmoid(-eta), shapes[-1]
        rising = [
            pt.gammaln(start + count) - pt.gammaln(start) for start, count in ((a, y), (b, n - y), (rho, n))
        ]
        return _log_choose(n, y) + rising[0] + rising[1] - rising[2]

    def cdf(self, y: Any, eta: Any, rho: Any, *shapes: Any) -> np.ndarray:
        """The sum of its terms, each found from the one before."""
        a, b, n = rho * special.expit(eta), rho * special.expit(-eta), shapes[-1]
        term = special.betaln(a, b + n) - special.betaln(a, b)
        total = np.exp(term) + 0.0 * y
        for k in range(1, int(np.minimum(y, n).max()) + 1):
            left = np.maximum(n - k, 0)
            term = term + np.log((left + 1) * (a + k - 1) / (k * (b + left)))
            total = total + np.exp(np.where(k <= y, np.minimum(term, 0), -np.inf))
        return np.where(y < n, np.minimum(total, 1), 1)

    def draw(
        self, rng: np.random.Generator, size: Any, eta: Any, rho: Any, *shapes: Any, q: float
    ) -> np.ndarray:
        a, b = (np.maximum(rho * special.expit(sign * eta), 1e-300) for sign in (1, -1))
        return rng.binomial(np.asarray(shapes[-1], np.int64), rng.beta(a, b, size))

    def rough_precision(self, dispersion: Any, location: float) -> Any:
        return np.maximum(1 / dispersion - 1, 0.2)
