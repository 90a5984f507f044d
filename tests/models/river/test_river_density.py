"""The river model's filter against dense matrices, finite differences and a plain latent-state model."""

from functools import cache

import numpy as np
import pandas as pd
import pytensor
import pytensor.tensor as pt
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import tailwright as tw
from tailwright.fitting.posterior import compile_model
from tailwright.inference.density import Density
from tailwright.inference.internals.batched import Batched
from tailwright.models.parts.serial.weight_graph import Unskew
from tailwright.models.river import particles, signal
from tailwright.models.river.noise import weight_grid


def prepared(model, frame):
    [case] = model.prepare(frame, [np.arange(len(frame))])
    return case, Density(compile_model(model, case), case.inputs)


def random_draw(density, seed):
    point = np.random.default_rng(seed).normal(0, 0.6, density.size)
    return point, {name: values[0, 0] for name, values in density.constrain(point[None, None]).items()}


def dense(case, p):
    """The mean and covariance of the log results, written out from the manual's equations."""
    time, channel = case.time, case.channel
    k, out = channel // 2, channel % 2
    apart, same_series = np.abs(time[:, None] - time), k[:, None] == k
    level = p["level_sd"][k] * np.where(out, p["slope"][k] if "slope" in p else 1, 1)
    related = p["correlation"][k][:, k] if "correlation" in p else 1
    covariance = np.outer(level, level) * related * np.exp(-apart / p["level_tau"])
    removal = out * p["removal_sd"][k]
    covariance += np.outer(removal, removal) * same_series * np.exp(-apart / p["removal_tau"])

    def weight(scores, nu):
        return np.exp(scores * np.sqrt(2 / nu) - 1 / nu)

    if "sample_sd" in p:
        shared = p["sample_sd"][channel] ** 2
        if "sample_weights" in p:
            shared = shared / weight(p["sample_weights"], 3)[case.inputs["sample"]]
        covariance += shared * ((apart == 0) & (channel[:, None] == channel))
    noise = p["sigma"][channel] ** 2 / (weight(p["weights"], p["nu"][out]) if "weights" in p else 1)
    mean = p["inflow_mean"][k] + out * p["alpha"][k]
    if "effect" in p:
        mean = mean + (case.design * p["effect"][k]).sum(axis=1)
    return mean, covariance + np.diag(noise)


def log_likelihood(density, case, point):
    model = density.compiled.model
    program = Batched(density.compiled.values, model.replace_rvs_by_values([model["readings"]]))
    return program.bind(case.inputs)(*density.split(point[:, None]))[0][0]


DESIGNS = {
    "plain": (tw.River(errors="normal"), {"replicates": 1}),
    "default": (tw.River(), {}),
    "everything": (tw.River(series="pollutant", free_slope=True, removal="x"), {"pollutants": 3}),
}


def design(name, **options):
    model, own = DESIGNS[name]
    frame = tw.examples.river_samples(12, seed=3, **own, **options)
    return prepared(model, frame.assign(x=frame["date"].dt.day))


