"""A regression's equations and priors, in words."""

from typing import TYPE_CHECKING

from tailwright.models.parts.formulas.terms import term_name
from tailwright.models.parts.predictors.priors import (
    DEFAULT_CORRELATION,
    default_bends,
    default_sd,
    prior_lines,
)
from tailwright.models.regression.case import RegressionCase
from tailwright.models.regression.pilots import SLOPE_SDS, intercept_prior
from tailwright.models.regression.serial import TAU_PLACE

if TYPE_CHECKING:
    from tailwright.models.regression.model import Regression

AT_MEANS = "scale, with the predictors at their means"


def describe(model: Regression, case: RegressionCase | None) -> list[str]:
    family, formulas = model.distribution, case.formulas(model.formulas) if case else model.formulas
    target = f"{model.quantile:g} quantile" if family.models_quantile else "mean"
    links = {
        "location": {"values": "centre", "successes": "logit(chance)"}.get(
            family.describes, f"{family.link}({target})"
        ),
        "sigma": "log(sigma)",
        "precision": "log(precision)",
        "zero": f"logit(chance of {'exactly' if family.describes in ('values', 'proportions') else 'an extra'} 0)",
        "one": f"logit(chance of exactly {model.top}, if not 0)",
    }
    scale = f", with a scale of √(sigma² + {model.se}²)" if model.se else ""
    lines = [f"{model.response.text}{' / 100' if model.percent else ''} ~ {family.title}{scale}"]
    for part, formula in formulas.items():
        doubt = " (if any occur)" if not case and part in ("zero", "one") else ""
        lines.append(
            f"{links[part]} = {formula}{' + process' if model.time and part == 'location' else ''}{doubt}"
        )
    if model.time:
        within = f", independent from one {term_name(model.series)} to another" if model.series else ""
        joint = f", and correlated across {model.responses}" if model.responses else ""
        lines.append(
            f"process ~ Normal(0, serial_sd), with correlation exp(−Δ{model.time} / tau){within}{joint}"
        )
    if model.boundary == "censored":
        lines.append("values at a bound are censored")
    if is_grouped := any(formula.groupings for formula in formulas.values()):
        lines.append(
            f"group effects are {'normal' if model.group_effects == 'normal' else 'Student-t(group_nu)'}"
        )
    if case:
        lines += [case.problems] if case.problems else []
        lines += [
            f"{own.name} ~ Normal({' + '.join(['1', *own.given])}), where it is missing" for own in case.gaps
        ]
        priors = [line for predictor in case.predictors.values() for line in prior_lines(predictor)]
        priors += case.process.prior_lines() if case.process else ()
        lines += [f"{name} ~ {prior}: {scale}" for name, prior, scale in priors]
    else:
        lines += _priors_before_data(model, is_grouped)
    return lines + [
        f"{name} ~ {f'{least:g} + ' if least else ''}{prior}" for name, (least, prior) in model.shapes.items()
    ]


def _priors_before_data(model: Regression, is_grouped: bool) -> list[str]:
    family, formulas = model.distribution, model.formulas
    link = "modelled" if family.link == "identity" else family.link
    units = {
        "identity": ["priors are in SDs of the response, with the intercept measured from its median"],
        "log": ["the intercept is measured from the log of the overall mean"],
    }
    lines = [*units.get(family.link, ()), f"Intercept ~ {intercept_prior()}: {link} {AT_MEANS}"]
    if family.rho_name == "precision":
        lines.append(f"precision: Intercept ~ {family.log_precision_prior}: log scale")
    elif family.rho_name and (model.time or model.se):
        lines.append("sigma: Intercept ~ Normal(mu=0, sigma=1): log scale, from half of the residuals' SD")
    elif family.rho_name:
        lines.append(f"sigma: Intercept ~ {intercept_prior()}: log scale, from half of the response's SD")
    widths = ", ".join(f"{SLOPE_SDS[part]:g} for {part}" for part in formulas)
    lines.append(
        f"slopes ~ Normal(mu=0, sigma=k / the SD that other predictors leave to that one), k = {widths}"
    )
    if any(formula.smooths for formula in formulas.values()):
        lines.append(f"sd of a smooth ~ {default_bends()}")
    if is_grouped:
        lines.append(f"sd ~ {default_sd()}: per SD of a slope's predictor; cor ~ {DEFAULT_CORRELATION}")
    if model.time:
        lines.append(f"serial_sd ~ {default_sd()}{' in SDs of the residuals' if link == 'modelled' else ''}")
        lines.append(
            f"tau ~ {TAU_PLACE}: where log tau lies between half the typical gap and the longest run"
        )
    for name, prior in model.priors.items():
        if name not in model.shapes:
            own = {"precision": "log", "sigma": "log", "zero": "logit", "one": "logit"}.get(
                name.split(":")[0], link
            )
            scale = f": {own} {AT_MEANS}" if name.endswith("Intercept") else ""
            lines.append(f"replaced: {name} ~ {prior}{scale}")
    return lines
