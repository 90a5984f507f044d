"""What a sampler hands to the diagnostics, and the verdict that comes back."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tailwright.numerals import formatted

MAX_SHARE_AT_MAX_DEPTH = 0.05  # of NUTS's draws


@dataclass(frozen=True)
class Sample:
    """Posterior draws on the unconstrained scale, with the evidence needed to judge them."""

    method: str
    settings: str
    points: np.ndarray  # chain, draw, parameter
    measures: dict[str, float] = field(default_factory=dict)
    sample_stats: dict[str, np.ndarray] = field(default_factory=dict)
    discrete: np.ndarray | None = None  # for each parameter, if any is
    # For a measure, the (parameter, point) places where the method fell short.
    trouble: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def is_chains(self) -> bool:
        """Or else it was resampled from weighted points."""
        return self.method in ("nuts", "compound")


def check_value(value: float, unlike: str = "") -> str:
    """With more digits than usual if it would otherwise read as the number `unlike`."""
    decimals = 0 if abs(value) >= 100 or value % 1 == 0 else 1 if abs(value) >= 10 else 3
    while f"{round(value, decimals):,.15g}" == unlike and decimals < 12:
        decimals += 1
    return formatted(value, f",.{decimals}f")


@dataclass(frozen=True)
class Check:
    name: str
    value: float
    passed: bool
    requirement: str
    remedy: str = ""  # for a failure, if this check has one of its own
    # Whether it falls so far short that a longer run would only take longer to fail.
    hopeless: bool = field(default=False, compare=False)

    @property
    def shown(self) -> str:
        """The value, which a failure never rounds onto its limit."""
        return check_value(self.value, "" if self.passed else self.requirement.split()[-1])

    def __str__(self) -> str:
        return f"{self.name} {self.shown} (needs {self.requirement})"


@dataclass(frozen=True)
class Attempt:
    """One run of one method: its checks, or the error that stopped it."""

    method: str
    settings: str
    checks: tuple[Check, ...] = ()
    error: str = ""
    seconds: float = field(default=0.0, compare=False)  # of sampling, for NUTS
    culprits: Sequence[str] = field(default=(), compare=False)  # the quantities to blame for a failed fit

    @property
    def passed(self) -> bool:
        """Whether the run ended without an error and passed every check."""
        return not self.error and all(check.passed for check in self.checks)

    @property
    def faults(self) -> str:
        """The error, or else the checks that failed, in words."""
        return self.error or "; ".join(str(check) for check in self.checks if not check.passed)


class SamplingError(RuntimeError):
    """No method could produce any draws, as when the model's density is nowhere finite.

    Examples:
        >>> import pymc as pm
        >>> with pm.Model() as model:
        ...     mean = pm.Normal("mean")
        ...     impossible = pm.Potential("impossible", pm.math.log(-1 - mean**2))
        >>> tw.fit(model, method="importance", seed=1)
        Traceback (most recent call last):
        tailwright.checks.SamplingError: ...
    """


def require_finite(logp: np.ndarray | float, least: int = 1, where: str = "at the points tried") -> None:
    if np.isfinite(logp).sum() < least:
        raise SamplingError(f"the model's density is not finite {where}")
