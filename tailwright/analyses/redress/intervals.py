"""The posterior of the weights, factor and structure coefficients that the whole population would give."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from tailwright.analyses.linear.moments import LEFT_OUT_WEIGHT, NO_ROWS
from tailwright.analyses.linear.posterior import (
    SandwichPosterior,
    Statistics,
    leverage_spread,
    sandwich_posterior,
    stacked,
)
from tailwright.analyses.linear.rows import LinearRows
from tailwright.analyses.redress.factor import NEGLIGIBLE, pearson_factor
from tailwright.analyses.redress.problem import Problem, Solution

FACTOR = "redress factor"
SKEWED = ("log_noise",)  # under uneven noise, a few rows make most of its variance


def group_count(problem: Problem) -> int:
    """A group for each row where refits are cheap, and fewer where they are not."""
    settings, rows = problem.settings, len(problem.y)
    most = 1_000 if not settings.needs_rows else 100 if rows <= 10_000 else 30
    return min(most, max(200_000_000 // problem.width**3, 20 if settings.has_kernel else 50), rows)


def find_posterior(
    rows: LinearRows, whole: Solution, groups: Iterable[np.ndarray], rng: np.random.Generator
) -> SandwichPosterior:
    """The quantities are any intercept and weights, the factor, and then the structure coefficients."""
    problem = whole.problem
    settings, bound = problem.settings, problem.settings.bound
    statistics = partial(_statistics, problem)

    def transform(drawn: Statistics) -> np.ndarray:
        signal = np.maximum(np.abs(drawn["signal"]), NEGLIGIBLE)
        r = signal / np.hypot(signal, np.exp(drawn["log_noise"]))
        least, most = (np.abs(drawn["excess"]) * pearson_factor(r, target) / r for target in (bound, -bound))
        return _quantities(drawn, np.clip(1, least, most)[:, None])

    [estimates] = _quantities(stacked([statistics(NO_ROWS)]), np.array([[whole.redressed(bound)[0]]]))
    if settings.has_kernel:
        names = [FACTOR, *rows.names]
        return sandwich_posterior(names, estimates, statistics, groups, transform, rng, {}, skewed=SKEWED)
    names = ["Intercept", *rows.names, FACTOR, *rows.names]
    extra = {"weights": leverage_spread(rows.x, rows.y, problem.learner.alpha)}
    # A fit to the same rows overstates R², and so understates the factor.
    debiased = () if settings.out_of_fold else ("signal", "log_noise")
    return sandwich_posterior(names, estimates, statistics, groups, transform, rng, extra, debiased, SKEWED)


def _statistics(problem: Problem, left_out: np.ndarray) -> Statistics:
    """The factor that just meets the bound is least squares' at this signal and noise, times `excess`."""
    solution, bound = Solution(problem, left_out, LEFT_OUT_WEIGHT), problem.settings.bound
    coefficients, curve = solution.direction(bound)
    spread = np.sqrt(np.maximum(solution.total, 0) / solution.count) / problem.spread
    r, slopes = max(curve.r, NEGLIGIBLE), problem.learner.slopes(coefficients)
    statistics = {
        "signal": r * spread,
        "log_noise": np.log(max(np.sqrt(1 - r**2) * spread, NEGLIGIBLE)),
        "excess": curve.reaching(bound) * r / pearson_factor(r, bound) if curve.follows_outcome else 1.0,
        "mean": solution.mean_y,
        "weights": np.append(-solution.mean_x @ slopes, slopes) if len(slopes) else slopes,
        "angles": np.arcsin(solution.structure(coefficients)),
    }
    return {name: np.asarray(value) for name, value in statistics.items()}


def _quantities(statistics: Statistics, factor: np.ndarray) -> np.ndarray:
    weights = factor * statistics["weights"]
    weights[:, :1] += statistics["mean"][:, None]
    return np.hstack([weights, factor, np.sin(statistics["angles"])])
