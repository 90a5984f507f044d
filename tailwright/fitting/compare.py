"""Rank models of the same data."""

from collections.abc import Mapping
from html import escape
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from tailwright.diagnostics.criteria import CRITERIA, LogLikelihood
from tailwright.errors import DataError, UnreliableFitError
from tailwright.fitting.result import Fit
from tailwright.naming import counted, join_words, quote
from tailwright.numerals import formatted
from tailwright.progress import task

# A smaller difference in deviance matters little for prediction, however small its standard error.
LEAST_DIFFERENCE = 4.0
# With fewer independent terms, their spread says too little about the error of their sum.
FEWEST_UNITS = 5


class Comparison(pd.DataFrame):
    """A table of models, best first, with a `verdict` that it shows above itself."""

    _metadata: ClassVar[list[str]] = ["verdict"]
    verdict: str

    def __repr__(self) -> str:
        return f"{self.verdict}\n\n{self.to_string(float_format=_one_place)}"

    def _repr_html_(self) -> str:
        table = self.to_html(float_format=_one_place, border=0)
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(self.verdict)}</p>{table}</div>'


def _one_place(value: float) -> str:
    return formatted(value, ".1f")


@task("Comparing the models")
def compare(
    fits: Mapping[str, Fit], criterion: str = "dic", kind: str | None = None, **options: Any
) -> Comparison:
    """Rank fits of different models to the same data.

    A model with no group effects is scored on the groups of the others.

    Args:
        fits: Two or more reliable fits, by name.
        criterion: "dic", "waic" or "loo".
        kind: "marginal" scores predictions of new groups, and "conditional" those of new rows in the fitted groups.
        **options: The other options of `Fit.log_likelihood`.

    Returns:
        A table indexed by name, best first, with each `difference` from the best and its `standard_error`.
        Its `verdict` says whether the data tell the models apart.

    Examples:
        >>> cover = tw.examples.plant_cover(plots=6)
        >>> formulas = {"flat": "cover ~ 1", "grass": "cover ~ grass"}
        >>> fits = {name: tw.fit(tw.Proportion(own, "beta"), cover, seed=1) for name, own in formulas.items()}
        >>> tw.compare(fits, "loo").index.tolist()
        ['grass', 'flat']
    """
    if criterion not in CRITERIA:
        raise ValueError(f"criterion must be one of {', '.join(map(repr, CRITERIA))}, not {criterion!r}.")
    if (
        not isinstance(fits, Mapping)
        or len(fits) < 2
        or not all(isinstance(fit, Fit) for fit in fits.values())
    ):
        raise TypeError('Give two or more fits by name, as in tw.compare({"beta": a, "johnson_t": b}).')
    if failed := [quote(name) for name, fit in fits.items() if not fit.reliable]:
        raise UnreliableFitError(f"A fit that failed its checks cannot be compared: {join_words(failed)}.")
    first, *rest = fits
    digests = {name: fit.model.classes().likelihood(fit).digest() for name, fit in fits.items()}
    if differing := [quote(name) for name in rest if digests[name] != digests[first]]:
        raise DataError(
            f"{join_words([*differing, quote(first)])} were not fitted to the same observations, in the same order and "
            "on the same scale, so their likelihoods cannot be compared. Check for rows that only one left out."
        )
    likelihoods = _on_common_units(fits, criterion, kind, options)
    scores = {name: CRITERIA[criterion](own) for name, own in likelihoods.items()}
    counts = {name: len(score.pointwise) for name, score in scores.items()}
    is_paired = len(set(counts.values())) == 1 and counts[first] >= FEWEST_UNITS
    if len(set(counts.values())) > 1 and criterion != "dic":
        listed = join_words([f"{quote(name)} has {count:,}" for name, count in counts.items()])
        raise DataError(
            f"The likelihoods must have the same independent terms, but {listed}. A multivariate variable, "
            'such as a whole series, is one term. Use criterion="dic", which needs only the totals.'
        )
    ranked = sorted(scores, key=lambda name: scores[name].value)
    rows = {}
    for name in ranked:
        score, standard_error = scores[name], np.nan
        if is_paired:
            gaps = score.pointwise - scores[ranked[0]].pointwise
            standard_error = np.sqrt(len(gaps)) * gaps.std(ddof=1)
        rows[name] = {
            criterion: score.value,
            "effective_parameters": score.effective_parameters,
            "difference": score.value - scores[ranked[0]].value,
            "standard_error": standard_error,
            "reliable": score.reliable,
        }
    table = Comparison(pd.DataFrame.from_dict(rows, orient="index"))
    best = scores[ranked[0]]
    doubts = [
        f"For {quote(name)}, {'; '.join(score.doubts)}." for name, score in scores.items() if score.doubts
    ]
    notes = dict.fromkeys(score.note for score in scores.values() if score.note)
    table.verdict = " ".join(
        [_verdict(table, best.name, set(counts.values()), likelihoods[first].unit), *notes, *doubts]
    )
    return table


def _on_common_units(
    fits: Mapping[str, Fit], criterion: str, kind: str | None, options: Mapping[str, Any]
) -> dict[str, LogLikelihood]:
    own = {
        name: fit.log_likelihood(kind, **options)
        if fit.model.classes().likelihood(fit).factors
        else fit.log_likelihood(fit.kind_for(criterion, None if kind == "marginal" else kind))
        for name, fit in fits.items()
    }
    grouped = [likelihood for likelihood in own.values() if likelihood.kind == "marginal"]
    if not grouped:
        return own
    if any(not np.array_equal(likelihood.membership, grouped[0].membership) for likelihood in grouped):
        raise DataError(
            "These models integrate out different groups, so they predict different things. "
            'Name a factor that they share with group=, or use kind="conditional".'
        )
    return {
        name: each if each.kind == "marginal" else each.summed_over(grouped[0]) for name, each in own.items()
    }


def clearly_worse(table: pd.DataFrame, units: int) -> np.ndarray:
    from scipy.special import stdtrit

    # With few groups the standard error is itself uncertain.
    margin = stdtrit(units - 1, 0.975) * table["standard_error"]
    return (table["difference"] > np.maximum(margin, LEAST_DIFFERENCE)).to_numpy()


def _verdict(table: pd.DataFrame, criterion: str, counts: set[int], unit: str) -> str:
    best, others = table.index[0], table[1:]
    opening = f"{quote(best)} has the lowest {criterion}"
    if len(counts) > 1:
        return f"{opening}. The difference has no standard error, which needs the same independent terms in each."
    if (units := min(counts)) < FEWEST_UNITS:
        few = f"{counted(units, unit)} {'gives' if units == 1 else 'give'}"
        by_row = (
            ' To compare them on new rows of these groups, give kind="conditional".'
            if unit == "group"
            else ""
        )
        return (
            f"{opening}, by {_one_place(others['difference'].iloc[0])}. But {few} no standard error for the "
            f"difference, which needs {FEWEST_UNITS}, so it is not known whether that is chance.{by_row}"
        )
    clear = clearly_worse(others, units)
    beaten, tied = (
        join_words([quote(name) for name in others.index[chosen]]) if chosen.any() else ""
        for chosen in (clear, ~clear)
    )
    if not tied:
        return f"{opening}, and the data tell it apart from {beaten}."
    better = f" It does better than {beaten}." if beaten else ""
    return f"{opening}, but the data cannot tell it from {tied}.{better}"
