"""Mixtures and weights against SciPy and ArviZ."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tailwright.inference.mixture import Mixture, degrees_of_freedom
from tailwright.inference.weights import raise_power, resample
from tailwright.psis import effective_size, max_pareto_k, normalise, pareto_smooth

seeds = st.integers(0, 2**32)


def random_mixture(size, rng):
    factors = np.tril(rng.normal(size=(3, size, size)), -1) + np.eye(size) * rng.lognormal(size=(3, 1, 1))
    return Mixture(rng.dirichlet(np.ones(3)), rng.normal(size=(3, size)), factors)


@given(seeds, st.sampled_from([2, 7]))
def test_mixture_density_matches_scipy(seed, size):
    rng = np.random.default_rng(seed)
    mixture, points = random_mixture(size, rng), rng.normal(size=(size, 9))
    parts = zip(mixture.shares, mixture.centres, mixture.factors, strict=True)
    df = degrees_of_freedom(size)
    expected = sum(
        w * stats.multivariate_t(m, f @ f.T, df, allow_singular=True).pdf(points.T) for w, m, f in parts
    )
    if np.linalg.cond(mixture.factors).max() < 1e4:  # beyond this SciPy drops dimensions
        np.testing.assert_allclose(mixture.logpdf(points), np.log(expected), atol=1e-3)


@pytest.mark.parametrize(("distance", "thinness"), [(0, 1), (300, 1), (1e9, 1), (0, 0.02), (0, 1e-7)])
def test_distant_or_thin_components_keep_their_density_and_shape(distance, thinness):
    """Single precision must give way before it loses either."""
    rng = np.random.default_rng(0)
    ridge = np.array([[1.0, 0], [1, thinness]])
    mixture = Mixture(
        np.full(2, 0.5), np.array([[5e6, 0], [5e6 + distance, 0]]), np.stack([ridge, 2 * ridge])
    )
    points = mixture.draw(20_000, rng)
    standard = stats.multivariate_t(np.zeros(2), df=4)
    expected = sum(
        standard.pdf(np.linalg.solve(factor, points - centre[:, None]).T) / 2 / np.diag(factor).prod()
        for centre, factor in zip(mixture.centres, mixture.factors, strict=True)
    )
    np.testing.assert_allclose(mixture.logpdf(points), np.log(expected), atol=0.01)
    if thinness > 1e-5:  # below this, refitting puts a floor under the variance
        fitted = mixture.refit(points, np.full(20_000, 1 / 20_000))
        np.testing.assert_allclose(fitted.factors, mixture.factors, rtol=0.1)


@pytest.mark.parametrize("size", [1, 2, 7])
def test_mixture_draws_follow_the_mixture(size):
    rng = np.random.default_rng(size)
    mixture, direction = random_mixture(size, rng), rng.normal(size=size)
    along = stats.t(
        degrees_of_freedom(size),
        mixture.centres @ direction,
        np.linalg.norm(direction @ mixture.factors, axis=1),
    )
    levels = along.cdf((direction @ mixture.draw(20_000, rng))[:, None]) @ mixture.shares
    assert stats.kstest(levels, "uniform").pvalue > 1e-3


def test_refitting_finds_two_weighted_clusters():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(2, 4000)) + np.repeat([-10, 10], 2000)
    start = Mixture(np.full(2, 0.5), np.array([[-3.0, 0], [3, 0]]), np.tile(5 * np.eye(2), (2, 1, 1)))
    fitted = start.refit(points, np.repeat([0.8, 0.2], 2000) / 2000, steps=15)
    np.testing.assert_allclose(fitted.centres, [[-10, -10], [10, 10]], atol=0.1)
    np.testing.assert_allclose(fitted.shares, [0.77, 0.23], atol=0.01)  # a tenth is spread evenly


@given(seeds, st.floats(0.3, 3))
def test_pareto_smoothing_matches_arviz(seed, spread):
    log_weights = np.random.default_rng(seed).normal(0, spread, 2500)
    expected, expected_k = array_stats.psislw(-log_weights)
    weights, k = pareto_smooth(log_weights)
    assert k == pytest.approx(expected_k, abs=0.01)
    np.testing.assert_allclose(weights, np.exp(expected), rtol=0.02)


def test_pareto_k_at_the_extremes():
    assert pareto_smooth(np.zeros(1000))[1] == 0
    assert pareto_smooth(np.r_[0.0, np.full(999, -np.inf)])[1] == np.inf


@given(seeds, st.integers(2, 400))
def test_ties_alone_do_not_raise_pareto_k(seed, distinct):
    rng = np.random.default_rng(seed)
    log_weights = rng.choice(rng.uniform(0, 1, distinct), 2000) + rng.normal(0, 1e-15, 2000)
    weights, k = pareto_smooth(log_weights)
    assert k < 0.7
    np.testing.assert_allclose(weights, normalise(log_weights), rtol=0.25)


def test_ties_do_not_hide_a_heavy_tail():
    heavy = -1.2 * np.log(np.random.default_rng(0).random(1000))
    assert pareto_smooth(np.repeat(heavy, 3))[1] > 0.7
    assert pareto_smooth(np.r_[np.full(3, 20.0), np.zeros(997)])[1] > 0.7


@pytest.mark.parametrize(("count", "limit"), [(100, 0.5), (1000, 2 / 3), (100_000, 0.7)])
def test_the_limit_on_pareto_k_is_lower_for_few_draws(count, limit):
    assert max_pareto_k(count) == pytest.approx(limit)


def test_the_power_stays_low_when_few_points_are_possible():
    gain = np.array([-5e3, -7e3, -1e4, -1e80, -1e200])
    assert effective_size(normalise(raise_power(np.zeros(5), gain, 0.0, 0.1) * gain)) > 4


@given(seeds, st.integers(1, 500))
def test_resampling_gives_each_point_its_share_to_within_one(seed, count):
    rng = np.random.default_rng(seed)
    weights = rng.dirichlet(np.full(40, 0.3))
    chosen = np.bincount(resample(weights, count, rng), minlength=40)
    assert chosen.sum() == count
    assert np.abs(chosen - count * weights).max() < 1 + 1e-9


@given(seeds, st.floats(10, 1e8))
def test_the_power_is_raised_until_a_tenth_of_the_points_are_effective(seed, steepness):
    gain = -steepness * np.random.default_rng(seed).chisquare(5, 1000)
    power = raise_power(np.zeros(1000), gain, 0.0, 0.1)
    assert 80 < effective_size(normalise(power * gain)) < 115
