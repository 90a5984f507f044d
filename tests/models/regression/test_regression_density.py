"""The regression's density, paths and particle filter against SciPy and dense Gaussian algebra. Nothing is sampled."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import tailwright as tw
from tailwright.fitting.posterior import compile_model, evenly
from tailwright.inference.density import Density
from tailwright.models.regression.particles import ParticleFilter
from tailwright.models.regression.prediction import Predictions
from tailwright.models.regression.row_likelihood import RowLikelihood


def prepared(model, frame):
    [case] = model.prepare(frame, [np.arange(len(frame))])
    if isinstance(case, Exception):
        raise case
    return case, Density(compile_model(model, case), case.inputs)


def draws_at(density, points):
    return {name: values[0] for name, values in density.constrain(np.atleast_2d(points)[None]).items()}


def some_point(density, seed=0):
    return np.random.default_rng(seed).normal(0, 0.4, density.size)


def test_typed_censoring_goes_through_a_decreasing_transformation_with_known_errors():
    cells = ["<0.5", "ND", "2", "0.9", "3.5", ">40", "5-25", "0 to 1", "7"]
    frame = pd.DataFrame({"y": cells, "x": np.arange(9.0), "e": np.linspace(0.1, 0.5, 9)})
    model = tw.Regression("-log(y) ~ x", se="e", detection_limit=0.2)
    case, density = prepared(model, frame)
    v = draws_at(density, point := some_point(density))
    q = {name: own[0] for name, own in model.quantities(case, v).items()}
    each = stats.t(q["nu"], -(q["Intercept"] + q["x"] * frame["x"]), np.hypot(q["sigma"], frame["e"]))
    with np.errstate(divide="ignore"):
        low, high = np.log([[0, 0, 2, 0.9, 3.5, 40, 5, 0, 7], [0.5, 0.2, 2, 0.9, 3.5, np.inf, 25, 1, 7]])
        expected = np.where(low == high, each.logpdf(low), np.log(each.cdf(high) - each.cdf(low)))
    assert density.terms(point[:, None])[1, 0] == pytest.approx(expected.sum())
    likelihood = RowLikelihood(Predictions(model, case, v))
    np.testing.assert_allclose(likelihood.conditional()[0], expected[case.rows.positions])
    [(rows, eta)] = likelihood.predictions.blocks(*[likelihood.predictions.table] * 2)
    bounds = np.squeeze(likelihood.probabilities(rows, eta, v))
    np.testing.assert_allclose(bounds, np.array([each.sf(high), each.sf(low)])[:, case.rows.positions])


@pytest.mark.parametrize("family", ["poisson", "negative_binomial", "binomial", "beta_binomial"])
def test_counts_with_extra_zeros_match_scipy(family):
    is_count = "binomial" not in family or "negative" in family
    frame = pd.DataFrame(
        {"k": ["0", "0", "3", "1", "9", "4", "0", "6"], "n": np.arange(9.0, 17), "x": [0, 1] * 4}
    )
    low = high = frame["k"].to_numpy(float)
    if is_count:
        frame.loc[2:4, "k"] = ["<3", "2-5", ">8"]
        low, high = np.array([[0, 0, 0, 2, 9, 4, 0, 6], [0, 0, 2, 5, np.inf, 4, 0, 6]])
    model = tw.Regression(
        "k ~ x + offset(log(n))" if is_count else "cbind(k, n - k) ~ x", family, zeros="~ 1"
    )
    case, density = prepared(model, frame)
    v = draws_at(density, point := some_point(density))
    q = {name: own[0] for name, own in model.quantities(case, v).items()}
    eta, n, rho = (
        (q["Intercept"] + q["x"] * frame["x"]).to_numpy(),
        frame["n"].to_numpy(),
        q.get("precision", 1),
    )
    m, extra = special.expit(eta), special.expit(q["zero: Intercept"])
    each = {
        "poisson": stats.poisson(n * np.exp(eta)),
        "negative_binomial": stats.nbinom(rho, rho / (rho + n * np.exp(eta))),
        "binomial": stats.binom(n, m),
        "beta_binomial": stats.betabinom(n, m * rho, (1 - m) * rho),
    }[family]
    below, up_to = ((end >= 0) * (extra + (1 - extra) * each.cdf(end)) for end in (low - 1, high))
    assert density.terms(point[:, None])[1, 0] == pytest.approx(np.log(up_to - below).sum())
    predictions, order = Predictions(model, case, v), case.rows.positions
    [(rows, etas)] = predictions.blocks(predictions.table, predictions.table)
    bounds = np.squeeze(RowLikelihood(predictions).probabilities(rows, etas, v))
    np.testing.assert_allclose(bounds, np.array([below, up_to])[:, order], atol=1e-12)
    per_trial = 1 if is_count else n
    quantiles = each.ppf((0.9 - extra) / (1 - extra)) / per_trial
    np.testing.assert_allclose(predictions.expected(predictions.table, quantile=0.9)[:, 0], quantiles[order])
    means = (1 - extra) * each.mean()
    np.testing.assert_allclose(predictions.expected(predictions.table)[:, 0], (means / per_trial)[order])
    many = Predictions(model, case, evenly(v, 4000, repeat=True))
    [(_, etas)] = many.blocks(many.table, many.table)
    simulated = many.summarise(etas, None, np.random.default_rng(0))
    assert (np.abs(simulated.mean(axis=1) - means[order]) < 5 * simulated.std(axis=1) / np.sqrt(4000)).all()


def test_cover_classes_are_intervals_of_a_beta():
    frame = pd.DataFrame({"cover": ["r", "+", "2", "3", "5", "2", "0", None]})
    model = tw.Proportion("cover ~ 1", "beta", cover_classes="Braun-Blanquet")
    case, density = prepared(model, frame)
    q = model.quantities(case, draws_at(density, point := some_point(density)))
    m, zero = special.expit([q["Intercept"][0], q["zero: Intercept"][0]])
    ends = np.array([[0, 0.1, 5, 25, 75, 5], [0.1, 1, 25, 50, 100, 25]]) / 100
    chances = np.diff(stats.beta.cdf(ends, m * q["precision"], (1 - m) * q["precision"]), axis=0)
    assert density.terms(point[:, None])[1, 0] == pytest.approx(
        np.log((1 - zero) * chances).sum() + np.log(zero)
    )


def test_a_smooth_has_its_stated_prior_whatever_the_coordinates():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.uniform(0, 6, 30), "f": list("ab") * 15}).eval("y = 100 * sin(x)")
    case, density = prepared(
        tw.Regression("y ~ s(x, by=f, k=4)", "normal"), frame.assign(y=frame["y"] + rng.normal(0, 9, 30))
    )
    names = ("location_coefficients", "location_smooth0_bends", "location_smooth0_sd", "sigma_coefficients")

    def natural(points):
        return np.hstack([draws_at(density, points)[name] for name in names])

    point = some_point(density)
    b, bends, sds, [log_sigma] = np.split(natural(point)[0], [4, 8, 10])
    [curves], priors = (
        case.predictors["location"].smooths,
        [p for own in case.predictors.values() for p in own.priors],
    )
    numbers = [dict(prior.parameters) for prior in priors]
    terms = [
        stats.norm.logpdf(case.y, case.inputs["location_matrix"] @ np.r_[b, bends], np.exp(log_sigma)),
        stats.norm.logpdf(bends, 0, sds.repeat(2)),
        np.log(2) + stats.t.logpdf(sds, 3, 0, dict(curves.sd_priors[0].parameters)["sigma"]),
        *(
            stats.t.logpdf(x, p.get("nu", np.inf), p["mu"], p["sigma"])
            for x, p in zip([*b, log_sigma], numbers, strict=True)
        ),
    ]
    steps = 1e-6 * np.eye(density.size)
    jacobian = np.linalg.slogdet((natural(point + steps) - natural(point - steps)) / 2e-6)[1]
    assert density.logp(point[:, None])[0] == pytest.approx(sum(map(np.sum, terms)) + jacobian, abs=1e-4)


def test_gaps_in_predictors_give_the_joint_density_of_the_response_and_the_predictors():
    rng = np.random.default_rng(1)
    u, z = rng.normal(size=(2, 24))
    frame = pd.DataFrame({"z": z, "u": u + z, "w": np.exp(u + rng.normal(size=24)), "y": rng.normal(size=24)})
    frame.loc[:3, "u"], frame.loc[3:6, "w"] = np.nan, np.nan
    model = tw.Regression("y ~ z * u + I(u^2) + log(w)", "normal", missing="model")
    case, density = prepared(model, frame)
    assert len(case.y) == 24 and "missing at random" in " ".join(case.notes)
    table, (first, second) = case.table(), case.gaps
    v = draws_at(density, point := some_point(density))
    q = {name: own[0] for name, own in model.quantities(case, v).items()}
    z, u, w = table["z"].to_numpy(), table["u"].to_numpy(copy=True), np.log(table["w"].to_numpy())
    scales = frame["u"].std(ddof=0), np.log(frame["w"]).std(ddof=0)
    guesses = w.copy(), u.copy()
    u[first.rows] += scales[0] * v["gaps0_departures"][0]
    w[second.rows] += scales[1] * v["gaps1_departures"][0]
    eta = q["Intercept"] + q["z"] * z + q["u"] * u + q["z:u"] * z * u + q["I(u^2)"] * u**2 + q["log(w)"] * w
    expected = stats.norm.logpdf(case.y, eta, q["sigma"])
    np.testing.assert_allclose(RowLikelihood(Predictions(model, case, v)).conditional()[0], expected)
    assert density.pointwise(point[:, None]).sum() == pytest.approx(expected.sum())

    # At the centre of its regression, w's gaps and its values beside u's gaps are measured from least squares.
    complete = frame.dropna()
    slopes = np.linalg.lstsq(np.c_[np.ones(len(complete)), complete[["z", "u"]]], np.log(complete["w"]))[0]
    centred = v | {"gaps1_regression": 0 * v["gaps1_regression"]}
    v = draws_at(density, point := density.unconstrain(centred)[:, 0])
    sigma = scales[1] * case.inputs["gaps1_sigma"] / np.sqrt(v["gaps1_precision"][0])
    errors = guesses[0] - np.c_[np.ones(24), z, u] @ slopes
    errors[second.rows] += scales[1] * v["gaps1_departures"][0]
    np.testing.assert_allclose(errors[second.rows], sigma * v["gaps1_scores"][0])
    beside = stats.norm.logpdf(
        errors[np.setdiff1d(first.rows, second.rows)] / scales[1], 0, sigma / scales[1]
    )
    assert density.terms(point[:, None])[1, 0] - density.pointwise(point[:, None]).sum() == pytest.approx(
        beside.sum()
    )


def wells(**options):
    return tw.examples.well_samples(3, 5, **{"censored": 0, "outliers": 0, "duplicates": 0.3} | options)


def joint(family="normal", left="log(result)"):
    return tw.Regression(
        f"{left} ~ date + (1 | well)", family, time="date", within="well", responses="analyte"
    )


def process_covariance(v, *tables):
    """Between the rows of two tables."""
    a, b = (
        {"time": t["(time)"].to_numpy(), **{c: t[c].to_numpy(str) for c in ("well", "analyte")}}
        for t in tables
    )
    among = (v["serial_factor"][0] @ v["serial_factor"][0].T)[
        np.ix_(*((own["analyte"] == "zinc") * 1 for own in (a, b)))
    ]
    return (
        among
        * (a["well"][:, None] == b["well"])
        * np.exp(-np.abs(a["time"][:, None] - b["time"]) / v["tau"][0])
    )


@pytest.fixture(scope="module")
def gaussian():
    """One draw of a joint model, with its rows' errors and their covariance."""
    case, density = prepared(model := joint(), wells())
    v = draws_at(density, point := some_point(density))
    predictions = Predictions(model, case, v)
    table, design = predictions.table, predictions.design(predictions.table, predictions.table)
    errors, sigma = (
        case.y - design["location"].eta(slice(None), v)[:, 0],
        np.exp(design["sigma"].eta(slice(None), v)),
    )
    covariance = process_covariance(v, table, table) + np.diag(sigma[:, 0] ** 2)
    return predictions, errors, covariance, density.terms(point[:, None])[1, 0]


