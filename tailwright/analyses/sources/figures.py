"""The figures of a comparison of two sources."""

import textwrap
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tailwright.analyses.sources import words
from tailwright.reports.forest import draw_intervals, forest_width
from tailwright.reports.style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PALE,
    PHONE_LETTERS,
    PHONE_WIDTH,
    RED,
    new_figure,
    shorten,
    styled,
)

if TYPE_CHECKING:
    from tailwright.analyses.sources.result import SourceComparison

COLOURS = (BLUE, ORANGE)
BANDS = (
    ("simultaneous_lower", "simultaneous_upper", "#E8E8E8", "95% of shuffles, whole curve"),
    ("lower", "upper", "#BDBDBD", "95% of shuffles, each point"),
)
DIFFERENCES = {
    "difference": "cross-fitted",
    "regression_difference": "regression",
    "unadjusted_difference": "unadjusted",
}
LONGEST_LABEL = 24


@styled
def estimates_figure(result: SourceComparison) -> Figure:
    names, label = list(DIFFERENCES.values()), f"{result.survey.outcome.name}: {words.contrast(result)}"
    figure = new_figure(forest_width(names, label), 2.1, layout="constrained")
    axes = figure.add_subplot()
    wide, narrow = (
        result.summary(p, full=False).set_index("quantity").loc[list(DIFFERENCES)] for p in (0.95, 0.9)
    )
    if margin := result.settings.margin:
        axes.axvspan(-margin, margin, color=GREEN, alpha=0.15, linewidth=0)
    axes.axvline(0, color=INK, linewidth=0.8)
    draw_intervals(axes, names, wide.to_numpy(), narrow.to_numpy())
    axes.set_xlabel(label)
    return figure


@styled
def curves_figure(result: SourceComparison, by: str | None) -> Figure:
    curves = result.two_models.curves(by)
    name = curves["covariate"].iloc[0]
    labelled = bool(result.survey.covariate(name).levels)
    crowded = labelled and len(curves) > 6
    figure = new_figure(
        max(PHONE_WIDTH, 1 + 0.18 * len(curves) * labelled), 6 + 0.8 * crowded, layout="constrained"
    )
    above, below = figure.subplots(2, sharex=True)
    at = np.arange(len(curves)) if labelled else curves["value"].to_numpy()
    styles = ("o", "s") if labelled else ("o-", "s--")
    lines = [
        above.plot(at, curves[c], style, color=k, markersize=4)[0]
        for c, k, style in zip(("first", "second"), COLOURS, styles, strict=True)
    ]
    _legend(above, lines, result.sources)
    above.set_ylabel(f"predicted {shorten(str(result.survey.outcome.name), LONGEST_LABEL)}")
    _draw_difference(below, at, curves, labelled)
    below.set_ylabel("difference" + ", in logits" * (result.settings.scale == "logit"))
    below.set_xlabel(name)
    if labelled:
        labels = [shorten(label, LONGEST_LABEL) for label in curves["value"]]
        below.set_xticks(at, labels, rotation=90 * crowded, parse_math=False)
        below.set_xlim(-0.7, len(at) - 0.3)
        if (levels := len(result.survey.covariate(name).levels)) > len(at):
            below.set_xlabel(f"{name}: the commonest {len(at)} of {levels:,}")
    figure.suptitle(textwrap.fill(words.title(result), PHONE_LETTERS), x=0.01, ha="left")
    return figure


def _draw_difference(axes: Axes, at: np.ndarray, curves: pd.DataFrame, labelled: bool) -> None:
    observed = axes.plot(
        at, curves["difference"], "o" if labelled else ".-", color=INK, markersize=4, zorder=3
    )
    shapes: list = []
    names = []
    for lower, upper, colour, name in BANDS if curves["lower"].notna().all() else ():
        if labelled:
            shapes.append(axes.bar(at, curves[upper] - curves[lower], 0.7, curves[lower], color=colour))
        else:
            shapes.append(axes.fill_between(at, curves[lower], curves[upper], color=colour, linewidth=0))
        names.append(name)
    axes.use_sticky_edges = False
    axes.axhline(0, color=GREY, linewidth=0.8)
    _legend(axes, [*shapes, *observed], [*names, "observed"])


@styled
def null_figure(result: SourceComparison) -> Figure:
    models = result.two_models
    figure = new_figure(7.5, 2.6, layout="constrained")
    for axes, (name, p_value) in zip(figure.subplots(1, 2), models.p_values().items(), strict=True):
        observed, null = getattr(models, name), models.null()[name]
        axes.hist(null, bins=30 if np.ptp(null) > 1e-9 * null.abs().max() else 1, color=PALE)
        axes.axvline(observed, color=RED)
        axes.set_title(f"{name.replace('_', ' ')}: {words.p_words(p_value)}")
        axes.set_ylabel("shuffles")
    return figure


@styled
def overlap_figure(result: SourceComparison) -> Figure:
    figure = new_figure(PHONE_WIDTH, 2.8, layout="constrained")
    axes = figure.add_subplot()
    edges = np.linspace(0, 1, 26)
    counts = [
        np.histogram(result.headline.chance[result.survey.source.values == code], edges)[0] for code in (0, 1)
    ]
    shapes = [
        axes.stairs(n, edges, fill=True, facecolor=(k, 0.2), edgecolor=k, linewidth=2, linestyle=line)
        for n, k, line in zip(counts, COLOURS, ("-", "--"), strict=True)
    ]
    _legend(axes, shapes, result.sources)
    axes.set_xlabel(
        textwrap.fill(f"chance of being {result.sources[1]!r}, from the covariates", PHONE_LETTERS)
    )
    axes.set_ylabel("rows")
    return figure


def _legend(axes: Axes, shapes: list, names: list[str] | tuple[str, ...]) -> None:
    columns = 2 if len(names) > 2 or sum(map(len, names)) < PHONE_LETTERS - 10 else 1
    axes.legend(
        shapes, names, loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, borderaxespad=0, fontsize=9
    )
