"""Check a regression's options, as far as that can be done without the data."""

import ast
from collections.abc import Iterator, Mapping
from math import isfinite
from string.templatelib import Template
from typing import TYPE_CHECKING, Any

from tailwright.data.lab.cells import MEANINGS
from tailwright.data.lab.intervals import COVER_SCALES
from tailwright.errors import DataError, FormulaError, Option
from tailwright.models.parts.families import FAMILIES, ResponseFamily
from tailwright.models.parts.formulas.formula import parse_formula
from tailwright.models.parts.formulas.terms import Variable
from tailwright.models.parts.predictors.priors import check_formula_priors
from tailwright.naming import suggest

if TYPE_CHECKING:
    from tailwright.models.regression.model import Regression

CHOICES = {
    "family": FAMILIES,
    "boundary": ("mass", "censored"),
    "group_effects": ("normal", "student_t"),
    "missing": ("drop", "model"),
}
TEXTS = ("formula", "time", "responses", "sigma", "precision", "zeros", "ones", "trials", "se")
# The options that suit only some kinds of response.
SUITS = {
    "percent": ("proportions",),
    "ones": ("proportions",),
    "trials": ("successes",),
    "se": ("values",),
    "cover_classes": ("proportions", "values", "counts"),
}


def normalise_options(model: Regression) -> dict[str, Any]:
    """As values that compare equal once saved and loaded."""
    within, classes = model.within, model.cover_classes
    if isinstance(classes, Mapping):
        try:
            classes = {str(label): (float(low), float(high)) for label, (low, high) in classes.items()}
        except TypeError, ValueError:
            raise ValueError(
                'Give each class its two ends, as in {"few": (0, 5), "many": (5, 100)}.'
            ) from None
    return {
        "within": tuple(within) if isinstance(within, list | tuple) else within,
        "cover_classes": classes.lower().replace("_", "-") if isinstance(classes, str) else classes,
        "codes": {str(code): meaning for code, meaning in model.codes.items()},
        "priors": dict(model.priors),
    }


def check_options(model: Regression) -> None:
    for option in TEXTS:
        if not isinstance(value := getattr(model, option), str | None):
            raise TypeError(
                f"{option} must be text, a column's name or a formula, and not {type(value).__name__}."
            )
    for option, choices in CHOICES.items():
        if (value := getattr(model, option)) not in choices and not isinstance(value, ResponseFamily):
            raise ValueError(f"There is no {option} {value!r}. {suggest(str(value), choices)}")
    model.distribution.check_quantile(model.quantile)
    if parse_formula(model.formula).response is None:
        raise FormulaError('The formula needs a response, as in "cover ~ grass".')
    for fault in (*_family_faults(model), *_other_faults(model)):
        raise DataError(fault)
    serial = ("serial_sd", "tau") if model.time else ()
    correlations = ("serial_cor",) if model.time and model.responses else ()
    check_formula_priors(model.priors, model.formulas, (*model.shapes, *serial), correlations)
    for name, (_, default) in model.distribution.shapes.items():
        if default.family == "Beta" and (prior := model.shapes[name][1]).family != "Beta":
            raise ValueError(f"{name} lies between 0 and 1, so its prior must be Beta, not {prior}.")


def as_fraction(response: Variable) -> tuple[Variable, Variable] | None:
    """The two columns of a response that is written k / n."""
    match response.tree:
        case ast.BinOp(ast.Name(above), ast.Div(), ast.Name(below)):
            return Variable.of_column(above), Variable.of_column(below)
    return None


def _family_faults(model: Regression) -> Iterator[str | Template]:
    family, main = model.distribution, parse_formula(model.formula)
    for option, kinds in SUITS.items():
        if getattr(model, option) and family.describes not in kinds:
            fitting = ", ".join(name for name, own in FAMILIES.items() if own.describes in kinds)
            yield t"{Option(option)} does not suit the family {family.name}. It suits {fitting}."
    if main.failures and family.describes != "successes":
        yield t"cbind() gives successes and failures, which need {Option('family', 'binomial')} or beta_binomial."
    if model.trials and (main.failures or as_fraction(model.response)):
        yield t"The formula gives the trials already, so leave out {Option('trials')}."
    if (model.sigma or model.precision) and not family.rho_name:
        wider = "negative_binomial" if family.describes == "counts" else "beta_binomial"
        yield t"The mean of a {family.name} fixes its spread. To model that, use {Option('family', wider)}."
    if model.precision and (model.sigma or family.rho_name == "sigma"):
        yield t"Give the formula for the spread as {Option('sigma')} alone."
    if model.boundary == "censored" and family.describes != "proportions":
        yield "Only proportions have a boundary. Write other censored values as <0.05 or >100."
    if model.boundary == "censored" and (model.zeros or model.ones):
        yield "Censored zeros and ones follow the main formula, so they take no formula of their own."
    if model.resolution is not None and not (
        model.boundary == "censored" and 0 < model.resolution < model.top
    ):
        yield "resolution is a small positive step, and applies only when the boundary is censored."


def _other_faults(model: Regression) -> Iterator[str | Template]:
    if model.within and not model.time:
        yield t"{Option('within')} tells series apart, so it needs {Option('time')}. For groups, write (1 | name)."
    if model.responses and model.responses in (own.text for own in model.series):
        yield t"Each response has its own process already, so take {model.responses} out of {Option('within')}."
    if model.responses in parse_formula(model.formula).group_columns:
        yield t"{Option('responses')} gives each {model.responses} its own group effects. Take it out of the groups."
    for token, meaning in model.codes.items():
        if meaning not in MEANINGS:
            yield f"{token!r} cannot mean {meaning!r}. {suggest(str(meaning), MEANINGS)}"
    if isinstance(classes := model.cover_classes, Mapping):
        for label, (low, high) in classes.items():
            if not (low <= high and (isfinite(low) or isfinite(high))):
                yield f"The class {label!r} runs from {low:g} to {high:g}. Give its lower end and then its upper one."
    elif classes is not None and classes not in COVER_SCALES:
        yield f"There is no cover scale {classes!r}. {suggest(str(classes), COVER_SCALES)}"
