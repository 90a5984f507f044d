"""The forest plot of a contrast."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tailwright.models.growth.view import in_words
from tailwright.reports.forest import draw_intervals
from tailwright.reports.style import CHARACTER, GREY, INK, new_figure, shorten, styled

NUMBERS = ["estimate", "lower", "upper"]
COLUMNS, MOST_ROWS, ROW = 5, 48, 0.2
WIDTH, ABOVE, BELOW, GAP = 12.0, 0.4, 0.6, 0.3  # inches


@styled
def contrast_forest(wide: pd.DataFrame, narrow: pd.DataFrame, across: str) -> Figure:
    """From the overall and the substrates' rows at two levels. Substrates are drawn for the first treatment."""
    keys, first = ["quantity", "treatment", "substrate"], wide["treatment"].iloc[0]
    wide, narrow = (
        table[table["measure"] == "difference"].fillna({"substrate": ""}).set_index(keys)
        for table in (wide, narrow)
    )
    treatments = list(wide.index.unique("treatment"))[:MOST_ROWS]
    own = wide.xs(first, level="treatment")["estimate"].drop("", level="substrate")
    quantities = list(wide["estimate"].dropna().index.unique("quantity"))
    detailed = [name for name in quantities if name in own.index.unique("quantity")]
    order = own[detailed[0]].sort_values().index if detailed else []
    substrates = list(dict.fromkeys([*order, *own.index.unique("substrate")]))
    if len(substrates) > MOST_ROWS:  # the two ends, where the differences are largest
        substrates = [*substrates[: MOST_ROWS // 2], *substrates[-MOST_ROWS // 2 :]]
    overall = [(name, "") for name in treatments]
    strips = [
        (names[start : start + COLUMNS], rows)
        for names, rows in (
            (detailed, [*overall, *((first, name) for name in substrates)]),
            ([name for name in quantities if name not in detailed], overall),
        )
        for start in range(0, len(names), COLUMNS)
    ]
    left = 0.3 + CHARACTER * min(max(map(len, [*treatments, *substrates])), 34)
    height = sum(ABOVE + ROW * (len(rows) + 1) + BELOW for _, rows in strips) + 0.3
    pitch, top = (WIDTH - left) / max(len(names) for names, _ in strips), height - 0.3
    figure = new_figure(WIDTH, height)
    shown = own.index.unique("substrate").size
    heading = f"Difference from {wide['reference'].iloc[0]}"
    if detailed:
        heading += f"; below the line, {first} by {across}"
        heading += f" ({MOST_ROWS} extremes of {shown})" if shown > MOST_ROWS else ""
    figure.text(0.01, 1 - 0.1 / height, heading, va="top", color=GREY)
    for names, rows in strips:
        tall = ROW * (len(rows) + 1)
        top -= ABOVE + tall
        for column, quantity in enumerate(names):
            axes = figure.add_axes(
                ((left + column * pitch) / WIDTH, top / height, (pitch - GAP) / WIDTH, tall / height)
            )
            chosen = [(quantity, *row) for row in rows]
            draw_intervals(
                axes,
                [""] * len(rows),
                *(table.reindex(chosen)[NUMBERS].to_numpy(float) for table in (wide, narrow)),
            )
            axes.set_yticks([])
            axes.axvline(0, color=INK, linewidth=0.8)
            if len(rows) > len(overall):
                axes.axhline(len(overall) - 0.5, color=GREY, linewidth=0.6)
            axes.set_title(in_words(quantity), fontsize=10, y=1)
            axes.set_xlabel(wide.loc[(quantity, first, ""), "unit"])
            axes.xaxis.set_major_locator(MaxNLocator(4))
            axes.spines["left"].set_visible(False)
        for place, (treatment, substrate) in enumerate(rows):
            spot = (left - 0.1) / WIDTH, (top + tall * (1 - (place + 0.5) / len(rows))) / height
            weight = "normal" if substrate else "bold"
            figure.text(
                *spot, shorten(substrate or treatment, 34), ha="right", va="center", size=8.5, weight=weight
            )
        top -= BELOW
    return figure
