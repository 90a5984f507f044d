"""Prior predictive checks, prior sensitivity and simulation-based calibration."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import tailwright as tw
from tailwright.analyses.priors import calibration
from tailwright.checks import Attempt, Check


def level(data):
    pm.Normal("y", pm.Normal("mean", 1, 2), 1, observed=data["y"])


FRAME = pd.DataFrame({"y": [0.3, 2.0, 1.1, 3.2, 0.9]})
MODELS = {
    "growth": (tw.Gompertz(), tw.examples.growth_curves()),
    "richards": (tw.Richards(), tw.examples.growth_curves()),
    "river": (tw.River(), tw.examples.river_samples(15)),
    "classic river": (tw.River.classic(), tw.examples.river_samples(15, censored=0, replicates=1)),
    "proportion": (tw.Proportion("cover ~ grass + (1 | plot)"), tw.examples.plant_cover(8, 6)),
    "custom": (tw.Custom(level), FRAME),
}


@pytest.mark.parametrize("name", MODELS)
def test_every_model_has_a_prior_predictive_check(name, tmp_path):
    result = tw.prior_predictive(*MODELS[name], seed=1)
    assert result.simulated.shape == (len(result.observed), 400) and np.ptp(result.simulated) > 0
    assert list(result.summary()) == ["quantity", "estimate", "lower", "upper"]
    assert "data:image/png" in result.report(tmp_path / "prior.html").read_text()


def test_the_prior_predictive_is_the_closed_form_and_sees_data_in_other_units():
    result = tw.prior_predictive(tw.Custom(level), FRAME, seed=1)
    assert result.reliable and stats.kstest(result.simulated[0], stats.norm(1, 5**0.5).cdf).pvalue > 0.001
    assert "check their units" in tw.prior_predictive(tw.Custom(level), FRAME * 1000, seed=1).verdict
    with pm.Model() as flat:
        pm.Normal("y", pm.Flat("mean"), 1, observed=[1.0])
    with pytest.raises(tw.DataError, match="proper prior"):
        tw.prior_predictive(flat)


def test_sensitivity_matches_the_conjugate_shift():
    found = (
        tw.fit(tw.Custom(level), pd.DataFrame({"y": [9.0]}), seed=1, draws=20_000).prior_sensitivity().iloc[0]
    )
    # A doubled prior has precision 1/2; the estimate is linear in the log of the power.
    assert found["estimate"] == pytest.approx(9.25 / 1.25, abs=0.04)
    assert found["with_priors_doubled"] == pytest.approx(7.4 - np.log(2) * 0.25 * 6.4 / 1.25, abs=0.25)
    assert found["verdict"] != "ok"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["growth", "proportion"])
def test_built_in_models_have_a_sensitivity_for_each_quantity(name):
    fit = tw.fit(*MODELS[name], seed=1)
    table = fit.prior_sensitivity().set_index("quantity")
    assert set(table.index) == set(fit.posterior.quantities) - set(fit.undetermined)
    assert table.loc["height" if name == "growth" else "grass", "verdict"] == "ok"


@pytest.mark.slow
def test_a_right_sampler_is_calibrated_and_a_narrow_one_is_caught(monkeypatch, tmp_path):
    right = tw.calibrate(tw.Custom(level), FRAME, sets=150, seed=1, workers=1)
    [row] = right.summary().itertuples()
    assert right.reliable and row.sets == 150 and abs(row.estimate - 0.95) < 0.06
    assert "Coverage" in right.report(tmp_path / "calibration.html").read_text()

    fit_case = calibration.fit_case

    def overconfident(*parts):
        posterior = fit_case(*parts)
        draws = posterior.variables["mean"]
        draws[:] = draws.mean() + (draws - draws.mean()) / 2
        return posterior

    monkeypatch.setattr(calibration, "fit_case", overconfident)
    assert tw.calibrate(tw.Custom(level), FRAME, sets=150, seed=1, workers=1).verdict.startswith(
        "Not calibrated"
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["growth", "river", "proportion"])
def test_built_in_models_can_be_calibrated(name):
    result = tw.calibrate(*MODELS[name], sets=20, seed=1, workers=1)
    assert len(result.ranks) >= 14 and result.summary()["estimate"].mean() > 0.8


@pytest.mark.slow
def test_ordered_priors_initial_values_and_potentials():
    with pm.Model() as ordered:
        pair = pm.Normal("pair", shape=2, transform=pm.distributions.transforms.ordered, initval=[-1, 1])
        pm.Normal("y", pair, 1, observed=[0.0, 1.0])
    lower, upper = tw.prior_predictive(ordered, seed=1).prior.variables["pair"].mean(axis=0)
    assert (lower, upper) == pytest.approx((-(np.pi**-0.5), np.pi**-0.5), abs=0.1)
    assert len(tw.calibrate(ordered, sets=20, seed=1, workers=1).ranks) == 20
    with ordered:
        pm.Potential("more", -pair.sum())
    with pytest.raises(tw.DataError, match="Potential"):
        tw.prior_predictive(ordered)
    with pm.Model() as vague:
        pm.Poisson("y", pm.math.exp(pm.Normal("a", 0, 100)), observed=[1])
    with pytest.raises(tw.DataError, match="narrow"):
        tw.prior_predictive(vague, seed=1)


@pytest.mark.slow
def test_simulated_sets_that_are_all_zeros_are_counted_and_left_out():
    data = tw.examples.plant_cover(4, 5, zeros=0.5)
    result = tw.calibrate(tw.Proportion("cover ~ 1"), data, sets=60, method="importance", seed=1, workers=1)
    assert result.lost[calibration.UNFITTABLE] and len(result.ranks) + sum(result.lost.values()) == 60
    assert "zero: Intercept" in result.ranks


def with_faults(monkeypatch, share, fault):
    """Make that share of 40 fits raise `fault` or, if it is None, fail their checks."""
    fit_case, calls = calibration.fit_case, iter(range(40))

    def faulty(*parts):
        if next(calls) >= 40 * share:
            return fit_case(*parts)
        if fault:
            raise fault
        return replace(
            fit_case(*parts), attempts=[Attempt("nuts", "", (Check("R-hat", 2, False, "≤ 1.01"),))]
        )

    monkeypatch.setattr(calibration, "fit_case", faulty)
    return tw.calibrate(tw.Custom(level), FRAME, sets=40, seed=1, workers=1)


@pytest.mark.parametrize(
    ("share", "kind"), [(0.7, tw.DataError), (0.7, tw.SamplingError), (0.7, KeyError), (0.02, KeyError)]
)
def test_an_error_in_most_fits_and_any_bug_are_raised(monkeypatch, share, kind):
    with pytest.raises(kind, match="the cause"):
        with_faults(monkeypatch, share, kind("the cause"))


@pytest.mark.parametrize(("share", "fault"), [(0.3, tw.DataError("the cause")), (0.6, None)])
def test_a_remnant_gets_no_verdict(monkeypatch, tmp_path, share, fault):
    result = with_faults(monkeypatch, share, fault)
    assert not result.reliable and result.summary()["verdict"].tolist() == ["no verdict"]
    assert len(result.ranks) == 40 - 40 * share
    for shown in (repr(result), result.report(tmp_path / "calibration.html").read_text(encoding="utf-8")):
        assert "No verdict" in shown and "Calibrated" not in shown
        assert ("the cause" in shown) == bool(fault)


def test_a_verdict_shows_rare_errors_and_says_which_data_sets_it_speaks_for(monkeypatch):
    with monkeypatch.context() as patch:
        rare = with_faults(patch, 0.05, tw.SamplingError("the cause"))
    assert rare.verdict.startswith("Calibrated:") and "the cause" in repr(rare)
    assert with_faults(monkeypatch, 0.25, None).verdict.startswith("Calibrated on the 30 of 40")
    beyond_floats = [replace(rare, lost={calibration.EXTREME: count}, errors={}) for count in (60, 200)]
    assert [own.reliable for own in beyond_floats] == [True, False]
