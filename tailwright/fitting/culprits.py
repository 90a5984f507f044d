"""Which of a model's quantities are to blame when a sample fails its checks."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from tailwright.checks import MAX_SHARE_AT_MAX_DEPTH, Attempt, Sample
from tailwright.diagnostics import convergence
from tailwright.diagnostics.rhat_ess import mixing
from tailwright.fitting.case import Case, Draws
from tailwright.fitting.contract import Model
from tailwright.inference.density import Density

MOST_NAMED = 3
MOST_COMPARED = 2000  # quantities whose correlations are worked out


def with_culprits(
    attempts: list[Attempt], sample: Sample, model: Model, case: Case, density: Density, draws: Draws
) -> list[Attempt]:
    """The attempts, with names on the one that made `sample`, whose variables are `draws`."""

    def quantities_at(points: np.ndarray) -> Draws:
        variables = density.constrain(points.T[None], case.latent)
        return model.quantities(case, {name: values[0] for name, values in variables.items()})

    culprits = _find_culprits(sample, model.quantities(case, draws), quantities_at)
    final = next(attempt for attempt in reversed(attempts) if not attempt.error)
    return [replace(attempt, culprits=culprits) if attempt is final else attempt for attempt in attempts]


def _find_culprits(
    sample: Sample, quantities: Draws, quantities_at: Callable[[np.ndarray], Draws]
) -> tuple[str, ...]:
    """The worst first. `quantities_at` takes (parameter, point) values."""
    usable = {name: v for name, v in quantities.items() if np.isfinite(v).all()}
    if not usable:
        return ()
    draws = np.array(list(usable.values()), dtype=float)
    blame = np.zeros(len(draws))
    for measure in convergence.failed_measures(sample):
        if (trouble := sample.trouble.get(measure)) is not None and trouble.size:
            there = quantities_at(trouble)
            blame = _displacement(draws, np.array([there[name] for name in usable], dtype=float))
    if sample.is_chains and not blame.any():
        blame = _blame_in_chains(draws, len(sample.points), sample.sample_stats)
    names, worst = list(usable), np.argsort(-blame, kind="stable")[:MOST_NAMED]
    return tuple(names[i] for i in worst if blame[i] > 0 and blame[i] >= 0.6 * blame.max())


def _blame_in_chains(draws: np.ndarray, chains: int, stats: Mapping[str, np.ndarray]) -> np.ndarray:
    """From (quantity, draw). Slow mixing is the plainest evidence, so it comes first."""
    by_chain, varies = draws.T.reshape(chains, -1, len(draws)), np.ptp(draws, axis=1) > 0
    whole = (draws == np.round(draws)).all(axis=1)
    rhat, bulk, tail = mixing(by_chain, whole)
    slowness = np.nan_to_num(1 / np.minimum(bulk, tail), nan=1.0) * varies
    if (varies & ~((rhat <= convergence.MAX_RHAT) & (slowness <= 1 / convergence.MIN_CHAIN_ESS))).any():
        return slowness
    if (diverging := stats.get("diverging", np.zeros(1, bool)).ravel()).any():
        return _displacement(draws, draws[:, diverging])
    if "energy" not in stats:
        return slowness
    if convergence.bfmi(stats["energy"]).min() < convergence.MIN_BFMI:
        return np.abs(_rank_scores(draws) @ _rank_scores(stats["energy"].reshape(1, -1))[0]) * varies
    if stats["reached_max_treedepth"].mean() > MAX_SHARE_AT_MAX_DEPTH and 1 < len(draws) <= MOST_COMPARED:
        scores = _rank_scores(draws) * varies[:, None]
        correlation = np.abs(scores @ scores.T - np.diag(varies)).max(axis=1)
        return -np.log1p(-np.minimum(correlation, 1 - 1e-12))
    return slowness


def _displacement(draws: np.ndarray, trouble: np.ndarray) -> np.ndarray:
    """How far into its tails each quantity lies at the troubled points: near 1 at an extreme, 1/3 anywhere else."""
    distances = []
    for own, there in zip(np.sort(draws, axis=1), trouble, strict=True):
        level = (np.searchsorted(own, there, "left") + np.searchsorted(own, there, "right")) / len(own)
        distances.append(np.mean((level - 1) ** 2))
    return np.maximum(np.array(distances) - 1 / 3, 0)


def _rank_scores(draws: np.ndarray) -> np.ndarray:
    """Rows whose products are rank correlations."""
    centred = draws.argsort(axis=1).argsort(axis=1) - (draws.shape[1] - 1) / 2
    return centred / np.linalg.norm(centred, axis=1, keepdims=True)
