"""One look for every figure."""

import io
import warnings
from collections.abc import Iterable, Sequence
from math import log10
from typing import Any
from unicodedata import east_asian_width

import matplotlib
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tailwright.reports.close_up import CloseUp
from tailwright.reports.fonts import font_families, lacks_letters

# Okabe and Ito's colours, which stay distinct under colour blindness.
BLUE, ORANGE, GREEN, PURPLE, RED, SKY = "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9"
INK, GREY, PALE = "#222222", "#707070", "#D9D9D9"
COLOURS = (BLUE, ORANGE, GREEN, PURPLE, RED, SKY, INK)
# In CSS pixels. With its file browser open, JupyterLab leaves outputs 833 of a window of 1280.
WIDEST_IN_NOTEBOOK, WIDEST_SHRUNK = 800, 700
PHONE_WIDTH = 5.1  # inches: the widest figure that a phone shows without scrolling
PHONE_LETTERS = 48  # in a line of its title; matplotlib's own wrapping would read `$x$` as mathematics
CHARACTER = 0.072  # inches, in small type

# Users' labels are text: `$x$` must not become mathematics.
styled = matplotlib.rc_context(
    {
        "text.parse_math": False,
        "text.usetex": False,
        "font.family": font_families(),
        "font.size": 10,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlelocation": "left",
        "axes.titlesize": 11,
        "legend.frameon": False,
        "figure.constrained_layout.w_pad": 0.1,
        "figure.constrained_layout.h_pad": 0.06,
    }
)


class NotebookFigure(Figure):
    """A figure that shows itself in Jupyter, without pyplot's global list of open figures."""

    close_ups: Sequence[CloseUp] = ()  # the parts that open in a report

    def _repr_png_(self) -> bytes:
        return to_png(self)

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        """How to lay out the PNG: in a narrow window a wide figure scrolls, since shrunk it cannot be read."""
        width = min(page_width(self), WIDEST_IN_NOTEBOOK)
        return {}, {"image/png": {"width": width, "unconfined": width > WIDEST_SHRUNK}}


def line_style(number: int, **changes: Any) -> dict[str, Any]:
    """For each of several series. Thin lines cannot be told apart by colour alone."""
    lap, place = divmod(number, len(COLOURS))
    return {
        "color": COLOURS[place],
        "linestyle": "--" if lap else "-",
        "linewidth": 1.3,
        "marker": "os^DvPX"[place],
        "markersize": 5,
        "markerfacecolor": "white" if lap else COLOURS[place],
    } | changes


def make_logarithmic(axes: Axes, which: str) -> None:
    """With plain numbers at round ticks, on the "x" or "y" axis. Call it once the data are drawn."""
    axes.set(**{f"{which}scale": "log"})
    axis = getattr(axes, f"{which}axis")
    decades = log10(max(limits := axis.get_view_interval()) / min(limits)) * (2 if which == "x" else 1)
    axis.set_major_locator(
        ticker.LogLocator(subs=(1,) if decades > 3 else (1, 2, 5) if decades > 0.8 else "all")
    )
    axis.set_major_formatter("{x:,.10g}")
    axis.set_minor_formatter(ticker.NullFormatter())


def shorten(label: str, length: int) -> str:
    return label if len(label) <= length else f"{label[: length // 2]}…{label[1 - length // 2 :]}"


def label_width(labels: Iterable[str]) -> float:
    """Of the longest, in inches and small type. Chinese, Japanese and Korean letters are twice as wide as others."""
    return CHARACTER * max(
        (sum(1 + (east_asian_width(c) in "WF") for c in label) for label in labels), default=0
    )


def page_width(figure: Figure) -> int:
    """In CSS pixels."""
    return round(100 * figure.get_figwidth())


def new_figure(width: float, height: float, **options: Any) -> NotebookFigure:
    return NotebookFigure(figsize=(width, height), dpi=130, **options)


def save_figure(figure: Figure, file: Any, kind: str) -> None:
    """If no font here has the letters of a label, an SVG keeps them as text, for its reader's fonts to draw."""
    if kind != "svg" or not lacks_letters(figure):
        figure.savefig(file, format=kind)
        return
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(file, format=kind)


def to_image(figure: Figure) -> tuple[str, bytes]:
    """For a page: its media type and its bytes."""
    if not lacks_letters(figure):
        return "image/png", to_png(figure)
    save_figure(figure, buffer := io.BytesIO(), "svg")
    return "image/svg+xml", buffer.getvalue()


def to_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", pil_kwargs={"compress_level": 3})
    return buffer.getvalue()
