"""Growth curves, alone or on a sheet. A sheet is one set of axes with a few collections: 96 axes would take seconds."""

import textwrap
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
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
from tailwright.fitting.words import status_note
from tailwright.models.growth.answers import BAND_POINTS
from tailwright.models.growth.fit import GrowthFit
from tailwright.models.growth.outline import SHAPES
from tailwright.models.growth.sheet_layout import CurveSheet
from tailwright.models.growth.terms import time_axis
from tailwright.reports import style
from tailwright.reports.close_up import CloseUp, Trace
from tailwright.reports.numbers import rounded
from tailwright.reports.style import GREY, INK, PALE, RED, new_figure, shorten, styled

WIDTH, MARGIN, HEADER, FOOTER = 12.0, 0.3, 0.62, 0.55  # inches
MOST_WORDED = 29  # columns; narrower cells have room only for initials
COLOURS = (style.BLUE, style.GREEN, style.ORANGE, style.PURPLE, "#8c510a", "#01665e", "#762a83", GREY)
SHAPE_COLOURS = dict(zip(SHAPES, COLOURS, strict=True))
MARKERS: dict[str, dict[str, Any]] = {
    "reading": {"marker": "o", "color": INK, "markeredgewidth": 0},
    "outlier": {"marker": "x", "color": RED, "markeredgewidth": 1.1},
    "saturated": {"marker": "^", "color": INK, "markerfacecolor": "none", "markeredgewidth": 0.6},
    "below the limit": {"marker": "v", "color": INK, "markerfacecolor": "none", "markeredgewidth": 0.6},
    "after the turn": {"marker": "o", "color": "#999999", "markeredgewidth": 0},
}
CLOSE_UP_MARKS = dict(zip(MARKERS, ("dots", "crosses", "ups", "downs", "dots"), strict=True))
SHORT_NAMES = {"growth, lysis and regrowth": "lysis, regrowth", "decline without growth": "only declines"}
DWARFS = 5


def kinds_of_reading(fit: GrowthFit, curve: np.ndarray | None) -> dict[str, np.ndarray]:
    """A mask of the readings for each marker. `curve` is the fitted one at each fitted read, if there is one."""
    case, censor = fit.case, fit.case.censor
    fitted = np.arange(len(censor)) < case.fitted_reads
    judged, outlier = fitted & (censor == 0), np.zeros(len(censor), bool)
    if curve is not None and judged.any():
        errors = np.abs(case.reading[judged] - curve[judged[case.fitted]])
        # Noise grows with the signal, so the upper quartile keeps a noisy plateau from being all outliers.
        spread = max(fit.noise, np.quantile(errors, 0.75) / 1.15)
        outlier[judged] = errors > max(4 * spread, 0.05 * case.signal)
    masks = judged & ~outlier, outlier, censor > 0, censor < 0, ~fitted & (censor == 0)
    return dict(zip(MARKERS, masks, strict=True))


@dataclass(frozen=True)
class DrawnCurve:
    """What a figure shows of one fit."""

    time: np.ndarray  # empty if the fit failed its checks
    band: np.ndarray  # the median, lower and upper curves
    readings: dict[str, np.ndarray]  # rows of (time, reading), for each marker that has any

    @classmethod
    def of(cls, fit: GrowthFit, draws: int, points: int) -> DrawnCurve:
        time, band, median = np.empty(0), np.empty((3, 0)), None
        if fit.reliable:
            (time, band), median = fit.band(points, draws=draws), fit.median_curve
        readings = np.column_stack([fit.case.time, fit.case.reading])
        kinds = kinds_of_reading(fit, median)
        return cls(time, band, {kind: readings[chosen] for kind, chosen in kinds.items() if chosen.any()})

    @property
    def outline(self) -> np.ndarray:
        """Of the band, as rows of (time, reading)."""
        return np.column_stack([np.r_[self.time, self.time[::-1]], np.r_[self.band[1], self.band[2, ::-1]]])


