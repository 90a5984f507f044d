"""The figures of river fits."""

import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tailwright.fitting.batch import Batch
from tailwright.fitting.result import Fit
from tailwright.models.river.answers import named
from tailwright.models.river.case import SIDES
from tailwright.models.river.fit import RiverFit
from tailwright.models.river.words import change, concentration, numbers_of
from tailwright.reports.forest import draw_intervals, forest_width
from tailwright.reports.style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PURPLE,
    RED,
    SKY,
    make_logarithmic,
    new_figure,
    shorten,
    styled,
)

COLOURS, MARKERS, LINES = (ORANGE, BLUE), ("o", "s"), ("--", "-")
SETTING_COLOURS = (PURPLE, GREEN, SKY, RED, GREY, INK)
TRIANGLE_SIZES = (2.5, 1.25)  # the sides often share a limit, and then one triangle sits inside the other
CENSORED = {-1: ("v", "below the limit"), 1: ("^", "above the range")}
BAND_POINTS, BAND_DRAWS, MOST_FOREST_ROWS = 400, 200, 200
# Per cent reductions that make round ticks on a scale of ratios, the most wanted first.
COARSE_TICKS = (0, 90, -900, 99, 50, -100, 99.9, -9900, 99.99, 99.999, 99.9999, -99900)
FINE_TICKS = (75, -300, 95, 98, 25, -50, 80, 60, 70, 85, 10, -10, 40, -25)


@styled
def series_figure(fit: RiverFit, k: int) -> Figure:
    label = fit.case.series[k]
    figure = new_figure(10, 4.2, layout="constrained")
    series, posterior = figure.subplots(1, 2, width_ratios=(2.6, 1))
    if fit.reliable and fit.model.time:
        _draw_bands(series, fit, k)
    _draw_results(series, fit, k)
    title = f"{fit.title}: {label}" if label else fit.title
    series.set_title(textwrap.shorten(title, 80, placeholder="…"))
    _draw_reduction(posterior, fit, label)
    handles = series.get_legend_handles_labels()
    figure.legend(*handles, loc="outside lower left", ncols=4, fontsize=9, columnspacing=1.2)
    return figure


def _draw_bands(axes: Axes, fit: RiverFit, k: int) -> None:
    from tailwright.models.river.prediction import concentrations

    sampled = np.unique(fit.case.time)
    grid = np.linspace(sampled[0], sampled[-1], BAND_POINTS)
    grid = np.union1d(grid, sampled) if len(sampled) < 2 * BAND_POINTS else grid
    time, channel = np.tile(grid, 2), np.repeat(np.array([2 * k, 2 * k + 1], np.int32), len(grid))
    draws = {name: own[:: max(len(own) // BAND_DRAWS, 1)] for name, own in fit.complete_draws.items()}
    for side, own in enumerate(np.split(concentrations(fit.model, fit.case, draws, time, channel), 2)):
        lower, middle, upper = np.quantile(own, [0.025, 0.5, 0.975], axis=1)
        clock, colour = fit.case.as_given(grid + side * fit.case.travel), COLOURS[side]
        axes.fill_between(clock, lower, upper, color=colour, alpha=0.2, linewidth=0)
        axes.plot(clock, middle, LINES[side], color=colour, linewidth=1.2, label=f"{SIDES[side]} level")


def _draw_results(axes: Axes, fit: RiverFit, k: int) -> None:
    case, model = fit.case, fit.model
    size = 4 if len(case.time) < 400 else 2.2
    for side, name in enumerate(SIDES):
        for way in (0, -1, 1):
            if (own := (case.channel == 2 * k + side) & (case.censor == way)).any():
                axes.plot(
                    case.as_given(case.time[own] + side * case.travel),
                    case.result[own],
                    CENSORED[way][0] if way else MARKERS[side],
                    color=COLOURS[side],
                    markerfacecolor="none" if way else COLOURS[side],
                    markersize=size * (TRIANGLE_SIZES[side] if way else 1),
                    label=f"{name} {CENSORED[way][1]}" if way else name,
                )
    if model.discharge_limit:
        axes.axhline(model.discharge_limit, color=INK, linestyle=":", linewidth=1, label="discharge limit")
    axes.set_ylabel(concentration(fit, k))
    if case.dated:
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(axes.xaxis.get_major_locator()))
    else:
        axes.set_xlabel(fit.units["level_tau"] if model.time else "pairs, in no particular order")
    if model.log:
        make_logarithmic(axes, "y")


def _settings_drawn(fit: RiverFit, label: str) -> list[str]:
    """Those of the first factor or dates that have an answer, or else the empty one of the overall reduction."""
    for comparison in fit.case.covariates.comparisons:
        names = [own.name for own in comparison.settings]
        if (comparison.has_levels or comparison.years) and len(names) <= len(SETTING_COLOURS):
            return [at for at in names if named("reduction", label, at) not in fit.undetermined] or [""]
    return [""]


def _draw_reduction(axes: Axes, fit: RiverFit, label: str) -> None:
    name, settings = named("reduction", label), _settings_drawn(fit, label)
    if not fit.reliable or (name in fit.undetermined and settings == [""]):
        words = (
            f"The concentration {change(fit, label)}, as {fit.undetermined[name]}."
            if fit.reliable
            else fit.answer
        )
        axes.text(0.5, 0.5, textwrap.fill(words, 26), ha="center", va="center", transform=axes.transAxes)
        axes.set_axis_off()
        return
    numbers = [numbers_of(fit, "reduction", label, at=at) for at in settings]
    sign, tallest = -1 if all(upper < 0 for *_, upper in numbers) else 1, 0.0
    for at, own, colour in zip(settings, numbers, SETTING_COLOURS if settings[0] else [BLUE], strict=False):
        draws = sign * fit.quantity_draws[named("reduction", label, at)]
        tallest = max(tallest, _draw_density(axes, draws, sign * own, colour, shorten(at, 28)))
    low, high = axes.dataLim.intervalx
    for mark, words in ((0, "no change"), (fit.model.target, "target")):
        if mark is not None and low - (high - low) / 2 < sign * mark < high + (high - low) / 2:
            axes.axvline(sign * mark, color=GREY, linestyle=":")
            at_top = axes.get_xaxis_transform()
            axes.text(
                sign * mark, 1, f"{words} ", color=GREY, rotation=90, ha="right", va="top", transform=at_top
            )
    axes.set(xlabel=f"{'increase' if sign < 0 else 'reduction'}, %", yticks=[], ylim=(0, 1.35 * tallest))
    axes.spines["left"].set_visible(False)
    if settings[0]:
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), fontsize=9)


