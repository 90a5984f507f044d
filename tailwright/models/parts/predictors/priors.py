"""The priors of linear predictors: their defaults, the names that replace them, and how they are printed."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations

from tailwright.fitting.priors import NamedPrior, Prior
from tailwright.models.parts.formulas.formula import Formula, coefficient_name, term_name
from tailwright.models.parts.predictors.records import LinearPredictor, qualified
from tailwright.models.parts.priors import check_priors

DEFAULT_SD = Prior("HalfStudentT", nu=4, sigma=1.5)
DEFAULT_CORRELATION = Prior("LKJ", eta=2)


def without_levels(name: str) -> str:
    return re.sub(r"\[.*?\](?=:|$| \|)", "", name)


def spellings(part: str, *names: str) -> tuple[str, ...]:
    """The names by which `priors=` can mean these, the most particular first."""
    return tuple(qualified(part, own) for name in names for own in (name, without_levels(name)))


def check_formula_priors(
    priors: Mapping[str, Prior], formulas: Mapping[str, Formula], shapes: Iterable[str]
) -> None:
    """All that can be checked without the data. `shapes` are the model's other parameters, which are positive."""
    coefficients, others, correlations = [], list(shapes), []
    for part, formula in formulas.items():
        coefficients += [qualified(part, coefficient_name(term)) for term in formula.terms]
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
    part, scale = predictor.part, f"{predictor.link} scale"
    for name, prior in zip(predictor.names, predictor.priors, strict=True):
        if name == "Intercept":
            where = "" if predictor.is_intercept_only else ", with the predictors at their means"
        else:
            where = "" if name.endswith("]") else ", per unit"
        yield qualified(part, name), prior, scale + where
    for grouping in predictor.groupings:
        at_means = ", with the slopes' predictors at their means" if len(grouping.names) > 1 else ""
        for name, prior, step in zip(grouping.names, grouping.sd_priors, grouping.scales, strict=True):
            where = at_means if name == "Intercept" else f", per {step:.4g} of {name}"
            yield qualified(part, f"sd({name} | {grouping.factor})"), prior, scale + where
        if grouping.correlation_prior:
            yield qualified(part, "cor"), grouping.correlation_prior, f"among effects of {grouping.factor}"


def named_priors(predictor: LinearPredictor) -> Iterator[NamedPrior]:
    """Each goes by its printed name, its name in the summary, and the names that `priors=` takes for it."""
    part = predictor.part
    for number, (name, prior) in enumerate(zip(predictor.names, predictor.priors, strict=True)):
        names = spellings(part, name) if name == "Intercept" else (*spellings(part, name), "slopes")
        yield NamedPrior(names, f"{part}_coefficients", (number, prior))
    for grouping in predictor.groupings:
        stem, factor, effects = grouping.stem, grouping.factor, grouping.names
        for i, effect in enumerate(effects):
            names = spellings(part, f"sd({effect} | {factor})", f"scale({effect} | {factor})", "sd")
            yield NamedPrior(names, f"{stem}_sd{i}")
        # One LKJ prior covers all of a grouping's correlations.
        pairs = [f"cor({first}, {second} | {factor})" for first, second in combinations(effects, 2)]
        for j, i in combinations(range(len(effects)), 2):
            yield NamedPrior(spellings(part, "cor", *pairs), f"{stem}_partial{i}{j}")
