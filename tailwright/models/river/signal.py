"""What a draw says about the latent series: at any time, and at each reading when that reading is left out."""

import numpy as np

from tailwright.fitting.case import Draws
from tailwright.models.parts import kalman
from tailwright.models.river.case import RiverCase
from tailwright.models.river.noise import weight_grid
from tailwright.models.river.occasions import nearest
from tailwright.models.river.system import each

UNINFORMATIVE = 1e3  # times the scale: the error of a reading that is there only to be predicted


def signal_at(
    case: RiverCase, draws: Draws, time: np.ndarray, channel: np.ndarray, design: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The (row, draw) mean and variance of the latent series, on the model's scale and with no sample effect.

    By default, the covariates are those of the sample that is nearest in time.
    """
    if design is None:
        design = np.zeros((len(time), case.design.shape[1]))
        for c in np.unique(channel):
            known = case.channel == c
            design[channel == c] = case.design[known][nearest(time[channel == c], case.time[known])]
    pairs = (case.time, time), (case.channel, channel), (case.design, design)
    merged = [np.concatenate([own[case.fitted], asked]) for own, asked in pairs]
    order, count = np.argsort(merged[0], kind="stable"), case.fitted.sum()
    readings = case.place(*(values[order] for values in merged))
    is_read, asked_at = order < count, np.argsort(order)[count:]
    row, exact = readings.channel.copy(), np.zeros(len(order), np.int8)
    value, noise = np.zeros(len(order)), np.full(len(order), (UNINFORMATIVE * case.scale) ** 2)
    results = []
    for draw in each(draws):
        read, system = kalman.completed(case.system(draw).state_space()), case.system(draw, readings)
        if "sample_sd" in draw:
            system.loadings[:, -1] = 0
        value[is_read], noise[is_read] = read.value, read.noise
        row[is_read] = len(system.loadings) + read.channel
        loadings = np.vstack([system.loadings, read.loadings])
        space = read._replace(value=value, noise=noise, channel=row, censor=exact)
        mean, variance = kalman.given_the_others(space._replace(decay=system.decay, loadings=loadings))
        results.append([(system.mean + mean)[asked_at], variance[asked_at]])
    means, variances = np.transpose(results, (1, 2, 0))
    return means, variances


def held_out(case: RiverCase, draws: Draws) -> np.ndarray:
    """The (draw, reading) log likelihood of each reading given the others, with its own weight integrated out."""
    readings, results = case.readings, []
    for draw in each(draws):
        system = case.system(draw)
        mean, variance = kalman.given_the_others(kalman.completed(system.state_space()))
        weights, masses = (grid[readings.channel % 2] for grid in weight_grid(draw.get("nu"), 2))
        variances = variance[:, None] + system.sigma[:, None] ** 2 / weights
        terms = _observe_each(readings.value - system.mean - mean, variances, readings.censor)
        top = terms.max(axis=1)
        results.append(top + np.log((masses * np.exp(terms - top[:, None])).sum(axis=1)))
    return np.array(results)


@kalman.kernel
def _observe_each(error: np.ndarray, variances: np.ndarray, censor: np.ndarray) -> np.ndarray:
    terms = np.empty_like(variances)
    for i, node in np.ndindex(variances.shape):
        terms[i, node] = kalman.observe(error[i], variances[i, node], censor[i], 0.0)[0]
    return terms
