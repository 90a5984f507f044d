"""The manual's examples. Those of the guides are run by `make docs`."""

import re
from pathlib import Path

import pytest

import tailwright as tw

ROOT = Path(__file__).parents[1]


def code(page):
    return "\n".join(re.findall(r"```py(?:thon)?\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))] if code(page)]


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_in_the_docs_runs_and_its_fits_are_reliable(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(code(page), names)
    verdicts = {name: getattr(value, "reliable", None) for name, value in names.items()}
    assert [name for name, reliable in verdicts.items() if reliable is False] == []


def test_the_reference_lists_every_public_name():
    listed = re.findall(r"^   (\w+)$", (ROOT / "docs/api.md").read_text(encoding="utf-8"), re.MULTILINE)
    assert sorted(listed) == sorted(tw.__all__)


def test_the_readme_links_to_files_that_exist():
    targets = re.findall(r'(?:\]\(|src=")([^)"#]+)', (ROOT / "README.md").read_text(encoding="utf-8"))
    assert targets
    assert [target for target in targets if not (ROOT / target).exists()] == []
