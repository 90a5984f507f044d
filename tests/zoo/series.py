"""Time series, scans and differential equations, on simulated data."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
from scipy import signal

from .registry import example


def simulated_series(seed, coefficients, length=40):
    noise = np.random.default_rng(seed).normal(0, 0.5, length)
    return signal.lfilter([1], [1, *-np.array(coefficients)], noise)


@example()
def local_level():
    level = pm.GaussianRandomWalk("level", sigma=0.4, init_dist=pm.Normal.dist(0, 2), steps=11)
    pm.Normal("y", level, pm.LogNormal("noise", -0.7, 0.2), observed=simulated_series(1, [1], 12))


@example()
def observed_autoregression():
    rho, sigma = pm.Normal("rho", 0, 0.5, shape=2), pm.HalfNormal("sigma")
    start = pm.Normal.dist(0, 1, shape=2)
    pm.AR("y", rho, sigma, init_dist=start, observed=simulated_series(2, [0.5, 0.2]))


def simulated_impulses():
    rng = np.random.default_rng(3)
    impulse = rng.normal(size=30)
    response = signal.lfilter([1], [1, -0.6, 0, 0.2], impulse) + rng.normal(0, 0.3, 30)
    return pd.DataFrame({"impulse": impulse, "y": response})


@example(table=simulated_impulses)
def scan_with_taps(data):
    weights = pm.Normal("weights", 0, 0.3, shape=2)
    response = pytensor.scan(
        lambda impulse, third, last, weights: impulse + weights[0] * last + weights[1] * third,
        sequences=[data["impulse"]],
        outputs_info=[{"initial": pt.zeros(3), "taps": [-3, -1]}],
        non_sequences=[weights],
        return_updates=False,
    )
    pm.Normal("y", response, pm.HalfNormal("sigma"), observed=data["y"])


@example()
def hidden_markov():
    rng = np.random.default_rng(4)
    y = rng.normal(np.repeat([-1.5, 1.5, -1.5, 1.5], 8), 0.7)
    means, stay = pm.Normal("means", [-1, 1], 0.5), pm.Beta("stay", 4, 2)
    log_moves = pt.log(pt.stack([[stay, 1 - stay], [1 - stay, stay]]))
    forward = pytensor.scan(
        lambda emission, last, log_moves: emission + pt.logsumexp(last[:, None] + log_moves, axis=0),
        sequences=[pm.logp(pm.Normal.dist(means, 0.7), y[:, None])],
        outputs_info=[pt.log(pt.full(2, np.float64(0.5)))],
        non_sequences=[log_moves],
        return_updates=False,
    )
    pm.Potential("likelihood", pt.logsumexp(forward[-1]))


@example()
def logistic_ode_by_midpoints():
    times = np.arange(1, 13) * 0.5
    y = 2 / (1 + 19 * np.exp(-times)) * np.random.default_rng(5).lognormal(0, 0.1, 12)
    rate, capacity = pm.LogNormal("rate", 0, 0.3), pm.LogNormal("capacity", 0.5, 0.3)

    def advance(size, rate, capacity):
        halfway = size + 0.25 * rate * size * (1 - size / capacity)
        return size + 0.5 * rate * halfway * (1 - halfway / capacity)

    start = pt.as_tensor(np.float64(0.1))
    path = pytensor.scan(advance, None, [start], [rate, capacity], n_steps=12, return_updates=False)
    pm.LogNormal("y", pt.log(path), pm.HalfNormal("sigma", 0.3), observed=y)


def decay(amount, time, parameters):
    return -parameters[0] * amount[0]


@example(reference_draws=1000)
def decay_ode_by_scipy():
    times = np.arange(1, 7) * 0.25
    y = np.random.default_rng(6).normal(np.exp(-0.8 * times), 0.05)
    solve = pm.ode.DifferentialEquation(decay, times, n_states=1, n_theta=1)
    path = solve(y0=[1.0], theta=[pm.Beta("rate", 2, 2)])
    pm.Normal("y", path[:, 0], 0.05, observed=y)
