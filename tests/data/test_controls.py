import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from tailwright.data.columns.curves import CurveColumns
from tailwright.data.plates.controls import split_controls, subtract_controls
from tailwright.data.plates.wells import canonical_well, well_position
from tailwright.data.tables.api import read_table
from tailwright.errors import DataError

FLAT = [0.1, 0.1, 0.1, 0.1]
GROWING = [0.1, 0.3, 0.9, 1.1]


def plate(name="P", **wells):
    rows = [(name, well, float(t), y) for well, readings in wells.items() for t, y in enumerate(readings)]
    return pd.DataFrame(rows, columns=["plate", "well", "hours", "reading"])


@pytest.mark.parametrize(
    ("label", "position", "canonical"),
    [
        ("a01", (0, 0), "A1"),
        (" H12 ", (7, 11), "H12"),
        ("AF48", (31, 47), "AF48"),
        ("A0", None, "A0"),
        ("wt1", None, "wt1"),
        ("B100", None, "B100"),
        (7, None, "7"),
    ],
)
def test_well_labels(label, position, canonical):
    assert (well_position(label), canonical_well(label)) == (position, canonical)


def test_the_median_is_subtracted_plate_by_plate_and_negatives_stay():
    first = plate("P", A1=[1, 2], A2=[2, 9], A3=[6, 3], B1=[1, 10])
    second = plate("Q", A1=[0, 0], A2=[1, 1], A3=[1, 1], B1=[5, 6])
    frame = pd.concat([first, second]).assign(remark="x")
    samples, controls, _ = split_controls(frame, "A1, a02 A3", CurveColumns(), None)
    assert samples["signal"].tolist() == [-1, 7, 4, 5]
    assert_frame_equal(samples[frame.columns], frame[frame["well"] == "B1"])
    assert controls["signal"].tolist()[:6] == [-1, -1, 0, 6, 4, 0]
    assert "signal" not in frame
    assert frame.attrs == {}


@pytest.mark.parametrize("marks", [(True, False), (1, 0), ("Yes", "no"), ("x", None), ("WAHR", "FALSCH")])
def test_a_column_can_mark_the_controls_of_a_lone_plate(marks):
    frame = plate(A1=[1, 2], B1=[5, 7]).drop(columns="plate")
    frame["Is Control"] = [marks[0]] * 2 + [marks[1]] * 2
    assert subtract_controls(frame)["signal"].tolist() == [4, 5]


def test_spellings_of_one_well_become_one_and_other_names_work():
    frame = plate(A1=[1, 2], B1=[5, 7]).assign(well=["no cells", "no cells", "b01", "B1"])
    result = subtract_controls(frame, "no cells")
    assert result["well"].tolist() == ["B1", "B1"]
    assert subtract_controls(frame.assign(well=[1, 1, 2, 2]), "1")["signal"].tolist() == [4, 5]


def test_controls_are_interpolated_across_offsets_and_missing_reads():
    frame = plate(A1=[0, np.nan, 2, 3], B1=[10, 10, np.nan, 10])
    frame.loc[frame["well"] == "B1", "hours"] += 0.1
    result = subtract_controls(frame, ["A1"])
    assert_allclose(result["signal"], [9.9, 8.9, np.nan, 7])


def test_a_control_that_stops_early_gives_way_to_the_others_or_is_noted():
    frame = plate(A1=[1, 1], A2=[3, 3, 3, 3], B1=[5, 5, 5, 5])
    assert subtract_controls(frame, "A1,A2")["signal"].tolist() == [3, 3, 2, 2]
    alone = subtract_controls(frame[frame["well"] != "A2"], "A1")
    assert alone["signal"].tolist() == [4, 4, 4, 4]
    assert "hours = 2 and 3" in alone.attrs["notes"][0]


def test_a_saturated_reading_is_its_limit_less_the_control():
    result = subtract_controls(plate(A1=[0.5] * 3, B1=["1", "OVRFLW", "4.2"]), "A1", saturation=4)
    assert result["signal"].tolist() == [0.5, 3.5, 3.5]
    assert result["saturated"].tolist() == [False, True, True]


def test_a_column_already_called_signal_is_kept():
    frame = plate(A1=[1, 1], B1=[5, 7]).rename(columns={"reading": "signal"})
    result = subtract_controls(frame, "A1", response="signal")
    assert (result["signal"].tolist(), result["original_signal"].tolist()) == ([4, 6], [5, 7])


