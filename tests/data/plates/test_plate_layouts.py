"""One export, in each layout and spelling."""

import datetime as dt

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from plate_exports import LETTERS, Run, assert_reads, clock, noted, write, write_book
from plate_layouts import (
    LARGE,
    LAYOUTS,
    OTHER,
    PREAMBLE,
    RUN,
    SMALL,
    beside,
    gen5,
    layered,
    softmax,
    stamp,
    tecan,
    titled,
)

import tailwright as tw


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
