import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.stats import pearsonr, spearmanr
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GroupKFold, KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import check_estimator

import tailwright as tw
from tailwright.analyses.redress import learner
from tailwright.analyses.redress.factor import Pearson, Spearman

ORACLE = json.loads((Path(__file__).parents[2] / "oracles" / "redress.json").read_text())
FORMULA = "y ~ x1 + x2"


def cases(*starts):
    chosen = [case for case in ORACLE["cases"] if case["case"].startswith(starts) and case["rho"] < 1]
    return pytest.mark.parametrize("case", chosen, ids=lambda c: f"{c['case'][:6]}-{c['alpha']}-{c['rho']}")


@pytest.fixture(scope="module")
def diabetes():
    x, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    return ((x - x.mean()) / x.std(ddof=0)).assign(y=y)


@pytest.fixture(scope="module")
def data():
    return tw.examples.noisy_predictors(120)


@pytest.fixture(scope="module")
def result(data):
    return tw.redress(FORMULA, data, bound=0.3, seed=1)


def everything(frame, bound, **options):
    return tw.redress(f"y ~ {' + '.join(frame.columns.drop('y'))}", frame, bound, seed=1, **options)


def weights(result):
    return result.summary(unchecked=True)["estimate"].to_numpy()[1:-1]


def leftover(result, frame, measure=pearsonr):
    return measure(frame["y"], frame["y"] - result.predict(frame, unchecked=True)["estimate"])[0]


@pytest.mark.slow
@cases("ols", "ridge")
def test_weights_are_the_optimisers(diabetes, case):
    frame = diabetes
    if "R2=" in case["case"]:
        fitted = frame.drop(columns="y") @ ORACLE["ols"]["coef"]
        noise, r2 = frame["y"] - fitted, float(case["case"].split("R2=")[1])
        frame = frame.assign(y=fitted + noise * fitted.std() / noise.std() * np.sqrt(1 / r2 - 1))
    options = {"model": "ridge", "alpha": case["alpha"], "exact": True} if case["alpha"] else {}
    result = everything(frame, case["rho"], **options)
    np.testing.assert_allclose(
        weights(result), case["coef_slsqp"], atol=1e-6 * np.abs(case["coef_slsqp"]).max()
    )
    residuals = frame["y"] - result.predict(unchecked=True)["estimate"]
    loss = (residuals**2).sum() + case["alpha"] * (weights(result) ** 2).sum()
    assert loss == pytest.approx(case["loss_slsqp"], rel=1e-8)
    assert result.correlation_before == pytest.approx(case["corr_before"], rel=1e-6)
    assert result.correlation_after == pytest.approx(case["corr_after"], abs=1e-8)


@cases("ridge")
def test_scaled_ridge_keeps_its_ratios(diabetes, case):
    result = everything(diabetes, case["rho"], model="ridge", alpha=case["alpha"])
    assert result.factor == pytest.approx(case["theta"], rel=1e-9)
    np.testing.assert_allclose(weights(result), case["coef_scaled"], rtol=1e-8)
    np.testing.assert_allclose(weights(result), result.factor * result.unredressed[1:], rtol=1e-8)


@pytest.mark.slow
@cases("kernel")
def test_kernel_ridge_matches_the_oracle_whatever_the_outcomes_mean(diabetes, case):
    frame = diabetes[:120]
    # The oracle's rows were standardised with the other 322, and ours are among themselves.
    x, y = frame.drop(columns="y").to_numpy(), frame["y"].to_numpy()
    for rows, is_oracle in ((x, True), ((x - x.mean(axis=0)) / x.std(axis=0), False)):
        centre = np.eye(120) - 1 / 120
        kernel = centre @ np.exp(-0.05 * ((rows[:, None] - rows) ** 2).sum(axis=2)) @ centre
        fitted = kernel @ np.linalg.solve(kernel + np.eye(120), y - y.mean())
        factor = Pearson.of(y, fitted).factor_for(case["rho"])
        assert not is_oracle or factor == pytest.approx(case["theta"], rel=1e-8)
    options = {"model": "kernel_ridge", "alpha": 1, "gamma": 0.05}
    scaled = everything(frame.assign(y=y + 1e4), case["rho"], out_of_fold=False, **options)
    np.testing.assert_allclose(scaled.predict()["estimate"] - 1e4, y.mean() + factor * fitted, rtol=1e-7)

    exact = everything(frame, case["rho"], exact=True, **options)
    assert leftover(exact, frame) == pytest.approx(case["rho"], abs=1e-8)
    losses = [
        ((y - y.mean() - f) ** 2).sum() + f @ np.linalg.pinv(kernel, rcond=1e-12) @ f
        for f in (factor * fitted, exact.predict()["estimate"].to_numpy() - y.mean())
    ]
    assert losses[0] / losses[1] - 1 == pytest.approx(case["excess_loss"], rel=0.2, abs=1e-9)


