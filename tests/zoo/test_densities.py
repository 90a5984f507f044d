"""Every back end's density and gradient, against PyTensor's own."""

from functools import cache, partial

import numpy as np
import pymc as pm
import pytest
from numba.core.errors import TypingError
from scipy import stats

from tailwright.inference.density import CompiledModel, Density

from .plain import Plain

pytestmark = pytest.mark.filterwarnings("ignore")

# SDs of the steps from the initial point, on the unconstrained scale. The last overflow exp.
ORDINARY, EXTREME = (0, 0.1, 0.5, 1), (4, 4, 10, 10, 40, 40, 800, 800)


class Comparison:
    def __init__(self, example):
        self.example, self.model = example, example.plain_model()
        self.density = density = Density(CompiledModel(self.model), {})
        self.has_gradient = example.has_gradient and not density.compiled.is_discrete
        self.plain = Plain(self.model, density.shapes, self.has_gradient)
        self.epsilon = np.finfo(example.float_type).eps
        self.tolerance = 1e-8 if example.float_type == "float64" else 1e-3

        rng = np.random.default_rng(0)
        steps = rng.normal(size=(density.size, len(ORDINARY + EXTREME))) * (ORDINARY + EXTREME)
        steps[density.discrete] = np.round(steps[density.discrete] / 4)
        self.points = density.initial_point()[:, None] + steps
        self.expected = cache(self._expected)

    def _expected(self, index, stabilised=False, nudge=0):
        signs = np.random.default_rng(nudge).choice([-1, 1], self.density.size) * ~self.density.discrete
        return self.plain.evaluate(self.points[:, index] * (1 + 8 * nudge * self.epsilon * signs), stabilised)

    def check(self, results, select):
        """`results` has a row for each point, to be compared with what `select` takes from the plain vector."""
        for index, actual in enumerate(results):
            expected = select(self.expected(index))
            if index < len(ORDINARY):
                assert np.isfinite(expected).all(), f"point {index}"
                assert self.agree(actual, expected), f"point {index}: {actual} for {expected}"
            elif not self.agree(actual, expected):
                assert self.is_within_rounding(actual, index, select), (
                    f"point {index}: {actual} for {expected}"
                )

    def agree(self, actual, expected, rounding=0):
        """A density that is not finite rules its point out, whatever its value."""
        if not (np.isfinite(actual).all() and np.isfinite(expected).all()):
            return np.isfinite(actual).all() == np.isfinite(expected).all()
        return np.abs(actual - expected).max() <= self.tolerance * (1 + np.abs(expected).max()) + rounding

    def is_within_rounding(self, actual, index, select):
        """Far out, PyTensor's answer can hang on the point's last digits, or on its own stabilising rewrites."""
        for stabilised in (False, True):
            expected, *nudged = (select(self.expected(index, stabilised, nudge)) for nudge in range(12))
            rounding = np.nan_to_num(np.ptp([expected, *nudged], axis=0).max())
            if any(self.agree(actual, other, 30 * rounding) for other in (expected, *nudged)):
                return True
        return False

    def check_with_gradient(self, logp, gradient):
        self.check(logp[:, None], total)
        self.check(np.column_stack([0 * logp, gradient]), lambda plain: np.r_[0 * total(plain), plain[2:]])


def total(plain):
    return plain[:2].sum(keepdims=True)


@pytest.fixture(scope="module")
def comparison(example):
    return Comparison(example)


QUICK = (
    "booleans_as_an_index",
    "gamma_of_negative_numbers",
    "integers_and_logic",
    "trigonometry",
    "special_functions",
    "kinks",
    "single_precision",
    "narrow_data_types",
    "sparse_design",
    "mask_of_unknown_length",
    "change_point",
    "eight_schools",
)


