"""What a regression makes of a table: its checks, its notes and its advice. Nothing is sampled."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tailwright as tw
from tailwright.models.regression.problems import advice
from tailwright.models.regression.recording import as_recorded

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "x": RNG.normal(size=240),
        "site": np.repeat([f"S{i}" for i in range(8)], 30),
        "day": np.tile(np.arange(30), 8),
        "y": RNG.normal(5, 1, 240),
        "k": RNG.poisson(4, 240),
        "n": 20,
    }
)


def case_of(model, frame):
    [case] = model.prepare(frame, [np.arange(len(frame))])
    if isinstance(case, Exception):
        raise case
    return case


def spoilt(column, value):
    return TABLE.assign(**{column: TABLE[column].astype(type(value)).mask(TABLE.index == 4, value)})


@pytest.mark.parametrize(
    ("formula", "options", "frame", "message"),
    [
        ("k ~ x", {"family": "poisson"}, spoilt("k", -1), "negative, which a count cannot be, at row 4"),
        ("k ~ x", {"family": "poisson"}, spoilt("k", 1.5), "not a whole number at row 4.*offset"),
        ("k ~ x", {"family": "poisson"}, TABLE.assign(k=0), "0 in every row"),
        (
            "cbind(k, n - k) ~ x",
            {"family": "binomial"},
            spoilt("k", 21),
            "more successes than trials at row 4",
        ),
        ("k ~ x", {"family": "binomial"}, TABLE, "needs its trials"),
        ("cbind(k, n - k) ~ x", {}, TABLE, 'family="binomial"'),
        ("k / n ~ x", {"family": "beta"}, TABLE, "successes out of trials.*beta_binomial"),
        ("log(y) ~ x", {}, spoilt("y", 0.0), "y is 0, so log.y. has no value, at row 4.*<0.05"),
        ("log(y) ~ x", {}, spoilt("y", -2.0), "not a finite number at row 4"),
        ("y ~ x", {}, spoilt("y", "ND"), "no limit at row 4.*detection_limit"),
        ("y ~ x", {}, spoilt("y", "lost"), "'lost' at row 4.*codes"),
        ("y ~ x", {}, spoilt("y", "9-3"), "runs backward at row 4"),
        ("log(y) ~ x", {}, TABLE.assign(y="<0.5"), r"lie below their limits \(0.5\)"),
        ("y ~ x", {}, TABLE.assign(y=3.0), "1 different value"),
        ("y ~ s(x)", {}, TABLE.assign(x=TABLE.index % 3), "at least 4 different values, and there are 3"),
        ("y ~ s(x, by=day)", {}, TABLE, r"factor\(day\)"),
        ("y ~ season(day)", {}, TABLE, "needs dates, or else a period"),
        ("y ~ x + (1 | site)", {"time": "day"}, TABLE, "overlap in time.*within='site'"),
        ("y ~ x", {"time": "n", "within": "site"}, TABLE, "at least 3 steps"),
        ("y ~ x", {"within": "site"}, TABLE, "needs time="),
        ("y ~ x", {"responses": "site"}, TABLE, "2 to 6 responses, and site has 8"),
        ("y ~ x", {"se": "x"}, TABLE, "x is negative"),
        ("k ~ x", {"family": "poisson", "sigma": "~ x"}, TABLE, "negative_binomial"),
        ("k ~ x", {"family": "beta", "cover_classes": "daubenmire"}, TABLE, "The classes are 0, 1, 2"),
    ],
)
def test_mistakes_name_their_cause(formula, options, frame, message):
    with pytest.raises(tw.DataError, match=message):
        case_of(tw.Regression(formula, **options), frame)


def test_trials_can_be_given_in_three_ways_and_a_measured_ratio_in_one():
    spellings = [("cbind(k, n - k)", None), ("k / n", None), ("k", "n")]
    cases = [case_of(tw.Regression(f"{left} ~ x", "binomial", trials=n), TABLE) for left, n in spellings]
    for case in cases:
        np.testing.assert_array_equal([case.y, case.responses.trials], TABLE.sort_values("x")[["k", "n"]].T)
    assert case_of(tw.Proportion("I(k / n) ~ x"), TABLE).y.max() == TABLE["k"].max() / 20


def test_a_qualifier_column_is_read_as_the_same_censoring_as_signs_are():
    flagged = TABLE.assign(qualifier=np.where(TABLE["y"] < 4, "U", ""), y=TABLE["y"].clip(4))
    signed = TABLE.assign(y=TABLE["y"].astype(str).mask(TABLE["y"] < 4, "<4"))
    first, second = (case_of(tw.Regression("log(y) ~ x"), frame) for frame in (flagged, signed))
    np.testing.assert_allclose(first.ends, second.ends)
    assert f"censoring ({(TABLE['y'] < 4).sum()} of 240 values" in first.problems
    low, high = as_recorded(first, np.log(np.tile([3.0, 6.0], (240, 1))))
    np.testing.assert_allclose(np.exp([low[0], high[-1]]), [[0, 6], [4, 6]])


def test_row_order_changes_no_input_and_dates_count_in_years():
    frame = tw.examples.well_samples(4, 8)
    model = tw.Regression("log(result) ~ date + (1 | well)", time="date", within="well", responses="analyte")
    typed = frame.assign(date=frame["date"].dt.strftime("%Y-%m-%d")).sample(frac=1, random_state=0)
    first, second = case_of(model, frame), case_of(model, typed)
    assert first.inputs.keys() == second.inputs.keys()
    for name, values in first.inputs.items():
        np.testing.assert_allclose(second.inputs[name], values, rtol=1e-6, atol=1e-6, err_msg=name)
    days = (frame["date"] - pd.Timestamp("2018-01-01")).dt.days.to_numpy()[first.rows.positions]
    np.testing.assert_allclose(first.table()["date"], 2018 + days / 365.25, atol=0.003)
    assert len(first.unmeasured.rows.positions) == frame["result"].isna().sum()


@pytest.mark.parametrize(
    ("site", "bounds"),
    [
        ("S3", {"site[S3]": "upper"}),
        ("S0", {"Intercept": "upper"} | {f"site[S{i}]": "lower" for i in range(1, 8)}),
    ],
)
def test_a_level_that_is_all_censored_or_all_zero_gets_a_bound(site, bounds):
    frame = TABLE.assign(
        y=TABLE["y"].astype(str).mask(TABLE["site"] == site, "<2"), k=TABLE["k"] * (TABLE["site"] != site)
    )
    assert case_of(tw.Regression("y ~ x + site"), frame).bounds == bounds
    assert case_of(tw.Regression("k ~ x + site", "poisson"), frame).bounds == bounds
    assert case_of(tw.Regression("y ~ x"), frame).bounds == {}


def test_an_empty_cell_is_named_and_its_coefficient_left_out():
    frame = tw.read_table(Path(__file__).with_name("empty_cell.csv"))
    case = case_of(tw.Proportion("cover ~ severity * month"), frame)
    assert "severity high × month sep has no rows" in " ".join(case.notes)
    assert len(case.predictors["location"].names) == len(frame[["severity", "month"]].drop_duplicates())


def test_five_zeros_get_one_parameter_unless_they_ask_for_a_term():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(453, 8)), columns=list("abcdefgh")).assign(
        cover=rng.beta(2, 4, 453)
    )
    model = tw.Proportion("cover ~ a + b + c + d + e + f + g + h + soil")
    frame.loc[:4, "cover"] = 0
    scattered = case_of(model, frame.assign(soil=rng.choice(["clay", "sand"], 453)))
    assert scattered.predictors["zero"].names == ["Intercept"]
    assert "5 zeros cannot bear the whole formula" in " ".join(scattered.notes)
    together = case_of(model, frame.assign(soil=np.where(frame.index < 8, "sand", "clay")))
    assert together.predictors["zero"].names == ["Intercept", "soil[sand]"]


def test_a_groups_own_predictor_has_one_gap_for_the_group():
    depth = (
        (TABLE.index // 30).to_series(index=TABLE.index).mask((TABLE["site"] == "S2") | (TABLE.index == 0))
    )
    case = case_of(tw.Regression("y ~ depth + x + (1 | site)", missing="model"), TABLE.assign(depth=depth))
    [gaps] = case.gaps
    assert (len(gaps.rows), set(gaps.unknown), len(case.y)) == (30, {0}, 240)
    dropped = case_of(tw.Regression("y ~ depth + x + (1 | site)"), TABLE.assign(depth=depth))
    assert len(dropped.y) == 209 and 'missing="model" would keep' in " ".join(dropped.notes)


WANDERING = TABLE["y"].groupby(TABLE["site"]).transform(lambda own: own.ewm(alpha=0.3).mean())


@pytest.mark.parametrize(
    ("model", "frame", "option"),
    [
        (tw.Regression("y ~ x", "normal"), spoilt("y", 40.0), 'family="student_t"'),
        (tw.Regression("y ~ x + (1 | site)"), TABLE.assign(y=WANDERING), "time='day' and within='site'"),
        (
            tw.Regression("y ~ x"),
            TABLE.assign(y=TABLE["y"] + TABLE.index // 30 % 2 * 2).drop(columns="day"),
            "(1 | site)",
        ),
        (tw.Regression("y ~ x"), TABLE.assign(y=TABLE["y"].clip(4)), "non-detects"),
        (tw.Regression("k ~ x", "poisson"), TABLE.assign(k=TABLE["k"] ** 2), 'family="negative_binomial"'),
        (
            tw.Regression("k ~ x", "negative_binomial"),
            TABLE.assign(k=(TABLE["k"] + 20) * (TABLE["y"] > 4)),
            'zeros="~ 1"',
        ),
    ],
)
def test_a_problem_that_the_model_lacks_names_its_option(model, frame, option):
    assert option in " ".join(map(advice, case_of(model, frame).lacks))


def test_clean_data_seldom_get_advice():
    alarms = 0
    for rng in map(np.random.default_rng, range(30)):
        effects = rng.normal(0, 0.5, 8).repeat(30)
        frame = TABLE.assign(y=rng.normal(effects), k=rng.poisson(np.exp(effects)))
        for model in (
            tw.Regression("y ~ x + (1 | site)", "normal"),
            tw.Regression("k ~ x + (1 | site)", "poisson"),
        ):
            alarms += bool(case_of(model, frame).lacks)
    assert alarms <= 4
