"""Regressions with groups, several responses and hand-written likelihoods, on simulated data."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from scipy import special

from .registry import example


def simulated_plots():
    rng = np.random.default_rng(1)
    plot, x, trials = np.arange(36) % 6, rng.normal(size=36), rng.integers(5, 15, 36)
    predictor = rng.normal(0, 0.6, 6)[plot] + 0.5 * x
    share = special.expit(predictor)
    return pd.DataFrame(
        {
            "plot": np.array(list("abcdef"))[plot],
            "x": x,
            "trials": trials,
            "hits": rng.binomial(trials, share),
            "count": rng.poisson(rng.gamma(4, np.exp(1 + predictor) / 4)),
            "cover": rng.beta(12 * share, 12 * (1 - share)),
            "height": rng.normal(predictor, 0.5),
        }
    )


def line(data):
    return pm.Normal("intercept") + pm.Normal("slope") * data["x"]


@example(table=simulated_plots)
def binomial_trials(data):
    pm.Binomial("hits", data["trials"], logit_p=line(data), observed=data["hits"])


@example(table=simulated_plots, groups=("plot",))
def grouped_counts(data):
    effect = pm.LogNormal("spread", -0.7, 0.4) * pm.Normal("effect", dims="plot")
    mean = pt.exp(line(data) + effect[data["plot"]])
    pm.NegativeBinomial("count", mu=mean, alpha=pm.Gamma("alpha", 4, 1), observed=data["count"])


@example(table=simulated_plots)
def beta_regression(data):
    precision = pm.LogNormal("precision", 2, 1)
    pm.Beta("cover", mu=pt.sigmoid(line(data)), nu=precision, observed=data["cover"])


@example(table=simulated_plots)
def two_responses(data):
    predictor = line(data)
    pm.Normal("height", predictor, pm.HalfNormal("sigma"), observed=data["height"])
    pm.Poisson("count", pt.exp(1 + predictor), observed=data["count"])


@example()
def observed_predictor():
    """One observed variable has no unknown parent, and is the parent of another."""
    data = simulated_plots()
    x = pm.Normal("x", 0, 1, observed=data["x"])
    pm.Normal("height", pm.Normal("slope") * x, pm.HalfNormal("sigma"), observed=data["height"])


@example()
def hand_written_density():
    def logp(value, centre, scale):
        return -pt.log(pt.cosh((value - centre) / scale)) - pt.log(np.pi * scale)

    centre, scale = pm.Normal("centre"), pm.LogNormal("scale", 0, 0.5)
    pm.CustomDist("height", centre, scale, logp=logp, observed=simulated_plots()["height"])


@example()
def derived_density():
    def shifted(shift, sigma, size):
        return shift + pt.exp(pm.Normal.dist(0, sigma, size=size))

    times = 0.5 + np.random.default_rng(2).lognormal(0, 0.4, 25)
    shift, sigma = pm.Uniform("shift", 0, 0.7), pm.LogNormal("sigma", -1, 0.5)
    pm.CustomDist("y", shift, sigma, dist=shifted, observed=times)


@example()
def one_observation():
    top = pm.Gamma("top", 4, 1)
    rate = pm.Uniform("rate", 0, top)
    pm.Deterministic("constant", pt.as_tensor([1.0, 2.0]))
    pm.Poisson("y", rate, observed=2)


@example()
def no_observations():
    pm.Triangular("x", 0, 2, c=pm.Kumaraswamy("peak", 2, 3))
    pm.SkewNormal("skewed", alpha=2)
