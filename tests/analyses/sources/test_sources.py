import itertools
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge

import tailwright as tw
from tailwright.analyses.sources import glm
from tailwright.analyses.sources.estimate import slope
from tailwright.analyses.sources.shuffles import Shuffler, _tilted, make_shuffler, resample
from tailwright.cli import main
from tailwright.fitting import workers

GIVEN = ["born", "sex", "village"]
QUICK = {"learner": "splines", "source_learner": "linear", "repeats": 1}
survey = tw.examples.recall_survey


def compare(data, outcome="fluency", given=GIVEN, **options):
    return tw.compare_sources(data, outcome, "source", given, **QUICK | {"seed": 1} | options)


def estimates(result, **options):
    return result.summary(**options).set_index("quantity")


def design_of(data):
    terms = [data["source"] == "indirect", (data["born"] - 1950) / 20, data["sex"] == "m"]
    return np.column_stack([*terms, pd.get_dummies(data["village"])]).astype(float)


@pytest.fixture(scope="module")
def data():
    return survey(600, shift=0.4, confounding=2)


@pytest.fixture(scope="module")
def result(data):
    return tw.compare_sources(data, "fluency", "source", GIVEN, shuffles=199, bootstraps=199, seed=1)


# The difference


@pytest.mark.parametrize(
    ("kind", "column"), [("continuous", "fluency"), ("count", "languages"), ("binary", "bilingual")]
)
def test_a_known_shift_is_recovered_under_confounding(kind, column):
    table = survey(4000, shift=0.15, confounding=2, village_confounding=0.7, outcome=kind)
    found = compare(table, column)
    assert found.survey.kind == kind
    assert abs(found.difference - 0.15) < 3.5 * found.standard_error
    assert estimates(found).loc["unadjusted_difference", "lower"] > 0.15 + 3.5 * found.standard_error


def test_the_difference_is_the_formula_applied_to_the_cross_fitted_predictions(data):
    found = compare(data)
    u = (data["source"] == "indirect") - found.predictions()["chance"]
    v = data["fluency"] - found.predictions()["expected"]
    assert found.difference == pytest.approx(u @ v / (u @ u))
    error = np.sqrt((u**2 * (v - found.difference * u) ** 2).sum()) / (u @ u)
    assert found.standard_error == pytest.approx(error, rel=0.005)
    assert found.p_value == pytest.approx(2 * stats.norm.sf(abs(found.difference) / error), abs=1e-3)


def test_no_row_is_predicted_by_a_model_that_saw_it(data):
    noise = data.assign(fluency=np.random.default_rng(0).normal(size=len(data)))
    memoriser = RandomForestRegressor(5, bootstrap=False)
    expected = compare(noise, learner=memoriser).predictions()["expected"]
    assert abs(np.corrcoef(expected, noise["fluency"])[0, 1]) < 0.15


@pytest.mark.slow
def test_null_statistics_are_standard_normal_when_an_abrupt_interaction_confounds():
    def statistics(seed):
        table, rng = survey(seed=seed), np.random.default_rng([seed, 1])
        group = (table["born"] > 1943) == (table["sex"] == "f")
        table["source"] = 1 * (rng.random(400) < 0.25 + 0.5 * group)
        table["fluency"] += group
        tests = compare(table, source_learner="splines").tests().set_index("test")["statistic"]
        return tests["difference"], tests["regression_difference"]

    ours, regression = np.array([statistics(seed) for seed in range(40)]).T
    assert abs(ours.mean()) < 3.5 / np.sqrt(40)
    assert 0.6 < ours.std() < 1.4
    assert regression.mean() > 3


def test_cancelling_differences_are_found_and_a_constant_shift_is_not_one():
    tilted = compare(survey(1500, tilt=0.6, confounding=0))
    assert abs(tilted.difference) < 3.5 * tilted.standard_error
    assert tilted.cancelling.p_value < 0.001
    assert tilted.cancelling.covariate == "born"
    assert "The difference varies" in tilted.verdict
    shifted = [compare(survey(shift=1, seed=seed)).cancelling.p_value for seed in range(12)]
    assert sum(p < 0.05 for p in shifted) <= 3