@pytest.mark.parametrize("case", ORACLE["spearman"], ids=lambda case: str(case["rho"]))
def test_spearman_matches_the_oracle_and_reports_the_value_reached(diabetes, case):
    result = everything(diabetes, case["rho"], correlation="spearman")
    assert result.factor == pytest.approx(case["theta"], rel=1e-7)
    assert result.correlation_after == pytest.approx(leftover(result, diabetes, spearmanr), abs=1e-12)
    assert abs(result.correlation_after) <= abs(case["achieved"]) + 1e-12
    assert result.reliable


def test_structure_coefficients_do_not_depend_on_the_bound_and_redress_has_a_cost(diabetes):
    loose, tight = everything(diabetes, 0.3), everything(diabetes, 0)
    for result in (loose, tight):
        np.testing.assert_allclose(result.structure()["estimate"], ORACLE["ols"]["structure"], rtol=1e-9)
    assert [loose.rmse_before, loose.rmse_after, tight.rmse_after] == pytest.approx(
        [54.8, 61.5, 76.2], rel=0.02
    )
    assert loose.correlation_before == pytest.approx(np.sqrt(1 - ORACLE["ols"]["R2"]))


@pytest.mark.parametrize("slopes", [(1, 0.5, 0.2), (1, 0, 0), (0, 0, 1)])
@pytest.mark.parametrize("tilt", [0, 0.3])
def test_exact_ridge_is_the_global_optimum_where_it_is_not_unique(slopes, tilt):
    """In a balanced design a heavy penalty makes it cheapest to meet the bound with a useless predictor."""
    a, b, c, d = np.array(np.meshgrid(*[[-1.0, 1]] * 4)).reshape(4, -1)
    x = np.column_stack([a, (b + tilt * a) / np.hypot(1, tilt), c])
    y, alpha, bound = x @ slopes + 0.2 * d, 400, 0.7
    frame = pd.DataFrame(x, columns=list("abc")).assign(y=y)

    def loss(b):
        return ((y - x @ b) ** 2).sum() + alpha * b @ b

    within = {"type": "ineq", "fun": lambda b: bound - np.corrcoef(y, y - x @ b)[0, 1]}
    starts = np.random.default_rng(0).normal(size=(6, 3))
    searches = [minimize(lambda b: loss(b) / 100, b, constraints=within, tol=1e-12) for b in starts]
    result = everything(frame, bound, model="ridge", alpha=alpha, exact=True)
    assert leftover(result, frame) == pytest.approx(bound, abs=1e-9)
    assert loss(weights(result)) == pytest.approx(100 * min(s.fun for s in searches if s.success), rel=1e-6)


@pytest.mark.slow
@given(
    seed=st.integers(0, 10**6),
    bound=st.sampled_from([0, 1e-7, 0.999]) | st.floats(0, 0.99),
    rows=st.integers(8, 30),
    unit=st.sampled_from([1e-8, 1, 1e9]),
    options=st.sampled_from(
        [
            {},
            {"model": "ridge"},
            {"model": "ridge", "alpha": 50, "exact": True},
            {"model": "kernel_ridge", "exact": True},
            {"model": "kernel_ridge", "out_of_fold": False},
        ]
    ),
)
def test_the_bound_is_met_and_no_more_than_met(seed, bound, rows, unit, options):
    frame = tw.examples.noisy_predictors(rows, uneven=0.5, seed=seed) * unit
    result = tw.redress(FORMULA, frame, bound, seed=seed, **options)
    # A kernel keeps eigenvalues down to 1e-12 of the largest, which magnifies rounding by as much.
    error = 1e-4 if options.get("model") == "kernel_ridge" else 1e-6
    assert leftover(result, frame) == pytest.approx(min(bound, result.correlation_before), abs=error)
    table = result.summary(unchecked=True)
    assert ((table["lower"] <= table["estimate"]) & (table["estimate"] <= table["upper"])).all()


