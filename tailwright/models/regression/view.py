"""Regressions in words."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd

from tailwright.fitting.view import View
from tailwright.models.regression.problems import advice
from tailwright.reports.numbers import probability

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from tailwright.fitting.result import Fit

CAPTIONS = {
    "effects": "The data, and the mean response with its 95% interval as each predictor is changed. "
    "Means are averaged over the rows, with their other predictors as they were, and over any new groups.",
    "forest": "Average effects and coefficients, with 50% and 95% intervals. Numeric predictors are shown per SD.",
    "groups": "Each group's departure from the coefficients, with its 95% interval.",
}


class RegressionView(View):
    remedy = "Try another family, or other predictors of the mean or the spread."
    simplification = "Drop terms or group effects that the data cannot tell apart, or try another family."

    def discounts_tails(self, fit: Fit) -> bool:
        return fit.model.family == "student_t"

    def advice(self, fit: Fit) -> list[str]:
        return list(map(advice, fit.case.lacks))

    def response(self, fit: Any) -> str:
        return fit.model.response.text

    def answer(self, fit: Any) -> str:
        return fit.headline.sentence

    def tables(self, fit: Any) -> list[tuple[str, pd.DataFrame]]:
        return [fit.headline.table()] if fit.headline.effects else []

    def estimates_title(self, fit: Fit) -> str:
        link, part = fit.model.distribution.link, fit.model.distribution.rho_name
        scale = f"scale of {fit.model.response.text}" if link == "identity" else f"{link} scale"
        varies = part and not all(
            map(fit.case.predictors[part].is_intercept, fit.case.predictors[part].names)
        )
        spread = f"; {'sigma' if part == 'sigma' else 'the precision'}’s, on the log scale" if varies else ""
        return f"Parameters (coefficients are on the {scale}{spread})"

    def extra_columns(self, fit: Any) -> dict[str, dict[str, str]]:
        known = fit.coefficients().dropna()
        return super().extra_columns(fit) | {
            "P(positive)": dict(zip(known["quantity"], map(probability, known["p_positive"]), strict=True))
        }

    def figures(self, fit: Any) -> Iterator[tuple[str, Figure]]:
        for kind, caption in CAPTIONS.items():
            if fit.reliable and (fit.case.groupings or kind != "groups"):
                yield caption, fit.plot(kind)
