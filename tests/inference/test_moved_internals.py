"""When a library moves a private interface, a fit loses the shortcut and keeps its answer."""

import subprocess
import sys

import numpy as np
import pymc as pm
import pytest

import tailwright as tw
from tailwright.inference.graphs import fingerprint, is_identified
from tailwright.inference.internals import nutpie_chains

INTERNALS = "tailwright.inference.internals"


def fitted(method):
    """The posterior is normal, with mean 1.5 and variance 0.5."""
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("x"), observed=[3.0])
    fit = tw.fit(model, method=method, seed=1)
    assert fit.reliable
    assert fit.draws()["x"].mean() == pytest.approx(1.5, abs=4 * np.sqrt(0.5 / 400))
    return fit


@pytest.fixture
def without_fusing(monkeypatch):
    monkeypatch.setattr(f"{INTERNALS}.fused.function.Translation", None)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["nuts", "importance"])
def test_a_fit_does_without_fused_code(method, without_fusing):
    assert fitted(method).method == method


@pytest.mark.slow
@pytest.mark.parametrize("module", [f"{INTERNALS}.native", f"{INTERNALS}.lowering", "nutpie"])
def test_nuts_runs_through_pymc(module, monkeypatch, without_fusing):
    if module == "nutpie":
        nutpie_chains.load_core.cache_clear()
        monkeypatch.delitem(sys.modules, "nutpie._lib", raising=False)
    monkeypatch.setitem(sys.modules, module, None)
    assert "run by PyMC" in fitted("nuts").final_attempt.settings


@pytest.mark.parametrize(
    "name", ["pytensor.graph.replace._vectorize_node", "pymc.initial_point.make_initial_point_expression"]
)
def test_importance_sampling_does_without(name, monkeypatch):
    monkeypatch.delattr(name)
    assert fitted("importance").method == "importance"


def test_a_custom_distribution_is_no_longer_identified(monkeypatch):
    with pm.Model() as model:
        pm.CustomDist("x", 0.0, dist=lambda mean, size: pm.Normal.dist(mean, size=size))
    monkeypatch.delattr("pymc.distributions.custom.CustomDistRV")
    assert not is_identified(fingerprint(model))


def test_kernels_run_without_the_guard_on_numbas_cache(tmp_path):
    script = tmp_path / "kernel.py"
    script.write_text(
        "from numba.core import caching\n"
        "del caching.InTreeCacheLocator\n"
        f"from {INTERNALS}.compiling import cached_njit\n"
        "print(cached_njit()(lambda x: 3 * x)(2))\n"
    )
    assert subprocess.check_output([sys.executable, script], text=True).strip() == "6"
