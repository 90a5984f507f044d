"""The departure's filter, smoother and gradient against dense Gaussian algebra and finite differences."""

import numpy as np
import pytest
from scipy import stats

import tailwright as tw
from tailwright.fitting.posterior import compile_model
from tailwright.inference.density import Density
from tailwright.models.growth.departure import ABOVE, BELOW, UNREAD, FilterInputs, one_step_ahead
from tailwright.models.growth.departure_draws import simulated, smoothed
from tailwright.models.growth.departure_gradient import pullback

READS, SIZE = 12, 0.7


def series_of(points, seed, nu=1e12, from_zero=False):
    """The same series at every point."""
    rng = np.random.default_rng(seed)
    step, correlation = rng.uniform(0, 0.8, READS), rng.uniform(0, 0.9, READS)
    step[[0, 5]], correlation[0] = 0, 0
    by_read = rng.normal(size=READS), correlation, rng.uniform(0.1, 0.5, READS)
    by_point = np.full(points, SIZE), np.full(points, float(nu))
    columns = (np.repeat(own[:, None], points, axis=1) for own in by_read)
    return FilterInputs(*columns, *by_point, step, np.zeros(READS, np.int64), from_zero)


def covariances(series):
    """Of the departure, by the textbook's Matérn function, and of the noise."""
    time, memory = np.cumsum(series.step), np.cumsum(np.log(np.r_[1, series.correlation[1:, 0]]))
    apart = np.abs(time[:, None] - time)
    matern = (1 + apart + apart**2 / 3) * np.exp(-apart)
    if series.from_zero:
        matern -= np.outer(matern[0], matern[0])
    noise = series.noise[:, 0]
    return SIZE**2 * matern, np.outer(noise, noise) * np.exp(-np.abs(memory[:, None] - memory))


@pytest.mark.parametrize("from_zero", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_with_normal_errors_the_filter_gives_the_joint_density(seed, from_zero):
    series = series_of(70, seed, from_zero=from_zero)
    found = stats.norm(*one_step_ahead(series)).logpdf(series.residual).sum(axis=0)
    expected = stats.multivariate_normal(cov=sum(covariances(series))).logpdf(series.residual[:, 0])
    np.testing.assert_allclose(found, expected, rtol=1e-8)


@pytest.mark.parametrize("from_zero", [False, True])
def test_the_smoother_draws_from_the_conditional_normal(from_zero):
    draws = 20_000
    series = series_of(draws, 1, from_zero=from_zero)
    series.censor[[3, 11]] = UNREAD
    found = smoothed(series, np.random.default_rng(0).standard_normal((draws, READS + 1, 5), np.float32))
    (departure, noise), read = covariances(series), series.censor == 0
    weights = np.linalg.solve((departure + noise)[np.ix_(read, read)], departure[read]).T
    covariance = departure - weights @ departure[read]
    error = 5 * np.sqrt(covariance.max() / draws)
    np.testing.assert_allclose(found.mean(axis=1), weights @ series.residual[read, 0], atol=error)
    np.testing.assert_allclose(np.cov(found), covariance, atol=error * np.sqrt(2 * covariance.max()))


def test_a_censored_reading_is_matched_in_mean_and_variance():
    series = series_of(1, 2)
    series.censor[0] = ABOVE
    shift, scale = one_step_ahead(series)
    joint = sum(covariances(series))
    spread, slope = np.sqrt(joint[0, 0]), joint[0, 1] / joint[0, 0]
    beyond = stats.truncnorm(series.residual[0, 0] / spread, np.inf, scale=spread)
    assert shift[1, 0] == pytest.approx(slope * beyond.mean())
    assert scale[1, 0] ** 2 == pytest.approx(joint[1, 1] - slope**2 * (joint[0, 0] - beyond.var()))


def test_the_filter_finds_the_innovations_that_the_simulator_used():
    series, unlimited = series_of(1, 3, nu=3), np.full((READS, 1), np.inf)
    residuals = simulated(series, -unlimited, unlimited)
    shift, scale = one_step_ahead(series._replace(residual=residuals))
    np.testing.assert_allclose((residuals - shift) / scale, series.residual)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_the_gradient_matches_finite_differences(seed):
    series, rng = series_of(1, seed, nu=4), np.random.default_rng(seed)
    series.censor[[2, 7]] = ABOVE, BELOW
    weights = rng.normal(size=(2, READS, 1))
    by_read, by_point = pullback(series, *weights)
    for name, slopes in zip(series._fields, [*by_read, *by_point], strict=False):
        direction = 1e-6 * rng.normal(size=slopes.shape)
        moved = (series._replace(**{name: getattr(series, name) + sign * direction}) for sign in (1, -1))
        high, low = ((weights * one_step_ahead(own)).sum() for own in moved)
        assert (slopes * direction).sum() == pytest.approx((high - low) / 2, rel=1e-5), name


@pytest.mark.slow
def test_the_quick_density_is_that_of_plain_pymc(curve):
    frame = curve(25).astype({"signal": object})
    frame.loc[[0, 1, 24], "signal"] = "<0.05", "<0.05", ">1.45"
    model = tw.Gompertz()
    [case] = model.prepare(frame, [np.arange(25)])
    density = Density(compile_model(model, case), case.inputs)
    points, graph = density.best_scattered(200, 3, np.random.default_rng(0)), model.build(case)
    logp = graph.compile_logp(mode="FAST_COMPILE")
    plain = [
        logp({value.name: own for value, own in zip(graph.value_vars, point, strict=True)})
        for point in points.T
    ]
    np.testing.assert_allclose(density.logp(points), plain, rtol=1e-8)
