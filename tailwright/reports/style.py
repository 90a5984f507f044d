"""One look for every figure."""

import io
from typing import Any

import matplotlib
from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay distinct under colour blindness.
BLUE, ORANGE, GREEN, PURPLE, RED, SKY = "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9"
INK, GREY, PALE = "#222222", "#707070", "#D9D9D9"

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
    }
)


class NotebookFigure(Figure):
    """A figure that shows itself in Jupyter, without pyplot's global list of open figures."""

    def _repr_png_(self) -> bytes:
        return to_png(self)


def new_figure(width: float, height: float, **options: Any) -> Figure:
    return NotebookFigure(figsize=(width, height), dpi=130, **options)


def to_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", pil_kwargs={"compress_level": 3})
    return buffer.getvalue()
