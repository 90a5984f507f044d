"""What a sampler hands to the diagnostics, and the verdict that comes back."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Sample:
    """Posterior draws on the unconstrained scale, with the evidence needed to judge them."""

    method: str
    settings: str
    points: np.ndarray  # chain, draw, parameter
    measures: dict[str, float] = field(default_factory=dict)
    sample_stats: dict[str, np.ndarray] = field(default_factory=dict)
    discrete: np.ndarray | None = None  # for each parameter, if any is


@dataclass(frozen=True)
class Check:
    name: str
    value: float
    passed: bool
    requirement: str

    def __str__(self) -> str:
        value = f"{self.value:,.0f}" if abs(self.value) >= 10 else f"{round(self.value, 3):g}"
        return f"{self.name} {value} (needs {self.requirement})"


@dataclass(frozen=True)
class Attempt:
    """One run of one method: its checks, or the error that stopped it."""

    method: str
    settings: str
    checks: tuple[Check, ...] = ()
    error: str = ""
    seconds: float = field(default=0.0, compare=False)  # of sampling, for NUTS

    @property
    def passed(self) -> bool:
        return not self.error and all(check.passed for check in self.checks)

    @property
    def faults(self) -> str:
        return self.error or "; ".join(str(check) for check in self.checks if not check.passed)


class SamplingError(RuntimeError):
    """A method could not produce draws at all."""
