"""A part of a figure that opens at full size when it is clicked. The page draws it, with no script."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.ticker import MaxNLocator

from tailwright.numerals import formatted

LEFT, RIGHT, TOP, BOTTOM = 70, 630, 12, 350  # the axes, in the drawing's own pixels
MARKS = {"dots": "h0", "crosses": "m-4-4l8 8m0-8l-8 8", "ups": "m-4 3l4-7l4 7z", "downs": "m-4-3l4 7l4-7z"}


@dataclass(frozen=True)
class Trace:
    kind: str  # "band", "line" or one of `MARKS`
    colour: str
    points: np.ndarray  # rows of (x, y)


@dataclass(frozen=True)
class CloseUp:
    box: tuple[float, float, float, float]  # left, top, width and height, as shares of the figure
    title: str
    axis_labels: tuple[str, str]
    traces: Sequence[Trace]
    paragraphs: Sequence[str]

    def drawing(self) -> dict[str, list]:
        """Each axis's ticks as (place, label), and each trace as (kind, colour, SVG path)."""
        every = np.concatenate([trace.points for trace in self.traces])
        across, up = (
            MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(own.min(), own.max()) for own in every.T
        )
        x_ends, y_ends = np.linspace(LEFT, RIGHT, len(across)), np.linspace(BOTTOM, TOP, len(up))
        paths = []
        for trace in self.traces:
            x, y = np.interp(trace.points[:, 0], across, x_ends), np.interp(trace.points[:, 1], up, y_ends)
            places = [f"{a:.0f} {b:.0f}" for a, b in zip(x.tolist(), y.tolist(), strict=True)]
            if mark := MARKS.get(trace.kind):
                path = "".join(f"M{place}{mark}" for place in dict.fromkeys(places))
            else:
                path = "M" + " ".join(places)
            paths.append((trace.kind, trace.colour, path))
        return {"across": _ticks(x_ends, across), "up": _ticks(y_ends, up), "paths": paths}


def _ticks(places: np.ndarray, values: Sequence[float]) -> list[tuple[int, str]]:
    decimals = 1 - int(np.floor(np.log10(values[1] - values[0])))
    labels = (formatted(round(value, decimals), ".6g") for value in map(float, values))
    return list(zip(places.round().astype(int).tolist(), labels, strict=True))