@pytest.mark.slow
@pytest.mark.parametrize("name", DESIGNS)
def test_the_integrated_likelihood_is_a_dense_normal(name):
    case, density = design(name, censored=0)
    for seed in range(3):
        point, draw = random_draw(density, seed)
        expected = stats.multivariate_normal(*dense(case, draw)).logpdf(np.log(case.result))
        assert log_likelihood(density, case, point) == pytest.approx(expected, abs=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize("name", DESIGNS)
def test_the_gradient_matches_finite_differences(name):
    _, density = design(name, censored=0.4)
    point, _ = random_draw(density, 0)
    nudges = 1e-5 * np.eye(density.size)
    numerical = (density.logp(point[:, None] + nudges) - density.logp(point[:, None] - nudges)) / 2e-5
    assert density.logp_and_gradient(point[:, None])[1][:, 0] == pytest.approx(numerical, rel=1e-5, abs=1e-5)


@given(st.floats(2, 200), st.floats(-50, 50))
def test_the_grid_of_weights_gives_student_t(nu, x):
    weights, masses = weight_grid(np.array(nu))
    assert (masses * special.ndtr(x * np.sqrt(weights))).sum() == pytest.approx(stats.t.cdf(x, nu), abs=2e-4)


def test_leaving_a_result_out_and_smoothing_match_dense_conditioning():
    case, density = design("plain", censored=0)
    _, draw = random_draw(density, 1)
    draws = {name: value[None] for name, value in draw.items()}
    (mean, covariance), y = dense(case, draw), np.log(case.result)
    precision = np.linalg.inv(covariance)
    spread = np.diag(precision) ** -0.5
    expected = stats.norm.logpdf(precision @ (y - mean) * spread**2, scale=spread)
    assert signal.held_out(case, draws)[0] == pytest.approx(expected, abs=1e-8)

    latent = covariance - np.diag(draw["sigma"][case.channel] ** 2)
    centre, variance = signal.signal_at(case, draws, case.time, case.channel, case.design)
    assert centre[:, 0] == pytest.approx(mean + latent @ precision @ (y - mean), abs=1e-4)
    assert variance[:, 0] == pytest.approx(np.diag(latent - latent @ precision @ latent), abs=1e-4)


def test_the_particle_filter_matches_brute_force_with_outliers_replicates_and_censoring():
    frame = pd.DataFrame(
        {
            "date": [0, 0, 2, 2, 3, 3],
            "inflow": ["9", "11", "14", "40", "8", None],
            "outflow": ["3", "2.5", "4", None, "<2", None],
        }
    )
    case, density = prepared(tw.River(), frame)
    _, draw = random_draw(density, 2)
    draw = {name: value for name, value in draw.items() if name not in case.latent}
    draw |= {"alpha": np.array([-1.2]), "inflow_mean": np.array([2.3]), "sigma": np.array([0.3, 0.3])}
    rng, y, exact = np.random.default_rng(0), np.log(case.result), case.censor == 0

    def scores(nu):
        return (np.log(rng.gamma(nu / 2, 2 / nu)) + 1 / nu) / np.sqrt(2 / nu)

    values = []
    for _ in range(3000):
        weights = {
            "weights": scores(draw["nu"][case.channel % 2]),
            "sample_weights": scores(np.full(6, 3)),
        }
        mean, covariance = dense(case, draw | weights)
        inner, cross, error = (
            covariance[np.ix_(exact, exact)],
            covariance[~exact][0, exact],
            (y - mean)[exact],
        )
        solved = np.linalg.solve(inner, np.column_stack([error, cross]))
        margin = (y - mean)[~exact] - cross @ solved[:, 0]
        beyond = special.ndtr(margin / np.sqrt(covariance[~exact, ~exact] - cross @ solved[:, 1]))
        values.append(
            beyond[0] * np.exp(-error @ solved[:, 0] / 2) / np.sqrt(np.linalg.det(2 * np.pi * inner))
        )
    filtered = particles.one_step_ahead(case, draw, {}, 100_000, rng)[particles.TERM].sum()
    assert np.exp(filtered) == pytest.approx(np.mean(values), abs=4 * stats.sem(values))


def plain_latent_model(case):
    """Every state is a parameter, and censoring is PyMC's own."""
    import pymc as pm

    times, when = np.unique(case.time, return_inverse=True)
    out, y, censor = case.channel, np.log(case.result), case.censor
    priors = {name: prior.to_json() for name, prior in case.priors.items()}
    with pm.Model() as model:
        p = {
            name: getattr(pm, prior.pop("family"))(name, **prior, shape=(2,) * (name in ("sigma", "nu")))
            for name, prior in priors.items()
        }
        mean = pm.Normal("mean", case.inputs["centre"][0], 3) - case.inputs["anchor"][0] * p["alpha"]

        def path(name):
            root = pm.math.cholesky(pm.math.exp(-np.abs(times[:, None] - times) / p[f"{name}_tau"]))
            return (p[f"{name}_sd"] * root @ pm.Normal(name, shape=len(times)))[when]

        mu = mean + path("level") + out * (p["alpha"] + path("removal"))
        error = pm.StudentT.dist(2 + p["nu"][out], mu=mu, sigma=0.005 + p["sigma"][out])
        limits = np.where(censor < 0, y, -1e3), np.where(censor > 0, y, 1e3)
        pm.Censored("y", error, *limits, observed=y)
    return model


@pytest.mark.slow
def test_the_censored_model_agrees_with_a_long_run_of_the_plain_latent_state_model():
    from arviz_stats.base import array_stats

    frame = pd.DataFrame(
        {
            "date": [1, 2, 4, 7, 8, 12, 13, 17],
            "inflow": ["12", "7", ">20", "15", None, "9", "60", "11"],
            "outflow": ["4", "<2", "6", "<3", "2.5", "<2", "5", "1.4"],
        }
    )
    # Errors that cannot be tiny spare the plain model its funnel.
    ours = tw.fit(
        tw.River(priors={"sigma": tw.Prior("Gamma", alpha=12, beta=30)}), frame, draws=20_000, seed=1
    )
    plain = tw.fit(plain_latent_model(ours.case), draws=20_000, seed=1, method="nuts")
    assert ours.reliable and plain.reliable
    for name in ("alpha", "level_sd", "removal_sd", "level_tau"):
        first, second = (fit.posterior.variables[name].reshape(4, -1) for fit in (ours, plain))
        for cut in np.quantile(first, [0.05, 0.5, 0.95]):
            below = [(draws < cut).astype(float) for draws in (first, second)]
            error = np.hypot(*(array_stats.mcse(share, method="mean") for share in below))
            assert abs(below[0].mean() - below[1].mean()) < 4 * error


@given(st.floats(-30, 30))
def test_the_weights_scale_is_invertible_and_knows_its_slope(value):
    scores, back, log_slope = unskewed()(np.array([value - 1e-5, value, value + 1e-5]))
    assert back[1] == pytest.approx(value, abs=1e-9)
    assert np.exp(log_slope[1]) == pytest.approx((scores[2] - scores[0]) / 2e-5, rel=1e-5)


@cache
def unskewed():
    value, scale = pt.dvector(), Unskew()
    outputs = [scale.backward(value), scale.forward(scale.backward(value)), scale.log_jac_det(value)]
    return pytensor.function([value], outputs, mode="FAST_COMPILE")


def test_an_absurd_nu_is_improbable_and_not_a_rounding_error():
    _, density = prepared(tw.River(), tw.examples.river_samples(10))
    points = np.zeros((density.size, 60))
    dict(zip((value.name for value in density.compiled.values), density.split(points), strict=True))[
        "nu_unitless"
    ][:] = np.arange(20, 80)[:, None]
    # So far out, only the standard normal priors of the two still change.
    assert np.diff(density.logp(points)) == pytest.approx(-np.diff(np.arange(20, 80) ** 2), abs=0.01)
