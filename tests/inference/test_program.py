"""The interpreter against PyTensor with no rewrites, op by op and dtype by dtype."""

import operator
from functools import reduce
from itertools import product

import numpy as np
import pymc as pm
import pytensor
import pytensor.scalar as ps
import pytensor.tensor as pt
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pymc.distributions import dist_math
from pytensor.tensor.elemwise import Elemwise

from tailwright.inference.internals.numpy_ops import FUNCTIONS, translate
from tailwright.inference.internals.program import Program

UNOPTIMISED = pytensor.compile.Mode(linker="py", optimizer=None)
DTYPES = ["bool", "int8", "uint8", "int16", "int32", "int64", "uint64", "float32", "float64"]
EDGES = [0, -0.0, 1, -1, 2, -3, 0.5, -0.5, -2.5, 7.25, 100, -100, 720, -720, 1e13, -1e13, 1e300, -1e300]
EDGES += [1e-40, 5e-324, -5e-324, np.inf, -np.inf, np.nan]


def translated_scalar_ops():
    """All but those that the interpreter hands to PyTensor's compiler."""
    ops = [op for module in (ps.basic, ps.math, dist_math) for op in vars(module).values()]
    ops = [op for op in ops if isinstance(op, ps.ScalarOp)]
    return {str(op): op for op in ops if hasattr(op, "nfunc_spec") or type(op) in FUNCTIONS}


SCALAR_OPS = {name: op for name, op in translated_scalar_ops().items() if "complex" not in name}
SLOW_FAR_OUT = {"hyp2f1", "polygamma", "tri_gamma"}  # SciPy sums series that lengthen with the arguments


def edges_of(dtype):
    if dtype == "bool":
        return np.array([False, True])
    if dtype.startswith("float"):
        with np.errstate(over="ignore"):
            return np.array(EDGES).astype(dtype)
    limits = np.iinfo(dtype)
    return np.array([n for n in (0, 1, 2, 7, 100, -1, -3, limits.min, limits.max) if n >= limits.min], dtype)


def node_of(op, dtypes):
    """None if the op does not take these dtypes."""
    try:
        return Elemwise(op).make_node(*(pt.vector(dtype=dtype) for dtype in dtypes))
    except TypeError, NotImplementedError:
        return None


def outcome(function, *arguments):
    try:
        with np.errstate(all="ignore"):
            return np.asarray(function(*arguments))
    except (TypeError, ValueError, OverflowError) as error:
        return error


def perform(node, *arguments):
    storage = [[None]]
    node.op.perform(node, arguments, storage)
    return storage[0][0]


def assert_same_as_pytensor(node, arguments):
    expected, before = outcome(perform, node, *arguments), [x.copy() for x in arguments]
    if isinstance(expected, Exception):
        return  # such as an integer to a negative power
    actual = outcome(translate(node), *arguments)
    message = f"{node.op} of {[v.dtype for v in node.inputs]}"
    assert getattr(actual, "dtype", actual) == expected.dtype, message
    if expected.dtype.kind == "f":
        tolerance = 1e-12 if expected.dtype == "float64" else 1e-5
        tiny = np.finfo(expected.dtype).tiny
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tiny, err_msg=message)
    else:
        np.testing.assert_array_equal(actual, expected, err_msg=message)
    np.testing.assert_equal(arguments, before)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", SCALAR_OPS)
def test_each_scalar_op_at_the_edges_of_each_dtype(name):
    op, tried = SCALAR_OPS[name], 0
    arity = op.nin if op.nin > 0 else 2
    for dtypes in product(DTYPES if arity < 3 else ["bool", "int8", "float32", "float64"], repeat=arity):
        if node := node_of(op, dtypes):
            grids = np.meshgrid(*(edges_of(dtype) for dtype in dtypes))
            arguments = [grid.ravel() for grid in grids]
            if name in SLOW_FAR_OUT:
                is_near = np.all([~(np.abs(x.astype(float)) > 100) for x in arguments], axis=0)
                arguments = [x[is_near][::7] for x in arguments]
            assert_same_as_pytensor(node, arguments)
            tried += 1
    assert tried


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", sorted(set(SCALAR_OPS) - SLOW_FAR_OUT))
@given(st.data())
def test_each_scalar_op_on_any_values(name, data):
    op = SCALAR_OPS[name]
    dtypes = [data.draw(st.sampled_from(DTYPES)) for _ in range(op.nin if op.nin > 0 else 2)]
    if node := node_of(op, dtypes):
        assert_same_as_pytensor(node, [data.draw(arrays(dtype, 4)) for dtype in dtypes])


