"""Python reads a long table as the command does, with the same guards."""

import numpy as np
import pandas as pd
import pytest

import tailwright as tw


@pytest.fixture
def reads(curve):
    wells = {"a01": curve(8, height=0), "A2": curve(8)}
    frames = [f.assign(tray=plate, well=well) for plate in ("Köln", "Bonn") for well, f in wells.items()]
    return pd.concat(frames, ignore_index=True).rename(columns={"hours": "days", "signal": "OD600"})


@pytest.fixture
def saved(tmp_path):
    def save(table, name="reads"):
        table.to_csv(tmp_path / f"{name}.csv", index=False)
        return tmp_path / f"{name}.csv"

    return save


def test_a_long_table_keeps_its_columns_and_its_unit_only_if_asked(reads, saved):
    table = tw.read_plates(saved(reads), as_written=True)
    assert table.attrs["columns"] == {"time": "days", "response": "OD600", "well": "well", "plate": "tray"}
    pd.testing.assert_frame_equal(table, reads.replace({"a01": "A1"}))
    for options in ({}, {"as_written": True, "time_unit": "d"}):
        assert tw.read_plates(saved(reads), **options)["hours"].max() == 96 * 24


@pytest.mark.parametrize("labels", [["2.50", "2.5"], ["k12", "wt"], ["s1", "S01"]])
def test_names_that_are_no_wells_stay_as_typed(reads, saved, labels):
    named = reads.replace({"well": dict(zip(["a01", "A2"], labels, strict=True))})
    assert list(tw.read_plates(saved(named), as_written=True)["well"].unique()) == labels


def test_files_are_plates_whose_wells_are_spelt_alike(reads, saved):
    plate = reads[:16].drop(columns="tray")
    paths = [saved(plate.replace({"a01": well}), name) for name, well in (("one", "p1"), ("two", "P01"))]
    table = tw.read_plates(paths, as_written=True)
    assert table.groupby("plate")["well"].agg(set).to_dict() == {"one": {"P1", "A2"}, "two": {"P1", "A2"}}
    with pytest.raises(tw.DataError, match="named twice"):
        tw.read_plates([*paths, paths[0]])


def test_a_doubtful_column_is_asked_for_in_pythons_words(reads, saved):
    with pytest.raises(tw.DataError, match=r"is the response\? Name it with response=") as caught:
        tw.read_plates(saved(reads.assign(value=1.0)), as_written=True)
    assert caught.value.option.flag == "--response"
    with pytest.raises(tw.DataError, match=r"is the time\? Name it with time="):
        tw.read_plates(saved(reads), as_written=True, response="days")


def test_counts_keep_their_limits_their_replicates_and_their_days(saved):
    counts = pd.DataFrame({"curve": "nisin", "days_stored": [0, 0, 3, 3, 7, 7], "pack": list("ab") * 3})
    counts["cfu"] = ["<10", "ND", "40", "75", "TNTC", ">3e5"]
    pd.testing.assert_frame_equal(tw.read_plates(saved(counts), as_written=True, response="cfu"), counts)
    with pytest.raises(tw.DataError, match="Column 'pack' tells them apart"):
        tw.read_plates(saved(counts), response="cfu")


def test_labelled_readings_of_one_time_are_replicates_only_if_the_user_says_so(reads, saved):
    path = saved(reads.rename(columns={"tray": "batch"}))
    with pytest.raises(tw.DataError, match=r"more than one reading.*plate='batch'.*replicates='batch'"):
        tw.read_plates(path, as_written=True)
    assert tw.read_plates(path, as_written=True, plate="batch").attrs["columns"]["plate"] == "batch"
    assert len(tw.read_plates(path, as_written=True, replicates="batch")) == len(reads)


def test_columns_that_only_sound_like_a_channel_or_a_time_stay_labels(reads, saved):
    table = reads.rename(columns={"days": "time"}).assign(GFP=7.5, filter=lambda own: own["well"] == "A2")
    assert tw.read_plates(saved(table), as_written=True).attrs["columns"]["response"] == "OD600"
    with pytest.raises(tw.DataError, match="Which of 'time' and 'week'"):
        tw.read_plates(saved(table.assign(week=np.repeat([1, 2], 16))), as_written=True)


def test_a_mistyped_plate_is_refused(reads, saved):
    reads.loc[17, "tray"] = "BONN"
    for as_written in (True, False):
        with pytest.raises(tw.DataError, match="'Bonn' and 'BONN'"):
            tw.read_plates(saved(reads), as_written=as_written)
    with pytest.raises(tw.DataError, match="'Bonn' and 'BONN'") as caught:
        tw.subtract_controls(tw.read_table(saved(reads)), "A1", time="days", response="OD600", plate="tray")
    assert (caught.value.place.file, caught.value.place.rows) == ("reads.csv", (19,))


def test_a_spreadsheets_day_numbers_are_not_fitted(curve):
    frame = curve()
    with pytest.raises(tw.DataError, match="from 45362 to 45366, like dates"):
        tw.fit(tw.Gompertz(), frame.assign(hours=45362 + frame["hours"] / 24))