@pytest.mark.parametrize(
    ("wells", "odd"),
    [
        ({"A1": FLAT, "A2": FLAT, "A3": [0.11, 0.09, 0.12, 0.13]}, []),
        ({"A1": FLAT, "A2": FLAT, "A3": GROWING}, ["A3"]),
        ({"A1": FLAT, "A2": FLAT, "A3": [0.8] * 4}, ["A3"]),
        ({"A1": FLAT, "A2": GROWING}, ["A2"]),
        ({"A1": FLAT, "A2": GROWING, "A3": GROWING}, ["A2", "A3"]),
        ({"A1": GROWING}, ["A1"]),
    ],
)
@pytest.mark.parametrize("scale", [1, 300])
def test_odd_controls_are_flagged_in_any_unit(wells, odd, scale):
    frame = plate(**wells, B1=GROWING)
    frame["reading"] *= scale
    frame.attrs["notes"] = ["Earlier."]
    samples, controls, curves = split_controls(frame, list(wells), CurveColumns(), None)
    assert [control.well for control, is_odd in curves["P"] if is_odd] == odd
    assert controls.loc[controls["odd"], "well"].unique().tolist() == odd
    assert [note.split()[2] for note in samples.attrs["notes"][1:]] == odd
    assert frame.attrs["notes"] == samples.attrs["notes"][:1] == ["Earlier."]


@pytest.mark.parametrize("contaminated", [["A2"], ["A2", "A3"]])
def test_contaminated_controls_are_left_out_of_the_background(contaminated):
    frame = plate(A1=FLAT, **dict.fromkeys(contaminated, GROWING), B1=GROWING)
    samples = subtract_controls(frame, ["A1", *contaminated])
    assert samples["signal"].tolist() == pytest.approx(np.subtract(GROWING, FLAT))
    assert all(note.endswith("was left out.") for note in samples.attrs["notes"])


GOOD = plate(A1=[1, 1], B1=[2, 3])


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (pd.concat([GOOD, plate("Q", B1=[2, 3])]), {}, "no control well on plate Q"),
        (plate(A1=[np.nan], B1=[2]), {}, "no control reading with a time on plate P"),
        (GOOD, {"controls": "A1,H9"}, "called 'H9'"),
        (GOOD, {"controls": "A1,B1"}, "Every well"),
        (GOOD, {"controls": []}, "list of controls is empty"),
        (GOOD, {"controls": None}, "no column that marks them"),
        (GOOD, {"plate": "tray"}, "no column 'tray'"),
        (GOOD.assign(control=["y", "y", "maybe", "n"]), {"controls": None}, "'maybe' at row 2"),
        (GOOD.assign(control=[1, 0, 0, 0]), {"controls": None}, "false at row 1"),
        (GOOD.assign(reading=[1, 1, "oops", 3]), {}, "'reading' holds 'oops' at row 2"),
        (GOOD.assign(hours=[0, 1, 0, "late"]), {}, "'hours' holds 'late' at row 3"),
        (GOOD.assign(well=["A1", "A1", None, "B1"]), {}, "'well' is empty at row 2"),
        (GOOD.assign(plate=["P", " ", "P", "P"]), {}, "'plate' is empty at row 1"),
        (GOOD.head(0), {}, "no rows"),
    ],
)
def test_mistakes_are_named(frame, options, message):
    with pytest.raises(DataError, match=message):
        subtract_controls(frame, **{"controls": "A1", **options})


@given(seed=st.integers(0, 10**6), controls=st.integers(1, 4))
def test_row_order_and_a_drift_shared_by_all_wells_change_nothing(seed, controls):
    rng = np.random.default_rng(seed)
    readings = rng.normal(size=(controls + 1, 5))
    names = [f"A{number + 1}" for number in range(controls + 1)]
    frame = plate(**dict(zip(names, readings + rng.normal(size=5), strict=True)))
    result = subtract_controls(frame.sample(frac=1, random_state=seed), names[1:]).sort_index()
    assert_allclose(result["signal"], readings[0] - np.median(readings[1:], axis=0), atol=1e-12)


@pytest.mark.parametrize(
    ("name", "note"),
    [
        ("ecoplate_miki", None),
        ("ecoplate_roger", "A9 of plate P11 rose by 1.79"),
        ("amiga_pm1", "only control"),
    ],
)
def test_public_plates_match_a_plain_median(shared_data, name, note):
    frame = read_table(shared_data / "growth" / f"tidy_{name}.csv")
    result = subtract_controls(frame, time="time_h", response="od")
    # On four of Roger's plates, the water in A5 and A9 was contaminated, and only A1 stayed clear.
    is_spoilt = frame["plate"].isin(["P06", "P08", "P09", "P11"]) & frame["well"].isin(["A5", "A9"])
    blank = frame["od"].where(frame["is_control"] & ~is_spoilt).groupby([frame["plate"], frame["time_h"]])
    assert_allclose(result["signal"], (frame["od"] - blank.transform("median"))[~frame["is_control"]])
    assert not result["saturated"].any()
    assert note in " ".join(result.attrs["notes"]) if note else result.attrs["notes"] == []


def test_the_users_own_saturation_flags_are_kept():
    frame = pd.DataFrame(
        {"well": ["A1", "A1", "B1", "B1"], "hours": [0, 1] * 2, "reading": [0.1, 0.1, 0.2, 0.9]}
    )
    flagged = frame.assign(saturated=frame["reading"] > 0.8)
    assert subtract_controls(flagged, "A1")["saturated"].tolist() == [False, True]