@given(seed=st.integers(0, 10**6), bound=st.floats(0, 0.95), spread=st.floats(0.05, 20))
def test_the_factor_is_the_nearest_to_one_on_either_side(seed, bound, spread):
    y, noise = np.random.default_rng(seed).standard_t(5, (2, 200))
    predictions = spread * (y + noise)
    for curve, measure in ((Pearson, pearsonr), (Spearman, spearmanr)):
        factor = curve.of(y, predictions).factor_for(bound)
        assert abs(measure(y, y - factor * predictions)[0]) <= max(bound + 1e-9, 1e-3 * (curve is Spearman))
        if factor != 1:
            assert abs(measure(y, y - factor**0.99 * predictions)[0]) > bound - 1e-3


def test_a_bound_equal_to_the_fits_correlation_is_no_special_case(data):
    r = pearsonr(data["y"], data["x1"])[0]
    assert leftover(tw.redress("y ~ x1", data, r - 0.2), data) == pytest.approx(r - 0.2)
    weak = data.assign(y=data["y"] + 2 * data["x2"])
    r = pearsonr(weak["y"], weak["x1"])[0]
    assert leftover(tw.redress("y ~ x1", weak, r), weak) == pytest.approx(min(r, np.sqrt(1 - r**2)))


def test_a_perfect_fit_needs_no_redress(data):
    for correlation in ("pearson", "spearman"):
        result = tw.redress(FORMULA, data.assign(y=3 * data["x1"] - data["x2"]), 0, correlation=correlation)
        assert (result.factor, result.correlation_after, result.reliable) == (1, 0, True)
        assert "No redress is needed" in repr(result)


def test_a_spearman_bound_that_is_out_of_reach_is_reported():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": np.arange(100) < 6}).assign(y=lambda f: 5 * f["x"] + rng.normal(size=100))
    result = tw.redress("y ~ x", frame, 0.1, correlation="spearman", seed=1)
    assert result.correlation_after == pytest.approx(leftover(result, frame, spearmanr))
    assert (result.fault, result.correlation_after > 0.5) == ("out of reach", True)
    assert f"The nearest is {result.correlation_after:.2f}" in result.verdict


def curved(rows, seed):
    frame = tw.examples.noisy_predictors(rows, slopes=(1, 0, 0, 0), error=0, seed=seed)[
        ["y", "x1", "x2", "x3", "x4"]
    ]
    return frame.assign(y=frame["y"] + np.sin(2 * frame["x2"]))


@pytest.mark.slow
def test_a_kernels_bound_carries_over_to_new_rows_by_default():
    frame, new, options = curved(300, 0), curved(5000, 1), {"model": "kernel_ridge", "alpha": 0.3, "gamma": 1}
    default, in_sample = (
        everything(frame, 0.1, **options),
        everything(frame, 0.1, out_of_fold=False, **options),
    )
    assert (leftover(default, new), default.reliable) == (pytest.approx(0.1, abs=0.15), True)
    assert (leftover(in_sample, new) > 0.4, in_sample.fault) == (True, "overfitted")


@pytest.mark.slow
def test_large_kernels_use_landmarks(monkeypatch):
    frame, options = curved(300, 0), {"model": "kernel_ridge", "gamma": 0.1}
    full = everything(frame, 0.3, **options)
    monkeypatch.setattr(learner, "MOST_LANDMARKS", 150)
    sampled = everything(frame, 0.3, **options)
    assert (sampled.landmarks, sampled.rmse_after) == (150, pytest.approx(full.rmse_after, rel=0.03))


def test_ridge_takes_more_predictors_than_rows_and_copies_of_one():
    frame = tw.examples.noisy_predictors(25, slopes=[0.3] * 40, correlation=0.5).filter(regex=r"^(y|x\d+)$")
    result = everything(frame.assign(copy=frame["x1"]), 0.1, model="ridge", alpha=30)
    assert weights(result)[0] == pytest.approx(weights(result)[-1])
    assert result.correlation_after == pytest.approx(0.1)


def test_intervals_without_redress_are_close_to_hc3():
    frame = tw.examples.noisy_predictors(900, uneven=0.4)
    x = np.column_stack([np.ones(900), frame[["x1", "x2"]]])
    influence = np.linalg.pinv(x)
    residuals = (frame["y"] - x @ influence @ frame["y"]) / (1 - (x * influence.T).sum(axis=1))
    table = tw.redress(FORMULA, frame, 0.95, seed=1).summary()[:3]
    np.testing.assert_allclose(
        table["upper"] - table["lower"], 4 * np.sqrt(influence**2 @ residuals**2), rtol=0.06
    )


