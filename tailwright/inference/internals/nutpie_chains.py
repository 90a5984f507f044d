"""Run nutpie's NUTS chains on a native density.

This speaks to nutpie's compiled core. Its Python package imports all of ArviZ and its plotting, which takes
longer than most fits; and it returns a partial trace on Ctrl-C as if the run had finished.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow
from loky import cpu_count

from tailwright.checks import SamplingError

if TYPE_CHECKING:
    from tailwright.inference.internals.c_density import CDensity

CHAINS = 4
MAX_DEPTH = 10
KEPT_STATS = ("diverging", "energy", "logp", "n_steps", "step_size", "maxdepth_reached")


@cache
def load_core() -> Any:
    name = "nutpie._lib"
    if name not in sys.modules:
        spec: Any = PathFinder.find_spec(name, find_spec("nutpie").submodule_search_locations)  # type: ignore[union-attr]
        sys.modules[name] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


class Tuning(NamedTuple):
    target_accept: float
    steps: int
    max_depth: int
    low_rank: bool = False  # whether the metric learns correlations
    uses_gradients: bool = True  # whether a diagonal metric is learnt from gradients as well as from draws


class Chains(NamedTuple):
    points: np.ndarray  # chain, draw, parameter
    stats: dict[str, np.ndarray]  # chain, draw

    def share(self, event: str) -> float:
        """Of the draws, for an event that the sampler may not record."""
        return float(np.mean(self.stats.get(event, 0)))

    def continued_by(self, more: Chains) -> Chains:
        stats = {name: np.hstack([values, more.stats[name]]) for name, values in self.stats.items()}
        return Chains(np.hstack([self.points, more.points]), stats)


def run_chains(
    density: CDensity,
    starts: np.ndarray,
    tuning: Tuning,
    *,
    seed: int,
    draws: int,
    report: Callable[[int], object] | None = None,
    dtype: str = "float64",
) -> Chains:
    """`report` is told the steps done so far, and `dtype` is that in which the draws are kept.

    Chains start at random among `starts`, unless there is exactly one for each.
    """
    size, tune = starts.shape[1], tuning.steps
    assigned: dict[int, np.ndarray] = {}

    def assign(own: int) -> np.ndarray:
        return assigned.setdefault(own, starts[len(assigned) % CHAINS]).astype(float)

    def start(own: int) -> np.ndarray:
        return (assigned[own] if own in assigned else np.random.default_rng(own).choice(starts)).astype(float)

    density(starts[0])  # a first call may compile, which is not safe in the chains' threads
    if len(starts) == CHAINS:
        # A chain asks for its start by a seed of its own. On one core they ask in order, so a tiny run lists them.
        _sample(_model(density, size, assign, dtype), Tuning(0.8, 10, 1), seed, draws=1, cores=1, report=None)
    cores = min(CHAINS, cpu_count()) if density.is_thread_safe else 1
    chains, statistics = _sample(_model(density, size, start, dtype), tuning, seed, draws, cores, report)
    if len(chains) != CHAINS or any(chain.num_rows != tune + draws for chain in chains):
        raise SamplingError("a chain stopped early")
    points = np.empty((CHAINS, draws, size), dtype)
    for own in points:  # each chain is let go as soon as it is copied
        own[:] = pyarrow.array(chains.pop(0)["point"]).flatten().to_numpy().reshape(-1, size)[tune:]
    stats = {
        name: np.stack(
            [pyarrow.array(chain[name]).to_numpy(zero_copy_only=False)[tune:] for chain in statistics]
        )
        for name in KEPT_STATS
    }
    # A depth that was lowered on purpose is meant to be reached.
    stats["reached_max_treedepth"] = stats.pop("maxdepth_reached") & (tuning.max_depth >= MAX_DEPTH)
    return Chains(points, stats)


def _model(density: CDensity, size: int, start: Callable[[int], np.ndarray], dtype: str) -> Any:
    from tailwright.inference.internals.c_density import store_point_address

    core, table = load_core(), density.data.ctypes.data
    return core.PyMcModel(
        core.LogpFunc(density.address, table, density),
        core.ExpandFunc(size, size, store_point_address(), table, density),
        core.PyVariable.new_variables(
            ["point"], [dtype], [(size,)], {"parameter": size}, {"point": ["parameter"]}
        ),
        size,
        {"parameter": size},
        {},
        start,
        None,
    )


def _sample(
    model: Any, tuning: Tuning, seed: int, draws: int, cores: int, report: Callable[[int], object] | None
) -> tuple[Any, Any]:
    core = load_core()
    settings = core.PyNutsSettings.LowRank(seed) if tuning.low_rank else core.PyNutsSettings.Diag(seed)
    settings.update(
        {
            "num_chains": CHAINS,
            "num_tune": tuning.steps,
            "num_draws": draws,
            "target_accept": tuning.target_accept,
            "maxdepth": tuning.max_depth,
        }
    )
    if not tuning.low_rank:
        settings.use_grad_based_mass_matrix = tuning.uses_gradients
    callback: Any = (lambda chains: report(sum(chain.finished_draws for chain in chains))) if report else None
    silent = core.ProgressType.none()
    sampler = core.PySampler.from_pymc(settings, cores, model, silent, callback, 200, core.PyStorage.arrow())
    try:
        sampler.wait(None)
        return sampler.take_results().get_arrow_trace()
    except KeyboardInterrupt:
        sampler.abort()
        raise
    except RuntimeError as error:
        with suppress(RuntimeError):  # the other chains must not outlive their data
            sampler.abort()
        raise SamplingError(f"nutpie could not run: {str(error).splitlines()[0]}") from error
