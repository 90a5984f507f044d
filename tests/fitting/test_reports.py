import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from IPython.core.formatters import DisplayFormatter
from scipy import stats

import tailwright as tw
from tailwright.analyses.priors.figures import rank_figure
from tailwright.cli import main
from tailwright.diagnostics.residuals.scores import from_probabilities
from tailwright.fitting import verdicts
from tailwright.fitting.residual_words import Goodness, Grade, grade_of
from tailwright.models.growth.figures import kinds_of_reading
from tailwright.models.growth.sheet_layout import arrange
from tailwright.reports.section import Tone

LABELS = ["<b>", "=1+1", r"$\x$"]


@pytest.fixture(scope="module")
def batch():
    data = tw.examples.growth_curves(3, seed=1).rename(columns={"signal": r"$\od$ <i>"})
    data["curve"] = data["curve"].map(dict(enumerate(LABELS, 1)))
    return tw.fit_each(tw.Gompertz(response=r"$\od$ <i>"), data, "curve", seed=1)


@pytest.mark.slow
def test_labels_stay_text_and_reports_need_no_network(batch, tmp_path):
    fit = batch["<b>"]
    pages = [r.report(tmp_path / "report.html").read_text(encoding="utf-8") for r in (batch, fit)]
    for page in [*pages, fit._repr_html_()]:
        assert "&lt;b&gt;" in page
        assert not re.search("<b>|<i>|<script|https?://", page)
    # Drawing would raise if these labels were read as mathematics.
    assert batch.plot()._repr_png_().startswith(b"\x89PNG")
    assert set(LABELS) <= {label.get_text() for label in batch.plot().axes[0].texts}


def test_displays_lead_with_the_answer_and_the_verdict(batch):
    _, answer, verdict, *_ = repr(batch["=1+1"]).splitlines()
    assert re.sub(r"\d+\.\d+", "#", answer) == (
        r"Sigmoid growth, in $\od$ <i>: height # (95% interval # to #), lag # hours (# to #), "
        "maximum slope # per hour (# to #)."
    )
    assert verdict.startswith("Reliable")
    assert repr(batch).startswith("3 of 3 curves grew (3 sigmoid).\nReliable")


def test_planted_outliers_are_the_ones_marked(curve):
    frame = curve(40)
    frame.loc[[3, 30], "signal"] += 0.5
    fit = tw.fit(tw.Gompertz(), frame, seed=1)
    assert kinds_of_reading(fit, fit.curve_draws.median())["outlier"].nonzero()[0].tolist() == [3, 30]


@pytest.mark.parametrize("order", [1, -1])
def test_wells_take_their_places_whichever_key_comes_first(order):
    keys = [(plate, well)[::order] for plate in ("N1", "T1") for well in ("A2", "h12", "C03")]
    first, second = arrange(["plate", "well"][::order], keys)
    assert (first.name, second.label, first.rows, first.columns) == ("plate N1", "T1", 8, 12)
    assert list(first.cells) == [(0, 1), (7, 11), (2, 2)]


def test_other_names_fill_pages():
    pages = arrange(["strain"], [(f"S{i}",) for i in range(100)])
    assert [(page.label, len(page.cells), page.is_plate) for page in pages] == [
        ("page 1", 96, False),
        ("page 2", 4, False),
    ]


def heading_verdict(page):
    return re.search(r'class="verdict (\w+)"[^>]*>(.*?)</p>', page).groups()


def test_a_misfit_heads_the_report_and_the_commands_answer(tmp_path, capsys):
    tw.examples.plant_cover(10, 12, outliers=0.1).to_csv(tmp_path / "cover.csv", index=False)
    command = ["proportions", str(tmp_path / "cover.csv"), "cover ~ grass + (1 | plot)", "--family", "beta"]
    assert main([*command, "--out", str(tmp_path / "out")]) == 0
    tone, verdict = heading_verdict((tmp_path / "out" / "report.html").read_text(encoding="utf-8"))
    assert tone == "bad"
    for words in (verdict, capsys.readouterr().out.splitlines()[2]):
        assert words.startswith("The model does not fit")
        assert "Reliable" not in words


def test_a_verdict_is_green_only_once_the_residuals_have_passed(batch, tmp_path):
    fit = next(fit for fit in batch.fits.values() if fit.residuals().passed)
    assert heading_verdict(fit._repr_html_())[0] == heading_verdict(batch._repr_html_())[0] == "open"
    assert heading_verdict(fit.report(tmp_path / "fit.html").read_text(encoding="utf-8"))[0] == "good"


def test_tails_that_student_errors_allow_for_are_a_doubt_and_no_misfit(curve):
    wild, light = curve(60), curve(400, noise=0)
    wild.loc[[10, 45], "signal"] += 2
    light["signal"] += np.random.default_rng(0).normal(0, 0.02, 400).clip(-0.035, 0.035)
    for frame, word in ((wild, "wilder"), (light, "lighter")):
        fit = tw.fit(tw.Gompertz(), frame, seed=1)
        verdict = fit.content(thorough=True).verdict
        assert (verdict.tone, word in verdict.text) == (Tone.DOUBTFUL, True)
        printed = repr(fit.residuals())
        assert printed.splitlines()[1] in verdict.text and "misfit" not in printed


