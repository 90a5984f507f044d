# The public names. One line here registers a model or an analysis.
from . import examples as examples
from .analyses.contrasts import contrast as contrast
from .analyses.dilution.api import correct_dilution as correct_dilution
from .analyses.indices import plate_indices as plate_indices
from .analyses.priors.calibration import calibrate as calibrate
from .analyses.priors.prior_predictive import prior_predictive as prior_predictive
from .analyses.redress.api import redress as redress
from .analyses.redress.regressor import RedressRegressor as RedressRegressor
from .analyses.sources.api import compare_sources as compare_sources
from .checks import SamplingError as SamplingError
from .data.lab.sides import read_sides as read_sides
from .data.plates import read_plates as read_plates
from .data.plates.controls import subtract_controls as subtract_controls
from .data.tables.api import read_table as read_table
from .errors import ClusterError as ClusterError
from .errors import DataError as DataError
from .errors import UnreliableFitError as UnreliableFitError
from .fitting.api import fit as fit
from .fitting.api import fit_each as fit_each
from .fitting.batch import Batch as Batch
from .fitting.compare import compare as compare
from .fitting.priors import Prior as Prior
from .fitting.residuals import Residuals as Residuals
from .fitting.residuals_of_arrays import residuals as residuals
from .fitting.result import Fit as Fit
from .models.custom.model import Custom as Custom
from .models.growth.model import Gompertz as Gompertz
from .models.growth.model import Logistic as Logistic
from .models.growth.model import Richards as Richards
from .models.parts import families as families
from .models.regression.model import Proportion as Proportion
from .models.river.model import River as River
from .models.saved import load as load

__version__: str
