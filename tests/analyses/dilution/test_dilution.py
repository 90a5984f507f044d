import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from sklearn.datasets import load_diabetes

import tailwright as tw

BMI = json.loads((Path(__file__).parents[2] / "oracles" / "redress.json").read_text())["bmi"]
FORMULA = "y ~ x1 + x2"
REPEATS = {"x1": ["x1_1", "x1_2"], "x2": ["x2_1", "x2_2"]}


@pytest.fixture(scope="module")
def data():
    return tw.examples.noisy_predictors(150, repeats=2).assign(g=list("abc") * 50)


def estimates(formula, frame, **options):
    return (
        tw.correct_dilution(formula, frame, seed=1, **options).summary(unchecked=True)["estimate"].to_numpy()
    )


def in_rows(frame):
    occasions = (
        frame[["y", "g", f"x1_{k}", f"x2_{k}"]].set_axis(["y", "g", "x1", "x2"], axis=1) for k in (1, 2)
    )
    return pd.concat(occasions).reset_index(names="person")


@pytest.mark.parametrize(
    ("key", "options"),
    [
        ("tls", {"method": "tls"}),
        ("tls", {"variance_ratio": 1}),
        ("deming_delta100", {"variance_ratio": 100}),
        ("reliability08", {"reliability": 0.8}),
        ("ols", {"error_variance": 0}),
        ("ols", {"variance_ratio": 1e20}),
        ("redress0", {"variance_ratio": 1e-20}),
    ],
)
def test_slopes_match_the_oracle(key, options):
    frame = load_diabetes(as_frame=True, scaled=False).frame
    result = tw.correct_dilution("target ~ bmi", frame, seed=1, **options)
    intercept, slope = result.summary()["estimate"]
    assert (slope, result.uncorrected["bmi"]) == pytest.approx((BMI[key], BMI["ols"]), rel=1e-8)
    assert intercept == pytest.approx(frame["target"].mean() - slope * frame["bmi"].mean())
    assert result.reliable


def test_the_reliability_correction_is_its_formula(data):
    x = np.column_stack([np.ones(150), data["x1"], data["g"] == "b", data["g"] == "c", data["x2"]])
    expected = np.linalg.solve(x.T @ x - (150 - 3) * np.diag([0, 0.1, 0, 0, 0.2]), x.T @ data["y"])
    frame = data.assign(v=[0.1, 0.3] * 75)
    for second in (0.2, "v"):
        found = estimates("y ~ x1 + g + x2", frame, error_variance={"x2": second, "X1": 0.1})
        np.testing.assert_allclose(found, expected, rtol=1e-8)


def test_deming_with_several_predictors_minimises_its_distances(data):
    x = np.column_stack([np.ones(150), data[["x1", "x2_1", "x2_true"]]])

    def distances(b):
        return ((data["y"] - x @ b) ** 2).sum() / (1 + b[1] ** 2 / 2 + b[2] ** 2 / 30)

    found = estimates("y ~ x2_1 + x2_true + x1", data, variance_ratio={"x1": 2, "x2_1": 30})[[0, 3, 1, 2]]
    np.testing.assert_allclose(found, minimize(distances, np.zeros(4), jac="3-point", tol=1e-10).x, atol=1e-5)


def test_repeats_give_the_variance_of_their_differences_whatever_their_offset(data):
    variance = (data["x1_1"] - data["x1_2"]).var() / 4
    expected = estimates("y ~ x1", data, error_variance=variance)
    np.testing.assert_allclose(estimates("y ~ x1", data, repeats=REPEATS["x1"]), expected)
    shifted = data[["y"]].assign(x=data["x1_1"] + 5, again=data["x1_2"] - 5)
    np.testing.assert_allclose(estimates("y ~ x", shifted, repeats=["x", "again"]), expected)


@pytest.mark.parametrize("layout", ["columns", "some repeated", "rows", "known"])
def test_known_slopes_are_recovered(layout):
    frame = tw.examples.noisy_predictors(20_000, error=0.8, repeats=2, uneven=0.3).assign(g="a")
    some = frame.drop(columns=["x1", "x2"]).assign(x1_2=frame["x1_2"][:5000] + 1, x2_1=frame["x2_1"][9000:])
    table, options = {
        "columns": (frame, {"repeats": REPEATS}),
        "some repeated": (some, {"repeats": REPEATS}),
        "rows": (in_rows(frame)[:-8000], {"unit": "person"}),
        "known": (frame, {"error_variance": {"x1": 0.32}, "reliability": {"x2": 1 / 1.32}}),
    }[layout]
    result = tw.correct_dilution(FORMULA, table, seed=1, **options)
    np.testing.assert_allclose(result.summary()["estimate"][1:], [1, -0.5], atol=0.05)
    assert result.uncorrected["x1"] < 0.75
    assert result.reliable


def test_repeats_in_rows_allow_for_error_that_the_outcome_shares():
    frame = tw.examples.noisy_predictors(5000, error=0.8, repeats=2).assign(g="a")
    rows = in_rows(frame)
    rows["y"] += rows["x1"] - np.tile(frame["x1_true"], 2)
    np.testing.assert_allclose(estimates(FORMULA, rows, unit="person")[1:], [1, -0.5], atol=0.06)


@pytest.mark.slow
def test_intervals_cover_under_uneven_noise():
    hits = []
    for seed in range(40):
        frame = tw.examples.noisy_predictors(80, error=0.7, repeats=2, uneven=0.5, seed=seed)
        table = tw.correct_dilution(FORMULA, frame, repeats=REPEATS, seed=seed).summary()
        hits.append((table["lower"] < [2, 1, -0.5]) & (table["upper"] > [2, 1, -0.5]))
    assert np.mean(hits) > 0.87


