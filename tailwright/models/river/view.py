"""River fits in words."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tailwright.fitting.result import Fit
from tailwright.fitting.view import View
from tailwright.models.river.answers import finding, named
from tailwright.models.river.fit import RiverFit
from tailwright.naming import counted, join_words
from tailwright.numerals import formatted
from tailwright.reports.numbers import interval_parts, p_value, probability, rounded

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from tailwright.fitting.batch import Batch

MOST_SERIES_DRAWN = 12
SERIES_CAPTION = (
    "Left: the results, with non-detects as open triangles at their limits, and each side's latent level with its 95% "
    "band. Right: the posterior of the reduction, with its 95% interval shaded."
)
FOREST_CAPTION = "Reductions with 50% and 95% intervals, on a scale of ratios. Any arrowhead marks a bound."
FINDINGS = {
    "reduction": "reduced",
    "increase": "increased",
    "unclear": "with no clear change",
    "mixed": "mixed",
    "no answer": "with no answer",
}


def numbers_of(fit: Fit, quantity: str, label: str, level: float = 0.95) -> np.ndarray:
    return fit.estimates(level)[fit.posterior.quantities.index(named(quantity, label))]


def concentration(fit: RiverFit, k: int) -> str:
    unit = fit.case.units[k]
    return f"concentration ({unit})" if unit else "concentration"


def change(fit: RiverFit, label: str, quantity: str = "reduction", interval: str = "95% interval ") -> str:
    """For example "falls by 70% (95% interval 62 to 77%)"."""
    name, (estimate, lower, upper) = named(quantity, label), numbers_of(fit, quantity, label)
    if end := fit.bounds.get(name):
        bound = lower if end == "lower" else upper
        amount = "at least" if (end == "lower") == (bound > 0) else "at most"
        size = rounded(abs(bound), min(abs(bound), 100 - bound) or 1)
        return f"{'falls' if bound > 0 else 'rises'} by {amount} {size}%"
    if name in fit.undetermined:
        return "has no answer"
    # Enough digits to show which side of zero the interval ends on.
    precision = 2 * min(estimate - lower, upper - estimate, max(min(abs(lower), abs(upper)), 5))
    size, low, high = (rounded(abs(value), precision) for value in (estimate, lower, upper))
    if lower <= 0 <= upper:
        return f"shows no clear change ({interval}from a rise of {low}% to a fall of {high}%)"
    return (
        f"falls by {size}% ({interval}{low} to {high}%)"
        if lower > 0
        else f"rises by {size}% ({interval}{high} to {low}%)"
    )


def _chance_rows(fit: RiverFit) -> dict[str, dict[str, str]]:
    """Each series' probabilities as text, by heading."""
    headings = {
        "p_reduction": "P(any reduction)",
        "p_target": f"P(reduction above {formatted(fit.model.target or 0)}%)",
        "p_next_exceeds": f"P(next outflow above {fit.model.discharge_limit or 0:g})",
    }
    chances, rows = fit.probabilities().filter(headings).to_dict("records"), {}
    for label, own in zip(fit.case.series, chances, strict=True):
        ends = dict.fromkeys(("p_reduction", "p_target"), fit.bounds.get(named("reduction", label)))
        rows[label] = {headings[name]: _chance(chance, ends.get(name)) for name, chance in own.items()}
    return rows


def _chance(chance: float, end: str | None) -> str:
    """With the known `end` of a reduction, the chance is only a bound."""
    shown, sign = "" if np.isnan(chance) else probability(chance), ">" if end == "lower" else "<"
    if not (end and shown) or shown.startswith(sign):
        return shown
    return "not known" if shown[0] in "<>" else f"{sign} {shown}"


