import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import tailwright as tw
from tailwright.cli import main

pytestmark = pytest.mark.slow


@pytest.fixture
def trays():
    frame = tw.examples.preservative_trays()
    return frame[frame["well"].isin(["A1", "A5", "A9", "B1", "B2"])]


def growth(tmp_path, *arguments, out="out"):
    return main(["growth", *map(str, arguments), "--out", str(tmp_path / out)])


def test_demo_ends_in_the_simulated_difference(demo):
    folder, printed = demo
    assert "simulated" in printed
    assert "\nReliable: every fit" in printed
    assert "lower with sulphite than with rosemary" in printed.splitlines()[-3]
    contrasts = pd.read_csv(folder / "contrasts.csv", index_col=["quantity", "measure"])
    assert contrasts.loc[("lag", "difference"), "estimate"] == pytest.approx(
        10, abs=4.5
    )  # 3 SDs between plates
    assert contrasts.loc[("max_slope", "ratio"), "estimate"] == pytest.approx(0.7, abs=0.11)
    assert (folder / "report.html").read_text(encoding="utf-8").count("data:image/png") == 6 + 7
    assert len(tw.load(folder / "fits.nc")) == 186


def test_exports_with_a_map_and_a_sample_sheet_give_every_output(tmp_path, capsys):
    plates = tw.examples.ecoplates(2, outliers=0).query("well in ('A1', 'B1', 'B2')").dropna()
    (tmp_path / "reads").mkdir()
    for name, plate in plates.groupby("plate"):
        wide = plate.pivot(index="hours", columns="well", values="reading").rename_axis("Time (h)")
        wide.to_csv(tmp_path / "reads" / f"{name}.csv")
    (tmp_path / "samples.csv").write_text("plate,salt\nR1,none\nR2,none\nS1,=high\nS2,=high\n")
    (tmp_path / "map.csv").write_text("well,substrate,control\nA1,water,yes\nB1,ester,no\nB2,xylose,no\n")
    given = [tmp_path / "reads", "--layout", tmp_path / "map.csv", "--samples", tmp_path / "samples.csv"]
    asked = [
        "--compare=salt",
        "--threshold=0.3",
        "--curve=logistic",
        "--curve=Gompertz",
        "--figures=svg",
        "--figures=pdf",
    ]
    assert growth(tmp_path, *given, *asked) == 0
    out = tmp_path / "out"
    assert "2 plates against 2" in capsys.readouterr().out
    assert pd.read_csv(out / "contrasts.csv").iloc[0, :4].tolist() == [
        "'=high",
        "none",
        "difference",
        "time_to_threshold",
    ]
    assert (pd.read_csv(out / "summary.csv")["quantity"] == "time_to_threshold").sum() == 8
    assert (
        len(pd.read_csv(out / "curve_comparison.csv"))
        == 2 * len(pd.read_csv(out / "empirical_areas.csv"))
        == 16
    )
    assert (out / "figures" / "contrasts.pdf").read_bytes().startswith(b"%PDF")
    assert "<svg" in (out / "figures" / "curves-4.svg").read_text(encoding="utf-8")
    assert growth(tmp_path, *given) == 0
    assert not [*out.glob("*contrasts*"), *out.glob("figures/*")]
    assert growth(tmp_path, *given, out="reads") == 2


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
        (lambda f: f.rename(columns={"plate": "batch"}), [], "batch"),
        (lambda f: f, ["missing.csv"], "missing.csv"),
        (lambda f: f, ["--compare", "treatment"], "no column 'treatment'"),
        (lambda f: f, ["--compare", "plate", "--reference", "salt"], "--reference"),
        (lambda f: f, ["--reference", "salt"], "--compare"),
        (lambda f: f, ["--curve", "logistics"], "Did you mean 'logistic'"),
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


def test_from_the_readers_own_folder_to_the_comparison(tmp_path, shared_data, capsys):
    sheet = "".join(f"{arm}{number},{arm}\n" for arm in "NT" for number in (1, 2, 3))
    (tmp_path / "samples.csv").write_text(f"plate,treatment\n{sheet}")
    options = [
        "--layout",
        "ecoplate",
        "--samples",
        tmp_path / "samples.csv",
        "--compare",
        "treatment",
        "--at",
        164,
    ]
    assert growth(tmp_path, shared_data / "growth" / "ecoplate_miki", *options) == 0
    out = tmp_path / "out"
    assert pd.read_csv(out / "status.csv")["reliable"].tolist() == [True] * 558
    for words in (capsys.readouterr().out, (out / "report.html").read_text(encoding="utf-8")):
        assert "20150104/20150114Eco_T1.TXT" in words
        assert "3 plates against 3" in words
    indices = pd.read_csv(out / "indices.csv")
    assert list(indices) == ["plate", "hours", "quantity", "estimate", "lower", "upper"]
    colour = indices.query("quantity == 'awcd' and 163 < hours < 165")["estimate"].to_numpy()
    assert colour == pytest.approx([0.6370, 0.5483, 0.5969, 0.2975, 0.7780, 0.3829], abs=5e-5)
    row = pd.read_csv(out / "contrasts.csv").query("quantity == 'awcd'").iloc[0]
    pooled, welch = (stats.ttest_ind(colour[3:], colour[:3], equal_var=equal) for equal in (True, False))
    assert (
        np.ptp(pooled.confidence_interval())
        < row["upper"] - row["lower"]
        < 1.2 * np.ptp(welch.confidence_interval())
    )


def test_files_of_times_and_readings_alone_are_a_curve_each(tmp_path, curve):
    for seed, name in enumerate(("wild", "mutant")):
        curve(seed=seed).to_csv(tmp_path / f"{name}.csv", index=False)
    assert growth(tmp_path, tmp_path / "wild.csv", tmp_path / "mutant.csv") == 0
    assert list(pd.read_csv(tmp_path / "out" / "status.csv")["curve"]) == ["wild", "mutant"]


def test_a_time_for_indices_is_not_ignored_when_none_is_compared(tmp_path, capsys):
    tw.examples.ecoplates(2).query("well in ('A1', 'B1')").to_csv(tmp_path / "reads.csv", index=False)
    options = ("--compare", "preservative", "--quantity", "lag", "--at", 48)
    assert growth(tmp_path, tmp_path / "reads.csv", *options) == 2
    assert "--at is for indices" in capsys.readouterr().err
