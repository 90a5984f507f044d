"""The figure of a correction for dilution."""

import numpy as np
from matplotlib.figure import Figure

from tailwright.analyses.dilution.result import Dilution
from tailwright.analyses.linear.figures import scatter
from tailwright.reports.forest import MOST_PANELS
from tailwright.reports.style import INK, ORANGE, new_figure, styled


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
        scatter(axes, x, unexplained + centred[:, column] * result.uncorrected[name])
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
