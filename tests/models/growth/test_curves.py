"""The curves beside Gompertz, and what every curve gives beyond its parameters."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize

import tailwright as tw
from tailwright.models.growth.model import SIGMOIDS

HOURS = np.linspace(0, 96, 49)
TEXTBOOK = {
    "gompertz": lambda z, _: np.exp(-np.exp(-z)),
    "logistic": lambda z, _: 1 / (1 + np.exp(-z)),
    "richards": lambda z, asymmetry: (1 + asymmetry * np.exp(-z)) ** (-1 / asymmetry),
    "baranyi": lambda z, height: (np.logaddexp(0, z + height / 2) - np.logaddexp(0, z - height / 2)) / height,
}


def covers(row, truth):
    return bool(((row["lower"] < truth) & (truth < row["upper"])).all())


def noisy(signal, seed=0, noise=0.01, hours=HOURS):
    return pd.DataFrame(
        {"hours": hours, "signal": signal + np.random.default_rng(seed).normal(0, noise, len(hours))}
    )


@pytest.mark.parametrize("kind", SIGMOIDS)
@given(
    first=st.floats(-30, 20),
    width=st.floats(0, 60),
    asymmetry=st.floats(0.02, 8),
    share=st.floats(0.001, 0.999),
)
def test_geometry_follows_from_the_mean_function(kind, first, width, asymmetry, share):
    model, draws = SIGMOIDS[kind](), {"asymmetry": asymmetry, "height": asymmetry}

    def mean(z):
        return TEXTBOOK[kind](z, asymmetry)

    area = model.area(np.array([first]), np.array([first + width]), draws)[0]
    assert area == pytest.approx(integrate.quad(mean, first, first + width)[0], rel=1e-4, abs=1e-5)
    assert mean(model.reaches(share, draws)) == pytest.approx(share)
    grid = np.linspace(-2, 2, 4001)
    assert model.slope(0.0, draws) == pytest.approx(np.gradient(mean(grid), grid).max(), rel=1e-5)


@pytest.mark.parametrize(("model", "asymmetry"), [(tw.Logistic(), 1), (tw.Richards(), 2.5)])
def test_recovers_the_truth_and_reopens(model, asymmetry, tmp_path):
    def mean(t):
        return 0.2 + 1.5 * TEXTBOOK["richards"](0.2 * (t - 40), asymmetry)

    frame = noisy(mean(HOURS))
    frame.loc[40, "signal"] -= 1
    fit = tw.load(tw.fit(model, frame, seed=1).save(tmp_path / "fit.nc"))
    slope = 1.5 * 0.2 * (1 + asymmetry) ** (-1 - 1 / asymmetry)
    truth = {"height": 1.5, "max_slope": slope, "lag": 40 - (mean(40) - 0.2) / slope, "inflection": 40}
    truth |= {"auc": integrate.quad(mean, 0, 96)[0]} | dict.fromkeys(model.own_priors, asymmetry)
    assert fit.model == model
    assert covers(fit.summary(0.999).set_index("quantity").loc[list(truth)], pd.Series(truth))
    assert covers(fit.time_to(1.0, 0.999), optimize.brentq(lambda t: mean(t) - 1, 0, 96))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "kind", "certified"),
    [
        ("Rat42", tw.Logistic, [72.462237576, 2.6180768402, 0.067359200066, 1]),
        ("Rat43", tw.Richards, [699.64151270, 5.2771253025, 0.75962938329, 1.2792483859]),
    ],
)
def test_modes_match_nist(shared_data, name, kind, certified):
    path = shared_data / "growth" / "nist_strd" / f"{name}.dat"
    frame = pd.read_csv(path, skiprows=60, sep=r"\s+", names=["signal", "hours"])
    bounds = {"height": 2000, "inflection": 100, "rate": 5, "sigma": 200} | dict.fromkeys(
        kind().own_priors, 10
    )
    flat = {name: tw.Prior("Uniform", lower=0, upper=upper) for name, upper in bounds.items()}
    mode = tw.fit(
        kind(flexible=False, noise="independent", errors="normal", baseline=False, priors=flat), frame, seed=1
    ).mode()
    asymmetry = mode.get("asymmetry", 1)
    assert [mode["a"], np.log(asymmetry * mode["b"]), mode["c"], asymmetry] == pytest.approx(
        certified, rel=1e-5
    )


def test_each_well_prefers_the_curve_that_made_it():
    kinds = ["gompertz", "logistic"]
    data = pd.concat(noisy(TEXTBOOK[k](0.12 * (HOURS - 45), 1), noise=0.004).assign(well=k) for k in kinds)
    gompertz, logistic = (
        tw.fit_each(SIGMOIDS[kind](flexible=False), data, "well", seed=1, workers=1) for kind in kinds
    )
    ranking = gompertz.compare(logistic)
    assert ranking["verdict"].tolist() == ["best", "worse"] * 2
    assert ranking["model"].tolist() == [*kinds, *kinds[::-1]]
    with pytest.raises(ValueError, match="other curves"):
        gompertz.compare(gompertz)


def test_a_threshold_outside_the_run_gets_no_time_and_one_in_a_second_phase_does(curve):
    frame = curve(60, height=0.8, lag=8, rate=0.3)
    frame["signal"] += 0.3 + curve(60, height=0.7, lag=60, rate=0.3, noise=0)["signal"]
    fit = tw.fit(tw.Gompertz(), frame, seed=1)
    early, late, never = (fit.time_to(level).iloc[0] for level in (0.1, 1.1 + 0.7 / np.e, 2.5))
    assert late["estimate"] == pytest.approx(60 + 1 / 0.3, abs=1)
    assert np.isnan([early["estimate"], never["estimate"]]).all()
    assert "already there" in early["note"]
    assert never["note"].startswith("more than 96")
    assert (never["lower"], early["upper"]) == (96, 0)
    assert (early["p_reached"], never["p_reached"]) == (1, 0)


@pytest.mark.parametrize("inoculum", [1e-4, 0.002])
def test_first_readings_near_zero_give_no_absurd_doubling_time(inoculum, tmp_path):
    hours = np.arange(0, 20, 0.25)
    biomass = 1 / (1 + (1 / inoculum - 1) * 2**-hours)  # doubles every hour while there is room
    frame = noisy(biomass, noise=0.002, hours=hours).round({"signal": 3})
    fit = tw.load(tw.fit(tw.Logistic(log=True), frame, seed=1).save(tmp_path / "fit.nc"))
    assert fit.summary().set_index("quantity").loc["doubling_time", "estimate"] == pytest.approx(1, abs=0.2)
    if frame["signal"].min() <= 0:
        assert "too near zero" in fit.notes[0]
        assert fit.undetermined["lag"] == "growth starts below the detection limit"
    assert fit.predict([18])["estimate"][0] == pytest.approx(biomass[72], rel=0.05)
    assert fit.time_to(0.5)["estimate"][0] == pytest.approx(np.log2(1 / inoculum - 1), abs=0.4)
    assert fit.empirical_auc == pytest.approx(np.trapezoid(frame["signal"], hours))


def test_daily_counts_keep_their_lag_and_their_unit():
    days = np.arange(15.0)
    logs = np.log(2000) + noisy(12 * np.exp(-np.exp(1 - 0.6 * (days - 3))), noise=0.2, hours=days)["signal"]
    fit = tw.fit(
        tw.Gompertz("day", "cfu", log=True), pd.DataFrame({"day": days, "cfu": np.exp(logs).round()}), seed=1
    )
    truth = pd.Series({"lag": 3, "doubling_time": np.log(2) / (12 * 0.6 / np.e)})
    assert covers(fit.summary(0.999).set_index("quantity").loc[truth.index], truth)
    assert (fit.units["doubling_time"], fit.units["height"]) == ("day", "ln(cfu)")


def test_dye_has_no_doubling_time(curve):
    assert "doubling_time" not in tw.fit(tw.Gompertz(), curve(), seed=1).draws()


def test_fitted_lines_and_empirical_areas_export_for_ragged_curves(curve):
    wells = {"10": curve(40).drop([3, 4, 17]), "2": curve(25, end=80), "short": curve(3)}
    data = pd.concat(frame.assign(name=name) for name, frame in wells.items())
    batch = tw.fit_each(tw.Gompertz(), data, "name", seed=1, workers=1)
    lines, areas = batch.curves(20), batch.areas()
    assert lines.groupby("name", sort=False)["hours"].max().to_dict() == {"10": 96, "2": 80}
    truth = 1.5 * np.exp(-np.exp(1 - 0.12 * (lines["hours"] - 20)))
    np.testing.assert_allclose(lines["estimate"], truth, atol=0.05)
    assert areas["empirical_auc"].tolist() == pytest.approx(
        [np.trapezoid(wells[name]["signal"], wells[name]["hours"]) for name in ("10", "2")]
    )
    assert (lines["unit"][0], areas["unit"][0]) == ("signal", "signal × hours")
