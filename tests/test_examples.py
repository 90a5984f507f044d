"""The simulators' options, and the lessons that use them."""

import json
import re
import runpy
from pathlib import Path

import nbformat
import numpy as np
import pytest
from scipy import special

import tailwright as tw

FOLDER = Path(__file__).parents[1] / "notebooks"
LESSONS, SOLUTIONS = (sorted(own.glob("*.ipynb")) for own in (FOLDER, FOLDER / "solutions"))


@pytest.fixture
def runner():
    return runpy.run_path(str(FOLDER / "run.py"))


def notebook_of(source):
    return nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)])


def prose_of(path):
    cells = nbformat.read(path, as_version=4).cells
    return "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")


def test_the_gradient_is_the_coefficient_of_altitude():
    usual, steep = tw.examples.plant_cover(), tw.examples.plant_cover(gradient=0.006)
    change = special.logit(steep["cover"]) - special.logit(usual["cover"])
    np.testing.assert_allclose(change, 0.004 * (usual["altitude"] - 300), atol=1e-9)


@pytest.mark.parametrize("path", [*LESSONS, *SOLUTIONS], ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_lesson_is_saved_run_small_and_clean(path):
    text = path.read_text(encoding="utf-8")
    cells = json.loads(text)["cells"]
    counts = [cell["execution_count"] for cell in cells if cell["cell_type"] == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert path.stat().st_size < 400_000
    assert not re.search(r'vnd\.jupyter\.widget|"stderr"|iopub|site-packages|%\|', text)
    assert all((path.parent / link).exists() for link in re.findall(r"\]\((\S+?)\)", prose_of(path)))


@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
def test_each_exercise_has_its_solution_apart(path):
    lesson, solutions = prose_of(path), prose_of(FOLDER / "solutions" / path.name)
    exercises = re.findall(r"^### \d.*", lesson, re.MULTILINE)
    assert exercises
    assert exercises == re.findall(r"^### \d.*", solutions, re.MULTILINE)
    assert (lesson.count("**Solution.**"), solutions.count("**Solution.**")) == (0, len(exercises))


@pytest.mark.parametrize(
    ("source", "fault"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("import warnings; warnings.warn('careful')", "careful"),
        ("from ipywidgets import interact; interact(lambda x: 1 / x, x=0)", "ZeroDivisionError"),
    ],
)
def test_the_runner_finds_faults(runner, tmp_path, source, fault):
    assert fault in "".join(runner["execute"]([notebook_of(source)], tmp_path))


def test_solutions_run_in_the_kernel_of_their_lesson(runner, tmp_path):
    solutions = notebook_of("print(answer)")
    solutions.cells.insert(0, nbformat.v4.new_code_cell("1 / 0", metadata={"tags": ["runs-the-lesson"]}))
    assert runner["execute"]([notebook_of("answer = 42"), solutions], tmp_path) == []
    assert solutions.cells[1].outputs[0].text == "42\n"


def test_the_runner_stops_a_slow_lesson(runner, tmp_path):
    runner["execute"].__globals__["MOST_SECONDS"] = 1
    fault, detail = runner["execute"]([notebook_of("import time; time.sleep(60)")], tmp_path)
    assert fault == "It took over 1 seconds."
    assert "time.sleep(60)" in detail
