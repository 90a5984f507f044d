"""Intervals for a list of quantities."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tailwright.reports.style import BLUE, PALE, PHONE_WIDTH, new_figure, styled
from tailwright.reports.tables import MAX_ROWS

MOST_PANELS = 6
LETTER = 0.085  # inches


def forest_width(names: Sequence[str], *captions: str) -> float:
    """In inches: no more than the text needs, so that a phone shows whole intervals."""
    beside, along = (LETTER * max(map(len, texts), default=0) for texts in (names, captions))
    return max(beside + max(along + 0.5, 3.7), PHONE_WIDTH)


def draw_bounds(
    axes: Axes, places: np.ndarray, numbers: np.ndarray, colour: Any, upright: bool = False
) -> None:
    """For each row of (estimate, lower, upper) that is open at one end, an arrowhead that points that way."""
    for known, unknown, marker in ((1, 2, "^" if upright else ">"), (2, 1, "v" if upright else "<")):
        if (rows := np.isinf(numbers[:, unknown]) & np.isfinite(numbers[:, known])).any():
            points = numbers[rows, known], places[rows]
            axes.plot(*(points[::-1] if upright else points), marker, color=colour, markerfacecolor="white")


def draw_intervals(axes: Axes, names: Sequence[str], wide: np.ndarray, narrow: np.ndarray) -> None:
    """`wide` and `narrow` have rows of (estimate, lower, upper)."""
    rows = np.arange(len(names))
    axes.hlines(rows, wide[:, 1], wide[:, 2], color=BLUE, linewidth=1.2)
    axes.hlines(rows, narrow[:, 1], narrow[:, 2], color=BLUE, linewidth=4)
    axes.plot(wide[:, 0], rows, "o", color="white", markeredgecolor=BLUE, markersize=5)
    draw_bounds(axes, rows, wide, BLUE)
    axes.set_yticks(rows, names, parse_math=False)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.grid(axis="x", color=PALE, linewidth=0.6)
    axes.set_axisbelow(True)


@styled
def forest(title: str, names: Sequence[str], wide: np.ndarray, narrow: np.ndarray) -> Figure:
    """The first quantities, with their 95% and 50% intervals."""
    if len(names) > MAX_ROWS:
        title, names = f"{title}: the first {MAX_ROWS} of {len(names):,} quantities", names[:MAX_ROWS]
    # A variable's elements share an axis, but different variables may be on any scale.
    variables = [
        list(rows) for _, rows in groupby(range(len(names)), lambda row: names[row].partition("[")[0])
    ]
    heights = [0.28 * len(rows) for rows in variables]
    figure = new_figure(
        forest_width(names, title), 0.6 + sum(heights) + 0.35 * len(variables), layout="constrained"
    )
    panels = figure.subplots(len(variables), squeeze=False, height_ratios=heights)[:, 0]
    for axes, rows in zip(panels, variables, strict=True):
        draw_intervals(axes, [names[row] for row in rows], wide[rows], narrow[rows])
    panels[0].set_title(title)
    panels[-1].set_xlabel("median, with 50% and 95% intervals")
    return figure


@styled
def forest_by_item(
    items: Sequence[str], total: int, wide: list[pd.DataFrame], narrow: list[pd.DataFrame]
) -> Figure:
    """A panel for each of the first quantities, and a row for each item, whose summaries are given."""
    every = list(dict.fromkeys(name for summary in wide for name in summary["quantity"]))
    names = every[:MOST_PANELS]
    across = 2 if len(names) == 4 else min(len(names), 3)
    down = -(-len(names) // across)
    figure = new_figure(2.5 + 2 * across, 0.4 + down * (0.8 + 0.28 * len(items)), layout="constrained")
    tables = [np.array([own.set_index("quantity").reindex(names) for own in each]) for each in (wide, narrow)]
    for number, name in enumerate(names):
        axes = figure.add_subplot(down, across, number + 1)
        draw_intervals(axes, items, *(table[:, number] for table in tables))
        axes.set_xlabel(name)
        axes.tick_params(labelleft=number % across == 0)
    if len(names) < len(every) or len(items) < total:
        figure.suptitle(f"{len(names)} of {len(every)} quantities, for {len(items)} of {total:,} items")
    return figure
