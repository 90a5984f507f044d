"""The classical adjustment: the source's coefficient in a regression on it and the covariates."""

from dataclasses import replace

import numpy as np

from tailwright.analyses.sources import glm
from tailwright.analyses.sources.estimate import Estimate, slope
from tailwright.analyses.sources.survey import Survey

RATIOS = {"binary": ("regression_log_odds_ratio", "logit"), "count": ("regression_log_rate_ratio", "log")}
RIDGE = 1e-6  # settles covariates that repeat one another


def adjust(survey: Survey, design: glm.FactorDesign) -> dict[str, Estimate]:
    """The difference in means, by least squares; for a binary or count outcome also the usual ratio."""
    source, outcome = survey.source.values, survey.outcome.values
    estimates = {
        "unadjusted_difference": slope(source - source.mean(), outcome - outcome.mean(), survey.units),
        "regression_difference": _coefficient(survey, design, outcome - outcome.mean(), "identity"),
    }
    if survey.kind in RATIOS:
        name, link = RATIOS[survey.kind]
        means = np.bincount(source, outcome) / np.bincount(source)
        finite = means.min() > 0 and (link == "log" or means.max() < 1)
        scaled = outcome / outcome.mean() if link == "log" else outcome
        estimates[name] = (
            _coefficient(survey, design, scaled, link) if finite else Estimate(np.nan, np.nan, 1)
        )
    return estimates


def _coefficient(survey: Survey, design: glm.FactorDesign, outcome: np.ndarray, link: str) -> Estimate:
    source = survey.source.values
    whole = replace(design, dense=np.column_stack([design.dense, source]))
    penalties = np.full(len(design.terms) + 1, RIDGE)
    coefficients = glm.fit(whole, outcome, link, penalties, tolerance=1e-6)
    mean, variance = glm.mean_and_variance(whole.predictor(coefficients), link)
    # Frisch, Waugh and Lovell: the coefficient is a slope on the part of the source that the covariates leave.
    hessian, root = glm.Hessian(design, variance, penalties[1:]), np.sqrt(variance + 1e-300)
    left = root * (source - design.predictor(hessian.solve(design.column_sums(variance * source))))
    spare = len(survey) - 1 - hessian.dof().sum()
    if spare < 1 or left @ left < 1e-4:
        return Estimate(np.nan, np.nan, 1)
    estimate = slope(left, coefficients[hessian.width] * left + (outcome - mean) / root, survey.units)
    return replace(estimate, error=float(estimate.error * np.sqrt((len(survey) - 1) / spare)))
