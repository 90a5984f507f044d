"""Plates of curves. A sheet is one set of axes with a few collections: 96 axes would take seconds."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from tailwright.data.plates.wells import ROW_NAMES, well_position
from tailwright.models.growth.curve_marks import MARKERS, SHAPE_COLOURS, band, kinds_of_reading, shorten
from tailwright.models.growth.sheet_layout import Control, Sheet
from tailwright.reports.numbers import rounded
from tailwright.reports.style import GREY, INK, PALE, RED, new_figure, styled

if TYPE_CHECKING:
    from tailwright.fitting.batch import Batch
    from tailwright.models.growth.fit import GrowthFit

WIDTH, MARGIN, HEADER, FOOTER = 12.0, 0.3, 0.62, 0.4  # inches
MOST_WORDED = 29  # columns; narrower cells have room only for initials


@dataclass(frozen=True)
class Window:
    """The ranges that every cell of a sheet shows."""

    times: tuple[float, float]
    readings: tuple[float, float]

    @classmethod
    def around(cls, on_sheet: Sequence[GrowthFit], in_batch: Sequence[GrowthFit]) -> Window:
        times = np.array([fit.case.observed["time"][[0, -1]] for fit in on_sheet or in_batch])
        # Running medians set the range, so that one wild reading does not flatten every curve.
        levels = np.concatenate([fit.case.observed["smooth"] for fit in in_batch])
        low, high = levels.min(), levels.max()
        room = 0.05 * (high - low or in_batch[0].case.facts["signal"])
        return cls((times.min(), times.max()), (low - room, high + room))

    def place(self, cell: tuple[int, int], time: np.ndarray, reading: np.ndarray) -> np.ndarray:
        across = np.interp(time, self.times, (0.06, 0.94))
        down = np.interp(reading, self.readings, (0.95, 0.14))
        return np.column_stack([cell[1] + across, cell[0] + down])


@styled
def sheets_figure(
    batch: Batch, sheets: Sequence[Sheet], controls: Mapping[str, Mapping[str, Control]] | None = None
) -> Figure:
    """`controls` are by sheet label and well."""
    grids = [0.8 * (WIDTH - 2 * MARGIN) * sheet.rows / sheet.columns for sheet in sheets]
    height = sum(grids) + HEADER * len(sheets) + FOOTER
    figure = new_figure(WIDTH, height)
    fits, top = batch.fits, height
    for sheet, grid in zip(sheets, grids, strict=True):
        top -= HEADER + grid
        axes = figure.add_axes((MARGIN / WIDTH, top / height, 1 - 1.3 * MARGIN / WIDTH, grid / height))
        on_sheet = {cell: fits.get(key) for cell, key in sheet.cells.items()}
        window = Window.around([fit for fit in on_sheet.values() if fit], list(fits.values()))
        _draw_frame(axes, sheet, window, next(iter(fits.values())).units)
        _draw_curves(axes, sheet, window, on_sheet)
        for well, control in (controls or {}).get(sheet.label, {}).items():
            if sheet.is_plate and (cell := well_position(well)):
                colour = RED if control.odd else GREY
                axes.plot(*window.place(cell, control.time, control.change).T, color=colour, linewidth=0.8)
                _label(axes, sheet, cell, "odd control" if control.odd else "control", colour)
    terse = any(sheet.columns > MOST_WORDED for sheet in sheets)
    handles = [
        Line2D(
            [],
            [],
            color=colour,
            linewidth=3,
            label=shape + f" ({_initials(shape)})" * (terse and shape != "sigmoid"),
        )
        for shape, colour in SHAPE_COLOURS.items()
    ]
    handles += [
        Line2D([], [], linestyle="", markersize=5, label=kind, **style) for kind, style in MARKERS.items()
    ]
    figure.legend(handles=handles, loc="lower center", ncols=len(handles), fontsize=9, handletextpad=0.4)
    return figure


def _draw_frame(axes: Axes, sheet: Sheet, window: Window, units: Mapping[str, str]) -> None:
    axes.set(xlim=(0, sheet.columns), ylim=(sheet.rows, 0))
    axes.set_axis_off()
    axes.hlines(range(sheet.rows + 1), 0, sheet.columns, color=PALE, linewidth=0.8, clip_on=False)
    axes.vlines(range(sheet.columns + 1), 0, sheet.rows, color=PALE, linewidth=0.8, clip_on=False)
    if sheet.is_plate:
        style = {"color": GREY, "fontsize": 9 if sheet.columns <= MOST_WORDED else 6}
        for column in range(sheet.columns):
            axes.text(column + 0.5, -0.03, str(column + 1), style, ha="center", va="bottom")
        for row in range(sheet.rows):
            axes.text(-0.06, row + 0.5, ROW_NAMES[row], style, ha="right", va="center")
    spans = [
        f"{rounded(low, high - low)} to {rounded(high, high - low)}"
        for low, high in (window.times, window.readings)
    ]
    above = {"xycoords": "axes fraction", "xytext": (0, 20), "textcoords": "offset points"}
    axes.annotate(sheet.name, (0, 1), fontsize=12, fontweight="bold", **above)  # type: ignore[arg-type]
    scales = f"each cell: {units['lag']} from {spans[0]}, {units['height']} from {spans[1]}"
    axes.annotate(scales, (1, 1), color=GREY, ha="right", **above)  # type: ignore[arg-type]


def _draw_curves(
    axes: Axes, sheet: Sheet, window: Window, fits: Mapping[tuple[int, int], GrowthFit | None]
) -> None:
    bands, lines, colours = [], [], []
    points = defaultdict(list)
    for cell, fit in fits.items():
        name = "" if sheet.is_plate else shorten(str(sheet.cells[cell][-1]), 180 // sheet.columns)
        if fit is None or not fit.shape:
            fault = "failed its checks" if fit else "not fitted"
            _label(axes, sheet, cell, f"{name}\n{fault}".strip(), RED)
        else:
            curve, colour = band(fit, 50, 400), SHAPE_COLOURS[fit.shape]
            edges = [
                window.place(cell, curve.time, edge) for edge in (curve.lower, curve.middle, curve.upper)
            ]
            bands.append(np.concatenate([edges[0], edges[2][::-1]]))
            lines.append(edges[1])
            colours.append(colour)
            _label(axes, sheet, cell, f"{name}\n{fit.shape * (fit.shape != 'sigmoid')}".strip(), INK)
        if fit:
            placed = window.place(cell, fit.case.observed["time"], fit.case.observed["reading"])
            for kind, chosen in kinds_of_reading(fit).items():
                points[kind].append(placed[chosen])
    axes.add_collection(PolyCollection(bands, facecolors=colours, alpha=0.3, linewidths=0), autolim=False)
    axes.add_collection(LineCollection(lines, colors=colours, linewidths=1.1, zorder=3), autolim=False)
    reads = max((len(fit.case.observed["time"]) for fit in fits.values() if fit), default=1)
    dot = np.clip(12 / np.sqrt(reads), 1.2, 3) * np.sqrt(12 / sheet.columns)
    for kind, parts in points.items():
        size = dot if MARKERS[kind]["marker"] == "o" else dot + 1.6
        axes.plot(*np.concatenate(parts).T, linestyle="", markersize=size, **MARKERS[kind])


def _label(axes: Axes, sheet: Sheet, cell: tuple[int, int], label: str, colour: str) -> None:
    if label:
        size = 7.5 * np.sqrt(12 / sheet.columns) if sheet.columns > 4 else 10
        if sheet.columns > MOST_WORDED:
            label, size = _initials(label), 6
        axes.text(cell[1] + 0.04, cell[0] + 0.04, label, color=colour, fontsize=size, va="top")


def _initials(words: str) -> str:
    return "".join(word[0] for word in words.split())
