"""Growth curves."""

from tailwright.models.growth.gompertz import ClassicGompertz, Gompertz

GrowthCurve = Gompertz
CURVES = (Gompertz, ClassicGompertz)
