"""Conditions, doses and bounds, from wells' estimates whose truth is known. Nothing here is fitted."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import tailwright as tw
from tailwright.analyses.conditions import conditions_of
from tailwright.analyses.conditions.doses import half_effect_draws
from tailwright.analyses.contrasts import contrast_of, hierarchy
from tailwright.analyses.contrasts.cells import CellMeans, expected_beyond_bounds
from tailwright.analyses.contrasts.design import amounts, read_design
from tailwright.analyses.contrasts.hierarchy import treatment_means
from tailwright.analyses.contrasts.measures import NO_GROWTH, Measure, Measurement
from tailwright.models.growth.terms import Term

NUMBERS = ["estimate", "lower", "upper"]
FAILED, FLAT = Measurement(reason="the fit failed its checks"), Measurement(reason=NO_GROWTH)


def more_than(bound):
    return Measurement.within(np.inf, bound, np.inf)


def measure_of(wells, name="max_slope", factors=("dose",), error=1e-4):
    """`wells` has each condition's values, or else its measurements."""
    rows = [(*np.atleast_1d(condition), well) for condition, own in wells.items() for well in own]
    keys = pd.DataFrame([row[:-1] for row in rows], columns=list(factors)).assign(well=range(len(rows)))
    measured = [
        own
        if isinstance(own, Measurement)
        else Measurement.within(own, own - 1.96 * error, own + 1.96 * error)
        for *_, own in rows
    ]
    design = read_design(keys, None, factors, unit="well", comparing=False)
    return Measure(design, Term.of(name, "days", "days"), measured)


def described(*measures, dose=None):
    return conditions_of(SimpleNamespace(notes=[]), measures, dose, 1)


def compared(wells, **options):
    return contrast_of([measure_of(wells, **options)], (), 1)


def differences(result):
    return result.summary().query("measure == 'difference'").set_index("treatment")


def grew(rises):
    return [Measurement(float(rise > 0), 0.01, rise=rise) for rise in rises]


def test_one_condition_of_exact_wells_has_the_t_interval():
    values = [5.1, 6.3, 5.6, 4.9, 5.8]
    row = described(measure_of({"a": values})).summary().iloc[0]
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert list(row[NUMBERS]) == pytest.approx([np.mean(values), *expected], abs=0.05 * np.ptp(expected))
    assert row["replicates"] == 5


def test_wells_that_agree_by_luck_keep_their_own_uncertainty():
    row = described(measure_of({"a": [10, 10.001, 10.002, 10.003]}, error=1)).summary().iloc[0]
    assert 1 < (row["upper"] - row["lower"]) / (2 * 1.96 / np.sqrt(4)) < 1.5


def test_duplicates_borrow_their_spread_but_a_noisy_condition_keeps_its_own():
    rng = np.random.default_rng(0)
    wells = {f"c{n}": list(rng.normal(50, 1, 2)) for n in range(30)} | {"noisy": [20.0, 80.0]}
    table = described(measure_of(wells)).summary().set_index("dose")
    widths = table["upper"] - table["lower"]
    pooled = np.sqrt(np.var([*wells.values()][:30], axis=1, ddof=1).mean())
    assert 0.85 < widths.median() / (2 * 1.96 * pooled / np.sqrt(2)) < 1.5  # over 4 from a pair alone
    assert widths["noisy"] > 30
    # At 95% coverage, fewer than 24 of 30 has probability under 0.001.
    assert ((table["lower"] < 50) & (table["upper"] > 50))[:30].sum() >= 24


def test_shares_have_exact_limits_and_are_compared_by_fishers_test():
    measure = measure_of({"a": grew([1] * 7 + [0]), "b": grew([1] * 2 + [0] * 6)}, "grew")
    row = described(measure).summary().iloc[1]
    assert list(row[NUMBERS]) == pytest.approx([0.25, *stats.binomtest(2, 8).proportion_ci()], abs=1e-3)
    fisher = stats.fisher_exact([[2, 6], [7, 1]], alternative="less").pvalue
    assert differences(contrast_of([measure], (), 1))["p_negative"].item() == pytest.approx(
        1 - fisher, abs=0.004
    )


def test_bounds_give_the_censored_normal_mean():
    exact, bounds = np.array([22.0, 24.5, 25.1, 26.0, 27.2]), np.array([28.0, 28.0])
    expected = stats.norm.fit(stats.CensoredData(exact, right=bounds))[0]
    for sign in (1, -1):
        filled, _ = expected_beyond_bounds(
            sign * np.r_[exact, bounds], np.zeros(7), sign * np.r_[[0] * 5, 1, 1]
        )
        assert filled.mean() == pytest.approx(sign * expected, abs=1e-3)
    wells = {"a": [*exact, *map(more_than, bounds)]}
    assert described(measure_of(wells)).summary()["estimate"].item() == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("nisin", [[more_than(28)] * 3, [27.0, more_than(28), more_than(28)]])
