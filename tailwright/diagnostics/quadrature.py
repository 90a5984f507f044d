"""Integrate group effects out of a likelihood, for many draws and groups at once.

The nodes are centred and scaled afresh for each draw and group. A few draws are first integrated on a wide,
fine grid, which also sees distant modes; each group then gets the cheapest rule that agreed with the grid.
Any draw whose mode is not found goes back to the grid.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Protocol

import numpy as np

from tailwright.threads import in_threads

PROBE_DRAWS = 24
TOLERANCE = 0.001  # on the sum of the groups' log likelihoods
BLOCK = 140_000  # rows × nodes × draws evaluated in one call
# By the number of effects in a group: the nodes on each axis, for Gauss–Hermite rules and for grids.
NODES = {
    1: ((3, 5, 9, 21, 41), (121, 181, 541, 1621)),
    2: ((3, 5, 9, 15), (33, 45, 91)),
    3: ((3, 5, 7), (15, 19)),
    4: ((3, 5), (9, 11)),
}
NODES_BEYOND = ((3,), (5, 6))

# From effects of (group, node, draw, effect) to log likelihood plus log prior, of (group, node, draw).
LogIntegrand = Callable[[np.ndarray], np.ndarray]


class Integrals(Protocol):
    """Effects are on a scale where their prior has unit spread."""

    start: np.ndarray  # (group, draw, effect): near the modes
    scale: np.ndarray  # (group, effect, effect): roughly the Cholesky factor of each posterior covariance
    rows: np.ndarray  # in each group
    reach: float  # how far the prior's tails matter

    def select(self, groups: np.ndarray) -> Callable[[np.ndarray], LogIntegrand]:
        """The integrand for these groups, as a function of which draws."""


@dataclass(frozen=True)
class Rule:
    count: int
    is_grid: bool


def integrate(integrals: Integrals) -> tuple[np.ndarray, float]:
    """Log marginal likelihoods of (draw, group), and the error of their sum over groups, averaged over draws."""
    groups, draws, size = integrals.start.shape
    counts, grids = NODES.get(size, NODES_BEYOND)
    every, all_draws, tolerance = np.arange(groups), np.arange(draws), TOLERANCE / groups
    probe = np.unique(np.linspace(0, draws - 1, PROBE_DRAWS).astype(int))

    # Refine each group's grid until two in a row agree.
    reference = _apply(integrals, Rule(grids[0], True), every, probe)
    gaps, finest, unsure = np.zeros(reference.shape), np.zeros(groups, int), every
    for count in grids[1:]:
        if len(unsure):
            finer = _apply(integrals, Rule(count, True), unsure, probe)
            gaps[unsure], reference[unsure], finest[unsure] = finer - reference[unsure], finer, count
            unsure = unsure[np.abs(gaps[unsure]).mean(axis=1) > tolerance]

    result, undecided = np.full((groups, draws), np.nan), every
    for count in counts if draws > 1 else ():
        if len(undecided):
            own = _apply(integrals, Rule(count, False), undecided, probe) - reference[undecided]
            agrees = np.abs(own).mean(axis=1) < tolerance
            if agrees.any():
                result[undecided[agrees]] = _apply(
                    integrals, Rule(count, False), undecided[agrees], all_draws
                )
                gaps[undecided[agrees]] = own[agrees]
            undecided = undecided[~agrees]
    for count in np.unique(finest[undecided]):
        chosen = undecided[finest[undecided] == count]
        result[chosen] = (
            _apply(integrals, Rule(count, True), chosen, all_draws) if draws > 1 else reference[chosen]
        )
    for group in np.flatnonzero(np.isnan(result).any(axis=1)):  # the few draws whose mode was not found
        lost = np.flatnonzero(np.isnan(result[group]))
        result[group, lost] = _apply(integrals, Rule(finest[group], True), every[[group]], lost)
    return result.T, float(np.abs(gaps.sum(axis=0)).mean())


def _apply(integrals: Integrals, rule: Rule, groups: np.ndarray, draws: np.ndarray) -> np.ndarray:
    size, rows = integrals.start.shape[2], max(int(integrals.rows[groups].sum()), len(groups))
    for_draws, width = integrals.select(groups), int(np.clip(BLOCK // (3 * rows), 1, len(draws)))
    step = max(BLOCK // (rows * width), 1)

    def block(chosen: np.ndarray) -> np.ndarray:
        integrand = for_draws(chosen)
        centre, factor, found = _locate(
            integrand, integrals.start[np.ix_(groups, chosen)], integrals.scale[groups]
        )
        # A scalar grid spans the prior, however narrow the mode. With more axes there are nodes only for less.
        narrowest = 2 ** np.floor(np.log2(np.abs(factor).min())) if size == 1 and rule.is_grid else 1.0
        nodes, log_weights = _nodes(rule, size, integrals.reach / min(narrowest, 1.0))
        terms = np.concatenate(
            [integrand(_place(centre, factor, nodes[i : i + step])) for i in range(0, len(nodes), step)],
            axis=1,
        )
        volume = np.log(np.abs(factor[..., 0, 0] if size == 1 else np.linalg.det(factor)))
        return np.where(found | rule.is_grid, log_sum(terms + log_weights[:, None], axis=1) + volume, np.nan)

    return np.concatenate(in_threads(block, np.split(draws, range(width, len(draws), width))), axis=1)


def log_sum(values: np.ndarray, axis: int) -> np.ndarray:
    top = values.max(axis=axis, keepdims=True)
    return np.log(np.exp(values - top).sum(axis=axis)) + top.squeeze(axis)


def _place(centre: np.ndarray, factor: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    return centre[:, None] + sum(
        factor[:, None, :, :, j] * nodes[:, j, None, None] for j in range(nodes.shape[1])
    )


@cache
def _nodes(rule: Rule, size: int, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """Nodes in posterior SDs, and log weights for a plain integral."""
    if rule.is_grid:
        # The trapezium rule, with steps that widen away from the mode.
        bend, span = (4.0, reach) if size == 1 else (2.0, reach if size < 4 else 5.0)
        steps = np.linspace(-1, 1, rule.count) * np.arcsinh(span / bend)
        points, log_weights = bend * np.sinh(steps), np.log(bend * np.cosh(steps) * (steps[1] - steps[0]))
    else:
        points, weights = np.polynomial.hermite_e.hermegauss(rule.count)
        log_weights = np.log(weights) + points**2 / 2
    index = np.array(list(product(range(rule.count), repeat=size)))
    return points[index], log_weights[index].sum(axis=1)


def _locate(integrand: LogIntegrand, centre: np.ndarray, scale: np.ndarray) -> tuple[np.ndarray, ...]:
    """The mode and the spread about it, and whether they were found, by Newton steps on differences one SD wide."""
    size = centre.shape[2]
    factor = np.broadcast_to(scale[:, None], (*centre.shape, size))
    unit, (rows, columns) = np.eye(size), np.triu_indices(size, 1)
    directions = np.concatenate([unit, (unit[rows] + unit[columns]) / 2])
    offsets = np.concatenate([directions, -directions, np.zeros((1, size))])
    first, best, highest = factor, centre, np.full(centre.shape[:2], -np.inf)
    for step in range(12):
        values = np.moveaxis(np.maximum(integrand(_place(centre, factor, offsets)), -1e100), 1, -1)
        best = np.where((values[..., -1] > highest)[..., None], centre, best)
        highest = np.maximum(highest, values[..., -1])
        up, down = values[..., : len(directions)], values[..., len(directions) : -1]
        bends, slopes = 2 * values[..., -1:] - up - down, (up - down)[..., :size] / 2
        if size == 1:
            curvatures, axes = bends, np.ones(factor.shape)
        else:
            hessian = bends[..., :size, None] * unit
            across = 2 * bends[..., size:] - (bends[..., rows] + bends[..., columns]) / 2
            hessian[..., rows, columns] = hessian[..., columns, rows] = across
            curvatures, axes = np.linalg.eigh(hessian)
        stretch = axes / np.sqrt(np.clip(curvatures, 0.25, 100))[..., None, :]
        longest = 4.0 * 2 ** (step // 2)
        move = np.clip((stretch * slopes[..., None]).sum(axis=-2), -longest, longest)
        factor = factor * stretch if size == 1 else factor @ stretch
        centre = centre + (factor * move[..., None, :]).sum(axis=-1)
        # One step lands close on a near-normal integrand; take another only after a long or rescaling one.
        found = ((np.abs(move) < 3) & (curvatures > 0.3) & (curvatures < 3.3)).all(axis=-1)
        if found.mean() > 0.999:
            break
    # Between two modes Newton's method wanders; a grid is then best placed at the highest point seen.
    return (
        np.where(found[..., None], centre, best),
        np.where(found[..., None, None], factor, first / 2),
        found,
    )


def simulate(
    integrals: Integrals, draw_effects: Callable[[np.ndarray, int], tuple[np.ndarray, np.ndarray]], count: int
) -> tuple[np.ndarray, float]:
    """The same by averaging over `count` new effects, which `draw_effects` gives with their log prior.

    The error is the estimator's bias in the sum over groups, from the variance of each average.
    """
    groups, draws, _ = integrals.start.shape
    for_draws, step = integrals.select(np.arange(groups)), max(BLOCK // int(integrals.rows.sum()), 1)
    result, bias = np.empty((draws, groups)), 0.0
    for draw in np.arange(draws)[:, None]:
        integrand, (effects, log_prior) = for_draws(draw), draw_effects(draw, count)
        terms = (
            np.concatenate([integrand(effects[:, i : i + step]) for i in range(0, count, step)], axis=1)
            - log_prior
        )
        total = log_sum(terms, axis=1)
        result[draw] = total.T - np.log(count)
        bias += (np.exp(log_sum(2 * terms, axis=1) - 2 * total) - 1 / count).sum() / 2
    return result, float(bias / draws)
