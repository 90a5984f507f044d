"""Integrate group effects out of a likelihood, for many draws and groups at once.

The nodes are centred and scaled afresh for each draw and group. A few draws are first integrated on a wide,
fine grid, which also sees distant modes; each group then gets the cheapest rule that agreed with the grid.
Any draw whose mode is not found goes back to the grid.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from math import inf

import numpy as np

from tailwright.diagnostics.group_sums import GroupSums, LogIntegrand
from tailwright.finite_differences import local_quadratic
from tailwright.progress import task, tracked
from tailwright.threads import in_threads, stop_if_abandoned

PROBE_DRAWS = 24
TOLERANCE = 0.001  # on the sum of the groups' log likelihoods
# The same, for groups that no Gauss–Hermite rule suits, such as wholly censored ones with slopes. Each further
# digit there triples the time, and this is still far below a criterion's Monte Carlo error.
HARD_TOLERANCE = 0.01
MOST_LOST = 0.05  # the share of draws whose mode a rule may fail to find
BLOCK = 140_000  # rows × nodes × draws evaluated in one call
MOST_TERMS = 4_000_000  # groups × nodes × draws held at once
CORNERS = 6.5  # posterior SDs
MOST_NEWTON_STEPS, LOCAL_STEP = 12, 0.003
LABEL = "Integrating out the group effects"


@dataclass(frozen=True)
class Rule:
    """Gauss–Hermite, or with a `span` the trapezium rule."""

    count: int  # nodes on each axis
    span: float | None = None  # in posterior SDs, unless the prior's reach is less

    drops_corners: bool = True  # they hold next to nothing, and with several effects are most of the nodes

    @property
    def is_grid(self) -> bool:
        return self.span is not None


def _rules(*counts: int, span: float | None = None, drops_corners: bool = True) -> list[Rule]:
    return [Rule(count, span, drops_corners) for count in counts]


_wide_grids = partial(_rules, span=inf, drops_corners=False)

# By the number of effects in a group: the rules to try, cheapest first, and the grids that they must agree with.
RULES = {
    1: (_rules(3, 5, 9, 21, 41), _wide_grids(121, 181, 541, 1621)),
    2: (
        _rules(3, 5, 7, 9) + _rules(15, 19, 25, span=12) + _rules(33, 45, span=inf),
        _wide_grids(33, 45, 91),
    ),
    3: (_rules(3, 5, 7, 9) + _rules(15, 19, span=12) + _rules(19, span=inf), _wide_grids(15, 19, 27)),
    4: (_rules(3, 5, 7), _wide_grids(9, 11, span=5)),
}
RULES_BEYOND = (_rules(3), _wide_grids(5, 6, span=5))


def integrate(integrals: GroupSums) -> tuple[np.ndarray, float]:
    """Log marginal likelihoods of (draw, group), and the error of their sum over groups, averaged over draws."""
    groups, draws, size = integrals.start.shape
    if not size:  # with no effects, the integral is the integrand
        for_draws, width = integrals.select(np.arange(groups)), max(BLOCK // int(integrals.rows.sum()), 1)
        blocks = np.split(np.arange(draws), range(width, draws, width))
        return np.hstack([for_draws(own)(integrals.start[:, None, own])[:, 0] for own in blocks]).T, 0.0
    rules, grids = RULES.get(size, RULES_BEYOND)
    probe = np.unique(np.linspace(0, draws - 1, PROBE_DRAWS).astype(int))
    with task(LABEL):
        result, errors, finest = _on_stable_grids(integrals, grids, probe)
        if draws > 1:
            chosen, disagreements = _cheapest_rules(integrals, rules, probe, result, finest)
            result, errors = _apply_chosen(integrals, chosen), errors + disagreements
        for group in np.flatnonzero(np.isnan(result).any(axis=1)):  # the few draws whose mode was not found
            lost = np.flatnonzero(np.isnan(result[group]))
            result[group, lost] = _apply(integrals, finest[group], np.array([group]), lost)
    return result.T, float(np.abs(errors.sum(axis=0)).mean())


def _cheapest_rules(
    integrals: GroupSums, rules: list[Rule], draws: np.ndarray, reference: np.ndarray, finest: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each group, the first rule that agrees with the reference, or else its finest grid; and by how much."""
    chosen, disagreements, undecided = finest.copy(), np.zeros(reference.shape), np.arange(len(finest))
    tolerance = TOLERANCE / len(finest)
    hard_share = None
    for rule in rules:
        if not len(undecided):
            break
        if rule.is_grid and hard_share is None:
            hard_share = min(HARD_TOLERANCE / len(undecided), TOLERANCE)
        gaps = _apply(integrals, rule, undecided, draws) - reference[undecided]
        is_lost = np.isnan(gaps)
        gaps[is_lost] = 0  # such draws go back to the grid
        agrees = (np.abs(gaps).mean(axis=1) < (hard_share or tolerance)) & (is_lost.mean(axis=1) < MOST_LOST)
        chosen[undecided[agrees]], disagreements[undecided[agrees]] = rule, gaps[agrees]
        undecided = undecided[~agrees]
    return chosen, disagreements


