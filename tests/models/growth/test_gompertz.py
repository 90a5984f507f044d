"""The growth model against SciPy, simulated truth and the awkward curves that people really have."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import tailwright as tw
from tailwright.fitting.posterior import compile_model
from tailwright.inference.density import Density
from tailwright.inference.internals.c_density import FusedDensity

TRUTH = {"height": 1.5, "lag": 20, "max_slope": 1.5 * 0.12 / np.e, "inflection": 20 + 1 / 0.12, "c": 0.12}


def fitted(frame, **options):
    fit = tw.fit(tw.Gompertz(**options), frame, seed=1)
    assert fit.reliable
    return fit


def table(fit, level=0.999):
    return fit.summary(level).set_index("quantity")


def assert_covers(fit, **truth):
    """At 99.9%, so that a right model passes whatever the seed."""
    for name, value in truth.items():
        row = table(fit).loc[name]
        assert row["lower"] < value < row["upper"], name


def evaluate(model, frame):
    """The model's log prior and likelihood at one prior draw, and that draw."""
    [case] = model.prepare(frame, [np.arange(len(frame))])
    density = Density(compile_model(model, case), case.inputs)
    point = density.best_scattered(200, 1, np.random.default_rng(0))
    return (
        *density.terms(point)[:, 0],
        {name: v.item() for name, v in density.constrain(point.T[None]).items()},
        case,
    )


def test_likelihood_with_uneven_times_a_spike_and_saturation_matches_scipy(curve):
    frame = curve(40).drop([3, 4, 17]).reset_index(drop=True)
    frame.loc[2, "signal"] += 0.8
    _, likelihood, p, _ = evaluate(tw.Gompertz(flexible=False, saturation=1.45), frame)
    expected, last = 0.0, None
    for row, (t, y) in enumerate(frame.to_numpy()):
        mean = p["baseline"] + p["height"] * np.exp(-np.exp(-p["rate"] * (t - p["inflection"])))
        rho, error = (np.exp((last[0] - t) / p["tau"]), last[1]) if last else (0, 0)
        reading = stats.t(p["nu"], mean + rho * error, p["sigma"] * np.sqrt(1 - rho**2))
        expected += reading.logsf(1.45) if y >= 1.45 else reading.logpdf(y)
        last = last if y >= 1.45 or row == 2 else (t, y - mean)
    assert likelihood == pytest.approx(expected, rel=1e-7)


def test_classic_is_the_published_density(curve):
    frame = curve(12, end=4, lag=1, rate=2).round(2)
    prior, likelihood, p, case = evaluate(tw.Gompertz.classic(), frame)
    a, b, c, sigma, nu = (p[name] for name in ("a", "b", "c", "sigma", "nu"))
    mean = a * np.exp(-b * np.exp(-c * frame["hours"]))
    assert likelihood == pytest.approx(stats.t(nu, mean, sigma).logpdf(frame["signal"]).sum())
    published = -a - b - c - 2 * np.log(sigma) + np.log(nu) - 3 * np.log(nu + 0.75)
    jacobian = np.log(a * b * c * (sigma - 0.01) * nu)
    assert case.inputs["floor"] == pytest.approx(0.01)
    assert prior == pytest.approx(published + jacobian + np.log(1.5 * 0.01))


def test_classic_fits_a_curve_on_its_own_scale(curve):
    fit = tw.fit(tw.Gompertz.classic(), curve(end=6, lag=0.5, rate=1.2).round(3), seed=1)
    assert fit.reliable
    assert_covers(fit, a=1.5, b=np.exp(1 + 0.6), c=1.2)


def test_recovers_the_truth_past_wild_readings_and_an_offset(curve):
    frame = curve()
    frame["signal"] += 0.4
    frame.loc[[4, 22], "signal"] += [1.0, -0.9]
    fit = fitted(frame)
    area = integrate.quad(lambda t: 0.4 + 1.5 * np.exp(-np.exp(1 - 0.12 * (t - 20))), 0, 96)[0]
    assert fit.shape == "sigmoid"
    assert_covers(fit, **TRUTH, baseline=0.4, auc=area, b=np.exp(1 + 0.12 * 20))
    assert np.ptp(table(fit, 0.95).loc["height"]) < 0.15


@pytest.mark.slow
@pytest.mark.parametrize(("reads", "correlation"), [(7, 0.55), (30, 0.55), (130, 0.9)])
def test_intervals_cover_with_correlation_and_wild_readings(reads, correlation):
    data = tw.examples.growth_curves(60, reads, correlation=correlation, outliers=0.05, seed=reads)
    summary = tw.fit_each(tw.Gompertz(), data, "curve", method="importance", seed=1, workers=1).summary()
    rows = summary[summary["quantity"] == "height"].merge(data.drop_duplicates("curve"))
    # At 93% coverage, fewer than 49 of 60 has probability under 0.001.
    assert rows["true_height"].between(rows["lower"], rows["upper"]).sum() >= 49


