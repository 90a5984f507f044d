"""What a fit remembers of its serial process.

It is stationary and Gaussian, with correlation exp(−Δt / tau). Series are independent, and responses correlated.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from tailwright.fitting.case import Draws
from tailwright.fitting.priors import NamedPrior, Prior
from tailwright.models.parts.priors import prior_inputs


@dataclass(frozen=True, kw_only=True, eq=False)
class Process:
    """An occasion is one time of one series. They are in order of series, and then of time."""

    series: np.ndarray  # of each occasion
    time: np.ndarray
    occasion: np.ndarray  # of each row
    unit: str  # "dates", which count days, or "days", or else empty
    responses: list[str]  # empty if there is one
    is_filtered: bool  # whether a Kalman filter integrates it out, or else it is sampled
    tau_range: tuple[float, float]  # a Beta prior is on where log tau lies in this
    tau_prior: Prior
    sd_priors: list[Prior]
    correlation_prior: Prior | None

    @property
    def width(self) -> int:
        return len(self.sd_priors)

    @property
    def sd_names(self) -> list[str]:
        return [f"serial_sd[{name}]" for name in self.responses] or ["serial_sd"]

    def steps(self, occasions: np.ndarray | slice = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        """For some occasions in order: the time since the one before, and 1 if that was of the same series."""
        continues = np.diff(self.series[occasions], prepend=-1) == 0
        return np.diff(self.time[occasions], prepend=0) * continues, continues.astype(float)

    def prior_inputs(self) -> dict[str, np.ndarray]:
        priors = {f"serial_sd{i}": prior for i, prior in enumerate(self.sd_priors)} | {"tau": self.tau_prior}
        priors |= {"serial_cor": self.correlation_prior} if self.correlation_prior else {}
        return prior_inputs(priors) | {"tau_range": np.log(self.tau_range)}

    def prior_lines(self) -> Iterator[tuple[str, Prior, str]]:
        for name, prior in zip(self.sd_names, self.sd_priors, strict=True):
            yield name, prior, "the SD of the process"
        unit, (shortest, longest) = " days" if self.unit else "", self.tau_range
        between = f"where log tau lies between those of {shortest:.4g} and {longest:.4g}{unit}"
        yield (
            "tau",
            self.tau_prior,
            between if self.tau_prior.family == "Beta" else f"in{unit or ' units of time'}",
        )
        if self.correlation_prior:
            yield "serial_cor", self.correlation_prior, "among the responses' processes"

    def named_priors(self) -> list[NamedPrior]:
        sds = [NamedPrior((name, "serial_sd"), f"serial_sd{i}") for i, name in enumerate(self.sd_names)]
        pairs = [
            NamedPrior(("serial_cor",), f"serial_partial{i}{j}")
            for j, i in combinations(range(self.width), 2)
        ]
        return [*sds, NamedPrior(("tau",), "tau"), *pairs]

    def quantities(self, draws: Draws) -> Iterator[tuple[str, np.ndarray]]:
        factor = draws["serial_factor"]
        sds = np.linalg.norm(factor, axis=2)
        yield from zip(self.sd_names, sds.T, strict=True)
        yield "tau", draws["tau"]
        for (i, first), (j, second) in combinations(enumerate(self.responses), 2):
            yield (
                f"serial_cor[{first}, {second}]",
                (factor[:, i] * factor[:, j]).sum(axis=1) / (sds[:, i] * sds[:, j]),
            )
