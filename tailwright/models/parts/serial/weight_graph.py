"""The weights of Student-t errors as PyMC variables."""

from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import Transform

from tailwright.models.parts.serial.weights import log_density_of_scores


class Unskew(Transform):
    """Log weights have a long left tail and a wall on the right. Sampled on this scale they are close to normal."""

    name, bend = "unskewed", 0.26

    def backward(self, value: Any, *inputs: Any) -> Any:
        return pt.where(value > 0, self._log_stretch(value) / self.bend, value - self.bend * value**2 / 2)

    def forward(self, value: Any, *inputs: Any) -> Any:
        right, left = pt.expm1(self.bend * value), 1 - pt.sqrt(1 + 2 * self.bend * abs(value))
        return pt.where(value > 0, right, left) / self.bend

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return -pt.sign(value) * self._log_stretch(value)

    def _log_stretch(self, value: Any) -> Any:
        return pt.log1p(self.bend * abs(value))


def add_weights(name: str, own_nu: Any, nu: Any, counts: Any, like: Any) -> Any:
    """`counts` of the weights share each `nu`, so the slow part of their density is worked out once."""
    # A stand-in, which the potential turns into their real prior.
    scores = pm.Normal(name, shape=like.shape, default_transform=Unskew())
    varying = log_density_of_scores(scores, own_nu, pt)
    constant = (nu - 1) / 2 * pt.log(nu / 2) - pt.gammaln(nu / 2)
    pm.Potential(f"{name}_prior", (varying + scores**2 / 2).sum() + (counts * constant).sum())
    return scores
