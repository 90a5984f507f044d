"""Growth curves, alone or on a sheet. A sheet is one set of axes with a few collections: 96 axes would take seconds."""

import textwrap
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from tailwright.data.plates.controls import Controls
from tailwright.data.plates.wells import ROW_NAMES, well_position
from tailwright.fitting.batch import Batch
from tailwright.models.growth.fit import GrowthFit
from tailwright.models.growth.outline import SHAPES
from tailwright.models.growth.sheet_layout import CurveSheet
from tailwright.reports import style
from tailwright.reports.numbers import rounded
from tailwright.reports.style import GREY, INK, PALE, RED, new_figure, shorten, styled

WIDTH, MARGIN, HEADER, FOOTER = 12.0, 0.3, 0.62, 0.4  # inches
MOST_WORDED = 29  # columns; narrower cells have room only for initials
COLOURS = (style.BLUE, style.GREEN, style.ORANGE, style.PURPLE, "#8c510a", "#01665e", "#762a83", GREY)
SHAPE_COLOURS = dict(zip(SHAPES, COLOURS, strict=True))
MARKERS: dict[str, dict[str, Any]] = {
    "reading": {"marker": "o", "color": INK, "markeredgewidth": 0},
    "outlier": {"marker": "x", "color": RED, "markeredgewidth": 1.1},
    "saturated": {"marker": "^", "color": INK, "markerfacecolor": "none", "markeredgewidth": 0.6},
    "after the turn": {"marker": "o", "color": "#999999", "markeredgewidth": 0},
}


def kinds_of_reading(fit: GrowthFit) -> dict[str, np.ndarray]:
    """A mask of the readings for each marker."""
    case, saturated = fit.case, fit.case.saturated
    fitted = np.arange(len(saturated)) < case.fitted_reads
    judged, outlier = fitted & ~saturated, np.zeros(len(saturated), bool)
    if fit.reliable:
        errors = np.abs(case.reading[judged] - fit.curve_draws.thinned(100).median()[judged[case.fitted]])
        # Noise grows with the signal, so the upper quartile keeps a noisy plateau from being all outliers.
        spread = max(np.median(fit.variables["sigma"]), np.quantile(errors, 0.75) / 1.15)
        outlier[judged] = errors > max(4 * spread, 0.05 * case.signal)
    return dict(zip(MARKERS, (judged & ~outlier, outlier, saturated, ~fitted & ~saturated), strict=True))


def _mark(axes: Axes, kind: str, points: np.ndarray, dot: float, other: float) -> None:
    """`dot` is the size of a round marker, and `other` that of the rest."""
    size = dot if MARKERS[kind]["marker"] == "o" else other
    axes.plot(*points.T, linestyle="", markersize=size, label=kind, **MARKERS[kind])


@styled
def curve_figure(fit: GrowthFit) -> Figure:
    figure = new_figure(style.PHONE_WIDTH, 3.9, layout="constrained")
    axes, points = figure.add_subplot(), np.column_stack([fit.case.time, fit.case.reading])
    if shape := fit.shape:
        (time, (middle, *edges)), colour = fit.curve_draws.thinned(4000).band(200), SHAPE_COLOURS[shape]
        axes.fill_between(time, *edges, color=colour, alpha=0.25, linewidth=0, label="95% band")
        axes.plot(time, middle, color=colour, label="fitted curve")
    for kind, chosen in kinds_of_reading(fit).items():
        if chosen.any():
            _mark(axes, kind, points[chosen], 4 if len(points) < 100 else 2.5, 6)
    axes.set(xlabel=fit.units["lag"], ylabel=fit.units["height"])
    title = f"{fit.title}: {shape or 'the fit failed its checks'}"
    axes.set_title(textwrap.fill(title, style.PHONE_LETTERS))
    figure.legend(loc="outside lower center", ncols=4, fontsize=9, columnspacing=1.2, handletextpad=0.4)
    return figure


@dataclass(frozen=True)
class CellRanges:
    """What every cell of a sheet shows."""

    times: tuple[float, float]
    readings: tuple[float, float]

    def place(self, cell: tuple[int, int], time: np.ndarray, reading: np.ndarray) -> np.ndarray:
        across = np.interp(time, self.times, (0.06, 0.94))
        down = np.interp(reading, self.readings, (0.95, 0.14))
        return np.column_stack([cell[1] + across, cell[0] + down])


