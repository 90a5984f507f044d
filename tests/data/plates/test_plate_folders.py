"""Many files and sheets: which plate and time each read belongs to, and what is skipped."""

import datetime as dt
import shutil

import pytest
from plate_exports import Run, assert_reads, noted, write, write_book

import tailwright as tw

DAYS = [0, 24, 48]
N1, T1 = Run(DAYS, (4, 6)), Run(DAYS, (4, 6), seed=1)
PLATES = {"N1": N1, "T1": T1}
BOTH = (N1.truth("N1"), T1.truth("T1"))


def when(read, late=0.0):
    return dt.datetime(2024, 3, 14, 9) + dt.timedelta(hours=DAYS[read] + late)


def write_reads(folder, name, heading=lambda plate, read: []):
    for plate, run in PLATES.items():
        for read, hours in enumerate(DAYS):
            path = name.format(
                plate=plate, h=hours, n=read, date=when(read), serial=2 * read + (plate == "T1")
            )
            write(folder / path, [*heading(plate, read), *run.grid(read)])
    return folder


def stamped(plate, read):
    return [["Protocol:", f"eco {when(read):%d.%m.%Y %H:%M:%S}"], ["Absorbances Filter 1: 595nm"]]


@pytest.mark.parametrize(
    "name",
    [
        "{plate}_{h}h.txt",
        "{h} hours {plate}.txt",
        "{plate}_day{n}.txt",
        "{plate}_t{h}h.txt",
        "{h}h/{plate}.txt",
        "{plate}/{h}h.txt",
        "Day {n}/{plate}.txt",
        "{date:%Y-%m-%d}_{plate}.txt",
        "{plate}_{date:%Y%m%d_%H%M}.txt",
        "{plate} {date:%d.%m.%Y}.txt",
        "{date:%Y%m%d}{plate}.txt",
        "{date:%Y%m%d}/{date:%Y%m%d}Eco_{plate}.TXT",
    ],
)
def test_names_give_the_plate_and_the_time(name, tmp_path):
    assert_reads(tw.read_plates(write_reads(tmp_path, name)), *BOTH)


def test_plates_named_only_inside_their_files(tmp_path):
    write_reads(
        tmp_path, "export{serial}.txt", lambda plate, read: [["Barcode:", plate], *stamped(plate, read)]
    )
    assert_reads(tw.read_plates(tmp_path), *BOTH)


def test_names_that_do_not_show_the_plate_need_a_pattern(tmp_path):
    write_reads(tmp_path, "{plate}_r{n}.txt", stamped)
    with pytest.raises(tw.DataError, match=" pattern="):
        tw.read_plates(tmp_path)
    assert_reads(tw.read_plates(tmp_path, pattern="^(.+)_"), *BOTH)
    with pytest.raises(tw.DataError, match=r"matches no part of 'N1_r0\.txt'"):
        tw.read_plates(tmp_path, pattern="X([0-9])")


def test_numbered_files_are_one_plate_only_if_their_times_agree(tmp_path):
    assert_reads(tw.read_plates(write_reads(tmp_path, "{plate}_{n}.txt", stamped)), *BOTH)
    for heading in (
        lambda plate, read: [[f"2024-03-14 09:{read}5"]],
        lambda plate, read: stamped(plate, 2 - read),
    ):
        with pytest.raises(tw.DataError, match=r"minutes apart or out of order.* pattern="):
            tw.read_plates(write_reads(tmp_path, "{plate}_{n}.txt", heading))


def test_a_default_label_groups_files_only_when_the_user_says_so(tmp_path):
    def heading(plate, read):
        return [["Plate Number", f"Plate {1 + (plate == 'T1')}"], *stamped(plate, read)]

    with pytest.raises(tw.DataError, match=r"same plate.*'' goes by the labels"):
        tw.read_plates(write_reads(tmp_path, "{serial}x.txt", heading))
    assert_reads(tw.read_plates(tmp_path, pattern=""), N1.truth("Plate 1"), T1.truth("Plate 2"))


