"""Each row's response on the modelled scale, checked against what the family allows."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tailwright.data.columns import name_rows
from tailwright.errors import DataError, Option
from tailwright.models.parts.formulas.design import Encoder
from tailwright.models.parts.formulas.terms import Variable
from tailwright.models.parts.rounding import recording_step
from tailwright.models.regression.options import as_fraction
from tailwright.models.regression.table import HOW_TO_DECLARE

if TYPE_CHECKING:
    from tailwright.models.regression.model import Regression

CORRECT_THEM = "Correct the values there, or leave empty what is missing."
LARGEST = 1e100  # so that sums of squares stay within a float's range


def trials_of(model: Regression, table: pd.DataFrame) -> np.ndarray:
    """With none named, each row is one trial."""
    numbers, failures = Encoder().unchecked_numbers, model.formulas["location"].failures
    if failures:
        return numbers(model.response, table) + numbers(failures, table)
    if fraction := as_fraction(model.response):
        return numbers(fraction[1], table)
    return numbers(Variable.of_column(model.trials), table) if model.trials else np.ones(len(table))


def modelled_ends(model: Regression, table: pd.DataFrame, typed: np.ndarray) -> np.ndarray:
    """`Responses.low` and `high`, from the (row, end) values of the response's first column."""
    describes = model.distribution.describes
    if describes == "successes":
        return _successes(model, table, typed)
    _refuse_counted_fraction(model, table)
    ends = _carried(model, table, typed)
    return {"values": _values, "counts": _counts, "proportions": _proportions}[describes](model, table, *ends)


def _carried(model: Regression, table: pd.DataFrame, typed: np.ndarray) -> np.ndarray:
    """Through the formula's left side. An end that falls outside its domain, as 0 does of log, is open."""
    response, encoder = model.response, Encoder()

    def carry(values: np.ndarray) -> np.ndarray:
        return encoder.unchecked_numbers(response, table.assign(**{response.columns[0]: values}))

    own = table[response.columns[0]].to_numpy()
    at_own = carry(own)
    if (is_measured := typed[:, 0] == typed[:, 1]).all():
        return np.array([at_own, at_own])
    inner = np.where(np.isfinite(typed).all(axis=1), typed.mean(axis=1), own)
    step = 1e-6 * np.abs(inner) + 1e-300
    direction = np.sign(carry(inner + step) - carry(inner - step))
    ends = np.array([carry(end) for end in typed.T])
    ends = np.where(
        is_measured | np.isfinite(ends) & np.isfinite(typed.T), ends, [[-np.inf], [np.inf]] * direction
    )
    ends = np.where(direction < 0, ends[::-1], ends)
    if (lost := ~is_measured & ~((ends[0] < ends[1]) & np.isfinite(ends).any(axis=0))).any():
        raise DataError(
            t"{response.text} cannot carry the limits at {name_rows(table, lost)} to its own scale."
        )
    return ends


def _refuse(table: pd.DataFrame, rows: np.ndarray, fault: str, remedy: object = CORRECT_THEM) -> None:
    if rows.any():
        raise DataError(t"{fault} at {name_rows(table, rows)}. {remedy}")


def _refuse_counted_fraction(model: Regression, table: pd.DataFrame) -> None:
    if fraction := as_fraction(model.response):
        k, n = (table[own.text].to_numpy() for own in fraction)
        if ((k == k.round()) & (n == n.round()) & (k >= 0) & (k <= n)).all() and not model.percent:
            raise DataError(
                t"{model.response.text} looks like successes out of trials, whose precision depends on their number. "
                t"Fit it with {Option('family', 'beta_binomial')} or binomial. If the two are measurements "
                t"instead, write I({model.response.text})."
            )


