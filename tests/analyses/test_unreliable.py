"""An analysis that fails its checks is never shown as an answer."""

import numpy as np
import pytest

import tailwright as tw
from tailwright.cli import main

GIVEN = ["born", "sex", "village"]


def redress_of_noise():
    data = tw.examples.noisy_predictors()
    return tw.redress("y ~ x1", data.assign(y=np.random.default_rng(0).normal(size=len(data))), 0.3, seed=1)


def overstated_error():
    return tw.correct_dilution("y ~ x1", tw.examples.noisy_predictors(), reliability=0.1, seed=1)


def few_rows():
    learners = {"learner": "linear", "source_learner": "linear"}
    data = tw.examples.recall_survey(shift=0.3, confounding=2)[:45]
    return tw.compare_sources(data, "fluency", "source", GIVEN, margin=100, seed=1, **learners)


@pytest.mark.parametrize("analyse", [redress_of_noise, overstated_error, few_rows])
def test_numbers_are_given_only_when_asked_for_unchecked(analyse, tmp_path):
    result, numbers = analyse(), ["estimate", "lower", "upper"]
    assert not result.reliable
    assert result.summary()[numbers].isna().all(axis=None)
    assert result.summary(unchecked=True)[numbers].notna().all(axis=None)
    page = result.report(tmp_path / "report.html").read_text(encoding="utf-8")
    for shown in (repr(result), result._repr_html_(), page):
        assert "No answer" in shown and "Not reliable" in shown
        assert "95% interval" not in shown


def test_an_unreliable_redress_does_not_predict():
    with pytest.raises(tw.UnreliableFitError, match="held-out predictions"):
        redress_of_noise().predict()


def test_unreliable_sources_are_neither_different_nor_equivalent():
    result = few_rows()
    assert np.isnan([result.difference, result.p_value, *result.tests()["p_value"]]).all()
    assert result.equivalence == "undecided"


def test_the_command_writes_no_numbers_and_fails(tmp_path):
    tw.examples.recall_survey(shift=0.3, confounding=2)[:30].to_csv(tmp_path / "few.csv", index=False)
    options = "--outcome fluency --source source --given born --learner linear --shuffles 0 --bootstraps 0"
    with pytest.raises(SystemExit, match="1"):
        main(["sources", str(tmp_path / "few.csv"), "--out", str(tmp_path / "out"), *options.split()])
    assert "\ndifference,,,\n" in (tmp_path / "out" / "summary.csv").read_text()
    assert not (tmp_path / "out" / "curves.csv").exists()
