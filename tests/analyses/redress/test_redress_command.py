import subprocess
import sys

import pandas as pd
import pytest

import tailwright as tw
from tailwright.cli import main


@pytest.fixture
def data():
    return tw.examples.noisy_predictors(60, repeats=2).round(4).drop(columns="x1")


@pytest.fixture
def run(data, tmp_path):
    data.to_csv(tmp_path / "data.csv", index=False)
    return lambda *arguments: main(
        ["redress", str(tmp_path / "data.csv"), *arguments, "--out", str(tmp_path / "out")]
    )


@pytest.mark.slow
def test_redress_and_a_remedy_agree_with_python_and_stale_files_go(run, data, tmp_path, capsys):
    out, repeats = tmp_path / "out", ["--repeats", "x1=x1_1,x1_2"]
    assert run("y ~ x1 + x2", "--bound", "0.3", *repeats) == 0
    assert "in prediction" in capsys.readouterr().out
    redressed = tw.redress("y ~ x1 + x2", data.eval("x1 = (x1_1 + x1_2) / 2"), 0.3, seed=1)
    corrected = tw.correct_dilution("y ~ x1 + x2", data, repeats={"x1": ["x1_1", "x1_2"]}, seed=1)
    pd.testing.assert_frame_equal(pd.read_csv(out / "summary.csv"), redressed.summary())
    pd.testing.assert_frame_equal(pd.read_csv(out / "dilution.csv"), corrected.summary())
    assert (out / "report.html").read_text(encoding="utf-8").count("data:image/png") == 3

    assert run("y ~ x1 + x2", *repeats) == 0
    pd.testing.assert_frame_equal(pd.read_csv(out / "summary.csv"), corrected.summary())
    assert {path.name for path in out.glob("[a-z]*")} == {"report.html", "summary.csv", "reliability.csv"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "needs a bound"),
        (["--bound", "1"], "below 1"),
        (["--bound", "-0.2"], "at least 0"),
        (["--bound", "0", "--alpha", "2"], 'Add --model "ridge"'),
        (["--bound", "0", "--exact", "--out-of-fold"], "Leave out --exact to scale"),
        (["--method", "reliability"], "Give --error-variance or --reliability or --repeats or --unit"),
        (["--method", "deming"], "Give --variance-ratio"),
        (["--reliability", "0,8"], "not '0,8'"),
        (["--reliability", "x2=0.8", "--reliability", "x2=0.9"], "once for each predictor"),
    ],
)
def test_bad_input_is_one_message(run, tmp_path, capsys, arguments, message):
    assert run("y ~ x2", *arguments) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_failed_check_gives_status_1(run):
    with pytest.raises(SystemExit, match="1"):
        run("x1_1 ~ x1_true", "--reliability", "0.3")


@pytest.mark.slow
def test_labels_stay_text_and_nothing_imports_pymc(data, tmp_path):
    name = r"<b>$\x$"
    data.rename(columns={"x1_1": name}).to_csv(tmp_path / "data.csv", index=False)
    command = ["redress", "data.csv", f"y ~ `{name}`", "--bound", "0.2", "--method", "tls", "--out", "out"]
    script = (
        f"import sys, tailwright as tw; from tailwright.cli import main; assert main({command!r}) == 0\n"
        "assert 'sklearn' not in sys.modules\n"
        "tw.RedressRegressor().fit([[i] for i in range(9)], [i * i for i in range(9)])\n"
        "assert not {'pymc', 'pytensor', 'arviz'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, capture_output=True)
    for page in ("report.html", "dilution.html"):
        html = (tmp_path / "out" / page).read_text(encoding="utf-8")
        assert "<b>" not in html
        assert "&lt;b&gt;" in html
