"""Fused code against SciPy, and against PyTensor's own Python code."""

import ctypes
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from tailwright.inference.internals.fused.density import FusedDensity
from tailwright.inference.internals.fused.function import MANY_POINTS, Fused, ManyPoints
from tailwright.inference.internals.fused.steps import UnsupportedError

REFERENCES = {
    "Exp": np.exp,
    "Expm1": np.expm1,
    "Log": np.log,
    "Log1p": np.log1p,
    "Log1mexp": lambda x: np.log(-np.expm1(x)) if x > -1 else np.log1p(-np.exp(x)),
    "Sigmoid": special.expit,
    "Softplus": lambda x: np.logaddexp(0, x),
    "Tanh": np.tanh,
    "GammaLn": special.gammaln,
    "Psi": special.digamma,
}
SIZES = np.r_[10.0 ** np.linspace(-323, 308, 632), np.random.default_rng(0).lognormal(0, 2, 2000)]
NEAR_WHOLE = np.add.outer(np.arange(12), [0, 0.5, 1e-9, -1e-9, 1e-15, -1e-15]).ravel()
EDGES = np.r_[5e-324, 709.7, 709.9, 745.1, 2.0**52 - 0.5, 2.5e305, 2.6e305, np.finfo(float).max, np.inf]


def of_one_point(inputs, outputs):
    """A function from the inputs' values to all the results, in one vector."""
    fused = Fused(inputs, outputs, 1, MANY_POINTS)
    run = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_void_p] * 3, *[ctypes.c_int64] * 3)(
        fused.address("run")
    )

    def evaluate(*values, **data):
        tables = fused.tables(data, [np.shape(value) for value in values], 1)
        point, results = np.concatenate([np.ravel(value) for value in values]), np.empty(tables.outputs)
        assert run(tables.rows.ctypes.data, point.ctypes.data, results.ctypes.data, 1, 0, 0) == 0
        return results

    return evaluate


@cache
def compiled_function(name):
    x = pt.dvector()
    return of_one_point([x], [getattr(pt, name.lower())(x)])


def assert_matches_scipy(name, points):
    with np.errstate(all="ignore"):
        expected = np.array([REFERENCES[name](x) for x in points])
    if name == "GammaLn":  # SciPy overflows on subnormals, where Γ(x) is 1 / x
        is_tiny = (np.abs(points) < 1e-300) & (points != 0)
        expected[is_tiny] = -np.log(np.abs(points[is_tiny]))
    actual, finite = compiled_function(name)(points), np.isfinite(expected)
    np.testing.assert_array_equal(actual[~finite], expected[~finite])
    points, actual, expected = points[finite], actual[finite], expected[finite]
    allowed = 1e-12 * np.abs(expected) + (1e-12 if name in ("GammaLn", "Psi") else 1e-300)
    if name == "Psi":  # SciPy rounds πx, which costs it digits beside a pole
        allowed[points < -0.5] += 1e-15 * expected[points < -0.5] ** 2
    assert list(points[~(np.abs(actual - expected) <= allowed)]) == []


@pytest.mark.parametrize("name", REFERENCES)
def test_vectorised_functions_match_scipy(name):
    points = np.r_[SIZES, NEAR_WHOLE, EDGES]
    assert_matches_scipy(name, np.r_[points, -points, np.nan])


@pytest.mark.parametrize("name", REFERENCES)
@given(st.lists(st.floats(), min_size=10))
def test_vectorised_functions_match_scipy_on_any_double(name, points):
    assert_matches_scipy(name, np.array(points))


def test_powers_match_numpy_at_every_kind_of_edge():
    values = [-np.inf, -3, -2.5, -1, -0.5, 0, 0.3, 1, 2, 7.5, np.inf, np.nan]
    bases, exponents = (own.ravel() for own in np.meshgrid(values, [-3, -2, -0.4, 0, 1, 2.5, 4, np.nan]))
    x, y = pt.dvectors(2)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(
            of_one_point([x, y], [x**y])(bases, exponents), bases**exponents, rtol=1e-13
        )


SUMS_OF_LOGS = {
    "log": lambda a, v: pt.log(v),
    "log1p": lambda a, v: pt.log1p(v),
    "linear": lambda a, v: a - pt.log(v * v) / 3 - (a + 1) * pt.log1p(v * v) + pt.tanh(v),
    "checked": lambda a, v: pt.switch(a > 0, -pt.log(v), -np.inf),
}


@cache
def compiled_sum(name):
    a, v = pt.dscalar(), pt.dvector()
    total = SUMS_OF_LOGS[name](a, v).sum()
    return ManyPoints([a, v], [total]), pytensor.function(
        [a, v], total, "FAST_COMPILE", on_unused_input="ignore"
    )


@pytest.mark.parametrize("name", SUMS_OF_LOGS)
@given(st.integers(0, 2**32), st.sampled_from([0, 1, 2, 9, 400]), st.sampled_from([1e-20, 1, 1e20]))
def test_a_running_product_gives_the_sum_of_the_logarithms(name, seed, length, scale):
    rng, (fused, plain) = np.random.default_rng(seed), compiled_sum(name)
    points = np.vstack([rng.normal(size=20), scale * rng.lognormal(0, 3, (length, 20))])
    # Two negative terms have a positive product, and yet no logarithm.
    points[1:3, :5] = [-2, -0.9999, 0, np.inf, np.nan]
    with np.errstate(all="ignore"):
        expected = [plain(point[0], point[1:]) for point in points.T]
    found = fused(fused.tables({}, [(), (length,)], 1), points)[0]
    np.testing.assert_allclose(found, expected, rtol=1e-9)


