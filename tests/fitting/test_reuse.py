"""Code and fits are reused for an unchanged model, and never once anything in it has changed."""

import importlib
import os
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.sparse
import pytensor.tensor as pt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytensor.gradient import grad_scale
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op
from pytensor.tensor.blockwise import Blockwise
from scipy import sparse, special, stats

import tailwright as tw
from tailwright.errors import ModelChangedError
from tailwright.fitting import running, workers
from tailwright.fitting.api import prepare_one
from tailwright.fitting.digests import Digester
from tailwright.fitting.posterior import compile_model
from tailwright.inference import density
from tailwright.inference.graphs import fingerprint, graph_digest, is_identified
from tailwright.inference.options import Options
from tailwright.models.parts.families import Beta

pytestmark = pytest.mark.filterwarnings("ignore:Numba will use object mode")
FRAME = pd.DataFrame({"set": np.arange(12) % 3, "y": np.linspace(3.5, 4.5, 12)})
GLOBALS = {"rate": 1.0}


def recurrence(x, tap):
    start = {"initial": pt.arange(3.0), "taps": [-3, tap]}
    return pytensor.scan(
        lambda a, b, x: a + x * b, outputs_info=[start], non_sequences=[x], n_steps=4, return_updates=False
    )


def one_entry(k):
    """Too long to be printed in full, and different only in its last digits."""
    return np.where(np.arange(2000) == 1000, 1 + k * 1e-14, 1.0)


def inner_graph(k):
    x = pt.dscalar()
    return pytensor.compile.builders.OpFromGraph([x], [x * (k + 2)])


def composite(k):
    x = pytensor.scalar.float64()
    return pt.elemwise.Elemwise(pytensor.scalar.Composite([x], [x * (k + 2.0)]))


def sparse_product(x, matrix):
    return pytensor.sparse.dot(matrix, pt.stack([x, 2 * x])[:, None])


def sparse_matrix(k):
    return sparse.csr_matrix([[1.0, 0], [0, k + 2]])


def square(x):
    return pt.stack([x, x**2, x**3, x**4]).reshape((2, 2)) + 9 * np.eye(2)


# Each adds something to a model that has the unknown x, and differs in one thing between k = 0 and k = 1.
CHANGES = {
    "constant": lambda x, k: x * (1 + k * 1e-14),
    "long constant": lambda x, k: x * one_entry(k),
    "constant's shape": lambda x, k: x * np.ones([(2, 3), (3, 2)][k]),
    "sparse constant": lambda x, k: sparse_product(x, pytensor.sparse.as_sparse_variable(sparse_matrix(k))),
    "sparse data": lambda x, k: sparse_product(x, pytensor.shared(sparse_matrix(k))),
    "data": lambda x, k: x * pm.Data("weights", one_entry(k)),
    "op": lambda x, k: [pt.sin, pt.cos][k](x),
    "order of arguments": lambda x, k: [x - x**2, x**2 - x][k],
    "scan's taps": lambda x, k: recurrence(x, -1 - k),
    "slice": lambda x, k: [square(x)[1:], square(x)[:1]][k],
    "axis": lambda x, k: square(x).cumsum(axis=k),
    "core op's property": lambda x, k: pt.linalg.solve_triangular(square(x), np.ones(2), lower=bool(k)),
    "attribute that is no property": lambda x, k: grad_scale(x, k + 1.0),
    "inner graph": lambda x, k: inner_graph(k)(x),
    "scalar op's inner graph": lambda x, k: composite(k)(x),
    "type": lambda x, k: x.astype(["float32", "float64"][k]),
    "starting value": lambda x, k: pm.Normal("z", initval=k + 1.0),
    "starting rule": lambda x, k: pm.Normal("z", initval=["prior", "support_point"][k]),
    "transform": lambda x, k: pm.HalfNormal(
        "z", default_transform=[None, pm.distributions.transforms.log][k]
    ),
    "name": lambda x, k: pm.Deterministic(f"z{k}", 2 * x),
    "deterministic": lambda x, k: 0 * x + 0 * pm.Deterministic("z", (k + 2) * x).shape.sum(),
    "labels": lambda x, k: pm.modelcontext(None).add_coord("k", ["ab", "ba"][k]) or pm.Normal("z", dims="k"),
    "bounds checks": lambda x, k: setattr(pm.modelcontext(None), "check_bounds", bool(k)) or x,
    "closure of a density": lambda x, k: pm.CustomDist("z", x, logp=lambda z, x: -((z - x) ** 2) * (k + 1)),
    "family's quantile": lambda x, k: tw.families.kumaraswamy("z", 0.3, 2.0, quantile=0.4 + k / 10),
}


