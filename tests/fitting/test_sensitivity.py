"""Priors are scaled under the names that the printed model and the summary give them."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import tailwright as tw
from tailwright.analyses.priors.prior_fit import prior_fit
from tailwright.fitting.api import prepare_one
from tailwright.fitting.log_prior import log_prior


def drawn_from_priors(model, data=None):
    """Names and densities need draws, but not a posterior's."""
    model, case, _ = prepare_one(model, data)
    return prior_fit(model, case, 200, 1, np.random.default_rng(1))


def assert_same_shape(found, expected):
    np.testing.assert_allclose(found - found[0], expected - expected[0], atol=1e-5, rtol=1e-5)


def test_a_long_curve_scales_its_baseline_and_takes_sigma():
    hours = np.linspace(0, 48, 80)
    signal = 0.1 + np.exp(-np.exp(-0.25 * (hours - 18))) + np.random.default_rng(0).normal(0, 0.02, 80)
    tight = {"baseline": tw.Prior("Normal", mu=0.12, sigma=0.004)}
    model = tw.Gompertz(flexible=False, noise="independent", priors=tight)
    fit = tw.fit(model, pd.DataFrame({"hours": hours, "signal": signal}), seed=1)
    draws, priors = fit.draws(), fit.case.priors
    assert_same_shape(log_prior(fit, ["baseline"]), stats.norm.logpdf(draws["baseline"], 0.12, 0.004))
    above_floor = draws["sigma"] - fit.case.floor
    scale = dict(priors["sigma"].parameters)["sigma"]
    assert_same_shape(log_prior(fit, ["sigma"]), stats.t.logpdf(above_floor, 3, 0, scale))
    assert_same_shape(log_prior(fit, None), sum(log_prior(fit, [name]) for name in priors))
    for names, verdict in ((None, "leans on the priors"), (["sigma"], "ok")):
        assert fit.prior_sensitivity(names).set_index("quantity").loc["baseline", "verdict"] == verdict


COVER = tw.examples.plant_cover(8, 6, zeros=0.2).assign(side=["east", "west", "north"] * 16)
BUILT_IN = {
    "richards": (tw.Richards(), tw.examples.growth_curves()),
    "classic curve": (tw.Gompertz.classic(), tw.examples.growth_curves()),
    "river": (tw.River(free_slope=True), tw.examples.river_samples(15)),
    "joint river": (tw.River(series="pollutant"), tw.examples.river_samples(15, pollutants=2)),
    "classic river": (tw.River.classic(), tw.examples.river_samples(15, censored=0, replicates=1)),
    "proportion": (tw.Proportion("cover ~ grass + side + (grass | plot)", group_effects="student_t"), COVER),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", BUILT_IN)
def test_the_printed_priors_can_each_be_named_and_add_up_to_the_default(name):
    fit = drawn_from_priors(*BUILT_IN[name])
    printed = [own.names[0] for own in fit.model.named_priors(fit.case)]
    lines = fit.model.describe(fit.case)
    assert all(
        any(line.startswith((f"{own} ~", f"{own} ×")) for line in lines) for own in printed if own != "mean"
    )
    assert_same_shape(sum(log_prior(fit, [own]) for own in printed), log_prior(fit, None))


def test_names_from_the_summary():
    river = drawn_from_priors(*BUILT_IN["river"])
    excess = river.draws()["nu_outflow"] - 2
    assert_same_shape(log_prior(river, ["nu_outflow"]), stats.norm.logpdf(np.log(excess), np.log(3), 1))
    assert_same_shape(log_prior(river, ["sigma_inflow", "sigma_outflow"]), log_prior(river, ["sigma"]))
    assert_same_shape(log_prior(river, ["sigma_inflow", "sigma"]), log_prior(river, "sigma"))
    with pytest.raises(tw.DataError, match="Did you mean 'sigma'"):
        log_prior(river, ["sgima"])

    cover = drawn_from_priors(*BUILT_IN["proportion"])
    draws, width = cover.draws(), cover.case.predictors["location"].priors[1].to_json()["sigma"]
    assert_same_shape(log_prior(cover, ["grass"]), stats.norm.logpdf(draws["grass"], 0, width))
    assert_same_shape(log_prior(cover, ["side"]), log_prior(cover, ["side[north]", "side[west]"]))
    for name in draws:
        assert np.ptp(log_prior(cover, [name])) > 0
    with pytest.raises(
        tw.DataError, match=r"'lag' has no proper prior of its own\. The priors are on height"
    ):
        log_prior(drawn_from_priors(*BUILT_IN["richards"]), ["lag"])


def test_names_in_a_users_model():
    with pm.Model(coords={"term": ["age", "dose"]}) as model:
        beta = pm.Normal("beta", 0, [1, 2], dims="term")
        sigma = pm.Deterministic("sigma", pm.math.exp(pm.Normal("log_sigma", 0, 0.5)))
        effect = pm.Normal("effect", 0, pm.HalfNormal("sigma_group", 3), shape=2)
        pm.Normal(
            "y", pm.Deterministic("mean", beta + pm.Normal("beta0", 5, 1)) + effect, sigma, observed=[0, 1]
        )
    fit = drawn_from_priors(model)
    d = fit.draws()
    slopes = stats.norm.logpdf(d["beta[age]"]) + stats.norm.logpdf(d["beta[dose]"], 0, 2)
    expected = {
        "beta": slopes,
        "beta[dose]": stats.norm.logpdf(d["beta[dose]"], 0, 2),
        "bet": slopes + stats.norm.logpdf(d["beta0"], 5),
        "mean": slopes + stats.norm.logpdf(d["beta0"], 5),
        "sigma": stats.norm.logpdf(np.log(d["sigma"]), 0, 0.5),
        "effect[1]": stats.norm.logpdf(d["effect[1]"], 0, d["sigma_group"]),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(log_prior(fit, [name]), values, atol=1e-6)
    top = expected["mean"] + expected["sigma"] + stats.halfnorm.logpdf(d["sigma_group"], 0, 3)
    np.testing.assert_allclose(log_prior(fit, None), top, atol=1e-6)
