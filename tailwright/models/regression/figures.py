"""The plot of group effects, and the list of a regression's figures."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from tailwright.errors import DataError
from tailwright.models.regression.effect_figures import effect_figure, forest_figure, panels_for
from tailwright.reports.style import BLUE, GREY, styled

if TYPE_CHECKING:
    from tailwright.models.regression.fit import RegressionFit

MOST_GROUP_LABELS = 60


@styled
def group_figure(fit: RegressionFit) -> Figure:
    sets = list(fit.groups().groupby(["factor", "quantity"], sort=False))
    if not sets:
        raise DataError("The model has no groups. Add them to the formula, as in (1 | plot).")
    labelled = max((len(rows) for _, rows in sets if len(rows) <= MOST_GROUP_LABELS), default=0)
    figure, panels = panels_for(len(sets), max(1.2 + 0.14 * labelled, 3.2))
    for axes, ((factor, quantity), rows) in zip(panels, sets, strict=False):
        rows = rows.sort_values("estimate")
        places, few = np.arange(len(rows)), len(rows) <= MOST_GROUP_LABELS
        axes.hlines(
            places, rows["lower"], rows["upper"], color=BLUE, linewidth=1.2 if few else 0.3, alpha=0.7
        )
        axes.plot(rows["estimate"], places, "o", color=BLUE, markersize=3.5 if few else 1)
        axes.axvline(0, color=GREY, linewidth=0.8)
        if few:
            axes.set_yticks(places, rows["group"], parse_math=False, fontsize=8)
        axes.set(xlabel=quantity, ylabel=factor if few else f"{factor}, in rank order", ylim=(-1, len(rows)))
    return figure


FIGURES = {"effects": effect_figure, "forest": forest_figure, "groups": group_figure}
