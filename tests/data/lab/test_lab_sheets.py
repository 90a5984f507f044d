"""Laboratory sheets, read with no model."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tailwright as tw
from tailwright.data.lab.cells import read_cells
from tailwright.data.lab.dates import read_dates
from tailwright.data.lab.qualifiers import ResultColumn
from tailwright.data.lab.rows import select_rows
from tailwright.data.lab.sheet import LabSheet

WELLS = """well,date,lead,flag,MDL,units
A,2024-01-13,0.4,,0.1,mg/L
A,2024-01-20,0.05,U,0.1,mg/L
B,2024-02-02,>900,,0.1,ug/L
B,spring,,,0.1,mg/L
"""


@pytest.fixture
def wells(tmp_path):
    (tmp_path / "wells.csv").write_text(WELLS)
    return tw.read_table(tmp_path / "wells.csv")


def test_one_column_is_read_with_its_qualifiers_limits_and_units(wells):
    sheet = LabSheet(wells, [ResultColumn("lead")], used=["well", "date"], unit="mg/L")
    results, notes = sheet.check(sheet.select(np.arange(4)))
    assert results["value"].tolist() == pytest.approx([0.4, 0.1, 0.9, np.nan], nan_ok=True)
    assert results["censor"].tolist() == [0, -1, 1, 0]
    assert sheet.notes + notes == [
        "Column 'flag' was read as qualifiers.",
        "Column 'MDL' gave the limit of 1 non-detects.",
        "Results in ug/L were converted to mg/L: 1.",
    ]


def test_a_fault_is_that_of_its_own_rows_and_keeps_its_place_and_option(wells):
    sheet = LabSheet(wells, [ResultColumn("lead")])
    with pytest.raises(tw.DataError, match="units are mixed") as caught:
        sheet.check(sheet.select(np.arange(4)))
    assert (caught.value.place.file, caught.value.place.rows) == ("wells.csv", (4,))
    assert caught.value.option.flag == '--unit "mg/L"'
    by_well, _ = sheet.check(sheet.select(np.arange(3)).assign(well=["A", "A", "B"]), within="well")
    assert by_well["unit"].tolist() == ["mg/L", "mg/L", "ug/L"]

    dates = read_dates(wells, "date")
    dates.require(np.arange(3))
    with pytest.raises(tw.DataError, match=r"'spring'.*as a date like the others") as caught:
        dates.require(np.arange(4))
    assert caught.value.place.rows == (5,)


def test_rows_are_selected_by_any_of_their_labels_in_every_column(wells):
    chosen = select_rows(wells, [("Well", "a"), ("units", "mg/l"), ("well", "b")])
    assert chosen.index.tolist() == wells.index[[0, 1, 3]].tolist()
    assert "Only rows whose well is a or b were used." in chosen.attrs["notes"]
    with pytest.raises(tw.DataError, match=r"never holds 'C'. Its labels are 'A' and 'B'"):
        select_rows(wells, [("well", "C")])


@pytest.mark.parametrize("other, number", [("0.5", 1200), ("<0.5", 1200), ("<0,5", 1.2), ("5", np.nan)])
def test_an_ambiguous_comma_is_settled_by_the_other_cells(other, number):
    assert read_cells(pd.Series([">1,200", other]), {}).number[0] == pytest.approx(number, nan_ok=True)


def test_one_file_cannot_be_both_sides(wells, tmp_path):
    with pytest.raises(tw.DataError, match="same file"):
        tw.read_sides(tmp_path / "wells.csv", str(tmp_path / "wells.csv"))


@given(st.floats(1e-6, 1e6), st.sampled_from(["", "<", "< ", ">"]))
def test_any_number_survives_its_sign(value, sign):
    cells = read_cells(pd.Series([f"{sign}{value!r}"]), {})
    assert cells.number[0] == value
    assert cells.meaning[0] == {"": "measured", "<": "nondetect", ">": "above"}[sign.strip()]


def test_headings_without_a_year_run_on_into_the_next(tmp_path):
    for side in "ab":
        (tmp_path / f"{side}.csv").write_text("name,Blank_1,Dec30_1,Dec30_2,Jan2_1\nCd,0,1,2,3\n")
    files = tmp_path / "a.csv", tmp_path / "b.csv"
    assert tw.read_sides(*files)["date"].tolist() == [1, 1, 4] * 2
    assert tw.read_sides(*files, year=2020)["date"].max() == pd.Timestamp("2021-01-02")


def test_each_file_counts_its_own_years(tmp_path):
    for name, headings in {
        "a": "Dec30,Apr5,Jun1,Oct3,Apr7",
        "b": "Jan1,Apr6,Jun2,Oct4,Apr8",
        "c": "Nov-23,Dec-23,Jan-24,Feb-24,Mar-24",
    }.items():
        (tmp_path / f"{name}.csv").write_text(f"name,{headings}\nCd,1,2,3,4,5\n")
    dates = tw.read_sides(tmp_path / "a.csv", tmp_path / "b.csv", year=2020)["date"].to_numpy()
    assert (dates[5:] - dates[:5]).astype("timedelta64[D]").astype(int).tolist() == [2, 1, 1, 1, 1]
    assert pd.Timestamp(dates[4]) == pd.Timestamp("2022-04-07")
    with pytest.raises(tw.DataError, match="a month and a year"):
        tw.read_sides(tmp_path / "a.csv", tmp_path / "c.csv")
