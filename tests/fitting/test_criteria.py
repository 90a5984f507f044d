"""Criteria against ArviZ and theory."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from arviz_stats.base import array_stats
from scipy import stats

import tailwright as tw
from tailwright.cli import main
from tailwright.diagnostics import criteria


@pytest.fixture(scope="module")
def fits():
    frame = tw.examples.plant_cover(outliers=0.08, seed=1)
    models = {
        "beta": tw.Proportion("cover ~ grass + (1 | plot)", "beta"),
        "johnson_t": tw.Proportion("cover ~ grass + (1 | plot)"),
        "no plots": tw.Proportion("cover ~ grass"),
    }
    return {name: tw.fit(model, frame, seed=1) for name, model in models.items()}


@pytest.mark.slow
def test_criteria_count_parameters_and_agree_with_one_another(fits, tmp_path):
    fit = fits["johnson_t"]
    dic, loo, conditional = fit.dic(), fit.loo(), fit.dic("conditional")
    assert dic.reliable
    assert dic.numerical_error < 0.1
    assert 4 < dic.effective_parameters < 6  # the model has five
    assert 12 < conditional.effective_parameters < 24  # and twenty group effects, shrunk
    assert max(abs(dic.value - loo.value), abs(fit.waic().value - loo.value)) < 3
    assert repr(dic).startswith("Marginal DIC")
    assert tw.load(fit.save(tmp_path / "fit.nc")).dic().value == dic.value
    theirs = array_stats.loo(fit.log_likelihood().values.T[:, None])[0]
    np.testing.assert_allclose(loo.pointwise, -2 * theirs, atol=0.01)


def test_newly_drawn_effects_are_biased_by_about_their_stated_error(fits):
    fit = fits["johnson_t"]
    thinned = {name: values[:, ::10] for name, values in fit.posterior.variables.items()}
    few = replace(fit, posterior=replace(fit.posterior, variables=thinned))
    exact, rough = few.log_likelihood(), few.log_likelihood(estimator="simulation", new_effects=100)
    assert 0.5 < (exact.values - rough.values).sum(axis=1).mean() / rough.error < 2


def test_dic_of_a_users_model_matches_theory():
    y = np.random.default_rng(0).normal(1, 2, 40)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mean", 0, 100), 2, observed=y)
    dic = tw.fit(model, seed=1).dic()
    assert dic.value == pytest.approx(2 - 2 * stats.norm(y.mean(), 2).logpdf(y).sum(), abs=0.3)
    assert dic.effective_parameters == pytest.approx(1, abs=0.15)
    assert 0.02 < dic.monte_carlo_error < 0.15  # 2√2 / √2000 is 0.063


def test_an_atypical_posterior_mean_is_doubted():
    values = np.random.default_rng(0).normal(-1, 0.1, (1000, 10))
    assert not criteria.dic(
        criteria.LogLikelihood(values, np.full(10, -2.0), np.arange(10), "plain")
    ).reliable


@pytest.mark.slow
def test_compare_ranks_models_and_says_whether_they_differ(fits):
    table = tw.compare(fits)
    assert table.index[0] == "johnson_t"
    assert table["difference"].tolist() == pytest.approx((table["dic"] - table["dic"].min()).tolist())
    assert table.loc["no plots", "dic"] == pytest.approx(fits["no plots"].dic().value)
    assert (
        "tell it apart from 'beta'"
        in tw.compare({name: fits[name] for name in ("beta", "johnson_t")}).verdict
    )
    again = tw.fit(fits["beta"].model, tw.examples.plant_cover(outliers=0.08, seed=1), seed=2)
    assert "cannot tell" in repr(tw.compare({"<b>": fits["beta"], "again": again}, "loo"))
    assert "<b>" not in tw.compare({"<b>": fits["beta"], "again": again})._repr_html_()


def test_compare_refuses_other_data_and_other_groups(fits, curve):
    frame = tw.examples.plant_cover(outliers=0.08, seed=1)
    others = {
        "same observations": tw.fit(tw.Proportion("cover ~ grass"), frame[1:], seed=1),
        "different groups": tw.fit(fits["beta"].model, frame.assign(plot=frame.index % 20), seed=1),
        "same scale": tw.fit(tw.Gompertz(), curve(), seed=1),
    }
    for message, other in others.items():
        with pytest.raises(tw.DataError, match=message):
            tw.compare({"beta": fits["beta"], "other": other})


@pytest.mark.slow
def test_the_command_compares_several_families(tmp_path, capsys):
    tw.examples.plant_cover(outliers=0.08, seed=1).to_csv(tmp_path / "plots.csv", index=False)
    arguments = [
        "proportions",
        str(tmp_path / "plots.csv"),
        "cover ~ grass + (1 | plot)",
        "--out",
        str(tmp_path / "out"),
    ]
    assert main([*arguments, "--family", "beta", "--family", "johnson_t"]) == 0
    assert "'johnson_t' has the lowest marginal DIC" in capsys.readouterr().out
    table = pd.read_csv(tmp_path / "out" / "comparison.csv")
    assert table["family"].tolist() == ["johnson_t", "beta"]
    assert table["residuals"][1] == "misfit"
    assert "lowest marginal DIC" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_three_groups_give_no_standard_error():
    data = tw.examples.plant_cover(3, 40, seed=1)
    formulas = {"grass": "cover ~ grass + (1 | plot)", "none": "cover ~ 1 + (1 | plot)"}
    table = tw.compare(
        {name: tw.fit(tw.Proportion(own, "beta"), data, seed=1) for name, own in formulas.items()}
    )
    assert "3 groups give no standard error" in table.verdict and "cannot tell" not in table.verdict
    assert table["standard_error"].isna().all()
