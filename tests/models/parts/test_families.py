"""Each family's density, CDF, quantiles, mean and draws against one another and against SciPy."""

from functools import cache

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

import tailwright as tw
from tailwright.inference.internals.program import Program

SETTINGS = [
    ("beta", 0.5),
    ("rectangular_beta", 0.5),
    ("kumaraswamy", 0.5),
    ("kumaraswamy", 0.9),
    ("johnson_t", 0.5),
    ("johnson_t", 0.1),
]
every_family = pytest.mark.parametrize(("name", "q"), SETTINGS)
parameters = given(st.floats(-3, 3), st.floats(0, 1), st.floats(0.02, 0.98))


def values_of(name, eta, spread, shape):
    low, high = (2, 300) if "beta" in name else (0.6, 8)
    return (
        eta,
        low * (high / low) ** spread,
        *{"rectangular_beta": [shape], "johnson_t": [1 / shape]}.get(name, []),
    )


@cache
def compiled(name, q):
    family = tw.families.FAMILIES[name]
    y, inputs = pt.dvector(), [pt.dscalar() for _ in range(2 + len(family.shapes))]
    shapes = dict(zip(family.shapes, inputs[2:], strict=True))
    distribution = family.dist(logit_mu=inputs[0], precision=inputs[1], quantile=q, **shapes)
    logp = pm.logp(distribution, y)
    outputs = {
        "logp": [logp],
        "logcdf": [pm.logcdf(distribution, y)],
        "logccdf": [pm.logccdf(distribution, y)],
        "gradient": pt.grad(logp.sum(), inputs),
    }
    return {key: Program([y, *inputs], value).bind({}) for key, value in outputs.items()}


def evaluate(name, q, what, y, values):
    return np.squeeze(
        compiled(name, q)[what](np.atleast_1d(np.asarray(y, float)), *(np.array(v, float) for v in values))
    )


@every_family
@parameters
def test_density_integrates_to_its_cdf_and_to_one(name, q, eta, spread, shape):
    values = values_of(name, eta, spread, shape)
    logits = np.sinh(np.linspace(-3.5, 3.5, 4001)) + eta / 2
    y = special.expit(logits)
    mass = integrate.cumulative_simpson(
        np.exp(evaluate(name, q, "logp", y, values)) * y * (1 - y), x=logits, initial=0
    )
    cdf = np.exp(evaluate(name, q, "logcdf", y, values))
    np.testing.assert_allclose(mass, cdf - cdf[0], atol=2e-5)
    # What lies outside the grid, closer than 1e-6 to a bound, is known from the quantile function.
    family = tw.families.FAMILIES[name]
    for level, end in ((cdf[0], y[0]), (cdf[0] + mass[-1], y[-1])):
        if 1e-3 < level < 1 - 1e-3:
            assert special.logit(family.ppf(level, *values, q=q)) == pytest.approx(
                special.logit(end), rel=0.02
            )
    assert np.exp(evaluate(name, q, "logcdf", [0, 1], values)).tolist() == [0, 1]


@every_family
@parameters
def test_quantiles_means_and_draws_follow_the_cdf(name, q, eta, spread, shape):
    family, values = tw.families.FAMILIES[name], values_of(name, eta, spread, shape)
    levels = (np.arange(2000) + 0.5) / 2000
    points = family.ppf(levels, *values, q=q)
    inside = (points > 1e-9) & (points < 1 - 1e-9)
    np.testing.assert_allclose(
        np.exp(evaluate(name, q, "logcdf", points[inside], values)), levels[inside], atol=1e-6
    )
    assert family.mean(*values, q=q) == pytest.approx(points.mean(), abs=1e-3)
    if family.models_quantile:
        assert family.ppf(q, *values, q=q) == pytest.approx(special.expit(eta))
    draws = family.draw(np.random.default_rng(0), 20_000, *values, q=q)
    shares = (draws[:, None] <= points[inside][::50]).mean(axis=0)
    assert np.abs(shares - levels[inside][::50]).max() < 0.02  # the KS limit at p = 2e-7


