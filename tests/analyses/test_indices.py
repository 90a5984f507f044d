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
    assert single.report(tmp_path / "indices.html").read_text(encoding="utf-8").count("data:image/png") == 3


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


@pytest.mark.parametrize("hours", [[0], [60], [120], [40, 60, 80, 100]])
def test_wild_readings_are_named_and_change_no_index(hours):
    clean = tw.examples.ecoplates(1, 7, outliers=0).fillna({"reading": 0.1})
    chosen = (clean["plate"] == "R1") & (clean["well"] == "B2") & clean["hours"].isin(hours)
    before, after = (
        tw.plate_indices(own, seed=1)
        for own in (clean, clean.assign(reading=clean["reading"].mask(chosen, 99.9)))
    )
    colours = [own.summary().query("quantity == 'awcd'")["estimate"] for own in (before, after)]
    np.testing.assert_allclose(*colours, atol=0.02)  # in full, it would add 1.07
    assert [note for note in after.notes if f"wild: R1 B2 at time {hours[0]} (99." in note]


def test_the_only_well_that_grows_is_not_wild_whatever_the_unit():
    well, hours = np.indices((30, 12)).reshape(2, -1)
    reading = 10 + (well == 3) * 300 / (1 + np.exp(6 - hours))
    indices = tw.plate_indices(
        pd.DataFrame({"well": well, "hours": hours, "reading": reading}), substrate="well"
    )
    assert not indices.readings.wild_notes


def test_areas_are_trapezoids_of_the_signals():
    plates = tw.examples.ecoplates(1, 4, outliers=0).fillna({"reading": 0.1})
    curves = tw.subtract_controls(plates).groupby(["plate", "well"])
    expected = curves.apply(lambda own: np.trapezoid(own["signal"], own["hours"]))
    areas = tw.plate_indices(plates, threshold=10).areas().set_index(["plate", "well"])
    np.testing.assert_allclose(areas["empirical_auc"][expected.index], expected)
    with pytest.raises(tw.DataError, match="two or more reads"):
        tw.plate_indices(plates.query("hours == 120")).areas()


def test_the_ordination_is_that_of_scikit_learn(plates):
    from sklearn.decomposition import PCA

    indices = tw.plate_indices(tw.examples.ecoplates(3, 4), seed=1)
    colours = indices.colours.query("hours == 120").pivot(index="plate", columns="substrate", values="colour")
    expected = PCA(2).fit(profiles := colours.div(colours.mean(axis=1), axis=0))
    found = indices.ordination(at=120)
    np.testing.assert_allclose(found["score"], expected.transform(profiles).ravel(), atol=1e-9)
    np.testing.assert_allclose(found["share"][:2], expected.explained_variance_ratio_)
    with pytest.raises(tw.DataError, match="needs 3 plates"):
        tw.plate_indices(plates).ordination()


def test_a_class_is_compared_by_its_own_colour():
    indices = tw.plate_indices(tw.examples.ecoplates(3, 4), seed=1)
    rows = indices.by_class().query("hours == 80 and substrate_class == 'polymer' and quantity == 'awcd'")
    row = tw.contrast(indices, "preservative", "awcd[polymer]", at=80).summary().iloc[0]
    assert [row["reference_mean"], row["treatment_mean"]] == pytest.approx(
        rows["estimate"].to_numpy().reshape(2, 3).mean(axis=1)
    )
