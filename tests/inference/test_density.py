"""The vectorised density against PyMC's own evaluation of the same graph."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import stats

from tailwright.inference.density import CompiledModel, Density
from tailwright.inference.simulation import compile_draws

RNG = np.random.default_rng(0)
X, GROUP, Y = RNG.normal(size=(12, 2)), np.arange(12) % 3, RNG.normal(size=12)


def hierarchical():
    spread = pm.HalfNormal("spread")
    effect = pm.Normal("effect", 0, spread, shape=3)
    slopes = pm.Laplace("slopes", 0, 1, shape=2)
    pm.StudentT("y", nu=pm.Gamma("nu", 2, 0.1), mu=effect[GROUP] + X @ slopes, observed=Y)


def dependent_bounds():
    top = pm.Exponential("top", 1)
    share = pm.Uniform("share", 0, top)
    pm.Poisson("y", share, observed=[0, 3, 1])
    pm.Potential("penalty", -(share**2))


def simplex():
    weights = pm.Dirichlet("weights", np.ones(3))
    pm.NormalMixture("y", weights, mu=pm.Normal("centres", shape=3), sigma=1, observed=Y)


def matrix():
    means = pm.Normal("means", shape=(2, 2))
    pm.MvNormal("y", means.sum(axis=0), np.array([[1, 0.5], [0.5, 2]]) * pm.LogNormal("size"), observed=X)


def censored():
    mean = pm.Normal("mean")
    pm.Censored("y", pm.Normal.dist(mean, 1), lower=None, upper=0.3, observed=np.minimum(Y, 0.3))
    pm.Bernoulli("hit", logit_p=mean, observed=[0, 1, 1])


def recursive():
    decay = pm.Beta("decay", 2, 2)
    path = pytensor.scan(pt.mul, None, [pt.ones(())], [decay], n_steps=12, return_updates=False)
    pm.Normal("y", path, 1, observed=Y)


def density_of(build):
    with pm.Model() as model:
        build()
    return model, Density(CompiledModel(model), {})


@pytest.mark.slow
@pytest.mark.parametrize("build", [hierarchical, dependent_bounds, simplex, matrix, censored, recursive])
def test_values_and_gradients_match_pymc(build):
    model, density = density_of(build)
    points = np.random.default_rng(1).normal(size=(density.size, 5))
    values = density.compiled.values
    reference = pytensor.function(values, [model.logp(), model.dlogp(model.free_RVs)], mode="FAST_COMPILE")
    parts = density.split(points)
    expected = [reference(*(part[i] for part in parts)) for i in range(5)]
    logp, gradient = density.logp_and_gradient(points)
    np.testing.assert_allclose(density.logp(points), [value for value, _ in expected], rtol=1e-6)
    np.testing.assert_allclose(logp, [value for value, _ in expected], rtol=1e-6)
    np.testing.assert_allclose(gradient.T, [slope for _, slope in expected], rtol=1e-5, atol=1e-7)


def test_evaluation_leaves_the_points_alone_and_does_not_depend_on_blocks():
    _, density = density_of(hierarchical)
    points = np.random.default_rng(1).normal(size=(density.size, 20_000))
    before = points.copy()
    whole = density.logp(points)
    np.testing.assert_array_equal(points, before)
    np.testing.assert_allclose(whole[-7:], density.logp(points[:, -7:]), rtol=1e-12)


def test_prior_draws_follow_a_hierarchical_prior():
    _, density = density_of(hierarchical)
    drawn = density.constrain(density.scatter(4000, np.random.default_rng(2)).T[None])
    assert stats.kstest(drawn["spread"][0], stats.halfnorm.cdf).pvalue > 1e-3
    assert stats.kstest((drawn["effect"][0] / drawn["spread"][0, :, None]).ravel(), "norm").pvalue > 1e-3


def test_one_point_out_of_bounds_does_not_spoil_the_others():
    _, density = density_of(lambda: pm.Normal("y", 0, pm.Normal("scale"), observed=Y))
    logp = density.logp(np.array([[-1.0, 2.0]]))
    assert logp[0] == -np.inf
    assert logp[1] == pytest.approx(stats.norm(0, 2).logpdf(Y).sum() + stats.norm.logpdf(2))


def test_rounding_error_at_huge_degrees_of_freedom_is_not_a_mode():
    _, density = density_of(lambda: pm.StudentT("y", nu=pm.LogNormal("nu", 0, 20), observed=Y))
    likelihood = density.accurate_terms(np.linspace(10, 60, 200)[None])[1]
    assert likelihood.max() < stats.norm.logpdf(Y).sum() + 0.5


def test_a_mask_whose_length_varies_is_evaluated_point_by_point():
    def build():
        excess = np.array([1.0, 2.0, 3.0]) - pm.Flat("threshold")
        pm.Potential("total", excess[excess > 0].sum())

    _, density = density_of(build)
    # Stacked, the second point's one element would be broadcast to the first's three.
    np.testing.assert_allclose(density.logp(np.array([[0.0, 2.5, 4.0]])), [6, 0.5, 0])
    assert not density.is_vectorised


def test_shapes_that_follow_the_data_are_vectorised():
    def build():
        mean = pm.Normal("mean") * pm.Data("x", X[:, 0])
        pm.Poisson("y", pt.exp(mean) + pt.arange(mean.shape[0]), observed=pm.Data("counts", GROUP))

    assert density_of(build)[1].is_vectorised


def test_a_point_at_which_an_op_fails_does_not_spoil_the_others():
    def build():
        pm.Normal("y", pt.as_tensor([1.0, 2.0])[pm.Poisson("index", 1)], observed=0)

    _, density = density_of(build)
    expected = stats.poisson(1).logpmf([0, 1]) + stats.norm([1, 2]).logpdf(0)
    np.testing.assert_allclose(density.logp(np.array([[0.0, 1.0, 9.0]])), [*expected, -np.inf])
    assert density.is_vectorised


def test_an_op_that_always_fails_shows_its_own_error():
    @pytensor.wrap_py(itypes=[pt.dscalar], otypes=[pt.dscalar])
    def broken(x):
        raise KeyError("no such column")

    _, density = density_of(lambda: pm.Normal("y", broken(pm.Normal("x")), observed=Y))
    with pytest.raises(KeyError, match="no such column"):
        density.logp(np.zeros((1, 3)))


def test_point_by_point_evaluation_reads_the_data_it_was_given():
    @pytensor.wrap_py(itypes=[pt.dscalar], otypes=[pt.dscalar])
    def double(x):
        return np.asarray(2 * x)

    model, _ = density_of(lambda: pm.Normal("y", double(pm.Flat("x")), observed=pm.Data("values", Y)))
    compiled = CompiledModel(model, reusable=True)
    densities = [Density(compiled, {"values": values}) for values in (Y[:3], Y[3:])]
    for density, values in zip(densities, (Y[:3], Y[3:]), strict=True):
        np.testing.assert_allclose(density.pointwise(np.array([[0.5]]))[0], stats.norm(1).logpdf(values))


def test_a_prior_that_depends_on_an_observed_variable_is_given_its_data():
    def build():
        top = pm.Exponential("top", pm.Gamma("rate", 2, 1), observed=3.0)
        pm.Uniform("share", 0, top)

    _, density = density_of(build)
    points = density.scatter(1000, np.random.default_rng(0))
    drawn = {name: values[0] for name, values in density.constrain(points.T[None]).items()}
    assert stats.kstest(drawn["share"], stats.uniform(0, 3).cdf).pvalue > 1e-3
    np.testing.assert_allclose(density.unconstrain(drawn), points)
    assert density.is_vectorised


def test_a_gradient_that_the_user_stops_stays_stopped():
    def build():
        x = pm.Flat("x")
        pm.Potential("product", x * pytensor.gradient.zero_grad(x))

    assert density_of(build)[1].logp_and_gradient(np.array([[3.0]]))[1] == 3


def test_simulation_adds_booleans_as_numbers():
    a, b, k = pt.dscalar(), pt.dscalar(), pt.lvector()
    assert list(compile_draws([a, b, k], (a > 0) + ((b > 0) + k))(1, 1, [0, 1])) == [2, 3]
