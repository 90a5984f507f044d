"""A proportion model's quantities, and the model in words."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from tailwright.fitting.case import Draws
from tailwright.models.parts.predictors.priors import DEFAULT_CORRELATION, DEFAULT_SD, prior_lines
from tailwright.models.parts.predictors.quantities import quantities_of
from tailwright.models.regression.case import ProportionCase

if TYPE_CHECKING:
    from tailwright.models.regression.model import Proportion

AT_MEANS = "scale, with the predictors at their means"


def quantities(case: ProportionCase, draws: Draws, shapes: Sequence[str]) -> dict[str, np.ndarray]:
    result: dict[str, np.ndarray] = {}
    for part, predictor in case.predictors.items():
        named = list(quantities_of(predictor, draws))
        if part == "precision":
            if predictor.is_intercept_only:
                named[0] = "precision", np.exp(named[0][1])
            named += [(name, draws[name]) for name in shapes]
        for name, values in named:
            # A predictor may itself be called nu or precision.
            result[f"{name} (of the family)" if name in result else name] = values
    return result


def describe(model: Proportion, case: ProportionCase | None) -> list[str]:
    family, formulas = model.distribution, model.formulas
    target = f"{model.quantile:g} quantile" if family.models_quantile else "mean"
    links = {
        "location": f"logit({target})",
        "precision": "log(precision)",
        "zero": "logit(chance of exactly 0)",
        "one": f"logit(chance of exactly {model.top}, if not 0)",
    }
    lines = [f"{model.response.text}{' / 100' if model.percent else ''} ~ {family.title}"]
    for part in case.predictors if case else formulas:
        doubt = " (if any occur)" if not case and part in ("zero", "one") else ""
        lines.append(f"{links[part]} = {formulas[part]}{doubt}")
    if model.boundary == "censored":
        lines.append("values at a bound are censored")
    if is_grouped := any(formula.groupings for formula in formulas.values()):
        lines.append(
            f"group effects are {'normal' if model.group_effects == 'normal' else 'Student-t(group_nu)'}"
        )
    if case:
        for predictor in case.predictors.values():
            lines += [f"{name} ~ {prior}: {scale}" for name, prior, scale in prior_lines(predictor)]
    else:
        lines += _priors_before_data(model, is_grouped)
    return lines + [
        f"{name} ~ {f'{least:g} + ' if least else ''}{prior}" for name, (least, prior) in model.shapes.items()
    ]


def _priors_before_data(model: Proportion, is_grouped: bool) -> list[str]:
    defaults = model.defaults
    widths = ", ".join(f"{defaults[part].slope_sd:g} for {part}" for part in model.formulas)
    lines = [
        f"Intercept ~ {defaults['location'].intercept}: logit {AT_MEANS}",
        f"precision: Intercept ~ {defaults['precision'].intercept}: log scale",
        f"slopes ~ Normal(mu=0, sigma=k / the SD that other predictors leave to that one), k = {widths}",
    ]
    if is_grouped:
        lines.append(f"sd ~ {DEFAULT_SD}: per SD of a slope's predictor; cor ~ {DEFAULT_CORRELATION}")
    for name, prior in model.priors.items():
        if name not in model.shapes:
            link = "log" if name == "precision: Intercept" else "logit"
            scale = f": {link} {AT_MEANS}" if name.endswith("Intercept") else ""
            lines.append(f"replaced: {name} ~ {prior}{scale}")
    return lines
