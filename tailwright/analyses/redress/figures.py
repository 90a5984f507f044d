"""Figures of redress and of the corrections for dilution."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tailwright.analyses.redress.words import leftover
from tailwright.reports.forest import MOST_PANELS, draw_intervals
from tailwright.reports.style import BLUE, GREY, INK, ORANGE, PALE, new_figure, styled
from tailwright.reports.tables import MAX_ROWS

if TYPE_CHECKING:
    from tailwright.analyses.dilution.result import Dilution
    from tailwright.analyses.redress.result import Redress

MOST_POINTS = 5_000


@styled
def trade_off(result: Redress) -> Figure:
    figure = new_figure(9, 3.7, layout="constrained")
    cost, left = figure.subplots(1, 2)
    table, bound = result.trade_off(), result.settings.bound
    cost.plot(table["bound"], table["rmse"], color=BLUE, label="redressed")
    cost.axhline(result.rmse_before, color=GREY, linestyle="--", linewidth=1, label="unredressed")
    cost.axhline(
        result.rows.y.std(ddof=1), color=GREY, linestyle=":", linewidth=1, label="predicting the mean"
    )
    cost.plot(bound, result.rmse_after, "o", color=ORANGE, label=f"bound {bound:g}")
    cost.set(title="The cost in prediction", ylabel=f"cross-validated RMSE of {result.rows.outcome}")
    left.plot(table["bound"], table["held_out_correlation"], color=BLUE, label="in held-out rows")
    left.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1, label="the bound")
    left.plot(bound, result.held_out_correlation, "o", color=ORANGE)
    left.set(title="The correlation left", ylabel=leftover(result))
    for axes in (cost, left):
        axes.set_xlabel("bound")
        axes.legend()
    return figure


@styled
def residuals(result: Redress) -> Figure:
    figure = new_figure(9, 3.7, layout="constrained")
    y, predictions = result.rows.y[np.argsort(result.rows.positions)], result.predict(unchecked=True)
    panels = figure.subplots(1, 2, sharey=True)
    for axes, column, name in zip(panels, ("unredressed", "estimate"), ("Before", "After"), strict=True):
        left = y - predictions[column].to_numpy()
        _scatter(axes, y, left)
        ends = np.array([y.min(), y.max()])
        axes.axhline(0, color=PALE, zorder=0)
        axes.plot(ends, np.cov(y, left)[0, 1] / y.var(ddof=1) * (ends - y.mean()), color=ORANGE)
        axes.set(title=f"{name} redress", xlabel=result.rows.outcome)
    panels[0].set_ylabel("residual")
    return figure


@styled
def weights(result: Redress) -> Figure:
    result.require_reliable()
    names, has_weights = result.rows.names[:MAX_ROWS], not result.settings.has_kernel
    figure = new_figure(5 + 4 * has_weights, 1.4 + 0.28 * len(names), layout="constrained")
    panels = figure.subplots(1, 1 + has_weights, sharey=True, squeeze=False)[0]
    levels, count = (0.95, 0.5), len(names)
    if has_weights:
        spreads = result.rows.x[:, :count].std(axis=0, ddof=1)[:, None]
        draw_intervals(
            panels[0],
            names,
            *(result.summary(p).iloc[1 : count + 1, 1:].to_numpy() * spreads for p in levels),
        )
        before = result.unredressed.to_numpy()[1 : count + 1] * spreads[:, 0]
        panels[0].plot(before, range(count), "x", color=INK)
        panels[0].set(title="Weights (crosses: before redress)", xlabel=f"{result.rows.outcome} per SD")
    draw_intervals(panels[-1], names, *(result.structure(p).iloc[:count, 1:].to_numpy() for p in levels))
    panels[-1].set(
        title="Structure coefficients", xlabel="correlation with the predictions", xlim=(-1.05, 1.05)
    )
    panels[-1].set_xticks([-1, -0.5, 0, 0.5, 1])
    for axes in panels:
        axes.axvline(0, color=GREY, linewidth=0.8)
    if count < len(result.rows.names):
        figure.suptitle(f"The first {count} of {len(result.rows.names)} predictors")
    return figure


FIGURES = {"trade_off": trade_off, "residuals": residuals, "weights": weights}


@styled
def corrected_lines(result: Dilution) -> Figure:
    rows, table = result.rows, result.summary().set_index("quantity")
    names = list(result.sources)[:MOST_PANELS]
    across, down = min(len(names), 3), -(-len(names) // 3)
    figure = new_figure(2 + 3.5 * across, 3.8 * down, layout="constrained")
    centred = rows.x - rows.x.mean(axis=0)
    unexplained = rows.y - centred @ result.uncorrected.to_numpy()[1:]
    for number, name in enumerate(names, 1):
        axes, column = figure.add_subplot(down, across, number), rows.names.index(name)
        x, (slope, lower, upper) = rows.x[:, column], table.loc[name]
        _scatter(axes, x, unexplained + centred[:, column] * result.uncorrected[name])
        axes.set_ylim(axes.get_ylim())
        grid, middle = np.array([x.min(), x.mean(), x.max()]), rows.y.mean()
        steps = grid - x.mean()
        axes.plot(grid, middle + steps * result.uncorrected[name], "--", color=INK, label="least squares")
        if result.reliable:
            axes.plot(grid, middle + steps * slope, color=ORANGE, label="corrected")
            axes.fill_between(
                grid, middle + steps * lower, middle + steps * upper, color=ORANGE, alpha=0.25, lw=0
            )
        axes.set(xlabel=f"{name}, as measured", ylabel=rows.outcome)
    figure.axes[0].legend()
    if len(names) < len(result.sources):
        figure.suptitle(f"The first {len(names)} of {len(result.sources)} noisy predictors")
    return figure


def _scatter(axes: Axes, x: np.ndarray, y: np.ndarray) -> None:
    shown = np.argsort(x)[np.linspace(0, len(x) - 1, min(len(x), MOST_POINTS)).astype(int)]
    label = f"{len(shown):,} of {len(x):,} rows"
    axes.plot(x[shown], y[shown], ".", color=BLUE, alpha=0.45, markeredgewidth=0)
    if len(shown) < len(x):
        axes.text(1, 0.02, label, transform=axes.transAxes, ha="right", color=GREY)
