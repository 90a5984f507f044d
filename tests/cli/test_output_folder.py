"""The output folder loses nothing of the user's and keeps nothing stale, however a run ends."""

import json
import shutil
import subprocess
import sys
from functools import partial

import pytest

import tailwright as tw
from tailwright.cli import main
from tailwright.cli.folder import output_folder
from tailwright.files import replacing
from tailwright.fitting import running

OLD = ("report.html", "summary.csv", "old.csv", "figures/old.svg")
NEW = ("report.html", "summary.csv", "new.csv")


def write_text(text, path):
    with replacing(path) as temporary:
        temporary.write_text(text)


def publish(path, names, text, inputs=(), meanwhile=lambda: None):
    with output_folder(path, names[:2], inputs) as folder:
        meanwhile()
        folder.write({name: partial(write_text, text) for name in names})


def contents(path):
    files = {file.relative_to(path).as_posix(): file for file in path.rglob("*") if file.is_file()}
    return {name: file.read_text() for name, file in files.items() if not name.startswith(".")}


@pytest.fixture
def growth(tmp_path):
    tw.examples.growth_curves(2).to_csv(tmp_path / "curves.csv", index=False)
    return ["growth", str(tmp_path / "curves.csv"), "--out", str(tmp_path / "out")]


@pytest.mark.parametrize("name", ["report.html", "summary.csv", "new.csv"])
def test_a_file_saved_during_a_run_is_not_overwritten(tmp_path, name):
    publish(tmp_path, OLD, "old")
    with pytest.raises(tw.DataError, match=name):
        publish(tmp_path, NEW, "new", meanwhile=lambda: (tmp_path / name).write_text("mine"))
    assert contents(tmp_path) == dict.fromkeys(OLD, "old") | {name: "mine"}


@pytest.mark.parametrize("name", ["old.csv", "notes.txt", "figures/old.svg"])
def test_a_file_saved_during_a_run_is_not_deleted(tmp_path, name):
    publish(tmp_path, OLD, "old")
    publish(tmp_path, NEW, "new", meanwhile=lambda: (tmp_path / name).write_text("mine"))
    publish(tmp_path, NEW, "newer")
    assert contents(tmp_path) == dict.fromkeys(NEW, "newer") | {name: "mine"}


def test_a_result_that_is_given_as_input_is_kept_from_then_on(tmp_path):
    publish(tmp_path, OLD, "old")
    publish(tmp_path, NEW, "new", inputs=[tmp_path / "old.csv"])
    publish(tmp_path, NEW, "newer")
    assert contents(tmp_path) == dict.fromkeys(NEW, "newer") | {"old.csv": "old"}


def test_the_ledger_has_no_say_outside_its_folder(tmp_path):
    publish(tmp_path / "out", OLD, "old")
    (tmp_path / "mine.csv").write_text("old")
    ledger = tmp_path / "out" / ".tailwright.json"
    ledger.write_text(
        json.dumps((listed := json.loads(ledger.read_text())) | {"../mine.csv": listed["old.csv"]})
    )
    publish(tmp_path / "out", NEW, "new")
    assert (tmp_path / "mine.csv").exists()


@pytest.mark.slow
@pytest.mark.parametrize("how", ["SIGKILL", "SIGINT"])
def test_a_signal_at_each_change_to_the_folder(tmp_path, how):
    # Each forked copy signals itself just before its nth change to the file system, until one gets through.
    script = f"""
import itertools, os, shutil, signal, sys
from pathlib import Path
from tailwright.cli.folder import output_folder
def write(path):
    path.parent.mkdir(exist_ok=True)
    path.write_text("new")
for moment in itertools.count():
    out = shutil.copytree(Path(sys.argv[1], "before"), Path(sys.argv[1], str(moment)))
    if not os.fork():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        changes = itertools.count()
        def hook(event, _):
            if event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir") and next(changes) == moment:
                signal.raise_signal(signal.{how})
        sys.addaudithook(hook)
        with output_folder(out, []) as folder:
            folder.write(dict.fromkeys({NEW}, write))
        os._exit(0)
    if not os.wait()[1]:
        break
"""
    publish(tmp_path / "before", OLD, "old")
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True, stderr=subprocess.DEVNULL)
    folders = list(tmp_path.glob("[0-9]*"))
    assert len(folders) > len(OLD) + len(NEW)
    for out in folders:
        left = contents(out)
        assert len(set(left.values())) <= 1
        if "report.html" in left or how == "SIGINT":
            assert left in (dict.fromkeys(OLD, "old"), dict.fromkeys(NEW, "new"))
        publish(out, NEW, "again")
        assert contents(out) == dict.fromkeys(NEW, "again")
        assert {entry.name for entry in out.glob(".*")} == {".tailwright.json", ".tailwright.lock"}


def test_a_second_run_is_refused_while_the_first_goes_on(growth, tmp_path, monkeypatch):
    fit_case, second = running.fit_case, []

    def start_another(*parts):
        if not second:
            second.append(subprocess.run([sys.executable, "-m", "tailwright", *growth], capture_output=True))
        return fit_case(*parts)

    monkeypatch.setattr(running, "fit_case", start_another)
    assert main(growth) == 0
    assert second[0].returncode == 2 and b"Another run is writing" in second[0].stderr
    assert len(tw.load(tmp_path / "out" / "store").fits) == 2


def test_ctrl_c_just_after_the_report_appears(growth, tmp_path, monkeypatch):
    move = shutil.move

    def move_and_interrupt(source, target):
        move(source, target)
        if target.name == "report.html":
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "move", move_and_interrupt)
        assert main(growth) == 130
    monkeypatch.setattr(running, "fit_case", None)
    assert main(growth) == 0


def test_another_command_leaves_none_of_the_first_ones_results(growth, tmp_path):
    assert main([*growth, "--save", "--figures=svg"]) == 0
    tw.examples.noisy_predictors(60).to_csv(tmp_path / "data.csv", index=False)
    assert main(["redress", str(tmp_path / "data.csv"), "y ~ x1", "--bound=0.3", *growth[-2:]]) == 0
    left = {entry.name for entry in (tmp_path / "out").glob("[!.]*")}
    assert left == {"report.html", "summary.csv", "structure.csv", "trade_off.csv", "store"}


def test_an_unfinished_output_folder_is_not_read_as_plates(tmp_path):
    plate = tw.examples.ecoplates(1).query("plate == 'R1'").dropna()
    plate.pivot(index="hours", columns="well", values="reading").to_csv(tmp_path / "R1.csv")
    with output_folder(tmp_path / "out", []):
        shutil.copy(tmp_path / "R1.csv", tmp_path / "out" / "fitted_curves.csv")
    assert set(tw.read_plates(tmp_path)["plate"]) == {"R1"}