class RiverView(View):
    item = "comparison"
    batch_caption = ""
    remedy = "Try covariates of removal, a season or a free slope."
    simplification = "Leave out covariates, the season or the free slope, or fit each pollutant alone."

    def discounts_tails(self, fit: Any) -> bool:
        return fit.model.errors == "student_t"

    def response(self, fit: Any) -> str:
        return concentration(fit, 0) if len(set(fit.case.units)) == 1 else "concentration"

    def answer(self, fit: Any) -> str:
        typical = "typical (median) concentration"
        if fit.model.series:
            parts = [f"{label} {change(fit, label, interval='')}" for label in fit.case.series]
            return f"From inflow to outflow, in {typical} and with 95% intervals: {'; '.join(parts)}."
        if reason := fit.undetermined.get("reduction"):
            if "reduction" not in fit.bounds:
                return f"There is no answer for the reduction: {reason}."
            opening = "An increase" if fit.labels["finding"] == "increase" else "A bound"
            return f"{opening}: the {typical} {change(fit, '')} (97.5% probability). More cannot be said, as {reason}."
        opening = {"reduction": "A reduction: the", "increase": "An increase: the"}.get(
            finding(fit.reductions[""]), "The"
        )
        sentence = f"{opening} {typical} {change(fit, '')}"
        if "outflow_level" in fit.posterior.quantities:
            into, out = (
                interval_parts(*numbers_of(fit, f"{side}_level", ""))[0] for side in ("inflow", "outflow")
            )
            sentence += f", from {into} to {out} {fit.case.units[0]}".rstrip()
        return f"{sentence}." + (
            f" The load {change(fit, '', 'load_reduction', '')}." if fit.model.flow else ""
        )

    def tables(self, fit: Any) -> list[tuple[str, pd.DataFrame]]:
        if fit.labels["finding"] == "no answer":
            return []
        chances, checks = pd.DataFrame(_chance_rows(fit).values()), fit.sanity_checks()
        if fit.model.series:
            chances.insert(0, "series", fit.case.series)
        tests = checks.filter(["series", "test", "pairs"])
        tests["p"], tests["finding"] = checks["p_value"].map(p_value), checks["finding"]
        tests["reduction, %"] = [
            "" if np.isnan(row[0]) else "{} ({})".format(*interval_parts(*row))
            for row in checks[["estimate", "lower", "upper"]].to_numpy()
        ]
        title = "Sanity check on complete pairs; the first two tests put half the limit for a non-detect"
        return [("", chances), (title, tests)] if len(tests) else [("", chances)]

    def estimates_title(self, fit: Any) -> str:
        remarks = ["alpha, effects, SDs and sigmas are on the natural log scale"] if fit.model.log else []
        if fit.model.discharge_limit:
            remarks.append("exceedance is the long-run share above the limit")
        return f"Estimates ({'; '.join(remarks)})" if remarks else "Estimates"

    def figures(self, fit: Any) -> Iterator[tuple[str, Figure]]:
        yield FOREST_CAPTION if fit.model.series else SERIES_CAPTION, fit.plot()
        for number, label in enumerate(fit.case.series if fit.model.series else ()):
            yield f"{label}, likewise." if number else f"{label}. {SERIES_CAPTION}", fit.plot(label)

    def batch_answer(self, batch: Batch) -> str:
        counts = Counter(fit.labels["finding"] for fit in batch.fits.values() if fit.reliable)
        parts = [f"{counts[key]:,} {words}" for key, words in FINDINGS.items() if counts[key]]
        if rest := len(batch) - counts.total():
            parts.append(f"{rest:,} without a fit")
        return (
            f"Of {counted(len(batch), 'comparison')} of typical (median) concentrations: {join_words(parts)}."
        )

    def overview(self, batch: Batch) -> pd.DataFrame:
        rows = [
            {
                ", ".join(batch.by): ", ".join(map(str, filter(lambda part: part != "", (*key, label)))),
                "from inflow to outflow, with the 95% interval": change(fit, label, interval=""),
                **chances,
            }
            for key, fit in batch.fits.items()
            if fit.reliable and fit.labels["finding"] != "no answer"
            for label, chances in _chance_rows(fit).items()
        ]
        return pd.DataFrame(rows)

    def batch_figure(self, batch: Batch) -> Figure:
        from tailwright.models.river.figures import batch_forest

        return batch_forest(batch)

    def batch_figures(self, batch: Batch, **extras: Any) -> Iterator[tuple[str, Figure]]:
        yield FOREST_CAPTION, self.batch_figure(batch)
        answered = [
            fit for fit in batch.fits.values() if fit.labels.get("finding", "no answer") != "no answer"
        ]
        drawn = answered[:MOST_SERIES_DRAWN]
        more = f" Of {len(answered):,}, the first {len(drawn)} are drawn." if drawn != answered else ""
        for number, fit in enumerate(drawn):
            opening = FOREST_CAPTION if fit.model.series else SERIES_CAPTION
            name = ", ".join(map(str, fit.key))
            yield f"{name}, likewise." if number else f"{name}. {opening}{more}", fit.plot()
