"""The kinds of `Fit` and `Batch` that each model gives."""

from typing import Any

from tailwright.fitting.batch import Batch
from tailwright.fitting.custom import CustomFit
from tailwright.fitting.growth import GrowthBatch, GrowthFit
from tailwright.fitting.proportion import ProportionFit
from tailwright.fitting.result import Fit
from tailwright.fitting.river import RiverBatch, RiverFit
from tailwright.models import Custom, Proportion, River
from tailwright.models.contract import Model
from tailwright.models.growth import GrowthCurve

FITS: dict[type, type[Fit]] = {
    Custom: CustomFit,
    GrowthCurve: GrowthFit,
    Proportion: ProportionFit,
    River: RiverFit,
}
BATCHES: dict[type, type[Batch]] = {GrowthCurve: GrowthBatch, River: RiverBatch}


def make_fit(model: Model, *parts: Any, **named: Any) -> Fit:
    kind = next((fit for base, fit in FITS.items() if isinstance(model, base)), Fit)
    return kind(model, *parts, **named)


def make_batch(model: Model, *parts: Any) -> Batch:
    return next((batch for base, batch in BATCHES.items() if isinstance(model, base)), Batch)(model, *parts)