# Of a number, a vector with an entry for each row, and a matrix of (row, column); then of the data.
GRAPHS = {
    "whole totals": lambda a, v, m, d: [v.sum(), m.prod(), m.max(), v.min(), (v * a).sum() + a],
    "totals along an axis": lambda a, v, m, d: [
        m.sum(axis=0),
        (m * v[:, None]).sum(axis=1),
        (m > 0).any(axis=1),
    ],
    "stretching": lambda a, v, m, d: [
        m * v[:, None] + d["matrix"][0] - a,
        pt.alloc(a, v.shape[0]) + d["vector"],
    ],
    "slices": lambda a, v, m, d: [v[::-1] * v, v[1:] - v[:-1], m.T.ravel(), m[0], v[-1] * a, m[:, 1:].sum()],
    "indices": lambda a, v, m, d: [v[d["index"]], m[d["index"], 0].sum(), v[d["vector"] > 0]],
    "joining": lambda a, v, m, d: [pt.concatenate([v, d["vector"], [a]]) ** 2, pt.stack([a, 2.0, a * a]) / a],
    "setting": lambda a, v, m, d: [v[0].set(a), m[:, 0].set(v), d["vector"][d["index"][:1]].set(a)],
    "increments": lambda a, v, m, d: [
        v[d["index"]].inc(v[d["index"]] * a),
        m[1:].inc(a),
        m[:].inc(v[:, None]),
    ],
    "products": lambda a, v, m, d: [v @ d["matrix"], d["matrix"] @ m[0], v @ pt.exp(v), d["vector"] @ v],
    "products of matrices": lambda a, v, m, d: [m.T @ m, m @ d["matrix"].T, d["matrix"].T @ m, m @ m[0]],
    "logic": lambda a, v, m, d: [
        pt.where((v > 0) & ~(v > a), v, -1),
        pt.all(v > -1),
        (v > 0) ^ (d["vector"] > 0),
    ],
    "a total that a later loop reads": lambda a, v, m, d: [
        pt.exp(v - v.sum()) / pt.exp(v - v.sum()).sum() + v
    ],
    "only data": lambda a, v, m, d: [d["vector"] * 2, d["vector"].sum(), a, v],
}


@pytest.mark.parametrize("name", GRAPHS)
def test_one_compilation_serves_data_of_any_size(name):
    inputs = [pt.dscalar(), pt.dvector(), pt.dmatrix()]
    shapes = {"vector": np.zeros(2), "matrix": np.zeros((2, 2)), "index": np.zeros(2, int)}
    shared = {own: pytensor.shared(value, own) for own, value in shapes.items()}
    outputs = GRAPHS[name](*inputs, shared)
    plain = pytensor.function(inputs, outputs, mode="FAST_COMPILE", on_unused_input="ignore")
    one, many, rng = of_one_point(inputs, outputs), ManyPoints(inputs, outputs), np.random.default_rng(1)
    for rows, columns, indices, count in [(1, 1, 1, 1), (4, 2, 0, 8), (5, 3, 9, 17), (23, 6, 2, 3)]:
        data = {"vector": rng.normal(size=rows), "matrix": rng.normal(size=(rows, columns))}
        data["index"] = rng.integers(-rows, rows, indices)
        for own, value in data.items():
            shared[own].set_value(value)
        points = [
            (rng.normal(), rng.normal(size=rows), rng.normal(size=(rows, columns))) for _ in range(count)
        ]
        expected = np.array([np.concatenate(list(map(np.ravel, plain(*point)))) for point in points])
        np.testing.assert_allclose(
            [one(*point, **data) for point in points], expected, rtol=1e-11, atol=1e-13
        )
        flat = np.array([np.concatenate(list(map(np.ravel, point))) for point in points])
        tables = many.tables(data, list(map(np.shape, points[0])), 1)
        np.testing.assert_allclose(many(tables, flat.T).T, expected, rtol=1e-11, atol=1e-13)


@pytest.mark.parametrize(
    "graph",
    [
        lambda v: v[v.argmax()],
        lambda v: v[v > 0],
        lambda v: v.astype("float32") * 3,
        lambda v: v.astype("int64") & 6,
        lambda v: pt.linalg.cholesky(pt.outer(v, v)),
        pt.sort,
    ],
)
def test_it_steps_aside_for_what_it_has_no_step_for(graph):
    v = pt.dvector()
    with pytest.raises(UnsupportedError):
        ManyPoints([v], [graph(v)])


def test_data_that_do_not_fit_are_refused_before_any_code_runs():
    v, index, y = pt.dvector(), pytensor.shared(np.zeros(3, int), "index"), pytensor.shared(np.zeros(3), "y")
    fused = ManyPoints([v], [(v[index] - y).sum()])
    with pytest.raises(IndexError):
        fused.tables({"index": np.array([0, 1, 2])}, [(2,)], 1)
    with pytest.raises(UnsupportedError):
        fused.tables({"y": np.zeros(1)}, [(2,)], 1)


def test_threads_do_not_share_their_memory():
    v = pt.dvector()
    function = FusedDensity(-pt.exp(v - v.mean()).sum(), [v]).bind({}, [(20_000,)])
    points = np.random.default_rng(1).normal(size=(200, 20_000))
    with ThreadPoolExecutor(12) as pool:
        gradients = np.array([gradient for _, _, gradient in pool.map(function, points)])
    terms = np.exp(points - points.mean(axis=1, keepdims=True))
    np.testing.assert_allclose(gradients, terms.mean(axis=1, keepdims=True) - terms, atol=1e-10)
