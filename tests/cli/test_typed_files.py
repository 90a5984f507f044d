"""Files as people type and save them give the clean file's result, or a message that names the cause."""

import re
import unicodedata

import numpy as np
import pandas as pd
import pytest

import tailwright as tw
from tailwright.analyses.contrasts.design import read_design
from tailwright.cli import main
from tailwright.data.columns import parse_times
from tailwright.data.columns.near_duplicates import refuse_near_duplicates

APART = unicodedata.normalize("NFD", "Köln")


@pytest.fixture
def reads(curve):
    """Two plates of a blank and a culture, twelve reads each."""
    wells = {"A1": curve(12, height=0), "A2": curve(12)}
    frames = [f.assign(plate=plate, well=well) for plate in ("Köln", "Bonn") for well, f in wells.items()]
    return pd.concat(frames, ignore_index=True).rename(columns={"signal": "reading"})


@pytest.fixture
def run(tmp_path, capsys):
    def command(name, table, *arguments, title=""):
        (tmp_path / "data.csv").write_text(title + table.to_csv(index=False), encoding="utf-8")
        status = main(
            [name, str(tmp_path / "data.csv"), *map(str, arguments), "--out", str(tmp_path / "out")]
        )
        return status, " ".join("".join(capsys.readouterr()).split())

    return command


def retyped(table, row, column, text):
    return table.assign(**{column: table[column].astype(object).mask(table.index == row, text)})


@pytest.mark.parametrize("typed", ["BONN", "Bonn.", "Ｂｏｎｎ"])
def test_a_mistyped_plate_does_not_take_a_reading_away(run, reads, typed):
    table = retyped(reads, 25, "plate", typed)
    status, message = run("growth", table, "--controls", "A1")
    assert status == 2 and f"'Bonn' and '{typed}'. See line 27 of data.csv" in message
    status, message = run("growth", table, "--time-unit", "h")
    assert status == 2 and f"'Bonn' and '{typed}'" in message


def test_curves_that_differ_in_case_and_share_their_times_are_two_curves(run, reads, tmp_path):
    table = reads.query("plate == 'Bonn'").replace({"well": {"A1": "aabb", "A2": "AaBb"}})
    assert run("growth", table)[0] == 0
    assert pd.read_csv(tmp_path / "out" / "status.csv")["well"].tolist() == ["aabb", "AaBb"]


@pytest.mark.parametrize("labels", [("no", "No"), ("north bank", "north  bank")])
def test_short_answers_and_doubled_spaces_are_near_duplicates_and_genotypes_are_not(labels):
    with pytest.raises(tw.DataError, match="See row 2"):
        refuse_near_duplicates(pd.DataFrame({"label": [labels[0], labels[0], labels[1]]}), "label")
    refuse_near_duplicates(pd.DataFrame({"label": ["Aa", "aa", "Köln", APART]}), "label")


def test_a_mistyped_answer_does_not_become_a_third_level(run):
    table = pd.DataFrame({"y": range(6), "smokes": ["No", *["yes", "no"] * 2, "no"]})
    status, message = run("redress", table, "y ~ smokes", "--bound", 0.3)
    assert status == 2 and "'No' and 'no'. See line 2 of data.csv" in message


def test_doses_with_decimal_commas_are_ordered_as_numbers():
    sheet = pd.DataFrame({"plate": list("abcd"), "dose": ["10", "2,5"] * 2})
    assert read_design(sheet[["plate"]], sheet, "dose").treatments == ["2,5", "10"]


def test_a_mistyped_pollutant_is_not_fitted_apart(run):
    table = retyped(tw.examples.river_samples(10).assign(metal="Total zinc"), 3, "metal", "total zinc")
    status, message = run("river", table, "--by", "metal")
    assert status == 2 and "'Total zinc' and 'total zinc'. See line 5 of data.csv" in message


def test_a_plate_of_controls_alone_is_noted(reads):
    notes = tw.subtract_controls(retyped(reads, 25, "plate", "Bnon"), "A1").attrs["notes"]
    assert "There are only control wells on plate Bnon, so it gives no curves." in notes


def test_a_read_that_no_control_covers_is_named_by_its_time(reads):
    [note] = tw.subtract_controls(reads.drop(index=11), "A1").attrs["notes"]
    assert note.startswith("No control of plate Köln was read at hours = 96,")


