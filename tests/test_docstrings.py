"""Every public name, method and parameter is documented, and the examples in the docstrings run."""

import doctest
import inspect
import re
from annotationlib import Format
from functools import cached_property
from importlib import import_module
from pathlib import Path

import pytest

import tailwright as tw
from tailwright.analyses.conditions.result import Conditions
from tailwright.analyses.contrasts.result import Contrast
from tailwright.analyses.dilution.result import Dilution
from tailwright.analyses.indices.result import PlateIndices
from tailwright.analyses.priors.calibration import Calibration
from tailwright.analyses.priors.prior_predictive import PriorPredictive
from tailwright.analyses.redress.result import Redress
from tailwright.analyses.sources.result import SourceComparison
from tailwright.checks import Attempt
from tailwright.diagnostics.criteria import Criterion
from tailwright.models.custom.fit import CustomFit
from tailwright.models.growth.fit import GrowthBatch, GrowthFit
from tailwright.models.regression.fit import RegressionFit
from tailwright.models.river.fit import RiverBatch, RiverFit

PACKAGE = Path(tw.__file__).parent
RESULTS = [
    *(tw.Fit, GrowthFit, RiverFit, RegressionFit, CustomFit, tw.Batch, GrowthBatch, RiverBatch),
    *(tw.Residuals, Criterion, Attempt, Conditions, Contrast, PlateIndices, Calibration, PriorPredictive),
    *(Redress, Dilution, SourceComparison, tw.RedressRegressor, tw.DataError),
]
# Members that results offer to reports, figures and one another, rather than to users.
INTERNAL = {
    *("content", "section", "sections", "tables", "estimate_tables", "figures", "view", "remarks"),
    *(
        "kind_for",
        "headline",
        "curve_draws",
        "median_curve",
        "band",
        "noise",
        "measured_area",
        "area_unit",
        "quantity_draws",
    ),
    *("design", "leading", "gain", "contrast", "correlation_name"),
    *("time", "time_in_words", "moments", "has_areas", "can_ordinate"),
}


def is_ours(value):
    return getattr(value, "__module__", "").startswith("tailwright.")


def public_names():
    for prefix, module in {"tw": tw, "tw.examples": tw.examples, "tw.families": tw.families}.items():
        for name in getattr(module, "__all__", dir(module)):
            value = getattr(module, name)
            if callable(value) and is_ours(value):
                yield f"{prefix}.{name}", value


def public_members():
    yield from {"Gompertz.classic": tw.Gompertz.classic, "River.classic": tw.River.classic}.items()
    yield "Family.dist", tw.families.Family.dist
    for result in RESULTS:
        for name, member in inspect.getmembers_static(result):
            if isinstance(member, property | cached_property):
                member = member.fget if isinstance(member, property) else member.func
            if inspect.isfunction(member) and is_ours(member) and name[0] != "_" and name not in INTERNAL:
                yield member.__qualname__, member


NAMES, MEMBERS = dict(public_names()), dict(public_members())


def parameters(value):
    """Those that a user gives. Nobody calls the constructor of a result, a family or a plain error."""
    if inspect.isclass(value):
        if value in (tw.Fit, tw.Batch, tw.Residuals, tw.Model) or issubclass(
            value, tw.families.ResponseFamily
        ):
            return []
        if not inspect.isfunction(value.__init__):
            return []
        value = value.__init__
    signature = inspect.signature(value, annotation_format=Format.STRING)
    return [name for name in signature.parameters if name != "self"]


def described(value):
    """The names under "Args"."""
    section = re.search(r"^Args:\n((?: .*\n?)+)", value.__doc__, re.MULTILINE)
    return re.findall(r"^    \**(\w+): \S", section[1], re.MULTILINE) if section else []


def faults_of(value, needs_example):
    if not value.__doc__:
        yield "no docstring"
        return
    expected, found = set(parameters(value)), set(described(value))
    # A proportion's docstring sends the reader to the regression's for the options that they share.
    shared = set(described(tw.Regression)) if value is tw.Proportion else set()
    yield from (f"{name} is not described" for name in sorted(expected - found - shared))
    yield from (f"{name} is no parameter" for name in sorted(found - expected))
    if expected and not inspect.isclass(value) and "\nReturns:\n" not in value.__doc__:
        yield "no Returns"
    if needs_example and "\nExamples:\n    >>> " not in value.__doc__:
        yield "no example"


def test_every_public_name_method_and_parameter_is_documented():
    assert {"tw.fit", "tw.examples.ecoplates", "tw.families.Beta"} <= NAMES.keys()
    assert {"Fit.reliable", "Fit.trace", "Presentable.report", "AnsweringFit.effects"} <= MEMBERS.keys()
    faults = [
        f"{name}: {fault}"
        for name, value in (NAMES | MEMBERS).items()
        for fault in faults_of(value, needs_example=name in NAMES)
    ]
    faults += [f"{own.__name__}: no docstring" for own in RESULTS if not own.__doc__.endswith((".", "\n"))]
    assert faults == []


def modules_with_examples():
    for path in sorted(PACKAGE.rglob("*.py")):
        if ">>> " in path.read_text(encoding="utf-8"):
            parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
            yield ".".join(parts).removesuffix(".__init__")


@pytest.mark.slow
@pytest.mark.parametrize("module", list(modules_with_examples()))
def test_the_examples_run_and_print_what_they_show(module, tmp_path, monkeypatch):
    """Each example starts from `import tailwright as tw`, and nothing else."""
    monkeypatch.chdir(tmp_path)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    outcome = doctest.testmod(import_module(module), globs={"tw": tw}, optionflags=flags, verbose=False)
    assert outcome.attempted
    assert not outcome.failed
