"""One look for every figure."""

import io
from math import log10
from typing import Any

import matplotlib
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay distinct under colour blindness.
BLUE, ORANGE, GREEN, PURPLE, RED, SKY = "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9"
INK, GREY, PALE = "#222222", "#707070", "#D9D9D9"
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

    def _repr_png_(self) -> bytes:
        return to_png(self)

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        """How to lay out the PNG: in a narrow window a wide figure scrolls, since shrunk it cannot be read."""
        width = min(page_width(self), WIDEST_IN_NOTEBOOK)
        return {}, {"image/png": {"width": width, "unconfined": width > WIDEST_SHRUNK}}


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


def page_width(figure: Figure) -> int:
    """In CSS pixels."""
    return round(100 * figure.get_figwidth())


def new_figure(width: float, height: float, **options: Any) -> Figure:
    return NotebookFigure(figsize=(width, height), dpi=130, **options)


def to_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", pil_kwargs={"compress_level": 3})
    return buffer.getvalue()
