"""The river model as a PyMC graph. Its latent series are integrated out by the Kalman filter."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform

from tailwright.models.parts.kalman_op import log_likelihood
from tailwright.models.parts.priors import add_unitless_prior
from tailwright.models.river.case import RiverCase
from tailwright.models.river.noise import SAMPLE_NU, log_density_of_scores
from tailwright.models.river.system import Readings, make_system

LEVEL_SD = 3.0  # of the prior on the mean level, in units of the scale
# For nu. Far beyond it the weights' density is rounding error, which can trap a chain.
AS_GOOD_AS_NORMAL = 1e6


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


def build(case: RiverCase) -> pm.Model:
    with pm.Model(check_bounds=False) as graph:
        data = {name: pm.Data(name, value) for name, value in case.inputs.items()}
        readings = Readings.of(data)
        p = {name: pm.Deterministic(name, value) for name, value in _parameters(case, data).items()}
        if "weights" in case.latent:
            counts = pt.stack([(1 - readings.outflow).sum(), readings.outflow.sum()])
            nu = pt.minimum(p["nu"], AS_GOOD_AS_NORMAL)
            p["weights"] = _add_weights("weights", readings.by_side(nu), nu, counts, readings.value)
        if "sample_weights" in case.latent:
            samples, nu = readings.sample_channel, pt.constant(SAMPLE_NU, dtype="float64")
            p["sample_weights"] = _add_weights("sample_weights", nu, nu, samples.shape[0], samples)
        if "depths" in case.latent:
            p["depths"] = pm.Normal("depths", shape=data["censored"].shape)
        pm.Potential(
            "readings", log_likelihood(make_system(p, readings, len(case.series), pt).state_space(pt))
        )
    return graph


def _add_weights(name: str, own_nu: Any, nu: Any, counts: Any, like: Any) -> Any:
    """`counts` of the weights share each `nu`, so the slow part of their density is worked out once."""
    # A stand-in, which the potential turns into their real prior.
    scores = pm.Normal(name, shape=like.shape, default_transform=Unskew())
    varying = log_density_of_scores(scores, own_nu, pt)
    constant = (nu - 1) / 2 * pt.log(nu / 2) - pt.gammaln(nu / 2)
    pm.Potential(f"{name}_prior", (varying + scores**2 / 2).sum() + (counts * constant).sum())
    return scores


def _parameters(case: RiverCase, data: Mapping[str, Any]) -> dict[str, Any]:
    series = len(case.series)
    shapes = dict.fromkeys(("alpha", "slope", "level_sd", "removal_sd", "step_sd"), (series,)) | {
        "sigma": (2 * series,),
        "sample_sd": (2 * series,),
        "nu": (2,),
        "effect": (series, len(case.covariates.names)),
    }
    if series > 1:
        shapes["alpha"] = ()
    p = {
        name: add_unitless_prior(name, prior.family, data, shapes.get(name, ()))
        for name, prior in case.priors.items()
        if name != "correlation"
    }
    if series > 1:
        p["pool_alpha"] = p["alpha"]
        p["alpha"] = pm.StudentT("series_alpha", nu=4, mu=p["pool_alpha"], sigma=p["pool_sd"], shape=series)
        p["correlation"] = _correlation(series, data["correlation_prior_eta"])
    if "nu" in p:
        p["nu"] = 2 + p["nu"]
    if case.is_classic:
        return p | {"inflow_mean": 0 * p["alpha"], "level_sd": p["step_sd"] / pt.sqrt(1 - p["phi"] ** 2)}
    level = data["centre"] + LEVEL_SD * data["scale"] * pm.Normal("level_unitless", shape=series)
    return p | {"inflow_mean": level - data["anchor"] * p["alpha"], "sigma": data["floor"] + p["sigma"]}


def _correlation(size: int, eta: Any) -> Any:
    """An LKJ matrix, from the independent partial correlations below its diagonal."""
    rows, columns = np.tril_indices(size, -1)
    shape = eta + (size - 2 - columns) / 2
    share = pm.Beta("correlation_unitless", shape, shape, shape=len(rows))
    partial = pt.zeros((size, size))[rows, columns].set(2 * share - 1)
    left = pt.exp(0.5 * pt.log1p(-(partial**2)) @ np.triu(np.ones((size, size)), 1))
    factor = (partial + np.eye(size)) * left
    return factor @ factor.T