def test_the_filtered_likelihood_is_a_multivariate_normal(gaussian):
    _, errors, covariance, likelihood = gaussian
    assert likelihood == pytest.approx(stats.multivariate_normal(cov=covariance).logpdf(errors))


def test_forecasts_bridges_and_new_series_are_the_gaussian_conditionals(gaussian):
    one, errors, covariance, _ = gaussian
    dates = pd.to_datetime(
        ["2016-01-01", "2019-05-05", "2019-07-01", "2026-01-01", "2020-01-01", "2020-03-01"]
    )
    new = one.read(
        pd.DataFrame({"date": dates, "well": ["W1"] * 4 + ["W9"] * 2, "analyte": ["lead", "zinc"] * 3})
    )
    rows, count = pd.concat([one.table[:3], new]).astype({"well": "category"}), 3000
    draws = evenly(one.draws, count, repeat=True)
    many, plain = Predictions(one.model, one.case, draws), {k: v for k, v in draws.items() if k != "depths"}
    paths = many.expected(rows, "link") - Predictions(one.model, one.case, plain).expected(rows, "link")
    crossed = process_covariance(one.draws, rows, one.table)
    spread = process_covariance(one.draws, rows, rows) - crossed @ np.linalg.solve(covariance, crossed.T)
    sds = np.sqrt(spread.diagonal())
    assert np.abs(
        (paths.mean(axis=1) - crossed @ np.linalg.solve(covariance, errors)) / sds
    ).max() < 5 / np.sqrt(count)
    assert np.abs((np.cov(paths) - spread) / np.outer(sds, sds)).max() < 7 / np.sqrt(count)


