"""A river fit beside what simpler methods make of the same pairs."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tailwright.diagnostics.paired import certain_differences, paired_t, signed_rank
from tailwright.errors import Option, worded
from tailwright.fitting.case import Draws
from tailwright.models.river.answers import finding, named
from tailwright.models.river.case import RiverCase
from tailwright.models.river.model import River
from tailwright.models.river.occasions import paired_means
from tailwright.naming import join_words
from tailwright.numerals import formatted

if TYPE_CHECKING:
    from tailwright.models.river.fit import RiverFit

MIN_PAIRS, MIN_PAIRS_FOR_SLOPE = 3, 10
COLUMNS = ["test", "pairs", "statistic", "p_value", "finding", "estimate", "lower", "upper"]
FINDS = {"reduction": "a reduction", "increase": "an increase", "unclear": "no clear change"}


def _pairs(case: RiverCase, k: int, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    own = case.channel // 2 == k
    return paired_means(case.time[own], case.channel[own] % 2, values[own])


def _halved(model: River, results: np.ndarray, censor: np.ndarray) -> np.ndarray:
    """The usual substitution: half its limit for a non-detect."""
    return model.to_scale(np.where(censor < 0, results / 2, results))


def simple_tests(model: River, case: RiverCase) -> pd.DataFrame:
    result, censor = case.result, case.censor
    lowest, highest = np.where(censor < 0, 0, result), np.where(censor > 0, 1e300, result)
    rows = []
    for k, label in enumerate(case.series):
        into, out = _pairs(case, k, np.column_stack([_halved(model, result, censor), lowest, highest]))
        if len(into) < MIN_PAIRS:
            continue
        differences = out[:, 0] - into[:, 0]
        *t_test, interval = paired_t(differences)
        with np.errstate(all="ignore"):
            reduction = -100 * (np.expm1(interval) if model.log else interval / into[:, 0].mean())[[0, 2, 1]]
        tests = {
            "paired t": t_test,
            "Wilcoxon": signed_rank(differences),
            "censored signed rank": signed_rank(certain_differences(into[:, 1:], out[:, 1:])),
        }
        for name, (statistic, p) in tests.items():
            word = "unclear" if p >= 0.05 else "reduction" if statistic < 0 else "increase"
            estimates = reduction if name == "paired t" else [np.nan] * 3
            rows.append((label, name, len(into), statistic, p, word, *estimates))
    table = pd.DataFrame(rows, columns=["series", *COLUMNS])
    return table if model.series else table[COLUMNS]


def disagreements(fit: RiverFit) -> Iterator[str]:
    table = fit.sanity_checks()
    for label, draws in fit.reductions.items():
        own, word = table[table["series"] == label] if label else table, finding(draws)
        if named("reduction", label) in fit.undetermined or (own["finding"] == word).all():
            continue
        differing = own[own["finding"] != word].groupby("finding", sort=False)["test"]
        parts = [
            f"the {join_words(list(tests))} {'tests find' if len(tests) > 1 else 'test finds'} {FINDS[other]}"
            for other, tests in differing
        ]
        opening = f"For {label}, the" if label else "The"
        yield (
            f"{opening} model finds {FINDS[word]}, but {' and '.join(parts)}. Those tests "
            "use complete pairs alone, and take them to be independent; the t test is also swayed by outliers and "
            "by the value put in for non-detects."
        )


def ratio_doubts(fit: RiverFit, draws: Draws, rng: np.random.Generator) -> Iterator[str]:
    """Compare the slope of outflow on inflow with its values in simulated data, where errors flatten it too."""
    from tailwright.models.river.simulation import simulate

    model, case = fit.model, fit.case
    if model.free_slope or case.is_classic or not case.fitted.any():
        return
    given = case.result, case.censor
    values = _halved(model, *map(np.column_stack, zip(given, simulate(model, case, draws, rng), strict=True)))
    for k, label in enumerate(case.series):
        into, out = _pairs(case, k, values)
        if len(into) < MIN_PAIRS_FOR_SLOPE or case.fully_censored[2 * k : 2 * k + 2].any():
            continue
        # Changes from pair to pair, since slow drifts can give the values themselves any slope by chance.
        into, out = (
            np.diff(side, axis=0) if model.time else side - side.mean(axis=0) for side in (into, out)
        )
        slopes = (into * out).sum(axis=0) / np.maximum((into**2).sum(axis=0), 1e-300)
        low, high = np.quantile(slopes[1:], [0.01, 0.99])
        if not low <= slopes[0] <= high:
            whose, constant = f" of {label}" if label else "", "ratio" if model.log else "difference"
            found, least, most = (formatted(slope, ".2f") for slope in (slopes[0], low, high))
            free = Option("free_slope", True, flag="--free-slope")
            yield worded(
                t"The outflow{whose} follows changes in the inflow with a slope of {found}, where a "
                t"constant {constant} would give {least} to {most}. The reduction holds at the typical "
                t"inflow; {free} lets it vary."
            )
