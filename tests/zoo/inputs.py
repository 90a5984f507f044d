"""Sparse matrices, named dimensions, single precision and the user's own Python, on simulated data."""

import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytensor
import pytensor.sparse
import pytensor.tensor as pt
from pytensor.graph.op import Op
from scipy import sparse

from .registry import example


def simulated_design(seed):
    rng = np.random.default_rng(seed)
    design = rng.normal(size=(24, 3)) * (rng.random((24, 3)) < 0.4)
    return design, rng.normal(design @ [1, -0.5, 0], 0.5)


@example()
def sparse_design():
    design, y = simulated_design(1)
    matrix = pytensor.sparse.as_sparse_variable(sparse.csr_matrix(design))
    mean = pytensor.sparse.structured_dot(matrix, pm.Normal("slopes", shape=3)[:, None])[:, 0]
    pm.Normal("y", mean, pm.HalfNormal("sigma"), observed=y)


@example(nuts_sampler="pymc")
def sparse_shared_design():
    design, y = simulated_design(2)
    matrix = pytensor.shared(sparse.csc_matrix(design), name="design")
    mean = pm.Deterministic("mean", pytensor.sparse.dot(matrix, pm.Normal("slopes", shape=3)))
    pm.Normal("y", mean, 0.5, observed=y)


@example()
def dims_regression():
    design, y = simulated_design(3)
    pm.modelcontext(None).add_coords({"row": range(24), "term": ["a", "b", "c"]})
    design, y = pmd.Data("design", design, dims=("row", "term")), pmd.Data("response", y, dims="row")
    mean = pmd.Normal("intercept") + design.dot(pmd.Normal("slopes", dims="term"))
    pmd.Normal("y", pmd.Deterministic("mean", mean), pmd.HalfNormal("sigma"), observed=y)


@example()
def dims_with_constraints():
    pm.modelcontext(None).add_coords({"site": ["north", "east", "south"], "year": range(4)})
    counts = np.random.default_rng(4).poisson([[4], [8], [12]], size=(3, 4))
    shares = pmd.Dirichlet("shares", pmd.as_xtensor(np.ones(3), dims=("site",)), core_dims="site")
    trend = pmd.ZeroSumNormal("trend", 0.3, core_dims="year")
    mean = pmd.Gamma("total", 10, 0.4) * pmd.math.exp(trend) * shares
    pmd.Poisson("y", mean, observed=pmd.as_xtensor(counts, dims=("site", "year")), dims=("site", "year"))


@example(float_type="float32")
def single_precision():
    design, y = (array.astype("float32") for array in simulated_design(5))
    mean = pm.Data("design", design) @ pm.Normal("slopes", shape=3)
    pm.StudentT("y", pm.Gamma("nu", 4, 0.5), mu=mean, sigma=pm.HalfNormal("sigma"), observed=y)


@example()
def narrow_data_types():
    design, y = simulated_design(6)
    dose = pm.Data("dose", design[:, 0].astype("float32"))
    age = pytensor.shared(np.arange(100, 124, dtype="int8"), name="age")
    treated = pytensor.shared(design[:, 1] != 0, name="treated")
    slopes = pm.Normal("slopes", shape=3)
    mean = slopes[0] * dose + slopes[1] * (pt.log(age) - 4.7) + slopes[2] * treated
    pm.Normal("y", mean, 0.7, observed=y)


DOSES = np.linspace(0.2, 4, 12)
RESPONSES = np.random.default_rng(7).normal(DOSES / (1 + DOSES), 0.05)


@pytensor.wrap_py(itypes=[pt.dscalar], otypes=[pt.dvector])
def saturation_without_gradient(half):
    return DOSES / (float(half) + DOSES)


@example(has_gradient=False)
def black_box():
    pm.Normal("y", saturation_without_gradient(pm.LogNormal("half")), 0.05, observed=RESPONSES)


class Saturation(Op):
    itypes, otypes = (pt.dscalar,), (pt.dvector,)

    def perform(self, node, inputs, outputs):
        outputs[0][0] = DOSES / (float(inputs[0]) + DOSES)

    def pullback(self, inputs, outputs, cotangents):
        return [-(cotangents[0] * outputs[0] ** 2 / DOSES).sum()]


@example()
def black_box_with_gradient():
    pm.Normal("y", Saturation()(pm.LogNormal("half")), pm.HalfNormal("sigma", 0.2), observed=RESPONSES)