def test_the_particle_filter_integrates_out_the_process_and_the_groups(gaussian):
    one, _, covariance, _ = gaussian
    table, which, factor = one.table, one.case.which, one.draws["location_group0_factor"][0]
    well = table["well"].cat.codes.to_numpy()
    covariance = covariance + (factor @ factor.T)[np.ix_(which, which)] * (well[:, None] == well)
    root = np.linalg.cholesky(covariance)
    scores = np.linalg.solve(root, one.case.y - one.expected(table, "link", "zero")[:, 0])
    likelihood = RowLikelihood(Predictions(one.model, one.case, evenly(one.draws, 20, repeat=True)))
    logs, below, _ = ParticleFilter(likelihood, "well", 2000, np.random.default_rng(0), True).run()
    for found, exact in (
        (logs, stats.norm.logpdf(scores) - np.log(root.diagonal())),
        (below, special.ndtr(scores)),
    ):
        assert (np.abs(found.mean(axis=1) - exact) < 6 * found.std(axis=1) / np.sqrt(20) + 1e-3).all()
        assert np.abs(found.mean(axis=1) - exact).max() < 0.05


def test_an_explicit_process_has_its_stated_prior_and_a_true_gradient():
    frame = wells(missing=0).assign(count=lambda f: (4 * f["result"].astype(float)).round())
    case, density = prepared(model := joint("negative_binomial", "count"), frame)
    point, process = some_point(density), case.process
    size = 2 * len(process.time)
    occasions = {"(time)": np.tile(process.time, 2), "well": np.tile(process.series, 2)}
    states = pd.DataFrame(occasions | {"analyte": np.repeat(["lead", "zinc"], size // 2)})

    def excess(point):
        """What is left of the density is the other unknowns' prior, which the scores do not change."""
        v, steps = draws_at(density, point), np.eye(density.size)[-size:]
        volume = np.linalg.slogdet(draws_at(density, point + steps)["process"] - v["process"])[1]
        prior = stats.multivariate_normal(cov=process_covariance(v, states, states)).logpdf(v["process"][0])
        rows = RowLikelihood(Predictions(model, case, v)).conditional().sum()
        stand_in = stats.norm.logpdf(point[-size:]).sum()
        return density.terms(point[:, None])[1, 0] + stand_in - (prior + volume + rows)

    assert [excess(point), excess(some_point(density, 1))] == pytest.approx([0, 0], abs=1e-6)
    steps = 1e-5 * np.eye(density.size)
    differences = (density.logp((point + steps).T) - density.logp((point - steps).T)) / 2e-5
    np.testing.assert_allclose(
        density.logp_and_gradient(point[:, None])[1][:, 0], differences, atol=1e-4, rtol=1e-4
    )
