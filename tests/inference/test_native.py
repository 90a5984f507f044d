"""The compiled density that NUTS uses, and the checks on its chains."""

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
from scipy import signal

import tailwright as tw
from tailwright.diagnostics.rhat_ess import mixing
from tailwright.fitting.posterior import compile_model
from tailwright.inference.density import Density
from tailwright.inference.internals.fused.density import FusedDensity
from tailwright.inference.internals.native import NativeDensity
from tailwright.models.parts.kalman_op import StateSpace, log_likelihood


@pytest.mark.slow
@pytest.mark.parametrize("family", tw.families.PROPORTIONS)
def test_native_code_matches_the_graph_on_new_data(family):
    model = tw.Proportion("cover ~ grass", family)
    for seed, quadrats in ((1, 5), (2, 9)):
        frame = tw.examples.plant_cover(3, quadrats, seed=seed)
        frame.loc[:2, "cover"] = [1e-12, 1 - 1e-12, 0.5]
        [case] = model.prepare(frame, [np.arange(len(frame))])
        density = Density(compile_model(model, case), case.inputs)
        point = np.random.default_rng(seed).normal(0, 0.3, density.size)
        status, logp, gradient = density.compiled.fused_gradient.bind(case.inputs, density.shapes)(point)
        assert status == 0
        expected_logp, expected_gradient = density.logp_and_gradient(point[:, None])
        np.testing.assert_allclose(
            np.r_[logp, gradient], np.r_[expected_logp, expected_gradient[:, 0]], rtol=1e-8
        )


@pytest.mark.slow
def test_a_new_process_gives_the_same_numbers_and_skips_arviz():
    script = """
import sys, tailwright as tw
fit = tw.fit(tw.Proportion("cover ~ grass", "beta"), tw.examples.plant_cover(), method="nuts", seed=1)
print(fit.reliable, fit.summary()["estimate"].sum(), "arviz" in sys.modules)
import nutpie
"""
    first, second = (
        subprocess.check_output([sys.executable, "-c", script], text=True).split() for _ in range(2)
    )
    assert second == ["True", first[1], "False"]


@pytest.mark.slow
def test_numba_compiles_a_filter_whole_and_agrees_with_fused_code():
    v, point = pt.dvector(), np.array([0.3, -1.0, 0.8])
    fixed = map(
        pytensor.shared, (np.eye(1), np.eye(1), np.zeros(0), np.zeros(3, np.int32), np.zeros(3, np.int8))
    )
    logp = log_likelihood(StateSpace(v, pt.exp(v), pt.sigmoid(v)[None], *fixed, (0,)))
    whole, fused = NativeDensity(logp, [v], [(None,)], keep=True), FusedDensity(logp, [v])
    np.testing.assert_allclose(
        *(np.hstack(own.bind({}, [(3,)])(point)) for own in (whole, fused)), rtol=1e-10
    )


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
