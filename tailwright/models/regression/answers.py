"""A proportion model's quantities on the predictors' own scales, and the model in words."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from tailwright.fitting.case import Draws
from tailwright.fitting.case import UntypedCase as Case
from tailwright.fitting.priors import NamedPrior, Prior
from tailwright.models.regression.predictor import (
    DEFAULT_CORRELATION,
    DEFAULT_SD,
    INTERCEPT,
    SLOPE_SCALES,
    qualified,
    without_levels,
)

if TYPE_CHECKING:
    from tailwright.models.regression.model import Proportion

Parts = Mapping[str, Mapping[str, Any]]


def coefficients(part: str, facts: Mapping[str, Any], draws: Draws) -> np.ndarray:
    """(draw, coefficient), with the intercept moved from the predictors' means to zero."""
    values = draws[f"{part}_coefficients"].copy()
    values[:, 0] -= values @ np.array(facts["centres"])
    return values


def to_own_scale(grouping: Mapping[str, Any]) -> np.ndarray:
    """The matrix that takes a group's effects from standardised predictors to the user's."""
    matrix = np.diag(1 / np.array(grouping["scales"]))
    matrix[0] -= np.divide(grouping["centres"], grouping["scales"])
    return matrix


def quantities(parts: Parts, draws: Draws, shapes: Sequence[str]) -> dict[str, np.ndarray]:
    result: dict[str, np.ndarray] = {}
    spread = "scale" if "group_nu" in shapes else "sd"  # a Student-t's SD exceeds its scale

    def add(name: str, values: np.ndarray) -> None:
        # A predictor may itself be called nu or precision.
        result[f"{name} (of the family)" if name in result else name] = values

    for part, facts in parts.items():
        for name, values in zip(facts["names"], coefficients(part, facts, draws).T, strict=True):
            if (part, facts["names"]) == ("precision", ["Intercept"]):
                add("precision", np.exp(values))
            else:
                add(qualified(part, name), values)
        for number, grouping in enumerate(facts["groupings"]):
            factor = to_own_scale(grouping) @ draws[f"{part}_group{number}_factor"]
            sds, effects = np.linalg.norm(factor, axis=2), list(enumerate(grouping["effects"]))
            for i, effect in effects:
                add(qualified(part, f"{spread}({effect} | {grouping['name']})"), sds[:, i])
            for (i, first), (j, second) in combinations(effects, 2):
                correlation = (factor[:, i] * factor[:, j]).sum(axis=1) / (sds[:, i] * sds[:, j])
                add(qualified(part, f"cor({first}, {second} | {grouping['name']})"), correlation)
        if part == "precision":
            for name in shapes:
                add(name, draws[name])
    return result


def dimensions(parts: Parts) -> dict[str, dict[str, list[str]]]:
    """Labels for the trace's arrays of coefficients and group effects."""
    dims, coords = {}, {}
    for part, facts in parts.items():
        dims[f"{part}_coefficients"], coords[f"{part}_term"] = [f"{part}_term"], facts["names"]
        for number, grouping in enumerate(facts["groupings"]):
            name = f"{part}_group{number}"
            dims[f"{name}_effects"] = [name, f"{name}_term"]
            coords |= {name: grouping["labels"], f"{name}_term": grouping["effects"]}
    return {"dims": dims, "coords": coords}


def boundary_notes(y: np.ndarray, limits: Sequence[float], top: int) -> list[str]:
    notes = []
    for bound, side in ((0, "below"), (1, "above")):
        if count := int((y == bound).sum()):
            how = (
                f"censored: {side} {limits[bound] * top:g}"
                if limits[bound] != bound
                else "modelled as a point mass"
            )
            notes.append(f"{count:,} of {len(y):,} values are exactly {bound * top}, {how}.")
    return notes


def _intercept_scale(name: str) -> str:
    link = "log" if name == qualified("precision", "Intercept") else "logit"
    return f": {link} scale, with the predictors at their means" * name.endswith("Intercept")


