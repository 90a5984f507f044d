"""Whether a sample represents its posterior."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from tailwright.checks import MAX_SHARE_AT_MAX_DEPTH, Check, Sample
from tailwright.psis import max_pareto_k

MAX_RHAT = 1.01
MIN_CHAIN_ESS = 400
MIN_BFMI = 0.3
# Weighted samples are cheap, and 1,000 puts a median within 0.05 in probability 99.8% of the time.
MIN_WEIGHTED_ESS = 1000
# One normal leaves more of a posterior unseen than an adapted mixture, so ADVI gets a stricter limit.
MAX_PARETO_K_ADVI = 0.5
HOPELESS_SHARE_DIVERGING = 0.05
SEPARATE_MODES = (
    "The chains settled in separate modes. If those mean the same, as swapped labels or signs do, constrain the "
    "model to one of them."
)


@dataclass(frozen=True)
class Limit:
    """A measure must be `at_least` some value, or else `at_most`."""

    name: str
    at_least: float | None = None
    at_most: float = 0
    # The longest run is a few times the one before, which cannot make up for a value beyond this.
    hopeless: float | None = None
    remedy: str = ""

    def check(self, value: float) -> Check:
        if self.at_least is None:
            sign, limit, needs = 1, self.at_most, f"at most {self.at_most:.3g}" if self.at_most else "none"
        else:
            sign, limit, needs = -1, self.at_least, f"at least {self.at_least:,g}"
        is_hopeless = self.hopeless is not None and not sign * value <= sign * self.hopeless
        passed = bool(sign * value <= sign * limit)
        return Check(self.name, float(value), passed, needs, "" if passed else self.remedy, is_hopeless)


# For each measure that a method may report.
LIMITS = {
    "effective_size": Limit("effective sample size", at_least=MIN_WEIGHTED_ESS),
    "pareto_k": Limit("Pareto k"),  # its limit depends on the sample's size
    "distinct_values": Limit("fewest distinct values of a parameter", at_least=400),
    "drift": Limit("drift under a Metropolis step, in standard errors", at_most=5),
    "fall": Limit("fall in log density over such a step", at_least=0.3),
    "mass_found_twice": Limit("share of the posterior that two searches found", at_least=0.9),
    "mass_missed": Limit("share of the posterior that a further search found missing", at_most=0.02),
    "mass_reached": Limit("share of the posterior within its reach", at_least=0.98),
    "near_rounding": Limit(
        "share of draws where rounding error enters the density",
        at_most=0.005,
        remedy="Narrow the priors that let a shape or degrees of freedom pass 1e10, where floats lose the density.",
    ),
    "unconverged": Limit("optimisations left unfinished", at_most=0),
    "rival_optima": Limit("rival optima", at_most=0),
    "unvisited_values": Limit(
        "probable discrete values that no chain reached",
        at_most=0,
        hopeless=0,
        remedy="Sum the discrete unknowns out of the model, as pm.Mixture does, or fit each of their values apart.",
    ),
}


def judge(sample: Sample) -> tuple[Check, ...]:
    of_chains = check_chains(sample.points, sample.sample_stats, sample.discrete) if sample.is_chains else ()
    return (*of_chains, *(_check_measure(sample, key) for key in LIMITS if key in sample.measures))


def failed_measures(sample: Sample) -> list[str]:
    return [key for key in LIMITS if key in sample.measures and not _check_measure(sample, key).passed]


def _check_measure(sample: Sample, key: str) -> Check:
    limit = LIMITS[key]
    if key == "pareto_k":
        highest = max_pareto_k(int(sample.measures["weighted_points"]))
        if sample.method == "advi":
            highest = min(highest, MAX_PARETO_K_ADVI)
        limit = replace(limit, at_most=highest)
    return limit.check(sample.measures[key])


def check_chains(
    points: np.ndarray, stats: Mapping[str, np.ndarray], discrete: np.ndarray | None = None
) -> tuple[Check, ...]:
    """The worst parameter of (chain, draw, parameter), and whichever of NUTS's (chain, draw) statistics are given."""
    from tailwright.diagnostics.rhat_ess import mixing

    rhat, bulk, tail = mixing(points, discrete)
    remedy = SEPARATE_MODES if _are_apart(points[..., rhat.argmax()]) else ""
    checks = [
        Limit("R-hat", at_most=MAX_RHAT, remedy=remedy).check(rhat.max()),
        Limit("bulk effective sample size", at_least=MIN_CHAIN_ESS, hopeless=20).check(bulk.min()),
        Limit("tail effective sample size", at_least=MIN_CHAIN_ESS).check(tail.min()),
    ]
    if "diverging" in stats:
        too_many = HOPELESS_SHARE_DIVERGING * stats["diverging"].size
        checks.append(Limit("divergences", at_most=0, hopeless=too_many).check(stats["diverging"].sum()))
    if "reached_max_treedepth" in stats:
        limit = Limit("share of draws at the maximum tree depth", at_most=MAX_SHARE_AT_MAX_DEPTH)
        checks.append(limit.check(stats["reached_max_treedepth"].mean()))
    if "energy" in stats:
        checks.append(Limit("E-BFMI", at_least=MIN_BFMI, hopeless=0.15).check(bfmi(stats["energy"]).min()))
    return tuple(checks)


def _are_apart(draws: np.ndarray) -> bool:
    """Whether the chains of (chain, draw) are each settled, but in places that do not overlap."""
    halves = [half.mean(axis=1) for half in np.array_split(draws, 2, axis=1)]
    sds = draws.std(axis=1)
    is_settled = (np.abs(halves[0] - halves[1]) < sds / 2).all()
    return bool(is_settled and np.ptp(draws.mean(axis=1)) > 6 * sds.max())


def bfmi(energy: np.ndarray) -> np.ndarray:
    """For each chain of (chain, draw): how far fresh momenta move the energy, against how far it ranges."""
    with np.errstate(all="ignore"):
        return np.square(np.diff(energy, axis=1)).mean(axis=1) / energy.var(axis=1, ddof=1)
