"""A damaged or unwritable cache costs a compilation. Any other fault of the machine stops the run."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pandas as pd
import pytest

import tailwright as tw
from tailwright.cli import main
from tailwright.fitting import running
from tailwright.inference.internals.compiling import cached_njit


def triple(x):
    return 3 * x


def flipped(content):
    middle = len(content) // 2
    return (
        content[:middle] + bytes(byte ^ 0xFF for byte in content[middle : middle + 8]) + content[middle + 8 :]
    )


DAMAGE = {
    "emptied": lambda content: b"",
    "truncated": lambda content: content[: len(content) // 2],
    "garbage": lambda content: content[::-1],
    "altered": flipped,
}


def python(*arguments, **environment):
    unset = ("PYTENSOR_FLAGS", "NUMBA_CACHE_DIR", "MPLCONFIGDIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME")
    inherited = {name: value for name, value in os.environ.items() if name not in unset}
    environment = inherited | {name: str(value) for name, value in environment.items()}
    return subprocess.run([sys.executable, "-P", *arguments], env=environment, capture_output=True, text=True)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path


@pytest.fixture
def readings(tmp_path):
    tw.examples.growth_curves(3).to_csv(tmp_path / "curves.csv", index=False)
    return ["growth", str(tmp_path / "curves.csv"), "--out", str(tmp_path / "out")]


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_kernel_is_compiled_again_and_mended(cache, suffix, damage):
    cached_njit()(triple)(1)
    [file] = cache.rglob(f"*.{suffix}")
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    afresh, mended = (cached_njit()(triple) for _ in range(2))
    assert afresh(2) == mended(2) == 6
    assert mended.stats.cache_hits


def test_code_that_is_listed_under_other_types_is_not_run(cache):
    kernel = cached_njit()(triple)
    assert (kernel(1), kernel(0.5)) == (3, 1.5)
    for_integers, for_floats = sorted(cache.rglob("*.nbc"))
    shutil.copy(for_integers, for_floats)
    assert cached_njit()(triple)(0.5) == 1.5


def test_a_cache_that_cannot_be_saved_to_is_done_without(cache):
    kernel = cached_njit()(triple)
    [folder] = cache.iterdir()
    folder.rmdir()
    folder.touch()
    assert kernel(2) == 6


@pytest.mark.slow
def test_pytensors_damaged_code_is_compiled_again(tmp_path):
    script = """
import pandas as pd, pymc as pm, tailwright as tw
# A cumulative sum cannot be fused, so numba compiles this model.
model = tw.Custom(lambda data: pm.Normal("y", pm.Normal("x", shape=2).cumsum(), observed=data["y"]))
print(tw.fit(model, pd.DataFrame({"y": [1.0, 2.0]}), method="nuts", seed=1).estimates())
"""
    flags = f"base_compiledir={tmp_path}"
    first = python("-c", script, PYTENSOR_FLAGS=flags)
    files, ways = sorted(tmp_path.glob("numba/*.nbc")), list(DAMAGE.values())
    files += sorted(tmp_path.glob("numba/*.nbi"))[::2]
    assert len(files) > len(ways)
    for number, file in enumerate(files):
        file.write_bytes(ways[number % len(ways)](file.read_bytes()))
    second = python("-c", script, PYTENSOR_FLAGS=flags)
    assert (second.returncode, second.stdout, second.stderr) == (0, first.stdout, "")


@pytest.mark.slow
def test_a_read_only_home_and_package(tmp_path, readings):
    # Nothing can be made under a file, even by root.
    package = shutil.copytree(
        Path(tw.__file__).parent,
        tmp_path / "site" / "tailwright",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    for module in list(package.rglob("__init__.py")):
        module.with_name("__pycache__").touch()
    (temporary := tmp_path / "temporary").mkdir()
    run = python(
        "-m",
        "tailwright",
        *readings,
        HOME=tmp_path / "curves.csv" / "home",
        PYTHONPATH=package.parent,
        TMPDIR=temporary,
    )
    assert (run.returncode, run.stderr) == (0, "")
    assert run.stdout.startswith("3 of 3 curves grew")
    assert not list(temporary.glob("tailwright-*"))


@pytest.mark.parametrize("setting", ["base_compiledir", "compiledir"])
def test_a_chosen_folder_is_kept_unless_it_cannot_be_written(tmp_path, setting):
    script = f"import tailwright, pytensor; print(pytensor.config.{setting}, pytensor.config.floatX)"
    (tmp_path / "file").touch()
    for folder in (tmp_path / "sound", tmp_path / "file" / "unwritable"):
        used, precision = python(
            "-c", script, PYTENSOR_FLAGS=f"floatX=float32,{setting}={folder}"
        ).stdout.split()
        assert (used == str(folder), precision) == (folder.name == "sound", "float32")


def failing(monkeypatch, error, after=0):
    fit_case, calls = running.fit_case, []

    def fit_or_fail(*parts):
        calls.append(1)
        if len(calls) > after:
            raise error
        return fit_case(*parts)

    monkeypatch.setattr(running, "fit_case", fit_or_fail)


@pytest.mark.parametrize(
    "error", [MemoryError(), OSError(28, "No space left on device"), ImportError("libomp")]
)
def test_a_fault_of_the_machine_is_status_2_and_keeps_what_was_fitted(
    readings, tmp_path, monkeypatch, capsys, error
):
    failing(monkeypatch, error, after=1)
    assert main(readings) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert (str(error) or "memory") in line
    assert not (tmp_path / "out" / "report.html").exists()
    assert len(tw.load(tmp_path / "out" / "store").fits) == 1


def test_a_command_that_fits_nothing_fails(readings, tmp_path, monkeypatch, capsys):
    failing(monkeypatch, ZeroDivisionError("by nought"))
    assert main(readings) == 2
    assert "None of the 3 groups could be fitted" in capsys.readouterr().err
    tw.examples.river_samples(20).assign(site="a").to_csv(tmp_path / "river.csv", index=False)
    columns = ["--time=date", "--inflow=inflow", "--outflow=outflow", "--by=site"]
    assert main(["river", str(tmp_path / "river.csv"), *columns, "--out", str(tmp_path / "river")]) == 2
    assert "by nought" in capsys.readouterr().err


def test_a_batch_with_no_reliable_fit_is_status_1(readings, monkeypatch, capsys):
    monkeypatch.setattr(tw.Fit, "reliable", False)
    with pytest.raises(SystemExit, match="1"):
        main(readings)
    assert "not known whether any grew" in capsys.readouterr().out


def test_a_curve_that_was_not_fitted_is_not_counted_as_flat(readings, tmp_path, monkeypatch, capsys):
    failing(monkeypatch, ZeroDivisionError(), after=2)
    assert main(readings) == 0
    printed = capsys.readouterr().out
    assert printed.startswith("2 of 2 curves grew (2 sigmoid). It is not known whether the 1 curve with")
    assert "2 (1 not known)" in printed
    assert pd.read_csv(tmp_path / "out" / "status.csv")["shape"].isna().tolist() == [False, False, True]
