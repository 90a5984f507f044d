"""Intervals for a list of quantities."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from tailwright.reports import text
from tailwright.reports.style import BLUE, PALE, new_figure, styled

if TYPE_CHECKING:
    from tailwright.fitting.result import Fit


@styled
def forest(fit: "Fit") -> Figure:
    names = fit.posterior.quantities[: text.MAX_ROWS]
    wide, narrow = (fit.estimates(level)[: len(names)] for level in (0.95, 0.5))
    figure = new_figure(7, 1.2 + 0.28 * len(names), layout="constrained")
    axes = figure.add_subplot()
    rows = np.arange(len(names))
    axes.hlines(rows, wide[:, 1], wide[:, 2], color=BLUE, linewidth=1.2)
    axes.hlines(rows, narrow[:, 1], narrow[:, 2], color=BLUE, linewidth=4)
    axes.plot(wide[:, 0], rows, "o", color="white", markeredgecolor=BLUE)
    axes.set_yticks(rows, names, parse_math=False)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.grid(axis="x", color=PALE, linewidth=0.6)
    total = len(fit.posterior.quantities)
    shown = f": the first {len(names)} of {total:,} quantities" if total > len(names) else ""
    axes.set_title(text.heading(fit) + shown if fit.reliable else text.answer(fit))
    axes.set_xlabel("median, with 50% and 95% intervals")
    return figure
