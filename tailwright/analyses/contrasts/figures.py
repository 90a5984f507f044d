"""The forest plot of a contrast."""

import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tailwright.analyses.contrasts.effects import Effect, Gap
from tailwright.models.growth.terms import capitalised
from tailwright.reports.forest import draw_intervals
from tailwright.reports.style import CHARACTER, GREY, INK, label_width, new_figure, shorten, styled

COLUMNS, MOST_ROWS, ROW, LONGEST = 5, 48, 0.2, 34
WIDTH, ABOVE, BELOW, GAP = 12.0, 0.5, 0.6, 0.3  # inches

type Row = tuple[str, str]  # a treatment, and a substrate or else ""


@styled
def contrast_forest(effects: Sequence[Effect], across: str) -> Figure:
    """Substrates are drawn for the first treatment."""
    every = list(dict.fromkeys(", ".join(effect.condition) for effect in effects))
    first, overall = every[0], [(name, "") for name in every[:MOST_ROWS]]
    gaps: dict[str, dict[Row, Gap]] = {}
    for effect in effects:
        if effect.overall and not effect.doubt:
            name, own = ", ".join(effect.condition), gaps.setdefault(effect.quantity, {})
            own[name, ""] = effect.overall
            own |= {(name, substrate): gap for substrate, gap in effect.by_substrate.items() if name == first}
    detailed = [quantity for quantity, own in gaps.items() if any(substrate for _, substrate in own)]
    order = (
        sorted(gaps[detailed[0]].items(), key=lambda item: item[1].difference.estimate) if detailed else []
    )
    substrates = [
        row for row in dict(order) | {r: g for own in gaps.values() for r, g in own.items()} if row[1]
    ]
    heading = f"Difference from {effects[0].reference}"
    if len(every) > MOST_ROWS:
        heading += f" (the first {MOST_ROWS} of {len(every)} comparisons)"
    if detailed:
        heading += f"; below the line, {first} by {across}"
    if len(substrates) > MOST_ROWS:  # the two ends, where the differences are largest
        heading += f" ({MOST_ROWS} extremes of {len(substrates)})"
        substrates = [*substrates[: MOST_ROWS // 2], *substrates[-MOST_ROWS // 2 :]]
    strips = [
        (names[start : start + COLUMNS], rows)
        for names, rows in (
            (detailed, overall + substrates),
            ([q for q in gaps if q not in detailed], overall),
        )
        for start in range(0, len(names), COLUMNS)
    ]
    labels = {row: shorten(row[1] or row[0], LONGEST) for row in overall + substrates}
    left, terms = 0.3 + 1.15 * label_width(labels.values()), {e.quantity: e.term for e in effects}
    height = sum(ABOVE + ROW * (len(rows) + 1) + BELOW for _, rows in strips) + 0.3
    pitch, top = (WIDTH - left) / max(len(names) for names, _ in strips), height - 0.3
    figure = new_figure(WIDTH, height)
    figure.text(0.01, 1 - 0.1 / height, heading, va="top", color=GREY)
    for names, rows in strips:
        tall = ROW * (len(rows) + 1)
        top -= ABOVE + tall
        for column, quantity in enumerate(names):
            axes = figure.add_axes(
                ((left + column * pitch) / WIDTH, top / height, (pitch - GAP) / WIDTH, tall / height)
            )
            draw_intervals(axes, [""] * len(rows), *(_numbers(gaps[quantity], rows, p) for p in (0.95, 0.5)))
            axes.set_yticks([])
            axes.axvline(0, color=INK, linewidth=0.8)
            if len(rows) > len(overall):
                axes.axhline(len(overall) - 0.5, color=GREY, linewidth=0.6)
            title = textwrap.fill(capitalised(terms[quantity].words), int(pitch / CHARACTER / 1.15))
            axes.set_title(title, fontsize=10, y=1)
            axes.set_xlabel(terms[quantity].spoken)
            axes.xaxis.set_major_locator(MaxNLocator(4))
            axes.spines["left"].set_visible(False)
        for place, row in enumerate(rows):
            spot = (left - 0.1) / WIDTH, (top + tall * (1 - (place + 0.5) / len(rows))) / height
            figure.text(
                *spot, labels[row], ha="right", va="center", size=8.5, weight="normal" if row[1] else "bold"
            )
        top -= BELOW
    return figure


def _numbers(gaps: dict[Row, Gap], rows: list[Row], level: float) -> np.ndarray:
    return np.array([gaps[row].difference.numbers(level) if row in gaps else [np.nan] * 3 for row in rows])