def test_equivalence_follows_the_90_per_cent_interval(data):
    _, lower, upper = estimates(compare(data), level=0.9).loc["difference"]
    assert compare(data).equivalence is None
    for margin, verdict in (
        (upper * 1.01, "equivalent"),
        (upper * 0.99, "undecided"),
        (lower * 0.99, "different"),
    ):
        found = compare(data, margin=margin)
        assert found.equivalence == verdict
        assert (found.tests().set_index("test").loc["equivalence", "p_value"] < 0.05) == (
            verdict == "equivalent"
        )


def test_copies_of_rows_add_no_precision_when_clustered(data):
    copied = pd.concat([data.assign(person=data.index)] * 4, ignore_index=True)
    clustered, once = compare(copied, cluster="person", learner="linear"), compare(data, learner="linear")
    assert clustered.standard_error == pytest.approx(once.standard_error, rel=0.1)
    # Rows that are nearly copies pass for new evidence, unless they are clustered.
    near = copied.assign(fluency=copied["fluency"] + np.random.default_rng(0).normal(0, 1e-3, len(copied)))
    assert compare(near, learner="linear").standard_error < 0.6 * once.standard_error


def test_a_cluster_that_is_also_a_covariate_is_still_adjusted_for():
    found = compare(survey(2000, village_confounding=1.5, villages=40), cluster="village")
    assert abs(found.difference) < 3.5 * found.standard_error < 0.25


def test_the_slope_matches_the_sandwich_formula_with_equal_clusters():
    rng = np.random.default_rng(0)
    u, v, cluster = np.tile([-1.0, 1.0], 30), rng.normal(size=60), np.repeat(np.arange(10), 6)
    means = (u * v).reshape(10, 6).mean(axis=1)
    found, reference = slope(u, v, cluster), stats.ttest_1samp(means, 0)
    assert found.p_value == pytest.approx(reference.pvalue)
    assert found.interval() == pytest.approx(tuple(reference.confidence_interval()))


def test_overlap_matches_the_truth_and_poor_overlap_is_reported():
    table = survey(3000, confounding=5)
    chance, share = table["true_chance"], table["true_chance"].mean()
    found = compare(table)
    assert found.overlap.shared == pytest.approx(
        np.minimum(chance / share, (1 - chance) / (1 - share)).mean(), abs=0.04
    )
    assert "Overlap is poor" in found.notes[0]
    assert not any("poor" in note for note in compare(survey(3000, confounding=0.5)).notes)
    apart = compare(survey(3000, confounding=16))
    assert not apart.reliable
    assert apart.answer.startswith("No answer")


def test_a_rare_outcome_is_not_reliable(data):
    found = compare(data.assign(fluency=1 * (data.index < 4)), shuffles=39, bootstraps=39, scale="logit")
    assert "rarer outcomes" in found.verdict
    assert np.isfinite(estimates(found, unchecked=True).loc["bias"]).all()


# Regression and learners


def test_the_linear_adjustment_is_least_squares_with_robust_errors(data, result):
    design = design_of(data)
    coefficients = np.linalg.lstsq(design, data["fluency"])[0]
    influence = np.linalg.pinv(design)[0] * (data["fluency"] - design @ coefficients)
    error = np.sqrt(influence @ influence * len(data) / (len(data) - design.shape[1]))
    assert result.classical["regression_difference"].value == pytest.approx(coefficients[0], abs=1e-6)
    assert result.classical["regression_difference"].error == pytest.approx(error, rel=0.005)


@pytest.mark.parametrize(
    ("kind", "column", "name"),
    [
        ("binary", "bilingual", "regression_log_odds_ratio"),
        ("count", "languages", "regression_log_rate_ratio"),
    ],
)
def test_the_ratios_are_maximum_likelihood(kind, column, name):
    table = survey(1000, shift=0.1, outcome=kind)
    design, coefficients = design_of(table), np.zeros(23)
    for _ in range(30):
        odds = np.exp(design @ coefficients)
        mean, variance = (odds / (1 + odds), odds / (1 + odds) ** 2) if kind == "binary" else (odds, odds)
        bread = np.linalg.inv(design.T * variance @ design)
        coefficients += bread @ design.T @ (table[column] - mean)
    influence = (bread @ design.T)[0] * (table[column] - mean)
    found = compare(table, column).classical[name]
    assert found.value == pytest.approx(coefficients[0], abs=1e-4)
    assert found.error == pytest.approx(np.sqrt(influence @ influence * 1000 / 977), rel=0.005)