def _mark(axes: Axes, kind: str, points: np.ndarray, dot: float, other: float) -> None:
    """`dot` is the size of a round marker, and `other` that of the rest."""
    size = dot if MARKERS[kind]["marker"] == "o" else other
    axes.plot(*points.T, linestyle="", markersize=size, label=kind, **MARKERS[kind])


@styled
def curve_figure(fit: GrowthFit) -> Figure:
    figure = new_figure(style.PHONE_WIDTH, 3.9, layout="constrained")
    axes, drawn = figure.add_subplot(), DrawnCurve.of(fit, 4000, 200)
    if shape := fit.shape:
        colour = SHAPE_COLOURS[shape]
        axes.fill_between(
            drawn.time, *drawn.band[1:], color=colour, alpha=0.25, linewidth=0, label="95% band"
        )
        axes.plot(drawn.time, drawn.band[0], color=colour, label="fitted curve")
    for kind, points in drawn.readings.items():
        _mark(axes, kind, points, 4 if len(fit.case.time) < 100 else 2.5, 6)
    axes.set(xlabel=time_axis(fit.units["lag"]), ylabel=fit.units["height"])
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
    readings, close_ups = _shared_range(fits.values()), []
    shapes: set[str | None] = set()
    kinds: set[str] = set()
    for sheet, grid in zip(sheets, grids, strict=True):
        top -= HEADER + grid
        axes = figure.add_axes((MARGIN / WIDTH, top / height, 1 - 1.3 * MARGIN / WIDTH, grid / height))
        on_sheet = {cell: fits.get(key) for cell, key in sheet.cells.items()}
        times = np.array(
            [fit.case.time[[0, -1]] for fit in [*filter(None, on_sheet.values())] or fits.values()]
        )
        ranges = CellRanges((times.min(), times.max()), readings)
        _draw_frame(axes, sheet, ranges, first.units)
        left, bottom, width, tall = axes.get_position().bounds
        across, down = width / sheet.columns, tall / sheet.rows
        for (row, column), drawn in _draw_curves(axes, sheet, ranges, on_sheet).items():
            key = sheet.cells[row, column]
            box = left + column * across, 1 - bottom - tall + row * down, across, down
            close_ups.append(
                _close_up(fits[key], drawn, box, ", ".join(map("{} {}".format, batch.by, key, strict=True)))
            )
            shapes.add(fits[key].shape)
            kinds.update(drawn.readings)
        for control, is_odd in (controls or {}).get(sheet.label, ()):
            if sheet.is_plate and (cell := well_position(control.well)):
                colour, change = RED if is_odd else GREY, control.readings - np.median(control.readings[:3])
                axes.plot(*ranges.place(cell, control.times, change).T, color=colour, linewidth=0.8)
                _label(axes, sheet, cell, "odd control" if is_odd else "control", colour)
    figure.close_ups = close_ups
    _add_legend(figure, shapes, kinds, terse=any(sheet.columns > MOST_WORDED for sheet in sheets))
    return figure


def _shared_range(fits: Collection[GrowthFit]) -> tuple[float, float]:
    """Running medians set it, less a curve that dwarfs the rest, so that nothing wild flattens every cell."""
    lows, highs = (np.sort([end(fit.case.smooth) for fit in fits]) for end in (np.min, np.max))
    if len(fits) > 2 and highs[-1] - lows[0] > DWARFS * (highs[-2] - lows[1]) > 0:
        lows, highs = lows[1:], highs[:-1]
    room = 0.05 * (highs[-1] - lows[0] or next(iter(fits)).case.signal)
    return lows[0] - room, highs[-1] + room


def _add_legend(figure: Figure, shapes: Collection[str | None], kinds: Collection[str], terse: bool) -> None:
    """Of the shapes and the kinds of reading that were drawn."""
    handles = []
    for shape in filter(shapes.__contains__, SHAPES):
        name = (
            f"{shape} ({_initials(SHORT_NAMES.get(shape, shape))})" if terse and shape != "sigmoid" else shape
        )
        handles.append(Line2D([], [], color=SHAPE_COLOURS[shape], linewidth=3, label=name))
    for kind in filter(kinds.__contains__, MARKERS):
        handles.append(Line2D([], [], linestyle="", markersize=5, label=kind, **MARKERS[kind]))
    figure.legend(handles=handles, loc="lower center", ncols=7, fontsize=9, handletextpad=0.4)


