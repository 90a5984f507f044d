"""Tables whose rows repeat, and sources that differ only in their noise."""

import numpy as np
import pandas as pd
import pytest

import tailwright as tw
from tailwright.analyses.sources.examples import OUTCOMES
from tailwright.analyses.sources.selection import draw_splits
from tailwright.analyses.sources.survey import read_survey

GIVEN = ["born", "sex", "village"]
survey = tw.examples.recall_survey


@pytest.mark.parametrize("times", [2, 3])
def test_copies_are_named_and_change_neither_the_difference_nor_its_error(times):
    data = survey(shift=0.4, seed=1)
    once, repeated = (
        tw.compare_sources(own, "fluency", "source", GIVEN, seed=1, repeats=2)
        for own in (data, pd.concat([data] * times, ignore_index=True))
    )
    assert repeated.reliable and abs(repeated.difference - once.difference) < once.standard_error
    assert repeated.standard_error == pytest.approx(once.standard_error, rel=0.2)
    assert any("repeat an earlier one" in note and "rows 400, 401" in note for note in repeated.notes)
    for train, test in draw_splits(repeated.survey, 5, np.random.default_rng(0)):
        assert not set(repeated.survey.positions[train] % 400) & set(repeated.survey.positions[test] % 400)


@pytest.mark.parametrize("outcome", OUTCOMES)
@pytest.mark.parametrize("given", [GIVEN, ["born"]])
def test_chance_ties_are_told_from_copies(outcome, given):
    for seed in range(5):
        data = survey(outcome=outcome, seed=seed)
        for times in (1, 2):
            found = read_survey(pd.concat([data] * times), OUTCOMES[outcome], "source", given, None, None)
            assert any("repeat" in note for note in found.notes) == (times == 2)


@pytest.mark.slow
def test_the_default_shuffles_hold_their_level_when_one_source_is_noisier():
    options = {"learner": "splines", "source_learner": "linear", "repeats": 1, "shuffles": 39, "workers": 1}
    p_values = [
        tw.compare_sources(
            survey(noise=1.75, noise_ratio=0.4, seed=seed), "fluency", "source", GIVEN, seed=seed, **options
        ).two_models.p_values()["cumulative_error"]
        for seed in range(30)
    ]
    # Uniform p-values average 0.5, with a standard error of 0.053.
    assert np.mean(p_values) > 0.5 - 3 * 0.053 and np.mean(np.array(p_values) <= 0.05) <= 0.2
