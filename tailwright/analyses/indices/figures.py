"""Figures of whole plates. Margins are set by hand, since a layout engine draws everything twice."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from tailwright.models.growth.terms import capitalised, in_words
from tailwright.reports.style import (
    CHARACTER,
    GREY,
    PHONE_WIDTH,
    label_width,
    line_style,
    new_figure,
    shorten,
    styled,
)

PANELS = ("awcd", "richness", "shannon")
MOST_BANDS, MOST_IN_LEGEND, MOST_LABELS = 24, 14, 100


@styled
def development_figure(summary: pd.DataFrame, groups: pd.Series | None, time: str) -> Figure:
    """`groups` gives each plate the label that it is coloured by."""
    plates = summary["plate"].unique()
    labels = {plate: str(plate) if groups is None else groups[plate] for plate in plates}
    names = list(dict.fromkeys(labels.values()))
    styles = {name: line_style(number) for number, name in enumerate(names)}
    figure = new_figure(12, 4)
    panels = figure.subplots(1, 3, gridspec_kw={"left": 0.05, "right": 0.99, "top": 0.92, "bottom": 0.25})
    for axes, quantity in zip(panels, PANELS, strict=True):
        for plate, rows in summary[summary["quantity"] == quantity].groupby("plate", sort=False):
            line = styles[labels[plate]]
            if len(plates) <= MOST_BANDS:
                band = rows[["hours", "lower", "upper"]].to_numpy().T
                axes.fill_between(*band, color=line["color"], alpha=0.15, linewidth=0)
            every = max(len(rows) // 5, 1)
            # Staggered, so that groups do not hide each other.
            marked = (names.index(labels[plate]) % every, every)
            axes.plot(*rows[["hours", "estimate"]].to_numpy().T, markevery=marked, **line)
        axes.set_title(capitalised(in_words(quantity)), y=1)
        axes.set_xlabel(time)
        axes.xaxis.set_major_locator(MaxNLocator(5))
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=quantity == "richness"))
    if len(names) <= MOST_IN_LEGEND:
        handles = [Line2D([], [], **styles[name]) for name in names]
        shown = [shorten(name, 24) for name in names]
        figure.legend(handles, shown, loc="lower left", ncols=min(int(11.8 / (0.7 + label_width(shown))), 7))
    return figure


def _plates_by_group(plates: pd.Index, groups: pd.Series | None) -> dict[str, pd.Index]:
    labels = pd.Series("plates", plates) if groups is None else groups[plates]
    return {name: plates[labels == name] for name in labels.unique()}


def _add_legend(figure: Figure, names: list[str]) -> None:
    if 1 < len(names) <= MOST_IN_LEGEND:
        handles = [Line2D([], [], **line_style(number, linestyle="")) for number in range(len(names))]
        figure.legend(handles, [shorten(name, 24) for name in names], loc="outside right upper")


@styled
def class_figure(colours: pd.DataFrame, groups: pd.Series | None, label: str) -> Figure:
    """`colours` has a row for each class and a column for each plate."""
    members, rows = _plates_by_group(colours.columns, groups), np.arange(len(colours))
    height = min(1 + len(colours) * (0.2 + 0.14 * len(members)), 12)
    figure = new_figure(7.5, height, layout="constrained")
    axes = figure.add_subplot()
    for number, plates in enumerate(members.values()):
        places, look = rows + 0.7 * ((number + 0.5) / len(members) - 0.5), line_style(number, linestyle="")
        axes.plot(colours[plates].to_numpy().ravel(), places.repeat(len(plates)), **look)
        axes.plot(colours[plates].mean(axis=1), places, "|", color=look["color"], markersize=12, mew=2)
    axes.set_yticks(rows, [shorten(str(name), 34) for name in colours.index])
    axes.set(xlabel=capitalised(label), ylim=(len(rows) - 0.5, -0.5))
    axes.set_xlim(left=0)
    _add_legend(figure, list(members))
    return figure


@styled
def ordination_figure(ordination: pd.DataFrame, groups: pd.Series | None) -> Figure:
    scores = ordination.pivot(index="plate", columns="component", values="score")
    members = _plates_by_group(pd.Index(ordination["plate"].unique()), groups)
    figure = new_figure(PHONE_WIDTH + 1.4, 4.2, layout="constrained")
    axes = figure.add_subplot()
    for number, plates in enumerate(members.values()):
        axes.plot(*scores.loc[plates].to_numpy().T, **line_style(number, linestyle="", markersize=7))
    for plate, point in scores.iterrows() if len(scores) <= MOST_BANDS else ():
        name = shorten(str(plate), 16)
        axes.annotate(name, tuple(point), xytext=(5, 4), textcoords="offset points", size=8.5, color=GREY)
    first, second = ordination["share"][:2]
    axes.set(xlabel=f"Component 1 ({first:.0%} of the variance)", ylabel=f"Component 2 ({second:.0%})")
    axes.set_aspect("equal", adjustable="datalim")
    axes.margins(0.12)
    _add_legend(figure, list(members))
    return figure


@styled
def heat_map(colours: pd.DataFrame, groups: pd.Series | None, label: str) -> Figure:
    """`colours` has a column for each plate, and a row for each (class, substrate)."""
    strength = -colours.mean(axis=1).to_numpy()
    colours = colours.iloc[np.lexsort((strength, colours.index.get_level_values(0)))]
    if groups is not None:
        colours = colours[groups.sort_values(kind="stable").index]
    classes, substrates = ([shorten(str(n), 34) for n in colours.index.get_level_values(i)] for i in (0, 1))
    plates = [shorten(str(plate), 24) for plate in colours.columns]
    rows, columns = colours.shape
    across, down = min(max(0.75 * columns, 1.5), 7.5), min(0.19 * rows, 19)
    upright = label_width(plates) > across / columns
    left, right = 0.2 + label_width(substrates), 1.3 + label_width(classes)
    below = 0.35 + label_width(plates) * upright
    width, height = left + across + right, down + below + 0.4
    figure = new_figure(width, height)
    axes = figure.add_axes((left / width, below / height, across / width, down / height))
    mesh = axes.pcolormesh(colours.to_numpy(), cmap="Purples", vmin=0)
    axes.set(xlim=(0, columns), ylim=(rows, 0))
    axes.set_axis_off()
    for row, name in enumerate(substrates if rows <= MOST_LABELS else []):
        axes.text(-0.05 * columns / across, row + 0.5, name, ha="right", va="center", fontsize=8.5)
    for column, name in enumerate(plates if columns <= MOST_LABELS / 2 else []):
        axes.text(column + 0.5, rows + 0.3, name, ha="center", va="top", fontsize=9, rotation=90 * upright)
    for name, start, end in _runs(classes):
        axes.axhline(start, color=GREY, linewidth=0.6)
        axes.text(
            columns * (1 + 0.06 / across), (start + end) / 2, name, va="center", fontsize=8.5, color=GREY
        )
    for name, start, end in _runs([] if groups is None else list(groups[colours.columns])):
        axes.axvline(start, color="white", linewidth=3 * bool(start))
        room = max(int((end - start) * across / columns / CHARACTER), 4)
        axes.text((start + end) / 2, -0.3, shorten(name, room), ha="center", va="bottom", fontweight="bold")
    bar = min(max(down, 0.3), 2)
    scale = figure.add_axes((1 - 0.95 / width, (below + down - bar) / height, 0.15 / width, bar / height))
    figure.colorbar(mesh, scale, label=label, ticks=MaxNLocator(4))
    return figure


def _runs(labels: list[str]) -> list[tuple[str, int, int]]:
    return [
        (name, labels.index(name), labels.index(name) + labels.count(name)) for name in dict.fromkeys(labels)
    ]
