"""Responses of the user's own models that are counts, categories, vectors or several at once."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
from scipy import sparse, special, stats

import tailwright as tw
from tailwright.inference.predictive import predictives

LEVELS = [0.5, 0.025, 0.975]
INTERVAL = ["estimate", "lower", "upper"]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    x, n = rng.normal(size=40), rng.integers(5, 20, 40)
    columns = {"x": x, "y": x + rng.normal(size=40), "n": n, "k": rng.binomial(n, 0.3)}
    return pd.DataFrame(
        columns | {"grade": np.digitize(x + rng.logistic(size=40), [-1, 1])}, index=range(100, 140)
    )


def lies_between(residuals, below, up_to):
    return ((below - 0.02 < residuals) & (residuals < up_to + 0.02)).all()


def test_a_column_of_trials(table, tmp_path):
    def binomial(data):
        pm.Binomial("k", n=data["n"], p=pm.Beta("p", 1, 1), observed=data["k"])

    fit, k, n = tw.fit(tw.Custom(binomial), table, seed=1), table["k"], table["n"]
    a, b = 1 + k.sum(), 1 + (n - k).sum()
    others = stats.betabinom(n, a - k, b - (n - k))
    assert lies_between(fit.residuals().values, others.cdf(k - 1), others.cdf(k))
    assert "<h2>Residuals" in fit.report(tmp_path / "fit.html").read_text()
    assert stats.beta(a, b).cdf(fit.predict({"n": [50]})[INTERVAL] / 50)[0] == pytest.approx(LEVELS, abs=0.05)
    drawn = fit.predict_observation({"n": [50]})[INTERVAL].iloc[0]
    assert drawn.tolist() == pytest.approx(stats.betabinom(50, a, b).ppf(LEVELS), abs=1)
    with pytest.raises(tw.DataError, match="'n' is a count, but not a whole number at row 0"):
        fit.predict_observation({"n": [2.5]})


@pytest.mark.slow
def test_an_ordinal_response_gives_each_category_a_probability(table):
    def ordinal(data):
        cuts = pm.Normal("cuts", [-1, 1], 2, transform=pm.distributions.transforms.ordered)
        pm.OrderedLogistic("grade", pm.Normal("slope") * data["x"], cuts, observed=data["grade"])

    def probabilities(slope, cuts, x):
        return np.diff(special.expit(cuts - (slope * x)[:, None]), prepend=0, append=1)

    fit = tw.fit(tw.Custom(ordinal), table, seed=1, draws=2000)
    slope, cuts = fit.variables["slope"], fit.variables["cuts"]
    assert fit.summary()["quantity"].tolist() == ["cuts[0]", "cuts[1]", "slope"]
    predicted = fit.predict({"x": [0.5, 3]})
    assert predicted[["x", "category"]].to_numpy().tolist() == [[x, k] for x in (0.5, 3) for k in range(3)]
    assert predicted[INTERVAL][3:].to_numpy() == pytest.approx(
        np.quantile(probabilities(slope, cuts, 3), LEVELS, axis=0).T
    )
    assert fit.predict_observation({"x": [-30, 0, 30]})["estimate"].tolist() == [0, 1, 2]

    def deviance(slope, cuts):
        return -2 * np.log(probabilities(slope, cuts, table["x"].to_numpy())[range(40), table["grade"]]).sum()

    centre = cuts[:, 0].mean() + np.array([0, np.exp(np.log(np.diff(cuts)).mean())])
    assert fit.dic().value == pytest.approx(
        2 * np.mean(list(map(deviance, slope, cuts, strict=True))) - deviance(slope.mean(), centre)
    )


def test_categories_that_are_labels_keep_them():
    def choice(data):
        pm.Categorical("choice", pm.Dirichlet("share", np.ones(2), dims="pet"), observed=data["pet"])

    fit = tw.fit(tw.Custom(choice, groups="pet"), pd.DataFrame({"pet": ["dog"] * 7 + ["cat"] * 2}), seed=1)
    first = fit.predict().loc[0].set_index("category")[INTERVAL]
    assert stats.beta(3, 8).cdf(first.loc["cat"]) == pytest.approx(LEVELS, abs=0.05)
    assert len(fit.loo().pointwise) == 9


@pytest.fixture(scope="module")
def two(table):
    def wide_and_narrow(data):
        slope = pm.Normal("slope")
        pm.Normal("wide", slope * data["x"], 0.4, observed=data["y"])
        pm.Normal("<narrow>", 4 + slope, 9, observed=data["k"])

    return tw.fit(tw.Custom(wide_and_narrow), table, seed=1)


def test_two_observed_variables_are_each_predicted(two):
    predicted, slope = two.predict({"x": [1, 2]}), two.estimates()[0, 0]
    assert predicted["variable"].tolist() == ["wide", "wide", "<narrow>", "<narrow>"]
    assert predicted["estimate"].tolist() == pytest.approx([slope, 2 * slope, 4 + slope, 4 + slope], abs=0.01)
    drawn = two.predict_observation({"x": [1]}).set_index("variable")
    assert (drawn["upper"] - drawn["lower"]).tolist() == pytest.approx([3.92 * 0.4, 3.92 * 9], rel=0.1)
    assert two.predict(variable="wide").columns.tolist() == ["x", *INTERVAL]
    with pytest.raises(tw.DataError, match="Did you mean 'wide'"):
        two.predict(variable="wider")


def test_two_observed_variables_are_each_tested(two, table, tmp_path):
    residuals = two.residuals("conditional")
    frame = residuals.to_frame().query("variable == '<narrow>'")
    assert frame.index.equals(table.index)
    assert frame["residual"].to_numpy() == pytest.approx(
        stats.norm.cdf(table["k"], 4 + two.estimates()[0, 0], 9), abs=0.005
    )
    assert np.array_equal(residuals.values[:40], two.residuals("conditional", variable="wide").values)
    spread = residuals.tests(against="x").query("test == 'dispersion'").set_index("variable")["statistic"]
    assert spread["wide"] > 3 and spread["<narrow>"] < 0.3
    assert set(residuals.aggregate(table["grade"]).tests()["variable"]) == set(spread.index)
    assert {axes.get_ylabel() for axes in residuals.plot().axes} == {
        "residual of wide",
        "residual of <narrow>",
    }
    page = two.report(tmp_path / "fit.html").read_text()
    assert "dispersion of &lt;narrow&gt;" in page and "<narrow>" not in page


def test_a_variable_with_no_unknown_parent_counts_in_the_criteria(table):
    with pm.Model() as model:
        x = pm.Normal("x", 0, 1, observed=table["x"])
        pm.Normal("y", pm.Normal("slope") * x, 1, observed=table["y"])
        pm.Normal("single", 0, 1, observed=0.3)
    fit = tw.fit(model, seed=1)
    assert fit.loo().pointwise[:40] == pytest.approx(-2 * stats.norm.logpdf(table["x"]))
    assert fit.dic().effective_parameters == pytest.approx(1, abs=0.2)
    assert fit.waic().value == pytest.approx(fit.loo().value, abs=0.2)
    assert fit.residuals().values[[0, -1]] == pytest.approx(stats.norm.cdf([table["x"][100], 0.3]))


def test_a_vector_for_each_row_lines_up_with_the_users_rows(table):
    def pair(data):
        pm.Normal(
            "pair", pm.Normal("mean", shape=2), 1, observed=pm.math.stack([data["x"], data["y"]], axis=1)
        )

    fit, values = tw.fit(tw.Custom(pair), table, seed=1), table[["x", "y"]].to_numpy()
    means = fit.variables["mean"]
    assert fit.log_likelihood().values[0] == pytest.approx(stats.norm.logpdf(values, means[0]).ravel())
    exact = stats.norm.cdf(values[:, None], means).mean(axis=1)
    assert fit.residuals("conditional").values == pytest.approx(exact.T.ravel(), abs=0.01)
    assert fit.predict().loc[100, "estimate"].tolist() == pytest.approx(fit.estimates()[:, 0], abs=0.01)


COVARIANCE, SERIES = np.array([[1, 0.8], [0.8, 2]]), np.array([0.5, -1, 0.3, 2])
VARIANCES = [1, 0.5 + 0.2 * 0.25 + 0.3, 0.5 + 0.2 + 0.3 * 0.85, 0.5 + 0.2 * 0.09 + 0.3 * 0.955]
START = {"init_dist": pm.Normal.dist()}
# With the unknown at 0.5: the distribution, its data, and P(Y ≤ y) given the earlier values.
SEQUENCES = {
    "normal": (
        lambda a, y: pm.MvNormal("y", [a, 0], COVARIANCE, observed=y),
        [1.0, 2],
        [stats.norm.cdf(0.5), stats.norm.cdf(2, 0.4, np.sqrt(1.36))],
    ),
    "student_t": (
        lambda a, y: pm.MvStudentT("y", 4, mu=[a, 0], scale=COVARIANCE, observed=y),
        [1.0, 2],
        [stats.t.cdf(0.5, 4), stats.t.cdf(2, 5, 0.4, np.sqrt(1.36 * 4.25 / 5))],
    ),
    "multinomial": (
        lambda a, y: pm.Multinomial("y", 9, [a, 0.2, 0.3], observed=y),
        [4, 1, 4],
        [stats.binom.cdf(4, 9, 0.5), stats.binom.cdf(1, 5, 0.4)],
    ),
    "dirichlet": (
        lambda a, y: pm.Dirichlet("y", [a, 2, 3], observed=y),
        [0.2, 0.3, 0.5],
        [stats.beta.cdf(0.2, 0.5, 5), stats.beta.cdf(0.3 / 0.8, 2, 3)],
    ),
    "autoregression": (
        lambda a, y: pm.AR("y", [1, a, 0.2], sigma=2, constant=True, observed=y, **START),
        SERIES,
        stats.norm.cdf(SERIES[2:], 1 + 0.5 * SERIES[1:-1] + 0.2 * SERIES[:-2], 2),
    ),
    "random_walk": (
        lambda a, y: pm.GaussianRandomWalk("y", a, 2, observed=y, **START),
        SERIES,
        stats.norm.cdf(np.diff(SERIES), 0.5, 2),
    ),
    "garch": (
        lambda a, y: pm.GARCH11("y", a, 0.2, 0.3, 1, observed=y),
        SERIES,
        stats.norm.cdf(SERIES / np.sqrt(VARIANCES)),
    ),
}


@pytest.mark.parametrize("name", SEQUENCES)
def test_each_value_of_a_vector_is_judged_given_those_before_it(name):
    observe, values, exact = SEQUENCES[name]
    with pm.Model() as model:
        observe(pm.Uniform("a"), np.array(values))
    found = predictives(model)["y"].cdf({})({"a": np.array([0.5, 0.6])})[-1]
    assert found[:, 0] == pytest.approx(exact)


def test_a_whole_series_is_not_compared_term_by_term_with_independent_values(table):
    with pm.Model() as series:
        pm.AR("y", [pm.Normal("rho")], sigma=1, observed=table["x"], **START)
    with pm.Model() as independent:
        pm.Normal("y", pm.Normal("mean"), 1, observed=table["x"])
    fits = {"series": tw.fit(series, seed=1), "independent": tw.fit(independent, seed=1)}
    by_dic = tw.compare(fits)
    assert by_dic["difference"].max() == pytest.approx(np.ptp([fit.dic().value for fit in fits.values()]))
    assert "no standard error" in by_dic.verdict
    with pytest.raises(tw.DataError, match="'series' has 1 and 'independent' has 40"):
        tw.compare(fits, "loo")


def with_dims(x, y):
    import pymc.dims as pmd

    pm.modelcontext(None).add_coord("row", range(len(x)))
    mean = pmd.Normal("slope") * pmd.Data("x", x, dims="row")
    pmd.Normal("y", mean, 1, observed=pmd.as_xtensor(y, dims=("row",)))


def with_a_sparse_matrix(x, y):
    import pytensor.sparse

    design = pm.Data("x", sparse.csr_matrix(x[:, None]))
    pm.Normal("y", pytensor.sparse.dot(design, pm.Normal("slope")[None, None])[:, 0], 1, observed=y)


def in_single_precision(x, y):
    pm.Normal("y", pm.Normal("slope") * pm.Data("x", x), 1, observed=y)


@pytest.mark.slow
@pytest.mark.parametrize("define", [with_dims, with_a_sparse_matrix, in_single_precision])
def test_other_kinds_of_tensor_are_checked_saved_and_reported(define, table, tmp_path):
    x, y = table["x"].to_numpy(), table["y"].to_numpy()
    with pytensor.config.change_flags(floatX="float32" if define is in_single_precision else "float64"):
        with pm.Model() as model:
            define(x, y)
        fit = tw.load(tw.fit(model, seed=1).save(tmp_path / "fit.nc"), model=model)
        precision = 1 + x @ x - x**2
        others = stats.norm(x * (x @ y - x * y) / precision, np.sqrt(1 + x**2 / precision))
        assert fit.residuals().values == pytest.approx(others.cdf(y), abs=0.02)
        assert fit.loo().value == pytest.approx(-2 * others.logpdf(y).sum(), abs=0.3)
        assert "<h2>Residuals" in fit.report(tmp_path / "fit.html").read_text()
        assert fit.trace["observed_data"]["y"].values == pytest.approx(y)


def test_a_custom_model_in_single_precision_predicts(table):
    def line(data):
        pm.Normal("y", pm.Normal("slope") * data["x"], 1, observed=data["y"])

    with pytensor.config.change_flags(floatX="float32"):
        fit = tw.fit(tw.Custom(line), table, seed=1)
        assert fit.predict({"x": [0.3]})["estimate"][0] == pytest.approx(
            0.3 * fit.estimates()[0, 0], abs=0.005
        )
        assert fit.residuals().to_frame()["observed"].to_numpy() == pytest.approx(table["y"].to_numpy())
