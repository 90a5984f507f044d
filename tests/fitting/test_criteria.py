"""Marginal likelihoods against closed forms, grids and oracles; criteria against ArviZ and theory."""

import json
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from arviz_stats.base import array_stats
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import tailwright as tw
from tailwright.cli import main
from tailwright.diagnostics import criteria, quadrature
from tailwright.fitting.posterior import compile_model
from tailwright.inference.density import Density
from tailwright.models.regression.marginal import RowLikelihood
from tailwright.models.regression.prediction import Predictions


@dataclass
class Gaussian:
    """y[group] = design[group] @ effects + noise of each draw's SD, with standard normal effects."""

    y: np.ndarray
    design: np.ndarray
    sds: np.ndarray
    reach: float = 10.0

    def __post_init__(self):
        groups, rows, size = self.design.shape
        self.start, self.rows = np.zeros((groups, len(self.sds), size)), np.full(groups, rows)
        self.scale = np.tile(np.eye(size), (groups, 1, 1))

    def select(self, groups):
        def integrand(draws, effects):
            means = np.einsum("grq,gndq->gndr", self.design[groups], effects)
            rows = stats.norm.logpdf(self.y[groups, None, None], means, self.sds[draws, None])
            return rows.sum(axis=-1) + stats.norm.logpdf(effects).sum(axis=-1)

        return lambda draws: lambda effects: integrand(draws, effects)


@given(st.integers(0, 2**32), st.sampled_from([1, 1, 2]), st.floats(0.05, 3))
def test_quadrature_matches_the_gaussian_closed_form(seed, size, noise):
    rng = np.random.default_rng(seed)
    design, sds = rng.normal(size=(3, 6, size)), noise * np.array([0.8, 1.3])
    y = (design @ rng.normal(size=(3, size, 1)))[..., 0] + rng.normal(0, noise, (3, 6))
    exact = [
        [
            stats.multivariate_normal(cov=z @ z.T + sd**2 * np.eye(6)).logpdf(own)
            for own, z in zip(y, design, strict=True)
        ]
        for sd in sds
    ]
    values, error = quadrature.integrate(Gaussian(y, design, sds))
    np.testing.assert_allclose(values, exact, atol=1e-6)
    assert error < 1e-4


def likelihood_at(model, frame, draws):
    """The row likelihood at given parameters, on the user's scale; group effects start at zero."""
    [case] = model.prepare(frame, [np.arange(len(frame))])
    values = {name: np.array([value], dtype=float) for name, value in draws.items()}
    for part, facts in case.facts["parts"].items():
        values[f"{part}_coefficients"][0, 0] += values[f"{part}_coefficients"][0] @ facts["centres"]
        for number, grouping in enumerate(facts["groupings"]):
            shape = (2, len(grouping["labels"]), len(grouping["effects"]))
            values[f"{part}_group{number}_effects"] = np.random.default_rng(0).normal(0, 0.1, shape)
    guide = {name: value if len(value) == 2 else value.repeat(2, axis=0) for name, value in values.items()}
    single = {name: value[:1] for name, value in guide.items()}
    return case, *(RowLikelihood(Predictions(model, case, each)) for each in (single, guide))


def marginal_at(model, frame, factor, draws):
    """From the one-draw grid, and from the rule that a full set of draws would get."""
    _, single, guide = likelihood_at(model, frame, draws)
    return [each.marginal(factor, guide, None, np.random.default_rng(0))[0][0] for each in (single, guide)]


@pytest.mark.parametrize("group_nu", [None, 3.0])
def test_a_multimodal_johnson_t_group_matches_a_fine_grid(group_nu):
    logits = np.array([[-2.1, -2.0, -1.9, 1.9, 2.0, 2.2], [0.1, 0.3, -0.2, 0, 0.2, 4]])
    frame = pd.DataFrame({"y": special.expit(logits.ravel()), "g": list("aaaaaabbbbbb")})
    model = tw.Proportion("y ~ (1 | g)", group_effects="student_t" if group_nu else "normal")
    draws = {
        "location_coefficients": [0.1],
        "precision_coefficients": [np.log(8)],
        "nu": 2,
        "location_group0_factor": [[1.5]],
    }
    effects = np.linspace(-40, 40, 80_001)
    rows = (
        stats.t.logpdf(logits[..., None], 2, 0.1 + effects, 1 / 8) - stats.logistic.logpdf(logits)[..., None]
    )
    integrand = rows.sum(axis=1) + stats.t.logpdf(effects, group_nu or np.inf, 0, 1.5)
    assert (np.diff(np.sign(np.diff(integrand[0]))) < 0).sum() == 2
    for values in marginal_at(model, frame, "g", draws | ({"group_nu": group_nu} if group_nu else {})):
        np.testing.assert_allclose(values, special.logsumexp(integrand, axis=1) + np.log(0.001), atol=5e-3)