@every_family
@parameters
def test_gradients_are_finite_and_right_out_to_the_bounds(name, q, eta, spread, shape):
    values = np.array(
        values_of(name, eta + 1e-3 * (abs(eta) < 1e-4), spread, shape)
    )  # rectangular beta bends at 0
    for y in (1e-12, 0.3, 1 - 1e-12):
        gradient = evaluate(name, q, "gradient", y, values)
        assert np.isfinite(gradient).all()
        steps = 1e-6 * np.eye(len(values))
        numeric = [
            (evaluate(name, q, "logp", y, values + h) - evaluate(name, q, "logp", y, values - h)) / 2e-6
            for h in steps
        ]
        np.testing.assert_allclose(gradient, numeric, rtol=1e-4, atol=1e-5 + 1e-7 * np.abs(gradient).max())


def test_densities_match_their_definitions_in_scipy():
    y, m, rho = np.array([0.01, 0.4, 0.97]), 0.3, 2.5
    eta, w, c = special.logit(m), 0.4 * (1 - abs(2 * m - 1)), np.log(0.1) / np.log(1 - m**rho)
    d, z = (m - w / 2) / (1 - w), stats.t.ppf(0.1, 3) + rho * (special.logit(y) - eta)
    expected = [
        ("beta", 0.5, [], stats.beta.pdf(y, m * rho, (1 - m) * rho)),
        ("rectangular_beta", 0.5, [0.4], w + (1 - w) * stats.beta.pdf(y, d * rho, (1 - d) * rho)),
        ("kumaraswamy", 0.9, [], rho * c * y ** (rho - 1) * (1 - y**rho) ** (c - 1)),
        ("johnson_t", 0.1, [3.0], rho * stats.t.pdf(z, 3) / (y * (1 - y))),
    ]
    for name, q, shapes, density in expected:
        np.testing.assert_allclose(
            evaluate(name, q, "logp", y, [eta, rho, *shapes]), np.log(density), rtol=1e-7
        )


@every_family
@parameters
def test_the_two_tails_sum_to_one(name, q, eta, spread, shape):
    values, y = values_of(name, eta, spread, shape), [0, 0.01, 0.4, 0.99, 1]
    tails = [np.exp(evaluate(name, q, tail, y, values)) for tail in ("logcdf", "logccdf")]
    np.testing.assert_allclose(sum(tails), 1, atol=1e-9)


@pytest.mark.parametrize("rho", [30, 300, 3000, 30_000])
def test_the_beta_tails_stay_right_far_beyond_what_a_probability_can_hold(rho):
    a, b, y = 0.6 * rho, 0.4 * rho, np.linspace(0, 0.05, 200_001)[1:]
    below = special.logsumexp(stats.beta.logpdf(y - y[0] / 2, a, b)) + np.log(y[0])
    eta = special.logit(0.6)
    assert evaluate("beta", 0.5, "logcdf", 0.05, [eta, rho]) == pytest.approx(below, abs=0.01)
    assert evaluate("beta", 0.5, "logccdf", 0.95, [-eta, rho]) == pytest.approx(below, abs=0.01)


@pytest.mark.parametrize("name", ["beta", "rectangular_beta"])
@pytest.mark.parametrize("mean", [1e-12, 1e-20, 1e-100])
def test_a_beta_of_tiny_values_is_the_gamma_that_it_tends_to(name, mean):
    y, shapes = mean * np.array([0.5, 1, 2]), [0.0] * (name != "beta")
    logp = evaluate(name, 0.5, "logp", y, [np.log(mean), 7 / mean, *shapes])
    np.testing.assert_allclose(logp, stats.gamma.logpdf(y, 7, scale=mean / 7), atol=1e-8)


@pytest.mark.slow
def test_a_family_in_a_users_own_model():
    truth = {"mu": 0.3, "precision": 2.0, "nu": 4.0}
    y = pm.draw(tw.families.johnson_t.dist(**truth, shape=400), random_seed=1, mode="FAST_COMPILE")
    with pm.Model() as model:
        priors = {
            "mu": pm.Beta("mu", 1, 1),
            "precision": pm.LogNormal("precision"),
            "nu": pm.Gamma("nu", 2, 0.1),
        }
        tw.families.johnson_t("y", **priors, observed=y)
    table = tw.fit(model, seed=1).summary(0.999).set_index("quantity")
    assert covers(table, truth)
    with pytest.raises(ValueError, match="models the mean"):
        tw.families.beta.dist(0.5, 3, quantile=0.9)


def covers(table, truth):
    return all(table.loc[name, "lower"] < value < table.loc[name, "upper"] for name, value in truth.items())
