"""The growth command, from a file to its first sentence, tables and figures."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tailwright as tw
from tailwright.analyses.growth_study.command import _prior
from tailwright.analyses.growth_study.reading import read_readings
from tailwright.cli import _parser, main

CASES = Path(__file__).parents[1] / "models" / "growth" / "cases"
slow = pytest.mark.slow


@pytest.fixture
def growth(tmp_path, capsys):
    """Runs the command on a file or a frame, and gives what it printed."""

    def run(source, options, status=0):
        if isinstance(source, pd.DataFrame):
            source.to_csv(tmp_path / "reads.csv", index=False)
            source = tmp_path / "reads.csv"
        out = ["--out", str(tmp_path / "out"), "--workers", "1"]
        assert main(["growth", str(source), *options.split(), *out]) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


@pytest.fixture
def written(tmp_path):
    def read(name, *index):
        path = tmp_path / "out" / name
        return (
            pd.read_csv(path, index_col=list(index) or None).sort_index()
            if name.endswith("csv")
            else path.read_text(encoding="utf-8")
        )

    return read


def holds(rows, truth):
    return bool(((rows["lower"] < truth) & (truth < rows["upper"])).all())


@slow
def test_a_challenge_test_gives_each_shelf_life_and_its_gain(growth, written):
    printed = growth(
        CASES / "challenge.csv", "--response logcfu --logged log10 --compare preservative --threshold 7"
    )
    assert re.match(
        r"The time to reach 7 logcfu is 2\d\.\d days .* with nisin and .* The gain in shelf life", printed
    )
    table = written("conditions.csv", "quantity", "preservative")
    assert holds(table.loc["time_to_threshold"], [10.5, 20.9, 22.9])
    assert holds(table.loc["time_gained"], [10.4, 12.4])
    assert list(table.loc["max_slope", "estimate"]) == pytest.approx([0.60, 0.36, 0.45], rel=0.07)
    potential = table.loc["growth_potential"]
    assert potential.loc["control", "estimate"] == pytest.approx(8.7 - 1.7, abs=0.3)
    assert potential.loc["nisin", "upper"] == np.inf and 7 < potential.loc["nisin", "lower"] < 7.9
    page = written("report.html")
    assert "this batch of product" in page and "Time (days)" in page and "The lag is" in page
    assert "units of" not in page and "hours" not in page


@slow
def test_one_treatments_packs_are_one_curve_in_days(growth):
    counts = tw.examples.challenge_test().query("preservative == 'control'")
    printed = growth(counts[["day", "pack", "cfu"]], "--response cfu --log --threshold 1e7")
    [(days, lower, upper)] = re.findall(r"is ([\d.]+) days \(95% interval ([\d.]+) to ([\d.]+)", printed)
    assert float(days) == pytest.approx(counts["true_shelf_life"].iloc[0], abs=float(upper) - float(lower))
    assert "control wells" not in printed


def test_a_kill_is_a_log_reduction():
    counts = pd.read_csv(CASES / "kill_regrow.csv")
    batch = tw.fit_each(tw.Baranyi("day", "logcfu", logged="log10"), counts, "curve", seed=1, workers=1)
    row = tw.conditions(batch, "curve", "log_reduction").summary().iloc[0]
    assert row["lower"] < 2.9 < row["upper"] < row["lower"] + 1.5


@slow
def test_a_treatment_that_never_spoils_lasts_more_than_a_bound(growth, written):
    printed = growth(CASES / "never_spoils.csv", "--logged log10 --compare preservative --threshold 7")
    assert printed.startswith("The time to reach 7 logcfu is more than 28 days with nisin")
    gain = written("contrasts.csv").iloc[0]
    assert np.isnan(gain["estimate"]) and gain["upper"] == np.inf
    assert 12 < gain["lower"] < 28 - 13
    assert set(written("summary.csv")["preservative"]) == {"control", "nisin"}


@slow
def test_doses_give_doubling_times_and_the_mic(growth, written, tmp_path):
    printed = growth(CASES / "mic.csv", "--log --compare dose --unit well --figures svg")
    assert (
        "falls as dose increases" in printed.splitlines()[0] and "(the MIC) is 16" in printed.splitlines()[0]
    )
    table = written("conditions.csv", "quantity", "dose")
    assert list(table.loc["doubling_time", "estimate"][:3]) == pytest.approx([0.77, 0.99, 1.73], rel=0.05)
    assert holds(table.loc["lag"][:3], 2)
    assert list(table.loc["grew", "estimate"]) == [1, 1, 1, 0.5, 0]
    doubling = written("contrasts.csv").query("quantity == 'doubling_time' and measure == 'difference'")
    assert list(doubling["lower"] > 0) == [True, True, True, False]
    assert "doubling_time" in written("report.html")
    assert {"conditions.svg", "quantities.svg"} < {
        path.name for path in (tmp_path / "out" / "figures").iterdir()
    }


@slow
def test_a_knee_keeps_the_sign_of_a_slope_comparison_and_any_curve_is_a_well(growth, written):
    knee = pd.read_csv(CASES / "knee.csv").drop(columns="sample")
    printed = growth(knee, "--compare treatment --quantity max_slope --unit well --label OD600")
    assert printed.startswith("Maximum slope is lower with drug than with control")
    assert "OD600 per hour" in printed and "4 wells against 4" in printed
    assert written("contrasts.csv", "measure").loc["ratio", "estimate"] == pytest.approx(0.58, abs=0.07)


@slow
def test_the_real_antibiotic_plate_has_its_half_effect_dose(growth, written, shared_data):
    plate = pd.read_csv(shared_data / "growth" / "antibiotic" / "antibiotic.txt", sep="\t")
    growth(plate.query("conc in (0, 0.078, 0.156)"), "--compare conc --time-unit h")
    slopes = written("contrasts.csv", "quantity", "measure", "treatment")
    assert slopes.loc[("max_slope", "ratio", 0.078), "estimate"] == pytest.approx(0.69, abs=0.06)
    half = written("doses.csv", "measure", "quantity").loc[("half_effect_dose", "max_slope")]
    assert half["estimate"] == pytest.approx(0.14, abs=0.03)


@slow
def test_two_factors_are_panels_and_a_threshold_alone_is_reported(growth, written):
    plate = tw.examples.dose_plate(2, 2, doses=(0, 0.5, 2), reads=13).rename(columns={"hours": "time_h"})
    plate = plate.replace({"strain": {"B": "枯草菌 " + "long " * 40}})
    assert "falls for every strain" in growth(plate, "--compare strain --compare dose")
    assert list(written("contrasts.csv")["dose"].unique()) == [0, 0.5, 2]
    halves = written("doses.csv").query("measure == 'half_effect_dose' and quantity == 'max_slope'")
    assert list(halves["estimate"]) == pytest.approx([0.7, 0.91], rel=0.35)
    printed = growth(plate, "--threshold 0.5")
    assert re.match(r"The time to reach 0.5 reading ranges from \S+ to \S+ hours in 8 of 12 curves", printed)
    assert ">more than 24<" in written("report.html")


def test_four_reads_give_indices_areas_and_their_contrasts(growth, written):
    readings = pd.read_csv(CASES / "four_reads.csv")
    assert "average well colour" in growth(readings, "--layout ecoplate --compare treatment").splitlines()[0]
    is_water = readings["well"].isin(["A1", "A5", "A9"])
    wells = (readings.assign(od=readings["od"] - 0.1)[~is_water]).groupby(["plate", "well"])
    areas = wells.apply(lambda own: np.trapezoid(own["od"], own["hours"]))
    np.testing.assert_allclose(written("empirical_areas.csv", "plate", "well")["empirical_auc"], areas)
    contrasts = written("contrasts.csv", "measure", "quantity").loc["difference"]
    assert list(contrasts.index) == ["awcd", "empirical_auc", "richness", "shannon"]
    assert contrasts["lower"].notna().all()
    assert contrasts.loc["empirical_auc", "treatment_mean"] == pytest.approx(areas["T1":].mean())
    assert len(written("class_contrasts.csv")) == 2 * 6 and len(written("ordination.csv")) == 2 * 6
    assert re.findall("<h2>(.*)</h2>", written("report.html"))[:2] == [
        "Colour development",
        "Classes of substrate",
    ]


def test_a_plain_plate_with_few_reads_is_compared_by_its_areas(growth):
    plate = tw.examples.dose_plate(1, reads=4)
    assert growth(plate, "--compare dose").startswith("Area under the readings falls as dose increases")
    assert "need fitted curves" in growth(plate, "--compare dose --threshold 0.3", status=2)
    assert "needs fitted curves" in growth(plate, "--compare dose --quantity lag", status=2)


@pytest.mark.parametrize(
    ("change", "options", "curve", "count"),
    [
        (lambda f: f, "", "preservative", 3),
        (lambda f: f.drop(columns="pack").assign(code=range(len(f))), "", "preservative", 3),
        (lambda f: f.rename(columns={"pack": "batch"}), "", "preservative/batch", 9),
        (
            lambda f: pd.concat([f.assign(celsius=4), f.assign(celsius=8)]),
            "--compare celsius",
            "preservative/celsius",
            6,
        ),
        (lambda f: f, "--well preservative --well pack", "preservative/pack", 9),
    ],
)
def test_treatments_name_the_curves_of_a_table_with_no_wells(tmp_path, change, options, curve, count):
    change(tw.examples.challenge_test()).to_csv(path := tmp_path / "counts.csv", index=False)
    arguments = f"--response cfu --log --compare preservative {options} --out out"
    table = read_readings(_parser().parse_args(["growth", str(path), *arguments.split()]))
    assert table.attrs["columns"] == {"time": "day", "response": "cfu", "well": curve, "plate": None}
    assert table[curve].nunique() == count


def test_priors_are_written_as_they_are_printed():
    expected = "rate", tw.Prior("LogNormal", mu=-2, sigma=0.5)
    assert _prior(f"rate={expected[1]}") == _prior("rate = LogNormal(−2, 0.5)") == expected


@slow
def test_a_prior_reaches_the_fit(growth, written, curve):
    growth(curve(), "--strict --prior height=Uniform(1.7,1.8)")
    assert 1.7 <= written("summary.csv", "quantity").loc["a", "estimate"] <= 1.8
    assert "height ~ Uniform(lower=1.7, upper=1.8)" in written("report.html")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--prior rate", '--prior "rate=LogNormal'),
        ("--prior rate=LogNormal(__import__,1)", "is not a prior"),
        ("--prior rat=HalfNormal(1)", "Did you mean 'rate'"),
        ("--prior rate=Lognormal(0,1)", "Did you mean 'LogNormal'"),
        ("--prior rate=Normal(0,1)", "cannot be negative"),
        ("--compare strain --dose strain", "--dose must name"),
        ("--dose dose", "is for a comparison"),
        ("--label strain", "already"),
    ],
)
def test_mistakes_are_one_message(growth, options, message):
    [line] = growth(tw.examples.dose_plate(), options, status=2).splitlines()
    assert message in line
