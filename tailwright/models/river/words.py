"""A river fit's reductions, changes and probabilities as phrases."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from tailwright.fitting.result import Fit
from tailwright.models.river.answers import named
from tailwright.models.river.covariates import SettingGroup
from tailwright.models.river.fit import OVERALL, RiverFit
from tailwright.naming import counted, join_words
from tailwright.numerals import formatted
from tailwright.reports.numbers import change_words, interval_parts, probability, rounded, sizes

MOST_LEVELS_IN_ANSWER = 4


def numbers_of(fit: Fit, quantity: str, label: str, level: float = 0.95, at: str = "") -> np.ndarray:
    return fit.estimates(level)[fit.posterior.quantities.index(named(quantity, label, at))]


def concentration(fit: RiverFit, k: int) -> str:
    unit = fit.case.units[k]
    return f"concentration ({unit})" if unit else "concentration"


def reduction_parts(numbers: Sequence[float] | np.ndarray) -> tuple[str, str]:
    """For a table: an increase is worded as it is in the answer, and not as a negative reduction."""
    if not numbers[2] < 0:
        return interval_parts(*numbers)
    size, low, high = sizes(numbers)
    return f"a rise of {size}", f"{high} to {low}"


def bound_on_fall(fall: float, is_least: bool, unit: str = "%") -> tuple[str, str]:
    """For example "falls" and "at least 70%"."""
    size = rounded(abs(fall), (min(abs(fall), 100 - fall) or 1) if unit.startswith("%") else None)
    return (
        "falls" if fall > 0 else "rises",
        f"{'at least' if is_least == (fall > 0) else 'at most'} {size}{unit}",
    )


def change(
    fit: RiverFit,
    label: str,
    quantity: str = "reduction",
    interval: str = "95% interval ",
    at: str = "",
    aside: str = "",
) -> str:
    """For example "falls by 70% (95% interval 62 to 77%)"."""
    name, numbers = named(quantity, label, at), numbers_of(fit, quantity, label, at=at)
    per = " a year" if quantity == "outflow_trend" else ""
    unit = "%" if quantity.endswith("reduction") or fit.model.log else f" {fit.units.get(name, '')}"
    unit, way = unit.removesuffix(per).rstrip(), -1 if quantity.endswith("reduction") else 1
    if end := fit.bounds.get(name):
        fall = -way * numbers[1 if end == "lower" else 2]
        return " by ".join(bound_on_fall(fall, (end == "lower") == (way < 0), unit))
    if name in fit.undetermined:
        return "has no answer"
    return change_words(numbers if way > 0 else -numbers[[0, 2, 1]], unit, per, interval, aside)


def _label_of(comparison: SettingGroup, name: str) -> str:
    return name.removeprefix(f"{comparison.column}=")


def _where(comparison: SettingGroup, label: str) -> str:
    return f"on {label}" if comparison.years else f"where {comparison.column} is {label}"


def changes(fit: RiverFit, label: str, comparison: SettingGroup) -> Iterator[str]:
    """A phrase for each setting but the first, as in "falls by 60% (...) as period goes from before to after"."""
    first, *later = (setting.name for setting in comparison.settings)
    for at in later[: MOST_LEVELS_IN_ANSWER - 1]:
        quantity, where = ("outflow_trend", comparison.column) if comparison.years else ("outflow_change", at)
        fall = np.mean(fit.quantity_draws[named(quantity, label, where)] < 0)
        chance = f"probability of a {'fall' if fall >= 0.5 else 'rise'} {probability(max(fall, 1 - fall))}"
        words = change(fit, label, quantity, "", where, chance)
        yield f"{words} as {comparison.column} goes from {_label_of(comparison, first)} to {_label_of(comparison, at)}"


def by_setting(fit: RiverFit, comparison: SettingGroup) -> str:
    """The answer of one series at each setting of a covariate."""
    shown = {own.name: _label_of(comparison, own.name) for own in comparison.settings[:MOST_LEVELS_IN_ANSWER]}
    parts = [
        f"{change(fit, '', interval='' if number else '95% interval ', at=at)} {_where(comparison, label)}"
        for number, (at, label) in enumerate(shown.items())
    ]
    more = len(comparison.settings) - len(shown)
    rest = f"; see the table for {counted(more, 'more level')}" if more else ""
    return f"From inflow to outflow, the typical (median) concentration {join_words(parts)}{rest}."


def exceedances(fit: RiverFit, comparison: SettingGroup) -> str:
    parts = [
        f"{cell(fit, 'exceedance', '', own.name, '%')} {_where(comparison, _label_of(comparison, own.name))}"
        for own in comparison.settings[:MOST_LEVELS_IN_ANSWER]
    ]
    return f"The share of outflow samples above {fit.model.discharge_limit:g} is {join_words(parts)}."


def cell(fit: RiverFit, quantity: str, label: str, at: str, unit: str = "") -> str:
    name = named(quantity, label, at)
    estimate, interval = fit.view.estimate_parts(fit, name, list(numbers_of(fit, quantity, label, at=at)))
    if name in fit.undetermined:
        return estimate + unit * (name in fit.bounds)
    return f"{estimate}{unit} ({interval}{unit})"


def setting_table(fit: RiverFit) -> pd.DataFrame:
    rows = []
    for label in fit.case.series:
        for at in fit.settings:
            row = {"series": label} if label else {}
            row |= {"setting": at, "from inflow to outflow": change(fit, label, interval="", at=at)}
            row["typical outflow"] = cell(fit, "outflow_level", label, at)
            if limit := fit.model.discharge_limit:
                row[f"% above {limit:g}"] = cell(fit, "exceedance", label, at)
            is_compared = named("outflow_change", label, at) in fit.posterior.quantities
            row["outflow, against the first"] = (
                change(fit, label, "outflow_change", "", at) if is_compared else ""
            )
            rows.append(row)
    return pd.DataFrame(rows)


def chance_rows(fit: RiverFit) -> dict[tuple[str, str], dict[str, str]]:
    """The probabilities as text, by heading, for each series and setting."""
    headings = {
        "p_reduction": "P(any reduction)",
        "p_target": f"P(reduction above {formatted(fit.model.target or 0)}%)",
        "p_next_exceeds": f"P(next outflow above {fit.model.discharge_limit or 0:g})",
        "p_outflow_lower": "P(outflow lower than at the first)",
    }
    rows = {}
    for own in fit.probabilities().to_dict("records"):
        label, at = own.get(fit.model.series, ""), own.get("setting", OVERALL)
        at = "" if at == OVERALL else at
        ends: dict[str, str | None] = dict.fromkeys(
            ("p_reduction", "p_target"), fit.bounds.get(named("reduction", label, at))
        )
        ends["p_outflow_lower"] = {"lower": "upper", "upper": "lower"}.get(
            fit.bounds.get(named("outflow_change", label, at), "")
        )
        rows[label, at] = {
            headings[name]: _chance(own[name], ends.get(name)) for name in headings if name in own
        }
    return rows


def _chance(chance: float, end: str | None) -> str:
    """With the known `end` of a reduction, the chance is only a bound."""
    shown, sign = "" if np.isnan(chance) else probability(chance), ">" if end == "lower" else "<"
    if not (end and shown) or shown.startswith(sign):
        return shown
    return "not known" if shown[0] in "<>" else f"{sign} {shown}"
