"""The simulator against the PyMC graph."""

import numpy as np
import pytest
from scipy import stats

import tailwright as tw
from tailwright.fitting.posterior import compile_model
from tailwright.models.growth import error_process
from tailwright.models.growth.error_process import clearly_wild
from tailwright.models.growth.preparation import with_readings

SERIES, NU, SIGMA = 200, 2.5, 0.02


@pytest.mark.parametrize(("tau", "saturation"), [(2.0, None), (10.0, None), (5.0, 1.45), (None, 1.45)])
def test_the_graph_finds_the_innovations_that_the_simulator_used(curve, monkeypatch, tau, saturation):
    frame = curve(44).drop([3, 4, 17, 30])
    model = tw.Gompertz(flexible=False, noise="correlated" if tau else "independent", saturation=saturation)
    [case] = model.prepare(frame, [np.arange(len(frame))])
    truth = {"height": 1.5, "inflection": 28.0, "rate": 0.12, "baseline": 0.0, "sigma": SIGMA, "nu": NU}
    truth |= {"tau": tau} if tau else {}
    fresh = np.random.default_rng(0).standard_t(NU, (len(frame), SERIES))
    monkeypatch.setattr(error_process, "innovations", lambda *_: fresh)
    simulated = model.simulate(case, {name: np.full(SERIES, value) for name, value in truth.items()}, None)

    per_step = SIGMA * np.sqrt(-np.expm1(-2 * case.inputs["mean_gap"] / tau)) if tau else SIGMA
    agreements, spiked = [], 0
    for readings, used in zip(simulated.T, fresh.T, strict=True):
        new = with_readings(model, case, readings)
        unknowns = truth | {"noise_above_floor": per_step - new.floor, "nu_above_2": NU - 2}
        cdf = compile_model(model, new).predictive["readings"].cdf(new.inputs)
        found = cdf({name: np.array([value]) for name, value in unknowns.items()})[0][:, 0]
        expected = stats.t.cdf(used[new.fitted][~new.saturated[new.fitted]], NU)
        agreements.append(np.allclose(found, expected, atol=1e-7))
        spiked += error_process.find_spikes(readings, new.noise)[~new.saturated].any()
    assert spiked > SERIES / 20
    # A reading on the very edge of being a spike may be one only if it is not treated as one.
    assert np.mean(agreements) > 0.97


def test_a_dense_curves_wild_readings_are_its_spikes_and_jumps_but_not_its_steep_start_or_sharp_peak():
    reads = np.arange(100)
    reading = np.exp(-(((reads - 50) / 6) ** 2)) + 0.03 * np.minimum(reads, 15)
    reading += np.random.default_rng(0).normal(0, 0.002, 100)
    top = {49, 50, 51}  # which the curve can bridge
    assert set(np.flatnonzero(clearly_wild(reading, 0.002))) <= top
    wild = [0, 25, 80, 81, 82, 83]
    reading[wild] += 0.5
    assert set(np.flatnonzero(clearly_wild(reading, 0.002))) - top - {2} == set(
        wild
    )  # a wild end shifts the median there
