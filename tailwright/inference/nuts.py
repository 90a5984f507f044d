"""The No-U-Turn sampler, through nutpie."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil, log2

import numpy as np

from tailwright.checks import Sample
from tailwright.inference.chains import CHAINS, Tuning, run_chains
from tailwright.inference.density import Density
from tailwright.inference.options import MAX_VALUES, Options
from tailwright.progress import progress_bar, waiting

DRAWS = 4000
STARTS = 40
NEGLIGIBLE = 6.0  # in log mass: a quarter of a per cent
MAX_PARAMETERS_FOR_PRIOR_STARTS = 30
MANY_PARAMETERS, MOST_FOR_15_STEPS = 500, 2500


@dataclass(frozen=True)
class Effort:
    target_accept: float
    tune: int
    length: int  # times the draws asked for
    short_paths: bool = False


FIRST = Effort(0.85, 400, 1, short_paths=True)
# Smaller steps cure divergences. Without any, the same time is better spent on longer chains.
SMALLER_STEPS = (Effort(0.95, 1000, 2), Effort(0.995, 2000, 4))
LONGER_CHAINS = (Effort(0.85, 400, 3, short_paths=True), Effort(0.9, 1000, 10))


def efforts(density: Density, options: Options, diverged: list[bool]) -> Iterator[tuple[Effort, int]]:
    """Each with the draws for a chain, as many as the limit on memory allows. The caller adds to `diverged`."""
    effort = FIRST
    for retry in range(3):
        if retry:
            # Steps that cured divergences stay as small.
            harder = (SMALLER_STEPS if diverged[-1] else LONGER_CHAINS)[retry - 1]
            effort = replace(harder, target_accept=max(harder.target_accept, effort.target_accept))
        draws = min((options.draws or DRAWS) * effort.length, MAX_VALUES // density.size)
        yield effort, -(-draws // CHAINS)


def _most_doublings(density: Density, effort: Effort) -> int:
    """In many nearly standard normal dimensions, 15 steps go most of the way that 31 or 63 would."""
    if not (effort.short_paths and density.standardised and density.size > MANY_PARAMETERS):
        return 10
    # Steps shrink as the fourth root of the dimension.
    return 4 + max(ceil(log2(density.size / MOST_FOR_15_STEPS) / 4), 0)


def nuts(
    density: Density, rng: np.random.Generator, options: Options, starts: np.ndarray | None = None
) -> Iterator[Sample]:
    """Yield runs with ever smaller steps or longer chains. `starts` are (point, parameter) to begin from."""
    starts = _starts(density, rng) if starts is None else starts
    with waiting(
        "Preparing NUTS. A new kind of model takes up to half a minute to compile.", options.progress
    ):
        native = density.compiled.native
    data = native.bind(density.data, density.shapes)
    restarted = ""
    diverged: list[bool] = []
    sound: Sample | None = None  # a run whose only fault was to be too short
    for effort, draws in efforts(density, options, diverged):
        began, more = time.perf_counter(), max(draws - sound.points.shape[1], 1) if sound else draws
        tuning = Tuning(effort.target_accept, effort.tune, _most_doublings(density, effort))
        with progress_bar("NUTS", CHAINS * (effort.tune + more), "draws", options.progress) as report:
            points, stats = run_chains(
                native, data, starts, tuning, seed=int(rng.integers(2**63)), draws=more, report=report
            )
        if sound:
            points = np.concatenate([sound.points, points], axis=1)
            stats = {name: np.concatenate([sound.sample_stats[name], stats[name]], axis=1) for name in stats}
        settings = f"{CHAINS} chains of {draws:,} draws, target acceptance {effort.target_accept}{restarted}"
        sample = Sample("nuts", settings, points, {"seconds": time.perf_counter() - began}, stats)
        yield sample
        # Each mode that matters keeps a chain. New starts could all land in one by luck, and pass.
        major = in_major_modes(points, stats["logp"])
        starts = np.resize(points[major, -1], (CHAINS, density.size))
        restarted = restarted if major.all() else ", started away from modes of negligible mass"
        diverged.append(bool(stats["diverging"].any()))
        sound = sample if major.all() and not diverged[-1] else None


def in_major_modes(points: np.ndarray, logp: np.ndarray) -> np.ndarray:
    """Which chains are not stuck where there is next to no mass: a region's log mass is mean logp plus entropy."""
    _, draws, size = points.shape
    with np.errstate(divide="ignore"):
        if draws > 10 * size:
            entropy = np.array([np.linalg.slogdet(np.atleast_2d(np.cov(chain.T)))[1] / 2 for chain in points])
        else:
            entropy = np.log(points.std(axis=1)).sum(axis=1)
    mass = logp.mean(axis=1) + entropy
    return mass >= mass.max() - NEGLIGIBLE


def _starts(density: Density, rng: np.random.Generator) -> np.ndarray:
    if density.standardised:
        return rng.uniform(-2, 2, (STARTS, density.size))
    is_guided = any(value is not None for value in density.compiled.model.rvs_to_initial_values.values())
    if not is_guided and density.size <= MAX_PARAMETERS_FOR_PRIOR_STARTS and density.has_proper_prior:
        # Unlike a jitter of ±1, prior draws are spread out whatever the units.
        return density.best_scattered(10 * STARTS, STARTS, rng).T
    return density.initial_point() + rng.uniform(-1, 1, (STARTS, density.size))
