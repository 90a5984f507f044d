"""Missing values in the user's own models."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import tailwright as tw
from tailwright.fitting.residuals_of_fit import source_of

LEVELS = [0.5, 0.025, 0.975]
INTERVAL = ["estimate", "lower", "upper"]


def fit_with_gaps(values, observe):
    with pm.Model() as model, pytest.warns(pm.exceptions.ImputationWarning):
        observe(pm.Normal("mean", 0, 100), values)
    return tw.fit(model, seed=1)


def test_a_pymc_model_with_gaps_keeps_its_rows_in_place(tmp_path):
    y = np.random.default_rng(0).uniform(-1.5, 1.5, 30)
    y[[3, 10, 20]], y[25] = np.nan, 6
    fit = fit_with_gaps(y, lambda mean, y: pm.Normal("y", mean, 1, observed=y))
    residuals = fit.residuals()
    exact = stats.norm.cdf(y, (np.nansum(y) - y) / 26, np.sqrt(1 + 1 / 26))
    assert residuals.values == pytest.approx(exact, abs=0.02, nan_ok=True)
    assert residuals.outliers.index.tolist() == [25]
    assert np.array_equal(fit.residuals(variable="y").values, residuals.values, equal_nan=True)
    assert fit.summary()["quantity"].tolist() == ["mean", "y[3]", "y[10]", "y[20]"]
    assert fit.log_likelihood().values[0] == pytest.approx(
        stats.norm.logpdf(y[~np.isnan(y)], fit.variables["mean"][0])
    )
    page = (
        tw.load(fit.save(tmp_path / "fit.nc"), model=fit.model.graph)
        .report(tmp_path / "fit.html")
        .read_text()
    )
    assert "4 unknowns" in page and "row 25" in page


@pytest.mark.slow
def test_gaps_in_a_masked_matrix_of_a_distribution_that_pymc_cannot_split():
    y = np.ma.masked_array(np.random.default_rng(0).normal(size=(10, 2)), np.arange(20) == 7)
    fit = fit_with_gaps(
        y, lambda mean, y: pm.NormalMixture("y", [0.5, 0.5], [mean - 0.5, mean + 0.5], 1, observed=y)
    )
    centres = fit.variables["mean"][:, None] + [-0.5, 0.5]
    exact = stats.norm.cdf(y.filled(np.nan).reshape(-1, 1, 1), centres).mean(axis=(1, 2))
    assert fit.residuals("conditional").values == pytest.approx(exact, abs=0.02, nan_ok=True)
    assert fit.summary()["quantity"].tolist() == ["mean", "y[3, 1]"]


def test_an_impossible_value_after_a_gap_is_named_by_its_own_row():
    with pytest.raises(tw.DataError, match="'y' is not finite at row 3,"):
        fit_with_gaps(np.array([1, np.nan, 2, -1]), lambda mean, y: pm.LogNormal("y", mean, 1, observed=y))


def counts(data):
    pm.Poisson("count", pm.Gamma("rate", 2, 0.5) * data["hours"], observed=data["count"])


@pytest.fixture(scope="module")
def traps():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"trap": np.repeat(list("abc"), [8, 9, 12]), "hours": rng.uniform(0.5, 2, 29)})
    frame["count"] = pd.Series(rng.poisson(4 * frame["hours"])).mask(frame.index.isin([2, 5, 20]))
    return frame


def test_missing_responses_are_predicted_in_a_batch(traps):
    model = tw.Custom(counts, missing="impute")
    batch = tw.fit_each(model, traps, "trap", seed=1, workers=1)
    assert model.structure(batch["a"].case) == model.structure(batch["c"].case) is not None
    assert "count is empty at rows 2, 5" in batch.status()["note"][0] and not batch.status()["note"][1]
    for name, rows in traps.groupby("trap"):
        fit, seen = batch[name], rows.dropna()
        exact = stats.gamma(2 + seen["count"].sum(), scale=1 / (0.5 + seen["hours"].sum()))
        rates = fit.predict()[INTERVAL].div(rows["hours"], axis=0)
        assert exact.cdf(rates) == pytest.approx(np.tile(LEVELS, (len(rows), 1)), abs=0.05)
        assert np.array_equal(np.isnan(fit.residuals().values), rows["count"].isna())
        assert fit.log_likelihood().values[0] == pytest.approx(
            stats.poisson.logpmf(seen["count"], fit.variables["rate"][0] * seen["hours"])
        )
        assert fit.predict_observation().index.equals(rows.index)


def test_keeping_a_missing_response_leaves_the_posterior_and_the_criteria_alone(traps):
    fits = {
        how: tw.fit(tw.Custom(counts, missing=how), traps, seed=1, method="nuts")
        for how in ("drop", "impute")
    }
    assert tw.compare(fits, "loo")["difference"].max() < 0.5
    assert fits["impute"].estimates() == pytest.approx(fits["drop"].estimates(), rel=0.03)


def test_a_censored_response_with_gaps_has_the_marginal_likelihood_of_its_observed_rows():
    def capped(data):
        mean = pm.Normal("mean") + pm.Normal("effect", 0, 1, dims="plot")[data["plot"]]
        pm.Censored("y", pm.Normal.dist(mean, 1), lower=None, upper=1, observed=data["y"])

    frame = pd.DataFrame({"plot": list("abcabcabc"), "y": [0.2, 1, np.nan, -1, 1, 0.4, np.nan, 0.7, -0.3]})
    fit = tw.fit(tw.Custom(capped, groups="plot", missing="impute"), frame, seed=1)
    effects = np.linspace(-8, 8, 2001)
    for (_, rows), found in zip(frame.dropna().groupby("plot"), fit.log_likelihood().values[0], strict=True):
        y, errors = rows[["y"]].to_numpy(), stats.norm(fit.variables["mean"][0] + effects)
        joint = np.where(y == 1, errors.sf(1), errors.pdf(y)).prod(axis=0) * stats.norm.pdf(effects)
        assert found == pytest.approx(np.log(np.trapezoid(joint, effects)), abs=1e-3)


def through_the_variable(data):
    x = pm.Normal("x", 0, 1, observed=data["x"])
    pm.Normal("y", pm.Normal("level", 0, 0.001) + 2 * x, 1, observed=data["y"])


def through_the_column(data):
    with pm.Model():
        pm.Normal("y", pm.Normal("level", 0, 0.001) + 2 * data["x"], 1, observed=data["y"])
        pm.Normal("x", 0, 1, observed=data["x"])


@pytest.fixture(scope="module")
def pairs():
    columns = {"x": [0.5, np.nan, -1, 0.2, np.nan, 1.5], "y": [1.3, 3, -2.5, np.nan, -1, 2]}
    return pd.DataFrame(columns, index=list("uvwxyz"))


@pytest.mark.slow
@pytest.mark.parametrize("define", [through_the_variable, through_the_column])
def test_a_missing_predictor_is_imputed_from_its_response(define, pairs, tmp_path):
    model = tw.Custom(define, missing="impute")
    fit = tw.load(tw.fit(model, pairs, seed=1).save(tmp_path / "fit.nc"), model=model)
    summary, expected = fit.summary().set_index("quantity"), fit.predict(variable="y")
    assert summary.index.tolist() == ["level", "x[v]", "x[y]"]
    for row in "vy":
        exact = stats.norm(0.4 * pairs["y"][row], np.sqrt(0.2))
        assert exact.cdf(summary.loc[f"x[{row}]"]) == pytest.approx(LEVELS, abs=0.06)
        assert exact.cdf(expected[INTERVAL].loc[row] / 2) == pytest.approx(LEVELS, abs=0.06)
    assert fit.trace["posterior"]["x"].median(["chain", "draw"]).values == pytest.approx(
        pairs["x"].fillna({row: summary["estimate"][f"x[{row}]"] for row in "vy"})
    )
    assert expected["estimate"]["x"] == pytest.approx(0.4, abs=0.01)
    assert np.array_equal(np.isnan(fit.residuals(variable="x").values), pairs["x"].isna())
    known, unknown = fit.predict({"x": [1, np.nan]}, variable="y")[INTERVAL].to_numpy()
    assert known == pytest.approx(2, abs=0.01) and stats.norm.cdf(unknown / 2) == pytest.approx(
        LEVELS, abs=0.05
    )


def test_imputation_does_not_depend_on_the_order_of_the_rows_and_works_in_a_batch(pairs):
    model = tw.Custom(through_the_variable, missing="impute")
    frame = pd.concat([pairs.assign(set=1), pairs.dropna().assign(set=2)])
    one, other = (tw.fit_each(model, rows, "set", seed=1, workers=1) for rows in (frame, frame[::-1]))
    tables = [batch.summary().set_index(["set", "quantity"]).sort_index() for batch in (one, other)]
    assert len(tables[0]) == 4 and one.reliable and tables[0].equals(tables[1])


def test_a_mean_of_imputed_values_is_taken_from_each_draw_and_not_from_new_rows(pairs):
    def centred(data):
        x = pm.Normal("x", 0, 1, observed=data["x"])
        pm.Normal("y", pm.Normal("slope", 0, 3) * (x - x.mean()), 1, observed=data["y"])

    fit = tw.fit(tw.Custom(centred, missing="impute"), pairs, seed=1, draws=2000)
    exact = fit.variables["slope"] * (50 - fit.variables["x"].mean(axis=1))
    assert fit.predict({"x": [50]}, variable="y")[INTERVAL].iloc[0].tolist() == pytest.approx(
        np.quantile(exact, LEVELS)
    )


def test_a_gap_that_the_model_does_not_fill_is_named(traps, pairs):
    frame = traps.assign(hours=traps["hours"].mask(traps.index == 9))
    status = tw.fit_each(tw.Custom(counts, missing="impute"), frame, "trap", seed=1, workers=1).status()
    assert status["reliable"].tolist() == [True, False, True]
    assert "'hours' is empty at row 9, and the model does not fill it" in status["note"][1]

    def circular(data):
        pm.Normal("x", pm.Normal("mean", data["x"].mean()), 1, observed=data["x"])

    with pytest.raises(tw.DataError, match="'x' is empty at rows v, y, and the model does not fill"):
        tw.fit(tw.Custom(circular, missing="impute"), pairs)
    with pytest.raises(tw.DataError, match="Every value of 'count' is missing"):
        tw.fit(tw.Custom(counts, missing="impute"), traps.assign(count=np.nan))
    with pytest.raises(ValueError, match='"drop" or "impute"'):
        tw.Custom(counts, missing="keep")


def test_a_function_may_fill_a_gap_itself(pairs):
    def zero_if_missing(data):
        import pytensor.tensor as pt

        pm.Normal(
            "y", pm.Normal("slope") * pt.where(pt.isnan(data["x"]), 0, data["x"]), 1, observed=data["y"]
        )

    fit = tw.fit(tw.Custom(zero_if_missing, missing="impute"), pairs, seed=1)
    assert fit.predict()["estimate"].tolist() == pytest.approx(fit.estimates()[0, 0] * pairs["x"].fillna(0))


@pytest.mark.slow
def test_a_series_is_forecast_by_imputing_its_next_value():
    def series(data):
        pm.AR("y", [pm.Normal("rho", 0.5, 0.001)], sigma=1, init_dist=pm.Normal.dist(), observed=data["y"])

    fit = tw.fit(tw.Custom(series, missing="impute"), pd.DataFrame({"y": [0, 2, 5, 6, np.nan]}), seed=1)
    assert stats.norm.cdf(fit.predict_observation()[INTERVAL].loc[4], 3) == pytest.approx(LEVELS, abs=0.06)
    with pytest.raises(tw.DataError, match="depend on one another"):
        fit.predict_observation({"y": [0]})
    with pytest.raises(tw.DataError, match="includes its imputed values"):
        fit.dic()


def test_a_group_with_no_response_is_predicted_but_not_scored(traps):
    def by_trap(data):
        rate = pm.math.exp(pm.Normal("effect", 1.4, 0.2, dims="trap"))
        pm.Poisson("count", rate[data["trap"]] * data["hours"], observed=data["count"])

    frame = traps.assign(count=traps["count"].mask(traps["trap"] == "b"))
    kept, dropped = (
        tw.fit(tw.Custom(by_trap, groups="trap", missing=how), frame, seed=1) for how in ("impute", "drop")
    )
    assert kept.dic().pointwise == pytest.approx(dropped.dic().pointwise, abs=1e-3)
    rates = kept.predict({"trap": ["b"], "hours": [1]})[INTERVAL].iloc[0]
    assert stats.norm.cdf(np.log(rates), 1.4, 0.2) == pytest.approx(LEVELS, abs=0.05)


def test_simulated_data_sets_keep_the_gaps(pairs):
    fit = tw.fit(tw.Custom(through_the_variable, missing="impute"), pairs, seed=1)
    model, case = source_of(fit).replicate(np.random.default_rng(0))
    for name in pairs:
        old, new = model.column(fit.case, name), model.column(case, name)
        assert np.array_equal(np.isnan(old), np.isnan(new)) and not (old == new).any()
