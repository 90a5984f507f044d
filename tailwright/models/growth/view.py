"""Growth curves in words."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tailwright.fitting.view import View
from tailwright.models.growth.misfit import answers_at_risk
from tailwright.models.growth.outline import GROWING
from tailwright.models.growth.sheet_layout import CurveSheet, arrange
from tailwright.naming import counted
from tailwright.reports.numbers import interval_parts, rounded
from tailwright.reports.section import Section

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from tailwright.fitting.batch import Batch
    from tailwright.fitting.result import Fit

OPENINGS = {
    "sigmoid": "Sigmoid growth",
    "still rising": "Still rising at the last read",
    "declining": "Growth, then a decline",
    "two phases": "Growth in two phases",
    "growth, lysis and regrowth": "Growth, lysis and regrowth",
    "kill then regrowth": "A kill, then regrowth",
    "decline without growth": "A decline without growth",
    "no growth": "No growth seen",
}
MAX_SHEETS_IN_FIGURE = 12
MAX_SHEETS_IN_REPORT = 50

WORDS = {
    "auc": "area under the curve",
    "awcd": "average well colour",
    "grew": "share of wells that grew",
    "max_slope": "maximum slope",
    "shannon": "Shannon diversity",
    "simpson": "Simpson diversity",
}


def in_words(quantity: str) -> str:
    return WORDS.get(quantity, quantity.replace("_", " "))


def _unit_in_words(quantity: str, time: str) -> str:
    """The words for a quantity's unit of time. `time` is a unit, or else only the name of a column."""
    named = re.fullmatch("(second|minute|hour|day|week|month|year)s?", str(time).lower())
    one, many = (named[1], f"{named[1]}s") if named else (f"unit of {time}", f"units of {time}")
    return {"max_slope": f" per {one}", "lag": f" {many}", "doubling_time": f" {many}"}.get(quantity, "")


def ranking_section(ranking: pd.DataFrame, reported: str) -> Section:
    """From `GrowthBatch.compare`."""
    excess = ranking.groupby("model")["difference"].sum().sort_values()
    verdicts = pd.crosstab(ranking["model"], ranking["verdict"])
    table = verdicts.reindex(index=excess.index, columns=["best", "tied", "worse"], fill_value=0)
    table.insert(0, "total DIC above the lowest", (excess - excess.min()).map("{:,.1f}".format))
    wells = len(ranking) // len(excess)
    sentence = (
        f"The {reported} curve has the lowest DIC over {counted(wells, 'well')}, and is the one reported. "
        f"Another does clearly better in {table.loc[reported, 'worse']:,} of them."
    )
    return Section("Choice of curve", [sentence], tables=[("Wells by verdict", table.reset_index())])


