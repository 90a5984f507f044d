"""Residuals of fits, against SciPy's distributions, closed forms and simulated truth."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats
from scipy.special import expit, logit

import tailwright as tw
from tailwright.fitting.case import TableRows
from tailwright.fitting.residuals_of_fit import source_of
from tailwright.models.growth import residuals as growth
from tailwright.models.regression import residuals as proportion
from tailwright.models.regression.term_graphs import likelihood_graph

pytestmark = pytest.mark.slow

MIXED = tw.Proportion("cover ~ grass + (1 | plot)")


@pytest.fixture(scope="module")
def cover():
    frame = tw.examples.plant_cover(12, 10, zeros=0.1).sample(frac=1, random_state=0)
    frame.iloc[[3, -1], frame.columns.get_loc("cover")] = np.nan
    return frame


@pytest.fixture(scope="module")
def mixed(cover):
    return tw.fit(MIXED, cover, seed=1)


@pytest.fixture(scope="module")
def growing():
    return tw.fit(tw.Gompertz(flexible=False), tw.examples.growth_curves(reads=60, correlation=0.7), seed=1)


def smallest_p(residuals):
    return residuals.tests()["p_value"].min()


def test_conditional_and_leave_one_out_residuals_match_scipy(mixed):
    source = source_of(mixed)
    predictions = source._predictions(draws := source.draws(proportion.DRAWS))
    [(_, eta)] = predictions.blocks(predictions.table, predictions.table)
    y, zero = mixed.case.y, np.broadcast_to(expit(eta["zero"]), eta["location"].shape)
    inside = y > 0
    latent = stats.t(draws["nu"], eta["location"][inside], np.exp(-eta["precision"]))
    cdf = zero[inside] + (1 - zero[inside]) * latent.cdf(logit(y[inside, None]))
    weights = 1 / ((1 - zero[inside]) * latent.pdf(logit(y[inside, None])))
    conditional, loo = (mixed.residuals(kind).scores.values for kind in ("conditional", "leave-one-out"))
    assert conditional[inside] == pytest.approx(cdf.mean(axis=1))
    assert loo[inside] == pytest.approx(np.average(cdf, axis=1, weights=weights))
    shares = conditional[~inside] / zero[~inside].mean(axis=1)
    assert shares.max() <= 1
    assert stats.kstest(shares, "uniform").pvalue > 1e-3


def test_marginal_residuals_keep_the_group_effects(mixed, cover):
    spread = {
        kind: cover.assign(r=mixed.residuals(kind).values).groupby("plot")["r"].mean().std()
        for kind in ("marginal", "loo")
    }
    assert spread["marginal"] > 1.5 * spread["loo"]


def test_residuals_line_up_with_the_users_rows_in_any_order_and_after_loading(mixed, cover, tmp_path):
    residuals = mixed.residuals()
    assert residuals.kind == "loo"
    np.testing.assert_array_equal(np.isnan(residuals.values), cover["cover"].isna())
    pd.testing.assert_series_equal(
        residuals.to_frame()["observed"], cover["cover"].dropna(), check_names=False
    )
    np.testing.assert_array_equal(
        tw.load(mixed.save(tmp_path / "fit.nc")).residuals().values, residuals.values
    )
    backward = tw.fit(MIXED, cover[::-1], seed=1).residuals()
    pd.testing.assert_frame_equal(
        backward.tests().drop(columns="note"), residuals.tests().drop(columns="note")
    )
    positive = cover["cover"].to_numpy() > 0  # identical zeros may swap their random numbers
    np.testing.assert_array_equal(backward.values[::-1][positive], residuals.values[positive])
    by_name = residuals.tests(against="grass", by="plot")
    pd.testing.assert_frame_equal(
        by_name, residuals.tests(against=cover["grass"].sort_index(), by=cover["plot"])
    )
    assert len(residuals.aggregate("plot").values) == 12


@pytest.mark.parametrize("boundary", ["censored", "mass"])
def test_values_at_both_bounds_are_randomised(boundary):
    shares = np.random.default_rng(0).beta(0.9, 0.9, 400)
    frame = pd.DataFrame({"y": np.where(shares < 0.15, 0, np.where(shares > 0.85, 100, 100 * shares))})
    fit = tw.fit(tw.Proportion("y ~ 1", "beta", percent=True, boundary=boundary), frame, seed=1)
    residuals = fit.residuals()
    for bound, distance in ((0, residuals.values), (100, 1 - residuals.values)):
        at = frame["y"] == bound
        assert stats.kstest(distance[at] / at.mean(), "uniform").statistic < 0.3
    assert residuals.tests().set_index("test").loc["zeros", "effect_size"] == pytest.approx(1, abs=0.3)


def test_heavy_tails_are_found_in_a_beta_fit_and_in_its_report(tmp_path):
    rng = np.random.default_rng(0)
    fit = tw.fit(
        tw.Proportion("y ~ 1", "beta"), pd.DataFrame({"y": expit(0.3 * rng.standard_t(3, 1500))}), seed=1
    )
    assert "tails" in [outcome.test for outcome in fit.residuals().departures]
    assert "The model does not fit" in fit.report(tmp_path / "fit.html").read_text()


def test_memory_does_not_grow_as_draws_times_rows(mixed):
    copies = 60
    y = np.tile(np.maximum(mixed.case.y, 0.1), copies)
    columns = {
        name: replace(own, values=np.tile(own.values, copies)) for name, own in mixed.case.columns.items()
    }
    rows = TableRows(len(y), np.arange(len(y)), np.arange(len(y)))
    large = replace(mixed, case=replace(mixed.case, y=y, columns=columns, rows=rows))
    mixed.residuals()
    tracemalloc.start()
    large.residuals()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(y) * proportion.DRAWS / 2


def test_growth_residuals_are_one_step_ahead(growing):
    draws, (time, y) = (
        source_of(growing).draws(growth.DRAWS),
        (growing.case.time, growing.case.reading),
    )
    curve = draws["baseline"] + draws["height"] * np.exp(
        -np.exp(-draws["rate"] * (time[:, None] - draws["inflection"]))
    )
    errors, carried = y[:, None] - curve, np.exp(-(time[1] - time[0]) / draws["tau"])
    fresh = (errors[1:] - carried * errors[:-1]) / (draws["sigma"] * np.sqrt(1 - carried**2))
    assert growing.residuals().kind == "one-step-ahead"
    assert growing.residuals().values[1:] == pytest.approx(stats.t.cdf(fresh, draws["nu"]).mean(axis=1))


def test_correlation_is_flagged_only_if_the_model_lacks_it():
    data = tw.examples.growth_curves(reads=200, correlation=0.7)
    right, wrong = (
        tw.fit(tw.Gompertz(flexible=False, noise=n), data, seed=1).residuals()
        for n in ("correlated", "independent")
    )
    assert right.tests().set_index("test").loc["temporal", "p_value"] > 1e-3
    assert wrong.departures[0].test == "temporal"


def test_simulated_curves_follow_the_models_own_distribution(growing):
    draw = {name: values[:, :1] for name, values in growing.posterior.variables.items()}
    exact = replace(growing, posterior=replace(growing.posterior, variables=draw))
    rng = np.random.default_rng(0)
    values = np.array(
        [replace(exact, case=source_of(exact).replicate(rng)[1]).residuals().values for _ in range(100)]
    )
    assert stats.kstest(values.ravel(), "uniform").statistic < 0.03
    assert abs(np.corrcoef(values[:, 1:].ravel(), values[:, :-1].ravel())[0, 1]) < 0.05


def test_saturated_readings_are_randomised_and_gaps_keep_their_place(curve, tmp_path):
    data = curve(40).sample(frac=1, random_state=0).rename(index="read {}".format)
    data.loc["read 5", "signal"] = np.nan
    fit = tw.fit(tw.Gompertz(saturation=1.3), data, seed=1)
    residuals = tw.load(fit.save(tmp_path / "fit.nc")).residuals()
    np.testing.assert_array_equal(np.isnan(residuals.values), data["signal"].isna())
    assert list(residuals.to_frame().index) == list(data.dropna().index)
    saturated = residuals.values[data["signal"] >= 1.3]
    assert len(saturated) > 12
    assert stats.kstest(saturated, "uniform").pvalue > 1e-3
    ordered = tw.fit(tw.Gompertz(saturation=1.3), data.sort_values("hours"), seed=1).residuals()
    pd.testing.assert_frame_equal(ordered.to_frame().sort_index(), residuals.to_frame().sort_index())


def test_a_batch_judges_each_curve(curve, tmp_path):
    good = curve(80)
    zigzag = good.assign(signal=good["signal"] + 0.05 * (-1) ** np.arange(80))
    data = pd.concat(
        [good.assign(well="good"), zigzag.assign(well="<zigzag>"), good[:2].assign(well="short")]
    )
    batch = tw.fit_each(tw.Gompertz(), data, "well", seed=1)
    first, second, third = batch.status()["goodness_of_fit"]
    assert (first, third) == (batch["good"].residuals().verdict, "")
    assert second.startswith("slight departure")  # a zigzag changes no answer
    assert "temporal" in second
    assert len(batch["<zigzag>"].residuals().values) == 80
    page = batch.report(tmp_path / "batch.html").read_text()
    assert second in page
    assert "<zigzag>" not in page


def test_a_pymc_models_leave_one_out_residuals_match_the_closed_form(tmp_path):
    y = np.random.default_rng(0).normal(size=25)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mean", 0, 100), 1, observed=pm.Data("data", y))
    fit = tw.fit(model, seed=1)
    exact = stats.norm.cdf(y, (y.sum() - y) / 24, np.sqrt(1 + 1 / 24))
    assert fit.residuals().values == pytest.approx(exact, abs=0.012)
    assert fit.residuals("conditional").values == pytest.approx(
        stats.norm.cdf(y, y.mean(), 1.04**0.5), abs=0.012
    )
    # Left-out predictions fall as the row rises, which is no trend.
    assert smallest_p(fit.residuals()) > 1e-3
    with pytest.raises(ValueError, match="'loo' or 'conditional'"):
        fit.residuals("marginal")
    assert (
        "were not checked" in tw.load(fit.save(tmp_path / "fit.nc")).report(tmp_path / "fit.html").read_text()
    )
    pm.set_data({"data": y + 1}, model=model)
    with pytest.raises(tw.DataError, match="changed since the fit"):
        fit.residuals()


def test_counts_censoring_and_a_distribution_with_no_cdf_in_one_pymc_model():
    rng = np.random.default_rng(0)
    with pm.Model() as model:
        centre = pm.Normal("centre")
        pm.Poisson("counts", pm.math.exp(centre), observed=rng.poisson(1, 300))
        pm.Censored(
            "capped", pm.Normal.dist(centre), None, 0.3, observed=np.minimum(rng.normal(size=300), 0.3)
        )
        pm.VonMises("angles", centre, 2, observed=rng.vonmises(0, 2, 300))
    fit = tw.fit(model, seed=1)
    residuals = fit.residuals()
    assert residuals.to_frame().index[300] == "capped[0]"
    for part in residuals.values.reshape(3, 300):
        assert stats.kstest(part, "uniform").pvalue > 1e-3
    with pytest.raises(tw.DataError, match="Did you mean 'counts'"):
        fit.residuals(variable="count")


def test_a_distribution_that_cannot_be_simulated_is_named():
    with pm.Model() as model:
        pm.CustomDist("y", pm.Normal("mean"), logp=lambda y, mean: -((y - mean) ** 2), observed=np.ones(5))
    with pytest.raises(tw.DataError, match="'y' cannot be simulated"):
        tw.fit(model, seed=1).residuals()


def test_the_bootstrap_confirms_overdispersion_in_a_pymc_model():
    with pm.Model() as model:
        counts = np.random.default_rng(0).negative_binomial(1, 0.3, 150)
        pm.Poisson("counts", pm.LogNormal("rate"), observed=counts)
    residuals = tw.fit(model, seed=1).residuals()
    assert {"dispersion", "zeros"} <= {outcome.test for outcome in residuals.departures}
    table = residuals.bootstrap(19, workers=1).set_index("test")
    assert table.loc[["dispersion", "overall"], "verdict"].tolist() == ["misfit"] * 2
    assert table.loc["overall", "p_value"] == 1 / 20


def test_the_bootstrap_is_the_same_with_any_workers(growing):
    residuals = growing.residuals()
    single = residuals.bootstrap(19, workers=1)
    pd.testing.assert_frame_equal(single, residuals.bootstrap(19, workers=2))
    assert single["uncalibrated_p"][:-1].tolist() == residuals.tests()["p_value"].tolist()
    assert single["refits"].min() >= 17
    double = residuals.bootstrap(19, inner=3, workers=1)
    assert 0 < np.abs(double["p_value"] - single["p_value"]).max() < 0.4
    with pytest.raises(ValueError, match="19 or more"):
        residuals.bootstrap(5)


def test_a_replicate_of_proportions_has_the_same_design_and_new_responses(mixed):
    _, case = source_of(mixed).replicate(np.random.default_rng(0))
    np.testing.assert_array_equal(case.columns["plot"].values, mixed.case.columns["plot"].values)
    assert not np.isin(case.terms[0].values, mixed.case.terms[0].values).any()
    assert case.y.mean() == pytest.approx(mixed.case.y.mean(), abs=0.2)


@pytest.mark.parametrize(
    ("name", "quantile", "shapes"),
    [
        ("beta", 0.5, []),
        ("rectangular_beta", 0.5, [0.3]),
        ("kumaraswamy", 0.8, []),
        ("johnson_t", 0.2, [3.0]),
    ],
)
def test_every_familys_cdf_runs_on_blocks_of_draws(name, quantile, shapes):
    levels, eta, rho = np.array([[0.01], [0.4], [0.97]]), np.full((3, 2), -0.4), np.full((3, 2), 3.0)
    family = tw.families.FAMILIES[name]
    y = family.ppf(levels, -0.4, 3.0, *shapes, q=quantile)
    parts = (("location", True), ("precision", True))
    graph = likelihood_graph("below", family, quantile, parts)
    given = [eta.T, np.log(rho.T), *(np.full(2, shape) for shape in shapes)]
    log_cdf = graph.for_draws(given, {"values": y.ravel()})(np.empty((1, 1, 2, 0)))[:, 0]
    assert np.exp(log_cdf) == pytest.approx(np.tile(levels, 2), abs=1e-6)
    assert (eta.max(), rho.min()) == (-0.4, 3.0)


def test_a_spike_alone_is_not_called_a_misfit(curve):
    frame = curve(60).assign(well="B2")
    frame.loc[[10, 45], "signal"] += 2
    assert tw.fit_each(tw.Gompertz(), frame, "well", seed=1).status()["goodness_of_fit"][0] == "wild readings"