def test_a_treatment_that_mostly_never_spoils_has_a_bound_and_no_interval(nisin):
    wells = {"control": [12.5, 13.0, 13.5], "nisin": nisin}
    found = described(measure_of(wells, "time_to_threshold", error=0.1))
    life, gain = (found.summary().set_index("quantity").iloc[row] for row in (1, 2))
    assert np.isnan([life["estimate"], gain["estimate"]]).all() and life["upper"] == gain["upper"] == np.inf
    assert 25 < life["lower"] <= 28
    assert 12 < gain["lower"] < 15
    assert "The gain in shelf life is more than" in found.answer
    assert "difference more than" in compared(wells).answer


def test_two_bounds_on_one_side_give_no_difference():
    result = compared({"a": [more_than(28)] * 3, "b": [more_than(20)] * 3})
    assert result.summary()[NUMBERS].isna().all(axis=None)
    assert "only bounds" in result.answer


def test_one_failed_well_blanks_nothing_but_many_do():
    wells = {0: [1.0, 1.1, 0.9, FAILED], 2: [0.5, 0.55, 0.6, 0.5], 4: [0.2, FAILED, FAILED, 0.25]}
    table = differences(compared(wells))
    assert table["reliable"].to_dict() == {"2": True, "4": False}
    assert table.loc["2", "upper"] < 0
    assert "No value for 0 of 4 (2) and 1 of 4 (0)" in table.loc["2", "note"]


def test_wells_that_did_not_grow_qualify_a_lag_and_do_not_spoil_the_verdict():
    result = compared({0: [2.0, 2.1, 1.9, 2.0], 8: [3.0, 3.2, FLAT, FLAT], 16: [FLAT] * 4}, name="lag")
    assert result.reliable
    assert "only the wells that grew: 6 of 8" in result.answer
    assert differences(result).loc["16", "note"] == "Nothing grew with dose 16."


def test_noisy_treatments_do_not_widen_a_contrast_between_two_others():
    low = {0: [1.00, 1.03, 0.97, 1.01], 1: [1.10, 1.13, 1.08, 1.12]}
    alone, among = (differences(compared(own)).loc["1", NUMBERS] for own in (low, low | {8: [2, 5, 9, 3]}))
    assert list(alone) == list(among)
    assert alone["upper"] - alone["lower"] < 1.25 * np.ptp(
        stats.ttest_ind(low[1], low[0]).confidence_interval()
    )


def test_a_contrast_on_flagged_curves_says_so_in_its_own_row_and_sentence():
    flagged = Measurement(2.0, 1e-4, flagged=True)
    result = compared({"control": [1.0, 1.1, 0.9], "odd": [flagged, 2.1, 1.9], "plain": [0.5, 0.6, 0.4]})
    assert differences(result)["note"].str.contains("flagged as misfits: 1 of 6").to_dict() == {
        "odd": True,
        "plain": False,
    }
    assert result.answer.count("flagged as misfits") == 1


def test_many_treatments_lead_with_the_largest_and_not_the_first():
    wells = {
        name: list(level + np.array([-0.1, 0, 0.1]))
        for name, level in {"wt": 5, "aaa": 5, "bbb": 5, "ccc": 6, "zzz": 1}.items()
    }
    answer = compared(wells, factors=["strain"]).answer
    assert answer.startswith(
        "Of 4 comparisons with strain wt, maximum slope is lower in 1 (zzz) and higher in 1 (ccc)."
    )
    assert "is lower with zzz than" in answer


def test_the_first_factor_is_compared_within_the_others():
    noise = np.array([-0.01, 0, 0.01])
    wells = {
        (s, d): list(base + gain * (s == "mutant") + noise)
        for d, base, gain in (("x", 1, 0.5), ("y", 7, -2))
        for s in ("WT", "mutant")
    }
    table = differences(compared(wells, factors=["strain", "medium"]))
    assert dict(zip(table["medium"], table["estimate"], strict=True)) == pytest.approx(
        {"x": 0.5, "y": -2}, abs=0.01
    )


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        (["control", "2,5 mg/L", "10 mg/L"], ([0, 2.5, 10], "mg/L")),
        (["0", "1e-3", "0.5"], ([0, 0.001, 0.5], "")),
        (["1 mM", "2 µM"], None),
        (["1a", "2b"], None),
        (["0", "control"], None),
    ],
)
def test_which_labels_are_amounts(levels, expected):
    found = amounts(levels)
    assert (found and (list(found[0]), found[1])) == expected


def hill_plate(halves, doses=(0, 0.5, 1, 2, 4, 8)):
    noise = np.array([0.98, 1, 1.02])
    wells = {(s, str(d)): list(noise / (1 + (d / half) ** 2)) for s, half in halves.items() for d in doses}
    return described(measure_of(wells, factors=["strain", "dose"]))


def test_each_strain_has_its_half_effect_dose_or_a_bound():
    found = hill_plate({"WT": 1.4, "resistant": 30, "weak": 0.2})
    table = found.doses().query("measure == 'half_effect_dose'").set_index("strain")[NUMBERS]
    assert table.loc["WT", "estimate"] == pytest.approx(1.4, rel=0.04)
    assert 1.1 < table.loc["WT", "lower"] < 1.4 < table.loc["WT", "upper"] < 1.75
    np.testing.assert_array_equal(
        table.loc[["resistant", "weak"]], [[np.nan, 8, np.inf], [np.nan, -np.inf, 0.5]]
    )
    assert found.answer.startswith("As dose increases, maximum slope falls for every strain.")
    assert "less than 0.5 for weak" in found.answer and "more than 8 for resistant" in found.answer
    assert len(found.plot_quantities().legends[0].get_texts()) == 3


