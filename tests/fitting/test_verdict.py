"""Samples that look right by their own account and are not, and what a failed fit says."""

import _thread

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
from pytensor.compile.ops import wrap_py
from scipy import special, stats

import tailwright as tw
from tailwright.checks import Sample
from tailwright.cli import main
from tailwright.diagnostics.convergence import Limit, bfmi, check_chains, judge
from tailwright.inference import importance, pymc_chains
from tailwright.inference.density import CompiledModel, Density
from tailwright.inference.metropolis_check import measure_draws
from tailwright.inference.missed_modes import find_missed_mass
from tailwright.inference.mixture import Mixture
from tailwright.inference.weights import Points

LEVELS = np.array([0.05, 0.5, 0.95])


def failed(checks):
    return {check.name for check in checks if not check.passed}


def standard_normal(points):
    return -0.5 * (points**2).sum(axis=0)


def checked(points, seed):
    measures = measure_draws(
        standard_normal, Points(points, standard_normal(points)), np.random.default_rng(seed)
    )
    return judge(Sample("importance", "", points.T[None], measures))


@pytest.mark.parametrize("size", [1, 7, 30])
def test_true_draws_pass_the_metropolis_check(size):
    for seed in range(100):
        assert not failed(checked(np.random.default_rng(seed).normal(size=(size, 2000)), seed))


@pytest.mark.parametrize(
    "spoil",
    [
        np.zeros_like,
        lambda x: x * [[0], [1], [1]],
        lambda x: x * 0.6,
        lambda x: x * 2,
        lambda x: x * 1e-6 + 1,
    ],
    ids=["collapsed", "one parameter collapsed", "too narrow", "too wide", "a speck on a slope"],
)
def test_false_draws_fail_the_metropolis_check(spoil):
    for seed in range(10):
        assert failed(checked(spoil(np.random.default_rng(seed).normal(size=(3, 2000))), seed))


def test_a_collapsed_proposal_has_perfect_weights_and_is_not_reliable(monkeypatch):
    def collapsed(self, factor):
        return Mixture(self.shares, np.full_like(self.centres, 0.3), np.full_like(self.factors, 1e-100))

    monkeypatch.setattr(Mixture, "widen", collapsed)
    monkeypatch.setattr(importance, "EFFORTS", importance.EFFORTS[:1])
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mean"), observed=[2.0])
    fit = tw.fit(model, method="importance", seed=1)
    assert not fit.reliable
    assert not failed(fit.final_attempt.checks) & {"effective sample size", "Pareto k"}


def test_a_narrow_mode_that_the_proposal_misses_is_found_and_measured():
    centre = np.array([[9.0], [7], [0], [0], [0]])
    widths = np.array([[0.2], [0.3], [1], [1], [1]])

    def logp(points):
        main = np.log(0.8) + stats.norm.logpdf(points).sum(axis=0)
        return np.logaddexp(main, np.log(0.2) + stats.norm.logpdf(points, centre, widths).sum(axis=0))

    proposal = Mixture(np.ones(1), np.zeros((1, 5)), np.eye(5)[None])
    for seed in range(10):
        rng = np.random.default_rng(seed)
        draws, seen = rng.normal(size=(5, 500)), rng.normal(size=(5, 500))
        seen[:, 0] = (centre + 2 * widths)[:, 0]  # one point on the mode's far slope
        seen, draws = Points(seen, logp(seen)), Points(draws, logp(draws))
        assert find_missed_mass(logp, np.log(0.8), proposal, seen, draws, rng).share == pytest.approx(
            0.2, abs=0.05
        )


def test_a_mode_that_is_only_rounding_error_gets_no_weight():
    y = np.random.default_rng(0).normal(size=200)
    with pm.Model() as model:
        pm.StudentT("y", nu=pm.HalfCauchy("nu", 5), mu=0, sigma=1, observed=y)
    density, points = Density(CompiledModel(model), {}), np.linspace(0, 60, 500)[None]
    exact, accurate = (
        stats.t.logpdf(y[:, None], np.exp(points)).sum(axis=0),
        density.accurate_terms(points)[1],
    )
    assert density.terms(points)[1].max() > exact.max() + 100
    np.testing.assert_allclose(accurate[:200], exact[:200], atol=0.1)
    assert accurate.max() < exact.max() + 2


@pytest.mark.slow
@pytest.mark.parametrize("method", ["importance", "nuts"])
def test_a_prior_that_reaches_such_a_mode_does_not_lead_there(method):
    y = np.random.default_rng(0).standard_t(2, size=200)
    with pm.Model() as model:
        pm.StudentT("y", nu=pm.LogNormal("nu", 0, 25), mu=0, sigma=pm.LogNormal("sigma", 0, 3), observed=y)
    nu, _, sigma = stats.t.fit(y, floc=0)
    fit = tw.fit(model, method=method, seed=1)
    assert fit.reliable
    assert fit.draws().median().tolist() == pytest.approx([nu, sigma], rel=0.05)


