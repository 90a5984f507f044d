"""A redress in words."""

from typing import TYPE_CHECKING

import pandas as pd

from tailwright.analyses.linear.words import beside, interval_method, interval_table, parts, two_places
from tailwright.naming import counted
from tailwright.reports.numbers import rounded
from tailwright.reports.section import Section
from tailwright.reports.tables import MAX_ROWS, cut_table

if TYPE_CHECKING:
    from tailwright.analyses.redress.result import Redress

MODELS = {"ols": "least squares", "ridge": "ridge regression", "kernel_ridge": "kernel ridge regression"}
OUT_OF_FOLD = "Take the factor out of fold: out_of_fold=True, or --out-of-fold."
CAPTIONS = {
    "trade_off": "What each bound costs in cross-validated error, and the correlation that it leaves in held-out rows.",
    "residuals": "The fitted rows' residuals against the outcome, before and after redress, with their trend.",
    "weights": "Redressed weights per SD of each predictor, and structure coefficients, with 50% and 95% intervals.",
}


def title(result: Redress) -> str:
    return f"Regression Redress of {result.rows.outcome}, by {MODELS[result.settings.model]}"


def leftover(result: Redress) -> str:
    return (
        f"{'Spearman ' * (result.settings.correlation == 'spearman')}corr({result.rows.outcome}, residuals)"
    )


def answer(result: Redress) -> str:
    settings, before = result.settings, two_places(result.correlation_before)
    subject = leftover(result) + " out of fold" * settings.out_of_fold
    errors = [rounded(each, result.rmse_before / 10) for each in (result.rmse_before, result.rmse_after)]
    if result.factor == 1:
        return (
            f"No redress is needed: {subject} is {before}, within the bound of {settings.bound:g}. "
            f"The factor is 1, which costs nothing in prediction: the cross-validated RMSE is {errors[0]}."
        )
    estimate, interval = parts(*result.summary().iloc[-1, 1:])
    change = result.rmse_after / result.rmse_before - 1
    cost = f"costs {change:.1%} in" if change >= 0 else f"gains {-change:.1%} in"
    worse = ", which is worse than always predicting the mean" * bool(
        result.rmse_after > result.rows.y.std(ddof=1)
    )
    return (
        f"A redress factor of {estimate} (95% interval {interval}) takes {subject} from {before} to "
        f"{two_places(result.correlation_after)}. It {cost} prediction: the cross-validated RMSE goes from "
        f"{errors[0]} to {errors[1]}{worse}."
    )


def verdict(result: Redress) -> str:
    bound, held_out = f"{result.settings.bound:g}", two_places(result.held_out_correlation)
    match result.fault:
        case "no signal":
            return (
                f"Not reliable: held-out predictions do not clearly follow {result.rows.outcome} "
                f"(r = {two_places(result.held_out_r)}), so redress may only magnify noise. "
                "Use more rows or better predictors."
            )
        case "out of reach":
            return (
                f"Not reliable: a rank correlation moves in steps, and no factor brings this one within {bound}. "
                f"The nearest is {two_places(result.correlation_after)}. Loosen the bound, or use Pearson's."
            )
        case "overfitted":
            remedy = "Use a simpler model." if result.settings.out_of_fold else OUT_OF_FOLD
            return (
                f"Not reliable: in held-out rows the correlation is {held_out}, well beyond {bound}. {remedy}"
            )
    excess = abs(result.correlation_after) - result.settings.bound
    met = "is met" if excess < 1e-6 else f"is met to within {rounded(excess)}, the nearest step of the ranks"
    return f"Reliable: the bound of {bound} {met}, and in held-out rows the correlation is {held_out}."


def cautions(result: Redress) -> list[str]:
    exactly = result.settings.model == "ols" and not result.settings.needs_rows
    return [
        (
            "Least squares always leaves a correlation of √(1 − R²), so that is no evidence of bias."
            if exactly
            else "Even a correct model leaves a correlation of about √(1 − R²), so that is no evidence of bias."
        ),
        "Redress does not undo measurement error or recover the true slope. The reliability correction is for that.",
    ]


def tables(result: Redress, most: int = MAX_ROWS) -> list[tuple[str, pd.DataFrame]]:
    structure = interval_table(result.structure(), "structure coefficient")
    titled = [("Each predictor's correlation with the predictions", structure)]
    if not result.settings.has_kernel:
        weights = interval_table(result.summary()[:-1], "redressed")
        weights["unredressed"] = beside(result.summary()[:-1], result.unredressed)
        titled.insert(0, ("Weights, in the predictors' own units", weights))
    return [(heading, cut_table(table, most)) for heading, table in titled]


def sections(result: Redress) -> list[Section]:
    trade = result.trade_off()
    shown = pd.DataFrame(
        {
            "bound": [f"{bound:g}" if bound < 1 else "none" for bound in trade["bound"]],
            "factor": trade["factor"].map(rounded),
            "cross-validated RMSE": trade["rmse"].map(rounded),
            "held-out correlation": trade["held_out_correlation"].map(two_places),
        }
    )
    worth_showing = (trade["factor"] != 1) | trade["bound"].isin([result.settings.bound, 1])
    checks = (
        "Three things are checked: that held-out predictions follow the outcome better than chance (their "
        f"correlation with it is {two_places(result.held_out_r)}), that the bound is reached, and that held-out "
        "rows do not exceed it by much more than chance allows."
    )
    kinds = [kind for kind in CAPTIONS if result.reliable or kind != "weights"]
    estimates = [Section("Estimates", tables=tables(result, len(result.rows.names) + 1))]
    return [
        Section("Figures", figures=[(CAPTIONS[kind], result.plot(kind)) for kind in kinds]),
        Section("Checks", [checks], tables=[("", shown[worth_showing])]),
        *(estimates if result.reliable else []),
        Section("Methods", _methods(result)),
    ]


def _methods(result: Redress) -> list[str]:
    settings, rows = result.settings, result.rows
    fitted = f"{rows.outcome} ~ {rows.formula} was fitted to {counted(len(rows.y), 'row')} by {MODELS[settings.model]}"
    if settings.alpha:
        fitted += f" on standardised predictors, with a penalty of {settings.alpha:.4g}"
    if settings.gamma:
        fitted += f" and the kernel exp(−{settings.gamma:.4g} × distance²) from {result.landmarks:,} rows"
    how = (
        "The loss was minimised exactly under the bound (Treder and others, 2021)"
        if settings.exact or (settings.model == "ols" and not settings.needs_rows)
        else "Its centred predictions were scaled by the factor nearest to 1 that meets the bound"
    )
    where = "leave-one-out predictions" if settings.out_of_fold else "the fitted rows"
    return [
        f"{fitted}. {how}: |{leftover(result)}| ≤ {settings.bound:g}, in {where}. Errors are from {result.folds}-fold "
        "cross-validation, in which each fold found its own factor.",
        "Estimates are the solution for these rows, and intervals are for the one that the whole population would "
        f"give. {interval_method(len(rows.y), result.groups, result.seed)}",
    ]