class Times(Op):
    __props__ = ()
    gufunc_signature = "()->()"

    def __init__(self, factor):
        self.factor = factor

    def make_node(self, x):
        return Apply(self, [x], [x.type()])

    def perform(self, node, inputs, storage):
        storage[0][0] = np.asarray(self.factor * inputs[0])

    def pullback(self, inputs, outputs, cotangents):
        return [self.factor * cotangents[0]]


def decay(y, t, p):
    return -GLOBALS["rate"] * p[0] * y[0]


def decayed(x):
    return pm.ode.DifferentialEquation(decay, [1.0], n_states=1, n_theta=1)([1.0], [x])


OWN_PYTHON = {
    "closure": lambda x, k: pytensor.wrap_py([pt.dscalar], [pt.dscalar])(lambda a: a * (k + 1))(x),
    "op": lambda x, k: Times(k + 1)(x),
    "core op": lambda x, k: Blockwise(Times(k + 1))(pt.stack([x, x])),
    "op in a scan": lambda x, k: pytensor.scan(
        Times(k + 1), sequences=[pt.stack([x, x])], return_updates=False
    ),
    "equation": lambda x, k: decayed(x),
    "simulator": lambda x, k: pm.CustomDist("z", x, logp=lambda z, x: -(z**2), random=lambda x, rng, size: k),
}


def custom(*parts):
    def define(data):
        x = pm.Normal("x")
        for number, part in enumerate(parts):
            with pm.Model(f"part{number}") if number else pm.modelcontext(None):
                pm.Potential("term", pt.sum(part(x)))
        pm.Normal("y", x, observed=data["y"])

    return tw.Custom(define)


def keys(model, frame=FRAME):
    """The compiled model that a fit would run, and the digest that a store would look for."""
    model, case, _ = prepare_one(model, frame)
    return compile_model(model, case), Digester(model, Options(), 1)((), case).draws


def term_at_one(model):
    """What the parts of a `custom` model add to the log likelihood at x = 1, as the samplers compute it."""
    _, case, _ = prepare_one(model, FRAME)
    _, [likelihood] = density.Density(compile_model(model, case), case.inputs).terms(np.ones((1, 1)))
    return likelihood - stats.norm.logpdf(FRAME["y"], 1).sum()


def model_with(part, k):
    with pm.Model() as model:
        pm.Potential("term", pt.sum(part(pm.Normal("x"), k)))
    return model


@pytest.fixture
def fitted(monkeypatch):
    cases, fit_case = [], running.fit_case
    monkeypatch.setattr(running, "fit_case", lambda *parts: cases.append(parts[1]) or fit_case(*parts))
    return cases


@pytest.fixture
def compilations(monkeypatch):
    made, make = [], density.CompiledModel
    monkeypatch.setattr(density, "CompiledModel", lambda *a, **k: made.append(1) or make(*a, **k))
    return made


@pytest.mark.parametrize("name", CHANGES)
def test_each_change_alters_the_fingerprint(name):
    first, again, other = (fingerprint(model_with(CHANGES[name], k)) for k in (0, 0, 1))
    assert first == again != other


