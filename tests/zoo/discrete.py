"""Discrete unknowns and missing values, on simulated data."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from .registry import example


@example()
def change_point():
    counts = np.random.default_rng(1).poisson(np.repeat([5, 2], 12))
    change, rates = pm.DiscreteUniform("change", 1, 23), pm.Gamma("rates", 3, 1, shape=2)
    pm.Poisson("y", pt.where(np.arange(24) < change, rates[0], rates[1]), observed=counts)


@example()
def variable_selection():
    rng = np.random.default_rng(2)
    design = rng.normal(size=(15, 2))
    y = rng.normal(design @ [0.5, 0], 1)
    slopes = pm.Bernoulli("included", 0.5, shape=2) * pm.Normal("slopes", 0, 0.7, shape=2)
    pm.Normal("y", design @ slopes, 1, observed=y)


@example()
def unknown_population():
    """It has no continuous unknown at all."""
    pm.Binomial("seen", pm.Poisson("population", 20), 0.3, observed=[5, 8, 6, 7])


@example()
def latent_classes():
    classes = pm.Categorical("classes", [0.3, 0.4, 0.3], shape=4)
    centres = pm.Normal("spacing", 1, 0.3) * np.array([-1, 0, 1])
    pm.Normal("y", centres[classes], 1, observed=[-1.2, 0.1, 0.9, 0.5])


@example()
def missing_outcomes():
    y = np.random.default_rng(3).normal(2, 1, 20)
    y[[2, 7, 11]] = np.nan
    pm.Normal("y", pm.Normal("mean", 0, 5), pm.HalfNormal("sigma", 2), observed=y)


@example()
def missing_predictors():
    rng = np.random.default_rng(4)
    x = rng.normal(size=20)
    y = rng.normal(0.8 * x, 0.5)
    x[[0, 9]] = np.nan
    filled = pm.Normal("x", pm.Normal("x_mean"), 1, observed=x)
    pm.Normal("y", pm.Normal("slope") * filled, pm.HalfNormal("sigma"), observed=y)


@example()
def missing_counts():
    counts = np.ma.masked_equal([3, 5, -1, 2, 4, 6, -1, 3], -1)
    pm.Poisson("y", pm.Gamma("mean", 2, 0.5), observed=counts)


@example()
def missing_parts_of_vectors():
    y = np.random.default_rng(5).normal(size=(8, 2))
    y[1, 0] = y[4, 1] = np.nan
    pm.MvNormal("y", pm.Normal("mean", shape=2), np.array([[1, 0.6], [0.6, 1]]), observed=y)
