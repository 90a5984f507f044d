"""The compiled density that NUTS uses, its vectorised functions, and the checks on its chains."""

import ctypes
import subprocess
import sys
import time

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from arviz_stats.base import array_stats
from hypothesis import given
from hypothesis import strategies as st
from pytensor.graph.op import Op
from scipy import signal, special

import tailwright as tw
from tailwright.diagnostics.rhat_ess import mixing
from tailwright.fitting.posterior import compile_model
from tailwright.inference.density import Density
from tailwright.inference.internals.simd import with_simd
from tailwright.inference.internals.special import FUNCTIONS

REFERENCES = {
    "Exp": np.exp,
    "Expm1": np.expm1,
    "Log": np.log,
    "Log1p": np.log1p,
    "Log1mexp": lambda x: np.log(-np.expm1(x)) if x > -1 else np.log1p(-np.exp(x)),
    "Sigmoid": special.expit,
    "Softplus": lambda x: np.logaddexp(0, x),
    "GammaLn": special.gammaln,
    "Psi": special.digamma,
}
SIZES = np.r_[10.0 ** np.linspace(-323, 308, 632), np.random.default_rng(0).lognormal(0, 2, 2000)]
NEAR_WHOLE = np.add.outer(np.arange(12), [0, 0.5, 1e-9, -1e-9, 1e-15, -1e-15]).ravel()
EDGES = np.r_[5e-324, 709.7, 709.9, 745.1, 2.0**52 - 0.5, 2.5e305, 2.6e305, np.finfo(float).max, np.inf]


def assert_matches_scipy(name, points):
    with np.errstate(all="ignore"):
        expected = np.array([REFERENCES[name](x) for x in points])
    if name == "GammaLn":  # SciPy overflows on subnormals, where Γ(x) is 1 / x
        is_tiny = (np.abs(points) < 1e-300) & (points != 0)
        expected[is_tiny] = -np.log(np.abs(points[is_tiny]))
    actual, finite = np.array([FUNCTIONS[name](x) for x in points]), np.isfinite(expected)
    np.testing.assert_array_equal(actual[~finite], expected[~finite])
    points, actual, expected = points[finite], actual[finite], expected[finite]
    allowed = 1e-12 * np.abs(expected) + (1e-12 if name in ("GammaLn", "Psi") else 1e-300)
    if name == "Psi":  # SciPy rounds πx, which costs it digits beside a pole
        allowed[points < -0.5] += 1e-15 * expected[points < -0.5] ** 2
    assert list(points[~(np.abs(actual - expected) <= allowed)]) == []


@pytest.mark.parametrize("name", FUNCTIONS)
def test_vectorised_functions_match_scipy(name):
    points = np.r_[SIZES, NEAR_WHOLE, EDGES]
    assert_matches_scipy(name, np.r_[points, -points, np.nan])


@pytest.mark.parametrize("name", FUNCTIONS)
@given(st.lists(st.floats(), min_size=10))
def test_vectorised_functions_match_scipy_on_any_double(name, points):
    assert_matches_scipy(name, np.array(points))


@pytest.mark.slow
@pytest.mark.parametrize("family", tw.families.PROPORTIONS)
def test_native_code_matches_the_graph_on_new_data(family):
    model = tw.Proportion("cover ~ grass", family)
    for seed, quadrats in ((1, 5), (2, 9)):
        frame = tw.examples.plant_cover(3, quadrats, seed=seed)
        frame.loc[:2, "cover"] = [1e-12, 1 - 1e-12, 0.5]
        [case] = model.prepare(frame, [np.arange(len(frame))])
        density = Density(compile_model(model, case), case.inputs)
        native = density.compiled.native
        data, point = native.bind(case.inputs), np.random.default_rng(seed).normal(0, 0.3, density.size)
        gradient, logp = np.zeros(density.size), np.zeros(1)
        pointers = (
            array.ctypes.data_as(ctypes.POINTER(ctypes.c_double)) for array in (point, gradient, logp)
        )
        assert native.function.ctypes(density.size, *pointers, data.table.ctypes.data) == 0
        expected_logp, expected_gradient = density.logp_and_gradient(point[:, None])
        np.testing.assert_allclose(
            np.r_[logp, gradient], np.r_[expected_logp, expected_gradient[:, 0]], rtol=1e-8
        )


@pytest.mark.slow
def test_a_new_process_reuses_the_code_and_skips_arviz():
    script = """
import sys, tailwright as tw
from tailwright.fitting.posterior import compile_model
fit = tw.fit(tw.Proportion("cover ~ grass", "beta"), tw.examples.plant_cover(), method="nuts", seed=1)
native = compile_model(fit.model, fit.case).native
print(fit.reliable, fit.summary()["estimate"].sum(), "arviz" in sys.modules, native.function.cache_hits)
import nutpie
"""
    first, second = (
        subprocess.check_output([sys.executable, "-c", script], text=True).split() for _ in range(2)
    )
    assert second == ["True", first[1], "False", "1"]


def test_chains_never_enter_the_users_python_at_once():
    inside, crowds = [], []

    class Copy(Op):
        itypes = otypes = (pt.dscalar,)

        def perform(self, node, inputs, outputs):
            inside.append(1)
            time.sleep(1e-6)  # lets another thread run
            crowds.append(len(inside))
            inside.pop()
            outputs[0][0] = inputs[0].copy()

        def pullback(self, inputs, outputs, cotangents):
            return cotangents

    with pm.Model() as model:
        pm.Normal("y", Copy()(pm.Normal("mean")), observed=[0.5, 1.5])
    assert tw.fit(model, method="nuts", seed=1).reliable
    assert max(crowds) == 1


@given(st.integers(0, 2**32), st.floats(-0.3, 0.9), st.floats(0, 0.2))
def test_rhat_and_effective_sizes_match_arviz(seed, correlation, shift):
    points = signal.lfilter(
        [1], [1, -correlation], np.random.default_rng(seed).standard_t(3, (4, 1000, 2)), axis=1
    )
    points[0] += shift
    axes = {"chain_axis": 0, "draw_axis": 1}
    rhat, bulk, tail = mixing(points)
    np.testing.assert_allclose(rhat, array_stats.rhat(points, **axes), atol=1e-4)
    np.testing.assert_allclose(bulk, array_stats.ess(points, method="bulk", **axes), rtol=0.03)
    np.testing.assert_allclose(
        tail, array_stats.ess(points, method="tail", prob=(0.05, 0.95), **axes), rtol=0.03
    )


@pytest.mark.parametrize(
    ("argument", "is_positive"),
    [
        (lambda x: pt.exp(x) * pt.sigmoid(x) / (2 + pt.exp(x)), True),
        (lambda x: pt.exp(x) - 3.25, False),
        (lambda x: pt.exp(x) * x, False),
    ],
)
def test_log_gamma_skips_its_reflection_only_where_the_graph_rules_out_negatives(argument, is_positive):
    x, values = pt.dvector(), np.linspace(-3.1, 3.1, 40)
    plain = [pt.gammaln(argument(x)), pt.psi(argument(x))]
    swapped = with_simd(plain)
    assert [output.owner.op.scalar_op.of_positive for output in swapped] == [is_positive] * 2
    expected = pytensor.function([x], plain, mode="FAST_COMPILE")(values)
    np.testing.assert_allclose(pytensor.function([x], swapped, mode="NUMBA")(values), expected, rtol=1e-9)
