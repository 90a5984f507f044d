"""The state-space system that a draw of the parameters sets up.

`xp` is `pytensor.tensor` when the graph is built, and NumPy when a draw is examined afterwards.
The states are each series' level, then each one's removal, and last the effect of the sample in hand.
Channel 2k is the inflow of series k, and 2k + 1 its outflow.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

# Fixed: it would hang on whether one or two samples were wild, which chains are slow to settle.
SAMPLE_NU = 3.0


@dataclass(frozen=True)
class System:
    mean: Any  # of each reading
    sigma: Any  # of each reading's error
    decay: Any  # process, reading
    loadings: Any  # channel, state
    correlation: Any  # state, state
    block: tuple[int, ...]  # each state's process
    stretch: Any = None  # of each sample's effect, if those have heavy tails

    def read_by(self, data: Mapping[str, Any]) -> tuple[Any, Any]:
        """A table of loadings, and each reading's row in it."""
        if self.stretch is None:
            return self.loadings, data["channel"]
        last = np.eye(len(self.block))[-1]
        return self.loadings[data["sample_channel"]] * (1 - last + last * self.stretch[:, None]), data[
            "sample"
        ]

    def arguments(self, data: Mapping[str, Any], noise: Any, depths: Any) -> tuple[Any, ...]:
        """Those of `kalman.forward`, less the last."""
        loadings, row = self.read_by(data)
        return (
            data["value"] - self.mean,
            noise,
            self.decay,
            loadings,
            self.correlation,
            depths,
            row,
            data["censor"],
        )


def make_system(p: Mapping[str, Any], data: Mapping[str, Any], series: int, xp: Any = np) -> System:
    out, of_series = np.tile([0.0, 1.0], series), np.repeat(np.arange(series), 2)

    def by_channel(name: str) -> Any:
        return p[name][of_series]

    mean = (by_channel("inflow_mean") + out * by_channel("alpha"))[data["channel"]]
    if "effect" in p:
        effects = p["effect"][0] if series == 1 else p["effect"][data["channel"] // 2]
        mean = mean + (data["design"] * effects).sum(axis=1)
    # For each process: its decay, and each channel's loading and the state that it loads on.
    following = 1 + out * (by_channel("slope") - 1) if "slope" in p else np.ones(2 * series)
    processes = [(_decay(p, "level", data, xp), following * by_channel("level_sd"), of_series)]
    if "removal_sd" in p:
        processes.append((_decay(p, "removal", data, xp), out * by_channel("removal_sd"), series + of_series))
    block = [process for process in range(len(processes)) for _ in range(series)]
    if "sample_sd" in p:
        processes.append((data["same_sample"], p["sample_sd"], np.full(2 * series, len(block))))
        block.append(len(processes) - 1)
    # Sums of masked terms compile much faster than joins do.
    correlation, rows = np.eye(len(block)), np.eye(len(processes))[:, :, None]
    decay = sum(row * own[None] for row, (own, _, _) in zip(rows, processes, strict=True))
    loadings = sum(correlation[states] * own[:, None] for _, own, states in processes)
    if series > 1:
        levels = correlation[:, :series]
        correlation = correlation + levels @ (p["correlation"] - np.eye(series)) @ levels.T
    stretch = xp.exp(-log_weights(p["sample_weights"], SAMPLE_NU, xp) / 2) if "sample_weights" in p else None
    return System(mean, p["sigma"][data["channel"]], decay, loadings, correlation, tuple(block), stretch)


def _decay(p: Mapping[str, Any], process: str, data: Mapping[str, Any], xp: Any) -> Any:
    if "phi" in p:  # in whole steps, and so perhaps alternating
        sign = 1 - 2 * (p["phi"] < 0) * (data["steps"] % 2)
        return sign * xp.exp(data["steps"] * xp.log(abs(p["phi"])))
    if f"{process}_tau" in p:
        return xp.exp(data["steps"] * (-1 / p[f"{process}_tau"]))
    return data["same_time"]


def log_weights(scores: Any, nu: Any, xp: Any = np) -> Any:
    """A Student-t error is a normal one over the root of a Gamma(nu/2, nu/2) weight. Scores are nearly standard."""
    return scores * xp.sqrt(2 / nu) - 1 / nu


def weight_shape(scores: Any, nu: Any, xp: Any = np) -> Any:
    """The log density of scores, up to a constant."""
    logs = log_weights(scores, nu, xp)
    return nu / 2 * (logs - xp.exp(logs))


def noise(p: Mapping[str, Any], data: Mapping[str, Any], sigma: Any, xp: Any = np) -> Any:
    """Each reading's error variance, given its weight."""
    if "nu" not in p:
        return sigma**2
    return sigma**2 / xp.exp(log_weights(p["weights"], by_side(p["nu"], data), xp))


def by_side(pair: Any, data: Mapping[str, Any]) -> Any:
    return pair[0] + data["outflow"] * (pair[1] - pair[0])


def sample_nu(p: Mapping[str, Any]) -> np.ndarray | None:
    """None if samples have no effects, or normal ones."""
    return np.array(SAMPLE_NU) if "nu" in p and "sample_sd" in p else None
