"""Models of proportions in words."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd

from tailwright.fitting.view import View
from tailwright.naming import counted
from tailwright.reports.numbers import interval_parts, probability

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from tailwright.fitting.result import Fit

MOST_EFFECTS_IN_ANSWER = 4
CAPTIONS = {
    "effects": "The data, and the mean response with its 95% interval as each predictor is changed. "
    "Means are averaged over the rows, with their other predictors and groups as they were.",
    "forest": "Average effects and coefficients, with 50% and 95% intervals. Numeric predictors are shown per SD.",
    "groups": "Each group's departure from the coefficients, with its 95% interval.",
}


def target(fit: Any) -> str:
    return f"{fit.headline_quantile:g} quantile" if fit.headline_quantile else "mean"


class RegressionView(View):
    remedy = "Try another family, or other predictors of the mean or the precision."
    simplification = "Drop terms or group effects that the data cannot tell apart, or try another family."

    def response(self, fit: Any) -> str:
        return fit.model.response.text

    def answer(self, fit: Any) -> str:
        response, effects = fit.model.response.text, fit.effects(quantile=fit.headline_quantile)
        if effects.empty:
            estimate, interval = interval_parts(*fit.mean())
            return f"Mean {response} is {estimate} (95% interval {interval})."
        # With many effects, lead with those whose direction is clearest.
        clarity = effects["estimate"].abs() / (effects["upper"] - effects["lower"])
        shown = effects.loc[sorted(clarity.nlargest(MOST_EFFECTS_IN_ANSWER).index)]
        parts: list[str] = []
        for effect in shown.itertuples():
            estimate, interval = interval_parts(effect.estimate, effect.lower, effect.upper)
            where = (
                f"per unit of {effect.term}"
                if effect.contrast == "per unit"
                else f"for {effect.term} {effect.contrast.replace(' − ', ' against ', 1)}"
            )
            sign = "+" if effect.estimate > 0 else ""
            parts.append(f"{sign}{estimate} {where} ({'' if parts else '95% interval '}{interval})")
        more = len(effects) - len(shown)
        rest = f"; and {counted(more, 'less clear effect')} below" if more else ""
        return f"Change in the {target(fit)} of {response}, in percentage points: {'; '.join(parts)}{rest}."

    def tables(self, fit: Any) -> list[tuple[str, pd.DataFrame]]:
        rows = [
            (e.term, e.contrast, *interval_parts(e.estimate, e.lower, e.upper), probability(e.p_positive))
            for e in fit.effects(quantile=fit.headline_quantile).itertuples()
        ]
        table = pd.DataFrame(rows, columns=["term", "contrast", "estimate", "95% interval", "P(positive)"])
        return [(f"Average effects on the {target(fit)}, in percentage points", table)] if rows else []

    def estimates_title(self, fit: Fit) -> str:
        is_constant = fit.case.predictors["precision"].is_intercept_only
        precision = "" if is_constant else "; the precision’s, on the log scale"
        return f"Parameters (coefficients are on the logit scale{precision})"

    def extra_columns(self, fit: Any) -> dict[str, dict[str, str]]:
        known = fit.coefficients().dropna()
        return {
            "P(positive)": dict(zip(known["quantity"], map(probability, known["p_positive"]), strict=True))
        }

    def figures(self, fit: Any) -> Iterator[tuple[str, Figure]]:
        for kind, caption in CAPTIONS.items():
            if fit.reliable and (fit.case.groupings or kind != "groups"):
                yield caption, fit.plot(kind)
