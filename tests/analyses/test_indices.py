"""Plate indices against their definitions, a published experiment and simulated truth."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import tailwright as tw
from tailwright.analyses.indices import formulas


@pytest.fixture(scope="module")
def plates():
    return tw.examples.ecoplates(1, 7)


@given(st.lists(st.integers(-20, 200), min_size=2, max_size=31).filter(lambda c: sum(v > 25 for v in c) > 1))
def test_formulas_match_their_definitions(hundredths):
    colour = np.maximum(hundredths, 0) / 100
    used, shares = colour[colour > 0.25], colour / colour.sum()
    expected = [
        colour.mean(),
        len(used),
        stats.entropy(colour),
        1 - shares @ shares,
        stats.entropy(used, base=len(used)),
    ]
    found = formulas.indices(np.array(hundredths) / 100, 0.25, np.ones((len(colour), 1)))
    assert found[:, 0] == pytest.approx(expected)


def test_real_ecoplates_give_the_reference_table(shared_data):
    plates = tw.read_plates(shared_data / "growth" / "ecoplate_miki", layout="ecoplate")
    table = tw.plate_indices(plates).at(164).pivot(index="quantity", columns="plate", values="estimate")
    expected = [
        [0.6370, 0.5483, 0.5969, 0.2975, 0.7780, 0.3829],
        [17, 19, 16, 10, 17, 11],
        [2.9284, 2.9124, 2.8035, 2.7510, 2.8947, 2.5558],
    ]
    np.testing.assert_allclose(table.loc[["awcd", "richness", "shannon"]], expected, atol=5e-5)


def test_classes_add_up_to_the_plate(plates):
    indices = tw.plate_indices(plates)
    whole, parts = (t[t["quantity"] == "richness"] for t in (indices.summary(), indices.by_class()))
    assert parts["substrate_class"].nunique() == 6
    assert parts.groupby(["plate", "hours"])["estimate"].sum().tolist() == whole["estimate"].tolist()
    rows = indices.table.dropna()
    assert rows["estimate"].between(rows["lower"] - 1e-12, rows["upper"] + 1e-12).all()


def test_row_order_staggered_reads_and_earlier_subtraction_change_no_estimate(plates):
    clean = tw.plate_indices(plates, seed=1).summary()
    shuffled = tw.plate_indices(plates.sample(frac=1, random_state=1), seed=1).summary()
    pd.testing.assert_frame_equal(clean, shuffled.sort_values("plate", kind="stable", ignore_index=True))
    curves = tw.subtract_controls(plates)
    staggered = curves.assign(hours=curves["hours"] + pd.factorize(curves["well"])[0] / 1000)
    for other in (curves, staggered):
        np.testing.assert_allclose(tw.plate_indices(other).summary()["estimate"], clean["estimate"])


@pytest.mark.slow
def test_intervals_hold_the_true_average_colour():
    rng, well = np.random.default_rng(0), np.arange(96)
    levels = np.r_[0, rng.uniform(0.2, 1.5, 31)]
    plate = pd.DataFrame({"well": well, "hours": 48, "substrate": well % 32, "control": well % 32 == 0})
    data = pd.concat(
        plate.assign(plate=n, reading=levels[well % 32] * rng.normal(1, 0.3, 96) + rng.normal(0.1, 0.01, 96))
        for n in range(100)
    )
    rows = tw.plate_indices(data).summary().query("quantity == 'awcd'")
    # At 95% coverage, fewer than 87 of 100 has probability under 0.001.
    assert ((rows["lower"] < levels[1:].mean()) & (levels[1:].mean() < rows["upper"])).sum() >= 87
    assert (rows["upper"] - rows["lower"]).mean() == pytest.approx(3.92 * rows["estimate"].std(), rel=0.25)


def test_what_is_missing_is_said(plates, tmp_path):
    single = tw.plate_indices(plates[plates["block"] == "1"].dropna())
    assert "resampling substrates" in " ".join(single.notes)
    assert "lack a substrate" in " ".join(single.notes)
    assert single.report(tmp_path / "indices.html").read_text(encoding="utf-8").count("data:image/png") == 2


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: f.drop(columns="substrate"), "substrate='well'"),
        (lambda f: f.drop(columns="plate"), "more than one reading"),
        (lambda f: f[(f["plate"] == "R1") | ~f["control"]], "no control well on plate S1"),
    ],
)
def test_mistakes_name_their_remedy(plates, spoil, message):
    with pytest.raises(tw.DataError, match=message):
        tw.plate_indices(spoil(plates))


def test_level_and_seed_work_as_for_a_fit(plates):
    indices = tw.plate_indices(plates)
    narrow = tw.plate_indices(plates, level=0.5, seed=indices.seed)
    pd.testing.assert_frame_equal(indices.summary(0.5), narrow.summary())
    pd.testing.assert_frame_equal(indices.by_class(level=0.5), narrow.by_class())
    assert not narrow.summary().equals(indices.summary())
    with pytest.raises(ValueError, match="seed must be"):
        tw.plate_indices(plates, seed=-1)


@pytest.mark.parametrize("time", [2880, -100, "48h", np.nan])
def test_a_time_outside_the_run_has_no_nearest_read(plates, time):
    with pytest.raises(tw.DataError, match="Give a time from 0 to 120"):
        tw.plate_indices(plates).at(time)