def test_correlated_slopes_match_brute_force():
    frame = tw.examples.plant_cover(3, 6, outliers=0.1, seed=1).assign(x=np.tile([-1.0, 1.0], 9))
    factor = np.array([[0.7, 0], [-0.3, 0.4]])
    draws = {
        "location_coefficients": [0, 0.2],
        "precision_coefficients": [2],
        "location_group0_factor": factor,
    }
    white = np.stack(np.meshgrid(*[np.linspace(-7, 7, 281)] * 2), axis=-1).reshape(-1, 2)
    effects, expected = white @ factor.T, []
    for _, rows in frame.groupby("plot"):
        m = special.expit(effects[:, :1] + (0.2 + effects[:, 1:]) * rows["x"].to_numpy())
        logp = stats.beta.logpdf(rows["cover"].to_numpy(), m * np.e**2, (1 - m) * np.e**2).sum(axis=1)
        expected.append(special.logsumexp(logp + stats.norm.logpdf(white).sum(axis=1)) + 2 * np.log(0.05))
    for values in marginal_at(tw.Proportion("cover ~ x + (x | plot)", "beta"), frame, "plot", draws):
        np.testing.assert_allclose(values, expected, atol=4e-3)


def squeezed(column):
    return lambda f: f.assign(y=(f[column] / 100 * (len(f) - 1) + 0.5) / len(f))


ALCOHOL, URCHIN = (
    "Percentage ~ factor(Grade) * Gender + MedDays + (1 | County)",
    "ALGAE / 100 ~ TREAT + (1 | PATCH)",
)
ORACLES = {
    "gasoline": ("gasoline_yield", "yield ~ temp + (1 | batch)", {}, lambda f: f),
    "urchin_squeezed": ("urchin_algae", "y ~ TREAT + (1 | PATCH)", {}, squeezed("ALGAE")),
    "urchin_zero": ("urchin_algae", URCHIN, {"zeros": "TREAT"}, lambda f: f),
    "urchin_zero_disp": ("urchin_algae", URCHIN, {"zeros": "TREAT", "precision": "TREAT"}, lambda f: f),
    "alcohol_positive": ("alcohol_use", ALCOHOL, {}, lambda f: f[f["Percentage"] > 0]),
    "alcohol_zero": ("alcohol_use", ALCOHOL, {"zeros": "factor(Grade) + Gender + MedDays"}, lambda f: f),
    "bunt_squeezed": ("wheat_bunt", "y ~ gen + (1 | bunt)", {}, squeezed("pct")),
}


@pytest.mark.parametrize("name", ORACLES)
def test_marginal_likelihoods_match_the_oracles(shared_data, name):
    (file, formula, options, change) = ORACLES[name]
    oracle = json.loads((shared_data / "oracles" / "glmmtmb_beta.json").read_text())[name]
    frame = change(tw.read_table(shared_data / "proportions" / f"{file}.csv"))
    parts = {"location": "mean", "precision": "log_phi", "zero": "zero"}
    draws = {
        f"{ours}_coefficients": oracle[theirs]["estimate"] for ours, theirs in parts.items() if oracle[theirs]
    }
    draws["location_group0_factor"] = [[oracle["group_sd"]]]
    factor = formula.rpartition("| ")[2].rstrip(")")
    grid, rule = marginal_at(tw.Proportion(formula, "beta", **options), frame, factor, draws)
    assert grid.sum() == pytest.approx(oracle["loglik_exact_at_estimate"], abs=1e-6)
    assert rule.sum() == pytest.approx(oracle["loglik_exact_at_estimate"], abs=1e-3)


@pytest.mark.parametrize("boundary", ["mass", "censored"])
def test_rows_sum_to_the_likelihood_that_was_sampled(boundary):
    frame = tw.examples.plant_cover(3, 8, zeros=0.2, seed=2)
    frame.loc[[3, 11], "cover"] = 1
    model = tw.Proportion("cover ~ grass + (grass | plot)", precision="grass", boundary=boundary)
    [case] = model.prepare(frame, [np.arange(len(frame))])
    density = Density(compile_model(model, case), case.inputs)
    points = np.random.default_rng(0).normal(0, 0.5, (density.size, 4))
    draws = {name: values[0] for name, values in density.constrain(points.T[None]).items()}
    predictions = Predictions(model, case, draws)
    likelihood = RowLikelihood(predictions)
    rows = likelihood.conditional()
    [eta] = predictions.linear_predictors(predictions.table, predictions.table)
    for block in (slice(0, 1), slice(1, 10), slice(10, len(frame))):  # as residuals ask for them
        own = likelihood.of_block(block, {part: values[block] for part, values in eta.items()})
        np.testing.assert_allclose(own, rows.T[block])
    np.testing.assert_allclose(rows.sum(axis=1), density.terms(points)[1])
    np.testing.assert_allclose(density.unconstrain(draws), points)


@pytest.fixture(scope="module")
def fits():
    frame = tw.examples.plant_cover(outliers=0.08, seed=1)
    models = {
        "beta": tw.Proportion("cover ~ grass + (1 | plot)", "beta"),
        "johnson_t": tw.Proportion("cover ~ grass + (1 | plot)"),
        "no plots": tw.Proportion("cover ~ grass"),
    }
    return {name: tw.fit(model, frame, seed=1) for name, model in models.items()}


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
