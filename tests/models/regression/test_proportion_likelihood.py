"""Row and marginal likelihoods against the sampled graph and grids; those and fits against glmmTMB and betareg."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import tailwright as tw
from tailwright.fitting.posterior import compile_model
from tailwright.inference.density import Density
from tailwright.models.regression.prediction import Predictions
from tailwright.models.regression.row_likelihood import RowLikelihood

ORACLE_FOLDER = Path(__file__).parents[2] / "oracles"


def likelihood_at(model, frame, draws):
    """The row likelihood at given parameters, on the user's scale; group effects start at zero."""
    [case] = model.prepare(frame, [np.arange(len(frame))])
    values = {name: np.array([value], dtype=float) for name, value in draws.items()}
    for part, predictor in case.predictors.items():
        values[f"{part}_coefficients"][0, 0] += values[f"{part}_coefficients"][0] @ predictor.centres
        for grouping in predictor.groupings:
            shape = (2, len(grouping.labels), len(grouping.names))
            values[f"{grouping.stem}_effects"] = np.random.default_rng(0).normal(0, 0.1, shape)
    guide = {name: value if len(value) == 2 else value.repeat(2, axis=0) for name, value in values.items()}
    single = {name: value[:1] for name, value in guide.items()}
    return case, *(RowLikelihood(Predictions(model, case, each)) for each in (single, guide))


def marginal_at(model, frame, factor, draws):
    """From the one-draw grid, and from the rule that a full set of draws would get."""
    _, single, guide = likelihood_at(model, frame, draws)
    return [
        each.marginal(factor, guide.draws, None, np.random.default_rng(0))[0][0] for each in (single, guide)
    ]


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


@pytest.mark.slow
@pytest.mark.parametrize("boundary", ["mass", "censored"])
def test_rows_sum_to_the_likelihood_that_was_sampled(boundary):
    frame = tw.examples.plant_cover(3, 8, zeros=0.2, seed=2)
    frame.loc[[3, 11], "cover"] = 1
    masses = dict.fromkeys(("zeros", "ones"), "grass + (1 | plot)") if boundary == "mass" else {}
    model = tw.Proportion("cover ~ grass + (grass | plot)", precision="grass", boundary=boundary, **masses)
    [case] = model.prepare(frame, [np.arange(len(frame))])
    density = Density(compile_model(model, case), case.inputs)
    points = np.random.default_rng(0).normal(0, 0.5, (density.size, 4))
    draws = {name: values[0] for name, values in density.constrain(points.T[None]).items()}
    predictions = Predictions(model, case, draws)
    likelihood = RowLikelihood(predictions)
    rows = likelihood.conditional()
    [(_, eta)] = predictions.blocks(predictions.table, predictions.table)
    for block in (slice(0, 1), slice(1, 10), slice(10, len(frame))):  # as residuals ask for them
        own = likelihood.of_block(block, {part: values[block] for part, values in eta.items()})
        np.testing.assert_allclose(own, rows.T[block])
    np.testing.assert_allclose(rows.sum(axis=1), density.terms(points)[1])
    np.testing.assert_allclose(density.unconstrain(draws), points)


def test_a_users_family_gets_its_own_likelihood_and_not_its_parents():
    class Shifted(tw.families.Beta):
        def __init__(self, shift):
            self.shift = shift

        def logp(self, y, eta, *rest, q):
            return super().logp(y, eta + self.shift, *rest, q=q)

    def marginal(family, intercept):
        draws = {
            "location_coefficients": [intercept],
            "precision_coefficients": [2],
            "location_group0_factor": [[0.5]],
        }
        return marginal_at(
            tw.Proportion("cover ~ (1 | plot)", family), tw.examples.plant_cover(3, 5), "plot", draws
        )

    for shift in (1.0, -0.5):
        np.testing.assert_allclose(marginal(Shifted(shift), 0), marginal("beta", shift), atol=1e-3)


def squeeze(column):
    return lambda f: f.assign(y=(f[column] / 100 * (len(f) - 1) + 0.5) / len(f))


