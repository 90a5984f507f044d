"""What ArviZ makes of `to_arviz`, for every kind of model and method, and the predictive figure."""

from pathlib import Path

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import tailwright as tw
from tailwright.fitting.log_prior import log_prior

SAVED = Path(__file__).parents[1] / "saved"
RNG = np.random.default_rng(0)
LINE = pd.DataFrame({"x": RNG.normal(size=30), "y": RNG.normal(size=30)}, index=np.arange(30)[::-1] + 100)
SITES = list("abcdefgh")
COUNTS = np.array([3, 5, 2, 6, 4, 7, 3, 4])


def line(data):
    pm.Normal("y", pm.Normal("slope", 0, 5) * data["x"], pm.HalfNormal("sigma", 2), observed=data["y"])


def counts():
    with pm.Model(coords={"site": SITES}) as model:
        pm.Poisson("counts", pm.Gamma("rate", 2, 0.5), observed=COUNTS, dims="site")
    return model


def growth(model, **options):
    hours = np.linspace(0, 96, 40)
    signal = (
        0.05 + 1.5 * np.exp(-np.exp(1 - 0.12 * (hours - 20))) + np.random.default_rng(0).normal(0, 0.04, 40)
    )
    plain = {"noise": "independent", "errors": "normal", "flexible": False}
    return model("hours", "signal", **plain, **options), pd.DataFrame({"hours": hours, "signal": signal})


def river():
    samples = tw.examples.river_samples(60, censored=0, outliers=0, replicates=1, seed=1)
    # Firm priors leave a posterior that is near enough to normal for ADVI.
    firm = {name: tw.Prior("LogNormal", mu=np.log(14), sigma=0.1) for name in ("level_tau", "removal_tau")}
    return tw.River(errors="normal", priors=firm | {"sigma": tw.Prior("Gamma", alpha=100, beta=550)}), samples


MODELS = {
    "gompertz": lambda: growth(tw.Gompertz),
    "logistic": lambda: growth(tw.Logistic),
    "richards": lambda: growth(tw.Richards, priors={"asymmetry": tw.Prior("LogNormal", mu=-1, sigma=0.2)}),
    "baranyi": lambda: growth(tw.Baranyi, logged="log10"),
    "river": river,
    "proportion": lambda: (tw.Proportion("cover ~ grass", "beta"), tw.examples.plant_cover(seed=1)),
    "regression": lambda: (tw.Regression("y ~ x", "normal"), LINE),
    "custom": lambda: (tw.Custom(line), LINE),
    "pymc": lambda: (counts(),),
}


def assert_arviz_takes(fit, plots=True):
    tree, ours = fit.to_arviz(), fit.loo()
    shown = fit.summary().dropna()["quantity"]
    summary = az.summary(tree, kind="stats", round_to="none")
    assert set(summary.index) == set(shown) | {
        f"{name}[{group}]" for name, own in fit.group_draws().items() for group in own
    }
    theirs = az.loo(tree, reff=1, pointwise=True)
    # The two smooth tails of slightly different lengths, which shows only where one draw has much of the weight.
    steady = theirs.pareto_k.values.ravel() < 0.5
    np.testing.assert_allclose(-2 * theirs.elpd_i.values.ravel()[steady], ours.pointwise[steady], atol=0.02)
    assert -2 * az.loo(tree).elpd == pytest.approx(ours.value, abs=0.3)
    assert az.compare({"one": tree, "other": tree})["elpd_diff"].abs().max() == 0
    assert np.isfinite(az.psense_summary(tree, var_names=[shown.iloc[0]])[["prior", "likelihood"]]).all(
        axis=None
    )
    if plots:
        assert (
            az.plot_trace(tree, var_names=list(shown[:2])).viz and az.plot_ppc_dist(tree, num_samples=5).viz
        )
        plt.close("all")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("method", ["importance", "advi", "nuts"])
