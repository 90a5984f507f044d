"""The state-space system that a draw of the parameters sets up.

`xp` is `pytensor.tensor` when the graph is built, and NumPy when a draw is examined afterwards.
The states are each series' level, then each one's removal, and last the effect of the sample in hand.
"""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tailwright.fitting.case import Draws
from tailwright.models.parts.serial.weights import log_weights
from tailwright.models.river.noise import SAMPLE_NU

if TYPE_CHECKING:
    from tailwright.models.parts.kalman import StateSpace


class Readings(NamedTuple):
    """The graph's data on the readings, as tensors or arrays. A sample is a side's readings on one occasion."""

    channel: Any
    outflow: Any  # 0 or 1
    design: Any
    steps: Any  # the time since the reading before
    same_time: Any  # as the reading before, 0 or 1
    same_sample: Any
    sample: Any
    sample_channel: Any  # of each sample
    value: Any = None  # on the model's scale
    censor: Any = None

    @classmethod
    def of(cls, data: Mapping[str, Any]) -> Readings:
        return cls._make(data[name] for name in cls._fields)

    def by_side(self, pair: Any) -> Any:
        return pair[0] + self.outflow * (pair[1] - pair[0])


class System(NamedTuple):
    draw: Mapping[str, Any]
    readings: Readings
    mean: Any  # of each reading
    sigma: Any  # of each reading's error
    decay: Any  # process, reading
    loadings: Any  # channel, state
    correlation: Any  # state, state
    block: tuple[int, ...]  # each state's process

    def state_space(self, xp: Any = np) -> StateSpace:
        """Given the draw's weights, which make every error and sample effect normal."""
        from tailwright.models.parts.kalman import StateSpace

        p, data = self.draw, self.readings
        noise, loadings, row = self.sigma**2, self.loadings, data.channel
        if "weights" in p:
            noise = noise / xp.exp(log_weights(p["weights"], data.by_side(p["nu"]), xp))
        if "sample_weights" in p:  # then each sample has its own row of loadings
            stretch = xp.exp(-log_weights(p["sample_weights"], SAMPLE_NU, xp) / 2)
            last = np.eye(len(self.block))[-1]
            loadings, row = loadings[data.sample_channel] * (1 - last + last * stretch[:, None]), data.sample
        value, depths = data.value - self.mean, p.get("depths", np.zeros(0))
        return StateSpace(
            value, noise, self.decay, loadings, self.correlation, depths, row, data.censor, self.block
        )


def each(draws: Draws) -> Iterator[dict[str, np.ndarray]]:
    for number in range(len(draws["alpha"])):
        yield {name: values[number].astype(float) for name, values in draws.items()}


def make_system(p: Mapping[str, Any], data: Readings, series: int, xp: Any = np) -> System:
    out, of_series = np.tile([0.0, 1.0], series), np.repeat(np.arange(series), 2)

    def by_channel(name: str) -> Any:
        return p[name][of_series]

    mean = (by_channel("inflow_mean") + out * by_channel("alpha"))[data.channel]
    if "effect" in p:
        effects = p["effect"][0] if series == 1 else p["effect"][data.channel // 2]
        mean = mean + (data.design * effects).sum(axis=1)
    # For each process: its decay, and each channel's loading and the state that it loads on.
    following = 1 + out * (by_channel("slope") - 1) if "slope" in p else np.ones(2 * series)
    processes = [(_decay(p, "level", data, xp), following * by_channel("level_sd"), of_series)]
    if "removal_sd" in p:
        processes.append((_decay(p, "removal", data, xp), out * by_channel("removal_sd"), series + of_series))
    block = [process for process in range(len(processes)) for _ in range(series)]
    if "sample_sd" in p:
        processes.append((data.same_sample, p["sample_sd"], np.full(2 * series, len(block))))
        block.append(len(processes) - 1)
    # Sums of masked terms compile much faster than joins do.
    correlation, rows = np.eye(len(block)), np.eye(len(processes))[:, :, None]
    decay = sum(row * own[None] for row, (own, _, _) in zip(rows, processes, strict=True))
    loadings = sum(correlation[states] * own[:, None] for _, own, states in processes)
    if series > 1:
        levels = correlation[:, :series]
        correlation = correlation + levels @ (p["correlation"] - np.eye(series)) @ levels.T
    return System(p, data, mean, p["sigma"][data.channel], decay, loadings, correlation, tuple(block))


def _decay(p: Mapping[str, Any], process: str, data: Readings, xp: Any) -> Any:
    if "phi" in p:  # in whole steps, and so perhaps alternating
        sign = 1 - 2 * (p["phi"] < 0) * (data.steps % 2)
        return sign * xp.exp(data.steps * xp.log(abs(p["phi"])))
    if f"{process}_tau" in p:
        return xp.exp(data.steps * (-1 / p[f"{process}_tau"]))
    return data.same_time
