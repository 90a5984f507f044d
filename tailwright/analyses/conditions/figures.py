"""The paper's figure: each condition's curve over its readings."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from tailwright.analyses.conditions.curves import ConditionCurve
from tailwright.analyses.contrasts.design import Condition, amounts
from tailwright.analyses.contrasts.words import name_levels
from tailwright.models.growth.fit import GrowthFit
from tailwright.models.growth.terms import time_axis
from tailwright.reports.style import COLOURS, GREY, label_width, line_style, new_figure, shorten, styled

if TYPE_CHECKING:
    from tailwright.analyses.conditions.result import Conditions

MOST_PANELS, MOST_DOSES, LONGEST = 32, 24, 30


@styled
def curves_figure(
    found: Conditions,
    curves: Mapping[Condition, ConditionCurve | None],
    fit: GrowthFit,
    threshold: float | None,
) -> Figure:
    """Colours show the dose, or else the treatment. `fit` is any of the batch, for its units."""
    design = found.design
    factor = found.dose.name if found.dose else design.compare
    place, levels = design.factors.index(factor), design.levels[factor]
    is_graded = found.dose is not None and len(levels) <= MOST_DOSES
    if numeric := amounts(levels):
        levels = [levels[rank] for rank in np.argsort(numeric[0])]
    # More treatments than there are colours are split among panels, each with its own legend.
    page = len(levels) if is_graded else len(COLOURS)
    looks = {level: _look(rank % page, page, is_graded) for rank, level in enumerate(levels)}
    panels: dict[tuple, dict[str, ConditionCurve]] = defaultdict(dict)
    for condition, curve in curves.items():
        own = panels[condition[:place] + condition[place + 1 :], levels.index(condition[place]) // page]
        own |= {condition[place]: curve} if curve else {}

    shown = list(panels.items())[:MOST_PANELS]
    across = len(shown) if len(shown) <= 3 else 2 if len(shown) == 4 else 3 if len(shown) <= 9 else 4
    down, shares_legend = -(-len(shown) // across), len(levels) <= page
    beside = 0.8 + label_width(shorten(label, LONGEST) for label in (factor, *levels)) if shares_legend else 0
    width = min(0.7 + beside + across * (4.6 if across == 1 else 3.4), 12)
    tall = max(0.6 + down * (3.4 if down == 1 else 2.4), 0.5 + 0.19 * len(levels) * shares_legend)
    figure = new_figure(width, tall, layout="constrained")
    grid = figure.subplots(down, across, sharex=True, sharey=True, squeeze=False).ravel()
    others = [name for name in design.factors if name != factor]
    for number, (axes, ((within, _), own)) in enumerate(zip(grid, shown, strict=False)):
        for level, curve in own.items():
            _draw_curve(axes, curve, looks[level], fit)
        if threshold is not None:
            axes.axhline(threshold, color=GREY, linestyle="--", linewidth=0.9)
        axes.set_title(shorten(name_levels(others, within), LONGEST), fontsize=10, y=1)
        if number + across >= len(shown):
            axes.set_xlabel(time_axis(fit.units["lag"]))
            axes.tick_params(labelbottom=True)
        if number % across == 0:
            axes.set_ylabel(shorten(fit.model.response, LONGEST))
        if not shares_legend:
            axes.legend(*legend_entries(list(own), looks), fontsize=8)
    for axes in grid[len(shown) :]:
        axes.remove()
    _set_scale(grid[0], [curve for _, own in shown for curve in own.values()], fit, threshold)
    if shares_legend:
        title = shorten(factor, LONGEST)
        figure.legend(
            *legend_entries(levels, looks),
            title=title,
            loc="outside right upper",
            fontsize=9,
            alignment="left",
        )
    if len(panels) > len(shown):
        figure.suptitle(f"The first {len(shown)} of {len(panels):,} panels", color=GREY)
    return figure


def _look(rank: int, count: int, is_graded: bool) -> dict[str, Any]:
    if not is_graded:
        return line_style(rank)
    colour = colormaps["viridis"](0.88 * rank / max(count - 1, 1))
    return line_style(rank % len(COLOURS)) | {"color": colour, "markerfacecolor": colour}


def legend_entries(
    levels: Sequence[str], looks: Mapping[str, dict[str, Any]]
) -> tuple[list[Line2D], list[str]]:
    return [Line2D([], [], **looks[level]) for level in levels], [shorten(level, LONGEST) for level in levels]


def _as_measured(values: np.ndarray, fit: GrowthFit) -> np.ndarray:
    return np.exp(values) if fit.model.log else values


def _draw_curve(axes: Axes, curve: ConditionCurve, look: dict[str, Any], fit: GrowthFit) -> None:
    colour, (time, value, side) = look["color"], curve.readings.T
    lower, mean, upper = _as_measured(curve.mean + 2 * np.array([[-1], [0], [1]]) * curve.error, fit)
    axes.fill_between(curve.time, lower, upper, color=colour, alpha=0.15, linewidth=0)
    axes.plot(curve.time, mean, color=colour, linewidth=1.4, zorder=3)
    size = float(np.clip(24 / np.sqrt(len(time)), 1.4, 4.5))
    points = np.array([time, _as_measured(value, fit)])
    axes.plot(
        *points[:, side == 0], look["marker"], color=colour, markersize=size, alpha=0.55, markeredgewidth=0
    )
    for sign, marker in ((1, "^"), (-1, "v")):
        if (side == sign).any():
            axes.plot(
                *points[:, side == sign], marker, color=colour, markersize=size + 2, markerfacecolor="white"
            )


def _set_scale(axes: Axes, curves: list[ConditionCurve], fit: GrowthFit, threshold: float | None) -> None:
    """The curves set the range, so that one wild reading does not flatten them."""
    if fit.model.log:
        axes.set_yscale("log")
    means = np.array([value for curve in curves for value in curve.mean if np.isfinite(value)])
    if not len(means):
        return
    values = np.concatenate([means, *(curve.readings[:, 1] for curve in curves)])
    reach = 0.3 * (np.ptp(means) or 1)
    low, high = np.clip([values.min(), values.max()], means.min() - reach, means.max() + reach)
    ends = _as_measured(np.array([low - reach / 8, high + reach / 8]), fit)
    if threshold is None or ends[0] < threshold < ends[1]:
        axes.set_ylim(*ends)
