"""Reports in a real browser, with no network."""

import shutil

import pytest
from browser import Browser

import tailwright as tw
from tailwright.cli import main

pytestmark = pytest.mark.slow

LABELS = BOLD, SUM, MATHS = "<b>", "=1+1", "$x$"
WIDTHS = (1280, 420)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.skip("Chromium is not installed")
    browser = Browser(program, tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


def growth(path):
    data = tw.examples.ecoplates(2).query("well in ('A1', 'B1', 'B2', 'C1')")
    data = data.replace({"preservative": {"rosemary": BOLD, "sulphite": SUM}, "plate": {"R1": MATHS}})
    data.to_csv(readings := path.with_name("readings.csv"), index=False)
    assert main(["growth", str(readings), "--compare", "preservative", "--out", str(path.parent)]) == 0


def river(path):
    data = tw.examples.river_samples(20, pollutants=3).replace(
        {"pollutant": {"P1": BOLD, "P2": SUM, "P3": MATHS}}
    )
    tw.fit_each(tw.River(), data, "pollutant", seed=1, workers=1).report(path)


def proportions(path):
    data = tw.examples.plant_cover(6, 15).assign(soil=LABELS * 30).rename(columns={"cover": MATHS})
    tw.fit(tw.Proportion(f"`{MATHS}` ~ soil", "beta"), data, seed=1).report(path)


def sources(path):
    data = tw.examples.recall_survey(300).rename(columns={"fluency": MATHS})
    data["source"] = data["source"].map({"direct": BOLD, "indirect": SUM})
    quick = {"learner": "linear", "source_learner": "linear", "shuffles": 39, "bootstraps": 39}
    tw.compare_sources(data, MATHS, "source", ["born", "village"], seed=1, **quick).report(path)


def regression():
    data = tw.examples.noisy_predictors(error=0.5).rename(columns={"y": BOLD, "x1": SUM, "x2": MATHS})
    return f"`{BOLD}` ~ `{SUM}` + `{MATHS}`", data


def redress(path):
    tw.redress(*regression(), 0.3, seed=1).report(path)


def dilution(path):
    tw.correct_dilution(*regression(), error_variance={SUM: 0.25, MATHS: 0.25}, seed=1).report(path)


def sound_text(browser, path):
    for width in WIDTHS:
        page = browser.open(path, width)
        assert (page.complaints, page.requests, page.overflows) == ([], [], False)
        assert min(page.images) > 0.7
    return page.text


def test_the_demo_report(browser, demo):
    assert "lower with sulphite than with rosemary" in sound_text(browser, demo[0] / "report.html")


@pytest.mark.parametrize("write", [growth, river, proportions, sources, redress, dilution])
def test_labels_appear_as_typed(browser, write, tmp_path):
    write(path := tmp_path / "report.html")
    text = sound_text(browser, path)
    assert [label for label in LABELS if label not in text] == []
    assert "&lt;" not in text and f"'{SUM}" not in text.replace(f"'{SUM}'", "")
    assert (
        browser.call("Runtime.evaluate", expression="document.querySelectorAll('b').length")["result"][
            "value"
        ]
        == 0
    )


def test_a_well_opens_when_it_is_clicked(browser, tmp_path):
    curves = tw.examples.growth_curves(2, seed=1).assign(
        well=lambda own: own["curve"].map({1: "A1", 2: "H12"})
    )
    batch = tw.fit_each(tw.Gompertz(), curves, "well", seed=1, workers=1)
    assert batch["H12"].answer not in browser.open(batch.report(tmp_path / "report.html"), 1280).text
    click = """
        const sheet = document.images[0];
        sheet.scrollIntoView();
        const box = sheet.getBoundingClientRect();
        document.elementFromPoint(box.left + 0.95 * box.width, box.top + 0.87 * box.height).click();
        document.body.innerText
    """
    text = browser.call("Runtime.evaluate", expression=click)["result"]["value"]
    assert batch["H12"].answer in text and "Time (hours)" in text
    assert batch["A1"].answer not in text


def test_the_browser_notices_a_faulty_page(browser, tmp_path):
    path = tmp_path / "faulty.html"
    path.write_text('<img src="absent.png"><script>absent()</script><p style="width:900px">wide</p>')
    page = browser.open(path, 420)
    assert page.requests == [(tmp_path / "absent.png").as_uri()]
    assert (len(page.complaints), page.images, page.overflows) == (2, [0], True)