@given(st.integers(0, 10**6), st.integers(1, 12), st.floats(0.05, 20))
@settings(max_examples=15)
def test_the_absorbed_factor_gives_scikit_learns_penalised_fits(seed, levels, penalty):
    rng = np.random.default_rng(seed)
    design = glm.FactorDesign(
        rng.normal(size=(80, 3)), np.zeros(3, dtype=int), rng.integers(0, levels, 80), levels
    )
    matrix = np.column_stack([design.dense, np.eye(levels)[design.codes]]) / np.sqrt(penalty)
    target = 1.0 * (rng.normal(size=80) < design.dense[:, 0])
    logistic = LogisticRegression(fit_intercept=False, solver="newton-cholesky", tol=1e-10)
    for link, peer in (("identity", Ridge(fit_intercept=False)), ("logit", logistic)):
        found = glm.fit(design, target, link, np.full(3 + levels, penalty), tolerance=1e-12)
        assert found == pytest.approx(peer.fit(matrix, target).coef_.ravel() / np.sqrt(penalty), abs=1e-4)


def test_trees_are_chosen_when_only_they_can_fit():
    table = survey(1500, noise=0.2, villages=8)
    table["fluency"] += 2 * (table["village"] < "V5") * np.sign(table["born"] - 1950)
    tried = compare(table, learner="auto").learners().query("predicts == 'fluency'")
    assert {name.split()[0] for name in tried["learner"]} == {"linear", "gradient", "random"}
    assert tried.loc[tried["chosen"], "loss"].item() == tried["loss"].min() < 0.2 * tried["loss"].max()


@pytest.mark.parametrize("learner", ["linear", "forest", "boosting", LinearRegression()])
def test_every_learner_is_blind_to_the_outcomes_units(data, learner):
    plain, moved = (
        compare(data.assign(fluency=a + b * data["fluency"]), learner=learner) for a, b in ((0, 1), (1e9, 64))
    )
    assert abs(plain.difference - 0.4) < 3.5 * plain.standard_error
    assert moved.difference / 64 == pytest.approx(plain.difference, abs=0.002)


@pytest.mark.slow
def test_thousands_of_labels_are_not_expanded():
    table = survey(9000, villages=3000, shift=0.3).assign(
        interviewer=lambda t: (t.index % 900).astype(str) + "x"
    )
    found = compare(table, given=[*GIVEN, "interviewer"], learner="linear")
    assert found.two_models.features.linear.dense.shape[1] < 400
    assert abs(found.difference - 0.3) < 3.5 * found.standard_error
    assert any("commonest 298 labels of 'interviewer'" in note for note in found.notes)


# A model for each source


def test_the_two_models_are_least_squares_in_each_source(data):
    found = compare(data, learner=LinearRegression(), shuffles=0, bootstraps=0)
    design = design_of(data)[:, 1:]
    direct, indirect = (
        design @ np.linalg.lstsq(design[rows], data["fluency"][rows])[0]
        for rows in (data["source"] == "direct", data["source"] == "indirect")
    )
    assert found.two_models.bias == pytest.approx((indirect - direct).mean())
    assert found.two_models.cumulative_error == pytest.approx(np.abs(indirect - direct).mean())
    curves = found.two_models.curves("Sex")
    assert list(curves["value"]) == ["f", "m"]
    assert list(curves["first"]) == pytest.approx(list(pd.Series(direct).groupby(data["sex"]).mean()))
    assert list(curves["difference"]) == pytest.approx(list(curves["second"] - curves["first"]))


