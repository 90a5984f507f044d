"""Ten posteriors of stan-dev/posteriordb, written in PyMC under the names that its references use."""

import json
from pathlib import Path

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest

from .registry import example

FOLDER = Path(__file__).parents[3] / "shared" / "data" / "posteriordb"


def read(name):
    if not FOLDER.is_dir():
        pytest.skip("the posteriordb files are not in ../shared/data")
    return json.loads((FOLDER / f"{name}.json").read_text())


def arrays(name):
    return {key: np.array(values) for key, values in read(name).items()}


@example(posteriordb="arK-arK")
def autoregression():
    data = arrays("arK")
    y, order = data["y"], int(data["K"])
    lagged = np.column_stack([y[order - lag : -lag] for lag in range(1, order + 1)])
    mean = pm.Normal("alpha", 0, 10) + lagged @ pm.Normal("beta", 0, 10, shape=order)
    pm.Normal("y", mean, pm.HalfCauchy("sigma", 2.5), observed=y[order:])


@example(posteriordb="arma-arma11")
def arma11():
    y = arrays("arma")["y"]
    mu, phi, theta = pm.Normal("mu", 0, 10), pm.Normal("phi", 0, 2), pm.Normal("theta", 0, 2)
    from_level = mu + phi * pt.concatenate([[mu], y[:-1]])
    errors = pytensor.scan(
        lambda surprise, error, theta: surprise - theta * error,
        sequences=[y - from_level],
        outputs_info=[pt.zeros(())],
        non_sequences=[theta],
        return_updates=False,
    )
    pm.Normal("y", y - errors, pm.HalfCauchy("sigma", 2.5), observed=y)


@example(posteriordb="eight_schools-eight_schools_noncentered")
def eight_schools():
    data = arrays("eight_schools")
    deviations = pm.HalfCauchy("tau", 5) * pm.Normal("standard", shape=8)
    theta = pm.Deterministic("theta", pm.Normal("mu", 0, 5) + deviations)
    pm.Normal("y", theta, data["sigma"], observed=data["y"])


@example(posteriordb="garch-garch11")
def garch11():
    data = arrays("garch")
    y, first = data["y"], pt.as_tensor(data["sigma1"] ** 2, dtype="float64")
    mu, alpha0 = pm.Flat("mu"), pm.HalfFlat("alpha0")
    # The prior is flat on the triangle alpha1 + beta1 < 1.
    alpha1 = pm.Beta("alpha1", 1, 2)
    beta1 = pm.Uniform("beta1", 0, 1 - alpha1)
    variances = pytensor.scan(
        lambda shock, variance, beta1: shock + beta1 * variance,
        sequences=[alpha0 + alpha1 * (y[:-1] - mu) ** 2],
        outputs_info=[first],
        non_sequences=[beta1],
        return_updates=False,
    )
    pm.Normal("y", mu, pt.sqrt(pt.concatenate([[first], variances])), observed=y)


def squared_exponential(x):
    length, amplitude = pm.Gamma("rho", 25, 4), pm.HalfNormal("alpha", 2)
    return amplitude**2 * pm.gp.cov.ExpQuad(1, ls=length)(x[:, None].astype(float))


@example(posteriordb="gp_pois_regr-gp_pois_regr")
def gp_poisson():
    data = arrays("gp_pois_regr")
    factor = pt.linalg.cholesky(squared_exponential(data["x"]) + 1e-10 * np.eye(11))
    f = pm.Deterministic("f", factor @ pm.Normal("standard", shape=11))
    pm.Poisson("k", pt.exp(f), observed=data["k"])


@example(posteriordb="gp_pois_regr-gp_regr")
def gp_regression():
    data = arrays("gp_pois_regr")
    # There, sigma is the noise's variance.
    covariance = squared_exponential(data["x"]) + pm.HalfNormal("sigma", 1) * np.eye(11)
    pm.MvNormal("y", np.zeros(11), covariance, observed=data["y"])


@example(posteriordb="kilpisjarvi_mod-kilpisjarvi")
def kilpisjarvi():
    data = arrays("kilpisjarvi_mod")
    alpha = pm.Normal("alpha", data["pmualpha"], data["psalpha"])
    beta = pm.Normal("beta", data["pmubeta"], data["psbeta"])
    pm.Normal("y", alpha + beta * data["x"], pm.HalfFlat("sigma"), observed=data["y"])


@example(posteriordb="low_dim_gauss_mix-low_dim_gauss_mix")
def two_normals():
    mu = pm.Normal("mu", 0, 2, shape=2, transform=pm.distributions.transforms.ordered, initval=[-1, 1])
    sigma, theta = pm.HalfNormal("sigma", 2, shape=2), pm.Beta("theta", 5, 5)
    pm.NormalMixture("y", [theta, 1 - theta], mu, sigma, observed=arrays("low_dim_gauss_mix")["y"])


@example(posteriordb="mesquite-mesquite")
def mesquite():
    data = arrays("mesquite")
    names = ["diam1", "diam2", "canopy_height", "total_height", "density", "group"]
    design = np.column_stack([np.ones(data["N"]), *(data[name] for name in names)])
    pm.Normal("weight", design @ pm.Flat("beta", shape=7), pm.HalfFlat("sigma"), observed=data["weight"])


@example(posteriordb="sblrc-blr")
def correlated_predictors():
    data = arrays("sblrc")
    mean = data["X"] @ pm.Normal("beta", 0, 10, shape=5)
    pm.Normal("y", mean, pm.HalfNormal("sigma", 10), observed=data["y"])
