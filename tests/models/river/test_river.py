"""River fits, from the answer to the report."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import tailwright as tw
from tailwright.cli import main
from tailwright.fitting import posterior

pytestmark = pytest.mark.slow


def row(fit, quantity):
    return fit.summary().set_index("quantity").loc[quantity]


def near(fit, quantity, truth):
    """Within 3.5 posterior SDs."""
    draws = fit.draws()[quantity]
    return abs(draws.median() - truth) < 3.5 * draws.std()


@pytest.fixture(scope="module")
def samples():
    frame = tw.examples.river_samples(50, seed=2)
    return frame.assign(flow_in=10.0 + frame["date"].dt.day, flow_out=5.0 + frame["date"].dt.day / 2)


@pytest.fixture(scope="module")
def fit(samples):
    return tw.fit(tw.River(flow=("flow_in", "flow_out"), target=60, discharge_limit=5), samples, seed=1)


def test_all_five_problems_at_once(fit):
    assert fit.reliable and fit.labels == {"finding": "reduction"}
    assert near(fit, "alpha", np.log(0.3)) and near(fit, "inflow_level", 10) and near(fit, "level_sd", 0.6)
    draws = fit.draws()
    assert np.allclose(draws["reduction"], 100 * (1 - draws["outflow_level"] / draws["inflow_level"]))
    assert np.allclose(draws["log_removal"], -np.log10(1 - draws["reduction"] / 100))
    assert np.allclose(100 - draws["load_reduction"], (100 - draws["reduction"]) / 2)
    assert fit.probability(60) == (draws["reduction"] > 60).mean() == fit.probabilities()["p_target"][0]
    assert "typical (median) concentration falls by" in repr(fit) and "paired t" in repr(fit)


def test_chances_of_exceeding_match_simulated_samples(fit):
    last = pd.Timestamp(fit.predict()["date"].max())
    for days, chance in (
        (fit.case.gap, fit.chance_of_exceeding()),
        (1e4, fit.draws()["exceedance"].mean() / 100),
    ):
        _, [values] = fit.model.predict(
            fit.case, fit.complete_draws, last + pd.Timedelta(days=days), np.random.default_rng(0)
        )
        assert (values[1] > 5).mean() == pytest.approx(chance, abs=0.04)


def test_uncertainty_grows_with_the_gap(fit):
    last = fit.predict()["date"].max()
    bands = fit.predict([last + pd.Timedelta(days=days) for days in (0, 5, 200)]).query("side == 'inflow'")
    assert (np.diff(bands["upper"] / bands["lower"]) > 0).all()


def test_residuals_line_up_and_do_not_flag_the_modelled_correlation(fit, samples):
    both, outflow = fit.residuals(), fit.residuals(variable="outflow")
    assert np.array_equal(np.isnan(both.values), samples[["inflow", "outflow"]].isna().to_numpy().T.ravel())
    assert np.array_equal(np.isnan(outflow.values), samples["outflow"].isna())
    tests = both.tests(by="side", against=samples["flow_in"]).set_index("test")
    assert abs(tests.loc["temporal", "effect_size"]) < 0.35 and tests.loc["uniformity", "p_value"] > 0.001


def test_criteria_and_residuals_prefer_heavy_tails(fit, samples):
    normal = tw.fit(tw.River(errors="normal"), samples, seed=1)
    for criterion in ("dic", "loo"):
        assert tw.compare({"normal": normal, "t": fit}, criterion).index[0] == "t"
    assert fit.dic().reliable and 5 < fit.dic().effective_parameters < 16
    assert not normal.residuals().passed


def test_prior_sensitivity_finds_a_prior_that_drives_the_answer(fit, samples):
    assert fit.prior_sensitivity(["alpha"]).set_index("quantity").loc["reduction", "verdict"] == "ok"
    firm = tw.fit(
        tw.River(priors={"alpha": tw.Prior("StudentT", nu=30, mu=-0.8, sigma=0.1)}), samples, seed=1
    )
    found = firm.prior_sensitivity(["alpha"]).set_index("quantity").loc["alpha"]
    assert found["verdict"] != "ok" and found["estimate"] < found["with_priors_doubled"] < -0.8


def test_a_saved_fit_opens_whole(fit, tmp_path):
    loaded = tw.load(fit.save(tmp_path / "fit.nc"))
    assert loaded.model == fit.model and repr(loaded) == repr(fit)
    pd.testing.assert_frame_equal(loaded.predict_observation(seed=1), fit.predict_observation(seed=1))
    assert np.array_equal(loaded.residuals().values, fit.residuals().values, equal_nan=True)
    assert "Sanity check" in loaded.report(tmp_path / "fit.html").read_text()


def test_other_lengths_share_the_compilation(fit):
    before = len(posterior._compiled)
    assert tw.fit(tw.River(), tw.examples.river_samples(9, censored=0, missing=0, seed=1), seed=1).reliable
    assert len(posterior._compiled) == before


@pytest.fixture(scope="module")
def extremes():
    frame = tw.examples.river_samples(20, censored=0, missing=0, seed=4)
    cases = {
        "increase": frame.rename(columns={"inflow": "outflow", "outflow": "inflow"}),
        "no outflow": frame.assign(outflow="<0.5"),
        "few": frame[:6].assign(outflow="<0.5"),
        "no inflow": frame.assign(inflow="<0.5"),
        "neither": frame.assign(inflow="<0.5", outflow="<0.5"),
        "apart": frame.assign(inflow=">100", outflow="<1"),
        "plain": frame,
        "high limit": frame.assign(outflow=frame["outflow"].mask(frame.index < 2, "<9000")),
        "without": frame.assign(outflow=frame["outflow"].mask(frame.index < 2)),
        "<b>=1+1 $x$": frame.assign(outflow="DNM"),
    }
    return tw.fit_each(
        tw.River(), pd.concat([f.assign(case=name) for name, f in cases.items()]), "case", seed=1
    )


def test_an_increase_is_called_an_increase(extremes):
    assert row(extremes["increase"], "reduction")["upper"] < 0
    assert "An increase: the typical (median) concentration rises by" in repr(extremes["increase"])


def test_wholly_censored_sides_give_a_bound_or_nothing(extremes):
    bounded = extremes["no outflow"]
    bound = row(bounded, "reduction")
    assert bound.isna().tolist() == [True, False, True] and "falls by at least" in repr(bounded)
    assert bound["lower"] == pytest.approx(100 * (1 - 0.5 / row(bounded, "inflow_level")["lower"]), abs=0.01)
    assert row(bounded, "outflow_level")["upper"] == pytest.approx(0.5)
    assert "rises by at least" in repr(extremes["no inflow"])
    assert row(extremes["apart"], "reduction")["lower"] == pytest.approx(99)
    assert row(extremes["neither"], "reduction").isna().all() and np.isnan(extremes["neither"].probability())
    assert "There is no answer" in repr(extremes["neither"])


def test_the_measured_side_has_a_dic_when_the_other_is_fully_censored(extremes):
    assert all(np.isfinite(extremes["no outflow"].dic(kind).value) for kind in (None, "conditional"))


def test_three_non_detects_do_not_prove_that_the_median_is_below_the_limit(extremes):
    few = extremes["few"]
    assert (few.draws()["outflow_level"] > 0.5001).mean() == pytest.approx(0.5**3, abs=0.002)
    assert 0.6 < row(few, "outflow_level")["upper"] < 1.5


def test_a_limit_above_every_result_is_kept_and_tells_little(extremes):
    kept, without = extremes["high limit"], extremes["without"]
    assert len(kept.case.inputs["value"]) == len(without.case.inputs["value"]) + 2
    assert stats.ks_2samp(kept.draws()["alpha"], without.draws()["alpha"]).statistic < 0.1


def test_every_kind_of_answer_has_a_report(extremes, tmp_path):
    page = extremes.report(tmp_path / "batch.html").read_text()
    assert "&lt;b&gt;=1+1 $x$" in page and "DNM" in page and "at least" in page
    for name in ("neither", "no outflow", "apart"):
        assert extremes[name].report(tmp_path / "one.html").stat().st_size


def test_a_disagreement_with_the_simple_tests_gets_a_sentence():
    # Removal drifts slowly, so 30 pairs are far from 30 pieces of evidence.
    rng, drift = np.random.default_rng(0), 0.6 * np.sin(np.arange(30) / 6)
    inflow = rng.lognormal(2, 0.5, 30)
    frame = pd.DataFrame(
        {"date": range(30), "inflow": inflow, "outflow": inflow * rng.lognormal(-0.1 - drift, 0.03)}
    )
    # A sentence on the slope may follow: its test has false alarms.
    doubt, *_ = tw.fit(tw.River(), frame, seed=1).doubts
    assert doubt.startswith("The model finds no clear change, but the paired t")


def test_covariates_season_and_a_free_slope_are_recovered():
    rng, days = np.random.default_rng(1), np.arange(0, 730, 6)
    level = np.convolve(rng.normal(0, 0.45, len(days) + 3), np.ones(4))[3:-3]
    after, flow = days > 400, rng.lognormal(0, 0.5, len(days))
    logs = -1 + 0.4 * level - 0.7 * after + 0.3 * np.log(flow) + 0.5 * np.cos(2 * np.pi * days / 365.2425)
    frame = pd.DataFrame(
        {"date": pd.to_datetime(days, unit="D"), "flow": flow, "period": np.where(after, "later", "early")}
    )
    frame["inflow"], frame["outflow"] = rng.lognormal(level, 0.1), rng.lognormal(logs, 0.1)
    fit = tw.fit(
        tw.River(removal="period + log(flow)", season=True, free_slope=True, errors="normal"), frame, seed=1
    )
    truths = {
        "slope": 0.4,
        "effect[period[later]]": -0.7,
        "effect[log(flow)]": 0.3,
        "effect[season_cos]": 0.5,
    }
    assert fit.reliable and all(near(fit, name, truth) for name, truth in truths.items())
    early, later = (100 - fit.draws()[f"reduction[period={name}]"] for name in ("early", "later"))
    assert np.allclose(np.log(later / early), fit.draws()["effect[period[later]]"])
    outflows = fit.predict({"date": ["1975-01-01"] * 2, "period": ["early", "later"], "flow": 1.0})[
        "estimate"
    ][1::2]
    assert np.log(outflows).diff().iloc[-1] == pytest.approx(-0.7, abs=0.25)


def test_a_slope_far_from_one_is_pointed_out():
    rng = np.random.default_rng(0)
    level = np.convolve(rng.normal(0, 0.4, 125), np.ones(6))[5:-5]
    frame = pd.DataFrame(
        {
            "date": range(120),
            "inflow": rng.lognormal(level, 0.1),
            "outflow": rng.lognormal(0.2 * level - 1, 0.1),
        }
    )
    assert any("free_slope=True" in doubt for doubt in tw.fit(tw.River(), frame, seed=1).doubts)


def test_a_well_measured_pollutant_helps_a_censored_one():
    frame = tw.examples.river_samples(25, pollutants=3, censored=0, replicates=1, seed=1)
    poor = frame["pollutant"] == "P3"
    limit = frame.loc[poor, "outflow"].astype(float).quantile(0.85)
    frame.loc[poor & (frame["outflow"].astype(float) < limit), "outflow"] = f"<{limit}"
    joint, alone = (
        tw.fit(tw.River(series="pollutant"), frame, seed=1),
        tw.fit(tw.River(), frame[poor], seed=1),
    )
    assert joint.reliable and near(joint, "correlation[P1, P2]", 0.8)
    assert near(joint, "reduction[P3]", frame.loc[poor, "true_reduction"].iloc[0])
    assert joint.draws()["alpha[P3]"].std() < 0.9 * alone.draws()["alpha"].std()
    assert (
        list(joint.probability().index) == ["P1", "P2", "P3"] and joint.plot("P3").axes and joint.plot().axes
    )


def test_the_published_model_and_its_floors():
    rng, level = np.random.default_rng(0), np.zeros(150)
    for t in range(1, 150):
        level[t] = -0.6 * level[t - 1] + rng.normal(0, 0.5)
    frame = pd.DataFrame(
        {"date": range(150), "inflow": rng.lognormal(level, 0.3), "outflow": rng.lognormal(level - 1, 0.3)}
    )
    fit = tw.fit(tw.River.classic(), frame.drop(index=[5, 6, 70]), seed=1)
    assert fit.method == "importance" and near(fit, "phi", -0.6) and near(fit, "alpha", -1)
    exact = tw.fit(tw.River.classic(), frame.assign(inflow=np.exp(level))[:30], seed=1)
    assert any("sigma_inflow piles up on its floor" in note for note in exact.notes)


def test_the_plant_of_the_uci_data(shared_data):
    plant = tw.read_table(shared_data / "water/uci_wwtp/water-treatment.data", header=False)
    answer = row(tw.fit(tw.River("column 1", "column 5", "column 25"), plant, seed=1), "reduction")
    assert answer.tolist() == pytest.approx([90.2, 89.0, 91.3], abs=0.35)


def test_the_rain_garden_from_its_raw_file(shared_data, tmp_path, capsys):
    options = [
        "--time",
        "sampledatetime",
        "--result",
        "res",
        "--event",
        "storm",
        "--by",
        "parameter",
        "--workers",
        "1",
    ]
    file = str(shared_data / "water/bmp_database/testdata.csv")
    assert main(["river", file, "--where", "bmp=UDFCD Rain Garden", *options, "--out", str(tmp_path)]) == 0
    status = pd.read_csv(tmp_path / "status.csv", index_col="parameter")
    assert (
        len(status) == 6
        and status["reliable"].all()
        and status.loc["Cadmium, Dissolved", "finding"] == "increase"
    )


def test_the_command_with_two_files_and_with_a_mistake(samples, tmp_path, capsys):
    for side in ("inflow", "outflow"):
        table = samples[["date", side]].rename(columns={side: "Cu"})
        table.assign(Cu=table["Cu"].str.replace(".", ",")).to_csv(
            tmp_path / f"{side}.csv", sep=";", index=False
        )
    files, out = (
        [str(tmp_path / f"{side}.csv") for side in ("inflow", "outflow")],
        ["--out", str(tmp_path / "out")],
    )
    assert main(["river", *files, "--result", "Cu", *out]) == 0
    written = pd.read_csv(tmp_path / "out/summary.csv").set_index("quantity")
    assert written.loc["reduction", "estimate"] == pytest.approx(
        row(tw.fit(tw.River(), samples, seed=1), "reduction")["estimate"]
    )
    samples.assign(outflow="lost").to_csv(tmp_path / "bad.csv", index=False)
    assert main(["river", str(tmp_path / "bad.csv"), *out]) == 2
    assert '--codes "lost=missing"' in capsys.readouterr().err


def test_a_batch_report_gives_each_pollutant_its_own_unit(tmp_path):
    frame = tw.examples.river_samples(12, censored=0, seed=4)
    both = pd.concat([frame.assign(kind="BOD", unit="mg/L"), frame.assign(kind="Cd", unit="ug/L")])
    batch = tw.fit_each(tw.River(errors="normal"), both, "kind", seed=1, workers=1)
    page = batch.report(tmp_path / "batch.html").read_text(encoding="utf-8")
    assert "intervals: reduction in %." in page and page.count(") mg/L") == page.count(") ug/L") == 2


def test_a_comparison_of_rivers_uses_the_kind_asked_for():
    own = tw.fit(tw.River(errors="normal"), tw.examples.river_samples(12, censored=0, seed=4), seed=1)
    table = tw.compare({"a": own, "b": own}, kind="conditional")
    assert table["dic"].iloc[0] == own.dic("conditional").value != own.dic().value


def test_no_kind_of_reduction_is_given_where_the_inflow_may_be_zero():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"inflow": rng.normal(0, 1, 20), "outflow": rng.normal(-3, 1, 20)})
    frame = frame.assign(flow=1.0, period=["a", "b"] * 10, kind=1)
    model = tw.River(None, log=False, errors="normal", flow="flow", removal="period")
    batch = tw.fit_each(model, frame, "kind", seed=1, workers=1)
    reductions = batch.summary().set_index("quantity")["estimate"].filter(like="reduction")
    assert batch.reliable and len(reductions) == 4 and reductions.isna().all()
    assert "1 with no answer" in repr(batch)
