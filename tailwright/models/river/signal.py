"""What a draw says about the latent series: at any time, and at each reading when that reading is left out."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from tailwright.fitting.case import Draws
from tailwright.fitting.case import UntypedCase as Case
from tailwright.models.parts import kalman
from tailwright.models.river import system
from tailwright.models.river.cases import layout
from tailwright.models.river.weights import weight_grid

if TYPE_CHECKING:
    from tailwright.models.river.model import River

UNINFORMATIVE = 1e3  # times the scale: the error of a reading that is there only to be predicted


def each(draws: Draws) -> Iterator[dict[str, np.ndarray]]:
    for number in range(len(draws["alpha"])):
        yield {name: values[number].astype(float) for name, values in draws.items()}


def _completed(case: Case, draw: Mapping[str, np.ndarray]) -> tuple[system.System, np.ndarray, np.ndarray]:
    """The system, each reading's departure from its mean with censored ones filled in, and its error variance."""
    state = system.make_system(draw, case.inputs, len(case.facts["series"]))
    noise = system.noise(draw, case.inputs, state.sigma)
    _, tape = kalman.forward(
        *state.arguments(case.inputs, noise, draw.get("depths", np.zeros(0))), state.block
    )
    return state, tape[:, kalman.PREDICTION] + tape[:, kalman.ERROR], noise


def _given_the_others(
    state: system.System, loadings: np.ndarray, channel: np.ndarray, value: np.ndarray, noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of each reading's signal. The gradient holds them, so no smoother is needed."""
    moving, exact = (state.decay, loadings, state.correlation), np.zeros(len(value), np.int8)
    _, tape = kalman.forward(value, noise, *moving, np.zeros(0), channel, exact, state.block)
    by_value, by_noise, *_ = kalman.backward(tape, *moving, channel, exact, state.block)
    variance = 1 / (by_value**2 - 2 * by_noise)
    return value + by_value * variance, np.maximum(variance - noise, 0)


def signal_at(
    model: River, case: Case, draws: Draws, time: np.ndarray, channel: np.ndarray, design: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The (row, draw) mean and variance of the latent series, on the model's scale and with no sample effect."""
    fitted, series = case.observed["fitted"], len(case.facts["series"])
    asked = {"time": time, "channel": channel, "design": design}
    merged = {name: np.concatenate([case.observed[name][fitted], more]) for name, more in asked.items()}
    order = np.argsort(merged["time"], kind="stable")
    data = layout(model, case.facts, *(values[order] for values in merged.values()))
    is_asked = order >= fitted.sum()
    row = data["channel"].copy()
    place = np.argsort(order)[fitted.sum() :]
    value, noise = np.zeros(len(order)), np.full(len(order), (UNINFORMATIVE * case.facts["scale"]) ** 2)
    results = []
    for draw in each(draws):
        read, value[~is_asked], noise[~is_asked] = _completed(case, draw)
        state = system.make_system(draw, data, series)
        own, rows = read.read_by(case.inputs)
        loadings, row[~is_asked] = np.vstack([state.loadings, own]), 2 * series + rows
        if "sample_sd" in draw:
            loadings[: 2 * series, -1] = 0
        mean, variance = _given_the_others(state, loadings, row, value, noise)
        results.append([(state.mean + mean)[place], variance[place]])
    means, variances = np.transpose(results, (1, 2, 0))
    return means, variances


def held_out(case: Case, draws: Draws) -> np.ndarray:
    """The (draw, reading) log likelihood of each reading given the others, with its own weight integrated out."""
    data, results = case.inputs, []
    side, censored = data["channel"] % 2, data["censor"] != 0
    for draw in each(draws):
        state, value, noise = _completed(case, draw)
        mean, variance = _given_the_others(state, *state.read_by(data), value, noise)
        weights, masses = (grid[side] for grid in weight_grid(draw.get("nu"), 2))
        spread = np.sqrt(variance[:, None] + state.sigma[:, None] ** 2 / weights)
        z = (data["value"] - state.mean - mean)[:, None] / spread
        terms = -0.5 * z**2 - np.log(spread) - kalman.LOG_ROOT_2PI
        terms[censored] = special.log_ndtr(-data["censor"][censored, None] * z[censored])
        top = terms.max(axis=1)
        results.append(top + np.log((masses * np.exp(terms - top[:, None])).sum(axis=1)))
    return np.array(results)
