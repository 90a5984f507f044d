"""Try ever stronger methods until one passes its checks."""

from collections.abc import Callable, Iterator

import numpy as np

from tailwright.checks import Attempt, Check, Sample, SamplingError
from tailwright.errors import DataError
from tailwright.inference.density import Density
from tailwright.inference.nuts import DRAWS, nuts
from tailwright.inference.options import MAX_VALUES, Options


def find_posterior(
    density: Density, options: Options, judge: Callable[[Sample], tuple[Check, ...]], rng: np.random.Generator
) -> tuple[Sample, list[Attempt]]:
    """The first sample that passes, or else the last one made, and a record of every attempt."""
    if (draws := options.draws or DRAWS) * density.size > MAX_VALUES:
        raise DataError(
            f"{draws:,} draws of {density.size:,} unknowns are too many: their product may be up to {MAX_VALUES:,}. "
            "Ask for fewer draws, or split the data."
        )
    attempts: list[Attempt] = []
    sample = None
    for method in _plan(density, options):
        was_hopeless = False
        try:
            for sample in _samples(method, density, rng, options, earlier=sample):  # noqa: B020
                _measure_rounding(density, sample)
                checks, seconds = judge(sample), sample.measures.get("seconds", 0.0)
                attempts.append(Attempt(sample.method, sample.settings, checks, seconds=seconds))
                if attempts[-1].passed:
                    return sample, attempts
                # One retry may still cure a bad start or bad tuning.
                hopeless = any(check.hopeless for check in checks)
                if hopeless and was_hopeless:
                    break
                was_hopeless = hopeless
        except SamplingError as error:
            attempts.append(Attempt(method, "", error=str(error)))
    if sample is None:
        raise SamplingError("No method gave draws. " + " ".join(f"{a.method}: {a.error}." for a in attempts))
    return sample, attempts


def _measure_rounding(density: Density, sample: Sample) -> None:
    points = sample.points.reshape(-1, density.size)
    if share := float(density.is_near_rounding(points[:: max(len(points) // 500, 1)].T).mean()):
        sample.measures["near_rounding"] = share


def _plan(density: Density, options: Options) -> Iterator[str]:
    if density.compiled.is_discrete:
        if "auto" not in (options.method, options.fallback):
            names = ", ".join(value.name for value in density.compiled.model.discrete_value_vars)
            raise ValueError(f'The model has discrete unknowns ({names}), which need method="auto".')
        yield "compound"
        return
    tried = set()
    for choice in filter(None, (options.method, options.fallback)):
        methods = [choice]
        if choice == "auto":
            methods = ["importance", "nuts"] if density.suits_importance else ["nuts"]
        yield from (method for method in methods if method not in tried)
        tried.update(methods)


def _samples(
    method: str, density: Density, rng: np.random.Generator, options: Options, earlier: Sample | None
) -> Iterator[Sample]:
    if method == "advi":
        from tailwright.inference.advi import advi  # SciPy's optimisers are slow to import

        return advi(density, rng, options)
    if method == "importance":
        from tailwright.inference.importance import importance  # numba is slow to import

        return importance(density, rng, options)
    return nuts(density, rng, options, earlier)
