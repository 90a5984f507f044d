"""Each reading given the earlier ones and the parameters alone.

A particle filter carries the error weights and censored values, which the Kalman filter cannot integrate out.
With normal errors and no censoring, one particle is exact.
"""

from collections.abc import Mapping
from math import exp, log, sqrt

import numpy as np

from tailwright.models.contract import Case
from tailwright.models.river import system
from tailwright.models.river.kalman import Array, Blocks, cdf, kernel, pdf, predict, truncate, update
from tailwright.models.river.weights import SCORES, weight_grid

TERM, BELOW, UP_TO, PREDICTION = range(4)
FROM_POSTERIOR = 0.6  # the share of a reading's weights that are proposed from their posterior
STRIDES = np.sqrt([2.0, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31]) % 1


def posterior_weights(scores: np.ndarray | None) -> np.ndarray | None:
    """From (draw, reading) scores, the share at each (reading, node). These reach an outlier's tiny weight."""
    if scores is None:
        return None
    nodes = np.searchsorted((SCORES[1:] + SCORES[:-1]) / 2, scores) + len(SCORES) * np.arange(scores.shape[1])
    counts = np.bincount(nodes.ravel(), minlength=len(SCORES) * scores.shape[1])
    return counts.reshape(-1, len(SCORES)) / len(scores)


def one_step_ahead(
    case: Case,
    draw: Mapping[str, np.ndarray],
    guide: np.ndarray | None,
    particles: int,
    rng: np.random.Generator,
    with_cdf: bool = False,
) -> np.ndarray:
    """Rows of log likelihood, P(Y < y), P(Y ≤ y) and prediction. `guide` comes from `posterior_weights`."""
    data = case.inputs
    state = system.make_system(draw, data, len(case.facts["series"]))
    weights, masses = weight_grid(draw.get("nu"), 2)
    proposal = masses[data["channel"] % 2]
    if guide is not None:
        proposal = (1 - FROM_POSTERIOR) * proposal + FROM_POSTERIOR * guide
    value, _, decay, loadings, correlation, _, channel, censor = state.arguments(data, None, None)
    mixture = state.sigma**2, weights, masses, proposal
    count = particles if case.latent else 1
    result = _run(
        value,
        *mixture,
        decay,
        loadings,
        correlation,
        channel,
        censor,
        state.block,
        data["same_time"],
        count,
        rng,
        with_cdf,
    )
    result[PREDICTION] += state.mean
    return result


@kernel
def _run(
    value: Array,
    variance: Array,
    weights: Array,
    masses: Array,
    proposal: Array,
    decay: Array,
    loadings: Array,
    correlation: Array,
    channel: Array,
    censor: Array,
    block: Blocks,
    same_time: Array,
    count: int,
    rng: np.random.Generator,
    with_cdf: bool,
) -> Array:
    size = len(block)
    means, excesses, gain = np.zeros((count, size)), np.zeros((count, size, size)), np.zeros(size)
    shares, result = np.full(count, 1 / count), np.empty((4, len(value)))
    for i in range(len(value)):
        # Not within an occasion: it may take a later replicate to show that this one is the outlier.
        if not same_time[i] and (shares**2).sum() * count > 1.5:
            parents = np.searchsorted(np.cumsum(shares)[:-1], (np.arange(count) + rng.random()) / count)
            means, excesses, shares = means[parents], excesses[parents], np.full(count, 1 / count)
        side, edges, place = channel[i] % 2, np.cumsum(proposal[i])[:-1], rng.random()
        before = after = below = centre = 0.0
        for p in range(count):
            place = (place + STRIDES[i % len(STRIDES)]) % 1  # evenly spread, and each one uniform
            node = np.searchsorted(edges, place)
            share = shares[p] * masses[side, node] / proposal[i, node]
            prediction, spread = predict(
                means[p], excesses[p], gain, decay, i, loadings, channel[i], correlation, block
            )
            spread += variance[i] / weights[side, node]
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