@pytest.mark.slow
@settings(max_examples=12)
@given(st.lists(st.sampled_from(sorted(CHANGES)), min_size=1, max_size=3, unique=True), st.integers(0, 1))
def test_one_change_among_several_parts_is_never_reused(names, k):
    def model(k):
        return custom(partial(CHANGES[names[0]], k=k), *(partial(CHANGES[name], k=0) for name in names[1:]))

    first, again, other = keys(model(k)), keys(model(k)), keys(model(1 - k))
    assert again[0] is first[0] and again[1] == first[1]
    assert other[0] is not first[0] and other[1] != first[1]


@pytest.mark.parametrize("name", OWN_PYTHON)
def test_the_users_own_python_is_never_reused(name):
    assert not is_identified(fingerprint(model_with(OWN_PYTHON[name], 0)))


@pytest.mark.parametrize("name", ["closure", "op", "equation"])
def test_the_users_own_python_compiles_once_for_each_call(name):
    model, rows = custom(partial(OWN_PYTHON[name], k=0)), np.split(np.arange(12), 2)
    first, second = ([compile_model(model, case) for case in model.prepare(FRAME, rows)] for _ in range(2))
    assert first[0] is first[1] and second[0] is second[1] and first[0] is not second[0]


@pytest.mark.parametrize("hold", ["closure", "op", "attribute"])
def test_python_that_holds_one_data_set_does_not_serve_another(hold):
    holder = Times(1)

    def define(data):
        holder.factor = mean = float(data["y"].get_value().mean())
        wrap = pytensor.wrap_py([pt.dscalar], [pt.dscalar])
        ops = {
            "closure": wrap(lambda a: a * mean),
            "op": Times(mean),
            "attribute": wrap(lambda a: a * holder.factor),
        }
        pm.Normal("y", ops[hold](pm.Normal("x")), observed=data["y"])

    model = tw.Custom(define)
    assert model.structure(prepare_one(model, FRAME)[1]) is None


@pytest.mark.slow
def test_an_equation_that_reads_a_global_is_fitted_afresh(monkeypatch):
    model = custom(decayed)
    for rate in (1.0, 2.0):
        monkeypatch.setitem(GLOBALS, "rate", rate)
        assert term_at_one(model) == pytest.approx(np.exp(-rate), rel=1e-5)


def test_ops_that_wrongly_compare_equal_keep_their_own_code():
    assert [term_at_one(custom(Times(factor))) for factor in (2, 3)] == pytest.approx([2, 3])


@pytest.mark.slow
def test_an_edited_op_does_not_run_the_code_that_pytensor_kept_under_its_name():
    def model(name):
        class Edited(pytensor.scalar.UnaryScalarOp):
            nfunc_spec = (name, 1, 1)

            def impl(self, x):
                return getattr(np, name)(x)

        step = pt.elemwise.Elemwise(Edited())
        return custom(lambda x: pytensor.scan(step, sequences=[x[None]], return_updates=False))

    assert [term_at_one(model(name)) for name in ("sin", "cos")] == pytest.approx([np.sin(1), np.cos(1)])


@pytest.mark.slow
def test_a_changed_starting_value_is_used(tmp_path, fitted):
    def model(start):
        return tw.Custom(lambda data: pm.Normal("y", pm.Normal("x", initval=start), observed=data["y"]))

    for start in (1.0, 2.0, 1.0):
        fit = tw.fit(model(start), FRAME, seed=1, store=tmp_path)
        assert density.Density(compile_model(fit.model, fit.case), fit.case.inputs).initial_point() == start
    assert len(fitted) == 2


