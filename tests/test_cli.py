import subprocess
import sys

import pandas as pd
import pytest

import tailwright as tw
from tailwright.cli import main


@pytest.fixture
def trays():
    frame = tw.examples.preservative_trays()
    return frame[frame["well"].isin(["A1", "A5", "A9", "B1", "B2"])]


def growth(tmp_path, *arguments, out="out"):
    return main(["growth", *map(str, arguments), "--out", str(tmp_path / out)])


def test_demo_recovers_the_simulated_difference(tmp_path, capsys):
    assert main(["demo", "--out", str(tmp_path), "--save"]) == 0
    assert "simulated" in capsys.readouterr().out
    assert pd.read_csv(tmp_path / "status.csv")["reliable"].tolist() == [True] * 186
    wide = pd.read_csv(tmp_path / "summary.csv").pivot(
        index=["quantity", "well"], columns="plate", values="estimate"
    )
    assert (wide["sulphite"] - wide["rosemary"])["lag"].median() == pytest.approx(10, abs=1.2)
    assert (wide["rosemary"] / wide["sulphite"])["height"].median() == pytest.approx(1.3, abs=0.07)
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count("data:image/png") == 2
    assert len(tw.load(tmp_path / "fits.nc")) == 186


def test_one_file_a_plate_and_a_german_spreadsheet_give_the_same_numbers(tmp_path, trays):
    trays.to_csv(tmp_path / "all.csv", index=False)
    for name, plate in trays.groupby("plate"):
        table = plate[["well", "hours", "reading"]].set_axis(["Well", "Time (h)", "OD600"], axis=1)
        (tmp_path / f"{name}.csv").write_text(
            "Versuch 3\n\n" + table.to_csv(index=False, sep=";", decimal=",")
        )
    assert growth(tmp_path, tmp_path / "all.csv") == 0
    assert (
        growth(
            tmp_path, tmp_path / "sulphite.csv", tmp_path / "rosemary.csv", "--controls", "a01,A5,A9", out="b"
        )
        == 0
    )
    clean, typed = (pd.read_csv(tmp_path / out / "summary.csv").drop(columns="unit") for out in ("out", "b"))
    assert clean["estimate"].notna().sum() > 20
    pd.testing.assert_frame_equal(clean, typed.set_axis(clean.columns, axis=1))


def test_labels_cannot_become_spreadsheet_formulas(tmp_path, curve):
    curve().assign(curve="=1+1").to_csv(tmp_path / "reads.csv", index=False)
    assert growth(tmp_path, tmp_path / "reads.csv") == 0
    assert pd.read_csv(tmp_path / "out" / "status.csv")["curve"].tolist() == ["'=1+1"]


@pytest.mark.parametrize(
    ("spoil", "arguments", "message"),
    [
        (lambda f: f, ["--time", "hour"], "hours"),
        (lambda f: f.rename(columns={"reading": "colour"}), [], "--response"),
        (lambda f: f.assign(reading=f["reading"].astype(object).where(f.index != 3, "jam")), [], "line 5"),
        (lambda f: f[(f["plate"] == "sulphite") | ~f["control"]], [], "no control well on plate rosemary"),
        (lambda f: f[f["hours"] < 10], [], "Too few reads"),
        (lambda f: f.rename(columns={"plate": "batch"}), [], "more than one reading"),
        (lambda f: f, ["missing.csv"], "missing.csv"),
    ],
)
def test_bad_input_is_one_message_and_status_2(tmp_path, trays, capsys, spoil, arguments, message):
    spoil(trays).to_csv(tmp_path / "reads.csv", index=False)
    assert growth(tmp_path, tmp_path / "reads.csv", *arguments) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "out").exists()


def test_only_our_own_results_are_overwritten(tmp_path, curve, capsys):
    curve().assign(well="B2").to_csv(tmp_path / "summary.csv", index=False)
    assert [growth(tmp_path, tmp_path / "summary.csv") for _ in range(2)] == [0, 0]
    assert growth(tmp_path, tmp_path / "summary.csv", out=".") == 2
    assert "did not write" in capsys.readouterr().err
    (tmp_path / "out" / "status.csv").write_text("my notes")
    assert growth(tmp_path, tmp_path / "summary.csv") == 2


def test_a_rerun_leaves_no_stale_draws_and_files_keep_their_own_plates(tmp_path, curve):
    curve().to_csv(tmp_path / "one.csv", index=False)
    assert growth(tmp_path, tmp_path / "one.csv", "--save") == 0
    curve().assign(well="B2").to_csv(tmp_path / "one.csv", index=False)
    pd.concat([curve().assign(well="B2", Plate=name) for name in "YZ"]).to_csv(
        tmp_path / "two.csv", index=False
    )
    assert growth(tmp_path, tmp_path / "one.csv", tmp_path / "two.csv") == 0
    assert pd.read_csv(tmp_path / "out" / "status.csv")["Plate"].tolist() == ["one", "Y", "Z"]
    assert not (tmp_path / "out" / "fits.nc").exists()


@pytest.mark.parametrize("arguments", [["--help"], ["growth"]])
def test_help_and_usage_errors_import_nothing_heavy(arguments):
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "tailwright", *arguments], capture_output=True, text=True
    )
    assert "usage:" in run.stdout + run.stderr
    assert not {"pymc", "pandas", "numpy"} & set(run.stderr.split())


def test_every_real_ecoplate_well_is_reliable(tmp_path, shared_data):
    columns = ["--time", "time_h", "--response", "od", "--well", "well", "--plate", "plate"]
    assert (
        growth(
            tmp_path, shared_data / "growth" / "tidy_ecoplate_miki.csv", *columns, "--controls", "A1,A5,A9"
        )
        == 0
    )
    assert pd.read_csv(tmp_path / "out" / "status.csv")["reliable"].tolist() == [True] * 558