@given(st.lists(st.floats(0, 1.3), min_size=2, max_size=8), st.floats(0.01, 100))
def test_the_half_effect_dose_follows_the_unit_of_dose_and_not_that_of_growth(shares, unit):
    doses, means = np.r_[0, 2.0 ** np.arange(len(shares))], np.repeat([[1, *shares]], 50, axis=0).T
    plain = half_effect_draws(doses, means, np.random.default_rng(0))
    np.testing.assert_allclose(
        half_effect_draws(doses * unit, means * 8, np.random.default_rng(0)), plain * unit, rtol=1e-6
    )
    assert all(np.isinf(dose) or 0.999 <= dose <= 1.001 * doses[-1] for dose in plain)


def test_a_fall_from_all_to_nothing_may_be_anywhere_between_its_doses():
    draws = half_effect_draws(
        np.array([0, 1, 10.0]), np.repeat([[1], [1], [0]], 4000, 1), np.random.default_rng(0)
    )
    lower, upper = np.quantile(draws, [0.025, 0.975])
    assert 1 < lower < 1.2 and 9 < upper < 10


@pytest.mark.parametrize(
    ("rises", "expected", "note"),
    [
        ([[1, 1], [1, 0], [0, 0], [0, 0]], [4, 2, 4], "At 2, 50% of the wells grew."),
        ([[1, 1], [0, 0], [1, 1], [0, 0]], [8, 4, 8], "Nothing grew at 2, although"),
        ([[1, 1], [1, 1], [0.02, 0], [0, 0]], [4, 2, 4], "At 4, some wells rose"),
        ([[1, 1]] * 4, [np.nan, 8, np.inf], ""),
    ],
)
def test_the_mic_is_above_every_dose_with_visible_growth(rises, expected, note):
    row = (
        described(measure_of(dict(zip((0, 2, 4, 8), map(grew, rises), strict=True)), "grew")).doses().iloc[0]
    )
    np.testing.assert_array_equal(row[NUMBERS].astype(float), expected)
    assert row["note"].startswith(note)


def test_numbered_strains_are_not_doses_unless_named_so():
    measure = measure_of({n: [n, n + 0.1] for n in (1, 2, 3)}, factors=["strain"])
    assert "ranges from" in described(measure).answer
    assert "rises as strain increases" in described(measure, dose="strain").answer
    with pytest.raises(tw.DataError, match="No factor holds doses"):
        described(measure_of({n: [n, n + 0.1] for n in (1, 2, 3)}), dose=False).doses()
    with pytest.raises(tw.DataError, match="must name one of 'strain'"):
        described(measure, dose="salt")


def test_single_curves_keep_their_own_intervals_and_say_what_they_leave_out():
    found = described(
        measure_of({"a": [Measurement.within(5, 4, 8)], "b": [Measurement.within(2, 1.5, 2.5)]})
    )
    np.testing.assert_allclose(found.summary()[NUMBERS], [[5, 4, 8], [2, 1.5, 2.5]], atol=0.01)
    assert "leaves out the variation between replicates" in found.verdict


def test_one_plate_a_condition_has_means_but_no_intervals():
    plates = tw.examples.ecoplates(1, 5)
    found = tw.conditions(tw.plate_indices(plates, seed=1), "preservative")
    assert not found.reliable and "a single plate" in found.verdict
    assert found.summary()["estimate"].notna().all() and found.summary()["lower"].isna().all()


def test_gains_in_shelf_life_hold_the_truth_when_runs_end_early(monkeypatch):
    monkeypatch.setattr(hierarchy, "DRAWS", 1000)
    rng, held = np.random.default_rng(0), 0
    for _ in range(100):
        control, treated = rng.normal([[12], [27]], 1.5, (2, 4))
        wells = {"control": list(control), "nisin": [own if own < 28 else more_than(28) for own in treated]}
        _, lower, upper = compared(wells).effects[0].overall.difference.numbers(0.95)
        held += lower < 15 < upper
    assert held >= 87  # at 95% coverage, fewer has probability under 0.001


def test_small_quiet_conditions_do_not_narrow_the_interval_of_a_large_one():
    rng, levels, held = np.random.default_rng(0), np.array([1, 0.9, 0.6, 0.3, 0.1, 0.03]), []
    for _ in range(100):
        values = levels[:, None] * rng.normal(1, 0.05, (6, 3))
        groups = [CellMeans(own[:, None], np.full((3, 1), 0.002**2)) for own in values]
        lower, upper = np.quantile(treatment_means(groups, 6, rng, 1000)[:2], [0.025, 0.975], axis=1)
        held += list((lower < levels[:2]) & (levels[:2] < upper))
    assert np.mean(held) >= 0.89
