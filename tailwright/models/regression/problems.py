"""The problems that the data have: those that the model treats, and those that it lacks an option for.

The latter are found from the pilot's residuals, at levels that clean data seldom reach.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from tailwright.errors import DataError, Option, worded
from tailwright.models.parts.families import Normal
from tailwright.models.parts.formulas.dates import holds_dates, read_times
from tailwright.models.parts.formulas.terms import term_name
from tailwright.models.regression.case import RegressionCase
from tailwright.models.regression.pilots import Pilots
from tailwright.naming import counted, join_words, quoted_option

if TYPE_CHECKING:
    from tailwright.models.regression.model import Regression

LEVEL, FEWEST_ROWS, FEWEST_GROUPS, MOST_COLUMNS = 1e-4, 20, 5, 40
TIME_NAME = r"(?i)(?:.*[ _.])?(?:time|date|(?:hour|day|week|month|year|visit)s?)(?:[ _.(].*)?"


def gap_notes(model: Regression, table: pd.DataFrame, fillable: Sequence[str]) -> list[str]:
    if model.missing == "drop":
        offer = t"{Option('missing', 'model')} would keep the rows that lack {join_words(fillable)}."
        return [worded(offer)] if fillable else []
    predictors = dict.fromkeys(
        c for own in model.formulas.values() for v in own.predictors for c in v.columns
    )
    if others := [name for name in predictors if name not in fillable and table[name].isna().any()]:
        return [
            f"Gaps in {join_words(others)} are not modelled. That takes a number that is in plain terms, polynomials "
            "or a log, and shares no term with another that has gaps."
        ]
    return []


def _errors(pilots: Pilots) -> np.ndarray:
    return pilots.independent.response - pilots.independent.predictor


def _outliers(pilots: Pilots) -> int:
    """Measured values that normal errors would give in under one data set in a hundred."""
    y, pilot = pilots.y, pilots.location
    scaled = (pilot.response - pilot.predictor) / np.sqrt(pilot.dispersion + (0 if y.se is None else y.se**2))
    if len(sizes := np.abs(scaled[y.is_measured])) < FEWEST_ROWS:
        return 0
    sd = np.quantile(sizes, 0.75) / special.ndtri(0.875)
    return int(np.count_nonzero(sizes > -sd * special.stdtrit(len(sizes) / 2, 0.005 / len(sizes))))


def treated(model: Regression, case: RegressionCase, pilots: Pilots) -> str:
    y, found = case.responses, []
    if (censored := np.count_nonzero(~y.is_measured)) and case.ends is not None:
        found.append(
            f"censoring ({censored:,} of {counted(len(y), 'value')}, each counted as lying within its limits)"
        )
    if model.family == "student_t" and (count := _outliers(pilots)):
        found.append(f"outliers ({count:,}, which Student-t errors discount)")
    lacking = len(case.unmeasured.rows.positions) if case.unmeasured else 0
    gaps = [f"{counted(lacking, 'response')}, left out of the fit and given by predict()"] * bool(lacking)
    gaps += [f"{len(own.rows):,} of {own.column}, which are sampled" for own in case.gaps]
    found += [f"missing values ({'; '.join(gaps)})"] * bool(gaps)
    if case.process:
        count = int(case.process.series.max()) + 1
        within = f", within each of {count:,} series" * (count > 1)
        joint = f", joint for {len(case.process.responses)} responses" * bool(case.process.responses)
        found.append(f"serial correlation (along {model.time}{within}{joint})")
    sizes = {own.factor: len(own.labels) for own in case.groupings}
    repeats = [f"an effect for each {factor}, {count:,} in all" for factor, count in sizes.items()]
    if case.process and (replicates := len(y) - len(set(zip(case.process.occasion, y.which, strict=True)))):
        repeats.append(f"{counted(replicates, 'replicate')} of a sample, with the same process value")
    found += [f"repeated measures ({'; '.join(repeats)})"] * bool(repeats)
    # For a proportion, groups alone are no news.
    return (
        f"Found and treated: {join_words(found)}."
        if found[: -1 if sizes and model.kind == "proportion" else None]
        else ""
    )


def untreated(
    model: Regression, case: RegressionCase, pilots: Pilots, given: pd.DataFrame, used: Collection[str]
) -> list[list[str]]:
    """Each as its kind and its columns. `given` has the user's own rows, in the case's order."""
    if len(pilots.y) < FEWEST_ROWS:
        return []
    given = given.iloc[pilots.rows, :MOST_COLUMNS]
    given = given.loc[:, [isinstance(name, str) for name in given] & ~given.columns.duplicated(keep=False)]
    given = given.drop(columns=model.response.columns, errors="ignore")
    # Normal scores, so that no outlier makes or hides a pattern.
    ranks = pd.Series(_errors(pilots) * np.sqrt(pilots.independent.weights)).rank().to_numpy()
    scores = special.ndtri(ranks / (len(ranks) + 1))
    found = list(_faults_of_family(model, case, pilots))
    if not model.time:
        found += _serial_correlation(model, case, pilots, given, scores)
    return found + _unmodelled_groups(model, given.drop(columns=list(used), errors="ignore"), scores)


def _faults_of_family(model: Regression, case: RegressionCase, pilots: Pilots) -> Iterator[list[str]]:
    family, y, pilot = model.distribution, pilots.y, pilots.location
    if type(family) is Normal and _outliers(pilots):
        yield ["outliers"]
    if case.describes == "values" and case.ends is None:
        values, counts = np.unique(y.low, return_counts=True)
        if counts[0] >= max(5, len(y) / 20, 4 * counts[1:].max()):
            yield ["ties", f"{counts[0]:,}", f"{model.transformation.backward(values[0]):.4g}"]
    if case.describes not in ("counts", "successes") or (y.trials is not None and y.trials.max() < 2):
        return
    pearson = pilot.weights @ (pilot.response - pilot.predictor) ** 2
    is_wide = pearson > 1.5 * pilot.freedom and special.chdtrc(pilot.freedom, pearson) < LEVEL
    if not family.rho_name and not model.time and is_wide:
        yield ["spread", "negative_binomial" if case.describes == "counts" else "beta_binomial"]
    elif not model.zeros:
        rho, trials = family.rough_precision(pilot.dispersion, 0), () if y.trials is None else (y.trials,)
        chances = family.cdf(0, pilot.predictor, rho, *trials)  # type: ignore[attr-defined]
        if np.count_nonzero(y.high == 0) > chances.sum() + 2 + 4 * np.sqrt(chances @ (1 - chances)):
            yield ["zeros"]


def _serial_correlation(
    model: Regression, case: RegressionCase, pilots: Pilots, given: pd.DataFrame, scores: np.ndarray
) -> list[list[str]]:
    factors = [own.factor for own in model.formulas["location"].groupings if len(own.factor) == 1]
    options = [
        (case.encoder.groups(own, pilots.builder.table)[0][pilots.rows], term_name(own)) for own in factors
    ]
    series, within = max(options, key=lambda option: option[0].max(), default=(0 * pilots.rows, ""))
    for name in given:
        if name == within or not (re.fullmatch(TIME_NAME, name) or holds_dates(given, name)):
            continue
        with suppress(DataError):
            means = pd.Series(scores).groupby([series, pilots.y.which, read_times(given, name)[0]]).mean()
            pairs = np.column_stack([means, means.groupby(level=[0, 1]).shift()])
            if len(pairs := pairs[~np.isnan(pairs[:, 1])]) >= FEWEST_ROWS and np.ptp(pairs, axis=0).all():
                correlation = np.corrcoef(pairs.T)[0, 1]
                if correlation > max(0.1, -special.ndtri(10 * LEVEL) / np.sqrt(len(pairs))):
                    return [["serial", name, within]]
    return []


def _unmodelled_groups(model: Regression, unused: pd.DataFrame, scores: np.ndarray) -> list[list[str]]:
    """The column of labels, if any, whose levels differ most clearly in their residuals."""
    ratios = {}
    for name in unused:
        is_labels = unused[name].dtype.kind in "OiuM" and not re.fullmatch(TIME_NAME, name)
        codes = pd.factorize(unused[name].astype("str"))[0] + 1 if is_labels else np.zeros(1, int)
        if FEWEST_GROUPS <= (count := codes.max()) <= len(scores) / 2:
            sizes = np.bincount(codes)
            between = (np.bincount(codes, scores - scores.mean()) ** 2 / np.maximum(sizes, 1)).sum()
            share = min(between / (scores.var() * len(scores) + 1e-300), 1)
            if special.betaincc((count - 1) / 2, (len(scores) - count) / 2, share) < LEVEL:
                ratios[name] = share - count / len(scores)
    return [["groups", max(ratios, key=ratios.__getitem__)]] if ratios else []


def advice(lack: Sequence[str]) -> str:
    """For whoever is reading, one of `untreated` and the option that treats it."""
    match lack:
        case ["outliers"]:
            text = t"The data have outliers, which normal errors give full weight: use {Option('family', 'student_t')}."
        case ["ties", count, value]:
            text = t"{count} values are tied at the lowest, {value}. If they are non-detects, write each as < and its "
            text += t"limit. If they are true zeros, add {Option('zeros', '~ 1')}."
        case ["spread", family]:
            text = t"The counts vary more than this family allows, so intervals are too narrow: use "
            text += t"{Option('family', family)}."
        case ["zeros"]:
            text = t"There are more zeros than this family allows: add {Option('zeros', '~ 1')}."
        case ["serial", time, within]:
            series = t" and {quoted_option('within', within)}" if within else t""
            text = t"The residuals are serially correlated, so intervals may be too narrow: add "
            text += t"{quoted_option('time', time)}{series}."
        case _:
            name = lack[1] if lack[1].isidentifier() else f"`{lack[1]}`"
            text = (
                t"Rows with the same {lack[1]} are alike, so intervals may be too narrow: add (1 | {name})."
            )
    return worded(text)
