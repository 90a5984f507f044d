"""`redress`."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tailwright.analyses.linear.moments import split_rows
from tailwright.analyses.linear.rows import read_rows, require_least_squares
from tailwright.analyses.redress.intervals import find_posterior, group_count
from tailwright.analyses.redress.learner import choose_learner
from tailwright.analyses.redress.problem import Problem, Solution
from tailwright.analyses.redress.result import Redress
from tailwright.analyses.redress.settings import RedressSettings
from tailwright.analyses.redress.validation import FOLDS, cross_validate
from tailwright.errors import DataError
from tailwright.progress import task
from tailwright.seeds import settle_seed


def redress(
    formula: str,
    data: pd.DataFrame,
    bound: float,
    *,
    model: str = "ols",
    correlation: str = "pearson",
    alpha: float | None = None,
    gamma: float | None = None,
    exact: bool = False,
    out_of_fold: bool | None = None,
    seed: int | None = None,
    progress: bool | None = None,
) -> Redress:
    """Fit a regression with |corr(outcome, residuals)| held to `bound`, and measure what that costs.

    This does not undo measurement error: `correct_dilution` does.

    Args:
        formula: The outcome and its predictors, as in `"y ~ x1 + x2"`.
        data: The table to fit.
        bound: The largest correlation to allow, which is at least 0 and below 1.
        model: "ols", "ridge" or "kernel_ridge". The last two work on standardised predictors.
        correlation: "pearson" or "spearman".
        alpha: The penalty in RSS + alpha·|b|². By default it is chosen by leave-one-out error.
        gamma: The kernel is exp(−gamma·distance²). By default it is chosen likewise.
        exact: Find the constrained optimum of a penalised model, which changes the ratios of its weights.
            Otherwise its predictions are scaled. For least squares the two are the same.
        out_of_fold: Put the bound on leave-one-out predictions, so that it carries over to new rows. By
            default this is done for scaled kernel ridge alone.
        seed: Fixes the folds and the intervals. Without one, a seed is drawn and kept as `seed`.
        progress: Whether to show progress. By default, in terminals and notebooks.

    Returns:
        The `factor` and its cost, with `summary()`, `predict()`, `plot()` and `report()`.

    Examples:
        >>> result = tw.redress("y ~ x1 + x2", tw.examples.noisy_predictors(), bound=0.3, seed=1)
        >>> print(f"{result.correlation_after:.2f}", result.factor > 1)
        0.30 True
    """
    if out_of_fold is None:
        out_of_fold = model == "kernel_ridge" and not exact
    settings = RedressSettings(bound, model, correlation, alpha, gamma, exact, out_of_fold)
    seed = settle_seed(seed)
    rng = np.random.default_rng(seed)
    with task("Redressing", shown=progress):
        rows = read_rows(formula, data)
        settings.check_size(len(rows.y))
        if model == "ols":
            require_least_squares(rows.x, rows.names)
        learner = choose_learner(rows.x, rows.y, settings, rng)
        problem = Problem(rows.x, rows.y, learner, settings)
        whole = Solution(problem)
        if not whole.curve.follows_outcome:
            raise DataError(
                f"R² is zero{' out of fold' if out_of_fold else ''}: the predictions do not follow {rows.outcome}, "
                "so no factor can redress them. Use other predictors."
            )

        folds, groups = (split_rows(len(rows.y), parts, rng) for parts in (FOLDS, group_count(problem)))
        with task("Refitting", len(folds) + len(groups)) as refits:
            trade_off, held_out_r = cross_validate(whole, refits.over(folds))
            posterior = find_posterior(rows, whole, refits.over(groups), rng)
        factor, coefficients = whole.redressed(bound)
    held_out = trade_off.set_index("bound")
    return Redress(
        rows=rows,
        settings=replace(settings, alpha=learner.alpha or None, gamma=learner.gamma or None),
        seed=seed,
        factor=factor,
        correlation_before=whole.curve.at(1),
        correlation_after=whole.direction(bound)[1].at(factor),
        held_out_r=held_out_r,
        rmse_before=float(held_out.loc[1.0, "rmse"]),
        rmse_after=float(held_out.loc[float(bound), "rmse"]),
        held_out_correlation=float(held_out.loc[float(bound), "held_out_correlation"]),
        folds=len(folds),
        _learner=learner,
        _centre=whole.centre,
        _coefficients=np.column_stack([coefficients, whole.ordinary]),
        _trade_off=trade_off,
        _posterior=posterior,
    )
