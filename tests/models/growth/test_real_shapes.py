"""Curves that are not sigmoids, counts as people type them, and wells that could spoil their neighbours."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tailwright as tw
from benchmarks import growth_real, growth_shapes

TESTS = Path(__file__).parents[2]


def case(name):
    """A simulated file."""
    return pd.read_csv(Path(__file__).with_name("cases") / f"{name}.csv")


def fitted(model, frame):
    fit = tw.fit(model, frame, seed=1)
    assert fit.reliable
    return fit


def estimates(fit):
    return fit.summary().set_index("quantity")["estimate"]


def covers(fit, name, truth):
    row = fit.summary(0.999).set_index("quantity").loc[name]
    return row["lower"] < truth < row["upper"]


def test_a_slow_start_is_not_a_high_baseline():
    found = estimates(fitted(tw.Gompertz("hours", "reading"), case("slow_start")))
    assert found[["baseline", "height"]].tolist() == pytest.approx([0.12, 0.96], abs=0.005)


def test_lysis_and_regrowth_keep_the_first_lag():
    fit = fitted(tw.Gompertz("hours", "od"), case("lysis"))
    assert fit.shape == "growth, lysis and regrowth"
    assert 2 < estimates(fit)["lag"] < 3
    assert estimates(fit)["loss"] == pytest.approx(0.45, abs=0.03)


def test_a_kill_is_not_no_growth():
    fit = fitted(tw.Baranyi("day", "logcfu", logged="log10"), case("kill_regrow"))
    assert (fit.shape, fit.grew) == ("kill then regrowth", True)
    assert estimates(fit)["loss"] == pytest.approx(2.9, abs=0.3)
    assert "already there" in fit.time_to(4)["note"][0]


def test_a_decline_without_growth_has_a_loss_and_no_lag(curve):
    fit = fitted(tw.Gompertz(), curve(height=-1.0).eval("signal = signal + 1.2"))
    assert (fit.shape, fit.grew) == ("decline without growth", False)
    assert covers(fit, "loss", 1.0)
    assert np.isnan(estimates(fit)["lag"])


def test_a_drug_that_slows_a_knee_lowers_its_slope_and_the_strict_curve_is_flagged():
    control, drug = (
        own[own["curve"] == own["curve"].iloc[0]] for _, own in case("knee").groupby("treatment")
    )
    fits = [fitted(tw.Gompertz("hours", "od"), own) for own in (control, drug)]
    assert estimates(fits[1])["max_slope"] / estimates(fits[0])["max_slope"] == pytest.approx(0.58, abs=0.08)
    assert fits[0].view.answers_at_risk(fits[0]) == []
    strict = tw.fit_each(tw.Gompertz("hours", "od", flexible=False), control, "curve", seed=1)
    assert "so the maximum slope may be too low" in strict.status()["goodness_of_fit"][0]


@pytest.mark.parametrize(
    ("preservative", "rate", "days"),
    [("control", 0.60, 10.5), ("lactate", 0.36, 20.9), ("nisin", 0.45, 22.9)],
)
def test_destroyed_packs_with_nondetects(preservative, rate, days):
    packs = case("challenge").query("preservative == @preservative")
    for model, limit in ((tw.Baranyi("day", "cfu"), 1e7), (tw.Baranyi("day", "logcfu", logged="log10"), 7)):
        fit = fitted(model, packs)
        assert covers(fit, "mu_max", rate * np.log(10))
        assert fit.time_to(limit)["estimate"][0] == pytest.approx(days, abs=0.5)
        assert fit.bounds.get("lag") == ("upper" if preservative == "nisin" else None)


def test_the_spellings_of_censored_counts_agree():
    days, middle = np.arange(9.0), ["40", "300", "2000", "15000", "90000"]

    def prepared(low, high, **options):
        frame = pd.DataFrame({"day": days, "cfu": [*low, *middle, *high]})
        [own] = tw.Baranyi("day", "cfu", **options).prepare(frame, [np.arange(9)])
        return own.censor.tolist(), np.exp(own.reading[[0, 1, 7, 8]]).round().tolist()

    expected = [-1, -1, 0, 0, 0, 0, 0, 1, 1], [10, 10, 3e5, 3e5]
    assert prepared(["<10", "< 10"], [">3e5", ">300000"]) == expected
    assert prepared(["ND", "<10"], ["TNTC", ">3e5"]) == expected
    assert prepared(["n.d.", "0"], ["tntc", "TNTC"], detection_limit=10, saturation=3e5) == expected


def test_the_logarithm_of_a_logarithm_is_refused():
    with pytest.raises(tw.DataError, match="logged"):
        tw.fit(tw.Gompertz("day", "logcfu", log=True), case("kill_regrow"))


@pytest.mark.parametrize("options", [{}, {"log": True}, {"flexible": False}])
def test_flat_and_constant_wells_do_not_grow(curve, options):
    wells = {"noisy": curve(height=0, noise=0.002).round(3), "zero": curve().assign(signal=0.0)}
    wells["constant"] = curve().assign(signal=0.1)
    data = pd.concat(frame.assign(well=name) for name, frame in wells.items())
    status = tw.fit_each(tw.Gompertz(**options), data, "well", seed=1, workers=1).status()
    assert (status["shape"] == "no growth").all()
    assert not status["goodness_of_fit"].str.startswith("misfit").any()


def test_a_log_fit_gives_its_yield_on_the_measured_scale():
    time, rng = np.linspace(0, 24, 96), np.random.default_rng(0)
    logs = growth_shapes.LOG_SHAPES["Baranyi"]
    signal = 0.01 * np.exp(logs(time)) * rng.normal(1, 0.01, 96) + rng.normal(0, 0.001, 96)
    fit = fitted(tw.Baranyi(), pd.DataFrame({"hours": time, "signal": signal}))
    steepest = growth_shapes.true_values(logs(growth_shapes.FINE))["max_slope"]
    truth = {
        "yield": 0.01 * np.expm1(logs(24.0)),
        "doubling_time": np.log(2) / steepest,
        "mu_max": 0.6,
        "lag": 3,
    }
    assert all(covers(fit, name, value) for name, value in truth.items())
    assert fit.units["yield"] == "signal"


@pytest.mark.parametrize("spoil", [lambda y: y * 1000, lambda y: y.mask(y.index.isin(range(9, 13)), 9999)])
def test_a_corrupt_well_is_named_and_leaves_the_others_their_scale(spoil):
    clean = tw.examples.growth_curves(12)
    corrupt = clean.assign(signal=clean["signal"].mask(clean["curve"] == 1, spoil(clean["signal"])))
    groups = list(clean.groupby("curve").indices.values())
    before, after = (tw.Gompertz().prepare(frame, groups) for frame in (clean, corrupt))
    assert "corrupt" in after[0].notes[0]
    assert [own.notes for own in after[1:]] == [[]] * 11
    assert [own.signal for own in after[1:]] == pytest.approx([own.signal for own in before[1:]], rel=0.2)


def test_a_jump_that_a_plate_shares_is_no_phase_and_no_slope(curve):
    wells = [
        curve(40, height=0.5, lag=8 + well / 2, noise=0.005, seed=well).assign(well=well)
        for well in range(12)
    ]
    data = pd.concat(wells).eval("signal = signal + 0.25 * (hours > 75)")
    cases = tw.Gompertz().prepare(data, list(data.groupby("well").indices.values()))
    assert all("jump together at time 76.31" in own.notes[0] for own in cases)
    batch = tw.fit_each(tw.Gompertz(), data[data["well"] < 6], "well", seed=1, workers=1)
    assert (batch.status()["shape"] == "sigmoid").all()
    assert batch.summary().query("quantity == 'max_slope'")["estimate"].between(0.018, 0.027).all()
    assert fitted(tw.Gompertz(), data[data["well"] == 0]).notes == []


@pytest.mark.parametrize("flexible", [False, True])
def test_a_saved_log_fit_with_nondetects_gives_the_same_curve(flexible, tmp_path):
    fit = fitted(
        tw.Baranyi("day", "cfu", flexible=flexible), case("challenge").query("preservative == 'nisin'")
    )
    loaded = tw.load(fit.save(tmp_path / "fit.nc"))
    assert loaded.model == fit.model
    pd.testing.assert_frame_equal(loaded.predict([5, 20, 40]), fit.predict([5, 20, 40]))
    assert len(loaded.residuals().tests())


def test_strict_baranyi_agrees_with_least_squares(shared_data):
    oracle = json.loads((TESTS / "oracles" / "baranyi.json").read_text())["fits"]
    counts = pd.read_csv(shared_data / "growth" / "plate_counts" / "plate_counts.csv")
    for name, own in counts.groupby("curve"):
        draws = fitted(tw.Baranyi("hours", "log10_cfu", logged="log10", flexible=False), own).draws()
        found = (
            draws.eval("ym = baseline + height").rename(columns={"baseline": "y0", "mu_max": "mu"}).median()
        )
        for term, value in oracle[name]["coef"].items():
            assert found[term] == pytest.approx(value, abs=oracle[name]["se"][term]), (name, term)


@pytest.mark.slow
def test_default_fits_follow_real_wells(shared_data):
    model = tw.Gompertz("hours", "reading")
    wells = [
        growth_real.growing_wells(growth_real.read(name), 4)
        for name in ("antibiotic", "bioscreen", "gen5_qurve")
    ]
    judged = pd.concat(
        growth_real.judge(tw.fit_each(model, own, growth_real.BY, seed=1, workers=1)) for own in wells
    )
    assert judged[["reliable", "follows", "slope near"]].all(axis=None)
    assert not judged["flagged"].any()
