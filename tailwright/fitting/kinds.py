"""The kinds of `Fit` and `Batch` that each model gives."""

from typing import Any

from tailwright.fitting.batch import Batch
from tailwright.fitting.contract import Model
from tailwright.fitting.result import Fit
from tailwright.models.custom.fit import CustomFit
from tailwright.models.custom.model import Custom
from tailwright.models.growth.fit import GrowthBatch, GrowthFit
from tailwright.models.growth.model import GrowthCurve
from tailwright.models.regression.fit import ProportionFit
from tailwright.models.regression.model import Proportion
from tailwright.models.river.fit import RiverBatch, RiverFit
from tailwright.models.river.model import River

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
