"""Inputs that broke other tools, where they cross the parts that the other tests take one at a time."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest

import tailwright as tw
from tailwright.cli import main


def test_runs_on_different_clocks_fit_at_their_real_times_under_their_own_names(curve, tmp_path):
    rng, runs = np.random.default_rng(0), []
    for name, start in (("10", "2024-03-01 09:00"), ("2.50", "2024-03-20 17:30")):
        run = curve(200).iloc[np.r_[0, np.sort(rng.choice(np.arange(1, 200), 40, replace=False))]]
        stamps = (pd.Timestamp(start) + pd.to_timedelta(run["hours"], "h")).dt.round("s")
        readings = run["signal"].mask(np.arange(41) % 10 == 7).round(3)
        runs.append(pd.DataFrame({"plate": name, "well": "A1", "time": stamps, "reading": readings}))
    pd.concat(runs).to_csv(tmp_path / "runs.csv", index=False)
    plates = tw.read_plates(tmp_path / "runs.csv")
    batch = tw.fit_each(tw.Gompertz(response="reading"), plates, ["plate", "well"], seed=1, workers=1)
    lags = batch.summary().query("quantity == 'lag'")
    assert list(lags["plate"]) == ["10", "2.50"]
    np.testing.assert_allclose(lags["estimate"], 20, atol=1.5)


def test_the_command_keeps_numeric_names_and_gives_no_number_that_the_readings_lack(curve, tmp_path):
    curves = {"10": curve(lag=-6), "2.50": curve(end=36), "0.5": curve()}
    readings = pd.concat(frame.assign(dose=name) for name, frame in curves.items())
    readings.rename(columns={"signal": "OD600"}).to_csv(tmp_path / "doses.csv", index=False)
    assert (
        main(["growth", str(tmp_path / "doses.csv"), "--well", "dose", "--out", str(tmp_path / "out")]) == 0
    )
    summary, lines, areas = (
        pd.read_csv(tmp_path / "out" / f"{name}.csv", dtype={"dose": str})
        for name in ("summary", "fitted_curves", "empirical_areas")
    )
    for table in (summary, lines, areas):
        assert list(table["dose"].unique()) == list(curves)
    summary = summary.set_index(["dose", "quantity"])
    for key, note, missing in (
        (("10", "lag"), "no lag seen", [True, True, False]),
        (("2.50", "height"), "no plateau by the last read", [True, False, True]),
    ):
        assert summary.loc[key, "note"].endswith(note)
        assert summary.loc[key, ["estimate", "lower", "upper"]].isna().tolist() == missing
    assert lines["estimate"].iloc[-1] == pytest.approx(1.5, abs=0.05)
    assert areas["empirical_auc"].tolist() == pytest.approx(
        [np.trapezoid(frame["signal"], frame["hours"]) for frame in curves.values()]
    )
    assert (set(lines["unit"]), set(areas["unit"])) == ({"OD600"}, {"OD600 × hours"})


def test_each_p_value_has_an_effect_size_that_shows_a_tiny_departure_to_be_tiny():
    rng = np.random.default_rng(0)
    tests = tw.residuals(rng.normal(0.03, 1, 100_000), rng.normal(size=(100_000, 30)), seed=1).tests()
    assert np.isfinite(tests[["p_value", "effect_size"]]).all(axis=None)
    uniformity = tests.set_index("test").loc["uniformity"]
    assert uniformity["p_value"] < 1e-4
    # The largest gap between the CDFs of two normals that are 0.03 SD apart.
    assert uniformity["effect_size"] == pytest.approx(0.012, abs=0.005)
    assert uniformity["verdict"] == "slight departure"


@pytest.mark.parametrize("correlation", [0, 0.6])
def test_autocorrelation_is_measured_within_series_that_share_their_times(correlation):
    rng = np.random.default_rng(0)
    errors = rng.normal(size=(40, 50))
    for time in range(1, 40):
        errors[time] = correlation * errors[time - 1] + np.sqrt(1 - correlation**2) * errors[time]
    shuffled = rng.permutation(errors.size)
    time, series = np.divmod(shuffled, 50)
    residuals = tw.residuals(errors.ravel()[shuffled], rng.normal(size=(errors.size, 250)), seed=1)
    temporal = residuals.tests(time=time, series=series).set_index("test").loc["temporal"]
    assert temporal["effect_size"] == pytest.approx(correlation, abs=0.1)
    assert (temporal["p_value"] < 1e-4) == (correlation > 0)


def test_another_seed_changes_the_residuals_verdict_only_for_a_borderline_case():
    """Ties are broken at random, so p-values of counts vary with the seed. A clear misfit never passes."""
    rng, right, wrong = np.random.default_rng(0), [], []
    for _ in range(40):
        simulated = rng.poisson(2, (400, 250))
        for passes, observed in ((right, rng.poisson(2, 400)), (wrong, rng.negative_binomial(2, 0.5, 400))):
            passes.append([tw.residuals(observed, simulated, seed=seed).passed for seed in range(5)])
    assert not np.any(wrong)
    # False alarms come at most 5% of the time. If each took all five seeds, 7 of 40 would be a chance of 0.3%.
    assert np.mean(right) > 1 - 7 / 40


@pytest.mark.slow
def test_an_advi_fit_reopens_and_predicts_for_a_new_group(tmp_path):
    def plots(data):
        effect = pm.Normal("effect", 0, 0.1, dims="plot")
        pm.Normal("cover", pm.Normal("mean", 0.5, 1) + effect[data["plot"]], 0.15, observed=data["cover"])

    model = tw.Custom(plots, groups="plot")
    fit = tw.fit(model, tw.examples.plant_cover(4, 20), method="advi", seed=1)
    assert (fit.method, fit.reliable) == ("advi", True)
    loaded, new = tw.load(fit.save(tmp_path / "fit.nc"), model=model), {"plot": ["P1", "new"]}
    predicted = loaded.predict_observation(new, seed=3)
    pd.testing.assert_frame_equal(predicted, fit.predict_observation(new, seed=3))
    known, unseen = predicted["upper"] - predicted["lower"]
    assert unseen > known


def test_a_stored_fit_is_not_given_for_changed_data(curve, tmp_path):
    fits = [tw.fit(tw.Gompertz(), curve(height=height), seed=1, store=tmp_path) for height in (1.5, 0.7)]
    assert [fit.draws()["height"].median() for fit in fits] == pytest.approx([1.5, 0.7], abs=0.05)


def test_a_prior_on_the_intercept_is_printed_with_its_scale():
    model = tw.Proportion("cover ~ grass", priors={"Intercept": tw.Prior("Normal", mu=-1, sigma=0.5)})
    assert "Intercept ~ Normal(mu=-1, sigma=0.5): logit scale, with the predictors at their means" in repr(
        model
    )


def test_a_value_that_no_sampler_could_start_from_is_named():
    data = tw.examples.plant_cover(4, 5)
    data.loc[7, "cover"] = -0.2
    with pytest.raises(tw.DataError, match=r"cover must lie between 0 and 1.*row 7.*Correct"):
        tw.fit(tw.Proportion("cover ~ grass"), data, seed=1)


def test_an_impossible_value_in_an_own_model_is_named():
    def counts(data):
        pm.Poisson("count", pm.Exponential("rate", 1), observed=data["count"])

    with pytest.raises(tw.DataError, match=r"'count' is not finite at row 2.*Correct"):
        tw.fit(tw.Custom(counts), pd.DataFrame({"count": [4, 0, -1, 3]}), seed=1)
