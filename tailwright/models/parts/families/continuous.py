"""Families for measurements. `eta` is their centre, and `rho` is their scale, sigma."""

from types import MappingProxyType
from typing import Any

import numpy as np
from scipy import special

from tailwright.fitting.priors import Prior
from tailwright.models.parts.families.base import Responses, Symmetric
from tailwright.models.parts.predictors.pilot import Pilot, Working

LOG_ROOT_2PI = 0.9189385332046728


class Normal(Symmetric):
    """Measurements with normal errors, whose standard deviation is `sigma`.

    Examples:
        >>> tw.Regression("y ~ x", family="normal").title
        'Normal regression'
    """

    name, title, describes, link = "normal", "Normal", "values", "identity"
    rho_name, dispersion_power = "sigma", 2

    def error_and_scale(self, y: Any, eta: Any, rho: Any, *shapes: Any, q: float) -> tuple[Any, Any]:
        return y - eta, rho

    def logp(self, y: Any, eta: Any, rho: Any, *shapes: Any, q: float) -> Any:
        import pytensor.tensor as pt

        return -0.5 * ((y - eta) * (1 / rho)) ** 2 - (pt.log(rho) + LOG_ROOT_2PI)

    def ppf(self, level: Any, eta: Any, rho: Any, *shapes: Any, q: float) -> np.ndarray:
        return eta + rho * special.ndtri(level)

    def start(self, y: Responses) -> np.ndarray:
        values = y.middles()
        return np.array([np.median(values[y.which == own]) for own in range(y.which.max() + 1)])[y.which]

    def rough_precision(self, dispersion: Any, location: float) -> Any:
        return np.sqrt(dispersion)

    def _discount(self, squares: np.ndarray) -> Any:
        """The weight of rows with these squared standardised errors."""
        return 1.0

    _information = 1.0  # on eta, of an average row, relative to its weight

    def working(self, y: Responses, q: float, dispersion: Any = None, extra_zeros: bool = False) -> Working:
        values, known = y.middles(), 0 if y.se is None else y.se**2
        side, counts = np.isinf(y.high) * 1.0 - np.isinf(y.low), np.bincount(y.which)
        grouped = np.where(side, 0, (y.high - y.low) ** 2 / 12)  # the variance within an interval
        least = 1e-20 * np.bincount(y.which, values**2) / counts + 1e-200

        def working(eta: np.ndarray, freedom: float) -> tuple[np.ndarray, np.ndarray, Any]:
            errors, variance = values - eta, dispersion
            if variance is None:
                # A censored row counts as its limit or, if the prediction is beyond that, as a typical row.
                squares = errors**2 * len(y) / freedom
                counted = (side * errors >= 0) * 1.0
                each = np.bincount(y.which, squares * counted) / counts + least
                for _ in range(12):
                    total = each[y.which] + known
                    weights = counted * (each[y.which] / total) ** 2
                    excess = np.maximum(self._discount(squares / total) * squares - known, known / 50)
                    each = np.bincount(y.which, weights * excess) / (np.bincount(y.which, weights) + 1e-300)
                    each += least
                variance = each[y.which]
            total = variance + known + grouped
            # Newton's step for a normal tail, whose slope is the hazard.
            margin = np.clip(-side * errors / np.sqrt(total), -1e3, 5)
            hazard = np.exp(-(margin**2) / 2 - LOG_ROOT_2PI - special.log_ndtr(margin))
            response = np.where(side, eta + side * np.sqrt(total) / (hazard + margin), values)
            share = np.where(side, hazard * (hazard + margin), 1)
            discount = self._discount(np.where(side * errors < 0, 1, errors**2 / total))
            return response, share * discount * self._information / total, variance

        return working

    def working_for_rho(self, y: Responses, location: Pilot, guess: np.ndarray) -> Working:
        squares = (location.response - location.predictor) ** 2 * len(y) / location.freedom
        known, counted = 0 if y.se is None else y.se**2, np.where(y.is_measured, 1, 0.2)

        def working(eta: np.ndarray, freedom: float) -> tuple[np.ndarray, np.ndarray, Any]:
            variance = np.exp(2 * eta)
            ratio, share = squares / (variance + known), np.maximum(variance / (variance + known), 0.1)
            step = np.minimum(self._discount(ratio) * ratio - 1, 4) / 2
            return eta + step, 2 * self._information**2 * counted * share**2, 1.0

        return working


class StudentT(Normal):
    """Measurements with Student-t errors, which discount outliers. They have a scale `sigma` and a shape `nu`.

    Examples:
        >>> tw.Regression("y ~ x", family="student_t").title
        'Student-t regression'
    """

    name, title = "student_t", "Student-t"
    shapes = MappingProxyType({"nu": (2.0, Prior("LogNormal", mu=np.log(5), sigma=1))})

    def logp(self, y: Any, eta: Any, rho: Any, *shapes: Any, q: float) -> Any:
        import pytensor.tensor as pt

        [nu] = shapes
        constant = pt.gammaln((nu + 1) / 2) - pt.gammaln(nu / 2) - pt.log(nu * np.pi) / 2 - pt.log(rho)
        return constant - (nu + 1) / 2 * pt.log1p((y - eta) ** 2 * (1 / (nu * rho**2)))

    def ppf(self, level: Any, eta: Any, rho: Any, *shapes: Any, q: float) -> np.ndarray:
        return eta + rho * special.stdtrit(shapes[0], level)

    def draw(
        self, rng: np.random.Generator, size: Any, eta: Any, rho: Any, *shapes: Any, q: float
    ) -> np.ndarray:
        return eta + rho * rng.standard_t(shapes[0], size)

    # The pilot takes nu to be 4.
    def _discount(self, squares: np.ndarray) -> Any:
        return 5 / (4 + squares)

    _information = 5 / 7
