"""Markov chains, run with ever more effort: nutpie's No-U-Turn sampler, or PyMC's steps where that cannot serve."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from math import ceil, e, log2, pi
from typing import Any

import numpy as np

from tailwright.checks import MAX_SHARE_AT_MAX_DEPTH, Sample
from tailwright.inference.density import Density
from tailwright.inference.internals.nutpie_chains import (
    CHAINS,
    MAX_DEPTH,
    Chains,
    Tuning,
    load_core,
    run_chains,
)
from tailwright.inference.options import MAX_VALUES, Options
from tailwright.inference.starts import choose_starts
from tailwright.progress import progress_bar, waiting

DRAWS = 4000
NEGLIGIBLE = 6.0  # in log mass: a quarter of a per cent
MANY_PARAMETERS, MOST_FOR_DEPTH_4 = 500, 2500
MOST_IN_DOUBLE_PRECISION = 5000  # parameters. Seven digits are ample for the draws of standardised ones
LONG_STEPS_ACCEPT = 0.7


@dataclass(frozen=True)
class ChainEffort:
    target_accept: float
    tune: int
    length: int  # times the draws asked for
    short_paths: bool = False
    low_rank: bool = False


FIRST = ChainEffort(0.85, 400, 1, short_paths=True)
# Smaller steps cure divergences. Without any, the same time is better spent on longer chains.
SMALLER_STEPS = (ChainEffort(0.95, 1000, 2), ChainEffort(0.995, 2000, 4))
LONGER_CHAINS = (ChainEffort(0.85, 400, 3, short_paths=True), ChainEffort(0.9, 1000, 10))
# Paths reach the maximum depth along narrow ridges, which a metric that learns correlations can follow.
LOW_RANK = ChainEffort(0.9, 1000, 1, low_rank=True)


def next_effort(effort: ChainEffort, retry: int, chains: Chains) -> ChainEffort:
    """For the first retry (0) or the second (1). What cured an earlier fault is kept."""
    if chains.share("reached_max_treedepth") > MAX_SHARE_AT_MAX_DEPTH and not effort.low_rank:
        harder = LOW_RANK
    else:
        harder = (SMALLER_STEPS if chains.share("diverging") else LONGER_CHAINS)[retry]
    return replace(
        harder,
        target_accept=max(harder.target_accept, effort.target_accept),
        length=max(harder.length, effort.length),
        low_rank=harder.low_rank or effort.low_rank,
    )


def _tuning(density: Density, effort: ChainEffort) -> Tuning:
    """In many nearly standard normal dimensions, 15 steps go most of the way that 31 or 63 would."""
    if not (effort.short_paths and density.standardised and density.size > MANY_PARAMETERS):
        return Tuning(effort.target_accept, effort.tune, MAX_DEPTH, effort.low_rank)
    # Steps shrink as the fourth root of the dimension.
    depth = 4 + max(ceil(log2(density.size / MOST_FOR_DEPTH_4) / 4), 0)
    # The few hyperparameters mix slowest. Longer steps, and a metric from the draws alone, carry them furthest.
    accept = LONG_STEPS_ACCEPT if effort.target_accept == FIRST.target_accept else effort.target_accept
    return Tuning(accept, effort.tune, depth, effort.low_rank, uses_gradients=False)


def nuts(
    density: Density, rng: np.random.Generator, options: Options, earlier: Sample | None = None
) -> Iterator[Sample]:
    """Yield up to four runs, each of which starts where the last one ended."""
    starts = choose_starts(density, earlier, rng)
    with waiting(
        "Preparing NUTS. A new kind of model takes up to half a minute to compile.", options.progress
    ):
        run, remarks = _compiled_chains(density, starts[0]), ""
    if run is None:
        from tailwright.inference.pymc_chains import run_pymc_chains

        run, starts, remarks = partial(run_pymc_chains, density), starts[:CHAINS], ", run by PyMC"
    effort, restarted = FIRST, ""
    too_short: Chains | None = None  # a run with no other fault, which the next one carries on
    for retry in range(4):
        draws = ceil(min((options.draws or DRAWS) * effort.length, MAX_VALUES // density.size) / CHAINS)
        began, more = time.perf_counter(), max(draws - too_short.points.shape[1], 1) if too_short else draws
        tuning = _tuning(density, effort)
        with progress_bar("Sampling", CHAINS * (effort.tune + more), "draws", options.progress) as report:
            chains = run(starts, tuning, seed=int(rng.integers(2**63)), draws=more, report=report)
        chains = too_short.continued_by(chains) if too_short else chains
        yield _sample(density, chains, tuning, remarks + restarted, time.perf_counter() - began, rng)
        # A long run may be the first to meet a narrow place. Only that earns a fourth, with the smallest steps.
        if retry == 2 and not (
            chains.share("diverging") and effort.target_accept < SMALLER_STEPS[1].target_accept
        ):
            return
        # Each mode that matters keeps a chain. New starts could all land in one by luck, and pass.
        is_lost = density.is_near_rounding(chains.points[:, -1].T)
        major = in_major_modes(chains, density.discrete, is_lost)
        starts = np.resize(chains.points[major, -1], (CHAINS, density.size))
        if not major.all():
            restarted = ", started away from modes of negligible mass"
        harder = next_effort(effort, min(retry, 1), chains)
        can_go_on = major.all() and not chains.share("diverging") and harder.low_rank == effort.low_rank
        too_short, effort = chains if can_go_on else None, harder


def _compiled_chains(density: Density, point: np.ndarray) -> Callable[..., Chains] | None:
    """None if the model cannot be compiled for nutpie, or the compiled density is not the model's."""
    if density.compiled.is_discrete:
        return None
    try:
        load_core()
        function = density.c_density()
    except OSError, MemoryError:
        raise
    except (
        Exception
    ):  # no gradient, an op or data that numba cannot take, or a library's internals have moved
        return None
    # Users' graphs have not been tested as ours have.
    if not density.standardised:
        [expected] = density.interpreted_terms(point[:, None]).sum(axis=0)
        if not np.isclose(function(point)[1], expected, rtol=1e-4, atol=1e-4):
            return None
    is_compact = density.standardised and density.size > MOST_IN_DOUBLE_PRECISION
    return partial(run_chains, function, dtype="float32" if is_compact else "float64")


