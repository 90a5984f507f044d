"""The river model as a PyMC graph. Its latent series are integrated out by the Kalman filter."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from tailwright.models.parts.kalman_op import log_likelihood
from tailwright.models.parts.priors import add_lkj_shares, add_unitless_prior
from tailwright.models.parts.serial.weight_graph import add_weights
from tailwright.models.parts.serial.weights import AS_GOOD_AS_NORMAL
from tailwright.models.river.case import RiverCase
from tailwright.models.river.noise import SAMPLE_NU
from tailwright.models.river.system import Readings, make_system

LEVEL_SD = 3.0  # of the prior on the mean level, in units of the scale


def build(case: RiverCase) -> pm.Model:
    with pm.Model(check_bounds=False) as graph:
        data = {name: pm.Data(name, value) for name, value in case.inputs.items()}
        readings = Readings.of(data)
        p = {name: pm.Deterministic(name, value) for name, value in _parameters(case, data).items()}
        if "weights" in case.latent:
            counts = pt.stack([(1 - readings.outflow).sum(), readings.outflow.sum()])
            nu = pt.minimum(p["nu"], AS_GOOD_AS_NORMAL)
            p["weights"] = add_weights("weights", readings.by_side(nu), nu, counts, readings.value)
        if "sample_weights" in case.latent:
            samples, nu = readings.sample_channel, pt.constant(SAMPLE_NU, dtype="float64")
            p["sample_weights"] = add_weights("sample_weights", nu, nu, samples.shape[0], samples)
        if "depths" in case.latent:
            p["depths"] = pm.Normal("depths", shape=data["censored"].shape)
        pm.Potential(
            "readings", log_likelihood(make_system(p, readings, len(case.series), pt).state_space(pt))
        )
    return graph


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
    share = add_lkj_shares("correlation_unitless", eta, size, columns)
    partial = pt.zeros((size, size))[rows, columns].set(2 * share - 1)
    left = pt.exp(0.5 * pt.log1p(-(partial**2)) @ np.triu(np.ones((size, size)), 1))
    factor = (partial + np.eye(size)) * left
    return factor @ factor.T
