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

    def read_by(self, data: Mapping[str, Any], xp: Any = np) -> tuple[Any, Any]:
        """A table of loadings, and each reading's row in it."""
        if self.stretch is None:
            return self.loadings, data["channel"]
        own = self.loadings[data["sample_channel"]]
        return xp.concatenate([own[:, :-1], (own[:, -1] * self.stretch)[:, None]], axis=1), data["sample"]

    def arguments(self, data: Mapping[str, Any], noise: Any, depths: Any, xp: Any = np) -> tuple[Any, ...]:
        """Those of `kalman.forward`, less the last."""
        loadings, row = self.read_by(data, xp)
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
    own = np.repeat(np.eye(series), 2, axis=0)  # channel, series
    out = np.tile([0.0, 1.0], series)
    of_series = np.repeat(np.arange(series), 2)
    mean = (p["inflow_mean"][of_series] + out * p["alpha"][of_series])[data["channel"]]
    if "effect" in p:
        effects = p["effect"][0] if series == 1 else p["effect"][data["channel"] // 2]
        mean = mean + (data["design"] * effects).sum(axis=1)
    following = 1 + out * (p["slope"][of_series] - 1) if "slope" in p else np.ones(2 * series)
    loadings, decay = [own * (following * p["level_sd"][of_series])[:, None]], [_decay(p, "level", data, xp)]
    if "removal_sd" in p:
        loadings.append(own * (out * p["removal_sd"][of_series])[:, None])
        decay.append(_decay(p, "removal", data, xp))
    block = [process for process in range(len(decay)) for _ in range(series)]
    if "sample_sd" in p:
        block.append(len(decay))
        loadings.append(p["sample_sd"][:, None])
        decay.append(data["same_sample"])
    correlation = np.eye(len(block))
    if series > 1:
        levels = correlation[:, :series]
        correlation = correlation + levels @ (p["correlation"] - np.eye(series)) @ levels.T
    sigma = p["sigma"][data["channel"]]
    stretch = xp.exp(-log_weights(p["sample_weights"], SAMPLE_NU, xp) / 2) if "sample_weights" in p else None
    return System(
        mean, sigma, xp.stack(decay), xp.concatenate(loadings, axis=1), correlation, tuple(block), stretch
    )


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