@pytest.mark.slow
def test_intervals_cover_under_uneven_noise():
    covariance = np.array([[1, 0.3], [0.3, 1]])
    cross = covariance @ [1, -0.5]
    slopes = np.linalg.solve(covariance + 0.25 * np.eye(2), cross)
    r2 = slopes @ cross / (cross @ [1, -0.5] + 0.49)
    factor = 1 / (r2 + 0.3 * np.sqrt(r2 * (1 - r2) / 0.91))
    truth, hits = np.array([2, *factor * slopes, factor]), []
    for seed in range(60):
        frame = tw.examples.noisy_predictors(60, uneven=0.5, seed=seed)
        table = tw.redress(FORMULA, frame, 0.3, seed=seed).summary()
        hits.append((table["lower"] < truth) & (truth < table["upper"]))
    assert np.mean(hits) > 0.89


def test_a_level_with_one_row_is_not_known_exactly(data):
    frame = data.assign(site=["rare"] + ["common"] * 119)
    result = tw.redress("y ~ x1 + x2 + site", frame, 0.95, seed=1)
    _, lower, upper = result.summary().set_index("quantity").loc["site[rare]"]
    assert upper - lower == pytest.approx(4 * result.rmse_before, rel=0.15)


def test_one_seed_gives_the_same_numbers_in_any_row_order():
    frame = tw.examples.noisy_predictors(1200).round(1)
    first, second = (
        tw.redress(FORMULA, f, 0.2, seed=5) for f in (frame, frame.sample(frac=1, random_state=0))
    )
    pd.testing.assert_frame_equal(first.summary(), second.summary(), check_exact=True)
    pd.testing.assert_frame_equal(first.trade_off(), second.trade_off(), check_exact=True)


def test_missing_rows_are_named_and_predictions_line_up(data):
    frame = data.assign(x1=data["x1"].mask(data.index == 7), g=list("ab") * 60)
    result = tw.redress("y ~ scale(x1) + x2 + g", frame, 0.3)
    assert "1 of 120 rows were left out for missing x1: row 7." in result.notes
    fitted = result.predict()
    assert fitted.index.equals(frame.index.drop(7))
    one = result.predict(frame.loc[9, ["x1", "x2", "g"]].to_dict())
    assert one["estimate"].item() == pytest.approx(fitted.loc[9, "estimate"])
    with pytest.raises(tw.DataError, match="missing at row 7"):
        result.predict(frame)


def test_the_printed_result_gives_the_cost_and_claims_no_true_slope(result):
    text = repr(result)
    assert f"costs {result.rmse_after / result.rmse_before - 1:.1%} in prediction" in text
    assert "does not undo measurement error or recover the true slope" in text
    assert "no evidence of bias" in text
    assert "These data are simulated." in text
    assert result.summary()["quantity"].tolist() == ["Intercept", "x1", "x2", "redress factor"]


def test_the_trade_off_plot_shows_the_table(result):
    table = result.trade_off()
    np.testing.assert_array_equal(result.plot().axes[0].lines[0].get_xydata(), table[["bound", "rmse"]])
    assert table["factor"].is_monotonic_decreasing


def test_noise_is_not_called_reliable():
    frames = (tw.examples.noisy_predictors(40, slopes=(0, 0), seed=seed) for seed in range(40))
    assert sum(tw.redress(FORMULA, frame, 0.3, seed=1).reliable for frame in frames) <= 4


