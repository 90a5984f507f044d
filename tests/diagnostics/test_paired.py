"""The paired tests against scipy's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tailwright.diagnostics.paired import paired_t, signed_rank


@given(st.integers(0, 1000))
def test_the_simple_tests_match_scipy(seed):
    differences = np.random.default_rng(seed).normal(0.3, 1, 25).round(1)
    assert paired_t(differences)[:2] == pytest.approx(stats.ttest_1samp(differences, 0)[:2])
    assert paired_t(differences)[2][1:] == pytest.approx(
        stats.ttest_1samp(differences, 0).confidence_interval()
    )
    expected = stats.wilcoxon(differences, zero_method="pratt", method="approx", correction=False)
    assert signed_rank(differences)[1] == pytest.approx(expected.pvalue)