def _close_up(
    fit: GrowthFit, drawn: DrawnCurve, box: tuple[float, float, float, float], title: str
) -> CloseUp:
    traces = [
        Trace(CLOSE_UP_MARKS[kind], MARKERS[kind]["color"], own) for kind, own in drawn.readings.items()
    ]
    if fit.shape:
        colour, line = SHAPE_COLOURS[fit.shape], np.column_stack([drawn.time, drawn.band[0]])
        traces = [Trace("band", colour, drawn.outline), *traces, Trace("line", colour, line)]
    labels = time_axis(fit.units["lag"]), fit.units["height"]
    return CloseUp(box, title, labels, traces, [fit.answer, *filter(None, [status_note(fit)])])


def _draw_frame(axes: Axes, sheet: CurveSheet, ranges: CellRanges, units: Mapping[str, str]) -> None:
    axes.set(xlim=(0, sheet.columns), ylim=(sheet.rows, 0), xticks=[], yticks=[])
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
    axes.annotate(shorten(sheet.name, 50), (0, 1), fontsize=12, fontweight="bold", **above)
    scales = f"each cell: {units['lag']} from {spans[0]}, {units['height']} from {spans[1]}"
    axes.annotate(scales, (1, 1), color=GREY, ha="right", **above)


def _draw_curves(
    axes: Axes, sheet: CurveSheet, ranges: CellRanges, fits: Mapping[tuple[int, int], GrowthFit | None]
) -> dict[tuple[int, int], DrawnCurve]:
    """Returns what was drawn of each fit."""
    bands, lines, colours, curves = [], [], [], {}
    points = defaultdict(list)
    for cell, fit in fits.items():
        name = "" if sheet.is_plate else shorten(str(sheet.cells[cell][-1]), 180 // sheet.columns)
        if fit is None:
            _label(axes, sheet, cell, f"{name}\nnot fitted", RED)
            continue
        drawn = curves[cell] = DrawnCurve.of(fit, 200, BAND_POINTS)
        for kind, readings in drawn.readings.items():
            points[kind].append(ranges.place(cell, *readings.T))
        if shape := fit.shape:
            bands.append(ranges.place(cell, *drawn.outline.T))
            lines.append(ranges.place(cell, drawn.time, drawn.band[0]))
            colours.append(SHAPE_COLOURS[shape])
            _label(
                axes,
                sheet,
                cell,
                name if shape == "sigmoid" else f"{name}\n{SHORT_NAMES.get(shape, shape)}",
                INK,
            )
        else:
            _label(axes, sheet, cell, f"{name}\nfailed its checks", RED)
    axes.add_collection(PolyCollection(bands, facecolors=colours, alpha=0.3, linewidths=0), autolim=False)
    axes.add_collection(LineCollection(lines, colors=colours, linewidths=1.1, zorder=3), autolim=False)
    reads = max((len(fit.case.time) for fit in fits.values() if fit), default=1)
    dot = np.clip(12 / np.sqrt(reads), 1.2, 3) * np.sqrt(12 / sheet.columns)
    for kind, parts in points.items():
        _mark(axes, kind, np.concatenate(parts), dot, dot + 1.6)
    return curves


def _label(axes: Axes, sheet: CurveSheet, cell: tuple[int, int], label: str, colour: str) -> None:
    if label := label.strip():
        size = 7.5 * np.sqrt(12 / sheet.columns) if sheet.columns > 4 else 10
        if sheet.columns > MOST_WORDED:
            label, size = _initials(label), 6
        axes.text(cell[1] + 0.04, cell[0] + 0.04, label, color=colour, fontsize=size, va="top")


def _initials(words: str) -> str:
    return "".join(word[0] for word in words.split())
