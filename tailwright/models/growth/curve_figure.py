"""The figure of one growth curve."""

import textwrap
from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from tailwright.models.growth.curve_marks import MARKERS, SHAPE_COLOURS, band, kinds_of_reading
from tailwright.reports.style import PHONE_LETTERS, PHONE_WIDTH, new_figure, styled

if TYPE_CHECKING:
    from tailwright.models.growth.fit import GrowthFit


@styled
def curve_figure(fit: GrowthFit) -> Figure:
    figure = new_figure(PHONE_WIDTH, 3.9, layout="constrained")
    axes = figure.add_subplot()
    time, reading = fit.case.observed["time"], fit.case.observed["reading"]
    if fit.shape:
        curve, colour = band(fit, 200, 4000), SHAPE_COLOURS[fit.shape]
        axes.fill_between(
            curve.time, curve.lower, curve.upper, color=colour, alpha=0.25, linewidth=0, label="95% band"
        )
        axes.plot(curve.time, curve.middle, color=colour, label="fitted curve")
    for kind, chosen in kinds_of_reading(fit).items():
        if chosen.any():
            size = (4 if len(time) < 100 else 2.5) if MARKERS[kind]["marker"] == "o" else 6
            axes.plot(
                time[chosen], reading[chosen], linestyle="", markersize=size, label=kind, **MARKERS[kind]
            )
    axes.set(xlabel=fit.units["lag"], ylabel=fit.units["height"])
    title = f"{fit.title}: {fit.shape or 'the fit failed its checks'}"
    axes.set_title(textwrap.fill(title, PHONE_LETTERS))
    figure.legend(loc="outside lower center", ncols=4, fontsize=9, columnspacing=1.2, handletextpad=0.4)
    return figure
