"""The user's own models: in batches, with groups, with discrete unknowns, and saved."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import tailwright as tw
from tailwright.fitting import posterior
from tailwright.inference import density


def counts(data):
    rate = pm.Gamma("rate", 2, 0.5)
    pm.Poisson("count", pm.Deterministic("expected", rate * data["hours"]), observed=data["count"])


@pytest.fixture(scope="module")
def traps():
    rng, trap = np.random.default_rng(0), np.repeat(list("abcd"), [5, 9, 3, 20])
    frame = pd.DataFrame({"trap": trap, "hours": rng.uniform(0.5, 2, len(trap))})
    return frame.assign(count=rng.poisson(4 * frame["hours"]))


def test_a_batch_compiles_once_and_matches_the_conjugate_posteriors(traps, monkeypatch):
    made, original = [], density.CompiledModel
    monkeypatch.setattr(density, "CompiledModel", lambda *parts: made.append(1) or original(*parts))
    monkeypatch.setattr(posterior, "_compiled", {})
    for method in ("auto", "nuts"):
        batch = tw.fit_each(tw.Custom(counts), traps, "trap", seed=1, method=method)
        assert set(batch.status()["method"]) == {method.replace("auto", "importance")} and batch.reliable
        for name, own in traps.groupby("trap"):
            exact = stats.gamma(2 + own["count"].sum(), scale=1 / (0.5 + own["hours"].sum()))
            assert exact.cdf(batch[name].estimates()[0]) == pytest.approx([0.5, 0.025, 0.975], abs=0.05)
    assert len(made) == 1 and set(batch.summary()["quantity"]) == {"rate"}


def test_rows_in_any_order_give_the_same_numbers_and_line_up(traps):
    frame = traps.assign(hours=traps["hours"].mask(traps.index == 3))
    fit, shuffled = (
        tw.fit(tw.Custom(counts), f, seed=1) for f in (frame, frame.sample(frac=1, random_state=1))
    )
    assert np.array_equal(fit.estimates(), shuffled.estimates()) and "row 3" in fit.notes[0]
    residuals = fit.residuals()
    assert np.flatnonzero(np.isnan(residuals.values)).tolist() == [3]
    assert residuals.to_frame()["observed"].tolist() == frame.dropna()["count"].tolist()
    expected = stats.poisson.logpmf(
        frame.dropna()["count"], fit.variables["rate"][0] * frame.dropna()["hours"]
    )
    assert fit.log_likelihood().values[0] == pytest.approx(expected)
    assert fit.predict()["estimate"].to_numpy() == pytest.approx(
        fit.estimates()[0, 0] * frame.dropna()["hours"]
    )


def test_a_model_that_looks_along_the_rows_keeps_their_order():
    def walk(data):
        pm.Normal("steps", pm.Normal("drift", 0, 5), 1, observed=data.y[1:] - data.y[:-1])

    y = np.array([9.0, 7.5, 8, 5, 1, 2])
    fit = tw.fit(tw.Custom(walk), pd.DataFrame({"y": y}), seed=1)
    assert fit.draws()["drift"].mean() == pytest.approx(-7 / (5 + 1 / 25), abs=0.06)


def test_a_function_that_reads_the_values_is_not_shared_between_groups():
    def peeking(data):
        pm.Normal("y", pm.Normal("mean", data["y"].get_value().max(), 0.01), 100, observed=data["y"])

    batch = tw.fit_each(
        tw.Custom(peeking), pd.DataFrame({"set": [1, 1, 2, 2], "y": [0, 5, 20, 30]}), "set", seed=1
    )
    assert batch.summary()["estimate"].tolist() == pytest.approx([5, 30], abs=0.01)


def test_bad_data_are_named(traps):
    spoilt = traps.astype({"hours": object, "count": float})
    spoilt.loc[0, "hours"], spoilt.loc[6, "count"] = "jam", 2.5
    notes = tw.fit_each(tw.Custom(counts), spoilt, "trap", seed=1).status()["note"]
    assert "'jam'" in notes[0] and "not a whole number at row 6" in notes[1] and not notes[2]
    with pytest.raises(tw.DataError, match="no column 'hours'"):
        tw.fit(tw.Custom(counts), traps.drop(columns="hours"))
    with pytest.raises(tw.DataError, match="groups='hours'"):
        tw.fit(tw.Custom(counts), traps.assign(hours=traps["trap"]))


def test_a_function_may_open_its_own_model_and_use_counts_as_trials():
    def germination(data):
        with pm.Model() as model:
            pm.Binomial("up", data["sown"], pm.Beta("p", 1, 1), observed=data["up"])
        return model

    fit = tw.fit(tw.Custom(germination), pd.DataFrame({"sown": [20, 30], "up": [5, 9]}), seed=1)
    assert stats.beta(15, 37).cdf(fit.estimates()[0]) == pytest.approx([0.5, 0.025, 0.975], abs=0.05)


def mixed(data):
    sd, sigma = pm.LogNormal("sd", 0, 0.5), pm.LogNormal("sigma", 0, 1)
    effect = pm.Normal("effect", pm.Normal("mean", 0, 5), sd, dims="plot")
    centred = data["x"] - data["x"].mean()
    pm.Normal("y", effect[data["plot"]] + pm.Normal("slope", 0, 5) * centred, sigma, observed=data["y"])


@pytest.fixture(scope="module")
def plots():
    rng, plot = np.random.default_rng(1), np.tile(np.arange(9), 5)
    x = rng.normal(3, 1, len(plot))
    return pd.DataFrame(
        {"plot": plot + 10, "x": x, "y": rng.normal(2, 1, 9)[plot] + x + rng.normal(0, 0.5, len(plot))}
    )


@pytest.fixture(scope="module")
def grouped(plots):
    return tw.fit(tw.Custom(mixed, groups="plot"), plots, seed=1)


@pytest.mark.slow
def test_the_marginal_likelihood_is_the_gaussian_closed_form(grouped, plots):
    found, draws, centred = grouped.log_likelihood(), grouped.draws(), plots["x"] - plots["x"].mean()
    assert found.kind == "marginal" and grouped.dic().reliable and "effect[10]" in draws
    for number in (0, 1234):
        p = draws.iloc[number]
        errors = (plots["y"] - p["mean"] - p["slope"] * centred).to_numpy().reshape(5, 9).T
        exact = stats.multivariate_normal(cov=p["sd"] ** 2 + p["sigma"] ** 2 * np.eye(5)).logpdf(errors)
        assert found.values[number] == pytest.approx(exact, abs=1e-6)
    assert grouped.dic("conditional").effective_parameters > grouped.dic().effective_parameters + 4


def test_prediction_for_known_and_new_groups(grouped, plots):
    draws, new = grouped.draws(), pd.DataFrame({"plot": [12, 99], "x": 10.0})
    known, unseen = grouped.predict(new)[["estimate", "lower", "upper"]].to_numpy()
    shift, levels = draws["slope"] * (10 - plots["x"].mean()), [0.5, 0.025, 0.975]
    assert known == pytest.approx(np.quantile((draws["effect[12]"] + shift)[::2], levels))
    chances = [stats.norm.cdf(end, draws["mean"] + shift, draws["sd"]).mean() for end in unseen]
    assert chances == pytest.approx(levels, abs=0.045)
    wider = grouped.predict_observation(new, seed=2)
    assert wider["upper"][0] > known[2] and wider.equals(grouped.predict_observation(new, seed=2))


@pytest.mark.slow
def test_effects_that_tie_the_groups_together_are_not_integrated(plots):
    def tied(data):
        effect = pm.Normal("effect", 0, 2, dims="plot")
        pm.Normal("y", (effect - effect.mean())[data["plot"]] + 5, 1, observed=data["y"])

    with pytest.raises(tw.DataError, match="independent from group to group"):
        tw.fit(tw.Custom(tied, groups="plot"), plots, seed=1).dic()


def test_reloading_takes_the_model_from_the_caller(grouped, plots, tmp_path, monkeypatch):
    path = grouped.save(tmp_path / "fit.nc")
    bare = tw.load(path)
    assert bare.summary().equals(grouped.summary())
    with pytest.raises(tw.DataError, match="model=yours"):
        bare.predict()
    whole = tw.load(path, model=tw.Custom(mixed, groups="plot"))
    assert whole.predict(plots[:2]).equals(grouped.predict(plots[:2]))

    def other(data):
        mixed(data)
        pm.Potential("extra", pm.modelcontext(None)["slope"])

    with pytest.raises(tw.DataError, match="not the model that was fitted"):
        tw.load(path, model=tw.Custom(other, groups="plot"))


def test_a_plain_model_gets_its_checks_back_after_loading(tmp_path):
    def make(prior):
        with pm.Model() as model:
            pm.Poisson("y", pm.Gamma("rate", prior, 0.5), observed=[3, 5, 2, 6])
        return model

    fit = tw.fit(make(2), seed=1, store=tmp_path / "store")
    loaded = tw.load(tmp_path / "store", model=make(2))
    assert (loaded.dic().value, loaded.loo().value) == (fit.dic().value, fit.loo().value)
    assert np.array_equal(loaded.residuals().values, fit.residuals().values)
    with pytest.raises(tw.DataError, match="not the model"):
        tw.load(tmp_path / "store", model=make(3))
    assert tw.fit(make(30), seed=1, store=tmp_path / "store").estimates()[0, 0] > 8


@pytest.mark.slow
def test_discrete_unknowns_go_to_pymcs_samplers():
    y = np.array([0.1, -0.4, 0.9, 1.3, 0.6, 1.8])
    with pm.Model() as model:
        change = pm.DiscreteUniform("change", 1, 5)
        pm.Normal("y", pm.Normal("jump", 0, 2) * (np.arange(6) >= change), 0.5, observed=y)
    fit = tw.fit(model, seed=1)
    steps = [np.arange(6) >= k for k in range(1, 6)]
    evidence = np.array(
        [stats.multivariate_normal(cov=4 * np.outer(s, s) + 0.25 * np.eye(6)).pdf(y) for s in steps]
    )
    shares = np.bincount(fit.draws()["change"], minlength=6)[1:] / len(fit.draws())
    assert (fit.method, fit.reliable) == ("compound", True)
    assert shares == pytest.approx(evidence / evidence.sum(), abs=0.07)
    assert np.isfinite([fit.dic().value, fit.loo().value, *fit.residuals().values]).all()


def test_too_many_draws_are_refused_before_allocating():
    with pm.Model() as model:
        pm.Normal("x", shape=600)
    with pytest.raises(tw.DataError, match="1,000,000 draws of 600 unknowns"):
        tw.fit(model, draws=1_000_000)


def test_a_change_point_is_not_sorted_away():
    def change(data):
        early = pm.math.arange(data["y"].shape[0]) < pm.Uniform("when", 0, 20)
        pm.Normal("y", pm.math.switch(early, 8, 1), 1, observed=data["y"])

    fit = tw.fit(tw.Custom(change), pd.DataFrame({"y": [8.0] * 5 + [1.0] * 15}), seed=1)
    assert 4 < fit.estimates()[0, 0] < 5


def test_a_smallest_value_read_from_one_group_is_not_used_for_another():
    def trend(data):
        since = data["year"] - data["year"].eval(mode="FAST_COMPILE").min()
        pm.Normal("y", pm.Normal("start", 0, 100) + since, 0.1, observed=data["y"])

    frame = pd.DataFrame({"set": [1, 1, 2, 2], "year": [2000, 2001, 2010, 2011], "y": [5, 6, 5, 6]})
    assert tw.fit_each(tw.Custom(trend), frame, "set", seed=1).summary()[
        "estimate"
    ].tolist() == pytest.approx([5, 5], abs=0.05)


def test_a_graph_that_calls_python_is_never_taken_for_another():
    import pytensor
    import pytensor.tensor as pt

    from tailwright.inference.graphs import graph_digest

    def digest(factor):
        return graph_digest(
            [pytensor.wrap_py([pt.dscalar], [pt.dscalar])(lambda a: factor * a)(pt.dscalar("a"))], []
        )

    assert digest(1) != digest(2)


def test_standardised_columns_keep_their_fitted_scale(plots):
    def scaled(data):
        columns = pm.math.stack([data["x"], data["x"] ** 2], axis=1)
        standard = (columns - columns.mean(0)) / columns.std(0)
        pm.Normal(
            "y", pm.Normal("mean", 0, 9) + standard @ pm.Normal("b", 0, 5, shape=2), 1, observed=data["y"]
        )

    fit, row = tw.fit(tw.Custom(scaled), plots, seed=1), plots["x"].idxmax()
    expected = fit.predict()["estimate"][row]
    assert fit.predict({"x": plots["x"][row]})["estimate"][0] == pytest.approx(expected)
    assert fit.predict_observation({"x": [plots["x"][row]] * 20})["estimate"].mean() == pytest.approx(
        expected, abs=0.1
    )


def test_a_batch_predicts_each_fit_from_its_own_data_and_draws():
    def centred_line(data):
        slope, level = pm.Normal("slope", 0, 10), pm.Normal("level", 0, 10)
        pm.Normal("y", level + slope * (data["x"] - data["x"].mean()), 0.1, observed=data["y"])

    xs = {"short": np.arange(5.0), "long": 10 + np.arange(9.0)}
    frame = pd.concat(pd.DataFrame({"set": name, "x": x, "y": len(x) - x / 2}) for name, x in xs.items())
    batch = tw.fit_each(tw.Custom(centred_line), frame, "set", seed=1)
    table = batch.predict({"x": [3.0, 12.0]}).set_index("set")
    for name, x in xs.items():
        draws = batch[name].draws()
        expected = [np.median(draws["level"] + draws["slope"] * (at - x.mean())) for at in (3, 12)]
        assert table.loc[name, "estimate"].to_numpy() == pytest.approx(expected)


def test_fits_that_share_a_graph_check_their_own_data():
    def level(data):
        effects = pm.Normal("effect", 0, 0.1, dims="plot")
        pm.Normal("y", pm.Normal("mean", 0, 100) + effects[data["plot"]], 1, observed=data["y"])

    frame = pd.DataFrame({"set": [0] * 12 + [50] * 20, "plot": list("abc" * 4 + "wxyz" * 5)})
    frame["y"] = frame["set"] + np.random.default_rng(0).normal(size=32)
    batch = tw.fit_each(tw.Custom(level, groups="plot"), frame, "set", seed=1)
    checked = {key: batch[key].residuals() for key in (0, 50)}
    for key, rows in frame.groupby("set"):
        assert checked[key].to_frame()["observed"].tolist() == rows["y"].tolist()
        simulated = checked[key].simulate(False)  # only now, after the other fit has used the graph
        assert len(simulated) == len(rows) and simulated.mean() == pytest.approx(key, abs=1.5)


def test_predictions_at_the_fitted_rows_keep_the_users_index(traps):
    frame = traps.assign(hours=traps["hours"].mask(traps.index == 3)).sample(frac=1, random_state=1)
    fit = tw.fit(tw.Custom(counts), frame, seed=1)
    assert fit.predict()["hours"].equals(frame["hours"].dropna())
    assert fit.predict({"hours": []}).empty
    assert not any("Data(" in line for line in fit.model.describe(fit.case))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["censored", "truncated", "inflated"])
def test_observations_are_predicted_from_distributions_built_on_others(traps, kind):
    def nested(data):
        mean = pm.Gamma("rate", 2, 0.5) * data["hours"]
        if kind == "inflated":
            pm.ZeroInflatedPoisson("count", psi=0.9, mu=mean, observed=data["count"])
        else:
            wrapper = pm.Censored if kind == "censored" else pm.Truncated
            wrapper("count", pm.Normal.dist(mean, 2), lower=-1, upper=20, observed=data["count"])

    table = tw.fit(tw.Custom(nested), traps, seed=1).predict_observation({"hours": [1, 5]})
    assert table["estimate"][0] == pytest.approx(4, abs=1.1) and table["estimate"][1] > 15
    assert table["lower"][1] == 0 if kind == "inflated" else table["upper"][1] <= 20


@pytest.mark.parametrize("unit", [1, 1e-12])
def test_new_rows_that_disturb_the_fitted_ones_are_refused(traps, unit):
    def remaining(data):
        mean = unit * pm.Normal("rate") * data["hours"][::-1].cumsum()[::-1]
        pm.Censored("count", pm.Normal.dist(mean, 5 * unit), lower=-1, upper=20, observed=data["count"])

    fit = tw.fit(tw.Custom(remaining), traps.assign(count=unit * traps["count"]), seed=1)
    with pytest.raises(tw.DataError, match="New rows change"):
        fit.predict_observation({"hours": [1]})


def test_an_expected_value_of_groups_gives_each_row_its_own_group():
    def schools(data):
        error = data["error"]
        level = pm.Normal("level", 0, 20, dims="school")
        pm.Normal("score", level[data["school"]], error, observed=data["score"])

    frame = pd.DataFrame({"school": list("abc"), "score": [0, 5, 10], "error": [0.3, 0.2, 0.1]})
    fit = tw.fit(tw.Custom(schools, groups="school", expected="level"), frame, seed=1)
    assert fit.predict()["estimate"].tolist() == pytest.approx([0, 5, 10], abs=0.1)
    table = fit.predict({"school": ["c", "new"]})
    assert table["lower"].tolist() == pytest.approx([9.8, -39], rel=0.15)


def test_an_expected_value_may_be_built_on_an_observed_variable(traps):
    def chained(data):
        hours = pm.Normal("hours", pm.Normal("usual", 1), 1, observed=data["hours"])
        rate = pm.Gamma("rate", 2, 0.5 + 0 * hours.mean())
        pm.Poisson("count", pm.Deterministic("mean", rate * hours), observed=data["count"])

    fit = tw.fit(tw.Custom(chained, expected="mean"), traps, seed=1)
    rate = fit.summary().set_index("quantity").loc["rate"]
    assert fit.predict({"hours": [3]})[rate.index].iloc[0].tolist() == pytest.approx((3 * rate).tolist())


def test_each_group_lists_the_model_that_its_values_gave_it():
    def peeking(data):
        centre = 5.0 if (data["y"].get_value() == 0).any() else 7.0
        pm.Normal("y", pm.Normal("mean", centre, 0.01), 100, observed=data["y"])

    frame = pd.DataFrame({"set": [1, 1, 2, 2, 2], "y": [0, 5, 20, 30, 40]})
    batch = tw.fit_each(tw.Custom(peeking), frame, "set", seed=1, workers=1)
    assert batch.summary()["estimate"].tolist() == pytest.approx([5, 7], abs=0.01)
    assert [fit.model.describe(fit.case)[0] for fit in batch.fits.values()] == [
        "mean ~ Normal(5, 0.01)",
        "mean ~ Normal(7, 0.01)",
    ]


def test_labels_that_repeat_lose_no_element():
    with pm.Model(coords={"site": ["a", "a", "b"]}) as model:
        pm.Normal("y", pm.Normal("mean", dims="site"), 1, observed=[1, 2, 3])
    assert tw.fit(model, seed=1).summary()["quantity"].tolist() == ["mean[0]", "mean[1]", "mean[2]"]


def test_predictors_that_were_set_after_the_fit_are_not_taken_for_the_fitted_ones():
    with pm.Model() as model:
        slope = pm.Normal("slope")
        pm.Normal("y", slope * pm.Data("x", [1.0, 1, 1]), 1, observed=[1, 2, 3])
        pm.Deterministic("ahead", slope * pm.Data("later", 2.0))
    fit = tw.fit(model, seed=1)
    pm.set_data({"x": [10.0, 20, 30], "later": 3.0}, model=model)
    for check in (fit.dic, fit.residuals):
        with pytest.raises(tw.DataError, match="'x' have changed"):
            check()
    pm.set_data({"x": [1.0, 1, 1]}, model=model)
    assert fit.dic().reliable