BALANCED = pd.DataFrame({"x1": [1, 2] * 4, "x2": [1, 1, 2, 2] * 2, "y": [0, 1, 1, 0] * 2})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        *(({"bound": bound}, "at least 0 and below 1") for bound in (-0.1, 1, 30, np.nan, "0.3", None)),
        ({"data": BALANCED.assign(y=0.1)}, "y is constant"),
        ({"data": BALANCED.assign(x2=4)}, "x2 must vary"),
        ({"data": BALANCED * 1e200}, "Change its units"),
        ({"data": BALANCED}, "R² is zero"),
        ({"data": BALANCED, "model": "ridge"}, "R² is zero"),
        ({"data": BALANCED[:4]}, "too few complete rows: 4"),
        ({"data": BALANCED[:0]}, "no rows"),
        ({"formula": "y ~ x1 + I(2 * x1)"}, "collinear"),
        ({"formula": "y ~ 0 + x1"}, "needs an intercept"),
        ({"formula": "y ~ 1"}, "an outcome and a predictor"),
        ({"formula": "y ~ x1 + (1 | x2)"}, "no group effects"),
        ({"formula": "y ~ x11"}, "Did you mean 'x1'"),
        ({"formula": "y ~ print(x1)"}, "only these are allowed"),
        ({"alpha": 1}, 'Add model="ridge"'),
        ({"model": "ridge", "alpha": -1}, "positive"),
        ({"model": "lasso"}, "must be one of"),
        ({"correlation": "kendall"}, "must be"),
        ({"exact": True, "correlation": "spearman"}, "exact optimum is for Pearson"),
        ({"model": "kernel_ridge", "data": tw.examples.noisy_predictors(20_001)}, "up to 20,000"),
    ],
)
def test_mistakes_get_a_clear_error(data, change, message):
    with pytest.raises(tw.DataError, match=message):
        tw.redress(**{"formula": FORMULA, "data": data, "bound": 0.3} | change)


@pytest.mark.parametrize(
    "regressor",
    [tw.RedressRegressor(), tw.RedressRegressor(Ridge(), 0.1, correlation="spearman", cv=3)],
    ids=["default", "ridge"],
)
def test_scikit_learns_estimator_checks(regressor):
    with warnings.catch_warnings(action="ignore"):
        outcomes = check_estimator(regressor)
    assert sum(outcome["status"] == "passed" for outcome in outcomes) > 40


def test_the_regressor_takes_its_factor_from_out_of_fold_predictions():
    (x, y), (new_x, new_y) = ((f.drop(columns="y"), f["y"]) for f in (curved(600, 0), curved(5000, 1)))
    trees, folds = ExtraTreesRegressor(20, random_state=0), KFold(5)
    regressor = tw.RedressRegressor(trees, 0.1, cv=folds).fit(x, y)
    np.testing.assert_allclose(regressor.estimator_.predict(x), y)  # so its own rows could give no factor
    assert pearsonr(y, y - regressor.factor_ * cross_val_predict(trees, x, y, cv=folds))[0] == pytest.approx(
        0.1
    )
    assert pearsonr(new_y, new_y - regressor.predict(new_x))[0] == pytest.approx(0.1, abs=0.12)
    assert regressor.rmse_after_ > regressor.rmse_before_


def test_the_regressor_takes_pipelines_groups_and_any_row_order(data):
    frame = data.round(1).assign(g=list("abcd") * 30)
    encoder = make_column_transformer((OneHotEncoder(), ["g"]), ("passthrough", ["x1", "x2"]))
    regressor = tw.RedressRegressor(make_pipeline(encoder, Ridge()))
    factors = [regressor.fit(f.drop(columns="y"), f["y"]).factor_ for f in (frame, frame.sort_values("x1"))]
    assert factors[0] == pytest.approx(factors[1], rel=1e-9)
    x, y, groups = frame[["x1"]], frame["y"], frame["g"]
    held_out = cross_val_predict(LinearRegression(), x, y, groups=groups, cv=GroupKFold(4))
    grouped = tw.RedressRegressor(cv=GroupKFold(4)).fit(x, y, groups)
    assert grouped.correlation_before_ == pytest.approx(pearsonr(y, y - held_out)[0])
    with pytest.raises(tw.DataError, match="GroupKFold"):
        tw.RedressRegressor().fit(x, y, groups)
    with pytest.raises(ValueError, match="below 1"):
        tw.RedressRegressor(bound=1).fit(x, y)


def test_the_regressor_leaves_useless_predictions_alone(data):
    with pytest.warns(UserWarning, match="R² is zero"):
        assert tw.RedressRegressor().fit(data[["x1"]], np.ones(120)).factor_ == 1


@pytest.mark.parametrize(("formula", "advice"), [("y ~ .", '"y ~ x1'), ("y ~ x1 | x2", "no group effects")])
def test_formula_errors_suggest_no_group_effects(data, formula, advice):
    with pytest.raises(tw.DataError, match=advice) as error:
        tw.redress(formula, data, 0.3)
    assert "plot" not in str(error.value)


def test_rows_with_no_logarithm_are_named_in_order():
    frame = pd.DataFrame({"y": [3, -1, 2, -5, 4, -3, 6], "x": [7, 6, 5, 1, 3, 4, 2]})
    with pytest.raises(tw.DataError, match="rows 1, 3, 5"):
        tw.redress("log(y) ~ x", frame, 0.3)