def test_lists_that_each_call_their_plate_1_are_asked_about(tmp_path):
    for name, run in (("oak", N1), ("pine", T1)):
        write(tmp_path / f"{name}.txt", run.long(("Plate", "Well", "Hours", "OD"), lambda *own: [1, *own]))
    with pytest.raises(tw.DataError, match=r"same plate.* pattern="):
        tw.read_plates(tmp_path)
    assert_reads(tw.read_plates(tmp_path, pattern="(.+)"), N1.truth("oak"), T1.truth("pine"))


def test_numbered_workbooks_keep_their_plates_apart(tmp_path):
    for first, name in ((0, "oak"), (3, "pine")):
        for read in range(3):
            runs = {f"Plate {at}": Run(DAYS, (4, 6), first + at) for at in (1, 2)}
            sheets = {plate: endpoint(run, read, plate) for plate, run in runs.items()}
            write_book(tmp_path / f"{name}_{first + read}.xlsx", sheets)
    plates = tw.read_plates(tmp_path)["plate"].unique().tolist()
    assert plates == ["oak Plate 1", "oak Plate 2", "pine Plate 1", "pine Plate 2"]


def test_a_pattern_can_take_the_time(tmp_path):
    write_reads(tmp_path, "{plate}-{n}.txt")
    assert_reads(tw.read_plates(tmp_path, pattern=r"(?P<plate>\w+)-(?P<time>\d)", time_unit="d"), *BOTH)
    with pytest.raises(tw.DataError, match=" interval="):
        tw.read_plates(tmp_path, pattern=r"(\w+)-")
    assert_reads(tw.read_plates(tmp_path, pattern=r"(\w+)-", interval="1 day"), *BOTH)


def test_a_missing_numbered_read_leaves_a_gap(tmp_path):
    (write_reads(tmp_path, "{plate}_read{n}.txt") / "N1_read1.txt").unlink()
    assert_reads(tw.read_plates(tmp_path, interval=24), BOTH[0].query("hours != 24"), BOTH[1])


def test_stamps_correct_the_times_in_names(tmp_path):
    write_reads(
        tmp_path, "{plate}_{h}h.txt", lambda plate, read: [[f"{when(read, late=read):%Y-%m-%d %H:%M}"]]
    )
    later = [path for path in tmp_path.iterdir() if "_0h" not in path.name]
    assert tw.read_plates(later)["hours"].unique().tolist() == [24, 49]


def test_stamps_of_one_afternoon_are_not_taken_for_days(tmp_path):
    write_reads(tmp_path, "{plate}_{h}h.txt", lambda plate, read: [[f"2024-04-01 15:0{read}"]])
    with pytest.raises(tw.DataError, match=" pattern="):
        tw.read_plates(tmp_path)
    assert_reads(tw.read_plates(tmp_path, pattern="(?P<time>[0-9]+h)"), *BOTH)


def test_copies_and_stray_files_are_skipped_and_reported(tmp_path):
    write_reads(tmp_path, "{date:%Y%m%d}/{date:%Y%m%d}Eco_{plate}.TXT", stamped)
    shutil.copy(tmp_path / "20240316/20240316Eco_T1.TXT", tmp_path / "20240314")
    shutil.copy(tmp_path / "20240315/20240315Eco_N1.TXT", tmp_path / "20240315/20240315Eco_N1 - Copy.TXT")
    shutil.copy(tmp_path / "20240315/20240315Eco_T1.TXT", tmp_path / "20240315/20240315Eco_T1 (1).TXT")
    shutil.copytree(tmp_path / "20240314", tmp_path / "backup")
    (tmp_path / "photo.jpg").write_bytes(b"\xff\xd8\0")
    (tmp_path / "protocol.prt").write_bytes(bytes(range(256)))
    (tmp_path / "empty.txt").touch()
    (tmp_path / ".DS_Store").write_bytes(b"\0\1")
    (tmp_path / "notes.txt").write_text("Plate T1 was dropped on day 2.\n")
    write(
        tmp_path / "samples.csv",
        [["plate", "date", "dose"], ["N1", "2024-03-14", 0], ["T1", "2024-03-14", 5]],
    )
    write(tmp_path / "incubator.csv", [["Time (h)", "pH", "light"], *([hours, 7.1, 30] for hours in DAYS)])
    write(tmp_path / "doses.csv", Run(shape=(4, 6), seed=5).grid(0))
    write(tmp_path / "out/summary.csv", N1.long())
    (tmp_path / "out/report.html").touch()
    frame = tw.read_plates(tmp_path)
    assert_reads(frame, *BOTH)
    assert noted(frame, "20240314/20240316Eco_T1.TXT, which repeats 20240316/20240316Eco_T1.TXT")
    for name in (
        "photo.jpg",
        "protocol.prt",
        "empty.txt",
        "notes.txt",
        "samples.csv",
        "incubator.csv",
        "doses.csv",
    ):
        assert noted(frame, name)
    with pytest.raises(tw.DataError, match=r"notes\.txt"):
        tw.read_plates([tmp_path, tmp_path / "notes.txt"])