@pytest.mark.parametrize(("seconds", "gain"), [(3600, 1), (1, 250), (1 / 24, 1e-6)])
def test_changing_units_changes_only_the_units(curve, seconds, gain):
    frame = curve().round({"signal": 3})
    plain, other = table(fitted(frame), 0.95), table(fitted(frame * [seconds, gain]), 0.95)
    factors = {
        "height": gain,
        "lag": seconds,
        "max_slope": gain / seconds,
        "auc": gain * seconds,
        "nu": 1,
        "b": 1,
    }
    for name, factor in factors.items():
        np.testing.assert_allclose(other.loc[name], plain.loc[name] * factor, rtol=1e-4)


def test_saturated_readings_are_lower_bounds(curve):
    frame = curve(noise=0.01)
    frame["signal"] = frame["signal"].clip(upper=1.3)
    assert_covers(fitted(frame, saturation=1.3), **TRUTH)
    overflowing = frame.assign(signal=frame["signal"].astype(str).replace("1.3", ">1.3"))
    pd.testing.assert_frame_equal(table(fitted(overflowing)), table(fitted(frame, saturation=1.3)))


def test_a_flat_well_has_no_lag(curve):
    fit = fitted(curve(height=0))
    assert fit.shape == "no growth"
    assert table(fit).loc[["height", "lag", "max_slope"]].isna().all(axis=None)
    assert table(fit).loc["rise", "estimate"] < 0.02
    assert "not determined" in repr(fit)


def test_a_rising_well_has_no_height(curve):
    fit = fitted(curve(end=36))
    assert fit.shape == "still rising"
    assert fit.undetermined["height"] == "no plateau by the last read"
    assert table(fit).loc["height"].notna().tolist() == [False, True, False]
    assert "height more than" in fit.answer
    assert_covers(fit, lag=20)


def test_growth_from_the_first_read_has_no_lag_and_no_absurd_rate(curve):
    fit = fitted(curve(lag=-6))
    assert fit.undetermined["lag"] == "no lag seen"
    assert "lag under" in fit.answer
    assert_covers(fit, height=1.5 * (1 - np.exp(-np.exp(1 - 0.12 * 6))), c=0.12)
    assert_covers(fitted(curve(lag=-6), flexible=False), height=1.5, c=0.12)


def test_a_rise_between_two_reads_has_no_slope(curve):
    fit = fitted(curve(7, rate=3, lag=22, noise=0.005), priors={"rate": tw.Prior("LogNormal", mu=1, sigma=1)})
    assert "between two reads" in fit.undetermined["max_slope"]


def test_a_declining_well_keeps_its_peak_and_reports_the_loss(curve):
    frame = curve(60)
    frame["signal"] *= np.interp(frame["hours"], (65, 90), (1, 0))
    fit = fitted(frame)
    assert fit.shape == "declining"
    estimates = table(fit)["estimate"]
    assert estimates[["height", "loss"]].tolist() == pytest.approx([1.47, 1.47], abs=0.08)
    assert estimates["auc"] == pytest.approx(np.trapezoid(frame["signal"], frame["hours"]), rel=0.02)
    assert fit.predict([50, 90])["estimate"].tolist() == pytest.approx([1.39, 0], abs=0.08)


def test_late_growth_and_a_fogged_start_are_still_growth(curve):
    assert fitted(curve(49, lag=88, rate=0.2, noise=0.01)).shape == "still rising"
    fogged = curve(49, noise=0.01)
    fogged.loc[:2, "signal"] = 0.9
    assert_covers(fitted(fogged), height=1.5)


def test_two_wild_readings_are_not_a_second_phase(curve):
    frame = curve(27)
    frame.loc[[17, 19], "signal"] += [0.9, 0.5]
    assert fitted(frame).shape == "sigmoid"


def test_a_curve_that_misses_the_readings_gives_no_numbers(curve):
    fit = tw.fit(tw.Gompertz.classic(), curve() * [1, 250], method="importance", seed=1)
    assert fit.summary()["estimate"].isna().all()
    assert "No answer" in repr(fit)


def test_an_ignored_reading_that_spans_the_run_leaves_no_area(curve):
    frame = pd.concat([curve(), pd.DataFrame({"hours": [700.0], "signal": [0.3]})])
    assert "auc" in fitted(frame, flexible=False).undetermined


def test_a_densely_read_curve_needs_no_nuts(curve):
    fit = fitted(curve(600))
    assert fit.method == "importance"
    assert_covers(fit, **TRUTH)