def test_a_grid_counts_each_combination_once_and_brings_along_what_it_fixes(data):
    table = data.assign(height=data["village"].str[1:].astype(int) ** 2)
    columns = [*GIVEN, "height"]
    models = compare(table, given=columns, over=GIVEN, learner=LinearRegression(), bootstraps=0).two_models
    grid = pd.DataFrame(itertools.product(*(table[name].unique() for name in GIVEN)), columns=GIVEN)
    design, places = design_of(data)[:, 1:], design_of(grid.assign(source=""))[:, 1:]
    direct, indirect = (
        places @ np.linalg.lstsq(design[rows], data["fluency"][rows])[0]
        for rows in (data["source"] == "direct", data["source"] == "indirect")
    )
    assert models.cumulative_error == pytest.approx(np.abs(indirect - direct).mean())
    with pytest.raises(tw.DataError, match="'sex' has no value on the grid"):
        compare(table, given=columns, over=["born", "village"])


def test_the_logit_scale_and_a_learner_for_each_source():
    table = survey(outcome="binary", shift=0.15)
    learners = {"direct": DummyClassifier(), "indirect": DummyRegressor(strategy="constant", constant=0.9)}
    share = table.loc[table["source"] == "direct", "bilingual"].mean()
    found = compare(table, "bilingual", learner=learners, scale="logit")
    assert found.two_models.bias == pytest.approx(np.log(9) - np.log(share / (1 - share)))


def test_the_bootstrap_of_a_difference_in_means_is_welchs_interval(data):
    found = compare(data, learner=DummyRegressor(), shuffles=0, bootstraps=600)
    direct, indirect = (rows["fluency"] for _, rows in data.groupby("source"))
    welch = stats.ttest_ind(indirect, direct, equal_var=False).confidence_interval()
    interval = estimates(found).loc["bias", ["lower", "upper"]]
    assert list(interval) == pytest.approx(list(welch), abs=0.1 * (welch.high - welch.low))


def test_a_shift_is_outside_the_shuffles_and_the_bands_hold_what_they_say(result):
    models = result.two_models
    assert models.p_values()["bias"] == 1 / 200
    assert len(models.null()) == len(models.bootstrap()) == 199
    curves = models.curves("born")
    null = models._null[:, 2:][:, models._points.curves["born"][0]]
    pointwise, whole = (
        (null >= curves[f"{band}lower"].to_numpy()) & (null <= curves[f"{band}upper"].to_numpy())
        for band in ("", "simultaneous_")
    )
    assert pointwise.mean() == pytest.approx(0.95, abs=0.01)
    assert whole.all(axis=1).mean() == pytest.approx(0.95, abs=0.015)
    assert pointwise.all(axis=1).mean() < 0.9


def test_only_the_plain_shuffle_mistakes_confounding_for_bias():
    table, options = survey(800, confounding=3), {"learner": DummyRegressor(), "shuffles": 199}
    plain, conditional = (
        compare(table, shuffle=kind, **options).two_models for kind in ("plain", "conditional")
    )
    assert plain.p_values()["bias"] == 1 / 200
    assert abs(conditional.bias - conditional.null()["bias"].mean()) < 3.5 * conditional.null()["bias"].std()


def test_conditional_shuffles_have_the_exact_distribution():
    logits, strata = np.array([-2.0, 0, 1, 3, 0.5, -1]), np.array([0, 0, 0, 0, 1, 1])
    labels, rng = np.array([1, 1, 0, 0, 1, 0]), np.random.default_rng(0)
    shuffler = Shuffler(np.arange(6), labels, strata, _tilted(logits, strata, labels))
    draws = [tuple(shuffler.draw(rng)) for _ in range(4000)]
    allowed = [
        each for each in itertools.product((0, 1), repeat=6) if sum(each[:4]) == 2 and sum(each[4:]) == 1
    ]
    odds = np.exp(np.array(allowed) @ logits)
    assert stats.chisquare([draws.count(each) for each in allowed], 4000 * odds / odds.sum()).pvalue > 1e-4


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({}, "all"),
        ({"shuffle": "plain"}, "all"),
        ({"blocks": "village"}, "village"),
        ({"cluster": "village"}, "village"),
    ],
)
def test_shuffles_keep_their_totals(data, options, kept):
    found = compare(data, **options)
    table = data.assign(all=0).iloc[found.survey.positions]
    labels = make_shuffler(found.survey, found.settings.shuffle, found.gcm.chance, 6).draw(
        np.random.default_rng(0)
    )
    moved = pd.Series(labels - found.survey.source.values, table.index)
    assert moved.abs().sum() > 50
    assert not moved.groupby(table[kept]).sum().any()


