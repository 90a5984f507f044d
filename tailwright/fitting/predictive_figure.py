"""The distribution of the data against those of data sets simulated from the fit."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tailwright.fitting.replicates import Replicates, replicates_of
from tailwright.fitting.residuals_of_fit import source_of
from tailwright.reports.style import (
    BLUE,
    INK,
    ORANGE,
    PHONE_WIDTH,
    make_logarithmic,
    new_figure,
    shorten,
    styled,
)

if TYPE_CHECKING:
    from tailwright.fitting.result import Fit

SIMULATIONS, POINTS, MOST_PANELS = 200, 400, 12
SKEWED = 8  # the reach above the median over that below it, from which positive values get a log axis


@styled
def predictive_figure(fit: Fit, new_groups: bool) -> Figure:
    """Cumulative shares, since a density would smear the values at a limit over both sides of it."""
    variables = replicates_of(source_of(fit), SIMULATIONS, new_groups)
    shown = min(len(variables), MOST_PANELS)
    columns = min(shown, 2)
    rows = -(-shown // columns)
    figure = new_figure(max(4.4 * columns, PHONE_WIDTH), 0.6 + 3.1 * rows, layout="constrained")
    legend: dict[str, Artist] = {}
    for number, (name, own) in enumerate(list(variables.items())[:shown], 1):
        axes = figure.add_subplot(rows, columns, number)
        _draw(axes, own)
        axes.set(xlabel=shorten(name, 50), ylabel="share at or below")
        handles, labels = axes.get_legend_handles_labels()
        legend |= dict(zip(labels, handles, strict=True))
    entries: Any = list(legend.values()), list(legend)
    figure.legend(*entries, loc="outside lower left", ncols=2, fontsize=9)
    if shown < len(variables):
        figure.suptitle(f"The first {shown} of {len(variables)} variables")
    return figure


def shares_up_to(values: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """For each column of (row, data set), as (data set, point). Rounding error does not part a value from its limit."""
    reach = grid + 1e-9 * np.abs(grid)
    return np.array([np.searchsorted(np.sort(own), reach, "right") for own in values.T]) / len(values)


def _draw(axes: Axes, own: Replicates) -> None:
    observed = own.observed.astype(float)
    # Heavy tails would stretch the axis, so it ends near the data. What lies beyond shows as a band short of 0 or 1.
    ends = np.quantile(own.simulated, [0.01, 0.99], method="nearest")
    low, middle, high = min(observed.min(), ends[0]), np.median(observed), max(observed.max(), ends[1])
    is_log = low > 0 and high - middle > SKEWED * (middle - low)
    even = np.geomspace(low, high, POINTS) if is_log else np.linspace(low, high, POINTS)
    grid = np.union1d(even, np.quantile(observed, np.linspace(0, 1, POINTS), method="nearest"))
    lower, median, upper = np.quantile(shares_up_to(own.simulated, grid), [0.025, 0.5, 0.975], axis=0)
    band = "95% of simulated data sets"
    axes.fill_between(grid, lower, upper, step="post", color=BLUE, alpha=0.25, linewidth=0, label=band)
    axes.step(grid, median, where="post", color=BLUE, linewidth=1, label="their median")
    [shares] = shares_up_to(observed[:, None], grid)
    axes.step(np.r_[low, grid], np.r_[0, shares], where="post", color=INK, linewidth=1.4, label="the data")
    for way, marker, words in ((-1, "<", "below"), (1, ">", "above")):
        if len(limits := np.unique(observed[own.censoring == way])):
            [heights] = shares_up_to(observed[:, None], limits)
            label = f"values {words} a limit, put at it"
            axes.plot(limits, heights, marker, color=ORANGE, markersize=6, label=label)
    if is_log:
        make_logarithmic(axes, "x")
