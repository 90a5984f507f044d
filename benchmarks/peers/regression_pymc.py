"""A serial Student-t regression written by hand in PyMC, with explicit latent states.

It takes its rows, design matrix and priors from a prepared case, so that it is the same model. It allows a constant
sigma for each response, and one grouping with an intercept for each.
"""

import time

import arviz as az
import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt


def from_prior(name, prior):
    return getattr(pm, prior.family)(name, **dict(prior.parameters))


def covariance_factor(name, sd_names, priors):
    """For one or two responses. With two, LKJ(2) makes (1 + r) / 2 a Beta(2, 2)."""
    sds = [from_prior(*pair) for pair in zip(sd_names, priors, strict=True)]
    if len(sds) == 1:
        return sds[0][None, None]
    r = 2 * pm.Beta(f"{name}_share", 2, 2) - 1
    return pt.stack([pt.stack([sds[0], 0]), pt.stack([sds[1] * r, sds[1] * pt.sqrt(1 - r**2)])])


def states(process, tau, factor, centred):
    steps, continues = process.steps()
    decay, shape = continues * pt.exp(-steps / tau), (len(steps), process.width)
    if centred:
        u = pm.Flat("u", shape=shape)
        shocks = (u - decay[:, None] * pt.roll(u, 1, axis=0)) / pt.sqrt(1 - decay**2)[:, None]
        white = shocks @ pt.linalg.inv(factor).T
        volume = (
            process.width * pt.log1p(-(decay**2)).sum() / 2 + len(steps) * pt.log(pt.diagonal(factor)).sum()
        )
        pm.Potential("u_prior", -(white**2).sum() / 2 - volume)
        return u
    # Each state is the sum of its series' earlier shocks, decayed.
    later, earlier = np.nonzero(np.tril(process.series[:, None] == process.series))
    shocks = pt.sqrt(1 - decay**2)[:, None] * (pm.Normal("z", shape=shape) @ factor.T)
    weights = pt.exp((process.time[earlier] - process.time[later]) / tau)
    return pt.zeros(shape)[later].inc(weights[:, None] * shocks[earlier])


def build(model, case, centred):
    location, process, y = case.predictors["location"], case.process, case.responses
    with pm.Model() as graph:
        b = pt.stack([from_prior(f"b{i}", prior) for i, prior in enumerate(location.priors)])
        for i, name in enumerate(location.names):
            if not location.is_intercept(name):
                pm.Deterministic(name, b[i])
        eta = case.inputs["location_matrix"] @ b
        for own in location.groupings:
            factor = covariance_factor(
                "group", [f"sd({name} | {own.factor})" for name in own.names], own.sd_priors
            )
            effects = pm.Normal("effects", shape=(len(own.labels), len(own.names))) @ factor.T
            eta += effects[case.inputs[f"{own.stem}_index"], y.which]
        shortest, longest = process.tau_range
        tau = pm.Deterministic(
            "tau", shortest * (longest / shortest) ** from_prior("place", process.tau_prior)
        )
        factor = covariance_factor("serial", process.sd_names, process.sd_priors)
        eta += states(process, tau, factor, centred)[process.occasion, y.which]
        sigmas = [
            pm.LogNormal(name.replace("serial_sd", "sigma"), **dict(prior.parameters))
            for name, prior in zip(process.sd_names, case.predictors["sigma"].priors, strict=True)
        ]
        least, prior = model.shapes["nu"]
        nu, sigma = pm.Deterministic("nu", least + from_prior("excess", prior)), pt.stack(sigmas)[y.which]
        seen, side = y.is_measured, np.where(np.isinf(y.low), 1, -1)
        pm.StudentT("measured", nu=nu, mu=eta[seen], sigma=sigma[seen], observed=y.low[seen])
        pm.Potential(
            "censored", pm.logcdf(pm.StudentT.dist(nu), (side * (case.y - eta) / sigma)[~seen]).sum()
        )
    return graph


def run(model, case, quantities, centred, draws, target_accept=0.9, seed=1):
    """The (chain, draw) values of those of the `quantities` that it has, the CPU seconds and the divergences."""
    compiled = nutpie.compile_pymc_model(build(model, case, centred))
    start = time.process_time()
    options = {"chains": 4, "tune": 600, "target_accept": target_accept, "progress_bar": False}
    trace = nutpie.sample(compiled, draws=draws, seed=seed, **options)
    seconds = time.process_time() - start
    values = {name: trace["posterior"][name].to_numpy() for name in quantities if name in trace["posterior"]}
    return values, seconds, int(trace["sample_stats"]["diverging"].sum())


def smallest_ess(values):
    return min(float(az.ess(own)) for own in values.values())
