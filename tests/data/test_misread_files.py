"""Simulated files of kinds that are easy to misread. Each gives its right result, or advice that leads to it."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from plate_exports import noted

import tailwright as tw
from tailwright.cli import main
from tailwright.data.columns import parse_times
from tailwright.data.lab.dates import as_stamps, read_dates

CASES = Path(__file__).parent / "cases"
WEEKLY = pd.date_range("2024-01-03", periods=24, freq="7D")


def prepared(model, frame):
    [case] = model.prepare(frame, [np.arange(len(frame))])
    if isinstance(case, tw.DataError):
        raise case
    return case


def fall(case):
    """Of the geometric mean, in per cent."""
    into, out = (np.log(case.result[case.channel == side]).mean() for side in (0, 1))
    return 100 * (1 - np.exp(out - into))


def dates_of(frame):
    return list(as_stamps(read_dates(frame, "date").values))


@pytest.mark.parametrize("name", ["{}_T{}", "{}_{}", "{}_D{}", "{}{}", "{} - {}", "{0}/{0}_{1}"])
def test_a_default_label_does_not_join_files_of_different_names(name, tmp_path):
    for path in (CASES / "gen5_two_plates").iterdir():
        copy = tmp_path / f"{name.format(*path.stem.split('_T'))}.txt"
        copy.parent.mkdir(exist_ok=True)
        shutil.copy(path, copy)
    frame = tw.read_plates(tmp_path)
    hours = frame[frame["well"] == "A2"].groupby("plate")["hours"].agg(list).to_dict()
    assert hours == {plate: [0, 24, 48, 72, 96, 120] for plate in ("oak", "pine")}
    assert frame.query("plate == 'oak' and well == 'A2'")["reading"][:2].tolist() == [0.102, 0.291]
    assert noted(frame, "Grouped files into plates: oak (") and noted(frame, "from 2025-03-13 to 2025-03-25")


@pytest.mark.parametrize("separator", "\t,;|")
def test_thousands_points_are_asked_about_whatever_the_separator(separator, tmp_path):
    path = tmp_path / "thousands.txt"
    path.write_text((CASES / "thousands.txt").read_text().replace("\t", separator))
    with pytest.raises(tw.DataError, match=r"'1\.498' at line 4.*decimal="):
        tw.read_table(path)
    assert fall(prepared(tw.River(), tw.read_table(path, decimal=","))) == pytest.approx(69, abs=1)


@pytest.mark.parametrize("labels", [["Total", "Dissolved"], [665, 666]])
def test_fractions_of_a_sample_are_not_replicates(labels):
    table = tw.read_table(CASES / "fractions.csv").rename(columns={"ResultSampleFractionText": "x"})
    table["x"] = table["x"].map(dict(zip(["Total", "Dissolved"], labels, strict=True)))
    model = tw.River("ActivityStartDate", "Inlet", "Outlet", result="ResultMeasureValue")
    with pytest.raises(tw.DataError, match=r"by='x'.*replicates='x'"):
        prepared(model, table)
    apart = [fall(prepared(model, table[table["x"] == label])) for label in labels]
    assert apart == pytest.approx([58, 16], abs=4)
    assert len(prepared(replace(model, replicates="x"), table).result) == len(table)


def test_replicates_may_have_their_own_numbers_and_other_results():
    table = tw.examples.river_samples(12, replicates=3)
    others = np.random.default_rng(0).integers(1, 40, len(table))
    table = table.assign(sample=[f"S{at}" for at in range(len(table))], rep=list("ABC") * 12, zinc=others)
    assert prepared(tw.River(), table).result.size


def test_a_code_beside_tied_results_is_asked_about():
    table, model = tw.read_table(CASES / "status.csv"), tw.River("date", "in", "out")
    table.loc[0, "out"] = 2.0  # a result, and not the code
    with pytest.raises(tw.DataError, match=r"13 outflow.*'out_status'.*codes=") as caught:
        prepared(model, table)
    codes = {"0": "measured", "1": "measured", "2": "nondetect"}
    assert caught.value.option == f"codes={codes}"
    case = prepared(replace(model, codes=codes), table)
    assert case.result[case.censor < 0].tolist() == [0.05] * 13 and 2.0 in case.result
    assert not prepared(replace(model, codes=dict.fromkeys(codes, "measured")), table).censor.any()


def test_ties_at_a_minimum_are_asked_about_without_a_code():
    table, model = tw.read_table(CASES / "status.csv")[["date", "in", "out"]], tw.River("date", "in", "out")
    with pytest.raises(tw.DataError, match=r"'0\.05': 'nondetect'} and detection_limit=0\.05"):
        prepared(model, table)
    case = prepared(replace(model, codes={"0.05": "nondetect"}, detection_limit=0.05), table)
    assert case.result[case.censor < 0].tolist() == [0.05] * 13
    case = prepared(replace(model, codes={"0.05": "measured"}), table)
    assert (case.result == 0.05).sum() == 13 and not case.censor.any()


def test_coarsely_rounded_results_are_not_taken_for_ties():
    rng = np.random.default_rng(0)
    for _ in range(20):
        into, out = np.ceil(rng.lognormal([[3], [0.7]], 0.7, (2, 40)))
        assert not prepared(
            tw.River(), pd.DataFrame({"date": range(40), "inflow": into, "outflow": out})
        ).censor.any()


@pytest.mark.parametrize("percent", [True, False])
def test_per_cent_cells_are_the_shares_that_they_show(percent):
    table = tw.read_table(CASES / "percent_cells.xlsx")
    case = prepared(tw.Proportion("cover ~ grass", percent=percent), table)
    assert sorted(case.y) == pytest.approx(sorted(table["cover"])) and 0.23 in case.y
    assert noted(table, "formatted as per cent")


def test_a_number_typed_among_per_cent_cells_is_refused(tmp_path):
    book = openpyxl.load_workbook(CASES / "percent_cells.xlsx")
    book.active["B3"], book.active["B3"].number_format = 55, '0"%"'
    book.save(tmp_path / "mixed.xlsx")
    with pytest.raises(tw.DataError, match=r"'55' at row 3.*Format them all alike"):
        tw.read_table(tmp_path / "mixed.xlsx")


@pytest.mark.parametrize(
    ("name", "cause", "options"),
    [
        ("dates_year_first.csv", "year comes first or last.*yearfirst=True", {"yearfirst": True}),
        ("dates_no_year.csv", "without a year.*year=", {"year": 2024}),
        ("dates_half_converted.xlsx", "swapped its day and month.*dayfirst=True", {"dayfirst": True}),
    ],
)
def test_doubtful_dates_are_refused_with_their_cause(name, cause, options):
    with pytest.raises(tw.DataError, match=cause):
        prepared(tw.River(), tw.read_table(CASES / name))
    table = tw.read_table(CASES / name, **options)
    assert dates_of(table) == list(WEEKLY)
    assert noted(table, "'date' run from 2024-01-03 to 2024-06-12")


def test_a_leap_day_may_fall_in_the_second_year(tmp_path):
    (tmp_path / "lab.csv").write_text("date,y\n20.12,1\n29.02,2\n")
    assert tw.read_table(tmp_path / "lab.csv", year=2023)["date"].tolist() == ["2023-12-20", "2024-02-29"]
    with pytest.raises(tw.DataError, match=r"'29\.02' at line 3.*no date with year=2024"):
        tw.read_table(tmp_path / "lab.csv", year=2024)


def test_a_spreadsheets_day_numbers_are_dates():
    table = tw.read_table(CASES / "dates_year_first.csv").assign(date=45294 + 7 * np.arange(24))
    assert dates_of(table) == list(WEEKLY)
    assert any("from 2024-01-03 to 2024-06-12" in note for note in prepared(tw.River(), table).notes)


def test_dates_that_pandas_took_for_decimals_are_refused():
    with pytest.raises(tw.DataError, match="without a year"):
        parse_times(pd.read_csv(CASES / "dates_no_year.csv"), "date")
    assert parse_times(pd.DataFrame({"days": [1.1, 2.05, 3.1, 4.02, 5.1, 6.12]}), "days").values[0] == 1.1


def test_a_command_takes_the_options_that_it_advises(tmp_path, capsys):
    for name, advice, flags in (
        ("dates_year_first.csv", "--yearfirst", ["--yearfirst"]),
        ("dates_no_year.csv", "--year YYYY", ["--year", "2024"]),
        ("thousands.txt", '--decimal ","', ["--decimal", ","]),
    ):
        command = ["river", str(CASES / name), "--out", str(tmp_path)]
        assert main(command) == 2 and advice in capsys.readouterr().err
        # Covariates are looked for once the dates and results have been read.
        assert main([*command, *flags, "--removal", "absent"]) == 2 and "'absent'" in capsys.readouterr().err


def test_durations_in_a_workbook_that_counts_from_1904():
    assert tw.read_plates(CASES / "times_1904.xlsx")["hours"].unique().tolist() == list(range(0, 97, 4))
    table = tw.read_table(CASES / "times_1904.xlsx")
    assert parse_times(table, "Time").values.tolist() == list(range(0, 97, 4))
    assert parse_times(table[8:], "Time").values[0] == 32


@pytest.mark.parametrize("label", ["", "Итого", "合計", "P40"])
def test_a_last_row_of_sums_is_skipped_in_any_language(label, tmp_path):
    path = tmp_path / "totals.csv"
    path.write_text((CASES / "totals_row.csv").read_text().replace("\n,", f"\n{label},"), encoding="utf-8")
    table = tw.read_table(path)
    assert table["id"].tolist() == [f"P{at}" for at in range(40)] and noted(table, "line 42")


def test_a_last_row_that_is_one_columns_sum_by_chance_is_kept(tmp_path):
    (tmp_path / "counts.csv").write_text("day,count\n1,1\n2,1\n3,1\n4,3\n")
    assert len(tw.read_table(tmp_path / "counts.csv")) == 4


def test_text_that_is_not_unicode_says_how_it_was_read():
    assert noted(
        tw.read_table(CASES / "cp1251.csv"), "Windows-1252, which gives 'Êîíòðîëü'. If that is garbled"
    )
    assert set(tw.read_table(CASES / "cp1251.csv", encoding="windows-1251")["g"]) == {"Контроль", "Опыт"}
    with pytest.raises(tw.DataError, match="no encoding 'cyrillish'"):
        tw.read_table(CASES / "cp1251.csv", encoding="cyrillish")


def test_the_encoding_is_that_of_a_sample_sheet_too(tmp_path):
    (tmp_path / "samples.csv").write_text("plate,soil\ntecan_spots,粘土\n", encoding="shift_jis")
    frame = tw.read_plates(CASES / "tecan_spots.csv", samples=tmp_path / "samples.csv", encoding="shift_jis")
    assert set(frame["soil"]) == {"粘土"}


GERMAN = {"Cycles": "Zyklen", "Cycle": "Zyklus", "Time": "Zeit", "Mean": "Mittelwert", "StDev": "StAbw"}


def tecan(name, german, folder):
    text = (CASES / name).read_text(encoding="utf-8")
    for english, word in GERMAN.items() if german else ():
        text = text.replace(english, word)
    (folder / name).write_text(text, encoding="utf-8")
    return tw.read_plates(folder / name), [line.split(",") for line in text.splitlines()]


@pytest.mark.parametrize("german", [False, True])
def test_several_reads_in_a_well_give_their_mean(german, tmp_path):
    frame, rows = tecan("tecan_spots.csv", german, tmp_path)
    assert frame["well"].unique().tolist() == ["B2", "B3", "B4"]
    assert frame["hours"].tolist() == list(range(12)) * 3
    assert frame["reading"].tolist() == [
        float(c) for r in rows if r[0] in ("Mean", "Mittelwert") for c in r[1:]
    ]


@pytest.mark.parametrize("german", [False, True])
def test_a_row_of_times_below_each_well(german, tmp_path):
    frame, rows = tecan("tecan_time_rows.csv", german, tmp_path)
    np.testing.assert_allclose(frame["hours"], (np.arange(12) + np.arange(4)[:, None] / 60).ravel())
    assert frame["reading"].tolist() == [float(cell) for row in rows[5::2] for cell in row[1:]]


def test_a_plate_on_each_sheet():
    frame = tw.read_plates(CASES / "logphase.xlsx")
    assert frame.groupby(["plate", "well"]).size().tolist() == [13] * 12
    assert frame.groupby("plate")["reading"].last().to_dict() == {"Plate 1": 0.501, "Plate 2": 0.887}


def test_channels_stacked_without_a_gap():
    with pytest.raises(tw.DataError, match=r"'OD600' and 'green'.*channel="):
        tw.read_plates(CASES / "magellan.csv")
    for channel, first in (("OD600", 0.098), ("green", 87.11)):
        frame = tw.read_plates(CASES / "magellan.csv", channel=channel)
        assert (frame["hours"].tolist(), frame["reading"][0]) == (list(range(12)) * 3, first)


def test_a_list_followed_by_the_same_readings_as_grids():
    frame = tw.read_plates(CASES / "victor.txt")
    assert frame.groupby("well").size().tolist() == [8] * 96
    assert frame["hours"].max() == pytest.approx(14.03, abs=0.005) and frame["reading"].iloc[-1] == 1.093
    assert noted(frame, "Skipped what follows a list")


def test_proportions_tied_just_inside_a_bound_are_named_and_restored():
    table = tw.read_table(CASES / "nudged.csv")
    nudged, exact = (prepared(tw.Proportion("p ~ trt"), own) for own in (table, table.round(3)))
    assert nudged.y.tolist() == exact.y.tolist()
    assert all(any(f"tied at {value}," in note for note in nudged.notes) for value in ("1e-06", "0.999999"))
    milder = prepared(tw.Proportion("p ~ trt"), table.assign(p=table["p"].clip(0.01, 0.99)))
    assert milder.y.min() == 0.01 and any("tied at 0.01," in note for note in milder.notes)
