"""Fit one prepared case: the single path that `fit`, `fit_each` and every worker take."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from tailwright.checks import Attempt, SamplingError
from tailwright.diagnostics.convergence import judge
from tailwright.fitting.case import Case, Draws, Findings
from tailwright.fitting.contract import Model
from tailwright.fitting.fingerprints import is_built_in
from tailwright.fitting.impossible import refuse_impossible_values
from tailwright.inference.graphs import fingerprint, is_identified
from tailwright.inference.options import Options

if TYPE_CHECKING:
    from tailwright.fitting.residual_words import Goodness
    from tailwright.inference.density import CompiledModel

DEFAULT_LEVEL = 0.95
MAX_COMPILED = 16
LATENT_DRAWS = 500
_compiled: dict[Hashable, CompiledModel] = {}


@dataclass(frozen=True)
class Posterior:
    variables: Draws  # chain, draw, *shape
    sample_stats: Draws
    attempts: list[Attempt]
    findings: Findings
    quantities: list[str]
    estimates: np.ndarray  # quantity, (median, lower, upper) at the default level
    latent: Draws = field(default_factory=dict)  # draw, *shape; evenly spaced over the chains
    reference_logp: float | None = None  # the first draw's log density, by which a model can be recognised
    goodness: Goodness | None = None  # what the residuals say, if they were examined along with the fit


def merge_chains(variables: Draws) -> dict[str, np.ndarray]:
    return {name: values.reshape(-1, *values.shape[2:]) for name, values in variables.items()}


def evenly(draws: Mapping[str, np.ndarray], count: int, *, repeat: bool = False) -> dict[str, np.ndarray]:
    """`count` evenly spaced draws. If there are fewer, all of them, or with `repeat` some more than once."""
    total = len(next(iter(draws.values())))
    count = count if repeat else min(count, total)
    return {name: values[np.arange(count) * total // count] for name, values in draws.items()}


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise ValueError(f"level is a probability such as 0.95, not {level}.")


def intervals(draws: np.ndarray, level: float) -> np.ndarray:
    """The median and equal-tailed interval of each row of (row, draw)."""
    check_level(level)
    positions = np.array([0.5, (1 - level) / 2, (1 + level) / 2]) * (draws.shape[1] - 1)
    below = positions.astype(int)
    # A SIMD sort is several times faster than the selection in np.quantile.
    ordered = np.sort(draws, axis=1)
    share, low, high = positions - below, ordered[:, below], ordered[:, below + 1]
    with np.errstate(invalid="ignore"):
        return np.where(low == high, low, (1 - share) * low + share * high)


def compile_model(model: Model, case: Case) -> CompiledModel:
    from tailwright.inference.density import CompiledModel
    from tailwright.inference.internals.pytensor_caches import forget_earlier_ops

    noted, is_ours = case.graph_digest, is_built_in(model, case)
    if not is_ours:
        forget_earlier_ops()
    if model.structure(case) is None:
        return CompiledModel(model.build(case))
    key = _key(model, case, noted)
    if key not in _compiled or not (noted or is_ours):
        graph = model.build(case)
        # The user's code may have changed since the case was prepared, so the key is of what it builds now.
        if not is_ours and (noted is None or is_identified(noted)):
            key = _key(model, case, fingerprint(graph, case.inputs))
        if key not in _compiled:
            _compiled[key] = CompiledModel(graph, True)
    compiled = _compiled[key] = _compiled.pop(key)  # the latest used goes last
    if len(_compiled) > MAX_COMPILED:
        del _compiled[next(iter(_compiled))]
    return compiled


def has_changed(model: Model, case: Case) -> bool:
    """Whether the model now builds another graph than when the case was prepared, as it may in a worker."""
    if case.graph_digest is None or model.structure(case) is None:
        return False
    return compile_model(model, case) is not _compiled.get(_key(model, case, case.graph_digest))


def _key(model: Model, case: Case, digest: str | None) -> Hashable:
    import pytensor

    return model.structure(case), digest, pytensor.config.floatX


def fit_case(model: Model, case: Case, options: Options, rng: np.random.Generator) -> Posterior:
    from tailwright.fitting.culprits import with_culprits
    from tailwright.inference.density import Density
    from tailwright.inference.escalation import find_posterior

    density = Density(compile_model(model, case), case.inputs, model.standardised)
    try:
        sample, attempts = find_posterior(density, options, judge, rng)
    except SamplingError:
        refuse_impossible_values(case, density, rng)
        raise
    variables, latent = density.constrain(sample.points, case.latent), {}
    if case.latent:
        few = evenly(merge_chains({"points": sample.points}), LATENT_DRAWS)["points"]
        latent = {
            name: v[0].astype(np.float32) for name, v in density.constrain(few[None], variables).items()
        }
    logp = (
        sample.sample_stats["logp"][0, 0]
        if "logp" in sample.sample_stats
        else density.logp(sample.points[0, :1].T)[0]
    )
    if not attempts[-1].passed:
        attempts = with_culprits(attempts, sample, model, case, density, merge_chains(variables))
    summary = summarise(model, case, variables)
    return Posterior(
        variables, sample.sample_stats, attempts, **summary, latent=latent, reference_logp=float(logp)
    )


def summarise(model: Model, case: Case, variables: Draws) -> dict[str, Any]:
    """The fields of a `Posterior` that follow from its draws."""
    draws = merge_chains(variables)
    quantities = model.quantities(case, draws)
    table = np.array(list(quantities.values()), dtype=float)
    findings = model.interpret(case, draws, quantities)
    for name, share in zip(quantities, np.isnan(table).mean(axis=1), strict=True):
        if share:
            findings.undetermined.setdefault(name, f"undefined in {share:.1%} of the draws")
    return {
        "findings": findings,
        "quantities": list(quantities),
        "estimates": intervals(table, DEFAULT_LEVEL),
    }
