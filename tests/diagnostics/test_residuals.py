"""Residuals of arrays, against SciPy, DHARMa's stored results and simulated truth."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import tailwright as tw
from tailwright.diagnostics.residuals import dependence, distribution, patterns, simulated
from tailwright.diagnostics.residuals.band import simultaneous_band
from tailwright.diagnostics.residuals.calibration import calibrated, double_calibrated
from tailwright.diagnostics.residuals.outcome import holm
from tailwright.diagnostics.residuals.scores import DrawAverage
from tailwright.reports.style import to_png

seeds = st.integers(0, 2**32 - 1)


def normal(rows=300, seed=0, simulations=250):
    """A predictor, and the data and simulations of a right model."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    return x, x + rng.normal(size=rows), x[:, None] + rng.normal(size=(rows, simulations))


def verdicts(table):
    return table.set_index("test")["verdict"]


def is_near(hits, rate):
    """Whether a share is within four standard errors of its rate."""
    return abs(np.mean(hits) - rate) < 4 * np.sqrt(rate * (1 - rate) / len(hits))


@pytest.mark.parametrize("name", ["continuous", "count_overdispersed", "outliers"])
def test_results_match_dharma_given_the_same_residuals(shared_data, name):
    stem = shared_data / "oracles" / f"dharma_{name}"
    oracle, data = json.loads(stem.with_suffix(".json").read_text()), pd.read_csv(f"{stem}_data.csv")
    sims, values = np.loadtxt(f"{stem}_sims.csv", delimiter=","), np.array(oracle["scaled_residuals"])
    y, fitted, time = (data[column].to_numpy(float) for column in ("observed", "fitted", "time"))
    groups = data["group"].to_numpy() - 1

    def check(outcome, statistic, p_value, tolerance=1e-6):
        assert outcome.statistic == pytest.approx(statistic, rel=1e-9), outcome.test
        # DHARMa writes 0 for a statistic beyond every simulation.
        assert outcome.p_value == pytest.approx(p_value, rel=tolerance, abs=0 if p_value else 1e-6), (
            outcome.test
        )

    check(distribution.uniformity(values), **oracle["uniformity"]["two.sided"], tolerance=1e-4)
    check(simulated.dispersion(y, sims, fitted), **oracle["dispersion"]["two.sided"])
    check(distribution.outliers(values, 1 / 251), **oracle["outliers_binomial"]["both"]["two.sided"])
    check(simulated.zeros(y, (sims == 0).sum(axis=0)), **oracle["zero_inflation"]["two.sided"])
    check(simulated.any_statistic("mean", y.mean(), sims.mean(axis=0)), **oracle["generic_mean"])
    check(dependence.temporal(values, time), **oracle["temporal"]["two.sided"])
    short, categorical, moran = (
        oracle["temporal_first40"],
        oracle["categorical"],
        oracle["spatial"]["two.sided"],
    )
    first = dependence.temporal(np.array(short["scaled_residuals"]), time[time <= 40])
    check(first, short["statistic"], short["p_value"], 1e-4)
    check(patterns.levene(values, groups), categorical["levene_f"], categorical["levene_p"])
    for level, members in enumerate(patterns.split_by(values, groups)):
        check(
            distribution.uniformity(members),
            categorical["ks_statistic"][level],
            categorical["ks_p"][level],
            1e-4,
        )
    assert holm(categorical["ks_p"]) == pytest.approx(categorical["ks_p_holm"])
    check(
        dependence.spatial(values, data[["coord_x", "coord_y"]].to_numpy()),
        moran["observed"],
        moran["p_value"],
    )

    mine = tw.residuals(y, sims, predicted=fitted)
    assert np.all(mine.values > np.array(oracle["pit_lower"]) - 1 / 251)
    assert np.all(mine.values < np.array(oracle["pit_upper"]) + 1 / 251)
    assert list(mine.outliers.index + 1) == oracle["outlier_rows_1based"]
    assert mine.passed == (name == "continuous")
    assert mine.aggregate(groups).scores.observed == pytest.approx(
        oracle["grouped_sum"]["observed"], abs=1e-3
    )


@given(seeds, st.integers(20, 160), st.floats(0.6, 1.6))
def test_results_match_scipy(seed, count, power):
    values = np.random.default_rng(seed).random(count) ** power
    ks = stats.kstest(values, "uniform", method="exact" if count < 100 else "asymp")
    assert distribution.uniformity(values).p_value == pytest.approx(ks.pvalue, abs=1e-8)
    assert distribution.tails(values).p_value == pytest.approx(
        stats.kurtosistest(stats.norm.ppf(values)).pvalue
    )
    found = distribution.outliers(values, 0.03)
    assert found.p_value == pytest.approx(stats.binomtest(int(found.statistic), count, 0.06).pvalue)
    codes = np.arange(count) % 3
    levene = stats.levene(*(values[codes == level] for level in range(3)))
    assert patterns.levene(values, codes).p_value == pytest.approx(levene.pvalue)


