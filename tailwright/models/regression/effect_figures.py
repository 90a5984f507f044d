"""The mean over the data as each predictor is changed, and a forest of effects and coefficients."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tailwright.fitting.posterior import intervals
from tailwright.fitting.residuals_of_fit import source_of
from tailwright.models.parts.predictors.records import qualified
from tailwright.models.regression.answers import CURVE_ROWS, where
from tailwright.models.regression.case import TRIALS, rows_of
from tailwright.models.regression.curves import MeanCurve
from tailwright.models.regression.effects import Cell, cells_of
from tailwright.models.regression.predictors import FormulaColumn, predictors_of
from tailwright.reports.forest import draw_intervals, forest_width
from tailwright.reports.numbers import rounded
from tailwright.reports.style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PALE,
    PURPLE,
    RED,
    SKY,
    make_logarithmic,
    new_figure,
    shorten,
    styled,
)

if TYPE_CHECKING:
    from tailwright.models.regression.answering import AnsweringFit

COLOURS = (BLUE, ORANGE, GREEN, PURPLE, RED, SKY, INK, GREY)
MOST_PANELS, MOST_ROWS, MOST_POINTS = 12, 40, 3000
CENSORED = {0: "o", -1: "v", 1: "^"}
WIDE = 5  # times the reach of the typical interval, beyond which one runs off the axis

# The names, their (row, draw) values, and the axis's label.
type Block = tuple[list[str], np.ndarray, str]


def panels_for(count: int, height: float) -> tuple[Figure, list[Axes]]:
    shown = min(count, MOST_PANELS)
    columns = 2 if shown == 4 else min(shown, 3)
    rows = -(-shown // columns)
    figure = new_figure(max(3.7 * columns, 5.1), height * rows, layout="constrained")
    if shown < count:
        figure.suptitle(f"The first {shown} of {count} panels")
    return figure, [figure.add_subplot(rows, columns, number + 1) for number in range(shown)]


@styled
def effect_figure(fit: AnsweringFit) -> Figure:
    """A panel for each response and predictor, with a colour for each value of what it interacts with."""
    headline, source, table = fit.headline, source_of(fit), fit.predictions.table
    y = source.observed() / (table[TRIALS].to_numpy() if TRIALS in table else 1)
    points = table.assign(**{"(y)": y, "(censoring)": source.censoring()})
    moderating = {name for own in headline.moderators.values() for name in own}
    columns = [
        own
        for own in predictors_of(fit.predictions)
        if headline.moderators[own.name] or own.name not in moderating
    ]
    averages = replace(headline.averages, most_rows=3 * CURVE_ROWS)
    drawn: list[FormulaColumn | None] = [*columns] or [None]
    pairs = [(response, column) for response in cells_of(averages, (), None) for column in drawn]
    figure, panels = panels_for(len(pairs), 3.6)
    for axes, (response, column) in zip(panels, pairs, strict=False):
        own = points[_matching(points, response.values)]
        label = " ".join([headline.response, *(f"({name})" for name in response.values.values())])
        if column is None:
            _draw_mean(axes, own["(y)"], response.averages.at({}))
            axes.set(xlabel=label, ylabel="rows")
            continue
        cells = cells_of(averages, headline.moderators[column.name][:1], response.values)
        _draw_effect(axes, column, cells[: len(COLOURS)], own, headline.moderators[column.name][:1])
        axes.set(xlabel=column.name, ylabel=label)
        if fit.model.transformation.is_log and y.min() > 0:
            make_logarithmic(axes, "y")
    return figure


def _matching(table: pd.DataFrame, values: dict[str, object]) -> np.ndarray:
    return np.all(
        [np.ones(len(table), bool), *(table[name] == value for name, value in values.items())], axis=0
    )


def _draw_mean(axes: Axes, y: pd.Series, draws: np.ndarray) -> None:
    [[estimate, lower, upper]] = intervals(draws[None], 0.95)
    axes.hist(y, bins=20, color=PALE)
    axes.axvspan(lower, upper, color=BLUE, alpha=0.25, linewidth=0)
    axes.axvline(estimate, color=BLUE)


def _draw_effect(
    axes: Axes, column: FormulaColumn, cells: Sequence[Cell], points: pd.DataFrame, by: Sequence[str]
) -> None:
    rng, levels, width = np.random.default_rng(0), list(column.levels.values()), 0.7 / len(cells)
    points = points.iloc[rng.permutation(len(points))[:MOST_POINTS]]
    places = (np.arange(len(cells)) - (len(cells) - 1) / 2) * width
    has_colours = bool(by and FormulaColumn(column.predictions, by[0]).levels)
    for cell, place, colour in zip(cells, places, COLOURS, strict=False):
        curve = (
            MeanCurve(cell, column, np.array(levels, object))
            if levels
            else MeanCurve.along(cell, column, 81 if column.is_curved else 21)
        )
        middle, lower, upper = intervals(curve.means(), 0.95).T
        label = shorten(FormulaColumn(column.predictions, by[0]).label(cell.values[by[0]]), 24) if by else ""
        if levels:
            x, errors = np.arange(len(levels)) + place, [middle - lower, upper - middle]
            axes.errorbar(x, middle, errors, fmt="o", color=colour, linewidth=2, zorder=3, label=label)
        else:
            x = column.shown(curve.values)
            axes.fill_between(x, lower, upper, color=colour, alpha=0.22, linewidth=0, zorder=3)
            axes.plot(x, middle, color=colour, zorder=3, label=label)
        if has_colours:
            own = points[_matching(points, {by[0]: cell.values[by[0]]})]
            _draw_points(axes, column, own, place + width * rng.uniform(-0.35, 0.35, len(own)), colour)
    if not has_colours:
        _draw_points(axes, column, points, rng.uniform(-0.25, 0.25, len(points)), GREY)
    if levels:
        is_crowded = sum(len(label) + 1 for label in column.levels) > 32
        axes.set_xticks(range(len(levels)), list(column.levels), rotation=90 if is_crowded else 0, fontsize=9)
    elif column.is_dated:
        axes.xaxis.set_major_locator(dates.AutoDateLocator(minticks=3, maxticks=6))
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(axes.xaxis.get_major_locator()))
    elif column.is_logged:
        make_logarithmic(axes, "x")
    if by:
        axes.legend(
            title=by[0], loc="lower left", bbox_to_anchor=(0, 1), ncols=3, fontsize=8, alignment="left"
        )


def _draw_points(
    axes: Axes, column: FormulaColumn, points: pd.DataFrame, jitter: np.ndarray, colour: str
) -> None:
    """Censored values are open triangles at their limits."""
    cells = points[column.name]
    if column.levels:
        x = pd.Index(list(column.levels.values())).get_indexer(cells) + jitter
    elif column.is_only_seasonal:  # all years are folded into the last
        x = column.shown(column.cells.max() - (column.cells.max() - cells.to_numpy()) % 1)
    else:
        x = column.shown(cells.to_numpy())
    alpha = np.clip(6 / np.sqrt(max(len(points), 1)), 0.15, 0.6)
    for way, marker in CENSORED.items():
        if (own := points["(censoring)"].to_numpy() == way).any():
            style = {"markerfacecolor": "none"} if way else {"markeredgewidth": 0}
            axes.plot(x[own], points["(y)"][own], marker, color=colour, markersize=3.5, alpha=alpha, **style)


@styled
def forest_figure(fit: AnsweringFit) -> Figure:
    blocks = [block for block in (_effects(fit), *_coefficients(fit)) if block[0]]
    blocks = blocks or [(["Intercept"], fit.draws().to_numpy().T[:1], "coefficient")]
    width = forest_width(
        [name for names, _, _ in blocks for name in names[:MOST_ROWS]], *(label for *_, label in blocks)
    )
    heights = [0.9 + 0.25 * min(len(names), MOST_ROWS) for names, _, _ in blocks]
    figure = new_figure(width, sum(heights), layout="constrained")
    panels = figure.subplots(len(blocks), squeeze=False, height_ratios=[h - 0.6 for h in heights])[:, 0]
    for axes, (names, draws, label) in zip(panels, blocks, strict=True):
        wide, narrow = (intervals(draws[:MOST_ROWS], level) for level in (0.95, 0.5))
        draw_intervals(axes, names[:MOST_ROWS], wide, narrow)
        axes.axvline(0, color=GREY, linewidth=0.8)
        axes.set_xlabel(
            label + (f" (the first {MOST_ROWS} of {len(names)})" if len(names) > MOST_ROWS else "")
        )
        _keep_to_the_supported(axes, wide)
    return figure


def _keep_to_the_supported(axes: Axes, numbers: np.ndarray) -> None:
    """An interval that is mostly its prior's would flatten the rest, so it runs off the axis with an arrowhead."""
    widths = numbers[:, 2] - numbers[:, 1]
    kept = numbers[widths <= WIDE * np.quantile(widths, 0.5, method="lower")]
    if len(kept) == len(numbers):
        return
    low, high = min(kept.min(), 0), max(kept.max(), 0)
    low, high = low - 0.3 * (high - low), high + 0.3 * (high - low)
    axes.set_xlim(low, high)
    for edge, beyond, marker in ((low, numbers[:, 1] < low, "<"), (high, numbers[:, 2] > high, ">")):
        axes.plot(np.full(beyond.sum(), edge), np.flatnonzero(beyond), marker, color=ORANGE, clip_on=False)