def test_a_change_that_only_a_small_group_meets_is_refitted(tmp_path):
    def model(shift):
        def define(data):
            is_small = len(data["y"].get_value()) < 4
            pm.Normal("y", pm.Normal("x", 0, 99) + (shift if is_small else 0.0), 0.1, observed=data["y"])

        return tw.Custom(define)

    frame = pd.DataFrame({"set": [1] * 5 + [2] * 3, "y": 4.0})
    for shift in (1.0, 3.0):
        batch = tw.fit_each(model(shift), frame, "set", seed=1, store=tmp_path)
        assert batch.summary()["estimate"].tolist() == pytest.approx([4, 4 - shift], abs=0.05)


def test_an_old_fit_does_not_put_new_code_under_its_own_key(monkeypatch):
    model = custom(lambda x: GLOBALS["rate"] * x * 0.123)
    _, case, _ = prepare_one(model, FRAME)
    with monkeypatch.context() as patch:
        patch.setitem(GLOBALS, "rate", 2.0)
        changed = compile_model(model, case)
        with pytest.raises(ModelChangedError):
            running.try_item(model, Options(), 1, ((), case))
    assert compile_model(model, case) is not changed


def test_a_digest_survives_use_and_tells_precisions_apart():
    model = model_with(CHANGES["scan's taps"], 0)
    before = fingerprint(model)
    model.compile_dlogp(mode="FAST_COMPILE")(model.initial_point())
    assert fingerprint(model) == before
    with pytensor.config.change_flags(floatX="float32"):
        assert fingerprint(model) != before
    a, b = pt.dscalars(2)
    assert graph_digest([a - b], [a, b]) != graph_digest([b - a], [a, b])


@pytest.mark.slow
def test_scans_that_differ_in_their_taps_have_their_own_machine_code():
    script = """
import sys, pandas as pd, pymc as pm, pytensor, pytensor.tensor as pt, tailwright as tw
from tailwright.fitting.posterior import compile_model
def define(data):
    start, x = {"initial": pt.arange(3.0), "taps": [-3, int(sys.argv[1])]}, pm.Normal("x", 0, 99)
    path = pytensor.scan(lambda a, b, x: a + x * b, None, [start], [x], n_steps=1, return_updates=False)
    pm.Normal("y", path[0], 0.01, observed=data["y"])
fit = tw.fit(tw.Custom(define), pd.DataFrame({"y": [4.0] * 3}), method="nuts", seed=1)
print(fit.estimates()[0, 0], compile_model(fit.model, fit.case).native.function.cache_hits)
"""
    runs = [
        subprocess.check_output([sys.executable, "-c", script, tap], text=True).split()
        for tap in ("-1", "-2", "-1")
    ]
    assert [float(estimate) for estimate, _ in runs] == pytest.approx([2, 4, 2], abs=0.01)
    assert runs[2][1] == "1"


def scaled_gompertz(scale):
    class Scaled(tw.Gompertz):
        def progress(self, z, draws, library=np):
            return scale * super().progress(z, draws, library)

    return Scaled()


@pytest.mark.slow
def test_a_subclass_has_its_own_code_and_fits(curve, tmp_path, fitted):
    models = [tw.Gompertz(), scaled_gompertz(0.5), scaled_gompertz(0.75), scaled_gompertz(0.5)]
    fits = [tw.fit(model, curve(), seed=1, store=tmp_path) for model in models]
    heights = [np.median(fit.variables["height"]) for fit in fits]
    assert heights == pytest.approx([1.5, 3, 2, 3], rel=0.05)
    assert len(fitted) == 3


@pytest.mark.slow
def test_a_subclass_compiles_once_for_a_batch_and_answers_in_its_own_way(tmp_path, compilations, fitted):
    def model(factor):
        class Doubled(type(scaled_gompertz(0.9))):
            def quantities(self, case, draws):
                return super().quantities(case, draws) | {"own": factor * draws["rate"] / draws["rate"]}

        return Doubled()

    for factor in (2, 3):
        batch = tw.fit_each(model(factor), tw.examples.growth_curves(3), "curve", seed=1, store=tmp_path)
        for result in (batch, tw.load(tmp_path, model=model(factor))):
            own = result.summary().query("quantity == 'own'")["estimate"]
            assert own.tolist() == pytest.approx([factor] * 3)
    assert len(fitted) == 3
    assert len(compilations) == 1 + 2  # and one to check each model that is given to load


