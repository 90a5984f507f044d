"""A multivariate distribution as a sequence of univariate ones: each value given those before it.

The CDFs of these give independent residuals (Rosenblatt's transformation), where the marginal CDFs would give
correlated ones. Each function takes the distribution's node and the observed values, whose last axis is the sequence.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size

ALL, ALL_BUT_LAST = slice(None), slice(None, -1)


class Conditionals(NamedTuple):
    distribution: Any
    covers: slice = ALL  # of the last axis: a series' first values have no past, and a last share no freedom


def _before(values: Any) -> Any:
    """The sum of the earlier values."""
    return values.cumsum(axis=-1) - values


def _after(values: Any) -> Any:
    return _before(values[..., ::-1])[..., ::-1]


def _innovations(value: Any, mean: Any, covariance: Any) -> tuple[Any, Any]:
    """The standardised errors of predicting each value from those before it, and their scales."""
    factor = pt.linalg.cholesky(covariance)
    errors = pt.linalg.solve_triangular(factor, value - mean, lower=True, b_ndim=1)
    return errors, pt.diagonal(factor, axis1=-2, axis2=-1)


def _normal(node: Any, value: Any) -> Conditionals:
    errors, scale = _innovations(value, *node.op.dist_params(node))
    return Conditionals(pm.Normal.dist(value - scale * errors, scale))


def _student_t(node: Any, value: Any) -> Conditionals:
    nu, mean, scale_matrix = node.op.dist_params(node)
    errors, scale = _innovations(value, mean, scale_matrix)
    freedom = nu[..., None] + pt.arange(value.shape[-1])
    widening = pt.sqrt((nu[..., None] + _before(errors**2)) / freedom)
    return Conditionals(pm.StudentT.dist(freedom, mu=value - scale * errors, sigma=scale * widening))


def _multinomial(node: Any, value: Any) -> Conditionals:
    _, p = node.op.dist_params(node)
    left, share = value + _after(value), pt.where(p > 0, p / (p + _after(p)), 0)
    return Conditionals(pm.Binomial.dist(left[..., :-1], share[..., :-1]), ALL_BUT_LAST)


def _dirichlet_multinomial(node: Any, value: Any) -> Conditionals:
    _, a = node.op.dist_params(node)
    left = value + _after(value)
    counts = pm.BetaBinomial.dist(n=left[..., :-1], alpha=a[..., :-1], beta=_after(a)[..., :-1])
    return Conditionals(counts, ALL_BUT_LAST)


def _dirichlet(node: Any, value: Any) -> Conditionals:
    [a] = node.op.dist_params(node)
    left = (value + _after(value))[..., :-1]
    return Conditionals(left * pm.Beta.dist(a[..., :-1], _after(a)[..., :-1], shape=left.shape), ALL_BUT_LAST)


def _autoregression(node: Any, value: Any) -> Conditionals:
    (rho, sigma, *_), order = node.inputs, node.op.ar_order
    mean = 0
    if node.op.constant_term:
        mean, rho = rho[..., :1], rho[..., 1:]
    for lag in range(1, order + 1):
        mean = mean + rho[..., lag - 1, None] * value[..., order - lag : -lag]
    return Conditionals(pm.Normal.dist(mean, sigma[..., None]), slice(order, None))


def _garch(node: Any, value: Any) -> Conditionals:
    omega, alpha, beta, first_volatility, *_ = node.inputs
    in_time = pt.moveaxis(value, -1, 0)
    first = first_volatility**2 * pt.ones_like(in_time[0])
    later = pytensor.scan(
        lambda last, variance, omega, alpha, beta: omega + alpha * last**2 + beta * variance,
        sequences=[in_time[:-1]],
        outputs_info=[first],
        non_sequences=[omega, alpha, beta],
        return_updates=False,
    )
    variance = pt.moveaxis(pt.concatenate([first[None], later]), 0, -1)
    return Conditionals(pm.Normal.dist(0, pt.sqrt(variance)))


def _random_walk(node: Any, value: Any) -> Conditionals | None:
    if value.ndim > 1:
        return None
    _, step, *_ = node.inputs
    steps = change_dist_size(step, value[1:].shape)
    return Conditionals(value[:-1] + steps, slice(1, None))


RULES: dict[Any, Callable[[Any, Any], Conditionals | None]] = {
    pm.MvNormal: _normal,
    pm.MvStudentT: _student_t,
    pm.Multinomial: _multinomial,
    pm.DirichletMultinomial: _dirichlet_multinomial,
    pm.Dirichlet: _dirichlet,
    pm.AR: _autoregression,
    pm.GARCH11: _garch,
    pm.RandomWalk: _random_walk,
}


def in_sequence(distribution: Any, value: Any) -> Conditionals | None:
    """None for a distribution that has no rule here."""
    node = distribution.owner
    return next(
        (rule(node, value) for kind, rule in RULES.items() if isinstance(node.op, kind.rv_type)), None
    )