@pytest.mark.parametrize("name", MODELS)
def test_arviz_takes_every_model_by_every_method(name, method):
    fit = tw.fit(*MODELS[name](), method=method, seed=1)
    assert (fit.reliable, fit.method) == (True, method)
    assert_arviz_takes(fit)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "name",
    ["baranyi.nc", "regression.nc", "gompertz_classic.nc", "river.nc", "river_classic.nc", "proportion.nc"],
)
def test_and_saved_fits_of_the_other_models(name):
    assert_arviz_takes(tw.load(SAVED / name))


def test_the_groups_match_closed_forms_draw_by_draw():
    tree = tw.fit(counts(), seed=1).to_arviz()
    rate = tree["posterior"]["rate"].values
    assert list(tree["observed_data"]["counts"]["site"]) == list(tree["log_likelihood"]["site"]) == SITES
    np.testing.assert_allclose(
        tree["log_likelihood"]["counts"], stats.poisson.logpmf(COUNTS, rate[..., None])
    )
    np.testing.assert_allclose(tree["log_prior"]["rate"], stats.gamma.logpdf(rate, 2, scale=2))
    # Each simulation comes from its own draw, so their means rise one for one with the rate.
    line = stats.linregress(rate.ravel(), tree["posterior_predictive"]["counts"].mean("site").values.ravel())
    assert abs(line.slope - 1) < 4 * line.stderr


def test_rows_keep_the_users_order_and_labels_and_memory_is_limited():
    fit = tw.fit(tw.Custom(line), LINE, seed=1)
    tree = fit.to_arviz(gigabytes=400 * 30 * 16e-9 * 1.001)
    assert tree["observed_data"]["y"].to_series().to_dict() == LINE["y"].to_dict()
    slope, sigma = (tree["posterior"][name].values[..., None] for name in ("slope", "sigma"))
    assert slope.size == 400 and tree["posterior_predictive"]["y"].size == 400 * 30
    np.testing.assert_allclose(
        tree["log_likelihood"]["y"], stats.norm.logpdf(LINE["y"], slope * LINE["x"].to_numpy(), sigma)
    )
    with pytest.raises(tw.DataError, match="gigabytes"):
        fit.to_arviz(gigabytes=1e-6)
    bare = fit.to_arviz(log_likelihood=False, posterior_predictive=False, log_prior=False, gigabytes=1e-6)
    assert set(bare.children) <= {"posterior", "observed_data", "sample_stats"}


def test_a_potential_costs_only_the_groups_that_need_rows():
    with pm.Model() as model:
        pm.Potential("y", -((pm.Normal("x") - 1) ** 2))
    with pytest.warns(UserWarning, match="no group 'observed_data'"):
        tree = tw.fit(model, seed=1).to_arviz()
    assert {"posterior", "log_prior"} <= set(tree.children) and "log_likelihood" not in tree.children


@pytest.mark.slow
@pytest.mark.parametrize("name", ["river.nc", "proportion.nc", "logistic.nc"])
def test_priors_go_by_their_printed_names_and_add_up(name):
    fit = tw.load(SAVED / name)
    priors = fit.to_arviz(log_likelihood=False, posterior_predictive=False)["log_prior"].to_dataset()
    assert not [own for own in priors if "unitless" in own or "scores" in own]
    assert np.ptp(priors.to_dataarray().sum("variable").values.ravel() - log_prior(fit, None)) < 1e-6


@pytest.mark.slow
def test_simulated_results_are_censored_as_the_data_are():
    fit = tw.load(SAVED / "river.nc")
    tree = fit.to_arviz(log_likelihood=False, log_prior=False)
    below = tree["constant_data"]["outflow_censoring"].values < 0
    limits, simulated = (
        tree["observed_data"]["outflow"].values[below],
        tree["posterior_predictive"]["outflow"].values,
    )
    assert (simulated[..., below] >= limits).all()
    assert np.isin(simulated, limits).mean() == pytest.approx(below.mean(), abs=0.15)
    figure = fit.plot_predictive()
    assert [axes.get_xlabel() for axes in figure.axes] == ["inflow", "outflow"]
    assert set(figure.axes[1].lines[-1].get_xdata()) == set(limits)