def test_a_saved_subclass_opens_only_with_its_class(curve, tmp_path):
    fit = tw.fit(scaled_gompertz(0.5), curve(), seed=1)
    path = fit.save(tmp_path / "fit.nc")
    with pytest.raises(tw.DataError, match="your own class Scaled"):
        tw.load(path)
    for other in (tw.Gompertz(), scaled_gompertz(0.75)):
        with pytest.raises(tw.DataError, match="not the model that was fitted"):
            tw.load(path, model=other)
    assert tw.load(path, model=scaled_gompertz(0.5)).predict().equals(fit.predict())


@pytest.mark.slow
def test_a_subclass_of_a_family_is_not_taken_for_its_parent(tmp_path):
    class Shifted(Beta):
        def __init__(self, shift):
            self.shift = shift

        def logp(self, y, eta, *rest, q):
            return super().logp(y, eta + self.shift, *rest, q=q)

    frame = pd.DataFrame({"cover": special.expit(np.random.default_rng(0).normal(0, 0.2, 60))})
    models = [tw.Proportion("cover ~ 1", family) for family in ("beta", Shifted(1))]
    ours, own = (tw.fit(model, frame, seed=1, store=tmp_path / "store") for model in models)
    assert own.estimates()[0, 0] - ours.estimates()[0, 0] == pytest.approx(-1, abs=0.05)
    with pytest.raises(tw.DataError, match="Shifted"):
        tw.load(own.save(tmp_path / "fit.nc"))


@pytest.mark.parametrize(
    ("model", "table"),
    [
        (tw.Richards(saturation=1.2), lambda seed: tw.examples.growth_curves(1, 20 + seed, seed=1)),
        (tw.River(), lambda seed: tw.examples.river_samples(30 + seed, seed=seed)),
        (
            tw.Proportion("cover ~ grass + (1 | plot)"),
            lambda seed: tw.examples.plant_cover(4 + seed, seed=seed),
        ),
    ],
    ids=["growth", "river", "proportion"],
)
def test_our_cases_of_equal_structure_have_one_graph_that_can_be_cached(model, table):
    cases = [prepare_one(model, table(seed))[1] for seed in (1, 2)]
    assert model.structure(cases[0]) == model.structure(cases[1])
    first, second = (fingerprint(model.build(case), case.inputs) for case in cases)
    assert first == second


def test_workers_run_the_users_module_as_it_stands_here(tmp_path, monkeypatch):
    source = "import os, time\nFACTOR = 1\ndef work(job):\n    time.sleep(0.01)\n    return {}FACTOR, os.getpid()\n"
    monkeypatch.syspath_prepend(tmp_path)
    for sign in ("", "-"):
        (tmp_path / "lab_models.py").write_text(source.format(sign))
        sys.modules.pop("lab_models", None)
        importlib.invalidate_caches()
        module = importlib.import_module("lab_models")
        module.FACTOR = 5
        results = (result for _, result in workers.run_jobs(module.work, range(20_000), 2))
        assert next(value for value, process in results if process != os.getpid()) == int(f"{sign}5")
        results.close()


def test_a_branch_on_a_narrow_range_of_the_data_gives_each_group_its_own_model():
    def is_near_five(column):
        return 4.9 < column.get_value().mean() < 5.1

    def define(data):
        pm.Normal("y", pm.Normal("mean", 100 * is_near_five(data["y"]), 0.01), 1000, observed=data["y"])

    frame = pd.DataFrame({"g": list("aaabb"), "y": [1.0, 2, 3, 4, 6]})
    summary = tw.fit_each(tw.Custom(define), frame, "g", seed=1).summary()
    assert summary["estimate"].tolist() == pytest.approx([0, 100], abs=0.01)
