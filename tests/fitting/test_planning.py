"""The chance of a clear answer, against studies of a normal mean that are simulated outright."""

import numpy as np
import pytest
from scipy import stats

from tailwright.fitting.planning import Target, outlook


@pytest.mark.parametrize(("estimate", "margin", "times"), [(1.0, 0.0, 4), (2.5, 0.0, 2), (0.5, 2.0, 9)])
def test_the_chances_of_a_clear_answer(estimate, margin, times):
    rng, z = np.random.default_rng(0), stats.norm.ppf(0.975)
    truths = rng.normal(estimate, 1, 200_000)
    joined = (estimate + (times - 1) * rng.normal(truths, (times - 1) ** -0.5)) / times
    afresh, reach = rng.normal(truths, times**-0.5), z / np.sqrt(times)
    draws = stats.norm.ppf(np.arange(0.5, 20_000) / 20_000, estimate)
    found = outlook(Target(draws), np.array([reach]), margin, 0.95)
    assert found["width"] == pytest.approx(2 * reach)
    assert found["p_clear"] == pytest.approx(np.mean(np.abs(joined - margin) > reach), abs=0.01)
    assert found["p_clear_afresh"] == pytest.approx(np.mean(np.abs(afresh - margin) > reach), abs=0.01)
