"""The kinds of `Fit` and `Batch` that each model gives."""

from typing import Any

from tailwright.fitting.batch import Batch
from tailwright.fitting.growth import GrowthBatch, GrowthFit
from tailwright.fitting.proportion import ProportionFit
from tailwright.fitting.result import Fit
from tailwright.models import Proportion
from tailwright.models.contract import Model
from tailwright.models.growth import GrowthCurve

FITS: dict[type, type[Fit]] = {GrowthCurve: GrowthFit, Proportion: ProportionFit}


def make_fit(model: Model, *parts: Any, **named: Any) -> Fit:
    kind = next((fit for base, fit in FITS.items() if isinstance(model, base)), Fit)
    return kind(model, *parts, **named)


def make_batch(model: Model, *parts: Any) -> Batch:
    return (GrowthBatch if isinstance(model, GrowthCurve) else Batch)(model, *parts)