@pytest.mark.parametrize(("variadic", "binary"), [(pt.add, operator.add), (pt.mul, operator.mul)])
def test_many_operands_are_combined_in_the_dtype_of_the_result(variadic, binary):
    """PyTensor's Python code has the fault that this looks for, so the reference is Python's own arithmetic."""
    for dtypes in product(["bool", "int8", "int64", "float32", "float64"], repeat=3):
        node = variadic(*(pt.vector(dtype=dtype) for dtype in dtypes)).owner
        arguments = [np.array([100, 0, 3]).astype(dtype) for dtype in dtypes]
        exact = [reduce(binary, map(int, row)) for row in zip(*arguments, strict=True)]
        expected = np.array(exact).astype(node.outputs[0].dtype)
        np.testing.assert_array_equal(translate(node)(*arguments), expected, strict=True, err_msg=str(dtypes))


def assert_program_matches(inputs, outputs, arguments):
    before = [np.copy(x) for x in arguments]
    expected = pytensor.function(inputs, outputs, mode=UNOPTIMISED, on_unused_input="ignore")(*arguments)
    for actual, wanted in zip(Program(inputs, outputs).bind({})(*arguments), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=1e-9, atol=1e-12, strict=True)
    np.testing.assert_equal(arguments, before)


def test_booleans_add_up_to_an_index():
    a, b, k = pt.dcol(), pt.dcol(), pytensor.shared(np.array([0, 1]))
    level = pt.as_tensor([10.0, 20.0, 30.0, 40.0])
    signs = np.array([[-1.0, 1, -1, 1], [-1, -1, 1, 1]])[..., None]
    assert_program_matches([a, b], [level[(a > 0) + ((b > 0) + k)]], list(signs))


@pytest.mark.parametrize("dtype", DTYPES)
def test_sums_use_their_accumulator(dtype):
    x = pt.matrix(dtype=dtype)
    values = np.full((3000, 2), 100.1).astype(dtype)
    assert_program_matches([x], [x.sum(), x.sum(axis=0), x.sum(axis=()), x.sum(dtype="float32")], [values])


STEPS = [
    operator.add,
    operator.mul,
    operator.sub,
    pt.maximum,
    lambda x, y: pt.sin(x),
    lambda x, y: x.T,
    lambda x, y: x[::-1],
    lambda x, y: x.sum(axis=0, keepdims=True),
    lambda x, y: x.astype("float32").astype("float64") > 1e3,
    lambda x, y: pt.switch(x > 0.123, x, y),
    lambda x, y: x[0, 0].inc(1.0),
]


@given(
    st.lists(st.tuples(st.sampled_from(STEPS), st.integers(1, 4), st.integers(1, 9)), min_size=3, max_size=12)
)
def test_memory_is_reused_only_when_nothing_else_reads_it(steps):
    inputs = [pt.dmatrix(), pt.drow(), pt.dcol()]
    made = [pytensor.shared(np.arange(9.0).reshape(3, 3) / 7), *inputs]
    for step, first, second in steps:
        made.append(step(made[-first], made[-min(second, len(made))]).astype("float64"))
    rng = np.random.default_rng(0)
    arguments = [rng.normal(size=shape) for shape in ((3, 3), (1, 3), (3, 1))]
    assert_program_matches(inputs, made[-1:] + made[-3:-2], arguments)


def test_an_op_is_not_taken_for_its_namesake():
    class Sigmoid(ps.UnaryScalarOp):
        nfunc_spec = ("tanh", 1, 1)

    x = pt.dvector()
    assert_program_matches([x], [Elemwise(Sigmoid())(x)], [np.array([-1.0, 2.0])])


def test_compound_random_variables_draw_different_numbers():
    first, second = (pm.Truncated.dist(pm.Logistic.dist(), lower=0, shape=500) for _ in range(2))
    program, rng = Program([], [first, second]).bind({}), np.random.default_rng(0)
    correlations = np.corrcoef([*program(rng=rng), *program(rng=rng)])
    assert np.abs(correlations - np.eye(4)).max() < 5 / np.sqrt(500)
