"""The No-U-Turn sampler, through nutpie."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm

from tailwright.checks import Sample, SamplingError
from tailwright.inference.density import Density
from tailwright.inference.options import Options

CHAINS = 4
DRAWS = 4000
MAX_PARAMETERS_FOR_PRIOR_STARTS = 30
KEPT_STATS = ("diverging", "energy", "logp", "n_steps", "step_size")


@dataclass(frozen=True)
class Effort:
    target_accept: float
    tune: int
    length: int  # times the draws asked for


EFFORTS = (Effort(0.85, 400, 1), Effort(0.95, 1000, 2), Effort(0.995, 2000, 4))


def nuts(
    density: Density, rng: np.random.Generator, options: Options, starts: np.ndarray | None = None
) -> Iterator[Sample]:
    """Yield runs with ever smaller steps and longer chains. `starts` are (point, parameter) to begin from."""
    sampler = _with_data(density)
    if starts is None and density.standardised:
        starts = rng.uniform(-2, 2, (40, density.size))
    elif starts is None and density.size <= MAX_PARAMETERS_FOR_PRIOR_STARTS and density.has_proper_prior:
        # Unlike a jitter of ±1, prior draws are spread out whatever the units.
        starts = density.best_scattered(400, 40, rng).T
    if starts is not None:
        sampler = dataclasses.replace(
            sampler, initial_point_func=lambda seed: np.random.default_rng(seed).choice(starts).copy()
        )
    for effort in EFFORTS:
        draws = -(-(options.draws or DRAWS) // CHAINS) * effort.length
        points, stats = _run(density, sampler, effort, draws, int(rng.integers(2**63)), options.progress)
        settings = f"{CHAINS} chains of {draws:,} draws, target acceptance {effort.target_accept}"
        yield Sample("nuts", settings, points, sample_stats=stats)


def _with_data(density: Density) -> Any:
    sampler = density.compiled.nutpie
    # The model's own variables decide nutpie's default starting point.
    pm.set_data(dict(density.data), model=density.compiled.model)
    used = {variable.name for variable in sampler.shared_var_keys}
    return sampler.with_data(**{name: value for name, value in density.data.items() if name in used})


def _run(
    density: Density, sampler: Any, effort: Effort, draws: int, seed: int, progress: bool
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    import nutpie

    # A blocking call would swallow Ctrl-C and return the draws so far as if they were all.
    running = nutpie.sample(
        sampler,
        chains=CHAINS,
        draws=draws,
        tune=effort.tune,
        target_accept=effort.target_accept,
        seed=seed,
        progress_bar=progress,
        blocking=False,
        return_raw_trace=True,
    )
    try:
        chains, chain_stats = running.wait().get_arrow_trace()
    except KeyboardInterrupt:
        running.cancel()
        raise
    except RuntimeError as error:
        raise SamplingError(f"nutpie could not run: {str(error).splitlines()[0]}") from error
    if len(chains) != CHAINS or any(chain.num_rows != effort.tune + draws for chain in chains):
        raise SamplingError("a chain stopped early")
    points = [
        np.concatenate([_column(chain, value.name, effort.tune) for value in density.compiled.values], axis=1)
        for chain in chains
    ]
    stats = {
        name: np.stack([_column(s, name, effort.tune)[:, 0] for s in chain_stats]) for name in KEPT_STATS
    }
    return np.stack(points), stats


def _column(batch: Any, name: str, skip: int) -> np.ndarray:
    import pyarrow

    column = pyarrow.array(batch.column(name))
    flat = column.flatten() if hasattr(column, "flatten") else column
    return flat.to_numpy(zero_copy_only=False).reshape(batch.num_rows, -1)[skip:]
