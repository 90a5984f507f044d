"""The state-space op, in a model of its own."""

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from tailwright.models.parts import kalman
from tailwright.models.parts.kalman_op import log_likelihood


def test_a_noisy_autoregression_has_its_dense_density_and_gradient():
    time, value, tau = np.array([0.0, 1, 1, 4, 9]), np.array([0.3, -0.2, 0.1, 1.4, -0.7]), pt.dscalar()
    decay, one = pt.exp(-np.diff(time, prepend=0) / tau)[None], np.ones((1, 1))
    channel, censor = np.zeros(5, np.int32), np.zeros(5, np.int8)
    space = kalman.StateSpace(value, np.full(5, 0.1), decay, 2 * one, one, np.zeros(0), channel, censor, (0,))
    total = log_likelihood(space)
    found = pytensor.function([tau], [total, pt.grad(total, tau)], mode="FAST_COMPILE")(3.0)

    def dense(tau):
        covariance = 4 * np.exp(-np.abs(time[:, None] - time) / tau) + 0.1 * np.eye(5)
        return stats.multivariate_normal(cov=covariance).logpdf(value)

    assert found == pytest.approx([dense(3), (dense(3 + 1e-5) - dense(3 - 1e-5)) / 2e-5])


@given(st.floats(-5, 5), st.floats(0.1, 10))
def test_a_reading_is_normal_or_lies_beyond_its_limit(error, variance):
    normal = stats.norm(scale=np.sqrt(variance))
    terms = [kalman.observe(error, variance, censor, 0.0)[0] for censor in (-1, 0, 1)]
    assert terms == pytest.approx(
        [normal.logcdf(error), normal.logpdf(error), normal.logsf(error)], abs=1e-10
    )


@given(st.floats(-24, 30), st.floats(-6, 6))
def test_a_censored_value_is_the_quantile_of_a_truncated_normal(margin, depth):
    term, q, *_ = kalman.truncate(margin, depth)
    assert term == pytest.approx(special.log_ndtr(margin), abs=1e-12)
    assert q == pytest.approx(special.ndtri_exp(special.log_ndtr(depth) + special.log_ndtr(margin)), abs=1e-8)


@pytest.mark.parametrize("margin", [-26.0, -300.0])
def test_a_limit_far_from_the_prediction_stays_finite_and_right(margin):
    term, q, *slopes = kalman.truncate(margin, 0.3)
    assert term == pytest.approx(special.log_ndtr(margin), abs=1e-4)
    assert q == pytest.approx(special.ndtri_exp(special.log_ndtr(0.3) + special.log_ndtr(margin)), abs=1e-4)
    assert np.isfinite(slopes).all()
