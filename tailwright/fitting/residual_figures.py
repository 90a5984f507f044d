"""Plots of residuals. Each function gives a panel, and `arrange` makes a figure of them."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tailwright.diagnostics.residuals.band import simultaneous_band
from tailwright.diagnostics.residuals.patterns import QUARTILES, quartile_curves, scaled_ranks, split_by
from tailwright.diagnostics.residuals.scores import Scores
from tailwright.reports.numbers import rounded
from tailwright.reports.style import BLUE, GREY, INK, PALE, RED, new_figure, styled

Panel = Callable[[Axes], None]
MOST_POINTS = 4000
MOST_GROUPS = 24
MOST_JOINED = 300
MOST_VARIABLES = 8
COLUMNS = 3


@styled
def arrange(title: str, panels: Mapping[str, Sequence[Panel]]) -> Figure:
    """Each variable's panels start a new row."""
    most = max(map(len, panels.values()))
    columns, rows_each = min(most, COLUMNS), -(-most // COLUMNS)
    shown = list(panels)[:MOST_VARIABLES]
    if len(shown) < len(panels):
        title += f": the first {len(shown)} variables"
    rows = rows_each * len(shown)
    figure = new_figure(max(3.9 * columns, 6.5), 3.7 * rows + 0.3, layout="constrained")
    figure.suptitle(title, x=0.01, ha="left")
    for place, name in enumerate(shown):
        label = f"residual of {name}" if name else "residual"
        for number, panel in enumerate(panels[name], place * rows_each * columns + 1):
            axes = figure.add_subplot(rows, columns, number)
            axes.set(ylim=(-0.03, 1.03), yticks=np.linspace(0, 1, 5), ylabel=label)
            panel(axes)
    crosses = [handle for axes in figure.axes for handle in axes.get_legend_handles_labels()[0]]
    if crosses:
        figure.legend(handles=crosses[:1], loc="outside upper right", fontsize=9, handletextpad=0.1)
    return figure


def qq(values: np.ndarray) -> Panel:
    def draw(axes: Axes) -> None:
        ranks, lower, upper = simultaneous_band(len(values))
        expected, found = ranks / (len(values) + 1), np.sort(values)[ranks - 1]
        outside = (found < lower) | (found > upper)
        axes.fill_between(expected, lower, upper, color=PALE, linewidth=0)
        axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle="--")
        axes.scatter(expected, found, s=9, c=np.where(outside, RED, BLUE), linewidths=0, zorder=3)
        axes.set(title="QQ plot, with a simultaneous 95% band", xlabel="expected if the model is right")

    return draw


def trend(scores: Scores, name: str, predictor: np.ndarray) -> Panel:
    def draw(axes: Axes) -> None:
        ranks = scaled_ranks(predictor)
        _points(axes, ranks, scores)
        levels = np.unique(ranks)
        grid = levels if len(levels) <= 5 else np.linspace(levels[0], levels[-1], 40)
        marker = "o" if len(levels) <= 5 else ""
        axes.plot(grid, quartile_curves(scores.values, ranks, grid), color=BLUE, marker=marker, linewidth=1.8)
        # Points are spaced by rank, but the labels are the predictor's own values.
        ticks = np.unique(np.quantile(ranks, np.linspace(0, 1, 5), method="nearest"))
        axes.set_xticks(ticks, [rounded(float(predictor[ranks == tick][0])) for tick in ticks])
        axes.set(title=f"Quartiles against {name}", xlabel=f"{name}, spaced by rank", xlim=(-0.03, 1.03))

    return draw


def groups(values: np.ndarray, name: str, codes: np.ndarray, levels: pd.Index) -> Panel:
    def draw(axes: Axes) -> None:
        members, title = split_by(values, codes), f"By {name}"
        shown = np.arange(len(members))
        if len(members) > MOST_GROUPS:
            oddness = [abs(member.mean() - 0.5) * np.sqrt(len(member)) for member in members]
            shown = np.sort(np.argsort(oddness)[-MOST_GROUPS:])
            title += f": the {MOST_GROUPS} most extreme of {len(members):,}"
        _guides(axes)
        axes.boxplot(
            [members[level] for level in shown],
            patch_artist=True,
            boxprops={"facecolor": PALE, "edgecolor": GREY},
            medianprops={"color": BLUE, "linewidth": 1.8},
            flierprops={"markersize": 3},
        )
        labels = [str(levels[level]) for level in shown]
        labels = [label if len(label) <= 20 else f"{label[:19]}…" for label in labels]
        crowded = sum(map(len, labels)) > 30
        axes.set_xticks(np.arange(len(shown)) + 1, labels, rotation=90 * crowded, fontsize=10 - 2 * crowded)
        axes.set(title=title)

    return draw


def over_time(scores: Scores, name: str, time: np.ndarray, series: np.ndarray | None) -> Panel:
    def draw(axes: Axes) -> None:
        _points(axes, time, scores)
        if len(time) <= MOST_JOINED:
            for rows in split_by(
                np.arange(len(time)), np.zeros(len(time), int) if series is None else series
            ):
                rows = rows[np.argsort(time[rows])]
                axes.plot(time[rows], scores.values[rows], color=BLUE, linewidth=0.7, alpha=0.6)
        else:
            ranks, grid = scaled_ranks(time), np.linspace(0, 1, 40)
            axes.plot(np.quantile(time, grid), quartile_curves(scores.values, ranks, grid), color=BLUE)
        axes.set(title="Over time", xlabel=name)

    return draw


def _guides(axes: Axes) -> None:
    for level in QUARTILES:
        axes.axhline(level, color=GREY, linewidth=0.8, linestyle="--")


def _points(axes: Axes, x: np.ndarray, scores: Scores) -> None:
    _guides(axes)
    shown = np.random.default_rng(0).permutation(np.flatnonzero(~scores.extreme))[:MOST_POINTS]
    size, alpha = (12, 0.5) if len(shown) < 500 else (5, 0.25)
    axes.scatter(x[shown], scores.values[shown], s=size, color=INK, alpha=alpha, linewidths=0)
    if (far := scores.extreme).any():
        axes.scatter(
            x[far], scores.values[far], s=22, color=RED, marker="x", linewidths=1, label="far in the tails"
        )