@pytest.mark.quick(*QUICK, "black_box", "dims_regression")
def test_density_of_many_points(comparison):
    comparison.check(comparison.density.logp(comparison.points)[:, None], total)
    comparison.check(comparison.density.interpreted_terms(comparison.points).sum(axis=0)[:, None], total)
    ordinary = comparison.points[:, : len(ORDINARY)]
    comparison.check(comparison.density.terms(ordinary).T, lambda plain: plain[:2])
    if comparison.model.observed_RVs and not comparison.model.potentials:
        summed = comparison.density.pointwise(ordinary).sum(axis=1, keepdims=True)
        comparison.check(summed, lambda plain: plain[1:2])


@pytest.mark.quick(*QUICK)
def test_interpreted_gradient(comparison):
    if not comparison.has_gradient:
        pytest.skip("the model has no gradient")
    logp, gradient = comparison.density.logp_and_gradient(comparison.points)
    comparison.check_with_gradient(logp, gradient.T)


def check_c_density(comparison, compiled):
    function, results = compiled.bind({}, comparison.density.shapes), []
    for point in comparison.points.T:
        status, logp, gradient = function(point)
        results.append(np.r_[logp, gradient])
        assert (status == 0) == np.isfinite(results[-1]).all()
    comparison.check_with_gradient(np.array(results)[:, 0], np.array(results)[:, 1:])


@pytest.mark.quick("single_precision")
def test_code_from_numba(comparison):
    if not comparison.has_gradient:
        pytest.skip("the model has no gradient")
    if comparison.example.suits_nutpie:
        check_c_density(comparison, CompiledModel(comparison.model, reusable=True).native)
    else:
        with pytest.raises(TypingError):
            _ = CompiledModel(comparison.model).native


@pytest.mark.quick(*QUICK, "dims_regression", "kilpisjarvi")
def test_fused_gradient(comparison):
    if not (comparison.has_gradient and comparison.density.compiled.fused_gradient):
        pytest.skip("the graph is left to numba")
    check_c_density(comparison, comparison.density.compiled.fused_gradient)


@pytest.mark.quick(*QUICK, "dims_regression")
def test_shapes_starts_and_transforms(comparison):
    model, density = comparison.model, comparison.density
    start = [model.initial_point(random_seed=0)[value.name] for value in density.compiled.values]
    assert density.shapes == CompiledModel(model, reusable=True).shapes({}) == [part.shape for part in start]
    close = partial(np.testing.assert_allclose, rtol=comparison.tolerance, atol=comparison.tolerance)
    close(density.initial_point(), np.concatenate([part.ravel() for part in start]))

    points = comparison.points[:, : len(ORDINARY)]
    draws = {name: values[0] for name, values in density.constrain(points.T[None]).items()}
    close(density.unconstrain(draws), points)
    variables = model.replace_rvs_by_values([model[name] for name in draws])
    plain = pm.compile(density.compiled.values, variables, mode="FAST_COMPILE", on_unused_input="ignore")
    for index, point in enumerate(zip(*density.split(points), strict=True)):
        for name, expected in zip(draws, plain(*point), strict=True):
            close(draws[name][index], expected, err_msg=name)


@pytest.mark.quick("eight_schools", "one_observation", "dims_regression", "kilpisjarvi")
def test_prior_draws(comparison):
    model, density, count = comparison.model, comparison.density, 600
    try:
        plain = pm.draw(model.free_RVs, count, random_seed=1, mode="FAST_COMPILE")
    except NotImplementedError:
        assert not density.has_proper_prior
        return
    expected = density.unconstrain({rv.name: own for rv, own in zip(model.free_RVs, plain, strict=True)})
    actual = density.scatter(count, np.random.default_rng(2))
    # A transform can rule draws out, as `ordered` does.
    actual, expected = (points[:, np.isfinite(points).all(axis=0)] for points in (actual, expected))
    for row in range(density.size):
        assert stats.ks_2samp(actual[row], expected[row]).pvalue > 1e-6
    ranks = (stats.rankdata(points, axis=1) for points in (actual, expected))
    error = np.sqrt(1 / actual.shape[1] + 1 / expected.shape[1])
    assert np.abs(np.subtract(*map(np.corrcoef, ranks))).max() < 6 * error