def test_clusters_with_one_source_are_shuffled_and_resampled_whole(data):
    found = compare(data.assign(family=data["source"] + (data.index % 40).astype(str)), cluster="family")
    units, rng = found.survey.units, np.random.default_rng(0)
    labels = make_shuffler(found.survey, "conditional", found.gcm.chance, 6).draw(rng)
    assert (labels != found.survey.source.values).any()
    assert pd.Series(labels).groupby(units).nunique().max() == 1
    times = np.bincount(resample(found.survey, rng), minlength=len(data))
    assert times.max() > 1
    assert pd.Series(times).groupby(units).nunique().max() == 1


def test_the_default_call_prints_without_shuffling(data):
    found = compare(data)
    assert "bias" not in repr(found) + found._repr_html_()
    assert not {"_predictions", "_null", "_bootstrap"} & set(vars(found.two_models))


# One seed, one result


def test_the_order_of_rows_and_covariates_does_not_matter(data, result):
    again = tw.compare_sources(
        data.sample(frac=1, random_state=0),
        "fluency",
        "source",
        GIVEN[::-1],
        shuffles=199,
        bootstraps=199,
        seed=1,
    )
    pd.testing.assert_frame_equal(again.summary(), result.summary(), check_exact=True)
    pd.testing.assert_frame_equal(again.tests(), result.tests(), check_exact=True)
    pd.testing.assert_frame_equal(again.predictions().sort_index(), result.predictions())


def test_workers_share_the_refits_and_change_nothing(data, monkeypatch, capsys):
    alone = compare(data, learner="boosting", shuffles=60, workers=1).two_models.null()
    monkeypatch.setattr(workers, "MIN_SECONDS_TO_SHARE", 1e-9)
    shared = compare(data, learner="boosting", shuffles=60, workers=2, progress=True).two_models.null()
    pd.testing.assert_frame_equal(alone, shared, check_exact=True)
    assert "Shuffling" in capsys.readouterr().err


# Input


def test_gaps_are_left_out_with_a_note_and_rows_keep_their_labels(data):
    table = data.set_axis(data.index + 1000).assign(fluency=lambda t: t["fluency"].mask(t.index == 1003))
    table.loc[1007, "village"] = None
    found = compare(table)
    assert found.difference == compare(table.dropna()).difference
    assert "2 of 600 rows were left out for missing fluency and village: rows 1003, 1007." in found.notes
    assert "These data are simulated." in found.notes
    assert list(found.predictions().index) == list(table.dropna().index)


def test_gaps_are_named_by_the_files_lines_whatever_becomes_of_their_columns(data, tmp_path):
    table = data.assign(born=data["born"].mask(data.index == 3) + 0.5)[["born", "source", "fluency"]]
    table.assign(fluency=table["fluency"] > 2).to_csv(tmp_path / "s.csv", index=False)
    found = compare(tw.read_table(tmp_path / "s.csv"), given=["born"], blocks="factor(born)")
    assert any("missing born: line 5 of s.csv" in note for note in found.notes)


def test_other_spellings_of_a_table_give_the_same_result():
    table = survey(outcome="binary", villages=9)
    reference = compare(table, "bilingual").difference
    days = pd.to_datetime(table["born"], unit="D")
    for changed in (
        {"bilingual": table["bilingual"].map({0: "no", 1: "yes"})},
        {"bilingual": table["bilingual"] == 1, "source": table["source"] == "indirect"},
        {"born": table["born"].astype("Int64"), "source": table["source"].map({"direct": 2, "indirect": 10})},
        {"born": days.dt.strftime("%d %B %Y")},
        {"born": days, "sex": table["sex"].astype("category")},
    ):
        assert compare(table.assign(**changed), "bilingual").difference == pytest.approx(reference)
    coded = table.assign(village=table["village"].str[1:].astype(int))
    assert compare(coded, "bilingual", ["born", "sex", "factor(village)"]).difference == reference


