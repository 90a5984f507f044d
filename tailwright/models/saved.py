"""What is assumed. PyMC is imported only when a model is built."""

from collections.abc import Mapping
from typing import Any

from tailwright.fitting.contract import Model
from tailwright.models.custom.model import Custom
from tailwright.models.custom.pymc_model import PyMCModel
from tailwright.models.growth.classic import ClassicGompertz
from tailwright.models.growth.sigmoids import SIGMOIDS
from tailwright.models.regression.model import Proportion
from tailwright.models.river.model import ClassicRiver, River

KINDS: dict[str, Any] = {
    model.kind: model
    for model in (*SIGMOIDS.values(), ClassicGompertz, Proportion, River, ClassicRiver, PyMCModel, Custom)
}


def model_from_json(kind: str, options: Mapping[str, Any]) -> Model:
    return KINDS[kind].from_json(options)


def own_subclasses(model: Model) -> list[str]:
    """The names of the user's classes that extend ours, among the model and its options, such as its family."""
    kinds = [type(part) for part in (model, *vars(model).values())]
    return [kind.__name__ for kind in kinds if not _is_ours(kind) and any(map(_is_ours, kind.__mro__))]


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith("tailwright.")
