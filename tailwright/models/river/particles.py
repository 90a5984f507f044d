"""Each reading given the earlier ones and the parameters alone.

A particle filter carries the error weights and censored values, which the Kalman filter cannot integrate out.
With normal errors and no censoring, one particle is exact.
"""

from math import exp, log, sqrt
from typing import Any

import numpy as np

from tailwright.fitting.case import Draws
from tailwright.models.parts.kalman import Array, StateSpace, cdf, kernel, observe, predict, update
from tailwright.models.river.case import RiverCase
from tailwright.models.river.noise import SCORES, sample_nu, weight_grid
from tailwright.models.river.occasions import nearest

TERM, BELOW, UP_TO, PREDICTION = range(4)
FROM_POSTERIOR = 0.6  # the share of a reading's weights that are proposed from their posterior


def guides(latent: Draws) -> dict[str, np.ndarray]:
    """From (draw, item) scores, the share at each (item, node). Proposals from these reach an outlier's tiny weight."""
    shares = {}
    for name in latent.keys() - {"depths"}:
        draws, items = latent[name].shape
        nodes = nearest(latent[name], SCORES) + len(SCORES) * np.arange(items)
        counts = np.bincount(nodes.ravel(), minlength=len(SCORES) * items)
        shares[name] = counts.reshape(items, len(SCORES)) / draws
    return shares


def _mixture(nu: Any, which: np.ndarray, guide: np.ndarray | None) -> tuple[Array, Array, Array]:
    """For each (item, node): the weight, the proposal's running total, and the prior over the proposal."""
    weights, masses = (grid[which] for grid in weight_grid(nu, 2))
    proposal = masses if guide is None else (1 - FROM_POSTERIOR) * masses + FROM_POSTERIOR * guide
    return weights, np.cumsum(proposal, axis=1), masses / np.maximum(proposal, 1e-300)


def one_step_ahead(
    case: RiverCase,
    draw: Draws,
    guide: Draws,
    particles: int,
    rng: np.random.Generator,
    with_cdf: bool = False,
) -> np.ndarray:
    """Rows of log likelihood, P(Y < y), P(Y ≤ y) and prediction. `guide` comes from `guides`."""
    data = case.readings
    system = case.system({name: value for name, value in draw.items() if name not in case.latent})
    errors = _mixture(draw.get("nu"), data.channel % 2, guide.get("weights"))
    samples = _mixture(sample_nu(draw), 0 * data.sample_channel, guide.get("sample_weights"))
    count = particles if case.latent else 1
    result = _run(system.state_space(), data.sample, data.same_time, errors, samples, count, rng, with_cdf)
    result[PREDICTION] += system.mean
    return result


@kernel
def _nodes(totals: Array, count: int, rng: np.random.Generator) -> Array:
    """A node for each particle: one from each equal slice of the proposal, in random order."""
    nodes, offset, node = np.empty(count, np.int64), rng.random(), 0
    for p in range(count):
        while node < len(totals) - 1 and totals[node] * count < p + offset:
            node += 1
        other = int(rng.random() * (p + 1))
        nodes[p] = nodes[other]
        nodes[other] = node
    return nodes


@kernel
def _run(
    space: StateSpace,
    sample: Array,
    same_time: Array,
    errors: tuple[Array, Array, Array],
    samples: tuple[Array, Array, Array],
    count: int,
    rng: np.random.Generator,
    with_cdf: bool,
) -> Array:
    value, variance, decay, loadings, correlation, _, channel, censor, block = space
    size = len(block)
    own = np.empty((count, size))  # loadings, which differ by the weight of the sample in hand
    means, excesses, gain = np.zeros((count, size)), np.zeros((count, size, size)), np.zeros(size)
    shares, result = np.full(count, 1 / count), np.empty((4, len(value)))
    for i in range(len(value)):
        # Not within an occasion: it may take a later replicate to show that this one is the outlier.
        if not same_time[i] and (shares**2).sum() * count > 1.5:
            parents = np.searchsorted(np.cumsum(shares)[:-1], (np.arange(count) + rng.random()) / count)
            means, excesses, shares = means[parents], excesses[parents], np.full(count, 1 / count)
        if not i or sample[i] != sample[i - 1]:
            for p, node in enumerate(_nodes(samples[1][sample[i]], count, rng)):
                for j in range(size):
                    own[p, j] = loadings[channel[i], j]
                own[p, -1] /= sqrt(samples[0][sample[i], node])
                shares[p] *= samples[2][sample[i], node]
        before = after = below = centre = 0.0
        for p, node in enumerate(_nodes(errors[1][i], count, rng)):
            share = shares[p] * errors[2][i, node]
            prediction, spread = predict(means[p], excesses[p], gain, decay, i, own, p, correlation, block)
            spread += variance[i] / errors[0][i, node]
            before, centre = before + share, centre + share * prediction
            if with_cdf:
                below += share * cdf((value[i] - prediction) / sqrt(spread))
            depth = rng.standard_normal() if censor[i] else 0.0
            term, error = observe(value[i] - prediction, spread, censor[i], depth)[:2]
            shares[p] = share * exp(term) + 1e-300
            after += shares[p]
            update(means[p], excesses[p], gain, error, spread, block)
        shares /= after
        result[TERM, i], result[PREDICTION, i] = log(after), centre / before
        result[BELOW, i] = 0.0 if censor[i] < 0 else below / before
        result[UP_TO, i] = 1.0 if censor[i] > 0 else below / before
    return result
