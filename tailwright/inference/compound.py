"""Discrete unknowns, through PyMC's own samplers: Gibbs or Metropolis steps for those, and NUTS for the rest."""

import time
import warnings
from collections.abc import Iterator

import numpy as np
import pymc as pm

from tailwright.checks import Sample, SamplingError
from tailwright.inference.chains import CHAINS
from tailwright.inference.density import Density
from tailwright.inference.nuts import efforts
from tailwright.inference.options import Options


def compound(density: Density, rng: np.random.Generator, options: Options) -> Iterator[Sample]:
    model, values = density.with_data(), density.compiled.values
    diverged: list[bool] = []
    for effort, draws in efforts(density, options, diverged):
        began, steps = time.perf_counter(), {"nuts": {"target_accept": effort.target_accept}}
        try:
            with warnings.catch_warnings(action="ignore"):
                trace = pm.sample(
                    draws,
                    tune=max(effort.tune, 1000),
                    chains=CHAINS,
                    cores=1,
                    model=model,
                    random_seed=int(rng.integers(2**31)),
                    nuts_sampler="pymc",
                    return_inferencedata=False,
                    compute_convergence_checks=False,
                    progressbar=options.progress,
                    quiet=not options.progress,
                    **(steps if model.continuous_value_vars else {}),
                )
        except pm.exceptions.SamplingError as error:
            raise SamplingError(str(error).splitlines()[0]) from error
        except ValueError as error:
            if "Not enough samples" in str(error):
                raise KeyboardInterrupt from error
            raise
        if trace.nchains != CHAINS or any(len(chain) != draws for chain in trace._straces.values()):
            raise KeyboardInterrupt  # which PyMC swallowed, to return a part of the run
        parts = [
            np.reshape(trace.get_values(value.name, combine=False), (CHAINS, draws, -1)) for value in values
        ]
        diverging = np.zeros((CHAINS, draws), bool)
        if "diverging" in trace.stat_names:
            diverging = np.reshape(
                trace.get_sampler_stats("diverging", combine=False), (CHAINS, draws, -1)
            ).any(axis=2)
        points, settings = np.concatenate(parts, axis=2, dtype=float), f"{CHAINS} chains of {draws:,} draws"
        diverged.append(bool(diverging.any()))
        yield Sample(
            "compound",
            settings,
            points,
            {"seconds": time.perf_counter() - began},
            {"diverging": diverging},
            density.discrete,
        )
