"""Every method against posteriors that are known in closed form."""

import _thread
import threading

import arviz as az
import numpy as np
import pymc as pm
import pytest
from scipy import stats

import tailwright as tw
from tailwright.diagnostics.convergence import check_chains
from tailwright.fitting.posterior import intervals
from tailwright.inference.internals.nutpie_chains import Chains
from tailwright.inference.nuts import FIRST, next_effort

READINGS = np.random.default_rng(0).normal(3000, 200, 15)


def conjugate():
    """Normal-gamma, far from the unit scale. The mean's posterior is a Student-t."""
    with pm.Model() as model:
        precision = pm.Gamma("precision", 3, 1e5)
        mean = pm.Normal("mean", 2500, tau=0.1 * precision)
        pm.Normal("y", mean, tau=precision, observed=READINGS)
    n, average = len(READINGS), READINGS.mean()
    shape = 3 + n / 2
    rate = 1e5 + (n * READINGS.var() + 0.1 * n * (average - 2500) ** 2 / (0.1 + n)) / 2
    truth = {
        "mean": stats.t(2 * shape, (250 + n * average) / (0.1 + n), np.sqrt(rate / shape / (0.1 + n))),
        "precision": stats.gamma(shape, scale=1 / rate),
    }
    return model, truth


def two_modes(share=0.3, spread=3):
    """The likelihood cannot tell x from -x, and the prior gives the negative mode `share`."""
    with pm.Model() as model:
        x = pm.Normal("x", spread**2 / 6 * np.log((1 - share) / share), spread)
        pm.Normal("other", shape=1)
        pm.Normal("y", x**2, 0.3, observed=9.0)
    return model


def assert_matches(draws, truth):
    """A reliable fit has 400 effective draws or more: allow four standard errors at that."""
    levels = np.array([0.05, 0.5, 0.95])
    error = truth.cdf(np.quantile(draws, levels)) - levels
    assert (np.abs(error) < 4 * np.sqrt(levels * (1 - levels) / 400)).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "used"),
    [
        ({}, "importance"),
        ({"method": "nuts"}, "nuts"),
        ({"method": "advi", "advi_family": "meanfield"}, "advi"),
        ({"method": "advi", "advi_family": "fullrank"}, "advi"),
    ],
)
def test_each_method_finds_a_conjugate_posterior(options, used):
    model, truth = conjugate()
    fit = tw.fit(model, seed=1, **options)
    assert (fit.reliable, fit.method) == (True, used)
    for name, distribution in truth.items():
        assert_matches(fit.draws()[name], distribution)
    assert az.summary(fit.trace, kind="stats").loc["mean", "mean"] == pytest.approx(
        truth["mean"].mean(), abs=15
    )


def test_importance_weighs_two_modes_rightly():
    model = two_modes()
    grid = np.linspace(-4, 4, 80_001)
    mass = stats.norm(1.5 * np.log(7 / 3), 3).pdf(grid) * stats.norm(grid**2, 0.3).pdf(9)
    for seed in range(5):
        fit = tw.fit(model, seed=seed)
        assert fit.reliable
        assert (fit.draws()["x"] < 0).mean() == pytest.approx(mass[grid < 0].sum() / mass.sum(), abs=0.06)


def test_advi_stuck_in_one_mode_gives_no_answer_unless_it_may_fall_back():
    stuck = tw.fit(two_modes(0.5), method="advi", advi_starts=12, seed=1)
    assert not stuck.reliable
    assert "rival optima" in repr(stuck)
    assert stuck.summary()[["estimate", "lower", "upper"]].isna().all(axis=None)
    assert stuck.summary(unchecked=True)["estimate"].notna().all()
    with pytest.raises(tw.UnreliableFitError, match="fallback"):
        stuck.predict()

    rescued = tw.fit(two_modes(0.5), method="advi", advi_starts=12, fallback="importance", seed=1)
    assert [attempt.method for attempt in rescued.attempts] == ["advi", "advi", "importance"]
    assert rescued.reliable


def test_mean_field_is_rejected_on_a_correlated_posterior_and_full_rank_takes_over():
    with pm.Model() as model:
        a, b = pm.Normal("a"), pm.Normal("b")
        pm.Normal("y", a + b, 0.01, observed=0.0)
    fit = tw.fit(model, method="advi", seed=1)
    assert [attempt.passed for attempt in fit.attempts] == [False, True]
    assert_matches(fit.draws()["a"], stats.norm(0, np.sqrt(0.5)))


@pytest.mark.parametrize("method", ["auto", "importance"])
def test_a_flat_prior(method):
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("mean"), 200, observed=READINGS)
    fit = tw.fit(model, method=method, seed=1)
    assert fit.reliable
    assert_matches(fit.draws()["mean"], stats.norm(READINGS.mean(), 200 / np.sqrt(15)))


def test_many_parameters_go_straight_to_nuts_and_keep_their_labels(tmp_path):
    sites = [f"site {i}" for i in range(40)]
    with pm.Model(coords={"site": sites}) as model:
        level = pm.Normal("level", dims="site")
        pm.Normal("y", level, 1, observed=np.arange(40.0), dims="site")
    fit = tw.load(tw.fit(model, seed=1).save(tmp_path / "fit.nc"))
    assert [attempt.method for attempt in fit.attempts] == ["nuts"]
    assert_matches(fit.draws()["level[site 30]"], stats.norm(15, np.sqrt(0.5)))
    assert fit.plot().axes[0].get_yticklabels()[0].get_text() == "level[site 0]"
    with pytest.raises(tw.SamplingError, match="up to 30 parameters"):
        tw.fit(model, method="importance")


