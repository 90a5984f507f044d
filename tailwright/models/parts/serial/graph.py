"""A serial process as PyMC variables: integrated out where errors are normal or Student-t, and otherwise sampled."""

from collections.abc import Callable, Mapping
from typing import Any

import pymc as pm
import pytensor.tensor as pt

from tailwright.models.parts.kalman_op import log_likelihood
from tailwright.models.parts.predictors.graph import SerialParameters, add_covariance_factor, within
from tailwright.models.parts.priors import add_unitless_prior
from tailwright.models.parts.serial.paths import state_space
from tailwright.models.parts.serial.records import Process
from tailwright.models.parts.serial.recurrences import backward, earlier, forward, pivots
from tailwright.models.parts.serial.weight_graph import add_weights
from tailwright.models.parts.serial.weights import AS_GOOD_AS_NORMAL


def add_serial_parameters(process: Process, data: Mapping[str, Any]) -> SerialParameters:
    tau = add_unitless_prior("tau", process.tau_prior.family, data)
    if process.tau_prior.family == "Beta":
        tau = pt.exp(data["tau_range"][0] + tau * (data["tau_range"][1] - data["tau_range"][0]))
    # The data fix how far the process moves over a couple of gaps, so a longer tau goes with a larger SD.
    half_gap = pt.exp(data["tau_range"][0])
    stretch = 1 / pt.sqrt(-pt.expm1(-8 * half_gap / tau))
    factor = add_covariance_factor("serial", process.sd_priors, data, stretch)
    return SerialParameters(pm.Deterministic("tau", tau), factor, pt.tanh(half_gap / tau))


def add_filtered_process(
    process: Process, data: Mapping[str, Any], readings: Callable[[Any], tuple[Any, Any]], nu: Any
) -> None:
    """The whole likelihood. `readings` gives their errors and variances, from where each lies in any interval."""
    own = within(data, "serial_")
    p = {name: pm.modelcontext(None)[name] for name in ("tau", "serial_factor")}
    if nu is not None:
        limited = pt.minimum(nu, AS_GOOD_AS_NORMAL)
        p |= {
            "nu": nu,
            "weights": add_weights("weights", limited, limited, own["steps"].shape[0], own["steps"]),
        }
    p["depths"] = pm.Normal("depths", shape=own["censored"].shape)
    shares = pm.Uniform("shares", shape=own["ranged"].shape) if "ranged" in own else None
    pm.Potential("readings", log_likelihood(state_space(*readings(shares), p, own, process.width, pt)))


def add_explicit_process(
    process: Process, parameters: SerialParameters, data: Mapping[str, Any], residuals: Any, weights: Any
) -> Any:
    """Its value in each row. Like a group's effects, it is measured from its Gaussian conditional posterior.

    That takes each response apart, with these residuals of the rows as its readings. The prior is the exact one.
    """
    own, tau, factor = within(data, "serial_"), parameters.tau, parameters.factor
    decay = own["continues"] * pt.exp(own["steps"] * (-1 / tau))
    fresh, empty = 1 / (1 - decay**2), pt.zeros_like(own["steps"])
    sds = pt.stack([pt.sqrt(sum(entry**2 for entry in row)) for row in factor])
    sd = sds[0] if process.width == 1 else sds[own["response_of_state"]]

    # The precision of the standardised states is tridiagonal, and is factored as L D L'.
    diagonal = fresh + earlier(fresh[::-1] - 1)[::-1] + sd**2 * empty[own["state"]].inc(weights)
    pivot = pivots(-((decay * fresh) ** 2), diagonal)
    links = decay * fresh / earlier(pivot, 1.0)
    pulls = forward(links, sd * empty[own["state"]].inc(weights * residuals))
    scores = pm.Normal("process_scores", shape=own["steps"].shape)  # a stand-in, as the potential shows
    states = sd * backward(links, pulls / pivot + scores / pt.sqrt(pivot))

    shocks = ((states - decay * earlier(states)) * pt.sqrt(fresh)).reshape((process.width, -1))
    count, prior = own["steps"].shape[0] / process.width, pt.log(fresh / pivot).sum() / 2
    white: list[Any] = []
    for i, row in enumerate(factor):
        white.append(
            (shocks[i] - sum(entry * other for entry, other in zip(row, white, strict=False))) / row[i]
        )
        prior += count * pt.log(sds[i] / row[i]) - (white[i] ** 2).sum() / 2
    pm.Potential("process_prior", prior + (scores**2).sum() / 2)
    pm.Deterministic("process", states)
    return states[own["state"]]
