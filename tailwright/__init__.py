"""Robust Bayesian models for awkward data: an answer, an honest interval and a verdict."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tailwright.cache_folders import replace_unwritable_folders

if TYPE_CHECKING:
    from tailwright.analyses.calibration import calibrate as calibrate
    from tailwright.analyses.contrasts import contrast as contrast
    from tailwright.analyses.dilution import correct_dilution as correct_dilution
    from tailwright.analyses.indices import plate_indices as plate_indices
    from tailwright.analyses.prior_predictive import prior_predictive as prior_predictive
    from tailwright.analyses.redress import redress as redress
    from tailwright.analyses.redress.regressor import RedressRegressor as RedressRegressor
    from tailwright.analyses.sources import compare_sources as compare_sources
    from tailwright.checks import SamplingError as SamplingError
    from tailwright.data import examples as examples
    from tailwright.data.controls import subtract_controls as subtract_controls
    from tailwright.data.plates import read_plates as read_plates
    from tailwright.data.sides import read_sides as read_sides
    from tailwright.data.tables import read_table as read_table
    from tailwright.errors import ClusterError as ClusterError
    from tailwright.errors import DataError as DataError
    from tailwright.errors import UnreliableFitError as UnreliableFitError
    from tailwright.fitting.api import fit as fit
    from tailwright.fitting.api import fit_each as fit_each
    from tailwright.fitting.batch import Batch as Batch
    from tailwright.fitting.compare import compare as compare
    from tailwright.fitting.loading import load as load
    from tailwright.fitting.residuals.arrays import residuals as residuals
    from tailwright.fitting.residuals.result import Residuals as Residuals
    from tailwright.fitting.result import Fit as Fit
    from tailwright.models.custom.model import Custom as Custom
    from tailwright.models.growth import Gompertz as Gompertz
    from tailwright.models.growth import Logistic as Logistic
    from tailwright.models.growth import Richards as Richards
    from tailwright.models.priors import Prior as Prior
    from tailwright.models.proportion import families as families
    from tailwright.models.proportion.model import Proportion as Proportion
    from tailwright.models.river.model import River as River

__version__ = "0.1.0"

replace_unwritable_folders()

# Each name is imported on first use, which keeps `import tailwright` and `--help` instant.
_HOMES = {
    "Batch": "fitting.batch",
    "ClusterError": "errors",
    "Custom": "models.custom.model",
    "DataError": "errors",
    "Fit": "fitting.result",
    "Gompertz": "models.growth",
    "Logistic": "models.growth",
    "Prior": "models.priors",
    "Proportion": "models.proportion.model",
    "RedressRegressor": "analyses.redress.regressor",
    "Residuals": "fitting.residuals.result",
    "Richards": "models.growth",
    "River": "models.river.model",
    "SamplingError": "checks",
    "UnreliableFitError": "errors",
    "calibrate": "analyses.calibration",
    "compare": "fitting.compare",
    "compare_sources": "analyses.sources",
    "contrast": "analyses.contrasts",
    "correct_dilution": "analyses.dilution",
    "examples": "data.examples",
    "families": "models.proportion.families",
    "fit": "fitting.api",
    "fit_each": "fitting.api",
    "load": "fitting.loading",
    "plate_indices": "analyses.indices",
    "prior_predictive": "analyses.prior_predictive",
    "read_plates": "data.plates",
    "read_sides": "data.sides",
    "read_table": "data.tables",
    "redress": "analyses.redress",
    "residuals": "fitting.residuals.arrays",
    "subtract_controls": "data.controls",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tailwright' has no attribute {name!r}")
    module = import_module(f"tailwright.{_HOMES[name]}")
    return module if name in ("examples", "families") else getattr(module, name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
