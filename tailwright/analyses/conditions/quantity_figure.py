"""Each quantity by condition: against the dose if there is one, and otherwise a row for each condition."""

import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tailwright.analyses.conditions.doses import DoseFactor
from tailwright.analyses.conditions.figures import LONGEST, legend_entries
from tailwright.analyses.conditions.means import ConditionMean
from tailwright.analyses.contrasts.words import name_levels
from tailwright.fitting.posterior import DEFAULT_LEVEL
from tailwright.models.growth.terms import Term, capitalised
from tailwright.reports.forest import draw_bounds
from tailwright.reports.style import COLOURS, GREY, PALE, label_width, line_style, new_figure, shorten, styled

if TYPE_CHECKING:
    from tailwright.analyses.conditions.result import Conditions

MOST_ROWS, MOST_SERIES = 100, 2 * len(COLOURS)
AXIS_WIDTH = 2.7  # inches
DILUTIONS = 4  # doses whose widest gap is this many times their narrowest get a logarithmic axis


@styled
def quantities_figure(found: Conditions) -> Figure:
    # A panel of nothing but zeros, or of wells that all grew, would show nothing.
    names = [
        name
        for name, means in found.means.items()
        if len({value for own in means.values() for value in own.replicates}) > 1
        or name == found.leading.name
    ]
    if found.dose and len(found.dose.series) <= MOST_SERIES:
        return _against_dose(found, found.dose, names)
    return _by_row(found, names)


def _axis_label(term: Term) -> str:
    if len(term.heading) <= LONGEST:
        return term.heading
    lines = textwrap.wrap(capitalised(term.words), LONGEST, max_lines=2)
    return "\n".join([*lines, f"({shorten(term.spoken, LONGEST)})"] if term.spoken else lines)


def _against_dose(found: Conditions, dose: DoseFactor, names: list[str]) -> Figure:
    across = 2 if len(names) == 4 else min(len(names), 3)
    down = -(-len(names) // across)
    looks = {
        name_levels(dose.others, own.others): line_style(rank, linewidth=0.8)
        for rank, own in enumerate(dose.series)
    }
    beside = 0.7 + label_width(shorten(label, LONGEST) for label in looks) if len(looks) > 1 else 0
    figure = new_figure(min(0.3 + 3.5 * across + beside, 12), 0.2 + 2.9 * down, layout="constrained")
    doses = np.unique(np.concatenate([own.doses for own in dose.series]))
    ticks, labels = _dose_axis(doses, doses), [f"{amount:.4g}" for amount in doses]
    every = int(np.ceil(len(doses) * (label_width(labels) + 0.08) / AXIS_WIDTH))
    dodge = np.diff(ticks).min() * 0.4 * (np.arange(len(looks)) - (len(looks) - 1) / 2) / len(looks)
    for number, name in enumerate(names, 1):
        axes = figure.add_subplot(down, across, number)
        for rank, (series, look) in enumerate(zip(dose.series, looks.values(), strict=True)):
            means = [found.means[name].get(condition, ConditionMean()) for condition in series.conditions]
            _draw_means(axes, _dose_axis(series.doses, doses) + dodge[rank], means, look, upright=True)
            half = (
                found.responses[name][rank].half_effect(DEFAULT_LEVEL)
                if name in found.responses
                else [np.nan]
            )
            if np.isfinite(half).all():
                axes.axvline(
                    _dose_axis(np.array(half), doses)[0], color=look["color"], linestyle=":", linewidth=1
                )
        axes.set_xticks(ticks[::every], labels[::every], fontsize=9)
        axes.set_xticks(ticks, minor=True)
        axes.set_xlim(ticks[0] - np.ptp(ticks) / 16, ticks[-1] + np.ptp(ticks) / 16)
        axes.set_xlabel(shorten(dose.name, LONGEST) + (f" ({dose.unit})" if dose.unit else ""))
        axes.set_ylabel(_axis_label(found.measures[name].term))
    if len(looks) > 1:
        figure.legend(*legend_entries(list(looks), looks), loc="outside right upper", fontsize=9)
    return figure


def _dose_axis(values: np.ndarray, doses: np.ndarray) -> np.ndarray:
    """Places along the axis. On a logarithmic one, zero stands one step before the lowest dose."""
    gaps, positive = np.diff(doses), doses[doses > 0]
    if gaps.max() < DILUTIONS * gaps.min():
        return values
    zero = np.log(positive[0]) - np.median(np.diff(np.log(positive)))
    return np.where(values > 0, np.log(np.maximum(values, positive[0])), zero)


def _by_row(found: Conditions, names: list[str]) -> Figure:
    conditions = found.order[:MOST_ROWS]
    labels = [", ".join(shorten(level, LONGEST) for level in condition) for condition in conditions]
    across = len(names) if len(names) <= 4 else 3 if len(names) <= 6 else 4
    down, rows = -(-len(names) // across), np.arange(len(conditions))
    width = min(0.5 + label_width(labels) + 2.6 * across, 12)
    figure = new_figure(
        width, down * (0.9 + len(rows) * (0.3 if len(rows) < 20 else 0.18)), layout="constrained"
    )
    for number, name in enumerate(names):
        axes = figure.add_subplot(down, across, number + 1)
        means = [found.means[name].get(condition, ConditionMean()) for condition in conditions]
        _draw_means(axes, rows, means, line_style(0, linestyle=""), upright=False)
        axes.set_yticks(rows, labels, fontsize=9)
        axes.tick_params(labelleft=number % across == 0)
        axes.set_ylim(len(rows) - 0.5, -0.5)
        axes.set_xlabel(_axis_label(found.measures[name].term))
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.grid(axis="x", color=PALE, linewidth=0.6)
    if len(conditions) < len(found.design.wells):
        figure.suptitle(f"The first {len(conditions)} of {len(found.design.wells):,} conditions", color=GREY)
    return figure


def _draw_means(
    axes: Axes, places: np.ndarray, means: list[ConditionMean], look: dict[str, Any], upright: bool
) -> None:
    numbers, colour = np.array([mean.numbers(DEFAULT_LEVEL) for mean in means]), look["color"]
    order = slice(None, None, 1 if upright else -1)
    closed = np.isfinite(numbers).all(axis=1)
    (axes.vlines if upright else axes.hlines)(
        places[closed], *numbers[closed, 1:].T, color=colour, linewidth=1.1
    )
    axes.plot(*(places, numbers[:, 0])[order], **look, zorder=3)
    draw_bounds(axes, places, numbers, colour, upright)
    beside = 0.2 * np.diff(places).min() if len(places) > 1 else 0.2
    dots = [
        (place + beside, value)
        for place, mean in zip(places, means, strict=True)
        if len(mean.replicates) > 1 and not (mean.bracket and mean.bracket.is_bound)
        for value in mean.replicates
    ]
    axes.plot(
        *np.reshape(dots, (-1, 2)).T[order], ".", color=colour, alpha=0.45, markersize=5, markeredgewidth=0
    )
