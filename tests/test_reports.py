import re

import pytest

import tailwright as tw
from tailwright.reports.growth.layout import arrange
from tailwright.reports.growth.marks import kinds_of_reading
from tailwright.reports.numbers import interval_parts, rounded

LABELS = ["<b>", "=1+1", r"$\x$"]


@pytest.fixture(scope="module")
def batch():
    data = tw.examples.growth_curves(3, seed=1).rename(columns={"signal": r"$\od$ <i>"})
    data["curve"] = data["curve"].map(dict(enumerate(LABELS, 1)))
    return tw.fit_each(tw.Gompertz(response=r"$\od$ <i>"), data, "curve", seed=1)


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
    assert re.match(r"Sigmoid growth: height [\d.]+ .* \(95% interval [\d.]+ to [\d.]+\), lag", answer)
    assert verdict.startswith("Reliable")
    assert repr(batch).startswith("3 of 3 curves grew (3 sigmoid).\nReliable")


def test_planted_outliers_are_the_ones_marked(curve):
    frame = curve(40)
    frame.loc[[3, 30], "signal"] += 0.5
    assert kinds_of_reading(tw.fit(tw.Gompertz(), frame, seed=1))["outlier"].nonzero()[0].tolist() == [3, 30]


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


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [
        ((1.2345, 1.1012, 1.3987), ("1.23", "1.10 to 1.40")),
        ((72345.0, 70111.0, 74999.0), ("72,300", "70,100 to 75,000")),
        ((-0.00001, -0.31, 0.29), ("0.00", "−0.31 to 0.29")),
        ((1.84e-8, 1.52e-8, 2.21e-8), ("1.84e−08", "1.52e−08 to 2.21e−08")),
    ],
)
def test_digits_follow_the_interval(numbers, expected):
    assert interval_parts(*numbers) == expected
    assert rounded(float("nan")) == "–"