def test_nuts_retries_a_funnel_and_then_says_that_it_failed():
    with pm.Model() as model:
        pm.Normal("x", 0, pm.LogNormal("scale", 0, 6), shape=8)
    fit = tw.fit(model, method="nuts", draws=1000, seed=1)
    assert len(fit.attempts) > 1
    assert not fit.reliable
    assert fit.final_attempt.culprits[0] == "scale"
    assert "No answer" in repr(fit)


@pytest.mark.slow
@pytest.mark.parametrize(("share", "reliable"), [(0.3, False), (1e-6, True)])
def test_nuts_leaves_a_mode_only_if_its_mass_is_negligible(share, reliable, monkeypatch):
    monkeypatch.setattr(
        "tailwright.inference.nuts.choose_starts", lambda *_: np.array([[-3.0, 0.1], [3.0, 0.1]])
    )
    fits = [tw.fit(two_modes(share, spread=1), method="nuts", draws=2000, seed=seed) for seed in (1, 2)]
    split = [fit for fit in fits if not fit.attempts[0].passed]
    assert split
    for fit in split:
        assert ("negligible" in fit.attempts[1].settings) == reliable
        assert not reliable or (fit.reliable and (fit.draws()["x"] > 0).all())
        assert reliable or "settled in separate modes" in repr(fit)


@pytest.mark.slow
def test_draws_kept_in_single_precision_give_the_same_answer(monkeypatch):
    model, data = tw.Regression("cover ~ grass + (1 | plot)"), tw.examples.plant_cover(8, 6)
    double = tw.fit(model, data, method="nuts", seed=1).summary()
    monkeypatch.setattr("tailwright.inference.nuts.MOST_IN_DOUBLE_PRECISION", 0)
    single = tw.fit(model, data, method="nuts", seed=1).summary()
    assert not single.equals(double)
    assert single["estimate"].tolist() == pytest.approx(double["estimate"].tolist(), rel=1e-5)


@pytest.mark.slow
def test_ctrl_c_during_nuts_is_not_mistaken_for_a_result(monkeypatch):
    from tailwright.inference import nuts

    run_chains = nuts.run_chains

    def interrupted(*arguments, **options):
        threading.Timer(0.2, _thread.interrupt_main).start()
        return run_chains(*arguments, **options)

    monkeypatch.setattr(nuts, "run_chains", interrupted)
    with pytest.raises(KeyboardInterrupt):
        tw.fit(conjugate()[0], method="nuts", draws=1_000_000)


def test_nuts_shows_its_progress(capsys):
    assert tw.fit(conjugate()[0], method="nuts", progress=True, seed=1).reliable
    assert "/5600" in capsys.readouterr().err


@pytest.mark.slow
def test_awkward_priors_and_deterministics():
    with pm.Model() as model:
        step = pm.Gamma("step", 20, 20)
        walk = pm.GaussianRandomWalk("walk", 0, step, init_dist=pm.Normal.dist(), steps=2)
        pm.Deterministic("log_start", pm.math.log(walk[0]))
        pm.Deterministic("forecast", walk[-1] + pm.Normal.dist())
    fit = tw.fit(model, seed=1)
    assert fit.reliable
    assert_matches(fit.draws()["walk[0]"], stats.norm())
    assert list(fit.undetermined) == ["log_start"]


def test_models_that_cannot_be_fitted_are_named():
    with pm.Model() as discrete:
        pm.Poisson("count", 3)
    with pytest.raises(ValueError, match=r"discrete unknowns \(count\)"):
        tw.fit(discrete, method="nuts")
    with pm.Model() as impossible:
        pm.Poisson("y", pm.Exponential("rate", 1), observed=[-1])
    with pytest.raises(tw.SamplingError, match="not finite"):
        tw.fit(impossible)


@pytest.mark.parametrize(
    ("spoil", "failing"),
    [
        (lambda points, diverging: None, set()),
        (lambda points, diverging: points[0, :, 1].__iadd__(0.6), {"R-hat", "bulk effective sample size"}),
        (lambda points, diverging: diverging[2].put(5, True), {"divergences"}),
    ],
)
def test_chain_checks(spoil, failing):
    points, diverging = np.random.default_rng(0).normal(size=(4, 1000, 3)), np.zeros((4, 1000), bool)
    spoil(points, diverging)
    failed = {check.name for check in check_chains(points, {"diverging": diverging}) if not check.passed}
    assert failed - {"tail effective sample size"} == failing


@pytest.mark.slow
def test_a_retry_cannot_lose_a_mode_that_an_earlier_run_found():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("a", 0, 100) ** 2, 0.1, observed=[25, 25.1])
    fits = [tw.fit(model, method="nuts", seed=seed) for seed in (1, 2, 3)]
    # The chains start far apart, so some start in each mode. One retry shows that longer ones would not help.
    assert [(fit.reliable, len(fit.attempts)) for fit in fits] == [(False, 2)] * 3
    assert all("The trouble is in a." in repr(fit) for fit in fits)
    # Each chain carried on from its own end.
    assert all((np.ptp(fit.posterior.variables["a"], axis=1) < 1).all() for fit in fits)


def test_steps_that_cured_divergences_stay_as_small():
    diverged, smooth = (Chains(np.zeros((4, 9, 1)), {"diverging": np.full((4, 9), d)}) for d in (True, False))
    second = next_effort(FIRST, 0, diverged)
    assert [second.target_accept, next_effort(second, 1, smooth).target_accept] == [0.95, 0.95]


def test_a_constant_has_itself_as_its_interval():
    assert intervals(np.full((1, 2000), 0.33), 0.95).tolist() == [[0.33] * 3]
