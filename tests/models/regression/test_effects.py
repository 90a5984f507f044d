"""Effects, contrasts, means, curves and the headline, against closed forms and simulated truth."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import tailwright as tw
from tailwright.models.regression.curves import clear_signs

pytestmark = pytest.mark.slow
NUMBERS = ["estimate", "lower", "upper"]


def assert_matches_emmeans(table, *rows):
    """Each row is the estimate, standard error and lower 95% limit that emmeans 2.0.3 gives for the same `lm`."""
    estimates, errors, lower = np.transpose(rows)
    reach = estimates - lower
    # From 1,000 draws, a median has an error of 0.04 SD, and a 2.5% point of 0.085.
    assert (np.abs(table["estimate"] - estimates) < 0.2 * errors).all()
    assert (np.abs(table["lower"] - (estimates - reach)) < 0.4 * errors).all()
    assert (np.abs(table["upper"] - (estimates + reach)) < 0.4 * errors).all()


def test_contrasts_within_an_interaction_of_factors_with_unequal_cells(shared_data):
    owls = pd.read_csv(shared_data / "regression/owls.csv")
    model = tw.Regression("SiblingNegotiation ~ FoodTreatment * SexParent + ArrivalTime", "normal")
    fit = tw.fit(model, owls, seed=1)
    within = fit.contrasts("FoodTreatment", by="SexParent")
    assert list(within["SexParent"]) == ["Female", "Male"]
    assert_matches_emmeans(within, (-2.6230, 0.8018, -4.1978), (-3.5573, 0.6715, -4.8762))
    equal, by_rows = (fit.means("FoodTreatment", weights=weights) for weights in ("equal", "rows"))
    assert_matches_emmeans(equal, (8.0438, 0.3606, 7.3357), (4.9537, 0.3788, 4.2097))
    assert_matches_emmeans(by_rows, (8.1862, 0.3513, 7.4962), (5.0110, 0.3764, 4.2718))


def test_contrasts_and_slopes_within_an_interaction_with_a_number(shared_data):
    pupils = pd.read_csv(shared_data / "proportions/reading_skills.csv")
    fit = tw.fit(tw.Regression("accuracy ~ dyslexia * iq", "normal"), pupils, seed=1)
    contrasts, slopes = fit.contrasts("dyslexia", at={"iq": [-1, 1]}), fit.effects(by="dyslexia")
    assert_matches_emmeans(contrasts, (-0.20407, 0.04867, -0.30242), (-0.34629, 0.05643, -0.46034))
    assert_matches_emmeans(slopes, (0.05653, 0.02470, 0.00661), (-0.01458, 0.02785, -0.07087))
    assert "where dyslexia is no" in fit.answer and "where dyslexia is yes" in fit.answer
    [axes] = fit.plot().axes
    assert [text.get_text() for text in axes.get_legend().texts] == ["no", "yes"]


def test_marginal_means_of_counts(shared_data):
    oracle = json.loads((shared_data / "oracles/regression.json").read_text())["salamanders"]
    table = tw.read_table(shared_data / "regression/salamanders.csv")
    fit = tw.fit(tw.Regression(oracle["formula"], "negative_binomial"), table, seed=1)
    for row in fit.means("mined", scale="link").itertuples():
        assert (
            abs(row.estimate - oracle["marginal_means_log"][row.mined]) < 0.5 * (row.upper - row.lower) / 3.92
        )
    draws = fit.draws()[:: len(fit.draws()) // 1000]
    new, typical = (fit.means("mined", groups=own, draws=True) for own in ("new", "typical"))
    np.testing.assert_allclose(new["no"] / typical["no"], np.exp(draws["sd(Intercept | site)"] ** 2 / 2))
    np.testing.assert_allclose(
        fit.contrasts("mined", kind="ratio", draws=True).iloc[:, 0], np.exp(draws["mined[yes]"])
    )


@pytest.fixture(scope="module")
def plots():
    """Simulated plots whose slopes differ far more than their mean does from 0."""
    rng, plot, t = np.random.default_rng(0), np.repeat(np.arange(15), 8), np.tile(np.arange(8), 15)
    slopes = 0.03 + 0.15 * stats.norm.ppf((np.arange(15) + 0.5) / 15)
    logits = rng.normal(-1, 0.5, 15)[plot] + slopes[plot] * (t - 3.5) + rng.normal(0, 0.15, 120)
    frame = pd.DataFrame({"plot": plot, "year": 2010 + t, "cover": special.expit(logits)})
    return tw.fit(tw.Proportion("cover ~ year + (1 + year | plot)"), frame, seed=1)


def test_the_headline_is_for_the_population_and_says_so(plots):
    [new], [fitted] = (plots.effects(groups=own).itertuples() for own in ("new", "fitted"))
    assert new.lower < 0 < new.upper and new.upper - new.lower > 3 * (fitted.upper - fitted.lower)
    assert "over the population (new groups of plot)" in plots.answer
    # Its sign is the population slope's, so it raises a false alarm only when the coefficient's interval does.
    slope = plots.draws()["year"][:: len(plots.draws()) // 1000]
    assert np.array_equal(np.sign(plots.effects(draws=True).iloc[:, 0]), np.sign(slope))
    each = plots.effects(by="plot")
    assert len(each) == 15 and stats.spearmanr(each["plot"], each["estimate"]).statistic > 0.9


def test_the_population_mean_is_that_of_new_observations_in_new_groups(plots):
    new = pd.DataFrame({"year": np.tile(2010 + np.arange(8), 50), "plot": 100 + np.arange(400)})
    simulated = plots.predict_draws(new, observation=True)
    assert simulated.shape[1] == 400
    assert plots.means(draws=True).to_numpy().mean() == pytest.approx(simulated.to_numpy().mean(), abs=0.003)


def test_uncentred_years_are_explained_and_flatten_no_plot(plots):
    assert any("year = 0, far outside the data" in note and "center(year)" in note for note in plots.notes)
    assert max(map(abs, plots.plot("forest").axes[1].get_xlim())) < 1


def test_arviz_gets_the_groups_under_their_labels(plots):
    posterior = plots.to_arviz(log_likelihood=False, posterior_predictive=False)["posterior"]
    assert list(posterior["year | plot"]["plot"]) == [str(number) for number in range(15)]
    ours = plots.groups().query("quantity == 'year'")["estimate"]
    np.testing.assert_allclose(posterior["year | plot"].median(("chain", "draw")), ours)


@pytest.fixture(scope="module")
def lead():
    rng, dates = np.random.default_rng(0), pd.date_range("2015-01-01", periods=120, freq="MS")
    years, flow, site = np.arange(120) / 12, rng.lognormal(3, 1, 120), rng.choice(["pre", "post"], 120)
    logs = 2 - 0.1 * years + 0.5 * np.log(flow) + 0.4 * np.cos(2 * np.pi * years) - 0.7 * (site == "post")
    frame = pd.DataFrame({"date": dates, "flow": flow, "filter": site, "lead": rng.lognormal(logs, 0.1)})
    model = tw.Regression("log(lead) ~ date + season(date) + log(flow) + filter", "normal")
    return frame, tw.fit(model, frame, seed=1)


def test_a_logged_response_is_answered_in_per_cent_and_in_its_own_units(lead):
    frame, fit = lead
    effects = fit.effects().set_index("term")
    assert list(effects["contrast"]) == ["per year", "per doubling", "post − pre"]
    truth = 100 * np.expm1([-0.1, 0.5 * np.log(2), -0.7])
    assert (np.abs(effects["percent"] - truth) < effects["percent_upper"] - effects["percent_lower"]).all()
    assert f"falls by {-effects.loc['date', 'percent']:.1f}" in fit.answer and "% a year" in fit.answer
    assert fit.mean()[0] == pytest.approx(stats.gmean(frame["lead"]), rel=0.01)
    means = fit.means("filter", draws=True)
    np.testing.assert_allclose(fit.contrasts("filter", draws=True).iloc[:, 0], means["post"] - means["pre"])
    [decade] = fit.contrasts(
        "date", at={"date": ["2015-01-01", "2025-01-01"]}, kind="ratio", margin=0.5
    ).itertuples()
    assert decade.contrast == "2025-01-01 / 2015-01-01" and decade.estimate == pytest.approx(
        np.exp(-1), rel=0.15
    )
    assert decade.p_below_margin == decade.p_negative == 1
    assert len(fit.plot().axes) == 3


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit: fit.effects(by="flwo"), "Did you mean 'flow'"),
        (lambda fit: fit.means(at={"filter": "pots"}), "no level 'pots'"),
        (lambda fit: fit.means(at={"flow": []}), "at least one value"),
        (lambda fit: fit.means(at={"flow": -1}), "not a finite number"),
        (lambda fit: fit.means(at={"flow": np.arange(1, 2000)}), "limit is 1,000"),
        (lambda fit: fit.contrasts("flow"), "no levels to compare"),
        (lambda fit: fit.contrasts("filter", by="filter"), "cannot be by it too"),
        (lambda fit: fit.contrasts("filter", kind="odds"), "kind must be"),
        (lambda fit: fit.effects(kind="ratio", scale="link"), "no ratio"),
        (lambda fit: fit.effects(groups="all"), "groups must be"),
        (lambda fit: fit.curve("filter"), "no curve"),
        (lambda fit: fit.more_samples(0.5), "above 1"),
        (lambda fit: fit.more_samples(more="groups"), "no groups"),
    ],
)
def test_mistaken_questions_get_a_message(lead, ask, message):
    with pytest.raises(ValueError, match=message):
        ask(lead[1])


def test_four_times_the_rows_halve_a_regressions_intervals(lead):
    plan = lead[1].more_samples(4, simulations=4, margin=-9.5, workers=1).set_index(["times", "quantity"])
    assert list(plan.loc[4.0, "width"] / plan.loc[1.0, "width"]) == pytest.approx([0.5] * 3, rel=0.2)
    assert (
        plan.loc[(4.0, "date: per year"), "p_clear"] < 0.9 < plan.loc[(4.0, "flow: per doubling"), "p_clear"]
    )


def test_a_curve_is_answered_by_where_it_rises_and_falls():
    x = np.linspace(0, 10, 200)
    frame = pd.DataFrame({"x": x, "y": np.random.default_rng(0).normal(-((x - 4) ** 2), 1)})
    fit = tw.fit(tw.Regression("y ~ poly(x, 2)", "normal"), frame, seed=1)
    curve = fit.curve("x", at={"x": [0, 2, 7, 10]})
    assert list(curve["direction"]) == ["rises", "rises", "falls", "falls"]
    np.testing.assert_allclose(curve["slope"], -2 * (curve["x"] - 4), atol=0.35)
    np.testing.assert_allclose(curve["estimate"], -((curve["x"] - 4) ** 2), atol=0.7)
    assert "rises while x is 0 to " in fit.answer and "then falls while x is 4" in fit.answer


@given(st.integers(0, 1000))
def test_the_signs_given_along_a_curve_are_right_together(seed):
    rng = np.random.default_rng(seed)
    slopes = rng.normal(rng.normal(0, 3, (30, 1)), 1, (30, 1000))
    signs = clear_signs(slopes, 0.95)
    assert (np.sign(slopes[signs != 0]) == signs[signs != 0, None]).all(axis=0).mean() >= 0.975
    assert signs[np.abs(slopes.mean(axis=1)) > 5].all()


def test_a_combination_of_levels_with_no_rows_gets_no_number():
    frame = tw.examples.plant_cover(6, 20, seed=1).assign(soil=["clay", "peat", "sand"] * 40)
    frame = frame.assign(side=["east"] * 60 + ["west"] * 60).query("soil != 'sand' or side == 'east'")
    fit = tw.fit(tw.Proportion("cover ~ soil * side", "beta"), frame, seed=1)
    means = fit.means(["soil", "side"])
    assert list(means["estimate"].isna()) == [False] * 5 + [True] and "no rows" in means["note"].iloc[-1]
    overall, east = fit.contrasts("soil").iloc[1], fit.contrasts("soil", at={"side": "east"}).iloc[1]
    assert list(overall[NUMBERS]) == pytest.approx(list(east[NUMBERS])) and "leaves out" in overall["note"]
    assert "nan" not in repr(fit) and fit.plot().axes
