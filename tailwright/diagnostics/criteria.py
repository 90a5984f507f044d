"""DIC, WAIC and leave-one-out, from one array of log likelihoods. All are on the deviance scale: lower is better."""

from dataclasses import dataclass

import numpy as np

from tailwright.diagnostics.quadrature import log_sum
from tailwright.numerals import formatted
from tailwright.progress import task, tracked
from tailwright.psis import max_pareto_k, pareto_smooth

MAX_NUMERICAL_ERROR = 0.5
BATCHES = 20


@dataclass(frozen=True)
class LogLikelihood:
    """For each unit of the data: a group, with its effects integrated out, or else an observation."""

    values: np.ndarray  # draw, unit
    at_mean: np.ndarray  # at the posterior mean on the unconstrained scale
    membership: np.ndarray  # each observation's unit
    kind: str  # "marginal", "conditional" or, with no group effects, "plain"
    unit: str = "observation"
    error: float = 0.0  # of the sum over units
    note: str = ""

    def summed_over(self, other: LogLikelihood) -> LogLikelihood:
        """These observations, gathered into another model's groups."""
        order = np.argsort(other.membership, kind="stable")
        starts = np.searchsorted(other.membership[order], np.arange(len(other.at_mean)))
        values, at_mean = (
            np.add.reduceat(a[..., self.membership[order]], starts, -1) for a in (self.values, self.at_mean)
        )
        return LogLikelihood(values, at_mean, other.membership, other.kind, other.unit)


@dataclass(frozen=True, repr=False)
class Criterion:
    """An information criterion on the deviance scale, where lower is better.

    Attributes:
        value: The criterion.
        effective_parameters: The penalty for the model's flexibility.
        numerical_error: The error from integrating out any group effects.
        monte_carlo_error: The error from the finite number of draws.
        pointwise: The term of each group or observation.
    """

    name: str
    value: float
    effective_parameters: float
    numerical_error: float  # from integrating out the group effects
    monte_carlo_error: float  # from the finite number of draws
    pointwise: np.ndarray
    doubts: tuple[str, ...]
    note: str
    half_deviance_variance: float  # another count of parameters, which does not depend on their scale

    @property
    def reliable(self) -> bool:
        """Whether the criterion passed its own checks, such as that of Pareto k."""
        return not self.doubts

    @property
    def verdict(self) -> str:
        """Whether to trust the criterion and, if not, why."""
        return f"Not reliable: {'; '.join(self.doubts)}." if self.doubts else "Reliable."

    def __repr__(self) -> str:
        numerical = f"numerical error {self.numerical_error:.2g}, " if self.numerical_error > 0 else ""
        return (
            f"{self.name[0].upper()}{self.name[1:]} {formatted(self.value, '.1f')} ({numerical}Monte Carlo error "
            f"{self.monte_carlo_error:.2g}), with {formatted(self.effective_parameters, '.1f')} effective parameters.\n"
            f"{self.verdict} {self.note}"
        ).strip()


def dic(likelihood: LogLikelihood) -> Criterion:
    mean = likelihood.values.mean(axis=0)
    penalty = 2 * (likelihood.at_mean - mean)
    other = 2 * likelihood.values.sum(axis=1).var()
    doubts = []
    if penalty.sum() < 0 or not 1 / 3 < (penalty.sum() + 1) / (other + 1) < 3:
        doubts.append(
            f"its two counts of parameters disagree ({formatted(penalty.sum(), '.1f')} and {other:.1f}), "
            "so the posterior mean is not typical; use leave-one-out"
        )
    return _criterion(
        "DIC", likelihood, penalty - 2 * mean, penalty, 4 * likelihood.values.sum(axis=1), doubts
    )


@task("Computing WAIC")
def waic(likelihood: LogLikelihood) -> Criterion:
    values = likelihood.values
    fit, penalty = log_sum(values, axis=0) - np.log(len(values)), values.var(axis=0, ddof=1)
    influence = 2 * (np.exp(values - fit) - (values - values.mean(axis=0)) ** 2).sum(axis=1)
    doubts = []
    if count := int((penalty > 0.4).sum()):
        doubts.append(
            f"{count} of {len(fit)} {likelihood.unit}s sway the posterior too much; use leave-one-out"
        )
    return _criterion("WAIC", likelihood, 2 * (penalty - fit), penalty, influence, doubts)


def loo(likelihood: LogLikelihood) -> Criterion:
    values = likelihood.values
    held_out, shapes, influence = np.empty(values.shape[1]), np.empty(values.shape[1]), np.zeros(len(values))
    for unit, own in enumerate(tracked(values.T, "Leaving out each in turn")):
        weights, shapes[unit] = pareto_smooth(-own)
        share = weights * np.exp(own - own.max())
        held_out[unit] = np.log(share.sum()) + own.max()
        influence += 2 * len(own) * (share / share.sum() - weights)
    limit, doubts = max_pareto_k(len(values)), []
    if count := int((shapes > limit).sum()):
        doubts.append(f"Pareto k is above {limit:.2g} for {count} of {len(shapes)} {likelihood.unit}s")
    penalty = log_sum(values, axis=0) - np.log(len(values)) - held_out
    name = "leave-one-group-out deviance" if likelihood.kind == "marginal" else "leave-one-out deviance"
    return _criterion(name, likelihood, -2 * held_out, penalty, influence, doubts)


def _criterion(
    name: str,
    likelihood: LogLikelihood,
    pointwise: np.ndarray,
    penalty: np.ndarray,
    influence: np.ndarray,
    doubts: list[str],
) -> Criterion:
    """`influence` has, for each draw, a term whose mean varies as the criterion does."""
    if not 2 * likelihood.error <= MAX_NUMERICAL_ERROR:
        doubts.append(f"integrating out the group effects left an error of {2 * likelihood.error:.2g}")
    # Means of consecutive draws allow for their autocorrelation.
    means = [batch.mean() for batch in np.array_split(influence, BATCHES)]
    return Criterion(
        name if likelihood.kind == "plain" or "group" in name else f"{likelihood.kind} {name}",
        float(pointwise.sum()),
        float(penalty.sum()),
        2 * likelihood.error,
        float(np.std(means, ddof=1) / np.sqrt(BATCHES)),
        pointwise,
        tuple(doubts),
        likelihood.note,
        float(2 * likelihood.values.sum(axis=1).var()),
    )


CRITERIA = {"dic": dic, "waic": waic, "loo": loo}