def test_the_difference_is_the_second_source_minus_the_first(data):
    renamed = compare(data.replace({"source": {"direct": "self"}}))
    assert renamed.sources == ("indirect", "self")
    assert renamed.difference == pytest.approx(-compare(data).difference, abs=0.03)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(source="direct"), "only one source, 'direct'"),
        (lambda t: t.assign(source=t["source"].mask(t.index == 5, "other")), "3 sources.*row 5"),
        (lambda t: t.assign(source=t["source"].mask(t.index == 5, "Direct")), "letter case.*row 5"),
        (lambda t: t.assign(source=t.index < 4), "4 usable rows"),
        (lambda t: t.assign(fluency=3), "is constant"),
        (lambda t: t.assign(fluency="yes"), "is constant"),
        (lambda t: t.assign(fluency=np.nan), "has no values"),
        (lambda t: t.assign(fluency=t["fluency"].mask(t.index == 9, np.inf)), "row 9"),
        (lambda t: t.assign(born=t["born"].astype(str).mask(t.index == 9, "c. 1930")), "row 9"),
        (lambda t: t.assign(source=t["born"] > 1950), "do not overlap in column 'born'"),
        (lambda t: t.assign(source=t["village"] > "V3"), "do not overlap in column 'village'"),
        (
            lambda t: t.assign(source=(t["born"] > 1950) == (t["sex"] == "f")),
            "do not overlap: the covariates",
        ),
        (lambda t: t.assign(born=1, sex="f", village="V"), "No covariate varies"),
        (lambda t: t.rename(columns={"born": "borne"}), "Did you mean 'borne'"),
        (lambda t: t[:0], "has no values"),
    ],
)
def test_bad_tables_get_a_clear_error(data, change, message):
    with pytest.raises(tw.DataError, match=message):
        compare(change(data), source_learner="splines")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"margin": 0}, "positive number"),
        ({"scale": "logit"}, "outcome of 0 and 1"),
        ({"shuffle": "blocks"}, "needs blocks="),
        ({"shuffle": "random"}, "one of conditional"),
        ({"learner": "xgboost"}, "one of auto"),
        ({"learner": LogisticRegression()}, "is a classifier"),
        ({"learner": {"direct": "linear"}}, "needs the keys"),
        ({"shuffles": 10**9}, "to 100,000"),
        ({"folds": 1}, "from 2"),
        ({"cluster": "sex"}, "at least 5"),
        ({"given": ["born", "fluency"]}, "named twice"),
        ({"given": ["born"] * 101}, "limits are"),
    ],
)
def test_bad_options_get_a_clear_error(data, options, message):
    with pytest.raises(tw.DataError, match=message):
        compare(data, **options)


@given(st.integers(0, 10**6), st.integers(20, 60), st.sampled_from(["normal", "poisson", "standard_cauchy"]))
@settings(max_examples=12)
def test_small_awkward_tables_get_finite_numbers(seed, rows, noise):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"source": np.arange(rows) % 2, "x": rng.standard_cauchy(rows), "flag": np.arange(rows) < 2}
    )
    table = table.assign(label=(np.arange(rows) // 4).astype(str) + "a", y=getattr(rng, noise)(size=rows))
    found = tw.compare_sources(table, "y", "source", ["x", "flag", "label"], repeats=1, seed=seed)
    estimate, lower, upper = estimates(found, unchecked=True).loc["difference"]
    assert lower < estimate < upper
    assert 0 <= found.tests(unchecked=True)["p_value"][0] <= 1


# Reports and the command


def test_the_report_keeps_labels_as_text(data, tmp_path):
    table = data.replace({"source": {"direct": "<b>$a^$", "indirect": "_z"}}).rename(
        columns={"sex": "$\\no$"}
    )
    found = compare(table, given=["$\\no$"], shuffles=39, bootstraps=0, margin=1)
    page = found.report(tmp_path / "report.html").read_text()
    assert "&lt;b&gt;$a^$" in page
    assert "<b>" not in page
    assert page.count("data:image/png") == 4
    assert [text.get_text() for text in found.plot().axes[0].get_legend().get_texts()] == ["<b>$a^$", "_z"]


@pytest.mark.slow
def test_the_command_matches_python_and_never_imports_pymc(data, tmp_path):
    data.to_csv(path := tmp_path / "survey.csv", index=False, sep=";", decimal=",")
    script = (
        "import sys; from tailwright.cli import main, _parser; _parser(); assert 'numpy' not in sys.modules;"
        "assert main(sys.argv[1:]) == 0; assert not {'pymc', 'pytensor', 'arviz'} & set(sys.modules)"
    )
    arguments = "--outcome fluency --source source --given born --given sex --shuffles 39 --bootstraps 0"
    run = subprocess.run(
        [sys.executable, "-c", script, "sources", path, "--out", tmp_path, *arguments.split()],
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    expected = tw.compare_sources(
        data, "fluency", "source", ["born", "sex"], shuffles=39, bootstraps=0, seed=1
    )
    assert expected.answer in run.stdout
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "summary.csv"), expected.summary())
    assert set(pd.read_csv(tmp_path / "curves.csv")["covariate"]) == {"born", "sex"}
    assert (tmp_path / "report.html").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--folds 1", "Give --folds a whole number"),
        ("--shuffle blocks", "needs --blocks to name"),
        ("--block-count 3", "as in --blocks"),
        ("--over born", "no column in --over fixes"),
        ("--cluster sex", "in --given instead"),
    ],
)
def test_the_commands_errors_offer_its_own_flags(data, tmp_path, capsys, arguments, message):
    data.to_csv(path := tmp_path / "s.csv", index=False)
    arguments = f"--outcome fluency --source source --given born sex {arguments}".split()
    assert main(["sources", str(path), *arguments, "--out", str(tmp_path / "out")]) == 2
    assert message in capsys.readouterr().err


