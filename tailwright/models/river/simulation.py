"""New results on the same occasions, from draws of the parameters."""

from typing import TYPE_CHECKING

import numpy as np

from tailwright.fitting.case import Draws
from tailwright.fitting.case import UntypedCase as Case
from tailwright.models.parts.kalman import kernel
from tailwright.models.river import system
from tailwright.models.river.cases import assemble, layout
from tailwright.models.river.occasions import nearest
from tailwright.models.river.signal import each

if TYPE_CHECKING:
    from tailwright.models.river.model import River


@kernel
def _wander(decay: np.ndarray, shocks: np.ndarray) -> np.ndarray:
    for i in range(1, len(shocks)):
        for j in range(shocks.shape[1]):
            shocks[i, j] = decay[j, i] * shocks[i - 1, j] + np.sqrt(1 - decay[j, i] ** 2) * shocks[i, j]
    return shocks


def errors(
    draws: Draws, channel: np.ndarray, rng: np.random.Generator, of_samples: bool = False
) -> np.ndarray:
    """(row, draw) errors of results or, for new samples, their effects."""
    scale = draws["sample_sd" if of_samples else "sigma"].T[channel]
    if "nu" not in draws:
        return scale * rng.normal(size=scale.shape)
    return scale * rng.standard_t(system.SAMPLE_NU if of_samples else draws["nu"].T[channel % 2], scale.shape)


def simulate(
    model: River, case: Case, draws: Draws, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """(reading, draw) results and their censoring. A reading takes the limits of the nearest censored ones."""
    time, channel = case.observed["time"], case.observed["channel"]
    data, signals = layout(model, case.facts, time, channel, case.observed["design"]), []
    for draw in each({name: values for name, values in draws.items() if name not in case.latent}):
        state = system.make_system(draw, data, len(case.facts["series"]))
        shocks = rng.normal(size=(len(time), len(state.block))) @ np.linalg.cholesky(state.correlation).T
        paths = _wander(state.decay[list(state.block)], shocks)
        if "sample_weights" in case.latent:
            weights = rng.chisquare(system.SAMPLE_NU, len(data["sample_channel"])) / system.SAMPLE_NU
            paths[:, -1] /= np.sqrt(weights)[data["sample"]]
        signals.append(state.mean + (paths * state.loadings[channel]).sum(axis=1))
    values = np.transpose(signals) + errors(draws, channel, rng)
    results = model.from_scale(np.clip(values, -300, 300) if model.log else values)
    lowest, highest = (_limits(case, way)[:, None] for way in (-1, 1))
    return np.clip(results, lowest, highest), (results >= highest).astype(np.int8) - (results <= lowest)


def _limits(case: Case, way: int) -> np.ndarray:
    time, channel, result = (case.observed[name] for name in ("time", "channel", "result"))
    limits = np.full(len(time), way * np.inf)
    for own in (channel == c for c in np.unique(channel)):
        if (known := own & (case.observed["censor"] == way)).any():
            limits[own] = result[known][nearest(time[own], time[known])]
    return limits


def replicate(model: River, case: Case, draw: Draws, rng: np.random.Generator) -> Case:
    results, censor = simulate(model, case, draw, rng)
    return assemble(model, case.observed | {"result": results[:, 0], "censor": censor[:, 0]}, case.facts)