def test_two_different_reads_at_one_time_are_refused(tmp_path):
    write(write_reads(tmp_path, "{plate}_{h}h.txt") / "N1_day1.txt", T1.grid(2))
    with pytest.raises(tw.DataError, match=r"different readings at 24 h.*N1_24h\.txt.*N1_day1\.txt"):
        tw.read_plates(tmp_path)


def test_a_read_that_lacks_the_stamp_of_the_others_is_refused(tmp_path):
    write(write_reads(tmp_path, "{plate}_read{n}.txt", stamped) / "N1_read1.txt", N1.grid(1))
    with pytest.raises(tw.DataError, match=r"no time for .*N1_read1\.txt"):
        tw.read_plates(tmp_path)


def test_experiments_in_different_folders_stay_apart(tmp_path):
    write_reads(tmp_path, "soil/{plate}_{h}h.txt")
    for read, hours in enumerate(DAYS):
        write(tmp_path / f"water/N1_{hours}h.txt", Run(DAYS, (4, 6), seed=2).grid(read))
    assert set(tw.read_plates(tmp_path)["plate"]) == {"soil/N1", "T1", "water/N1"}


def test_whole_runs_are_named_by_their_files_and_keep_their_own_clocks(tmp_path):
    other = Run([0.25, 7, 19.5, 31], seed=3)
    write(tmp_path / "2024-03-14 run.csv", [["Plate Number", "Plate 1"], *N1.across()])
    write(tmp_path / "2024-03-21 run.csv", [["Plate Number", "Plate 1"], *other.down()])
    assert_reads(tw.read_plates(tmp_path), N1.truth("2024-03-14 run"), other.truth("2024-03-21 run"))


def test_a_restarted_run_goes_on_from_its_start_time(tmp_path):
    write(tmp_path / "N1_a.txt", [["Date", "2024-03-14"], ["Time", "9:00:00 AM"], *N1.across()])
    write(tmp_path / "N1_b.txt", [["Date", "2024-03-16"], ["Time", "1:30:00 PM"], *T1.across()])
    assert_reads(tw.read_plates(tmp_path, pattern="(.+)_"), BOTH[0], T1.truth("N1", [52.5, 76.5, 100.5]))
    write(tmp_path / "N1_b.txt", T1.across())
    with pytest.raises(tw.DataError, match="times overlap"):
        tw.read_plates(tmp_path, pattern="(.+)_")


def test_files_of_different_channels_are_not_mixed(tmp_path):
    write(tmp_path / "a.txt", [["OD600"], *N1.across()])
    write(tmp_path / "b.txt", [["GFP"], *T1.across()])
    with pytest.raises(tw.DataError, match=" channel="):
        tw.read_plates(tmp_path)
    assert_reads(tw.read_plates(tmp_path, channel="OD"), N1.truth("a"))


def endpoint(run, read, plate):
    rows = [["", well, value, 3, 0.5] for well, value in zip(run.wells, run.flat[read], strict=True)]
    heading = [["Plate Number", plate], ["Date", when(read).date()], ["Time", when(read).time()]]
    return [
        *heading,
        ["Results"],
        ["Actual Temperature:", 25.6],
        ["Well ID", "Well", 590, "Count", "Mean"],
        *rows,
    ]


def test_a_workbook_for_each_time_and_a_sheet_for_each_plate(tmp_path):
    for read, name in enumerate(["0h_example", "24h_larvae", "48h_example"]):
        write_book(
            tmp_path / f"{name}.xlsx", {f"{p} - Sheet1": endpoint(run, read, p) for p, run in PLATES.items()}
        )
    assert_reads(tw.read_plates(tmp_path), *BOTH)


