"""The pilot's scoring steps for values between 0 and 1. Each estimates the dispersion, unless that is given."""

from typing import Any

import numpy as np
from scipy.special import expit

from tailwright.models.parts.predictors.pilot import Working


def for_mean(y: np.ndarray, given: Any = None) -> Working:
    """Quasi-likelihood with variance proportional to m(1 − m). A dispersion of 1 makes it logistic regression."""

    def working(eta: np.ndarray, freedom: float) -> tuple[np.ndarray, np.ndarray, Any]:
        mean = expit(np.clip(eta, -200, 34))
        variance = mean * (1 - mean)
        pearson = ((y - mean) ** 2 / variance).sum() / freedom
        dispersion = float(np.clip(pearson, 1e-12 * variance.max(), 1)) if given is None else given
        return eta + np.clip((y - mean) / variance, -30, 30), variance / dispersion, dispersion

    return working


def for_quantile(y: np.ndarray, q: float, given: Any = None) -> Working:
    """Student-t regression on logit y, moved to the quantile."""
    logits = np.log(y / (1 - y))

    def working(eta: np.ndarray, freedom: float) -> tuple[np.ndarray, np.ndarray, Any]:
        centre, level = np.quantile(logits - eta, [0.5, q])
        errors = logits - eta - centre
        found = max(float((1.2 * np.abs(errors).mean()) ** 2 * len(y) / freedom), 1e-12)
        dispersion = found if given is None else given
        tempered = errors * 1.5 / (1 + errors**2 / (6 * dispersion))
        return eta + level + tempered, np.ones(len(y)) / dispersion, dispersion

    return working
