"""The growth curves. A new one is a class here, with its mean function and that function's inverse."""

from collections.abc import Mapping
from types import MappingProxyType, ModuleType
from typing import Any

import numpy as np

from tailwright.fitting.case import Draws
from tailwright.fitting.priors import Prior
from tailwright.models.growth.model import GrowthCurve


class Gompertz(GrowthCurve):
    """A curve that is steepest at 37% of its height. The options are those of `GrowthCurve`."""

    kind = "gompertz"
    title = "Gompertz growth curve"
    equation = "height × exp(−exp(−rate × (time − inflection)))"
    usual_rate = 12

    def progress(self, z: Any, draws: Draws, library: ModuleType = np) -> Any:
        # Below -6 the result is under 1e-175; the bound keeps gradients finite.
        return library.exp(-library.exp(library.minimum(-z, 6.0)))

    def reaches(self, share: Any, draws: Draws) -> Any:
        return -np.log(-np.log(share))

    @staticmethod
    def classic(
        time: str = "hours",
        response: str = "signal",
        *,
        saturation: float | None = None,
        priors: Mapping[str, Prior] | None = None,
    ) -> Gompertz:
        """The published model: a·exp(−b·exp(−ct)), independent errors and fixed priors."""
        from tailwright.models.growth.classic import ClassicGompertz

        return ClassicGompertz(
            time, response, noise="independent", baseline=False, saturation=saturation, priors=priors or {}
        )


class Logistic(GrowthCurve):
    """A curve that is steepest at half its height. The options are those of `GrowthCurve`."""

    kind = "logistic"
    title = "Logistic growth curve"
    equation = "height / (1 + exp(−rate × (time − inflection)))"
    usual_rate = 18

    def progress(self, z: Any, draws: Draws, library: ModuleType = np) -> Any:
        return 1 / (1 + library.exp(library.minimum(-z, 200.0)))

    def reaches(self, share: Any, draws: Draws) -> Any:
        return np.log(share / (1 - share))


class Richards(GrowthCurve):
    """A curve that is Gompertz as `asymmetry` nears 0 and logistic at 1. The options are those of `GrowthCurve`."""

    kind = "richards"
    title = "Richards growth curve"
    equation = "height / (1 + asymmetry × exp(−rate × (time − inflection)))^(1 / asymmetry)"
    usual_rate = 15
    own_priors = MappingProxyType({"asymmetry": Prior("LogNormal", mu=np.log(0.5), sigma=1)})

    def progress(self, z: Any, draws: Draws, library: ModuleType = np) -> Any:
        asymmetry = draws["asymmetry"]
        waiting = asymmetry * library.exp(library.minimum(-z, 600.0))
        return library.exp(library.log1p(waiting) * (-1 / asymmetry))

    def reaches(self, share: Any, draws: Draws) -> Any:
        power = -draws["asymmetry"] * np.log(share)
        return np.log(draws["asymmetry"]) - power - np.log(-np.expm1(-power))


SIGMOIDS: dict[str, type[GrowthCurve]] = {curve.kind: curve for curve in GrowthCurve.__subclasses__()}
