"""Whether a sample represents its posterior."""

from collections.abc import Mapping
from dataclasses import replace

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
# The longest run is a few times the one before, which cannot make up for this much.
HOPELESS_ESS, HOPELESS_DIVERGENCES, HOPELESS_BFMI = 20, 0.05, 0.15

# For each measure that a method may report: its name, and its lowest and highest passing values.
LIMITS: dict[str, tuple[str, float | None, float | None]] = {
    "effective_size": ("effective sample size", MIN_WEIGHTED_ESS, None),
    "pareto_k": ("Pareto k", None, None),  # its limit depends on the sample's size
    "distinct_values": ("fewest distinct values of a parameter", 400, None),
    "drift": ("drift under a Metropolis step, in standard errors", None, 5),
    "fall": ("fall in log density over such a step", 0.3, None),
    "mass_found_twice": ("share of the posterior that two searches found", 0.9, None),
    "mass_missed": ("share of the posterior that a further search found missing", None, 0.02),
    "mass_reached": ("share of the posterior within its reach", 0.98, None),
    "near_rounding": ("share of draws where rounding error enters the density", None, 0.005),
    "unconverged": ("optimisations left unfinished", None, 0),
    "rival_optima": ("rival optima", None, 0),
    "unvisited_values": ("probable discrete values that no chain reached", None, 0),
}
REMEDIES = {
    "near_rounding": "Narrow the priors that let a shape or degrees of freedom pass 1e10, where floats lose the "
    "density.",
    "unvisited_values": "Sum the discrete unknowns out of the model, as pm.Mixture does, or fit each of their "
    "values apart.",
}


def judge(sample: Sample) -> tuple[Check, ...]:
    of_chains = check_chains(sample.points, sample.sample_stats, sample.discrete) if sample.is_chains else ()
    return (*of_chains, *(_check_measure(sample, key) for key in LIMITS if key in sample.measures))


def failed_measures(sample: Sample) -> list[str]:
    return [key for key in LIMITS if key in sample.measures and not _check_measure(sample, key).passed]


def _check_measure(sample: Sample, key: str) -> Check:
    name, lowest, highest = LIMITS[key]
    if key == "pareto_k":
        highest = max_pareto_k(int(sample.measures["weighted_points"]))
        highest = min(highest, MAX_PARETO_K_ADVI) if sample.method == "advi" else highest
    value = sample.measures[key]
    check = _at_most(name, value, highest or 0) if lowest is None else _at_least(name, value, lowest)
    return check if check.passed else replace(check, remedy=REMEDIES.get(key, ""))


def check_chains(
    points: np.ndarray, stats: Mapping[str, np.ndarray], discrete: np.ndarray | None = None
) -> tuple[Check, ...]:
    """The worst parameter of (chain, draw, parameter), and whichever of NUTS's (chain, draw) statistics are given."""
    from tailwright.diagnostics.rhat_ess import mixing, mixing_of_counts

    if discrete is None:
        rhat, bulk, tail = mixing(points)
    else:
        rhat, bulk, tail = np.hstack(
            [mixing(points[..., ~discrete]), mixing_of_counts(points[..., discrete])]
        )
    checks = [
        _at_most("R-hat", rhat.max(), MAX_RHAT),
        _at_least("bulk effective sample size", bulk.min(), MIN_CHAIN_ESS),
        _at_least("tail effective sample size", tail.min(), MIN_CHAIN_ESS),
    ]
    if "diverging" in stats:
        checks.append(_at_most("divergences", stats["diverging"].sum(), 0))
    if "reached_max_treedepth" in stats:
        share = stats["reached_max_treedepth"].mean()
        checks.append(_at_most("share of draws at the maximum tree depth", share, MAX_SHARE_AT_MAX_DEPTH))
    if "energy" in stats:
        checks.append(_at_least("E-BFMI", bfmi(stats["energy"]).min(), MIN_BFMI))
    return tuple(checks)


def bfmi(energy: np.ndarray) -> np.ndarray:
    """For each chain of (chain, draw): how far fresh momenta move the energy, against how far it ranges."""
    with np.errstate(all="ignore"):
        return np.square(np.diff(energy, axis=1)).mean(axis=1) / energy.var(axis=1, ddof=1)


def is_hopeless(sample: Sample, checks: tuple[Check, ...]) -> bool:
    """Whether chains fall so far short that a longer run would only take longer to fail."""
    if not sample.is_chains:
        return False
    _, bulk, *_ = checks
    diverging = sample.sample_stats.get("diverging", np.zeros(1))
    return bool(
        not bulk.value >= HOPELESS_ESS
        or diverging.mean() > HOPELESS_DIVERGENCES
        or any(check.name == "E-BFMI" and check.value < HOPELESS_BFMI for check in checks)
        or sample.measures.get("unvisited_values")
    )


def _at_most(name: str, value: float, limit: float) -> Check:
    return Check(name, float(value), bool(value <= limit), f"at most {limit:.3g}" if limit else "none")


def _at_least(name: str, value: float, limit: float) -> Check:
    return Check(name, float(value), bool(value >= limit), f"at least {limit:,g}")