def test_an_accent_is_the_same_however_it_is_stored(reads, tmp_path):
    retyped(reads, 1, "plate", APART).to_csv(tmp_path / "reads.csv", index=False)
    assert tw.read_table(tmp_path / "reads.csv")["plate"].tolist() == reads["plate"].tolist()
    reads[:24].drop(columns="plate").to_csv(tmp_path / f"{APART}.csv", index=False)
    samples = pd.DataFrame({"plate": ["Köln"], "soil": ["clay"]})
    assert set(tw.read_plates(tmp_path / f"{APART}.csv", samples=samples)["soil"]) == {"clay"}


@pytest.mark.parametrize("style", ["%d. %b %Y", "%d%b%Y", "%d/%b/%Y", "%d. %m. %Y", "%Y-%b-%d"])
def test_dates_in_further_spellings(style):
    dates = pd.to_datetime(["2024-01-05", "2024-01-14", "2024-02-01"])
    times = parse_times(pd.DataFrame({"date": dates.strftime(style)}), "date")
    assert (times.start, times.values.tolist()) == (dates[0], [0, 9 * 24, 27 * 24])


def test_a_spreadsheets_day_numbers_are_not_taken_for_times_since_the_start(run, reads):
    status, message = run("growth", reads.assign(time=45362.375 + reads.pop("hours") / 24))
    assert status == 2 and "from 45362.38 to 45366.38, like dates" in message


def test_a_header_alone_is_called_so(run, reads):
    status, message = run("growth", reads[:0])
    assert status == 2 and "its only row is 'hours, reading, plate, well'" in message


def test_the_sample_sheet_is_named_where_it_lacks_a_column_or_has_other_sheets(run, reads, tmp_path):
    with pd.ExcelWriter(tmp_path / "samples.xlsx") as book:
        for name in ("soil", "dose"):
            pd.DataFrame({"plate": ["Köln", "Bonn"], name: [1, 2]}).to_excel(
                book, sheet_name=name, index=False
            )
    status, message = run("growth", reads, "--samples", tmp_path / "samples.xlsx", "--compare", "dose")
    assert status == 2 and "no column 'dose' in samples.xlsx or data.csv" in message
    notes = tw.read_plates(tmp_path / "data.csv", samples=tmp_path / "samples.xlsx").attrs["notes"]
    assert "Skipped other sheets beside the sample sheet: samples.xlsx (sheet 'dose')." in notes


def test_exclusions_on_a_second_sheet_are_not_passed_over(reads, tmp_path):
    reads.to_csv(tmp_path / "reads.csv", index=False)
    with pd.ExcelWriter(tmp_path / "exclude.xlsx") as book:
        for plate in ("Köln", "Bonn"):
            pd.DataFrame({"plate": [plate], "hours": [96]}).to_excel(book, sheet_name=plate, index=False)
        pd.DataFrame({"plate": ["Bonn"], "soil": ["clay"]}).to_excel(book, sheet_name="soils", index=False)
    plates = tw.read_plates(tmp_path / "reads.csv", exclude=tmp_path / "exclude.xlsx")
    assert len(plates) == len(reads) - 4 and plates["hours"].max() < 96
    assert "Skipped sheets that list no exclusions: exclude.xlsx (sheet 'soils')." in plates.attrs["notes"]


def test_remedies_are_in_a_commands_words(run):
    table = pd.DataFrame({"date": ["01/02/2024", "02/03/2024", "04/05/2024"], "inflow": 5, "outflow": 2})
    assert run("river", table)[1].endswith("or give --dayfirst True or --dayfirst False.")
    table = pd.DataFrame({"y": range(6), "sex": ["Male", *["female", "male"] * 2, "male"]})
    assert run("redress", table, "y ~ sex", "--bound", 0.3)[1].endswith("if they do differ, rename one.")


def test_a_curves_notes_name_lines_after_the_controls_are_subtracted(run, reads, tmp_path):
    table = retyped(retyped(reads, 15, "reading", ""), 37, "hours", 0)
    assert run("growth", table, "--controls", "A1")[0] == 0
    gap, repeat = pd.read_csv(tmp_path / "out" / "status.csv")["note"]
    assert "line 17 of data.csv" in gap
    assert "taken as replicates" in repeat


def test_a_reports_outliers_are_named_by_their_lines(run, tmp_path):
    table = tw.examples.plant_cover(4, 50, noise=0.2)
    table.loc[[4, 9], "cover"] = 0.99
    table.loc[2, "cover"] = np.nan
    assert run("proportions", table, "cover ~ grass", "--family", "beta", title="Survey\n\n")[0] == 0
    report = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert re.search(r"the clearest are at lines 8 and 13 of data\.csv", report)
