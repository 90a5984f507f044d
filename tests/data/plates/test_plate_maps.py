"""Plate maps, sample sheets, the EcoPlate layout and exclusions."""

import pandas as pd
import pytest
from plate_exports import Run, assert_reads, noted, write, write_book

import tailwright as tw

RUNS = {name: Run([0, 23.4, 47.9], (2, 3), seed) for seed, name in enumerate(["P1", "P2"])}
GRID = [["", 1, 2, 3], ["A", "Blank", "0.50", "10"], ["B", "none", "007", "NA"]]
LABELS = ["Blank", "0.50", "10", "none", "007", ""]


@pytest.fixture
def reads(tmp_path):
    for name, run in RUNS.items():
        write(tmp_path / "reads" / f"{name}.txt", run.across())
    return tmp_path / "reads"


def labels(frame, column, plate="P1"):
    wells = frame[frame["plate"] == plate].drop_duplicates("well").sort_values("well")
    return wells[column].fillna("").tolist()


def test_a_map_is_a_grid_or_a_list_in_a_file_or_a_frame(reads):
    wells = RUNS["P1"].wells
    listed = [["Well", "dose"], *([f"{w[0].lower()}0{w[1]}", x] for w, x in zip(wells, LABELS, strict=True))]
    parts = [["Row", "Col", "dose"], *([*w, x] for w, x in zip(wells, LABELS, strict=True))]
    for layout in (
        write(reads.parent / "dose.csv", GRID, ","),
        write(reads.parent / "titled.csv", [["dose"], *GRID], ";"),
        write(reads.parent / "corner.csv", [["dose", 1, 2, 3], *GRID[1:]]),
        write(reads.parent / "list.csv", [["My map"], [], *listed], ","),
        write_book(reads.parent / "parts.xlsx", {"Sheet1": parts}),
        pd.DataFrame(listed[1:], columns=listed[0]),
        pd.DataFrame(
            [row[1:] for row in GRID[1:]], index=pd.Index(["A", "B"], name="dose"), columns=[1, 2, 3]
        ),
    ):
        frame = tw.read_plates(reads, layout=layout)
        assert labels(frame, "dose") == labels(frame, "dose", "P2") == LABELS
        assert set(frame["well"][frame["control"]]) == {"A1"}
        assert noted(frame, "no labels for 2 wells: B3")


def test_maps_add_up_and_one_inside_the_folder_is_no_read(reads):
    strains = [["strain"], ["", 1, 2, 3], ["A", *"xxy"], ["B", *"yzz"]]
    doses = [["Dose (mg/L), day 1 stock"], ["", 1, 2, 3], ["A", 0, 1, 2], ["B", 4, 8, 16]]
    ranges = pd.DataFrame({"wells": ["A1:B2", "A3, B3"], "side": ["left", "right"]})
    frame = tw.read_plates(reads, layout=[write(reads / "map.csv", [*strains, [], *doses]), ranges])
    assert_reads(frame, *(run.truth(name) for name, run in RUNS.items()))
    assert labels(frame, "strain") == list("xxyyzz")
    assert labels(frame, "Dose (mg/L), day 1 stock") == ["0", "1", "2", "4", "8", "16"]
    assert labels(frame, "side") == ["left", "left", "right"] * 2
    assert "control" not in frame


def test_a_label_merged_over_wells_belongs_to_each(reads):
    rows = [["", 1, 2, 3], ["A", "x", "", "y"], ["B", "", "", "z"]]
    path = write_book(reads.parent / "strain.xlsx", {"Sheet1": rows}, merged=["B2:C3"])
    assert labels(tw.read_plates(reads, layout=path), "strain") == list("xxyxxz")


def test_maps_for_several_plates_are_joined_on_plate_and_well(reads):
    first, second = ([["", 1, 2, 3], ["A", *text[:3]], ["B", *text[3:]]] for text in ("uvwxyz", "zyxwvu"))
    listed = pd.DataFrame(
        {"plate": ["P2"] * 6 + ["P1"] * 6, "well": RUNS["P1"].wells * 2, "label": list("zyxwvuuvwxyz")}
    )
    for layout in (
        listed,
        write(reads.parent / "label.csv", [["Plate P1"], *first, ["Plate P2"], *second]),
        write(reads.parent / "label.txt", [["P1"], *first, ["P2"], *second]),
        write_book(reads.parent / "maps.xlsx", {"P1": first, "P2": second}),
        [write(reads.parent / "P1.csv", first), write(reads.parent / "P2.csv", second)],
    ):
        frame = tw.read_plates(reads, layout=layout)
        assert (labels(frame, "label"), labels(frame, "label", "P2")) == (list("uvwxyz"), list("zyxwvu"))
    with pytest.raises(tw.DataError, match="nothing of plate 'P1'"):
        tw.read_plates(reads, layout=listed[:6])
    with pytest.raises(tw.DataError, match=r"well A1 twice.*column 'plate'"):
        tw.read_plates(reads, layout=listed.drop(columns="plate"))


def test_a_treatment_called_control_is_not_subtracted(reads):
    layout = pd.DataFrame({"well": ["A1", "A2"], "treatment": ["control", "nisin"]})
    assert "control" not in tw.read_plates(reads, layout=layout)
    frame = tw.read_plates(reads, layout=layout.assign(Control=["", "x"]))
    assert set(frame["well"][frame["control"]]) == {"A2"}
    frame = tw.read_plates(reads, samples=pd.DataFrame({"plate": ["P1", "P2"], "control": ["yes", "no"]}))
    assert "control" not in frame and set(frame["original_control"]) == {"yes", "no"}


