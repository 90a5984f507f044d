"""Figures of what the priors expect, and of calibration."""

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.figure import Figure

from tailwright.analyses.priors.prior_predictive import PriorPredictive
from tailwright.diagnostics.residuals.band import simultaneous_band
from tailwright.reports.style import BLUE, GREY, INK, PALE, SKY, new_figure, styled

SHOWN, MOST_PANELS, COLUMNS, MOST_POINTS = 40, 16, 4, 2000


@styled
def prior_figure(result: PriorPredictive) -> Figure:
    observed, simulated = result.observed, result.simulated[:, :SHOWN]
    figure = new_figure(6.5 if result.times is None else 10, 4, layout="constrained")
    figure.suptitle(result.title, x=0.01, ha="left")
    *in_time, spread = figure.subplots(1, 1 if result.times is None else 2, sharey=True, squeeze=False)[0]
    shares = np.linspace(0, 1, min(len(observed), 200))
    spread.plot(shares, np.quantile(simulated, shares, axis=0), color=SKY, linewidth=0.8, alpha=0.7)
    spread.plot([], color=SKY, label="simulated from the priors")
    spread.plot(shares, np.quantile(observed, shares), color=INK, linewidth=2, label="the data")
    spread.set(title="In order of size", xlabel="share of the values that are lower")
    for axes in in_time:
        every = slice(None, None, -(-len(observed) // MOST_POINTS))
        times = np.asarray(result.times)
        axes.set_title("Over time")
        first = np.ones(len(times), bool) if result.series is None else result.series == 0
        axes.plot(
            times[first][every], simulated[first][every, : SHOWN // 2], color=SKY, linewidth=0.8, alpha=0.7
        )
        axes.plot(times[first][every], observed[first][every], "o", color=INK, markersize=3)
        only = "" if first.all() else f" ({result.first_series} only)"
        axes.set_xlabel(f"{getattr(result.times, 'name', '')}{only}")
        if times.dtype.kind == "M":
            axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(axes.xaxis.get_major_locator()))
    # The wildest simulations would flatten everything else.
    ends = np.concatenate([np.quantile(simulated, [0.03, 0.97]), observed])
    if ends.min() > 0 and ends.max() > 100 * np.median(observed):
        spread.set(yscale="log", ylim=(ends.min() / 1.5, ends.max() * 1.5))
        spread.yaxis.set_major_formatter("{x:,.10g}")
    else:
        spread.set_ylim(ends.min() - 0.05 * (np.ptp(ends) or 1), ends.max() + 0.05 * (np.ptp(ends) or 1))
    (in_time or [spread])[0].set_ylabel(result.prior.model.classes().view().response(result.prior))
    figure.legend(loc="outside lower left", ncols=2)
    return figure


@styled
def rank_figure(title: str, ranks: pd.DataFrame) -> Figure:
    names = ranks.columns[:MOST_PANELS]
    columns, rows = min(len(names), COLUMNS), -(-len(names) // COLUMNS)
    figure = new_figure(max(2.5 * columns, 7), 1.9 * rows + 1.1, layout="constrained")
    shown = f" (the first {MOST_PANELS} quantities)" if len(names) < ranks.shape[1] else ""
    figure.suptitle(title + shown, x=0.01, ha="left")
    for number, name in enumerate(names, 1):
        own = np.sort(ranks[name].dropna())
        places, lower, upper = simultaneous_band(len(own), 0.99)
        share, axes = places / (len(own) + 1), figure.add_subplot(rows, columns, number)
        edge, heights = np.append(lower, upper[::-1]), np.append(share, share[::-1])
        axes.fill(edge, heights - edge, color=PALE, linewidth=0, label="99% band if calibrated")
        axes.axhline(0, color=GREY, linewidth=0.8, linestyle="--")
        axes.plot(own[places - 1], share - own[places - 1], color=BLUE)
        axes.set(title=name, xticks=(0, 0.5, 1))
    figure.legend(handles=list(axes.patches), loc="outside upper right", fontsize=9)
    figure.supxlabel("posterior quantile", fontsize=10)
    figure.supylabel("share of true values below it,\nminus the share expected", fontsize=10, ma="center")
    return figure