def _values(model: Regression, table: pd.DataFrame, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    text, transformation = model.response.text, model.transformation
    original = Encoder().unchecked_numbers(transformation.original, table)
    is_zero, is_bad = original == 0, (low == high) & np.isinf(low) | np.isnan(low)
    if model.zeros:
        is_bad &= ~is_zero
    elif (is_bad & is_zero).any():
        remedy = (
            t"If a zero is a non-detect, write it as its limit, as in <0.05. If it is a true absence, add "
        )
        remedy += (
            t"{Option('zeros', '~ 1')}. For counts, use {Option('family', 'negative_binomial')} with no log."
        )
        _refuse(
            table, is_bad & is_zero, f"{transformation.original.text} is 0, so {text} has no value,", remedy
        )
    _refuse(table, is_bad, f"{text} is not a finite number")
    ends = np.array([low, high])
    _refuse(
        table, (np.isfinite(ends) & (np.abs(ends) > LARGEST)).any(axis=0), f"{text} is beyond {LARGEST:g}"
    )
    return ends


def _whole(table: pd.DataFrame, values: np.ndarray, what: str, remedy: str = CORRECT_THEM) -> np.ndarray:
    _refuse(table, ~np.isfinite(values), f"{what} is not a finite number")
    _refuse(table, values < 0, f"{what} is negative, which a count cannot be,")
    _refuse(table, np.abs(values - values.round()) > 1e-9, f"{what} is not a whole number", remedy)
    return values.round()


def _counts(model: Regression, table: pd.DataFrame, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """`<5` is at most 4, `>100` is at least 101, and `5-25` includes both."""
    remedy = (
        "For a rate, give the count and add offset(log(exposure)). For measurements, use the default family."
    )
    is_measured = (low == high) | np.isnan(low)
    counts = _whole(table, np.where(is_measured, low, 0), model.response.text, remedy)
    most = np.where(np.isinf(low), np.ceil(high) - 1, np.floor(high))
    least = np.maximum(np.where(np.isinf(high), np.floor(low) + 1, np.ceil(low)), 0)
    _refuse(table, ~is_measured & (least > most), f"No count lies within the limits of {model.response.text}")
    below = np.where(least == most, most, np.where(least > 0, least - 1, -np.inf))
    return np.where(is_measured, counts, [below, most])


def _successes(model: Regression, table: pd.DataFrame, typed: np.ndarray) -> np.ndarray:
    _refuse(table, typed[:, 0] != typed[:, 1], "Successes cannot be a range, as they are")
    variable = (as_fraction(model.response) or [model.response])[0]
    remedy = (
        "Give the numbers of successes and failures, as in cbind(k, n - k), or use a family for proportions."
    )
    successes = _whole(table, Encoder().unchecked_numbers(variable, table), variable.text, remedy)
    trials = _whole(table, trials_of(model, table), "The number of trials")
    if (trials == 1).all() and not model.trials and successes.max() > 1:
        raise DataError(
            t"{variable.text} needs its trials: write cbind(k, n - k), or give {Option('trials')}."
        )
    _refuse(table, successes > trials, "There are more successes than trials")
    if trials.max() < 2 and (model.distribution.rho_name or model.zeros):
        raise DataError(
            t"Single trials cannot show extra spread or zeros. Use plain {Option('family', 'binomial')}."
        )
    return np.array([successes, successes])


def _proportions(model: Regression, table: pd.DataFrame, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    values, top, is_measured = np.array([low, high]), model.top, low == high
    is_open = np.isinf(values) & ~is_measured
    _refuse(
        table, (~np.isfinite(values) & ~is_open).any(axis=0), f"{model.response.text} is not a finite number"
    )
    # Sums and ratios of recorded shares can miss a bound by a rounding error.
    y = np.where(np.abs(values / top - 1) < 1e-14, 1.0, values / top)
    if (outside := (((y < 0) | (y > 1)) & ~is_open).any(axis=0)).any():
        least, most = values[~is_open].min(), values[~is_open].max()
        remedy = HOW_TO_DECLARE if not model.percent and least >= 0 and most <= 100 else CORRECT_THEM
        raise DataError(
            t"{model.response.text} must lie between 0 and {top}, but runs from {least:g} to "
            t"{most:g}: see {name_rows(table, outside)}. {remedy}"
        )
    y = np.where(~is_measured & np.array([y[0] <= 0, y[1] >= 1]), [[-np.inf], [np.inf]], y)
    _refuse(table, np.isinf(y).all(axis=0), f"{model.response.text} could be anything from 0 to {top}")
    return y


def censoring_limits(model: Regression, y: np.ndarray) -> list[float]:
    """Unless the step is given, the limits lie just beyond the most extreme values that were recorded."""
    if model.boundary != "censored":
        return [0.0, 1.0]
    recorded = y[(y > 0) & (y < 1)]
    if model.resolution:
        limits = [model.resolution / model.top / 2, 1 - model.resolution / model.top / 2]
    else:
        step = min(recording_step(recorded), recorded.min(), 1 - recorded.max())
        limits = [recorded.min() - step / 2, recorded.max() + step / 2]
    return [float(limits[bound] if (y == bound).any() else bound) for bound in (0, 1)]


def boundary_notes(y: np.ndarray, limits: Sequence[float], top: int) -> list[str]:
    notes = []
    for bound, side in ((0, "below"), (1, "above")):
        if count := int((y == bound).sum()):
            is_mass = limits[bound] == bound
            how = "modelled as a point mass" if is_mass else f"censored: {side} {limits[bound] * top:g}"
            notes.append(f"{count:,} of {len(y):,} values are exactly {bound * top}, {how}.")
    return notes
