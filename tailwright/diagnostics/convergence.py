"""Whether a sample represents its posterior."""

from collections.abc import Mapping

import numpy as np

from tailwright.checks import Check, Sample

MAX_RHAT = 1.01
MIN_CHAIN_ESS = 400
# Weighted samples are cheap, and 1,000 puts a median within 0.05 in probability 99.8% of the time.
MIN_WEIGHTED_ESS = 1000
MAX_PARETO_K = 0.7
# One normal leaves more of a posterior unseen than an adapted mixture, so ADVI gets the stricter limit.
MAX_PARETO_K_ADVI = 0.5
MIN_MASS_FOUND_TWICE = 0.9
MIN_MASS_REACHED = 0.98


def judge(sample: Sample) -> tuple[Check, ...]:
    if "diverging" in sample.sample_stats:
        return check_chains(sample.points, sample.sample_stats["diverging"], sample.discrete)
    return check_weights(sample.measures, MAX_PARETO_K_ADVI if sample.method == "advi" else MAX_PARETO_K)


def check_chains(
    points: np.ndarray, diverging: np.ndarray, discrete: np.ndarray | None = None
) -> tuple[Check, ...]:
    """Rank-normalised R-hat and effective sizes of the worst parameter in (chain, draw, parameter)."""
    from tailwright.diagnostics.mixing import mixing, mixing_of_counts

    if discrete is None:
        rhat, bulk, tail = mixing(points)
    else:
        rhat, bulk, tail = np.hstack(
            [mixing(points[..., ~discrete]), mixing_of_counts(points[..., discrete])]
        )
    return (
        _at_most("R-hat", rhat.max(), MAX_RHAT),
        _at_least("bulk effective sample size", bulk.min(), MIN_CHAIN_ESS),
        _at_least("tail effective sample size", tail.min(), MIN_CHAIN_ESS),
        _at_most("divergences", diverging.sum(), 0),
    )


def check_weights(measures: Mapping[str, float], max_pareto_k: float) -> tuple[Check, ...]:
    rules = {
        "effective_size": (_at_least, "effective sample size", MIN_WEIGHTED_ESS),
        "pareto_k": (_at_most, "Pareto k", max_pareto_k),
        "mass_found_twice": (
            _at_least,
            "share of the posterior that two searches found",
            MIN_MASS_FOUND_TWICE,
        ),
        "mass_reached": (_at_least, "share of the posterior within its reach", MIN_MASS_REACHED),
        "unconverged": (_at_most, "optimisations left unfinished", 0),
        "rival_optima": (_at_most, "rival optima", 0),
    }
    return tuple(
        rule(name, measures[key], limit) for key, (rule, name, limit) in rules.items() if key in measures
    )


def _at_most(name: str, value: float, limit: float) -> Check:
    return Check(name, float(value), bool(value <= limit), f"at most {limit:g}" if limit else "none")


def _at_least(name: str, value: float, limit: float) -> Check:
    return Check(name, float(value), bool(value >= limit), f"at least {limit:,g}")
