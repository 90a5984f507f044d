"""The priors of linear predictors: their defaults, the names that replace them, and how they are printed."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations

from tailwright.fitting.priors import NamedPrior, Prior
from tailwright.models.parts.formulas.terms import Formula, coefficient_name, term_name
from tailwright.models.parts.predictors.records import LinearPredictor, qualified
from tailwright.models.parts.priors import check_priors

DEFAULT_CORRELATION = Prior("LKJ", eta=2)


def default_sd(unit: float = 1.0) -> Prior:
    return Prior("HalfStudentT", nu=4, sigma=1.5 * unit)


def default_bends(unit: float = 1.0) -> Prior:
    """Wide, since a sharp bend needs an SD several times the height of the curve."""
    return Prior("HalfStudentT", nu=3, sigma=2.5 * unit)


def without_levels(name: str) -> str:
    return re.sub(r"\[.*?\](?=:|$| \||\)$)", "", name)


def spellings(part: str, *names: str) -> tuple[str, ...]:
    """The names by which `priors=` can mean these, the most particular first."""
    return tuple(qualified(part, own) for name in names for own in (name, without_levels(name)))


def check_formula_priors(
    priors: Mapping[str, Prior],
    formulas: Mapping[str, Formula],
    shapes: Iterable[str],
    lkj: Iterable[str] = (),
) -> None:
    """All that can be checked without the data. The model's other priors are on positive `shapes`, or `lkj`."""
    coefficients, others, correlations = [], list(shapes), list(lkj)
    for part, formula in formulas.items():
        coefficients += [qualified(part, coefficient_name(term)) for term in formula.terms]
        for smooth in formula.smooths:
            by = f"{coefficient_name(smooth.by)}:" if smooth.by else ""
            others += [qualified(part, f"sd({name}{smooth.name})") for name in (by, "")]
        for grouping in formula.groupings:
            factor = term_name(grouping.factor)
            others += [qualified(part, f"sd({coefficient_name(term)} | {factor})") for term in grouping.terms]
            others.append(qualified(part, "sd"))
            correlations.append(qualified(part, "cor"))
    known = dict.fromkeys([*coefficients, *others, *correlations])
    for given, prior in priors.items():
        name = without_levels(given)
        if name in coefficients and name in others:
            raise ValueError(
                f"{name} names both a column and a parameter. Rename the column to give it a prior."
            )
        check_priors({name: prior}, known, signed=coefficients)
        if name in coefficients:
            wanted, is_allowed = (
                "Normal or StudentT or Cauchy",
                prior.family in ("Normal", "StudentT", "Cauchy"),
            )
        elif name in correlations:
            wanted, is_allowed = "LKJ", prior.family == "LKJ"
        else:
            wanted, is_allowed = "positive", prior.family != "LKJ"
        if not is_allowed:
            raise ValueError(f"The prior for {given} must be {wanted}, not {prior}.")


def prior_lines(predictor: LinearPredictor) -> Iterator[tuple[str, Prior, str]]:
    """Each prior's name, and the scale that it applies to."""
    part, scale = predictor.part, f"{'modelled' if predictor.link == 'identity' else predictor.link} scale"
    for name, prior in zip(predictor.names, predictor.priors, strict=True):
        if predictor.is_intercept(name):
            where = "" if predictor.is_intercept_only else ", with the predictors at their means"
        else:
            where = "" if name.endswith("]") else ", per unit"
        yield qualified(part, name), prior, scale + where
    for curves in predictor.smooths:
        for name, prior in zip(curves.names, curves.sd_priors, strict=True):
            yield qualified(part, f"sd({name})"), prior, f"{scale}, of the departure from a straight line"
    for grouping in predictor.groupings:
        at_means = ", with the slopes' predictors at their means" if len(grouping.names) > 1 else ""
        intercepts = ["Intercept", *(grouping.names[own] for own in grouping.intercepts or ())]
        for name, prior, step in zip(grouping.names, grouping.sd_priors, grouping.scales, strict=True):
            where = at_means if name in intercepts else f", per {step:.4g} of {name}"
            yield qualified(part, f"sd({name} | {grouping.factor})"), prior, scale + where
        if grouping.correlation_prior:
            yield qualified(part, "cor"), grouping.correlation_prior, f"among effects of {grouping.factor}"


def named_priors(predictor: LinearPredictor) -> Iterator[NamedPrior]:
    """Each goes by its printed name, its name in the summary, and the names that `priors=` takes for it."""
    part = predictor.part
    for number, (name, prior) in enumerate(zip(predictor.names, predictor.priors, strict=True)):
        names = spellings(part, name) + (() if predictor.is_intercept(name) else ("slopes",))
        yield NamedPrior(names, f"{part}_coefficients", (number, prior))
    for curves in predictor.smooths:
        yield NamedPrior(spellings(part, *(f"sd({name})" for name in curves.names)), f"{curves.stem}_sd")
    for grouping in predictor.groupings:
        stem, factor, effects = grouping.stem, grouping.factor, grouping.names
        for i, effect in enumerate(effects):
            names = spellings(part, f"sd({effect} | {factor})", f"scale({effect} | {factor})", "sd")
            yield NamedPrior(names, f"{stem}_sd{i}")
        # One LKJ prior covers all of a grouping's correlations.
        pairs = [f"cor({first}, {second} | {factor})" for first, second in combinations(effects, 2)]
        for j, i in combinations(range(len(effects)), 2):
            yield NamedPrior(spellings(part, "cor", *pairs), f"{stem}_partial{i}{j}")
