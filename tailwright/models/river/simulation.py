"""New results on the same occasions, from draws of the parameters."""

from typing import TYPE_CHECKING

import numpy as np

from tailwright.fitting.case import Draws
from tailwright.models.parts.kalman import kernel
from tailwright.models.river.case import RiverCase
from tailwright.models.river.noise import SAMPLE_NU, new_errors
from tailwright.models.river.occasions import nearest
from tailwright.models.river.system import each

if TYPE_CHECKING:
    from tailwright.models.river.model import River


@kernel
def _wander(decay: np.ndarray, shocks: np.ndarray) -> np.ndarray:
    for i in range(1, len(shocks)):
        for j in range(shocks.shape[1]):
            shocks[i, j] = decay[j, i] * shocks[i - 1, j] + np.sqrt(1 - decay[j, i] ** 2) * shocks[i, j]
    return shocks


def simulate(
    model: River, case: RiverCase, draws: Draws, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """(reading, draw) results and their censoring. A measured reading takes the nearest censored ones' limits."""
    time, channel = case.time, case.channel
    data, signals = case.place(time, channel, case.design), []
    for draw in each({name: values for name, values in draws.items() if name not in case.latent}):
        state = case.system(draw, data)
        shocks = rng.normal(size=(len(time), len(state.block))) @ np.linalg.cholesky(state.correlation).T
        paths = _wander(state.decay[list(state.block)], shocks)
        if "sample_weights" in case.latent:
            weights = rng.chisquare(SAMPLE_NU, len(data.sample_channel)) / SAMPLE_NU
            paths[:, -1] /= np.sqrt(weights)[data.sample]
        signals.append(state.mean + (paths * state.loadings[channel]).sum(axis=1))
    values = np.transpose(signals) + new_errors(draws, channel, rng)
    results = model.from_scale(np.clip(values, -300, 300) if model.log else values)
    lowest, highest = (_limits(case, way)[:, None] for way in (-1, 1))
    return np.clip(results, lowest, highest), (results >= highest).astype(np.int8) - (results <= lowest)


def _limits(case: RiverCase, way: int) -> np.ndarray:
    limits = np.full(len(case.time), way * np.inf)
    for own in (case.channel == c for c in np.unique(case.channel)):
        if (known := own & (case.censor == way)).any():
            limits[own] = case.result[known][nearest(case.time[own], case.time[known])]
    return np.where(case.censor == way, case.result, limits)