class GrowthView(View):
    item = "curve"
    caption = "The readings, and the fitted curve with its 95% band."
    batch_caption = (
        "Each cell shows one curve's readings and its fitted curve with a 95% band, on shared axes."
    )
    remedy = "Look at the fitted curves. If they were held to an equation, let them be flexible."
    simplification = "Look for stray readings in the curve, or try another shape."

    def discounts_tails(self, fit: Fit) -> bool:
        return fit.model.errors == "student_t"

    def answers_at_risk(self, fit: Any) -> list[str]:
        return answers_at_risk(fit)

    def response(self, fit: Fit) -> str:
        return fit.units["height"]

    def answer(self, fit: Fit) -> str:
        numbers = dict(zip(fit.posterior.quantities, fit.estimates(), strict=True))
        names = ["doubling_time", *fit.model.headline, "loss"]
        parts: list[str] = []
        bounds: list[str] = []
        for name in ["rise", *names] if "height" in fit.undetermined else names:
            if name in numbers and name not in fit.undetermined:
                estimate, interval = interval_parts(*numbers[name])
                level, unit = "" if parts else "95% interval ", _unit_in_words(name, fit.units["lag"])
                parts.append(f"{in_words(name)} {estimate}{unit} ({level}{interval})")
            elif end := fit.bounds.get(name):
                side, limit = (
                    ("more than", numbers[name][1]) if end == "lower" else ("under", numbers[name][2])
                )
                bounds.append(
                    f"{in_words(name)} {side} {rounded(limit)}{_unit_in_words(name, fit.units['lag'])}"
                )
        parts += bounds
        if not parts:
            return f"No answer: {fit.undetermined['rise']}."
        return f"{OPENINGS[fit.labels['shape']]}, in {self.response(fit)}: {', '.join(parts)}."

    def batch_answer(self, batch: Batch) -> str:
        shapes = Counter(fit.labels["shape"] for fit in batch.fits.values() if fit.reliable)
        growing = [f"{shapes[s]:,} {'in ' if s == 'two phases' else ''}{s}" for s in GROWING if shapes[s]]
        grew = sum(shapes[shape] for shape in GROWING)
        answered, unanswered = shapes.total(), len(batch) - shapes.total()
        if not answered:
            return "No curve has an answer, so it is not known whether any grew."
        answer = f"{grew:,} of {counted(answered, 'curve')} grew"
        if grew:
            answer += f" ({', '.join(growing)})"
        if grew < answered:
            answer += f"; {answered - grew:,} did not"
        if unanswered:
            answer += f". It is not known whether the {counted(unanswered, 'curve')} with no answer grew"
        return f"{answer}."

    def overview(self, batch: Batch) -> pd.DataFrame:
        """For each sheet, how many curves grew, and the median of the estimates that are determined."""
        fits, rows = batch.fits, []
        for sheet in arrange(batch.by, list(batch), paged=False):
            answered = [fits[key] for key in sheet.cells.values() if key in fits and fits[key].reliable]
            row = {"": sheet.name, "curves": str(len(sheet.cells))}
            row["grew"] = str(sum(fit.labels["shape"] in GROWING for fit in answered))
            if unanswered := len(sheet.cells) - len(answered):
                row["grew"] = f"{row['grew']} ({unanswered} not known)" if answered else "not known"
            for name in batch.model.headline:
                values = [
                    fit.posterior.estimates[fit.posterior.quantities.index(name), 0]
                    for fit in answered
                    if name not in fit.undetermined
                ]
                row[f"median {name}"] = rounded(float(np.median(values))) if values else "–"
            rows.append(row)
        return pd.DataFrame(rows)

    def figure(self, fit: Any) -> Figure:
        from tailwright.models.growth.figures import curve_figure

        return curve_figure(fit)

    def sheet_figure(self, batch: Batch, sheet: Any) -> Figure:
        sheets = arrange(batch.by, list(batch))
        wanted = ", ".join(map(str, sheet)) if isinstance(sheet, tuple) else str(sheet)
        if not (chosen := [s for s in sheets if s.label == wanted]):
            raise KeyError(f"No sheet {sheet!r}. There are {', '.join(repr(s.label) for s in sheets[:20])}.")
        return _draw(batch, chosen)

    def batch_figure(self, batch: Batch) -> Figure:
        sheets = arrange(batch.by, list(batch))
        if len(sheets) > MAX_SHEETS_IN_FIGURE:
            raise ValueError(
                f"{len(sheets)} sheets are too many for one figure. "
                f"Name one, as in batch.plot({sheets[0].label!r}), or write a report."
            )
        return _draw(batch, sheets)

    def batch_figures(self, batch: Batch, **extras: Any) -> Iterator[tuple[str, Figure]]:
        sheets = arrange(batch.by, list(batch))
        for number, sheet in enumerate(sheets[:MAX_SHEETS_IN_REPORT], 1):
            title = sheet.name
            if number == MAX_SHEETS_IN_REPORT < len(sheets):
                title += f" (the other {len(sheets) - number:,} sheets are not drawn)"
            yield title, _draw(batch, [sheet], **extras)


def _draw(batch: Batch, sheets: list[CurveSheet], **extras: Any) -> Figure:
    from tailwright.models.growth.figures import sheets_figure

    return sheets_figure(batch, sheets, **extras)