def test_two_phases(curve):
    frame = curve(60, height=0.8, lag=8, rate=0.3)
    frame["signal"] += curve(60, height=0.7, lag=60, rate=0.3, noise=0)["signal"]
    fit = fitted(frame)
    assert fit.shape == "two phases"
    assert_covers(fit, lag=8, height=1.5, rise=1.5)


def test_tied_readings_leave_sigma_at_the_resolution(curve):
    frame = curve(noise=0, height=150).round({"signal": 0})
    assert table(fitted(frame)).loc["sigma", "lower"] >= 1


def test_time_stamps_become_hours(curve):
    frame = curve()
    stamped = frame.assign(hours=pd.Timestamp("2020-03-01 09:00") + pd.to_timedelta(frame["hours"], unit="h"))
    fit = fitted(stamped)
    assert fit.units["lag"] == "h"
    assert_covers(fit, lag=20)
    for new in (stamped[20:], stamped[20:].astype(str)):
        with pytest.raises(tw.DataError, match="hours since the first read"):
            fit.predict(new)


@pytest.mark.slow
def test_predictions(curve):
    fit = fitted(curve(100), noise="independent")
    new = pd.DataFrame({"hours": [80.0, 20 + 1 / 0.12]}, index=["late", "middle"])
    expected, observed = fit.predict(new), fit.predict_observation(new, seed=3)
    assert expected["estimate"].to_dict() == pytest.approx({"late": 1.497, "middle": 1.5 / np.e}, abs=0.03)
    assert (observed["upper"] - observed["lower"]).tolist() == pytest.approx([2 * 1.96 * 0.02] * 2, rel=0.35)
    pd.testing.assert_frame_equal(observed, fit.predict_observation(new, seed=3))


def test_priors_print_and_can_be_replaced(curve):
    assert "height ~ HalfStudentT(nu=4, sigma=signal)" in repr(tw.Gompertz())
    priors = {"inflection": tw.Prior("Normal", mu=30, sigma=0.001)}
    assert "inflection ~ Normal(mu=30, sigma=0.001)" in repr(tw.Gompertz(priors=priors))
    assert table(fitted(curve(), flexible=False, priors=priors)).loc[
        "inflection", "estimate"
    ] == pytest.approx(30, abs=0.01)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: tw.Gompertz(priors={"hieght": tw.Prior("HalfNormal", sigma=1)}), "Did you mean 'height'"),
        (lambda: tw.Gompertz(priors={"height": tw.Prior("Normal", mu=1, sigma=1)}), "cannot be negative"),
        (
            lambda: tw.Gompertz(noise="independent", priors={"tau": tw.Prior("HalfNormal", sigma=1)}),
            "no prior called",
        ),
        (lambda: tw.Gompertz(noise="ar1"), "correlated"),
        (lambda: tw.Gompertz(logged="10"), "log10"),
        (lambda: tw.Baranyi(log=False), "logged"),
        (lambda: tw.Prior("Normal", mu=0, sd=1), "takes mu, sigma"),
        (lambda: tw.Prior("HalfNormal", sigma=-1), "must be positive"),
    ],
)
def test_mistakes_in_the_model_are_errors(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: f.rename(columns={"signal": "signl"}), "signl"),
        (lambda f: f.assign(signal=f["signal"].astype(object).where(f.index != 7, "oops")), "oops"),
        (lambda f: f[:4], "Too few reads: 4"),
        (lambda f: f.assign(signal=np.nan), "empty"),
        (lambda f: f[:0], "no rows"),
        (lambda f: f.assign(signal=f["signal"].astype(object).where(f.index > 1, "ND")), "detection_limit"),
    ],
)
def test_mistakes_in_the_data_name_their_cause(curve, spoil, message):
    with pytest.raises(tw.DataError, match=message):
        tw.fit(tw.Gompertz(), spoil(curve()))


@pytest.mark.slow
def test_nuts_compiles_once_and_agrees_with_the_importance_sampler(monkeypatch):
    compilations = []
    monkeypatch.setattr(
        "tailwright.inference.density.FusedDensity",
        lambda *parts: compilations.append(1) or FusedDensity(*parts),
    )
    data = tw.examples.growth_curves(3, seed=2).drop([5, 6, 40])  # ragged
    data.loc[data["curve"] == 3, "hours"] *= 60  # and on another clock
    nuts, fast = (tw.fit_each(tw.Gompertz(), data, "curve", method=m, seed=1) for m in ("nuts", "importance"))
    assert len(compilations) <= 1  # none if another test has compiled this structure
    assert nuts.reliable
    for key in nuts:
        below = (nuts[key].draws() < fast[key].draws().median()).mean()
        assert below.between(0.39, 0.61).all()  # four standard errors at the least sizes that pass
    again = tw.fit_each(tw.Gompertz(), data[::-1], "curve", method="nuts", seed=1)
    pd.testing.assert_frame_equal(again[2].draws(), nuts[2].draws())
