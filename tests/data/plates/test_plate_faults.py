"""Exports that are ambiguous, damaged or incomplete."""

import datetime as dt
import re

import numpy as np
import pandas as pd
import pytest
from plate_exports import Run, assert_reads, clock, noted, write
from plate_layouts import (
    LAYOUTS,
    OTHER,
    RUN,
    SECONDS,
    SMALL,
    beside,
    stamp,
    titled,
)

import tailwright as tw
from tailwright.errors import Option


def edited(rows, row, column, cell):
    rows = [list(each) for each in rows]
    rows[row][column : column + 1] = [] if cell is None else [cell]
    return rows


THOUSANDS = Run()
THOUSANDS.values[:] = 1.001 + (THOUSANDS.values * 10).round() / 100
SETTLED = {
    "no times down": (RUN.down()[1:], "interval", "30 min"),
    "no times across": ([row[1:] for row in RUN.across()], "interval", 0.5),
    "only cycles across": (RUN.across(range(1, 6), "Cycle"), "interval", "1800s"),
    "only cycles down": (RUN.down(range(1, 6), "Well"), "interval", "0:30:00"),
    "only cycles over grids": (RUN.grids(titled("Cycle {n}")), "interval", dt.timedelta(minutes=30)),
    "only cycles, long": (
        RUN.long(("Well", "Cycle", "OD"), lambda w, h: [w, int(2 * h)]),
        "interval",
        "30min",
    ),
    "seconds without a unit": (RUN.across(SECONDS), "time_unit", "s"),
    "times called T30": (RUN.down([f"T{s}" for s in SECONDS], "Well"), "time_unit", "s"),
    "a spreadsheet's day numbers": (
        RUN.across([f"{45365 + h / 24:.10f}" for h in RUN.hours]),
        "time_unit",
        "d",
    ),
    "counted reads and their mean": (
        beside(RUN.down([f"Read {n}" for n in range(1, 6)], "Well"), 6, "Mean", [1.0] * 96),
        "interval",
        0.5,
    ),
    "two-part times": (RUN.across(["0:00", "0:30", "1:00", "1:30", "2:00"]), "time_unit", "h"),
    "times of day": (RUN.across([clock(9 + hours) for hours in RUN.hours]), "time_unit", "clock"),
    "day or month": (RUN.across([stamp(h - 240, "%d/%m/%Y %H:%M") for h in RUN.hours]), "dayfirst", True),
    "an unknown time": (
        RUN.long(("Well", "age_h", "OD"), lambda well, hours: [well, hours]),
        "time",
        "age_h",
    ),
    "two unknown readings": (
        beside(RUN.long(("Well", "Time", "turbidity")), 0, "pH", OTHER.flat.ravel()),
        "response",
        "turbidity",
    ),
}


@pytest.mark.parametrize("name", SETTLED)
def test_what_cannot_be_known_is_refused_with_the_option_that_settles_it(name, tmp_path):
    rows, option, value = SETTLED[name]
    path = write(tmp_path / "run.txt", rows)
    with pytest.raises(tw.DataError, match=rf"(?s)run\.txt.* {option}=") as caught:
        tw.read_plates(path)
    assert caught.value.place.file == "run.txt"
    assert option in [part.name for part in caught.value.problem.parts if isinstance(part, Option)]
    assert_reads(tw.read_plates(path, **{option: value}), RUN.truth())


def test_a_comma_that_could_mark_thousands_is_refused(tmp_path):
    path = write(tmp_path / "run.txt", THOUSANDS.across(), decimal=",")
    with pytest.raises(tw.DataError, match="decimal="):
        tw.read_plates(path)
    assert_reads(tw.read_plates(path, decimal=","), THOUSANDS.truth())


