"""What the figures of redress and of the corrections for dilution share."""

import numpy as np
from matplotlib.axes import Axes

from tailwright.reports.style import BLUE, GREY

MOST_POINTS = 5_000


def scatter(axes: Axes, x: np.ndarray, y: np.ndarray) -> None:
    shown = np.argsort(x)[np.linspace(0, len(x) - 1, min(len(x), MOST_POINTS)).astype(int)]
    label = f"{len(shown):,} of {len(x):,} rows"
    axes.plot(x[shown], y[shown], ".", color=BLUE, alpha=0.45, markeredgewidth=0)
    if len(shown) < len(x):
        axes.text(1, 0.02, label, transform=axes.transAxes, ha="right", color=GREY)
