"""Each reading given the earlier ones and the parameters alone.

A particle filter carries the error weights and censored values, which the Kalman filter cannot integrate out.
With normal errors and no censoring, one particle is exact.
"""

from collections.abc import Mapping
from math import exp, log, sqrt

import numpy as np

from tailwright.fitting.case import UntypedCase as Case
from tailwright.models.parts.kalman import Array, Blocks, cdf, kernel, pdf, predict, truncate, update
from tailwright.models.river import system
from tailwright.models.river.occasions import nearest
from tailwright.models.river.weights import SCORES, weight_grid

TERM, BELOW, UP_TO, PREDICTION = range(4)
FROM_POSTERIOR = 0.6  # the share of a reading's weights that are proposed from their posterior


def guides(latent: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """From (draw, item) scores, the share at each (item, node). Proposals from these reach an outlier's tiny weight."""
    shares = {}
    for name in latent.keys() - {"depths"}:
        draws, items = latent[name].shape
        nodes = nearest(latent[name], SCORES) + len(SCORES) * np.arange(items)
        shares[name] = (
            np.bincount(nodes.ravel(), minlength=len(SCORES) * items).reshape(items, len(SCORES)) / draws
        )
    return shares


def _mixture(
    nu: np.ndarray | None, which: np.ndarray, guide: np.ndarray | None
) -> tuple[Array, Array, Array]:
    """For each (item, node): the weight, the proposal's running total, and the prior over the proposal."""
    weights, masses = (grid[which] for grid in weight_grid(nu, 2))
    proposal = masses if guide is None else (1 - FROM_POSTERIOR) * masses + FROM_POSTERIOR * guide
    return weights, np.cumsum(proposal, axis=1), masses / np.maximum(proposal, 1e-300)


def one_step_ahead(
    case: Case,
    draw: Mapping[str, np.ndarray],
    guide: Mapping[str, np.ndarray],
    particles: int,
    rng: np.random.Generator,
    with_cdf: bool = False,
) -> np.ndarray:
    """Rows of log likelihood, P(Y < y), P(Y ≤ y) and prediction. `guide` comes from `guides`."""
    data = case.inputs
    state = system.make_system(draw, data, len(case.facts["series"]))
    errors = _mixture(draw.get("nu"), data["channel"] % 2, guide.get("weights"))
    samples = _mixture(system.sample_nu(draw), 0 * data["sample_channel"], guide.get("sample_weights"))
    readings = (
        data["value"] - state.mean,
        state.sigma**2,
        data["channel"],
        data["censor"],
        data["sample"],
        data["same_time"],
    )
    moving = state.decay, state.loadings, state.correlation, state.block
    result = _run(*readings, errors, samples, *moving, particles if case.latent else 1, rng, with_cdf)
    result[PREDICTION] += state.mean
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
    value: Array,
    variance: Array,
    channel: Array,
    censor: Array,
    sample: Array,
    same_time: Array,
    errors: tuple[Array, Array, Array],
    samples: tuple[Array, Array, Array],
    decay: Array,
    loadings: Array,
    correlation: Array,
    block: Blocks,
    count: int,
    rng: np.random.Generator,
    with_cdf: bool,
) -> Array:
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
            scale, error = sqrt(spread), value[i] - prediction
            before, centre = before + share, centre + share * prediction
            if with_cdf:
                below += share * cdf(error / scale)
            if censor[i]:
                term, q, _, _, _ = truncate(-censor[i] * error / scale, rng.standard_normal())
                shares[p], error = share * exp(term), -censor[i] * q * scale
            else:
                shares[p] = share * pdf(error / scale) / scale
            shares[p] += 1e-300
            after += shares[p]
            update(means[p], excesses[p], gain, error, spread, block)
        shares /= after
        result[TERM, i], result[PREDICTION, i] = log(after), centre / before
        result[BELOW, i] = 0.0 if censor[i] < 0 else below / before
        result[UP_TO, i] = 1.0 if censor[i] > 0 else below / before
    return result
