"""Layouts that are not recognised, read from the cells that the user names; and files that are not tables."""

import zipfile

import pytest
from plate_exports import Run, assert_reads, clock, noted, write, write_book
from plate_layouts import SMALL, titled

import tailwright as tw
from tailwright.data.plates import sheets
from tailwright.data.tables import grid, workbook

OTHER = Run(shape=(4, 6), seed=1)
# Each has words that no rule knows.
RANGES = {
    "across": (
        [["run 7"], [], ["aika", *SMALL.wells], ["näyte", *range(24)], *SMALL.across()[1:]],
        {"response": "B5:Y", "well": "B3:Y3", "time": "A5:A"},
    ),
    "down": (
        SMALL.down(SMALL.hours, "x"),
        {"response": "B2:F25", "well": "A2:A25", "time": "B1:F1", "time_unit": "h"},
    ),
    "long": (SMALL.long(("a", "b", "c")), {"response": "C2:C", "well": "A2:A", "time": "B2:B"}),
    "grids": (SMALL.grids(titled("aika {c}")), {"response": "B3:G6", "time": "A1", "every": 7}),
    "grids by their labels": (
        SMALL.grids(titled("luku {n}")),
        {"response": "B3:G6", "well": ["A3:A6", "B2:G2"], "every": 7, "interval": "30min"},
    ),
    "a table for each well, under one row of times": (
        [
            ["", *map(clock, SMALL.hours)],
            *(row for well, *own in SMALL.down()[1:] for row in ([well], ["ka", *own], ["sd", *[0.01] * 5])),
        ],
        {"response": "B3:F3", "well": "A2", "time": "B$1:F$1", "every": 3},
    ),
}


@pytest.mark.parametrize("name", RANGES)
def test_any_layout_is_read_from_its_ranges(name, tmp_path):
    rows, options = RANGES[name]
    for path in (write(tmp_path / "run.txt", rows), write_book(tmp_path / "run.xlsx", {"Sheet1": rows})):
        assert_reads(tw.read_plates(path, **options), SMALL.truth())


def test_a_file_that_is_not_understood_points_to_the_ranges(tmp_path):
    rows = [["aika", "kanta", "kanta"], ["", "1", "2"], *([hours, hours + 0.1, 0.2] for hours in SMALL.hours)]
    with pytest.raises(tw.DataError, match="say where the cells are"):
        tw.read_plates(write(tmp_path / "run.txt", rows))
    frame = tw.read_plates(
        tmp_path / "run.txt", response="B3:C", well=["B1:C1", "B2:C2"], time="A3:A", time_unit="h"
    )
    assert frame.groupby("well")["reading"].last().to_dict() == {"kanta/1": 2.1, "kanta/2": 0.2}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"response": "B2:Y6", "well": "B1:X1"}, "B1:X1 must be one cell"),
        ({"response": "B2:Y6", "well": "wells"}, "'wells' is no range"),
        ({"response": "B70:Y80"}, "no numbers in B70:Y80"),
        ({"response": "Y6:B2"}, "no numbers in Y6:B2"),
    ],
)
def test_a_range_that_misses_is_refused(options, message, tmp_path):
    with pytest.raises(tw.DataError, match=message):
        tw.read_plates(write(tmp_path / "run.txt", SMALL.across()), **options)


def test_readings_outside_the_ranges_are_noted(tmp_path):
    path = write(tmp_path / "run.txt", SMALL.across())
    assert noted(tw.read_plates(path, response="B2:Y5", well="B1:Y1", time="A2:A5"), "line 6")


def test_each_channel_of_a_list_has_its_own_column_of_times(tmp_path):
    later = [
        row[1:] for row in OTHER.long(("", "Time", "GFP"), lambda well, hours: [well, clock(hours + 0.25)])
    ]
    path = write(tmp_path / "run.txt", [one + other for one, other in zip(SMALL.long(), later, strict=True)])
    assert_reads(tw.read_plates(path, channel="OD"), SMALL.truth())
    assert_reads(tw.read_plates(path, channel="GFP"), OTHER.truth(hours=[h + 0.25 for h in OTHER.hours]))


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ('<?xml version="1.0"?>\n<Well Pos="A1">0.1</Well>', "XML"),
        ('<MeasurementResultData a="1">\n <Well>0.1</Well>', "XML"),
        ("<html><table><tr><td>A1</td></tr></table></html>", "HTML"),
        ('{"wells": [{"A1": 0.1}]}', "JSON"),
    ],
)
def test_an_unknown_format_is_called_so(text, kind, tmp_path):
    (tmp_path / "run.xls").write_text(text)
    for read in (tw.read_plates, tw.read_table):
        with pytest.raises(tw.DataError, match=f"is {kind}, a format that Tailwright does not know"):
            read(tmp_path / "run.xls")


def test_limits_refuse_before_anything_is_parsed(tmp_path, monkeypatch):
    def fail(*arguments, **options):
        raise AssertionError("the file was parsed")

    monkeypatch.setattr(grid.Gatherer, "add", fail)
    monkeypatch.setattr(grid, "MOST_CELLS", 100)
    with pytest.raises(tw.DataError, match="limit is 100 cells"):
        tw.read_table(write(tmp_path / "one.txt", SMALL.across()))
    monkeypatch.setattr(sheets, "MOST_TEXT_MEGABYTES", 0.001)
    with pytest.raises(tw.DataError, match="for all the files"):
        tw.read_plates([tmp_path / "one.txt", write(tmp_path / "two.txt", SMALL.across())])
    monkeypatch.setattr(workbook, "MOST_UNPACKED_MEGABYTES", 1)
    with zipfile.ZipFile(tmp_path / "run.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", " " * 2_000_000)
    with pytest.raises(tw.DataError, match="unpacks to over the limit of 1 MB"):
        tw.read_table(tmp_path / "run.xlsx")