def _on_stable_grids(
    integrals: GroupSums, grids: list[Rule], draws: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Refine each group's grid until two in a row agree: the values, their last change, and each group's grid."""
    unsure = np.arange(len(integrals.rows))
    values = _apply(integrals, grids[0], unsure, draws)
    changes, finest = np.zeros(values.shape), np.full(len(unsure), grids[0], dtype=object)
    for grid in grids[1:]:
        if len(unsure):
            finer = _apply(integrals, grid, unsure, draws)
            changes[unsure], values[unsure], finest[unsure] = finer - values[unsure], finer, grid
            unsure = unsure[np.abs(changes[unsure]).mean(axis=1) > TOLERANCE / len(finest)]
    return values, changes, finest


def _apply_chosen(integrals: GroupSums, chosen: np.ndarray) -> np.ndarray:
    """Integrate every draw, by the rule that was chosen for each group."""
    groups, draws, size = integrals.start.shape
    members = {rule: np.flatnonzero(chosen == rule) for rule in dict.fromkeys(chosen)}
    costs = {rule: int(integrals.rows[own].sum()) * rule.count**size for rule, own in members.items()}
    result = np.empty((groups, draws))
    with task(LABEL, draws * sum(costs.values())) as progress:

        def advance(rule: Rule, done: int) -> None:
            progress.advance(done * costs[rule])

        for rule, own in members.items():
            result[own] = _apply(integrals, rule, own, np.arange(draws), partial(advance, rule))
    return result


def _apply(
    integrals: GroupSums,
    rule: Rule,
    groups: np.ndarray,
    draws: np.ndarray,
    advance: Callable[[int], object] = lambda draws: None,
) -> np.ndarray:
    """(group, draw). Gauss–Hermite gives NaN where the mode was not found. `advance` is told of finished draws."""
    size, rows = integrals.start.shape[2], max(int(integrals.rows[groups].sum()), len(groups))
    widest = min(BLOCK // (3 * rows), MOST_TERMS // (len(groups) * rule.count**size))
    for_draws, width = integrals.select(groups), int(np.clip(widest, 1, len(draws)))
    step = max(BLOCK // (rows * width), 1)

    def block(chosen: np.ndarray) -> np.ndarray:
        integrand = for_draws(chosen)
        centre, factor, found = _locate(
            integrand, integrals.start[np.ix_(groups, chosen)], integrals.scale[groups]
        )
        # A scalar grid spans the prior, however narrow the mode. With more axes there are nodes only for less.
        narrowest = 2 ** np.floor(np.log2(np.abs(factor).min())) if size == 1 and rule.is_grid else 1.0
        nodes, log_weights = _nodes(rule, size, integrals.reach / min(narrowest, 1.0))
        terms = np.empty((len(groups), len(nodes), len(chosen)))
        for first in range(0, len(nodes), step):
            stop_if_abandoned()
            terms[:, first : first + step] = integrand(_place(centre, factor, nodes[first : first + step]))
        volume = np.log(np.abs(factor[..., 0, 0] if size == 1 else np.linalg.det(factor)))
        advance(len(chosen))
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
    if rule.span is not None:
        # The trapezium rule, with steps that widen away from the mode.
        bend, span = 4.0 if size == 1 else 2.0, min(rule.span, reach)
        steps = np.linspace(-1, 1, rule.count) * np.arcsinh(span / bend)
        points, log_weights = bend * np.sinh(steps), np.log(bend * np.cosh(steps) * (steps[1] - steps[0]))
    else:
        points, weights = np.polynomial.hermite_e.hermegauss(rule.count)
        log_weights = np.log(weights) + points**2 / 2
    index = np.array(list(product(range(rule.count), repeat=size)))
    if rule.drops_corners:
        radius = max(CORNERS, points[-1])
        index = index[(points[index] ** 2).sum(axis=1) <= radius**2 + 1]
    return points[index], log_weights[index].sum(axis=1)


def _locate(integrand: LogIntegrand, start: np.ndarray, scale: np.ndarray) -> tuple[np.ndarray, ...]:
    """The mode and the spread about it, and whether they were found, by Newton steps on differences one SD wide."""
    size = start.shape[2]
    centre, factor = start, np.broadcast_to(scale[:, None], (*start.shape, size))
    if size > 1:
        # Wide differences cannot find the direction of a narrow ridge, so take that from the local curvature.
        _, _, curvatures, axes = _differences(integrand, centre, factor * LOCAL_STEP)
        factor = factor @ (axes / np.sqrt(np.clip(np.abs(curvatures) / LOCAL_STEP**2, 1, 1e8))[..., None, :])
    mode, spread, found = centre, factor / 2, np.zeros(start.shape[:2], bool)
    best, highest = centre, np.full(found.shape, -np.inf)
    for step in range(MOST_NEWTON_STEPS):
        height, slopes, curvatures, axes = _differences(integrand, centre, factor)
        overshot = height < highest - 1
        best = np.where((height > highest)[..., None], centre, best)
        highest = np.maximum(highest, height)
        stretch = axes / np.sqrt(np.clip(curvatures, 0.25, 100))[..., None, :]
        longest = 4.0 * 2 ** (step // 2)
        move = np.clip((stretch * slopes[..., None]).sum(axis=-2), -longest, longest)
        rescaled = factor * stretch if size == 1 else factor @ stretch
        moved = centre + (rescaled * move[..., None, :]).sum(axis=-1)
        centre = np.where(overshot[..., None], (centre + best) / 2, moved)
        factor = np.where(overshot[..., None, None], factor, rescaled)
        # One step lands close on a near-normal integrand; take another only after a long or rescaling one.
        is_short = np.abs(move) < (3 if size == 1 else 1)
        arrived = (is_short & (curvatures > 0.3) & (curvatures < 3.3)).all(axis=-1) & ~overshot
        mode = np.where(arrived[..., None], centre, mode)
        spread = np.where(arrived[..., None, None], factor, spread)
        found |= arrived
        if found.mean() > 0.999:
            break
    # Between two modes Newton's method wanders; a grid is then best placed at the highest point seen.
    return np.where(found[..., None], mode, best), spread, found


def _differences(integrand: LogIntegrand, centre: np.ndarray, factor: np.ndarray) -> tuple[np.ndarray, ...]:
    """In steps of `factor`: the height, the slopes, and the curvatures with their principal axes."""

    def nearby(offsets: np.ndarray) -> np.ndarray:
        return np.moveaxis(np.maximum(integrand(_place(centre, factor, offsets)), -1e100), 1, -1)

    height, rises, hessian = local_quadratic(nearby, centre.shape[2])
    if centre.shape[2] == 1:
        return height, rises / 2, -hessian[..., 0], np.ones(factor.shape)
    return height, rises / 2, *np.linalg.eigh(-hessian)


def simulate(
    likelihood: GroupSums, draw_effects: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, float]:
    """The same as `integrate`, by averaging a likelihood over the new effects that `draw_effects` gives for a draw.

    The error is the estimator's bias in the sum over groups, from the variance of each average.
    """
    groups, draws, _ = likelihood.start.shape
    for_draws, step = likelihood.select(np.arange(groups)), max(BLOCK // int(likelihood.rows.sum()), 1)
    result, bias = np.empty((draws, groups)), 0.0
    for draw in tracked(np.arange(draws)[:, None], LABEL):
        integrand, effects = for_draws(draw), draw_effects(draw)
        count = effects.shape[1]
        terms = np.concatenate([integrand(effects[:, i : i + step]) for i in range(0, count, step)], axis=1)
        total = log_sum(terms, axis=1)
        result[draw] = total.T - np.log(count)
        bias += (np.exp(log_sum(2 * terms, axis=1) - 2 * total) - 1 / count).sum() / 2
    return result, float(bias / draws)