def test_two_workbooks_of_one_time_hold_different_plates(tmp_path):
    for seed, site in enumerate(["soil", "water"]):
        for read in (0, 1):
            sheets = {f"P{at}": Run(DAYS, (4, 6), 2 * seed + at).grid(read) for at in (1, 2)}
            write_book(tmp_path / f"{site}_{DAYS[read]}h.xlsx", sheets)
    assert list(tw.read_plates(tmp_path)["plate"].unique()) == ["soil P1", "soil P2", "water P1", "water P2"]


def test_sheets_may_be_times_plates_or_channels(tmp_path):
    path = tmp_path / "N1.xlsx"
    write_book(path, {f"Day {read}": N1.grid(read) for read in (2, 0, 1)} | {"Notes": [["by hand"]]})
    assert_reads(tw.read_plates(path), BOTH[0])
    write_book(path, {f"Sheet{read}": endpoint(N1, read, "Plate 1") for read in (2, 0, 1)})
    assert_reads(tw.read_plates(path), BOTH[0])
    write_book(path, {plate: [["Plate Number", "Plate 1"], *run.across()] for plate, run in PLATES.items()})
    assert_reads(tw.read_plates(path), *BOTH)
    write_book(path, {"OD600": N1.across(), "GFP": T1.across()})
    assert_reads(tw.read_plates(path, channel="OD600"), BOTH[0])


def test_unnamed_sheets_read_minutes_apart_are_not_taken_for_one_plate(tmp_path):
    sheets = {f"Sheet{at}": [[f"2024-03-14 09:0{at}"], *run.grid(0)] for at, run in enumerate([N1, T1])}
    with pytest.raises(tw.DataError, match=r"minutes apart.* sheet="):
        tw.read_plates(write_book(tmp_path / "day.xlsx", sheets))


def test_aborted_sheets_are_skipped_unless_asked_for(tmp_path):
    whole = Run(range(20), (4, 6))
    path = write_book(tmp_path / "run.xlsx", {"Sheet3": whole.down(), "Sheet2": N1.down(), "Sheet1": []})
    frame = tw.read_plates(path)
    assert_reads(frame, whole.truth())
    assert noted(frame, "'Sheet2' with 3 reads")
    assert_reads(tw.read_plates(path, sheet="Sheet2"), N1.truth())


def test_paths_that_hold_nothing_are_named(tmp_path, monkeypatch):
    with pytest.raises(tw.DataError, match="no files in"):
        tw.read_plates(tmp_path)
    with pytest.raises(tw.DataError, match=r"no file .*absent\.txt"):
        tw.read_plates(tmp_path / "absent.txt")
    monkeypatch.setattr("tailwright.data.plates.sheets.MOST_FILES", 5)
    with pytest.raises(tw.DataError, match="more than 5 files"):
        tw.read_plates(write_reads(tmp_path, "{plate}_{h}h.txt"))


def test_plates_whose_names_look_like_durations(tmp_path):
    for plate, run in (("16S", N1), ("2D", T1)):
        for read, hours in enumerate(DAYS):
            write(tmp_path / f"{plate}_{hours}h.txt", run.grid(read))
    assert_reads(tw.read_plates(tmp_path), N1.truth("16S"), T1.truth("2D"))


def test_a_grid_titled_as_a_map_is_skipped_with_a_note(tmp_path):
    run = Run()
    rows = [
        *run.grids(lambda at, hours: [["OD600"], [f"Time {hours} h"]]),
        ["Dilutions"],
        *Run(seed=1).grid(0),
    ]
    frame = tw.read_plates(write(tmp_path / "run.txt", rows))
    assert_reads(frame, run.truth())
    assert noted(frame, "suggest a map")


def test_lines_joined_by_quotation_marks_are_noted_in_every_file(tmp_path):
    for seed, name in enumerate(("first", "second")):
        path = write(tmp_path / f"{name}.txt", Run(seed=seed).across())
        path.write_text('"Notes\tone\ntwo"\n' + path.read_text())
    frame = tw.read_plates(tmp_path)
    assert noted(frame, "first.txt as one row") and noted(frame, "second.txt as one row")
