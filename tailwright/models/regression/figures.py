"""Effect, forest and group plots."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tailwright.errors import DataError
from tailwright.fitting.result import INTERVAL_COLUMNS
from tailwright.models.parts.predictors.records import qualified
from tailwright.models.regression.effects import levels_of
from tailwright.models.regression.prediction import Predictions
from tailwright.models.regression.view import target
from tailwright.reports.forest import draw_intervals, forest_width
from tailwright.reports.numbers import rounded
from tailwright.reports.style import BLUE, GREY, PALE, new_figure, styled

if TYPE_CHECKING:
    from tailwright.models.regression.fit import RegressionFit

MOST_PANELS, MOST_ROWS, MOST_POINTS, MOST_GROUP_LABELS = 12, 40, 3000, 60


def _panels(count: int, height: float) -> tuple[Figure, list[Axes]]:
    shown = min(count, MOST_PANELS)
    columns = 2 if shown == 4 else min(shown, 3)
    rows = -(-shown // columns)
    figure = new_figure(max(3.7 * columns, 5.1), height * rows, layout="constrained")
    if shown < count:
        figure.suptitle(f"The first {shown} of {count} panels")
    return figure, [figure.add_subplot(rows, columns, number + 1) for number in range(shown)]


@styled
def effect_figure(fit: RegressionFit) -> Figure:
    light = replace(fit.predictions, most_rows=300)
    columns, y = light.columns[0], fit.model.top * fit.case.y
    figure, panels = _panels(max(len(columns), 1), 3.6)
    if not columns:
        panels[0].hist(y, bins=20, color=PALE)
        estimate, lower, upper = fit.mean()
        panels[0].axvspan(lower, upper, color=BLUE, alpha=0.25, linewidth=0)
        panels[0].axvline(estimate, color=BLUE)
        panels[0].set(xlabel=fit.model.response.text, ylabel="rows")
    for axes, column in zip(panels, columns, strict=False):
        _draw_effect(axes, light, column, y)
        axes.set(xlabel=column, ylabel=fit.model.response.text)
    return figure


def _draw_effect(axes: Axes, predictions: Predictions, column: str, y: np.ndarray) -> None:
    values, levels = predictions.table[column], levels_of(predictions, column)
    settings = list(levels.values()) if levels else np.linspace(values.min(), values.max(), 21)
    means = predictions.model.top * np.array([predictions.average(column, value) for value in settings])
    lower, middle, upper = np.quantile(means, [0.025, 0.5, 0.975], axis=1)
    rng = np.random.default_rng(0)
    if levels:
        x = pd.Index(settings).get_indexer(values) + rng.uniform(-0.25, 0.25, len(values))
        errors = [middle - lower, upper - middle]
        axes.errorbar(range(len(levels)), middle, errors, fmt="o", color=BLUE, linewidth=2, zorder=3)
        crowded = sum(len(label) + 1 for label in levels) > 32
        axes.set_xticks(
            range(len(levels)), list(levels), parse_math=False, rotation=90 if crowded else 0, fontsize=9
        )
    else:
        x = values.to_numpy()
        axes.fill_between(settings, lower, upper, color=BLUE, alpha=0.25, linewidth=0, zorder=3)
        axes.plot(settings, middle, color=BLUE, zorder=3)
    shown = rng.permutation(len(y))[:MOST_POINTS]
    alpha = np.clip(8 / np.sqrt(len(shown)), 0.15, 0.7)
    axes.plot(x[shown], y[shown], "o", color=GREY, markersize=3.5, markeredgewidth=0, alpha=alpha)


@styled
def forest_figure(fit: RegressionFit) -> Figure:
    effects = [fit.effects(level, quantile=fit.headline_quantile) for level in (0.95, 0.5)]
    coefficients = [fit.coefficients(level) for level in (0.95, 0.5)]
    # Per unit, the effect of a metre of altitude would look like an exact zero.
    steps = [
        fit.predictions.table[effect.term].std() if effect.contrast == "per unit" else 1.0
        for effect in effects[0].itertuples()
    ]
    terms = fit.case.terms
    used = {p: np.concatenate([term.rows for term in terms if p in term.parts]) for p in fit.case.predictors}
    spreads = {
        qualified(part, name): column.std(ddof=1) if len(np.unique(column)) > 2 else 1.0
        for part, own in fit.predictions.design(fit.predictions.table, None).items()
        for name, column in zip(own.predictor.names, own.matrix[used[part]].T, strict=True)
    }
    effect_names = [f"{e.term}: {e.contrast}".removesuffix(": per unit") for e in effects[0].itertuples()]
    quantities = list(coefficients[0]["quantity"])
    blocks = [_per_sd(quantities, coefficients, [spreads[name] for name in quantities], "coefficient")]
    if effect_names:
        blocks.insert(
            0, _per_sd(effect_names, effects, steps, f"change in the {target(fit)}, percentage points")
        )
    width = forest_width(
        [name for names, _, _ in blocks for name in names], *(label for _, _, label in blocks)
    )
    heights = [0.9 + 0.25 * len(names) for names, _, _ in blocks]
    figure = new_figure(width, sum(heights), layout="constrained")
    panels = figure.subplots(len(blocks), squeeze=False, height_ratios=[h - 0.6 for h in heights])[:, 0]
    for axes, (names, tables, label) in zip(panels, blocks, strict=True):
        draw_intervals(axes, names, *tables)
        axes.axvline(0, color=GREY, linewidth=0.8)
        axes.set_xlabel(label)
    return figure


def _per_sd(
    names: list[str], tables: list[pd.DataFrame], steps: list[float], label: str
) -> tuple[list[str], list[np.ndarray], str]:
    named = [
        name if step == 1 else f"{name}, per {rounded(step)}" for name, step in zip(names, steps, strict=True)
    ]
    if len(names) > MOST_ROWS:
        label += f" (the first {MOST_ROWS} of {len(names)})"
    scaled = [table[INTERVAL_COLUMNS].to_numpy() * np.array(steps)[:, None] for table in tables]
    return named[:MOST_ROWS], [table[:MOST_ROWS] for table in scaled], label


@styled
def group_figure(fit: RegressionFit) -> Figure:
    sets = list(fit.groups().groupby(["factor", "quantity"], sort=False))
    if not sets:
        raise DataError("The model has no groups. Add them to the formula, as in (1 | plot).")
    labelled = max((len(rows) for _, rows in sets if len(rows) <= MOST_GROUP_LABELS), default=0)
    figure, panels = _panels(len(sets), max(1.2 + 0.14 * labelled, 3.2))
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