@styled
def sheets_figure(
    batch: Batch[GrowthFit], sheets: Sequence[CurveSheet], controls: Controls | None = None
) -> Figure:
    grids = [0.8 * (WIDTH - 2 * MARGIN) * sheet.rows / sheet.columns for sheet in sheets]
    height = sum(grids) + HEADER * len(sheets) + FOOTER
    figure = new_figure(WIDTH, height)
    fits, top = batch.fits, height
    first = next(iter(fits.values()))
    # Running medians set the range, so that one wild reading does not flatten every curve.
    levels = np.concatenate([fit.case.smooth for fit in fits.values()])
    room = 0.05 * (np.ptp(levels) or first.case.signal)
    for sheet, grid in zip(sheets, grids, strict=True):
        top -= HEADER + grid
        axes = figure.add_axes((MARGIN / WIDTH, top / height, 1 - 1.3 * MARGIN / WIDTH, grid / height))
        on_sheet = {cell: fits.get(key) for cell, key in sheet.cells.items()}
        times = np.array(
            [fit.case.time[[0, -1]] for fit in [*filter(None, on_sheet.values())] or fits.values()]
        )
        ranges = CellRanges((times.min(), times.max()), (levels.min() - room, levels.max() + room))
        _draw_frame(axes, sheet, ranges, first.units)
        _draw_curves(axes, sheet, ranges, on_sheet)
        for control, is_odd in (controls or {}).get(sheet.label, ()):
            if sheet.is_plate and (cell := well_position(control.well)):
                colour, change = RED if is_odd else GREY, control.readings - np.median(control.readings[:3])
                axes.plot(*ranges.place(cell, control.times, change).T, color=colour, linewidth=0.8)
                _label(axes, sheet, cell, "odd control" if is_odd else "control", colour)
    terse = any(sheet.columns > MOST_WORDED for sheet in sheets)
    names = {
        shape: f"{shape} ({_initials(shape)})" if terse and shape != "sigmoid" else shape for shape in SHAPES
    }
    handles = [
        Line2D([], [], color=SHAPE_COLOURS[shape], linewidth=3, label=names[shape]) for shape in SHAPES
    ]
    handles += [Line2D([], [], linestyle="", markersize=5, label=kind, **MARKERS[kind]) for kind in MARKERS]
    figure.legend(handles=handles, loc="lower center", ncols=len(handles), fontsize=9, handletextpad=0.4)
    return figure


def _draw_frame(axes: Axes, sheet: CurveSheet, ranges: CellRanges, units: Mapping[str, str]) -> None:
    axes.set(xlim=(0, sheet.columns), ylim=(sheet.rows, 0))
    axes.set_axis_off()
    axes.hlines(range(sheet.rows + 1), 0, sheet.columns, color=PALE, linewidth=0.8, clip_on=False)
    axes.vlines(range(sheet.columns + 1), 0, sheet.rows, color=PALE, linewidth=0.8, clip_on=False)
    if sheet.is_plate:
        font = {"color": GREY, "fontsize": 9 if sheet.columns <= MOST_WORDED else 6}
        for column in range(sheet.columns):
            axes.text(column + 0.5, -0.03, str(column + 1), font, ha="center", va="bottom")
        for row in range(sheet.rows):
            axes.text(-0.06, row + 0.5, ROW_NAMES[row], font, ha="right", va="center")
    spans = [
        f"{rounded(low, high - low)} to {rounded(high, high - low)}"
        for low, high in (ranges.times, ranges.readings)
    ]
    above: dict[str, Any] = {"xycoords": "axes fraction", "xytext": (0, 20), "textcoords": "offset points"}
    axes.annotate(sheet.name, (0, 1), fontsize=12, fontweight="bold", **above)
    scales = f"each cell: {units['lag']} from {spans[0]}, {units['height']} from {spans[1]}"
    axes.annotate(scales, (1, 1), color=GREY, ha="right", **above)


def _draw_curves(
    axes: Axes, sheet: CurveSheet, ranges: CellRanges, fits: Mapping[tuple[int, int], GrowthFit | None]
) -> None:
    bands, lines, colours = [], [], []
    points = defaultdict(list)
    for cell, fit in fits.items():
        name = "" if sheet.is_plate else shorten(str(sheet.cells[cell][-1]), 180 // sheet.columns)
        if fit and (shape := fit.shape):
            time, band = fit.curve_draws.thinned(400).band(50)
            middle, lower, upper = (ranges.place(cell, time, edge) for edge in band)
            bands.append(np.concatenate([lower, upper[::-1]]))
            lines.append(middle)
            colours.append(SHAPE_COLOURS[shape])
            _label(axes, sheet, cell, name if shape == "sigmoid" else f"{name}\n{shape}", INK)
        else:
            _label(axes, sheet, cell, f"{name}\n{'failed its checks' if fit else 'not fitted'}", RED)
        if fit:
            placed = ranges.place(cell, fit.case.time, fit.case.reading)
            for kind, chosen in kinds_of_reading(fit).items():
                points[kind].append(placed[chosen])
    axes.add_collection(PolyCollection(bands, facecolors=colours, alpha=0.3, linewidths=0), autolim=False)
    axes.add_collection(LineCollection(lines, colors=colours, linewidths=1.1, zorder=3), autolim=False)
    reads = max((len(fit.case.time) for fit in fits.values() if fit), default=1)
    dot = np.clip(12 / np.sqrt(reads), 1.2, 3) * np.sqrt(12 / sheet.columns)
    for kind, parts in points.items():
        _mark(axes, kind, np.concatenate(parts), dot, dot + 1.6)


def _label(axes: Axes, sheet: CurveSheet, cell: tuple[int, int], label: str, colour: str) -> None:
    if label := label.strip():
        size = 7.5 * np.sqrt(12 / sheet.columns) if sheet.columns > 4 else 10
        if sheet.columns > MOST_WORDED:
            label, size = _initials(label), 6
        axes.text(cell[1] + 0.04, cell[0] + 0.04, label, color=colour, fontsize=size, va="top")


def _initials(words: str) -> str:
    return "".join(word[0] for word in words.split())