def test_a_plate_without_a_control_is_named(reads):
    layout = pd.DataFrame({"plate": ["P1", "P2"], "well": "A1", "content": ["blank", "culture"]})
    with pytest.raises(tw.DataError, match="no control well on plate P2"):
        tw.subtract_controls(tw.read_plates(reads, layout=layout))


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        (pd.DataFrame({"well": ["H12"], "dose": ["1"]}), "No well of the layout table is among"),
        (pd.DataFrame({"tube": ["A1"], "dose": ["1"]}), "Found no plate map"),
        (pd.DataFrame({"well": ["A1", None], "dose": ["1", "2"]}), "well is not named"),
        (pd.DataFrame({"well": ["A1"], "control": ["maybe"]}), "'maybe'"),
        ([pd.DataFrame({"well": ["A1"], "dose": [dose]}) for dose in "12"], "'2' for 'dose'.*'1' elsewhere"),
        ("ecoplates", 'no file ecoplates.*"ecoplate"'),
    ],
)
def test_a_faulty_map_is_refused(reads, layout, message):
    with pytest.raises(tw.DataError, match=message):
        tw.read_plates(reads, layout=layout)


def test_the_sample_sheet_keeps_its_text_and_its_order(reads):
    path = write(
        reads / "samples.csv", [["Plate_ID", "dose"], ["p2.txt", "10"], ["P1", "2.50"], ["P3", "0"]], ","
    )
    frame = tw.read_plates(reads, samples=path)
    assert frame[["plate", "dose"]].drop_duplicates().to_numpy().tolist() == [["P2", "10"], ["P1", "2.50"]]
    assert noted(frame, "no readings: P3")
    assert (
        labels(
            tw.read_plates(reads, samples=pd.DataFrame({"dose": [1.0, 0.5], "file": ["P1", "P2"]})), "dose"
        )[0]
        == "1"
    )


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([["plate", "dose"], ["P1", 1]], "nothing of plate 'P2'"),
        ([["plate", "dose"], ["P1", 1], ["P2", 2], ["P1", 3]], "plate P1 twice"),
        ([["tube", "dose"], ["x", 1], ["y", 2]], "No column of samples.csv names the plates"),
    ],
)
def test_a_faulty_sample_sheet_is_refused(reads, rows, message):
    with pytest.raises(tw.DataError, match=message):
        tw.read_plates(reads, samples=write(reads.parent / "samples.csv", rows, ","))


def test_the_ecoplate_layout(tmp_path):
    frame = tw.read_plates(write(tmp_path / "run.txt", Run().across()), layout="ecoplate")
    wells = frame.drop_duplicates("well").set_index("well")
    assert wells.index[wells["control"]].tolist() == ["A1", "A5", "A9"]
    assert wells.loc["H12", ["substrate", "substrate_class", "block"]].tolist() == [
        "putrescine",
        "amine",
        "3",
    ]
    assert wells.loc[["C1", "C5", "C9"], "substrate"].tolist() == ["Tween 40"] * 3
    assert wells[~wells["control"]].groupby("substrate_class")["substrate"].nunique().to_dict() == {
        "amine": 2,
        "amino acid": 6,
        "carbohydrate": 10,
        "carboxylic acid": 7,
        "phenolic compound": 2,
        "polymer": 4,
    }
    with pytest.raises(tw.DataError, match="An EcoPlate has wells A1 to H12"):
        tw.read_plates(write(tmp_path / "run.txt", Run(shape=(16, 24)).across()), layout="ecoplate")


@pytest.mark.parametrize(
    ("rule", "gone"),
    [
        ({"plate": "P2"}, "plate == 'P2'"),
        ({"well": "b02"}, "well == 'B2'"),
        ({"plate": "P1", "well": "A1:A3"}, "plate == 'P1' and well < 'B'"),
        ({"plate": "P1", "hours": 24}, "plate == 'P1' and 23 < hours < 24"),
        ({"well": "A1", "from": "1 day"}, "well == 'A1' and hours > 24"),
        ({"to": 0}, "hours == 0"),
    ],
)
def test_exclusions_remove_what_they_name_and_say_why(reads, rule, gone):
    frame = tw.read_plates(reads, exclude=pd.DataFrame([rule | {"reason": "dried out"}]))
    assert_reads(frame, *(run.truth(name).query(f"not ({gone})") for name, run in RUNS.items()))
    assert noted(frame, "readings): dried out.")


def test_an_excluded_plate_needs_neither_sound_cells_nor_a_sample(reads):
    rows = RUNS["P2"].across()
    rows[2][2] = "spilt"
    write(reads / "P2.txt", rows)
    exclude = write(reads / "exclude.csv", [["plate", "well", "reason"], ["P2", "", "spilt"]], ",")
    frame = tw.read_plates(reads, exclude=exclude, samples=pd.DataFrame({"plate": ["P1"], "dose": [1]}))
    assert_reads(frame, RUNS["P1"].truth("P1"))
    assert len(tw.read_plates(reads / "P1.txt", exclude=write(exclude, [["plate", "well", "reason"]]))) == 18


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"plate": "P9"}, "names plate 'P9'"),
        ({"well": "C1"}, "names well 'C1'"),
        ({"hours": 36}, "matches no read"),
        ({"hours": "noon"}, "'noon'"),
        ({"plate": "P1", "wel": "A1"}, "the column 'wel'"),
        ({"reason": "all bad"}, "names no plate, well or time"),
        ({"from": 0}, "No readings are left"),
    ],
)
def test_an_exclusion_that_misses_is_refused(reads, rule, message):
    with pytest.raises(tw.DataError, match=message):
        tw.read_plates(reads, exclude=pd.DataFrame([rule]))