def prior_lines(parts: Parts) -> Iterator[tuple[str, Prior, str]]:
    """Each prior's name, and the scale that it applies to."""
    for part, facts in parts.items():
        link = "log" if part == "precision" else "logit"
        for name, prior in zip(facts["names"], facts["priors"], strict=True):
            if name == "Intercept":
                scale = ", with the predictors at their means" * (len(facts["names"]) > 1)
            else:
                scale = "" if name.endswith("]") else ", per unit"
            yield qualified(part, name), Prior(**prior), f"{link} scale{scale}"
        for grouping in facts["groupings"]:
            for number, effect in enumerate(grouping["effects"]):
                at_means = ", with the slopes' predictors at their means" * (len(grouping["effects"]) > 1)
                scale = (
                    at_means
                    if effect == "Intercept"
                    else f", per {grouping['scales'][number]:.4g} of {effect}"
                )
                name = qualified(part, f"sd({effect} | {grouping['name']})")
                yield name, Prior(**grouping["priors"][f"sd{number}"]), f"{link} scale{scale}"
            if "cor" in grouping["priors"]:
                yield (
                    qualified(part, "cor"),
                    Prior(**grouping["priors"]["cor"]),
                    f"among effects of {grouping['name']}",
                )


def named_priors(parts: Parts) -> Iterator[NamedPrior]:
    """Each goes by its printed name, its name in the summary, and the names that `priors=` takes for it."""

    def within(part: str, *names: str) -> tuple[str, ...]:
        return tuple(qualified(part, name) for name in (*names, *map(without_levels, names)))

    for part, facts in parts.items():
        for number, (name, prior) in enumerate(zip(facts["names"], facts["priors"], strict=True)):
            names = within(part, name) if name == "Intercept" else (*within(part, name), "slopes")
            yield NamedPrior(names, f"{part}_coefficients", (number, Prior(**prior)))
        for number, grouping in enumerate(facts["groupings"]):
            stem, factor, effects = f"{part}_group{number}", grouping["name"], grouping["effects"]
            for i, effect in enumerate(effects):
                names = within(part, f"sd({effect} | {factor})", f"scale({effect} | {factor})", "sd")
                yield NamedPrior(names, f"{stem}_sd{i}")
            # One LKJ prior covers all of a grouping's correlations.
            pairs = [f"cor({first}, {second} | {factor})" for first, second in combinations(effects, 2)]
            for j, i in combinations(range(len(effects)), 2):
                yield NamedPrior(within(part, "cor", *pairs), f"{stem}_partial{i}{j}")


def describe(model: Proportion, case: Case | None) -> list[str]:
    family, formulas = model.distribution, model.formulas
    target = f"{model.quantile:g} quantile" if family.models_quantile else "mean"
    links = {
        "location": f"logit({target})",
        "precision": "log(precision)",
        "zero": "logit(chance of exactly 0)",
        "one": f"logit(chance of exactly {model.top}, if not 0)",
    }
    lines = [f"{model.response.text}{' / 100' * model.percent} ~ {family.title}"]
    for part in case.facts["parts"] if case else formulas:
        lines.append(
            f"{links[part]} = {formulas[part]}" + " (if any occur)" * (not case and part in ("zero", "one"))
        )
    if model.boundary == "censored":
        lines.append("values at a bound are censored")
    grouped = any(formula.groupings for formula in formulas.values())
    if grouped:
        lines.append(
            f"group effects are {'normal' if model.group_effects == 'normal' else 'Student-t(group_nu)'}"
        )
    if case:
        lines += [f"{name} ~ {prior}: {scale}" for name, prior, scale in prior_lines(case.facts["parts"])]
    else:
        widths = ", ".join(f"{SLOPE_SCALES[part]:g} for {part}" for part in formulas)
        lines += [
            f"Intercept ~ {INTERCEPT}: logit scale, with the predictors at their means",
            f"precision: Intercept ~ {family.log_precision_prior}: log scale",
            f"slopes ~ Normal(mu=0, sigma=k / the SD that other predictors leave to that one), k = {widths}",
            *[f"sd ~ {DEFAULT_SD}: per SD of a slope's predictor; cor ~ {DEFAULT_CORRELATION}"] * grouped,
            *(
                f"replaced: {name} ~ {prior}{_intercept_scale(name)}"
                for name, prior in model.priors.items()
                if name not in model.shapes
            ),
        ]
    return lines + [
        f"{name} ~ {f'{least:g} + ' * bool(least)}{prior}" for name, (least, prior) in model.shapes.items()
    ]