def _per(name: str, step: float) -> str:
    return name if step == 1 else f"{name}, per {rounded(step)}"


def _effects(fit: AnsweringFit) -> Block:
    """Per unit, the effect of a metre of altitude would look like an exact zero."""
    headline, names, draws = fit.headline, [], []
    for effect in (own for own in headline.effects if not np.isnan(own.end[0])):
        step = fit.predictions.table[effect.term].std() if effect.contrast == "per unit" else 1.0
        name = _per(f"{effect.term}: {effect.contrast}".removesuffix(": per unit"), step)
        names.append(f"{name} {where(effect.cell)}".rstrip())
        draws.append(step * effect.draws("difference"))
    return names, np.array(draws), f"change in the {headline.target}, in {headline.unit}"


def _coefficients(fit: AnsweringFit) -> list[Block]:
    """A block for each part. Intercepts may be for values far outside the data, and are left out."""
    blocks, draws, terms = [], fit.draws(), fit.case.terms
    for part, own in fit.predictions.design(fit.predictions.table, None).items():
        steps = {}
        for name, column in zip(own.predictor.names, own.matrix[rows_of(terms, part)].T, strict=False):
            if not own.predictor.is_intercept(name) and qualified(part, name) not in fit.undetermined:
                steps[qualified(part, name)] = column.std(ddof=1) if len(np.unique(column)) > 3 else 1.0
        values = np.array([step * draws[name] for name, step in steps.items()])
        blocks.append(([_per(name, step) for name, step in steps.items()], values, "coefficient"))
    return blocks
