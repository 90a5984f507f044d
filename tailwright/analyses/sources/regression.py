"""The classical adjustment: the source's coefficient in a regression on it and the covariates."""

from dataclasses import replace

import numpy as np

from tailwright.analyses.sources import glm
from tailwright.analyses.sources.estimate import Estimate, slope
from tailwright.analyses.sources.features import Design
from tailwright.analyses.sources.survey import Survey

RATIOS = {"binary": ("regression_log_odds_ratio", "logit"), "count": ("regression_log_rate_ratio", "log")}
RIDGE = 1e-6  # settles covariates that repeat one another


def adjust(survey: Survey, design: Design) -> dict[str, Estimate]:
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


def _coefficient(survey: Survey, design: Design, outcome: np.ndarray, link: str) -> Estimate:
    source = survey.source.values
    whole = replace(design, dense=np.column_stack([design.dense, source]))
    coefficients = glm.fit(whole, outcome, link, glm.Weights.filled(whole, RIDGE), tolerance=1e-6)
    mean, variance = glm.mean_and_variance(coefficients.predictor(whole), link)
    # Frisch, Waugh and Lovell: the coefficient is a slope on the part of the source that the covariates leave.
    penalties, root = glm.Weights.filled(design, RIDGE), np.sqrt(variance + 1e-300)
    curvature = glm.Curvature(design, variance, penalties)
    left = root * (source - curvature.solve(glm.column_sums(design, variance * source)).predictor(design))
    freedom = curvature.freedom(penalties)
    spare = len(survey) - 1 - freedom.dense.sum() - freedom.levels.sum()
    if spare < 1 or left @ left < 1e-4:
        return Estimate(np.nan, np.nan, 1)
    estimate = slope(left, coefficients.dense[-1] * left + (outcome - mean) / root, survey.units)
    return replace(estimate, error=float(estimate.error * np.sqrt((len(survey) - 1) / spare)))