def test_the_command_names_the_file_and_line_of_a_third_source(data, tmp_path, capsys):
    data.assign(source=data["source"].mask(data.index == 5, "drect")).to_csv(
        path := tmp_path / "s.csv", index=False
    )
    arguments = [
        "--outcome",
        "fluency",
        "--source",
        "source",
        "--given",
        "born",
        "--out",
        str(tmp_path / "out"),
    ]
    assert main(["sources", str(path), *arguments]) == 2
    assert "line 7 of s.csv" in capsys.readouterr().err


# The study of Daghestan

GRID = ["year_of_birth", "sex", "residence"]
COVARIATES = [*GRID, "mother_tongue", "village_population", "language_population", "elevation"]


@pytest.fixture(scope="module")
def daghestan(shared_data):
    return tw.read_table(shared_data / "sources" / "daghestan.csv")


@pytest.mark.slow
def test_the_authors_settings_give_the_reference_refit(daghestan):
    learners = {
        "direct": GradientBoostingRegressor(max_depth=5, n_estimators=50),
        "indirect": GradientBoostingRegressor(max_depth=2, n_estimators=500),
    }
    itm = compare(daghestan, "itm", COVARIATES, learner=learners, over=GRID, folds=2).two_models
    assert (itm.bias, itm.cumulative_error) == pytest.approx((0.011, 0.206), abs=0.02)
    stumps = GradientBoostingClassifier(max_depth=1, n_estimators=300)
    russian = compare(daghestan, "russian", COVARIATES, learner=stumps, over=GRID, scale="logit", folds=2)
    assert russian.two_models.bias == pytest.approx(-0.560, abs=0.02)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("outcome", "estimate", "error"), [("itm", -0.024, 0.0194), ("russian", -0.008, 0.0102)]
)
def test_the_defaults_give_the_reference_difference(daghestan, outcome, estimate, error):
    found = tw.compare_sources(
        daghestan[daghestan["join_duplicate"] == 0], outcome, "source", COVARIATES, seed=1
    )
    assert found.difference == pytest.approx(estimate, abs=error)
    assert found.standard_error == pytest.approx(error, rel=0.1)


def test_the_difference_that_the_data_allow_is_the_end_of_the_printed_interval():
    found = compare(survey(600))
    assert found.p_value > 0.05
    reach = found.summary().iloc[0][["lower", "upper"]].abs().max()
    assert f"a difference of up to {reach:.3f}" in found.verdict


def test_a_count_of_blocks_is_not_ignored_without_blocks(data):
    with pytest.raises(tw.DataError, match="Name the column"):
        compare(data, block_count=3)