ALCOHOL = "Percentage ~ factor(Grade) * Gender + MedDays + (1 | County)"
URCHIN = "ALGAE / 100 ~ TREAT + (1 | PATCH)"
ORACLES = {
    "glmmtmb_beta/gasoline": ("gasoline_yield", "yield ~ temp + (1 | batch)", {}, None),
    "glmmtmb_beta/urchin_squeezed": ("urchin_algae", "y ~ TREAT + (1 | PATCH)", {}, squeeze("ALGAE")),
    "glmmtmb_beta/urchin_zero": ("urchin_algae", URCHIN, {"zeros": "~ TREAT"}, None),
    "glmmtmb_beta/urchin_zero_disp": (
        "urchin_algae",
        URCHIN,
        {"zeros": "~ TREAT", "precision": "~ TREAT"},
        None,
    ),
    "glmmtmb_beta/alcohol_positive": ("alcohol_use", ALCOHOL, {}, lambda f: f[f["Percentage"] > 0]),
    "glmmtmb_beta/alcohol_zero": (
        "alcohol_use",
        ALCOHOL,
        {"zeros": "~ factor(Grade) + Gender + MedDays"},
        None,
    ),
    "glmmtmb_beta/bunt_squeezed": ("wheat_bunt", "y ~ gen + (1 | bunt)", {}, squeeze("pct")),
    "betareg_fixed/gasoline": ("gasoline_yield", "yield ~ factor(batch, ref=10) + temp", {}, None),
    "betareg_fixed/food": ("food_expenditure", "I(food/income) ~ income + persons", {}, None),
    "betareg_fixed/reading": (
        "reading_skills",
        "accuracy ~ dys * iq",
        {"precision": "~ dys + iq"},
        lambda f: f.assign(dys=np.where(f["dyslexia"] == "yes", 1, -1)),
    ),
}


def oracle_of(shared_data, name):
    """What R found, and the same model and data for us."""
    (source, key), (file, formula, options, change) = name.split("/"), ORACLES[name]
    oracle = json.loads((ORACLE_FOLDER / f"{source}.json").read_text())[key]
    frame = tw.read_table(shared_data / "proportions" / f"{file}.csv")
    return oracle, tw.Proportion(formula, "beta", **options), change(frame) if change else frame


@pytest.mark.slow
@pytest.mark.parametrize("name", ORACLES)
def test_beta_agrees_with_maximum_likelihood(shared_data, name):
    oracle, model, frame = oracle_of(shared_data, name)
    fit = tw.fit(model, frame, seed=1)
    assert fit.reliable
    ours = fit.coefficients()
    parts = {
        "mean": ~ours["quantity"].str.match("zero: |precision: "),
        "zero": ours["quantity"].str.match("zero: "),
    }
    if model.precision:
        parts["log_phi" if "log_phi" in oracle else "precision"] = ours["quantity"].str.match("precision: ")
    for part, rows in parts.items():
        if theirs := oracle.get(part):
            estimate, se, mine = np.array(theirs["estimate"]), np.array(theirs["se"]), ours[rows]
            assert ((mine["lower"] < estimate) & (estimate < mine["upper"])).all()
            if len(frame) >= 400:
                assert (np.abs(mine["estimate"] - estimate) < se / 2).all()


@pytest.mark.parametrize("name", [name for name in ORACLES if name.startswith("glmmtmb")])
def test_marginal_likelihoods_match_the_oracles(shared_data, name):
    oracle, model, frame = oracle_of(shared_data, name)
    parts = {"location": "mean", "precision": "log_phi", "zero": "zero"}
    draws = {
        f"{ours}_coefficients": oracle[theirs]["estimate"] for ours, theirs in parts.items() if oracle[theirs]
    }
    draws["location_group0_factor"] = [[oracle["group_sd"]]]
    factor = model.formula.rpartition("| ")[2].rstrip(")")
    grid, rule = marginal_at(model, frame, factor, draws)
    assert grid.sum() == pytest.approx(oracle["loglik_exact_at_estimate"], abs=1e-6)
    assert rule.sum() == pytest.approx(oracle["loglik_exact_at_estimate"], abs=1e-3)
