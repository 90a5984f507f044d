"""One record gives the text, the notebook's display and the page."""

import pandas as pd

from tailwright.reports.content import Content
from tailwright.reports.section import Section, Tone, Verdict

TABLE = pd.DataFrame({"name": ["<a>", "longer"], "empty": "", "value": ["1", "2"]})


def test_text_cuts_only_the_batchs_notes_and_only_a_page_asks_for_sections(tmp_path):
    asked = []

    def sections():
        asked.append(True)
        return [Section("Methods", ["By hand."])]

    verdict = Verdict("Sound.", Tone.GOOD) + Verdict("Slightly off.", Tone.DOUBTFUL)
    content = Content(
        "Title", "Yes.", verdict, ["Own."], [("", TABLE)], sections, batch_notes=["A.", "B.", "C."]
    )
    assert content.text(most_notes=1).splitlines() == [
        *(
            "Title",
            "Yes.",
            "Sound. Slightly off.",
            "A.",
            "(2 more notes on the data: see the report.)",
            "Own.",
        ),
        *("", "name    value", "<a>     1", "longer  2"),
    ]
    fragment = content.fragment()
    assert "&lt;a&gt;" in fragment and not asked
    page = content.write(tmp_path / "page.html").read_text(encoding="utf-8")
    assert "<h2>Methods</h2>" in page and "By hand." in page
    for shown in (fragment, page):
        assert "verdict doubtful" in shown and "<li>C.</li><li>Own.</li>" in shown
