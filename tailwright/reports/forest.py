"""Intervals for a list of quantities."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tailwright.reports import text
from tailwright.reports.style import BLUE, PALE, new_figure, styled

if TYPE_CHECKING:
    from tailwright.fitting.batch import Batch
    from tailwright.fitting.result import Fit

MOST_PANELS = 6


def draw_intervals(axes: Axes, names: Sequence[str], wide: np.ndarray, narrow: np.ndarray) -> None:
    """`wide` and `narrow` have rows of (estimate, lower, upper)."""
    rows = np.arange(len(names))
    axes.hlines(rows, wide[:, 1], wide[:, 2], color=BLUE, linewidth=1.2)
    axes.hlines(rows, narrow[:, 1], narrow[:, 2], color=BLUE, linewidth=4)
    axes.plot(wide[:, 0], rows, "o", color="white", markeredgecolor=BLUE, markersize=5)
    axes.set_yticks(rows, names, parse_math=False)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.grid(axis="x", color=PALE, linewidth=0.6)
    axes.set_axisbelow(True)


@styled
def forest(fit: "Fit") -> Figure:
    names = fit.posterior.quantities[: text.MAX_ROWS]
    figure = new_figure(7, 1.2 + 0.28 * len(names), layout="constrained")
    axes = figure.add_subplot()
    draw_intervals(axes, names, *(fit.estimates(level)[: len(names)] for level in (0.95, 0.5)))
    total = len(fit.posterior.quantities)
    shown = f": the first {len(names)} of {total:,} quantities" if total > len(names) else ""
    axes.set_title(text.heading(fit) + shown if fit.reliable else text.answer(fit))
    axes.set_xlabel("median, with 50% and 95% intervals")
    return figure


@styled
def batch_forest(batch: "Batch") -> Figure:
    """A panel for each of the first quantities, and a row for each of the first items."""
    fits = list(batch.fits.values())[: text.MAX_ROWS]
    every = list(dict.fromkeys(name for fit in fits for name in fit.posterior.quantities))
    names = every[:MOST_PANELS]
    figure = new_figure(2.5 + 2 * len(names), 1.4 + 0.28 * len(fits), layout="constrained")
    labels = [", ".join(map(str, fit.key)) for fit in fits]
    tables = [
        np.array([f.summary(p).set_index("quantity").reindex(names) for f in fits]) for p in (0.95, 0.5)
    ]
    panels = figure.subplots(1, len(names), sharey=True, squeeze=False)[0]
    for number, (axes, name) in enumerate(zip(panels, names, strict=True)):
        draw_intervals(axes, labels, *(table[:, number] for table in tables))
        axes.set_xlabel(name)
    if len(names) < len(every) or len(fits) < len(batch):
        figure.suptitle(f"{len(names)} of {len(every)} quantities, for {len(fits)} of {len(batch):,} items")
    return figure