@settings(max_examples=10)
@given(seed=st.integers(0, 10**6), ratio=st.floats(0.01, 100), unit=st.sampled_from([1e-7, 1, 1e8]))
def test_demings_line_is_the_same_in_any_units_and_either_way_round(seed, ratio, unit):
    frame = tw.examples.noisy_predictors(20, slopes=1, seed=seed)
    slope = estimates("y ~ x1", frame, variance_ratio=ratio)[1]
    other = estimates("x1 ~ y", frame.assign(x1=frame["x1"] * unit), variance_ratio=unit**2 / ratio)[1]
    assert slope * other == pytest.approx(unit)


def test_row_order_plays_no_part(data):
    frame = data.drop(columns=["x1", "x2"]).round()
    for table, options in ((frame, {"repeats": REPEATS}), (in_rows(frame), {"unit": "person"})):
        first, second = (
            tw.correct_dilution(FORMULA, each, seed=3, **options).summary() for each in (table, table[::-1])
        )
        pd.testing.assert_frame_equal(first, second, rtol=1e-8)


def test_slopes_that_the_data_cannot_bound_are_not_reliable():
    frame = tw.examples.noisy_predictors(30, slopes=0.1, error=0)
    wide = frame.assign(y=3 * frame["y"])
    for table, options in ((frame, {"error_variance": 0.9 * frame["x1"].var()}), (wide, {"method": "tls"})):
        result = tw.correct_dilution("y ~ x1", table, seed=1, **options)
        assert (result.fault, result.reliable) == ("unbounded", False)
        assert np.isinf(result.summary(unchecked=True)[["lower", "upper"]]).any(axis=None)


def test_more_error_than_the_fit_allows_is_not_reliable():
    frame = tw.examples.noisy_predictors(slopes=1, error=0.1, noise=0.1)
    assert tw.correct_dilution("y ~ x1", frame, reliability=0.7).fault == "too much error"


def test_a_perfect_line_is_found_by_every_method(data):
    frame = data.assign(y=1 + 2 * data["x1"])
    for options in ({"method": "tls"}, {"reliability": 1}):
        result = tw.correct_dilution("y ~ x1", frame, **options)
        np.testing.assert_allclose(result.summary().iloc[:, 1:], [[1] * 3, [2] * 3], rtol=1e-5)
        assert result.reliable


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        (FORMULA, {}, "cannot tell how large"),
        (FORMULA, {"method": "deming"}, "Give variance_ratio="),
        (FORMULA, {"method": "tls", "reliability": 0.8}, "no use for reliability="),
        (FORMULA, {"error_variance": 0.1}, "say which of x1 and x2"),
        (FORMULA, {"error_variance": {"x3": 0.1}}, "not among the predictors"),
        (FORMULA, {"error_variance": {"x1": -1}}, "0 or more"),
        (FORMULA, {"error_variance": {"x1": "x2_1"}}, "negative variance at rows"),
        (FORMULA, {"error_variance": {"x1": 5}}, "as large as all the variation"),
        (FORMULA, {"reliability": {"x1": 80}}, "at most 1"),
        (FORMULA, {"variance_ratio": {"x1": 0}}, "positive"),
        (FORMULA, {"reliability": {"x1": 0.8}, "error_variance": {"x1": 0.1}}, "given twice"),
        (FORMULA, {"repeats": {"x1": ["x1_1"]}}, "two or more"),
        (FORMULA, {"repeats": {"x1": ["x1_1", "x1_1"]}}, "two or more different"),
        (FORMULA, {"repeats": {"x1": ["x1_1", "x2_1"]}}, "not the mean"),
        (FORMULA, {"unit": "x1_true"}, "more than once"),
        ("y ~ x1 * g", {"reliability": {"x1": 0.8}}, "more than one term"),
        ("y ~ x1 + I(x1^2)", {"method": "tls"}, "more than one term"),
        ("y ~ x1 + g", {"reliability": {"g": 0.8}}, "must be numeric"),
        ("I(0 * y) ~ x1", {"reliability": 0.8}, "is constant"),
    ],
)
def test_mistakes_get_a_clear_error(data, formula, options, message):
    with pytest.raises(tw.DataError, match=message):
        tw.correct_dilution(formula, data, **options)


def test_a_unit_must_keep_its_labels(data):
    rows = in_rows(data)
    rows.loc[160, "g"] = "c"
    with pytest.raises(tw.DataError, match="g changes within one 'person'") as error:
        tw.correct_dilution("y ~ x1 + g", rows, unit="person")
    assert set(error.value.place.rows) <= {10, 160} and error.value.place.rows


def test_the_simulators_settings_change_one_thing_each():
    plain, noisier = (
        tw.examples.noisy_predictors(20_000, error=e, repeats=k) for e, k in ((0, 1), ((2, 0), 4))
    )
    pd.testing.assert_frame_equal(plain[["y", "x1_true"]], noisier[["y", "x1_true"]])
    assert (noisier["x1"] - noisier["x1_true"]).std() == pytest.approx(1, rel=0.03)
    uneven = tw.examples.noisy_predictors(20_000, uneven=0.5)
    assert (uneven["y"] - uneven["x1_true"] + 0.5 * uneven["x2_true"]).std() == pytest.approx(0.7, rel=0.05)
