"""Run chains through `pm.sample`, for any model that the compiled NUTS cannot take.

PyMC chooses the steps: NUTS where there is a gradient, slice sampling where there is none, and Gibbs or Metropolis
steps for discrete unknowns.
"""

import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pymc as pm

from tailwright.checks import SamplingError
from tailwright.inference.density import Density
from tailwright.inference.internals.nutpie_chains import CHAINS, Chains, Tuning

LEAST_TUNING = 1000  # PyMC's steps adapt more slowly than nutpie's
MOST_FOR_DENSE_METRIC = 200


class _Stop(Exception):
    """Leaves `pm.sample`, which itself takes Ctrl-C as a wish to go on to the next chain."""


def has_gradient(model: pm.Model) -> bool:
    """In every continuous unknown, of which there must be one."""
    try:
        with warnings.catch_warnings(action="ignore"):
            model.dlogp()
    except NotImplementedError, TypeError, ValueError:
        return False
    return bool(model.continuous_value_vars)


def run_pymc_chains(
    density: Density,
    starts: np.ndarray,
    tuning: Tuning,
    *,
    seed: int,
    draws: int,
    report: Callable[[int], object] | None = None,
) -> Chains:
    """The same as `run_chains`, with a start for each chain."""
    model, tune = density.with_data(), max(tuning.steps, LEAST_TUNING)
    points, done = np.empty((CHAINS, draws, density.size)), 0
    stats: list[dict[str, Any]] = []

    def record(trace: Any, draw: Any) -> None:
        nonlocal done
        if done != draw.chain * (tune + draws) + draw.draw_idx:
            raise _Stop
        if draw.draw_idx >= tune:
            parts = [np.ravel(draw.point[value.name]) for value in density.compiled.values]
            points[draw.chain, draw.draw_idx - tune] = np.concatenate(parts)
            stats.extend(_of_nuts(step) for step in draw.stats if "energy" in step)
        done += 1
        if report:
            report(done * (tuning.steps + draws) // (tune + draws))
        if done == CHAINS * (tune + draws):
            raise _Stop  # PyMC's own trace is not needed

    values = density.constrain(starts[None])
    try:
        with warnings.catch_warnings(action="ignore"), suppress(_Stop):
            pm.sample(
                draws,
                tune=tune,
                chains=CHAINS,
                cores=1,
                model=model,
                initvals=[{rv.name: values[rv.name][0, i] for rv in model.free_RVs} for i in range(CHAINS)],
                random_seed=seed,
                nuts_sampler="pymc",
                var_names=[model.free_RVs[0].name],
                callback=record,
                compute_convergence_checks=False,
                quiet=True,
                **_nuts_options(density, tuning),
            )
    except pm.exceptions.SamplingError as error:
        raise SamplingError(str(error).splitlines()[0]) from error
    except ValueError as error:
        if "Not enough samples" not in str(error):
            raise
    if done < CHAINS * (tune + draws):
        raise KeyboardInterrupt
    names = stats[0] if stats else ()
    kept = {name: np.reshape([row[name] for row in stats], (CHAINS, draws)) for name in names}
    logp = density.logp(np.ascontiguousarray(points.reshape(-1, density.size).T))
    return Chains(points, kept | {"logp": logp.reshape(CHAINS, draws)})


def _nuts_options(density: Density, tuning: Tuning) -> dict[str, Any]:
    if not has_gradient(density.compiled.model):
        return {}
    is_dense = tuning.low_rank and density.size <= MOST_FOR_DENSE_METRIC
    return {
        "init": "adapt_full" if is_dense else "adapt_diag",
        "nuts": {"target_accept": tuning.target_accept, "max_treedepth": tuning.max_depth},
    }


def _of_nuts(stats: dict[str, Any]) -> dict[str, Any]:
    return {
        "diverging": bool(stats["diverging"]),
        "energy": float(stats["energy"]),
        "n_steps": int(stats["tree_size"]),
        "step_size": float(stats["step_size"]),
        "reached_max_treedepth": bool(stats["reached_max_treedepth"]),
    }