@pytest.mark.parametrize(("spread", "grade"), [(1.0, Grade.WILD), (1.4, Grade.MISFIT)])
def test_variance_that_only_wild_readings_add_is_no_misfit(curve, spread, grade):
    residuals = tw.fit(tw.Gompertz(), curve(), seed=1).residuals()
    scores = spread * stats.norm.ppf((np.arange(1200) + 0.5) / 1200)
    scores[:15], scores[-15:] = -4, 4
    values = stats.norm.cdf(scores)
    simulated = from_probabilities(scores, values, values, np.zeros(1200), np.random.default_rng(0))
    residuals = replace(residuals, scores=simulated, time=None)
    assert "dispersion" in [outcome.test for outcome in residuals.departures]
    assert grade_of(residuals) is grade


@pytest.mark.parametrize(
    ("counts", "tone"),
    [
        ({"ok": 3, "wild readings": 1}, "GOOD"),
        ({"ok": 97, "misfit": 3}, "GOOD"),
        ({"ok": 3, "misfit": 1}, "DOUBTFUL"),
        ({"ok": 85, "misfit": 15}, "BAD"),
        ({"misfit": 1}, "BAD"),
        ({"ok": 3, "not checked": 1}, "OPEN"),
        ({"not checked": 2}, "OPEN"),
    ],
)
def test_a_batch_is_judged_by_its_share_of_misfits(counts, tone):
    batch = tw.Batch(tw.Gompertz(), ["well"], {(n,): "" for n in range(sum(counts.values()))}, 1)
    batch.goodness = [Goodness(Grade(cell)) for cell, count in counts.items() for _ in range(count)]
    assert verdicts.batch_residuals(batch).tone.name == tone


def poisson(data):
    pm.Poisson("insects", pm.LogNormal("rate", 1, 1), observed=data["insects"])


def test_a_batch_of_any_model_shows_its_estimates_and_reports_its_misfit(tmp_path):
    clumped = np.random.default_rng(0).negative_binomial(1, 0.2, 240)
    data = pd.DataFrame({"trap": np.repeat(["a", "b", "c"], 80), "insects": clumped})
    batch = tw.fit_each(tw.Custom(poisson), data, "trap", seed=1, workers=1)
    assert re.search(r"trap +rate\na +[\d.]+ \([\d.]+ to [\d.]+\)", repr(batch))
    batch.most_examined = 2
    page = batch.report(tmp_path / "batch.html").read_text(encoding="utf-8")
    tone, verdict = heading_verdict(page)
    assert (tone, "does not fit 2 of 2" in verdict, "Not checked: 1 more" in verdict) == ("bad", True, True)
    assert "rate ~ LogNormal" in page
    words = batch.content(thorough=True).verdict.text
    assert "('a' and 'b'), so those answers may be wrong" in words and "Reliable" not in words
    with pytest.raises(ValueError, match=r"batch\['a'\].plot"):
        batch.plot("a")
    assert tw.prior_predictive(tw.Custom(poisson), data, seed=1).plot().axes[0].get_ylabel() == "insects"


def test_a_wide_figure_scrolls_in_a_notebook_and_a_narrow_one_shrinks(batch):
    for result, scrolls in ((batch, True), (batch["<b>"], False)):
        data, metadata = DisplayFormatter().format(result.plot())
        assert "image/png" in data
        assert metadata["image/png"]["unconfined"] is scrolls


def test_estimates_that_are_too_high_arch_the_calibration_curve_upward():
    ranks = pd.DataFrame({"mean": np.linspace(0.005, 0.995, 100) ** 2})
    quantile, excess = rank_figure("", ranks).axes[0].lines[-1].get_data()
    assert excess == pytest.approx(np.sqrt(quantile) - quantile, abs=0.01)


def test_a_fit_taken_from_a_batch_keeps_the_notes_on_the_data(batch, tmp_path):
    for own in (batch, tw.load(batch.save(tmp_path / "batch.nc"))):
        assert "These data are simulated." in repr(own["<b>"]) and own["<b>"] is own["<b>"]
        assert not own.status()["note"].str.contains("simulated").any()
    noisy = tw.Batch(batch.model, batch.by, batch.results, 1, [f"Note {n}." for n in range(9)])["<b>"]
    assert "Note 4.\n(4 more notes" in repr(noisy) and "Note 8." in noisy.notes


def test_residuals_name_the_lines_of_the_file_for_as_long_as_the_index_tells_them(curve, tmp_path):
    frame = curve(40).assign(well="A1")
    frame.loc[30, "signal"] += 1
    frame.to_csv(tmp_path / "reads.csv", index=False)
    table = tw.read_table(tmp_path / "reads.csv")[2:]

    def outliers(fit):
        return fit.residuals().tests().set_index("test").loc["outliers", "note"]

    fit, batch = tw.fit(tw.Gompertz(), table, seed=1), tw.fit_each(tw.Gompertz(), table, "well", seed=1)
    for own in (
        fit,
        batch["A1"],
        tw.load(fit.save(tmp_path / "a.nc")),
        tw.load(batch.save(tmp_path / "b.nc"))["A1"],
    ):
        assert re.search(r"lines? .*32.* of reads\.csv", outliers(own))
    assert re.search("rows? .*28", outliers(tw.fit(tw.Gompertz(), table.reset_index(drop=True), seed=1)))
    assert "of reads.csv" in fit.residuals().report(tmp_path / "residuals.html").read_text(encoding="utf-8")
