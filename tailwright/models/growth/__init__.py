"""Growth curves."""

from typing import Any

from tailwright.models.growth.classic import ClassicGompertz
from tailwright.models.growth.model import GrowthCurve as GrowthCurve
from tailwright.models.growth.sigmoids import SIGMOIDS as SIGMOIDS
from tailwright.models.growth.sigmoids import Gompertz as Gompertz
from tailwright.models.growth.sigmoids import Logistic as Logistic
from tailwright.models.growth.sigmoids import Richards as Richards

CURVES: tuple[Any, ...] = (*SIGMOIDS.values(), ClassicGompertz)
