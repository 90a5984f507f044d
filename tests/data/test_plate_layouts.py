"""One export, in each layout and spelling."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from plate_exports import LETTERS, Run, assert_reads, clock, noted, write, write_book

import tailwright as tw

RUN, OTHER = Run(), Run(seed=1)
LARGE, SMALL = Run(shape=(16, 24)), Run(shape=(4, 6))
START = dt.datetime(2024, 3, 14, 23, 0)
SECONDS = [round(3600 * hours) for hours in RUN.hours]
PREAMBLE = [
    ["Software Version", "3.11.19"],
    ["Plate Number", "Plate 1"],
    ["Date", "3/4/2024"],
    ["Time", "1:29:17 PM"],
    ["Plate Type", "96 WELL PLATE"],
    ["Start Kinetic", "Runtime 24:00:00 (HH:MM:SS), Interval 0:30:00, 49 Reads"],
    ["Read", "Absorbance Endpoint"],
    ["End Kinetic"],
    [],
]
MAP = [
    ["Layout"],
    ["", *range(1, 13)],
    *([r, *(f"SPL{c}" for c in range(12)), "Well ID"] for r in "ABCDEFGH"),
]


def stamp(hours, style="%Y-%m-%d %H:%M:%S"):
    return (START + dt.timedelta(hours=hours)).strftime(style)


def beside(rows, at, name, cells):
    return [[*row[:at], cell, *row[at:]] for row, cell in zip(rows, [name, *cells], strict=True)]


def gen5(run, title="600"):
    return [[title], [], *(["", *row] for row in beside(run.across(), 1, f"T° {title}", [30.1] * 5)), []]


def tecan(run, title="OD"):
    lanes = [["Cycle Nr.", *range(1, 11)], ["Time [s]", *SECONDS], ["Temp. [°C]", *[30.1] * 5]]
    return [[title], *lanes, *run.down()[1:], []]


def softmax(run, times):
    rows = [["Plate:", "Plate1", 1.3, "PlateFormat", "Kinetic"], ["", "Temperature(°C)", *range(1, 13)]]
    for time, grid in zip(times, run.values, strict=True):
        rows += [[*([time, 37.0] if not at else ["", ""]), *row] for at, row in enumerate(grid)] + [[]]
    return [*rows, ["~End"]]


def layered(read):
    rows = [["", *range(1, 13)]]
    for at in range(8):
        rows += [[LETTERS[at], *RUN.values[read, at], 590], ["", *OTHER.values[read, at], 750]]
    return rows


def titled(words):
    return lambda at, hours: [[words.format(n=at + 1, h=hours, m=round(60 * hours), c=clock(hours))]]


def by_well(well, hours):
    return [well[0], int(well[1:])]


LAYOUTS = {
    "across": RUN.across(),
    "across below settings and a map": [*PREAMBLE, *MAP, [], *gen5(RUN)],
    "across above filler and results": [
        *gen5(RUN)[:-1],
        ["", "0:00:00"],
        ["", "0:00:00"],
        [],
        ["Results"],
        *OTHER.grid(0),
    ],
    "across with padded wells": RUN.across(
        wells=[f"{well[0].lower()}{int(well[1:]):02}" for well in RUN.wells]
    ),
    "across with wells in brackets": RUN.across(wells=[f"Un{at:04} ({w})" for at, w in enumerate(RUN.wells)]),
    "across in minutes": RUN.across([60 * hours for hours in RUN.hours], "Time (min)"),
    "across in days": RUN.across([f"{hours / 24:.10f}" for hours in RUN.hours], "days"),
    "across in words": RUN.across(["0 h", "0 h 30 min", "1 h", "1 h 30 min", "2 h"]),
    "across with no name for the time": RUN.across(name=""),
    "across with a row of units": [RUN.across()[0], ["[s]", *["OD"] * 96], *RUN.across(SECONDS)[1:]],
    "across with cycles": beside(RUN.across(SECONDS, "Time [s]"), 0, "Cycle Nr.", range(1, 6)),
    "across with seconds and hours": beside(RUN.across(SECONDS, "Time [s]"), 0, "Time [h]", RUN.hours),
    "across with stamps": RUN.across(map(stamp, RUN.hours), "Timestamp"),
    "across with dates beside times": beside(
        RUN.across([stamp(h, "%I:%M %p") for h in RUN.hours]),
        0,
        "Date",
        [stamp(h, "%m/%d/%Y") for h in RUN.hours],
    ),
    "across on a 12-hour clock": RUN.across([stamp(hours, "%I:%M:%S %p") for hours in RUN.hours]),
    "across on a 24-hour clock": RUN.across([stamp(hours, "%H:%M:%S") for hours in RUN.hours]),
    "across in h:mm": RUN.across(["0:00", "0:30", "1:00", "1:30", "2:00"], "Time (hh:mm)"),
    "across, last read first": [RUN.across()[0], *RUN.across()[:0:-1]],
    "across with a remark and a mean": [
        *RUN.across()[:3],
        ["lid opened"],
        [],
        *RUN.across()[3:],
        ["Mean", *OTHER.flat[0]],
    ],
    "across with its header repeated": [*RUN.across()[:3], RUN.across()[0], *RUN.across()[3:]],
    "across below three header lines": [
        ["Well", "", *RUN.wells],
        ["Content", "Time", *(f"Sample X{at}" for at in range(96))],
        ["Group", "", *"AB" * 48],
        *(["Raw Data (600)", *row] for row in RUN.across()[1:]),
    ],
    "down": RUN.down(),
    "down below cycles": [
        ["Date:", "14/03/2024"],
        ["Time:", "09:25:05"],
        ["Wavelength", 600, "nm"],
        *tecan(RUN),
    ],
    "down below seconds": [["Well positions", "Raw data"], *RUN.down([f"{s}s" for s in SECONDS], "")],
    "down below worded times": RUN.down([f"OD600 t={hours}h" for hours in RUN.hours], "Well"),
    "down beside labels": beside(RUN.down(name="Well"), 1, "Dilution", [0.1] * 96),
    "down beside rows and columns": [
        [
            "Well Row",
            "Well Col",
            "Content",
            *(f"Raw Data (600) {at + 1} - {h} h" for at, h in enumerate(RUN.hours)),
        ],
        *([*by_well(well, 0), "Sample X1", *row] for well, *row in RUN.down()[1:]),
    ],
    "down in two parts": [*RUN.down()[:49], ["second half"], *RUN.down()[49:]],
    "grids below durations": RUN.grids(titled("Time: {c}")),
    "grids below cycles": RUN.grids(titled("Cycle {n} ({m} min)")),
    "grids below settings": [*PREAMBLE, *RUN.grids(titled("600 - Time {n} ({c})"))],
    "grids below lanes": RUN.grids(
        lambda at, hours: [["Cycle Nr.", at + 1], ["Time [s]", SECONDS[at]], ["Temp. [°C]", 30 + at / 10]],
        corner="<>",
    ),
    "grids below stamps": RUN.grids(lambda at, hours: [["Measured " + stamp(hours, "%d.%m.%Y %H:%M")]]),
    "grids below a date and a time": RUN.grids(
        lambda at, h: [["Date", stamp(h, "%m/%d/%Y")], ["Time", stamp(h, "%I:%M:%S %p")]]
    ),
    "grids without letters": RUN.grids(titled("{h} h"), letters=False),
    "grids without numbers": RUN.grids(titled("{h} h"), numbers=False),
    "grids without labels": RUN.grids(titled("t = {m} min"), letters=False, numbers=False),
    "grids with the time in the corner": [
        r for at, h in enumerate(RUN.hours) for r in RUN.grid(at, corner=f"{h}h")
    ],
    "grids beside a column of times": [
        ["Time", "Row", *range(1, 13)],
        *([clock(hours), *row] for at, hours in enumerate(RUN.hours) for row in RUN.grid(at)[1:]),
    ],
    "grids turned": [
        row
        for at, h in enumerate(RUN.hours)
        for row in [[f"{h} h"], *map(list, zip(*RUN.grid(at), strict=True))]
    ],
    "grids side by side": [
        [cell for hours in RUN.hours for cell in [f"{hours} h", *[""] * 13]],
        *([cell for at in range(5) for cell in [*RUN.grid(at)[row], ""]] for row in range(9)),
    ],
    "grids timed at their left": softmax(RUN, ["0:00", "30:00", "1:00:00", "1:30:00", "2:00:00"]),
    "long": RUN.long(),
    "long below a title": [["Growth in LB"], [], *RUN.long()],
    "long with rows and columns": RUN.long(
        ("Row", "Col", "time_h", "value"), lambda w, h: [*by_well(w, h), h]
    ),
    "long with stamps": RUN.long(("well", "datetime", "abs"), lambda well, hours: [well, stamp(hours)]),
    "long with an unusual reading": RUN.long(("well", "hours", "turbidity")),
    "long with a row of units": [
        ["well", "time", "od"],
        ["", "min", ""],
        *RUN.long(row=lambda w, h: [w, 60 * h])[1:],
    ],
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_gives_the_same_readings(name, tmp_path):
    rows = LAYOUTS[name]
    for path in (
        write(tmp_path / "run.txt", rows, encoding="utf-16"),
        write(tmp_path / "run.csv", rows, ";", ",", encoding="cp1252"),
        write(tmp_path / "run.dat", rows, ","),
        write_book(tmp_path / "run.xlsx", {"Sheet1": rows}),
    ):
        assert_reads(tw.read_plates(path), RUN.truth())


@settings(max_examples=25)
@given(
    shape=st.sampled_from([(2, 3), (3, 4), (4, 6), (6, 8), (8, 12), (16, 24)]),
    steps=st.lists(st.integers(1, 40), min_size=2, max_size=5),
    layout=st.sampled_from(["across", "down", "long", "grids"]),
    indent=st.integers(0, 2),
    marks=st.sampled_from([("\t", "."), ("\t", ","), (";", ","), (",", "."), ("|", ".")]),
)
def test_any_plate_at_uneven_times_survives_a_round_trip(
    shape, steps, layout, indent, marks, tmp_path_factory
):
    run = Run(np.cumsum([0, *steps]) / 4, shape)
    rows = run.grids(titled("{h} h")) if layout == "grids" else getattr(run, layout)()
    path = write(tmp_path_factory.mktemp("plate") / "run.csv", [[""] * indent + row for row in rows], *marks)
    assert_reads(tw.read_plates(path), run.truth())


def test_the_frame_has_plain_columns_in_order_and_says_what_was_read(tmp_path):
    frame = tw.read_plates(write(tmp_path / "run.txt", LARGE.down()))
    assert frame.dtypes.astype(str).to_dict() == {
        "plate": "str",
        "well": "str",
        "hours": "float64",
        "reading": "float64",
        "saturated": "bool",
    }
    assert list(frame["well"].unique()) == LARGE.wells
    assert frame.attrs["notes"] == [
        "Read 1 plate (run) from run.txt (wells down): 384 wells with 5 reads, from 0 to 2 h."
    ]


def test_a_grid_set_out_with_spaces_or_without_a_corner_keeps_its_columns(tmp_path):
    rows = [row[1:] if row[:2] == ["", 1] else row for row in RUN.grids(titled("{h}h"))]
    for separator in " \t":
        assert_reads(tw.read_plates(write(tmp_path / "run.txt", rows, separator)), RUN.truth())


def test_part_of_a_plate_keeps_its_place(tmp_path):
    rows = [
        row
        for at, hours in enumerate(RUN.hours)
        for row in [
            [f"{hours} h"],
            *([line[0], *line[2:12]] for line in RUN.grid(at) if line[0] not in ("A", "H")),
        ]
    ]
    inner = RUN.truth().loc[lambda truth: truth["well"].str.fullmatch("[B-G](?:[2-9]|10|11)")]
    assert_reads(tw.read_plates(write(tmp_path / "run.txt", rows)), inner)


def test_empty_edge_wells_and_minutes_with_seconds(tmp_path):
    rows = softmax(RUN, ["0:00", "0:30", "1:00", "1:30", "2:00"])
    for at, row in enumerate(rows[2:-1]):
        for column in range(2, len(row)):
            row[column] = "" if at % 9 in (0, 7) or column in (2, 13) else row[column]
    inner = RUN.truth(hours=np.array(RUN.hours) / 60).loc[
        lambda t: t["well"].str.fullmatch("[B-G](?:[2-9]|10|11)")
    ]
    with pytest.raises(tw.DataError, match=r"'0:30'.*time_unit="):
        tw.read_plates(write(tmp_path / "run.txt", rows))
    assert_reads(tw.read_plates(tmp_path / "run.txt", time_unit="min"), inner)
    rows[0] += ["Absorbance", "Raw", 5, 120, 30]
    frame = tw.read_plates(write(tmp_path / "run.txt", rows))
    assert_reads(frame, inner)
    assert noted(frame, "wells that have no readings")


@pytest.mark.parametrize("layout", ["across", "down", "down, times after", "long"])
def test_each_well_keeps_times_of_its_own(layout, tmp_path):
    truth = SMALL.truth()
    truth["hours"] += truth["well"].map(SMALL.wells.index) / 100
    rows = []
    for well, curve in truth.groupby("well", sort=False):
        pair = [["Time [s]", *(3600 * curve["hours"]).round()], [well, *curve["reading"]]]
        rows += pair[::-1] if "after" in layout else pair
    if layout == "across":
        rows = list(zip(*rows, strict=True))
    if layout == "long":
        rows = [list(truth.columns), *truth.to_numpy().tolist()]
    assert_reads(tw.read_plates(write(tmp_path / "run.txt", rows)), truth)


def test_spreadsheet_times_run_past_midnight(tmp_path):
    run = Run([0, 12, 23.5, 24, 30.25, 49])
    cells = [dt.timedelta(hours=h) if h >= 24 else dt.time(int(h), int(h % 1 * 60)) for h in run.hours]
    assert_reads(
        tw.read_plates(write_book(tmp_path / "run.xlsx", {"Sheet1": run.across(cells)})), run.truth()
    )
    dated = [
        clock(h) if h < 24 else str(dt.datetime(1899, 12, 31) + dt.timedelta(hours=h)) for h in run.hours
    ]
    assert_reads(tw.read_plates(write(tmp_path / "run.txt", run.across(dated))), run.truth())
    run = Run(range(0, 60, 4))
    wrapped = [clock(hours % 24) for hours in run.hours]
    assert_reads(tw.read_plates(write(tmp_path / "run.txt", run.across(wrapped))), run.truth())


def test_daily_counts_of_curves_that_are_not_wells(tmp_path):
    names, days, counts = ["10", "2.50", "K12", "wild type"], [0, 1, 2, 4], np.arange(16).reshape(4, 4) ** 2
    across = [["Day", *names], *([day, *row] for day, row in zip(days, counts, strict=True))]
    down = [
        ["Sample", *(f"Day {day}" for day in days)],
        *([n, *row] for n, row in zip(names, counts.T, strict=True)),
    ]
    long = [
        ["dose", "day", "count"],
        *([n, d, counts[i, j]] for j, n in enumerate(names) for i, d in enumerate(days)),
    ]
    for rows in (across, down, long):
        frame = tw.read_plates(write(tmp_path / "run.csv", rows, ","))
        assert list(frame["well"].unique()) == names
        assert frame["hours"].tolist() == [0, 24, 48, 96] * 4
        assert frame["reading"].tolist() == counts.T.ravel().tolist()


def test_numbered_wells_are_curves_and_an_unused_blank_is_not(tmp_path):
    numbers = list(range(1, 25))
    rows = [["Label"], ["Info"], *beside(SMALL.across(wells=numbers), 1, "Blank", [0.0] * 5)]
    frame = tw.read_plates(write(tmp_path / "run.csv", rows, ","))
    assert_reads(
        frame, SMALL.truth().assign(well=lambda t: (t["well"].map(SMALL.wells.index) + 1).astype("str"))
    )
    assert noted(frame, "'Blank'")


def test_ecoplate_blocks_that_share_their_names_are_told_apart(tmp_path):
    def row(well, hours):
        letter, column = LETTERS.index(well[0]), int(well[1:]) - 1
        number = 32 * (column // 4) + 4 * letter + column % 4 + 1
        return [f"{well[0]}{column % 4 + 1}", number, *stamp(hours, "%d/%m/%Y %H:%M:%S").split()]

    rows = RUN.long(("Well", "WellNr", "Date", "Time", "OD700"), row)
    assert_reads(tw.read_plates(write(tmp_path / "run.csv", rows, ",")), RUN.truth())


CHANNELS = {
    "stacked across": ([*PREAMBLE, *gen5(RUN, "Read 1:590"), *gen5(OTHER, "GFP:485,528")], "590", "gfp"),
    "stacked down": ([*tecan(RUN), *tecan(OTHER, "Green")], "OD", "Green"),
    "untitled": ([*RUN.across(), [], *OTHER.across()], "#1", "#2"),
    "a line each in a grid": (
        [r for at, h in enumerate(RUN.hours) for r in [[f"{h} h"], *layered(at)]],
        590,
        750,
    ),
    "alternate grids": (
        [
            row
            for at, hours in enumerate(RUN.hours)
            for row in [[f"Time {clock(hours)}"], ["OD600"], *RUN.grid(at), ["GFP"], *OTHER.grid(at)]
        ],
        "OD600",
        "GFP",
    ),
    "a column of channels across": (
        [
            ["Content", *RUN.across()[0]],
            *(["Raw Data (600)", *row] for row in RUN.across()[1:]),
            *(["Raw Data (700)", *row] for row in OTHER.across()[1:]),
        ],
        600,
        700,
    ),
    "two columns of a long table": (beside(RUN.long(), 3, "GFP", OTHER.flat.ravel()), "OD600", "GFP"),
    "a column of a long table": (
        beside([*RUN.long(), *OTHER.long()[1:]], 0, "Wavelength", [590] * 480 + [750] * 480),
        590,
        750,
    ),
}


@pytest.mark.parametrize("name", CHANNELS)
def test_one_of_several_channels_must_be_chosen(name, tmp_path):
    rows, first, second = CHANNELS[name]
    path = write(tmp_path / "run.txt", rows)
    with pytest.raises(tw.DataError, match=r"2 channels.*channel="):
        tw.read_plates(path)
    with pytest.raises(tw.DataError, match="no channel 'lux'"):
        tw.read_plates(path, channel="lux")
    assert_reads(tw.read_plates(path, channel=first), RUN.truth())
    frame = tw.read_plates(path, channel=second)
    assert_reads(frame, OTHER.truth())
    assert noted(frame, "Skipped other channels")


SEVERAL_PLATES = {
    "tables": [["Plate 1"], *RUN.across(), [], ["Plate 2"], *OTHER.across()],
    "grids in turn": [
        row
        for at, hours in enumerate(RUN.hours)
        for row in [[f"Plate 1 - {hours} h"], *RUN.grid(at), [f"Plate 2 - {hours} h"], *OTHER.grid(at)]
    ],
    "grids beside columns": [
        ["Plate", "Time (h)", "Row", *range(1, 13)],
        *(
            [plate, hours, *row]
            for plate, run in (("Plate 1", RUN), ("Plate 2", OTHER))
            for at, hours in enumerate(run.hours)
            for row in run.grid(at)[1:]
        ),
    ],
    "a column across": beside(
        [*RUN.across(), *OTHER.across()[1:]], 0, "Plate", ["Plate 1"] * 5 + ["Plate 2"] * 5
    ),
    "a column down": beside(
        [*RUN.down(name="Well"), *OTHER.down()[1:]], 0, "Plate", ["Plate 1"] * 96 + ["Plate 2"] * 96
    ),
    "long": beside([*RUN.long(), *OTHER.long()[1:]], 0, "Plate ID", ["Plate 1"] * 480 + ["Plate 2"] * 480),
}


@pytest.mark.parametrize("name", SEVERAL_PLATES)
def test_several_plates_in_one_file(name, tmp_path):
    frame = tw.read_plates(write(tmp_path / "run.txt", SEVERAL_PLATES[name]))
    assert_reads(frame, RUN.truth("Plate 1"), OTHER.truth("Plate 2"))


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
    with pytest.raises(tw.DataError, match=rf"(?s)run\.txt.* {option}="):
        tw.read_plates(path)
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
    with pytest.raises(tw.DataError, match=message):
        tw.read_plates(write(tmp_path / "run.txt", rows))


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
