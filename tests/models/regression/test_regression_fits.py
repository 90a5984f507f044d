"""Fitted regressions against maximum likelihood and simulated truth, and all that a fit can then do."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import tailwright as tw
from tailwright.cli import main

pytestmark = pytest.mark.slow

ORACLES = json.loads((Path(__file__).parents[2] / "oracles" / "regression.json").read_text())
SERIAL = tw.Regression("log(result) ~ date", "normal", time="date", within="well")


@pytest.mark.parametrize("name", ["sleep_t", "phosphorus_independent"])
def test_coefficients_agree_with_maximum_likelihood(shared_data, name):
    oracle = ORACLES[name]
    table = tw.read_table(shared_data / "regression" / oracle["file"])
    fit = tw.fit(tw.Regression(oracle["formula"], oracle["family"]), table, seed=1)
    differences = fit.coefficients()["estimate"] - list(oracle["coef"].values())
    assert (differences.abs() < np.array(list(oracle["se"].values())) / 2).all()
    # At the posterior mean the likelihood is a little below its maximum. Ours is of the unlogged values.
    jacobian = -fit.case.y[fit.case.responses.is_measured].sum() if "log" in oracle["formula"] else 0
    assert -2 < fit.log_likelihood().at_mean.sum() - jacobian - oracle["loglik"] < 0.05


def test_the_command_fits_censored_heavy_tailed_serial_data_as_they_stand(shared_data, tmp_path, capsys):
    file = str(shared_data / "regression" / "river_phosphorus.csv")
    arguments = ["regression", file, "log(phosphorus) ~ log(discharge)", "--out", str(tmp_path)]
    assert main([*arguments, "--family", "poisson"]) == 2
    assert "which a count cannot be" in capsys.readouterr().err
    assert main([*arguments, "--time", "date"]) == 0
    printed = capsys.readouterr().out
    assert all(
        problem in printed for problem in ("censoring (28 of 174", "7 responses", "serial correlation")
    )
    slope = pd.read_csv(tmp_path / "summary.csv").set_index("quantity").loc["log(discharge)"]
    assert slope["lower"] < ORACLES["phosphorus_independent"]["coef"]["lQ"] < slope["upper"]
    assert pd.read_csv(tmp_path / "missing.csv")["date"].str.startswith("20").sum() == 7
    assert "temporal" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def data():
    return tw.examples.well_samples(2, 40, analytes=1, censored=0, outliers=0, duplicates=0.3, seed=2)


@pytest.fixture(scope="module")
def fit(data):
    return tw.fit(SERIAL, data, seed=1)


def test_a_serial_fit_recovers_its_truth_and_beats_an_independent_one(fit, data):
    table = fit.summary(0.999, unchecked=True).set_index("quantity")
    for name, value in {"date": -0.1, "sigma": 0.2}.items():
        assert table.loc[name, "lower"] < value < table.loc[name, "upper"]
    assert fit.units == {"date": "a year", "tau": "days"}
    independent = tw.fit(tw.Regression("log(result) ~ date", "normal"), data, seed=1)
    unlogged = tw.fit(tw.Regression("result ~ date", "normal"), data, seed=1)
    assert tw.compare({"independent": independent, "unlogged": unlogged, "serial": fit}).index[0] == "serial"
    wild = data.assign(result=data["result"].mask(data.index == 3, "1e9"))
    assert 'use family="student_t"' in repr(tw.fit(independent.model, wild, seed=1))
    residuals = fit.residuals()
    assert residuals.kind == "one-step-ahead"
    assert np.isnan(residuals.values).tolist() == data["result"].isna().tolist()
    assert stats.kstest(residuals.scores.values, "uniform").pvalue > 1e-3
    assert residuals.tests().set_index("test").loc["temporal", "p_value"] > 1e-3


def test_missing_responses_and_forecasts_are_predicted(fit, data, tmp_path):
    own = fit.predict()
    assert own["missing"].tolist() == data["result"].isna().tolist()
    assert (own["date"] - data["date"]).abs().max() < pd.Timedelta(seconds=2)
    last = data.dropna().query("well == 'W1'")["date"].max()
    new = {"date": last + pd.to_timedelta([1, 200, 1], unit="D"), "well": ["W1", "W1", "elsewhere"]}
    forecasts = fit.predict(new)
    widths = np.log(forecasts["upper"] / forecasts["lower"])
    assert widths[0] < widths[1] < widths[2]
    loaded = tw.load(fit.save(tmp_path / "fit.nc"))
    pd.testing.assert_frame_equal(loaded.predict(new), forecasts)
    assert loaded.model == SERIAL and repr(loaded) == repr(fit)


def test_a_batch_keeps_a_bad_group_apart_and_resumes_from_its_store(data, tmp_path):
    frame = pd.concat(
        [data.assign(site="good"), data.assign(site="bad", result=data["result"].mask(data.index == 3, "0"))]
    )
    first, second = (tw.fit_each(SERIAL, frame, "site", seed=1, workers=1, store=tmp_path) for _ in range(2))
    assert first.status()["reliable"].tolist() == [True, False]
    assert "log(result) has no value" in first.status()["note"][1]
    assert second["good"].attempts == first["good"].attempts


def test_calibration_keeps_the_priors_that_were_scaled_to_the_data(data):
    result = tw.calibrate(tw.Regression("log(result) ~ date", "normal"), data, sets=40, seed=1, workers=1)
    assert result.reliable and len(result.ranks) >= 36
