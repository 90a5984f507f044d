"""Censored, truncated, ordinal and categorical responses, on simulated data."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

from .registry import example


def simulated_assays():
    rng = np.random.default_rng(1)
    x = rng.normal(size=30)
    return pd.DataFrame({"x": x, "y": np.maximum(0.5 + x + 0.5 * rng.standard_t(4, 30), 0)})


@example(table=simulated_assays)
def censored_student_t(data):
    mean = pm.Normal("intercept") + pm.Normal("slope") * data["x"]
    latent = pm.StudentT.dist(pm.Gamma("nu", 4, 0.7), mu=mean, sigma=pm.HalfNormal("sigma"))
    pm.Censored("y", latent, lower=0, upper=None, observed=data["y"])


@example()
def censored_lifetimes():
    lives = np.minimum(3 * np.random.default_rng(2).weibull(1.5, 30), 4)
    latent = pm.Weibull.dist(pm.LogNormal("shape", 0, 0.5), pm.LogNormal("scale", 1, 0.5))
    pm.Censored("y", latent, lower=None, upper=4, observed=lives)


@example()
def truncated_normal():
    y = np.random.default_rng(3).normal(0.5, 1, 50)
    mean, sigma = pm.Normal("mean"), pm.LogNormal("sigma", 0, 0.3)
    pm.TruncatedNormal("y", mean, sigma, lower=-0.5, upper=2.5, observed=y[(y > -0.5) & (y < 2.5)])


@example()
def truncated_counts():
    counts = np.random.default_rng(4).poisson(2, 30)
    pm.Truncated("y", pm.Poisson.dist(pm.Gamma("mean", 2, 1)), lower=1, observed=counts[counts > 0])


def simulated_ratings():
    rng = np.random.default_rng(5)
    x = rng.normal(size=40)
    return pd.DataFrame({"x": x, "y": np.digitize(x + rng.logistic(size=40), [-1, 0.3, 1.5])})


def cut_points():
    ordered = pm.distributions.transforms.ordered
    return pm.Normal("cuts", [-1, 0, 1], 1, transform=ordered, initval=[-1, 0, 1])


@example(table=simulated_ratings)
def ordered_logit(data):
    pm.OrderedLogistic("y", pm.Normal("slope") * data["x"], cut_points(), compute_p=False, observed=data["y"])


@example()
def ordered_probit():
    data = simulated_ratings()[:15]
    pm.OrderedProbit("y", pm.Normal("slope") * data["x"].to_numpy(), cut_points(), observed=data["y"])


@example()
def softmax_choices():
    data = simulated_ratings()
    scores = data["x"].to_numpy()[:, None] * pm.Normal("slopes", shape=3)
    with_baseline = pt.concatenate([pt.zeros((40, 1)), scores], axis=1)
    pm.Categorical("y", pt.special.softmax(with_baseline, axis=1), observed=data["y"])
