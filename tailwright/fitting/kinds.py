"""The kind of `Fit` that each model gives."""

from typing import Any

from tailwright.fitting.proportion import ProportionFit
from tailwright.fitting.result import Fit
from tailwright.models import Proportion
from tailwright.models.contract import Model


def make_fit(model: Model, *parts: Any, **named: Any) -> Fit:
    return (ProportionFit if isinstance(model, Proportion) else Fit)(model, *parts, **named)
