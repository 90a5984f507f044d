"""River fits in words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tailwright.fitting.view import View
from tailwright.models.river.answers import REDUCTIONS, finding
from tailwright.models.river.fit import OVERALL, RiverFit
from tailwright.models.river.words import (
    bound_on_fall,
    by_setting,
    chance_rows,
    change,
    changes,
    concentration,
    exceedances,
    numbers_of,
    reduction_parts,
    setting_table,
)
from tailwright.naming import counted, join_words
from tailwright.reports.numbers import interval_parts, p_value

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from tailwright.fitting.batch import Batch

MOST_SERIES_DRAWN = 12
SERIES_CAPTION = (
    "Left: the results, with non-detects as open triangles at their limits, and each side's latent level with its 95% "
    "band. Right: the posterior of the reduction, at any levels or end dates, with its 95% interval shaded."
)
FOREST_CAPTION = "Reductions with 50% and 95% intervals, on a scale of ratios. Any arrowhead marks a bound."
FINDINGS = {
    "reduction": "reduced",
    "increase": "increased",
    "unclear": "with no clear change",
    "mixed": "mixed",
    "no answer": "with no answer",
}


class RiverView(View):
    item = "comparison"
    batch_caption = ""
    remedy = "Try covariates of removal, a season or a free slope."
    simplification = "Leave out covariates, the season or the free slope, or fit each pollutant alone."

    def discounts_tails(self, fit: Any) -> bool:
        return fit.model.errors == "student_t"

    def response(self, fit: Any) -> str:
        return concentration(fit, 0) if len(set(fit.case.units)) == 1 else "concentration"

    def estimate_parts(self, fit: Any, name: str, numbers: Sequence[float]) -> tuple[str, str]:
        if name.partition("[")[0] not in (*REDUCTIONS[:2], "pooled_reduction"):
            return super().estimate_parts(fit, name, numbers)
        if name not in fit.undetermined:
            return reduction_parts(numbers)
        if (end := fit.bounds.get(name)) and (bound := numbers[1 if end == "lower" else 2]) < 0:
            return f"a rise of {bound_on_fall(bound, end == 'lower', '%')[1][:-1]}", fit.undetermined[name]
        return super().estimate_parts(fit, name, numbers)

    def answer(self, fit: Any) -> str:
        """Levels and dates get answers of their own, since the average over the samples describes none of them."""
        comparisons = fit.case.covariates.comparisons
        if not comparisons or fit.case.fully_censored.all() or fit.labels["finding"] == "no answer":
            return self._overall(fit)
        leading = next((own for own in comparisons if own.has_levels or own.years), None)
        if fit.model.series or fit.case.fully_censored.any():
            leading = None
        sentences = [by_setting(fit, leading) if leading else self._overall(fit)]
        for k, label in enumerate(fit.case.series):
            if not fit.case.fully_censored[2 * k : 2 * k + 2].any():
                parts = [part for own in comparisons for part in changes(fit, label, own)]
                whose = f" of {label}" if label else ""
                sentences.append(f"For the same inflow, the outflow{whose} {join_words(parts)}.")
        if leading and fit.model.discharge_limit:
            sentences.append(exceedances(fit, leading))
        return " ".join(sentences)

    def _overall(self, fit: RiverFit) -> str:
        typical = "typical (median) concentration"
        if fit.model.series:
            parts = [f"{label} {change(fit, label, interval='')}" for label in fit.case.series]
            average = ", on average over the samples" if fit.settings else ""
            return (
                f"From inflow to outflow{average}, in {typical} and with 95% intervals: {'; '.join(parts)}."
            )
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
        rows, checks = chance_rows(fit), fit.sanity_checks()
        chances = pd.DataFrame(rows.values())
        if fit.settings:
            chances.insert(0, "setting", [at or OVERALL for _, at in rows])
        if fit.model.series:
            chances.insert(0, "series", [label for label, _ in rows])
        tests = checks.filter(["series", "test", "pairs"])
        tests["p"], tests["finding"] = checks["p_value"].map(p_value), checks["finding"]
        tests["reduction, %"] = [
            "" if np.isnan(row[0]) else "{} ({})".format(*reduction_parts(row))
            for row in checks[["estimate", "lower", "upper"]].to_numpy()
        ]
        title = "Sanity check on complete pairs; the first two tests put half the limit for a non-detect"
        tables = [("With 95% intervals", setting_table(fit)), ("", chances), (title, tests)]
        return [(heading, table) for heading, table in tables if len(table)]

    def estimates_title(self, fit: Any) -> str:
        remarks = ["alpha, effects, SDs and sigmas are on the natural log scale"] if fit.model.log else []
        if fit.model.discharge_limit:
            remarks.append("exceedance is the long-run share above the limit")
        if fit.settings:
            remarks.append("with no setting, a quantity is an average over the samples")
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
                ", ".join(batch.by): ", ".join(map(str, filter(lambda part: part != "", (*key, label, at)))),
                "from inflow to outflow, with the 95% interval": change(fit, label, interval="", at=at),
                **chances,
            }
            for key, fit in batch.fits.items()
            if fit.reliable and fit.labels["finding"] != "no answer"
            for (label, at), chances in chance_rows(fit).items()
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