BROKEN = {
    "a word among readings": (
        edited(RUN.across(), 2, 14, "bubble"),
        r"'bubble' at line 3 of run\.txt \(well B2\)",
    ),
    "a word in a grid": (edited(RUN.grids(titled("{h} h")), 3, 2, "0.l23"), r"'0\.l23' at line 4"),
    "a read that is all words": (
        [*RUN.across()[:3], ["1:00:00", *["err"] * 96], *RUN.across()[4:]],
        "'err' at line 4",
    ),
    "a missing time": (edited(RUN.across(), 3, 0, ""), "line 4 of run.txt"),
    "a missing last time": (edited(RUN.across(), 5, 0, ""), "line 6 of run.txt"),
    "a mistyped time": (edited(RUN.across(), 3, 0, "1:0O:00"), "line 4 of run.txt"),
    "a mistyped last time": (edited(RUN.across(), 5, 0, "2:0O:00"), "line 6 of run.txt"),
    "a missing time, long": (edited(RUN.long(), 3, 1, ""), "line 4 of run.txt"),
    "a missing well, long": (edited(RUN.long(), 3, 0, ""), "line 4 of run.txt"),
    "a grid without its time": (
        edited(RUN.grids(titled("{h} h")), 22, 0, ""),
        "lines 15 and 25|line 14 .* line 25",
    ),
    "a lost letter": (edited(RUN.grids(titled("{h} h")), 4, 0, ""), "no row letter on line 5"),
    "a missing first time": (edited(RUN.across(), 1, 0, "n/a"), "line 2 of run.txt"),
    "a mistyped first time": (edited(RUN.across(), 1, 0, "about 0"), "line 2 of run.txt"),
    "a lost row of a bare grid": (
        [row for at, row in enumerate(LAYOUTS["grids without labels"]) if at != 14],
        "lines 12, 13, .* do not make a grid",
    ),
    "a lost cell across": (edited(RUN.across(), 2, 5, None), "fewer cells on line 3"),
    "a lost cell down": (edited(RUN.down(), 2, 2, None), "fewer cells on line 3"),
    "a lost cell in a grid": (edited(RUN.grids(titled("{h} h")), 3, 2, None), "fewer cells on line 4"),
    "an extra cell across": (edited(RUN.across(), 2, 97, 0.5), "more cells .* line 3"),
    "an extra cell in a grid": (edited(RUN.grids(titled("{h} h")), 3, 13, 0.5), "more cells .* line 4"),
    "a well named twice": (edited(RUN.across(), 0, 2, "A01"), "Well A1 of plate run has different readings"),
    "days of times of day": (
        RUN.across(["9:00 AM", "8:50 AM", "9:10 AM", "9:05 AM", "9:00 AM"]),
        "how many days",
    ),
    "no readings": ([["name", "price"], ["tips", 12.5], ["plates", 80]], "no plate readings in run.txt"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_damaged_export_is_refused_with_its_line(name, tmp_path):
    rows, message = BROKEN[name]
    with pytest.raises(tw.DataError, match=message) as caught:
        tw.read_plates(write(tmp_path / "run.txt", rows))
    assert caught.value.place.file == "run.txt"
    if line := re.search(r"lines? (\d+)", str(caught.value)):
        assert caught.value.place.rows[0] == int(line[1])


def test_empty_and_masked_cells_leave_ragged_curves(tmp_path):
    rows = edited(edited(edited(RUN.across(), 1, 1, ""), 2, 1, "?????"), 5, 96, "*0.412*")
    frame = tw.read_plates(write(tmp_path / "run.txt", rows))
    assert_reads(frame, RUN.truth().iloc[2:-1])
    assert noted(frame, "1 empty cell, in run A1") and noted(frame, "2 masked or failed cells")


def test_overflow_is_a_lower_bound_that_survives_the_controls(tmp_path):
    rows = edited(edited(RUN.across(), 5, 2, "OVRFLW"), 4, 2, ">2,25")
    path = write(tmp_path / "run.txt", rows, decimal=",")
    frame = tw.read_plates(path)
    assert frame[frame["saturated"]][["well", "reading"]].to_numpy().tolist() == [
        ["A2", 2.25],
        ["A2", RUN.flat.max()],
    ]
    curves = tw.subtract_controls(frame, "A1")
    assert curves["signal"][curves["saturated"]].tolist() == pytest.approx(
        [2.25, RUN.flat.max()] - RUN.flat[3:, 0]
    )
    assert tw.read_plates(path, saturation=4)["reading"].max() == 4


@pytest.mark.slow
def test_a_run_with_overflow_and_gaps_recovers_its_curve(tmp_path, curve):
    truth = curve(49, height=2.0, noise=0.01)
    cells = [
        "OVER" if y > 1.8 else "" if at in (7, 20) else round(y + 0.1, 3)
        for at, y in enumerate(truth["signal"])
    ]
    rows = [["Hours", "A1", "A2"], *zip(truth["hours"], [0.1] * 49, cells, strict=True)]
    curves = tw.subtract_controls(tw.read_plates(write(tmp_path / "run.txt", rows)), "A1")
    height = (
        tw.fit(tw.Gompertz("hours", "signal"), curves, seed=1).summary().set_index("quantity").loc["height"]
    )
    assert curves["signal"].max() <= 1.8 < height["lower"]
    assert height["estimate"] == pytest.approx(2.0, abs=0.1)


@pytest.mark.parametrize(
    "option",
    [
        {"interval": 600},
        {"interval": "soon"},
        {"interval": 0},
        {"time_unit": "eons"},
        {"pattern": "("},
        {"decimal": ";"},
    ],
)
def test_a_bad_option_is_named(option, tmp_path):
    with pytest.raises(tw.DataError, match=next(iter(option))):
        tw.read_plates(write(tmp_path / "run.txt", RUN.across()), **option)


def test_a_long_table_keeps_its_labels_and_controls(tmp_path):
    table = SMALL.truth().assign(
        dose=lambda t: np.where(t["well"] < "C", "0.50", "10"), is_control=lambda t: t["well"] == "A1"
    )
    table.to_csv(tmp_path / "tidy.csv", index=False)
    frame = tw.read_plates(tmp_path / "tidy.csv")
    pd.testing.assert_frame_equal(
        frame.drop(columns="saturated"), table.rename(columns={"is_control": "control"})
    )


def test_days_called_d7_and_times_before_the_start(tmp_path):
    path = write(tmp_path / "run.txt", RUN.down(["D0", "D1", "D2", "D4", "D7"], "Well"))
    assert_reads(tw.read_plates(path), RUN.truth(hours=[0, 24, 48, 96, 168]))
    write(path, RUN.across(["-0:30:00", *map(clock, RUN.hours[:4])]))
    assert_reads(tw.read_plates(path), RUN.truth(hours=[-0.5, *RUN.hours[:4]]))


def test_readings_that_lack_a_well_are_reported(tmp_path):
    for rows, lost, place in (
        (edited(RUN.across(), 0, 10, ""), "well == 'A10'", "column 11"),
        (edited(RUN.down(), 10, 0, "A1O"), "well == 'A10'", "line 11"),
    ):
        frame = tw.read_plates(write(tmp_path / "run.txt", rows))
        assert_reads(frame, RUN.truth().query(f"not ({lost})"))
        assert noted(frame, place)


def test_options_that_do_not_apply_are_not_passed_over(tmp_path):
    path = write(tmp_path / "run.txt", RUN.across())
    assert noted(tw.read_plates(path, plate="tray"), "plate= was not used")
    with pytest.raises(tw.DataError, match="Leave out sheet="):
        tw.read_plates(path, sheet="Run 2")


@pytest.mark.parametrize(
    "rows", [RUN.down(RUN.hours, "Well"), [["Time", "A1", "A2"], *([t, 0.1, 0.2] for t in RUN.hours)]]
)
def test_times_without_a_unit_are_not_taken_for_hours(tmp_path, rows):
    path = write(tmp_path / "run.txt", rows)
    with pytest.raises(tw.DataError, match=r"no unit.*time_unit="):
        tw.read_plates(path)
    for unit, hours in (("h", 1), ("d", 24)):
        assert list(tw.read_plates(path, time_unit=unit)["hours"].unique()) == [hours * t for t in RUN.hours]