@pytest.mark.parametrize(
    "test",
    [
        distribution.anderson_darling,
        distribution.score_dispersion,
        lambda values: patterns.quantile_trend(values, np.arange(len(values))),
        lambda values: dependence.temporal(values, np.arange(150) // 30, np.arange(150) % 30),
    ],
)
def test_p_values_hold_their_level(test):
    samples = np.random.default_rng(0).random((1500, 150))
    assert is_near([test(values).p_value < 0.05 for values in samples], 0.05)


def test_the_anderson_darling_tail_joins_its_series():
    grid = (np.arange(400) + 0.5) / 400
    outcomes = [distribution.anderson_darling(grid**power) for power in np.linspace(1.01, 1.4, 300)]
    steps = np.diff(np.log([outcome.p_value for outcome in outcomes])) / np.diff(
        [o.statistic for o in outcomes]
    )
    assert np.all(steps <= 0)
    assert steps.min() > -2


def test_counts_with_few_simulations_are_exactly_uniform_and_show_no_false_trend():
    rng = np.random.default_rng(0)
    residuals = tw.residuals(rng.poisson(0.7, 50_000), rng.poisson(0.7, (50_000, 20)))
    assert residuals.tests()["p_value"].min() > 1e-4


def test_a_right_model_is_seldom_rejected():
    rejected = [not tw.residuals(*normal(100, seed, 100)[1:]).passed for seed in range(400)]
    assert np.mean(rejected) < 0.05 + 3 * np.sqrt(0.05 * 0.95 / 400)


def test_each_fault_is_found_by_its_test():
    x, y, sims = normal(600)
    rng, place = np.random.default_rng(1), np.random.default_rng(2).random((600, 2))
    noise, order = y - x, np.arange(600)

    def found(observed, **options):
        table = verdicts(tw.residuals(observed, sims).tests(**options))
        return set(table.index[table == "misfit"])

    assert {"uniformity", "anderson_darling"} <= found(y + 0.5)
    assert "dispersion" in found(x + 1.4 * noise)
    assert "tails" in found(x + rng.choice([-1, 1], 600) + 0.2 * noise)
    assert {"quantiles", "quantiles: x"} <= found(y + 0.5 * (x**2 - 1), against={"x": x})
    assert {"categories", "levene"} <= found(x + noise * (0.4 + order % 2), by=order % 2)
    assert "temporal" in found(x + (noise + np.roll(noise, 3)) / 2**0.5, time=order // 3, series=order % 3)
    assert "spatial" in found(y + np.sin(6 * place[:, 0]), coordinates=place)
    assert "max" in found(np.where(order == 5, 12, y), statistic=np.max)
    counts = rng.poisson(3, (600, 251))
    inflated = tw.residuals(counts[:, 0] * (order % 5 > 0), counts[:, 1:])
    assert verdicts(inflated.tests())["zeros"] == "misfit"


def test_outliers_are_named_by_the_users_index_and_missing_rows_keep_their_place():
    _, y, sims = normal()
    y[:12], y[-1] = 20, np.nan
    residuals = tw.residuals(pd.Series(y, index=[f"<b>{i}" for i in range(300)]), sims)
    assert np.flatnonzero(np.isnan(residuals.values)).tolist() == [299]
    assert {f"<b>{i}" for i in range(12)} <= set(residuals.outliers.index)
    assert repr(residuals).splitlines()[1].startswith("The model does not fit")
    assert "rows <b>0, <b>1" in repr(residuals)
    assert "&lt;b&gt;0" in residuals._repr_html_()
    assert "<b>" not in residuals._repr_html_()


def test_a_tiny_departure_in_a_large_table_is_called_slight():
    _, y, sims = normal(100_000, simulations=30)
    assert tw.residuals(y + 0.04, sims).verdict == "slight departure"


@given(seeds)
def test_the_order_of_the_rows_changes_nothing(seed):
    rng = np.random.default_rng(seed)
    counts, order = rng.poisson(2, (40, 51)), rng.permutation(40)
    first, second = (tw.residuals(table[:, 0], table[:, 1:]) for table in (counts, counts[order]))
    np.testing.assert_array_equal(first.values[order], second.values)


def test_nor_does_it_for_rows_that_differ_only_in_the_order_of_their_simulations():
    rng = np.random.default_rng(0)
    simulated = np.column_stack([np.zeros(40), rng.permuted(np.tile(np.arange(50) % 5, (40, 1)), axis=1)])
    first, second = (tw.residuals(np.full(40, 2), table) for table in (simulated, simulated[::-1]))
    np.testing.assert_array_equal(first.values[::-1], second.values)


def test_totals_show_a_group_effect_that_single_outcomes_hide():
    rng, group = np.random.default_rng(0), np.arange(1200) // 30
    residuals = tw.residuals(rng.random(1200) < 0.25 + 0.5 * (group % 2), rng.random((1200, 250)) < 0.5)
    assert residuals.tests().set_index("test").loc["dispersion", "effect_size"] == pytest.approx(1, abs=0.02)
    assert verdicts(residuals.aggregate(group).tests())["dispersion"] == "misfit"


@pytest.mark.parametrize("count", [15, 900])
def test_the_band_holds_the_whole_plot(count):
    ranks, lower, upper = simultaneous_band(count)
    ordered = np.sort(np.random.default_rng(1).random((1000, count)))[:, ranks - 1]
    assert is_near(((ordered < lower) | (ordered > upper)).any(axis=1), 0.05)


@given(seeds)
def test_an_average_over_blocks_of_draws_is_the_whole_average(seed):
    log_weights, values = np.random.default_rng(seed).normal(0, 30, (2, 4, 30))
    average = DrawAverage()
    for block in np.split(np.arange(30), [1, 12]):
        average.add(log_weights[:, block], values[:, block])
    assert average.means[0] == pytest.approx(np.average(values, axis=1, weights=np.exp(log_weights)))


def test_the_double_bootstrap_corrects_what_the_single_one_leaves():
    # Each generation's p-values are larger than its parent's, so the single bootstrap rejects too often.
    rng, tests = np.random.default_rng(0), 3000
    real, outer = rng.random(tests) ** 1.3, rng.random((99, tests))
    inner = rng.random((99, 30, tests)) ** (1 / 1.3)
    assert np.mean(calibrated(real, outer) <= 0.05) > 0.08
    assert is_near(double_calibrated(real, outer, inner) <= 0.05, 0.05)


def test_plots_show_the_panels_asked_for_and_keep_labels_as_text():
    x, y, sims = normal(60)
    residuals, labels = tw.residuals(y, sims), np.array(["$\\bad{$", "b"])[np.arange(60) % 2]
    assert len(residuals.plot().axes) == 2
    figure = residuals.plot(
        against={"$\\bad{$": x}, by=labels, time=pd.date_range("2020", periods=60), series=labels
    )
    assert to_png(figure).startswith(b"\x89PNG")
    assert [tick.get_text() for tick in figure.axes[1].get_xticklabels()] == ["$\\bad{$", "b"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda y, s: tw.residuals(y, s.T), r"must have shape \(30, simulations\).*reshape"),
        (lambda y, s: tw.residuals(s, s), r"shape \(rows,\)"),
        (lambda y, s: tw.residuals(y, s[:, :5]), "Too few simulations"),
        (lambda y, s: tw.residuals(y, np.where(np.arange(30)[:, None] == 7, np.nan, s)), "NaN.*row 7"),
        (lambda y, s: tw.residuals(y, s * 0), "Every simulation is the same"),
        (lambda y, s: tw.residuals(y + np.inf, s), "infinite"),
        (lambda y, s: tw.residuals(["a"] * 30, s), "numbers"),
        (lambda y, s: tw.residuals(y, s).tests(against=y[:4]), "4 values, but there are 30 rows"),
        (lambda y, s: tw.residuals(y, s).tests(against="x"), "no column 'x'"),
        (lambda y, s: tw.residuals(y, s).tests(by=[None] + ["a"] * 29), "missing at row 0"),
        (lambda y, s: tw.residuals(y, s).tests(time=y * 0), "3 different times"),
        (lambda y, s: tw.residuals(y, s).tests(statistic=np.sort), "one finite number"),
        (lambda y, s: tw.residuals(y, s).bootstrap(), "refits the model"),
    ],
)
def test_mistakes_get_clear_errors(call, message):
    with pytest.raises(ValueError, match=message):
        call(*normal(30)[1:])


def test_residuals_of_arrays_import_nothing_slow():
    code = (
        "import sys, numpy as np, tailwright as tw; s = np.random.default_rng(0).random((50, 51));"
        "repr(tw.residuals(s[:, 0], s[:, 1:])); print({'scipy.stats', 'arviz', 'pymc'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_negative_number_in_a_note_has_a_true_minus():
    values = np.tile([-0.8, 0.8], 30)
    simulated = np.random.default_rng(0).normal(size=(60, 250))
    tests = tw.residuals(values, simulated).tests(time=np.arange(60), coordinates=np.arange(60.0))
    notes = tests.set_index("test")["note"][["tails", "temporal", "spatial"]]
    assert notes.str.contains("−").all() and not notes.str.contains("-").any()