def _sample(
    density: Density,
    chains: Chains,
    tuning: Tuning,
    remarks: str,
    seconds: float,
    rng: np.random.Generator,
) -> Sample:
    uses_nuts = "diverging" in chains.stats
    settings = f"{CHAINS} chains of {chains.points.shape[1]:,} draws"
    if uses_nuts:
        settings += f", target acceptance {tuning.target_accept}"
    if tuning.low_rank:
        settings += ", with correlations in the metric"
    method = "nuts" if uses_nuts and not density.compiled.is_discrete else "compound"
    sample = Sample(method, settings + remarks, chains.points, {"seconds": seconds}, chains.stats)
    if not density.compiled.is_discrete:
        return sample
    from tailwright.inference.discrete import unvisited_rivals

    rivals = unvisited_rivals(density, chains.points, rng)
    measures = sample.measures | {"unvisited_values": float(rivals.shape[1])}
    return replace(sample, measures=measures, discrete=density.discrete, trouble={"unvisited_values": rivals})


def in_major_modes(chains: Chains, discrete: np.ndarray, is_lost: Any = False) -> np.ndarray:
    """Which chains are not stuck where there is next to no mass: a region's log mass is mean logp plus entropy.

    A chain that `is_lost` in rounding error has no mass at all, whatever its density seems to be.
    """
    points = chains.points[..., ~discrete] if discrete.any() else chains.points
    _, draws, size = points.shape
    with np.errstate(divide="ignore"):
        if draws > 10 * size > 0:
            entropy = np.array([np.linalg.slogdet(np.atleast_2d(np.cov(chain.T)))[1] / 2 for chain in points])
        else:
            entropy = np.array([np.log(chain.std(axis=0)).sum(dtype=float) for chain in points])
    # A normal's entropy, bent so that a discrete unknown that stays put has none.
    entropy += np.log1p(2 * pi * e * chains.points[..., discrete].var(axis=1)).sum(axis=1) / 2
    mass = np.where(is_lost, -np.inf, chains.stats["logp"].mean(axis=1) + entropy)
    return ~(mass < mass.max() - NEGLIGIBLE)