@pytest.mark.slow
def test_a_posterior_that_runs_into_rounding_error_is_not_cut_off_in_silence():
    with pm.Model() as model:
        y = np.random.default_rng(0).normal(size=12)
        pm.StudentT("y", nu=pm.LogNormal("nu", 0, 20), mu=0, sigma=1, observed=y)
    fit = tw.fit(model, seed=1)
    assert not fit.reliable
    assert "Narrow the priors" in repr(fit)


def test_huge_counts_are_not_taken_for_rounding_error():
    y = np.random.default_rng(0).negative_binomial(5, 5 / 1e11, 100)
    with pm.Model() as model:
        counts = pm.NegativeBinomial.dist(mu=pm.LogNormal("mean", 25, 3), alpha=pm.LogNormal("shape", 1, 1))
        pm.Potential("y", pm.logp(counts, pt.as_tensor(y)))  # observed= would cast them to 32 bits
    fit = tw.fit(model, seed=1)
    assert fit.reliable
    assert fit.draws()["mean"].median() == pytest.approx(y.mean(), rel=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 8))
def test_a_censored_beta_whose_prior_is_nearly_all_impossible(shared_data, seed):
    table = tw.read_table(shared_data / "proportions" / "loss_aversion.csv")
    model = tw.Proportion("invest ~ (age + I(age^2)) * arrangement", "beta", boundary="censored")
    fit = tw.fit(model, table, seed=seed)
    team = fit.effects().iloc[-1]
    assert (fit.reliable, fit.method) == (True, "importance")
    # NUTS gives these; the tolerance is four Monte Carlo errors of a 2.5% point.
    assert list(team[["estimate", "lower", "upper"]]) == pytest.approx([17.4, 12.5, 22.1], abs=0.9)


@pytest.mark.slow
@pytest.mark.parametrize(("well", "steep", "share"), [("E9", 0.045, 0.19), ("B7", 0.08, 0.1)])
def test_wells_with_a_narrow_second_mode(shared_data, well, steep, share):
    """The shares are those of long NUTS runs."""
    table = tw.read_table(shared_data / "growth" / "tidy_ecoplate_miki.csv")
    curves = tw.subtract_controls(table[table["plate"] == "N1"], "A1,A5,A9", time="time_h", response="od")
    curves = curves[curves["well"].isin([well, "B3"])]
    for seed in range(6):
        fit = tw.fit_each(tw.Gompertz("time_h", flexible=False), curves, "well", seed=seed)[well]
        assert fit.reliable
        assert (fit.draws()["c"] > steep).mean() == pytest.approx(share, abs=0.07)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["auto", "nuts"])