def _draw_density(axes: Axes, draws: np.ndarray, numbers: np.ndarray, colour: str, label: str) -> float:
    """With the estimate marked and its interval shaded. Gives the greatest height."""
    estimate, (lower, upper) = numbers[0], sorted(numbers[1:])
    grid = np.linspace(np.quantile(draws, 0.004), np.quantile(draws, 0.996), 200)
    width = 0.8 * np.subtract(*np.quantile(draws, [0.75, 0.25])) * len(draws) ** -0.2
    density = np.exp(-0.5 * ((grid[:, None] - draws[:4000]) / width) ** 2).mean(axis=1) / width
    axes.plot(grid, density, color=colour, label=label)
    axes.fill_between(
        grid, density, where=(grid >= lower) & (grid <= upper), color=colour, alpha=0.25, linewidth=0
    )
    axes.vlines(estimate, 0, np.interp(estimate, grid, density), color=colour)
    return density.max()


def joint_forest(fit: RiverFit) -> Figure:
    return _forest([(label, fit, label) for label in fit.case.series], fit.title)


def batch_forest(batch: Batch) -> Figure:
    rows = [
        (", ".join([*map(str, key), *filter(None, [label])]), fit, label)
        for key, fit in batch.fits.items()
        for label in fit.case.series
    ]
    return _forest(rows, f"{batch.model.title}s")


@styled
def _forest(rows: Sequence[tuple[str, Fit, str]], title: str) -> Figure:
    def ratios(level: float) -> np.ndarray:
        numbers = [numbers_of(fit, "reduction", label, level) for _, fit, label in rows]
        return -np.log(np.maximum(1 - np.reshape(numbers, (-1, 3)) / 100, 1e-9))

    wide, narrow = ratios(0.95), ratios(0.5)
    known = np.flatnonzero(~np.isnan(wide).all(axis=1))
    place = np.where(np.isnan(wide[:, 0]), np.fmax(wide[:, 1], wide[:, 2]), wide[:, 0])
    order = known[np.argsort(-place[known], kind="stable")][:MOST_FOREST_ROWS]
    names = [textwrap.shorten(rows[i][0], 45, placeholder="…") for i in order]
    if len(order) < len(rows):
        title += f": {len(order):,} of {len(rows):,} fitted"
    height = 1.4 + (0.3 if len(order) < 30 else 0.17) * max(len(order), 1)
    figure = new_figure(forest_width(names, title), height, layout="constrained")
    axes = figure.add_subplot()
    axes.set_title(title)
    if not len(order):
        axes.set_axis_off()
        return figure
    draw_intervals(axes, names, wide[order], narrow[order])
    axes.tick_params(axis="y", labelsize=10 if len(order) < 30 else 8)
    for end, marker in ((1, ">"), (2, "<")):
        bounded = np.flatnonzero(np.isnan(wide[order, 0]) & ~np.isnan(wide[order, end]))
        axes.plot(wide[order[bounded], end], bounded, marker, color=ORANGE)
    axes.axvline(0, color=GREY, linewidth=1)
    low, high = axes.get_xlim()
    ticks: dict[float, str] = {}
    for reduction in COARSE_TICKS + FINE_TICKS:
        position = -np.log(1 - reduction / 100)
        if low <= position <= high and all(abs(position - other) > (high - low) / 7 for other in ticks):
            ticks[position] = f"{reduction:g}%" if reduction >= 0 else f"×{1 - reduction / 100:g}"
    axes.set_xticks(list(ticks), list(ticks.values()))
    axes.tick_params(axis="x", labeltop=len(order) > 30)
    axes.set_xlabel("← increase, as a multiple      reduction →" if np.nanmin(wide) < 0 else "reduction")
    return figure
