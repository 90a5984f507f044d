"""What the package takes from other libraries, against what pyproject.toml declares."""

import ast
import importlib.util
import sys
import tomllib
from importlib import import_module
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
import xarray as xr
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

import tailwright as tw
from tailwright.cli import main

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
DECLARED = {
    canonicalize_name(requirement.name): requirement
    for requirement in map(Requirement, PROJECT["dependencies"] + PROJECT["optional-dependencies"]["dask"])
}
SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): ast.parse(path.read_text(encoding="utf-8"))
    for path in (ROOT / "tailwright").rglob("*.py")
}
INTERNALS = "tailwright.inference.internals"
GUARDED = ("llvmlite", "numba", "nutpie", "pymc", "pytensor")
# PyMC lists what it publishes in __all__. Its guide to writing a distribution adds these.
IN_PYMCS_GUIDE = ("pymc.distributions.dist_math.check_parameters",)
UNPUBLISHED_PARTS = ("numba.core", "numba.np", "pytensor.link", "pytensor.graph.basic.FrozenApply")


def imported(nodes):
    """The full name of each thing that these statements import."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def is_private(name):
    module, _, last = name.rpartition(".")
    if name.partition(".")[0] not in GUARDED or name in IN_PYMCS_GUIDE:
        return False
    if name.startswith(UNPUBLISHED_PARTS) or ("._" in name and not last.startswith("__")):
        return True
    if not module.startswith("pymc.") or module.startswith(("pymc.exceptions", "pymc.math")):
        return False
    return last not in getattr(import_module(module), "__all__", ())


def private_uses(tree):
    """Imports, attributes of what was imported, and assignments to those attributes."""
    nodes = list(ast.walk(tree))
    found = {name for name in imported(nodes) if is_private(name)}
    aliases = {}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias, name in zip(node.names, imported([node]), strict=True):
                if name.partition(".")[0] in GUARDED:
                    aliases[alias.asname or alias.name] = name
    for node in nodes:
        if isinstance(node, ast.Attribute) and all(map(str.isidentifier, ast.unparse(node).split("."))):
            first, _, rest = ast.unparse(node).partition(".")
            name = f"{aliases.get(first)}.{rest}"
            is_hidden = name.startswith(UNPUBLISHED_PARTS) or (node.attr[0] == "_" and node.attr[1] != "_")
            if first in aliases and (is_hidden or isinstance(node.ctx, ast.Store) or node.attr == "register"):
                found.add(name)
    return found


@pytest.mark.parametrize(
    "source",
    [
        "from pymc.logprob.abstract import _logcdf",
        "def f():\n    from pymc.distributions.continuous import FlatRV",
        "from pytensor.link.numba.dispatch import numba_funcify",
        "import pymc as pm; pm.logprob.abstract._logprob",
        "import numba; numba.config.CACHE_DIR = ''",
        "import nutpie._lib",
    ],
)
def test_the_scan_sees_private_interfaces(source):
    assert private_uses(ast.parse(source))


def test_private_interfaces_are_used_only_in_internals():
    found = {name: private_uses(tree) for name, tree in SOURCES.items() if not name.startswith(INTERNALS)}
    assert {name: uses for name, uses in found.items() if uses} == {}


def test_importing_a_module_outside_internals_imports_nothing_private():
    def needs(module):
        for name in imported(SOURCES[module].body):
            if is_private(name):
                yield name
            for own in SOURCES.keys() & {name, name.rpartition(".")[0]}:
                if own.startswith(INTERNALS):
                    yield from needs(own)

    found = {name: set(needs(name)) for name in SOURCES if not name.startswith(INTERNALS)}
    assert {name: uses for name, uses in found.items() if uses} == {}
    assert set(needs(f"{INTERNALS}.native"))


def test_internals_do_not_import_their_parent():
    inside = [tree for name, tree in SOURCES.items() if name.startswith(INTERNALS)]
    names = [name for tree in inside for name in imported(ast.walk(tree))]
    assert [n for n in names if n.startswith("tailwright.inference") and not n.startswith(INTERNALS)] == []


def test_what_is_declared_is_what_is_imported():
    modules = {name.partition(".")[0] for tree in SOURCES.values() for name in imported(ast.walk(tree))}
    modules.add("nutpie")  # its core is loaded without its package
    homes = packages_distributions()
    used = {canonicalize_name(homes[m][0]) for m in modules - sys.stdlib_module_names - {"tailwright"}}
    assert used == set(DECLARED)


@pytest.mark.parametrize("name", DECLARED)
def test_the_bounds_are_those_that_the_tests_run_on(name):
    pins = [line.split("==") for line in (ROOT / "constraints.txt").read_text().splitlines() if "==" in line]
    pinned = Version({canonicalize_name(own): version for own, version in pins}[name])
    bounds = {own.operator: Version(own.version) for own in DECLARED[name].specifier}
    assert pinned in DECLARED[name].specifier
    assert bounds[">="].release[:2] == pinned.release[:2]
    assert bounds.get("<") == (Version(f"{pinned.major}.{pinned.minor + 1}") if name in GUARDED else None)


def test_a_trace_is_written_with_no_engine_named_and_no_netcdf4(curve, tmp_path, monkeypatch):
    trace, find_spec = tw.fit(tw.Gompertz(), curve(), seed=1).trace, importlib.util.find_spec
    monkeypatch.setitem(sys.modules, "netCDF4", None)
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name, *rest: None if name == "netCDF4" else find_spec(name, *rest)
    )
    trace.to_netcdf(tmp_path / "trace.nc")
    with xr.open_datatree(tmp_path / "trace.nc") as read:
        xr.testing.assert_equal(read, trace)


def test_lightgbm_without_openmp_is_one_message_whose_remedy_works(tmp_path, monkeypatch, capsys):
    class Unloadable:
        def find_spec(self, name, *_):
            if name == "lightgbm":
                raise OSError("dlopen(lib_lightgbm.dylib, 0x0006): Library not loaded: @rpath/libomp.dylib")

    monkeypatch.delitem(sys.modules, "lightgbm", raising=False)
    monkeypatch.setattr(sys, "meta_path", [Unloadable(), *sys.meta_path])
    survey = tw.examples.recall_survey(200)
    with pytest.raises(ImportError, match=r'brew install libomp.*learner="splines"'):
        tw.compare_sources(survey, outcome="fluency", source="source", given=["born"], seed=1)

    survey.to_csv(file := tmp_path / "survey.csv", index=False)
    command = ["sources", str(file), "--outcome", "fluency", "--source", "source", "--given", "born"]
    command += ["--out", str(tmp_path / "out")]
    assert main(command) == 2
    [message] = capsys.readouterr().err.splitlines()
    assert '--learner "splines" and --source-learner "splines"' in message
    assert main([*command, "--learner", "splines", "--source-learner", "splines"]) == 0