def test_proportions_near_a_millionth_of_a_millionth(method):
    y = np.random.default_rng(0).gamma(8, 1e-12 / 8, 48)
    fit = tw.fit(tw.Proportion("y ~ 1", "beta"), pd.DataFrame({"y": y}), method=method, seed=1)
    assert fit.reliable
    assert np.median(fit.draws()["Intercept"]) == pytest.approx(np.log(y.mean()), abs=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ 1 + (1 | plot)"])
def test_nuts_finds_the_rectangular_betas_far_mode(formula):
    """A tight cluster among values spread widely. The mode near the pilot's fit has next to no mass."""
    rng = np.random.default_rng(0)
    y = np.where(rng.random(400) < 0.6, rng.beta(0.8, 0.5, 400), rng.beta(2, 60, 400))
    frame = pd.DataFrame({"y": y, "plot": np.arange(400) % 5})
    fit = tw.fit(tw.Proportion(formula, "rectangular_beta"), frame, method="nuts", seed=1)
    assert fit.reliable
    assert fit.draws()["phi"].min() > 0.8


def sign_switch(prior_mean=1.0, prior_sd=2.0):
    """Either z fits the data, with b of the matching sign. No single step leads from one to the other."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=40)
    with pm.Model() as model:
        z, b = pm.Bernoulli("z", 0.5), pm.Normal("b", prior_mean, prior_sd)
        pm.Normal("y", (1 - 2 * z) * b * x, 0.3, observed=2 * x + rng.normal(0, 0.3, 40))
    return model


@pytest.mark.slow
def test_a_discrete_unknown_that_cannot_move_gives_no_answer():
    fit = tw.fit(sign_switch(), seed=1, draws=1000)
    assert not fit.reliable
    assert "z" in fit.final_attempt.culprits


@pytest.mark.slow
def test_nor_does_it_when_every_chain_starts_alike(monkeypatch):
    monkeypatch.setattr("tailwright.inference.nuts.choose_starts", lambda *_: np.tile([0, 2.0], (4, 1)))
    fit = tw.fit(sign_switch(), seed=1)
    assert failed(fit.attempts[0].checks) == {"probable discrete values that no chain reached"}
    assert not fit.reliable
    assert "z" in fit.final_attempt.culprits and "pm.Mixture" in repr(fit)


@pytest.mark.slow
def test_a_discrete_unknown_that_the_data_settle_is_an_answer():
    fit = tw.fit(sign_switch(prior_mean=2, prior_sd=0.3), seed=1)
    assert fit.reliable
    assert (fit.draws()["z"] == 0).all()


def test_ctrl_c_stops_all_of_pymcs_chains(monkeypatch):
    record, calls = pymc_chains._of_nuts, []

    def interrupted(step):
        calls.append(step)
        if len(calls) == 5:
            _thread.interrupt_main()
        return record(step)

    monkeypatch.setattr(pymc_chains, "_of_nuts", interrupted)
    with pytest.raises(KeyboardInterrupt):
        tw.fit(sign_switch(), seed=1)
    assert len(calls) < 10


def assert_normal(draws, mean, sd):
    error = special.ndtr((np.quantile(draws, LEVELS) - mean) / sd) - LEVELS
    assert (np.abs(error) < 4 * np.sqrt(LEVELS * (1 - LEVELS) / 400)).all()


def test_a_model_with_no_gradient_goes_to_pymc():
    doubled = wrap_py([pt.dscalar], [pt.dscalar])(lambda x: np.asarray(2 * x))
    with pm.Model() as model:
        pm.Normal("y", doubled(pm.Normal("x")), 1, observed=3.0)
    fit = tw.fit(model, method="nuts", seed=1)
    assert (fit.reliable, fit.method) == (True, "compound")
    assert_normal(fit.draws()["x"], 1.2, np.sqrt(0.2))


@pytest.mark.slow
def test_compiled_code_that_is_not_the_models_own_is_not_used(monkeypatch):
    def normal_mean(observed):
        with pm.Model() as model:
            pm.Normal("y", pm.Normal("x"), 1, observed=observed)
        return model

    monkeypatch.setattr(CompiledModel, "fused_gradient", CompiledModel(normal_mean(-30.0)).fused_gradient)
    fit = tw.fit(normal_mean(3.0), method="nuts", seed=1)
    assert (fit.reliable, fit.method) == (True, "nuts")
    assert "run by PyMC" in fit.final_attempt.settings
    assert {"E-BFMI", "divergences"} <= {check.name for check in fit.final_attempt.checks}
    assert_normal(fit.draws()["x"], 1.5, np.sqrt(0.5))


def test_energy_and_tree_depth_are_checked():
    rng = np.random.default_rng(0)
    points, energy = rng.normal(size=(4, 1000, 2)), rng.normal(size=(4, 1000))
    energy[2] = np.convolve(energy[2], np.ones(20), "same")
    np.testing.assert_allclose(bfmi(energy), az.bfmi(energy), rtol=1e-9)
    checks = check_chains(points, {"energy": energy, "reached_max_treedepth": rng.random((4, 1000)) < 0.2})
    assert failed(checks) == {"E-BFMI", "share of draws at the maximum tree depth"}


def test_a_ridge_that_fills_the_tree_is_retried_with_correlations_in_the_metric():
    with pm.Model() as model:
        a, b = pm.Normal("a"), pm.Normal("b")
        pm.Normal("y", a + b, 0.001, observed=0.0)
    fit = tw.fit(model, method="nuts", seed=1)
    assert "share of draws at the maximum tree depth" in failed(fit.attempts[0].checks)
    assert fit.reliable
    assert_normal(fit.draws()["a"], 0, np.sqrt(0.5))


def test_a_failed_fit_keeps_its_culprits_when_saved(tmp_path):
    with pm.Model() as model:
        pm.Normal("innocent", shape=2)
        pm.Normal("y", pm.Normal("root", 0, 3) ** 2, 0.3, observed=9.0)
    fit = tw.load(tw.fit(model, method="advi", seed=1).save(tmp_path / "fit.nc"))
    assert "The trouble is in root. Fit again with method=" in repr(fit)


def test_a_command_gives_its_remedy_as_flags(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(tw.diagnostics.convergence.LIMITS, "effective_size", Limit("effective size", 1e9))
    monkeypatch.setattr(importance, "EFFORTS", importance.EFFORTS[:1])
    pd.DataFrame({"p": np.random.default_rng(0).beta(3, 5, 30)}).to_csv(tmp_path / "p.csv", index=False)
    arguments = [
        "proportions",
        str(tmp_path / "p.csv"),
        "p ~ 1",
        "--family",
        "beta",
        "--method",
        "importance",
    ]
    with pytest.raises(SystemExit, match="1"):
        main([*arguments, "--out", str(tmp_path / "out")])
    for shown in (capsys.readouterr().out, (tmp_path / "out" / "report.html").read_text(encoding="utf-8")):
        assert "--method auto" in shown and "method=" not in shown
